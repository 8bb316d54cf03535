"""A design from arrays: name their columns, write the formula, and build it as any other."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from mdstats.design.build import Design, design_from_formula
from mdstats.design.expression import quote
from mdstats.design.table import as_raw, as_table, is_sequence
from mdstats.errors import DataError

# A column's own name, if it has one, and its values.
_Named = tuple[str | None, Any]


def design_from_arrays(
    endog: Any,
    exog: Any = None,
    *,
    real: Any = (),
    imag: Any = (),
    intercept: bool = False,
    weights: Any = None,
    missing: str = "drop",
) -> Design:
    """A design with an axis for each entry of ``real`` and ``imag``, and covariates ``exog``."""
    outcomes = _split(endog, "endog")
    if len(outcomes) != 1:
        raise DataError(f"endog has {len(outcomes)} columns; fit one outcome at a time")
    label, values = outcomes[0]
    axes = [
        (kind, _axis_columns(entry, f"{kind}[{place}]"))
        for kind, entries in (("real", real), ("imag", imag))
        for place, entry in enumerate(_entries(entries, len(values)))
    ]
    covariates = [] if exog is None else _split(exog, "exog")
    everything = [*outcomes, *(column for _, columns in axes for column in columns), *covariates]
    _check_indexes(everything)
    labels = {label for label, _ in everything if label}
    namer = _Namer(labels)
    outcome = namer.add(label or ("endog" if "y" in labels else "y"), values)
    terms = [f"{kind}({' + '.join(namer.terms(columns)) or 1})" for kind, columns in axes]
    outer = namer.terms(covariates)
    if intercept or len(outer) < len(covariates):
        terms.append("1")
    elif not axes:
        terms.append("0")
    formula = f"{outcome} ~ {' + '.join(terms + outer)}"
    environment = EvalEnvironment([])
    design = design_from_formula(formula, namer.data, environment, weights=weights, missing=missing)
    # With several inputs, the order of their columns in one array would be a guess.
    design.encoder.takes_arrays = sum(bool(block.terms) for block in design.layout.blocks) == 1
    return design


def _entries(axes: Any, rows: int) -> list[Any]:
    """One entry per axis, where a bare array or a plain list of numbers is one axis."""
    if axes is None:
        return []
    if not isinstance(axes, (list, tuple)):
        return [axes]
    is_column = len(axes) == rows and not any(is_sequence(entry) for entry in axes)
    return [axes] if is_column else list(axes)


def _axis_columns(entry: Any, what: str) -> list[_Named]:
    return [] if isinstance(entry, (int, float, np.number)) and entry == 1 else _split(entry, what)


def _split(values: Any, what: str) -> list[_Named]:
    if not is_sequence(values):
        raise DataError(
            f"{what} must be an array, not {values!r}; for column names, use a formula, "
            "and for a constant axis, 1"
        )
    if isinstance(values, pd.DataFrame):
        return [(_label(name), column) for name, column in values.items()]
    if hasattr(values, "columns"):
        return [(name, values[name]) for name in values.columns]
    if isinstance(values, (list, tuple)) and values and is_sequence(values[0]):
        values = np.array(values, dtype=object)
    if getattr(values, "ndim", 1) == 2:
        return [(None, column) for column in values.T]
    return [(_label(getattr(values, "name", None)), values)]


def _label(name: Any) -> str | None:
    return name if isinstance(name, str) and name else None


def _check_indexes(columns: list[_Named]) -> None:
    """Check every column, since merged and constant ones never reach the formula."""
    data = {f"{label or 'array'} ({place})": v for place, (label, v) in enumerate(columns, 1)}
    rows = len(as_table(data, data).index)
    for name, values in data.items():
        if len(values) != rows:
            raise DataError(
                f"the inputs differ in length: {name} has {len(values):,} values, not {rows:,}; "
                "give every array one value per row"
            )


class _Namer:
    """Gives each distinct column one name, and collects the columns in ``data``."""

    def __init__(self, labels: set[str]) -> None:
        self.data: dict[str, Any] = {}
        self._labels = labels
        self._unnamed: dict[Any, str] = {}
        self._defaults: Iterator[str] = (f"x{n}" for n in count(1) if f"x{n}" not in labels)

    def terms(self, columns: list[_Named]) -> list[str]:
        """The columns as terms, less any that are all ones."""
        return [self.add(label, values) for label, values in columns if not _is_ones(values)]

    def add(self, label: str | None, values: Any) -> str:
        if label is None:
            key = _identity(values)
            label = self._unnamed[key] = self._unnamed.get(key) or next(self._defaults)
        else:
            label = self._name_for(label, values)
        self.data[label] = values
        return quote(label)

    def _name_for(self, label: str, values: Any) -> str:
        """``label``, numbered if other values have it, as ``df.x`` and ``df.x**2`` both do."""
        numbered = (f"{label}_{n}" for n in count(2) if f"{label}_{n}" not in self._labels)
        name = label
        while name in self.data and not pd.Series(values).equals(pd.Series(self.data[name])):
            name = next(numbered)
        return name


def _identity(values: Any) -> Any:
    # Each X[:, 0] is a new object over the same memory.
    if isinstance(values, np.ndarray):
        return values.__array_interface__["data"][0], values.strides, values.dtype
    return id(values)


def _is_ones(values: Any) -> bool:
    raw = as_raw(values, "each array")
    if isinstance(raw, pd.Categorical) or len(raw) == 0:
        return False
    first = raw[0]
    is_one = isinstance(first, (int, float, np.number)) and first == 1
    return bool(is_one and not pd.isna(raw).any() and (raw == 1).all())
