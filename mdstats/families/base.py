"""What the optimiser and inference may ask of an outcome.

A family owns the outcome, its weights and its offset. ``eta`` is always the predictor without the
offset, on the rows in the data's order. Columns are shaped (columns, rows).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import cross

WeightKind = Literal["none", "precision", "frequency", "sampling"]
ResidualKind = Literal["response", "pearson", "deviance", "working", "martingale"]
_LONGEST_STEP = 1e8  # of a working response from its predictor, on a log or log-odds scale


@dataclass(frozen=True)
class FamilyKind:
    """A family without its rows: what a fit still knows once they are removed."""

    name: str  # "gaussian", "binomial", "poisson", "cox" and so on
    link: str  # "identity", "logit", "log" and so on
    options: Mapping[str, Any] = field(default_factory=dict)  # plain data, such as alpha or ties


class Derivatives(NamedTuple):
    """Half the deviance of a batch of predictors, with its derivatives in ``eta``.

    Along the columns ``J`` (members, columns, rows) the Hessian is ``(J * second) @ J'``, less
    ``coupling(J)`` where the rows' losses depend on each other.
    """

    loss: Array  # (members,)
    first: Array  # (members, rows)
    second: Array | None  # (members, rows) or (rows,); None is 1 at every row
    coupling: Callable[[Array], Array] | None = None


class Working(NamedTuple):
    """The weighted least squares that agrees with the loss, to second order, around a predictor."""

    response: Array
    weights: Array | None  # not negative; None is 1 at every row


def scoring_step(first: Array, curvature: Array, bounded: bool = True) -> tuple[Array, Array]:
    """Each row's working residual and weight: finite, with ``-first`` as their product."""
    usable = np.isfinite(first) & np.isfinite(curvature)
    if not usable.all():
        first, curvature = np.where(usable, first, 0.0), np.where(usable, curvature, 0.0)
    if bounded:
        curvature = np.maximum(curvature, np.abs(first) / _LONGEST_STEP)
    return -first / (curvature + (curvature == 0)), curvature


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """An outcome on the fitted rows. Sampling weights have been scaled to a mean of 1."""

    kind: FamilyKind
    outcome: Array
    weights: Array | None
    weight_kind: WeightKind
    offset: Array | None

    least_squares: ClassVar[bool] = False  # the working problem is the loss itself
    rowwise: ClassVar[bool] = True  # the loss is a sum over rows, so it can be taken in blocks

    @property
    def counts(self) -> Array | None:
        """How many observations each row stands for, if not one."""
        return self.weights if self.weight_kind == "frequency" else None

    @property
    def precisions(self) -> Array | None:
        """What each row's variance is divided by, if not one."""
        return self.weights if self.weight_kind == "precision" else None

    @cached_property
    def n_events(self) -> float | None:
        """Successes, counts or failures, where the outcome has them. Only ``counts`` weigh."""
        return None

    @cached_property
    def nobs(self) -> float:
        return float(len(self.outcome) if self.counts is None else self.counts.sum())

    @abstractmethod
    def derivatives(
        self, eta: Array, rows: slice = slice(None), repeats: Array | None = None
    ) -> Derivatives:
        """``eta`` is (members, rows), on a block of ``rows`` if the family is rowwise.

        ``repeats``, shaped like ``eta``, says how often each member's resample holds each row.
        The loss is infinite, and the derivatives finite, for a member whose mean is out of range.
        """

    @abstractmethod
    def working(self, eta: Array | None = None) -> Working:
        """With the expected curvature as weights. Without ``eta``, around a safe first guess."""

    @abstractmethod
    def loglike_rows(self, eta: Array, dispersion: float) -> Array:
        """Each row's part of the log-likelihood."""

    @abstractmethod
    def dispersion(self, eta: Array, df_resid: float) -> float:
        """The scale of the variance: estimated, or 1 where the family fixes it."""

    @abstractmethod
    def residuals(self, eta: Array, kind: ResidualKind = "response") -> Array:
        """Pearson and deviance residuals allow for precision weights, but not the dispersion."""

    @abstractmethod
    def simulate(self, eta: Array, dispersion: float, rng: np.random.Generator) -> Self:
        """The same rows with an outcome drawn from the model.

        A row with a frequency weight gets the mean of that many draws. That is right for
        differences in deviance, but leaves out the spread that a dispersion is estimated from.
        """

    def one_sided(self) -> Array | None:
        """1 or -1 where a row's loss falls for ever as ``eta`` rises or falls, and otherwise 0."""
        return None

    @property
    def softened(self) -> tuple[Self, ...]:
        """If a mean can reach the end of its range: copies with a finite loss past that bound,
        which is drawn in a little. Each is harder and closer than the last."""
        return ()

    def past_bounds(self, eta: Array, rows: slice = slice(None)) -> Array:
        """How far each row is past its softened bounds."""
        return np.zeros_like(eta)

    def take(self, rows: Array) -> Self:
        """The family on some of its rows."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        taken: dict[str, Any] = {k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **taken)

    def with_offset(self, eta: Array, rows: slice = slice(None)) -> Array:
        return eta if self.offset is None else eta + self.offset[rows]

    def _no_residuals(self, kind: str, *kinds: str) -> ValueError:
        choices = ", ".join(map(repr, kinds))
        return ValueError(f"A {self.kind.name} model has no {kind!r} residuals: use {choices}.")

    def deviance(self, eta: Array) -> float:
        return 2 * float(self.derivatives(eta[None]).loss[0])

    def loglike(self, eta: Array, df_resid: float) -> float:
        """As statsmodels' or R's own fit of this family reports it."""
        return float(self.loglike_rows(eta, self.dispersion(eta, df_resid)).sum())

    def without_free_levels(self, columns: Array, weights: Array | None) -> Array:
        """The columns less those weighted means that the likelihood ignores."""
        return columns

    def row_scores(self, eta: Array, columns: Array) -> Array:
        """Each row's weighted part of the score along ``columns``, for a dispersion of 1."""
        return np.asarray(columns * -self.derivatives(eta[None]).first)

    def information(self, eta: Array, columns: Array) -> Array:
        """The expected information along ``columns``, for a dispersion of 1."""
        return cross(columns, self.working(eta).weights)
