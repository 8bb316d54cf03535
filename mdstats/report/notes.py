"""Plain sentences on what kind of answer a fit is, and what to try next."""

from collections.abc import Iterable

import numpy as np

from mdstats.fit import covariance
from mdstats.fit.fitted import Fit
from mdstats.inference.coefficients import MOST_PROFILED, Coefficients
from mdstats.inference.limit_curve import LimitCurve, limit_curve
from mdstats.inference.profile import curve_positions
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.predictor.edges import UNIDENTIFIED
from mdstats.report.formats import joined

_MOST_NAMED = 8
_ORDINARY = "That is an ordinary result, and curve_params describes it."


def axis_labels(fit: Fit) -> list[str]:
    return [f"{axis.kind}({axis.source})" for axis in fit.model.encoder.parsed.axes]


def _listed(names: list[str]) -> str:
    others = len(names) - _MOST_NAMED
    return joined([*names[:_MOST_NAMED], f"{others:,} more"] if others > 1 else names)


def _has_intercept(fit: Fit) -> bool:
    return fit.predictor.basis.covariates.spans_constant or fit.model.specification.free_level


def status_note(fit: Fit) -> str:
    """What happened at a limit or on a boundary; empty for an interior fit."""
    return "" if fit.solution.edges.status == "interior" else _status(fit, limit_curve(fit))


def _status(fit: Fit, curve: LimitCurve | None) -> str:
    if curve is not None and curve.column is not None:
        sentences = [_shape_note(fit, curve)]
    else:
        sentences = [*_limit_notes(fit), *_vanished_notes(fit)]
    return " ".join([*sentences, *_constraint_notes(fit)])


def _shape_note(fit: Fit, curve: LimitCurve) -> str:
    status, column = fit.solution.edges.status, curve.column
    start = "The" if status == "interior" else f"{status.capitalize()}: the"
    capped = fit.model.specification.root_sign < 0
    if curve.shape == "parabola":
        return (
            f"{start} curve is a parabola in {column}, which the root tends to as its own "
            f"parameters diverge. {_ORDINARY}"
        )
    if curve.shape not in ("line", "flat"):
        name = "an inverted V" if capped and curve.shape == "V" else f"a {curve.shape}"
        # With an intercept, a V that turns outside the data is reported as a line.
        arm = " If that is outside the data, they lie on one straight arm." * (
            not _has_intercept(fit)
        )
        return f"{start} curve is {name} in {column}, bent at its vertex.{arm} {_ORDINARY}"
    sloped = next(axis for axis in fit.model.layout.axes if axis.columns)
    if sloped.kind == "imag":
        other = f"real(1) + real({column})"
    else:
        other = f"{'imag' if _has_intercept(fit) else 'real'}(1) + imag({column})"
    found = "flat" if curve.shape == "flat" else "a straight line"
    height = f" Its height is at the mean, {curve.centre:.4g}." * ("height" in curve.terms)
    return (
        f"{start} curve is {found} in {column}, as the data do not bend "
        f"{'downwards' if sloped.kind == 'imag' else 'upwards'}.{height * (curve.shape == 'line')} "
        f"For a bend the other way, try {other}."
    )


def _limit_notes(fit: Fit) -> Iterable[str]:
    edges, labels = fit.solution.edges, axis_labels(fit)
    if edges.parabolic:
        yield (
            "Limit: the curve is a quadratic, which the root tends to as its own parameters "
            f"diverge. {_ORDINARY}"
        )
    if edges.straightened:
        names = [labels[axis] for axis in edges.straightened]
        imaginary = [name for name in names if name.startswith("imag")]
        swapped = joined("real" + name[4:] for name in imaginary) if imaginary else "imag()"
        yield (
            "Limit: the data are straight or curve the other way along "
            f"{joined(imaginary or names)}, so the slopes of {joined(names)} tend to 0 as "
            f"intercepts diverge; try {swapped}, or a plain covariate."
        )
    if edges.aligned:
        yield (
            f"Limit: {joined(labels[axis] for axis in edges.aligned)} merge into fewer directions "
            "as their intercepts diverge; try putting their variables on one axis, or fix corr."
        )
    if edges.cancelling:
        outside = fit.solution.diverging[fit.model.specification.spans[-1]].any()
        parts = [labels[axis] for axis in edges.cancelling] + ["terms outside the root"] * bool(
            outside
        )
        yield (
            f"Limit: {joined(parts)} grow without end and cancel along what they share; try "
            "keeping each variable in one place."
        )


def _vanished_notes(fit: Fit) -> Iterable[str]:
    labels = axis_labels(fit)
    for axis in fit.solution.edges.vanished:
        if fit.model.layout.axes[axis].columns:
            yield f"Boundary: the slopes of {labels[axis]} are 0; try the other kind of axis."
        else:
            yield (
                f"Boundary: the constant axis {labels[axis]} is 0, so the fit is the same without "
                "it. That is an ordinary result."
            )


def _constraint_notes(fit: Fit) -> Iterable[str]:
    edges, labels = fit.solution.edges, axis_labels(fit)
    if edges.collapsed:
        yield (
            f"Boundary: {joined(labels[axis] for axis in edges.collapsed)} are perfectly "
            "correlated; try putting their variables on one axis, or among the covariates."
        )
    if edges.n_on_wall and _has_intercept(fit) and not fit.predictor.basis.structure.mixed:
        yield f"The vertex lies on {edges.n_on_wall:,} of the rows."
    elif edges.n_on_wall:
        advice = "an outer intercept (+ 1), or a transformed outcome"
        if _has_intercept(fit):
            advice = "a cap, which has only imag() axes and never ends, or transformed variables"
        yield (
            f"Boundary: the root is 0 at {edges.n_on_wall:,} of the rows, "
            f"and the parameters' standard errors take that as given; try {advice}."
        )
    if edges.n_at_bounds:
        yield (
            f"Boundary: the mean is at the end of its range at {edges.n_at_bounds:,} of the rows, "
            "and standard errors take that as given; try the family's default link."
        )
    if edges.bend_limited:
        yield (
            "Boundary: the bend is held where 5% of the rows lie beyond it, as further out it "
            "would follow only a few extreme rows."
        )
    if edges.symmetric:
        yield (
            "Boundary: the curve is symmetric. With its vertex among the outer 5% of the rows or "
            "past them, that fits better than any lopsided curve that bends further in."
        )
    if edges.separated:
        yield (
            f"Separation: {_listed([fit.model.names[p] for p in edges.separated])} can grow "
            "without end, as some rows' outcomes are predicted perfectly. There is no finite "
            "estimate, and the equation holds a stand-in; merge or drop rare levels, or leave out "
            "the term."
        )


def optimum_note(fit: Fit) -> str:
    evidence = fit.solution.evidence
    if fit.solution.edges.separated:
        return "none (separation)"
    if not evidence.converged:
        return "not reached"
    starts = f"{evidence.n_agreeing} of {evidence.n_starts} starts"
    return "proved global" if evidence.proved else starts


def _method_notes(fit: Fit) -> Iterable[str]:
    model, own, effects = fit.model, fit.errors, fit.off_edges.errors
    if own.group_df is not None and own.use_t:
        given = "the survey's strata and PSUs" if own.kind == "survey" else "the clusters"
        yield f"Tests and intervals use {fit.df_tests:.4g} degrees of freedom, given {given}."
    if not any(axis.columns for axis in model.layout.axes) or fit.exact:
        return
    kind = "Wald's" if len(curve_positions(fit)) > MOST_PROFILED else "from the profile likelihood"
    uneven = " They allow for uneven noise." * (effects.kind != own.kind)
    yield (
        f"The intervals of the root's parameters are {kind}, and a slope's p-value is never below "
        f"that of the test that its axis matters, so neither follows from std err.{uneven} "
        f"Errors of curves, contrasts and marginal effects: {covariance.describe(effects)}."
    )
    variables = [name for axis in model.layout.axes for t in axis.terms for name in t.variables]
    numbers = [name for name in variables if model.encoder.variables[name].levels is None]
    if numbers:
        yield (
            f"fit.report({numbers[0]!r}) gives the tests of association, non-linearity and shape, "
            "the turning point, and a table against a reference value."
        )


def notes(
    coefficients: Coefficients,
    statistics: SummaryStatistics,
    curve: LimitCurve | None,
    folded: list[str],
) -> list[str]:
    fit = coefficients.fit
    model, solution, totals = fit.model, fit.solution, fit.model.totals
    marked = [
        n for n, mark in zip(model.names, solution.marks, strict=True) if mark == UNIDENTIFIED
    ]
    left_out = {
        "with missing values": totals.n_missing,
        "outside the subset": totals.n_excluded,
        "with a weight of 0": totals.n_zero_weight,
    }
    counts = [f"{count:,} {why}" for why, count in left_out.items() if count]
    evidence = solution.evidence
    too_few = "there are too few rows or clusters for so many parameters"
    candidates = [
        fit.exact and "Exact fit: the residuals are 0 to rounding, so there is nothing to test.",
        not (evidence.converged or solution.edges.separated)
        and "Not converged: these estimates are not the optimum.",
        _status(fit, curve),
        marked and f"Not identified, as other values fit equally well: {_listed(marked)}.",
        not fit.exact
        and np.isnan(coefficients.pvalues()[fit.regular]).any()
        and f"A -- marks what cannot be estimated, as {too_few}.",
        not fit.exact
        and fit.df_model
        and np.isnan(statistics.f_pvalue)
        and f"The overall test is left out, as {too_few}.",
        folded and f"Folded to one line: {joined(folded)}. summary_frame() has every row.",
        counts and f"Rows dropped: {', '.join(counts)}.",
        model.weight_kind == "sampling" and "Sampling weights give no likelihood, AIC or BIC.",
        model.specification.free_level and "The equation's hazard ratio is to the average row.",
        fit.n_compared > 1
        and f"This model was selected from {fit.n_compared:,} on the same data, so its p-values "
        "and intervals are optimistic.",
        evidence.converged
        and not evidence.proved
        and "The optimum was searched for, not proved: "
        f"{evidence.n_agreeing} of {evidence.n_starts} starts agreed.",
        *_method_notes(fit),
    ]
    return [text for text in candidates if text and isinstance(text, str)]
