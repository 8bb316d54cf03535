"""From a formula and data to a `Design`: choose the rows once, then evaluate every term on them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from mdstats._typing import Array
from mdstats.design.cleaning import check_finite, read_labels
from mdstats.design.column import Column, count_rows, listed
from mdstats.design.encoder import Encoder, VariableInfo
from mdstats.design.extras import ExtraNames, Extras, ExtrasReading
from mdstats.design.factor import Factor, fit_factor, tied_to_rows
from mdstats.design.formula import InterceptRule, parse
from mdstats.design.layout import Columns, Layout
from mdstats.design.program import Program
from mdstats.design.reading import Reading, Source, only_in_c
from mdstats.design.rows import (
    Rows,
    complete_rows,
    describe_gaps,
    find_gaps,
    read_weights,
    select,
)
from mdstats.design.size_limits import MAX_AXIS_COLUMNS, MAX_COLUMNS
from mdstats.design.table import as_table, protected
from mdstats.errors import DataError

_MOST_REPEATED = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A model's arrays on the fitted rows. ``variables`` may share memory with ``columns``."""

    layout: Layout
    endog: Array
    columns: Columns
    weights: Array | None
    index: pd.Index
    positions: np.ndarray | None
    n_input: int
    n_excluded: int
    n_missing: int
    n_zero_weight: int
    variables: dict[str, Any]
    encoder: Encoder
    extras: dict[str, Array]
    extra_names: ExtraNames
    strata_levels: tuple[Any, ...]
    _source: Source

    @property
    def input_index(self) -> pd.Index:
        return self._source.rows.table.index

    def align(self, values: Any, what: str) -> np.ndarray:
        """A column name, or one value per input or fitted row, on the fitted rows.

        The values are cleaned as variables are, and missing ones are NaN.
        """
        return read_labels(self._source.rows.align(values, what), what)

    def align_input(self, values: Any, what: str) -> np.ndarray:
        """As `align`, but on every input row. ``positions`` finds the fitted rows among them."""
        return read_labels(Rows(self._source.rows.table).align(values, what), what)

    def refit(self, formula: str) -> "Design":
        """Another formula on exactly the same rows and weights."""
        source, is_paired = self._source, "failures" in self.extras
        parsed = parse(formula, self.encoder.intercept_rule, is_paired)
        endog = self.endog if parsed.outcome == self.layout.outcome else None
        reading = Reading(parsed, source, self.encoder, with_outcome=endog is None)
        gaps = reading.gaps()
        if complete_rows(gaps) is not None:
            raise DataError(
                f"{formula!r} cannot use the same rows, as values are missing: "
                f"{describe_gaps(gaps)}; drop those rows from the data and fit again"
            )
        counts = self.n_excluded, self.n_missing, self.n_zero_weight
        kept = {k: v for k, v in self.extras.items() if k != "failures" or endog is not None}
        extras = Extras(kept, self.extra_names, self.strata_levels)
        return _assemble(reading, gaps, None, endog, self.weights, extras, counts)


def design_from_formula(
    formula: str,
    data: Any,
    env: EvalEnvironment,
    *,
    subset: Any = None,
    weights: Any = None,
    frequency: bool = False,
    missing: str = "drop",
    intercept: InterceptRule = "written",
    extras: Mapping[str, Any] | None = None,
    paired_outcome: bool = False,
) -> Design:
    """Evaluate ``formula`` on the complete rows of ``data``, with other names from ``env``.

    With ``frequency`` the weights count rows, and means and knots are those of the repeated rows.
    ``extras`` are further per-row values by role, each a column name or an array.
    """
    if missing not in ("drop", "raise"):
        raise ValueError(f'missing must be "drop" or "raise", not {missing!r}')
    parsed = parse(formula, intercept, paired_outcome)
    names = [ref.name for each in parsed.expressions.values() for ref in each.references]
    table = as_table(data, names)
    rows = select(table, subset)
    reading = Reading(parsed, Source(rows, env.namespace, {}, frequency))
    weight = None if weights is None else read_weights(rows, weights)
    beside = ExtrasReading(rows, extras or {})
    other_gaps = find_gaps(beside.columns | ({} if weight is None else {"(weights)": weight}))
    gaps = reading.gaps() | other_gaps
    weightless = {} if weight is None else {"(no weight)": weight.values == 0}
    if reading.compute_columns(complete_rows(gaps | weightless)):
        gaps = reading.gaps() | other_gaps
    keep = complete_rows(gaps)
    if keep is not None and missing == "raise":
        raise DataError(
            f'values are missing: {describe_gaps(gaps)}; fill them in, or pass missing="drop"'
        )
    n_excluded = len(table.index) - len(rows)
    n_missing = 0 if keep is None else int(np.count_nonzero(~keep))
    if weight is not None and not weight.values.all():
        keep = weight.values > 0 if keep is None else keep & (weight.values > 0)
    n_kept = len(rows) if keep is None else int(np.count_nonzero(keep))
    counts = n_excluded, n_missing, len(rows) - n_missing - n_kept
    if n_kept == 0:
        raise DataError(_no_rows_message(gaps, *counts))
    kept_weights = None if weight is None else weight.take(keep).values
    return _assemble(reading, gaps, keep, None, kept_weights, beside.on(keep), counts)


def restore_design(
    encoder: Encoder,
    endog: Array,
    variables: dict[str, Any],
    weights: Array | None,
    frequency: bool,
    index: pd.Index,
    *,
    positions: np.ndarray | None = None,
    extras: Mapping[str, Array] | None = None,
    extra_names: ExtraNames | None = None,
    strata_levels: Iterable[Any] = (),
) -> Design:
    """A design from the fitted rows alone, as a saved fit holds them.

    ``index`` labels the input rows, and ``positions`` finds the fitted ones among them.
    """
    own = index if positions is None else index.take(positions)
    frame = whole = pd.DataFrame(variables, index=own, copy=False)
    if positions is not None:
        whole = frame.set_axis(positions).reindex(range(len(index))).set_axis(index)
    rows = Rows(as_table(whole, variables), positions)
    uses = only_in_c(factor.program for factor in encoder.factors.values())
    cleaned = {
        (name, uses[name]): Column(info.kind, _codes_or_numbers(variables[name]), info.levels)
        for name, info in encoder.variables.items()
    }
    return Design(
        layout=encoder.layout,
        endog=endog,
        columns=encoder.encode(frame).columns,
        weights=weights,
        index=own,
        positions=positions,
        n_input=len(index),
        n_excluded=0,
        n_missing=0,
        n_zero_weight=0,
        variables=variables,
        encoder=encoder,
        extras=dict(extras or {}),
        extra_names=dict(extra_names or {}),
        strata_levels=tuple(strata_levels),
        _source=Source(rows, encoder.constants(), cleaned, frequency),
    )


def _codes_or_numbers(values: Any) -> np.ndarray:
    return values.codes.astype(np.intp) if isinstance(values, pd.Categorical) else values


def _no_rows_message(gaps: Mapping[str, np.ndarray], excluded: int, missing: int, zero: int) -> str:
    reasons = {
        f"subset leaves out {count_rows(excluded)}": excluded,
        f"values are missing ({describe_gaps(gaps)})": missing,
        f"the weight is 0 in {count_rows(zero)}": zero,
    }
    found = " and ".join(reason for reason, count in reasons.items() if count)
    return f"no rows are left to fit, as {found or 'the data are empty'}; check the data"


def _assemble(
    reading: Reading,
    gaps: Mapping[str, np.ndarray],
    keep: np.ndarray | None,
    endog: Array | None,
    weights: Array | None,
    extras: Extras,
    left_out: tuple[int, int, int],
) -> Design:
    formula, source, parent = reading.formula, reading.source, reading.parent
    rows = source.rows.keep(keep)
    cleaned = _clean(reading.columns, gaps, keep)
    counts = _whole_counts(weights) if source.frequency else None
    factors, values = _fit_factors(reading, cleaned, len(rows), counts)
    used = {name: cleaned[name] for factor in factors.values() for name in factor.program.names}
    infos = {name: VariableInfo(column.kind, column.levels) for name, column in used.items()}
    computed = {name: each.beside(used) for name, each in reading.computed.items() if name in used}
    encoder = Encoder(formula, factors, infos, computed, parent is None or parent.repairs_values)
    columns = encoder.coding.fill(values, len(rows))
    copies = _bare_columns(encoder, factors, columns)
    beside = dict(extras.values)
    if endog is None:
        outcome, *failures = (reading.programs[name] for name in formula.outcomes)
        if failures:
            beside["failures"] = _evaluate_outcome(failures[0], cleaned, len(rows))
        endog = _evaluate_outcome(outcome, cleaned, len(rows))
        if outcome.expression.is_bare:
            copies[outcome.inputs[0].name] = endog
    owned = {name: _owning(column, copies.get(name)) for name, column in cleaned.items()}
    uses = only_in_c(reading.programs.values())
    kept = {(name, uses[name]): column for name, column in owned.items()}
    if parent is None:
        rows = replace(rows, table=protected(rows.table))
    n_excluded, n_missing, n_zero_weight = left_out
    return Design(
        layout=encoder.layout,
        endog=endog,
        columns=columns,
        weights=weights,
        index=rows.index,
        positions=rows.positions,
        n_input=len(rows.table.index),
        n_excluded=n_excluded,
        n_missing=n_missing,
        n_zero_weight=n_zero_weight,
        variables={name: owned[name].as_variable() for name in infos},
        encoder=encoder,
        extras=beside,
        extra_names=extras.names,
        strata_levels=extras.strata_levels,
        _source=Source(rows, reading.used_names, kept, source.frequency),
    )


def _fit_factors(
    reading: Reading, cleaned: Mapping[str, Column], rows: int, counts: np.ndarray | None
) -> tuple[dict[str, Factor], dict[str, np.ndarray]]:
    factors, values, spent = {}, {}, 0
    on_axes = {name for axis in reading.formula.axes for term in axis.terms for name in term}
    for name in reading.formula.predictors:  # those on axes come first
        room = (MAX_AXIS_COLUMNS if name in on_axes else MAX_COLUMNS) - spent
        factor, values[name] = fit_factor(reading.programs[name], cleaned, rows, counts, room)
        factors[name] = tied_to_rows(factor, cleaned, values[name])
        spent += factor.width - 1
    return factors, values


def _whole_counts(weights: Array | None) -> np.ndarray | None:
    """Counts that are fractions, or too many to repeat, are rounded on a scale that is not."""
    if weights is None:
        return None
    total = weights.sum()
    if (weights % 1).any() or total > _MOST_REPEATED:
        weights = np.ceil(weights * (min(100 * len(weights), _MOST_REPEATED) / total))
    return weights.astype(np.intp)


def _clean(
    columns: Mapping[str, Column], gaps: Mapping[str, np.ndarray], keep: np.ndarray | None
) -> dict[str, Column]:
    cleaned = {name: column.take(keep).tidied() for name, column in columns.items()}
    for name, column in cleaned.items():
        if column.kind == "float" and (name in gaps or column.levels):
            check_finite(column, f"column {name!r}")
    return cleaned


def _evaluate_outcome(program: Program, cleaned: Mapping[str, Column], rows: int) -> Array:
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


def _bare_columns(
    encoder: Encoder, factors: Mapping[str, Factor], columns: Columns
) -> dict[str, Array]:
    """The column that already holds each numeric variable that is a term by itself."""
    found = {}
    for block, array in zip(encoder.layout.blocks, columns, strict=True):
        for term in block.terms:
            factor = factors.get(term.name)
            if factor and factor.levels is None and factor.program.expression.is_bare:
                found[term.variables[0]] = array[term.start]
    return found


def _owning(column: Column, copy: Array | None) -> Column:
    """``column`` in memory that the caller cannot edit. Codes always are."""
    if column.levels is not None:
        return column
    return replace(column, values=column.values.copy() if copy is None else copy)
