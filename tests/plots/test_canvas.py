import sys

import matplotlib
import pytest
from matplotlib import pyplot

import mdstats as md


def test_missing_matplotlib_is_explained(hill, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        hill.plot("x")


def test_plots_return_the_callers_figure_and_change_no_settings(wedge, frame):
    settings = matplotlib.rcParams.copy()
    figure = pyplot.figure(figsize=(20, 4))
    axes = figure.subfigures(1, 2)[0].subplots(1, 5)
    oblique = md.mdvlm("oblique ~ real(x) + real(z)", frame).fit()
    assert wedge.plot("z", ax=axes[0]) is figure
    assert wedge.plot_contour("below", "z", ax=axes[1]) is figure
    assert wedge.plot_profile("real1.z", ax=axes[2]) is figure
    assert oblique.plot_profile_corr([0], ax=axes[3]) is figure
    assert md.plot_fits({"a": wedge}, "z", ax=axes[4]) is figure
    assert pyplot.get_fignums() == [figure.number]
    assert matplotlib.rcParams.copy() == settings
