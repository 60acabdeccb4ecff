# Writes indices.json: mirt's C2, its indices and its loadings. Run it from the project's root.
suppressMessages(library(mirt))
exam <- read.csv("tests/data/psychotools/math_exam.csv")
anger <- read.csv("tests/data/psychotools/verbal_aggression.csv")
depression <- read.csv("../shared/data/depression.csv")
exact <- list(model = 1, verbose = FALSE, TOL = 1e-6, quadpts = 81, technical = list(NCYCLES = 3000))

as_json <- function(values, between = ", ") {
  sprintf("{%s}", paste(sprintf('"%s": %s', names(values), values), collapse = between))
}
described <- function(fit, ...) {
  numbers <- c(deviance = -2 * extract.mirt(fit, "logLik"), unlist(M2(fit, type = "C2", quadpts = 81)))
  as_json(c(setNames(sprintf("%.8g", numbers), names(numbers)), ...))
}
alone <- function(answers, ...) {
  fit <- do.call(mirt, c(list(answers, ...), exact))
  described(fit, loadings = sprintf("[%s]", paste(sprintf("%.4f", extract.mirt(fit, "F")), collapse = ", ")))
}
in_groups <- function(answers, group) {
  held <- list(configural = "", metric = c("slopes", "free_var"), scalar = c("slopes", "intercepts", "free_means", "free_var"))
  fitted <- function(shared) do.call(multipleGroup, c(list(answers, group = factor(group), invariance = shared), exact))
  as_json(sapply(held, function(shared) described(fitted(shared))), ",\n  ")
}
# With itemtype = "gpcm", mirt's C2 changes when all the items are reversed. With "gpcmIRT", the same model, it does not.
writeLines(as_json(c(
  depression = alone(depression[4:13], itemtype = "graded"),
  exam = alone(exam[4:16]),
  guessing = alone(exam[4:9], guess = 0.1),
  partial_credit = alone(anger[3:10], itemtype = "gpcmIRT"),
  exam_by_gender = in_groups(exam[4:16], exam$gender),
  anger_by_gender = in_groups(anger[3:8], anger$gender)
), ",\n "), "tests/reference/indices.json")
