"""Intervals profile over the Vs and rounded turns that the data cannot rule out."""

import pickle
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mdstats as md

POINTS = [2.0, 4.0, 4.5, 8.0]


def sample(seed, truth=np.abs, n=300, noise=2.0):
    rng = np.random.RandomState(seed)
    x, z = rng.uniform(0, 10, (2, n))
    return pd.DataFrame({"x": x, "z": z, "y": truth(x - 4) + rng.normal(0, noise, n)})


def rounded(data, terms="1 + real(1) + real(x) + z"):
    return md.mdvlm(f"y ~ {terms}", data).fit()


def test_a_contrast_with_the_corner_of_a_true_vee_is_covered():
    table = pd.concat(rounded(sample(seed)).curve("x", [5], ref=4) for seed in range(120))
    assert ((table.lower <= 1) & (table.upper >= 1)).mean() > 0.9


@pytest.mark.parametrize("n", [2000, 100_000])
def test_a_vee_that_the_data_rule_out_costs_nothing(n):
    fit = rounded(sample(0, np.square, n))._fit
    assert fit.for_effects is fit.off_edges


def test_the_lookalike_keeps_to_units_and_signs_and_survives_without_rows():
    data = sample(1, lambda x: x * x / 12)
    fit = rounded(data)
    assert fit._fit.lookalikes is not None
    table = fit.curve("x", POINTS, ref=4)
    other = rounded(
        data.assign(x=5 - 100 * data.x, y=1e3 - 10 * data.y), "1 + imag(1) + imag(x) + z"
    )
    mirrored = other.curve("x", [5 - 100 * x for x in POINTS], ref=-395)
    assert_allclose(mirrored.upper, -10 * table.lower, rtol=1e-3)
    fit.save(file := BytesIO(), remove_data=True)
    bare = md.load(file.getvalue())
    assert_allclose(bare.get_prediction(data).conf_int(), fit.get_prediction(data).conf_int())


def test_a_slope_has_the_error_of_a_short_contrast():
    fit = rounded(sample(1, lambda x: x * x / 12))
    slope = fit.get_margeff(at="mean", atexog={"x": 8.0}).margeff_se["x"]
    assert fit.contrast("x", 8.005, 7.995).se == pytest.approx(0.01 * slope, rel=0.02)


@pytest.mark.parametrize("seed", [4, 8, 9])
def test_a_rounded_fit_has_the_same_band_from_counted_and_repeated_rows(seed):
    data = sample(seed, n=150).assign(w=lambda d: 1 + 2 * (d.x > 5))
    counted = md.mdvlm("y ~ 1 + real(1) + real(x) + z", data, freq_weights="w").fit()
    repeated = rounded(data.loc[data.index.repeat(data.w)[::-1]])
    assert_allclose(counted.curve("x", POINTS), repeated.curve("x", POINTS), rtol=1e-6)


def test_a_vee_allows_for_a_rounder_curve_even_where_rows_are_tied_at_its_vertex():
    x = np.arange(600) % 12
    y = np.abs(x - 4) - 0.01 * (x == 4) + 0.3 * (-1) ** (np.arange(600) // 12)
    fit = rounded({"x": x, "y": y}, "1 + real(1) + real(x)")
    assert fit.status == "boundary"
    _, height, low, high, _ = fit.curve("x", [4]).iloc[0]
    assert high - height > 1.2 * (height - low)


@pytest.mark.parametrize("seed", range(6))
def test_a_band_is_close_to_the_exact_profile_likelihood(seed):
    data = sample(seed, lambda x: np.hypot(0.7, x), n=400, noise=1.0)
    fit = md.mdvlm("y ~ 1 + real(1) + real(x)", data).fit(cov_type="nonrobust")
    grid = np.meshgrid(np.linspace(3, 5, 81), np.linspace(0, 2, 41) ** 2)
    vertex, rounding = (each.reshape(-1, 1) for each in grid)
    rows, new = (np.hypot(rounding, x - vertex) for x in (data.x.to_numpy(), np.array(POINTS)))
    rows, new = (each - rows.mean(axis=1, keepdims=True) for each in (rows, new))
    squares, y = np.square(rows).sum(axis=1, keepdims=True), data.y.to_numpy()
    slopes = rows @ y[:, None] / squares
    room = fit.ssr + 1.966**2 * fit.scale - (y.var() * len(y) - slopes**2 * squares)
    reach = np.sqrt(np.where(room > 0, room, np.nan) * (1 / len(y) + new**2 / squares))
    low, high = (y.mean() + way * np.nanmax(way * slopes * new + reach, axis=0) for way in (-1, 1))
    table = fit.curve("x", POINTS)
    beyond = np.array([low - table.lower, table.upper - high]) / (high - low)
    assert beyond.min() > -0.06
    assert beyond.max() < 0.25


def test_limits_where_the_noise_is_least_still_allow_for_the_rounding():
    # A row here is precise, but what the curve predicts for it rests on its shape.
    hits = []
    for seed in range(60):
        rng = np.random.RandomState(seed)
        x = rng.normal(size=400)
        truth = 2 * np.hypot(0.8, x - 1.3)
        data = {"x": x, "y": truth + 0.15 * truth**2 * rng.normal(size=400)}
        row = rounded(data, "real(1) + real(x)").curve("x", [1.3]).iloc[0]
        hits.append(row.lower <= 1.6 <= row.upper)
    assert np.mean(hits) > 0.88


@pytest.mark.parametrize("seed", range(3))
def test_each_interval_reaches_zero_at_its_own_p_value(seed):
    fits = [rounded(sample(each)) for each in (seed, seed + 10)]
    assert all(fit._fit.lookalikes for fit in fits)
    for fit in fits[0], md.pool(fits):
        ends = fit.contrast("x", 5, 4, alpha=fit.contrast("x", 5, 4).pvalue).conf_int
        assert np.abs(ends).min() < 1e-5
        ends = fit.curve("x", [5], ref=4, alpha=fit.curve("x", [5], ref=4).pvalue[0])
        assert ends[["lower", "upper"]].abs().min(axis=None) < 1e-5
    slope = fits[0].get_margeff(at="mean", variables="x")
    assert slope.conf_int(slope.pvalues["x"]).abs().min(axis=None) < 1e-9


def test_predictions_have_the_curves_limits_also_beside_a_missing_row():
    fit = rounded(sample(1), "1 + real(1) + real(x)")
    found = fit.get_prediction({"x": [np.nan, *POINTS] * 5000}).summary_frame(alpha=0.2)
    limits = found[["mean_ci_lower", "mean_ci_upper"]]
    assert limits[::5].isna().all(axis=None)
    assert_allclose(limits[-4:], fit.curve("x", POINTS, alpha=0.2)[["lower", "upper"]])


@pytest.mark.parametrize("axis", ["x", "x + z"])
@pytest.mark.parametrize("x", [[], [np.nan]])
def test_predictions_need_no_complete_row(axis, x):
    fit = rounded(sample(1), f"1 + real(1) + real({axis})")
    assert fit._fit.lookalikes is not None
    found = fit.get_prediction(pd.DataFrame({"x": x, "z": 1.0}))
    for alpha in 0.05, 0.2:
        assert_allclose(found.conf_int(alpha=alpha), np.full((len(x), 2), np.nan))


def test_a_pickled_prediction_gives_limits_at_any_level():
    data = sample(1).assign(event=lambda d: d.y > 3)
    fit = md.glm("event ~ real(1) + real(x)", data, family="binomial").fit()
    assert fit._fit.lookalikes is not None
    found = pickle.loads(pickle.dumps(fit.get_prediction({"x": POINTS})))
    assert_allclose(found.conf_int(0.2), fit.curve("x", POINTS, alpha=0.2)[["lower", "upper"]])


@pytest.mark.parametrize("axes", ["real(x + z)", "real(x) + real(z)"])
def test_lookalikes_of_several_columns_keep_to_their_units_and_order(axes):
    data = sample(3, n=500, noise=1.5).assign(y=lambda d: d.y + 0.2 * np.abs(d.z - 5))
    fit = rounded(data, f"1 + real(1) + {axes}")
    swapped = axes.translate(str.maketrans("xz", "zx"))
    other = rounded(data.assign(z=3 - 50 * data.z), f"1 + real(1) + {swapped}")
    assert fit._fit.lookalikes is not None
    assert_allclose(other.curve("x", POINTS), fit.curve("x", POINTS), rtol=1e-3)


def test_a_fit_that_is_stuck_at_a_vee_has_the_robust_error_of_that_vee():
    # The far rows are the noisy ones, and a V's slope carries their noise to the rows beside it.
    data = sample(0, lambda x: 3 * np.sqrt(np.abs(x)), n=2000, noise=0.0)
    data["y"] += np.random.RandomState(1).normal(0, 0.1 * (data.x - 4) ** 2)
    fit, vee = rounded(data, "1 + real(1) + real(x)"), rounded(data, "1 + real(x)")
    assert fit.status == "boundary"
    assert fit.contrast("x", 5.5, 4.5).se > 0.95 * vee.contrast("x", 5.5, 4.5).se


@pytest.mark.parametrize("terms", ["1 + real(1) + real(x)", "1 + real(x)"])
@pytest.mark.parametrize("bend", [-0.02, -0.1])
def test_a_flat_fit_has_the_errors_of_a_parabola(terms, bend):
    x = np.repeat(np.arange(5.0), 20)
    data = {"x": x, "y": 10 + bend * (x - 2) ** 2 + np.tile([-1.0, 1.0], 50)}
    fit, parabola = rounded(data, terms), rounded(data, "1 + x + I(x**2)")
    assert np.ptp(fit.fittedvalues) < 1e-6
    assert_allclose(fit.get_prediction().se_mean, parabola.get_prediction().se_mean, rtol=0.06)
    assert fit.contrast("x", 4, 2).se == pytest.approx(parabola.contrast("x", 4, 2).se, rel=0.06)


def test_three_values_determine_the_curve_at_those_values():
    x = np.arange(300) % 3
    data = pd.DataFrame({"x": x, "y": np.abs(x - 1) + np.random.RandomState(0).normal(size=300)})
    table = rounded(data, "1 + real(1) + real(x)").curve("x")
    means = data.groupby("x").y
    assert_allclose(table.estimate, means.mean())
    assert_allclose(table.upper - table.estimate, 1.97 * means.sem(), rtol=0.02)


def test_a_sample_that_breaks_up_matched_pairs_rules_no_vee_out():
    rng, n = np.random.RandomState(4), 400_000
    x = rng.normal(size=n)
    data = {"x": x, "t": rng.exponential(np.exp(-0.05 * np.abs(x))), "pair": np.arange(n) // 2}
    fit = md.phreg("t ~ real(1) + real(x)", data, status=np.ones(n), strata="pair").fit()
    assert fit._fit.lookalikes is not None


def test_weak_data_allow_for_a_vee_far_from_the_fitted_one():
    data = sample(2, n=200, noise=9.0)
    fit = md.mdvlm("y ~ 1 + real(x)", data).fit(cov_type="nonrobust")
    low, high = fit.contrast("x", 6, 5).conf_int
    for vertex in data.x.quantile(np.linspace(0.05, 0.95, 19)):
        vee = md.ols("y ~ v", data.assign(v=np.abs(data.x - vertex))).fit()
        room = 1.97**2 - (vee.ssr - fit.ssr) / fit.scale
        if room > 0 and vee.params["v"] > 0:
            change = (vee.params["v"] + room**0.5 * vee.bse["v"]) * (
                abs(6 - vertex) - abs(5 - vertex)
            )
            assert low - 0.03 < change < high + 0.03


def test_an_axis_that_does_nothing_leaves_the_corner_of_a_vee_covered():
    fits = [rounded(sample(seed), "1 + real(1) + real(x) + real(z)") for seed in range(60)]
    table = pd.concat(fit.curve("x", [4]) for fit in fits)
    assert all(fit._fit.lookalikes for fit in fits)
    assert ((table.lower <= 0) & (table.upper >= 0)).mean() > 0.92


@pytest.mark.parametrize("seed", [71, 85])
def test_a_vertex_on_many_tied_rows_leaves_the_average_slope_a_usable_interval(seed):
    rng = np.random.default_rng(seed)
    x = (10 * rng.beta(2, 3, 200)).round()
    data = {"x": x, "y": rng.poisson(np.exp(0.2 * abs(x - 4)))}
    models = (md.glm(f"y ~ {t}", data, family="poisson") for t in ("real(1) + real(x)", "bs(x, 4)"))
    own, splines = (np.ptp(model.fit().get_margeff().conf_int().to_numpy()) for model in models)
    assert own < 4 * splines
