"""The model class."""

from typing import Any

from patsy import EvalEnvironment

from mdstats.design import design_from_arrays, design_from_formula
from mdstats.families.base import FamilyKind
from mdstats.families.gaussian import GAUSSIAN
from mdstats.fit.bound_model import BoundModel, bind, choose_weights
from mdstats.fit.covariance import read_error_model
from mdstats.fit.estimation import estimate
from mdstats.fit.fitted import Fit
from mdstats.fit.refusals import refuse_others, require_a_column, with_axes_checked
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.model_base import ModelBase
from mdstats.progress import clock_if_large
from mdstats.results import MDVLMResults
lazy from mdstats import storage

_OPTIMISER_OPTIONS = {"callback", "factr", "ftol", "gtol", "maxfun", "pgtol", "xtol"}


class MDVLM(ModelBase):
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
    ) -> MDVLM:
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
    def _from_bound(cls, bound: BoundModel) -> MDVLM:
        model = cls.__new__(cls)
        model._adopt(bound)
        return model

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
        with clock_if_large(self._bound.size):
            return self._results(estimate(self._bound, errors, start_params, method, options))

    def _results(self, fit: Fit, statistics: SummaryStatistics | None = None) -> MDVLMResults:
        results = MDVLMResults(self, fit, statistics)
        self.df_model, self.df_resid = results.df_model, results.df_resid
        self.k_constant, self._solution = results.k_constant, fit.solution
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (storage.model_to_bytes(self._bound), self._bound.encoder.trusted)

    def __deepcopy__(self, memo: dict[int, Any]) -> MDVLM:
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
