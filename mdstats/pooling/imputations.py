"""The fits to pool, checked to be of one model and given one average row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.fit import covariance
from mdstats.fit.bound_model import BoundModel, family_of
from mdstats.fit.fitted import Fit, Kept


class Imputations:
    def __init__(self, fits: Sequence[Fit]) -> None:
        for index, fit in enumerate(fits[1:], 1):
            for (what, first), (_, own) in zip(_traits(fits[0]), _traits(fit), strict=True):
                if own != first:
                    raise DataError(
                        f"fits[{index}] differs from fits[0] in its {what}: {own} against "
                        f"{first}; fit the same model to every imputed data set"
                    )
        self.fits = fits
        self.df = max(min(map(_complete_df, fits)), 1.0)
        self.errors = self.described(covariance.describe(fits[0].off_edges.errors))

    def described(self, errors: str) -> str:
        return f"{errors}, pooled over {len(self.fits)} imputations"

    @cached_property
    def model(self) -> BoundModel:
        """On the rows of all the imputations, to give one grid, set of groups and average row."""
        first, designs = self.fits[0].model, [fit.model.design for fit in self.fits]
        one = designs[0]
        design = replace(
            one,
            endog=np.concatenate([each.endog for each in designs]),
            columns=tuple(map(np.hstack, zip(*(each.columns for each in designs), strict=True))),
            weights=None if one.weights is None else np.hstack([d.weights for d in designs]),
            variables={k: _stacked([each.variables[k] for each in designs]) for k in one.variables},
            extras={k: np.concatenate([each.extras[k] for each in designs]) for k in one.extras},
        )
        family = family_of(design, first.family_kind, first.weight_kind)
        return replace(first, kept_design=design, kept_family=family)

    @cached_property
    def for_effects(self) -> list[Fit]:
        """Each fit's curve and errors, with its own knots and centres, at the shared row."""
        kept = Kept(np.nan, np.nan, None, None)  # only so that for_effects is the fit itself
        return [
            replace(fit, model=replace(self.model, encoder=fit.model.encoder), kept=kept)
            for fit in (each.for_effects for each in self.fits)
        ]

    def split(self, rows: Array) -> list[Array]:
        """Positions among the rows of ``model``, as positions among each fit's own."""
        starts = np.cumsum([0, *(len(fit.model.design.endog) for fit in self.fits[:-1])])
        parts = np.split(rows, rows.searchsorted(starts[1:]))
        return [part - start for part, start in zip(parts, starts, strict=True)]


def _stacked(parts: list[Any]) -> Any:
    """Numbers keep to the range that every imputation has, as a spline may end at its own."""
    if isinstance(parts[0], pd.Categorical):
        return pd.api.types.union_categoricals(parts)
    return np.concatenate(parts).clip(max(map(np.min, parts)), min(map(np.max, parts)))


def _complete_df(fit: Fit) -> float:
    """As in R's mice, a Cox model's come from its events."""
    events = fit.model.totals.n_events if fit.model.specification.free_level else None
    return fit.errors.finite_df(events - fit.solution.rank if events else fit.df_resid)


def _traits(fit: Fit) -> Iterator[tuple[str, Any]]:
    model = fit.model
    blocks = (
        [b.name, *["1"] * b.intercept, *(t.name for t in b.terms)] for b in model.layout.blocks
    )
    *axes, (_, *outer) = blocks
    parts = [*(f"{name}({' + '.join(terms)})" for name, *terms in axes), *outer]
    yield "family or link", model.family_kind
    yield "formula", f"{model.layout.outcome} ~ {' + '.join(parts)}"
    for name, info in model.encoder.variables.items():
        yield f"levels of {name!r}", info.levels
    yield "levels or parameters", model.names
    yield "fixed correlations", np.array2string(np.asarray(model.specification.corr))
    yield "offset, exposure, strata or entry", sorted(model.extra_names)
    yield "kind of weights", model.weight_kind
    yield "cov_type", fit.errors.kind
