"""Censored times to an event, under proportional hazards."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.errors import DataError
from mdstats.families.base import Derivatives, Family, ResidualKind, Working, scoring_step
from mdstats.families.partial_likelihood import Failures, PartialLikelihood
from mdstats.families.risk_sets import TIME_ROUNDING, RiskSets, Spans, sorted_times

_MOST_KEPT_ROWS = 3_000_000  # beyond which memory is dearer than a second pass
_NO_INFORMATION = 1e-10  # an eigenvalue of the information, on a scale where its diagonal is 1


@dataclass(frozen=True, eq=False)
class Baseline:
    """The cumulative hazard where ``eta`` and the offset are 0, by stratum and then by time."""

    strata: Array
    times: Array
    cumulative_hazard: Array

    def at(self, times: Array, strata: Array | int = 0) -> Array:
        """``times`` and the codes in ``strata`` are broadcast against each other."""
        times = np.asarray(times, dtype=float)
        # Complex numbers sort by their real part first.
        wanted = strata + 1j * np.nan_to_num(times * (1 + TIME_ROUNDING))
        passed = np.searchsorted(self.strata + 1j * self.times, wanted, side="right")
        steps = np.where(np.r_[-1, self.strata][passed] == strata, passed, 0)
        return np.where(np.isnan(times), np.nan, np.r_[0.0, self.cumulative_hazard][steps])


class ChiSquared(NamedTuple):
    statistic: float
    df: int


class Proportionality(NamedTuple):
    groups: dict[str, ChiSquared]
    overall: ChiSquared


@dataclass(frozen=True, eq=False)
class Cox(Family):
    """A row is at risk after ``entry`` and up to ``outcome``, when ``status`` is 1 for an event."""

    status: Array = field(kw_only=True)
    entry: Array | None = None
    strata: Array | None = None  # codes from 0

    rowwise = False

    @cached_property
    def n_events(self) -> float | None:
        return float(self.status.sum() if self.counts is None else self.status @ self.counts)

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets.of(self.outcome, self.status, self.entry, self.strata)

    @cached_property
    def _failures(self) -> Failures:
        return self._failures_of(None)

    def _failures_of(self, repeats: Array | None) -> Failures:
        weights, copies = (
            repeats if own is None else own[None] if repeats is None else own * repeats
            for own in (self.weights, self.counts)
        )
        efron = self.kind.options["ties"] == "efron"
        return Failures.of(self._sets, self.status, weights, copies, efron)

    @cached_property
    def _latest(self) -> list[tuple[Array, PartialLikelihood]]:
        return []

    def _likelihood(self, eta: Array) -> PartialLikelihood:
        """The last one is kept, since a regression or a sandwich asks much of one predictor."""
        for known, likelihood in self._latest[:]:
            if np.array_equal(known[:1], eta[:1]) and np.array_equal(known, eta):
                return likelihood
        likelihood = PartialLikelihood(self._sets, self._failures, self.with_offset(eta)[None])
        self._latest[:] = [(eta.copy(), likelihood)] * (len(eta) <= _MOST_KEPT_ROWS)
        return likelihood

    def derivatives(
        self, eta: Array, rows: slice = slice(None), repeats: Array | None = None
    ) -> Derivatives:
        if repeats is None and len(eta) == 1:
            likelihood = self._likelihood(eta[0])
        else:
            failures = self._failures if repeats is None else self._failures_of(repeats)
            likelihood = PartialLikelihood(self._sets, failures, self.with_offset(eta))
        first = likelihood.expected - likelihood.failures.by_row
        first[np.isinf(likelihood.loss)] = 0.0
        loss = likelihood.half_deviance
        return Derivatives(loss, first, likelihood.expected, likelihood.coupling)

    def deviance(self, eta: Array) -> float:
        return 2 * float(self._likelihood(eta).half_deviance[0])

    def _expected_events(self, eta: Array) -> Array:
        """Unweighted. Rounding may leave one just below 0."""
        likelihood = self._likelihood(eta)
        if self.weights is None:
            return np.asarray(likelihood.expected[0])
        return np.asarray((likelihood.unit_risk * likelihood.cumulative_hazard())[0])

    def working(self, eta: Array | None = None) -> Working:
        eta = np.zeros(len(self.outcome)) if eta is None else eta
        events, response, weights = self._expected_events(eta), eta.copy(), np.empty(len(eta))
        for span in row_blocks(len(eta), 4):
            expected = np.maximum(events[span], 0)
            step, weights[span] = scoring_step(expected - self.status[span], expected)
            response[span] += step
        return Working(response, weights if self.weights is None else weights * self.weights)

    def information(self, eta: Array, columns: Array) -> Array:
        """The observed information."""
        return self._likelihood(eta).information(columns)

    def without_free_levels(self, columns: Array, weights: Array | None) -> Array:
        codes, weights = self.strata, np.ones(columns.shape[1]) if weights is None else weights
        if codes is None:
            return np.asarray(columns - (columns @ weights / (weights.sum() or 1.0))[:, None])
        totals = np.bincount(codes, weights)
        sums = [np.bincount(codes, weights * column) for column in columns]
        means = np.reshape(sums, (-1, len(totals))) / np.where(totals > 0, totals, 1.0)
        return np.asarray(columns - means[:, codes])

    def row_scores(self, eta: Array, columns: Array) -> Array:
        return self._likelihood(eta).score_residuals(columns)

    def dispersion(self, eta: Array, df_resid: float) -> float:
        return 1.0

    def loglike(self, eta: Array, df_resid: float) -> float:
        return -float(self._likelihood(eta).loss[0])

    def loglike_rows(self, eta: Array, dispersion: float) -> Array:
        likelihood, sets = self._likelihood(eta), self._sets
        rivals = likelihood.shift[0] + likelihood.log_denominators()[0, sets.event_times]
        rows = np.zeros(len(eta))
        rows[sets.events] = self.with_offset(eta)[sets.events] - rivals
        return rows if self.weights is None else rows * self.weights

    def residuals(self, eta: Array, kind: ResidualKind = "response") -> Array:
        if kind not in ("response", "martingale", "deviance"):
            raise self._no_residuals(kind, "martingale", "deviance")
        expected = np.maximum(self._expected_events(eta), 0)
        martingale = self.status - expected
        if kind != "deviance":
            return martingale
        squares = -2 * (martingale + xlogy(self.status, expected))
        return np.copysign(np.sqrt(np.maximum(squares, 0)), martingale)

    def baseline(self, eta: Array) -> Baseline:
        likelihood, sets = self._likelihood(eta), self._sets
        so_far = Spans(
            np.searchsorted(sets.strata, sets.strata), np.arange(sets.size) + 1, sets.size
        )
        hazard = so_far.over_times(likelihood.hazard[0], careful=so_far.subtracts)
        with np.errstate(over="ignore"):  # as under separation
            return Baseline(sets.strata, sets.times, hazard * np.exp(-likelihood.shift[0]))

    def simulate(self, eta: Array, dispersion: float, rng: np.random.Generator) -> Self:
        """Davison and Hinkley's conditional bootstrap, with event times from the fitted hazard.

        A censored row keeps its censoring time. Any other draws one from beyond its exit.
        """
        if self.counts is not None:
            raise DataError(
                "A row with a frequency weight has no one time to draw: repeat the rows."
            )
        codes = np.zeros(len(eta), dtype=np.intp) if self.strata is None else self.strata
        last = np.zeros(codes.max() + 1)
        np.maximum.at(last, codes, self.outcome)
        censoring = replace(self, status=1 - self.status, offset=None)
        later = censoring._draw_times(np.zeros(len(eta)), codes, self.outcome, rng)
        limit = np.where(self.status, np.minimum(later, last[codes]), self.outcome)
        times = self._draw_times(eta, codes, self.entry, rng)
        return replace(self, outcome=np.minimum(times, limit), status=(times <= limit) * 1.0)

    def _draw_times(
        self, eta: Array, codes: Array, after: Array | None, rng: np.random.Generator
    ) -> Array:
        """Infinite for a row that outlives its stratum's last event."""
        likelihood, sets = self._likelihood(eta), self._sets
        keys = sets.strata + 1j * sets.times
        start = np.searchsorted(keys, codes + 1j * (-1 if after is None else after), side="right")
        running = np.r_[0.0, np.cumsum(likelihood.hazard[0])]
        with np.errstate(divide="ignore", over="ignore"):
            reached = running[start] + rng.exponential(size=len(eta)) / likelihood.unit_risk[0]
        drawn = np.maximum(np.searchsorted(running, reached) - 1, start)
        return np.where(np.r_[sets.strata, -1][drawn] == codes, np.r_[sets.times, 0][drawn], np.inf)

    def proportionality(
        self, eta: Array, columns: Array, groups: Mapping[str, Array], transform: str = "km"
    ) -> Proportionality:
        """Score tests that the coefficients of ``columns`` do not drift with transformed time."""
        likelihood, sets = self._likelihood(eta), self._sets
        clock = self._transformed_times(transform)
        clock = clock - clock[sets.event_times].mean()
        clock /= np.abs(clock).max() or 1.0
        steady, mixed, drifting = (likelihood.information(columns, clock**p) for p in range(3))
        scores = []
        for factors in (np.ones(sets.size), clock):
            pulls = -(likelihood.risk * likelihood.cumulative_hazard(factors))[0]
            pulls[sets.events] += self._failures.by_row[0, sets.events] * factors[sets.event_times]
            scores.append((columns - columns.mean(axis=1, keepdims=True)) @ pulls)
        # Allowing for the steady score keeps the test valid where a constraint holds the fit.
        projection = mixed @ _inverse(steady, np.diag(steady))[0]
        score, variance = scores[1] - projection @ scores[0], drifting - projection @ mixed

        def test(chosen: Array) -> ChiSquared:
            inverse, rank = _inverse(variance[np.ix_(chosen, chosen)], np.diag(drifting)[chosen])
            return ChiSquared(float(score[chosen] @ inverse @ score[chosen]), rank)

        tests = {name: test(np.asarray(chosen)) for name, chosen in groups.items()}
        return Proportionality(tests, test(np.arange(len(columns))))

    def _transformed_times(self, transform: str) -> Array:
        """As in R, ranks and the Kaplan-Meier curve pool the strata and ignore case weights."""
        times = self._sets.times
        if transform == "identity":
            return times
        if transform == "log":
            if times.min() <= 0:
                raise DataError("An event at time 0 has no log: use transform='km' or 'rank'.")
            return np.log(times)
        counts = np.ones(len(self.outcome)) if self.counts is None else self.counts
        if transform == "rank":
            order, exits = sorted_times(self.outcome)
            below = np.r_[0.0, np.cumsum(counts[order])]
            times = exits[np.searchsorted(exits, times * (1 - TIME_ROUNDING))]
            return (
                below[np.searchsorted(exits, times)] + below[np.searchsorted(exits, times, "right")]
            )
        if transform != "km":
            raise ValueError(
                f"transform must be 'km', 'rank', 'identity' or 'log', not {transform!r}."
            )
        pooled = RiskSets.of(self.outcome, self.status, self.entry, None)
        failing = np.bincount(pooled.event_times, counts[pooled.events])
        survival = np.cumprod(1 - failing / pooled.over_rows(counts))
        return 1 - np.r_[1.0, survival][np.searchsorted(pooled.times, times)]


def _inverse(matrix: Array, diagonal: Array) -> tuple[Array, int]:
    """A generalised inverse and the rank, judged against the sizes in ``diagonal``."""
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    values, vectors = np.linalg.eigh(matrix * np.outer(scale, scale))
    kept = values > _NO_INFORMATION
    vectors = vectors[:, kept] * scale[:, None]
    return (vectors / values[kept]) @ vectors.T, int(kept.sum())
