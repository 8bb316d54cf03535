"""What a factor's code may do with a column beyond arithmetic on each row, judged by its words."""

import ast
import builtins
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import patsy.builtins


def words_in(text: str) -> frozenset[str]:
    return frozenset(text.split())


# How a call treats a missing value among its operands.
_SPOILS, _MAY_FILL, _FILLS = range(3)
_FILLING = words_in(
    "fillna isna isnull notna notnull isnan isfinite nan_to_num combine_first ffill bfill "
    "interpolate fmax fmin"
)
_LAGGING = words_in("shift diff pct_change rolling expanding ewm groupby roll index")
_CHOOSING = words_in("where select mask replace map apply")
# These turn a missing value into an ordinary one unasked, as a comparison does.
_HIDING = words_in("isin between astype eq ne lt le gt ge digitize")
_WRAPPERS = words_in("C I center standardize scale bs cr cc te")
_ELEMENTWISE = _HIDING | words_in("abs where mask select clip round replace")
_LIBRARIES = (np, pd, pd.Series, pd.Series.str, builtins, patsy.builtins)
_KNOWN_WORDS = frozenset(word for library in _LIBRARIES for word in dir(library))


@dataclass(frozen=True)
class Traits:
    """``words`` are attributes and functions. ``lenient`` names may be missing in a row that
    still has a value. ``is_foreign`` code calls a function of the user's own."""

    words: frozenset[str]
    literals: frozenset[str | bytes]
    lenient: frozenset[str]
    is_foreign: bool
    compares: bool
    needs_integers: bool

    @property
    def fills(self) -> bool:
        return bool(self.words & _FILLING)

    @property
    def lags(self) -> bool:
        return bool(self.words & _LAGGING)

    @property
    def is_elementwise(self) -> bool:
        """Whether each row's value surely depends on that row alone."""
        others = self.words - _WRAPPERS - _ELEMENTWISE
        return all(isinstance(vars(np).get(word), np.ufunc) for word in others)


@lru_cache(maxsize=512)
def read_traits(code: str, slots: tuple[tuple[str, str], ...]) -> Traits:
    """The traits of ``code``, in which each of the ``slots`` stands for a name."""
    names = dict(slots)
    words, literals, called, compares = set(), set(), set(), False
    needs_integers = False
    treatments: dict[str, list[int]] = {}
    pending: list[tuple[ast.AST, int]] = [(ast.parse(code, mode="eval"), _SPOILS)]
    while pending:
        node, treatment = pending.pop()
        condition = None
        match node:
            case ast.Name(id=slot):
                treatments.setdefault(names[slot], []).append(treatment)
            case ast.Constant(value=str() | bytes() as text):
                literals.add(text)
            case ast.Attribute(attr=word):
                words.add(word)
            case ast.Compare():
                treatment, compares = _SPOILS, True
            case ast.Subscript() | ast.BinOp(op=ast.LShift() | ast.RShift()):
                needs_integers = True
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() | ast.BitXor(), left=left):
                needs_integers |= not isinstance(left, ast.Compare)
            case ast.Call(func=function, args=arguments):
                word = getattr(function, "attr", None) or names.get(getattr(function, "id", ""), "")
                called.add(word)
                treatment = _treatment(word, treatment)
                condition = arguments[0] if word in ("where", "mask") and arguments else None
        for child in ast.iter_child_nodes(node):
            pending.append((child, _SPOILS if child is condition else treatment))
    lenient = {name for name, ways in treatments.items() if _FILLS in ways or all(ways)}
    is_foreign = any(map(_is_foreign, called))
    found = frozenset(words | called), frozenset(literals), frozenset(lenient)
    return Traits(*found, is_foreign, compares, needs_integers)


def _treatment(word: str, inherited: int) -> int:
    if word in _FILLING:
        return _FILLS
    if word in _LAGGING or word in _CHOOSING or _is_foreign(word):
        return max(inherited, _MAY_FILL)
    return _SPOILS if word in _HIDING else inherited


def _is_foreign(word: str) -> bool:
    return word not in _KNOWN_WORDS


@lru_cache(maxsize=512)
def cores(source: str) -> tuple[str, ...]:
    """The code inside ``C()``, ``I()`` and patsy's transforms, unless it is only a name."""
    found, pending = [], [ast.parse(source, mode="eval").body]
    while pending:
        match node := pending.pop():
            case ast.Call(func=ast.Name(id=name), args=[_, *_] as arguments) if name in _WRAPPERS:
                pending += arguments if name == "te" else arguments[:1]
            case ast.Name() | ast.Starred() | ast.Call(func=ast.Name(id="Q")):
                pass
            case _:
                found.append(source.encode()[node.col_offset : node.end_col_offset].decode())
    return tuple(found)
