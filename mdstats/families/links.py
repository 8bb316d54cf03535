"""From the predictor to the mean. Nothing is clipped, so the tails stay accurate."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mdstats._typing import Array
from mdstats.families.base import FamilyKind

Curve = Callable[[Array], Array]
POWERS = {"identity": 1.0, "sqrt": 0.5, "inverse": -1.0, "inverse_squared": -2.0}
_LARGEST_EXPONENT = 300.0  # its exponential can still be squared
_RATIO_NAMES = {
    ("binomial", "logit"): "odds ratio",
    ("binomial", "log"): "risk ratio",
    ("binomial", "cloglog"): "hazard ratio",
    ("poisson", "log"): "rate ratio",
    ("negativebinomial", "log"): "rate ratio",
    ("cox", "log"): "hazard ratio",
}


@dataclass(frozen=True)
class Link:
    """The mean and its two derivatives in ``eta``. They are NaN where no mean has that ``eta``."""

    mean: Curve
    slope: Curve
    bend: Curve
    of_mean: Curve
    is_identity: bool = False
    ratio_name: str | None = None  # what the exponential of a difference in eta is called


def capped_exp(eta: Array) -> Array:
    return np.exp(np.minimum(eta, _LARGEST_EXPONENT))


def _quiet(*curves: Curve) -> Link:
    def quietly(curve: Curve) -> Curve:
        def evaluate(values: Array) -> Array:
            with np.errstate(all="ignore"):
                return curve(np.asarray(values, dtype=float))

        return evaluate

    mean, slope, bend, of_mean = map(quietly, curves)
    return Link(mean, slope, bend, of_mean)


def _power(power: float) -> Link:
    root = 1 / power

    def base(eta: Array) -> Array:
        return eta if power == -1 else np.where(eta < 0, np.nan, eta)

    return _quiet(
        lambda eta: base(eta) ** root,
        lambda eta: root * base(eta) ** (root - 1),
        lambda eta: root * (root - 1) * base(eta) ** (root - 2),
        lambda mean: mean**power,
    )


def _gumbel_density(eta: Array) -> Array:
    return np.exp(eta - np.exp(eta))


_LINKS = {
    "identity": replace(_quiet(np.copy, np.ones_like, np.zeros_like, np.copy), is_identity=True),
    "log": _quiet(np.exp, np.exp, np.exp, np.log),
    "logc": _quiet(
        lambda eta: -np.expm1(eta),
        lambda eta: -np.exp(eta),
        lambda eta: -np.exp(eta),
        lambda mean: np.log1p(-mean),
    ),
    "logit": _quiet(
        special.expit,
        lambda eta: special.expit(eta) * special.expit(-eta),
        lambda eta: -special.expit(eta) * special.expit(-eta) * np.tanh(eta / 2),
        special.logit,
    ),
    "probit": _quiet(
        special.ndtr,
        lambda eta: np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi),
        lambda eta: -eta * np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi),
        special.ndtri,
    ),
    "cloglog": _quiet(
        lambda eta: -np.expm1(-np.exp(eta)),
        _gumbel_density,
        lambda eta: _gumbel_density(eta) * (1 - capped_exp(eta)),
        lambda mean: np.log(-np.log1p(-mean)),
    ),
    "loglog": _quiet(
        lambda eta: np.exp(-np.exp(-eta)),
        lambda eta: _gumbel_density(-eta),
        lambda eta: _gumbel_density(-eta) * (capped_exp(-eta) - 1),
        lambda mean: -np.log(-np.log(mean)),
    ),
    "cauchit": _quiet(
        lambda eta: np.arctan2(1, -eta) / np.pi,
        lambda eta: 1 / (np.pi * (1 + eta * eta)),
        lambda eta: -2 * eta / (np.pi * (1 + eta * eta) ** 2),
        lambda mean: np.tan(np.pi * (mean - 0.5)),
    ),
}


def link_of(kind: FamilyKind) -> Link:
    link = _LINKS.get(kind.link) or _power(POWERS.get(kind.link) or kind.options["link_power"])
    otherwise = "ratio of means" if kind.link == "log" else None
    return replace(link, ratio_name=_RATIO_NAMES.get((kind.name, kind.link), otherwise))


def fixed_dispersion(kind: FamilyKind) -> bool:
    return kind.name in ("binomial", "poisson", "negativebinomial", "cox")


def robust_by_default(kind: FamilyKind) -> bool:
    """Real counts vary more than Poisson's law allows."""
    return kind.name == "poisson"
