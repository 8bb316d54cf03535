"""The figures are those of R's survey 4.1.1, with ``svydesign(nest = TRUE)`` and ``subset``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mdstats as md

DATA = md.datasets.nhanes()
DESIGN = {"strata": "stratum", "psu": "psu"}
ADULTS = {"prob_weights": "weight", "subset": DATA.age >= 20}


def surveyed(model, **design):
    return model.fit(cov_type="survey", cov_kwds=design or DESIGN)


def test_logistic_equals_svyglm():
    model = md.glm("depressed ~ sex + sleep + I(sleep**2) + age", DATA, family="binomial", **ADULTS)
    fit = surveyed(model)
    assert_allclose(
        fit.params, [3.54670825, -0.42057904, -1.14094969, 0.07136331, -0.00604654], 1e-6
    )
    assert_allclose(fit.bse, [0.45279852, 0.06198151, 0.12198327, 0.00864197, 0.00181976], 3e-6)
    assert_allclose(fit.pvalues, 2 * stats.t.sf(abs(fit.tvalues), 33))
    changed = model.fit().get_robustcov_results("survey", strata=DATA.stratum, psu=list(DATA.psu))
    assert_allclose(changed.pvalues, fit.pvalues)


def test_probit_has_the_expected_information_as_bread():
    fit = surveyed(md.glm("depressed ~ sleep + age", DATA, family="probit", **ADULTS))
    assert_allclose(fit.bse, [0.1241281367, 0.01552979258, 0.0009647197456], 1e-6)


def test_cox_equals_svycoxph():
    fit = surveyed(md.phreg("age ~ bmi + pulse", DATA, status="diabetes", **ADULTS))
    assert_allclose(fit.params, [0.07637483134, 0.01513263644], 1e-6)
    assert_allclose(fit.bse, [0.004857076387, 0.002796552328], 1e-6)


@pytest.mark.parametrize("route", ["subset", "weight", "missing"])
def test_a_psu_with_no_fitted_row_still_counts(route):
    domain = (DATA.age >= 75) & (DATA.bmi > 36)
    data = DATA.assign(
        weight=DATA.weight * (domain | (route != "weight")),
        sbp=DATA.sbp.where(domain | (route != "missing")),
    )
    subset = domain if route == "subset" else None
    fit = surveyed(md.ols("sbp ~ bmi", data, prob_weights="weight", subset=subset))
    assert_allclose([*fit.bse, fit.df_resid_inference], [19.63509142, 0.4826020636, 17], 1e-6)


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ({"strata": "stratum"}, [0.7732368153, 0.02768271248, 14691]),
        ({"psu": "stratum"}, [1.194481065, 0.03928407731, 28]),
    ],
)
def test_strata_or_psus_alone(design, expected):
    fit = surveyed(md.ols("sbp ~ bmi", DATA, prob_weights="weight"), **design)
    assert_allclose([*fit.bse, fit.df_resid_inference], expected, 1e-6)


def test_a_lonely_psu_is_named():
    data = DATA[(DATA.stratum != 89) | (DATA.psu == 1)]
    with pytest.raises(ValueError, match=r"one PSU in stratum 89.*merge.*subset="):
        surveyed(md.ols("sbp ~ bmi", data, prob_weights="weight"))


@pytest.mark.parametrize("psu", ["psu", 10 * DATA.stratum + DATA.psu])
def test_strata_and_psus_are_not_two_way_clusters(psu):
    with pytest.raises(ValueError, match='cov_type="survey"'):
        md.ols("sbp ~ bmi", DATA).fit(cov_type="cluster", cov_kwds={"groups": ["stratum", psu]})


def test_the_bootstrap_draws_within_strata():
    data = DATA[::8].assign(sbp=lambda d: d.sbp + 20 * (d.stratum % 2))
    fit = surveyed(md.ols("sbp ~ 1", data, prob_weights="weight"))
    result = fit.bootstrap(1000)
    assert result.method == "survey design"
    assert_allclose(result.bse, fit.bse, rtol=0.1)


@pytest.mark.parametrize("n_terms", [3, 8])
def test_joint_tests_hold_with_few_design_df(n_terms):
    rng, names = np.random.RandomState(0), [f"x{j}" for j in range(n_terms)]
    design = {"strata": np.arange(240) % 12 // 2, "psu": np.arange(240) % 2}
    frames = (
        dict(zip(["y", *names], each, strict=True)) for each in rng.randn(150, n_terms + 1, 240)
    )
    pvalues = [surveyed(md.ols(f"y ~ {'+'.join(names)}", d), **design).f_pvalue for d in frames]
    assert np.mean(np.array(pvalues) < 0.1) < 0.15
    assert np.mean(np.array(pvalues) < 0.6) > 0.4
