# Writes the files beside it: Rscript write.R
survey <- data.frame(
  whole = c(1L, NA, 0L), truth = c(TRUE, FALSE, NA), text = c("Gr\u00f6\u00dfe", "NA", NA),
  level = factor(c("high", "low", NA), levels = c("low", "high")), day = as.Date("2020-01-01") + 0:2
)
survey$haven <- structure(
  c(1, 2, 9), labels = c(Yes = 1, No = 2, Refused = 9), na_values = 9, label = "Do you agree?",
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
)
class(survey) <- c("tbl_df", "tbl", "data.frame")
other <- data.frame(a = 1:2)
number <- 1
saveRDS(survey, "survey.rds")
save(survey, other, number, file = "workspace.RData")
saveRDS(data.frame(q = c(1, 0), q = c(0, 0), check.names = FALSE), "twice.rds")
