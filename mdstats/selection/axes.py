"""Find out which variables belong on real axes, on imaginary ones, or outside the root."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import pandas as pd

from mdstats.design import parse
from mdstats.errors import FormulaError, TooFewRowsError
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.inference.comparable import entry
from mdstats.progress import progress_bar
from mdstats.selection.compare import ranking, statistics
from mdstats.selection.rivals import bind_terms, fit_rival, status

_ROLES = ("covariate", "real", "imag")
_CONSTANTS = ("", "real", "imag")
_USUALLY_EXHAUSTIVE, _MOST_EXHAUSTIVE = 3, 7  # terms
Assignment = tuple[tuple[str, ...], str]  # each term's role, and the constant axis's kind, if any


class AxisSelection:
    """Keeps every candidate's statistics, but only the best one's model."""

    def __init__(
        self, model: BoundModel, errors: ErrorModel, terms: list[str], corr: Any, criterion: str
    ) -> None:
        self.model, self.errors, self.terms = model, errors, terms
        self.corr, self.criterion = corr, criterion
        parsed, rule = model.encoder.parsed, model.encoder.intercept_rule
        self.fixed = [term for term in parsed.covariates if term not in terms]
        # Beside axes, least squares has an intercept only if it is written or needed.
        written = parse(f"{parsed.text} + real(1)", rule, len(parsed.outcomes) > 1).intercept
        if rule == "written":
            with suppress(TooFewRowsError):
                probe = ["real(1)", f"real({terms[0]})", *terms[1:], *self.fixed]
                written |= bind_terms(model, probe).layout.covariates.intercept
        self.outer = {"written": ["1"] * written, "usual": ["0"] * (not written)}.get(rule, [])
        self.caps = written or rule == "absorbed"
        self.scores: dict[Assignment, float] = {}
        self.rows: dict[str, dict[str, float]] = {}
        self.statuses: dict[str, str] = {}
        self.best = model

    def run(self, exhaustive: bool | None, progress: bool) -> pd.DataFrame:
        count = len(self.terms)
        if exhaustive and count > _MOST_EXHAUSTIVE:
            raise FormulaError(
                f"an exhaustive search of {count} terms would fit about {2 * 3**count:,} models, "
                f"and the limit is {_MOST_EXHAUSTIVE} terms; leave exhaustive out to change one "
                "term at a time, or pass some as covariates="
            )
        exhaustive = count <= _USUALLY_EXHAUSTIVE if exhaustive is None else exhaustive
        every = dict.fromkeys(self._all_assignments() if exhaustive else ())
        with progress_bar("Selecting axes", len(every) or None, progress) as self.bar:
            min(every, key=self._score) if exhaustive else self._stepwise()
        if not self.rows:
            raise TooFewRowsError("there are too few rows to compare any models; use fewer terms")
        table = ranking(self.rows).sort_values(self.criterion, kind="stable")
        return table.assign(status=pd.Series(self.statuses))

    def _valid(self, roles: tuple[str, ...], constant: str) -> Assignment:
        """A constant axis alone would only be an intercept, and a cap needs an intercept."""
        if "real" in roles:
            return roles, constant and "real"
        if "imag" in roles:
            return roles, constant if self.caps else "real"
        return roles, ""

    def _all_assignments(self) -> Iterator[Assignment]:
        pairs = product(product(_ROLES, repeat=len(self.terms)), _CONSTANTS)
        return (self._valid(*pair) for pair in pairs)

    def _stepwise(self) -> None:
        count = len(self.terms)
        current = min([(("covariate",) * count, ""), (("real",) * count, "real")], key=self._score)
        while True:
            start = current
            for index in range(count):
                roles, constant = current
                moves = [(*roles[:index], role, *roles[index + 1 :]) for role in _ROLES]
                # A first axis needs the constant to curve at all.
                wanted = [constant] if "real" in roles else ["real", "imag"]
                steps = (self._valid(*pair) for pair in product(moves, wanted))
                current = min([current, *steps], key=self._score)
            steps = (self._valid(current[0], constant) for constant in _CONSTANTS)
            current = min([current, *steps], key=self._score)
            if current == start:
                return

    def _score(self, assignment: Assignment) -> float:
        if assignment not in self.scores:
            self.scores[assignment] = self._fit(*assignment)
            self.bar.update()
        return self.scores[assignment]

    def _fit(self, roles: tuple[str, ...], constant: str) -> float:
        axes = [f"{constant}(1)"] * bool(constant)
        for kind in ("real", "imag"):
            axes += [f"{kind}({t})" for t, r in zip(self.terms, roles, strict=True) if r == kind]
        lines = [term for term, role in zip(self.terms, roles, strict=True) if role == "covariate"]
        terms = [*self.outer * bool(axes), *axes, *lines, *self.fixed]
        try:
            fit = fit_rival(bind_terms(self.model, terms, self.corr), self.errors)
        except TooFewRowsError:
            return float("inf")
        formula = fit.model.encoder.formula
        self.rows[formula], self.statuses[formula] = statistics(entry(formula, fit)), status(fit)
        value = self.rows[formula][self.criterion]
        if value < min(self.scores.values(), default=float("inf")):
            self.best = fit.model
        return value
