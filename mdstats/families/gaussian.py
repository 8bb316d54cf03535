"""A continuous outcome with additive errors: least squares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mdstats._typing import Array
from mdstats.families.base import Derivatives, Family, FamilyKind, ResidualKind, Working

GAUSSIAN = FamilyKind("gaussian", "identity")
# A sum of squares under these shares of the outcome's, about its mean and about 0, is rounding.
_ROUNDING_OF_SPREAD, _ROUNDING_OF_SIZE = 1e-18, 1e-28


def squared_error(outcome: Array, eta: Array, weights: Array | None) -> Derivatives:
    error = eta - outcome
    first = error if weights is None else error * weights
    return Derivatives(0.5 * (first[:, None, :] @ error[:, :, None])[:, 0, 0], first, weights)


def rounding_ssr(centered_tss: float, uncentered_tss: float) -> float:
    """A sum of squares this small is rounding error: the fit is exact."""
    floor = _ROUNDING_OF_SPREAD * centered_tss + _ROUNDING_OF_SIZE * uncentered_tss
    return max(floor, 1e8 * float(np.finfo(float).tiny))


def gaussian_loglike(ssr: float, nobs: float, log_weights: float = 0.0) -> float:
    """At the best error variance, ``ssr / nobs``."""
    return float(-0.5 * nobs * (np.log(2 * np.pi * ssr / nobs) + 1) + 0.5 * log_weights)


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    least_squares = True

    @cached_property
    def _response(self) -> Array:
        return self.outcome if self.offset is None else self.outcome - self.offset

    @cached_property
    def sums_of_squares(self) -> tuple[float, float]:
        """Of the outcome less its offset: about its mean, and about 0."""
        response, weights = self._response, self.weights
        total = len(response) if weights is None else float(weights.sum())
        centre = (response.sum() if weights is None else response @ weights) / total
        deviations = response - centre
        spread = float(deviations @ (deviations if weights is None else deviations * weights))
        return spread, spread + total * float(centre) ** 2

    def derivatives(
        self, eta: Array, rows: slice = slice(None), repeats: Array | None = None
    ) -> Derivatives:
        weights = None if self.weights is None else self.weights[rows]
        if repeats is not None:
            weights = repeats if weights is None else repeats * weights
        return squared_error(self._response[rows], eta, weights)

    def working(self, eta: Array | None = None) -> Working:
        return Working(self._response, self.weights)

    def dispersion(self, eta: Array, df_resid: float) -> float:
        return self.deviance(eta) / (df_resid or np.nan)

    def loglike_rows(self, eta: Array, dispersion: float) -> Array:
        errors = self._response - eta
        squares = errors * errors if self.weights is None else errors * errors * self.weights
        counts = 1.0 if self.counts is None else self.counts
        rows = -0.5 * (counts * np.log(2 * np.pi * dispersion) + squares / dispersion)
        if self.weights is not None and self.weight_kind == "precision":
            rows += 0.5 * np.log(self.weights)
        return np.asarray(rows)

    def loglike(self, eta: Array, df_resid: float) -> float:
        return self.loglike_of(self.deviance(eta))

    def loglike_of(self, ssr: float) -> float:
        """Exact fits all get the same finite value, so that the simplest of them ranks first."""
        log_weights = 0.0 if self.precisions is None else float(np.log(self.precisions).sum())
        floor = rounding_ssr(*self.sums_of_squares)
        return gaussian_loglike(max(ssr, floor), self.nobs, log_weights)

    def residuals(self, eta: Array, kind: ResidualKind = "response") -> Array:
        if kind not in ("response", "pearson", "deviance", "working"):
            raise self._no_residuals(kind, "response", "pearson", "deviance", "working")
        errors = self._response - eta
        if kind in ("response", "working") or self.precisions is None:
            return errors
        return errors * np.sqrt(self.precisions)

    def simulate(self, eta: Array, dispersion: float, rng: np.random.Generator) -> Self:
        draws = 1.0 if self.weights is None or self.weight_kind == "sampling" else self.weights
        return replace(self, outcome=rng.normal(self.with_offset(eta), np.sqrt(dispersion / draws)))
