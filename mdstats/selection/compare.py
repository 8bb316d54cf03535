"""Rank fits by AIC."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mdstats.inference.comparable import Entry, check_comparable, entry


def compare(fits: Mapping[str, Any] | Iterable[Any]) -> pd.DataFrame:
    """Rank fits of one outcome on the same rows, best first.

    Parameters
    ----------
    fits : dict or list
        Results of mdstats, or of statsmodels' OLS, WLS or Gaussian GLM. Keys label the rows; a
        list is labelled by formula.

    Returns
    -------
    DataFrame
        ``k``, ``llf``, ``aic``, ``aicc``, ``bic``, ``delta_aic``, the Akaike ``weight``, and
        ``mse``, which is ``ssr / nobs``. ``k`` leaves out the error variance, as in statsmodels.
    """
    if not isinstance(fits, Iterable):
        raise TypeError('give the fits in a dict, as in compare({"OLS": a, "MDVLM": b})')
    named = fits.items() if isinstance(fits, Mapping) else map(_named, enumerate(fits, 1))
    entries = [entry(name, fit) for name, fit in named]
    if not entries:
        raise ValueError("there is nothing to compare; give at least one fit")
    for other in entries[1:]:
        check_comparable(entries[0], other)
    return ranking(entries)


def _named(numbered: tuple[int, Any]) -> tuple[str, Any]:
    number, fit = numbered
    return f"{number}: {getattr(getattr(fit, 'model', None), 'formula', 'fit')}", fit


def ranking(entries: list[Entry], shares: Any = 1.0) -> pd.DataFrame:
    """``shares`` scale the Akaike weights of rows that repeat one model."""
    k, llf, ssr = (
        np.array([getattr(each, name) for each in entries]) for name in ("k", "llf", "ssr")
    )
    nobs = entries[0].nobs
    aic = 2 * k - 2 * llf
    room = nobs - k - 1
    weight = np.exp(-0.5 * (aic - aic.min())) * shares
    columns = {
        "k": k,
        "llf": llf,
        "aic": aic,
        "aicc": aic + np.where(room > 0, 2 * k * (k + 1) / np.maximum(room, 1e-9), np.inf),
        "bic": np.log(nobs) * k - 2 * llf,
        "delta_aic": aic - aic.min(),
        "weight": weight / weight.sum(),
        "mse": ssr / nobs,
    }
    index = pd.Index([each.name for each in entries], tupleize_cols=False)
    return pd.DataFrame(columns, index).sort_values("aic", kind="stable")
