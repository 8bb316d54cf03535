"""Containers, constants and mistakes that few formulas have."""

import json
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mdstats as md
from mdstats.design import serial


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (3, "must be text"),
        ("y ~ (x + z) ^ 2", "not a power"),
        ("y ~ x ~ z", "only once"),
        ("y ~ I([v for v in x])", "comprehension"),
        ("y ~ x + (1|k)", 'no random effects.*"groups": "k"'),
        ("y ~ (1 + x|g)", 'no random effects.*"groups": "g"'),
        ("y ~ rcs(x, 4)", r"write cr\("),
        ("y ~ poly(x, 2)", r"write x \+ I"),
        ("y ~ as.factor(k)", r"write C\("),
        ("y ~ Q(x)", "one column name in quotes"),
        ("y ~ C(g, [[1], [2]])", r"matrix for factor C\(g"),
        ("y ~ C(g, [[1], [2], [np.nan]])", "row of finite numbers for each"),
        ("y ~ np.column_stack([g, g])", "not all numbers"),
        ("y ~ x.fillna(0)[:3]", "one value per row"),
        ("y ~ np.log(x.fillna(0) - 2)", "NaN in"),
        ("y ~ I(table['a'])", "table from outside"),
    ],
)
def test_formulas_that_are_refused(build, frame, formula, message):
    table = {"a": frame.x}  # noqa: F841 (a formula reads it)
    with pytest.raises(ValueError, match=message):
        build(formula, frame)


def test_a_bar_between_flags_is_still_or(build, frame):
    frame["a"] = frame.k == 1
    assert_array_equal(build("y ~ a | b", frame).columns[0], [frame.a | frame.b])


def test_data_that_are_refused(build, frame):
    with pytest.raises(md.DataError, match="not a list"):
        build("y ~ x", [1, 2])
    with pytest.raises(md.DataError, match="mask or index labels"):
        build("y ~ x", frame, subset="x > 2")


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, lambda d: d["w"][:, None]])
def test_a_table_of_one_column_is_that_column(build, frame, wrap):
    weights = frame.z.to_numpy()
    assert_array_equal(build("y ~ x", frame, weights=wrap({"w": weights})).weights, weights)


def test_arrays_may_be_polars_frames_and_a_series_may_be_the_only_variable(frame):
    both = pl.DataFrame({"x": frame.x.to_numpy(), "z": frame.z.to_numpy()})
    assert md.MDVLM(frame.y, real=[both], imag=None).formula == "y ~ real(x + z)"
    fit = md.ols("y ~ x", frame).fit()
    assert_allclose(fit.predict(frame.x), fit.fittedvalues)


def test_a_longer_series_from_outside_is_matched_by_its_index(build, frame):
    outside = frame.z[::-1]  # noqa: F841 (the formula reads it)
    assert_array_equal(build("y ~ outside", frame[5:]).columns[0], [frame.z[5:]])


def test_fractions_of_counts_weigh_a_mean(build, frame):
    design = build("y ~ center(x)", frame, weights="z", frequency=True)
    assert_allclose(frame.x - design.columns[0][0], np.average(frame.x, weights=frame.z), 1e-3)


@pytest.mark.parametrize(
    "value",
    [
        {"a": b"\xff", 2: range(1, 9, 2)},
        [Decimal("1.10"), float("inf"), date(2020, 2, 29), timedelta(1, 2, 3)],
        (pd.Period("2020Q1"), pd.Timedelta("36h"), pd.Timestamp("2020-01-01", tz="Asia/Seoul")),
        np.array(["a", "bcd"]),
        np.array([1, 3], np.longdouble) / 3,
    ],
)
def test_constants_are_saved_exactly(value):
    back = serial.load(json.loads(json.dumps(serial.dump(value), allow_nan=False)))
    assert repr(back) == repr(value)


def test_editing_large_data_changes_no_default_result():
    """Data this large are not copied whole."""
    rng = np.random.default_rng(0)
    data = {f"unused{i}": np.zeros(3000) for i in range(400)}
    data |= {"x": rng.uniform(0, 10, 3000), "g": rng.integers(0, 3, 3000)}
    data |= {"w": rng.uniform(1, 2, 3000), "y": abs(data["x"] - 4) + rng.normal(5, 1, 3000)}
    formula = "y ~ real(1) + real(x) + C(g)"
    expected = md.mdvlm(formula, data, weights="w").fit().report("x").to_frame()
    model = md.mdvlm(formula, data, weights="w")
    for name in "xgwy":
        data[name][:] = 1
    pd.testing.assert_frame_equal(model.fit().report("x").to_frame(), expected)
