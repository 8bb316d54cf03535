# Usage: Rscript answers.R DATA_FOLDER ANSWERS_FILE, from this folder.

library(MASS)  # confint for profiles
library(sandwich)
for (script in c("model.R", "starts.R", "fit.R", "inference.R")) source(script)
arguments <- commandArgs(trailingOnly = TRUE)

read_table <- function(name) {
  read.csv(file.path(arguments[1], paste0(name, ".csv")), stringsAsFactors = TRUE)
}

likelihood <- function(fit) list(llf = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit))

line <- function(table, formula, weighted = FALSE) {
  data <- read_table(table)
  data$w <- if (weighted) data$weight else 1
  fit <- lm(formula, data, weights = w)
  c(
    list(names = colnames(design(formula, data)), ssr = deviance(fit), params = unname(coef(fit))),
    likelihood(fit),
    list(errors = standard_errors(fit, vcov(fit), data), profile = unname(confint(fit)))
  )
}

inference <- function(model, loss, fit, data, profile, vertex) {
  estimates <- coef(fit)
  covariance <- 2 * sigma(fit)^2 * solve(loss$hessian(estimates))
  c(
    likelihood(fit),
    list(errors = standard_errors(fit, covariance, data)),
    if (profile) list(profile = profile_limits(model$mean, model$frame, estimates)),
    if (!is.null(vertex)) list(turning_point = turning_point(model, estimates, vertex))
  )
}

# `vertex` names the axis whose turning point is wanted. Other arguments go to make_model.
curve <- function(table, ..., weighted = FALSE, profile = FALSE, vertex = NULL) {
  data <- read_table(table)
  model <- make_model(data, ..., weights = if (weighted) data$weight else rep(1, nrow(data)))
  loss <- make_loss(model)
  params <- best_optim(model, loss)
  answer <- list(names = model$names, ssr = loss$ssr(params))
  answer$default_optim_ssr <- default_optim_ssr(model, loss)
  fit <- polished_nls(model, loss, params)
  if (is.null(fit)) return(answer)
  answer$ssr <- min(answer$ssr, deviance(fit))
  answer <- c(answer, list(optim_params = params, params = unname(coef(fit))))
  # Residuals that are only rounding give no likelihood or errors worth comparing.
  if (deviance(fit) < 1e-20 * sum(model$frame$y^2)) return(c(answer, exact = TRUE))
  c(answer, inference(model, loss, fit, data, profile, vertex))
}

answers <- list(
  versions = c(
    list(R = format(getRversion())),
    sapply(c("sandwich", "survival", "survey"), packageDescription, fields = "Version",
           simplify = FALSE)
  ),
  cases = source("cases.R")$value,
  families = source("families.R")$value
)
jsonlite::write_json(answers, arguments[2], auto_unbox = TRUE, digits = NA, pretty = TRUE)
