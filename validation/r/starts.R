# Starting values, made from the data alone.

# The OLS slopes, with the OLS intercept shared equally among the axes.
ols_start <- function(model) {
  slope_at <- c(unlist(lapply(model$axes, function(axis) axis$at[-1])),
                model$outer_at[colnames(model$outer) != "Intercept"])
  columns <- cbind(1, as.matrix(model$frame[paste0("c", slope_at)]))
  ols <- lm.wfit(columns, model$frame$y, model$frame$w)$coefficients
  start <- numeric(length(model$names))
  start[slope_at] <- ols[-1]
  start[vapply(model$axes, function(axis) axis$at[1], 0)] <- ols[1] / length(model$axes)
  start
}

# Each real axis averages `size`, each imaginary one a tenth of it, and each column moves its axis
# by a tenth of that average per standard deviation, up or down. Covariates start at 0.
plain_start <- function(model, directions, correlation) {
  size <- sqrt(mean(model$frame$y^2))
  start <- numeric(length(model$names))
  for (axis in model$axes) {
    level <- if (axis$sign > 0) size else size / 10
    columns <- axis$columns[, -1, drop = FALSE]
    slopes <- directions[[axis$name]] * level / 10 / apply(columns, 2, sd)
    start[axis$at] <- c(level - sum(slopes * colMeans(columns)), slopes)
  }
  replace(start, model$corr_at, correlation)
}

plain_starts <- function(model) {
  choices <- expand.grid(lapply(model$axes, function(axis) if (is_constant(axis)) 1 else c(1, -1)))
  choices <- merge(choices, data.frame(correlation = c(0, 0.9)))
  unique(lapply(split(choices, seq_len(nrow(choices))), function(choice) {
    plain_start(model, directions = choice, choice$correlation)
  }))
}
