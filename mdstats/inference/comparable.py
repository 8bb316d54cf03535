"""What is needed to compare fits, ours or statsmodels', and the check that they are comparable."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from statsmodels.discrete import discrete_model
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS, WLS

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.families import Family, FamilyKind, WeightKind, cox_kind, make_family, read_kind
from mdstats.fit.fitted import Fit

_NAMED_FAMILIES = {
    OLS: "gaussian",
    WLS: "gaussian",
    discrete_model.Logit: "logit",
    discrete_model.Probit: "probit",
    discrete_model.Poisson: "poisson",
}
_OF_VALUE, _OF_SPREAD = 3e-7, 1e-7  # the precision of float32, in which a fit may have worked


@dataclass(frozen=True, eq=False)
class Entry:
    """A fit on one convention: ``k`` leaves out the dispersion, and ``eta`` the offset."""

    name: str
    outcome: str
    family: Family
    index: pd.Index
    variables: Mapping[str, Any]
    k: int
    eta: Array
    fit: Fit | None = None  # ours
    columns: Array | None = None  # statsmodels': what is free to vary under its constraints


def entry(name: str, results: Any) -> Entry:
    fit = getattr(results, "_fit", results)
    if not isinstance(fit, Fit):
        return _theirs(name, results)
    model, design = fit.model, fit.model.design
    rows = design.index, design.variables
    return Entry(name, model.layout.outcome, model.family, *rows, fit.solution.rank, fit.eta, fit)


def _theirs(name: str, results: Any) -> Entry:
    model: Any = getattr(results, "model", None)
    kind = _their_kind(results, model)
    if kind is None:
        raise TypeError(
            f"{name} is a {type(results).__name__}; give fitted results of mdstats, or unpenalised "
            "ones of statsmodels' OLS, WLS, GLM, Logit, Probit, Poisson, NegativeBinomial or PHReg"
        )
    if model.exog is None:
        raise DataError(f"the rows of {name} were removed; fit the model again")
    exog, params = np.asarray(model.exog, float), np.asarray(results.params, float)
    constraints = getattr(results, "constraints", None)
    free = exog if constraints is None else exog @ linalg.null_space(constraints.coefs)
    columns = linalg.orth(free / np.maximum(np.abs(free).max(axis=0), np.finfo(float).tiny)).T
    labels, n_others = model.data.row_labels, len(params) - exog.shape[1]
    return Entry(
        name,
        str(model.endog_names),
        _their_family(name, model, kind),
        pd.RangeIndex(len(exog)) if labels is None else labels,
        {},
        len(columns) + n_others,
        exog @ params[: exog.shape[1]],
        columns=columns,
    )


def _their_kind(results: Any, model: Any) -> FamilyKind | None:
    """Subclasses, such as GEE, maximise no likelihood."""
    if type(results).__name__.startswith(("L1", "Regularized")):
        return None
    if type(model) is PHReg:
        return cox_kind(model.ties)
    if type(model) is discrete_model.NegativeBinomial and model.loglike_method == "nb2":
        alpha = float(np.asarray(results.params)[-1])
        return FamilyKind("negativebinomial", "log", {"alpha": alpha})
    family = model.family if type(model) is GLM else _NAMED_FAMILIES.get(type(model))
    return None if family is None else read_kind(family)


def _their_family(name: str, model: Any, kind: FamilyKind) -> Family:
    def held(attribute: str, neutral: float) -> Any:
        values = getattr(model, attribute, None)
        return None if values is None or np.all(values == neutral) else np.asarray(values, float)

    outcome = np.asarray(model.endog, float)
    extras = {"entry": held("entry", 0), "status": getattr(model, "status", None)}
    # statsmodels holds the exposure as its log.
    shifts = [each for each in (held("offset", 0), held("exposure", 0)) if each is not None]
    extras["offset"] = sum(shifts) if shifts else None
    if getattr(model, "strata", None) is not None:
        extras["strata"] = pd.factorize(model.strata)[0]
    if (trials := held("n_trials", 1)) is not None:
        outcome, extras["failures"] = outcome * trials, (1 - outcome) * trials
    weights = held("weights" if isinstance(model, WLS) else "var_weights", 1)
    weight_kind: WeightKind = "none" if weights is None else "precision"
    if (counts := held("freq_weights", 1)) is not None:
        if weights is not None:
            raise DataError(f"{name} has both var_weights and freq_weights; fit it with one")
        weights, weight_kind = counts, "frequency"
    given = {role: values for role, values in extras.items() if values is not None}
    return make_family(kind, outcome, weights, weight_kind, given, {"outcome": model.endog_names})


def check_comparable(a: Entry, b: Entry) -> Array | slice:
    """Refuse fits whose likelihoods are not of one thing. Gives ``b``'s rows in ``a``'s order."""
    names, first, second = f"{a.name} and {b.name}", a.family, b.family
    if first.kind.name != second.kind.name:
        raise DataError(
            f"{names} have different families ({first.kind.name} and {second.kind.name}), whose "
            "likelihoods cannot be compared; fit both with the same one"
        )
    if (ties := first.kind.options.get("ties")) != second.kind.options.get("ties"):
        raise DataError(f"{names} treat ties differently; fit both with ties={ties!r}")
    order = _matching_rows(a, b)
    if order is None:
        raise DataError(
            f"{names} were fitted to different rows ({len(a.index):,} and {len(b.index):,}); "
            "drop the rows that are incomplete for any of the models, and fit them all again"
        )
    if not _close(first.outcome, second.outcome[order]):
        raise DataError(
            f"{names} have different outcomes ({a.outcome} and {b.outcome}) or different rows; "
            "fit both to the same values"
        )
    for role, neutral in {"weights": 1, "trials": 1, "status": 1, "entry": 0, "strata": 0}.items():
        own, other = getattr(first, role, None), getattr(second, role, None)
        if own is other:
            continue
        own = np.full(len(a.index), neutral) if own is None else own
        other = np.full(len(a.index), neutral) if other is None else other[order]
        if role == "strata":
            own, other = pd.factorize(own)[0], pd.factorize(other)[0]
        if not _close(own, other):
            raise DataError(f"{names} have different {role}; fit both with the same")
    sampled = {family.weight_kind == "sampling" for family in (first, second)}
    if len(sampled) > 1 or not np.isclose(first.nobs, second.nobs):
        raise DataError(f"{names} have different weights; fit both with the same kind")
    return order


def _close(a: Array, b: Array) -> bool:
    return a is b or bool((np.abs(a - b) <= _OF_VALUE * np.abs(a) + _OF_SPREAD * a.std()).all())


def _matching_rows(a: Entry, b: Entry) -> Array | slice | None:
    if len(a.index) != len(b.index):
        return None
    if a.index.equals(b.index):
        return slice(None)
    own, other = a.family.outcome, b.family.outcome
    if a.index.is_unique and b.index.is_unique and a.index.nlevels == b.index.nlevels:
        order = b.index.get_indexer(a.index)
        if (order >= 0).all() and _close(own, other[order]):
            return np.asarray(order)
    # Arrays, or a reset index, leave only the values to go by.
    counted = pd.RangeIndex(len(a.index))
    shared = a.variables.keys() & b.variables.keys()
    same = all(np.array_equal(a.variables[name], b.variables[name]) for name in shared)
    unlabelled = a.index.equals(counted) or b.index.equals(counted)
    return slice(None) if unlabelled and same and _close(own, other) else None
