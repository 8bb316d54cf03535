# Usage: Rscript optim.R FOLDER, from this folder. Reads FOLDER/cases.json, and prints where optim
# stops from the OLS start, one sum of squares to a line.

for (script in c("model.R", "starts.R", "fit.R")) source(file.path("..", "r", script))
folder <- commandArgs(trailingOnly = TRUE)[1]
formulas <- function(terms) lapply(terms, reformulate)

for (case in jsonlite::read_json(file.path(folder, "cases.json"))) {
  model <- make_model(
    read.csv(file.path(folder, case$file), stringsAsFactors = TRUE), "y",
    formulas(case$real), formulas(case$imag),
    corr = if (is.null(case$corr)) NA else as.numeric(case$corr),
    covariates = reformulate(case$covariates), intercept = case$intercept
  )
  ssr <- default_optim_ssr(model, make_loss(model))
  cat(sprintf("%.12g\n", if (is.null(ssr)) Inf else ssr))
}
