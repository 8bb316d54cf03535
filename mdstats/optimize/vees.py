"""Starts for a lone real axis that passes through 0 inside the data, making a V.

The root has a kink there, and beside an imaginary axis a band where ``f`` is negative, so the
vertex cannot slide past a row: each gap between rows has its own minimum. With the sides fixed, a V
is a regression on two columns, so running sums give the best V in every gap at once.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.least_squares import RIDGE
from mdstats.optimize.guesses import quadratic_guesses
from mdstats.optimize.minima import Minimum, aic_point, descend, improves, ranked
from mdstats.optimize.multistart import most_steps
from mdstats.optimize.newton import CLEAR_OF_WALL, minimise
from mdstats.optimize.objective import ScoreObjective
from mdstats.optimize.scans import fit_curves, hyperbolas
from mdstats.optimize.starts import made_feasible, starts_near
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import coordinates, root
from mdstats.predictor.coordinates import Coordinates
from mdstats.predictor.structure import Structure

_APART = 0.06  # of the distinct values: vertices nearer than this are in one valley
_BESIDE_IMAGINARY = 8  # starts
_MOST_ROUNDS = 4
# How much worse than the best fit a plain V may be, where other axes or directions can make it up.
_MARGIN, _MIXED_MARGIN = 1.1, 1.5
_BLUNT = 0.15  # the width of a rounded vertex, in the score's standard deviations
_ROUGHLY = 1e-6  # a precision that is enough for a start


class Vees(NamedTuple):
    """The best V in each gap between the score's values."""

    vertices: Array
    losses: Array  # of least squares; infinite where no V opens the root's way
    widths: Array

    def valleys(self, count: int, ceiling: float = np.inf) -> Array:
        """The places of up to ``count`` Vs under ``ceiling``, each the best in its region."""
        losses, reach = self.losses.copy(), int(_APART * len(self.losses)) + 1
        found: list[int] = []
        while len(found) < count and losses.min(initial=np.inf) < ceiling:
            found.append(place := int(losses.argmin()))
            losses[max(place - reach, 0) : place + reach + 1] = np.inf
        return np.array(found, dtype=int)


def scan(
    data: WhitenedData, score: Array, bounds: tuple[float, float] | None = None, inset: float = 0.0
) -> Vees:
    """``inset`` is the share of each gap, at either end, that its vertex keeps out of."""
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    covariates = data.to_orthonormal @ data.covariates
    rest = data.outcome - covariates @ (data.outcome * weights) @ covariates
    order = np.argsort(score)
    values = score[order]
    ends = np.flatnonzero(values[1:] > values[:-1])
    if bounds is not None:
        ends = ends[(values[ends] >= bounds[0]) & (values[ends + 1] <= bounds[1])]
    terms = (np.concatenate([data.form.sign * rest[None], covariates]) * weights)[:, order]
    # Sums over the rows above a gap less those below it, of each term and of its product with s.
    plain, sloped = (
        sums[:, -1:] - 2 * sums[:, ends] for sums in (terms.cumsum(1), (terms * values).cumsum(1))
    )
    p, q = sloped[0], plain[0]
    a = weights @ (score * score) - (sloped[1:] * sloped[1:]).sum(axis=0)
    b = weights @ score - (sloped[1:] * plain[1:]).sum(axis=0)
    c = weights.sum() - (plain[1:] * plain[1:]).sum(axis=0)
    widths = values[ends + 1] - values[ends]
    low, high = values[ends] + inset * widths, values[ends + 1] - inset * widths
    pivot = p * c - q * b
    tried = np.array([low, high, np.clip((p * b - q * a) / np.where(pivot, pivot, 1.0), low, high)])
    spread = np.maximum(a - tried * (2 * b - tried * c), 1e3 * RIDGE * data.n_rows)
    gains = np.square(np.maximum(p - tried * q, 0.0)) / spread
    best = gains.argmax(axis=0), np.arange(len(ends))
    total = 0.5 * (rest * rest) @ weights + data.unexplained
    return Vees(tried[best], np.where(gains[best] > 0, total - 0.5 * gains[best], np.inf), widths)


def squares_at(data: WhitenedData, minimum: Minimum) -> float:
    """The loss of least squares, which a scan's losses compare with."""
    is_own = data.exact is None and minimum.loss < np.inf
    return minimum.loss if is_own else data.squares(minimum.coefs)


def crossed(
    structure: Structure,
    data: WhitenedData,
    best: Minimum,
    rng: Generator,
    within: float,
    at_most: float = np.inf,
) -> list[Minimum]:
    """Try the real axis as a V, if that is ``within`` so many AIC points of ``best``. One that
    other axes or directions can improve may be further behind, but ``at_most`` so many."""
    if not structure.can_cross:
        return _among_several(structure, data, best, rng, within)
    system = coordinates.finite_coordinates(structure)
    found: list[Minimum] = []
    turning = structure.widths[0] > 1
    others = list(quadratic_guesses(structure, data, 3, rng)) if turning else []
    for _ in range(_MOST_ROUNDS if turning or structure.mixed else 1):
        level = squares_at(data, best)
        ceiling = level + within * aic_point(level, data)
        if structure.mixed or turning:
            ceiling = level * (_MIXED_MARGIN if structure.mixed else _MARGIN)
            ceiling = min(ceiling, level + at_most * aic_point(level, data))
        theta, sharp = _starts(structure, data, system, best.plain, others, ceiling, rng)
        if not len(theta):
            break
        found += descend(
            structure,
            data,
            system,
            theta,
            best=best.loss,
            sharp=sharp & (not (turning or structure.mixed)),
            iterations=most_steps(structure),
        )
        leader = ranked(found, data)[0]
        if not improves(leader, best, data):
            break
        best, others = leader, []
    return found


def _among_several(
    structure: Structure, data: WhitenedData, best: Minimum, rng: Generator, within: float
) -> list[Minimum]:
    """Several real axes hold the V of any one of them, which their smooth starts can miss."""
    real, form = structure.groups[0], data.form
    if structure.mixed or structure.tied or not (structure.raised or best.lowest < CLEAR_OF_WALL):
        return []
    level, source, sources = squares_at(data, best), best.plain, []
    scores = form.loading_matrix(source[None])[0] @ data.columns[: form.loadings.shape[1]]
    for score in real.scores[: real.n_intercepts]:
        vees = scan(data, scores[score])
        vertices = vees.vertices[vees.valleys(1, level + within * aic_point(level, data))]
        for vertex, (slope, *others) in zip(
            vertices,
            fit_curves(data, hyperbolas(scores[score], vertices, 0 * vertices))[0],
            strict=True,
        ):
            row = slope * (np.eye(len(scores))[score] - vertex * np.eye(len(scores))[0])
            matrix = np.outer(row, row) + _ROUGHLY * np.eye(len(row))
            sources.append(
                [*matrix[tuple(form.pairs)], *source[form.n_pairs : form.n_inside], *others]
            )
    if not sources:
        return []
    system = coordinates.finite_coordinates(structure)
    theta = starts_near(structure, system, np.array(sources), rng, varied=False)
    return descend(structure, data, system, theta, best=best.loss, iterations=most_steps(structure))


def _starts(
    structure: Structure,
    data: WhitenedData,
    system: Coordinates,
    source: Array,
    others: list[Array],
    ceiling: float,
    rng: Generator,
) -> tuple[Array, Array]:
    """Along the real axis's direction in ``source``, and the best one reached from ``others``."""
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    template = starts_near(structure, system, source[None], rng)[0]
    imaginary = system.imaginary_mask(len(template))

    def along(*sources: Array) -> tuple[Array, Array]:
        parts = (_vees(structure, data, system, each, template, ceiling) for each in sources)
        theta, sharp = map(np.concatenate, zip(*parts, strict=True))
        return theta, sharp

    theta, sharp = along(source, *others)
    if others and structure.mixed and len(theta):
        # Without the imaginary axes there is no wall, and the V can turn to its best direction.
        free, starts = replace(objective, walled=False), theta[::3] * ~imaginary
        ends = minimise(free, starts, held=imaginary, rivals=True, precision=_ROUGHLY)
        turned = free.coefficients(ends.theta)[ends.loss.argmin()]
        theta, sharp = along(source, root.lowered(data.form, turned, root.PARABOLIC))
    if len(theta):
        theta = made_feasible(objective, theta, imaginary, 0.5, 0.0)
    return theta, sharp


def _vees(
    structure: Structure,
    data: WhitenedData,
    system: Coordinates,
    source: Array,
    template: Array,
    ceiling: float,
) -> tuple[Array, Array]:
    """Copies of ``template``, in finite coordinates, with the real axis turned into a V."""
    form = data.form
    score = form.loading_matrix(source[None])[0, 1] @ data.columns[: form.loadings.shape[1]]
    vees = scan(data, score, inset=0.4 * structure.mixed)
    vertices = _roomy(vees, ceiling) if structure.mixed else vees.vertices[vees.valleys(3, ceiling)]
    if structure.mixed:
        # The model holds the V alone too, whose vertex needs no room.
        alone = scan(data, score, inset=_ROUGHLY**0.5)
        vertices = np.append(vertices, alone.vertices[alone.valleys(1, ceiling)])
    rows, widths = system.rows[0], np.zeros(len(vertices))
    if len(rows.slopes) > 1:
        vertices, widths = np.tile(vertices, 2), np.append(widths, widths + _BLUNT)
    fitted = fit_curves(data, hyperbolas(score, vertices, widths))[0]
    slopes, angles = fitted[:, 0], np.arctan2(widths, -vertices)
    theta = np.repeat(template[None], len(vertices), axis=0)
    theta[:, rows.intercepts[0]] = slopes * np.hypot(widths, vertices)
    theta[:, rows.slopes] = (slopes * [np.cos(angles), np.sin(angles)]).T[:, : len(rows.slopes)]
    theta[:, system.size :] = source[form.n_pairs :]
    theta[:, theta.shape[1] - len(data.covariates) :] = fitted[:, 1:]
    return theta, widths == 0


def _roomy(vees: Vees, ceiling: float) -> Array:
    """A wide gap leaves the imaginary axes more room, which the plain V does not show."""
    order = np.argsort(vees.losses)
    order = order[vees.losses[order] < ceiling]
    best, rest = np.split(order, [_BESIDE_IMAGINARY // 2])
    excess = vees.losses[rest] * 1.001 - vees.losses[order[:1]]
    order = np.concatenate([best, rest[np.argsort(-vees.widths[rest] / excess)]])
    return vees.vertices[order[:_BESIDE_IMAGINARY]]
