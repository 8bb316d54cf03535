"""A model bound to its data, before fitting: the bridge from the design's names to arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.design import Design, Encoder
from mdstats.design.correlation import read_corr
from mdstats.design.extras import ExtraNames
from mdstats.design.layout import Layout
from mdstats.errors import DataError, NegativeOutcomeError, TooFewRowsError
from mdstats.families import make_family
from mdstats.families.base import Family, FamilyKind, WeightKind
from mdstats.families.gaussian import GAUSSIAN, Gaussian
from mdstats.families.links import Link, link_of
from mdstats.optimize import PaperModel, Problem, Search, Solution, paper_model, prepare, solve
from mdstats.predictor.specification import Axis, Specification

# An outcome is materially negative beyond this share of its rows, or of its sum of squares.
_NEGATIVE_ROWS, _NEGATIVE_SQUARES = 0.3, 0.1


@dataclass(frozen=True)
class Totals:
    """What the statistics of a fit need to know about its rows."""

    nobs: float
    n_excluded: int
    n_missing: int
    n_zero_weight: int
    centered_tss: float  # NaN unless the fit is by least squares
    uncentered_tss: float
    n_events: float | None = None


@dataclass(frozen=True, eq=False)
class BoundModel:
    encoder: Encoder
    specification: Specification
    family_kind: FamilyKind
    weight_kind: WeightKind
    totals: Totals
    kept_design: Design | None
    kept_family: Family | None
    extra_names: ExtraNames  # of the offset and the like, which new rows need without the design

    @property
    def layout(self) -> Layout:
        return self.encoder.layout

    @property
    def design(self) -> Design:
        return _present(self.kept_design)

    @property
    def family(self) -> Family:
        return _present(self.kept_family)

    @cached_property
    def link(self) -> Link:
        return link_of(self.family_kind)

    @property
    def least_squares(self) -> bool:
        return self.family_kind == GAUSSIAN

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
        if kinds:
            return "MDVLM-IA" if "imag" in kinds else "MDVLM"
        return "OLS" if self.least_squares else "Cox" if self.specification.free_level else "GLM"

    @property
    def weights(self) -> Array | None:
        return self.family.weights

    @property
    def counts(self) -> Array | None:
        return self.family.counts

    @cached_property
    def problem(self) -> Problem:
        return self.prepare(self.specification)

    @cached_property
    def optimum(self) -> tuple[Solution, Search]:
        """Described, and as found. Fits that differ only in their errors share it."""
        return solve(self.problem)

    @one_thread()
    def prepare(
        self, specification: Specification, columns: Sequence[Array] | None = None
    ) -> Problem:
        """Another model of this outcome, on these rows and weights."""
        columns = self.design.columns if columns is None else columns
        return prepare(specification, columns, self.family)

    @cached_property
    def in_paper_terms(self) -> PaperModel:
        return paper_model(self.problem)

    def with_formula(self, formula: str, corr: Any = "estimate") -> BoundModel:
        """Another formula for this outcome, on these rows and weights."""
        return _bound(self.design.refit(formula), corr, self.family)

    def without_data(self) -> BoundModel:
        return replace(self, kept_design=None, kept_family=None)

    @property
    def size(self) -> float:
        """What the cost of a step of Newton's method grows with."""
        return self.totals.nobs * len(self.names) ** 2

    def check_outcome(self) -> None:
        """Refuse an outcome that a root cannot follow, even with the covariates' help."""
        if not self.layout.axes or self.problem.basis.covariates.spans_constant:
            return
        data = self.problem.data
        if not self.least_squares:
            if np.average(data.outcome, weights=data.weights) > 0:
                return
            raise NegativeOutcomeError(
                f"the mean of {self.layout.outcome} needs a negative predictor under the "
                f"{self.family_kind.link} link, but a root cannot be negative; leave out the 0 + "
                "or - 1, so that there is an intercept outside it"
            )
        if data.outcome.min() > 0:
            return
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        if not _is_negative(data.outcome, weights):
            return
        explained = data.covariates @ (data.outcome * weights) / data.n_rows @ data.covariates
        if _is_negative(data.outcome - explained, weights):
            left, right = self.encoder.formula.split("~", 1)
            raise NegativeOutcomeError(
                f"the outcome {self.layout.outcome} is not positive in "
                f"{np.count_nonzero(data.outcome <= 0):,} of {data.n_rows:,} rows, but a root "
                "cannot be negative; add an intercept outside it: "
                f'"{left.strip()} ~ 1 + {right.strip()}" '
                "(with arrays, intercept=True)"
            )


def _present[T](rows: T | None) -> T:
    if rows is None:
        raise DataError("this needs the fitted rows, which were removed; fit the model again")
    return rows


def _is_negative(outcome: Array, weights: Array) -> bool:
    rows, weighted = np.flatnonzero(outcome < 0), weights * outcome
    many = weights[rows].sum() > _NEGATIVE_ROWS * len(outcome)
    return bool(many or weighted[rows] @ outcome[rows] >= _NEGATIVE_SQUARES * (weighted @ outcome))


def specify(layout: Layout, corr: Array | None, kind: FamilyKind) -> Specification:
    sign = -1 if {axis.kind for axis in layout.axes} == {"imag"} else 1
    axes = tuple(
        Axis(sign if axis.kind == "real" else -sign, axis.intercept, len(axis.columns))
        for axis in layout.axes
    )
    covariates = layout.covariates
    return Specification(
        axes, corr, covariates.intercept, len(covariates.columns), sign, kind.name == "cox"
    )


def family_of(design: Design, kind: FamilyKind, weight_kind: WeightKind) -> Family:
    names = {role: str(name or role) for role, name in design.extra_names.items()}
    names["outcome"] = design.layout.outcome
    return make_family(kind, design.endog, design.weights, weight_kind, design.extras, names)


@one_thread()
def bind(design: Design, corr: Any, kind: FamilyKind, weight_kind: WeightKind) -> BoundModel:
    return _bound(design, corr, family_of(design, kind, weight_kind))


def _bound(design: Design, corr: Any, family: Family) -> BoundModel:
    specification = specify(design.layout, read_corr(corr, design.layout), family.kind)
    if family.nobs < specification.n_params:
        lost = design.n_input - len(design.endog)
        raise TooFewRowsError(
            f"{design.encoder.formula!r} has {specification.n_params} parameters but "
            f"only {family.nobs:g} rows{f' ({lost:,} were left out)' if lost else ''}; "
            "use fewer terms or more rows"
        )
    squares = family.sums_of_squares if isinstance(family, Gaussian) else (np.nan, np.nan)
    left_out = design.n_excluded, design.n_missing, design.n_zero_weight
    totals = Totals(family.nobs, *left_out, *squares, family.n_events)
    return BoundModel(
        design.encoder,
        specification,
        family.kind,
        family.weight_kind,
        totals,
        design,
        family,
        design.extra_names,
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
