"""Run starts to their ends, and rank and count those ends."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.predictor import coordinates
from mdstats.predictor.coordinates import Coordinates
from mdstats.predictor.limits import NO_SPARE, Settled, settle
from mdstats.optimize.concentrated import MANY_COVARIATES, concentrated
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.optimize.newton import NEAR_WALL, minimise
from mdstats.optimize.objective import Objective, ScoreObjective
from mdstats.optimize.starts import starts_near, made_feasible
from mdstats.predictor.structure import Structure

MOST_ROUNDS = 4
_SAME_AIC = 1e-3


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where one start ended."""

    structure: Structure
    system: Coordinates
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
        """Whether the system is the model's own, or agrees with it around this point."""
        if self.system is not coordinates.relaxed_coordinates(self.structure):
            return True
        if not self.structure.mixed:
            return self.structure.groups[0].constant
        settled = self.settled
        return settled.inside and (abs(settled.spare) > NO_SPARE or bool(settled.diverging.any()))


@dataclass(frozen=True, eq=False)
class Search:
    minima: list[Minimum]  # distinct minima, best first
    proved: bool
    n_starts: int
    n_agreeing: int


def descend(
    structure: Structure,
    data: WhitenedData,
    system: Coordinates,
    theta: Array,
    held: Array | None = None,
    *,
    best: float = np.inf,
    enough: float = -np.inf,
    iterations: int = 200,
    whole: bool = False,
) -> list[Minimum]:
    """Unless ``whole``, many covariates are left out of the search and of the Hessians."""
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    # On a million rows this stops within 0.03 standard errors, and the last step squares that.
    precision = 1e-15 * max(data.n_rows, 1000)
    run = partial(
        minimise, rivals=True, best=best, enough=enough, precision=precision, iterations=iterations
    )
    if whole or len(data.covariates) < MANY_COVARIATES or not structure.groups:
        found = run(objective, theta, held=held)
    else:
        reduced, kept = (
            concentrated(data, system.polynomial, structure.mixed),
            -len(data.covariates),
        )
        found = run(reduced, theta[:, :kept], held=None if held is None else held[:kept])
        found = found._replace(theta=reduced.completed(found.theta))
    coefs = objective.coefficients(found.theta)
    return [
        Minimum(
            structure,
            system,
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


def with_whole_hessian(data: WhitenedData, best: Minimum) -> Minimum:
    if len(best.hessian) == len(best.theta):
        return best
    steps = 200 * (best.lowest < NEAR_WALL)  # to bring back the barrier
    end = descend(
        best.structure, data, best.system, best.theta[None], best.held, iterations=steps, whole=True
    )[0]
    return replace(end, converged=best.converged, cancelling=best.cancelling)


def polished(data: WhitenedData, best: Minimum) -> Minimum:
    """With the last digits of a minimum off the wall, free of any barrier, and its own Hessian."""
    if not best.converged or best.cancelling or best.lowest < NEAR_WALL:
        return best
    objective = ScoreObjective(data, best.system.polynomial, best.structure.mixed)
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
    structure: Structure,
    data: WhitenedData,
    system: Coordinates,
    sources: Array,
    rng: Generator,
    first: int = 0,
) -> Array:
    """Most starts are flattened to keep ``f`` positive; some shrink the imaginary axes instead."""
    theta = starts_near(structure, system, sources, rng, first)
    shrinking = np.repeat(system.slope_mask(theta.shape[1])[None], len(theta), axis=0)
    if structure.mixed and not system.linear and not structure.can_cross:
        shrinking[2::3] = system.imaginary_mask(theta.shape[1])
    objective = Objective(data, system.polynomial, structure.mixed)
    return made_feasible(objective, theta, shrinking, convert=system.from_finite)


def nudged_inside(
    structure: Structure, data: WhitenedData, system: Coordinates, theta: Array, margin: float = 0.0
) -> Array:
    objective = Objective(data, system.polynomial, structure.mixed)
    return made_feasible(objective, theta[None], system.slope_mask(len(theta)), 1e-4, margin)


def tolerance(loss: float, data: WhitenedData) -> float:
    """Losses this close are the same minimum."""
    return _SAME_AIC * loss / max(data.n_rows, data.represents) + 1e-24 * data.n_rows


def ranked(found: list[Minimum], data: WhitenedData) -> list[Minimum]:
    """Best first, where a start that converged beats one that is as good but did not."""
    return sorted(found, key=lambda c: c.loss - c.converged * tolerance(min(c.loss, 1e300), data))


def distinct(found: list[Minimum], data: WhitenedData) -> list[Minimum]:
    kept: list[Minimum] = []
    for minimum in ranked(found, data):
        if not kept or kept[-1].loss + tolerance(kept[-1].loss, data) < minimum.loss < np.inf:
            kept.append(minimum)
    return kept


def agreeing(found: list[Minimum], data: WhitenedData) -> int:
    best = min(minimum.loss for minimum in found)
    return sum(minimum.loss <= best + tolerance(best, data) for minimum in found)


def round_size(structure: Structure) -> int:
    axes, turning = len(structure.widths), sum(structure.widths) - len(structure.widths)
    return 2 + 2 * axes + 2 * min(turning, 8) + axes * min(structure.sign_patterns - 1, 7)


def in_rounds(
    run: Callable[[int, float], list[Minimum]],
    data: WhitenedData,
    enough: float = -np.inf,
    rounds: int = MOST_ROUNDS,
) -> list[Minimum]:
    """Add rounds of starts until the best minimum has been found often enough to trust."""
    found: list[Minimum] = []
    best = np.inf
    for number in range(rounds):
        found += run(number, best)
        best = min(minimum.loss for minimum in found)
        agreed = agreeing(found, data) >= max(3, 0.4 * len(found) / (1 + number))
        if best <= enough or agreed:
            break
    return found
