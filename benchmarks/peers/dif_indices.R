# mirt's C2, its indices and its loadings. Arguments: the data, the item type, and the chance of guessing.
# With a column `group`, the same for the configural, metric and scalar models.
suppressMessages(library(mirt))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
options <- list(
  data[names(data) != "group"], 1, itemtype = arguments[2], guess = as.numeric(arguments[3]),
  verbose = FALSE, TOL = 1e-6, quadpts = 81, technical = list(NCYCLES = 3000)
)
as_json <- function(values) sprintf("{%s}", paste(sprintf('"%s": %s', names(values), values), collapse = ", "))
described <- function(fit) {
  numbers <- c(deviance = -2 * extract.mirt(fit, "logLik"), unlist(M2(fit, type = "C2", quadpts = 81)))
  setNames(sprintf("%.8g", numbers), names(numbers))
}
if (is.null(data$group)) {
  fit <- do.call(mirt, options)
  loadings <- sprintf("[%s]", paste(sprintf("%.4f", extract.mirt(fit, "F")), collapse = ", "))
  cat(as_json(c(described(fit), loadings = loadings)), "\n")
} else {
  held <- list(configural = "", metric = c("slopes", "free_var"), scalar = c("slopes", "intercepts", "free_means", "free_var"))
  fitted <- function(shared) do.call(multipleGroup, c(options, list(group = factor(data$group), invariance = shared)))
  cat(as_json(sapply(held, function(shared) as_json(described(fitted(shared))))), "\n")
}
