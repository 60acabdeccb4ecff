# dbarts on half of the welfare data: the time of a fit, and of predicting both arms at a few values of one covariate.
suppressMessages(library(dbarts))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
seeds <- seq_len(as.integer(arguments[2]))
y <- data$too_much
data$year <- factor(data$year)
x <- model.matrix(~ 0 + year + welfare + age + educ + polviews + partyid + racial_attitudes, data)

cpu <- function(expression) sum(system.time(expression)[1:2])
run <- function(seed, keep) {
  set.seed(seed)
  bart(x, y, ntree = 200, nskip = 300, ndpost = 1000, keeptrainfits = FALSE, keeptrees = keep, verbose = FALSE)
}
effect <- function(model, rows) {
  arm <- function(value) {
    rows[, "welfare"] <- value
    rowMeans(pnorm(predict(model, rows, type = "bart")))
  }
  arm(1) - arm(0)
}

# Any effect needs the trees, or else test rows, which cost more. So the timed fit keeps trees and nothing else.
fits <- numeric()
draws <- character()
points <- numeric()
for (seed in seeds) {
  fits[seed] <- cpu(model <- run(seed, TRUE))
  points[seed] <- cpu(ate <- effect(model, x))
  draws[seed] <- paste0("[", paste(ate, collapse = ","), "]")
}
for (age in c(30, 60)) {
  x[, "age"] <- age
  points <- c(points, cpu(effect(model, x)))
}
cat(sprintf('{"fit": %f, "point": %f, "version": "%s", "ate": [%s]}\n',
            min(fits), min(points), packageVersion("dbarts"), paste(draws, collapse = ",")))
