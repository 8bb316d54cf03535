import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mdstats as md


def test_an_ols_profile_is_the_t_statistic(frame, drawn):
    fit = md.ols("y ~ x", frame).fit()
    (ax,) = fit.plot_profile("x", alpha=0.1).axes
    values, statistics = drawn(ax, "profile")[0].get_data()
    assert_allclose(statistics, np.abs(values - fit.params.x) / fit.bse.x, atol=1e-6)
    assert_allclose(drawn(ax, "cut-off")[0].get_ydata(), stats.t.ppf(0.95, fit.df_resid))


def test_each_parameter_with_a_profile_gets_a_panel(frame):
    fit = md.mdvlm("hill ~ real(1) + real(x)", frame).fit()
    names = [ax.get_xlabel() for ax in fit.plot_profile().axes]
    assert names == list(fit.bse.dropna().index)
    assert len(names) < len(fit.params)


def test_an_exact_fit_has_no_profile(frame):
    with pytest.raises(ValueError, match="none has a profile"):
        md.ols("I(2 * x) ~ x", frame).fit().plot_profile()


def test_correlation_profile_marks_the_estimate(frame, drawn):
    fit = md.mdvlm("oblique ~ real(x) + real(z)", frame).fit()
    (ax,) = fit.plot_profile_corr([1, 0, 0.5]).axes
    expected = fit.profile_corr([0, 0.5, 1]).mse.reset_index()
    assert_allclose(drawn(ax, "profile")[0].get_xydata(), expected)
    estimate = [[fit.params["corr.real1.real2"], fit.ssr / fit.nobs]]
    assert_allclose(drawn(ax, "estimate")[0].get_xydata(), estimate)


def test_a_fixed_correlation_is_not_marked(frame, drawn):
    fit = md.mdvlm("oblique ~ real(x) + real(z)", frame, corr=0).fit()
    assert not drawn(fit.plot_profile_corr([0, 0.5]).axes[0], "estimate")


def test_several_estimates_are_marked_by_their_error(frame, drawn):
    fit = md.mdvlm("oblique ~ real(x) + real(z) + real(w)", frame).fit()
    (line,) = drawn(fit.plot_profile_corr([0]).axes[0], "estimate")
    assert_allclose(line.get_ydata(), fit.ssr / fit.nobs)
