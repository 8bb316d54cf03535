"""Searching large data through a small stand-in for them.

Rows are drawn in proportion to their leverage, so rare levels and extreme rows are kept, and are
weighted back. The sample's outcome is then nudged so that, at a first fit, its gradient in every
entry of the quadratic form equals that of all the data. That removes the sampling noise to first
order: the sample has the full data's minima, even those that a plain sample is too small to see.
The few that are in contention are finished on all rows, usually in two passes.
"""

from dataclasses import replace

import numpy as np

from mdstats.predictor import radicand
from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.predictor.radicand import Form
from mdstats.optimize.minima import Search, distinct
from mdstats.optimize.vees import crossed
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.products import product_form
from mdstats.optimize.newton import CLEAR_OF_WALL
from mdstats.optimize.relaxation import certified, relax
from mdstats.optimize.search import persevere, refine, search
from mdstats.optimize.starts import quadratic_guesses
from mdstats.predictor.structure import Structure

_FEWEST_ROWS, _ROWS_PER_COEFFICIENT = 1200, 40
_MOST_MATCHED = 120  # products of columns
_MOST_CROSSED_ROWS = 200_000
_CONTENTION, _MOST_CONTENDERS = 1.01, 3


def draw_sample(data: WhitenedData) -> WhitenedData:
    """A weighted sample of the rows, or the data themselves if they are few."""
    size = max(_FEWEST_ROWS, _ROWS_PER_COEFFICIENT * (data.form.n_inside + len(data.covariates)))
    if data.n_rows <= 2 * size:
        return data
    importance = np.empty(data.n_rows)
    for span in row_blocks(data.n_rows, len(data.columns)):
        importance[span] = _importance(data.columns[:, span])
    if data.weights is not None:
        importance *= data.weights
    reach = np.cumsum(importance, out=importance)
    # One draw from each of ``size`` equal strata: as even as a stride, but blind to periodic order.
    targets = (np.arange(size) + np.random.default_rng(0).random(size)) * (reach[-1] / size)
    rows, counts = np.unique(reach.searchsorted(targets), return_counts=True)
    columns = np.ascontiguousarray(data.columns[:, rows])
    weights = counts / _importance(columns)
    represents = max(data.n_rows, data.represents)
    return WhitenedData(
        data.form, columns, data.outcome[rows], weights / weights.mean(), represents
    )


def _importance(columns: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", columns, columns) + 0.5 * len(columns))


def search_through(structure: Structure, data: WhitenedData, sample: WhitenedData) -> Search:
    if sample is data:
        return persevere(data, search(structure, data))
    rng = np.random.default_rng(0)
    if structure.tied:
        anchor = quadratic_guesses(structure, sample, 1, rng)
    else:
        anchor = relax(structure, sample, rng)[0].coefs[None]
    found = search(structure, _matched(sample, data, anchor))
    cutoff = _CONTENTION * found.minima[0].loss
    contenders = [start for start in found.minima[:_MOST_CONTENDERS] if start.loss <= cutoff]
    ends = distinct([refine(structure, data, start) for start in contenders], data)
    if ends[0].lowest < CLEAR_OF_WALL and data.n_rows <= _MOST_CROSSED_ROWS:
        # Which gap between rows is best for a V depends on rows that the sample may lack.
        ends = distinct(ends + crossed(structure, data, ends[0], rng), data)
    return persevere(data, replace(found, minima=ends, proved=certified(structure, data, ends[0])))


def _matched(sample: WhitenedData, data: WhitenedData, anchor: Array) -> WhitenedData:
    assert sample.weights is not None
    form, lifted = data.form, product_form(data.form, _MOST_MATCHED)
    if lifted is not None:
        form, anchor = lifted.form, lifted.coefficients(anchor)
    target = np.zeros(1)
    for block in data.blocks():
        features, errors = _linearised(form, anchor, block.columns, block.outcome)
        target = target + features @ (errors if block.weights is None else errors * block.weights)
    features, errors = _linearised(form, anchor, sample.columns, sample.outcome)
    weighted = features * (sample.weights / sample.n_rows)
    # Outcomes move in proportion to their size: a 0 that turned negative would cling to the wall.
    room = np.minimum(np.abs(sample.outcome), 1.0)
    gram = (weighted * room) @ features.T
    ridge = 1e-9 * np.trace(gram) * np.eye(len(gram))
    shift = np.linalg.solve(gram + ridge, target / data.n_rows - weighted @ errors)
    return replace(sample, outcome=sample.outcome + room * (shift @ features).clip(-0.9, 0.9))


def _linearised(form: Form, anchor: Array, columns: Array, outcome: Array) -> tuple[Array, Array]:
    f, gradient = radicand.evaluate(form, anchor, columns)
    # Any fixed weighting gives a valid correction, so rows near the wall need not dominate.
    root = np.sqrt(np.maximum(f, 1e-2))
    errors = outcome - radicand.add_covariates(form, anchor, columns, root)[0]
    return radicand.jacobian(form, columns, gradient, 0.5 / root[0]), errors
