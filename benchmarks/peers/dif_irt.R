# M1 (six groups, the first item the anchor, one variance) in TAM or mirt. Arguments: CSV, package.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
answers <- as.matrix(d[grep("^q", names(d))])
group <- interaction(d$cons + 2 * d$lib, d$college, drop = TRUE)
suppressMessages(library(arguments[2], character.only = TRUE))

fit_tam <- function() {
  # One pseudo-item per item and group, and the groups as regressors.
  split <- lapply(levels(group), function(g) { own <- answers[, -1]; own[group != g, ] <- NA; own })
  responses <- cbind(answers[, 1], do.call(cbind, split))
  colnames(responses) <- paste0("i", seq_len(ncol(responses)))
  tam.mml(responses, Y = model.matrix(~group)[, -1], verbose = FALSE)$deviance
}
fit_mirt <- function() {
  model <- mirt.model(sprintf("F = 1-%d\nCONSTRAINB = (GROUP, COV_11)", ncol(answers)))
  fit <- multipleGroup(as.data.frame(answers), model, group, itemtype = "Rasch",
                       invariance = c("q1", "free_means"), verbose = FALSE, technical = list(NCYCLES = 5000))
  -2 * extract.mirt(fit, "logLik")
}
time <- system.time(deviance <- if (arguments[2] == "TAM") fit_tam() else fit_mirt())
cat(jsonlite::toJSON(list(seconds = sum(time[1:2]), deviance = deviance), auto_unbox = TRUE), "\n")
