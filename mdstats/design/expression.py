"""The Python code of one factor, such as ``np.log(x)``, and the names that it reads."""

import ast
import json
import keyword
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from patsy import Origin

from mdstats.design.size_limits import MAX_NESTING, MAX_TERM_DEPTH
from mdstats.design.traits import Traits, read_traits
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
    ast.TemplateStr,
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

    @cached_property
    def traits(self) -> Traits:
        return read_traits(self.code, tuple((ref.slot, ref.name) for ref in self.references))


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


def read_expression(name: str, origin: Origin, computed: Collection[str] = ()) -> Expression:
    """Analyse the factor that patsy calls ``name``. Code in ``computed`` counts as one name."""
    tree = _syntax_tree(name, origin)
    source = name.encode()  # the tree's offsets count bytes
    references: list[Reference] = []
    code, position = b"", 0
    for node, role, attribute in _occurrences(tree, source, computed, origin):
        slot = f"_slot{len(references)}"
        text = _segment(node, source)
        spelling = text if text in computed else _spelling(node, source, origin)
        references.append(Reference(spelling, slot, role, attribute))
        code += source[position : node.col_offset] + slot.encode()
        position = node.end_col_offset or 0
    text = (code + source[position:]).decode()
    keeps_integers = not any(_makes_fractions(node) for node in ast.walk(tree))
    return Expression(name, text, tuple(references), origin, text == "_slot0", keeps_integers)


def depth_of(tree: ast.AST) -> int:
    depth, layer = 0, [tree]
    while layer := [child for node in layer for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def _syntax_tree(code: str, origin: Origin) -> ast.Expression:
    try:
        tree = ast.parse(code, mode="eval")
        # Each version of Python gives up at another depth, all of them beyond this one.
        if depth_of(tree) <= MAX_TERM_DEPTH:
            compile(code, "<formula>", "eval")
            return tree
    except SyntaxError, ValueError:
        raise FormulaError(_unreadable(code, origin), origin) from None
    except RecursionError, MemoryError:
        pass
    raise FormulaError(
        f"this term is too long, at over {MAX_TERM_DEPTH:,} operations; compute it as a column",
        origin,
    )


def _unreadable(code: str, origin: Origin) -> str:
    """The message for bad syntax, which names a keyword if that is the only fault."""
    if code.startswith("as.factor("):
        return "as.factor() is R's; write C()"
    for word in dict.fromkeys(filter(keyword.iskeyword, re.findall(r"\w+", code))):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            compile(re.sub(rf"\b{word}\b", "name", code), "<formula>", "eval")
            return f"{word!r} is a Python keyword; for a column of that name write {quote(word)}"
    term = origin.relevant_code()
    return f"cannot read the term {term!r}: terms are joined by +, and {QUOTE_HINT}"


def _segment(node: ast.expr, source: bytes) -> str:
    return source[node.col_offset : node.end_col_offset].decode()


def _occurrences(
    tree: ast.Expression, source: bytes, computed: Collection[str], origin: Origin
) -> list[tuple[ast.expr, Role, str]]:
    found: list[tuple[ast.expr, Role, str]] = []
    pending: list[tuple[ast.AST, ast.AST]] = [(tree.body, tree)]
    while pending:
        node, parent = pending.pop()
        _check_supported(node, origin)
        if isinstance(node, ast.expr) and (
            isinstance(node, ast.Name) or _calls(node, "Q") or _segment(node, source) in computed
        ):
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
            shown = ast.unparse(base) if depth_of(base) < MAX_NESTING else "(...)"
            raise FormulaError(f"^ is not a power in Python; write I({shown}**{power!r})", origin)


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
            return _segment(node, source)
        case ast.Call(args=[ast.Constant(value=str(name))], keywords=[]):
            return name
    raise FormulaError('Q() takes one column name in quotes, as in Q("my name")', origin)


def _makes_fractions(node: ast.AST) -> bool:
    is_float = isinstance(node, ast.Constant) and isinstance(node.value, float)
    return is_float or isinstance(node, (ast.Div, ast.Attribute))
