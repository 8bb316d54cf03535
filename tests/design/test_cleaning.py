from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from mdstats.errors import DataError

Y = [1.0, 2.0, 3.0, 4.0]


@pytest.mark.parametrize(
    "values",
    [
        *(
            pd.array([100, None, 2, 3], dtype=dtype)
            for dtype in ("Int8", "Float32", "Float64", "int8[pyarrow]", "double[pyarrow]")
        ),
        pd.array([Decimal(100), None, Decimal(2), Decimal(3)], pd.ArrowDtype(pa.decimal128(5))),
        pd.arrays.SparseArray([100, np.nan, 2, 3]),
        np.array([100, np.nan, 2, 3], dtype=np.float32),
        np.ma.array([100, 0, 2, 3], mask=[0, 1, 0, 0]),
        [100, pd.NA, 2.0, 3],
        [Decimal(100), None, Decimal(2), Decimal(3)],
        ["1e2", " ", "2", " 3.0"],
        [Decimal(100), np.nan, "2", 3],
        pd.array(["100", None, "2", "3"], dtype="string"),
        pl.Series([100, None, 2, 3], dtype=pl.Int8),
    ],
)
def test_numbers_however_stored(build, values):
    design = build("y ~ x + I(x * x)", {"y": Y, "x": values})
    assert_array_equal(design.columns[0], [[100, 2, 3], [10_000, 4, 9]])
    assert_array_equal(design.encoder.encode({"x": values}).columns[0], design.columns[0])


def test_small_integers_do_not_overflow(build):
    data = {"y": Y, "x": np.array([100, 1, 2, 3], dtype=np.uint8)}
    assert_array_equal(build("y ~ I(-x * x)", data).columns[0], [[-10_000, -1, -4, -9]])


@pytest.mark.parametrize("term", ["g", "C(g)"])
@pytest.mark.parametrize(
    "values",
    [
        ["b", np.nan, "a", "b"],
        np.array(["b", "", "a", "b"]),
        *(
            pd.array(["b", None, "a", "b"], dtype=dtype)
            for dtype in ("string", "string[pyarrow]", "category", pd.ArrowDtype(pa.string()))
        ),
        pd.arrays.ArrowExtensionArray(pa.array(["a", "b", None, "a", "b"]).dictionary_encode()[1:]),
        pd.Categorical(["b", " ", "a", "b"]),
        *(
            pl.Series(["b", None, "a", "b"], dtype=dtype)
            for dtype in (pl.String, pl.Categorical, pl.Enum(["z", "a", "b"]))
        ),
    ],
)
def test_text_however_stored(build, term, values):
    design = build(f"y ~ {term}", {"y": Y, "g": values})
    assert design.layout.covariates.columns == (f"{term}[T.b]",)
    assert_array_equal(design.columns[0], [[1, 0, 1]])
    assert list(design.variables["g"]) == ["b", "a", "b"]


@pytest.mark.parametrize("dtype", [object, "boolean", "bool[pyarrow]"])
def test_booleans(build, dtype):
    data = pd.DataFrame({"y": Y, "b": pd.Series([True, None, False, True], dtype=dtype)})
    design = build("y ~ b + I(2 * b)", data)
    assert design.layout.covariates.columns == ("b[T.True]", "I(2 * b)")
    assert_array_equal(design.columns[0], [[1, 0, 1], [2, 0, 2]])
    assert_array_equal(build("b ~ y", data).endog, [1, 0, 1])


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (pd.array([10, None, 2, 10], dtype="Int64"), (2, 10)),
        (pl.Series([10, None, 2, 10]), (2, 10)),
        ([np.int64(10), None, np.int64(2), np.int64(10)], (2, 10)),
        ([10.0, np.nan, 2.0, 10.0], (2.0, 10.0)),
        (["01", "", "1", "01"], ("01", "1")),
    ],
)
def test_c_keeps_values_as_levels(build, values, levels):
    design = build("y ~ C(k)", {"y": Y, "k": values})
    assert design.encoder.variables["k"].levels == levels
    assert design.layout.covariates.columns == (f"C(k)[T.{levels[1]}]",)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "?", "2", "3"], r"'x' is mostly numbers but also holds '\?'.*C\(x\)"),
        ([1.0, "1,5", 2.0, 3.0], "'1,5'"),
        (["1,5", "2,5", "3,5", "4"], "'1,5'"),
        (["Male", "male", "F", "F "], "'F', 'F ', 'Male', 'male'"),
        ([1, -np.inf, 2, 3], "'x' is infinite in 1 "),
        (["1", "inf", "2", "3"], "'x' is infinite in 1 "),
        (pd.date_range("2020", periods=4), "'x' holds dates"),
        (pd.date_range("2020", periods=4, tz="UTC"), "'x' holds dates"),
        (pd.date_range("2020", periods=4).date, "'x' holds dates"),
        (pd.period_range("2020", periods=4, freq="M"), "'x' holds dates"),
        (np.arange(4).astype("m8[D]"), "'x' holds durations"),
        (np.arange(4) * 1j, "'x' holds complex"),
        (pd.Series([[1], [2], [3], [4]]), "'x' holds lists"),
        (np.ones((4, 2)), "'x' has shape"),
        ([1, 2], "same length"),
    ],
)
def test_refused_columns(build, values, message):
    with pytest.raises(DataError, match=message):
        build("y ~ x", {"y": Y, "x": values})


def test_ways_to_force_a_factor(build):
    data = {
        "y": Y,
        "stage": ["1", "2", "3+", "1"],
        "site": ["1_1", "1_2", "1_1", "1_2"],
        "gene": pd.Categorical(["AA", "aa", "AA", "aa"]),
        "sex": ["F", "f", "M", "m"],
    }
    assert build(
        "y ~ C(stage) + site + gene + sex.str.lower()", data
    ).layout.covariates.columns == (
        "C(stage)[T.2]",
        "C(stage)[T.3+]",
        "site[T.1_2]",
        "gene[T.aa]",
        "sex.str.lower()[T.m]",
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("series"),
        lambda frame: frame.to_records(),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.set_axis([7] * len(frame)),
        lambda frame: frame.set_index(["g", "k"], drop=False),
    ],
)
def test_containers(build, frame, convert):
    frame.loc[3, "x"] = np.nan
    formula = "y ~ real(center(x)) + g + C(k) + b"
    expected, design = build(formula, frame.dropna()), build(formula, convert(frame))
    assert design.layout == expected.layout
    encoded = design.encoder.encode(convert(frame))
    for columns in design.columns, encoded.columns:
        assert_array_equal(np.vstack(columns), np.vstack(expected.columns))
