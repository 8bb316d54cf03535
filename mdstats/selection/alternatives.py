"""Put a fit beside the models that a referee would ask about."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mdstats.design import parse
from mdstats.errors import DataError, TooFewRowsError
from mdstats.fit.fitted import Fit
from mdstats.inference.comparable import entry
from mdstats.results import MDVLMResults
from mdstats.selection.compare import ranking
from mdstats.selection.rivals import distinct_values, fit_terms

_AS_GOOD = 2.0  # AIC points


def compare_alternatives(fit: MDVLMResults) -> pd.DataFrame:
    """Rank a fit against OLS, a quadratic, a spline, and the other kinds of MDVLM.

    All use the fit's rows, weights and covariates. The spline is a restricted cubic one with five
    knots, or four on fewer than 100 rows. If the fit has no imaginary axis, MDVLM-IA is the best
    of making one of its axes imaginary.

    Returns
    -------
    DataFrame
        The columns of `compare`, then a ``verdict`` in words, ``status`` and ``formula``. The fit's
        own row is marked "(this fit)". Rows that are one and the same model share its weight.
    """
    if not isinstance(fit, MDVLMResults):
        raise TypeError("give a fitted mdstats model, as in compare_alternatives(model.fit())")
    own = fit._fit
    entry("this fit", own)
    fits = _labelled(own, dict(_Alternatives(own).fits()))
    repeats = Counter(map(_identity, fits.values()))
    shares = np.array([1 / repeats[_identity(each)] for each in fits.values()])
    table = ranking([entry(name, each) for name, each in fits.items()], shares)
    close = np.where(table.delta_aic < _AS_GOOD, "about as good", "worse")
    table["verdict"] = np.where(table.delta_aic < 1e-6, "best", close)
    table["status"] = [fits[name].solution.edges.status for name in table.index]
    table["formula"] = [fits[name].model.encoder.formula for name in table.index]
    return table


def _identity(fit: Fit) -> tuple[Any, ...]:
    corr = fit.model.specification.corr
    linked = corr is not None and np.count_nonzero(corr) > len(corr)
    return frozenset(fit.model.names), corr.tobytes() if corr is not None and linked else None


def _labelled(own: Fit, fits: dict[str, Fit]) -> dict[str, Fit]:
    twin = next(
        (name for name, each in reversed(fits.items()) if _identity(each) == _identity(own)), None
    )
    others = {name: each for name, each in fits.items() if name != twin}
    return others | {f"{twin or own.model.kind} (this fit)": own}


class _Alternatives:
    def __init__(self, fit: Fit) -> None:
        self.model, self.corr = fit.model, fit.model.specification.corr
        formula = parse(fit.model.encoder.formula)
        self.distinct = distinct_values(fit.model.design)
        self.covariates = list(formula.covariates)
        self.outer = ["1"] * (formula.intercept and bool(formula.axes))
        self.axes: list[tuple[str, str, bool]] = [
            (axis.kind, axis.source, bool(axis.terms)) for axis in formula.axes
        ]
        terms = [term for axis in formula.axes for term in axis.terms]
        if not formula.axes:
            terms = [t for t in formula.terms if self.distinct.get(":".join(t), 0) > 2]
            self.covariates = [":".join(term) for term in formula.terms if term not in terms]
            self.axes = [("real", ":".join(term), True) for term in terms]
            self.axes = [("real", "1", False)] * (len(terms) == 1) + self.axes
        if not terms:
            raise DataError("the fit has no variable that could curve; add a numeric one")
        self.terms = list(dict.fromkeys(terms))

    def fits(self) -> Iterator[tuple[str, Fit]]:
        for name, degree in (("OLS", 1), ("quadratic", 2), ("spline", 3)):
            bent = {":".join(term): self._bent(term, degree) for term in self.terms}
            others = [term for term in self.covariates if term not in bent]
            yield from self._if_possible(name, [*bent.values(), *others])
        real = [("real", *axis[1:]) for axis in self.axes]
        yield from self._if_possible("MDVLM orthogonal", self._with_axes(real), 0)
        yield from self._if_possible("MDVLM estimated", self._with_axes(real))
        found = [pair for axes in self._imaginary() for pair in self._if_possible("MDVLM-IA", axes)]
        yield from sorted(found, key=lambda pair: pair[1].aic)[:1]

    def _if_possible(
        self, name: str, terms: list[str], corr: Any = "estimate"
    ) -> list[tuple[str, Fit]]:
        try:
            return [(name, fit_terms(self.model, terms, corr))]
        except TooFewRowsError:
            return []

    def _bent(self, term: tuple[str, ...], degree: int) -> str:
        name = ":".join(term)
        values = self.distinct.get(name, 0)
        code = term[0] if len(term) == 1 else f"({' * '.join(term)})"
        if degree == 1 or values < 3:
            return name
        if degree == 2 or values < 5:
            return f"{name} + I({code} ** 2)"
        columns = 4 if self.model.totals.nobs >= 100 and values >= 6 else 3
        return f'cr({code}, df={columns}, constraints="center")'

    def _with_axes(self, axes: list[tuple[str, str, bool]]) -> list[str]:
        terms = [f"{kind}({source})" for kind, source, _ in axes]
        anchor = ["real(1)"] * all(kind == "imag" for kind, _, _ in axes)
        return [*self.outer, *anchor, *terms, *self.covariates]

    def _imaginary(self) -> Iterator[list[str]]:
        if any(kind == "imag" for kind, _, _ in self.axes):
            yield self._with_axes(self.axes)
            return
        for index, (_, source, varies) in enumerate(self.axes):
            if varies:
                flipped = ("imag", source, varies)
                yield self._with_axes([*self.axes[:index], flipped, *self.axes[index + 1 :]])
