"""The keys of format 2, and the field that each one fills. ``docs/saving.md`` says what they mean.

A key belongs to the format, so renaming a field changes only the right side of a pair here.
Changing what a key means, or adding one that files must have, needs a new version and a converter.
"""

from typing import Any

from mdstats.families import FamilyKind
from mdstats.fit.bound_model import Totals
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.fitted import Fit, Kept
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.optimize import Evidence, Solution
from mdstats.predictor.basis import Basis, ScoreSource
from mdstats.predictor.edges import Edges
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.hedged import Lookalikes
from mdstats.predictor.quadratic import Form
from mdstats.predictor.turn import Roots
from mdstats.predictor.whitening import Whitening

# Each entry is ``key=field``. A key that holds a record names its class in ``PARTS``.
_PAIRS = {
    FamilyKind: "name=name link=link options=options",
    Totals: """observations=nobs excluded=n_excluded incomplete=n_missing weightless=n_zero_weight
        squares_about_mean=centered_tss squares_about_zero=uncentered_tss events=n_events""",
    Fit: """estimates=solution errors=errors covariance=cov models_compared=n_compared
        in_place_of_rows=kept""",
    Kept: """log_likelihood=llf dispersion=scale for_effects=off_edges
        robust_covariance=robust_cov lookalikes=lookalikes""",
    Lookalikes: """roots=roots costs=costs shifts=shifts curve_effects=curves
        covariate_effects=covariates inverse_information=expected rounding_gradient=rounding
        fit_is_pointed=pointed""",
    Roots: "coefficients=quadratics roundings=roundings smoothings=lifts directions=moves",
    Solution: """parameters=params parameter_status=marks infinite=diverging parameter_units=units
        parameter_derivatives=sensitivity information=curvature deviance=deviance rank=rank
        predictor=predictor edges=edges search=evidence""",
    Evidence: "converged=converged proved_global=proved starts=n_starts agreeing=n_agreeing",
    Edges: """straight_axes=straightened aligned_axes=aligned cancelling_axes=cancelling
        merged_axes=collapsed zero_axes=vanished parabola=parabolic rows_at_zero=n_on_wall
        vertex_at_bound=bend_limited held_symmetric=symmetric separated_parameters=separated
        rows_at_mean_bounds=n_at_bounds""",
    Predictor: """columns=basis quadratic_form=form coefficients=coefs level=offset unit=scale
        directions=free unidentified_directions=unidentified radicand_tolerance=rounding
        smoothing=lift""",
    Form: """entries=pairs fixed_slopes=loadings estimated_slopes=free
        covariates_from=first_covariate has_sharpness=raised root_sign=sign""",
    Basis: "scores=sources covariates=covariates vertex_range=bend_range",
    ScoreSource: "axes=axes axis_signs=signs standardisation=whitening",
    Whitening: """centres=centre matrix=transform added=shift has_intercept=intercept
        has_constant=spans_constant to_standard=forward from_standard=backward
        collinear=aliased collinearities=constraints""",
    ErrorModel: """cov_type=kind chosen_by_user=named use_t=use_t use_correction=correction
        clusters=groups survey_strata=strata degrees_of_freedom=group_df maxlags=maxlags
        kernel=kernel observed_information=observed""",
    SummaryStatistics: """f=fvalue f_pvalue=f_pvalue null_deviance=null_deviance
        null_log_likelihood=llnull pearson_chi2=pearson_chi2 durbin_watson=durbin_watson
        jarque_bera=jarque_bera jarque_bera_pvalue=jarque_bera_pvalue skew=skew
        kurtosis=kurtosis""",
}
FIELDS: dict[Any, dict[str, str]] = {
    kind: dict(pair.split("=") for pair in pairs.split()) for kind, pairs in _PAIRS.items()
}
OPTIONAL = {"rows_at_mean_bounds": 0, "lookalikes": None}  # what stands for a key that a file lacks
PARTS: dict[str, Any] = {
    "family": FamilyKind,
    "totals": Totals,
    "fit": Fit,
    "for_effects": Fit,
    "in_place_of_rows": Kept,
    "lookalikes": Lookalikes,
    "roots": Roots,
    "estimates": Solution,
    "search": Evidence,
    "edges": Edges,
    "predictor": Predictor,
    "quadratic_form": Form,
    "columns": Basis,
    "scores": ScoreSource,
    "standardisation": Whitening,
    "covariates": Whitening,
    "errors": ErrorModel,
    "statistics": SummaryStatistics,
}
