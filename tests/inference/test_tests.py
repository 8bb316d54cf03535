import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import adjusted, correlated, simulate, u_shape
from scipy import stats

import mdstats as md
from mdstats.inference import regression
from mdstats.inference.terms import association_test

DATA = simulate(adjusted)


def test_terms_and_axes():
    fit = md.mdvlm("y ~ real(x1 + x3) + imag(x2) + g", DATA).fit(cov_type="nonrobust")
    table = fit.wald_test_terms().table
    assert list(table.index) == ["real1.x1", "real1.x3", "real1", "imag1.x2", "imag1", "g"]
    assert table.pvalue["real1.x3"] > 0.05
    assert table.statistic["g"] == pytest.approx(fit.wald_test("g[T.b] = 0, g[T.c] = 0").statistic)
    assert (table.pvalue[["real1", "imag1"]] < 1e-20).all()
    assert "score" in str(fit.wald_test_terms())


def test_an_axis_with_no_association_is_not_found_too_often():
    fits = [
        md.mdvlm("y ~ real(1) + real(x1)", simulate(lambda d: 10 + 0 * d.x1, 60, seed=seed)).fit()
        for seed in range(150)
    ]
    pvalues = [fit.wald_test_terms().table.pvalue["real2"] for fit in fits]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.05
    assert_allclose(pvalues, [fit.f_pvalue for fit in fits], rtol=1e-6)


def skewed_sample(family, rng, slope=0.0, n=300):
    x = rng.lognormal(size=n)
    eta = slope * np.minimum(x, 5)
    data = {"x": x, "status": rng.rand(n) < 0.3}
    data["y"] = {
        "gaussian": 50 + eta + x * rng.randn(n),
        "binomial": rng.logistic(size=n) < eta - 2.5,
        "poisson": rng.poisson(np.exp(eta) * rng.exponential(size=n)),
        "cox": rng.exponential(np.exp(-eta)),
    }[family]
    if family == "cox":
        return md.phreg("y ~ real(1) + real(x)", data, status="status")
    return md.glm("y ~ real(1) + real(x)", data, family=family)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_association_on_skewed_and_uneven_data(family):
    rng = np.random.RandomState(0)
    assert sum(skewed_sample(family, rng).fit().f_pvalue < 0.05 for _ in range(15)) <= 2
    assert skewed_sample(family, rng, slope=1.0, n=600).fit().f_pvalue < 0.01


def test_the_variance_that_an_effect_adds_to_counts_does_not_hide_it():
    rng, found = np.random.RandomState(0), 0
    for _ in range(60):
        x = rng.lognormal(size=300)
        data = {"x": x, "y": rng.poisson(np.exp(0.1 * x) * rng.gamma(2, 0.5, 300))}
        found += md.glm("y ~ real(1) + real(x)", data, family="poisson").fit().f_pvalue < 0.05
    assert found > 35  # the null's residuals alone find 32


def test_a_clear_effect_is_found_in_ten_rows():
    samples = (simulate(lambda d: 10 + 5 * d.x1, 10, seed=seed) for seed in range(12))
    assert all(md.mdvlm("y ~ real(x1)", data).fit().f_pvalue < 0.05 for data in samples)


def test_a_named_classical_type_gives_the_f_test_of_a_quadratic():
    fit = md.mdvlm("y ~ real(1) + real(x3) + z", DATA).fit(cov_type="nonrobust")
    small, large = (smf.ols(f"y ~ z{more}", DATA).fit() for more in ("", " + x3 + I(x3**2)"))
    assert fit.wald_test_terms().table.pvalue["real2"] == pytest.approx(
        large.compare_f_test(small)[1]
    )
    assert fit.f_pvalue == pytest.approx(large.f_pvalue)


def test_a_bystander_does_not_take_up_another_axis_sharp_bend():
    data = simulate(lambda d: 1 + 3 * abs(d.x1 - 5), 1000, noise=0.3)
    data["near"] = abs(data.x1 - 5) + data.x2 / 5
    for terms, name in (("real(near)", "real3"), ("near", "near")):
        fit = md.mdvlm(f"y ~ 1 + real(1) + real(x1) + {terms}", data).fit()
        assert fit.wald_test_terms().table.pvalue[name] > 0.01


def test_terms_that_only_the_curves_form_tells_apart():
    data = simulate(lambda d: np.hypot(4, 2 * (d.x1 - 4 - d.b)) + d.x1)
    table = md.mdvlm("y ~ 1 + real(1) + real(x1 * b) + x1 + b", data).fit().wald_test_terms().table
    assert (table.pvalue[["real2.b", "x1"]] < 0.001).all()
    assert table.pvalue["b"] > 0.01


def test_a_term_that_only_moves_the_bend_is_found():
    data = simulate(lambda d: np.hypot(10, 2 * (d.x1 - 5) + 0.3 * (d.x2 - 5)))
    table = md.mdvlm("y ~ real(1) + real(x1 + x2)", data).fit().wald_test_terms().table
    assert table.pvalue["real2.x2"] < 1e-4


@pytest.mark.parametrize("curve", ["real(1) + real(x1) + x1", "imag(1) + imag(x1) + x1"])
def test_a_variable_is_tested_on_its_axis_and_beside_it(curve):
    fit = md.mdvlm(f"y ~ 1 + {curve} + z", simulate(lambda d: 10 + d.x1)).fit()
    test = association_test(fit._fit, "x1")
    assert (test.df, test.pvalue < 1e-20) == (2, True)
    table = fit.wald_test_terms().table
    assert table.df_constraint.iloc[1] == 1
    assert (table.pvalue.notna() | table.method.str.startswith("none")).all()
    with pytest.raises(ValueError, match="x1, z"):
        association_test(fit._fit, "x2")


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_linear_hypotheses_in_other_families(family):
    data = simulate(u_shape, noise=3).assign(high=lambda d: d.y > 12)
    terms = "real(1) + real(x1) + g"
    if family == "cox":
        fit = md.phreg(f"np.exp(-y) ~ {terms}", data, status="b").fit()
    else:
        fit = md.glm(f"high ~ {terms}", data, family=family).fit()
    pvalue = fit.pvalues["g[T.b]"]
    assert fit.t_test("g[T.b] = 0").pvalue == pytest.approx(pvalue)
    assert fit.wald_test("g[T.b] = 0").pvalue == pytest.approx(pvalue)
    assert fit.t_test_pairwise("g").result_frame["P>|z|"]["b-a"] == pytest.approx(pvalue)


def test_pairwise():
    fit = md.mdvlm("y ~ real(x1) + imag(x2) + C(g)", DATA).fit()
    frame = fit.t_test_pairwise("C(g)").result_frame
    assert frame.coef["c-b"] == pytest.approx(fit.params["C(g)[T.c]"] - fit.params["C(g)[T.b]"])


def test_nested_fits():
    data = simulate(correlated, noise=8)
    full = md.mdvlm("y ~ real(x1) + real(x2)", data).fit()
    small = md.mdvlm("y ~ real(x1) + real(x2)", data, corr=0.2).fit()
    ratio, f_value = 2 * (full.llf - small.llf), (small.ssr - full.ssr) / full.scale
    assert_allclose(full.compare_lr_test(small), [ratio, stats.chi2.sf(ratio, 1), 1])
    assert_allclose(full.compare_f_test(small), [f_value, stats.f.sf(f_value, 1, 295), 1])
    with pytest.raises(ValueError, match="larger fit"):
        small.compare_lr_test(full)


def test_bootstrap_pvalue_agrees_where_chi_squared_holds():
    data = simulate(lambda d: 10 + d.x1, 100)
    full, small = md.ols("y ~ x1 + z", data).fit(), smf.ols("y ~ x1", data).fit()
    exact = full.compare_f_test(small).pvalue
    assert full.compare_f_test(small, bootstrap=399).pvalue == pytest.approx(exact, abs=0.07)


def test_correlation_one_is_tested_against_the_merged_axes():
    data = simulate(lambda d: 10 + d.x1 + d.x2, 100, seed=11)
    fit, line = md.mdvlm("y ~ real(x1) + real(x2)", data).fit(), md.ols("y ~ x1 + x2", data).fit()
    test = fit.t_test("corr.real1.real2 = 1")
    assert test.pvalue > 2 * stats.t.sf(abs(test.tvalue), 95)
    assert test.pvalue == pytest.approx(fit.compare_f_test(line).pvalue)
    assert fit.wald_test("corr.real1.real2 = 1").pvalue == pytest.approx(test.pvalue)


def test_unknown_parameter():
    with pytest.raises(ValueError, match=r"real1\.x1"):
        md.mdvlm("y ~ real(x1)", DATA).fit().t_test("x1 = 0")


def test_a_marked_parameter_spoils_only_its_own_row():
    fit = md.mdvlm("y ~ real(x1) + real(x2) + z", DATA, corr=1).fit()
    assert_allclose(fit.t_test(np.eye(5)).tvalue, fit.tvalues)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
@pytest.mark.parametrize("level", [3.0, 1e3])
def test_a_cox_score_test_ignores_the_level_of_its_columns(cov_type, level):
    data = DATA.assign(time=np.exp(-0.3 * DATA.x1 - 0.1 * DATA.z + 0.3 * DATA.x3))
    fit = md.phreg("time ~ x1 + z", data, status="b").fit(cov_type=cov_type)._fit
    tested, others = (regression.standardised(data[[name]].to_numpy().T) for name in ("x1", "z"))
    eta = regression.fitted_eta(fit.model, others)
    centred, shifted = (
        regression.score_test(
            fit.model, fit.errors, eta, tested + shift, others - shift, tested
        ).statistic
        for shift in (0.0, level)
    )
    assert shifted == pytest.approx(centred, rel=1e-8)
    if cov_type == "nonrobust":
        theirs = smf.phreg("time ~ x1 + z", data, status=data.b)
        null = [0.0, *smf.phreg("time ~ z", data, status=data.b).fit().params]
        score, hessian = theirs.score(np.array(null)), theirs.hessian(np.array(null))
        assert shifted == pytest.approx(score @ np.linalg.solve(-hessian, score), rel=1e-6)


def test_a_stratified_cox_score_test_ignores_a_columns_level_in_each_stratum():
    data = DATA.assign(time=np.exp(-0.3 * DATA.x1 + 0.3 * DATA.x3))
    fit = md.phreg("time ~ x1", data, status="b", strata="g").fit(cov_type="HC0")._fit
    column, null = data[["x1"]].to_numpy().T, np.zeros((0, len(data)))
    plain, shifted = (
        regression.score_test(
            fit.model, fit.errors, np.zeros(len(data)), tested, null, column
        ).statistic
        for tested in (column, column + 30 * (data.g == "b").to_numpy())
    )
    assert shifted == pytest.approx(plain, rel=1e-8)


def test_the_association_test_keeps_its_size_when_skew_grows_with_the_exposure():
    rng, pvalues = np.random.RandomState(0), []
    for _ in range(150):
        x = rng.lognormal(0, 0.25, 300)
        data = {"x": x, "y": rng.gamma(2 / x**4, x**4 / 2)}
        pvalues.append(md.mdvlm("y ~ real(1) + real(x)", data).fit().f_pvalue)
    assert np.mean(np.array(pvalues) < 0.05) < 0.07
