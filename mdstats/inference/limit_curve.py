"""The curve that a fit ends as at a limit or at a V, in parameters that stay finite there.

Errors are taken along the directions that keep the curve what it is, so they are those of the best
line, V or parabola. Each quantity is a complex array, with its value as the real part and its
derivative along each direction in the imaginary part, so that arithmetic carries both.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.fit.covariance import critical_value
from mdstats.fit.fitted import Fit, standard_errors
from mdstats.least_squares import orthonormal
from mdstats.predictor.edges import UNIDENTIFIED
from mdstats.predictor.root import COMPLEX_STEP

Shape = Literal["flat", "line", "V", "two-piece line", "parabola", "quadratic", "root"]
HEIGHT, VERTEX, CURVATURE, CONSTANT = "height", "vertex", "curvature", "constant"
SLOPE, LEFT, RIGHT, LEVEL = "slope", "slope below", "slope above", "level"
_NEARBY = 1e-2  # of a column's standard deviation: a step that stays among the data


@dataclass(frozen=True, eq=False)
class LimitCurve:
    """A "quadratic" or a "root" is multiplied out, and ``products`` names each term's columns.

    The other shapes are curves in ``column``, and take in its own covariate if it has one.
    """

    shape: Shape
    terms: dict[str, Array]
    products: dict[str, tuple[str, ...]]
    column: str | None = None
    centre: float = 0.0

    def value(self, name: str) -> float:
        return float(self.terms[name][0].real) if name in self.terms else 0.0


def limit_curve(fit: Fit) -> LimitCurve | None:
    """None where the model's own parameters describe the curve."""
    layout, edges, spans = fit.model.layout, fit.solution.edges, fit.model.specification.spans
    sloped = [index for index, axis in enumerate(layout.axes) if axis.columns]
    columns = {column for axis in layout.axes for column in axis.columns}
    if not sloped:
        return None
    if len(sloped) == len(columns) == 1:
        (axis,), (column,) = sloped, columns
        sharp = edges.vanished == tuple(i for i in range(len(layout.axes)) if i != axis)
        # A V whose vertex could be anywhere outside the data is a line.
        loose = fit.solution.marks[spans[axis].start] == UNIDENTIFIED
        if edges.parabolic or axis in edges.vanished or (sharp and loose):
            bent = edges.parabolic and fit.predictor.expansion().matrix[0, 1, 1] != 0
            return _parabola(fit, column) if bent else _line(fit, column)
        if sharp and layout.axes[axis].intercept:
            return _vee(fit, column)
    endless = edges.parabolic or edges.straightened or edges.aligned or edges.cancelling
    return _multiplied_out(fit) if endless else None


def _carried(values: Array) -> Array:
    """From the value followed by its derivatives, along the first dimension."""
    return np.asarray(values[0] + 1j * COMPLEX_STEP * np.concatenate([0 * values[:1], values[1:]]))


def _curve(shape: Shape, terms: dict[str, Array], column: str, centre: float) -> LimitCurve:
    return LimitCurve(shape, {k: v for k, v in terms.items() if v.any()}, {}, column, centre)


def _typical(fit: Fit) -> list[tuple[Array, Array]]:
    """The mean and the standard deviation of each column, by block."""
    basis, blocks = fit.predictor.basis, fit.model.layout.blocks
    found = [(np.zeros((0, 1)), np.zeros((0, 1)))] * len(blocks)
    parts = [(source.whitening, source.axes) for source in basis.sources]
    for whitening, members in [*parts, (basis.covariates, (-1,))]:
        spreads, start = np.linalg.norm(np.linalg.pinv(whitening.transform), axis=1), 0
        for member in members:
            span = slice(start, start := start + len(blocks[member].columns))
            found[member] = whitening.centre[span, None], spreads[span, None]
    return found


def _around_mean(fit: Fit, column: str, step: float, axes: bool = True) -> tuple[Array, float]:
    """The predictor at a column's mean, its first and second derivatives, and that mean."""
    blocks, typical = fit.model.layout.blocks, _typical(fit)
    centre, spread = next((float(m[0, 0]), float(s[0, 0])) for m, s in typical if len(m))
    step *= spread or 1.0
    rows = [means.repeat(3, axis=1) for means, _ in typical]
    for block, values in zip(blocks, rows, strict=True):
        if column in block.columns and (axes or block.kind == "covariate"):
            values[block.columns.index(column)] += [-step, 0, step]
    predictor = replace(fit.predictor, lift=0.0)
    low, here, high = _carried(np.vstack(predictor.gradient(rows))).T
    return np.array([here, (high - low) / (2 * step), (high + low - 2 * here) / step**2]), centre


def _line(fit: Fit, column: str) -> LimitCurve:
    (height, slope, _), centre = _around_mean(fit, column, _NEARBY)
    terms = {} if fit.model.specification.free_level else {HEIGHT: height}
    edges, layout = fit.solution.edges, fit.model.layout
    no_slope = any(layout.axes[axis].columns for axis in edges.vanished)
    if no_slope and column not in layout.covariates.columns:
        return _curve("flat", terms, column, centre)
    return _curve("line", terms | {SLOPE: slope}, column, centre)


def _parabola(fit: Fit, column: str) -> LimitCurve:
    (height, slope, bend), centre = _around_mean(fit, column, 1.0)
    terms = {VERTEX: centre - slope / bend, HEIGHT: height - slope * slope / (2 * bend)}
    return _curve("parabola", terms | {CURVATURE: bend / 2}, column, centre)


def _with_free_vertex(fit: Fit) -> Fit:
    """A vertex that is held at the end of its range is no better known for that."""
    return fit.off_edges if fit.solution.edges.bend_limited else fit


def _vee(fit: Fit, column: str) -> LimitCurve:
    fit = _with_free_vertex(fit)
    expansion = fit.predictor.expansion()
    level, matrix = _carried(expansion.level), _carried(expansion.matrix)
    vertex = -matrix[:, 0, 1] / matrix[:, 1, 1]
    slope = fit.model.specification.root_sign * np.sqrt(matrix[:, 1, 1])
    (_, trend, _), centre = _around_mean(fit, column, 1.0, axes=False)
    terms = {VERTEX: vertex, HEIGHT: level + trend * (vertex - centre)}
    if column not in fit.model.layout.covariates.columns or fit.solution.edges.symmetric:
        return _curve("V", terms | {SLOPE: slope}, column, centre)
    slopes = {LEFT: trend - slope, RIGHT: trend + slope}
    return _curve("two-piece line", terms | slopes, column, centre)


def _multiplied_out(fit: Fit) -> LimitCurve:
    expansion = fit.predictor.expansion()
    labels = [column for axis in fit.model.layout.axes for column in axis.columns]
    names = list(dict.fromkeys(labels))
    merge = np.eye(len(names) + 1)[[0, *(1 + names.index(label) for label in labels)]]
    level, matrix = _carried(expansion.level), _carried(merge.T @ expansion.matrix @ merge)
    matrix[:, 0, 0] += level * expansion.parabolic
    terms, products = {} if expansion.parabolic or not level.any() else {LEVEL: level}, {}
    for a, b in combinations_with_replacement(range(len(names) + 1), 2):
        if matrix[0, a, b]:
            factors = tuple(names[index - 1] for index in (a, b) if index)
            name = f"{factors[0]}^2" if a == b != 0 else "*".join(factors) or CONSTANT
            name += "'" * (name in terms)  # a column may be called "level" or "constant"
            terms[name], products[name] = matrix[:, a, b] * (1 if a == b else 2), factors
    return LimitCurve("quadratic" if expansion.parabolic else "root", terms, products)


def _covariance(fit: Fit, curve: LimitCurve) -> Array:
    """The fit's own, widened wherever the errors of its effects are larger."""
    if VERTEX in curve.terms and curve.shape != "parabola":
        fit = _with_free_vertex(fit)
    if fit.robust_cov is None or np.isnan(fit.robust_cov.sum() + fit.cov.sum()):
        return fit.cov
    unit = orthonormal(fit.cov)
    ratios, vectors = np.linalg.eigh(unit @ fit.robust_cov @ unit.T)
    back = fit.cov @ unit.T @ vectors
    return np.asarray(fit.cov + (back * np.maximum(ratios - 1, 0)) @ back.T)


def _ratio_limits(top: Array, bottom: Array, cov: Array) -> tuple[float, float]:
    """Fieller's interval, for a ``cov`` that has been scaled by the squared critical value."""
    values, gradients = np.array([top[0], bottom[0]]).real, np.array([top, bottom])[:, 1:].imag
    (c, b), (_, a) = (
        np.outer(values, values) - (gradients / COMPLEX_STEP) @ cov @ (gradients / COMPLEX_STEP).T
    )
    if not a > 0:
        return -np.inf, np.inf
    reach = np.sqrt(max(b * b - a * c, 0.0))
    return (b - reach) / a, (b + reach) / a


def _summit_limits(curve: LimitCurve, cov: Array, vertices: tuple[float, float]) -> Array:
    """The heights at which the two sides of a parabola's confidence band turn."""
    if np.isinf(vertices).any():
        return np.array(vertices)
    vertex, height, curvature = (curve.terms[name][:, None] for name in (VERTEX, HEIGHT, CURVATURE))
    shares = np.linspace(0, 1, 200) ** 3
    places = np.outer(np.subtract(vertices, vertex[0].real), shares).ravel() + vertex[0].real
    values = height + curvature * (places - vertex) ** 2
    gradients = values[1:].imag / COMPLEX_STEP
    margins = standard_errors((gradients * (cov @ gradients)).sum(axis=0))
    band = values[0].real + np.outer([-1, 1], margins)
    return np.asarray(band.min(axis=1) if curvature[0].real > 0 else band.max(axis=1))


def curve_params(fit: Fit, curve: LimitCurve | None, alpha: float) -> pd.DataFrame:
    critical = critical_value(alpha, fit.df_tests)
    names = ["coef", "std err", "ci_lower", "ci_upper"]
    if curve is None or not curve.terms:
        return pd.DataFrame(columns=names, dtype=float)
    cov, terms = _covariance(fit, curve), curve.terms
    stacked = np.array(list(terms.values()))
    values, gradients = stacked[:, 0].real, stacked[:, 1:].imag / COMPLEX_STEP
    errors = standard_errors(((gradients @ cov) * gradients).sum(axis=1))
    table = np.column_stack(
        [values, errors, values[:, None] + np.outer(errors, [-1, 1]) * critical]
    )
    row = {name: table[index] for index, name in enumerate(terms)}
    if curve.column and VERTEX in terms and np.isfinite(errors).all():
        bend = terms[RIGHT] - terms[LEFT] if LEFT in terms else terms.get(SLOPE, stacked[-1])
        shift = (terms[VERTEX] - curve.value(VERTEX)) * bend
        row[VERTEX][2:] = row[VERTEX][0] + np.array(_ratio_limits(shift, bend, critical**2 * cov))
        if fit.solution.edges.bend_limited:
            outwards = row[VERTEX][0] - curve.centre
            row[VERTEX][2 + (outwards > 0)] = np.copysign(np.inf, outwards)
        if curve.shape == "parabola" and HEIGHT in row:
            row[HEIGHT][2:] = _summit_limits(curve, critical**2 * cov, tuple(row[VERTEX][2:]))
    if fit.solution.edges.separated:
        # The level moves with a centred covariate, and so diverges with it.
        own = min(fit.solution.edges.separated) < fit.model.specification.spans[-1].start
        unknown = [own or name in (HEIGHT, CONSTANT, LEVEL) for name in terms]
        table[unknown, 1:] = np.inf, -np.inf, np.inf
    return pd.DataFrame(table, list(terms), names)
