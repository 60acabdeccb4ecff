# The values that the tests pin for the files in tests/data/cases, from base R and TAM. Run it from the top folder.

case <- function(name) read.csv(file.path("tests/data/cases", paste0(name, ".csv")))
items <- function(data) as.matrix(data[grep("^[iq][0-9]+$", names(data))])
times <- function(a, b) as.vector(tapply(outer(a, b), outer(seq_along(a), seq_along(b), "+"), sum))

# Conditional maximum likelihood, straight from its definition. A category that nobody used has no weight.
cml <- function(x, w = rep(1, nrow(x))) {
  scores <- lapply(seq_len(ncol(x)), function(j) setdiff(sort(unique(x[, j])), 0))
  item <- rep(seq_along(scores), lengths(scores))
  forms <- split(seq_len(nrow(x)), apply(is.na(x), 1, paste, collapse = ""))
  loglik <- function(free) {
    logs <- c(0, free)
    weights <- lapply(seq_along(scores), function(j) {
      replace(c(1, numeric(max(scores[[j]], 0))), scores[[j]] + 1, exp(logs[item == j]))
    })
    sum(sapply(forms, function(rows) {
      asked <- which(!is.na(x[rows[1], ]))
      own <- Reduce("+", lapply(asked, function(j) log(weights[[j]][x[rows, j] + 1])), 0)
      sum(w[rows] * (own - log(Reduce(times, weights[asked], 1)[rowSums(x[rows, asked, drop = FALSE]) + 1])))
    }))
  }
  fit <- optim(numeric(length(item) - 1), loglik, method = "BFGS", control = list(fnscale = -1, reltol = 1e-14))
  list(loglik = fit$value, difficulties = mean(c(0, fit$par)) - c(0, fit$par))  # the latter for binary items
}
show <- function(name, ...) cat(name, sprintf("%.4f", unlist(list(...))), "\n")

show("clean", cml(items(case("clean"))))
for (name in c("empty_score_group", "empty_rows", "unused_category")) show(name, cml(items(case(name)))$loglik)
show("weights", cml(items(case("weights")), case("weights")$w)$difficulties)

x <- items(case("missing_codes"))
x[!x %in% 0:1] <- NA
show("missing_codes, all and complete rows", cml(x)$loglik, cml(na.omit(x))$loglik)

data <- case("constant_in_group")
groups <- lapply(split(data, data$group), function(group) cml(items(group)))
show("constant_in_group, B", groups$B$difficulties)
show("constant_in_group, Andersen", 2 * (groups$A$loglik + groups$B$loglik - cml(items(data))$loglik))

x <- apply(items(case("answers/half_points")), 2, function(marks) match(marks, sort(unique(marks))) - 1)
show("half_points", cml(x)$loglik)

# DIF on i2, with one trait variance: the item is split in two, and the groups' difficulties are subtracted.
data <- subset(case("codes/stray_codes"), sex != 9)
x <- cbind(items(data), second = ifelse(data$sex == 2, data$i2, NA))
x[data$sex == 2, "i2"] <- NA
fit <- TAM::tam.mml(x, Y = data$sex - 1, verbose = FALSE, control = list(conv = 1e-7, convD = 1e-8, maxiter = 5000))
show("stray_codes", fit$xsi["i2", "xsi"] - fit$xsi["second", "xsi"])
