"""The least deviance under one more restriction, for a batch of restrictions, as profiles need.

A restriction is held by a quadratic penalty, which Newton's bend can follow. Adding the
multiplier's term to the loss leaves an error of second order. Each path is one restriction moved
step by step away from the optimum, and each fit on it starts from the nearest one before.

A penalty that dwarfed the loss would drag a fit out of its valley. So a long step begins with a
gentle one, which stiffens in each spell of Newton's method as the fit nears its target.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.minima import aic_point, gentle_softness
from mdstats.optimize.newton import minimise
from mdstats.optimize.objective import Local, Objective, ScoreObjective
from mdstats.predictor import quadratic

_STEPS, _SPELLS = 15, 4
_MOST_STRAIN = 30.0  # cut-offs, at the start of a spell
_ARRIVED, _BLOCKED = 0.05, 0.95  # of the way that was left at the start of a spell
_SAMPLE = 1000  # rows, for a rough mean
_UNRISEN, _WELL_WITHIN = 0.25, 0.9  # of a cut-off
_NO_RISE = 1e-100
_LOST = 1e100  # the loss of a fit that never had a valid point


class Escape(NamedTuple):
    """A limit of the model."""

    excess: float
    ways: Array  # in which each path's value diverges there; 0 if it does not


class _Point(NamedTuple):
    value: float
    theta: Array
    excess: float


@dataclass(frozen=True, eq=False)
class Restricted(Objective):
    """``rows @ coefs + f(probe) @ signs = targets``, each as stiff as a member has it.

    Those values follow the summed coefficients, so that the bend corrects for them too.
    """

    rows: Array
    targets: Array  # (members, restrictions)
    stiffness: Array
    probe: tuple[Array, Array] | None = None  # whitened rows, and their (rows, restrictions) signs

    restricted = True

    def values(self, coefs: Array) -> tuple[Array, Array]:
        """(members, restrictions), and their derivatives in the coefficients."""
        if self.probe is None:
            return coefs @ self.rows.T, self.rows
        f, gradient = quadratic.evaluate(self.data.form, coefs, self.probe[0])
        slopes = np.zeros((len(coefs), *self.rows.shape))
        slopes[:, :, : self.data.form.n_inside] = (gradient @ self.probe[1]).swapaxes(-1, -2)
        return f @ self.probe[1], slopes

    def strain(self, theta: Array) -> Array:
        """Twice the penalty: at a minimum, what meeting the targets would add, to first order."""
        misses = self.values(self.coefficients(theta))[0] - self.targets
        return np.asarray((self.stiffness * misses * misses).sum(axis=1))

    def summed(self, theta: Array) -> Array:
        own = self.values(self.coefficients(theta))[0]
        return np.concatenate([super().summed(theta), own], axis=1)

    def lowest(
        self, summed: Array, members: Array | None = None, before: Array | None = None
    ) -> Array:
        own = slice(-len(self.rows))
        return super().lowest(summed[:, own], members, None if before is None else before[:, own])

    def __call__(self, theta: Array, members: Array, softness: Array) -> Local:
        local, coefs = super().__call__(theta, members, softness), self.coefficients(theta)
        (values, slopes), inner = self.values(coefs), self.jacobian(theta)
        misses, jacobian = values - self.targets[members], slopes @ inner
        pulls = (self.stiffness[members] * misses)[:, None, :]
        stiffness = jacobian.swapaxes(1, 2) * self.stiffness[members, None, :]
        hessian, size = local.hessian + stiffness @ jacobian, self.polynomial.size
        entries = self.entries_of((pulls @ slopes)[:, 0])
        hessian[:, :size, :size] += self.polynomial.expand(theta).curvature(entries)
        if self.probe is not None:
            form, (columns, signs) = self.data.form, self.probe
            first, inside = pulls[:, 0] @ signs.T, inner[:, : form.n_inside]
            gradient = quadratic.evaluate(form, coefs, columns).gradient
            bend = quadratic.inside_derivatives(form, coefs, columns, gradient, first, 0 * first)[1]
            hessian += inside.swapaxes(1, 2) @ bend @ inside
        return local._replace(
            value=local.value + 0.5 * (pulls[:, 0] * misses).sum(axis=1),
            gradient=local.gradient + (pulls @ jacobian)[:, 0],
            hessian=hessian,
            summed=np.concatenate([local.summed, values], axis=1),
            jacobian=np.concatenate([local.jacobian, jacobian], axis=1),
            stiffness=np.concatenate([local.stiffness, stiffness], axis=2),
        )


@dataclass(frozen=True, eq=False)
class RestrictedScores(Restricted, ScoreObjective):
    """In the optimiser's own coordinates."""


@dataclass(frozen=True, eq=False)
class RestrictedBesideIntercept(Restricted):
    """A plain root, whose height trades off against an outer intercept along a curved valley."""

    @cached_property
    def _mean_products(self) -> Array | None:
        data = self._summed_data
        inside = data.columns[: data.form.loadings.shape[1], :: data.n_rows // _SAMPLE + 1]
        products = data.form.fixed_products(inside)
        return None if products is None else products.mean(axis=1)

    def flattened(self, aim: Array, local: Local, way: float) -> Array:
        """The valley is straight in ``1 / (1 + h)``, ``(f - h^2) / (1 + h)`` and the intercept plus
        ``h``, where ``h^2`` is the mean of ``f``. These are those, less their tangent."""
        if way < 0 or (means := self._mean_products) is None:
            return aim
        form = self._summed_data.form
        inside = slice(form.n_pairs)
        old, new = (np.abs(a[:, inside] @ means) ** 0.5 for a in (local.summed, aim))
        ratio, aim = (1 + old) / (1 + new), aim.copy()
        aim[:, inside] += (ratio[:, None] - 1) * (aim - local.summed)[:, inside]
        aim[:, form.constant_entry] -= ratio * (new - old) ** 2
        aim[:, form.n_curve] += form.sign * (1 - ratio) * (new - old)
        return aim


class Paths:
    """``objective(paths, values, theta)`` restricts each of the ``paths`` to its value.

    ``readings(theta)`` gives the value that each point has on every path, if it has one.
    """

    def __init__(
        self,
        objective: Callable[[Array, Array, Array], Restricted],
        starts: Array,
        held: Array | None,
        least: float,
        unit: float,
        readings: Callable[[Array], Array] | None = None,
        escape: Escape | None = None,
    ) -> None:
        self._objective, self._starts, self._held, self._escape = objective, starts, held, escape
        self._least, self._unit, self._readings = least, unit, readings
        self._origins = None if readings is None else readings(starts[:1])[0]
        self.precision = 1e-6  # AIC points
        self.spells = _SPELLS
        self._accepted: dict[int, list[_Point]] = {}

    def excess(self, paths: Array, values: Array, cutoffs: Array) -> Array:
        """How much the deviance rises. A rise far from its cut-off may be overstated."""
        starts = [self._nearest(*pair) for pair in zip(paths.tolist(), values, strict=True)]
        owners = np.repeat(np.arange(len(paths)), [len(each) for each in starts])
        theta, rises = self._fit(
            paths[owners], values[owners], np.concatenate(starts), cutoffs[owners] / self._unit
        )
        best = np.lexsort([rises, owners])[np.unique(owners, return_index=True)[1]]
        excess = self._unit * rises[best].clip(0.0)
        # A rejected point may have strayed into another valley, so none starts from it.
        for place in np.flatnonzero(excess < cutoffs):
            point = _Point(values[place], theta[best[place]], excess[place])
            self._accepted.setdefault(int(paths[place]), []).append(point)
        return np.asarray(excess)

    def beyond(self, limits: Array, directions: Array, cutoffs: Array) -> dict[int, float]:
        """By path, the furthest value past its limit at which another path has a point within its
        cut-off. That point lies in a valley that the path had missed, and now belongs to it too."""
        points = [point for own in self._accepted.values() for point in own]
        if self._readings is None or not points:
            return {}
        values = self._readings(np.array([point.theta for point in points]))
        within = np.array([[point.excess] for point in points]) < _WELL_WITHIN * cutoffs
        leads, found = np.where(within, directions * (values - limits), 0.0), {}
        for path in np.flatnonzero(leads.max(axis=0) > 0).tolist():
            place = leads[:, path].argmax()
            found[path] = float(values[place, path])
            self._accepted.setdefault(path, []).append(points[place]._replace(value=found[path]))
        return found

    def endless(self, directions: Array, cutoffs: Array) -> Array:
        """Which paths have no end, as the limit lies in a valley that their steps may miss."""
        excess, ways = self._escape or (np.inf, 0.0)
        return np.asarray((ways == directions) & (excess < cutoffs))

    def _nearest(self, path: int, value: float) -> Array:
        """The nearest point. One that lies past the value may have left the optimum's valley, so
        the starts join it."""
        if path not in self._accepted:
            return self._starts
        nearest = min(self._accepted[path], key=lambda point: abs(value - point.value))
        origin = value if self._origins is None else self._origins[path]
        if (nearest.value - value) * (value - origin) > 0:
            return np.vstack([nearest.theta, self._starts])
        return nearest.theta[None]

    def _fit(self, paths: Array, values: Array, theta: Array, rooms: Array) -> tuple[Array, Array]:
        """The ends, and their rises in the loss. ``rooms`` are the cut-offs for those."""
        rises, active = np.full(len(paths), np.inf), np.arange(len(paths))
        earlier = rises.copy()
        for left in range(self.spells, 0, -1):
            objective = self._objective(paths[active], values[active], theta[active])
            room = rooms[active]
            theta[active], rise, on_its_way, done = self._spell(objective, theta[active], room)
            fall, rises[active] = earlier[active] - rise, rise
            earlier[active] = np.where(on_its_way, np.inf, rise)
            # A fit that creeps goes on only while that could still change the verdict.
            hope = np.where(rise > room, left * fall, np.minimum(fall, rise / 2))
            active = active[on_its_way | ~done & (hope > np.abs(rise - room))]
            if not len(active):
                break
        return theta, rises

    def _spell(self, objective: Restricted, theta: Array, room: Array) -> tuple[Array, ...]:
        """The ends, their rises, who is still on the way to the target, and who is done."""
        data, most = objective.data, _MOST_STRAIN * room
        precision = self.precision * aic_point(1.0, data)
        easing = np.maximum(objective.strain(theta) / most, 1.0)
        objective = replace(objective, stiffness=objective.stiffness / easing[:, None])
        ends = minimise(
            objective,
            theta,
            held=self._held,
            precision=precision,
            iterations=_STEPS,
            steady=gentle_softness(self._least, data, objective.walled),
        )
        strain, rise = objective.strain(ends.theta), np.minimum(ends.loss, _LOST) - self._least
        way_left = np.sqrt(strain / most)
        # The rest of the way adds the strain and, if the t value is straight, this.
        second = strain * np.minimum(strain / (4 * np.maximum(rise, _NO_RISE)), 1.0)
        arrived, done = rise + strain + second, ends.converged | (ends.loss == np.inf)
        unsure = second > np.maximum(np.abs(arrived - room), precision * self._least)
        far = (way_left > _ARRIVED) & ~(done & (arrived > room))
        on_its_way = (easing > 1) & (rise < room) & (way_left < _BLOCKED) & (far | unsure)
        # To be stuck with no wall, as where a likelihood underflows, tells nothing of a value.
        stuck = (easing > 1) & (way_left >= _BLOCKED) & (rise < _UNRISEN * room)
        stuck &= not objective.walled
        return ends.theta, np.where((on_its_way | stuck) & ~done, rise, arrived), on_its_way, done
