"""A model and a family as the optimiser takes them: whitened, and scaled to about 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.families.base import Family
from mdstats.least_squares import regress
from mdstats.optimize.linear import fit_columns
from mdstats.optimize.whitened_data import ScaledFamily, WhitenedData
from mdstats.predictor.basis import Basis, build_basis
from mdstats.predictor.parameters import ParameterMap
from mdstats.predictor.sign_groups import SignGroups, find_sign_groups
from mdstats.predictor.specification import Specification

_PILOT_ROWS, _SIGNAL_ROWS = 20_000, 10_000
_PILOT_STEPS, _PILOT_PRECISION = 5, 1e-3
_KNOTS, _MOST_BENT = [0.15, 0.5, 0.85], 8  # quantiles at which a pilot bends, in so many columns
_FAINTEST_SIGNAL = 0.02  # of the outcome's spread
_LONGEST_RESIDUAL = 30.0  # times a typical one
_RIDGE = 1e-8


@dataclass(frozen=True, eq=False)
class Problem:
    """The predictor is ``offset + scale * eta``, for the ``eta`` that is fitted to ``data``."""

    basis: Basis
    data: WhitenedData
    offset: float
    scale: float
    mean_weight: float
    sign_groups: list[SignGroups]

    @property
    def deviance_unit(self) -> float:
        """The deviance for a loss of 1."""
        return 2 * self.mean_weight * self.scale**2

    @cached_property
    def to_parameters(self) -> ParameterMap:
        return ParameterMap(self.basis, self.offset, self.scale)


def prepare(specification: Specification, columns: Sequence[Array], family: Family) -> Problem:
    basis = build_basis(specification, columns, family.weights, family.counts)
    structure, whitened = basis.structure, basis.whitened(columns)
    soft = (*family.softened, family)[0]
    pilot = None if family.least_squares else _pilot(basis, whitened, soft)
    outcome, weights = family.working() if pilot is None else _working(soft, pilot)
    mean_weight = 1.0 if weights is None else float(weights.mean())
    weights = None if weights is None else weights / mean_weight
    offset = 0.0
    if basis.covariates.spans_constant:
        offset = float(np.average(outcome, weights=weights))
        outcome = outcome - offset
    square = outcome @ (outcome if weights is None else outcome * weights) / len(outcome)
    scale = float(np.sqrt(square)) or 1.0
    if structure.raised:
        inside = whitened[: sum(structure.widths) + 1]
        scale = max(_signal(inside, outcome, weights), _FAINTEST_SIGNAL * scale)
    data = WhitenedData(structure.form, whitened, outcome / scale, weights, family.nobs)
    if not family.least_squares:
        unit = mean_weight * scale**2
        data = replace(
            data, exact=ScaledFamily(family, offset, scale, unit, specification.free_level)
        )
    return Problem(
        basis, data, offset, scale, mean_weight, _sign_groups(basis, whitened, family.weights)
    )


def _sign_groups(basis: Basis, whitened: Array, weights: Array | None) -> list[SignGroups]:
    found = []
    for score, source in enumerate(basis.sources, 1):
        own, span = source.whitening, basis.structure.column_spans[score - 1]
        if source.has_dummies and own.size > 1 and own.spans_constant:
            scaled = None if weights is None else weights / weights.mean()
            found.append(find_sign_groups(score, whitened[span], scaled, own.forward))
    return [groups for groups in found if groups is not None]


def linearised_at(data: WhitenedData, coefs: Array) -> WhitenedData:
    """With the working outcome and weights of the exact loss around another point."""
    exact = data.exact
    assert exact is not None
    outcome, weights = _working(exact.family, exact.offset + exact.scale * data.eta(coefs))
    scaled = (outcome - exact.offset) / exact.scale
    return replace(data, outcome=scaled, weights=weights * (exact.scale**2 / exact.unit))


def _working(family: Family, eta: Array) -> tuple[Array, Array]:
    """An outcome that ``eta`` all but rules out would promise least squares a huge gain, so such a
    row gets more weight and a shorter residual, with the same pull."""
    outcome, weights = family.working(eta)
    weights = np.ones(len(eta)) if weights is None else weights
    sizes = np.abs(outcome - eta)
    some = slice(None, None, len(eta) // _PILOT_ROWS + 1)
    pulls = sizes[some] * weights[some] + np.finfo(float).tiny
    longest = _LONGEST_RESIDUAL * np.exp(np.average(np.log1p(sizes[some]), weights=pulls))
    rows = np.flatnonzero(sizes > longest)
    if len(rows):
        outcome, weights, shrink = outcome.copy(), weights.copy(), longest / sizes[rows]
        outcome[rows], weights[rows] = (
            eta[rows] + (outcome - eta)[rows] * shrink,
            weights[rows] / shrink,
        )
    return outcome, weights


def _pilot(basis: Basis, whitened: Array, family: Family) -> Array:
    """A rough predictor to linearise the loss around: a regression that bends in each column."""
    inside, form = sum(basis.structure.widths), basis.structure.form
    has_level = bool(inside) or basis.covariates.spans_constant
    first = inside + (basis.specification.free_level or not has_level)

    some = whitened[:inside, :: whitened.shape[1] // _PILOT_ROWS + 1]
    knots = (
        np.quantile(some, _KNOTS, axis=1)[:, :, None]
        if 0 < inside <= _MOST_BENT
        else np.zeros((0, inside, 1))
    )
    centres = np.abs(some - knots).mean(axis=2).reshape(-1, 1)

    def design(columns: Array) -> Array:
        hinges = np.abs(columns[:inside] - knots).reshape(-1, columns.shape[1])
        return np.concatenate([columns[:inside], hinges - centres, columns[first:]])

    n_rows = whitened.shape[1]
    size = max(_PILOT_ROWS, 50 * (form.n_inside + len(whitened)))
    if n_rows <= 2 * size:
        columns = design(whitened)
        return fit_columns(family, columns, None, _PILOT_PRECISION, _PILOT_STEPS) @ columns
    rows = np.sort(np.random.default_rng(0).integers(n_rows, size=size))
    coefs = fit_columns(
        family.take(rows), design(whitened[:, rows]), None, _PILOT_PRECISION, _PILOT_STEPS
    )
    return np.concatenate(
        [coefs @ design(whitened[:, span]) for span in row_blocks(n_rows, len(coefs))]
    )


def _signal(inside: Array, outcome: Array, weights: Array | None) -> float:
    """The spread of what the axes' columns and their squares explain."""
    some = slice(None, None, len(outcome) // _SIGNAL_ROWS + 1)
    design = np.concatenate([inside[:, some], np.square(inside[:-1, some])])
    weights = np.ones(design.shape[1]) if weights is None else weights[some] + _RIDGE
    explained = regress(design, outcome[some], weights, _RIDGE) @ design
    explained -= explained @ weights / weights.sum()
    return float(np.sqrt(explained * explained @ weights / weights.sum()))
