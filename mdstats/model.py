"""The model class."""

import warnings
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from patsy import EvalEnvironment
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.tools.sm_exceptions import ValueWarning

from mdstats import storage
from mdstats._typing import Array
from mdstats.design import design_from_arrays, design_from_formula
from mdstats.families.base import FamilyKind
from mdstats.families.gaussian import GAUSSIAN
from mdstats.families.kinds import statsmodels_family
from mdstats.fit import likelihood
from mdstats.fit.bound_model import BoundModel, bind, choose_weights
from mdstats.fit.covariance import read_error_model
from mdstats.fit.estimation import estimate
from mdstats.fit.fitted import Fit
from mdstats.fit.refusals import refuse_others, require_a_column, with_axes_checked
from mdstats.inference.prediction import means_at
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.optimize import Solution
from mdstats.results import MDVLMResults

_OPTIMISER_OPTIONS = {"callback", "factr", "ftol", "gtol", "maxfun", "pgtol", "xtol"}


class MDVLM(GenericLikelihoodModel):
    """A regression whose mean is the length of a vector with real and imaginary axes.

    Use `mdvlm`, `glm` or `phreg` to build one from a formula, or this class to build a
    least-squares model from arrays.

    Parameters
    ----------
    endog : array_like
        The outcome.
    exog : array_like, optional
        Covariates, outside the root. A column of ones is an intercept.
    real, imag : list
        One entry per axis: a column, a table of columns, or 1 for a constant axis. Each axis gets
        an intercept.
    intercept : bool
        Whether to add an intercept outside the root.
    corr : "estimate", float or dict
        The correlations between axes of one kind: estimated, one value for every pair, or values
        by pair as in ``{("real1", "real2"): 0.5}``, with 0 for the other pairs.
    weights, freq_weights, prob_weights : array_like, optional
        At most one: precision weights (as in WLS), counts of identical rows, or sampling weights.
    missing : "drop" or "raise"
        What to do with incomplete rows.

    Attributes
    ----------
    formula : str
    endog : ndarray
        The outcome on the fitted rows.
    endog_names : str
    exog_names : list of str
        The parameters' names.
    """

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        *,
        real: Any = (),
        imag: Any = (),
        intercept: bool = False,
        corr: Any = "estimate",
        weights: Any = None,
        freq_weights: Any = None,
        prob_weights: Any = None,
        missing: str = "drop",
    ) -> None:
        given, kind = choose_weights(weights, freq_weights, prob_weights)
        design = design_from_arrays(
            endog, exog, real=real, imag=imag, intercept=intercept, weights=given, missing=missing
        )
        self._adopt(with_axes_checked(bind(design, corr, GAUSSIAN, kind)))

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        corr: Any = "estimate",
        weights: Any = None,
        freq_weights: Any = None,
        prob_weights: Any = None,
        missing: str = "drop",
        eval_env: int | EvalEnvironment = 0,
        **others: Any,
    ) -> "MDVLM":
        """Build a least-squares model from a formula. Also available as ``mdstats.mdvlm``.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ real(x1) + imag(x2) + age"``. With axes, there is an intercept outside
            the root only if ``1 +`` is written.
        data : DataFrame or dict
            A pandas or polars frame, or a dict of columns.
        subset : array_like, optional
            A boolean mask, or index labels, of the rows to use.
        corr : "estimate", float or dict
            The correlations between axes of one kind; see `MDVLM`.
        weights, freq_weights, prob_weights : str or array_like, optional
            At most one, as a column name or an array: precision weights (as in WLS), counts of
            identical rows, or sampling weights.
        missing : "drop" or "raise"
            What to do with incomplete rows.
        eval_env : int or patsy.EvalEnvironment
            Where to look for names that are not columns: 0 is the caller's scope.
        """
        refuse_others(others, formula)
        env = EvalEnvironment.capture(eval_env, reference=1)
        given = weights, freq_weights, prob_weights
        model = bind_formula(
            formula, data, env, GAUSSIAN, corr, given, subset=subset, missing=missing
        )
        return cls._from_bound(with_axes_checked(model))

    @classmethod
    def _from_bound(cls, bound: BoundModel) -> "MDVLM":
        model = cls.__new__(cls)
        model._adopt(bound)
        return model

    def _adopt(self, model: BoundModel) -> None:
        self._bound, self.formula = model, model.encoder.formula
        self._solution: Solution | None = None
        design = model.kept_design
        # statsmodels' plots and outlier test label rows by the outcome's index.
        endog = np.zeros(0) if design is None else pd.Series(design.endog, design.index, copy=False)
        super().__init__(endog, hasconst=True)
        del self.exog  # built when it is first asked for
        self.data.xnames, self.data.ynames = list(model.names), model.layout.outcome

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

    def fit(
        self,
        start_params: Any = None,
        method: str | None = None,
        maxiter: int | None = None,
        *,
        cov_type: str | None = None,
        cov_kwds: dict[str, Any] | None = None,
        use_t: bool | None = None,
        disp: bool = False,
        **options: Any,
    ) -> MDVLMResults:
        """Find the global optimum. No starting values are needed.

        Parameters
        ----------
        start_params : array_like, optional
            Where ``method`` starts; by default, at the global optimum. Without ``method`` it is
            used only if it beats the search.
        method : {"nm", "bfgs", "cg", "lbfgs"}, optional
            Report where this statsmodels optimiser stops, instead of the global optimum. It counts
            as converged only within 0.01 AIC of that optimum.
        maxiter : int, optional
            For ``method``, as are ``disp`` and ``options`` such as ``gtol``.
        cov_type : str, optional
            "nonrobust" (from the Hessian), "gauss-newton" (as R's ``nls``), "HC0" to "HC3",
            "cluster", "HAC" or "survey". The default is "nonrobust", but robust for a Poisson model
            or with sampling weights. If none is named and the model has axes, its effects and
            tests of association are robust anyway.
        cov_kwds : dict, optional
            ``groups`` for "cluster": one or two column names or arrays. ``maxlags`` and ``kernel``
            for "HAC". Both take ``use_correction``, and "cluster" takes ``df_correction``.
            ``strata`` and ``psu`` for "survey".
        use_t : bool, optional
            t or normal tests. The default is t for least squares, for surveys, and for clusters
            with axes. As in statsmodels, it is normal for OLS with robust errors and for a Gaussian
            `glm`, if they have no axes or sampling weights.
        """
        if unknown := sorted(options.keys() - (_OPTIMISER_OPTIONS if method else set())):
            raise TypeError(f"fit() does not take {unknown[0]!r}; see help(mdstats.MDVLM.fit)")
        require_a_column(self._bound)
        errors = read_error_model(self._bound, cov_type, cov_kwds, use_t)
        options |= {"disp": disp} | ({} if maxiter is None else {"maxiter": maxiter})
        start_params = None if start_params is None else self._read(start_params)
        return self._results(estimate(self._bound, errors, start_params, method, options))

    def _results(self, fit: Fit, statistics: SummaryStatistics | None = None) -> MDVLMResults:
        results = MDVLMResults(self, fit, statistics)
        self.df_model, self.df_resid = results.df_model, results.df_resid
        self.k_constant, self._solution = results.k_constant, fit.solution
        return results

    def _read(self, params: Any) -> Array:
        values, fitted = likelihood.read_params(self._bound, params), self._solution
        if fitted is not None and np.array_equal(values, fitted.limiting_params):
            return fitted.params  # the limit itself cannot be evaluated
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

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (storage.model_to_bytes(self._bound), self._bound.encoder.trusted)

    def __deepcopy__(self, memo: dict[int, Any]) -> "MDVLM":
        return self._from_bound(self._bound)


def bind_formula(
    formula: str,
    data: Any,
    env: EvalEnvironment,
    kind: FamilyKind,
    corr: Any,
    weights: tuple[Any, Any, Any],
    **options: Any,
) -> BoundModel:
    """``weights`` are the precision, frequency and sampling ones, of which one may be given."""
    given, weight_kind = choose_weights(*weights)
    frequency = weight_kind == "frequency"
    design = design_from_formula(formula, data, env, weights=given, frequency=frequency, **options)
    return bind(design, corr, kind, weight_kind)


def _explained(derivatives: Array) -> Array:
    if np.isnan(derivatives).any():
        message = "f is 0 or less at some row, where the root has no derivative, so this has NaN"
        warnings.warn(message, ValueWarning, stacklevel=3)
    return derivatives


def _unpickle(data: bytes, trust: bool = True) -> MDVLM:
    return MDVLM._from_bound(storage.model_from_bytes(data, trust))


def load(fname: Any, trust: bool = False) -> MDVLMResults:
    """Read a fit that `MDVLMResults.save` wrote, from a path, a binary file or bytes.

    Its formula may use arithmetic and the known functions of NumPy and patsy. Anything else, such
    as a function of your own, is refused by name unless ``trust`` is true: then the file can run
    any code, as a pickle can.
    """
    coefficients, statistics = storage.load(fname, trust)
    results = MDVLM._from_bound(coefficients.fit.model)._results(coefficients.fit, statistics)
    results._coefficients = coefficients
    return results


# Pickles name this function, and must not depend on the module that holds it.
load.__module__ = "mdstats"
