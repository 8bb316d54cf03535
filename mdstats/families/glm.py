"""Generalised linear models: an outcome whose variance is a function of its mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln, xlogy
from statsmodels.genmod import families

from mdstats._typing import Array
from mdstats.families.base import Derivatives, Family, ResidualKind, Working, scoring_step
from mdstats.families.binomial import RowLoss, binary_logit, success_and_failure
from mdstats.families.links import POWERS, Link, fixed_dispersion, link_of

_VARIANCE_POWERS = {"gaussian": 0.0, "poisson": 1.0, "gamma": 2.0, "inversegaussian": 3.0}
_ONTO_CHANCES = ("logit", "probit", "cloglog", "loglog", "cauchit")
_HOPELESS_LOSS = 1e200  # beyond it, products of the derivatives may overflow
_GIVES, _FEW_ROWS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7), 1000
_LOG_OF_NOTHING = -200.0  # a log mean that fits an outcome of 0 exactly, and does not underflow


@dataclass(frozen=True, eq=False)
class Glm(Family):
    """A binomial ``outcome`` is the share of successes among ``trials``."""

    trials: Array | None = None
    give: float = 0.0  # how far inside its bounds the loss starts to rise, in units of `_reach`

    @cached_property
    def _link(self) -> Link:
        return link_of(self.kind)

    @cached_property
    def _power(self) -> float:
        """The variance is the mean to this power, binomial laws aside."""
        return float(self.kind.options.get("var_power", _VARIANCE_POWERS.get(self.kind.name, 1)))

    @cached_property
    def _row_weights(self) -> Array | None:
        return self._times_trials(self.weights)

    @cached_property
    def _signs(self) -> Array | None:
        """Only for a logistic model of a 0/1 outcome."""
        if self.kind.link != "logit":
            return None
        signs = 1 - 2 * self.outcome
        return signs if (np.abs(signs) == 1).all() else None

    @cached_property
    def _saturated(self) -> Array:
        """What makes the loss of a proportion or count 0 at a perfect fit."""
        y = self.outcome
        return _x_log_x(y) + (_x_log_x(1 - y) if self.kind.name == "binomial" else -y)

    @property
    def _is_log_poisson(self) -> bool:
        return self.kind.name == "poisson" and self.kind.link == "log"

    @cached_property
    def n_events(self) -> float | None:
        if not fixed_dispersion(self.kind):
            return None
        return _total(self.outcome, self._times_trials(self.counts))

    def _times_trials(self, weights: Array | None) -> Array | None:
        if self.trials is None or weights is None:
            return self.trials if weights is None else weights
        return np.asarray(weights * self.trials)

    def _variance(self, mean: Array) -> tuple[Array, Array]:
        """With the derivative of its log."""
        if self.kind.name == "negativebinomial":
            excess = self.kind.options["alpha"] * mean
            variance = mean * (1 + excess)
            return variance, (1 + 2 * excess) / variance
        if self._power == 0:
            return np.ones_like(mean), np.zeros_like(mean)
        return np.where(mean > 0, mean, np.nan) ** self._power, self._power / mean

    def _half_deviance(self, y: Array, mean: Array) -> Array:
        power = self._power
        if self.kind.name == "negativebinomial":
            size = 1 / self.kind.options["alpha"]
            return xlogy(y, y / mean) + (y + size) * np.log1p((mean - y) / (y + size))
        if power == 0:
            return (y - mean) ** 2 / 2
        if power == 1:
            return xlogy(y, y / mean) + mean - y
        if power == 2:
            return y / mean - 1 - np.log(y / mean)
        saturated = y ** (2 - power) / ((1 - power) * (2 - power))
        return saturated + mean ** (1 - power) * (mean / (2 - power) - y / (1 - power))

    def _row_loss(self, eta: Array, rows: slice = slice(None), expected: bool = False) -> RowLoss:
        """Not finite at a row whose mean is out of range. The caller silences the warnings."""
        if not self.give:
            return self._loss_within(eta, rows, expected)
        past = self.past_bounds(eta, rows)
        loss, first, second = self._loss_within(eta - past, rows, expected)
        # The stiffness grows faster than the give shrinks, so that rows end up inside.
        stiffness = max(len(self.outcome) / _FEW_ROWS, 1.0) * self.give**-1.5 / self._reach**2
        second = np.where(past, np.abs(second) + stiffness, second)
        return RowLoss(loss + past * (first + 0.5 * past * second), first + past * second, second)

    def _loss_within(self, eta: Array, rows: slice, expected: bool) -> RowLoss:
        y, link, eta = self.outcome[rows], self._link, self.with_offset(eta, rows)
        if self._signs is not None:
            return binary_logit(self._signs[rows], eta)
        if self._is_log_poisson:
            mean = np.exp(eta)
            return RowLoss(mean - y * eta + self._saturated[rows], mean - y, mean)
        if self.kind.name == "binomial":
            success, failure = success_and_failure(self.kind.link, link, eta)
            loss, first, second = (
                y * s + (1 - y) * f for s, f in zip(success, failure, strict=True)
            )
            loss += self._saturated[rows]
            if expected:
                second = -success.first * failure.first
        else:
            if self.kind.link == "log":
                mean = slope = bend = np.exp(np.where(y, eta, np.maximum(eta, _LOG_OF_NOTHING)))
            else:
                mean, slope, bend = link.mean(eta), link.slope(eta), link.bend(eta)
            variance, growth = self._variance(mean)
            pull = (mean - y) / variance
            loss, first, second = (
                self._half_deviance(y, mean),
                pull * slope,
                slope / variance * slope,
            )
            if not expected:
                second += pull * (bend - slope * growth * slope)
        return RowLoss(np.where(np.isfinite(first + second), loss, np.inf), first, second)

    def derivatives(
        self, eta: Array, rows: slice = slice(None), repeats: Array | None = None
    ) -> Derivatives:
        weights = self._row_weights if self._row_weights is None else self._row_weights[rows]
        if repeats is not None:
            weights = repeats if weights is None else repeats * weights
        with np.errstate(all="ignore"):
            parts = self._row_loss(eta, rows)
            losses, first, second = parts if weights is None else (p * weights for p in parts)
            loss = losses.sum(axis=1)
            if not loss.max(initial=0.0) < _HOPELESS_LOSS:
                if weights is not None:  # a row that is left out may have any mean
                    losses, first, second = (np.where(weights, p * weights, 0.0) for p in parts)
                    loss = losses.sum(axis=1)
                lost = ~(loss < _HOPELESS_LOSS)
                loss[lost], first[lost], second[lost] = np.inf, 0.0, 0.0
        return Derivatives(loss, first, second)

    def _first_guess(self) -> Array:
        y, weights = self.outcome, self._row_weights
        sizes = np.ones_like(y)
        if self.offset is not None and self.kind.link == "log" and self.kind.name != "binomial":
            sizes = np.exp(self.offset - self.offset.max())
        mean = sizes * (_total(y, weights) / _total(sizes, weights))
        if self.kind.name not in ("binomial", "gaussian"):
            mean = (mean + y) / 2  # skewed outcomes are then seen on the link's scale
        eta = self._link.of_mean(mean)
        return eta if self.offset is None else eta - self.offset

    def working(self, eta: Array | None = None) -> Working:
        eta = self._first_guess() if eta is None else eta
        with np.errstate(all="ignore"):
            _, first, curvature = self._row_loss(eta, expected=True)
        has_units = self.kind.link in POWERS or self.kind.link == "power"
        step, weights = scoring_step(first, curvature, bounded=not has_units)
        return Working(
            eta + step, weights if self._row_weights is None else weights * self._row_weights
        )

    def _pearson(self, eta: Array) -> Array:
        """Unweighted."""
        with np.errstate(all="ignore"):
            _, first, curvature = self._row_loss(eta, expected=True)
            sizes = np.where(first == 0, 0.0, np.abs(first) / np.sqrt(curvature))
        return np.copysign(sizes, self.residuals(eta, "response"))

    def residuals(self, eta: Array, kind: ResidualKind = "response") -> Array:
        if kind == "response":
            return self.outcome - self._link.mean(self.with_offset(eta))
        if kind == "working":
            return self.working(eta).response - eta
        precisions = self._times_trials(self.precisions)
        scale = 1.0 if precisions is None else np.sqrt(precisions)
        if kind == "pearson":
            return scale * self._pearson(eta)
        if kind != "deviance":
            raise self._no_residuals(kind, "response", "pearson", "deviance", "working")
        with np.errstate(all="ignore"):
            sizes = np.sqrt(2 * np.maximum(self._row_loss(eta).loss, 0))
        return scale * np.copysign(sizes, self.residuals(eta, "response"))

    def dispersion(self, eta: Array, df_resid: float) -> float:
        if fixed_dispersion(self.kind):
            return 1.0
        return _total(self._pearson(eta) ** 2, self._row_weights) / (df_resid or np.nan)

    def loglike_rows(self, eta: Array, dispersion: float) -> Array:
        y, name, options = self.outcome, self.kind.name, self.kind.options
        with np.errstate(all="ignore"):
            if name in ("binomial", "poisson"):
                rows = -self._row_loss(eta).loss
                if self._signs is None:
                    rows += self._saturated
                if name == "poisson":
                    rows -= gammaln(y + 1)
                elif (n := self.trials) is not None:
                    rows = n * rows + gammaln(n + 1) - gammaln(n * y + 1) - gammaln(n - n * y + 1)
                return rows if self.weights is None else rows * self.weights
            law: families.Family
            if name == "negativebinomial":
                law = families.NegativeBinomial(alpha=options["alpha"])
            elif name == "tweedie":
                law = families.Tweedie(var_power=self._power, eql=options["eql"])
            else:
                law = {0: families.Gaussian, 2: families.Gamma, 3: families.InverseGaussian}[
                    int(self._power)
                ]()
            mean = self._link.mean(self.with_offset(eta))
            if self.kind.link == "log":
                mean = np.where(y, mean, np.maximum(mean, np.exp(_LOG_OF_NOTHING)))
            if self.precisions is not None:
                return np.asarray(law.loglike_obs(y, mean, self.precisions, dispersion))
            rows = law.loglike_obs(y, mean, 1.0, dispersion)
            return np.asarray(rows if self.weights is None else rows * self.weights)

    def one_sided(self) -> Array | None:
        y, link = self.outcome, self.kind.link
        if self.kind.name == "binomial" and link in _ONTO_CHANCES:
            return (y == 1) * 1.0 - (y == 0)
        if link == "logc":
            return 0.0 - (y == 1)
        return 0.0 - (y == 0) if link == "log" and 1 <= self._power < 2 else None

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        """Of ``eta``, where some outcome is at an end of the mean's range that the link reaches."""
        if self._power == 0:
            return -np.inf, np.inf
        ends = np.array([0.0, 1.0] if self.kind.name == "binomial" else [0.0])
        reached = self._link.of_mean(ends[[(self.outcome == end).any() for end in ends]])
        return (
            reached[reached < self._middle].max(initial=-np.inf),
            reached[reached > self._middle].min(initial=np.inf),
        )

    @cached_property
    def _middle(self) -> float:
        return float(self._link.of_mean(self.outcome.mean()))

    @cached_property
    def _reach(self) -> float:
        return min(abs(bound - self._middle) for bound in self._bounds)

    @property
    def softened(self) -> tuple[Self, ...]:
        unbounded = self.kind.link in _ONTO_CHANCES or self._is_log_poisson
        if unbounded or self.give or self._reach == np.inf:
            return ()
        return tuple(replace(self, give=give) for give in _GIVES)

    def past_bounds(self, eta: Array, rows: slice = slice(None)) -> Array:
        (low, high), eta, inset = self._bounds, self.with_offset(eta, rows), self.give * self._reach
        return np.asarray(eta - np.clip(eta, low + inset, high - inset))

    def simulate(self, eta: Array, dispersion: float, rng: np.random.Generator) -> Self:
        mean, power = self._link.mean(self.with_offset(eta)), self._power
        draws = self._times_trials(None if self.weight_kind == "sampling" else self.weights)
        draws = np.ones_like(mean) if draws is None else draws
        spread = dispersion / draws
        if self.kind.name == "binomial":
            draws = np.maximum(np.rint(draws), 1).astype(np.int64)
            return replace(self, outcome=rng.binomial(draws, mean) / draws)
        if self.kind.name == "negativebinomial":
            alpha = self.kind.options["alpha"] / draws
            mean = rng.gamma(1 / alpha, mean * alpha)
        if power == 0:
            return replace(self, outcome=rng.normal(mean, np.sqrt(spread)))
        if power == 1:
            return replace(self, outcome=rng.poisson(mean / spread) * spread)
        if power == 2:
            return replace(self, outcome=rng.gamma(1 / spread, mean * spread))
        if power == 3:
            return replace(self, outcome=rng.wald(mean, 1 / spread))
        claims = rng.poisson(mean ** (2 - power) / (spread * (2 - power)))
        size = spread * (power - 1) * mean ** (power - 1)
        return replace(self, outcome=rng.gamma(claims * (2 - power) / (power - 1), size))


def _total(values: Array, weights: Array | None) -> float:
    return float(values.sum() if weights is None else values @ weights)


def _x_log_x(values: Array) -> Array:
    return values * np.log(values + (values == 0))
