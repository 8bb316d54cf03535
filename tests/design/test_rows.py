import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from mdstats.errors import DataError


@pytest.mark.parametrize("term", ["center(x)", "standardize(x)", "bs(x, df=4)", "I(x > 2)", "g"])
def test_incomplete_rows_go_before_any_term_sees_them(build, frame, term):
    frame.loc[0, ["x", "g"]] = np.nan
    frame.loc[1, ["y", "x", "g"]] = np.nan, 1000.0, "only here"
    frame["unused"] = np.nan
    design, expected = build(f"y ~ {term}", frame), build(f"y ~ {term}", frame[2:])
    assert design.n_missing == 2
    assert_array_equal(design.columns[0], expected.columns[0])


def test_counts(build, frame):
    frame = frame.assign(w=2.0).set_axis(range(100, 140))
    frame.loc[[100, 103], "x"] = np.nan
    frame.loc[104, "w"] = np.nan
    frame.loc[[101, 103, 105], "w"] = 0.0
    design = build("y ~ x", frame, subset=frame.index > 102, weights="w")
    counts = design.n_input, design.n_excluded, design.n_missing, design.n_zero_weight
    assert counts == (40, 3, 2, 1)
    assert_array_equal(design.positions, range(6, 40))
    assert_array_equal(design.index, range(106, 140))
    assert_array_equal(design.weights, [2.0] * 34)
    assert_array_equal(design.endog, frame.y.iloc[6:])


def test_kinds_of_subset(build, frame):
    frame.index += 100
    mask = frame.x > 2
    unsure = mask.astype("boolean").where(mask)
    for subset in mask, mask[::-1], list(mask), unsure, frame.index[mask], list(frame.index[mask]):
        assert_array_equal(build("y ~ x", frame, subset=subset).positions, np.flatnonzero(mask))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [-1] + [1] * 39}, "negative in 1 row"),
        ({"weights": [np.inf] + [1] * 39}, "infinite"),
        ({"weights": "g"}, "weights 'g' must be numbers"),
        ({"weights": "X"}, "did you mean x"),
        ({"weights": 2}, "one value per row"),
        ({"weights": np.ones(39)}, "39 values"),
        ({"weights": pd.Series(1.0, range(1, 41))}, "index of weights"),
        ({"weights": np.zeros(40)}, "no rows are left.*weight is 0"),
        ({"weights": np.full(40, np.nan)}, "no rows are left.*missing"),
        ({"weights": [None] + [1] * 39, "missing": "raise"}, "missing.*in 1 row"),
        ({"subset": np.zeros(40, bool)}, "no rows are left.*subset"),
        ({"subset": [True, False]}, "2 values"),
        ({"subset": [1, 99]}, "labels that the index lacks"),
        ({"subset": [1, 1]}, "more than once"),
        ({"missing": "none"}, "drop"),
    ],
)
def test_refusals(build, frame, options, message):
    with pytest.raises(ValueError, match=message):
        build("y ~ x", frame, **options)


def test_empty_frame(build, frame):
    with pytest.raises(DataError, match="the data are empty"):
        build("y ~ x + g", frame[:0])


def test_align(build, frame):
    frame.loc[0, "x"] = np.nan
    design = build("y ~ x", frame)
    for values in "g", frame.g, frame.g[::-1], frame.g[1:], list(frame.g), list(frame.g[1:]):
        assert list(design.align(values, "groups")) == list(frame.g[1:])
    with pytest.raises(DataError, match="index of groups"):
        design.align(frame.g[1:].reset_index(drop=True), "groups")


def test_design_and_frame_do_not_affect_each_other(build, frame):
    frame["w"] = 1.0
    before = frame.copy()
    design = build("y ~ real(x) + standardize(z) + C(k)", frame, weights="w")
    pd.testing.assert_frame_equal(frame, before)
    assert design.positions is None
    assert np.shares_memory(design.variables["x"], design.columns[0])
    frame.loc[:, ["y", "x", "z", "w"]] = 0.0
    frame.index = frame.index[::-1]
    del frame["b"]
    assert_array_equal(design.endog, before.y)
    assert_array_equal(design.weights, before.w)
    for name in "xzk":
        assert_array_equal(design.variables[name], before[name])
    assert_array_equal(design.refit("y ~ z + b").columns[0], [before.b, before.z])


@pytest.mark.parametrize("rows", [10, 400_000])
@pytest.mark.parametrize("container", ["dict", "records", "frame", "polars"])
def test_later_edits_are_unseen_or_refused(build, rows, container):
    groups = np.arange(rows) // 2
    data = {"y": np.ones(rows), "x": np.ones(rows), "g": groups.copy()}
    if container == "records":
        data = np.rec.fromarrays(data.values(), names=list(data))
    elif container != "dict":
        data = (pd if container == "frame" else pl).DataFrame(data)
    design = build("y ~ x", data)
    assert_array_equal(design.align("g", "groups"), groups)
    if container == "frame":
        data.loc[:, "g"] = 0
    elif container == "polars":
        data.replace_column(2, pl.Series("g", groups * 0))
    else:
        data["g"][:] = 0
    try:
        found = design.align("g", "groups")
    except DataError as error:
        assert rows > 10 and "'g' has changed" in str(error)
    else:
        assert_array_equal(found, groups)


def test_refit_keeps_rows_and_weights(build, frame):
    frame.loc[0, "x"] = frame.loc[1, "z"] = np.nan
    design = build("y ~ real(x) + C(k)", frame, weights=np.arange(40)[::-1])
    other = design.refit("y ~ k + b")
    assert_array_equal(other.columns[0], [frame.b[1:39], frame.k[1:39]])
    assert_array_equal(other.weights, design.weights)
    assert other.index.equals(design.index)
    assert (other.n_input, other.n_missing, other.n_zero_weight) == (40, 1, 1)
    with pytest.raises(DataError, match=r"same rows.*'z' in 1 row"):
        design.refit("y ~ z")
