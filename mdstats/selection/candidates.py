"""Fit other formulas to a study's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mdstats.covariance import ErrorModel
from mdstats.design import Design
from mdstats.errors import NegativeOutcomeError, TooFewRowsError
from mdstats.estimation import estimate
from mdstats.fitted import Fit
from mdstats.study import Study, make_study


def fit_terms(study: Study, terms: Iterable[str], corr: Any = "estimate") -> Fit:
    """With an intercept outside the root if the outcome turns out to need one."""
    terms = list(terms)
    design = study.design.refit(f"{study.layout.outcome} ~ {' + '.join(terms) or 1}")
    try:
        own = make_study(design, corr, study.weight_kind)
        if own.totals.nobs < own.specification.n_params + 2:
            # Such a model fits anything, and AIC would reward it.
            raise TooFewRowsError(f"{design.encoder.formula!r} leaves too few rows; use more")
        return estimate(own, ErrorModel("nonrobust"))
    except NegativeOutcomeError:
        return fit_terms(study, ["1", *terms], corr)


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
