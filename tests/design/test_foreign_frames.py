"""Frames as Stata, SAS, polars and Arrow deliver them."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from mdstats.errors import DataError

SAS_ZERO = 2.0**-260


def through_stata(frame, labels=None, **options):
    file = io.BytesIO()
    frame.to_stata(file, value_labels=labels)
    file.seek(0)
    return pd.read_stata(file, **options)


def test_sas_zero_is_zero_everywhere(build, frame):
    clean = frame.assign(k=frame.k - 1.0, b=frame.b * 1.0, w=frame.index % 4 * 1.0)
    sas = clean.replace(0.0, SAS_ZERO)
    formula, options = "b ~ C(k) + I(b > 0)", {"weights": "w", "extras": {"status": "b"}}
    design, expected = build(formula, sas, **options), build(formula, clean, **options)
    assert (design.layout, design.n_zero_weight) == (expected.layout, 10)
    assert_array_equal([design.endog, design.extras["status"]], [expected.endog] * 2)
    assert_array_equal(design.align_input("k", "groups"), clean.k)
    assert_array_equal(design.encoder.encode(sas).columns, expected.encoder.encode(clean).columns)


def test_value_labels(build, frame):
    frame["age"] = np.arange(40)
    labelled = through_stata(frame, {"age": {39: "oldest"}})
    with pytest.raises(DataError, match=r"'oldest'.*convert_categoricals=False.*C\(age\)"):
        build("y ~ age", labelled)
    assert len(build("y ~ C(age)", labelled).columns[0]) == 39
    categories = frame.astype({"age": "category", "k": "category"})
    with pytest.raises(DataError, match=r"40 numbers.*C\(age\)"):
        build("y ~ real(age)", categories)
    assert [len(block) for block in build("y ~ real(k) + age", categories).columns] == [2, 39]


def test_stata_missing_values(build, frame):
    frame.loc[:2, "x"] = frame.loc[5, "y"] = np.nan
    design = build("y ~ x", through_stata(frame, convert_missing=True))
    assert_array_equal(design.columns[0], [frame.dropna().x])


@pytest.mark.parametrize("code", [".", " .", ".a", "nan", "<NA>", b".", b" "])
def test_codes_for_missing(build, frame, code):
    for name in "g", "x":
        data = frame.astype({name: object})
        data.loc[:3, name] = code
        design, expected = build(f"y ~ {name}", data), build(f"y ~ {name}", frame[4:])
        assert_array_equal(design.columns, expected.columns)
        assert_array_equal(design.encoder.encode(data).complete, frame.index > 3)
        assert_array_equal(pd.isna(design.align_input(name, "groups")), frame.index <= 3)


def test_spellings_of_one_level(build):
    decomposed = unicodedata.normalize("NFD", "Liège")
    data = {"y": [1, 2, 3, 4], "g": [decomposed, "Liège", "Liège".encode(), b"NA"]}
    design = build("y ~ g", data)
    assert design.encoder.variables["g"].levels == ("Liège", "NA")
    assert_array_equal(design.encoder.encode(data).columns[0], [[0, 0, 0, 1]])
    assert_array_equal(pd.factorize(design.align("g", "groups"))[0], [0, 0, 0, 1])
    with pytest.raises(DataError, match=r"'g'.*encoding"):
        build("y ~ g", data | {"g": ["Liège".encode("latin-1")] * 4})


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(g == b'M')", [b"F", b"M"]),
        ("g.str.decode('ascii')", [b"F", b"M"]),
        ("I(g == '.')", "F."),
    ],
)
def test_a_value_that_the_formula_spells_is_kept(build, term, values):
    data = {"y": [1, 2], "g": list(values)}
    design = build(f"y ~ {term}", data)
    assert_array_equal([design.columns[0], design.encoder.encode(data).columns[0]], [[[0, 1]]] * 2)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_masks_clusters_and_zoned_times(build, frame, convert):
    times = pd.Timestamp("2024-01-01", tz="Asia/Seoul") + pd.to_timedelta(frame.k, "D")
    ids = (frame.k + 2**60).astype("Int64").mask(frame.index == 39)
    frame = frame.assign(t=times, id=ids, use=frame.b.astype("boolean").mask(frame.index == 0))
    table = convert(frame)
    design = build("y ~ C(t)", table, subset=table["use"])
    expected = build("y ~ C(t)", frame, subset=frame.use)
    assert design.layout == expected.layout
    assert_array_equal(design.encoder.encode(frame).columns, expected.encoder.encode(table).columns)
    for name in "g", "t", "id":
        codes = pd.factorize(design.align_input(table[name], "groups"))[0]
        assert_array_equal(codes, pd.factorize(frame[name])[0])


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["a", None, "b"]).dictionary_encode(),
        pa.chunked_array([pa.array(["a", None, "b"]).dictionary_encode("encode")]),
        pa.array([1.0, np.nan, 2.0]),
        pa.array([1, None, 2]),
    ],
)
def test_arrow_nulls(build, values):
    design = build("y ~ C(g)", {"y": [1, 2, 3], "g": values})
    assert_array_equal(design.columns[0], [[0, 1]])
