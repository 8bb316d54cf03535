"""Split a formula into its outcome, axes and covariates. No data are needed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Literal

from patsy import Origin, PatsyError
from patsy.desc import IntermediateExpr
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula
from patsy.tokens import python_tokenize

from mdstats.design.expansion import expand
from mdstats.design.expression import QUOTE_HINT, Expression, read_expression
from mdstats.design.limits import MAX_AXES, MAX_FORMULA_LENGTH, MAX_NESTING
from mdstats.errors import FormulaError

# Each term is the names of the factors that it multiplies.
Terms = tuple[tuple[str, ...], ...]

_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_AXIS_SPELLINGS = {"real": "real", "imag": "imag", "imaginary": "imag"}


@dataclass(frozen=True)
class ParsedAxis:
    """One axis. ``source`` is the text between its brackets."""

    kind: Literal["real", "imag"]
    source: str
    intercept: bool
    terms: Terms


@dataclass(frozen=True)
class ParsedFormula:
    """A formula's parts. Real axes come first; ``terms`` and ``intercept`` are outside any axis."""

    text: str
    outcome: str
    axes: tuple[ParsedAxis, ...]
    terms: Terms
    intercept: bool
    expressions: dict[str, Expression]

    @property
    def covariates(self) -> tuple[str, ...]:
        """The source of each term outside the axes, expanded: ``a*b`` gives a, b and a:b."""
        return tuple(":".join(term) for term in self.terms)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The names of the factors on the right-hand side, axes first."""
        blocks = [*(axis.terms for axis in self.axes), self.terms]
        return tuple(dict.fromkeys(name for terms in blocks for term in terms for name in term))


def parse(formula: str) -> ParsedFormula:
    """Parse ``formula``, or raise a `FormulaError` that points at the fault."""
    if not isinstance(formula, str):
        raise FormulaError(
            f'the formula must be text such as "y ~ real(x)", not a {type(formula).__name__}'
        )
    if len(formula) > MAX_FORMULA_LENGTH:
        raise FormulaError(
            f"the formula has {len(formula):,} characters and the limit is "
            f"{MAX_FORMULA_LENGTH:,}; use fewer terms or shorter names"
        )
    return _parse(formula)


@lru_cache(maxsize=512)
def _parse(formula: str) -> ParsedFormula:
    text = re.sub(r"[\r\n\f\v]", " ", formula).strip()
    expressions: dict[str, Expression] = {}
    with _pointing_into(text, 0):
        left, right = _sides(text)
        outcome = _outcome(left, text, expressions)
        leaves = _axis_leaves(right)
        outer = expand(right, skip=leaves)
    axes = [_axis(leaf.token.origin, text, expressions) for leaf in leaves]
    axes.sort(key=lambda axis: axis.kind == "imag")
    if axes and axes[0].kind == "imag":
        raise FormulaError(
            "imaginary axes alone leave a negative number under the root; "
            "add a real axis, such as real(1)",
            leaves[0],
        )
    intercept = outer.intercept if axes else not outer.intercept_removed
    if not (axes or outer.terms or intercept):
        raise FormulaError("the model has no terms; add one, or 1 for an intercept", right)
    terms = _terms(outer, text, 0, expressions)
    return ParsedFormula(text, outcome, tuple(axes), terms, intercept, expressions)


@contextmanager
def _pointing_into(text: str, offset: int) -> Iterator[None]:
    """Re-raise errors about the part of ``text`` from ``offset`` with a caret in the whole."""
    try:
        yield
    except PatsyError as error:
        origin = error.origin and _shifted(error.origin, text, offset)
        raise FormulaError(_with_remedy(error), origin) from None


def _shifted(origin: Origin, text: str, offset: int) -> Origin:
    return Origin(text, origin.start + offset, origin.end + offset)


def _with_remedy(error: PatsyError) -> str:
    if error.message.startswith("expected an operator, not '^"):
        return "^ is not a power in Python; write (a + b)**2 to cross terms, or I(x**2)"
    if error.message.startswith(("error tokenizing", "comments are not")):
        return f"{error.message}; {QUOTE_HINT}"
    if error.message.startswith("numbers besides"):
        return f"{error.message}; put arithmetic inside I(), as in I(2 * x)"
    return error.message


def _tokens(code: str) -> list[tuple[str, Origin]]:
    try:
        return [(token, origin) for _, token, origin in python_tokenize(code)]
    except (AssertionError, SyntaxError, UnicodeError):
        # patsy asserts that Python's tokenizer fails in one of two ways, and it has more.
        raise FormulaError(f"cannot read the formula; {QUOTE_HINT}") from None


def _depths(tokens: list[tuple[str, Origin]]) -> list[int]:
    return list(accumulate(_BRACKETS.get(token, 0) for token, _ in tokens))


def _sides(text: str) -> tuple[ParseNode, ParseNode]:
    tokens = _tokens(text)
    if max(_depths(tokens), default=0) > MAX_NESTING:
        raise FormulaError(f"brackets are nested over {MAX_NESTING} deep; simplify the formula")
    sides = parse_formula(text).args if tokens else []
    if len(sides) != 2:
        raise FormulaError(
            'the formula needs an outcome, then ~, then terms, as in "y ~ real(x)"',
            Origin(text, 0, len(text)),
        )
    return sides[0], sides[1]


def _leaves(tree: ParseNode) -> Iterator[tuple[ParseNode, bool]]:
    """Each piece of Python code from left to right, and whether it is simply added."""
    pending = [(tree, True)]
    while pending:
        node, added = pending.pop()
        if node.type == "~":
            raise FormulaError("~ can be used only once, after the outcome", node.token)
        if node.type == "PYTHON_EXPR":
            yield node, added
        for position, argument in reversed(list(enumerate(node.args))):
            is_minuend = node.type == "-" and position == 0 and len(node.args) == 2
            pending.append((argument, added and (node.type == "+" or is_minuend)))


def _axis_calls(leaf: ParseNode) -> list[int]:
    """The positions, among a leaf's tokens, at which an axis is opened."""
    words = ["", *(token for token, _ in _tokens(leaf.token.extra)), ""]
    calls = []
    for position, (before, word, after) in enumerate(
        zip(words, words[1:], words[2:], strict=False)
    ):
        kind = _AXIS_SPELLINGS.get(word.lower())
        if kind and before != "." and after == "(":
            if word != kind:
                raise FormulaError(f"{word}() is not an axis; write {kind}()", leaf)
            calls.append(position)
    return calls


def _outcome(left: ParseNode, text: str, expressions: dict[str, Expression]) -> str:
    for leaf, _ in _leaves(left):
        if _axis_calls(leaf):
            raise FormulaError("an axis cannot be the outcome; move it to the right of ~", leaf)
    if left.type != "PYTHON_EXPR":
        raise FormulaError(
            "the outcome must be one column; put arithmetic inside I(), as in I(a - b), "
            f"and note that {QUOTE_HINT}",
            left,
        )
    return _terms(expand(left), text, 0, expressions)[0][0]


def _axis_leaves(right: ParseNode) -> list[ParseNode]:
    axes = []
    for leaf, added in _leaves(right):
        if calls := _axis_calls(leaf):
            _check_axis(leaf, calls, added)
            axes.append(leaf)
    if len(axes) > MAX_AXES:
        raise FormulaError(
            f"the formula has {len(axes)} axes and the limit is {MAX_AXES}; "
            "put several variables on one axis, or make some covariates",
            axes[MAX_AXES],
        )
    return axes


def _check_axis(leaf: ParseNode, calls: list[int], added: bool) -> None:
    tokens = _tokens(leaf.token.extra)
    depths = _depths(tokens)
    if calls[0] != 0 or 0 in depths[1:-1]:
        problem = "an axis cannot be part of an expression; transform inside it: real(np.log(x))"
    elif len(calls) > 1:
        problem = "an axis cannot hold another axis; add them side by side: real(a) + imag(b)"
    elif not added:
        problem = "an axis can only be added with +; write real(a * b) to cross, imag() to subtract"
    elif len(tokens) == 3:
        problem = "this axis is empty; give it a term, or 1 for a constant axis"
    elif (",", 1) in zip((token for token, _ in tokens), depths, strict=True):
        problem = "the terms of an axis are joined by +, not by commas: real(a + b)"
    else:
        return
    raise FormulaError(problem, leaf)


def _axis(origin: Origin, text: str, expressions: dict[str, Expression]) -> ParsedAxis:
    inside = text[text.index("(", origin.start) + 1 : origin.end - 1]
    source = inside.strip()
    offset = origin.end - 1 - len(inside.lstrip())
    with _pointing_into(text, offset):
        tree = parse_formula(source)
        if tree.token is not None or any(node.type == "~" for node in tree.args):
            raise FormulaError("~ can be used only once, after the outcome", tree.token)
        value = expand(tree.args[0])
    if value.intercept_removed and not value.terms:
        raise FormulaError("this axis is empty; give it a term, or 1 for a constant axis", origin)
    terms = _terms(value, text, offset, expressions)
    is_real = text.startswith("real", origin.start)
    return ParsedAxis("real" if is_real else "imag", source, not value.intercept_removed, terms)


def _terms(
    value: IntermediateExpr, text: str, offset: int, expressions: dict[str, Expression]
) -> Terms:
    """Name the terms of ``value``, and add their factors to ``expressions``."""
    for term in value.terms:
        for factor in term.factors:
            if factor.code not in expressions:
                origin = _shifted(factor.origin, text, offset)
                if factor.code == "Intercept":
                    message = 'this column is named like the intercept; write Q("Intercept")'
                    raise FormulaError(message, origin)
                expressions[factor.code] = read_expression(factor.code, origin)
    return tuple(tuple(factor.code for factor in term.factors) for term in value.terms)
