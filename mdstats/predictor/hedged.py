"""A predictor with directions to its lookalikes: the curves that the data cannot tell it from.

A rounded fit's derivatives are smooth, so no covariance along them reaches the corner of a V, and a
V's fall short of a rounded curve. So after its own directions come those of `rivals`: the
covariates, each lookalike's, and the fitted curve itself. Whatever sums or differences derivatives
then carries along all that a profile over those curves needs.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.turn import Roots


class Lookalikes(NamedTuple):
    """Variances and deviances are for a dispersion of 1."""

    roots: Roots
    costs: Array  # each one's rise in deviance
    # These multiply an estimate's derivatives along the directions of `rivals`:
    shifts: Array  # to give each one's estimate less the fit's
    curves: Array  # (lookalikes, effects, directions): to give independent effects, of variance 1
    covariates: Array  # the same, for the effects that they all share
    # And these along the fit's own directions:
    expected: Array  # the inverse information
    rounding: Array  # the gradient of how round it is, scaled to a variance of 1
    pointed: bool  # the fit is itself a V


def rivals(own: Predictor, roots: Roots, whitened: Array, eta: Array) -> Array:
    """(directions, rows), before a free level is fixed."""
    form, eta = own.form, eta if own.basis.specification.free_level else eta - own.offset
    return np.vstack([whitened[form.first_covariate :], roots.directions(form, whitened), eta])


@dataclass(frozen=True, eq=False, kw_only=True)
class Hedged(Predictor):
    """Its values are the fit's."""

    lookalikes: Lookalikes

    @property
    def n_directions(self) -> int:
        return super().n_directions + self.lookalikes.shifts.shape[1]

    def _linear(self, whitened: Array) -> tuple[Array, Array]:
        (values, own), roots = super()._linear(whitened), self.lookalikes.roots
        others = rivals(self, roots, whitened, values)
        if self.basis.specification.free_level:
            others -= self._origin
        return values, np.vstack([own, others])

    def _differenced(self, here: Array, start: Array, end: Array) -> tuple[Array, Array]:
        change, own = super()._differenced(here, start, end)
        covariates = (end - start)[self.form.first_covariate :]
        curves = self.lookalikes.roots.changes(self.form, here, start, end)
        return change, np.vstack([own, covariates, curves, change])

    @cached_property
    def _origin(self) -> Array:
        return rivals(self, self.lookalikes.roots, self.basis.centre(), np.zeros(1))


def hedged(own: Predictor, lookalikes: Lookalikes) -> Hedged:
    shared = {each.name: getattr(own, each.name) for each in fields(own)}
    return Hedged(**shared, lookalikes=lookalikes)
