"""The fitted model written out, as text or LaTeX."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mdstats.families.links import POWERS
from mdstats.fit.fitted import Fit
from mdstats.inference import limit_curve
from mdstats.inference.limit_curve import LimitCurve
from mdstats.report import escape

_Summands = Iterable[tuple[float, str]]
_ROUNDING = 1e-9  # of a parameter's unit, in an exact fit


@dataclass(frozen=True)
class _Notation:
    latex: bool
    digits: int

    def number(self, value: float) -> str:
        text = f"{value:.{self.digits}g}"
        if self.latex and "e" in text:
            mantissa, exponent = text.split("e")
            return rf"{mantissa} \times 10^{{{int(exponent)}}}"
        return text

    def name(self, text: str) -> str:
        return rf"\text{{{escape.latex(text)}}}" if self.latex else text

    def times(self, *factors: str) -> str:
        return (r"\," if self.latex else "*").join(factor for factor in factors if factor)

    def root(self, inside: str) -> str:
        return rf"\sqrt{{{inside}}}" if self.latex else f"sqrt({inside})"

    def call(self, function: str, inside: str) -> str:
        return rf"\operatorname{{{function}}}({inside})" if self.latex else f"{function}({inside})"

    def squared(self, text: str) -> str:
        return f"({text})^2" if self.latex and re.search(r"10\^{-?\d+}$", text) else f"{text}^2"

    def less(self, column: str, centre: float) -> str:
        return self.sum([(1.0, self.name(column)), (-centre, "")])

    def sum(self, terms: _Summands) -> str:
        text = ""
        for value, name in terms:
            size = self.number(abs(value))
            if value:
                part = self.times("" if name and size == "1" else size, name)
                text += f" - {part}" if value < 0 else f" + {part}"
        return ("-" * text.startswith(" -") + text[3:]) or "0"


def equation(
    fit: Fit,
    curve: LimitCurve | None,
    latex: bool,
    digits: int,
    outcome: str | None = None,
    folded: Mapping[str, range] | None = None,
) -> str:
    """``folded`` has the covariates' terms to be named only, with their parameters' positions."""
    notation, layout, params = _Notation(latex, digits), fit.model.layout, tidied(fit)
    covariates, span = layout.covariates, fit.model.specification.spans[-1]
    terms = [(params[span.start], "")] if covariates.intercept else []
    if curve is not None:
        terms = _limiting(fit, curve, notation)
    elif layout.axes:
        if fit.model.specification.free_level:
            terms = [(float(fit.predictor.expansion().level[0]), "")]
        root = notation.root(notation.sum(_squares(fit, params, notation)))
        terms.append((fit.model.specification.root_sign, root))
    hidden = {
        position: name for name, positions in (folded or {}).items() for position in positions
    }
    centred = bool(layout.axes) or fit.model.specification.free_level
    centres = fit.predictor.basis.covariates.centre
    for index, column in enumerate(covariates.columns):
        position = span.start + covariates.intercept + index
        if position in hidden:
            if position - 1 not in hidden or hidden[position - 1] != hidden[position]:
                terms.append((1.0, notation.name(f"[{hidden[position]}]")))
        elif curve is None or column != curve.column:
            name = (
                f"({notation.less(column, centres[index])})" if centred else notation.name(column)
            )
            terms.append((params[position], name))
    terms += [(1.0, text) for text in _offsets(fit, notation)]
    return f"{_left_side(fit, outcome or layout.outcome, notation)} = {notation.sum(terms)}"


def _left_side(fit: Fit, outcome: str, notation: _Notation) -> str:
    kind, name = fit.model.family_kind, notation.name(outcome)
    if fit.model.specification.free_level:
        return notation.call("log", notation.name("hazard ratio"))
    mean = f"P({name})" if kind.name == "binomial" else f"E({name})"
    if kind.link == "identity":
        return mean if kind.name == "binomial" else name
    if power := POWERS.get(kind.link) or kind.options.get("link_power"):
        return mean + (f"^{{{power:g}}}" if notation.latex else f"^({power:g})")
    return notation.call(kind.link, mean)


def _offsets(fit: Fit, notation: _Notation) -> Iterable[str]:
    names = fit.model.extra_names
    if "offset" in names:
        yield notation.name(str(names["offset"] or "offset"))
    if "exposure" in names:
        yield notation.call("log", notation.name(str(names["exposure"] or "exposure")))


def tidied(fit: Fit) -> np.ndarray:
    """The parameters, with 0 for those of an exact fit that are only rounding error."""
    params = fit.solution.params
    return np.where(fit.exact & (np.abs(params) < _ROUNDING * fit.solution.units), 0.0, params)


def _squares(fit: Fit, params: np.ndarray, notation: _Notation) -> _Summands:
    specification = fit.model.specification
    axes = []
    for axis, span in zip(fit.model.layout.axes, specification.spans, strict=False):
        names = [""] * axis.intercept + [notation.name(column) for column in axis.columns]
        text = notation.sum(zip(params[span], names, strict=True))
        axes.append(f"({text})" if axis.columns else text)
    signs = [axis.sign for axis in specification.axes]
    corr = specification.correlations(params)
    terms = [(float(sign), notation.squared(axis)) for sign, axis in zip(signs, axes, strict=True)]
    for a, b in combinations(range(len(axes)), 2):
        terms.append((2 * signs[a] * corr[a, b], notation.times(axes[a], axes[b])))
    return terms


def _limiting(fit: Fit, curve: LimitCurve, notation: _Notation) -> list[tuple[float, str]]:
    if curve.column is None:
        products = []
        for term, columns in curve.products.items():
            names = [notation.name(column) for column in columns]
            square = len(set(columns)) < len(columns)
            products.append(
                (curve.value(term), f"{names[0]}^2" if square else notation.times(*names))
            )
        if curve.shape == "quadratic":
            return products
        root = fit.model.specification.root_sign, notation.root(notation.sum(products))
        return [(curve.value(limit_curve.LEVEL), ""), root]
    is_line = curve.shape in ("line", "flat")
    away = notation.less(curve.column, curve.centre if is_line else curve.value(limit_curve.VERTEX))
    parts = {
        limit_curve.HEIGHT: "",
        limit_curve.SLOPE: f"({away})" if is_line else f"|{away}|",
        limit_curve.LEFT: notation.call("min", f"{away}, 0"),
        limit_curve.RIGHT: notation.call("max", f"{away}, 0"),
        limit_curve.CURVATURE: f"({away})^2",
    }
    return [(curve.value(term), text) for term, text in parts.items()]
