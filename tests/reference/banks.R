# Writes banks.json. Run from the project's root with the peers' R: .peers/bin/Rscript tests/reference/banks.R
library(mirt)

# Both of mirt's tables of parameters, and its scores from them, for some persons with and without all their answers.
bank <- function(answers, itemtype, short, ...) {
  fit <- mirt(answers, 1, itemtype = itemtype, verbose = FALSE, ...)
  table <- function(...) data.frame(item = names(answers), coef(fit, simplify = TRUE, ...)$items, row.names = NULL)
  some <- answers[round(seq(1, nrow(answers), length.out = 25)), ]
  scored <- function(rows) unname(fscores(fit, response.pattern = rows, quadpts = 201, theta_lim = c(-8, 8))[, 1:2])
  sums <- fscores(fit, method = "EAPsum", full.scores = FALSE, quadpts = 201, theta_lim = c(-8, 8), verbose = FALSE)
  few <- some
  few[, -short] <- NA
  list(
    intercepts = table(), thresholds = table(IRTpars = TRUE), rows = as.integer(rownames(some)) - 1,
    short = names(answers)[short], scores = scored(some), short_scores = scored(few), by_sum = unname(as.matrix(sums[, 2:3]))
  )
}

depression <- read.csv("../shared/data/depression.csv")[, 4:13]
anger <- read.csv("tests/data/psychotools/verbal_aggression.csv")[, 3:10]
anger[, 1] <- pmin(anger[, 1], 1) # so that the tables have a blank threshold
exam <- read.csv("tests/data/psychotools/math_exam.csv")[, 4:16]
found <- list(
  source = paste("mirt", packageVersion("mirt")),
  depression = bank(depression, "graded", c(2, 5, 9)),
  graded = bank(anger, c("2PL", rep("graded", 7)), c(1, 4, 7)),
  partial_credit = bank(anger, "gpcm", c(1, 4, 7)),
  guessing = bank(exam, "3PL", c(2, 3, 8, 12), parprior = lapply(4 * 1:13 - 1, function(g) c(g, "norm", -1.4, 0.5)))
)
jsonlite::write_json(found, "tests/reference/banks.json", auto_unbox = TRUE, digits = 6, na = "null")
