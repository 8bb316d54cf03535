"""Split a formula into its outcome, axes and covariates. No data are needed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import Literal

from patsy import Origin, PatsyError
from patsy.desc import IntermediateExpr
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula
from patsy.tokens import python_tokenize

from mdstats.design.expansion import expand
from mdstats.design.expression import QUOTE_HINT, Expression, read_expression
from mdstats.design.size_limits import MAX_AXES, MAX_FORMULA_LENGTH, MAX_NESTING
from mdstats.errors import FormulaError

# Each term is the names of the factors that it multiplies.
Terms = tuple[tuple[str, ...], ...]
# When there is an outer intercept. "written": beside axes, only if the formula has a 1. "usual":
# unless it is removed. "absorbed": never, but factors are coded as if there were one.
InterceptRule = Literal["written", "usual", "absorbed"]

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
    outcomes: tuple[str, ...]
    axes: tuple[ParsedAxis, ...]
    terms: Terms
    intercept: bool
    intercept_rule: InterceptRule
    expressions: dict[str, Expression]

    @property
    def outcome(self) -> str:
        return " + ".join(self.outcomes)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The source of each term outside the axes, expanded: ``a*b`` gives a, b and a:b."""
        return tuple(":".join(term) for term in self.terms)

    @cached_property
    def on_axes(self) -> tuple[str, ...]:
        """The names of the factors inside axes."""
        return tuple(name for axis in self.axes for term in axis.terms for name in term)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The names of the factors on the right-hand side, axes first."""
        return tuple(dict.fromkeys(chain(self.on_axes, *self.terms)))


def parse(
    formula: str, intercept: InterceptRule = "written", paired_outcome: bool = False
) -> ParsedFormula:
    """Parse ``formula``, or raise a `FormulaError` that points at the fault.

    With ``paired_outcome`` the outcome may be ``successes + failures``.
    """
    if not isinstance(formula, str):
        raise FormulaError(
            f'the formula must be text such as "y ~ real(x)", not a {type(formula).__name__}'
        )
    if len(formula) > MAX_FORMULA_LENGTH:
        raise FormulaError(
            f"the formula has {len(formula):,} characters and the limit is "
            f"{MAX_FORMULA_LENGTH:,}; use fewer terms or shorter names"
        )
    return _parse(formula, intercept, paired_outcome)


@lru_cache(maxsize=512)
def _parse(formula: str, rule: InterceptRule, paired: bool) -> ParsedFormula:
    text = re.sub(r"[\r\n\f\v]", " ", formula).strip()
    expressions: dict[str, Expression] = {}
    with _pointing_into(text, 0):
        left, right = _sides(text)
        outcomes = _outcomes(left, text, expressions, paired)
        leaves = _axis_leaves(right)
        outer = expand(right, skip=leaves)
    axes = [_axis(leaf.token.origin, text, expressions) for leaf in leaves]
    axes.sort(key=lambda axis: axis.kind == "imag")
    intercept = outer.intercept if axes and rule == "written" else not outer.intercept_removed
    has_level = intercept or rule == "absorbed"
    if axes and axes[0].kind == "imag" and not has_level:
        raise FormulaError(
            "imaginary axes alone need something to be subtracted from; write 1 + for an "
            "intercept outside the root, or add a real axis, such as real(1)",
            leaves[0],
        )
    if not (axes or outer.terms or has_level):
        raise FormulaError("the model has no terms; add one, or 1 for an intercept", right)
    terms = _terms(outer, text, 0, expressions)
    intercept = intercept and rule != "absorbed"
    return ParsedFormula(text, outcomes, tuple(axes), terms, intercept, rule, expressions)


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
    except AssertionError, SyntaxError, UnicodeError:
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


def _outcomes(
    left: ParseNode, text: str, expressions: dict[str, Expression], paired: bool
) -> tuple[str, ...]:
    for leaf, _ in _leaves(left):
        if _axis_calls(leaf):
            raise FormulaError("an axis cannot be the outcome; move it to the right of ~", leaf)
        _refuse_r_outcome(leaf)
    is_pair = paired and left.type == "+" and len(left.args) == 2
    parts = left.args if is_pair else [left]
    if any(part.type != "PYTHON_EXPR" for part in parts):
        raise FormulaError(
            f"the outcome must be one column{', or successes + failures' * paired}; put "
            f"arithmetic inside I(), as in I(a - b), and note that {QUOTE_HINT}",
            left,
        )
    return tuple(_terms(expand(part), text, 0, expressions)[0][0] for part in parts)


def _refuse_r_outcome(leaf: ParseNode) -> None:
    call = re.fullmatch(r"(cbind|Surv)\((.*)\)", leaf.token.extra)
    if call is None:
        return
    parts = [re.sub(r"^\w+=(?!=)", "", part.strip()) for part in call[2].split(",")]
    if call[1] == "cbind":
        pair = parts if len(parts) == 2 else ["successes", "failures"]
        left = " + ".join(part if part.isidentifier() else f"I({part})" for part in pair)
        remedy = f'for binomial counts write md.glm("{left} ~ ...", df, family="binomial")'
    else:
        is_plain = len(parts) in (2, 3) and all(part.isidentifier() for part in parts)
        *entry, time, status = parts if is_plain else ["time", "status"]
        keywords = f'status="{status}"' + "".join(f', entry="{name}"' for name in entry)
        remedy = f'write md.phreg("{time} ~ ...", df, {keywords})'
    raise FormulaError(f"{call[1]}() is R's; {remedy}", leaf)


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
