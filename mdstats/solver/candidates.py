"""Run starts to their ends, and rank and count those ends."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.solver import charts
from mdstats.solver.charts import Chart
from mdstats.solver.closure import NO_SPARE, Settled, settle
from mdstats.solver.concentrated import MANY_COVARIATES, concentrated
from mdstats.solver.data import Data
from mdstats.solver.newton import NEAR_WALL, minimise
from mdstats.solver.objective import Objective, ScoreObjective
from mdstats.solver.starts import chart_starts, made_feasible
from mdstats.solver.structure import Structure

MOST_ROUNDS = 4
_SAME_AIC = 1e-3


@dataclass(frozen=True, eq=False)
class Candidate:
    """Where one start ended."""

    structure: Structure
    chart: Chart
    theta: Array
    coefs: Array
    held: Array | None
    loss: float
    converged: bool
    lowest: float
    hessian: Array
    pull: Array
    cancelling: bool = False  # far along a limit that no chart reaches

    @cached_property
    def settled(self) -> Settled:
        return settle(self.structure, self.structure.form.matrix(self.coefs))

    @property
    def in_model(self) -> bool:
        """Whether the chart is the model's own, or agrees with it around this point."""
        if self.chart is not charts.relaxed_chart(self.structure):
            return True
        if not self.structure.mixed:
            return self.structure.groups[0].constant
        settled = self.settled
        return settled.inside and (abs(settled.spare) > NO_SPARE or bool(settled.diverging.any()))


@dataclass(frozen=True, eq=False)
class Outcome:
    candidates: list[Candidate]  # distinct minima, best first
    proved: bool
    n_starts: int
    n_agreeing: int


def descend(
    structure: Structure,
    data: Data,
    chart: Chart,
    theta: Array,
    held: Array | None = None,
    *,
    best: float = np.inf,
    enough: float = -np.inf,
    iterations: int = 200,
    whole: bool = False,
) -> list[Candidate]:
    """Unless ``whole``, many covariates are left out of the search and of the Hessians."""
    objective = ScoreObjective(data, chart.polynomial, structure.mixed)
    # On a million rows this stops within 0.03 standard errors, and the last step squares that.
    precision = 1e-15 * max(data.n_rows, 1000)
    run = partial(
        minimise, rivals=True, best=best, enough=enough, precision=precision, iterations=iterations
    )
    if whole or len(data.covariates) < MANY_COVARIATES or not structure.groups:
        found = run(objective, theta, held=held)
    else:
        reduced, kept = concentrated(data, chart.polynomial, structure.mixed), -len(data.covariates)
        found = run(reduced, theta[:, :kept], held=None if held is None else held[:kept])
        found = found._replace(theta=reduced.completed(found.theta))
    coefs = objective.coefficients(found.theta)
    return [
        Candidate(
            structure,
            chart,
            found.theta[i],
            coefs[i],
            held,
            float(found.loss[i]),
            bool(found.converged[i]),
            float(found.lowest[i]),
            found.hessian[i],
            found.pull[i],
        )
        for i in range(len(theta))
    ]


def with_whole_hessian(data: Data, best: Candidate) -> Candidate:
    if len(best.hessian) == len(best.theta):
        return best
    steps = 200 * (best.lowest < NEAR_WALL)  # to bring back the barrier
    end = descend(
        best.structure, data, best.chart, best.theta[None], best.held, iterations=steps, whole=True
    )[0]
    return replace(end, converged=best.converged, cancelling=best.cancelling)


def polished(data: Data, best: Candidate) -> Candidate:
    """With the last digits of a minimum off the wall, free of any barrier, and its own Hessian."""
    if not best.converged or best.cancelling or best.lowest < NEAR_WALL:
        return best
    objective = ScoreObjective(data, best.chart.polynomial, best.structure.mixed)
    free = np.flatnonzero(np.ones(len(best.theta)) if best.held is None else ~best.held)
    theta, alone = best.theta, np.zeros(1, dtype=int)
    for _ in range(3):
        local = objective(theta[None], alone, alone)
        if local.value[0] > best.loss + tolerance(best.loss, data):
            break
        coefs = best.coefs if theta is best.theta else objective.coefficients(theta[None])[0]
        best = replace(
            best, theta=theta, coefs=coefs, loss=float(local.loss[0]), hessian=local.hessian[0]
        )
        values, vectors = np.linalg.eigh(best.hessian[free][:, free])
        curved = vectors[:, values > 1e-9 * data.n_rows]
        step = curved @ (local.gradient[0, free] @ curved / values[values > 1e-9 * data.n_rows])
        if not 1e-11 < np.abs(step).max(initial=0.0) < 1e-3:
            break
        theta = theta.copy()
        theta[free] -= step
    return best


def fresh_starts(
    structure: Structure, data: Data, chart: Chart, sources: Array, rng: Generator, first: int = 0
) -> Array:
    """Most starts are flattened to keep ``f`` positive; some shrink the imaginary axes instead."""
    theta = chart_starts(structure, chart, sources, rng, first)
    shrinking = np.repeat(chart.slope_mask(theta.shape[1])[None], len(theta), axis=0)
    if structure.mixed and not chart.linear and not structure.can_cross:
        shrinking[2::3] = chart.imaginary_mask(theta.shape[1])
    objective = Objective(data, chart.polynomial, structure.mixed)
    return made_feasible(objective, theta, shrinking, convert=chart.from_finite)


def nudged_inside(
    structure: Structure, data: Data, chart: Chart, theta: Array, margin: float = 0.0
) -> Array:
    objective = Objective(data, chart.polynomial, structure.mixed)
    return made_feasible(objective, theta[None], chart.slope_mask(len(theta)), 1e-4, margin)


def tolerance(loss: float, data: Data) -> float:
    """Losses this close are the same minimum."""
    return _SAME_AIC * loss / max(data.n_rows, data.represents) + 1e-24 * data.n_rows


def ranked(found: list[Candidate], data: Data) -> list[Candidate]:
    """Best first, where a start that converged beats one that is as good but did not."""
    return sorted(found, key=lambda c: c.loss - c.converged * tolerance(min(c.loss, 1e300), data))


def distinct(found: list[Candidate], data: Data) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in ranked(found, data):
        if not kept or kept[-1].loss + tolerance(kept[-1].loss, data) < candidate.loss < np.inf:
            kept.append(candidate)
    return kept


def agreeing(found: list[Candidate], data: Data) -> int:
    best = min(candidate.loss for candidate in found)
    return sum(candidate.loss <= best + tolerance(best, data) for candidate in found)


def round_size(structure: Structure) -> int:
    axes, turning = len(structure.widths), sum(structure.widths) - len(structure.widths)
    return 2 + 2 * axes + 2 * min(turning, 8) + axes * min(structure.sign_patterns - 1, 7)


def in_rounds(
    run: Callable[[int, float], list[Candidate]],
    data: Data,
    enough: float = -np.inf,
    rounds: int = MOST_ROUNDS,
) -> list[Candidate]:
    """Add rounds of starts until the best minimum has been found often enough to trust."""
    found: list[Candidate] = []
    best = np.inf
    for number in range(rounds):
        found += run(number, best)
        best = min(candidate.loss for candidate in found)
        agreed = agreeing(found, data) >= max(3, 0.4 * len(found) / (1 + number))
        if best <= enough or agreed:
            break
    return found
