"""Fit other formulas to a model's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mdstats._typing import Array
from mdstats.design import Design
from mdstats.errors import NegativeOutcomeError, TooFewRowsError
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.fitted import Fit

_ENOUGH_VALUES = 10


def bind_terms(model: BoundModel, terms: Iterable[str], corr: Any = "estimate") -> BoundModel:
    """With an intercept outside the root if the outcome turns out to need one."""
    terms = list(terms)
    own = model.with_formula(f"{model.layout.outcome} ~ {' + '.join(terms) or 1}", corr)
    if own.totals.nobs < own.specification.n_params + 2:
        # Such a model fits anything, and AIC would reward it.
        raise TooFewRowsError(f"too few rows for {own.specification.n_params} parameters")
    try:
        own.check_outcome()
    except NegativeOutcomeError:
        return bind_terms(model, ["1", *terms], corr)
    return own


def fit_rival(model: BoundModel, errors: ErrorModel) -> Fit:
    """Good only for ranking: it has no covariance. Its `status` stands in for warnings."""
    solution, found = model.optimum
    return Fit(model, solution, errors, np.empty((0, 0)), found)


def status(fit: Fit) -> str:
    if fit.solution.edges.separated:
        return "separated"
    return fit.solution.edges.status if fit.solution.evidence.converged else "stalled"


def count_values(values: Array) -> int:
    """Up to 10."""
    few = len(np.unique(values[:200]))
    return min(few if few >= _ENOUGH_VALUES else len(np.unique(values)), _ENOUGH_VALUES)


def distinct_values(design: Design) -> dict[str, int]:
    """For each term that is one numeric column, how many values it takes."""
    return {
        term.name: count_values(columns[term.start])
        for block, columns in zip(design.layout.blocks, design.columns, strict=True)
        for term in block.terms
        if block.columns[term.start : term.stop] == (term.name,)
    }
