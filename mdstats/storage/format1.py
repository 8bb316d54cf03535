"""Convert what mdstats 0.1.0 saved, in format 1, to format 2. This works on the data alone."""

import numpy as np

from mdstats.families.gaussian import gaussian_loglike, rounding_ssr
from mdstats.storage.archive import Record
from mdstats.storage.format1_formula import upgrade_state

_FLATNESS = 1e-6  # format 1's parabola is a root that is one over this high
_GROWN = 5.0  # units: at that height a finite slope has about 1, and a diverging one about 1000


def _renamed(record: Record, pairs: str) -> Record:
    """Each pair is ``new=old``, or a key that stays."""
    return {pair.split("=")[0]: record[pair.split("=")[-1]] for pair in pairs.split()}


def convert(record: Record) -> Record:
    """A fit, or the model alone, as its pickle holds it."""
    if "study" not in record:
        return {"model": _model(record)}
    study, solution = record["study"], record["solution"]
    totals, ssr, has_rows = study["totals"], solution["ssr"], study["rows"] is not None
    kept = {
        "log_likelihood": _loglike(study, ssr),
        "dispersion": ssr / ((totals["nobs"] - solution["rank"]) or np.nan),
        "for_effects": None,
        "robust_covariance": None,
    }
    errors = """cov_type=kind use_t use_correction=correction clusters=groups maxlags kernel
        degrees_of_freedom=group_df"""
    # Every band and effect had these errors, which is now so if the user chose them.
    newer = {"chosen_by_user": True, "survey_strata": None, "observed_information": False}
    fit = _renamed(record, "covariance=cov models_compared=n_compared") | {
        "estimates": _estimates(solution),
        "errors": _renamed(record["errors"], errors) | newer,
        "in_place_of_rows": None if has_rows else kept,
    }
    _add_sharpness(fit)
    overview = "f=fvalue f_pvalue durbin_watson jarque_bera jarque_bera_pvalue skew kurtosis"
    statistics = _renamed(record["overview"], overview) | {
        "null_deviance": totals["centered_tss"],
        "null_log_likelihood": _loglike(study, totals["centered_tss"]),
        "pearson_chi2": ssr,
    }
    return {"model": _model(study), "fit": fit, "statistics": statistics, "table": None}


def _loglike(study: Record, ssr: float) -> float:
    totals = study["totals"]
    ssr = max(ssr, rounding_ssr(totals["centered_tss"], totals["uncentered_tss"]))
    sampled = study["weight_kind"] == "sampling"
    return np.nan if sampled else gaussian_loglike(ssr, totals["nobs"], totals["log_weights"])


def _model(study: Record) -> Record:
    totals = """observations=nobs excluded=n_excluded incomplete=n_missing weightless=n_zero_weight
        squares_about_mean=centered_tss squares_about_zero=uncentered_tss"""
    if (rows := study["rows"]) is not None:
        rows = _renamed(rows, "outcome variables weights labels=index")
        rows |= {"by_role": {}, "strata_labels": ["tuple"]}
        rows |= {"positions": None, "fitted": None}
    return _renamed(study, "correlations=corr kind_of_weights=weight_kind") | {
        "formula": upgrade_state(study["encoder"]),
        "family": {"name": "gaussian", "link": "identity", "options": {}},
        "role_columns": {},
        "signs_by_mean": True,
        "totals": _renamed(study["totals"], totals) | {"events": None},
        "rows": rows,
    }


def _estimates(solution: Record) -> Record:
    own = """parameters=params parameter_status=marks infinite=diverging parameter_units=units
        parameter_derivatives=sensitivity information=curvature deviance=ssr rank"""
    edges = """straight_axes=straightened aligned_axes=aligned cancelling_axes=cancelling
        merged_axes=collapsed zero_axes=vanished parabola=parabolic rows_at_zero=n_on_wall"""
    search = "converged proved_global=proved starts=n_starts agreeing=n_agreeing"
    newer = {"vertex_at_bound": False, "held_symmetric": False, "separated_parameters": []}
    return _renamed(solution, own) | {
        "predictor": _predictor(solution["surface"]),
        "edges": _renamed(solution["edges"], edges) | newer,
        "search": _renamed(solution["evidence"], search),
    }


def _predictor(surface: Record) -> Record:
    own = """coefficients=coefs level=offset unit=scale directions=free
        unidentified_directions=unidentified radicand_tolerance=rounding"""
    form = (
        "entries=pairs fixed_slopes=loadings estimated_slopes=free covariates_from=first_covariate"
    )
    standard = """centres=centre matrix=transform added=shift has_intercept=intercept
        has_constant=spans_constant to_standard=forward from_standard=backward collinear=aliased
        collinearities=constraints"""
    scores = [
        _renamed(each, "axes axis_signs=signs")
        | {"standardisation": _renamed(each["whitening"], standard)}
        for each in surface["predictors"]
    ]
    covariates = _renamed(surface["covariates"], standard)
    plain = {"has_sharpness": False, "root_sign": 1.0}
    return _renamed(surface, own) | {
        "columns": {"scores": scores, "covariates": covariates, "vertex_range": None},
        "quadratic_form": _renamed(surface["form"], form) | plain,
        "smoothing": 0.0,
    }


def _add_sharpness(fit: Record) -> None:
    """With an outer intercept, a plain root is one of sharpness 1. A parabola's root, ``sqrt(1 +
    g)``, is ``1 + e r`` for the root ``r`` of ``g / (e (1 + e))`` at sharpness ``e / (1 + e)``."""
    estimates = fit["estimates"]
    predictor = estimates["predictor"]
    form, coefs = predictor["quadratic_form"], predictor["coefficients"].copy()
    entries = form["entries"]
    if not (predictor["columns"]["covariates"]["has_constant"] and (entries == 0).all(0).any()):
        return
    inside = entries.shape[1] + form["estimated_slopes"].shape[1]
    stretch, sharpness = np.ones(len(coefs)), 1.0
    if estimates["edges"]["parabola"]:
        e, units = _FLATNESS, estimates["parameter_units"]
        stretch[: entries.shape[1]], stretch[inside:] = 1 / (e * (1 + e)), 1 / e
        coefs[0], sharpness = coefs[0] - 1, e / (1 + e)
        predictor["level"] += predictor["unit"]
        predictor["unit"] *= e
        units = estimates["parameter_units"] = np.where(units == 1, 1.0, units * e)  # correlations
        at_limit = np.array(estimates["parameter_status"]) == "limit"
        estimates["infinite"] |= at_limit & (np.abs(estimates["parameters"]) > _GROWN * units)
    form["has_sharpness"] = True
    predictor["coefficients"] = np.insert(coefs * stretch, inside, sharpness)
    for key in ("unidentified_directions", "directions"):
        directions = np.insert(predictor[key] * stretch[:, None], inside, 0.0, axis=0)
        lengths = np.linalg.norm(directions, axis=0)
        predictor[key] = directions / lengths
    fit["covariance"] = fit["covariance"] * np.outer(lengths, lengths)
    estimates["information"] = estimates["information"] / np.outer(lengths, lengths)
    estimates["parameter_derivatives"] = estimates["parameter_derivatives"] / lengths
