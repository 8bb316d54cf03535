"""The results class, a file for each topic. Methods hand over to the modules that do the work."""

from mdstats.results.comparison import ComparisonMethods
from mdstats.results.effects import EffectsMethods
from mdstats.results.figures import FiguresMethods
from mdstats.results.saving import SavingMethods
from mdstats.results.shape import ShapeMethods
from mdstats.results.tables import TablesMethods
from mdstats.results.tests import TestsMethods


class MDVLMResults(
    TestsMethods,
    ComparisonMethods,
    EffectsMethods,
    ShapeMethods,
    TablesMethods,
    FiguresMethods,
    SavingMethods,
):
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
