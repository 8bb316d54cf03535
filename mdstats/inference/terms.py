"""Joint tests of each term, of each axis, and of the whole model.

With all of an axis's slopes at 0 its other parameters are not identified, and a Wald test of the
slopes rejects far too often. Such a hypothesis gets a score test instead: the model is fitted
without the axis's columns, and its residuals are regressed on those columns and their products.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import WaldTestResults

from mdstats.blocks import one_thread
from mdstats.fit.fitted import Fit
from mdstats.inference import regression
from mdstats.inference.hypothesis import joint_pvalue, joint_statistic
from mdstats.optimize import solve


class Joint(NamedTuple):
    statistic: float  # chi-squared
    df: int
    df_denom: float
    method: str

    @property
    def pvalue(self) -> float:
        return joint_pvalue(self.statistic, self.df, self.df_denom)


class TermTests(WaldTestResults):
    """statsmodels' table of joint tests, with a column that names each test's method."""

    @property
    def col_names(self) -> list[str]:
        return [*super().col_names, "method"]


@one_thread()
def term_tests(fit: Fit, skip_single: bool) -> TermTests:
    layout, spans = fit.model.layout, fit.model.specification.spans
    tests: dict[str, Joint] = {}
    for index, axis in enumerate(layout.axes):
        for term in axis.terms:
            first = spans[index].start + axis.intercept
            positions = np.arange(first + term.start, first + term.stop)
            if len(axis.terms) > 1 and fit.regular[positions].all():
                test = _wald(fit, positions)
            else:
                test = _score(fit, index, slice(term.start, term.stop))
            tests[f"{axis.name}.{term.name}"] = test
        if axis.terms:
            tests[axis.name] = test if len(axis.terms) == 1 else _score(fit, index, slice(None))
    first = spans[-1].start + layout.covariates.intercept
    if layout.covariates.intercept:
        tests["Intercept"] = _wald(fit, np.array([first - 1]))
    for term in layout.covariates.terms:
        positions = np.arange(first + term.start, first + term.stop)
        regular = fit.regular[positions].all()
        own = slice(term.start, term.stop)
        tests[term.name] = _wald(fit, positions) if regular else _score(fit, -1, own)
    return _table({k: v for k, v in tests.items() if v.df > 1 or not skip_single}, fit.errors.use_t)


def _table(tests: dict[str, Joint], use_f: bool) -> TermTests:
    rows = {
        name: {
            "statistic": test.statistic / (test.df or np.nan) if use_f else test.statistic,
            "pvalue": test.pvalue,
            "df_constraint": test.df,
            "df_denom": test.df_denom,
            "method": test.method,
        }
        for name, test in tests.items()
    }
    columns = ["statistic", "pvalue", "df_constraint", *["df_denom"] * use_f, "method"]
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=columns)
    return TermTests(None, "F" if use_f else "chi2", None, table=table)


def axis_test(fit: Fit, index: int) -> Joint:
    """Whether an axis's columns matter at all."""
    return _score(fit, index, slice(None))


def _wald(fit: Fit, positions: np.ndarray) -> Joint:
    cov = fit.cov_params[positions][:, positions]
    return Joint(*joint_statistic(fit.solution.params[positions], cov), fit.df_tests, "Wald")


def _score(fit: Fit, block: int, span: slice) -> Joint:
    """Test the columns ``span`` of an axis, or of the covariates if ``block`` is -1."""
    model, specification = fit.model, fit.model.specification
    columns = list(model.design.columns)
    tested, columns[block] = columns[block][span], np.delete(columns[block], span, axis=0)
    if block < 0:
        specification = replace(specification, n_covariates=len(columns[block]))
        tested = regression.standardised(tested) if model.layout.axes else tested
    else:
        axes = list(specification.axes)
        left = len(columns[block])
        axes[block] = axes[block]._replace(
            n_columns=left, intercept=axes[block].intercept or not left
        )
        specification = replace(specification, axes=tuple(axes), corr=_without(fit, block, left))
        tested = regression.with_squares(tested, crossed=True)
    problem = model.prepare(specification, columns)
    means, jacobian = solve(problem)[0].predictor.gradient(columns)
    if block >= 0:
        jacobian = np.concatenate([jacobian, np.ones_like(means)[None]])
    result = regression.regress(model, fit.errors, model.design.endog - means, tested, jacobian)
    return Joint(
        *joint_statistic(result.effect, result.cov), result.df.min(initial=np.inf), "score"
    )


def _without(fit: Fit, axis: int, n_columns_left: int) -> np.ndarray | None:
    """The fixed correlations, once an axis that has become constant is made orthogonal."""
    corr = fit.model.specification.corr
    if corr is None or n_columns_left:
        return corr
    corr = corr.copy()
    corr[axis] = corr[:, axis] = np.eye(len(corr))[axis]
    return corr


def overall_test(fit: Fit) -> Joint:
    """Of no association at all. Without axes it is the usual F test."""
    model = fit.model
    *axes, covariates = model.design.columns
    ones = np.ones((int(fit.has_constant), covariates.shape[1]))
    tested = [regression.standardised(covariates) if fit.has_constant else covariates]
    if axes:
        tested.append(regression.with_squares(np.concatenate(axes), crossed=True))
    result = regression.regress(model, fit.errors, model.design.endog, np.concatenate(tested), ones)
    df_denom = fit.errors.finite_df(model.totals.nobs - len(ones) - len(result.effect))
    return Joint(*joint_statistic(result.effect, result.cov), df_denom, "score")
