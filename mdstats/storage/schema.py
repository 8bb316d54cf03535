"""What a saved fit holds.

Every key is spelled out here and belongs to the format, not to a class: renaming a field elsewhere
must not change a file. Changing a key's meaning needs a new version and a migration.
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from mdstats.design import Design, Encoder, restore_design
from mdstats.families.gaussian import GAUSSIAN
from mdstats.fit.bound_model import BoundModel, Totals, family_of, specify
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.fitted import Fit, Kept
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.optimize import Solution
from mdstats.optimize.solution import Evidence
from mdstats.predictor.basis import Basis, ScoreSource
from mdstats.predictor.edges import Edges
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.quadratic import Form
from mdstats.predictor.specification import Specification
from mdstats.predictor.whitening import Whitening
from mdstats.storage.labels import index_record, read_index

Record = dict[str, Any]

_KEYS = {
    Totals: "nobs n_excluded n_missing n_zero_weight centered_tss uncentered_tss",
    Whitening: (
        "intercept spans_constant centre transform shift forward backward aliased constraints"
    ),
    Form: "pairs loadings free first_covariate",
    Predictor: "coefs offset scale free unidentified rounding",
    Edges: "straightened aligned cancelling parabolic collapsed vanished n_on_wall",
    Evidence: "converged proved n_starts n_agreeing",
    Solution: "params sensitivity curvature units diverging marks rank",
    ErrorModel: "kind use_t correction groups group_df maxlags kernel",
    SummaryStatistics: " ".join(SummaryStatistics.__annotations__),
    ScoreSource: "axes signs",
    Fit: "cov n_compared",
}


def _record(value: Any, **parts: Any) -> Record:
    return {key: getattr(value, key) for key in _KEYS[type(value)].split()} | parts


def _read(kind: Any, record: Record, **parts: Any) -> Any:
    values = {key: record[key] for key in _KEYS[kind].split()}
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}, **parts)


def study_record(model: BoundModel) -> Record:
    return {
        "encoder": model.encoder.to_state(),
        "corr": model.specification.corr,
        "weight_kind": model.weight_kind,
        "totals": _record(model.totals),
        "rows": None if model.kept_design is None else _rows_record(model.kept_design),
    }


def read_study(record: Record) -> BoundModel:
    encoder = Encoder.from_state(record["encoder"])
    frequency = record["weight_kind"] == "frequency"
    design = None if record["rows"] is None else _read_rows(encoder, record["rows"], frequency)
    specification = specify(encoder.layout, record["corr"], GAUSSIAN)
    return BoundModel(
        encoder,
        specification,
        GAUSSIAN,
        record["weight_kind"],
        _read(Totals, record["totals"]),
        design,
        None if design is None else family_of(design, GAUSSIAN, record["weight_kind"]),
        {},
    )


def _rows_record(design: Design) -> Record:
    """Only the variables that the formula uses, in the encoder's order; factors as their codes."""
    return {
        "outcome": design.endog,
        "weights": design.weights,
        "index": index_record(design.index),
        "variables": [getattr(values, "codes", values) for values in design.variables.values()],
    }


def _read_rows(encoder: Encoder, record: Record, frequency: bool) -> Design:
    variables = {
        name: values
        if info.levels is None
        else pd.Categorical.from_codes(values, list(info.levels))
        for (name, info), values in zip(encoder.variables.items(), record["variables"], strict=True)
    }
    index = read_index(record["index"])
    return restore_design(
        encoder, record["outcome"], variables, record["weights"], frequency, index
    )


def fit_record(fit: Fit, statistics: SummaryStatistics) -> Record:
    solution, basis = fit.solution, fit.predictor.basis
    predictor = _record(
        fit.predictor,
        form=_record(fit.predictor.form),
        predictors=[_record(each, whitening=_record(each.whitening)) for each in basis.sources],
        raised=fit.predictor.form.raised,
        sign=fit.predictor.form.sign,
        covariates=_record(basis.covariates),
    )
    return _record(
        fit,
        study=study_record(fit.model),
        solution=_record(
            solution,
            surface=predictor,
            ssr=solution.deviance,
            edges=_record(solution.edges),
            evidence=_record(solution.evidence),
        ),
        errors=_record(fit.errors),
        overview=_record(statistics),
        llf=fit.llf,
    )


def read_fit(record: Record) -> tuple[Fit, SummaryStatistics]:
    model, own = read_study(record["study"]), record["solution"]
    solution = _read(
        Solution,
        own,
        predictor=_read_surface(model.specification, own["surface"]),
        deviance=own["ssr"],
        edges=_read(Edges, own["edges"]),
        evidence=_read(Evidence, own["evidence"]),
    )
    errors = _read(ErrorModel, record["errors"])
    fit = _read(Fit, record, model=model, solution=solution, errors=errors)
    if model.kept_design is None:
        fit = replace(fit, kept=Kept(record["llf"], solution.deviance / fit.df_resid, None))
    return fit, _read(SummaryStatistics, record["overview"])


def _read_surface(specification: Specification, record: Record) -> Predictor:
    predictors = tuple(
        _read(
            ScoreSource,
            each,
            whitening=_read(Whitening, each["whitening"]),
            extents=None,
            dummies=None,
        )
        for each in record["predictors"]
    )
    basis = Basis(specification, predictors, _read(Whitening, record["covariates"]))
    predictor: Predictor = _read(
        Predictor,
        record,
        basis=basis,
        form=_read(
            Form, record["form"], raised=record.get("raised", False), sign=record.get("sign", 1.0)
        ),
    )
    return predictor
