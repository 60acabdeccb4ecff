# eRm's diagnostics for ordinal items, or design-based figures from survey. Arguments: a CSV file, and which of them.
suppressMessages(library(jsonlite))
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])

ordinal <- function() {
  suppressMessages(library(eRm))
  answers <- d[names(d) != "gender"]
  model <- PCM(answers)
  persons <- person.parameter(model)
  by_item <- itemfit(persons)
  andersen <- LRtest(model, d$gender)
  martin_lof <- MLoef(model, rep(1:2, each = ncol(answers) / 2))
  list(andersen = c(andersen$LR, andersen$df), martin_lof = c(martin_lof$LR, martin_lof$df),
       items = c(by_item$i.infitMSQ, by_item$i.outfitMSQ), persons = personfit(persons)$p.infitMSQ,
       reliability = SepRel(persons)$sep.rel)
}

# With two items, the conditional likelihood is a logistic regression among those who answered them differently.
design <- function() {
  suppressMessages(library(survey))
  whole <- svydesign(~vpsu, strata = ~vstrat, weights = ~wtssall, nest = TRUE, data = d)
  estimate <- function(model) unname(tail(cbind(coef(model), SE(model)), 1)[1, ])
  list(gap = estimate(svyglm(abpoor ~ 1, subset(whole, abpoor != abany), family = quasibinomial, epsilon = 1e-12)),
       odds = estimate(svyglm(abpoor ~ abany, whole, family = quasibinomial, epsilon = 1e-12)))
}

cat("\n", toJSON(get(arguments[2])(), auto_unbox = TRUE, digits = NA), "\n")
