# Item features with a random item residual, in glmmTMB, from one row per answer. Arguments: CSV, "difficulty" or "dif".
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
X <- as.matrix(d[grep("^x", names(d))])
suppressMessages(library(glmmTMB))
if (arguments[2] == "difficulty") {
  d$X <- -X
  formula <- y ~ X + (1 | item) + (1 | person)
} else {
  d$X <- X * d$focal
  formula <- y ~ X + item + focal + (0 + focal | item) + (1 | person)
}
found <- lapply(c(FALSE, TRUE), function(restricted) {
  fit <- glmmTMB(formula, d, binomial, REML = restricted)
  table <- summary(fit)$coefficients$cond[1 + seq_len(ncol(X)), , drop = FALSE]
  list(estimate = table[, 1], se = table[, 2], sd = sqrt(VarCorr(fit)$cond$item[1]))
})
cat(jsonlite::toJSON(found, digits = 4), "\n")
