"""The fit at each of a range of fixed correlations, as the paper tabulates it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mdstats.design.correlation import read_corr
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.estimation import estimate
from mdstats.fit.fitted import Fit
from mdstats.progress import with_progress


def profile_corr(fit: Fit, values: Sequence[float] | None) -> pd.DataFrame:
    model = fit.model
    if not replace(model.specification, corr=None).estimated_pairs:
        raise ValueError(
            "the model has no correlation to profile; it needs two axes of one kind, "
            'as in "y ~ real(x1) + real(x2)"'
        )
    grid = np.arange(11) / 10 if values is None else np.atleast_1d(np.asarray(values, dtype=float))
    matrices = [read_corr(float(value), model.layout) for value in grid]
    models = (
        replace(model, specification=replace(model.specification, corr=m))
        for m in with_progress(matrices, "Correlations")
    )
    fits = (estimate(each, ErrorModel("nonrobust")) for each in models)
    deviance, llf = np.array([(each.solution.deviance, each.llf) for each in fits]).T
    columns = {"deviance": deviance}
    if model.least_squares:
        columns = {"mse": deviance / model.totals.nobs, "ssr": deviance}
    return pd.DataFrame(columns | {"llf": llf}, pd.Index(grid, name="corr"))
