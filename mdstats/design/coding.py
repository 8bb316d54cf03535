"""Turn the factors' values into named columns. patsy chooses the contrasts, names and order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import patsy

from mdstats._typing import Array
from mdstats.design.column import listed
from mdstats.design.factor import Factor, check_computed
from mdstats.design.formula import ParsedFormula, Terms
from mdstats.design.layout import Block, Columns, Kind, Layout, Term
from mdstats.design.serial import copied
from mdstats.design.size_limits import MAX_AXIS_COLUMNS, MAX_COLUMNS
from mdstats.errors import FormulaError


@dataclass(frozen=True)
class Product:
    """A run of columns: the factors multiplied, each with its (columns, levels) contrast if any."""

    start: int
    stop: int
    factors: tuple[tuple[str, Array | None], ...]


@dataclass(frozen=True)
class Coding:
    """A model's layout, and the products that fill each of its blocks."""

    layout: Layout
    products: tuple[tuple[Product, ...], ...]

    def fill(self, values: Mapping[str, np.ndarray], rows: int) -> Columns:
        """New arrays of columns, from each factor's values."""
        columns = self.allocate(rows)
        for block, products in zip(columns, self.products, strict=True):
            for product in products:
                _fill_product(product, values, block[product.start : product.stop])
        return columns

    def allocate(self, rows: int) -> Columns:
        return tuple(np.empty((len(block.columns), rows)) for block in self.layout.blocks)


def code_formula(formula: ParsedFormula, factors: Mapping[str, Factor]) -> Coding:
    """Choose the columns of every block."""
    if not _are_plain(factors.values()):
        fewest = [_fewest_columns(axis.terms, factors) for axis in formula.axes]
        _check_size(formula, factors, sum(fewest), _fewest_columns(formula.terms, factors))
    coded = []
    counts = {"real": 0, "imag": 0}
    for axis in formula.axes:
        counts[axis.kind] += 1
        name = f"{axis.kind}{counts[axis.kind]}"
        coded.append(_code_block(name, axis.kind, axis.intercept, axis.terms, factors))
    axes = tuple(block for block, _ in coded)
    # Beside axes the covariates are centred, which removes a dimension as an intercept does.
    centred = bool(axes) or formula.intercept_rule == "absorbed"
    outer = _code_block(
        "covariates", "covariate", formula.intercept, formula.terms, factors, centred
    )
    _check_size(formula, factors, sum(len(axis.columns) for axis in axes), len(outer[0].columns))
    products = tuple(products for _, products in (*coded, outer))
    return Coding(Layout(formula.outcome, axes, outer[0]), products)


def _are_plain(factors: Iterable[Factor]) -> bool:
    """Whether each is one column of numbers, so that each term is too."""
    return all(factor.levels is None and factor.width == 1 for factor in factors)


def _fewest_columns(terms: Terms, factors: Mapping[str, Factor]) -> int:
    """A lower bound that needs no contrast matrix: a term adds its own columns to a block, and
    the block spans all of the term's cells."""
    added, cells = 0, 0
    for term in terms:
        width = prod(factors[name].width for name in term)
        counts = [len(levels) for name in term if (levels := factors[name].levels)]
        added += width * prod(count - 1 for count in counts)
        cells = max(cells, width * prod(max(count, 2) for count in counts) - 1)
    return max(added, cells)


def _check_size(
    formula: ParsedFormula, factors: Mapping[str, Factor], on_axes: int, outside: int
) -> None:
    terms = [term for axis in formula.axes for term in axis.terms] if on_axes else []
    if on_axes > MAX_AXIS_COLUMNS:
        problem = f"the axes need {on_axes:,} columns or more and the limit is {MAX_AXIS_COLUMNS}"
    elif on_axes + outside > MAX_COLUMNS:
        needed = on_axes + outside
        problem = f"the model needs {needed:,} columns or more and the limit is {MAX_COLUMNS:,}"
        terms += formula.terms
    else:
        return
    widest = max(terms, key=lambda term: _fewest_columns((term,), factors))
    raise FormulaError(
        f"{problem}; use fewer terms or levels (the widest term is {':'.join(widest)})",
        formula.expressions[widest[0]].origin,
    )


def _code_block(
    name: str,
    kind: Kind,
    intercept: bool,
    terms: Terms,
    factors: Mapping[str, Factor],
    centred: bool = False,
) -> tuple[Block, tuple[Product, ...]]:
    if _are_plain(factors[factor] for term in terms for factor in term):
        columns = tuple(":".join(term) for term in terms)
        spans = [(term, start, start + 1) for start, term in enumerate(terms)]
        products = [Product(a, b, tuple((f, None) for f in term)) for term, a, b in spans]
    else:
        columns, spans, products = _ask_patsy(terms, factors, intercept or centred)
    described = tuple(
        Term(":".join(term), start, stop, _variables(term, factors)) for term, start, stop in spans
    )
    return Block(name, kind, intercept, columns, described), tuple(products)


def _variables(term: tuple[str, ...], factors: Mapping[str, Factor]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for name in term for each in factors[name].program.names))


class _Outline:
    """A factor in patsy's protocol that has a shape but no rows, so that coding it is cheap."""

    def __init__(self, factor: Factor) -> None:
        self._factor = factor
        self.origin = factor.program.expression.origin

    def name(self) -> str:
        return self._factor.program.expression.name

    __repr__ = name  # in patsy's messages

    def memorize_passes_needed(self, state: Any, environment: Any) -> int:
        return 0

    def eval(self, state: Any, data: Any) -> Any:
        if self._factor.levels is None:
            return np.empty((0, self._factor.width))
        # A copy, since Poly centres its scores in place.
        return patsy.builtins.C((), copied(self._factor.contrast), self._factor.levels)


def _ask_patsy(
    terms: Terms, factors: Mapping[str, Factor], intercept: bool
) -> tuple[tuple[str, ...], list[tuple[tuple[str, ...], int, int]], list[Product]]:
    outlines = {name: _Outline(factors[name]) for term in terms for name in term}
    termlist = [patsy.Term([outlines[name] for name in term]) for term in terms]
    info = _design_info([patsy.INTERCEPT] * intercept + termlist, factors)
    spans, products, stop = [], [], 0
    for term, subterms in list(info.term_codings.items())[intercept:]:
        first = stop
        for subterm in subterms:
            start, stop = stop, stop + subterm.num_columns
            parts = tuple((f.name(), _contrast(subterm, f, factors)) for f in subterm.factors)
            products.append(Product(start, stop, parts))
        spans.append((tuple(factor.name() for factor in term.factors), first, stop))
    return tuple(info.column_names[intercept:]), spans, products


def _design_info(termlist: list[patsy.Term], factors: Mapping[str, Factor]) -> patsy.DesignInfo:
    try:
        environment = patsy.EvalEnvironment([])
        return patsy.design_matrix_builders([termlist], lambda: iter([{}]), environment)[0]
    except (patsy.PatsyError, AssertionError, AttributeError, LookupError, ValueError) as error:
        names = {factor.name() for term in termlist for factor in term.factors}
        levels = [
            f"{name} has {listed(factors[name].levels or ())}"
            for name in sorted(names)
            if factors[name].levels
        ]
        raise FormulaError(
            f"cannot code the factors ({error}); check each contrast against the levels: "
            + "; ".join(levels)
        ) from error


def _contrast(subterm: Any, outline: _Outline, factors: Mapping[str, Factor]) -> Array | None:
    levels = factors[outline.name()].levels
    if levels is None:
        return None
    matrix = subterm.contrast_matrices[outline].matrix
    if len(matrix) != len(levels) or not np.isfinite(matrix).all():
        raise FormulaError(
            f"the contrast of {outline.name()} needs a row of finite numbers for each of the "
            f"levels {listed(levels)}",
            outline.origin,
        )
    return np.ascontiguousarray(matrix.T, dtype=np.float64)


def _fill_product(product: Product, values: Mapping[str, np.ndarray], out: Array) -> None:
    (name, contrast), *others = product.factors
    if not others:
        if contrast is None:
            out[...] = values[name]
        else:
            contrast.take(values[name], axis=1, out=out, mode="clip")  # "raise" would buffer
        return
    result = _expanded(values[name], contrast)
    with np.errstate(all="ignore"):
        for name, contrast in others:
            # The leftmost factor varies fastest, as in patsy's names.
            crossed = _expanded(values[name], contrast)[:, None] * result
            result = crossed.reshape(-1, out.shape[1])
    check_computed(result, ":".join(name for name, _ in product.factors))
    out[...] = result


def _expanded(values: np.ndarray, contrast: Array | None) -> Array:
    return values if contrast is None else contrast.take(values, axis=1)
