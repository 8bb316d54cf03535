"""Rank fits by AIC."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mdstats.errors import DataError
from mdstats.families import fixed_dispersion
from mdstats.inference.comparable import Entry, check_comparable, entry
from mdstats.inference.rao_scott import design_based, effective_parameters

_COLUMNS = "k effective_k llf aic aicc bic delta_aic weight mse deviance dispersion qaic"


def compare(fits: Mapping[str, Any] | Iterable[Any]) -> pd.DataFrame:
    """Rank fits of one outcome and family on the same rows, best first.

    Parameters
    ----------
    fits : dict or list
        Results of mdstats, or of statsmodels' OLS, WLS, GLM, Logit, Probit, Poisson,
        NegativeBinomial or PHReg. Keys label the rows; a list is labelled by formula.

    Returns
    -------
    DataFrame
        ``k``, ``llf``, ``aic``, ``aicc``, ``bic``, ``delta_aic`` and the Akaike ``weight``. ``k``
        leaves out the dispersion, as in statsmodels. Gaussian fits add ``mse``, which is
        ``ssr / nobs``, and other GLMs the ``deviance``. Poisson fits add Pearson's ``dispersion``,
        and ``qaic``, which allows for it. Under sampling weights or a survey design ``aic`` is
        design-based, and counts ``effective_k`` parameters; there is no likelihood or BIC.
    """
    if not isinstance(fits, Iterable):
        raise TypeError('give the fits in a dict, as in compare({"OLS": a, "MDVLM": b})')
    named = fits.items() if isinstance(fits, Mapping) else map(_named, enumerate(fits, 1))
    entries = [entry(name, fit) for name, fit in named]
    if not entries:
        raise ValueError("there is nothing to compare; give at least one fit")
    for other in entries[1:]:
        check_comparable(entries[0], other)
        if _design(other) != _design(entries[0]):
            raise DataError(
                f"{entries[0].name} and {other.name} have different survey designs; "
                "fit both with the same cov_type and cov_kwds"
            )
    return ranking({each.name: statistics(each) for each in entries})


def _named(numbered: tuple[int, Any]) -> tuple[str, Any]:
    number, fit = numbered
    return f"{number}: {getattr(getattr(fit, 'model', None), 'formula', 'fit')}", fit


def _design(each: Entry) -> tuple[str, list[int]] | None:
    if each.fit is None or not design_based(each.fit.model, each.fit.errors):
        return None
    return each.fit.errors.kind, [int(codes.max()) for codes in each.fit.errors.groups]


def statistics(each: Entry) -> dict[str, float]:
    """A fit's own row of the ranking."""
    family, fit, k, name = each.family, each.fit, each.k, each.family.kind.name
    deviance = family.deviance(each.eta) if fit is None else fit.solution.deviance
    row: dict[str, float] = {"k": k}
    if name != "cox":
        row |= {"mse": deviance / family.nobs} if name == "gaussian" else {"deviance": deviance}
    if fit is not None and design_based(fit.model, fit.errors):
        # R's convention, but an estimated dispersion needs the likelihood to be free of units.
        # A Cox deviance leaves out the weights' constant, which R's AIC has.
        fixed = fixed_dispersion(family.kind) and name != "cox"
        misfit = deviance if fixed else -2 * family.loglike(each.eta, fit.df_resid)
        effective = effective_parameters(fit)
        return row | {"effective_k": effective, "aic": misfit + 2 * effective}
    llf = family.loglike(each.eta, family.nobs - k) if fit is None else fit.llf
    size = family.n_events if name == "cox" and family.n_events else family.nobs
    aic, room = 2 * k - 2 * llf, size - k - 1
    if name == "poisson":
        squares = family.residuals(each.eta, "pearson") ** 2
        total = squares.sum() if family.counts is None else squares @ family.counts
        row["dispersion"] = total / max(size - k, 1)
    aicc = aic + 2 * k * (k + 1) / room if room > 0 else np.inf
    return row | {"llf": llf, "aic": aic, "aicc": aicc, "bic": np.log(size) * k - 2 * llf}


def ranking(rows: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    names = sorted(rows, key=lambda name: rows[name]["aic"])
    table = {key: np.array([rows[name][key] for name in names]) for key in rows[names[0]]}
    table["delta_aic"] = table["aic"] - table["aic"][0]
    weight = np.exp(-0.5 * table["delta_aic"])
    table["weight"] = weight / weight.sum()
    if "dispersion" in table:
        table["qaic"] = 2 * table["k"] - 2 * table["llf"] / max(table["dispersion"][0], 1.0)
    columns = {key: table[key] for key in _COLUMNS.split() if key in table}
    return pd.DataFrame(columns, pd.Index(names, tupleize_cols=False))
