"""The fitted model as the paper describes it: a metric on the axes, and on the columns."""

import numpy as np
import pandas as pd

from mdstats.fit.fitted import Fit


def metric(fit: Fit) -> pd.DataFrame:
    specification = fit.model.specification
    signs = np.array([axis.sign for axis in specification.axes], dtype=float)
    signs *= specification.root_sign
    names = [axis.name for axis in fit.model.layout.axes]
    return pd.DataFrame(specification.correlations(fit.solution.params) * signs + 0.0, names, names)


def quadratic_form(fit: Fit) -> pd.DataFrame:
    """``Q`` in ``f = x' Q x``, over the constant and the axes' distinct columns."""
    labels = [column for axis in fit.model.layout.axes for column in axis.columns]
    names = list(dict.fromkeys(labels))
    merge = np.eye(len(names) + 1)[[0, *(1 + names.index(label) for label in labels)]]
    index = ["Intercept", *names]
    return pd.DataFrame(merge.T @ fit.predictor.expansion().matrix[0] @ merge, index, index)


def metric_tensor(fit: Fit) -> pd.DataFrame:
    if fit.model.layout.axes:
        return quadratic_form(fit).iloc[1:, 1:]
    # OLS is the model whose axes all point one way.
    covariates = fit.model.layout.covariates
    slopes, names = fit.solution.params[int(covariates.intercept) :], list(covariates.columns)
    return pd.DataFrame(np.outer(slopes, slopes), names, names)
