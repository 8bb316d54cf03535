"""A stratified sample of primary sampling units (PSUs), drawn with replacement.

The fitted rows are a domain: a PSU that holds none of them still counts in its stratum.
"""

from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.design import Design
from mdstats.errors import DataError

_MOST_NAMED = 5


def read_survey(design: Design, strata: Any, psu: Any) -> tuple[Array, Array, float]:
    """Each fitted row's PSU, each PSU's stratum, and the design's degrees of freedom.

    The PSUs that hold fitted rows are numbered first.
    """
    fitted = np.arange(design.n_input) if design.positions is None else design.positions

    def read(values: Any, what: str, otherwise: Array) -> tuple[Array, Any]:
        codes, labels = pd.factorize(
            otherwise if values is None else design.align_input(values, what)
        )
        check_present(codes[fitted], values, what)
        return codes, labels

    layers, labels = read(strata, "strata", np.zeros(design.n_input, dtype=int))
    units = read(psu, "psu", np.arange(design.n_input))[0]
    known = (layers >= 0) & (units >= 0) & np.isin(layers, layers[fitted])
    keys = layers * design.n_input + units
    codes, unique = pd.factorize(np.concatenate([keys[fitted], keys[known]]))
    psu_strata, present = pd.factorize(unique // design.n_input)
    if len(lonely := labels[present[np.bincount(psu_strata) == 1]]):
        names = [f"{x:.12g}" if isinstance(x, float) else str(x) for x in lonely[:_MOST_NAMED]]
        where = f"stratum {', '.join(names)}{' and others' * (len(lonely) > _MOST_NAMED)}"
        raise DataError(
            f"there is only one PSU in {'the data' if strata is None else where}, which gives no "
            "variance; merge such a stratum with a similar one, or if rows were left out "
            "beforehand, pass all of them and choose with subset="
        )
    codes = codes[: len(fitted)]
    return codes, psu_strata, max(float(codes.max() + 1 - len(present)), 1.0)


def check_present(codes: Array, values: Any, what: str) -> None:
    if missing := np.count_nonzero(codes < 0):
        what = f"{what} {values!r}" if isinstance(values, str) else what
        raise DataError(
            f"{what} is missing in {missing:,} of the fitted rows; fill it in or drop those rows"
        )


def stratified_meat(scores: Array, codes: Array, strata: Array) -> Array:
    """The variance of the scores' total, from the spread of the PSUs' totals in each stratum."""
    sizes = np.bincount(strata)
    totals = np.array([np.bincount(codes, row, len(strata)) for row in scores], dtype=float)
    totals -= np.array([np.bincount(strata, row) / sizes for row in totals])[:, strata]
    return np.asarray((totals * (sizes / (sizes - 1))[strata]) @ totals.T)


def rao_wu(strata: Array, rng: np.random.Generator, size: int) -> Array:
    """Each PSU's factor in ``size`` resamples, which draw one PSU fewer than a stratum has."""
    sizes, order = np.bincount(strata), np.argsort(strata, kind="stable")
    starts, choices = (np.repeat(each, sizes - 1) for each in (np.cumsum(sizes) - sizes, sizes))
    picks = order[starts + rng.integers(choices, size=(size, len(starts)))]
    drawn = np.array([np.bincount(row, minlength=len(strata)) for row in picks])
    return np.asarray(drawn * (sizes / (sizes - 1))[strata])
