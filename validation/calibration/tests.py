"""How often the tests of association, and tests on a boundary, reject at the 5% level."""

import warnings
import zlib

import numpy as np
import pandas as pd
from numpy.random import Generator
from statsmodels.tools.sm_exceptions import ModelWarning

import mdstats as md
from validation.calibration import populations
from validation.calibration.populations import FAMILIES, draw
from validation.pages import markdown

_ROWS, _U = 500, "1 + real(1) + real(x)"
_UNITS = {"gaussian": 17.0, "binomial": 2.0, "poisson": 1.0, "cox": 1.3}  # about one noise SD
_STRATA = {"survey, 15 strata of 2 PSUs": 15, "survey, 4 strata of 2 PSUs": 4}
# Each scenario, with the families in which it can arise.
SCENARIOS = {
    "BMI": FAMILIES,
    "lognormal x": FAMILIES,
    "SD proportional to x": ("gaussian",),
    "skew that grows with BMI": ("gaussian",),
    "rare events, lognormal x": ("binomial", "poisson", "cox"),
    "very uneven `prob_weights`": FAMILIES,
    "15 uneven clusters": FAMILIES,
    **dict.fromkeys(_STRATA, FAMILIES),
}
_PAIRED = [
    ("a line in BMI", "BMI", 0.13),
    ("a line in a lognormal x", "lognormal x", 0.13),
    ("no association, lognormal x", "lognormal x", 0.0),
    ("no association, SD proportional to x", "SD proportional to x", 0.0),
]


def fit_sample(scenario: str, family: str, slope: float, rng: Generator) -> md.MDVLMResults:
    """``slope`` is in noise SDs for an SD of x."""
    x = rng.lognormal(size=_ROWS) if "lognormal" in scenario else draw("bmi", _ROWS, rng)
    if "SD" in scenario:
        x = rng.gamma(2, size=_ROWS)
    data, eta, weights, errors = pd.DataFrame({"x": x}), np.zeros(_ROWS), {}, {}
    if "weights" in scenario or scenario in _STRATA:
        weights = {"prob_weights": rng.lognormal(0, 0.7 if scenario in _STRATA else 1.5, _ROWS)}
    if "clusters" in scenario or scenario in _STRATA:
        count = 2 * _STRATA[scenario] if scenario in _STRATA else 15
        units = np.r_[:count, rng.choice(count, _ROWS - count, p=rng.dirichlet([4] * count))]
        data["x"] += 2 * rng.normal(size=count)[units]
        eta += 0.25 * rng.normal(size=count)[units]
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": units}}
        if scenario in _STRATA:
            errors = {"cov_type": "survey", "cov_kwds": {"strata": units // 2, "psu": units % 2}}
    eta += slope * ((data.x - data.x.mean()) / data.x.std()).to_numpy()
    eta = _UNITS[family] * eta + 125 * (family == "gaussian") - 3.3 * ("rare" in scenario)
    data = data.assign(**populations.outcomes(family, eta, rng))
    if "SD" in scenario:
        data["y"] = eta + (data.y - eta) * x / 2
    if "skew" in scenario:
        dispersion = 0.5 * (x / 25) ** 4
        data["y"] = rng.gamma(1 / dispersion, dispersion)
    if "rare" in scenario and family == "cox":
        data["status"] *= data.y < data.y[data.status == 1].quantile(0.08)
    terms = _U.removeprefix("1 + ") if family == "cox" else _U
    return populations.model(family, terms, data, **weights).fit(**errors)


def association_rate(scenario: str, family: str, samples: int) -> float:
    rng = np.random.default_rng(zlib.crc32(f"{scenario} {family}".encode()))
    return np.mean([fit_sample(scenario, family, 0, rng).f_pvalue < 0.05 for _ in range(samples)])


def both_rates(scenario: str, family: str, slope: float, samples: int) -> str:
    """Ours, and that of an ordinary fit's test of x and its square."""
    rng, found = np.random.default_rng(1), []
    for _ in range(samples):
        fit = fit_sample(scenario, family, slope, rng)
        plain = populations.model(family, "1 + x + I(x**2)", _frame(fit))
        plain = plain.fit(cov_type="HC3" if family == "poisson" else "nonrobust")
        found.append([fit.f_pvalue < 0.05, plain.f_pvalue < 0.05])
    return "{:.1%} / {:.1%}".format(*np.mean(found, axis=0))


def _frame(fit: md.MDVLMResults) -> pd.DataFrame:
    design = fit._fit.model.design
    return pd.DataFrame({"y": design.endog, **design.variables, **design.extras})


def boundary_pvalues(rng: Generator) -> dict[str, float]:
    data = pd.DataFrame(rng.uniform(0, 10, (100, 3)), columns=["x1", "x2", "x3"])
    data["y"] = 10 + rng.standard_normal(100)
    constant, found = md.ols("y ~ 1", data).fit(), {}
    for terms in ("real(1) + real(x1)", "real(x1) + imag(x2)", "real(1) + real(x1 + x2 + x3)"):
        fit = md.mdvlm(f"y ~ {terms}", data).fit()
        last = fit.wald_test_terms().table.pvalue.iloc[-1]
        found[f"no association: `wald_test_terms`, `{terms}`"] = last
        found[f"no association: `compare_lr_test`, `{terms}`"] = fit.compare_lr_test(
            constant
        ).pvalue
    # With 19 replicates a bootstrap test at 5% has the size that it has with 499.
    test = fit.compare_lr_test(constant, bootstrap=19, seed=rng)
    found["no association: the same by bootstrap"] = test.pvalue
    data["y"] += data.x1 + data.x2
    fit, line = md.mdvlm("y ~ real(x1) + real(x2)", data).fit(), md.ols("y ~ x1 + x2", data).fit()
    return found | {
        "correlation 1: `compare_lr_test` against OLS": fit.compare_lr_test(line).pvalue,
        "correlation 1: `compare_f_test` against OLS": fit.compare_f_test(line).pvalue,
        "correlation 1: `t_test`": fit.t_test("corr.real1.real2 = 1").pvalue,
    }


def section(samples: int) -> str:
    rng, few = np.random.default_rng(0), max(samples // 4, 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ModelWarning)  # rare events are sometimes separated
        rows = [
            [
                name,
                *(
                    f"{association_rate(name, f, samples):.1%}" if f in own else ""
                    for f in FAMILIES
                ),
            ]
            for name, own in SCENARIOS.items()
        ]
        paired = [
            [
                label,
                *(
                    both_rates(name, f, slope, samples // 2) if f in SCENARIOS[name] else ""
                    for f in FAMILIES
                ),
            ]
            for label, name, slope in _PAIRED
        ]
        boundary = (pd.DataFrame([boundary_pvalues(rng) for _ in range(few)]) <= 0.05).mean()
    return "\n\n".join(
        [
            "## Tests of association",
            f"How often `f_pvalue` of `{_U}` is under 0.05 with no association, in {samples:,} "
            f"samples of {_ROWS} rows; it is also the test of the axis and the term. Counts "
            "are overdispersed, and rare events number about 20.",
            markdown(("Scenario", *FAMILIES), rows),
            "That test, and then an ordinary fit's test of `x` and its square (HC3 for counts), "
            f"in {samples // 2:,} samples:",
            markdown(("Truth", *FAMILIES), paired),
            f"Tests whose null lies on a boundary, in {few:,} samples of 100 rows:",
            markdown(
                ("True null and test", "Rejected"), ((k, f"{v:.1%}") for k, v in boundary.items())
            ),
        ]
    )
