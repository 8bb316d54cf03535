"""Summaries, equations and reports, as methods of the results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mdstats._typing import At
from mdstats.progress import may_be_slow
from mdstats.results.estimates import Estimates
lazy from mdstats.inference.limit_curve import curve_params, limit_curve
lazy from mdstats.report import coefficient_tables, equation, gathering, summary
lazy from mdstats.report.findings import Report
lazy from mdstats.report.subject import single
lazy from mdstats.report.summary import Summary, Summary2


class TablesMethods(Estimates):
    def equation(self, latex: bool = False, digits: int = 4) -> str:
        """The fitted model written out, on its link's scale. LaTeX is for maths mode, with amsmath.

        A line, a V or a parabola is written as one, in the terms of `curve_params`.
        """
        return equation.equation(self._fit, limit_curve(self._fit), latex, digits)

    @may_be_slow
    def summary(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        slim: bool = False,
    ) -> Summary:
        """The regression summary, with ``as_text``, ``as_html`` and ``as_latex``.

        Parameters
        ----------
        yname : str, optional
            A name for the outcome.
        xname : list of str, optional
            A name for each of ``params``.
        title : str, optional
        alpha : float
        slim : bool
            Whether to leave out the lesser statistics and the residuals' diagnostics.
        """
        known = self._coefficients, self._statistics
        return Summary(summary.content(*known, yname, xname, title, alpha, slim))

    @may_be_slow
    def summary2(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        float_format: str = "%.4f",
    ) -> Summary2:
        """The summary in statsmodels' other layout."""
        known = self._coefficients, self._statistics
        content = summary.content(*known, yname, xname, title, alpha, False)
        return Summary2(content, float_format)

    @may_be_slow
    def summary_frame(self, alpha: float = 0.05, which: str = "params") -> pd.DataFrame:
        """One of the summary's tables.

        Parameters
        ----------
        alpha : float
        which : {"params", "curve", "ratios"}
            The coefficients, where ``coef`` at a limit is the value that a parameter tends to;
            `curve_params`; or the covariates' odds, rate or hazard ratios.
        """
        if which not in ("params", "curve", "ratios"):
            raise ValueError(f'which is {which!r}; use "params", "curve" or "ratios"')
        if which == "curve":
            return curve_params(self._fit, limit_curve(self._fit), alpha)
        frame = coefficient_tables.coefficient_frame(self._coefficients, alpha)
        return frame if which == "params" else coefficient_tables.ratio_frame(self._fit, frame)

    @property
    def curve_params(self) -> pd.DataFrame:
        """The own parameters of the line, V, parabola or other limit that the fit ended as, with
        errors and 95% intervals. It has no rows if ``params`` describe the curve."""
        return self.summary_frame(which="curve")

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
        rivals: bool = True,
    ) -> Report:
        """What a results paragraph needs on one variable: tests, the turn, a table and the rivals.

        Parameters
        ----------
        var : str
        ref : value or "turn", optional
            What the table compares with; by default the median, rounded.
        values : list, optional
            By default the reference and the 5th, 25th, 50th, 75th and 95th percentiles, rounded.
        by : str, optional
            Gives each group's results, and tests that their curves and turns differ.
        at : dict, optional
            Values of other variables; the rest are averaged.
        alpha : float
        rivals : bool
            Whether to fit and rank the other curves, which takes most of the time.
        """
        return gathering.report(single(self._fit), var, ref, values, by, at, alpha, rivals)

    def _repr_html_(self) -> str:
        return self.summary().as_html()
