# Standard errors and intervals of an nls or lm fit.

# sandwich has no leverages for nls, so HC2 and HC3 come from the regression on its Jacobian.
linearised <- function(fit) {
  if (inherits(fit, "lm")) fit else lm(c(fit$m$resid()) ~ 0 + fit$m$gradient())
}

standard_errors <- function(fit, hessian_covariance, data) {
  covariances <- list(
    "Hessian" = hessian_covariance,
    "Gauss-Newton" = vcov(fit),
    "HC0" = sandwich(fit),
    "HC1" = sandwich(fit, adjust = TRUE),
    "HC2" = vcovHC(linearised(fit), type = "HC2"),
    "HC3" = vcovHC(linearised(fit), type = "HC3"),
    "cluster" = vcovCL(fit, data["site"], type = "HC1"),
    "cluster, uncorrected" = vcovCL(fit, data["site"], type = "HC0", cadjust = FALSE),
    "two-way cluster" = vcovCL(fit, data[c("site", "period")], type = "HC1"),
    "Newey-West" = NeweyWest(fit, lag = 4, prewhite = FALSE),
    "Newey-West, corrected" = NeweyWest(fit, lag = 4, prewhite = FALSE, adjust = TRUE),
    "uniform HAC" = vcovHAC(fit, weights = rep(1, 3), adjust = FALSE)
  )
  lapply(covariances, function(covariance) unname(sqrt(diag(covariance))))
}

# confint interpolates between the profile's points, so they are put closer than by default.
profile_limits <- function(mean, frame, estimates, which = seq_along(estimates)) {
  fit <- run_nls(mean, frame, estimates, tol = 1e-6)
  unname(confint(profile(fit, which, delta.t = 0.15)))
}

# With the axis written as slope * (x - vertex), the turning point takes its intercept's place.
turning_point <- function(model, estimates, axis) {
  at <- model$axes[[axis]]$at
  intercept <- symbols(model)[at[1]]
  rewritten <- setNames(list(str2lang(sprintf("-p%d * p%d", at[1], at[2]))), intercept)
  mean <- do.call(substitute, list(model$mean, rewritten))
  estimates[at[1]] <- -estimates[at[1]] / estimates[at[2]]
  list(
    variable = sub("^[^.]*[.]", "", model$names[at[2]]),
    estimate = estimates[[at[1]]],
    limits = profile_limits(mean, model$frame, estimates, at[1])
  )
}
