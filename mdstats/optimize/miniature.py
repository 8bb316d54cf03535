"""A miniature: a few weighted rows that replace many in a least-squares search.

Bins
    If the root reads one column, rows with nearly the same value of it are merged. What the
    covariates do within the bins is a regression of its own, which a few more rows reproduce. The
    loss is then the full data's, whatever the curve.
Sample
    Otherwise rows are drawn by leverage and size of residual, so that rare levels and outliers are
    kept, and are weighted back. The sample's outcome is then nudged so that, at a first fit, its
    gradient in every entry of the quadratic form is that of all the data. That removes the sampling
    noise to first order: it has the full data's minima, even those too faint for a plain sample.
"""

from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.least_squares import cross, orthonormal, regress, ridge_solve, squares_of
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import quadratic, root
from mdstats.predictor.products import product_form
from mdstats.predictor.quadratic import Form

_BINS = 384
_ALL_READ = 10_000  # rows, up to which nothing depends on their order
_MOST_SORTED = 50_000
_RUN = 32  # rows
FEWEST_ROWS, _ROWS_PER_COEFFICIENT = 1200, 40
_MOST_MATCHED = 120  # products of columns
_MATCHING_RIDGE = 1e-8
_TIE_BREAK = 1e-4
_LEAST_LENGTH = 0.1  # of the root, in the weights of the gradient that is matched


def binned(data: WhitenedData) -> WhitenedData | None:
    """``None`` if the root reads several columns, or there would be little to gain."""
    form = data.form
    if form.loadings.shape != (2, 2) or data.n_rows < 2 * _BINS + 4 * len(data.covariates):
        return None
    low, middle, high = np.quantile(
        data.columns[0, :: data.n_rows // _ALL_READ + 1], [0.1, 0.5, 0.9]
    )
    width, size = (high - low) / 2 or 1.0, len(data.columns) + 1
    sums, squares = np.zeros((size, _BINS + 1)), np.zeros((size, size))
    for block in data.blocks():
        distances = block.columns[0] - middle
        bins = (distances * (_BINS / 2) / (width + np.abs(distances)) + _BINS / 2).astype(np.intp)
        values = np.concatenate([block.columns, block.outcome[None]])
        weighted = values if block.weights is None else values * block.weights
        sums += [np.bincount(bins, row, _BINS + 1) for row in weighted]
        squares += squares_of(values, weighted[1])  # the constant's row holds the weights
    weights = sums[1, sums[1] > 0]
    means = sums[:, sums[1] > 0] / weights
    within = squares - cross(means, weights)
    # The root would follow the score within a bin, so the covariates get no credit for that.
    along = orthonormal(within[:1, :1], squares.diagonal()[:1]) @ within[:1]
    within -= along.T @ along
    spreads = orthonormal(within[2:-1, 2:-1], squares.diagonal()[2:-1]) @ within[2:-1]
    spreads[:, :2] = 0.0
    heaviest, count = weights.argmax(), len(spreads)
    share = weights[heaviest] / (2 * count + 1)
    moves = np.concatenate([spreads, -spreads]).T / np.sqrt(2 * share)
    rows = np.concatenate([means, means[:, [heaviest]] + moves], axis=1)
    weights[heaviest] = share
    weights = np.append(weights, np.full(2 * count, share))
    left = max(within[-1, -1] - spreads[:, -1] @ spreads[:, -1], 0.0)
    represents, unit = data.n_observations, weights.mean()
    return WhitenedData(
        form, rows[:-1], rows[-1], weights / unit, represents, unexplained=0.5 * left / unit
    )


def sampled(data: WhitenedData, larger: int = 1) -> WhitenedData | None:
    """``None`` if the rows are few."""
    size = max(FEWEST_ROWS, _ROWS_PER_COEFFICIENT * (data.form.n_inside + len(data.covariates)))
    size *= larger
    if data.n_rows <= 2 * size:
        return None
    some = slice(None, None, data.n_rows // max(size, _ALL_READ) + 1)
    weights = None if data.weights is None else data.weights[some]
    line = regress(data.columns[:, some], data.outcome[some], weights, _MATCHING_RIDGE)
    errors = data.outcome[some] - line @ data.columns[:, some]
    spread = float(np.average(np.abs(errors), weights=weights)) or 1.0

    def importance(columns: Array, outcome: Array) -> Array:
        leverage = np.einsum("ij,ij->j", columns, columns) + 0.5 * len(columns)
        return np.asarray(leverage * (2 * spread + np.abs(outcome - line @ columns)))

    reach = np.empty(data.n_rows)
    for span in row_blocks(data.n_rows, len(data.columns)):
        reach[span] = importance(data.columns[:, span], data.outcome[span])
    if data.weights is not None:
        reach *= data.weights
    order = None
    if data.n_rows <= _MOST_SORTED:
        # Sorted, the strata are alike within, and the draw is the same whatever the rows' order.
        mixed = np.sqrt(np.arange(2, 2 + len(data.columns))) @ data.columns
        order = np.argsort(mixed + _TIE_BREAK * data.outcome)
        reach = reach[order]
    # One draw from each of ``size`` equal strata: as even as a stride, but blind to periodic order.
    shares = (np.arange(size) + np.random.default_rng(0).random(size)) / size
    rows, counts = np.unique(_rows_at(reach, shares), return_counts=True)
    rows = rows if order is None else order[rows]
    columns, outcome = np.ascontiguousarray(data.columns[:, rows]), data.outcome[rows]
    weights = counts / importance(columns, outcome)
    represents = data.n_observations
    return WhitenedData(data.form, columns, outcome, weights / weights.mean(), represents)


def _rows_at(sizes: Array, shares: Array) -> Array:
    """Where the running total of ``sizes`` reaches each share. That total is slow to make, so it
    is made over runs of rows, and then within the runs that are hit."""
    starts = np.arange(0, len(sizes), _RUN)
    ends = np.add.reduceat(sizes, starts).cumsum()
    runs = ends.searchsorted(targets := shares * ends[-1])
    rows = np.minimum(starts[runs, None] + np.arange(_RUN - 1), len(sizes) - 1)
    totals = np.append(0.0, ends)[runs, None] + sizes[rows].cumsum(axis=1)
    return np.asarray(np.minimum(starts[runs] + (totals < targets[:, None]).sum(1), len(sizes) - 1))


def matched(sample: WhitenedData, data: WhitenedData, anchor: Array) -> WhitenedData:
    """``anchor`` is (1, coefficients)."""
    assert sample.weights is not None
    form, products = data.form, product_form(data.form, _MOST_MATCHED)
    if products is not None:
        form, anchor = products.form, products.coefficients(anchor)
    target = np.zeros(1)
    for block in data.blocks():
        features, errors = _linearised(form, anchor, block.columns, block.outcome)
        target = target + features @ (errors if block.weights is None else errors * block.weights)
    features, errors = _linearised(form, anchor, sample.columns, sample.outcome)
    weights = sample.weights / sample.n_rows
    shortfall = target / (data.n_rows if data.weights is None else data.weights.sum())
    shortfall -= features @ (errors * weights)
    # Outcomes move in proportion to their size: a 0 that turned negative would cling to the wall.
    room = np.maximum(np.minimum(np.abs(sample.outcome), 1.0), 10.0 * form.raised)
    shift = ridge_solve(cross(features, weights * room), shortfall, _MATCHING_RIDGE)
    return replace(sample, outcome=sample.outcome + room * (shift @ features).clip(-0.9, 0.9))


def _linearised(form: Form, anchor: Array, columns: Array, outcome: Array) -> tuple[Array, Array]:
    f, gradient = quadratic.evaluate(form, anchor, columns)
    own = root.evaluate(form, anchor, f, np.inf)
    # Any fixed weighting gives a valid correction, so rows near the wall need not dominate.
    slopes = (0.5 * form.sign) / np.maximum(own.length, _LEAST_LENGTH)
    errors = outcome - root.eta(form, anchor, columns, own.value)[0]
    return root.jacobian(form, columns, gradient, own.value, slopes)[0], errors
