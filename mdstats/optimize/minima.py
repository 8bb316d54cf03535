"""Run starts to their ends, and rank and count those ends."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.concentrated import MANY_COVARIATES, concentrated
from mdstats.optimize.newton import CLEAR_OF_WALL, NEAR_WALL, minimise
from mdstats.optimize.objective import ScoreObjective
from mdstats.optimize.starts import made_feasible
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import coordinates, root
from mdstats.predictor.coordinates import Coordinates
from mdstats.predictor.limits import NO_SPARE, Settled, settle
from mdstats.predictor.structure import Structure

_SAME_AIC = 1e-3
_EXACT_LOSS = 1e-24  # per row
_COUNTLESS_KINKS = 200_000  # rows, among which a V's vertex has too many gaps to settle in one
_HIGHEST_SOURCE = 20.0  # a start made from a parabola has a root this high
# Of the loss, per row. On a million rows least squares stops within 0.03 standard errors, and the
# last step squares that.
_PRECISION = 1e-15
_MOST_HALVINGS = 12
_FLAT, _POLISHED, _TOO_LONG = 1e-9, 1e-11, 1e-3  # a curvature per row, and two lengths of step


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
    cancelling: bool = False  # far along a limit that no coordinates reach

    @cached_property
    def settled(self) -> Settled:
        return settle(
            self.structure, root.normalised(self.structure.form, self.coefs)[0], self.parabolic
        )

    @property
    def parabolic(self) -> bool:
        return bool(root.is_parabolic(self.structure.form, self.coefs))

    @property
    def restraints(self) -> Array | None:
        """What the model holds, as against what was held to stay at a line or a parabola."""
        if self.held is None or not (self.structure.raised and self.structure.groups[0].constant):
            return self.held
        return np.append(False, self.held[1:]) if not self.system.linear else self.held

    @property
    def plain(self) -> Array:
        """The coefficients of a plain root, as starts are made from."""
        return root.lowered(self.structure.form, self.coefs, 1 / (1 + _HIGHEST_SOURCE))

    @property
    def in_model(self) -> bool:
        """Whether the coordinates are the model's own, or agree with them around this point."""
        structure = self.structure
        if not (self.system.linear or self.system is coordinates.relaxed_coordinates(structure)):
            return True
        if not structure.mixed:
            return structure.groups[0].constant or (self.parabolic and self.settled.inside)
        settled = self.settled
        return settled.inside and (
            abs(settled.spare) > NO_SPARE or self.parabolic or bool(settled.diverging.any())
        )


@dataclass(frozen=True, eq=False)
class Search:
    """What a search found."""

    minima: list[Minimum]  # distinct, best first
    proved: bool
    n_starts: int
    n_agreeing: int

    @property
    def best(self) -> Minimum:
        return self.minima[0]


def precision(data: WhitenedData) -> float:
    """The share of the loss that a start may leave."""
    return _PRECISION * max(data.n_rows, 1000)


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
    sharp: bool | Array = False,
    steady: float = 0.0,
) -> list[Minimum]:
    """Many covariates are left out of the search and of the Hessians.

    A ``sharp`` start is at a kink or the wall already, and must not be smoothed away from it.
    """
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    run = partial(
        minimise,
        rivals=True,
        best=best,
        enough=enough,
        floor=data.separating_loss,
        precision=precision(data),
        iterations=iterations,
        sharp=sharp,
        steady=steady,
    )
    count = len(data.covariates)
    many = count >= MANY_COVARIATES and structure.groups and data.exact is None
    if not many or (held is not None and held[-count:].any()):
        found = run(objective, theta, held=held)
    else:
        reduced = concentrated(data, system.polynomial, structure.mixed)
        found = run(reduced, theta[:, :-count], held=None if held is None else held[:-count])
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


def carried_on(data: WhitenedData, start: Minimum, sharp: bool = True, **options: Any) -> Minimum:
    """From where ``start`` ended, which may have been on other data."""
    structure, system = start.structure, start.system
    run = partial(descend, structure, data, system)
    if data.n_rows > _COUNTLESS_KINKS and not structure.mixed and start.lowest < CLEAR_OF_WALL:
        options["steady"] = gentle_softness(data.squares(start.coefs), data, False)
    end = run(
        start.theta[None],
        start.held,
        sharp=(sharp or not structure.mixed) and start.lowest < NEAR_WALL,
        **options,
    )[0]
    if end.loss == np.inf:
        end = run(nudged_inside(structure, data, system, start.theta), start.held, **options)[0]
    if end.loss == np.inf and data.exact is not None:
        end = run(_in_range(structure, data, system, start.theta), start.held, **options)[0]
    return end


def _in_range(structure: Structure, data: WhitenedData, system: Coordinates, theta: Array) -> Array:
    """A flatter start, for one so steep at a far row that the likelihood overflows."""
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    sloped = system.slope_mask(len(theta)).astype(bool)
    sloped[1 : system.size] |= not system.rows
    sloped[len(theta) - len(data.covariates) + 1 :] = True
    alone = np.zeros(1, dtype=int)
    for _ in range(_MOST_HALVINGS):
        theta = np.where(sloped, theta / 2, theta)
        if objective(theta[None], alone, alone).loss[0] < np.inf:
            break
    return theta[None]


def polished(data: WhitenedData, best: Minimum) -> Minimum:
    """With the last digits of a minimum off the wall, free of any barrier, and its own Hessian."""
    if not best.converged or best.cancelling or best.lowest < NEAR_WALL:
        return best
    objective = ScoreObjective(data, best.system.polynomial, best.structure.mixed)
    free = np.flatnonzero(np.ones(len(best.theta)) if best.held is None else ~best.held)
    theta, alone = best.theta, np.zeros(1, dtype=int)
    for _ in range(3):
        local = objective(theta[None], alone, alone)
        if not local.value[0] <= best.loss + tolerance(best.loss, data):
            break
        coefs = best.coefs if theta is best.theta else objective.coefficients(theta[None])[0]
        best = replace(
            best, theta=theta, coefs=coefs, loss=float(local.loss[0]), hessian=local.hessian[0]
        )
        values, vectors = np.linalg.eigh(best.hessian[free][:, free])
        curved = values > _FLAT * data.n_rows
        step = vectors[:, curved] @ (local.gradient[0, free] @ vectors[:, curved] / values[curved])
        if not _POLISHED < np.abs(step).max(initial=0.0) < _TOO_LONG:
            break
        theta = theta.copy()
        theta[free] -= step
    return best


def nudged_inside(
    structure: Structure, data: WhitenedData, system: Coordinates, theta: Array, margin: float = 0.0
) -> Array:
    objective = ScoreObjective(data, system.polynomial, structure.mixed)
    return made_feasible(objective, theta[None], system.slope_mask(len(theta)), 1e-4, margin)


def aic_point(loss: float, data: WhitenedData) -> float:
    """About the change in the loss that changes AIC by 1."""
    return loss / data.n_observations


def gentle_softness(loss: float, data: WhitenedData, walled: bool) -> float:
    """One that moves the deviance by about 0.02 at a kink or the wall, and spares the stages."""
    return 0.02 * loss / data.n_rows * (1.0 if walled else 4 / data.n_observations)


def tolerance(loss: float, data: WhitenedData) -> float:
    """Losses this close are the same minimum."""
    return _SAME_AIC * aic_point(loss, data) + _EXACT_LOSS * data.n_rows


def improves(new: Minimum, old: Minimum, data: WhitenedData) -> bool:
    return new.loss + tolerance(new.loss, data) < old.loss


def ranked(found: list[Minimum], data: WhitenedData) -> list[Minimum]:
    """Best first. Of equals, one that converged leads, then one with no covariate held."""

    def merit(each: Minimum) -> float:
        bonus = each.converged - 0.5 * (each.held is not None and each.held[-1])
        return each.loss - bonus * tolerance(min(each.loss, np.finfo(float).max), data)

    return sorted(found, key=merit)


def distinct(found: list[Minimum], data: WhitenedData) -> list[Minimum]:
    kept: list[Minimum] = []
    for minimum in ranked(found, data):
        if not kept or (minimum.loss < np.inf and improves(kept[-1], minimum, data)):
            kept.append(minimum)
    return kept


def agreeing(found: list[Minimum], data: WhitenedData) -> int:
    best = min((minimum.loss for minimum in found), default=np.inf)
    return sum(minimum.loss <= best + tolerance(best, data) for minimum in found)


def summed_up(found: list[Minimum], data: WhitenedData, proved: bool = False) -> Search:
    return Search(distinct(found, data), proved, len(found), agreeing(found, data))
