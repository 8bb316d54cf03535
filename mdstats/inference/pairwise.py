"""All pairwise differences between the levels of a factor."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import t_test_multi
from statsmodels.stats.multitest import multipletests

from mdstats.errors import DataError
from mdstats.fit.fitted import Fit


class Pairwise(NamedTuple):
    result_frame: pd.DataFrame
    contrasts: np.ndarray
    term: str
    contrast_labels: list[str]


def _why_blank(fit: Fit, contrast: np.ndarray) -> str:
    marked = np.flatnonzero((contrast != 0) & ~fit.regular)
    return "; ".join(f"{fit.model.names[at]}: {fit.solution.marks[at]}" for at in marked)


@np.errstate(divide="ignore")  # statsmodels takes the log of 1 less a p-value of 1
def pairwise_tests(
    results: object, fit: Fit, term_name: str, method: str, alpha: float
) -> Pairwise:
    model = fit.model
    spans = [*model.specification.spans[:-2], model.specification.spans[-1]]
    factors = {}
    for block, span, products in zip(
        model.layout.blocks, spans, model.encoder.coding.products, strict=True
    ):
        for product in products:
            (name, coding), *others = product.factors
            if coding is not None and not others:
                prefix = "" if block.kind == "covariate" else f"{block.name}."
                factors[prefix + name] = name, coding, span.start + block.intercept + product.start
    if term_name not in factors:
        raise ValueError(f"{term_name!r} is not a factor term; the model has {list(factors)}")
    name, coding, first = factors[term_name]
    levels = model.encoder.levels(name)
    if len(levels) < 2:
        raise DataError(f"{term_name} has only one level in the fitted rows, so it has no pairs")
    pairs = list(combinations(range(len(levels)), 2))
    contrasts = np.zeros((len(pairs), len(model.names)))
    contrasts[:, first : first + len(coding)] = [coding[:, b] - coding[:, a] for a, b in pairs]
    labels = [f"{levels[b]}-{levels[a]}" for a, b in pairs]
    frame = t_test_multi(results, contrasts, method=method, alpha=alpha, contrast_names=labels)
    if (blank := frame["std err"].isna()).any():
        # statsmodels would rank the missing p-values among the others, and may reject them.
        reject, pvalues, *_ = multipletests(frame.iloc[:, 3].fillna(1.0), alpha, method)
        frame[f"pvalue-{method}"], frame[f"reject-{method}"] = (
            np.where(blank, np.nan, pvalues),
            reject,
        )
        frame["note"] = [_why_blank(fit, row) for row in contrasts]
    return Pairwise(frame, contrasts, term_name, labels)
