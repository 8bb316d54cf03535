"""Tests of a variable's curve against splines: is it straight, of the model's form, or shared?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.errors import DataError
from mdstats.fit import covariance
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.fitted import Fit
from mdstats.inference import regression
from mdstats.inference.adjusters import term_columns
from mdstats.inference.curve import Curve
from mdstats.inference.exposure import Exposure, describe_strays
from mdstats.inference.hypothesis import Joint, few_units_test, joint_statistic
from mdstats.least_squares import cross, orthonormal

_TESTED_KNOTS, _FORM_KNOTS, _SHARED_KNOTS = 4, 5, 8
_LIFT = 1e-8  # of the radicand, whose typical size is 1


@dataclass(frozen=True)
class NonlinearityTest:
    """The "P for non-linearity": a test that the predictor is a straight line in a variable.

    Attributes
    ----------
    unit : str
        What the line is straight in: the variable, or the model's transform of it.
    statistic : float
        F on ``df`` and ``df_denom`` degrees of freedom, or chi-squared if ``df_denom`` is infinite.
    pvalue : float
    alternative : str
        The curve that the line was tested against.
    n_strays : float
        Rows left out, as in `ShapeTest`.
    """

    variable: str
    unit: str
    statistic: float
    df: float
    df_denom: float
    pvalue: float
    alternative: str
    method: str
    errors: str
    n_strays: float

    def __repr__(self) -> str:
        law = (
            f"chi2({self.df:.3g})"
            if self.df_denom == np.inf
            else f"F({self.df:.3g}, {round(self.df_denom, 1):g})"
        )
        return (
            f"P for non-linearity in {self.variable}: {self.pvalue:.3g} "
            f"({law} = {self.statistic:.4g})\n"
            f"  A straight line in {self.unit} against {self.alternative}.\n"
            f"  Test: {self.method}. Errors: {self.errors}.{describe_strays(self.n_strays)}"
        )


@one_thread()
def nonlinearity_test(fit: Fit, var: str) -> NonlinearityTest:
    curve, model = Curve(fit, var), fit.model
    own = term_columns(model, var, reading=True)
    alone = all(t.variables == (var,) for t in model.layout.covariates.terms if var in t.variables)
    has_own_test = alone and len(own) > 1 and not model.layout.axes
    exposure = Exposure(curve, keep_strays=has_own_test)
    if len(exposure.spread.distinct) < 3:
        raise DataError(
            f"{var!r} has fewer than three values, which a line always fits; "
            "test its association with wald_test_terms()"
        )
    adjusters, spline = exposure.adjusters, exposure.spline(_TESTED_KNOTS)
    errors = covariance.for_effects(exposure.errors) if model.layout.axes else exposure.errors
    if has_own_test:
        alternative = "the model's own terms"
        test = _wald(exposure, errors, own, np.concatenate([adjusters.as_modelled, spline[:1]]))
    else:
        alternative = f"a natural cubic spline with {len(spline) + 1} knots"
        tested = [spline[1:], *(modifier * spline[1:] for modifier in adjusters.crossed)]
        test = _score(exposure, errors, tested, [adjusters.for_lines, spline[:1]])
    if np.isnan(test.pvalue):
        raise DataError(
            f"a curve in {var!r} cannot be told from a line here: there are too few rows or "
            "clusters, no noise, or other terms that determine the curve; use fewer terms"
        )
    statistic = test.statistic if test.df_denom == np.inf else test.statistic / test.df
    return NonlinearityTest(
        *(var, exposure.unit, statistic, test.df, test.df_denom, test.pvalue),
        *(alternative, test.method, covariance.describe(errors), exposure.n_strays),
    )


def form_pvalue(exposure: Exposure) -> float:
    """Whether a spline adds to the fitted model; 1 if the rows leave it nothing to add."""
    fit, rows = exposure.curve.fit, exposure.rows
    if fit.exact:
        return 1.0
    # The derivatives span the curve itself. Unlifted, a row at a vertex would take either arm's.
    predictor = replace(fit.predictor, lift=_LIFT)
    jacobian = predictor.gradient(tuple(block[:, rows] for block in fit.model.design.columns))[1]
    others = [exposure.adjusters.additive, np.nan_to_num(jacobian, copy=False)]
    test = _score(exposure, exposure.robust_errors, [exposure.spline(_FORM_KNOTS)], others)
    return float(np.fmin(test.pvalue, 1.0))


def curves_differ_test(curve: Curve, groups: Sequence[Array]) -> Joint:
    """Whether the ``groups`` of rows have one curve, apart from its height."""
    exposure = Exposure(curve)
    members = np.zeros((len(groups) - 1, len(curve.observed)))
    for member, rows in zip(members, groups[1:], strict=True):
        member[rows] = 1.0
    members = members[:, exposure.rows]
    spline = exposure.spline(_TESTED_KNOTS)
    # The shared curve is richer than the differences, lest its misfit pass for one of them.
    others = [exposure.adjusters.additive, members, spline, exposure.spline(_SHARED_KNOTS)]
    errors = exposure.errors if curve.fit.errors.named else exposure.robust_errors
    return _score(exposure, errors, [member * spline for member in members], others)


def _score(
    exposure: Exposure, errors: ErrorModel, tested: list[Array], others: list[Array]
) -> Joint:
    model, null = exposure.model, np.concatenate(others)
    null = orthonormal(cross(null, model.family.weights)) @ null
    eta, values = exposure.coefficients(null) @ null, exposure.values[None]
    return regression.score_test(model, errors, eta, np.concatenate(tested), null, values)


def _wald(exposure: Exposure, errors: ErrorModel, tested: Array, others: Array) -> Joint:
    """As the fit's own Wald test of its curved terms."""
    fit = exposure.curve.fit
    result = regression.partial_regression(
        exposure.model, errors, regression.standardised(tested), others
    )
    if errors.groups:
        return few_units_test(result.effect, result.cov, errors.finite_df(fit.df_resid), "Wald")
    return Joint(*joint_statistic(result.effect, result.cov), fit.df_tests, "Wald")
