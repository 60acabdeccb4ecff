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
# The optimiser ignores R's own time limit, so the fit runs in a child that the system stops.
found <- suppressWarnings(parallel::mccollect(parallel::mcparallel({
  system2("prlimit", c("--pid", Sys.getpid(), paste0("--cpu=", arguments[2])))
  time <- system.time(fit <- glmmTMB(formula, d, binomial, sparseX = c(cond = length(items) > 60), control = control,
                                     REML = arguments[3] == "REML"))
  list(seconds = sum(time[1:2]), finished = TRUE, sd = exp(unname(tail(getME(fit, "theta"), length(items)))),
       by_x = unname(fixef(fit)$cond[-seq_along(items)]))
})))[[1]]
if (inherits(found, "try-error")) stop(found)
if (is.null(found)) found <- list(seconds = as.numeric(arguments[2]), finished = FALSE)
cat(jsonlite::toJSON(found, auto_unbox = TRUE, digits = 6), "\n")
