"""`pool`, and the results that it returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import At, Axes, Figure
from mdstats.errors import DataError
from mdstats.fit.covariance import critical_value, describe
from mdstats.inference.curve_table import warn_blank
from mdstats.inference.effects import Contrast
from mdstats.inference.group_turns import GroupShapes, rows_by_group
from mdstats.inference.nonlinearity import NonlinearityTest
from mdstats.inference.profile import curve_positions
from mdstats.inference.reference import check_curves_differ, read_at
from mdstats.plots.curves import picture
from mdstats.pooling import curves, rules, turns
from mdstats.pooling.imputations import Imputations
from mdstats.predictor.edges import ESTIMATED, UNIDENTIFIED
from mdstats.progress import may_be_slow
from mdstats.report import formats, gathering
from mdstats.report.coefficient_tables import interval_headers, ratio_frame, ratio_table
from mdstats.report.findings import AssociationTest, Report
from mdstats.report.subject import Subject
from mdstats.results import MDVLMResults

_TESTED = (1e-60, 1 - 1e-9)  # p-values that have a finite critical value above 0
_INSTEAD = {
    "aic bic llf deviance compare wald f_": "nonlinearity_test() or association_test()",
    "predict get_pred get_margeff equation fitted": "curve() or contrast()",
    "save": "pickle",
}


def pool(fits: Iterable[MDVLMResults]) -> PooledResults:
    """Combine fits of one model to several imputed data sets, by Rubin's rules."""
    given = list(fits) if isinstance(fits, Iterable) else [fits]
    for index, fit in enumerate(given):
        if not isinstance(fit, MDVLMResults):
            raise TypeError(
                f"fits[{index}] is a {type(fit).__name__}, not a fit of mdstats; give a list such "
                "as [md.mdvlm(formula, data).fit() for data in imputed]"
            )
    if len(given) < 2:
        raise DataError(f"pooling needs fits to two imputed data sets or more, not {len(given)}")
    return PooledResults(given)


@dataclass(frozen=True, repr=False)
class PooledSummary(formats.Document):
    title: str
    tables: list[formats.TextTable]
    notes: list[str]

    def _title(self) -> str:
        return self.title

    def _parts(self) -> list[formats.TextTable | str]:
        return [*self.tables, *self.notes]


class PooledResults:
    """Pooled fits, as `pool` returns them. Arguments mean what they do for a single fit.

    Attributes
    ----------
    fits : list of MDVLMResults
    params, bse, tvalues, pvalues : Series
    df, fmi : Series
        Barnard and Rubin's degrees of freedom, and the fraction of missing information.
    param_status : Series
        "estimated", or why a parameter has no error, such as "limit in 2 of 5 fits".
    """

    def __init__(self, fits: list[MDVLMResults]) -> None:
        self.fits, self._imputed = fits, Imputations([fit._fit for fit in fits])
        marks, names = np.array([fit.param_status for fit in fits]), fits[0].params.index
        self._each = np.where(marks == UNIDENTIFIED, np.nan, [fit.params for fit in fits])
        self._pooled = rules.rubin(self._each, [fit.bse for fit in fits], self._imputed.df)
        self.params, self.bse, self.df, self.fmi = (pd.Series(a, names) for a in self._pooled)
        self.tvalues = self.params / self.bse
        self.param_status = pd.Series(list(map(_status, marks.T.tolist())), names)
        self._curved = [
            p for p in curve_positions(fits[0]._fit) if (marks[:, p] == ESTIMATED).all()
        ]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(MDVLMResults, name):
            raise AttributeError(f"pooled results have no attribute {name!r}")
        uses = [use for names, use in _INSTEAD.items() if name.startswith(tuple(names.split()))]
        uses.append(f"each fit's own: .fits[0].{name}")
        raise AttributeError(f"{name} is not pooled; use {', or '.join(uses)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return pool, (self.fits,)

    @property
    def _size(self) -> float:
        return sum(fit._size for fit in self.fits)

    @property
    def _subject(self) -> Subject:
        imputed = self._imputed
        return Subject(
            imputed.model,
            imputed.fits,
            curve=partial(curves.PooledCurve, imputed),
            table=partial(curves.curve_table, imputed),
            turning_point=partial(turns.turning_point, imputed),
            turning_points_by=partial(turns.turning_points_by, imputed),
            association_test=partial(turns.association_test, imputed),
            nonlinearity_test=partial(turns.nonlinearity_test, imputed),
        )

    @cached_property
    def pvalues(self) -> pd.Series:
        """Rubin's. The curve's parameters take the errors that their own tests imply."""
        errors, curved = np.array([fit.bse for fit in self.fits]), self._curved
        for own, estimates, fit in zip(errors, self._each, self.fits, strict=True):
            pvalues = fit.pvalues.iloc[curved].fillna(1).clip(*_TESTED)
            own[curved] = estimates[curved] / [
                critical_value(p, fit._fit.df_tests) for p in pvalues
            ]
        pvalues = rules.rubin(self._each, errors, self._imputed.df).pvalue
        return pd.Series(pvalues, self.params.index)

    @may_be_slow
    def conf_int(self, alpha: float = 0.05, *, method: str | None = None) -> pd.DataFrame:
        """Rubin's intervals. The curve's parameters keep their profiles' skew, unless "wald"."""
        if method not in (None, "wald"):
            raise ValueError(f'method is {method!r}; use "wald", or None')
        limits, curved, imputed = self._pooled.limits(alpha), self._curved, self._imputed
        if curved and method is None:
            ends = np.array([fit.conf_int(alpha).to_numpy()[curved].T for fit in self.fits])
            rest = critical_value(alpha, imputed.fits[0].df_tests), imputed.df, alpha
            found = rules.uneven_limits(self._each[:, curved], ends, *rest)
            # A profile that ends at 0, 1 or -1 has met its parameter's own bound.
            widest = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
            limits[:, curved] = np.where(np.isin(widest, (-1, 0, 1)), widest, found)
        return pd.DataFrame(limits.T, self.params.index)

    @may_be_slow
    def summary_frame(self, alpha: float = 0.05, which: str = "params") -> pd.DataFrame:
        """The coefficients, where ``status`` gives the reason for any NaN, or their "ratios"."""
        if which == "ratios":
            return ratio_frame(self._imputed.fits[0], self.summary_frame(alpha))
        if which != "params":
            raise ValueError(f'which is {which!r}; use "params" or "ratios", or call curve()')
        limits = self.conf_int(alpha)
        parts = {"coef": self.params, "std err": self.bse, "t": self.tvalues, "P>|t|": self.pvalues}
        parts |= {"ci_lower": limits[0], "ci_upper": limits[1], "df": self.df, "fmi": self.fmi}
        return pd.DataFrame(parts | {"status": self.param_status})

    @may_be_slow
    def summary(self, alpha: float = 0.05) -> PooledSummary:
        """The coefficient table, with ``as_text``, ``as_html`` and ``as_latex``."""
        frame, fit, rows = self.summary_frame(alpha).drop(columns="t"), self._imputed.fits[0], []
        styles = None, None, ".3f", None, None, ".1f", ".3f"
        for name, *values, status in frame.itertuples():
            cells = [
                cell * (cell != "--") for cell in map(formats.number, values, styles, strict=True)
            ]
            rows.append([name, cells[0], cells[1] or status.split(" in ")[0], *cells[2:]])
        sizes = sorted({each.nobs for each in self.fits})
        notes = [
            f"Rows: {' to '.join(f'{n:,.10g}' for n in sorted({sizes[0], sizes[-1]}))}. Errors: "
            f"{self._imputed.described(describe(fit.errors))}.",
            "fmi is the fraction of missing information.",
        ]
        for status, part in frame[frame.status != ESTIMATED].groupby("status"):
            notes.append(f"No pooled error for {', '.join(part.index)}: {status}. Use curve().")
        if failed := sum(not each.converged for each in self.fits):
            notes.append(f"{failed} of the fits did not converge.")
        headers = ["", *frame.columns[:3], *interval_headers(alpha), "df", "fmi"]
        title = f"Pooled {fit.model.kind}: {fit.model.encoder.formula}"
        tables = [formats.TextTable(headers, rows), *ratio_table(fit, frame, alpha)]
        return PooledSummary(title, tables, notes)

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    @may_be_slow
    def curve(
        self,
        var: str,
        values: Any = None,
        ref: Any = None,
        at: At = None,
        by: str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The mean of the fits' curves on the link's scale. "turn" is that curve's own."""
        if by is not None and ref is not None:
            check_curves_differ(self._imputed.model, var, by)
        table = curves.curve_table(self._imputed, var, values, ref, at, by, alpha)
        warn_blank(table)
        return table

    @may_be_slow
    def contrast(
        self,
        var: str,
        a: Any,
        b: Any,
        at: Any = "mean",
        alpha: float = 0.05,
        *,
        ratio: bool | None = None,
    ) -> Contrast:
        """The fits' contrasts, pooled. Ratios are pooled as their logs."""
        return curves.contrast(self._imputed, var, a, b, at, alpha, ratio)

    @may_be_slow
    def turning_point(
        self,
        var: str,
        at: At = None,
        alpha: float = 0.05,
        *,
        method: str | None = None,
        by: str | None = None,
    ) -> Any:
        """The pooled curve's turn, with an interval for any U, or for the "model"."""
        var, *others = [var] if isinstance(var, str) else var
        if others:
            raise ValueError("a joint optimum is not pooled; name one variable, or use .fits[0]")
        if by is not None:
            return turns.turning_points_by(self._imputed, var, by, at, alpha, method)
        return turns.turning_point(self._imputed, var, at, alpha, method)

    @may_be_slow
    def shape_test(
        self, var: str, alpha: float = 0.05, *, at: At = None, by: str | None = None
    ) -> Any:
        """The two lines, pooled at one split."""
        imputed, held = self._imputed, read_at(self._imputed.model, at)
        if by is None:
            return turns.turning_point(imputed, var, at, alpha, None).shape
        tests = {
            value: turns.turning_point(imputed, var, held | {by: value}, alpha, None, rows).shape
            for value, rows in rows_by_group(imputed.model, by, held).items()
        }
        return GroupShapes(by, tests)

    @may_be_slow
    def nonlinearity_test(self, var: str) -> NonlinearityTest:
        """The "P for non-linearity", pooled by D2."""
        return turns.nonlinearity_test(self._imputed, var)

    @may_be_slow
    def association_test(self, var: str) -> AssociationTest:
        """The test of every term that reads ``var``, pooled by D2, with its ``pvalue``."""
        return AssociationTest(*turns.association_test(self._imputed, var))

    @may_be_slow
    def report(
        self,
        var: str,
        ref: Any = None,
        values: Any = None,
        by: str | None = None,
        at: At = None,
        alpha: float = 0.05,
        *,
        rivals: bool = False,
    ) -> Report:
        """A results paragraph's figures. It has no rivals, as AIC is not pooled."""
        if rivals:
            raise ValueError("AIC is not pooled; for rivals, use the report of one fit: .fits[0]")
        return gathering.report(self._subject, var, ref, values, by, at, alpha, False)

    @may_be_slow
    def plot(
        self,
        var: str,
        *,
        ref: Any = None,
        by: str | None = None,
        at: At = None,
        points: bool = False,
        residuals: bool = False,
        bins: int | None = None,
        xlim: tuple[float, float] | None = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw the pooled curve and its turn, over the first imputation's data."""
        pooled = self._subject
        return picture(pooled, var, ref, by, at, points, residuals, bins, xlim, alpha).draw(ax)


def _status(marks: list[str]) -> str:
    counts = Counter(mark for mark in marks if mark != ESTIMATED)
    reasons = ", ".join(f"{mark} in {count}" for mark, count in counts.items())
    return f"{reasons} of {len(marks)} fits" if counts else ESTIMATED
