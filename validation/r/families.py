"""GLMs, Cox models and surveys against R. ``families.R`` states the models again."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import statsmodels.api as sm

import mdstats as md
from validation.r.answers import Answer, signs_like
from validation.r.compare import Difference, relative
from validation.r.tables import table

_COVARIANCES: dict[str, dict[str, Any]] = {
    "model": {"cov_type": "nonrobust"},
    "Hessian": {"cov_type": "nonrobust"},
    "HC0": {"cov_type": "HC0"},
    "cluster": {"cov_type": "cluster", "groups": "site", "use_correction": False},
    "survey": {"cov_type": "survey", "strata": "stratum", "psu": "psu"},
}
_QUANTITIES = {
    "deviance": ("Deviance", 1e-7),
    "llf": ("Log-likelihood", 1e-7),
    "proportionality": ("`cox.zph` statistics", 1e-6),
    "aic": ("Design-based AIC and its parameters", 1e-6),
    "nested": ("Rao-Scott statistic and p-value", 1e-5),
}


@dataclass(frozen=True)
class Case:
    table: str
    formula: str
    options: dict[str, Any]
    smaller: str | None = None  # its right-hand side
    errors: dict[str, Any] = field(default_factory=dict)

    def fit(self, terms: str | None = None) -> md.MDVLMResults:
        build = md.phreg if "status" in self.options else md.glm
        formula = f"{self.formula.split('~')[0]}~ {terms}" if terms else self.formula
        data = table(self.table)
        subset = data["domain"] == 1 if "prob_weights" in self.options else None
        return build(formula, data, subset=subset, **self.options).fit(**self.errors)


_DIED, _LUNG = "death ~ age + sex + wt71", "time ~ age + sex + ecog"
_SLEEP, _U = "sleep + sleep2 + age + male", "real(1) + real(x) + z"
_COX, _LOGIT = {"status": "dead"}, {"family": "binomial"}
_LOG_GAMMA = {"family": sm.families.Gamma(sm.families.links.Log())}
_SAMPLED = {"prob_weights": "weight"}
_DESIGN = {"cov_type": "survey", "cov_kwds": {"strata": "stratum", "psu": "psu"}}

CASES = {
    **{link: Case("deaths", _DIED, {"family": link}) for link in ("logit", "probit", "cloglog")},
    "trials": Case("esoph", "ncases + ncontrols ~ age + alcohol", _LOGIT),
    "Poisson, offset": Case(
        "claims", "Claims ~ District", {"family": "poisson", "exposure": "Holders"}
    ),
    "Gamma": Case("wages", "wage ~ educ + exper", {"family": "gamma"}),
    "Gamma, log": Case("wages", "wage ~ educ + exper", _LOG_GAMMA),
    "Cox, Efron": Case("lung", _LUNG, _COX),
    "Cox, Breslow": Case("lung", _LUNG, _COX | {"ties": "breslow"}),
    "Cox, strata": Case("lung", "time ~ age + ecog", _COX | {"strata": "sex"}),
    "Cox, entry": Case("lung", _LUNG, _COX | {"entry": "entry"}),
    "Cox, weights": Case("lung", _LUNG, _COX | {"weights": "weight"}),
    "survey, logit": Case(
        "nhanes", f"depressed ~ {_SLEEP}", _SAMPLED | _LOGIT, "age + male", _DESIGN
    ),
    "survey, Poisson": Case(
        "nhanes",
        f"bad_days ~ {_SLEEP}",
        _SAMPLED | {"family": "poisson"},
        "sleep + age + male",
        _DESIGN,
    ),
    "survey, Gaussian": Case("nhanes", f"bmi ~ {_SLEEP}", _SAMPLED, "sleep + male", _DESIGN),
    "sampling weights, logit": Case(
        "nhanes", f"depressed ~ {_SLEEP}", _SAMPLED | _LOGIT, "sleep + sleep2"
    ),
    "survey, Cox": Case("lung", _LUNG, _SAMPLED | _COX, "sex", _DESIGN),
    "U, logit": Case("curves", f"event ~ {_U}", _LOGIT),
    "U, probit": Case("curves", f"event ~ {_U}", {"family": "probit"}),
    "cap, Poisson": Case("curves", "count ~ imag(1) + imag(x) + z", {"family": "poisson"}),
    "arch, Gamma": Case("curves", "cost ~ real(1) + imag(x) + z", _LOG_GAMMA),
    "U, Cox": Case("curves", f"time ~ {_U}", {"status": "status"}),
    "lopsided U, Cox": Case("curves", f"time ~ {_U} + x", {"status": "status"}),
}


def our_answer(case: Case, theirs: Answer) -> Answer:
    """Each quantity that ``theirs`` has, in R's order of parameters."""
    fit, names = case.fit(), theirs["names"]
    assert sorted(fit.params.index) == sorted(names)
    params = fit.params[names] * signs_like(fit.params[names], theirs["params"])
    answer = {"params": params.to_numpy(), "llf": fit.llf, "deviance": fit.deviance}
    answer["errors"] = {
        name: fit.get_robustcov_results(**_COVARIANCES[name]).bse[names].to_numpy()
        for name in theirs.get("errors", ())
    }
    if "proportionality" in theirs:
        answer["proportionality"] = fit.proportionality_test()["statistic"].to_numpy()
    if "aic" in theirs:
        answer["aic"] = md.compare([fit])[["effective_k", "aic"]].to_numpy()[0]
    if "nested" in theirs:
        answer["nested"] = np.array(fit.compare_lr_test(case.fit(case.smaller))[:2])
    return answer


def differences(ours: Answer, theirs: Answer) -> list[Difference]:
    return list(_differences(ours, theirs))


def _differences(ours: Answer, theirs: Answer) -> Iterator[Difference]:
    curved = "Hessian" in theirs.get("errors", ())
    label, tolerance = ("with axes, `optim`", 1e-5) if curved else ("with no axes", 1e-6)
    yield Difference(f"Estimates {label}", relative(ours["params"], theirs["params"]), tolerance)
    for name, expected in theirs.get("errors", {}).items():
        size = relative(ours["errors"][name], expected)
        yield Difference(f"Standard errors, {name}", size, 1e-4 if curved else 1e-6)
    for key, (label, tolerance) in _QUANTITIES.items():
        if key in theirs:
            yield Difference(label, relative(ours[key], theirs[key]), tolerance)
