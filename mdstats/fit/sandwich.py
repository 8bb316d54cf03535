"""The middle of a sandwich covariance, and its repair where the residuals say nothing.

Scores and columns are shaped (directions, rows).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import fft

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.families.base import Family
from mdstats.families.links import fixed_dispersion
from mdstats.least_squares import cross, orthonormal

# As shares of the pooled variance:
_SUSPECT = 0.2  # under this, a direction may rest on one row or cluster
_NO_SPREAD = 1e-6  # a binary or count outcome that varies less than this is separated
_ROUNDING = 1e-9


def cluster_meat(scores: Array, groups: Sequence[Array], row_correction: float | None) -> Array:
    def one_way(codes: Array) -> Array:
        sums = np.array([np.bincount(codes, row) for row in scores])
        count = sums.shape[1]
        correction = 1.0 if row_correction is None else count / (count - 1) * row_correction
        return np.asarray(correction * sums @ sums.T)

    if len(groups) == 1:
        return one_way(groups[0])
    return np.asarray(one_way(groups[0]) + one_way(groups[1]) - one_way(cells(*groups)))


def cells(first: Array, second: Array) -> Array:
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


def serial_meat(scores: Array, counts: Array | None, kernel: Array) -> Array:
    """``kernel`` weighs the lags from 0. A convolution costs the same for any number of them."""
    if counts is not None:
        if (counts % 1).any():
            raise DataError("HAC repeats each row, so freq_weights must be whole numbers")
        scores = np.repeat(scores / counts, counts.astype(int), axis=1)
    n_rows = scores.shape[1]
    size = fft.next_fast_len(n_rows + len(kernel), real=True)
    window = 2 * fft.rfft(kernel, size).real - kernel[0]
    meat = fft.irfft(fft.rfft(scores, size) * window, size)[:, :n_rows] @ scores.T
    return np.asarray(meat + meat.T) / 2


def pooled_variances(family: Family, eta: Array, df_resid: float) -> tuple[Array, Array]:
    """Each row's pull on ``eta``, and its variance if one dispersion holds for all rows."""
    pulls, weights = -family.derivatives(eta[None]).first[0], family.working(eta).weights
    shape = np.ones(len(eta)) if weights is None else weights
    if family.weights is not None and family.weight_kind == "sampling":
        shape = shape * family.weights
    squares = pulls @ (pulls if family.counts is None else pulls / family.counts)
    return pulls, shape * (squares / shape.sum() * family.nobs / df_resid)


def repaired(
    meat: Array,
    information: Array,
    family: Family,
    eta: Array,
    columns: Array,
    groups: Sequence[Array],
    df_resid: float,
    negative_too: bool,
) -> Array:
    """With the pooled variance along the directions in which a sandwich is meaningless.

    A level that lives in one row or cluster fits it, and leaves no residual to measure its noise
    by. Two-way and serial sums can be negative. Estimates that involve neither keep their errors.
    """
    if not (len(meat) and np.isfinite(meat).all()):
        return meat
    whiten = orthonormal(information)
    own = whiten @ meat @ whiten.T
    pulls, variances = pooled_variances(family, eta, df_resid)
    weights = family.working(eta).weights
    level = variances.sum() / (len(eta) if weights is None else weights.sum())
    if len(own) < len(meat) or not np.linalg.eigvalsh(own)[0] < _SUSPECT * level:
        return meat
    columns = whiten @ columns
    if not family.rowwise:
        columns -= np.average(columns, axis=1, weights=weights)[:, None]
    usual = cross(columns, variances)
    alone = np.zeros_like(own)
    for codes in groups or [np.arange(len(eta))]:
        directions, homes = lone_directions(columns, weights, codes)
        alone += directions.T @ directions
        if groups and len(homes):
            usual += _shared_variance(columns, pulls, variances, codes, homes)
    values, vectors = np.linalg.eigh(alone)
    lone, rest = vectors[:, values > _ROUNDING], vectors[:, values <= _ROUNDING]
    values, vectors = np.linalg.eigh(rest.T @ own @ rest)
    separates = fixed_dispersion(family.kind) and not groups
    empty = values < level * (_NO_SPREAD if separates else -_ROUNDING)
    empty &= negative_too | (values > -level * _ROUNDING)
    if not (lone.size or empty.any()):
        return meat
    lone, rest = np.hstack([lone, rest @ vectors[:, empty]]), rest @ vectors[:, ~empty]
    # Centring stands in for Cox's risk sets, and overstates a direction that they all but absorb.
    squares = np.square(lone.T @ columns)
    lengths = squares.sum(axis=1) if weights is None else squares @ weights
    units = lone / np.sqrt(np.maximum(lengths, 1.0))
    own = (rest * values[~empty]) @ rest.T + lone @ (units.T @ usual @ units) @ lone.T
    back = information @ whiten.T
    return np.asarray(back @ own @ back.T)


def lone_directions(columns: Array, weights: Array | None, codes: Array) -> tuple[Array, Array]:
    """The combinations of ``columns`` that are constant outside one group, and the group of each.

    Multiplying every group by a number of its own only rescales those, so they are eigenvectors.
    """
    rows = np.vstack([columns, np.ones(len(codes))])  # a dummy may have been centred
    rows = rows if weights is None else rows * np.sqrt(weights)
    gram = rows @ rows.T
    if len(whiten := orthonormal(gram)) < len(rows):
        rows, whiten = rows[:-1], orthonormal(gram[:-1, :-1])
    marks = np.random.default_rng(0).random(codes.max() + 1)[codes]
    directions = np.linalg.eigh(whiten @ cross(rows, marks) @ whiten.T)[1].T @ whiten
    squares = (directions @ rows) ** 2
    homes = codes[squares.argmax(axis=1)]
    lone = (squares * (codes != homes[:, None])).sum(axis=1) < _ROUNDING
    return directions[lone, : len(columns)], np.unique(homes[lone])


def _shared_variance(
    columns: Array, pulls: Array, variances: Array, codes: Array, homes: Array
) -> Array:
    """What the rows of the clusters ``homes`` add, if they are as alike as the other clusters'."""
    spreads, away = np.sqrt(variances), ~np.isin(codes, homes)
    observed, most = (
        (np.bincount(codes, each * away) ** 2).sum() - (each * each) @ away
        for each in (pulls, spreads)
    )
    likeness = np.clip(observed / most, 0, 1) if most > _ROUNDING * variances.sum() else 0.0
    sums = np.array([np.bincount(codes, row * spreads)[homes] for row in columns])
    return np.asarray(likeness * (sums @ sums.T - cross(columns, variances * ~away)))
