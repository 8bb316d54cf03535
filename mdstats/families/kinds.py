"""The family that a user asks for, as plain data."""

import re
from typing import Any

from statsmodels.genmod import families

from mdstats.families.base import FamilyKind
from mdstats.families.links import POWERS

_NAMED = {
    "gaussian normal": FamilyKind("gaussian", "identity"),
    "binomial logit logistic bernoulli binary": FamilyKind("binomial", "logit"),
    "probit": FamilyKind("binomial", "probit"),
    "cloglog": FamilyKind("binomial", "cloglog"),
    "poisson": FamilyKind("poisson", "log"),
    "negativebinomial negbinomial negbinom negbin nbinom nb": FamilyKind(
        "negativebinomial", "log", {"alpha": 1.0}
    ),
    "gamma": FamilyKind("gamma", "inverse"),
    "inversegaussian invgauss": FamilyKind("inversegaussian", "inverse_squared"),
}
_CLASSES = (
    "Gaussian",
    "Binomial",
    "Poisson",
    "NegativeBinomial",
    "Gamma",
    "InverseGaussian",
    "Tweedie",
)
_BINOMIAL_LINKS = ("logit", "probit", "cloglog", "loglog", "cauchy", "logc")


def read_kind(family: Any) -> FamilyKind:
    """From a name, or a family of statsmodels' or its class. The defaults are statsmodels'."""
    if isinstance(family, FamilyKind):
        return family
    if isinstance(family, str):
        return _named(family)
    for name in _CLASSES:
        if family is getattr(families, name):
            return _named(name)
        if isinstance(family, getattr(families, name)):
            return _of_instance(name.lower(), family)
    raise TypeError(
        f"family must be a name such as 'binomial', or one of sm.families, not {family!r}."
    )


def statsmodels_family(kind: FamilyKind) -> Any:
    """The reverse of `read_kind`."""
    links, options = families.links, dict(kind.options)
    named = (links.Logit, links.Probit, links.CLogLog, links.LogLog, links.LogC, links.Log)
    link = {each.__name__.lower(): each for each in (*named, links.Identity)}
    power = options.pop("link_power", POWERS.get(kind.link))
    chosen = (link | {"cauchit": links.Cauchy}).get(kind.link, lambda: links.Power(power))()
    name = next(name for name in _CLASSES if name.lower() == kind.name)
    return getattr(families, name)(chosen, **options, check_link=False)


def cox_kind(ties: str = "efron") -> FamilyKind:
    if str(ties).lower() not in ("efron", "breslow"):
        raise ValueError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
    return FamilyKind("cox", "log", {"ties": ties.lower()})


def _named(text: str) -> FamilyKind:
    name = re.sub(r"[\s_.-]", "", text.lower())
    for spellings, kind in _NAMED.items():
        if name in spellings.split():
            return kind
    advice = (
        "use 'binomial', 'probit', 'cloglog', 'poisson', 'negativebinomial', 'gamma', "
        "'inversegaussian', 'gaussian', or one of sm.families"
    )
    if name in ("cox", "coxph", "survival"):
        advice = "use md.phreg(formula, data, status=...) for times to an event"
    elif name == "tweedie":
        advice = "give its power, as in sm.families.Tweedie(var_power=1.5)"
    elif name in ("quasibinomial", "quasipoisson"):
        advice = f"use {name.removeprefix('quasi')!r} and fit(cov_type='HC0')"
    raise ValueError(f"family={text!r} cannot be used: {advice}.")


def _of_instance(name: str, family: Any) -> FamilyKind:
    options: dict[str, Any] = {}
    if name == "negativebinomial":
        options["alpha"] = float(family.alpha)
        if not family.alpha > 0:
            raise ValueError("A negative binomial's alpha must be above 0; for 0 use 'poisson'.")
    if name == "tweedie":
        options.update(var_power=float(family.var_power), eql=bool(family.eql))
        if not 1 <= family.var_power <= 2:
            raise ValueError("Tweedie's likelihood needs a var_power from 1 to 2.")
    link = type(family.link).__name__.lower()
    if isinstance(family.link, families.links.Power):
        power = float(family.link.power)
        link = {value: key for key, value in POWERS.items()}.get(power, "power" if power else "log")
        if link == "power":
            options["link_power"] = power
    elif link != "log" and not (name == "binomial" and link in _BINOMIAL_LINKS):
        others = ", ".join(_BINOMIAL_LINKS) + ", " if name == "binomial" else ""
        raise ValueError(
            f"The link {type(family.link).__name__} cannot be used with the {name} family: "
            f"use {others}log, identity or a power."
        )
    return FamilyKind(name, "cauchit" if link == "cauchy" else link, options)
