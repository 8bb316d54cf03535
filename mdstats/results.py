"""The results class. Each method hands over to the module that does the work."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from io import BytesIO
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults

from mdstats import plots, storage
from mdstats._typing import Array
from mdstats.covariance import critical_value, read_error_model, two_sided
from mdstats.fitted import Fit
from mdstats.inference import (
    bootstrap,
    correlation,
    effects,
    geometry,
    hypothesis,
    influence,
    nested,
    pairwise,
    prediction,
    profile,
    shape,
    terms,
    turning,
)
from mdstats.inference.curve import Curve
from mdstats.inference.overview import Overview, overview
from mdstats.report import equation, notes, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _reading(path: str, convert: Any = lambda value: value) -> Any:
    """A read-only attribute, found at the dotted ``path`` from the results."""
    read = attrgetter(path)
    return property(lambda results: convert(read(results)))


class MDVLMResults(LikelihoodModelResults):
    """A fitted model, as `MDVLM.fit` returns it.

    Attributes
    ----------
    params, bse, tvalues, pvalues : Series
        A parameter that ``param_status`` marks has NaN for all but ``params``. At a limit,
        ``params`` is a finite point far along the path to it.
    param_status : Series
        "estimated", "limit", "boundary" or "not identified".
    status : {"interior", "boundary", "limit"}
    status_note : str
        What happened at a boundary or a limit, and what to try.
    converged, proved_global : bool
        Whether the optimum was reached, and whether it is certain to be the global one.
    n_starts, n_starts_agreeing : int
        How many starts the search used, and how many ended at this optimum.
    exact : bool
        Whether the residuals are 0 to rounding.
    kind : {"OLS", "MDVLM", "MDVLM-IA"}
    llf, aic, bic : float
        Counted as statsmodels' OLS counts them. NaN under sampling weights.
    ssr, ess, centered_tss, uncentered_tss, rsquared, rsquared_adj : float
    scale, mse_resid, mse_model, mse_total : float
        ``scale`` and ``mse_resid`` are ``ssr / df_resid``.
    fvalue, f_pvalue : float
        The test of no association: with axes, a regression on their columns and products.
    nobs, df_model, df_resid : float
    df_resid_inference : float
        The degrees of freedom of t tests, which clusters lower.
    n_missing : int
        Rows dropped as incomplete.
    fittedvalues, resid : Series
    metric : DataFrame
        ``G``, between the axes.
    metric_tensor : DataFrame
        ``M`` over the axes' columns, with ``(dY)^2 = dX' M dX``.
    cov_type : str
    use_t : bool
    """

    def __init__(self, model: Any, fit: Fit, known: Overview | None = None) -> None:
        self.model, self._fit = model, fit
        if known is not None:
            self._overview = known

    kind = _reading("_fit.study.kind")
    status = _reading("_fit.solution.edges.status")
    status_note = _reading("_fit", notes.status_note)
    converged = _reading("_fit.solution.evidence.converged")
    proved_global = _reading("_fit.solution.evidence.proved")
    n_starts = _reading("_fit.solution.evidence.n_starts")
    n_starts_agreeing = _reading("_fit.solution.evidence.n_agreeing")
    exact = _reading("_fit.exact")
    nobs = _reading("_fit.study.totals.nobs")
    n_missing = _reading("_fit.study.totals.n_missing")
    df_resid = _reading("_fit.df_resid")
    df_model = _reading("_fit.df_model")
    df_resid_inference = _reading("_fit", lambda fit: fit.errors.finite_df(fit.df_resid))
    k_constant = _reading("_fit.has_constant", int)
    llf = _reading("_fit.llf")
    aic = _reading("_fit.aic")
    bic = _reading("_fit.bic")
    ssr = _reading("_fit.solution.ssr")
    centered_tss = _reading("_fit.study.totals.centered_tss")
    uncentered_tss = _reading("_fit.study.totals.uncentered_tss")
    ess = _reading("_fit", lambda fit: fit.tss - fit.solution.ssr)
    rsquared = _reading("_fit.rsquared")
    rsquared_adj = _reading("_fit.rsquared_adj")
    scale = mse_resid = _reading("_fit.scale")
    mse_model = _reading(
        "_fit", lambda fit: (fit.tss - fit.solution.ssr) / (fit.df_model or np.nan)
    )
    mse_total = _reading("_fit", lambda fit: fit.tss / ((fit.df_model + fit.df_resid) or np.nan))
    fvalue = _reading("_overview.fvalue")
    f_pvalue = _reading("_overview.f_pvalue")
    cov_type = _reading("_fit.errors.kind")
    use_t = _reading("_fit.errors.use_t")
    metric = _reading("_fit", geometry.metric)
    metric_tensor = _reading("_fit", geometry.metric_tensor)

    @cached_property
    def _overview(self) -> Overview:
        return overview(self._fit)

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index(self._fit.study.names)

    def _by_parameter(self, values: Any) -> pd.Series:
        return pd.Series(values, self._names, copy=True)

    def _by_row(self, values: Array) -> pd.Series:
        return pd.Series(values, self._fit.study.design.index, copy=True)

    @property
    def params(self) -> pd.Series:
        return self._by_parameter(self._fit.solution.params)

    @property
    def param_status(self) -> pd.Series:
        return self._by_parameter(list(self._fit.solution.marks))

    @property
    def bse(self) -> pd.Series:
        return self._by_parameter(self._fit.bse)

    @property
    def tvalues(self) -> pd.Series:
        return self._by_parameter(self._fit.tvalues)

    @property
    def pvalues(self) -> pd.Series:
        return self._by_parameter(two_sided(self._fit.tvalues, self._fit.df_tests))

    @property
    def fittedvalues(self) -> pd.Series:
        return self._by_row(self._fit.fitted)

    @property
    def resid(self) -> pd.Series:
        return self._by_row(self._fit.residuals)

    @property
    def normalized_cov_params(self) -> pd.DataFrame:
        return self.cov_params() / self.scale

    @property
    def mle_retvals(self) -> dict[str, Any]:
        return {"converged": self.converged}

    def initialize(self, model: Any, params: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "results are fixed once made; score other parameters with the model"
        )

    def cov_params(self, r_matrix: Any = None, column: Any = None) -> Any:
        """The covariance of the estimates, NaN for the parameters that are marked.

        Parameters
        ----------
        r_matrix : array_like, optional
            Give that of these linear combinations instead.
        column : name, position or a list of them, optional
            Give only this part.
        """
        fit = self._fit
        if r_matrix is not None:
            return hypothesis.combination_covariance(fit, np.atleast_2d(r_matrix))
        cov = np.where(np.outer(fit.regular, fit.regular), fit.cov_params, np.nan)
        frame = pd.DataFrame(cov, self._names, self._names)
        if column is None:
            return frame
        return (frame.loc if np.asarray(column).dtype.kind in "UO" else frame.iloc)[column, column]

    def conf_int(self, alpha: float = 0.05, *, method: str = "wald") -> pd.DataFrame:
        """Confidence intervals, in columns 0 and 1.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals.
        method : {"wald", "profile"}
            Profile-likelihood intervals follow the sum of squares' real shape, as R's ``confint``
            does. An unbounded side is infinite.
        """
        fit = self._fit
        if method == "profile":
            return pd.DataFrame(profile.profile_intervals(fit, alpha), self._names)
        if method != "wald":
            raise ValueError(f'method is {method!r}; use "wald" or "profile", or call bootstrap()')
        margins = np.outer(critical_value(alpha, fit.df_tests) * fit.bse, [-1, 1])
        return pd.DataFrame(fit.solution.params[:, None] + margins, self._names)

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **cov_kwds: Any
    ) -> "MDVLMResults":
        """The same fit with another covariance type; see `MDVLM.fit`."""
        use_t = self.use_t if use_t is None else use_t
        errors = read_error_model(self._fit.study, cov_type, cov_kwds, use_t)
        return MDVLMResults(self.model, self._fit.with_errors(errors))

    def t_test(self, r_matrix: Any, cov_p: Any = None, use_t: bool | None = None) -> Any:
        """Test linear hypotheses one by one, such as ``"real1.x1 = 1"``."""
        return hypothesis.t_test(self._fit, r_matrix, cov_p, use_t)

    def wald_test(
        self, r_matrix: Any, cov_p: Any = None, *, use_f: bool | None = None, scalar: bool = True
    ) -> Any:
        """Test linear hypotheses jointly. The statistic is a scalar, whatever ``scalar`` says."""
        return hypothesis.wald_test(self._fit, r_matrix, cov_p, use_f)

    def f_test(self, r_matrix: Any, cov_p: Any = None) -> Any:
        """`wald_test`, referred to the F distribution."""
        return self.wald_test(r_matrix, cov_p, use_f=True)

    def wald_test_terms(self, skip_single: bool = False, *, scalar: bool = True) -> terms.TermTests:
        """Joint tests of each term and each axis, in ``.table``.

        A hypothesis that leaves other parameters undefined, such as an axis with no slopes, gets
        a score test, which keeps its size where a Wald test does not.
        """
        return terms.term_tests(self._fit, skip_single)

    def t_test_pairwise(self, term_name: str, method: str = "hs", alpha: float = 0.05) -> Any:
        """Compare a factor's levels in pairs, in ``.result_frame``, with adjusted p-values."""
        return pairwise.pairwise_tests(self, self._fit, term_name, method, alpha)

    def compare_lr_test(
        self,
        restricted: Any,
        *,
        bootstrap: int | None = None,
        seed: Any = 0,
        n_jobs: int | None = None,
    ) -> nested.NestedTest:
        """The likelihood-ratio test of a nested model: statistic, p-value, degrees of freedom.

        Parameters
        ----------
        restricted : results
            A smaller fit to the same rows, from mdstats or statsmodels.
        bootstrap : int, optional
            Replicates for a wild-bootstrap p-value, or 0 for the chi-squared one. By default it is
            499 where chi-squared would not hold its size: with robust errors, or when the smaller
            model lacks a whole axis of several columns.
        seed, n_jobs
            As in `bootstrap`.
        """
        return nested.nested_test(self._fit, restricted, "LR", bootstrap, seed, n_jobs)

    def compare_f_test(
        self,
        restricted: Any,
        *,
        bootstrap: int | None = None,
        seed: Any = 0,
        n_jobs: int | None = None,
    ) -> nested.NestedTest:
        """The F test of a nested model, with the arguments of `compare_lr_test`."""
        return nested.nested_test(self._fit, restricted, "F", bootstrap, seed, n_jobs)

    def bootstrap(
        self,
        nrep: int = 2000,
        method: str | None = None,
        *,
        groups: Any = None,
        seed: Any = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> bootstrap.Bootstrap:
        """Refit the model to resampled data.

        Parameters
        ----------
        nrep : int
        method : {"rows", "cluster", "wild"}, optional
            By default, clusters if the fit or ``groups`` has them, else rows.
        groups : str or array_like, optional
            Clusters to keep together; by default, those of the fit's covariance.
        seed : int or Generator
            The same seed gives the same replicates, whatever ``n_jobs`` is.
        n_jobs : int, optional
            Passed to joblib, whose active backend runs the replicates.
        progress : bool
            Whether to show a progress bar once the run has taken two seconds.
        """
        return bootstrap.bootstrap(self._fit, nrep, method, groups, seed, n_jobs, progress)

    def predict(self, exog: Any = None) -> pd.Series:
        """The mean at new rows, or at the fitted ones.

        The index is kept. A row is NaN if it is incomplete, or, with one warning, if ``f < 0``
        there or the fitted data cannot determine it.
        """
        return pd.Series(*prediction.means_at(self._fit.study, self._fit.surface, exog))

    def get_prediction(self, exog: Any = None, *, weights: Any = None) -> Any:
        """Means with confidence and prediction intervals, in ``.summary_frame()``.

        ``weights`` are the new rows' precision weights, for the prediction intervals.
        """
        return prediction.get_prediction(self._fit, exog, weights)

    def turning_point(
        self, var: str, at: Mapping[str, Any] | None = None, alpha: float = 0.05
    ) -> turning.TurningPoint:
        """Where the curve in ``var`` turns, with an interval and the verdict of `shape_test`.

        ``at`` sets other variables, as in ``{"sex": "F"}``; the rest are at their means.
        """
        return turning.turning_point(self._fit, var, at, alpha)

    def shape_test(self, var: str, alpha: float = 0.05) -> shape.ShapeTest:
        """Whether the data are U-shaped in ``var``, judged by two separate straight lines."""
        curve = Curve(self._fit, var)
        return shape.shape_test(curve, curve.turns(), alpha)

    def get_margeff(
        self, at: Any = "overall", *, atexog: Mapping[str, Any] | None = None
    ) -> effects.MarginalEffects:
        """Each variable's effect on the outcome's scale.

        Parameters
        ----------
        at : "overall", "mean" or dict
            Average over the rows, or evaluate at the average row. A dict sets variables to given
            values and averages over the others.
        atexog : dict, optional
            Values to set, under either choice.
        """
        return effects.marginal_effects(self._fit, at, atexog)

    def contrast(
        self, var: str, a: Any, b: Any, at: Any = "mean", alpha: float = 0.05
    ) -> effects.Contrast:
        """The mean at ``var = a`` minus the mean at ``var = b``.

        ``at`` is "mean" for the average row, as `plot` draws it, a dict of values for that row, or
        "overall" to average over the fitted rows.
        """
        return effects.contrast(self._fit, var, a, b, at, alpha)

    def get_influence(self) -> influence.Influence:
        """Leverage, studentised residuals and Cook's distance."""
        return influence.influence(self._fit)

    def profile_corr(self, values: Sequence[float] | None = None) -> pd.DataFrame:
        """The MSE (``ssr / nobs``) with every correlation fixed at 0, 0.1, ... 1, or ``values``."""
        return correlation.profile_corr(self._fit, values)

    def equation(self, latex: bool = False, digits: int = 4) -> str:
        """The fitted mean written out. LaTeX is for maths mode, with amsmath."""
        return equation.equation(self._fit, latex, digits)

    def summary(self, *, alpha: float = 0.05, title: str | None = None) -> summary.Summary:
        """The regression summary, with ``as_text``, ``as_html`` and ``as_latex``."""
        return summary.Summary(summary.content(self._fit, self._overview, alpha, title))

    def summary2(
        self, *, alpha: float = 0.05, title: str | None = None, float_format: str = "%.4f"
    ) -> Any:
        """The summary in statsmodels' other layout."""
        content = summary.content(self._fit, self._overview, alpha, title)
        return summary.Summary2(content, self.summary_frame(alpha), float_format)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficient table. At a limit, ``coef`` is the value that a parameter tends to."""
        return summary.coefficient_frame(self._fit, alpha)

    def plot(
        self,
        var: str,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        residuals: bool = False,
        alpha: float = 0.05,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw the adjusted curve in ``var`` with its band, the data and the turning point.

        Parameters
        ----------
        var : str
        by : str, optional
            A variable to draw one curve per group of.
        at : dict, optional
            Values of other variables; the rest are at their means.
        residuals : bool
            Whether to join each point to the curve.
        alpha : float
        ax : Axes, optional
        """
        return plots.curve(self._fit, var, by, at, residuals, alpha, ax)

    def plot_contour(
        self, x: str, y: str, *, at: Mapping[str, Any] | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the mean over two variables, shading where it is undefined."""
        return plots.contour(self._fit, x, y, at, ax)

    def plot_diagnostics(self, ax: Any = None) -> "Figure":
        """Draw four residual plots, on four ``ax`` if given; a single one gets the first plot."""
        return plots.diagnostics(self._fit, ax)

    def plot_profile(
        self, name: str | None = None, *, alpha: float = 0.05, ax: Any = None
    ) -> "Figure":
        """Draw the profile likelihood of one parameter, or of all that have one."""
        return plots.profile(self._fit, name, alpha, ax)

    def plot_profile_corr(
        self, values: Sequence[float] | None = None, *, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw `profile_corr`."""
        return plots.correlation(self._fit, values, ax)

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Write the fit to a file that `mdstats.load` reads.

        With ``remove_data`` the file holds none of the rows. A failed save changes nothing.
        """
        storage.save(self._fit.without_data() if remove_data else self._fit, self._overview, fname)

    @classmethod
    def load(cls, fname: Any) -> "MDVLMResults":
        """The same as `mdstats.load`."""
        return import_module("mdstats").load(fname)

    def remove_data(self) -> None:
        """Drop the rows, keeping the summary, tests of parameters and prediction."""
        self._overview, self._fit = self._overview, self._fit.without_data()
        self.model = self.model._from_study(self._fit.study)

    def __reduce__(self) -> tuple[Any, ...]:
        file = BytesIO()
        self.save(file)
        return import_module("mdstats").load, (file.getvalue(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "MDVLMResults":
        # A Fit never changes, so copies can share it.
        model = self.model._from_study(self._fit.study)
        return MDVLMResults(model, self._fit, vars(self).get("_overview"))

    def __repr__(self) -> str:
        return f"<{self.kind} fit of {self.model.formula}: {self.status}, AIC {self.aic:.2f}>"
