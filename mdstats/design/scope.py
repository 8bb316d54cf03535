"""Decide what each name in a formula means: a column, a per-row array, or a constant."""

import builtins
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from mdstats.design.column import listed
from mdstats.design.expression import Expression, Reference, quote
from mdstats.design.serial import copied
from mdstats.design.table import Table, is_sequence
from mdstats.errors import FormulaError

_BUILT_IN = {
    **vars(builtins),
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    "np": np,
}
_ABSENT = sentinel("_ABSENT")
_SPLINE = 'write cr(x, df=3, constraints="center") for a natural spline'
# What to write in place of R's functions.
_KEYWORDS = ("strata", "offset")
_INSTEAD = dict.fromkeys(("ns", "rcs", "pspline"), _SPLINE) | {
    "factor": "write C()",
    "poly": "write x + I(x**2) and so on",
    "cluster": 'leave it out and use fit(cov_type="cluster", cov_kwds={"groups": ...})',
}


class Scope:
    """The names that a formula can see: the table's columns, then the caller's, then built-ins.

    ``arrays`` collects the caller's per-row arrays, and ``captured`` copies of the constants.
    """

    def __init__(self, table: Table, outside: Mapping[str, Any], computed: Collection[str]) -> None:
        self._computed = computed
        self._table = table
        self._outside = outside
        self.arrays: dict[str, Any] = {}
        self.captured: dict[str, Any] = {}

    def constants(self, expression: Expression) -> dict[str, Any]:
        """The value of each slot of ``expression`` that is not a variable."""
        return {
            reference.slot: self._constant(reference, expression)
            for reference in expression.references
            if not self._is_variable(reference, expression)
        }

    def _lookup(self, reference: Reference) -> Any:
        name = reference.name
        value = self._outside.get(name, _ABSENT)
        # A local called C or I, say a matrix, must not hide the function.
        is_hiding = reference.role == "function" and (name == "C" or not callable(value))
        return _BUILT_IN.get(name, _ABSENT) if value is _ABSENT or is_hiding else value

    def _is_variable(self, reference: Reference, expression: Expression) -> bool:
        if reference.role == "function":
            return False
        if reference.name in self._computed:
            return True
        if reference.name in self._table.names:
            return reference.role in ("value", "factor") or not self._outranks_column(reference)
        value = self._lookup(reference)
        if reference.role == "setting" or not self._holds_rows(value):
            return False
        if np.ndim(value) != 1:
            raise FormulaError(
                f"{reference.name!r} is a table from outside the data; "
                "put the columns you need in the data and name them",
                expression.origin,
            )
        self.arrays[reference.name] = value
        return True

    def _outranks_column(self, reference: Reference) -> bool:
        """Whether this is the ``np`` of ``np.log`` or the ``Sum`` of ``C(g, Sum)``."""
        value = self._lookup(reference)
        if reference.role == "setting":
            return value is not _ABSENT
        return isinstance(value, ModuleType) and hasattr(value, reference.attribute)

    def _holds_rows(self, value: Any) -> bool:
        if isinstance(value, Mapping):
            return any(self._holds_rows(entry) for entry in value.values())
        if isinstance(value, pd.Series) and self._table.index.isin(value.index).all():
            return True
        return is_sequence(value) and len(value) == len(self._table.index)

    def _constant(self, reference: Reference, expression: Expression) -> Any:
        name, value = reference.name, self._lookup(reference)
        is_code = callable(value) or isinstance(value, ModuleType)
        needs_data = expression.is_bare or reference.role == "factor"
        if value is _ABSENT or (is_code and needs_data):
            raise FormulaError(self._unknown(reference, expression), expression.origin)
        if value is _BUILT_IN.get(name):
            return value
        self.captured[name] = copied(value)
        return self.captured[name]

    def _unknown(self, reference: Reference, expression: Expression) -> str:
        name = reference.name
        for column in self._table.names:
            is_unquoted = isinstance(column, str) and name in column and column != quote(column)
            if is_unquoted and column in expression.origin.code:
                return f"the data have no column {name!r}; for {column!r} write {quote(column)}"
        if reference.role == "function" and name in _KEYWORDS:
            inside = expression.name.partition("(")[2][:-1]
            value = f'"{inside}"' if inside in self._table.names else "..."
            return f"{name}() is not a term; leave it out and pass {name}={value} to the model"
        if reference.role == "function":
            remedy = f"write np.{name}" if hasattr(np, name) else "import or define it first"
            return f"there is no function {name!r}; {_INSTEAD.get(name, remedy)}"
        return f"the data have no column {name!r}; {advice(name, self._table)}"


def advice(name: str, table: Table) -> str:
    """What to say to someone who asked for the column ``name``, which ``table`` lacks."""
    if name in table.index.names:
        return "it is in the index, so call reset_index() first"
    return suggestion(name, table.names)


def suggestion(name: str, names: Collection[Any]) -> str:
    """Advice for someone who asked for the column ``name``, which is not among ``names``."""
    folded = {str(other).strip().casefold(): str(other) for other in names}
    near = [folded[match] for match in get_close_matches(name.casefold(), folded)]
    if near:
        return f"did you mean {' or '.join(quote(other) for other in near)}?"
    return f"the columns are {listed(list(names))}" if len(names) else "they have no columns"
