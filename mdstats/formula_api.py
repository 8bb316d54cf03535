"""The functions that build a model from a formula, one for each kind of outcome."""

from typing import Any

from patsy import EvalEnvironment

from mdstats.design import parse
from mdstats.errors import FormulaError
from mdstats.families import cox_kind, read_kind
from mdstats.fit.refusals import with_axes_checked
from mdstats.model import MDVLM, bind_formula

mdvlm = MDVLM.from_formula


def ols(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    eval_env: int | EvalEnvironment = 0,
    **options: Any,
) -> MDVLM:
    """Build an ordinary linear model, with the same classes and options as `mdvlm`."""
    if parse(formula).axes:
        raise FormulaError(f"{formula!r} has axes, which ols() does not fit; use mdvlm()")
    env = EvalEnvironment.capture(eval_env, reference=1)
    return mdvlm(formula, data, subset, eval_env=env, **options)


def glm(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    family: Any = None,
    offset: Any = None,
    exposure: Any = None,
    corr: Any = "estimate",
    weights: Any = None,
    var_weights: Any = None,
    freq_weights: Any = None,
    prob_weights: Any = None,
    missing: str = "drop",
    eval_env: int | EvalEnvironment = 0,
) -> MDVLM:
    """Build a model of a binary, count or skewed outcome, with the curve on the link's scale.

    It has an intercept outside the root unless ``0 +`` is written. Other arguments are `mdvlm`'s.

    Parameters
    ----------
    formula : str
        Such as ``"dead ~ real(1) + real(bmi) + age"``. A binomial outcome is 0 or 1, boolean,
        ``successes + failures``, or a proportion with the trials as ``weights``.
    family : str or statsmodels family, optional
        "binomial", "probit", "cloglog", "poisson", "negativebinomial", "gamma", "inversegaussian"
        or "gaussian", or a family and link, as in ``sm.families.Gamma(sm.families.links.Log())``.
        The default is "gaussian", which a 0/1 outcome with axes has to name.
    offset, exposure : str or array_like, optional
        Added to the predictor: as it is, or as its log.
    weights, var_weights : str or array_like, optional
        Precision weights, under either name.
    """
    if weights is not None and var_weights is not None:
        raise ValueError("weights and var_weights are two names for one thing; give one")
    kind = read_kind("gaussian" if family is None else family)
    model = bind_formula(
        formula,
        data,
        EvalEnvironment.capture(eval_env, reference=1),
        kind,
        corr,
        (var_weights if weights is None else weights, freq_weights, prob_weights),
        subset=subset,
        missing=missing,
        intercept="usual",
        extras={"offset": offset, "exposure": exposure},
        paired_outcome=kind.name == "binomial",
    )
    return MDVLM._from_bound(with_axes_checked(model) if family is None else model)


def phreg(
    formula: str,
    data: Any,
    status: Any = None,
    *,
    entry: Any = None,
    strata: Any = None,
    offset: Any = None,
    ties: str = "efron",
    subset: Any = None,
    corr: Any = "estimate",
    weights: Any = None,
    freq_weights: Any = None,
    prob_weights: Any = None,
    missing: str = "drop",
    eval_env: int | EvalEnvironment = 0,
) -> MDVLM:
    """Build a Cox model, with the curve on the log hazard. Other arguments are `mdvlm`'s.

    Parameters
    ----------
    formula : str
        With the time of exit as its outcome, such as ``"years ~ real(1) + real(bmi) + age"``.
    status : str or array_like
        1 for an event and 0 for censoring. If no row is censored, give ``status=1``.
    entry : str or array_like, optional
        The time after which a row is at risk.
    strata : str, list of str or array_like, optional
        Groups that each have a baseline hazard of their own.
    offset : str or array_like, optional
        Added to the log hazard.
    ties : {"efron", "breslow"}
        The rule for events at the same time.
    """
    if status is None:
        parse(formula, "absorbed")  # Surv(time, status) has its own message
        raise TypeError(
            'phreg needs to know which times are events: give the 0/1 column, as in status="dead", '
            "or status=1 if none is censored"
        )
    model = bind_formula(
        formula,
        data,
        EvalEnvironment.capture(eval_env, reference=1),
        cox_kind(ties),
        corr,
        (weights, freq_weights, prob_weights),
        subset=subset,
        missing=missing,
        intercept="absorbed",
        extras={"status": status, "entry": entry, "strata": strata, "offset": offset},
    )
    return MDVLM._from_bound(model)


# statsmodels' MI and MICE build each model by calling ``from_formula`` on what they are given.
for _builder in (ols, glm, phreg):
    vars(_builder)["from_formula"] = _builder
