import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import arch, simulate, u_shape

import mdstats as md


def verdicts(mean, formula="y ~ real(1) + real(x1)", count=20):
    frames = (simulate(mean, 500, seed=seed) for seed in range(count))
    return [md.mdvlm(formula, frame).fit().shape_test("x1").verdict for frame in frames]


@pytest.mark.parametrize(
    "mean", [lambda d: 10 + np.maximum(d.x1 - 5, 0), lambda d: 10 + 5 * np.exp(-d.x1 / 2)]
)
def test_an_invented_minimum_is_not_called_a_u(mean):
    point = md.mdvlm("y ~ real(1) + real(x1)", simulate(mean, 500)).fit().turning_point("x1")
    assert point.inside
    assert "do not confirm" in str(point)
    assert sum("U" in verdict for verdict in verdicts(mean)) <= 1


@pytest.mark.parametrize(
    ("mean", "verdict"),
    [
        (u_shape, "U"),
        (arch, "inverted U"),
        (lambda d: 10 + 3 * np.log1p(d.x1), "increasing"),
        (lambda d: 20 - d.x1, "decreasing"),
        (lambda d: 10 + 0 * d.x1, "inconclusive"),
    ],
)
def test_verdicts(mean, verdict):
    assert verdicts(mean).count(verdict) >= 19


def test_arms_are_two_separate_lines_adjusted_for_covariates():
    data = simulate(lambda d: u_shape(d) + 2 * (d.z > d.z.median()))
    data["z"] = data.z > data.z.median()
    shape = md.mdvlm("y ~ real(1) + real(x1) + z", data).fit().shape_test("x1")
    data["left"] = (data.x1 <= shape.split) * 1.0
    data["x1"] = data.x1.clip(*np.quantile(data.x1, [0.01, 0.99], method="inverted_cdf"))
    data["z"] *= 1.0
    lines = smf.ols("y ~ left + I(left * x1) + I((1 - left) * x1) + z", data).fit(cov_type="HC3")
    assert_allclose([shape.left.slope, shape.right.slope], lines.params.iloc[2:4])
    assert_allclose([shape.left.se, shape.right.se], lines.bse.iloc[2:4])
    assert (shape.left.nobs, shape.right.nobs) == (data.left.sum(), 300 - data.left.sum())
    assert shape.end_slopes[0] < 0 < shape.end_slopes[1]


def test_a_confounders_u_is_not_credited_to_the_variable():
    data = simulate(lambda d: 10 + 0 * d.x1, 500)
    data["z"] = (data.x1 - 5) ** 2 + data.x2
    data["y"] += 0.3 * data.z
    assert md.mdvlm("y ~ real(1) + real(x1)", data).fit().shape_test("x1").verdict == "U"
    assert (
        md.mdvlm("y ~ real(1) + real(x1) + z", data).fit().shape_test("x1").verdict
        == "inconclusive"
    )


def count_of_us(make, count=40):
    return sum("U" in make(np.random.RandomState(seed)).verdict for seed in range(count))


def test_another_axiss_curve_is_not_credited_to_a_correlated_variable():
    def make(rng):
        x = rng.uniform(0, 10, 500)
        z = x + rng.standard_normal(500)
        data = {"x": x, "z": z, "y": np.hypot(2, 3 * (z - 5)) + rng.standard_normal(500)}
        return md.mdvlm("y ~ real(1) + real(x) + real(z)", data).fit().shape_test("x")

    assert count_of_us(make) <= 2


def test_groups_with_opposite_lines_do_not_make_a_u():
    rng = np.random.RandomState(0)
    x = rng.uniform(0, 10, 500)
    g = rng.random_sample(500) < np.where(x > 5, 0.9, 0.1)
    data = {"x": x, "g": g, "y": 30 + np.where(g, x, -x) + rng.standard_normal(500)}
    fit = md.mdvlm("y ~ real(1) + real(x * g)", data).fit()
    verdicts = [fit.turning_point("x", at={"g": level}).verdict for level in (True, False)]
    assert verdicts == ["increasing", "decreasing"]


@pytest.mark.parametrize("code", [9999, 99999, 1e9])
def test_one_wild_value_does_not_make_an_arm(code):
    data = simulate(lambda d: 10 + d.x1, 200)
    data.loc[3, "x1"] = code
    assert "U" not in md.mdvlm("y ~ real(1) + real(x1)", data).fit().shape_test("x1").verdict


def test_an_arm_of_a_few_clusters_is_weak_evidence():
    def make(rng):
        site = np.arange(500) // 25
        x = rng.uniform(0, 10, 20)[site]
        y = 10 + np.maximum(x - 5, 0) + rng.standard_normal(20)[site] + rng.standard_normal(500)
        model = md.mdvlm("y ~ real(1) + real(x)", {"x": x, "y": y})
        return model.fit(cov_type="cluster", cov_kwds={"groups": site}).shape_test("x")

    assert count_of_us(make, 50) <= 2


def test_the_lines_are_straight_in_the_models_transform():
    data = simulate(u_shape).assign(dose=lambda d: np.exp(d.x1))
    logged = md.mdvlm("y ~ real(1) + real(np.log(dose))", data).fit().shape_test("dose")
    plain = md.mdvlm("y ~ real(1) + real(x1)", data).fit().shape_test("x1")
    assert_allclose([logged.left, logged.right], [plain.left, plain.right], rtol=1e-6)
    assert "in np.log(dose)" in str(logged)


@pytest.mark.parametrize(("values", "verdict"), [(2, "inconclusive"), (3, "U"), (4, "U"), (5, "U")])
def test_few_distinct_values(values, verdict):
    data = simulate(lambda d: 0 * d.x1)
    data["x1"] = np.linspace(0, 10, values)[data.index % values]
    data["y"] += 10 + 0.3 * (data.x1 - 5) ** 2
    assert md.mdvlm("y ~ real(1) + real(x1)", data).fit().shape_test("x1").verdict == verdict


def test_a_convex_confounder_entered_as_a_line_makes_no_u():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(10_000)
    z = 0.87 * x + 0.49 * rng.standard_normal(10_000)
    data = {"x": x, "z": z, "y": 20 + z * z + rng.standard_normal(10_000)}
    fit = md.mdvlm("y ~ real(1) + real(x) + z", data).fit()
    point = fit.turning_point("x")
    assert point.inside
    assert point.verdict == "inconclusive"
    assert fit.nonlinearity_test("x").pvalue > 0.05


def test_miscoded_rows_are_counted_and_make_no_u():
    data = simulate(lambda d: 30 - 2 * d.x1, 3000)
    data.loc[:29, "x1"] = 99.0
    fit = md.ols("y ~ x1", data).fit()
    shape = fit.shape_test("x1", 0.05)
    assert (shape.verdict, shape.n_strays) == ("decreasing", 30)
    assert shape.left.nobs + shape.right.nobs == 2970
    assert "left out, as far from all other values: 30" in str(shape)
    assert fit.nonlinearity_test("x1").pvalue > 0.05


def test_a_group_is_judged_by_its_own_rows():
    data = simulate(lambda d: 10 + np.where(d.g == "a", d.x1.clip(5) - 5, abs(d.x1 - 5)), 900)
    fit = md.mdvlm("y ~ real(1) + real(x1) + g", data).fit()
    shapes = fit.shape_test("x1", by="g")
    assert ["U" in shapes[level].verdict for level in "abc"] == [False, True, True]
    alone = md.mdvlm("y ~ real(1) + real(x1)", data[data.g == "a"]).fit().shape_test("x1")
    for shape in (shapes["a"], fit.shape_test("x1", at={"g": "a"})):
        assert_allclose([shape.left, shape.right], [alone.left, alone.right])


def test_a_transformed_interaction_has_slopes_units_and_a_rule():
    formula = "compressive_strength ~ real(1) + real(water * np.log(cement))"
    text = str(md.mdvlm(formula, md.datasets.concrete()).fit().shape_test("water"))
    assert "nan" not in text
    assert "compressive_strength per unit of water" in text
    assert "Rule: " in text


def test_lines_that_cannot_be_fitted_say_why():
    data = simulate(u_shape).assign(x1=lambda d: 1.0 * (d.x1 > 5))
    text = str(md.ols("y ~ x1", data).fit().turning_point("x1"))
    assert "x1 has fewer than three values" in text
    assert "nan" not in text


def test_a_u_in_the_mean_is_a_u_under_a_falling_link():
    fit = md.glm("y ~ x1 + I(x1**2)", simulate(u_shape), family=sm.families.Gamma()).fit()
    point = fit.turning_point("x1")
    assert (point.kind, point.verdict) == ("minimum", "U")
