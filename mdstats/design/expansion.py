"""Expand ``a*b`` and the like into terms, by patsy's rules but within the limits.

patsy's evaluator recurses once per ``+`` and builds a product before anyone can see its size. So
the tree is walked here, and patsy is handed one operator at a time with its operands worked out.
"""

from collections.abc import Collection
from math import comb

from patsy import Term
from patsy.desc import Evaluator, IntermediateExpr
from patsy.infix_parser import ParseNode

from mdstats.design.size_limits import MAX_COLUMNS, MAX_NESTING
from mdstats.errors import FormulaError

# Each level of brackets can hold one operator of each of the four precedences.
_MAX_DEPTH = 4 * MAX_NESTING
# Factors handled in all, which bounds the time of formulas whose terms mostly cancel.
_MAX_WORK = 300_000
_NUMBERS = ("ZERO", "ONE", "NUMBER")


def expand(tree: ParseNode, skip: Collection[ParseNode] = ()) -> IntermediateExpr:
    """The terms of one side of a formula, leaving out the leaves in ``skip``."""
    return _Expander(skip).expand(tree, depth=0)


class _Expander:
    def __init__(self, skip: Collection[ParseNode]) -> None:
        self._skip = skip
        self._work = 0
        self._patsy = Evaluator()
        self._patsy.add_op("VALUE", 0, lambda _, node: node.token)

    def expand(self, node: ParseNode, depth: int) -> IntermediateExpr:
        if depth > _MAX_DEPTH:
            raise FormulaError(f"operators are nested over {MAX_NESTING} deep; simplify", node)
        chain = []
        while len(node.args) == 2:
            chain.append(node)
            node = node.args[0]
        value = self._operand(node, depth)
        # A run of additions is made in one step, as one at a time takes quadratic time.
        added: list[Term] = []
        for operator in reversed(chain):
            right = self._argument(operator.args[1], depth)
            if operator.type == "+" and right.type == "VALUE" and not right.token.intercept:
                added += right.token.terms
                _check_count(len(added), operator)
            else:
                value = self._apply(operator, self._add(value, added, operator), right)
                added = []
        return self._add(value, added, chain[0]) if chain else value

    def _operand(self, node: ParseNode, depth: int) -> IntermediateExpr:
        if node in self._skip:
            return _plain([])
        if node.type == "PYTHON_EXPR" and node.token.extra.startswith(" "):
            # patsy pads an operator with spaces, and then trips over the indentation.
            raise FormulaError("a term cannot start with an operator; join terms with +", node)
        arguments = [self._argument(argument, depth) for argument in node.args]
        return self._patsy.eval(ParseNode(node.type, node.token, arguments, node.origin))

    def _argument(self, node: ParseNode, depth: int) -> ParseNode:
        # patsy's operators look at numbers as they were written.
        return node if node.type in _NUMBERS else _solved(self.expand(node, depth + 1), node)

    def _add(self, left: IntermediateExpr, terms: list[Term], at: ParseNode) -> IntermediateExpr:
        if not terms:
            return left
        operator = ParseNode("+", at.token, [], at.origin)
        return self._apply(operator, left, _solved(_plain(terms), at))

    def _apply(self, node: ParseNode, left: IntermediateExpr, right: ParseNode) -> IntermediateExpr:
        right_terms = right.token.terms if right.type == "VALUE" else ()
        if node.type == "**":
            _check_power(node, left.terms)
        elif node.type in ("*", ":"):
            products = len(left.terms) * len(right_terms)
            _check_count(min(products, _distinct_products(left.terms + right_terms)), node)
        self._spend(node, left.terms, right_terms)
        arguments = [_solved(left, node), right]
        value = self._patsy.eval(ParseNode(node.type, node.token, arguments, node.origin))
        _check_count(len(value.terms), node)
        return value

    def _spend(self, node: ParseNode, left: tuple[Term, ...], right: tuple[Term, ...]) -> None:
        self._work += _size(left) + _size(right)
        if node.type == "-":
            self._work += len(left) * len(right)
        elif node.type != "+":
            self._work += _size(left) * len(right) + _size(right) * len(left)
        if self._work > _MAX_WORK:
            raise FormulaError("the formula is too large to expand; list the terms you need", node)


def _plain(terms: list[Term]) -> IntermediateExpr:
    return IntermediateExpr(False, None, False, terms)


def _solved(value: IntermediateExpr, node: ParseNode) -> ParseNode:
    return ParseNode("VALUE", value, [], node.origin)


def _size(terms: tuple[Term, ...]) -> int:
    return sum(len(term.factors) for term in terms)


def _distinct_products(terms: tuple[Term, ...]) -> int:
    return 2 ** len({factor for term in terms for factor in term.factors}) - 1


def _check_power(node: ParseNode, terms: tuple[Term, ...]) -> None:
    exponent = node.args[1].origin.relevant_code()
    if len(terms) == 1:
        power = f"{node.args[0].origin.relevant_code()}**{exponent}"
        raise FormulaError(
            f"in a formula ** crosses terms, and leaves a lone term as it is; write I({power}) "
            "for a power",
            node,
        )
    if node.args[1].type == "NUMBER":
        order = int(min(len(terms), MAX_NESTING, float(node.args[1].token.extra)))
        count = sum(comb(len(terms), size) for size in range(1, order + 1))
        _check_count(min(count, _distinct_products(terms)), node)


def _check_count(count: int, node: ParseNode) -> None:
    if count > MAX_COLUMNS:
        raise FormulaError(
            f"this expands to more than {MAX_COLUMNS:,} terms, the limit on columns; "
            "use fewer terms or interactions of a lower order",
            node,
        )
