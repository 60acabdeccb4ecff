# The graded model, or the two-parameter model with a fixed chance of guessing, by mirt and with standard errors.
# Arguments: the data, "graded" or the chance, and "default" or "exact" for the tolerances. A column `group` gets a
# mean and a variance of its own.
suppressMessages(library(mirt))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
answers <- data[names(data) != "group"]
options <- if (arguments[2] == "graded") list(itemtype = "graded") else list(itemtype = "2PL", guess = as.numeric(arguments[2]))
options <- c(list(answers, 1, SE = TRUE, verbose = FALSE), options)
if (arguments[3] == "exact") {
  options <- c(options, list(TOL = 1e-7, quadpts = 201, technical = list(NCYCLES = 2000, theta_lim = c(-8, 8))))
}
seconds <- system.time(fit <- if (is.null(data$group)) {
  do.call(mirt, options)
} else {
  shared <- c("slopes", "intercepts", "free_means", "free_var")
  do.call(multipleGroup, c(options, list(group = factor(data$group), invariance = shared)))
})[["user.self"]]
first <- if (is.null(data$group)) fit else extract.group(fit, 1)
slopes <- coef(first, simplify = TRUE)$items[, "a1"]
cat(sprintf(
  '{"seconds": %f, "deviance": %.4f, "slopes": [%s]}\n',
  seconds, -2 * extract.mirt(fit, "logLik"), paste(sprintf("%.4f", slopes), collapse = ", ")
))
