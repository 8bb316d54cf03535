"""The summary's tables of estimates: the parameters, the limiting curve's own, and ratios."""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mdstats.fit.fitted import Fit
from mdstats.inference.coefficients import Coefficients
from mdstats.inference.limit_curve import LimitCurve, curve_params
from mdstats.inference.profile import curve_positions
from mdstats.predictor.edges import ESTIMATED, UNIDENTIFIED
from mdstats.report.equation import tidied
from mdstats.report.formats import TextTable, number
from mdstats.report.notes import axis_labels

MOST_LEVELS = 20  # a term with more columns is folded to one line
_MOST_PRODUCTS = 28  # those of six columns and the constant


def coefficient_frame(coefficients: Coefficients, alpha: float) -> pd.DataFrame:
    """``coef`` is what a parameter tends to at a limit, and NaN where it is not identified."""
    fit, intervals = coefficients.fit, coefficients.intervals(alpha)
    marks = np.array(fit.solution.marks)
    coef = np.where(marks == UNIDENTIFIED, np.nan, fit.solution.limiting_params)
    letter = "t" if fit.errors.use_t else "z"
    columns = {
        "coef": coef,
        "std err": fit.bse,
        letter: fit.tvalues,
        f"P>|{letter}|": coefficients.pvalues(),
        "ci_lower": intervals[:, 0],
        "ci_upper": intervals[:, 1],
        "status": marks.tolist(),
    }
    return pd.DataFrame(columns, index=fit.model.names)


def _ratio_positions(fit: Fit) -> list[int]:
    """Of the estimated covariates that are no part of the curve."""
    span = fit.model.specification.spans[-1]
    positions = np.arange(span.start + fit.model.layout.covariates.intercept, span.stop)
    return [int(p) for p in np.setdiff1d(positions, curve_positions(fit)) if fit.regular[p]]


def ratio_frame(fit: Fit, frame: pd.DataFrame) -> pd.DataFrame:
    """From the coefficient ``frame``."""
    if (name := fit.model.link.ratio_name) is None:
        raise ValueError(
            f"the {fit.model.family_kind.link} link gives no ratios; read the coefficients from "
            "summary_frame(), or use contrast()"
        )
    with np.errstate(over="ignore"):
        ratios = np.exp(frame.iloc[_ratio_positions(fit)][["coef", "ci_lower", "ci_upper"]])
    return pd.DataFrame(ratios).rename(columns={"coef": name})


def long_terms(fit: Fit) -> dict[str, range]:
    """The terms to fold, with their parameters' positions."""
    spans, found = fit.model.specification.spans, {}
    for block, span in zip(fit.model.layout.blocks, [*spans[:-2], spans[-1]], strict=True):
        first, prefix = span.start + block.intercept, f"{block.name}." * (block.kind != "covariate")
        for term in block.terms:
            if term.stop - term.start > MOST_LEVELS:
                found[prefix + term.name] = range(first + term.start, first + term.stop)
    return found


def interval_headers(alpha: float) -> list[str]:
    return [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]


def estimate_tables(
    fit: Fit, frame: pd.DataFrame, curve: LimitCurve | None, alpha: float
) -> Iterator[TextTable]:
    ends, folded = interval_headers(alpha), long_terms(fit)
    yield TextTable(["", *frame.columns[:4], *ends], list(_coefficient_rows(fit, frame, folded)))
    if curve is not None and curve.terms:
        title = {"root": "under the root", "flat": "flat line"}.get(curve.shape, curve.shape)
        title += f" in {curve.column}" if curve.column else ""
        if len(curve.terms) > _MOST_PRODUCTS:
            rows = [[f"{len(curve.terms)} terms: see curve_params", "", "", "", ""]]
        else:
            rows = _rows(curve_params(fit, curve, alpha))
            rows = [[*row[:2], "exact", "", ""] for row in rows] if fit.exact else rows
        yield TextTable([title, "coef", "std err", *ends], rows)
    yield from ratio_table(fit, frame, alpha)


def ratio_table(fit: Fit, frame: pd.DataFrame, alpha: float) -> Iterator[TextTable]:
    """The ratios of the terms that are not folded, if there are any."""
    if fit.model.link.ratio_name:
        hidden = [frame.index[p] for positions in long_terms(fit).values() for p in positions]
        ratios = ratio_frame(fit, frame).drop(hidden, errors="ignore")
        if len(ratios):
            yield TextTable(["", ratios.columns[0], *interval_headers(alpha)], _rows(ratios))


def _rows(frame: pd.DataFrame) -> list[list[str]]:
    return [[str(name), *map(number, values)] for name, *values in frame.itertuples()]


def _coefficient_rows(
    fit: Fit, frame: pd.DataFrame, folded: dict[str, range]
) -> Iterator[Sequence[str]]:
    titles = [*axis_labels(fit), "correlations", "outside the root"]
    hidden = {position: name for name, positions in folded.items() for position in positions}
    values, exact = frame.to_numpy(), tidied(fit) + 0.0
    for title, span in zip(titles, fit.model.specification.spans, strict=True):
        if fit.model.layout.axes and span.stop > span.start:
            yield [f"-- {textwrap.shorten(title, 24, placeholder=' ...)')}", *[""] * 6]
        for position in range(span.start, span.stop):
            name, (coef, error, statistic, *tests, mark) = frame.index[position], values[position]
            if term := hidden.get(position):
                if position == folded[term].start:
                    yield [f"{term} ({len(folded[term]):,} columns)", "folded", *[""] * 5]
                continue
            cells = list(map(number, tests, (".3f", None, None), strict=True))
            if mark == UNIDENTIFIED:
                yield [name, "", "not ident.", "", "", "", ""]
            elif mark != ESTIMATED:
                yield [name, number(coef), mark, "", *(c * (c != "--") for c in cells)]
            elif fit.exact:
                yield [name, number(exact[position]), "exact", "", "", "", ""]
            else:
                style = ".3f" if abs(statistic) < 1e4 else ".3g"
                yield [name, number(coef), number(error), number(statistic, style), *cells]
