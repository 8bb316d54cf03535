"""Regress the outcome on each of many fixed curves, and pick the few that are worth refining."""

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import RIDGE
from mdstats.optimize.minima import aic_point
from mdstats.optimize.whitened_data import WhitenedData

MOST_STARTS = 3
# How far a valley's best cell may be behind: in AIC points, and as a share of the best's gain.
_CONTENTION_AIC, _COARSENESS = 3.0, 0.1
_SLIGHT = 0.01


def fit_curves(data: WhitenedData, curves: Array) -> tuple[Array, Array]:
    """For each root, its multiple and the covariates' coefficients, and its loss. One that would
    need a negative multiple gets a slight positive one, and an infinite loss."""
    rows = np.concatenate([curves, data.outcome[None]])
    weighted = rows if data.weights is None else rows * data.weights
    parts = weighted @ data.covariates.T @ data.to_orthonormal.T
    whole = np.einsum("ij,ij->i", weighted, rows)
    squares = np.maximum(whole - np.einsum("ij,ij->i", parts, parts), 1e-2 * RIDGE * whole)
    products = data.form.sign * (weighted[:-1] @ data.outcome - parts[:-1] @ parts[-1])
    slopes = np.where(products > 0, 1.0, -_SLIGHT) * products / squares[:-1]
    losses = np.where(products > 0, 0.5 * (squares[-1] - slopes * products), np.inf)
    others = (parts[-1] - data.form.sign * slopes[:, None] * parts[:-1]) @ data.to_orthonormal
    return np.column_stack([slopes, others]), losses + data.unexplained


def predicted(data: WhitenedData, curves: Array, fitted: Array) -> Array:
    """From what `fit_curves` gave."""
    return np.asarray(data.form.sign * fitted[:, :1] * curves + fitted[:, 1:] @ data.covariates)


def hyperbolas(score: Array, vertices: Array, widths: Array) -> Array:
    return np.asarray(np.sqrt(np.square(score - vertices[:, None]) + (widths * widths)[:, None]))


def is_valley(grid: Array) -> Array:
    """The cells that no neighbour beats."""
    lowest = np.full(np.add(grid.shape, 2), np.inf)
    lowest[1:-1, 1:-1] = grid
    for _ in range(2):  # down the rows, and then along them
        lowest = np.array([lowest[:-2], lowest[1:-1], lowest[2:]]).min(axis=0).T
    return np.asarray((grid <= lowest) & (grid < np.inf))


def ceiling(data: WhitenedData, least: float, plain: float) -> float:
    """The worst loss of a cell that may still win, given the best and a plain model's."""
    return least + _CONTENTION_AIC * aic_point(plain, data) + _COARSENESS * max(plain - least, 0.0)


def contenders(data: WhitenedData, losses: Array, most: float | None = None) -> Array:
    """The places of the best few ``losses`` under ``most``, or else under the ``ceiling``."""
    if most is None:
        least = losses.min(initial=np.inf)
        most = ceiling(data, least, least) if len(losses) else np.inf
    order = np.argsort(losses)[:MOST_STARTS]
    return order[losses[order] < most]
