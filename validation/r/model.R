# A model as an R expression in parameters p1, p2, ... and columns c1, c2, ...
# deriv3 differentiates it, so no derivative here is written by hand.

# Labels a factor's levels as patsy does, so that parameters are matched by name.
contr.patsy <- function(levels, ...) {
  coding <- contr.treatment(levels, ...)
  colnames(coding) <- sprintf("[T.%s]", colnames(coding))
  coding
}
options(contrasts = c("contr.patsy", "contr.poly"))

design <- function(formula, data) {
  columns <- model.matrix(formula, data)
  colnames(columns) <- sub("(Intercept)", "Intercept", colnames(columns), fixed = TRUE)
  columns
}

covariate_design <- function(formula, intercept, data, weights) {
  columns <- design(formula, data)
  centres <- c(0, apply(columns, 2, weighted.mean, weights)[-1])
  sweep(columns, 2, centres)[, c(intercept, rep(TRUE, ncol(columns) - 1)), drop = FALSE]
}

make_axes <- function(formulas, kind, data, first) {
  axes <- list()
  for (formula in formulas) {
    name <- paste0(kind, length(axes) + 1)
    columns <- design(formula, data)
    colnames(columns) <- paste(name, colnames(columns), sep = ".")
    at <- first + seq_len(ncol(columns))
    sign <- if (kind == "real") 1 else -1
    axes[[name]] <- list(name = name, sign = sign, columns = columns, at = at)
    first <- max(at)
  }
  axes
}

is_constant <- function(axis) length(axis$at) == 1

# Axes of one kind are correlated in pairs, but a constant axis is orthogonal to all.
correlated_groups <- function(axes, corr) {
  if (identical(corr, 0)) return(list())
  varying <- Filter(Negate(is_constant), axes)
  groups <- split(names(varying), vapply(varying, function(axis) -axis$sign, 0))
  unname(groups[lengths(groups) > 1])
}

linear_text <- function(at) paste0("(", paste0("p", at, " * c", at, collapse = " + "), ")")

radicand_text <- function(axes, pairs, correlations) {
  product <- function(first, second) {
    paste(axes[[first]]$sign, linear_text(axes[[first]]$at), linear_text(axes[[second]]$at),
          sep = " * ")
  }
  crosses <- Map(function(pair, r) paste(2, r, product(pair[1], pair[2]), sep = " * "),
                 pairs, correlations)
  paste(c(Map(product, names(axes), names(axes)), crosses), collapse = " + ")
}

# `corr = NA` estimates the correlations. Parameters run: axes, correlations, covariates.
make_model <- function(data, outcome, real, imag = list(), corr = NA, covariates = ~1,
                       intercept = FALSE, weights = rep(1, nrow(data))) {
  axes <- make_axes(real, "real", data, 0)
  axes <- c(axes, make_axes(imag, "imag", data, max(axes[[length(axes)]]$at)))
  groups <- correlated_groups(axes, corr)
  pairs <- unlist(lapply(groups, combn, 2, simplify = FALSE), recursive = FALSE)
  inner <- do.call(cbind, lapply(axes, `[[`, "columns"))
  outer <- covariate_design(covariates, intercept, data, weights)
  corr_at <- ncol(inner) + seq_along(if (is.na(corr)) pairs)
  corr_names <- vapply(pairs, function(pair) paste(c("corr", pair), collapse = "."), "")
  outer_at <- ncol(inner) + length(corr_at) + seq_len(ncol(outer))
  correlations <- if (is.na(corr)) sprintf("p%d", corr_at) else rep(corr, length(pairs))
  root <- sprintf("sqrt(%s)", radicand_text(axes, pairs, correlations))
  columns <- data.frame(inner, outer)
  names(columns) <- paste0("c", c(seq_len(ncol(inner)), outer_at))
  list(
    mean = str2lang(paste(c(root, if (length(outer_at)) linear_text(outer_at)), collapse = " + ")),
    names = c(colnames(inner), corr_names[seq_along(corr_at)], colnames(outer)),
    frame = cbind(columns, y = data[[outcome]], w = weights),
    axes = axes, groups = groups, pairs = pairs, corr_at = corr_at,
    outer = outer, outer_at = outer_at
  )
}

symbols <- function(model) paste0("p", seq_along(model$names))

correlations_are_valid <- function(model, params) {
  if (!length(model$corr_at)) return(TRUE)
  matrix <- diag(length(model$axes))
  ends <- t(vapply(model$pairs, match, integer(2), names(model$axes)))
  matrix[rbind(ends, ends[, 2:1])] <- params[model$corr_at]
  min(eigen(matrix, symmetric = TRUE, only.values = TRUE)$values) >= 0
}

# Flipping an axis, with its estimated correlations, leaves the mean as it was.
flip <- function(model, params, flipped) {
  at <- unlist(lapply(model$axes[flipped], `[[`, "at"))
  crossed <- vapply(model$pairs, function(pair) sum(pair %in% flipped) == 1, TRUE)
  at <- c(at, model$corr_at[crossed[seq_along(model$corr_at)]])
  replace(params, at, -params[at])
}

# The documented signs: positive correlations, then a positive mean for each group of axes.
orient <- function(model, params) {
  leaders <- vapply(model$groups, `[`, "", 1)
  for (i in seq_along(model$corr_at)) {
    pair <- model$pairs[[i]]
    if (pair[1] %in% leaders && params[model$corr_at[i]] < 0) params <- flip(model, params, pair[2])
  }
  for (group in c(model$groups, setdiff(names(model$axes), unlist(model$groups)))) {
    values <- lapply(model$axes[group], function(axis) axis$columns %*% params[axis$at])
    if (sum(model$frame$w * Reduce(`+`, values)) < 0) params <- flip(model, params, group)
  }
  params
}
