"""Ordinary regressions on the side, on a fit's rows and weights.

They test what the model's own parameters cannot: hypotheses under which those are not identified,
and shapes that the model's curve would assume.
"""

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.fit import covariance
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel

_MOST_CROSSED = 4


class Partial(NamedTuple):
    """The tested columns' coefficients, given the others."""

    effect: Array  # of orthonormal combinations of the tested columns
    cov: Array
    combinations: Array  # the columns' own coefficients are combinations.T @ effect
    df: Array  # for each of the columns' own coefficients


def _orthonormal(columns: Array, weights: Array | None, lengths: Array) -> Array:
    """Orthonormal combinations of ``columns``, less those negligible beside ``lengths``."""
    gram = (columns if weights is None else columns * weights) @ columns.T
    lengths = np.where(lengths > 0, lengths, 1.0)
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = values > 1e-11
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T / lengths)


def _lengths(columns: Array, weights: Array | None) -> Array:
    squares = columns * columns
    return np.sqrt(squares.sum(axis=1) if weights is None else squares @ weights)


def regress(
    model: BoundModel, errors: ErrorModel, outcome: Array, tested: Array, others: Array
) -> Partial:
    """Columns are (columns, rows), and should be roughly centred."""
    weights = model.weights
    others = _orthonormal(others, weights, _lengths(others, weights)) @ others
    weighted = others if weights is None else others * weights
    rest = tested - (tested @ weighted.T) @ others
    combinations = _orthonormal(rest, weights, _lengths(tested, weights))
    design = np.concatenate([combinations @ rest, others])
    coefs = design @ (outcome if weights is None else outcome * weights)
    df_resid, count = model.totals.nobs - len(design), len(combinations)
    if df_resid <= 0:
        return Partial(
            coefs[:count],
            np.full((count, count), np.nan),
            combinations,
            np.full(len(tested), np.inf),
        )
    df = np.minimum(
        errors.df(df_resid), _cluster_df(errors, combinations.T @ design[:count], weights)
    )
    cov = covariance.estimate(
        errors,
        replace(model.family, outcome=outcome, offset=None),
        coefs @ design,
        design,
        df_resid,
    )
    return Partial(coefs[:count], cov[:count, :count], combinations, df)


def _cluster_df(errors: ErrorModel, estimators: Array, weights: Array | None) -> Array:
    """Each coefficient's own, since it may rest on a few of the clusters."""
    if errors.group_df is None or not errors.use_t or len(estimators) > _MOST_CROSSED:
        return np.full(len(estimators), np.inf)
    rows = estimators if weights is None else estimators * np.sqrt(weights)
    lengths = np.linalg.norm(rows, axis=1)
    pairs = zip(rows, lengths, strict=True)
    return np.array([covariance.cluster_df(errors, r[None] / n) if n else np.inf for r, n in pairs])


def standardised(columns: Array) -> Array:
    centred = columns - columns.mean(axis=1, keepdims=True)
    spread = np.sqrt((centred * centred).mean(axis=1, keepdims=True))
    varies = spread[:, 0] > 1e-12 * np.abs(columns[:, :1]).sum(axis=1)
    return np.asarray(centred[varies] / spread[varies])


def with_squares(columns: Array, crossed: bool = False) -> Array:
    """The columns and their squares; if ``crossed`` and they are few, all their products."""
    columns = standardised(columns)
    pairs = [(index, index) for index in range(len(columns))]
    if crossed and len(columns) <= _MOST_CROSSED:
        pairs = list(combinations_with_replacement(range(len(columns)), 2))
    return np.concatenate([columns, *(columns[[a]] * columns[[b]] for a, b in pairs)])
