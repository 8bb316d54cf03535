"""Joint tests of each term, of each axis, of a variable, and of the whole model.

With all of an axis's slopes at 0 its other parameters are not identified, and a Wald test of the
slopes rejects far too often. Such a hypothesis gets a score test instead, along the columns and
their products. With axes and no named covariance type, so does every term, with robust errors.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import WaldTestResults

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.design.layout import Term
from mdstats.fit import covariance
from mdstats.fit.fitted import Fit
from mdstats.inference import hypothesis, regression
from mdstats.inference.hypothesis import Joint

__all__ = ["Joint", "TermTests", "association_test", "axis_test", "overall_test", "term_tests"]

_MOST_PRODUCTS = 100  # of tested columns with the rest of their axis
Chosen = list[Array]  # for each axis and then the covariates, a mask of the tested columns


class TermTests(WaldTestResults):
    """statsmodels' table of joint tests, with a column that names each test's method."""

    @property
    def col_names(self) -> list[str]:
        return [*super().col_names, "method"]


@one_thread()
def term_tests(fit: Fit, skip_single: bool) -> TermTests:
    layout = fit.model.layout
    tests: dict[str, Joint] = {}
    for axis in layout.axes:
        for term in axis.terms:
            tests[f"{axis.name}.{term.name}"] = test = _test(fit, _choose(fit, [term]))
        if axis.terms:
            tests[axis.name] = (
                test if len(axis.terms) == 1 else _test(fit, _choose(fit, axis.terms))
            )
    if layout.covariates.intercept:
        tests["Intercept"] = _wald(fit, np.array(fit.model.specification.outer_positions))
    for term in layout.covariates.terms:
        tests[term.name] = _test(fit, _choose(fit, [term]))
    return _table({k: v for k, v in tests.items() if v.df > 1 or not skip_single}, fit.errors.use_t)


def _method(test: Joint) -> str:
    """Or why there is no test."""
    if test.method in ("Wald", "score") and np.isnan(test.statistic):
        return "none (no positive variance)" if test.df else "none (one level)"
    return test.method


def _table(tests: dict[str, Joint], use_f: bool) -> TermTests:
    rows = {
        name: {
            "statistic": test.statistic / (test.df or np.nan) if use_f else test.statistic,
            "pvalue": test.pvalue,
            "df_constraint": test.df,
            "df_denom": test.df_denom,
            "method": _method(test),
        }
        for name, test in tests.items()
    }
    columns = ["statistic", "pvalue", "df_constraint", *["df_denom"] * use_f, "method"]
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=columns)
    return TermTests(None, "F" if use_f else "chi2", None, table=table)


@one_thread()
def axis_test(fit: Fit, index: int) -> Joint:
    """Whether an axis's columns add to the rest of the model, a lopsided curve's line included."""
    return _score(fit, _choose(fit, fit.model.layout.axes[index].terms))


@one_thread()
def association_test(fit: Fit, var: str) -> Joint:
    """Of every term that reads ``var``, on an axis or not."""
    terms = [term for block in fit.model.layout.blocks for term in block.terms]
    if not (own := [term for term in terms if var in term.variables]):
        names = ", ".join(dict.fromkeys(name for term in terms for name in term.variables))
        raise ValueError(f"{var!r} is not in the model, whose variables are {names}")
    return _test(fit, _choose(fit, own))


@one_thread()
def overall_test(fit: Fit) -> Joint:
    """Of no association at all. Without axes it is the usual F or Wald test."""
    model, layout = fit.model, fit.model.layout
    chosen = [np.ones(len(block.columns), dtype=bool) for block in layout.blocks]
    if layout.axes:
        return _score(fit, chosen, whole=True)
    positions, use_f = _positions(fit, chosen), model.least_squares or None
    hidden_constant = fit.has_constant and not (
        layout.covariates.intercept or model.specification.free_level
    )
    if fit.regular[positions].all() and not hidden_constant:
        return _wald(fit, positions, use_f)
    if fit.solution.edges.separated:
        return _score(fit, chosen, whole=True)
    tested = model.design.columns[-1]
    ones = np.ones((int(fit.has_constant), tested.shape[1]))
    tested = regression.standardised(tested) if fit.has_constant else tested
    result = regression.partial_regression(model, fit.errors, tested, ones)
    return hypothesis.wald(fit, result.effect, result.cov, use_f)


def _choose(fit: Fit, terms: Iterable[Term]) -> Chosen:
    """By identity, as a lopsided curve has equal terms on its axis and beside it."""
    blocks, wanted = fit.model.layout.blocks, set(map(id, terms))
    chosen = [np.zeros(len(block.columns), dtype=bool) for block in blocks]
    for mask, block in zip(chosen, blocks, strict=True):
        for term in block.terms:
            mask[term.start : term.stop] = id(term) in wanted
    return chosen


def _positions(fit: Fit, chosen: Chosen) -> Array:
    *axes, _, covariates = fit.model.specification.spans
    pairs = zip([*axes, covariates], chosen, strict=True)
    return np.concatenate([span.stop - len(mask) + np.flatnonzero(mask) for span, mask in pairs])


def _test(fit: Fit, chosen: Chosen) -> Joint:
    positions, axes = _positions(fit, chosen), fit.model.layout.axes
    robust_by_default = bool(axes) and not fit.errors.named
    if fit.regular[positions].all() and not (robust_by_default or any(map(np.any, chosen[:-1]))):
        return _wald(fit, positions)
    if (test := _score(fit, chosen)).df or not axes:
        return test
    # Only the curve's form tells these columns from the rest, and that needs a curve to be there.
    curve = _score(fit, [np.ones_like(mask) for mask in chosen[:-1]] + chosen[-1:])
    test = _wald(fit.with_errors(covariance.for_effects(fit.errors)), positions)
    return curve if curve.pvalue > test.pvalue else test


def _wald(fit: Fit, positions: Array, use_f: bool | None = None) -> Joint:
    for position in positions[~fit.regular[positions]]:
        return Joint(np.nan, len(positions), np.inf, f"none ({fit.solution.marks[position]})")
    cov = fit.cov_params[np.ix_(positions, positions)]
    return hypothesis.wald(fit, fit.solution.params[positions], cov, use_f)


def _score(fit: Fit, chosen: Chosen, whole: bool = False) -> Joint:
    model = fit.model
    *axes, covariates = columns = model.design.columns
    centre = regression.standardised if fit.has_constant else np.positive
    tested = [centre(covariates[chosen[-1]])]
    if curved := [block[mask] for block, mask in zip(axes, chosen, strict=False) if mask.any()]:
        tested.append(regression.with_squares(np.concatenate(curved), crossed=True))
    for block, mask in zip(axes, chosen, strict=False):
        # A column moves the bend of the others on its axis, so its effect changes sign with them.
        if 0 < mask.sum() * (~mask).sum() <= _MOST_PRODUCTS:
            tested += [centre(block[mask]) * other for other in centre(block[~mask])]
    others = [centre(block[~mask]) for block, mask in zip(columns, chosen, strict=True)]
    if sum(map(len, others[:-1])):
        others.append(_null_tangent(fit, chosen))
    free = bool(axes) or model.layout.covariates.intercept or whole
    others.append(np.ones((int(fit.has_constant and free), covariates.shape[1])))
    if not (free or model.specification.free_level):
        tested, others = [covariates[chosen[-1]]], [covariates[~chosen[-1]]]
    errors = covariance.for_effects(fit.errors) if axes else fit.errors
    null = np.concatenate(others)
    eta = regression.fitted_eta(model, null)
    exposures = np.concatenate([covariates[:0], *curved])
    return regression.score_test(model, errors, eta, np.concatenate(tested), null, exposures)


def _null_tangent(fit: Fit, chosen: Chosen) -> Array:
    """Columns on which a regression stands for the curve's fit without the chosen ones.

    If those have no effect, the fit with them held at their means is already close to that curve,
    and its derivatives span the rest of the way. That saves a global search.
    """
    held = [block.copy() for block in fit.model.design.columns]
    for block, mask in zip(held, chosen, strict=True):
        if mask.any():
            block[mask] = np.average(block[mask], 1, fit.model.weights)[:, None]
    eta, jacobian = fit.off_edges.predictor.gradient(held)
    outside = np.isnan(eta)
    return regression.standardised(
        np.vstack([np.where(outside, 0.0, np.vstack([eta, jacobian])), outside])
    )
