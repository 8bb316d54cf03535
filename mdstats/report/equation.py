"""The fitted mean written out, as text or LaTeX."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np

from mdstats.fit.fitted import Fit
from mdstats.inference.geometry import quadratic_form
from mdstats.report import escape

Terms = Iterable[tuple[float, str]]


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

    def sum(self, terms: Terms) -> str:
        text = ""
        for value, name in terms:
            size = self.number(abs(value))
            if value:
                part = self.times("" if name and size == "1" else size, name)
                text += f" - {part}" if value < 0 else f" + {part}"
        return ("-" * text.startswith(" -") + text[3:]) or "0"


def equation(fit: Fit, latex: bool, digits: int) -> str:
    notation, layout = _Notation(latex, digits), fit.model.layout
    params, edges = _tidied(fit), fit.solution.edges
    outer = params[fit.model.specification.spans[-1]].tolist()
    terms = [(outer.pop(0), "")] if layout.covariates.intercept else []
    if edges.parabolic:
        terms = _parabola(fit, notation)
    elif layout.axes:
        inside = (
            _expanded(fit, notation) if edges.status == "limit" else _squares(fit, params, notation)
        )
        terms.append((1.0, notation.root(notation.sum(inside))))
    names = [notation.name(column) for column in layout.covariates.columns]
    if layout.axes:
        pairs = zip(names, fit.predictor.basis.covariates.centre, strict=True)
        names = [f"({notation.sum([(1.0, name), (-centre, '')])})" for name, centre in pairs]
    terms += zip(outer, names, strict=True)
    return f"{notation.name(layout.outcome)} = {notation.sum(terms)}"


def _tidied(fit: Fit) -> np.ndarray:
    """The parameters, with 0 for those of an exact fit that are only rounding error."""
    params = fit.solution.params
    return (
        np.where(np.abs(params) < 1e-9 * fit.solution.units, 0.0, params) if fit.exact else params
    )


def _squares(fit: Fit, params: np.ndarray, notation: _Notation) -> Terms:
    specification = fit.model.specification
    axes = []
    for axis, span in zip(fit.model.layout.axes, specification.spans, strict=False):
        names = [""] * axis.intercept + [notation.name(column) for column in axis.columns]
        text = notation.sum(zip(params[span], names, strict=True))
        axes.append(f"({text})" if axis.columns else text)
    signs = [axis.sign for axis in specification.axes]
    corr = specification.correlations(params)
    terms = [(float(sign), f"{axis}^2") for sign, axis in zip(signs, axes, strict=True)]
    for a, b in combinations(range(len(axes)), 2):
        terms.append((2 * signs[a] * corr[a, b], notation.times(axes[a], axes[b])))
    return terms


def _expanded(fit: Fit, notation: _Notation) -> list[tuple[float, str]]:
    """``f`` multiplied out, which stays finite at a limit."""
    form = quadratic_form(fit)
    names = ["", *(notation.name(name) for name in form.index[1:])]
    terms = []
    for a, b in combinations_with_replacement(range(len(names)), 2):
        name = f"{names[a]}^2" if a == b != 0 else notation.times(names[a], names[b])
        terms.append((float(form.iat[a, b]) * (1 if a == b else 2), name))
    return terms


def _parabola(fit: Fit, notation: _Notation) -> list[tuple[float, str]]:
    (constant, _), *others = _expanded(fit, notation)
    return [(constant + fit.predictor.expansion().level[0], ""), *others]
