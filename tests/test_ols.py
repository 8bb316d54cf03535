import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import adjusted, simulate

import mdstats as md

DATA = simulate(adjusted)
SHARED = [
    "params",
    "bse",
    "tvalues",
    "pvalues",
    "llf",
    "aic",
    "bic",
    "ssr",
    "ess",
    "rsquared",
    "rsquared_adj",
    "nobs",
    "df_resid",
    "df_model",
    "fittedvalues",
    "resid",
    "scale",
    "mse_resid",
    "mse_model",
    "mse_total",
    "centered_tss",
    "uncentered_tss",
    "fvalue",
    "f_pvalue",
    "k_constant",
]


def assert_same(ours, theirs, names=SHARED):
    order = list(ours.params.index)
    for name in names:
        expected = getattr(theirs, name)
        expected = expected[order] if name in SHARED[:4] else expected
        assert_allclose(getattr(ours, name), expected, rtol=1e-9, atol=1e-11, err_msg=name)
    assert_allclose(ours.conf_int(), theirs.conf_int().loc[order], rtol=1e-9)
    assert_allclose(ours.cov_params(), theirs.cov_params().loc[order, order], rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize(
    "formula", ["y ~ x1", "y ~ x1 * g + np.log(z)", "y ~ 0 + x1 + x2", "y ~ 0 + g + x1"]
)
def test_equals_statsmodels(formula):
    ours, theirs = md.ols(formula, DATA).fit(), smf.ols(formula, DATA).fit()
    assert_same(ours, theirs)
    new = DATA.head(7)
    assert_allclose(
        ours.get_prediction(new).summary_frame(), theirs.get_prediction(new).summary_frame(), 1e-9
    )
    assert_allclose(
        ours.get_influence().cooks_distance, theirs.get_influence().cooks_distance, 1e-8
    )


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [
        *[(f"HC{number}", None) for number in range(4)],
        ("cluster", {"groups": DATA.site.to_numpy()}),
        ("cluster", {"groups": np.column_stack([DATA.site, DATA.index % 31])}),
        ("HAC", {"maxlags": 3}),
        ("HAC", {"maxlags": 2, "use_correction": True, "kernel": "uniform"}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("use_t", [None, True])
def test_covariance_types_equal_statsmodels(cov_type, cov_kwds, weighted, use_t):
    weights = DATA.w if weighted else None
    ours = md.ols("y ~ x1 + z", DATA, weights=weights).fit(
        cov_type=cov_type, cov_kwds=cov_kwds, use_t=use_t
    )
    model = smf.wls("y ~ x1 + z", DATA, weights=DATA.w if weighted else 1.0)
    assert_same(ours, model.fit(cov_type=cov_type, cov_kwds=dict(cov_kwds or {}), use_t=use_t))


def test_line_solves_the_normal_equations():
    x, y = DATA.x1, DATA.y
    slope, intercept = np.linalg.solve([[x @ x, x.sum()], [x.sum(), len(x)]], [x @ y, y.sum()])
    assert_allclose(md.ols("y ~ x1", DATA).fit().params, [intercept, slope], rtol=1e-11)


def test_longley_certified_values():
    data = sm.datasets.longley.load_pandas().data
    fit = md.ols("TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR", data).fit()
    # NIST Statistical Reference Datasets.
    estimates = [-3482258.63459582, 15.0618722713733, -0.358191792925910e-01, -2.02022980381683]
    estimates += [-1.03322686717359, -0.511041056535807e-01, 1829.15146461355]
    errors = [890420.383607373, 84.9149257747669, 0.334910077722432e-01, 0.488399681651699]
    errors += [0.214274163161675, 0.226073200069370, 455.478499142212]
    assert_allclose(fit.params, estimates, rtol=1e-10)
    assert_allclose(fit.bse, errors, rtol=1e-10)


def test_intercept_only():
    fit = md.ols("y ~ 1", DATA).fit()
    assert_allclose([fit.params.iloc[0], fit.bse.iloc[0]], [DATA.y.mean(), DATA.y.sem()])
    assert "Intercept" in str(fit.summary())


def test_collinear_columns_are_marked_and_the_rest_unharmed():
    data = DATA.assign(twice=2 * DATA.x1)
    fit, reduced = md.ols("y ~ x1 + twice + z", data).fit(), smf.ols("y ~ x1 + z", data).fit()
    assert fit.bse.isna().tolist() == [False, True, True, False]
    assert_allclose([fit.aic, fit.bse["z"]], [reduced.aic, reduced.bse["z"]])
    assert fit.params["x1"] + 2 * fit.params["twice"] == pytest.approx(reduced.params["x1"])


def test_tests_equal_statsmodels():
    ours, theirs = md.ols("y ~ g + x1", DATA).fit(), smf.ols("y ~ g + x1", DATA).fit()
    small = smf.ols("y ~ x1", DATA).fit()
    assert_allclose(ours.compare_f_test(small), theirs.compare_f_test(small))
    assert_allclose(ours.compare_lr_test(small), theirs.compare_lr_test(small))
    assert_allclose(ours.t_test("x1 = 1").summary_frame(), theirs.t_test("x1 = 1").summary_frame())
    assert_allclose(ours.f_test(np.eye(4)[1:3]).pvalue, theirs.f_test(np.eye(4)[1:3]).pvalue)
    expected = theirs.wald_test_terms(scalar=True).table
    assert_allclose(ours.wald_test_terms().table.statistic, expected.statistic.astype(float))
    assert_allclose(ours.conf_int(method="profile"), theirs.conf_int(), rtol=1e-6)


def test_refuses_axes():
    with pytest.raises(md.FormulaError, match="mdvlm"):
        md.ols("y ~ real(x1)", DATA)
