# Raters as a facet in TAM. Argument: CSV with one row for each essay and rater.
d <- read.csv(commandArgs(trailingOnly = TRUE)[1])
suppressMessages(library(TAM))
invisible(capture.output(fit <- tam.mml.mfr(d[grep("^q", names(d))], facets = d["rater"], formulaA = ~ item * step + rater,
                   pid = d$essay, verbose = FALSE, control = list(nodes = seq(-8, 8, length.out = 41), conv = 1e-5))))
raters <- fit$xsi.facets[fit$xsi.facets$facet == "rater", ]
cat(jsonlite::toJSON(list(deviance = fit$deviance, variance = fit$variance[1, 1], severity = raters$xsi), auto_unbox = TRUE, digits = 6), "\n")
