# Least squares by optim and nls.

# The sum of squares, with its gradient, its Hessian and the Gauss-Newton part of that.
make_loss <- function(model) {
  frame <- model$frame
  at <- function(expression, params) {
    values <- c(frame, setNames(as.list(params), symbols(model)))
    suppressWarnings(eval(expression, values))  # the root of a negative number is NaN
  }
  first <- deriv(model$mean, symbols(model))
  second <- deriv3(model$mean, symbols(model))
  pull <- function(mean) frame$w * (frame$y - c(mean))
  information <- function(mean) crossprod(sqrt(frame$w) * attr(mean, "gradient"))
  list(
    ssr = function(params) {
      ssr <- sum(frame$w * (frame$y - at(model$mean, params))^2)
      if (is.finite(ssr) && correlations_are_valid(model, params)) ssr else Inf
    },
    gradient = function(params) {
      mean <- at(first, params)
      -2 * colSums(pull(mean) * attr(mean, "gradient"))
    },
    information = function(params) information(at(first, params)),
    hessian = function(params) {
      mean <- at(second, params)
      2 * (information(mean) - colSums(pull(mean) * attr(mean, "hessian")))
    }
  )
}

# Where optim, with its defaults, stops from the OLS start; NULL if it cannot start there.
default_optim_ssr <- function(model, loss) {
  start <- ols_start(model)
  if (is.finite(loss$ssr(start))) optim(start, loss$ssr)$value
}

# BFGS crawls when parameters differ in scale, so it works in coordinates that even them out.
rescaled_bfgs <- function(loss, start) {
  curvature <- eigen(loss$information(start), symmetric = TRUE)
  basis <- t(t(curvature$vectors) / sqrt(pmax(curvature$values, 1e-10 * curvature$values[1])))
  params <- function(step) start + drop(basis %*% step)
  found <- optim(
    0 * start, function(step) loss$ssr(params(step)),
    function(step) drop(loss$gradient(params(step)) %*% basis),
    method = "BFGS", control = list(reltol = 1e-16, maxit = 100)
  )
  if (loss$ssr(params(found$par)) <= loss$ssr(start)) params(found$par) else start
}

# Nelder-Mead comes first because it does not jam where the radicand reaches 0.
thorough_optim <- function(loss, start) {
  params <- optim(start, loss$ssr, control = list(maxit = 2000, parscale = abs(start) + 0.01))$par
  for (restart in 1:8) params <- rescaled_bfgs(loss, params)
  params
}

best_optim <- function(model, loss) {
  starts <- Filter(function(start) is.finite(loss$ssr(start)),
                   c(list(ols_start(model)), plain_starts(model)))
  ends <- lapply(starts, thorough_optim, loss = loss)
  orient(model, ends[[which.min(vapply(ends, loss$ssr, 0))]])
}

run_nls <- function(mean, frame, start, tol) {
  mean_and_gradient <- deriv(mean, names(start), function.arg = all.vars(mean))
  call <- as.call(c(quote(mean_and_gradient), lapply(all.vars(mean), as.name)))
  # scaleOffset lets nls stop on data without noise, where its usual criterion is 0 / 0.
  control <- nls.control(maxiter = 500, tol = tol, scaleOffset = 1e-3)
  nls(as.formula(bquote(y ~ .(call))), frame, start, control, weights = w)
}

# nls cannot see a fall in the sum of squares below rounding, so Newton steps take the last digits.
# NULL unless nls then accepts the point as converged.
polished_nls <- function(model, loss, params) {
  tryCatch({
    for (step in 1:3) {
      params <- params - drop(chol2inv(chol(loss$hessian(params))) %*% loss$gradient(params))
    }
    stopifnot(is.finite(loss$ssr(params)))
    run_nls(model$mean, model$frame, setNames(params, symbols(model)), tol = 1e-9)
  }, error = function(error) NULL)
}
