from io import StringIO
from xml.etree import ElementTree

import matplotlib
import pytest

import mdstats as md


def rendered_text(figure):
    file = StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return {node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")}


@pytest.mark.parametrize("name", ["a_b<i>&%$", "$x$"])
def test_names_and_levels_stay_text(frame, name):
    data = frame.rename(columns={"x": name, "y": "$y^$"})
    data["_g"] = frame.g.map({"a": "$a$", "b": "_b"})
    fit = md.ols(f'Q("$y^$") ~ Q("{name}") + _g', data).fit()
    assert {name, "$y^$", "_g = $a$, 95% CI"} <= rendered_text(fit.plot(name, by="_g"))
    assert {"$a$", "_b"} <= rendered_text(fit.plot("_g"))


def test_a_font_is_found_for_glyphs_that_the_usual_one_lacks(frame):
    # Of the fonts that come with matplotlib, only STIX has this letter in a regular face; DejaVu
    # Serif has it in bold. A missing glyph warns.
    name = "\N{MATHEMATICAL BOLD CAPITAL A}"
    fit = md.ols(f'y ~ Q("{name}")', frame.rename(columns={"x": name})).fit()
    figure = fit.plot(name)
    figure.canvas.draw()
    assert len(figure.axes[0].xaxis.label.get_fontfamily()) == 2


def test_the_legend_is_inside_the_axes_and_clear_of_the_data(full, drawn):
    figure = full.plot("x", by="z", residuals=True)
    figure.canvas.draw()
    (ax,) = figure.axes
    box = ax.get_legend().get_window_extent()
    assert ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
    assert ax.transData.transform(drawn(ax, "rows")[0].get_offsets())[:, 1].max() < box.y0
