"""The Python code of one factor, such as ``np.log(x)``, and the names that it reads."""

import ast
import json
import keyword
import unicodedata
from dataclasses import dataclass
from typing import Literal

from patsy import Origin

from mdstats.errors import FormulaError

# How a name is used: on its own, as the first argument of C(), called, before a dot, or as a
# setting such as a contrast or knots.
Role = Literal["value", "factor", "function", "owner", "setting"]

QUOTE_HINT = 'a column name with spaces or symbols must be quoted, as in Q("my name")'
_SETTINGS = frozenset({"knots", "levels", "contrast", "scores", "bins", "labels"})
_UNSUPPORTED = (
    ast.Lambda,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
    ast.NamedExpr,
    ast.JoinedStr,
)


@dataclass(frozen=True)
class Reference:
    """One occurrence of a name. ``slot`` stands for it in the code that is evaluated."""

    name: str
    slot: str
    role: Role
    attribute: str


@dataclass(frozen=True)
class Expression:
    """A factor's code. With a slot per occurrence, ``C(C)`` can read a column called ``C``."""

    name: str
    code: str
    references: tuple[Reference, ...]
    origin: Origin
    is_bare: bool
    keeps_integers: bool


def quote(name: str) -> str:
    """A column's name as a formula must spell it: as it is, or in ``Q("...")``."""
    is_plain = (
        name.isidentifier()
        and name.replace("_", "a").isalnum()
        and not keyword.iskeyword(name)
        and name != "Intercept"
        and unicodedata.normalize("NFKC", name) == name
        and name.lower() not in ("inf", "infinity", "nan")  # patsy reads these as numbers
    )
    return name if is_plain else f"Q({json.dumps(name, ensure_ascii=False)})"


def read_expression(name: str, origin: Origin) -> Expression:
    """Analyse the factor that patsy calls ``name``."""
    tree = _syntax_tree(name, origin)
    source = name.encode()  # the tree's offsets count bytes
    references: list[Reference] = []
    code, position = b"", 0
    for node, role, attribute in _occurrences(tree, origin):
        slot = f"_slot{len(references)}"
        references.append(Reference(_spelling(node, source, origin), slot, role, attribute))
        code += source[position : node.col_offset] + slot.encode()
        position = node.end_col_offset or 0
    text = (code + source[position:]).decode()
    keeps_integers = not any(_makes_fractions(node) for node in ast.walk(tree))
    return Expression(name, text, tuple(references), origin, text == "_slot0", keeps_integers)


def _syntax_tree(code: str, origin: Origin) -> ast.Expression:
    try:
        compile(code, "<formula>", "eval")
        return ast.parse(code, mode="eval")
    except (SyntaxError, ValueError):
        raise FormulaError(
            f"cannot read the term {origin.relevant_code()!r}: terms are joined by +, "
            f"and {QUOTE_HINT}",
            origin,
        ) from None
    except (RecursionError, MemoryError):
        raise FormulaError("this term is too long; compute it as a column", origin) from None


def _occurrences(tree: ast.Expression, origin: Origin) -> list[tuple[ast.expr, Role, str]]:
    found: list[tuple[ast.expr, Role, str]] = []
    pending: list[tuple[ast.AST, ast.AST]] = [(tree.body, tree)]
    while pending:
        node, parent = pending.pop()
        _check_supported(node, origin)
        if isinstance(node, ast.expr) and (isinstance(node, ast.Name) or _calls(node, "Q")):
            found.append((node, _role(node, parent), getattr(parent, "attr", "")))
        else:
            pending += [(child, node) for child in ast.iter_child_nodes(node)]
    return sorted(found, key=lambda occurrence: occurrence[0].col_offset)


def _check_supported(node: ast.AST, origin: Origin) -> None:
    if isinstance(node, _UNSUPPORTED):
        raise FormulaError(
            "a term cannot hold a lambda, comprehension, assignment or f-string; "
            "compute it as a column",
            origin,
        )
    match node:
        case ast.BinOp(left=base, op=ast.BitXor(), right=ast.Constant(value=power)):
            raise FormulaError(
                f"^ is not a power in Python; write I({ast.unparse(base)}**{power!r})", origin
            )


def _calls(node: ast.AST, function: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == function


def _role(node: ast.AST, parent: ast.AST) -> Role:
    match parent:
        case ast.Call(func=function) if function is node:
            return "function"
        case ast.Call(args=[first, *_]) if _calls(parent, "C"):
            return "factor" if first is node else "setting"
        case ast.Attribute():
            return "owner"
        case ast.keyword(arg=argument) if argument in _SETTINGS:
            return "setting"
    return "value"


def _spelling(node: ast.expr, source: bytes, origin: Origin) -> str:
    match node:
        case ast.Name():
            # Not node.id, which Python has normalised: the micro sign would become a Greek mu.
            return source[node.col_offset : node.end_col_offset].decode()
        case ast.Call(args=[ast.Constant(value=str(name))], keywords=[]):
            return name
    raise FormulaError('Q() takes one column name in quotes, as in Q("my name")', origin)


def _makes_fractions(node: ast.AST) -> bool:
    is_float = isinstance(node, ast.Constant) and isinstance(node.value, float)
    return is_float or isinstance(node, (ast.Div, ast.Attribute))
