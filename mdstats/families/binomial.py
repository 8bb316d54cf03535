"""The loss of a proportion, from the logs of the chances of success and of failure.

Each log is computed for itself, so neither is lost where the other chance rounds to 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from mdstats._typing import Array
from mdstats.families.links import Link, capped_exp

_SERIES_BELOW = 1e-5  # a cumulative hazard under which two terms of a series are the more exact
_LINEAR_ABOVE = 700.0  # log odds past which the exponential overflows and the loss is a line


class RowLoss(NamedTuple):
    """Each row's unweighted loss, and its derivatives in the predictor."""

    loss: Array
    first: Array
    second: Array


def binary_logit(signs: Array, eta: Array) -> RowLoss:
    """In few passes, for the commonest case. ``signs`` is -1 for a success and 1 for a failure."""
    against = eta * signs
    far = against.max(initial=0.0) > _LINEAR_ABOVE
    odds = np.exp(np.minimum(against, _LINEAR_ABOVE)) if far else np.exp(against, out=against)
    loss = np.maximum(np.log1p(odds), against) if far else np.log1p(odds)
    total = odds + 1
    miss = np.divide(odds, total, out=odds)
    second = np.divide(miss, total, out=total)
    return RowLoss(loss, np.multiply(miss, signs, out=miss), second)


def _logit(eta: Array) -> RowLoss:
    return binary_logit(np.array(-1.0), eta)


def _probit(eta: Array) -> RowLoss:
    mills = np.sqrt(2 / np.pi) / special.erfcx(-eta / np.sqrt(2))
    return RowLoss(-special.log_ndtr(eta), -mills, np.clip(mills * (mills + eta), 0, 1))


def _cloglog(eta: Array) -> RowLoss:
    hazard = capped_exp(eta)
    small, chance = hazard < _SERIES_BELOW, -np.expm1(-hazard)
    slope = 1 / special.exprel(hazard)
    loss = np.where(hazard > 1, -np.log1p(-np.exp(-hazard)), -np.log(chance))
    loss = np.where(small, hazard / 2 - hazard * hazard / 24 - eta, loss)
    excess = np.where(small, hazard / 2 + hazard * hazard / 12, hazard + slope - 1)
    return RowLoss(loss, -slope, slope * excess)


def _loglog(eta: Array) -> RowLoss:
    hazard = capped_exp(-eta)
    return RowLoss(hazard, -hazard, hazard)


def _log(eta: Array) -> RowLoss:
    return RowLoss(-eta, np.full_like(eta, -1.0), np.zeros_like(eta))


def _of_chance(chance: Array, slope: Array, bend: Array) -> RowLoss:
    first = -slope / chance
    return RowLoss(-np.log(chance), first, first * first - bend / chance)


# A failure at eta is as likely as a success at -eta under the second link of each pair.
_MIRRORS: dict[str, tuple[Callable[[Array], RowLoss], Callable[[Array], RowLoss]]] = {
    "logit": (_logit, _logit),
    "probit": (_probit, _probit),
    "cloglog": (_cloglog, _loglog),
    "loglog": (_loglog, _cloglog),
}


def success_and_failure(name: str, link: Link, eta: Array) -> tuple[RowLoss, RowLoss]:
    if name in _MIRRORS:
        success, mirror = _MIRRORS[name]
        loss, first, second = mirror(-eta)
        return success(eta), RowLoss(loss, -first, second)
    mean, slope, bend = link.mean(eta), link.slope(eta), link.bend(eta)
    failure = _of_chance(1 - mean, -slope, -bend)
    return _log(eta) if name == "log" else _of_chance(mean, slope, bend), failure
