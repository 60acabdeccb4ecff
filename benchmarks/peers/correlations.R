# Correlated graded traits by mirt's MH-RM, without standard errors. An item's first letter names its trait.
suppressMessages(library(mirt))
answers <- read.csv(commandArgs(TRUE)[1])
scale <- substr(names(answers), 1, 1)
traits <- unique(scale)
loadings <- sapply(traits, function(trait) as.integer(scale == trait))
model <- mirt.model(loadings, COV = 1 - diag(length(traits)) == 1)
seconds <- system.time(
  fit <- mirt(answers, model, itemtype = "graded", method = "MHRM", verbose = FALSE)
)[["user.self"]]
found <- cov2cor(coef(fit, simplify = TRUE)$cov)
cat(sprintf('{"seconds": %f, "correlations": [%s]}\n', seconds, paste(found[lower.tri(found)], collapse = ", ")))
