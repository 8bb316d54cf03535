"""What only a Cox model has: survival curves, and the test of proportional hazards."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.design.cleaning import read_levels
from mdstats.design.column import listed
from mdstats.errors import DataError
from mdstats.families.cox import Cox
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.prediction import beside, means_at

_NEW_DIRECTION = 1e-6  # of the largest singular value


def _cox(model: BoundModel, call: str, instead: str) -> Cox:
    if not model.specification.free_level:
        raise ValueError(f"{call} is for Cox models, which md.phreg fits; use {instead} here")
    assert isinstance(model.family, Cox)
    return model.family


def _strata(model: BoundModel, data: Any, index: pd.Index, given: Any) -> Array:
    """Each row's code, or -1 where its stratum is missing."""
    design = model.design
    if "strata" not in design.extras:
        if given is not None:
            raise ValueError("the model has no strata; leave strata= out")
        return np.zeros(len(index), dtype=np.intp)
    if data is None and given is None:
        return design.extras["strata"]
    names = design.extra_names["strata"]
    if given is None and names is None:
        raise DataError("the model has strata, so new rows need them too; pass strata=")
    wanted = [given] if given is not None else names if isinstance(names, tuple) else [names]
    columns = [read_levels(beside(model, data, index, each, "strata"), "strata") for each in wanted]
    missing = np.any([column.missing() for column in columns], axis=0)
    parts = [column.as_labels() for column in columns]
    labels = list(parts[0] if len(parts) == 1 else zip(*parts, strict=True))
    known = {label: code for code, label in enumerate(design.strata_levels)}
    codes = np.array([known.get(label, -1) for label in labels], dtype=np.intp)
    if len(unseen := np.flatnonzero((codes < 0) & ~missing)):
        raise DataError(
            f"the stratum {labels[unseen[0]]!r} was not fitted; use one of {listed(list(known))}"
        )
    return codes


def predict_survival(fit: Fit, data: Any, times: Any, offset: Any, strata: Any) -> pd.DataFrame:
    model = fit.model
    family = _cox(model, "predict_survival", "predict()")
    eta, index = means_at(model, fit.predictor, data, "linear", offset)
    if times is None:
        times = np.unique(family.outcome[family.status > 0])
    points = np.atleast_1d(np.asarray(times, dtype=float))
    if points.ndim > 1 or not (points >= 0).all():
        raise ValueError("give times as a flat list of numbers that are not negative or missing")
    codes = _strata(model, data, index, strata)
    used, inverse = np.unique(codes, return_inverse=True)
    hazard = family.baseline(fit.eta).at(points, used[:, None])
    hazard[used < 0] = np.nan
    with np.errstate(divide="ignore", over="ignore"):
        survival = np.exp(-np.exp(np.log(hazard)[inverse] + eta[:, None]))
    return pd.DataFrame(survival, index, pd.Index(np.atleast_1d(times), name="time"))


def _curve_columns(fit: Fit) -> Array:
    """The independent ways in which the root can change."""
    predictor = fit.off_edges.predictor
    inside = predictor.free.copy()
    inside[predictor.form.n_curve :] = 0.0
    jacobian = replace(predictor, free=inside).gradient(fit.model.design.columns)[1]
    jacobian -= jacobian.mean(axis=1, keepdims=True)
    _, sizes, directions = np.linalg.svd(jacobian, full_matrices=False)
    return np.asarray(directions[sizes > _NEW_DIRECTION * sizes.max(initial=0.0)])


@one_thread()
def proportionality_test(fit: Fit, transform: str) -> pd.DataFrame:
    model, layout = fit.model, fit.model.layout
    family = _cox(model, "proportionality_test", "plot_diagnostics()")
    columns = model.design.columns[-1]
    groups = {term.name: np.arange(term.start, term.stop) for term in layout.covariates.terms}
    if layout.axes:
        curve = _curve_columns(fit)
        name = " + ".join(
            f"{axis.kind}({' + '.join(term.name for term in axis.terms)})"
            for axis in layout.axes
            if axis.terms
        )
        groups = {name: len(columns) + np.arange(len(curve))} | groups
        columns = np.concatenate([columns, curve])
    if not len(columns):
        raise ValueError("the model has no terms whose effect could change with time; add one")
    found = family.proportionality(fit.eta, columns, groups, transform)
    table = pd.DataFrame.from_dict(
        found.groups | {"GLOBAL": found.overall}, orient="index", columns=["statistic", "df"]
    )
    return table.assign(pvalue=np.where(table.df > 0, special.chdtrc(table.df, table.statistic), 1))
