# Times one conditional-ML fit. Arguments: a CSV file of items, "raschmodel" or "pcmodel", and the repeats.
suppressMessages({library(psychotools); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
answers <- as.matrix(read.csv(arguments[1]))
seconds <- Inf
for (attempt in seq_len(as.integer(arguments[3]))) {
  seconds <- min(seconds, sum(system.time(model <- get(arguments[2])(answers))[1:2]))
}
cat(toJSON(list(seconds = seconds, loglik = as.numeric(logLik(model))), auto_unbox = TRUE, digits = NA), "\n")
