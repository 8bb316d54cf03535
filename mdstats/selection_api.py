"""The functions that fit rival models and rank them."""

from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from patsy import EvalEnvironment

from mdstats.design import parse
from mdstats.design.size_limits import MAX_AXES
from mdstats.errors import FormulaError
from mdstats.fit.covariance import read_error_model
from mdstats.formula_api import glm, ols, phreg
from mdstats.inference.rao_scott import design_based
from mdstats.model import MDVLM
from mdstats.results import MDVLMResults
lazy from mdstats.selection.alternatives import alternatives_table
lazy from mdstats.selection.axes import AxisSelection
lazy from mdstats.selection.rivals import distinct_values


def compare_alternatives(fit: MDVLMResults, var: str | None = None) -> pd.DataFrame:
    """Rank a fit against a line, a quadratic, a spline, and the other curves that axes can make.

    Those are the U (MDVLM), the arch (MDVLM-IA), the cap, and the lopsided U and cap. All use the
    fit's family, rows, weights and covariates. The spline is a restricted cubic one with five
    knots, or four on fewer than 100 rows. If the fit has no imaginary axis, MDVLM-IA is the best
    of making one of its axes imaginary.

    Parameters
    ----------
    fit : results
    var : str, optional
        Change only this variable's curve.

    Returns
    -------
    DataFrame
        The columns of `compare`, then a ``verdict`` in words, ``status`` and ``formula``. Each
        distinct model is listed once, and the fit's own row is marked "(this fit)". A rival that
        cannot be fitted comes last, with the reason as its status.
    """
    if not isinstance(fit, MDVLMResults):
        raise TypeError("give a fitted mdstats model, as in compare_alternatives(model.fit())")
    return alternatives_table(fit._fit, var)


class Selection(NamedTuple):
    """The ranked assignments, and the best one's fit.

    Attributes
    ----------
    table : DataFrame
        The columns of `compare` and each fit's ``status``, by formula, best first.
    best : MDVLMResults
    """

    table: pd.DataFrame
    best: MDVLMResults

    def __repr__(self) -> str:
        top = self.table.head(10).filter(["k", "aic", "bic", "delta_aic", "weight", "status"])
        return (
            f"{top.to_string(float_format='{:.2f}'.format)}\n"
            f"The best {len(top)} of {len(self.table)} models. As the model was selected on these "
            "data, its p-values are optimistic."
        )


def select_axes(
    formula: str,
    data: Any,
    *,
    criterion: str = "aic",
    covariates: str | None = None,
    corr: Any = "estimate",
    exhaustive: bool | None = None,
    progress: bool = True,
    cov_type: str | None = None,
    cov_kwds: dict[str, Any] | None = None,
    **options: Any,
) -> Selection:
    """Rank the ways of making each term real, imaginary or a plain covariate.

    Each way is tried with and without a constant axis, and where the model has an intercept also as
    a cap. Factors and two-valued terms cannot curve, and stay covariates.

    Parameters
    ----------
    formula : str
        With no axes, such as ``"y ~ x1 + x2 + x3"``. For least squares, write ``1 +`` to give every
        candidate an intercept outside the root.
    data : DataFrame
    criterion : {"aic", "bic"}
    covariates : str, optional
        Further terms that stay outside the root, such as ``"age + C(sex)"``.
    corr : "estimate" or float
        For every candidate.
    exhaustive : bool, optional
        By default, up to three terms are searched exhaustively, and more one change at a time.
        The most that can be searched exhaustively is seven.
    progress : bool
        Whether to show a progress bar once the search has taken two seconds.
    cov_type, cov_kwds
        For the best fit. A survey's design also enters the AIC.
    **options
        Those of `mdvlm`; of `glm`, such as ``family``; or of `phreg`, with ``status``.
    """
    if criterion not in ("aic", "bic"):
        raise ValueError(f'criterion is {criterion!r}; use "aic" or "bic"')
    parsed = parse(formula, "usual", paired_outcome=True)
    if parsed.axes:
        raise FormulaError(
            'select_axes chooses the axes itself; give plain terms, as in "y ~ a + b"'
        )
    generalised = options.keys() & {"family", "offset", "exposure", "var_weights"}
    build: Any = phreg if "status" in options else glm if generalised else ols
    whole = f"{formula} + {covariates}" if covariates else formula
    model = build(whole, data, eval_env=EvalEnvironment.capture(1), **options)._bound
    values = distinct_values(model.design)
    terms = [term for term in parsed.covariates if values.get(term, 0) > 2]
    if not 0 < len(terms) < MAX_AXES:
        raise FormulaError(
            f"select_axes needs 1 to {MAX_AXES - 1} numeric terms with three values or more, and "
            f"the formula has {len(terms)}; pass other terms as covariates="
        )
    errors = read_error_model(model, cov_type, cov_kwds, None)
    if criterion == "bic" and design_based(model, errors):
        raise ValueError('a survey has no likelihood, and so no BIC; use criterion="aic"')
    search = AxisSelection(model, errors, terms, corr, criterion)
    table = search.run(exhaustive, progress)
    chosen = MDVLM._from_bound(search.best)
    best = chosen.fit(cov_type=cov_type, cov_kwds=cov_kwds)._fit
    return Selection(table, chosen._results(replace(best, n_compared=len(table))))
