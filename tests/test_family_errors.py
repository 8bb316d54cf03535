import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import mdstats as md

DATA = md.datasets.nhanes().query("age >= 20 and weight > 0")
DATA = DATA.dropna(subset=["bmi", "pulse", "diabetes"]).head(1500)
SOME = DATA.dropna(subset=["sbp", "bad_days"]).head(600).assign(w=lambda d: 1.0 + d.index % 3)
LINKS = sm.families.links
MODELS = {
    "logit": ("diabetes", sm.families.Binomial()),
    "probit": ("diabetes", sm.families.Binomial(LINKS.Probit())),
    "poisson": ("bad_days", sm.families.Poisson()),
    "negative binomial": ("bad_days", sm.families.NegativeBinomial(alpha=2)),
    "gamma": ("sbp", sm.families.Gamma(LINKS.Log())),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("cov_type", "cov_kwds", "weights"),
    [
        ("cluster", {"groups": SOME.stratum.to_numpy()}, {}),
        ("HAC", {"maxlags": 5}, {}),
        *(
            (cov_type, None, weights)
            for cov_type in ("nonrobust", "HC0")
            for weights in ({}, {"weights": "var_weights"}, {"freq_weights": "freq_weights"})
        ),
    ],
)
def test_equal_to_statsmodels(name, cov_type, cov_kwds, weights):
    outcome, family = MODELS[name]
    formula, errors = f"{outcome} ~ sex + bmi", {"cov_type": cov_type, "cov_kwds": cov_kwds}
    ours = md.glm(formula, SOME, family=family, **dict.fromkeys(weights, "w")).fit(**errors)
    model = smf.glm(formula, SOME, family=family, **dict.fromkeys(weights.values(), SOME.w))
    # Its errors come from the weights of the last step but one, so it must go all the way.
    theirs = model.fit(tol=1e-13, tol_criterion="params", **errors)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-8)
    assert_allclose(ours.conf_int(), theirs.conf_int(), rtol=1e-6)
    assert_allclose(
        ours.wald_test_terms().table.pvalue,
        theirs.wald_test_terms(scalar=True).table.pvalue.astype(float),
        rtol=1e-5,
    )


def test_counts_are_robust_by_default():
    model = md.glm("bad_days ~ bmi", SOME, family="poisson")
    assert_allclose(model.fit().bse, model.fit(cov_type="HC0").bse)


@pytest.mark.parametrize(
    ("cov_type", "expected"),
    [
        ("HC1", [0.5470208434, 0.009774453088, 0.00709825896]),
        ("HC2", [0.5478003304, 0.009796116807, 0.00710697509]),
        ("HC3", [0.5491368174, 0.009827835958, 0.007122881234]),
    ],
)
def test_equal_to_vcovhc_in_r(cov_type, expected):
    fit = md.glm("diabetes ~ bmi + pulse", DATA, family="binomial").fit(cov_type=cov_type)
    assert_allclose(fit.bse, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "errors", "expected"),
    [
        ({}, {}, [0.007433012113, 0.004989870633]),
        ({}, {"cov_type": "HC0"}, [0.007400629889, 0.004967981554]),
        (
            {},
            {"cov_type": "cluster", "cov_kwds": {"groups": "stratum"}},
            [0.006215196254, 0.005721234822],
        ),
        ({"prob_weights": "weight", "strata": "sex"}, {}, [0.00874487558, 0.005975174797]),
    ],
)
def test_equal_to_coxph_in_r(options, errors, expected):
    fit = md.phreg("age ~ bmi + pulse", DATA, status="diabetes", **options).fit(**errors)
    assert_allclose(fit.bse, expected, rtol=1e-6)
    assert not fit.use_t


def test_cox_hc3_is_near_the_jackknife_though_a_column_follows_the_strata():
    data = DATA.head(100).assign(x=lambda d: d.bmi + 100 * (d.sex == d.sex.iloc[0]))

    def model(rows):
        return md.phreg("age ~ x", rows, status="diabetes", strata="sex")

    fit = model(data).fit(cov_type="HC3")
    left_out = [model(data.drop(row)).fit().params.x for row in data.index]
    assert fit.bse.x == pytest.approx(np.std(left_out) * np.sqrt(len(data)), rel=0.1)


@pytest.mark.parametrize(
    "errors",
    [
        {"cov_type": "HC0"},
        {"cov_type": "HC3"},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}},
        {"cov_type": "cluster", "cov_kwds": {"groups": "stratum"}},
        {"cov_type": "cluster", "cov_kwds": {"groups": ["stratum", "pulse"]}},
        {"cov_type": "survey", "cov_kwds": {"strata": "stratum", "psu": "psu"}},
    ],
)
@pytest.mark.parametrize(
    "build",
    [
        lambda d: md.mdvlm("sbp ~ real(1) + real(age) + own", d),
        lambda d: md.glm("sbp ~ age + own", d, family="gamma"),
        lambda d: md.phreg("sbp ~ age + own", d.assign(event=1), status="event"),
    ],
)
def test_a_level_with_one_row_gets_about_its_classical_error(build, errors):
    model = build(SOME.assign(own=SOME.index == SOME.index[3]))
    assert 0.7 < model.fit(**errors).bse["own[T.True]"] / model.fit().bse["own[T.True]"] < 1.4


def test_effects_of_clusters_get_errors_and_leave_the_slope_as_in_statsmodels():
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": SOME.stratum}}
    ours, theirs = (each.ols("sbp ~ C(stratum) + bmi", SOME) for each in (md, smf))
    bse = ours.fit(**errors).bse
    assert bse.bmi == pytest.approx(theirs.fit(**errors).bse.bmi, rel=1e-8)
    assert_allclose(bse[1:-1], theirs.fit().bse[1:-1], rtol=0.05)


def test_a_level_in_one_cluster_shares_that_clusters_noise():
    rng, site = np.random.RandomState(0), np.arange(600) // 20
    data = {"y": rng.randn(30)[site] + rng.randn(600), "treated": site == 0}
    fit = md.ols("y ~ treated", data).fit(cov_type="cluster", cov_kwds={"groups": site})
    assert fit.bse["treated[T.True]"] == pytest.approx(1, rel=0.3)


def test_two_way_variances_are_never_negative():
    rng, groups, negative = np.random.RandomState(0), np.indices((5, 5)).reshape(2, -1).T, 0
    for _ in range(100):
        data = pd.DataFrame({"y": rng.randn(25), "x": rng.randn(25)})
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
        negative += np.diag(smf.ols("y ~ x", data).fit(**errors).cov_params()).min() < 0
        assert (md.ols("y ~ x", data).fit(**errors).bse > 0).all()
    assert negative > 2


@pytest.mark.parametrize("size", [2, 5])
def test_default_errors_of_effects_in_matched_sets_are_near_the_classical_ones(size):
    rng, n = np.random.RandomState(0), 3000
    x, z = rng.normal(size=(2, n))
    scores = (0.3 * x * x + 0.3 * z + rng.gumbel(size=n)).reshape(-1, size)
    case = (scores == scores.max(axis=1, keepdims=True)).ravel()
    data = {"x": x, "z": z, "t": np.ones(n), "case": case, "set": np.arange(n) // size}
    fit = md.phreg("t ~ real(1) + real(x) + z", data, status="case", strata="set").fit()
    assert fit.contrast("z", 1, 0).se == pytest.approx(fit.bse["z"], rel=0.05)
