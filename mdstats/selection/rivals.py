"""Fit other formulas to a model's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mdstats.design import Design
from mdstats.errors import NegativeOutcomeError, TooFewRowsError
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.estimation import estimate
from mdstats.fit.fitted import Fit


def fit_terms(model: BoundModel, terms: Iterable[str], corr: Any = "estimate") -> Fit:
    """With an intercept outside the root if the outcome turns out to need one."""
    terms = list(terms)
    formula = f"{model.layout.outcome} ~ {' + '.join(terms) or 1}"
    try:
        own = model.with_formula(formula, corr)
        if own.totals.nobs < own.specification.n_params + 2:
            # Such a model fits anything, and AIC would reward it.
            raise TooFewRowsError(f"{formula!r} leaves too few rows; use more")
        return estimate(own, ErrorModel("nonrobust"))
    except NegativeOutcomeError:
        return fit_terms(model, ["1", *terms], corr)


def distinct_values(design: Design) -> dict[str, int]:
    """For each term that is one numeric column, how many values it takes, counting up to 10."""
    counts = {}
    for block, columns in zip(design.layout.blocks, design.columns, strict=True):
        for term in block.terms:
            if block.columns[term.start : term.stop] == (term.name,):
                values = columns[term.start]
                few = len(np.unique(values[:200]))
                counts[term.name] = min(few if few >= 10 else len(np.unique(values)), 10)
    return counts
