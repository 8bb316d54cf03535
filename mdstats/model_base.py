"""What statsmodels expects of a model: its data, and the likelihood of any parameters."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from statsmodels.base.model import GenericLikelihoodModel, Model
from statsmodels.tools.sm_exceptions import ValueWarning

from mdstats._typing import Array
from mdstats.errors import warn
from mdstats.families.kinds import statsmodels_family
from mdstats.fit import likelihood
from mdstats.fit.bound_model import BoundModel
from mdstats.inference.prediction import means_at
from mdstats.optimize import Solution


class ModelBase(GenericLikelihoodModel):
    # statsmodels' own constructor is not called, as it takes a fifth of the time to build a model.
    _init_keys = _data_attr = ()

    def _adopt(self, model: BoundModel) -> None:
        self._bound, self.formula = model, model.encoder.formula
        self._solution: Solution | None = None
        self.initialize()

    @cached_property
    def data(self) -> Any:
        # statsmodels' plots and outlier test label rows by the outcome's index.
        design = self._bound.kept_design
        endog = np.zeros(0) if design is None else pd.Series(design.endog, design.index, copy=False)
        data = Model(endog, hasconst=True).data
        data.xnames, data.ynames = list(self._bound.names), self._bound.layout.outcome
        return data

    @cached_property
    def endog(self) -> Array:
        return self.data.endog

    def initialize(self) -> None:
        """Set the counts that statsmodels would take from the rank of ``exog``."""
        self.nobs, self.nparams = self._bound.totals.nobs, len(self._bound.names)
        self.k_constant = int(
            bool(self._bound.layout.axes) or self._bound.layout.covariates.intercept
        )
        self.df_model = float(self.nparams - self.k_constant)
        self.df_resid = self.nobs - self.nparams

    @cached_property
    def exog(self) -> Array:
        """The design matrix, with a column for each of ``exog_names``. Only without axes."""
        design = self._bound.design
        if design.layout.axes:
            raise AttributeError(
                "a model with axes is not linear in any columns, so it has no exog: use "
                "model.regressors in tests of uneven noise, fit.shape_test() or md.compare() in "
                "place of RESET, and a DataFrame with the variables' names to predict"
            )
        ones = np.ones((int(design.layout.covariates.intercept), len(design.endog)))
        return np.concatenate([ones, design.columns[-1]]).T

    @property
    def regressors(self) -> pd.DataFrame:
        """One constant and each distinct column of the axes and covariates, on the fitted rows."""
        design = self._bound.design
        columns = {"Intercept": np.ones(len(design.endog))}
        for block, values in zip(design.layout.blocks, design.columns, strict=True):
            columns |= dict(zip(block.columns, values, strict=True))
        return pd.DataFrame(columns, design.index)

    @property
    def weights(self) -> Array:
        """The fitted rows' weights as given, of whichever kind; 1 if there are none."""
        design = self._bound.design
        return np.ones(len(design.endog)) if design.weights is None else design.weights.copy()

    @property
    def family(self) -> Any:
        """The family and its link, as an object of statsmodels'. A Cox model has none."""
        if self._bound.specification.free_level:
            raise AttributeError("a Cox model leaves the law of its times open, so has no family")
        return statsmodels_family(self._bound.family_kind)

    def _read(self, params: Any) -> Array:
        values, fitted = likelihood.read_params(self._bound, params), self._solution
        if fitted is not None and np.array_equal(values, fitted.limiting_params):
            return fitted.finite_params
        return values

    def ssr(self, params: Any) -> float:
        """The sum of squares, or deviance, of any parameters; infinite outside the model."""
        return likelihood.deviance(self._bound, self._read(params))

    def loglike(self, params: Any) -> float:
        """The log-likelihood. Least squares takes the error variance as ``ssr / nobs``."""
        return likelihood.loglike(self._bound, self._read(params))

    def loglikeobs(self, params: Any) -> Array:
        """Each row's part of the log-likelihood."""
        return likelihood.loglike_rows(self._bound, self._read(params))

    def score(self, params: Any) -> Array:
        """The gradient of `loglike`."""
        return _explained(likelihood.derivatives(self._bound, self._read(params))[0])

    def score_obs(self, params: Any) -> Array:
        """The gradient of `loglikeobs`, one row per observation."""
        return _explained(likelihood.score_rows(self._bound, self._read(params)))

    def hessian(self, params: Any) -> Array:
        """The Hessian of `loglike`."""
        return _explained(likelihood.derivatives(self._bound, self._read(params))[1])

    def information(self, params: Any) -> Array:
        """The observed information: minus the Hessian."""
        return -self.hessian(params)

    def predict(
        self,
        params: Any,
        exog: Any = None,
        *,
        which: str = "mean",
        offset: Any = None,
        exposure: Any = None,
    ) -> Array:
        """As `MDVLMResults.predict`, under any parameters."""
        predictor = self._bound.in_paper_terms.predictor(self._read(params))
        return means_at(self._bound, predictor, exog, which, offset, exposure)[0]

    def _unsupported(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            "MDVLM has no fixed parameters or Hessian factor; fix correlations with corr=, "
            "and use hessian()"
        )

    expandparams = reduceparams = hessian_factor = _unsupported


def _explained(derivatives: Array) -> Array:
    if np.isnan(derivatives).any():
        message = "f is 0 or less at some row, where the root has no derivative, so this has NaN"
        warn(message, ValueWarning)
    return derivatives
