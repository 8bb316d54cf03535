import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import adjusted, plain_jacobian, plain_mean, simulate, u_shape

import mdstats as md

DATA = simulate(adjusted)
FIT = md.mdvlm("y ~ real(x1 + g) + imag(x2) + z", DATA).fit(cov_type="HC3")


def difference(high, low, step=1.0):
    change = (plain_mean(FIT.params, high, DATA) - plain_mean(FIT.params, low, DATA)).mean()
    gradient = (
        plain_jacobian(FIT.params, high, DATA) - plain_jacobian(FIT.params, low, DATA)
    ).mean(axis=0)
    return np.array([change, np.sqrt(gradient @ FIT.cov_params() @ gradient)]) / step


@pytest.mark.parametrize("at", ["overall", {"x1": 3.0}])
def test_average_marginal_effects(at):
    rows = DATA if at == "overall" else DATA.assign(**at)
    table = FIT.get_margeff(at).summary_frame().iloc[:, :2]
    assert list(table.index) == ["x1", "g[T.b]", "g[T.c]", "x2", "z"]
    for name in ("x1", "x2", "z"):
        up, down = (rows.assign(**{name: rows[name] + step}) for step in (1e-3, -1e-3))
        assert_allclose(table.loc[name], difference(up, down, 2e-3), rtol=1e-4)
    assert_allclose(
        table.loc["g[T.b]"], difference(rows.assign(g="b"), rows.assign(g="a")), rtol=1e-6
    )


def test_marginal_effect_at_the_mean():
    data = simulate(u_shape)
    fit = md.mdvlm("y ~ real(1) + real(x1)", data).fit()
    constant, intercept, slope = fit.params
    axis = intercept + slope * data.x1.mean()
    assert fit.get_margeff("mean").margeff["x1"] == pytest.approx(
        slope * axis / np.hypot(constant, axis)
    )


def test_effects_of_a_linear_model_are_its_coefficients():
    fit = md.ols("y ~ g + x1 + b + np.log(z)", DATA).fit()
    effects = fit.get_margeff()
    names = ["g[T.b]", "g[T.c]", "x1", "b"]
    assert_allclose(effects.conf_int().loc[names], fit.conf_int().loc[names], rtol=1e-7)
    assert effects.margeff["z"] == pytest.approx(fit.params["np.log(z)"] * (1 / DATA.z).mean())


def test_a_step_is_not_a_slope():
    data = DATA.assign(x1=DATA.x1.round())
    fit = md.ols("y ~ x1 + I(x1 > 5) + I(x2 > 5)", data).fit()
    with pytest.warns(md.PredictionWarning, match="x2"):
        effects = fit.get_margeff().margeff
    assert effects["x1"] == pytest.approx(fit.params["x1"])
    assert np.isnan(effects["x2"])


def test_an_infinite_slope_is_not_averaged():
    fit = md.ols("y ~ x1 + np.sqrt(s)", DATA.assign(s=np.floor(DATA.x2))).fit()
    with pytest.warns(md.PredictionWarning, match="for s:"):
        assert fit.get_margeff().margeff.isna().tolist() == [False, True]
    assert fit.get_margeff("mean").margeff.notna().all()


def test_slopes_keep_their_digits_beside_the_wall_and_far_from_zero():
    data = md.datasets.concrete()
    fit = md.mdvlm("compressive_strength ~ real(cement) + imag(age)", data).fit()
    a, b = fit.params.iloc[:2]
    expected = (b * (a + b * data.cement) / fit.fittedvalues).mean()
    assert fit.get_margeff().margeff["cement"] == pytest.approx(expected, rel=1e-6)
    far = md.mdvlm("y ~ real(1) + real(x1) + z", simulate(lambda d: u_shape(d) + d.z + 1e9)).fit()
    assert far.get_margeff().margeff["z"] == pytest.approx(far.params["z"], rel=1e-8)


@pytest.mark.parametrize(
    "term", ["I(z - z.mean())", "I(z / z.max())", "I(z > z.median())", "z.rank()", "pd.qcut(z, 4)"]
)
def test_a_term_that_reads_the_whole_column_is_not_evaluated_elsewhere(term):
    fit = md.mdvlm(f"y ~ real(x1) + imag(x2) + {term}", DATA).fit()
    assert_allclose(fit.predict(DATA), fit.fittedvalues)
    for call in (
        lambda: fit.predict(DATA.head(9)),
        fit.get_margeff,
        lambda: fit.contrast("z", 9, 4),
    ):
        with pytest.raises(md.DataError, match="whole column"):
            call()


def test_levels_can_be_dates():
    data = DATA.assign(day=pd.Categorical(pd.to_datetime(DATA.b, unit="D")))
    fit = md.mdvlm("y ~ real(x1) + imag(x2) + day", data).fit()
    assert fit.get_margeff().margeff.iloc[-1] == pytest.approx(fit.params.iloc[-1])
    assert fit.turning_point("x2").kind == "maximum"


def test_contrasts():
    overall = FIT.contrast("x2", 7, 3, at="overall")
    assert_allclose(
        [overall.estimate, overall.se], difference(DATA.assign(x2=7), DATA.assign(x2=3)), 1e-6
    )
    row = DATA.head(1).assign(x1=2.0, g="c")
    given = FIT.contrast("x2", 7, 3, at={"x1": 2, "g": "c"})
    assert_allclose(
        [given.estimate, given.se], difference(row.assign(x2=7), row.assign(x2=3)), 1e-6
    )
    assert_allclose(FIT.contrast("z", 51, 50).conf_int, FIT.conf_int().loc["z"])
    with pytest.raises(ValueError, match="zebra"):
        FIT.contrast("g", "zebra", "a")


def test_prediction_keeps_the_index_and_missing_rows():
    new = DATA.head(4).set_axis(["a", "a", "b", "c"])[["z", "g", "x2", "x1"]]
    new.iloc[1, 0] = np.nan
    table = FIT.get_prediction(new).summary_frame()
    assert table.index.equals(new.index)
    assert table.isna().all(axis=1).tolist() == [False, True, False, False]
    pd.testing.assert_series_equal(FIT.predict(new), table["mean"], check_names=False)
    jacobian = plain_jacobian(FIT.params, new.dropna(), DATA)
    variance = ((jacobian @ FIT.cov_params().to_numpy()) * jacobian).sum(axis=1)
    assert_allclose(table.mean_se.dropna(), np.sqrt(variance), rtol=1e-6)
    assert (table.obs_ci_upper > table.mean_ci_upper).sum() == 3


def test_a_number_that_is_also_a_factor_keeps_to_its_levels():
    data = DATA.assign(dose=np.minimum(np.arange(len(DATA)) % 4, 2))
    fit = md.mdvlm("y ~ real(x1) + imag(x2) + C(dose) + z:dose", data).fit()
    change = fit.predict(data.assign(dose=2)) - fit.predict(data.assign(dose=0))
    assert fit.get_margeff().margeff["dose[T.2]"] == pytest.approx(change.mean())
    assert fit.contrast("z", 1, 0).estimate == pytest.approx(
        data.dose.mean() * fit.params["z:dose"]
    )
    assert fit.turning_point("x2").kind == "maximum"
    with pytest.raises(md.DataError, match="'dose' is a factor"):
        fit.turning_point("dose")


def test_predictions_print_as_their_table():
    data = simulate(u_shape).assign(high=lambda d: d.y > d.y.median())
    for model in md.ols("y ~ x1", data), md.glm("high ~ x1", data, family="binomial"):
        prediction = model.fit().get_prediction(data.head(3))
        assert str(prediction.summary_frame()) in str(prediction)
