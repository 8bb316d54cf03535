import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import adjusted, plain_jacobian, simulate
from scipy import special

import mdstats as md

DATA = simulate(adjusted)
FORMULA = "y ~ real(x1) + imag(x2) + z"


@pytest.mark.parametrize(("cov_type", "power"), [("HC0", 0), ("HC2", 1), ("HC3", 2)])
def test_sandwich(cov_type, power):
    fit = md.mdvlm(FORMULA, DATA).fit(cov_type=cov_type)
    jacobian = plain_jacobian(fit.params, DATA)
    pseudo = np.linalg.pinv(jacobian)
    leverage = np.diag(jacobian @ pseudo)
    expected = pseudo * (fit.resid.to_numpy() ** 2 / (1 - leverage) ** power) @ pseudo.T
    assert_allclose(fit.cov_params(), expected, rtol=1e-6)
    assert_allclose(fit.get_influence().hat_matrix_diag, leverage, rtol=1e-6)


def test_cluster_labels_can_be_anything_and_follow_dropped_rows():
    data = DATA.assign(x1=DATA.x1.mask(DATA.index % 17 == 0), name=DATA.site.map("s{}".format))
    expected = md.mdvlm(FORMULA, data.dropna()).fit(cov_type="cluster", cov_kwds={"groups": "site"})
    for groups in ("name", -data.site, data.site.to_numpy() / 7, data.name[::-1], list(data.name)):
        fit = md.mdvlm(FORMULA, data).fit(cov_type="cluster", cov_kwds={"groups": groups})
        assert_allclose(fit.conf_int(), expected.conf_int())
    two_way = [
        md.mdvlm(FORMULA, data).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse
        for groups in (["site", "w"], data[["name", "w"]], (data.site.to_numpy(), data.w))
    ]
    assert_allclose(two_way[1:], [two_way[0]] * 2)


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [
        ("nonrobust", {}),
        ("HC1", {}),
        ("HC3", {}),
        ("cluster", {"groups": "site"}),
        ("HAC", {"maxlags": 2}),
    ],
)
def test_frequency_weights_repeat_rows(cov_type, cov_kwds):
    options = {"cov_type": cov_type, "cov_kwds": cov_kwds}
    fit = md.mdvlm(FORMULA, DATA, freq_weights="w").fit(**options)
    repeated = md.mdvlm(FORMULA, DATA.loc[DATA.index.repeat(DATA.w)]).fit(**options)
    for name in (
        "params",
        "bse",
        "aic",
        "bic",
        "nobs",
        "df_resid",
        "rsquared",
        "fvalue",
    ):
        assert_allclose(getattr(fit, name), getattr(repeated, name), rtol=1e-6, err_msg=name)
    assert_allclose(special.ndtri(fit.pvalues), special.ndtri(repeated.pvalues), rtol=1e-6)
    assert_allclose(fit.get_margeff().margeff_se, repeated.get_margeff().margeff_se, rtol=1e-5)
    ours, theirs = fit.turning_point("x2"), repeated.turning_point("x2")
    assert_allclose(ours.conf_int, theirs.conf_int, rtol=1e-5)
    assert_allclose(ours.shape.left, theirs.shape.left, rtol=1e-4)


def test_frequency_weights_count_in_means_and_knots():
    formula, counts = "y ~ real(center(x1)) + imag(x2) + bs(z, df=5)", np.where(DATA.z > 55, 5, 1)
    repeated = md.mdvlm(formula, DATA.loc[DATA.index.repeat(counts)]).fit()
    assert_allclose(
        md.mdvlm(formula, DATA, freq_weights=counts).fit().params, repeated.params, 1e-7
    )


def test_a_row_with_leverage_one_leaves_the_other_hc3_errors_alone():
    fit = md.ols("y ~ x1 + own", DATA.assign(own=DATA.index == 0)).fit(cov_type="HC3")
    without = md.ols("y ~ x1", DATA.iloc[1:]).fit(cov_type="HC3")
    assert_allclose(fit.bse[["Intercept", "x1"]], without.bse, rtol=1e-6)
    assert fit.bse["own[T.True]"] == pytest.approx(np.sqrt(fit.scale), rel=0.01)


def test_sampling_weights_are_robust_scale_free_and_have_no_aic():
    fit = md.mdvlm(FORMULA, DATA, prob_weights="w").fit()
    scaled = md.mdvlm(FORMULA, DATA, prob_weights=1e4 * DATA.w).fit()
    precise = md.mdvlm(FORMULA, DATA, weights="w").fit(cov_type="HC1")
    assert_allclose([scaled.bse, precise.bse], [fit.bse] * 2, rtol=1e-6)
    assert scaled.ssr == pytest.approx(fit.ssr)
    assert np.isnan([fit.aic, fit.bic, fit.llf]).all()
    assert "nan" not in str(fit.summary())
    with pytest.raises(ValueError, match="robust"):
        fit.model.fit(cov_type="nonrobust")


def test_few_clusters_lower_the_degrees_of_freedom():
    def df(formula, groups):
        fit = md.mdvlm(formula, DATA).fit(cov_type="cluster", cov_kwds={"groups": groups})
        return fit.df_resid_inference

    assert df("y ~ real(1)", DATA.index % 20) == pytest.approx(19)
    assert df(FORMULA, DATA.x2 // 0.5) < df(FORMULA, DATA.index % 20) / 2 < 19 / 2
    assert df(f"{FORMULA} + C(site)", "site") == pytest.approx(df(FORMULA, "site"), rel=0.2)


def test_another_covariance_type_without_refitting():
    model = md.mdvlm(FORMULA, DATA)
    changed = model.fit().get_robustcov_results("cluster", groups="site")
    assert_allclose(
        changed.pvalues, model.fit(cov_type="cluster", cov_kwds={"groups": "site"}).pvalues
    )


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds", "message"),
    [
        ("HC9", None, "HC3"),
        ("cluster", None, "groups"),
        ("cluster", {"groups": "sight"}, "sight"),
        ("cluster", {"groups": np.ones(300)}, "single cluster"),
        ("cluster", {"groups": DATA.site.mask(DATA.site == 3)}, "missing"),
        ("HAC", {}, "maxlags"),
        ("HC1", {"groups": "site"}, "does not take"),
        (None, {"groups": "site"}, "does not take"),
    ],
)
def test_bad_options(cov_type, cov_kwds, message):
    with pytest.raises(ValueError, match=message):
        md.mdvlm(FORMULA, DATA).fit(cov_type=cov_type, cov_kwds=cov_kwds)
