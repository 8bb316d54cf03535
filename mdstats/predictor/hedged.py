"""A predictor whose errors allow for a lookalike curve, which the data cannot tell it from.

A rounded fit's derivatives are smooth, so no covariance along them reaches the corner of a V, and a
V's fall short of a rounded curve. The mean square error about the fit is therefore averaged over
the two curves, as in model averaging:

    (1 - weight) own variance + weight (distance to the lookalike^2 + the lookalike's variance)

Each of the three parts is a set of directions, so whatever reads derivatives needs no change.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mdstats._typing import Array
from mdstats.predictor.fitted import Predictor

Blocks = Iterator[tuple[slice, Array, Array]]


class Lookalike(NamedTuple):
    """It shares the fit's columns and form. The other fields of a `Predictor` are its own."""

    coefs: Array
    free: Array
    lift: float
    step: Array  # along ``free``, from ``coefs`` to the best curve that is as round
    cov: Array
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Hedged(Predictor):
    """Its values are the fit's."""

    own: Predictor
    lookalike: Lookalike
    other: Predictor

    @property
    def n_directions(self) -> int:
        return self.own.n_directions + 1 + self.other.n_directions

    def linearised(self, columns: Sequence[Array]) -> Blocks:
        return self._stacked(each.linearised(columns) for each in (self.own, self.other))

    def differential(
        self, columns: Sequence[Array], low: Sequence[Array], high: Sequence[Array]
    ) -> Blocks:
        both = self.own, self.other
        return self._stacked(each.differential(columns, low, high) for each in both)

    def _stacked(self, both: Iterable[Blocks]) -> Blocks:
        for (span, values, own), (_, others, theirs) in zip(*both, strict=True):
            distance = others + self.lookalike.step @ theirs - values
            yield span, values, np.vstack([own, distance, theirs])


def hedged(own: Predictor, cov: Array, lookalike: Lookalike) -> tuple[Hedged, Array]:
    """The predictor, and the covariance along its directions."""
    other = replace(
        own, coefs=lookalike.coefs, free=lookalike.free, lift=lookalike.lift, rounding=np.inf
    )
    shared = {each.name: getattr(own, each.name) for each in fields(own)}
    parts = (1 - lookalike.weight) * cov, lookalike.weight, lookalike.weight * lookalike.cov
    return Hedged(**shared, own=own, lookalike=lookalike, other=other), block_diag(*parts)
