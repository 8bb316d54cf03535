import pytest
from numpy.testing import assert_allclose

import mdstats as md


def test_each_line_is_its_fits_prediction(full, frame, drawn, legend):
    fits = {"_line": md.ols("y ~ x", frame).fit(), "axes": full}
    (ax,) = md.plot_fits(fits, "x", at={"z": 2, "g": "a"}, points=True).axes
    for line, fit in zip(drawn(ax, "mean"), fits.values(), strict=True):
        x, y = line.get_data()
        assert_allclose(y, fit.predict({"x": x, "z": 2, "g": "a"}))
    assert legend(ax) == [f"{label} (AIC {fit.aic:.1f})" for label, fit in fits.items()]
    assert_allclose(drawn(ax, "rows")[0].get_offsets(), frame[["x", "y"]])


def test_adjusted_points_name_their_fit(full, legend):
    assert "binned estimates, adjusted by axes" in legend(md.plot_fits({"axes": full}, "x").axes[0])


def test_sampling_weights_have_no_aic(frame, legend):
    fit = md.ols("y ~ x", frame, prob_weights="w").fit()
    assert legend(md.plot_fits({"survey": fit}, "x").axes[0])[0] == "survey"


def test_fits_that_cannot_be_compared_are_refused(full, hill, frame):
    with pytest.raises(md.DataError, match="different outcomes"):
        md.plot_fits({"a": full, "b": hill}, "x")
    with pytest.raises(md.DataError, match="different rows"):
        md.plot_fits({"a": full, "b": md.ols("y ~ x", frame[:50]).fit()}, "x")
    with pytest.raises(ValueError, match="'age'"):
        md.plot_fits({"a": full}, "x", at={"age": 1})
    with pytest.raises(TypeError, match="in a dict"):
        md.plot_fits([full], "x")
    with pytest.raises(TypeError, match="fitted results"):
        md.plot_fits({"a": full.model}, "x")
