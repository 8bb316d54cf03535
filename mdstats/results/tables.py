"""Summaries and equations, as methods of the results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from mdstats.report import equation, summary
from mdstats.results.estimates import Estimates

if TYPE_CHECKING:
    pass


class TablesMethods(Estimates):
    def equation(self, latex: bool = False, digits: int = 4) -> str:
        """The fitted mean written out. LaTeX is for maths mode, with amsmath."""
        return equation.equation(self._fit, latex, digits)

    def summary(self, *, alpha: float = 0.05, title: str | None = None) -> summary.Summary:
        """The regression summary, with ``as_text``, ``as_html`` and ``as_latex``."""
        return summary.Summary(summary.content(self._coefficients, self._statistics, alpha, title))

    def summary2(
        self, *, alpha: float = 0.05, title: str | None = None, float_format: str = "%.4f"
    ) -> Any:
        """The summary in statsmodels' other layout."""
        content = summary.content(self._coefficients, self._statistics, alpha, title)
        return summary.Summary2(content, self.summary_frame(alpha), float_format)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficient table. At a limit, ``coef`` is the value that a parameter tends to."""
        return summary.coefficient_frame(self._coefficients, alpha)
