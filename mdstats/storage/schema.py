"""What a saved fit holds.

Every key is spelled out here and belongs to the format, not to a class: renaming a field elsewhere
must not change a file. Changing a key's meaning needs a new version and a migration.
"""

from typing import Any

import pandas as pd

from mdstats.covariance import ErrorModel
from mdstats.design import Design, Encoder, restore_design
from mdstats.fitted import Fit
from mdstats.inference.overview import Overview
from mdstats.mean import Form
from mdstats.solver import Solution, Specification
from mdstats.solver.basis import Basis, Predictor
from mdstats.solver.edges import Edges
from mdstats.solver.solve import Evidence
from mdstats.solver.surface import Surface
from mdstats.solver.whiten import Whitening
from mdstats.storage.labels import index_record, read_index
from mdstats.study import Study, Totals, specify

Record = dict[str, Any]

_KEYS = {
    Totals: "nobs n_excluded n_missing n_zero_weight centered_tss uncentered_tss log_weights",
    Whitening: (
        "intercept spans_constant centre transform shift forward backward aliased constraints"
    ),
    Form: "pairs loadings free first_covariate",
    Surface: "coefs offset scale free unidentified rounding",
    Edges: "straightened aligned cancelling parabolic collapsed vanished n_on_wall",
    Evidence: "converged proved n_starts n_agreeing",
    Solution: "params sensitivity curvature units diverging marks ssr rank",
    ErrorModel: "kind use_t correction groups group_df maxlags kernel",
    Overview: "fvalue f_pvalue durbin_watson jarque_bera jarque_bera_pvalue skew kurtosis",
    Predictor: "axes signs",
    Fit: "cov n_compared",
}


def _record(value: Any, **parts: Any) -> Record:
    return {key: getattr(value, key) for key in _KEYS[type(value)].split()} | parts


def _read(kind: Any, record: Record, **parts: Any) -> Any:
    values = {key: record[key] for key in _KEYS[kind].split()}
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}, **parts)


def study_record(study: Study) -> Record:
    return {
        "encoder": study.encoder.to_state(),
        "corr": study.specification.corr,
        "weight_kind": study.weight_kind,
        "totals": _record(study.totals),
        "rows": None if study.kept_design is None else _rows_record(study.kept_design),
    }


def read_study(record: Record) -> Study:
    encoder = Encoder.from_state(record["encoder"])
    frequency = record["weight_kind"] == "frequency"
    design = None if record["rows"] is None else _read_rows(encoder, record["rows"], frequency)
    specification = specify(encoder.layout, record["corr"])
    return Study(
        encoder, specification, record["weight_kind"], _read(Totals, record["totals"]), design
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


def fit_record(fit: Fit, overview: Overview) -> Record:
    solution, basis = fit.solution, fit.surface.basis
    surface = _record(
        fit.surface,
        form=_record(fit.surface.form),
        predictors=[_record(each, whitening=_record(each.whitening)) for each in basis.predictors],
        covariates=_record(basis.covariates),
    )
    return _record(
        fit,
        study=study_record(fit.study),
        solution=_record(
            solution,
            surface=surface,
            edges=_record(solution.edges),
            evidence=_record(solution.evidence),
        ),
        errors=_record(fit.errors),
        overview=_record(overview),
    )


def read_fit(record: Record) -> tuple[Fit, Overview]:
    study, own = read_study(record["study"]), record["solution"]
    solution = _read(
        Solution,
        own,
        surface=_read_surface(study.specification, own["surface"]),
        edges=_read(Edges, own["edges"]),
        evidence=_read(Evidence, own["evidence"]),
    )
    errors = _read(ErrorModel, record["errors"])
    fit = _read(Fit, record, study=study, solution=solution, errors=errors)
    return fit, _read(Overview, record["overview"])


def _read_surface(specification: Specification, record: Record) -> Surface:
    predictors = tuple(
        _read(Predictor, each, whitening=_read(Whitening, each["whitening"]))
        for each in record["predictors"]
    )
    basis = Basis(specification, predictors, _read(Whitening, record["covariates"]))
    surface: Surface = _read(Surface, record, basis=basis, form=_read(Form, record["form"]))
    return surface
