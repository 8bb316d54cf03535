import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import arch, mixed, plain_mean, plain_ssr, simulate, u_shape
from scipy.optimize import curve_fit

import mdstats as md


def marked(fit):
    assert (fit.bse.isna() == (fit.param_status != "estimated")).all()
    assert fit.pvalues[fit.bse.notna()].notna().all()
    assert np.isfinite([fit.llf, fit.aic, *fit.finite_params, *fit.fittedvalues]).all()
    assert "nan" not in str(fit.summary())
    assert fit.converged
    return fit.param_status[fit.param_status != "estimated"].to_dict()


def test_imaginary_axis_on_a_u_is_a_limit_with_f_linear():
    data = simulate(lambda d: u_shape(d) + 0.1 * d.z)
    fit = md.mdvlm("y ~ real(1) + imag(x1) + z", data).fit(cov_type="gauss-newton")
    assert fit.status == "limit"
    assert marked(fit) == dict.fromkeys(["real1.Intercept", "imag1.Intercept", "imag1.x1"], "limit")
    assert "curve the other way along imag(x1)" in fit.status_note
    assert fit.df_resid == 296

    def limit(_, a, b, c):
        return np.sqrt(a + b * data.x1) + c * (data.z - data.z.mean())

    params, cov = curve_fit(limit, data.x1, data.y, [200, 1, 0], xtol=1e-14, ftol=1e-14)
    assert_allclose(fit.predict(data), limit(None, *params), rtol=1e-7)
    cov *= 297 / 296
    assert fit.bse["z"] == pytest.approx(np.sqrt(cov[2, 2]), rel=1e-5)
    assert fit.t_test("z = 0").pvalue == pytest.approx(fit.pvalues["z"])
    root = np.sqrt(params[0] + params[1] * data.x1)
    # A band allows for the curvature that the limit leaves out.
    gradient = np.column_stack(
        [*(data.x1**power / root for power in range(3)), data.z - data.z.mean()]
    )
    cov = fit.scale * np.linalg.inv(gradient.T @ gradient)
    expected = np.sqrt(((gradient @ cov) * gradient).sum(axis=1))
    assert_allclose(fit.get_prediction().se_mean, expected, rtol=1e-5)
    assert plain_ssr(fit.finite_params, data) == pytest.approx(fit.ssr, rel=1e-6)
    with pytest.raises(ValueError, match="no standard error"):
        fit.wald_test("imag1.x1 = 0")


def test_real_axis_on_an_arch_is_the_line_on_a_boundary():
    data = simulate(arch)
    fit, line = md.mdvlm("y ~ real(1) + real(x1)", data).fit(), smf.ols("y ~ x1", data).fit()
    assert (fit.status, marked(fit)) == ("boundary", {"real1.Intercept": "boundary"})
    assert fit.proved_global
    assert fit.aic == pytest.approx(line.aic + 2)
    assert_allclose(fit.params[1:], line.params)
    assert_allclose(fit.bse[1:], line.bse * np.sqrt(298 / 297), rtol=1e-6)


def test_correlation_of_one_is_a_boundary():
    data = simulate(lambda d: 20 + d.x1 + d.x2 - 0.1 * (d.x1 - 5) ** 2 - 0.1 * (d.x2 - 5) ** 2)
    fit, line = md.mdvlm("y ~ real(x1) + real(x2)", data).fit(), smf.ols("y ~ x1 + x2", data).fit()
    assert fit.status == "boundary"
    assert marked(fit) == {
        "real1.Intercept": "not identified",
        "real2.Intercept": "not identified",
        "corr.real1.real2": "boundary",
    }
    assert fit.ssr == pytest.approx(line.ssr)
    assert_allclose(fit.params[["real1.x1", "real2.x2"]], line.params[1:], rtol=1e-6)
    assert plain_ssr(fit.finite_params, data) == pytest.approx(fit.ssr)


def test_correlation_drifting_to_one_is_a_limit():
    data = simulate(lambda d: np.sqrt(400 - 4 * (d.x1 - 5) ** 2 + 2 * (d.x2 - 2) ** 2))
    fit = md.mdvlm("y ~ real(1) + imag(x1) + imag(x2)", data).fit()
    assert (fit.status, fit.proved_global) == ("limit", True)
    assert fit.param_status["corr.imag1.imag2"] == "limit"
    assert "imag1.x1" not in marked(fit)
    assert plain_ssr(fit.finite_params, data) == pytest.approx(fit.ssr, rel=1e-4)


def test_zeros_put_the_optimum_on_the_wall():
    data = simulate(lambda d: np.sqrt(np.maximum(16 - (d.x1 - 5) ** 2, 0)), noise=0)
    fit = md.mdvlm("y ~ real(1) + imag(x1)", data).fit()
    assert (fit.status, fit.nobs, marked(fit)) == ("boundary", 300, {})
    assert fit.fittedvalues.min() < 1e-6
    assert fit.model.ssr(fit.params) == pytest.approx(fit.ssr)
    with pytest.warns(md.PredictionWarning, match="2 of 3 rows") as caught:
        predicted = fit.predict({"x1": [-20, 5, 30]})
    assert len(caught) == 1
    assert predicted.isna().tolist() == [True, False, True]


def test_outer_intercept_finds_a_shifted_curve():
    data = simulate(lambda d: np.sqrt(4 + 9 * (d.x1 - 4) ** 2) - 30, noise=0.05)
    fit = md.mdvlm("y ~ 1 + real(1) + real(x1)", data).fit()
    assert (fit.status, marked(fit)) == ("interior", {})
    assert_allclose(fit.params, [2, -12, 3, -30], rtol=0.02)


def test_outer_intercept_tends_to_a_parabola():
    data = simulate(lambda d: (d.x1 - 4) ** 4 / 50 - 5 + 0.1 * d.z)
    fit = md.mdvlm("y ~ 1 + real(1) + real(x1) + z", data).fit()
    parabola = smf.ols("y ~ x1 + I(x1**2) + z", data).fit()
    assert fit.status == "limit"
    assert list(marked(fit)) == list(fit.params.index[:4])
    assert 300 * np.log(fit.ssr / parabola.ssr) == pytest.approx(0, abs=0.01)
    assert fit.bse["z"] == pytest.approx(parabola.bse["z"] * np.sqrt(296 / 295), rel=1e-4)
    assert f"{parabola.params['I(x1 ** 2)']:.4g}*(x1 - " in fit.equation()


def test_axes_that_share_a_variable_can_cancel():
    data = simulate(lambda d: np.sqrt(400 + 2 * d.x1 * d.x2 - d.x2**2))
    fit = md.mdvlm("y ~ real(x1 + x2) + imag(x1)", data).fit()
    assert fit.status == "limit"
    assert set(marked(fit).values()) == {"limit"}
    assert "cancel" in fit.status_note


DATA = simulate(lambda d: mixed(d) + u_shape(d) + d.b).assign(
    twice=lambda d: 2 * d.x1 + 1,
    five=5.0,
    h=lambda d: np.where(d.g == "a", "u", np.where(d.b, "u", "v")),
)


@pytest.mark.parametrize(
    ("formula", "corr", "same_as", "unidentified"),
    [
        ("real(x1) + real(x2)", 1, "real(x1 + x2)", ["real1.Intercept", "real2.Intercept"]),
        ("real(x1) + real(x1)", 0, "real(1) + real(x1)", None),
        ("real(x1) + real(x1)", "estimate", "real(1) + real(x1)", None),
        (
            "real(1) + real(1) + real(x1)",
            0,
            "real(1) + real(x1)",
            ["real1.Intercept", "real2.Intercept"],
        ),
        (
            "real(1) + real(x1) + imag(1)",
            0,
            "real(1) + real(x1)",
            ["real1.Intercept", "imag1.Intercept"],
        ),
        (
            "real(1) + real(x1 + twice)",
            0,
            "real(1) + real(x1)",
            ["real2.Intercept", "real2.x1", "real2.twice"],
        ),
        ("real(1) + real(x1 + five)", 0, "real(1) + real(x1)", ["real2.Intercept", "real2.five"]),
        ("real(five) + real(x1)", 0, "real(1) + real(x1)", ["real1.Intercept", "real1.five"]),
        ("real(1) + real(x1) + five", 0, "real(1) + real(x1)", ["five"]),
        ("real(1) + real(b)", 0, "b", None),
        ("real(1) + imag(b)", 0, "b", None),
        ("real(x1) + imag(x1)", 0, "real(x1) + imag(x1)", None),
        ("real(1) + 1", 0, "1", ["real1.Intercept", "Intercept"]),
    ],
)
def test_only_identified_parameters_count(formula, corr, same_as, unidentified):
    data = DATA if "imag(x1)" not in formula else simulate(arch)
    fit = md.mdvlm(f"y ~ {formula} + z", data, corr=corr).fit()
    if formula == same_as:
        same_as = "real(1) + imag(x1)"
    twin = md.mdvlm(f"y ~ {same_as} + z", data).fit()
    inside = [name for name in fit.params.index if name != "z"]
    assert marked(fit) == dict.fromkeys(unidentified or inside, "not identified")
    assert_allclose(
        [fit.aic, fit.df_resid, fit.bse["z"]], [twin.aic, twin.df_resid, twin.bse["z"]], 1e-6
    )
    errors = [each.get_robustcov_results("HC1").get_prediction().se_mean for each in (fit, twin)]
    assert_allclose(*errors, rtol=1e-5)
    assert_allclose(fit.model.predict(fit.params), fit.fittedvalues, rtol=1e-7)
    assert "Not identified" in str(fit.summary())


@pytest.mark.parametrize(
    "formula", ["y ~ real(1) + real(x1 + g * h)", "y ~ real(1) + real(x1) + g * h"]
)
def test_an_empty_cell_is_not_counted_or_predicted(formula):
    fit = md.mdvlm(formula, DATA).fit()
    assert fit.df_resid == 300 - len(fit.params) + 1
    assert set(marked(fit).values()) == {"not identified"}
    assert fit.bse["real2.x1"] > 0
    with pytest.warns(md.PredictionWarning, match="1 of 2 rows"):
        predicted = fit.predict({"x1": 3, "g": "a", "h": ["u", "v"]})
    assert predicted.isna().tolist() == [False, True]


def test_a_full_set_of_dummies_is_an_intercept():
    full, usual = (md.mdvlm(f"y ~ real(1) + real({t} + x1)", DATA).fit() for t in ("0 + g", "g"))
    assert full.aic == pytest.approx(usual.aic)
    assert_allclose(plain_mean(usual.params, DATA), full.model.predict(full.params))


def test_rows_at_the_origin_of_axes_with_no_intercepts():
    data = simulate(lambda d: np.hypot(2 * d.x1 * d.b, d.x2 * d.b), noise=0.1)
    data[["x1", "x2"]] = data[["x1", "x2"]].mul(data.b, axis=0)
    fit = md.mdvlm("y ~ real(0 + x1) + real(0 + x2)", data, corr=0).fit()
    assert_allclose(fit.params, [2, 1], rtol=0.01)
    assert fit.ssr == pytest.approx(plain_ssr(fit.finite_params, data))
    assert (fit.bse > 0).all()


def test_a_constant_outcome_is_an_exact_fit():
    fit = md.mdvlm("y ~ real(1) + real(x1)", DATA.assign(y=3.0)).fit()
    assert fit.exact
    assert_allclose(fit.predict(DATA), 3)
    assert "nan" not in str(fit.summary())


DOSES = np.repeat(np.arange(5.0), 12)


@pytest.mark.parametrize("terms", ["real(x)", "real(x) + imag(u)", "real(x) + u"])
def test_a_constant_root_has_the_mean_for_its_intercept(terms):
    # In a balanced trial with an inverted U, no V fits better than a flat line.
    u, noise = np.tile([0.0, 0, 1, 1], 15), np.tile([-1.0, 1.0], 30)
    data = {"x": DOSES, "u": u, "y": 10 - 0.3 * (DOSES - 2) ** 2 * ("imag" not in terms) + noise}
    fit = md.mdvlm(f"y ~ {terms}", data).fit()
    assert fit.params["real1.Intercept"] == pytest.approx(data["y"].mean())
    assert fit.model.ssr(fit.params) == pytest.approx(fit.ssr)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("terms", ["1 + real(x)", "1 + real(1) + real(x)", "1 + imag(1) + imag(x)"])
def test_equal_means_at_every_dose_are_neither_stalled_nor_separated(family, terms):
    y = np.tile([0, 0, 1], 20) + 3 * (family != "binomial")
    fit = md.glm(f"y ~ {terms}", {"x": DOSES, "y": y}, family=family).fit()
    assert fit.converged
    assert_allclose(fit.curve("x").estimate, y.mean())
