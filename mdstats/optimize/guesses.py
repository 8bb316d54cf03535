"""First guesses at a plain root's coefficients, from a regression on the scores' products."""

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.least_squares import cross, regress
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import quadratic
from mdstats.predictor.structure import Structure

HEIGHTS = (2.0, 15.0, 0.2)  # of a raised root at its lowest row, in standard deviations of signal
_RIDGE = 1e-8
_SHARED = 0.9  # of an axis's direction, explained by the other axes
_SLIGHT = 1e-3  # noise that only breaks ties


def quadratic_guesses(
    structure: Structure, data: WhitenedData, count: int, rng: Generator, varied: bool = True
) -> Array:
    """With no constraints. If ``varied``, all but the first move the covariates at random."""
    form = data.form
    m, first = form.n_pairs, form.n_inside + form.raised
    covariates, outcome = data.covariates[int(form.raised) :], form.sign * data.outcome
    coefs = np.zeros((count, form.n_inside + len(data.covariates)))
    if form.n_inside > m:
        coefs[:, m : form.n_inside] = _directions(structure, data, count, rng)
    products = quadratic.evaluate(form, coefs, data.columns, data.products).gradient[..., :m, :]
    design = products
    if len(covariates):
        stacked = np.broadcast_to(covariates, (*products.shape[:-2], *covariates.shape))
        design = np.concatenate([products, stacked], axis=-2)
    solution = regress(design, outcome, data.weights, _RIDGE)
    root = (solution[..., None, :m] @ products)[..., 0, :]
    coefs[:, first:] = solution[..., m:]
    if len(covariates) and count > 1 and varied:
        moves = _covariate_moves(cross(design.reshape(-1, *design.shape[-2:])[0], data.weights), m)
        size = root.std() + 0.1 * outcome.std()
        coefs[1:, first:] += 1.5 * size * rng.standard_normal((count - 1, len(moves))) @ moves
    rest = outcome - coefs[:, first:] @ covariates
    root = root + (solution[..., m:] - coefs[:, first:]) @ covariates
    if form.raised:
        rise = (np.resize(HEIGHTS, count) - root.min(axis=1))[:, None]
        root, rest, coefs[:, form.n_inside : first] = root + rise, rest + rise, -rise
    coefs[:, form.n_inside :] *= form.sign
    # One Gauss-Newton step from the fitted root to f, which is exact where there is no noise.
    coefs[:, :m] = regress(products, root * (2 * rest - root), data.weights, _RIDGE)
    return coefs


def _covariate_moves(gram: Array, m: int) -> Array:
    """Large only along covariates that the axes can imitate."""
    shared = gram[m:, :m] @ np.linalg.lstsq(gram[:m, :m], gram[:m, m:], rcond=_RIDGE)[0]
    return np.asarray(shared / (gram.diagonal()[m:].mean() or 1.0))


def _directions(structure: Structure, data: WhitenedData, count: int, rng: Generator) -> Array:
    """Unit vectors for the axes of several columns: of the trend, the curvature, or mixed."""
    columns, inside = data.columns, sum(structure.widths)
    trend = regress(columns, data.outcome, data.weights, 100 * _RIDGE)
    residuals = (data.outcome - trend @ columns) * (1.0 if data.weights is None else data.weights)
    parts = []
    for span in structure.column_spans:
        width = span.stop - span.start
        if width > 1:
            bends = np.linalg.eigh(cross(columns[span], residuals))[1].T
            line = trend[span] / (np.linalg.norm(trend[span]) or 1.0)
            part = rng.standard_normal((count, width)) / np.sqrt(width)
            # What an axis shares with another can grow on both, and cancel.
            others = cross(columns[span], data.weights, np.delete(columns[:inside], span, axis=0))
            overlaps, shared = np.linalg.eigh(cross(others / data.n_rows, None))
            cancels = overlaps[-1] > _SHARED
            choices = np.array([line, bends[0], bends[-1], shared[:, -1] if cancels else line])
            known = choices[rng.integers(4, size=count)]
            known[:4], part[:3] = choices[:count], _SLIGHT * part[:3]
            part[3:4] *= 0.1 if cancels else 1.0
            part = part * rng.choice([0.2, 1.0, 3.0], size=(count, 1)) + known
            parts.append(part / np.linalg.norm(part, axis=1, keepdims=True))
    return np.concatenate(parts, axis=1)
