"""Plain sentences on what kind of answer a fit is, and what to try next."""

from collections.abc import Iterable

from mdstats.design import parse
from mdstats.fit.fitted import Fit
from mdstats.predictor.edges import UNIDENTIFIED


def _joined(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def axis_labels(fit: Fit) -> list[str]:
    return [f"{axis.kind}({axis.source})" for axis in parse(fit.model.encoder.formula).axes]


def status_note(fit: Fit) -> str:
    """What happened at a limit or on a boundary; empty for an interior fit."""
    return " ".join([*_limit_notes(fit), *_boundary_notes(fit)])


def _limit_notes(fit: Fit) -> Iterable[str]:
    edges, labels = fit.solution.edges, axis_labels(fit)
    if edges.parabolic:
        yield (
            "Limit: the curve becomes a parabola as the outer intercept diverges; try a quadratic "
            "in OLS, or drop the outer 1."
        )
    if edges.straightened:
        names = [labels[axis] for axis in edges.straightened]
        imaginary = [name for name in names if name.startswith("imag")]
        swapped = _joined("real" + name[4:] for name in imaginary) if imaginary else "imag()"
        yield (
            "Limit: the data are straight or curve the other way along "
            f"{_joined(imaginary or names)}, so the slopes of {_joined(names)} tend to 0 as "
            f"intercepts diverge; try {swapped}, or a plain covariate."
        )
    if edges.aligned:
        yield (
            f"Limit: {_joined(labels[axis] for axis in edges.aligned)} merge into fewer directions "
            "as their intercepts diverge; try putting their variables on one axis, or fix corr."
        )
    if edges.cancelling:
        yield (
            f"Limit: {_joined(labels[axis] for axis in edges.cancelling)} grow without end and "
            "cancel along what they share; try keeping each variable on one axis."
        )


def _boundary_notes(fit: Fit) -> Iterable[str]:
    edges, labels, axes = fit.solution.edges, axis_labels(fit), fit.model.layout.axes
    if edges.collapsed:
        yield (
            f"Boundary: {_joined(labels[axis] for axis in edges.collapsed)} are perfectly "
            "correlated; try putting their variables on one axis, or OLS."
        )
    for axis in edges.vanished:
        if axes[axis].columns:
            yield f"Boundary: the slopes of {labels[axis]} are 0; try the other kind of axis."
        else:
            yield (
                f"Boundary: the constant axis {labels[axis]} is 0, so the fit is the same without "
                "it; drop it, or try the other kind of axis."
            )
    if edges.n_on_wall:
        yield (
            f"Boundary: the root is 0 at {edges.n_on_wall:,} of the rows, and standard errors take "
            "that as given; try an outer intercept (+ 1), or a transformed outcome."
        )


def optimum_note(fit: Fit) -> str:
    evidence = fit.solution.evidence
    if not evidence.converged:
        return "not reached"
    return (
        "proved global"
        if evidence.proved
        else f"{evidence.n_agreeing} of {evidence.n_starts} starts"
    )


def notes(fit: Fit) -> list[str]:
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
    sloped = any(axis.columns for axis in model.layout.axes) and not fit.exact
    searched = solution.evidence.converged and not solution.evidence.proved
    candidates = [
        (fit.exact, "Exact fit: the residuals are 0 to rounding, so there is nothing to test."),
        (not solution.evidence.converged, "Not converged: these estimates are not the optimum."),
        (True, status_note(fit)),
        (marked, f"Not identified, as other values fit equally well: {', '.join(marked)}."),
        (
            fit.errors.group_df is not None and fit.errors.use_t,
            f"Tests and intervals use {fit.df_tests:.4g} degrees of freedom, given the clusters.",
        ),
        (counts, f"Rows dropped: {', '.join(counts)}."),
        (model.weight_kind == "sampling", "Sampling weights give no likelihood, AIC or BIC."),
        (
            fit.n_compared > 1,
            f"This model was selected from {fit.n_compared:,} on the same data, so its p-values "
            "and intervals are optimistic.",
        ),
        (searched, "The optimum was searched for, not proved; see above how many starts agreed."),
        (
            sloped,
            "A slope's t test does not show whether its axis matters at all: use "
            "wald_test_terms() for that, and shape_test() before claiming a U.",
        ),
    ]
    return [text for applies, text in candidates if applies and text]
