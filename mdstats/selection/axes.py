"""Find out which variables belong on real axes, on imaginary ones, or outside the root."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd
from patsy import EvalEnvironment

from mdstats.design import parse
from mdstats.design.size_limits import MAX_AXES
from mdstats.errors import FormulaError, TooFewRowsError
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.formula_api import ols
from mdstats.inference.comparable import entry
from mdstats.model import MDVLM
from mdstats.progress import progress_bar
from mdstats.results import MDVLMResults
from mdstats.selection.compare import ranking
from mdstats.selection.rivals import distinct_values, fit_terms

_ROLES = ("covariate", "real", "imag")
_MOST_EXHAUSTIVE = 3
Assignment = tuple[tuple[str, ...], bool]  # each term's role, and whether there is a constant axis


class Selection(NamedTuple):
    """The ranked assignments, and the best one's fit.

    Attributes
    ----------
    table : DataFrame
        The columns of `compare` and each fit's ``status``, by formula, best first.
    best : MDVLMResults
    """

    table: pd.DataFrame
    best: MDVLMResults

    def __repr__(self) -> str:
        top = self.table.head(10)[["k", "aic", "bic", "delta_aic", "weight", "status"]]
        return (
            f"{top.to_string(float_format='{:.2f}'.format)}\n"
            f"The best {len(top)} of {len(self.table)} models. As the model was selected on these "
            "data, its p-values are optimistic."
        )


def select_axes(
    formula: str,
    data: Any,
    *,
    criterion: str = "aic",
    covariates: str | None = None,
    corr: Any = "estimate",
    exhaustive: bool | None = None,
    progress: bool = True,
    **options: Any,
) -> Selection:
    """Rank the ways of making each term real, imaginary or a plain covariate.

    Each way is tried with and without a constant axis. Factors and two-valued terms cannot curve,
    and stay covariates.

    Parameters
    ----------
    formula : str
        With no axes, such as ``"y ~ x1 + x2 + x3"``.
    data : DataFrame
    criterion : {"aic", "bic"}
    covariates : str, optional
        Further terms that stay outside the root, such as ``"age + C(sex)"``.
    corr : "estimate" or float
        For every candidate.
    exhaustive : bool, optional
        By default, up to three terms are searched exhaustively, and more one change at a time.
    progress : bool
        Whether to show a progress bar once the search has taken two seconds.
    **options
        ``subset``, ``weights``, ``freq_weights`` and ``missing``, as in `mdvlm`.
    """
    if criterion not in ("aic", "bic"):
        raise ValueError(f'criterion is {criterion!r}; use "aic" or "bic"')
    parsed = parse(formula)
    if parsed.axes:
        raise FormulaError(
            'select_axes chooses the axes itself; give plain terms, as in "y ~ a + b"'
        )
    whole = f"{formula} + {covariates}" if covariates else formula
    model = ols(whole, data, eval_env=EvalEnvironment.capture(1), **options)._bound
    values = distinct_values(model.design)
    terms = [term for term in parsed.covariates if values.get(term, 0) > 2]
    if not 0 < len(terms) < MAX_AXES:
        raise FormulaError(
            f"select_axes needs 1 to {MAX_AXES - 1} numeric terms with three values or more, and "
            f"the formula has {len(terms)}; pass other terms as covariates="
        )
    exhaustive = len(terms) <= _MOST_EXHAUSTIVE if exhaustive is None else exhaustive
    total = len(set(_all_assignments(len(terms)))) if exhaustive else None
    with progress_bar("Selecting axes", total, progress) as bar:
        search = _Search(model, terms, corr, criterion, bar)
        search.run(exhaustive)
    if not search.entries:
        raise TooFewRowsError("there are too few rows to compare any models; use fewer terms")
    table = ranking(search.entries).sort_values(criterion, kind="stable")
    table["status"] = pd.Series(search.statuses)
    best = replace(search.best, n_compared=len(table))
    return Selection(table, MDVLM._from_bound(best.model)._results(best))


def _valid(roles: tuple[str, ...], constant: bool) -> Assignment:
    """Imaginary axes need a real one, and a constant axis alone would only be an intercept."""
    return roles, constant if "real" in roles else "imag" in roles


def _all_assignments(count: int) -> Iterator[Assignment]:
    return (_valid(*pair) for pair in product(product(_ROLES, repeat=count), (False, True)))


class _Search:
    """Keeps every candidate's statistics, but only the best fit."""

    def __init__(
        self, model: BoundModel, terms: list[str], corr: Any, criterion: str, bar: Any
    ) -> None:
        self.model, self.terms, self.corr, self.criterion, self.bar = (
            model,
            terms,
            corr,
            criterion,
            bar,
        )
        self.fixed = [term for term in parse(model.encoder.formula).covariates if term not in terms]
        self.scores: dict[Assignment, float] = {}
        self.entries: list[Any] = []
        self.statuses: dict[str, str] = {}
        self.best: Fit

    def run(self, exhaustive: bool) -> None:
        count = len(self.terms)
        if exhaustive:
            for assignment in _all_assignments(count):
                self.score(assignment)
            return
        current = min([(("covariate",) * count, False), (("real",) * count, True)], key=self.score)
        while True:
            start = current
            for index in range(count):
                roles, constant = current
                moves = [(*roles[:index], role, *roles[index + 1 :]) for role in _ROLES]
                # A first axis needs the constant to curve at all.
                wanted = constant or "real" not in roles
                current = min([current, *(_valid(move, wanted) for move in moves)], key=self.score)
            current = min([current, _valid(current[0], not current[1])], key=self.score)
            if current == start:
                return

    def score(self, assignment: Assignment) -> float:
        if assignment not in self.scores:
            self.scores[assignment] = self._fit(*assignment)
            self.bar.update()
        return self.scores[assignment]

    def _fit(self, roles: tuple[str, ...], constant: bool) -> float:
        terms = ["real(1)"] * constant
        for kind in ("real", "imag", "covariate"):
            own = [term for term, role in zip(self.terms, roles, strict=True) if role == kind]
            terms += own if kind == "covariate" else [f"{kind}({term})" for term in own]
        try:
            fit = fit_terms(self.model, terms + self.fixed, self.corr)
        except TooFewRowsError:
            return float("inf")
        formula = fit.model.encoder.formula
        self.entries.append(replace(entry(formula, fit), variables={}))
        self.statuses[formula] = fit.solution.edges.status
        value: float = getattr(fit, self.criterion)
        if value < min(self.scores.values(), default=float("inf")):
            self.best = fit
        return value
