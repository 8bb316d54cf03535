import pickle

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import mdstats as md


def test_line_and_band_are_the_predictions(full, frame, drawn):
    (ax,) = full.plot("x", at={"g": "b"}, alpha=0.1).axes
    x, y = drawn(ax, "mean")[0].get_data()
    expected = full.get_prediction({"x": x, "z": frame.z.mean(), "g": "b"}).summary_frame(0.1)
    assert_allclose(y, expected["mean"])
    corners = drawn(ax, "interval")[0].get_paths()[0].vertices
    edges = [corners[corners[:, 0] == value, 1] for value in x]
    assert_allclose([min(edge) for edge in edges], expected.mean_ci_lower)
    assert_allclose([max(edge) for edge in edges], expected.mean_ci_upper)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y (adjusted, at g = b)")


def test_points_are_the_outcomes_when_there_is_nothing_to_adjust(hill, frame, drawn):
    (ax,) = hill.plot("x", points=True).axes
    assert_allclose(drawn(ax, "rows")[0].get_offsets(), frame[["x", "hill"]])
    assert ax.get_ylabel() == "hill"


def test_segments_join_each_row_to_its_own_groups_curve(full, frame, drawn, legend):
    (ax,) = full.plot("x", by="g", residuals=True).axes
    heights = full.predict(frame.assign(z=frame.z.mean()))
    segments = np.array(drawn(ax, "residuals")[0].get_segments())
    assert_allclose(segments[:, 0], np.c_[frame.x, heights])
    assert_allclose(segments[:, 1], np.c_[frame.x, heights + full.resid])
    assert_allclose(drawn(ax, "rows")[0].get_offsets(), segments[:, 1])
    assert legend(ax)[:2] == ["g = a, 95% CI", "g = b, 95% CI"]


def test_a_number_groups_by_its_values_or_its_quantiles(frame, drawn):
    fit = md.ols("y ~ x + z + w", frame).fit()
    assert len(drawn(fit.plot("x", by="w").axes[0], "mean")) == 5
    quantiles = np.quantile(frame.z, [0.1, 0.5, 0.9], method="inverted_cdf")
    for line, z in zip(drawn(fit.plot("x", by="z").axes[0], "mean"), quantiles, strict=True):
        x, y = line.get_data()
        assert_allclose(y, fit.predict({"x": x, "z": z, "w": frame.w.mean()}))


def test_turning_point_has_its_interval_and_verdict(hill, drawn, legend):
    (ax,) = hill.plot("x").axes
    point = hill.turning_point("x")
    assert_allclose(drawn(ax, "turn")[0].get_xdata(), point.estimate)
    assert_allclose(drawn(ax, "turn interval")[0].get_xdata(), point.conf_int)
    assert legend(ax)[1].startswith(f"maximum at {point.estimate:.4g} (95% CI")
    assert drawn(ax, "turn")[0].get_markerfacecolor() == "black"


def test_each_group_has_its_own_turning_point(frame, drawn, legend):
    fit = md.mdvlm("y ~ real(1) + imag(x * g)", frame).fit()
    (ax,) = fit.plot("x", by="g").axes
    expected = [fit.turning_point("x", {"g": level}).estimate for level in "ab"]
    assert_allclose([marker.get_xdata()[0] for marker in drawn(ax, "turn")], expected)
    assert [label[:14] for label in legend(ax)[:2]] == ["g = a: maximum", "g = b: maximum"]
    assert len(legend(ax)) == 4  # with the bins and the rows: a longer legend flattens the curves


def test_an_invented_turn_is_hollow_and_says_so(frame, drawn, legend):
    (ax,) = md.mdvlm("decay ~ real(1) + real(x)", frame).fit().plot("x").axes
    assert drawn(ax, "turn")[0].get_markerfacecolor() == "white"
    assert "not confirmed by the shape test" in legend(ax)[1]


def test_a_factor_gets_level_means_with_intervals(full, frame, drawn):
    (ax,) = full.plot("g").axes
    rows = {"g": ["a", "b"], "x": frame.x.mean(), "z": frame.z.mean()}
    expected = full.get_prediction(rows).summary_frame()
    assert_allclose(drawn(ax, "mean")[0].get_ydata(), expected["mean"])
    bars = np.array(drawn(ax, "interval")[0].get_segments())[:, :, 1]
    assert_allclose(bars, expected[["mean_ci_lower", "mean_ci_upper"]])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b"]


def test_no_curve_is_drawn_between_two_values(frame, drawn):
    fit = md.ols("y ~ x + high", frame.assign(high=(frame.z > 5) * 3.0)).fit()
    (line,) = drawn(fit.plot("high").axes[0], "mean")
    assert_allclose(line.get_ydata(), fit.predict({"high": [0, 3], "x": frame.x.mean()}))


def test_the_curve_has_a_gap_where_it_is_undefined(wedge, frame, drawn, legend):
    (ax,) = wedge.plot("below", points=True).axes
    x, y = drawn(ax, "mean")[0].get_data()
    with pytest.warns(md.PredictionWarning):
        assert_allclose(y, wedge.predict({"below": x, "z": frame.z.mean()}))
    lost = len(frame) - len(drawn(ax, "rows")[0].get_offsets())
    assert f"not shown: {lost} rows where the curve is undefined (f < 0)" in legend(ax)
    assert ax.get_xlim()[1] > frame.below.max()


@pytest.mark.parametrize("kind", ["weights", "freq_weights", "prob_weights"])
def test_point_areas_follow_the_weights(frame, drawn, kind):
    (ax,) = md.ols("y ~ x", frame, **{kind: "w"}).fit().plot("x", points=True).axes
    areas = drawn(ax, "rows")[0].get_sizes()
    assert_allclose(areas / areas[0], frame.w / frame.w[0])


@pytest.mark.parametrize(
    ("formula", "status"),
    [
        ("decay ~ real(1) + imag(x)", "limit"),
        ("hill ~ real(1) + real(x)", "boundary"),
        ("np.sqrt(4 + (x - 3) ** 2) ~ real(1) + real(x)", "interior"),
    ],
)
def test_fits_on_an_edge_and_exact_fits_are_drawn_after_loading(frame, drawn, formula, status):
    fit = pickle.loads(pickle.dumps(md.mdvlm(formula, frame).fit()))
    assert fit.status == status
    x, y = drawn(fit.plot("x").axes[0], "mean")[0].get_data()
    assert_allclose(y, fit.predict({"x": x}))


def test_many_rows_become_a_density_and_segments_keep_the_extremes(large, drawn, legend):
    (ax,) = large.plot("x", residuals=True).axes
    assert not drawn(ax, "rows")
    assert drawn(ax, "density")[0].get_array().sum() == large.nobs
    lengths = np.diff(np.array(drawn(ax, "residuals")[0].get_segments())[:, :, 1])
    assert len(lengths) <= 2000
    assert_allclose([lengths.min(), lengths.max()], [large.resid.min(), large.resid.max()])
    assert f"residuals ({len(lengths):,} of 20,000, extremes kept)" in legend(ax)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"var": "age"}, "'age'"),
        ({"var": "x", "by": "x"}, "two roles"),
        ({"var": "x", "at": {"x": 1}}, "two roles"),
        ({"var": "x", "alpha": 95}, "alpha"),
        ({"var": "x", "bins": -1}, "bins"),
        ({"var": "x", "xlim": (3, 1)}, "xlim"),
        ({"var": "x", "ax": "left"}, "Axes"),
    ],
)
def test_bad_arguments_leave_no_figure(full, arguments, message):
    with pytest.raises(ValueError, match=message):
        full.plot(**arguments)
    assert not pyplot.get_fignums()


def test_many_turning_points_share_a_legend_entry(frame, drawn, legend):
    (ax,) = md.ols("hill ~ x * C(w) + I(x ** 2)", frame).fit().plot("x", by="w").axes
    assert len(drawn(ax, "turn")) == 5
    assert sum(label.startswith("maximum, 95% CI") for label in legend(ax)) <= 2


def test_days_are_labelled_without_a_time(frame):
    days = frame.g.map({"a": "2020-01-01", "b": "2020-02-01"}).astype("datetime64[ns]")
    (ax,) = md.ols("y ~ C(day)", frame.assign(day=days)).fit().plot("day").axes
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2020-01-01", "2020-02-01"]
