# The bifactor model by mirt. Arguments: the data; each item's factor as in 1,1,2,2,0, where 0 is none; mirt's type of
# item; and "default" or "exact" for the tolerances.
suppressMessages(library(mirt))
arguments <- commandArgs(TRUE)
answers <- read.csv(arguments[1])
factors <- as.integer(strsplit(arguments[2], ",")[[1]])
options <- list(answers, replace(factors, factors == 0, NA), itemtype = arguments[3], verbose = FALSE)
if (arguments[4] == "exact") options <- c(options, list(TOL = 1e-6, quadpts = 49, technical = list(NCYCLES = 3000)))
seconds <- system.time(fit <- suppressWarnings(do.call(bfactor, options)))[["user.self"]]
slopes <- coef(fit, simplify = TRUE)$items[, seq_len(max(factors) + 1)]
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = 4, list(
  seconds = seconds, converged = extract.mirt(fit, "converged"), deviance = -2 * extract.mirt(fit, "logLik"),
  slopes = unname(slopes[, 1]), factor_slopes = unname(rowSums(slopes[, -1, drop = FALSE]))
)))
