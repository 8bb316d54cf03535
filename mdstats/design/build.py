"""From a formula and data to a `Design`: choose the rows once, then evaluate every term on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from mdstats._typing import Array
from mdstats.design.cleaning import read_labels
from mdstats.design.column import Column, count_rows
from mdstats.design.encoder import Encoder
from mdstats.design.evaluation import bare_columns, clean, evaluate_outcome, fit_terms
from mdstats.design.extras import ExtraNames, Extras, ExtrasReading
from mdstats.design.formula import InterceptRule, parse
from mdstats.design.layout import Columns, Layout
from mdstats.design.reading import Reading, Source, only_in_c
from mdstats.design.rows import (
    Rows,
    complete_rows,
    describe_gaps,
    find_gaps,
    read_weights,
    select,
)
from mdstats.design.table import as_table, protected
from mdstats.errors import DataError


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A model's arrays on the fitted rows. ``variables`` may share memory with ``columns``."""

    encoder: Encoder
    endog: Array
    columns: Columns
    variables: dict[str, Any]
    _source: Source
    weights: Array | None
    extras: dict[str, Array]
    extra_names: ExtraNames
    strata_levels: tuple[Any, ...]
    n_excluded: int
    n_missing: int
    n_zero_weight: int

    @property
    def layout(self) -> Layout:
        return self.encoder.layout

    @property
    def index(self) -> pd.Index:
        return self._source.rows.index

    @property
    def input_index(self) -> pd.Index:
        return self._source.rows.table.index

    @property
    def n_input(self) -> int:
        return len(self.input_index)

    @property
    def positions(self) -> np.ndarray | None:
        """Of the fitted rows among the input's, or None if all were fitted."""
        return self._source.rows.positions

    def align(self, values: Any, what: str) -> np.ndarray:
        """A column name, or one value per input or fitted row, on the fitted rows.

        The values are cleaned as variables are, and missing ones are NaN.
        """
        return read_labels(self._source.rows.align(values, what), what)

    def align_input(self, values: Any, what: str) -> np.ndarray:
        """As `align`, but on every input row. ``positions`` finds the fitted rows among them."""
        return read_labels(Rows(self._source.rows.table).align(values, what), what)

    def refit(self, formula: str) -> Design:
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
    strata_levels: tuple[Any, ...] = (),
    left_out: tuple[int, int, int] = (0, 0, 0),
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
    source = Source(rows, encoder.constants(), cleaned, frequency)
    beside = dict(extras or {}), extra_names or {}, strata_levels
    columns = encoder.encode(frame).columns
    return Design(encoder, endog, columns, variables, source, weights, *beside, *left_out)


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
    rows, frequency = reading.source.rows.keep(keep), reading.source.frequency
    cleaned = clean(reading.columns, gaps, keep)
    encoder, columns = fit_terms(reading, cleaned, len(rows), weights if frequency else None)
    copies, beside = bare_columns(encoder, columns), dict(extras.values)
    if endog is None:
        outcome, *failures = (reading.programs[name] for name in reading.formula.outcomes)
        if failures:
            beside["failures"] = evaluate_outcome(failures[0], cleaned, len(rows))
        endog = evaluate_outcome(outcome, cleaned, len(rows))
        if outcome.expression.is_bare:
            copies[outcome.names[0]] = endog
    owned = {name: _owning(column, copies.get(name)) for name, column in cleaned.items()}
    variables = {name: owned[name].as_variable() for name in encoder.variables}
    uses = only_in_c(reading.programs.values())
    if reading.parent is None:
        rows = Rows(protected(rows.table), rows.positions)
    kept = {(name, uses[name]): column for name, column in owned.items()}
    source = Source(rows, reading.used_names, kept, frequency)
    about = extras.names, extras.strata_levels
    return Design(encoder, endog, columns, variables, source, weights, beside, *about, *left_out)


def _owning(column: Column, copy: Array | None) -> Column:
    """``column`` in memory that the caller cannot edit. Codes always are."""
    if column.levels is not None:
        return column
    return Column(column.kind, column.values.copy() if copy is None else copy, None, column.held)
