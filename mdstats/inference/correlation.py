"""The fit at each of a range of fixed correlations, as the paper tabulates it."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from mdstats.design.correlation import read_corr
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.estimation import estimate
from mdstats.fit.fitted import Fit, make_fit
from mdstats.optimize import solve_along
from mdstats.progress import progress_bar

_FEW_ROWS = 10_000  # on more, a search costs little beside the passes that finish it
_INSIDE = 1e-3  # nearer 0 or 1, a correlation may make a model of another form
_ERRORS = ErrorModel("nonrobust")
# For each grid its deviances and log-likelihoods, so that a table and its plot share them.
_known: WeakKeyDictionary[BoundModel, dict[tuple[float, ...], list[tuple[float, float]]]]
_known = WeakKeyDictionary()


def profile_corr(fit: Fit, values: Sequence[float] | None) -> pd.DataFrame:
    model = fit.model
    pairs = replace(model.specification, corr=None).estimated_pairs
    if not pairs:
        raise ValueError(
            "the model has no correlation to profile; it needs two axes of one kind, "
            'as in "y ~ real(x1) + real(x2)"'
        )
    grid = np.arange(11) / 10 if values is None else np.atleast_1d(np.asarray(values, dtype=float))
    for value in grid.tolist():
        read_corr(value, model.layout)
    # Negating one of two axes negates their correlation, and changes nothing else.
    distinct, places = np.unique(np.abs(grid) if len(pairs) == 1 else grid, return_inverse=True)
    known, key = _known.setdefault(model, {}), tuple(distinct.tolist())
    if key not in known:
        known[key] = _misfits(fit, key)
    deviance, llf = np.array(known[key])[places].T
    columns = {"deviance": deviance}
    if model.least_squares:
        columns = {"mse": deviance / model.totals.nobs, "ssr": deviance}
    return pd.DataFrame(columns | {"llf": llf}, pd.Index(grid, name="corr"))


def _misfits(fit: Fit, values: Sequence[float]) -> list[tuple[float, float]]:
    def at(value: float) -> BoundModel:
        corr = read_corr(value, fit.model.layout)
        return replace(fit.model, specification=replace(fit.model.specification, corr=corr))

    smooth = fit.solution.evidence.converged and len(fit.model.design.endog) <= _FEW_ROWS
    row = {value: at(value) for value in values if smooth and _INSIDE < value < 1 - _INSIDE}
    with progress_bar("Correlations", len(values), True) as bar:
        solutions = solve_along([model.problem for model in row.values()])
        carried = {v: s for v, s in zip(row, solutions, strict=True) if s.evidence.converged}
        misfits = []
        for value in values:
            if value in carried:
                own = make_fit(row[value], carried[value], _ERRORS)
            else:
                own = estimate(at(value), _ERRORS)
            misfits.append((own.solution.deviance, own.llf))
            bar.update()
    return misfits
