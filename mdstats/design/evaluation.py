"""Evaluate a formula's terms and its outcome on the rows that are fitted."""

import re
from collections.abc import Mapping

import numpy as np

from mdstats._typing import Array
from mdstats.design.cleaning import check_finite
from mdstats.design.column import Column, listed
from mdstats.design.encoder import Encoder, VariableInfo
from mdstats.design.factor import fit_factor, tied_to_rows
from mdstats.design.layout import Columns
from mdstats.design.program import Program
from mdstats.design.reading import Reading
from mdstats.design.size_limits import MAX_AXIS_COLUMNS, MAX_COLUMNS
from mdstats.errors import DataError, FormulaError

_MOST_REPEATED = 10_000_000


def fit_terms(
    reading: Reading, cleaned: Mapping[str, Column], rows: int, frequencies: Array | None
) -> tuple[Encoder, Columns]:
    """Learn the right-hand side's levels, means and knots, and give its columns."""
    formula, parent, counts = reading.formula, reading.parent, _whole_counts(frequencies)
    factors, values, spent = {}, {}, 0
    for name in formula.predictors:  # those on axes come first
        _refuse_random_effect(reading.programs[name], cleaned)
        room = (MAX_AXIS_COLUMNS if name in formula.on_axes else MAX_COLUMNS) - spent
        factor, values[name] = fit_factor(reading.programs[name], cleaned, rows, counts, room)
        factors[name] = tied_to_rows(factor, cleaned, values[name])
        spent += factor.width - 1
    used = {name: cleaned[name] for factor in factors.values() for name in factor.program.names}
    infos = {name: VariableInfo(column.kind, column.levels) for name, column in used.items()}
    computed = {name: each.beside(used) for name, each in reading.computed.items() if name in used}
    encoder = Encoder(formula, factors, infos, computed, parent is None or parent.repairs_values)
    return encoder, encoder.coding.fill(values, rows)


def _refuse_random_effect(program: Program, cleaned: Mapping[str, Column]) -> None:
    """Python would read R's ``(1 | site)`` as bits, and fit it in silence."""
    if not (found := re.fullmatch(r"(\w+) \| (\w+|Q\(.*\))", program.expression.name)):
        return
    groups = program.expression.references[-1].name if program.inputs else ""
    if groups in cleaned and (found[1].isdigit() or len(np.unique(cleaned[groups].values)) > 2):
        raise FormulaError(
            "there are no random effects; leave the term out and use "
            f'fit(cov_type="cluster", cov_kwds={{"groups": "{groups}"}})',
            program.expression.origin,
        )


def _whole_counts(weights: Array | None) -> np.ndarray | None:
    """Counts that are fractions, or too many to repeat, are rounded on a scale that is not."""
    if weights is None:
        return None
    total = weights.sum()
    if (weights % 1).any() or total > _MOST_REPEATED:
        weights = np.ceil(weights * (min(100 * len(weights), _MOST_REPEATED) / total))
    return weights.astype(np.intp)


def clean(
    columns: Mapping[str, Column], gaps: Mapping[str, np.ndarray], keep: np.ndarray | None
) -> dict[str, Column]:
    cleaned = {name: column.take(keep).tidied() for name, column in columns.items()}
    for name, column in cleaned.items():
        if column.kind == "float" and (name in gaps or column.levels):
            check_finite(column, f"column {name!r}")
    return cleaned


def evaluate_outcome(program: Program, cleaned: Mapping[str, Column], rows: int) -> Array:
    factor, values = fit_factor(program, cleaned, rows)
    name = program.expression.name
    if factor.levels is not None:
        if factor.levels != (False, True):
            raise DataError(
                f"the outcome {name} must be numbers, not the levels {listed(factor.levels)}; "
                "recode it"
            )
        return values.astype(np.float64)
    if factor.width != 1:
        raise DataError(f"the outcome {name} has {factor.width} columns; fit one at a time")
    return values[0].copy()


def bare_columns(encoder: Encoder, columns: Columns) -> dict[str, Array]:
    """The column that already holds each numeric variable that is a term by itself."""
    found = {}
    for block, array in zip(encoder.layout.blocks, columns, strict=True):
        for term in block.terms:
            factor = encoder.factors.get(term.name)
            if factor and factor.levels is None and factor.program.expression.is_bare:
                found[term.variables[0]] = array[term.start]
    return found
