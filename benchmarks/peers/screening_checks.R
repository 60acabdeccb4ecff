# Reference statistics for each item. Arguments: a CSV with the items, `group`, and optionally `weight` and `psu`.
d <- read.csv(commandArgs(trailingOnly = TRUE)[1])
items <- setdiff(names(d), c("group", "weight", "psu"))
d$score <- rowSums(d[items])
d$group <- factor(d$group)

# One row per step reached, so that an ordinal item is a continuation-ratio model.
steps <- function(item) do.call(rbind, lapply(seq_len(max(d[[item]])), function(k)
  transform(d, y = as.numeric(d[[item]] >= k), step = k)[d[[item]] >= k - 1, ]))
formulas <- function(long) {
  base <- if (max(long$step) > 1) y ~ factor(step) * score else y ~ score
  list(base, update(base, ~ . + group), update(base, ~ . + group + group:score))
}

plain <- function(item) {
  long <- steps(item)
  deviance <- sapply(formulas(long), function(f) glm(f, binomial, long, control = list(epsilon = 1e-12))$deviance)
  counts <- table(d$group, d[[item]], d$score)
  counts <- counts[, , apply(counts, 3, sum) > 1]
  binary <- ncol(counts) == 2
  list(mh_statistic = if (binary) unname(mantelhaen.test(counts)$statistic) else NA,
       uniform_statistic = deviance[1] - deviance[2], nonuniform_statistic = deviance[2] - deviance[3])
}

weighted <- function(item) {
  suppressMessages(library(survey))  # regTermTest refits at the top level, so svyglm and the design must be there
  design <<- survey::svydesign(~psu, weights = ~weight, data = steps(item))
  fits <- lapply(formulas(design$variables), function(f) eval(bquote(survey::svyglm(.(f), design, family = quasibinomial))))
  corrected <- function(fit, term) { test <- survey::regTermTest(fit, term, method = "LRT"); test$chisq / mean(test$lambda) }
  list(uniform_statistic = corrected(fits[[2]], ~group))
}

results <- lapply(setNames(items, items), if (is.null(d$weight)) plain else weighted)
cat(jsonlite::toJSON(results, auto_unbox = TRUE, digits = 10, na = "null"), "\n")
