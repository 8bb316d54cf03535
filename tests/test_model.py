import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import adjusted, correlated, mixed, plain_ssr, simulate, u_shape
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.tools.numdiff import approx_fprime, approx_hess
from statsmodels.tools.sm_exceptions import ConvergenceWarning

import mdstats as md

DATA = simulate(adjusted)
FORMULAS = [
    "y ~ real(1) + real(x1)",
    "y ~ real(x1) + imag(x2) + z + g",
    "y ~ real(x1 + x3) + real(x2) + imag(z)",
    "y ~ 1 + real(0 + x1) + real(g) + imag(x2) + imag(x3) + imag(1)",
    "y ~ x1 + g",
]


def guess(model, seed):
    rng = np.random.RandomState(seed)
    params = pd.Series(rng.uniform(0.05, 0.3, len(model.exog_names)), model.exog_names)
    params[[name.startswith("real") for name in params.index]] *= 20
    params[[name.startswith("imag") for name in params.index]] *= 0.1
    return params


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.sampled_from(FORMULAS),
    st.sampled_from([{}, {"weights": "w"}, {"freq_weights": "w"}]),
    st.sampled_from(["estimate", 0.3, 1]),
    st.integers(0, 1000),
)
def test_derivatives_match_differences(formula, weights, corr, seed):
    model = md.mdvlm(formula, DATA.head(40), corr=corr, **weights)
    params = guess(model, seed).to_numpy()
    score, rows = model.score(params), model.score_obs(params)
    assert model.loglikeobs(params).sum() == pytest.approx(model.loglike(params))
    assert_allclose(rows.sum(axis=0), score, rtol=1e-8, atol=1e-10)
    assert_allclose(rows, approx_fprime(params, model.loglikeobs, centered=True), 1e-5, 1e-6)
    assert_allclose(
        model.hessian(params), approx_fprime(params, model.score, centered=True), 1e-5, 1e-6
    )


@pytest.mark.parametrize("formula", FORMULAS[:4])
@pytest.mark.parametrize("corr", ["estimate", 0.4])
def test_ssr_scores_any_guess(formula, corr):
    model = md.mdvlm(formula, DATA, corr=corr)
    params = guess(model, 1)
    expected = plain_ssr(params, DATA, 0.4)
    assert model.ssr(params) == pytest.approx(expected, rel=1e-11)
    assert model.ssr(params[::-1]) == pytest.approx(expected, rel=1e-11)
    assert ((DATA.y - model.predict(params)) ** 2).sum() == pytest.approx(expected, rel=1e-11)


def test_a_guess_outside_the_model_is_infinitely_bad():
    model = md.mdvlm("y ~ real(x1) + imag(x2)", DATA)
    assert model.ssr([1, 0, 2, 0]) == np.inf
    assert model.loglike([1, 0, 2, 0]) == -np.inf
    assert md.mdvlm("y ~ real(x1) + real(x2)", DATA).ssr([1, 1, 1, 1, 1.5]) == np.inf


@pytest.mark.parametrize(
    ("formula", "mean"),
    [
        ("y ~ real(x1) + imag(x2) + z + g", adjusted),
        ("y ~ real(x1) + real(x2)", correlated),
        ("y ~ real(x1 + x3 + g) + imag(x2)", mixed),
    ],
)
def test_covariance_is_the_inverse_hessian(formula, mean):
    fit = md.mdvlm(formula, simulate(mean)).fit()
    hessian = approx_hess(fit.params.to_numpy(), fit.model.ssr)
    assert_allclose(fit.bse, np.sqrt(np.diag(2 * fit.scale * np.linalg.inv(hessian))), rtol=1e-4)
    assert fit.llf == pytest.approx(fit.model.loglike(fit.params))
    assert fit.aic == pytest.approx(-2 * fit.llf + 2 * len(fit.params))


def test_arrays_give_the_formulas_fit():
    by_formula = md.mdvlm("y ~ real(x1) + imag(x2) + z", DATA).fit()
    model = md.MDVLM(
        DATA.y.to_numpy(), DATA.z.to_numpy(), real=[DATA.x1.to_numpy()], imag=[DATA.x2.to_numpy()]
    )
    assert isinstance(model, GenericLikelihoodModel)
    assert_allclose(model.fit().params, by_formula.params)
    assert model.regressors.shape == (300, 4)


def test_names_metric_and_local_variables(capsys):
    factor = 2.0  # noqa: F841 (the formula reads it)
    fit = md.mdvlm(
        "y ~ real(I(x1 * factor)) + real(x2)", simulate(correlated), subset=DATA.b > 0
    ).fit()
    assert capsys.readouterr() == ("", "")
    assert fit.nobs == DATA.b.sum()
    r, slopes = fit.params["corr.real1.real2"], fit.params[["real1.I(x1 * factor)", "real2.x2"]]
    assert_allclose(fit.metric, [[1, r], [r, 1]])
    assert_allclose(fit.metric_tensor, np.outer(slopes, slopes) * fit.metric.to_numpy())
    assert fit.t_test("real1.I(x1 * factor) = 1").effect[0] == slopes.iloc[0]


def test_imaginary_correlation_enters_the_metric_negated():
    data = simulate(lambda d: np.sqrt(900 - correlated(d.assign(x2=d.x2 / 2)) ** 2), noise=0.1)
    fit = md.mdvlm("y ~ real(1) + imag(x1) + imag(x2)", data).fit()
    assert fit.params["corr.imag1.imag2"] == pytest.approx(0.4, abs=0.02)
    assert fit.metric.loc["imag1", "imag2"] == -fit.params["corr.imag1.imag2"]


def test_corr_by_pair():
    formula = "y ~ real(x1) + real(x2) + real(x3)"
    fit = md.mdvlm(formula, DATA, corr={("real2", "real1"): 0.5}).fit()
    assert_allclose(fit.metric, [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    assert fit.model.ssr(fit.params) == pytest.approx(fit.ssr)


@pytest.mark.parametrize("method", ["nm", "bfgs", "cg", "lbfgs"])
def test_the_papers_optimisers(method):
    model = md.mdvlm("y ~ real(1) + real(x1)", simulate(u_shape))
    best, fit = model.fit(), model.fit([-9, 7, -1.5], method=method)
    assert fit.converged
    assert_allclose(fit.params, best.params, rtol=1e-5)
    assert_allclose(fit.bse, best.bse, rtol=1e-4)
    assert_allclose(fit.get_prediction().se_mean, best.get_prediction().se_mean, rtol=1e-4)


def test_a_stalled_optimiser_says_so():
    model = md.mdvlm("y ~ real(1) + real(x1)", simulate(u_shape))
    with pytest.warns(ConvergenceWarning, match="short of the optimum"):
        fit = model.fit([1, 1, 1], method="nm", maxiter=3)
    assert not fit.converged
    assert fit.ssr == pytest.approx(model.ssr(fit.params))
    assert "Not converged" in str(fit.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corr": 1.5}, "from -1 to 1"),
        ({"corr": "free"}, "estimate"),
        ({"corr": np.nan}, "from -1 to 1"),
        ({"corr": -0.9}, "positive semidefinite"),
        ({"corr": {("real1", "real9"): 0.5}}, "real9"),
        ({"corr": {("real1", "imag1"): 0.5}}, "always orthogonal"),
        ({"weights": "w", "freq_weights": "w"}, "only one"),
        ({"weights": -DATA.w}, "negative"),
        ({"weights": np.ones(7)}, "7 values"),
        ({"subset": DATA.index < 5}, "parameters but only 5 rows"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        md.mdvlm("y ~ real(x1) + real(x2) + real(x3) + imag(z)", DATA, **options)


def test_unknown_keywords():
    with pytest.raises(TypeError, match="weight"):
        md.mdvlm("y ~ real(x1)", DATA, weight="w")
    with pytest.raises(TypeError, match="covtype"):
        md.mdvlm("y ~ real(x1)", DATA).fit(covtype="HC3")
    with pytest.raises(ValueError, match="global solver"):
        md.mdvlm("y ~ real(x1)", DATA).fit(method="newton")


@pytest.mark.parametrize("shift", [11, 40])
def test_negative_outcome_is_shown_the_formula(shift):
    data = simulate(lambda d: u_shape(d) - shift)
    with pytest.raises(md.DataError, match=r'"y ~ 1 \+ real\(1\) \+ real\(x1\)"'):
        md.mdvlm("y ~ real(1) + real(x1)", data).fit()


def test_negative_outcome_that_covariates_explain_is_fitted():
    data = simulate(lambda d: u_shape(d) + 3 * (d.z - d.z.mean()))
    assert (data.y < 0).mean() > 0.3
    fit = md.mdvlm("y ~ real(1) + real(x1) + z", data).fit()
    assert fit.params["z"] == pytest.approx(3, abs=0.02)


def test_the_callers_frame_is_unchanged_and_dropped_rows_are_counted():
    data = DATA.copy()
    data.loc[[3, 8], "x1"] = np.nan
    before = data.copy()
    fit = md.mdvlm("y ~ real(x1) + imag(x2)", data).fit(
        cov_type="cluster", cov_kwds={"groups": "site"}
    )
    pd.testing.assert_frame_equal(data, before)
    assert (fit.nobs, fit.n_missing) == (298, 2)
    assert "2 with missing values" in str(fit.summary())
    assert fit.resid.index.equals(data.dropna().index)
