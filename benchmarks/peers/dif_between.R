# The Rasch model in which each item's easiness varies over clusters, in glmmTMB.
# Arguments: a CSV with the items, the column `cluster` and perhaps a covariate `x`; the most CPU seconds; REML or ML.
arguments <- commandArgs(trailingOnly = TRUE)
wide <- read.csv(arguments[1])
items <- setdiff(names(wide), c("cluster", "x"))
d <- data.frame(y = unlist(wide[items]), item = factor(rep(items, each = nrow(wide)), items),
                person = seq_len(nrow(wide)), cluster = wide$cluster, row.names = NULL)
formula <- y ~ 0 + item + (1 | person) + (1 | cluster) + diag(0 + item | cluster)
if (!is.null(wide$x)) {
  d$x <- wide$x
  formula <- update(formula, . ~ . + item:x)
}
d <- d[!is.na(d$y), ]
suppressMessages(library(glmmTMB))
control <- glmmTMBControl(optCtrl = list(iter.max = 2000, eval.max = 2000))
time <- system.time(fit <- tryCatch({
  setTimeLimit(cpu = as.numeric(arguments[2]))
  suppressWarnings(glmmTMB(formula, d, binomial, sparseX = c(cond = length(items) > 60), control = control,
                           REML = arguments[3] == "REML"))
}, error = function(e) if (grepl("time limit", conditionMessage(e))) NULL else stop(e)))
setTimeLimit()
found <- list(seconds = sum(time[1:2]), finished = !is.null(fit))
if (found$finished) {
  found$sd <- exp(unname(tail(getME(fit, "theta"), length(items))))
  found$by_x <- unname(fixef(fit)$cond[-seq_along(items)])
}
cat(jsonlite::toJSON(found, auto_unbox = TRUE, digits = 6), "\n")
