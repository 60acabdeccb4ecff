# A Laplace fit in glmmTMB or lme4, from one row per answer. Arguments: CSV, package, formula.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
formula <- as.formula(arguments[3])
suppressMessages(library(arguments[2], character.only = TRUE))
time <- system.time(deviance <- if (arguments[2] == "lme4") {
  -2 * as.numeric(logLik(suppressWarnings(glmer(formula, d, binomial))))
} else {
  control <- glmmTMBControl(optCtrl = list(iter.max = 2000, eval.max = 2000))
  2 * glmmTMB(formula, d, binomial, sparseX = c(cond = ncol(d) > 60), control = control)$fit$objective
})
cat(jsonlite::toJSON(list(seconds = sum(time[1:2]), deviance = deviance), auto_unbox = TRUE), "\n")
