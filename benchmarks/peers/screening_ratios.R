# Each item's likelihood ratio against the other anchors, from psychotools. Arguments: CSV, then the anchors.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
anchors <- arguments[-1]
items <- setdiff(names(d), "group")
suppressMessages(library(psychotools))

# An item that is free to differ becomes one item per group, which the other groups did not answer.
loglik <- function(shared) {
  own <- lapply(unique(d$group), function(g) { y <- as.matrix(d[setdiff(items, shared)]); y[d$group != g, ] <- NA; y })
  y <- unname(do.call(cbind, c(list(as.matrix(d[shared])), own)))
  as.numeric(logLik(raschmodel(y, reltol = 1e-14, maxit = 5000, hessian = FALSE)))
}
base <- loglik(anchors)
ratio <- function(item) 2 * if (item %in% anchors) loglik(setdiff(anchors, item)) - base else base - loglik(c(anchors, item))
cat(jsonlite::toJSON(lapply(setNames(items, items), ratio), auto_unbox = TRUE, digits = 10), "\n")
