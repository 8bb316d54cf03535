"""Models and fits as records of format 2, and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mdstats.design import Design, Encoder, restore_design, serial
from mdstats.fit.bound_model import BoundModel, family_of, specify
from mdstats.fit.fitted import Fit
from mdstats.inference.coefficients import Coefficients
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.predictor.basis import Basis, ScoreSource
from mdstats.storage.archive import Record
from mdstats.storage.keys import FIELDS, OPTIONAL, PARTS
from mdstats.storage.labels import index_record, read_index


def _record(value: Any) -> Any:
    if type(value) in FIELDS:
        return {key: _record(getattr(value, name)) for key, name in FIELDS[type(value)].items()}
    return [_record(each) for each in value] if isinstance(value, tuple) else value


def _read(key: str, value: Any, unsaved: Mapping[Any, Record]) -> Any:
    """``unsaved`` gives, by class, the fields that have no key."""
    if isinstance(value, list):
        return tuple(_read(key, each, unsaved) for each in value)
    if value is None or (kind := PARTS.get(key)) is None:
        return value
    value = OPTIONAL | value
    fields = {name: _read(own, value[own], unsaved) for own, name in FIELDS[kind].items()}
    return kind(**fields, **unsaved.get(kind, {}))


def model_record(model: BoundModel) -> Record:
    return {
        "formula": model.encoder.to_state(),
        "family": _record(model.family_kind),
        "correlations": model.specification.corr,
        "signs_by_mean": model.specification.signs_by_mean,
        "kind_of_weights": model.weight_kind,
        "role_columns": model.extra_names,
        "totals": _record(model.totals),
        "rows": None if model.kept_design is None else _rows_record(model.kept_design),
    }


def read_model(record: Record, trust: bool) -> BoundModel:
    encoder, weight_kind = Encoder.from_state(record["formula"], trust), record["kind_of_weights"]
    kind, totals = (_read(key, record[key], {}) for key in ("family", "totals"))
    specification = specify(encoder.layout, record["correlations"], kind)
    specification = replace(specification, signs_by_mean=record["signs_by_mean"])
    names = {role: _read("", name, {}) for role, name in record["role_columns"].items()}
    design = family = None
    if (rows := record["rows"]) is not None:
        design = restore_design(
            encoder,
            rows["outcome"],
            _read_variables(encoder, rows),
            rows["weights"],
            weight_kind == "frequency",
            _read_labels(rows, trust),
            positions=rows["positions"],
            extras=rows["by_role"],
            extra_names=names,
            strata_levels=serial.load(rows["strata_labels"], trust),
            left_out=(totals.n_excluded, totals.n_missing, totals.n_zero_weight),
        )
        family = family_of(design, kind, weight_kind)
    return BoundModel(encoder, specification, kind, weight_kind, totals, design, family, names)


def _rows_record(design: Design) -> Record:
    """Only the variables that the formula uses, in the encoder's order; factors as their codes."""
    positions = design.positions
    fitted = None if positions is None else np.bincount(positions, minlength=design.n_input) > 0
    return {
        "outcome": design.endog,
        "variables": [getattr(values, "codes", values) for values in design.variables.values()],
        "weights": design.weights,
        "by_role": design.extras,
        "strata_labels": serial.dump(design.strata_levels),
        "labels": index_record(design.input_index),
        "positions": positions,
        "fitted": fitted,  # its size bounds that of the labels, which may be a mere range
    }


def _read_labels(rows: Record, trust: bool) -> pd.Index:
    size = len(rows["outcome" if rows["positions"] is None else "fitted"])
    return read_index(rows["labels"], size, trust)


def _read_variables(encoder: Encoder, rows: Record) -> dict[str, Any]:
    per_row = [*rows["variables"], *rows["by_role"].values(), rows["weights"], rows["positions"]]
    if any(values is not None and values.shape != rows["outcome"].shape for values in per_row):
        raise ValueError("the rows differ in number")
    return {
        name: values
        if info.levels is None
        else pd.Categorical.from_codes(values, list(info.levels))
        for (name, info), values in zip(encoder.variables.items(), rows["variables"], strict=True)
    }


def fit_record(coefficients: Coefficients, statistics: SummaryStatistics | None) -> Record:
    """Intervals and p-values are kept only where there are no rows to work them out from."""
    table = None
    if coefficients.fit.model.kept_design is None:
        intervals = [{"alpha": a, "ends": ends} for a, ends in coefficients.known_intervals.items()]
        table = {"pvalues": coefficients.known_pvalues, "intervals": intervals}
    return {"fit": _record(coefficients.fit), "statistics": _record(statistics), "table": table}


def read_fit(record: Record, model: BoundModel) -> tuple[Coefficients, SummaryStatistics | None]:
    unsaved: dict[Any, Record] = {
        Fit: {"model": model},
        Basis: {"specification": model.specification},
        # Only a search needs these, and an extent would give away the most extreme row.
        ScoreSource: {"extents": None, "dummies": None},
    }
    fit, statistics = (_read(key, record[key], unsaved) for key in ("fit", "statistics"))
    _check_shapes(fit)
    if (table := record["table"]) is None:
        return Coefficients(fit), statistics
    intervals = {each["alpha"]: each["ends"] for each in table["intervals"]}
    return Coefficients(fit, table["pvalues"], intervals), statistics


def _check_shapes(fit: Fit) -> None:
    """Use each part once, so that parts which do not belong together fail now."""
    one_row = [np.zeros((len(block.columns), 1)) for block in fit.model.layout.blocks]
    size = len(fit.predictor.gradient(one_row)[1])
    if fit.cov.shape != (size, size) or fit.tvalues.shape != (len(fit.model.names),):
        raise ValueError("the estimates do not match the formula")
