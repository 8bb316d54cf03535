import numpy as np
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose, assert_array_equal

import mdstats as md


def test_shading_covers_the_undefined_region(wedge, frame, drawn, legend):
    ax, bar = wedge.plot_contour("below", "z").axes
    points = np.random.default_rng(0).uniform(0.5, 8, (60, 2))
    with pytest.warns(md.PredictionWarning):
        undefined = wedge.predict({"below": points[:, 0], "z": points[:, 1]}).isna()
    assert_array_equal(drawn(ax, "blank")[0].get_paths()[0].contains_points(points), undefined)
    assert legend(ax) == ["data", "undefined (f < 0)"]
    assert_allclose(drawn(ax, "rows")[0].get_offsets(), frame[["below", "z"]])
    assert bar.get_ylabel() == "wedge"


def test_contour_lines_follow_the_predictions(frame, drawn):
    fit = md.ols("y ~ x + z + g", frame).fit()
    ax = fit.plot_contour("x", "z", at={"g": "a"}).axes[0]
    (lines,) = (a for a in ax.get_children() if isinstance(a, ContourSet) and not a.filled)
    x, z = lines.get_paths()[4].vertices.T
    assert_allclose(fit.predict({"x": x, "z": z, "g": "a"}), lines.levels[4])
    assert not drawn(ax, "blank")


def test_a_subset_of_many_rows_is_named(large, drawn, legend):
    ax = large.plot_contour("x", "z").axes[0]
    count = len(drawn(ax, "rows")[0].get_offsets())
    assert count <= 1200
    assert legend(ax) == [f"data ({count:,} of 20,000, extremes kept)"]


def test_a_factor_is_refused(full):
    with pytest.raises(md.DataError, match="factor"):
        full.plot_contour("x", "g")
