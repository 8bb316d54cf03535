"""Fitted values and residuals, as properties of the results."""

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.families.base import ResidualKind
from mdstats.results.base import Results


class Residuals(Results):
    @property
    def fittedvalues(self) -> pd.Series:
        """The mean at each fitted row; for a Cox model, the hazard ratio to the average row."""
        return self._by_row(self._fit.fitted)

    @property
    def resid(self) -> pd.Series:
        """The outcome less its fitted mean; for a Cox model, the martingale residuals."""
        return self._by_row(self._fit.residuals)

    @property
    def resid_response(self) -> pd.Series:
        """The same as ``resid``."""
        return self.resid

    @property
    def wresid(self) -> pd.Series:
        """``resid`` scaled to a common variance, by the precision weights and the family."""
        return self._residuals("pearson")

    @property
    def resid_pearson(self) -> pd.Series:
        """``wresid``. From `ols` and `mdvlm` it is over the root of ``scale``, as statsmodels'."""
        model = self._fit.model
        as_ols = model.least_squares and model.encoder.intercept_rule == "written"
        return self.wresid / (np.sqrt(self._fit.scale or 1.0) if as_ols else 1.0)

    @property
    def resid_deviance(self) -> pd.Series:
        """The signed root of one observation's part of the deviance."""
        return self._residuals("deviance")

    @property
    def resid_working(self) -> pd.Series:
        """``resid`` on the scale of the link."""
        return self._residuals("working")

    @property
    def martingale_residuals(self) -> pd.Series:
        """A Cox model's events less those that it expects, as R's ``residuals(coxph)``."""
        return self._residuals("martingale")

    def _residuals(self, kind: ResidualKind) -> pd.Series:
        is_cox = self._fit.model.specification.free_level
        applies = kind == "deviance" or is_cox == (kind == "martingale")
        fit = self._require(applies, f"{kind} residuals", "resid or resid_deviance")
        return self._by_row(fit.model.family.residuals(fit.eta, kind))

    def _by_row(self, values: Array) -> pd.Series:
        return pd.Series(values, self._fit.model.design.index, copy=True)
