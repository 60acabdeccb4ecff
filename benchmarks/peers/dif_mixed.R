# A Laplace fit in glmmTMB or lme4, from one row per answer. Arguments: CSV, package.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
# One matrix, since a formula with hundreds of terms overflows R's stack.
X <- as.matrix(d[grep("^x", names(d))])
d <- d[-grep("^x", names(d))]
d$X <- X
formula <- if (is.null(d$cluster)) y ~ X + (1 | person) else y ~ X + (1 | person) + (1 | cluster)
suppressMessages(library(arguments[2], character.only = TRUE))
time <- system.time(deviance <- if (arguments[2] == "lme4") {
  -2 * as.numeric(logLik(suppressWarnings(glmer(formula, d, binomial))))
} else {
  control <- glmmTMBControl(optCtrl = list(iter.max = 2000, eval.max = 2000))
  2 * glmmTMB(formula, d, binomial, sparseX = c(cond = ncol(X) > 60), control = control)$fit$objective
})
cat(jsonlite::toJSON(list(seconds = sum(time[1:2]), deviance = deviance), auto_unbox = TRUE), "\n")
