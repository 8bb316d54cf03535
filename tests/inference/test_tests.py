import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import adjusted, correlated, simulate
from scipy import stats

import mdstats as md

DATA = simulate(adjusted)


def test_terms_and_axes():
    fit = md.mdvlm("y ~ real(x1 + x3) + imag(x2) + g", DATA).fit()
    table = fit.wald_test_terms().table
    assert list(table.index) == ["real1.x1", "real1.x3", "real1", "imag1.x2", "imag1", "g"]
    assert table.pvalue["real1.x3"] == pytest.approx(fit.t_test("real1.x3 = 0").pvalue)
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
