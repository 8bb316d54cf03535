"""A model and its data, before fitting: the bridge from the design's names to the solver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.design import Design, Encoder
from mdstats.design.correlation import read_corr
from mdstats.design.layout import Layout
from mdstats.errors import DataError, NegativeOutcomeError, TooFewRowsError
from mdstats.solver import Axis, Problem, Specification, prepare
from mdstats.solver.natural import Natural, natural

WeightKind = Literal["none", "precision", "frequency", "sampling"]
# An outcome is materially negative beyond this share of its rows, or of its sum of squares.
_NEGATIVE_ROWS, _NEGATIVE_SQUARES = 0.3, 0.1


@dataclass(frozen=True)
class Totals:
    """What the statistics of a fit need to know about its rows."""

    nobs: float
    n_excluded: int
    n_missing: int
    n_zero_weight: int
    centered_tss: float
    uncentered_tss: float
    log_weights: float


@dataclass(frozen=True, eq=False)
class Study:
    encoder: Encoder
    specification: Specification
    weight_kind: WeightKind
    totals: Totals
    kept_design: Design | None

    @property
    def layout(self) -> Layout:
        return self.encoder.layout

    @property
    def design(self) -> Design:
        if self.kept_design is None:
            raise DataError("this needs the fitted rows, which were removed; fit the model again")
        return self.kept_design

    @cached_property
    def names(self) -> list[str]:
        axes = self.layout.axes
        pairs = self.specification.estimated_pairs
        names = [name for axis in axes for name in axis.param_names]
        names += [f"corr.{axes[a].name}.{axes[b].name}" for a, b in pairs]
        return names + self.layout.covariates.param_names

    @property
    def kind(self) -> str:
        kinds = {axis.kind for axis in self.layout.axes}
        return "MDVLM-IA" if "imag" in kinds else "MDVLM" if kinds else "OLS"

    @cached_property
    def weights(self) -> Array | None:
        return _scaled(self.design.weights, self.weight_kind)

    @property
    def counts(self) -> Array | None:
        """How many observations each row stands for, if not one."""
        return self.weights if self.weight_kind == "frequency" else None

    @cached_property
    def problem(self) -> Problem:
        return self.prepare(self.specification)

    def prepare(
        self, specification: Specification, columns: Sequence[Array] | None = None
    ) -> Problem:
        """Another model of this outcome, on these rows and weights."""
        columns = self.design.columns if columns is None else columns
        return prepare(specification, columns, self.design.endog, self.weights, self.totals.nobs)

    @cached_property
    def natural(self) -> Natural:
        return natural(self.problem)

    def without_data(self) -> "Study":
        return replace(self, kept_design=None)

    def check_outcome(self) -> None:
        """Refuse an outcome that a root cannot follow, even with the covariates' help."""
        data = self.problem.data
        if not self.layout.axes or self.layout.covariates.intercept or data.outcome.min() > 0:
            return
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        explained = data.covariates @ (data.outcome * weights) / data.n_rows @ data.covariates
        if _is_negative(data.outcome, weights) and _is_negative(data.outcome - explained, weights):
            left, right = self.encoder.formula.split("~", 1)
            raise NegativeOutcomeError(
                f"the outcome {self.layout.outcome} is not positive in "
                f"{np.count_nonzero(data.outcome <= 0):,} of {data.n_rows:,} rows, but a root "
                "cannot be negative; add an intercept outside it: "
                f'"{left.strip()} ~ 1 + {right.strip()}" '
                "(with arrays, intercept=True)"
            )


def _is_negative(outcome: Array, weights: Array) -> bool:
    negative, squares = outcome < 0, weights * outcome * outcome
    many = weights @ negative > _NEGATIVE_ROWS * len(outcome)
    return bool(many or squares @ negative >= _NEGATIVE_SQUARES * squares.sum())


def _scaled(weights: Array | None, kind: WeightKind) -> Array | None:
    """Sampling weights have no scale of their own, so theirs is set to a mean of 1."""
    return weights / weights.mean() if weights is not None and kind == "sampling" else weights


def specify(layout: Layout, corr: Array | None) -> Specification:
    axes = tuple(
        Axis(1 if axis.kind == "real" else -1, axis.intercept, len(axis.columns))
        for axis in layout.axes
    )
    return Specification(axes, corr, layout.covariates.intercept, len(layout.covariates.columns))


def make_study(design: Design, corr: Any, weight_kind: WeightKind) -> Study:
    specification = specify(design.layout, read_corr(corr, design.layout))
    totals = _totals(design, weight_kind)
    if totals.nobs < specification.n_params:
        lost = design.n_input - len(design.endog)
        raise TooFewRowsError(
            f"{design.encoder.formula!r} has {specification.n_params} parameters but "
            f"only {totals.nobs:g} rows{f' ({lost:,} were left out)' if lost else ''}; "
            "use fewer terms or more rows"
        )
    return Study(design.encoder, specification, weight_kind, totals, design)


@one_thread()
def _totals(design: Design, kind: WeightKind) -> Totals:
    outcome, weights = design.endog, _scaled(design.weights, kind)
    total = len(outcome) if weights is None else float(weights.sum())
    centre = (outcome.sum() if weights is None else outcome @ weights) / total
    deviations = outcome - centre
    spread = float(deviations @ (deviations if weights is None else deviations * weights))
    return Totals(
        float(total if kind == "frequency" else len(outcome)),
        design.n_excluded,
        design.n_missing,
        design.n_zero_weight,
        spread,
        spread + total * float(centre) ** 2,
        float(np.log(weights).sum()) if weights is not None and kind == "precision" else 0.0,
    )


def choose_weights(weights: Any, freq_weights: Any, prob_weights: Any) -> tuple[Any, WeightKind]:
    given: list[tuple[Any, WeightKind]] = [
        (weights, "precision"),
        (freq_weights, "frequency"),
        (prob_weights, "sampling"),
    ]
    given = [pair for pair in given if pair[0] is not None]
    if len(given) > 1:
        raise ValueError("give only one of weights, freq_weights and prob_weights")
    return given[0] if given else (None, "none")
