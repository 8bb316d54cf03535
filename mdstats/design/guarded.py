"""Run a factor's code from a file that is not trusted.

`check` refuses unknown syntax and names before anything runs. `run` then walks the tree itself,
and looks at the operands of each step, so that none takes far more time or memory than its inputs.
"""

import ast
import operator
import re
from collections.abc import Mapping
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar

from mdstats.design import allowed
from mdstats.design.allowed import untrusted
from mdstats.design.expression import Expression, depth_of
from mdstats.design.patsy_objects import is_transform, planned_width
from mdstats.design.size_limits import MAX_COLUMNS
from mdstats.design.traits import words_in

_MAX_DEPTH = 150
_MAX_BITS = 1024  # of a Python integer
_MAX_TEXT = 1000  # characters of a constant, which NumPy would repeat in every row
_OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
    **{ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    ast.Invert: operator.invert,
}
_COMPARISONS: dict[type, Any] = {
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt},
    **{ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_SYNTAX = (
    *(ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Attribute),
    *(ast.Call, ast.keyword, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Slice),
    *_OPERATORS,
    *_COMPARISONS,
)
_ARITHMETIC = words_in("add sub mul div pow abs sum cumsum mean std var")
_BROADCASTING = words_in("where mask clip between select eq ne lt le gt ge nan_to_num")
_DTYPE = re.compile(r"(u?int|float|Int|Float)\d{0,2}|bool(ean)?|str(ing)?|category")
_TYPES = (float, int, bool, str, np.float64, np.float32, np.int64, np.int32)


def check(expression: Expression, constants: Mapping[str, Any]) -> None:
    """Raise an `UntrustedError` for anything that is not on the lists."""
    tree = ast.parse(expression.code, mode="eval").body
    if depth_of(tree) > _MAX_DEPTH:
        raise untrusted(f"a term over {_MAX_DEPTH} operations deep")
    for node in ast.walk(tree):
        _check_node(node, constants, expression.name)
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp):
            names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            if names <= constants.keys():
                with np.errstate(all="ignore"):
                    _value(node, constants)


def _check_node(node: ast.AST, constants: Mapping[str, Any], term: str) -> None:
    if not isinstance(node, _SYNTAX):
        raise untrusted(f"Python's {type(node).__name__} in {term}")
    match node:
        case ast.Attribute(value=ast.Name(id=slot)) if isinstance(constants.get(slot), ModuleType):
            allowed.import_known(constants[slot].__name__, node.attr)
        case ast.Attribute(attr=name):
            if name not in {*allowed.METHODS, *allowed.TEXT_METHODS, *allowed.PROPERTIES}:
                raise untrusted(f".{name} in {term}")
        case ast.Call(func=ast.Name(id=slot)):
            if slot not in constants:
                raise untrusted(f"a call of a column in {term}")
            allowed.known_function(constants[slot])
        case ast.keyword(arg=name) if name not in allowed.KEYWORDS:
            raise untrusted(f"the argument {name or '**'} in {term}")


def run(code: str, names: Mapping[str, Any]) -> Any:
    return _value(ast.parse(code, mode="eval").body, names)


def _value(node: ast.AST | None, names: Mapping[str, Any]) -> Any:
    def values(*nodes: ast.AST | None) -> list[Any]:
        return [_value(each, names) for each in nodes]

    match node:
        case None:
            return None
        case ast.Name():
            return _modest(names[node.id])
        case ast.Constant():
            return _modest(node.value)
        case ast.List() | ast.Tuple() | ast.Set():
            maker = {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)]
            return maker(values(*node.elts))
        case ast.Dict():
            return dict(zip(values(*node.keys), values(*node.values), strict=True))
        case ast.Slice():
            return slice(*values(node.lower, node.upper, node.step))
        case ast.UnaryOp():
            return _operate(_OPERATORS[type(node.op)], values(node.operand))
        case ast.BinOp():
            return _operate(_OPERATORS[type(node.op)], values(node.left, node.right))
        case ast.Compare(ops=[comparison]):
            return _COMPARISONS[type(comparison)](*_alike(values(node.left, *node.comparators)))
        case ast.Subscript():
            return _item(*values(node.value, node.slice))
        case ast.Attribute():
            owner = _value(node.value, names)
            if isinstance(owner, ModuleType):
                return allowed.import_known(owner.__name__, node.attr)
            if node.attr not in allowed.PROPERTIES:
                raise untrusted(f".{node.attr} without a call")
            return getattr(owner, node.attr)
        case ast.Call():
            kwargs = {str(keyword.arg): _value(keyword.value, names) for keyword in node.keywords}
            return _call(node.func, names, values(*node.args), kwargs)
    raise untrusted(f"Python's {type(node).__name__}")


def _modest(value: Any) -> Any:
    if isinstance(value, (list, tuple, set, frozenset, dict)):
        for item in value.items() if isinstance(value, dict) else value:
            _modest(item)
    elif isinstance(value, (pd.Series, np.ndarray)) and value.dtype.kind in "OU":
        items = pd.unique(np.asarray(value, dtype=object).ravel()).tolist()
        if not all(map(is_scalar, _modest(items))):
            raise untrusted("a column of lists")
    elif isinstance(value, (str, bytes)) and len(value) > _MAX_TEXT:
        raise untrusted(f"text of {len(value):,} characters")
    elif isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise untrusted("a huge integer")
    return value


def _is_numeric(value: Any) -> bool:
    if not hasattr(value, "__array__"):
        return isinstance(value, Real)
    array = np.asarray(value)
    return array.dtype.kind in "fiub" or infer_dtype(array.ravel()) in ("floating", "boolean")


def _alike(operands: list[Any]) -> list[Any]:
    """Refuse shapes that would broadcast to more than the largest of them."""
    shapes = {np.shape(operand) for operand in operands} - {()}
    if len(shapes) > 1 and max(map(len, shapes)) > 1:
        raise untrusted(f"arithmetic across the shapes {sorted(shapes)}")
    return operands


def _check_numeric(operands: list[Any], is_power: bool) -> None:
    if not all(map(_is_numeric, _alike(operands))):
        raise untrusted("arithmetic on text, lists or objects")
    if is_power and isinstance(power := operands[-1], int):
        bits = operands[0].bit_length() - 1 if isinstance(operands[0], int) else 0
        if max(bits, 1) * power > _MAX_BITS:
            raise untrusted(f"the power {power}")
    if is_power and isinstance(operands[0], int) and operands[0].bit_length() > 63:
        raise untrusted("a power of a huge integer")


def _operate(function: Any, operands: list[Any]) -> Any:
    if function is operator.add:  # joining text or lists is cheap
        return _modest(function(*_alike(operands)))
    _check_numeric(operands, function is operator.pow)
    return _modest(function(*operands))


def _item(owner: Any, key: Any) -> Any:
    parts = key if isinstance(key, tuple) else (key,)
    is_simple = all(isinstance(part, (int, str, slice)) for part in parts)
    is_lookup = isinstance(owner, np.ndarray) and len(parts) == np.ndim(parts[0]) == owner.ndim == 1
    if not (is_simple or is_lookup):
        raise untrusted("an index that could add rows or dimensions")
    return owner[key]


def _call(
    callee: ast.AST, names: Mapping[str, Any], args: list[Any], kwargs: dict[str, Any]
) -> Any:
    for value in (*args, *kwargs.values()):
        # pandas and patsy would call it with arguments that nothing here has seen.
        if callable(value) and value not in _TYPES and not _is_contrast(value):
            raise untrusted("a function as an argument")
    owner: Any = _value(callee.value, names) if isinstance(callee, ast.Attribute) else None
    if not isinstance(callee, ast.Attribute) or isinstance(owner, ModuleType):
        function = _value(callee, names)
        (name, most), operands = allowed.known_function(function), args
    elif is_transform(owner) and callee.attr == "transform":
        function, name, most, operands = owner.transform, "", len(args), args
    else:
        name, operands = callee.attr, [owner, *args]
        most = _check_method(owner, name, args, kwargs)
        function = getattr(owner, name)
    if len(args) > most:
        raise untrusted(f"{name}() with {len(args)} arguments")
    _check_cost(function, name, owner, operands, kwargs)
    return _modest(function(*args, **kwargs))


def _is_contrast(value: Any) -> bool:
    return isinstance(value, type) and allowed.known_function(value)[0].istitle()


def _check_method(owner: Any, name: str, args: list[Any], kwargs: dict[str, Any]) -> int:
    is_text = isinstance(owner, pd.Series.str)
    methods = allowed.TEXT_METHODS if is_text else allowed.METHODS
    is_data = isinstance(owner, (np.ndarray, np.generic)) or type(owner).__module__[:6] == "pandas"
    first: Any = args[0] if args else None
    is_plain = isinstance(first, str)
    if name == "astype":
        is_known = bool(_DTYPE.fullmatch(first)) if is_plain else any(first is t for t in _TYPES)
    elif name == "transform":  # pandas would call the method of that name
        is_known = is_plain and first in allowed.SUMMARIES.split() and not kwargs
        _check_numeric([getattr(owner, "obj", owner)], is_power=False)
    elif name == "contains":  # a pattern that repeats can take exponential time
        is_known = is_plain and not set(str(first)) & set("*+?{(")
    elif name in ("shift", "diff", "pct_change"):  # a list of periods makes a table
        is_known = np.ndim(kwargs.get("periods", first)) == 0
    else:
        is_known = name in methods
    if not (is_data and is_known and name in methods):
        raise untrusted(f".{name}({first!r:.40})" if is_plain else f".{name}()")
    return methods[name]


def _check_cost(
    function: Any, name: str, owner: Any, operands: list[Any], kwargs: dict[str, Any]
) -> None:
    everything = [*operands, *kwargs.values()]
    if isinstance(function, np.ufunc) or name in _ARITHMETIC:
        # Lists of numbers are arrays here, and a window or group is judged by its column.
        arrays = [np.asarray(v) if isinstance(v, (list, tuple)) else v for v in everything]
        _check_numeric([getattr(value, "obj", value) for value in arrays], name == "pow")
    elif name in _BROADCASTING:
        lists = [v if name == "select" and isinstance(v, list) else [v] for v in everything]
        _alike([value for values in lists for value in values])
    size: Any = 0
    if name in allowed.SIZES:
        place, keyword = allowed.SIZES[name]
        size = kwargs.get(keyword, operands[place] if place < len(operands) else 0)
        size = np.size(size) if np.ndim(size) else abs(size or 0)
    if name in ("range", "arange", "linspace") and not all(isinstance(v, Real) for v in everything):
        raise untrusted(f"{name}() of anything but numbers")
    if name in ("range", "arange"):
        start, stop, step = [*[0] * (len(operands) == 1), *map(float, operands), 1][:3]
        size = abs((stop - start) / step)
    if hasattr(function, "__patsy_stateful_transform__"):
        owner = function.__patsy_stateful_transform__()
    if not max(size, planned_width(owner, tuple(operands), kwargs)) <= MAX_COLUMNS:
        raise untrusted(f"{name or 'a transform'} with a size over {MAX_COLUMNS:,}")
