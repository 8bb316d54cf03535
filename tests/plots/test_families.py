import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from statsmodels.duration.hazard_regression import PHReg

import mdstats as md
from mdstats.inference.misfit import schoenfeld_residuals


@pytest.mark.parametrize("name", ["odds", "rate", "hazard"])
def test_ratios_are_the_tables_on_a_plain_log_axis(by_family, drawn, name):
    fit = by_family[name]
    (ax,) = fit.plot("x", ref=25).axes
    x, y = drawn(ax, "mean")[0].get_data()
    assert_allclose(y, fit.curve("x", x, ref=25).estimate)
    assert y[x == 25] == 1 and drawn(ax, "no effect")[0].get_ydata() == [1, 1]
    assert ax.get_yscale() == "log" and ax.get_ylabel().startswith(f"{name} ratio")
    ticks = [float(label.get_text()) for label in ax.get_yticklabels()]
    assert 1 in ticks and len(ticks) >= 4
    assert_allclose(ticks, ax.get_yticks())


def test_a_weak_curve_fills_the_frame(drawn):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 5000)
    data = {"x": x, "y": 120 + 0.3 * (x - 5) ** 2 + 17 * rng.normal(size=5000)}
    (ax,) = md.mdvlm("y ~ real(1) + real(x)", data).fit().plot("x").axes
    assert np.ptp(drawn(ax, "mean")[0].get_ydata()) > 0.4 * np.ptp(ax.get_ylim())


def test_a_few_extreme_values_do_not_set_the_frame(frame, legend):
    fit = md.ols("y ~ x", frame.assign(x=frame.x.mask(frame.index < 2, 999))).fit()
    (ax,) = fit.plot("x").axes
    assert 9.5 < ax.get_xlim()[1] < 11 and "rows (2 out of frame)" in legend(ax)
    assert fit.plot("x", xlim=(0, 999)).axes[0].get_xlim()[1] > 999


def test_bins_of_a_few_values_are_their_own_means_odds_and_rates(cohort, drawn):
    groups = cohort.groupby("dose")
    risks = groups.dead.mean()
    cases = [
        (md.ols("x ~ dose", cohort), groups.x.mean()),
        (md.glm("dead ~ dose", cohort, family="binomial"), risks),
        (
            md.glm("count ~ dose", cohort, family="poisson", exposure="years"),
            groups["count"].sum() / groups.years.sum(),
        ),
    ]
    for model, expected in cases:
        (ax,) = model.fit().plot("dose").axes
        assert_allclose(drawn(ax, "bins")[0].get_xydata(), expected.reset_index(), 1e-6)
    limits = np.array(drawn(cases[1][0].fit().plot("dose").axes[0], "bin limits")[0].get_segments())
    errors = 1 / np.sqrt(groups.size() * risks * (1 - risks))
    assert_allclose(np.ptp(special.logit(limits[:, :, 1]), axis=1), 2 * 1.96 * errors, 1e-3)


def test_bins_show_the_bend_that_a_line_misses(cohort, drawn):
    (ax,) = md.phreg("time ~ x", cohort, status="seen").fit().plot("x", ref=26).axes
    limits = np.array(drawn(ax, "bin limits")[0].get_segments())
    line = np.interp(limits[:, 0, 0], *drawn(ax, "mean")[0].get_data())
    assert (limits[[0, -1], 0, 1] > line[[0, -1]]).all() and (limits[:, 1, 1] < line).any()


def test_the_histogram_has_the_weights_of_each_value(cohort, drawn):
    (ax,) = md.ols("x ~ dose", cohort, prob_weights="years").fit().plot("dose").axes
    heights = np.array([bar.get_height() for bar in ax.containers[0]])
    expected = cohort.groupby("dose").years.sum()
    assert_allclose(heights / heights.sum(), expected / expected.sum())


def test_points_are_on_the_scale_of_the_mean_or_refused(cohort, by_family, drawn):
    fit = md.glm("count ~ x", cohort, family="poisson", exposure="years").fit()
    points = drawn(fit.plot("x", points=True).axes[0], "rows")[0].get_offsets()
    assert_allclose(points[:, 1], cohort["count"] / cohort.years, atol=1e-9)
    with pytest.raises(ValueError, match="leave out ref"):
        fit.plot("x", ref=25, points=True)
    with pytest.raises(ValueError, match="plot_diagnostics"):
        by_family["hazard"].plot("x", residuals=True)


def test_cox_fits_are_overlaid_against_one_reference(cohort, by_family, drawn):
    fits = {"U": by_family["hazard"], "line": md.phreg("time ~ x", cohort, status="seen").fit()}
    (ax,) = md.plot_fits(fits, "x").axes
    ref = float(ax.get_ylabel().split("= ")[1])
    for line, fit in zip(drawn(ax, "mean"), fits.values(), strict=True):
        assert_allclose(line.get_ydata(), fit.curve("x", line.get_xdata(), ref=ref).estimate)


@pytest.mark.parametrize(("name", "third"), [("odds", "deviance"), ("hazard", "Schoenfeld")])
def test_diagnostics_suit_the_family(by_family, drawn, name, third):
    axes = by_family[name].plot_diagnostics().axes
    assert axes[1].get_xlabel() == "x" and third in axes[2].get_ylabel()
    limits = np.array(drawn(axes[1], "limits")[0].get_segments())[:, :, 1]
    assert (limits.prod(axis=1) < 0).mean() > 0.7


def test_schoenfeld_residuals_are_statsmodels(cohort):
    data = cohort[:300].assign(start=lambda d: d.time * d.dose / 6)
    fit = md.phreg("time ~ x", data, status="seen", entry="start", strata="g").fit()._fit
    events, residuals = schoenfeld_residuals(fit.model.family, fit.eta)
    plain = PHReg(data.time, data[["x"]], data.seen, data.start, data.g).fit()
    assert_allclose(residuals, plain.schoenfeld_residuals[events, 0] * plain.params, atol=1e-7)


def test_a_negative_correlation_is_on_its_profile(frame, drawn):
    data = frame.assign(y=np.sqrt(frame.x**2 + frame.z**2 - frame.x * frame.z) + frame.hill / 50)
    (ax,) = md.mdvlm("y ~ real(x) + real(z)", data).fit().plot_profile_corr().axes
    assert drawn(ax, "profile")[0].get_xdata().min() < drawn(ax, "estimate")[0].get_xdata() < 0


def test_a_probability_that_nears_one_has_that_tick(frame):
    chance = 1 / (1 + np.exp(2 - 0.25 * (frame.x - 5) ** 2))
    case = np.random.default_rng(0).random(len(frame)) < chance
    fit = md.glm("case ~ x + I(x**2)", frame.assign(case=case), family="binomial").fit()
    assert fit.plot("x").axes[0].get_yticks()[[0, -1]].tolist() == [0, 1]
