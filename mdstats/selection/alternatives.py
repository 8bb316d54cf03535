"""Put a fit beside the models that a referee would ask about."""

import re
from collections.abc import Iterator
from keyword import iskeyword
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from patsy import PatsyError

from mdstats.errors import DataError
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.comparable import entry
from mdstats.progress import with_progress
from mdstats.selection.compare import ranking, statistics
from mdstats.selection.rivals import bind_terms, count_values, distinct_values, fit_rival, status

_AS_GOOD, _TIED = 2.0, 1e-6  # AIC points
_Term = tuple[str, ...]


def alternatives_table(fit: Fit, var: str | None = None) -> pd.DataFrame:
    """The table of `compare_alternatives`. With ``var``, only that variable's curve changes."""
    own, seen = _identity(fit.model), set()
    rows: dict[str, dict[str, float]] = {}
    notes: dict[str, tuple[str, str]] = {}
    failed: dict[str, tuple[str, str]] = {}

    def add(name: str, each: Fit) -> None:
        row = statistics(entry(name, each))
        if name not in rows or row["aic"] < rows[name]["aic"]:
            rows[name], notes[name] = row, (status(each), each.model.encoder.formula)

    for name, terms, corr in with_progress([*_Rivals(fit.model, var).formulas()], "Rivals"):
        try:
            model = bind_terms(fit.model, terms, corr)
            if (identity := _identity(model)) not in seen:
                seen.add(identity)
                is_own = identity == own
                add(name + " (this fit)" * is_own, fit if is_own else fit_rival(model, fit.errors))
        except (ValueError, PatsyError) as error:
            reason = str(error).splitlines()[0]
            failed[name] = reason, f"{fit.model.layout.outcome} ~ {' + '.join(terms)}"
    if own not in seen:
        add(f"{fit.model.kind} (this fit)", fit)
    table = ranking(rows)
    table["verdict"] = _verdicts(table)
    table["status"], table["formula"] = zip(*(notes[name] for name in table.index), strict=True)
    lost = {name: ("not fitted", *why) for name, why in failed.items() if name not in rows}
    unranked = pd.DataFrame(lost, ["verdict", "status", "formula"]).T
    return pd.concat([table, unranked]) if lost else table


def _verdicts(table: pd.DataFrame) -> Any:
    """Overdispersion and a survey's design both widen the differences that chance makes."""
    gap = table.qaic - table.qaic.iloc[0] if "qaic" in table else table.delta_aic
    inflation = max((table.effective_k / table.k).median(), 1.0) if "effective_k" in table else 1.0
    close = np.where(gap < _AS_GOOD * inflation, "about as good", "worse")
    return np.where(table.delta_aic < _TIED, "best", close)


def _identity(model: BoundModel) -> tuple[Any, ...]:
    """The same for one model, whatever the order of its axes and terms."""
    layout, corr = model.layout, model.specification.corr
    axes = sorted((axis.kind, axis.intercept, sorted(axis.columns)) for axis in layout.axes)
    linked = corr is not None and np.count_nonzero(corr) > len(corr)
    fixed = corr.tobytes() if corr is not None and linked else None
    outside = frozenset(re.sub(r"""[ '"]""", "", name) for name in layout.covariates.param_names)
    return str(axes), outside, len(model.specification.estimated_pairs), fixed


class _Axis(NamedTuple):
    kind: str
    source: str
    terms: tuple[_Term, ...] = ()


class _Rivals:
    """Splits a formula into the curve that is in question, and the rest."""

    def __init__(self, model: BoundModel, var: str | None) -> None:
        self.model, self.parsed, self.var = model, model.encoder.parsed, var
        self.distinct = distinct_values(model.design)
        self.covariates = list(self.parsed.terms)
        axes = [_Axis(axis.kind, axis.source, axis.terms) for axis in self.parsed.axes]
        self.curve = [axis for axis in axes if any(map(self._in_question, axis.terms))]
        self.kept = [axis for axis in axes if axis.terms and axis not in self.curve]
        self.constants = [axis for axis in axes if not axis.terms]
        if not self.curve:
            self.curve = [_Axis("real", line, ((line,),)) for line in self._straighten()]
            if len(self.curve) + len(self.kept) == 1 and not self.constants:
                self.constants = [_Axis("real", "1")]
        if not self.curve:
            what = f"numeric variable {var!r}" if var else "variable"
            raise DataError(f"the fit has no {what} that could curve; it needs three values")
        self.terms = list(dict.fromkeys(term for axis in self.curve for term in axis.terms))
        self.lines = [":".join(term) for term in self.terms if self._can_curve(term)]
        self.others = [name for name in map(":".join, self.covariates) if name not in self.lines]

    def _can_curve(self, term: _Term) -> bool:
        return any(self.distinct.get(name, 0) > 2 for name in (":".join(term), *term))

    def _variables(self, term: _Term) -> set[str]:
        names = {ref.name for code in term for ref in self.parsed.expressions[code].references}
        return names & self.model.design.variables.keys()

    def _in_question(self, term: _Term) -> bool:
        straightened = term[0] not in self.parsed.expressions
        return self.var is None or straightened or self.var in self._variables(term)

    def _straighten(self) -> list[str]:
        """Replace each variable's polynomial or spline among the covariates by its line."""
        lines: dict[str, str] = {}
        replaced: dict[str, str] = {}
        block = self.model.layout.covariates
        for term in self.covariates:
            code, variables = term[0], self._variables(term)
            if len(term) > 1 or len(variables) != 1 or not self._in_question(term):
                continue
            line, variable = code, variables.pop()
            values = self.model.design.variables[variable]
            is_basis = f"{code}[0]" in block.columns and not code.startswith("C(")
            if is_basis and values.dtype.kind in "fiu":
                plain = variable.isidentifier() and not iskeyword(variable)
                line = variable if plain else f"Q({variable!r})"
                self.distinct[line] = count_values(values)
            if self.distinct.get(line, 0) > 2:
                replaced[code] = lines.setdefault(variable, line)
        terms = (tuple(replaced.get(code, code) for code in term) for term in self.covariates)
        self.covariates = list(dict.fromkeys(terms))
        return list(lines.values())

    def formulas(self) -> Iterator[tuple[str, list[str], Any]]:
        """Each rival's name, terms and correlation. Of several with one name the best is shown."""
        parsed, curve, kept = self.parsed, self.curve, self.kept
        level = ["1"] * (parsed.intercept_rule == "written")
        outer = level * (parsed.intercept and bool(parsed.axes))
        if parsed.intercept_rule == "usual" and parsed.axes and not parsed.intercept:
            outer = ["0"]
        rest = [*level, *_written([*self.constants, *kept], None)] if kept else []
        line = "OLS" if self.model.least_squares else "line"
        for degree, name in enumerate((line, "quadratic", "spline"), 1):
            bent = [self._bent(term, degree) for term in self.terms]
            yield name, list(dict.fromkeys([*rest, *bent, *self.others])), "estimate"

        constants = [axis._replace(kind="real") for axis in self.constants]
        real = [axis._replace(kind="real") for axis in curve]
        imaginary = [axis._replace(kind="imag") for axis in curve]
        plain = [*outer, *_written([*constants, *real, *kept]), *self.others]
        yield "MDVLM estimated", plain, "estimate"
        yield "MDVLM orthogonal", plain, 0
        flips = [[*real[:at], imaginary[at], *real[at + 1 :]] for at in range(len(curve))]
        for axes in flips if curve == real else [curve]:
            terms = [*outer, *_written([*constants, *axes, *kept]), *self.others]
            yield "MDVLM-IA", terms, "estimate"

        cup = [*level, *_written([_Axis("real", "1"), *real, *kept])]
        yield "lopsided U", [*cup, *self.lines, *self.others], "estimate"
        # A cap has no real axis, so the axes that are not in question must have none.
        if all(axis.kind == "imag" for axis in kept):
            cap = [*level, *_written([_Axis("imag", "1"), *imaginary, *kept], None)]
            yield "cap", [*cap, *self.others], "estimate"
            yield "lopsided cap", [*cap, *self.lines, *self.others], "estimate"

    def _bent(self, term: _Term, degree: int) -> str:
        name = ":".join(term)
        numeric = [code for code in term if self.distinct.get(code, 0) > 2]
        if degree == 1 or not self._in_question(term):
            return name
        if len(numeric) == 1 < len(term):
            groups = [code for code in term if code != numeric[0]]
            return ":".join([f"({self._bent((numeric[0],), degree)})", *groups])
        values = self.distinct.get(name, 0)
        code = name if len(term) == 1 else f"({' * '.join(term)})"
        if values < 3:
            return name
        if degree == 2 or values < 5:
            return f"{name} + I({code} ** 2)"
        columns = 4 if self.model.totals.nobs >= 100 and values >= 6 else 3
        return f'cr({code}, df={columns}, constraints="center")'


def _written(axes: list[_Axis], anchor: str | None = "real(1)") -> list[str]:
    """Imaginary axes alone are a cap, unless they are given an ``anchor``."""
    first = [anchor] if anchor and all(axis.kind == "imag" for axis in axes) else []
    return [*first, *(f"{axis.kind}({axis.source})" for axis in axes)]
