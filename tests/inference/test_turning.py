import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import arch, mixed, simulate, u_shape
from scipy import stats
from scipy.optimize import least_squares

import mdstats as md
from mdstats.inference.curve import Curve


def vertex_statistic(fit, data, vertex):
    end = least_squares(
        lambda p: np.hypot(p[0], p[1] * (data.x1 - vertex)) - data.y, [10, 1], xtol=1e-14
    )
    return np.sqrt((2 * end.cost - fit.ssr) / fit.scale)


def test_interval_is_the_profile():
    data = simulate(u_shape, 80, noise=2)
    fit = md.mdvlm("y ~ real(1) + real(x1)", data).fit()
    point = fit.turning_point("x1", method="model")
    assert (point.kind, point.inside) == ("minimum", True)
    assert point.estimate == pytest.approx(-fit.params.iloc[1] / fit.params.iloc[2])
    ends = [vertex_statistic(fit, data, end) for end in point.conf_int]
    assert_allclose(ends, stats.t.ppf(0.975, 77), rtol=1e-4)
    assert point.verdict in str(point)


def test_weak_curvature_leaves_a_side_unbounded():
    data = simulate(lambda d: 10 + 0.5 * d.x1 + 0.02 * d.x1**2, 60, seed=4)
    point = md.mdvlm("y ~ real(1) + real(x1)", data).fit().turning_point("x1")
    assert (point.kind, point.inside, point.supported) == ("minimum", False, False)
    assert point.estimate < point.conf_int[1] < 5
    flat = md.mdvlm("y ~ real(1) + imag(x1)", simulate(lambda d: 10 + 0.3 * d.x1, 60, seed=1)).fit()
    assert flat.turning_point("x1").conf_int[1] == np.inf
    assert "unbounded" in str(flat.turning_point("x1")) or flat.status == "limit"


def test_in_the_variables_own_units_inside_a_transform():
    data = simulate(arch).assign(dose=lambda d: np.exp(d.x1))
    logged = md.mdvlm("y ~ real(1) + imag(np.log(dose))", data).fit().turning_point("dose")
    plain = md.mdvlm("y ~ real(1) + imag(x1)", data).fit().turning_point("x1")
    assert (logged.kind, logged.verdict) == ("maximum", "inverted U")
    assert_allclose(
        np.log([logged.estimate, *logged.model_conf_int]),
        [plain.estimate, *plain.model_conf_int],
        1e-5,
    )
    assert_allclose(np.log(logged.conf_int), plain.conf_int, atol=0.01)


def test_at_sets_the_other_variables_on_the_axis():
    data = simulate(lambda d: np.sqrt(100 + (2 * d.x1 - d.x2 - 3 + 2 * (d.g == "b")) ** 2))
    fit = md.mdvlm("y ~ real(1) + real(g + x1 + x2)", data).fit()
    _, intercept, in_b, _, slope, other = fit.params
    given = fit.turning_point("x1", at={"x2": 2, "g": "b"})
    assert given.estimate == pytest.approx(-(intercept + in_b + 2 * other) / slope)
    turn, rows = fit.turning_point("x1").estimate, data.assign(x2=data.x2.mean())
    assert np.argmin([fit.predict(rows.assign(x1=turn + h)).mean() for h in (-1e-4, 0, 1e-4)]) == 1
    assert given.conf_int[0] < given.estimate < given.conf_int[1]


def test_interval_follows_the_covariance_type():
    data = simulate(u_shape, 100).loc[lambda d: d.index.repeat(4)].reset_index()
    model = md.mdvlm("y ~ real(1) + real(x1)", data)
    naive = model.fit().turning_point("x1", method="model")
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": "index"}).turning_point("x1")
    assert np.ptp(clustered.model_conf_int) / np.ptp(naive.conf_int) == pytest.approx(2, rel=0.2)


def test_a_quadratic_gets_fiellers_interval():
    fit = md.ols("y ~ x1 + I(x1**2)", simulate(u_shape)).fit()
    for end in fit.turning_point("x1", method="model").conf_int:
        assert fit.t_test([0, 1, 2 * end]).pvalue == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize("formula", ["y ~ x1", "y ~ real(1) + imag(x1)", "y ~ real(x2) + x1"])
def test_a_curve_with_no_turn_still_gets_the_datas_interval(formula):
    point = md.mdvlm(formula, simulate(u_shape)).fit().turning_point("x1")
    assert (point.kind, point.inside, point.verdict) == ("none", False, "U")
    assert np.isnan(point.estimate)
    assert point.data_kind == "minimum"
    assert np.isfinite(point.conf_int).all()
    assert point.model_conf_int == (-np.inf, np.inf)


def test_a_spline_within_its_knots():
    data = simulate(lambda d: 10 + np.sin(d.x1), noise=0.1)
    point = md.ols("y ~ bs(x1, df=8)", data).fit().turning_point("x1")
    assert_allclose(
        sorted([point.estimate, *point.others]), np.pi * np.array([0.5, 1.5, 2.5]), atol=0.1
    )
    assert point.conf_int[0] < point.estimate < point.conf_int[1] < point.conf_int[0] + 1.5


@pytest.mark.parametrize(("name", "message"), [("X1", "x1"), ("g", "factor"), ("y", "not among")])
def test_bad_variable(name, message):
    with pytest.raises(ValueError, match=message):
        md.mdvlm("y ~ real(x1) + imag(x2) + g", simulate(mixed)).fit().turning_point(name)


@pytest.mark.parametrize(
    ("formula", "left"), [("y ~ 1 + real(x) + x", 2.5), ("y ~ 1 + real(x + g) + g", 1.0)]
)
def test_the_models_interval_covers_the_vertex_of_a_lopsided_or_grouped_v(formula, left):
    ends, estimates = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x, g = 10 * rng.beta(2, 3, 400), rng.integers(2, size=400)
        y = np.maximum(left * (4 - x), x - 4) + rng.normal(0, 1.5, 400)
        fit = md.mdvlm(formula, pd.DataFrame({"x": x, "g": g, "y": y})).fit()
        point = fit.turning_point("x", method="model")
        ends.append(point.conf_int)
        estimates.append(point.estimate)
    low, high = np.transpose(ends)
    assert np.mean((low <= 4) & (high >= 4)) >= 0.9
    assert np.median(high - low) < 2 * 3.92 * np.std(estimates)


@pytest.mark.parametrize("method", ["curve", "report", "plot", "shape_test", "nonlinearity_test"])
def test_several_variables_are_refused_where_one_is_needed(method):
    fit = md.mdvlm("y ~ real(x1) + imag(x2)", simulate(mixed)).fit()
    with pytest.raises(ValueError, match="one variable"):
        getattr(fit, method)(["x1", "x2"])


def test_shape_tests_by_group_print_under_their_levels():
    tests = md.mdvlm("y ~ real(1) + real(x1) + g", simulate(u_shape)).fit().shape_test("x1", by="g")
    assert all(f"g = {level}\n{test}" in str(tests) for level, test in tests.items())


def test_the_curve_has_its_slope_at_a_point_all_but_zero():
    data = simulate(lambda d: np.hypot(3, d.x1 - 4)).assign(x1=lambda d: d.x1 + 1)
    curve = Curve(md.mdvlm("y ~ real(1) + real(x1)", data).fit()._fit, "x1")
    at_zero, beside_it = curve.slope(np.array([0.0, 1e-13]))[0]
    assert beside_it == pytest.approx(at_zero, rel=1e-5)
