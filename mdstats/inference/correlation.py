"""The fit at each of a range of fixed correlations, as the paper tabulates it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mdstats.design.correlation import read_corr
from mdstats.fitted import Fit, loglike
from mdstats.solver.sweep import least_ssr_by_correlation


def profile_corr(fit: Fit, values: Sequence[float] | None) -> pd.DataFrame:
    study = fit.study
    if not replace(study.specification, corr=None).estimated_pairs:
        raise ValueError(
            "the model has no correlation to profile; it needs two axes of one kind, "
            'as in "y ~ real(x1) + real(x2)"'
        )
    grid = np.arange(11) / 10 if values is None else np.atleast_1d(np.asarray(values, dtype=float))
    matrices = [read_corr(float(value), study.layout) for value in grid]
    ssr, nobs = (
        least_ssr_by_correlation(study.specification, matrices, study.prepare),
        study.totals.nobs,
    )
    llf = [np.nan if np.isnan(fit.llf) else loglike(study, value) for value in ssr]
    return pd.DataFrame({"mse": ssr / nobs, "ssr": ssr, "llf": llf}, pd.Index(grid, name="corr"))
