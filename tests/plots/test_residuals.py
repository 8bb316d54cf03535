import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

import mdstats as md


def test_four_panels_show_the_influence_measures(full, drawn, legend):
    axes = full.plot_diagnostics().axes
    table = full.get_influence().summary_frame()
    studentised = table.standard_resid
    expected = [
        (full.fittedvalues, full.resid),
        (stats.norm.ppf((np.arange(200) + 0.5) / 200), np.sort(studentised)),
        (full.fittedvalues, np.sqrt(studentised.abs())),
        (table.hat_diag, studentised),
    ]
    for ax, columns in zip(axes, expected, strict=True):
        assert_allclose(drawn(ax, "rows")[0].get_offsets(), np.transpose(columns))
    named = [label.split(":")[0] for label in legend(axes[3])]
    assert named == [f"row {row}" for row in table.cooks_d.nlargest(3).index]


def test_one_axes_gets_residuals_scaled_by_precision_weights(frame, drawn):
    fit = md.ols("y ~ x", frame, weights="w").fit()
    figure, ax = pyplot.subplots()
    assert fit.plot_diagnostics(ax) is figure
    assert_allclose(drawn(ax, "rows")[0].get_offsets()[:, 1], fit.resid * np.sqrt(frame.w))


def test_axes_are_given_as_one_or_four(full):
    figure, axes = pyplot.subplots(2, 2)
    assert full.plot_diagnostics(axes) is figure
    with pytest.raises(ValueError, match="needs 4"):
        full.plot_diagnostics(axes[0])


def test_an_exact_fit_shows_no_rounding_error(frame, drawn):
    first, *others = md.ols("I(0.3 * x + 1) ~ x", frame).fit().plot_diagnostics().axes
    assert not drawn(first, "rows")[0].get_offsets()[:, 1].any()
    assert [ax.texts[0].get_text() for ax in others] == ["no residual variation"] * 3


def test_many_rows_keep_the_tails_and_the_influential(large, drawn, legend):
    _, quantiles, _, leverage = large.plot_diagnostics().axes
    shown = drawn(quantiles, "rows")[0].get_offsets()[:, 1]
    ordered = np.sort(large.get_influence().resid_studentized_internal)
    assert len(shown) <= 2000
    assert_allclose(shown[np.r_[:250, -250:0]], ordered[np.r_[:250, -250:0]])
    assert "of 20,000" in legend(quantiles)[0]
    assert legend(leverage)[1].startswith("row 123:")
