"""Models that cannot be what the user meant, refused with the call to make instead."""

from typing import Any

from mdstats.errors import DataError
from mdstats.fit.bound_model import BoundModel


def refuse_others(others: dict[str, Any], formula: str) -> None:
    """Name the function that does take an argument of another kind of outcome."""
    for name, value in others.items():
        shown = repr(value) if isinstance(value, str) else "..."
        hint = "see help(mdstats.mdvlm)"
        if name in ("family", "offset", "exposure"):
            hint = f"use md.glm({formula!r}, data, {name}={shown})"
        elif name in ("status", "entry", "strata", "ties"):
            hint = f"use md.phreg({formula!r}, data, {name}={shown})"
        raise TypeError(f"a least-squares model does not take {name!r}; {hint}")


def with_axes_checked(model: BoundModel) -> BoundModel:
    """A root fitted to a 0/1 outcome by least squares gives risks below 0."""
    outcome = model.design.endog
    binary = outcome[0] in (0, 1) and ((outcome == 0) | (outcome == 1)).all()
    if model.layout.axes and binary and outcome.min() < outcome.max():
        raise DataError(
            f"the outcome {model.layout.outcome} is 0 or 1, which least squares would fit with "
            f'impossible risks; use md.glm({model.encoder.formula!r}, data, family="binomial")'
        )
    return model


def require_a_column(model: BoundModel) -> None:
    covariates = model.layout.covariates
    has_level = model.layout.axes or covariates.intercept or model.specification.free_level
    if not (has_level or model.design.columns[-1].any()):
        raise DataError(
            f"every fitted row is 0 in {', '.join(covariates.columns)}, and there is no intercept, "
            "so there is nothing to fit; check the column, or add an intercept"
        )
