import copy
import gc
import json
import os
import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import log  # noqa: F401
from numpy.testing import assert_array_equal
from patsy import bs as spline  # noqa: F401

from mdstats.design import Encoder
from mdstats.errors import DataError, FormulaError

SHIFT, KNOTS, SCORES = 0.1, np.array([1.5, 2.5]), np.array([0.1, 0.7, 1.9])
EVERYTHING = (
    "y ~ real(center(x) + standardize(z) + log(x) + np.log(z + SHIFT))"
    " + imag(spline(x, knots=KNOTS) + cr(z, df=3, constraints='center'))"
    " + C(g, Treatment('b')):b + C(k, Poly(SCORES)) + pd.cut(x, [0, 2, np.inf]) + abs(z)"
)


@pytest.fixture
def encoder(build, frame):
    return build("y ~ real(x) + g + C(k)", frame).encoder


@pytest.mark.parametrize(
    "data",
    [
        {"k": 3, "g": "b", "x": 2},
        {"k": [3.0], "g": pd.Categorical(["b"], ["q", "b"]), "x": 2, "other": [1, 2]},
        pd.Series({"k": 3, "g": "b", "x": 2}),
        pd.DataFrame({"k": [3], "g": ["b"], "x": [2]}),
        [{"k": 3, "g": "b", "x": 2}],
    ],
)
def test_one_row(encoder, data):
    encoded = encoder.encode(data)
    assert encoded.complete is None
    assert_array_equal(np.vstack(encoded.columns)[:, 0], [2, 1, 0, 0, 1])


def test_variables(encoder):
    levels = {name: info.levels for name, info in encoder.variables.items()}
    assert levels == {"x": None, "g": ("a", "b", "c"), "k": (1, 2, 3)}


def test_incomplete_rows_are_marked(encoder):
    data = pd.DataFrame({"x": [np.nan, 2, 3], "g": ["new", "c", None], "k": 1}, index=[5, 5, 6])
    encoded = encoder.encode(data)
    assert_array_equal(encoded.complete, [False, True, False])
    assert_array_equal(encoded.index, [5, 5, 6])
    assert_array_equal(np.vstack(encoded.columns)[:, 0], [2, 0, 1, 0, 0])
    assert [block.shape for block in encoder.encode(data[:1]).columns] == [(1, 0), (4, 0)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": 1, "g": "d", "k": 1}, "'g' has the unseen level 'd'; use one of 'a', 'b', 'c'"),
        ({"x": 1, "g": "a", "k": 1.5}, "'k' has the unseen level 1.5"),
        ({"X": 1, "g": "a", "k": 1}, "needs the column 'x'.*did you mean X"),
        ({"x": "tall", "g": "a", "k": 1}, "'x' must be numbers"),
        ({"x": np.inf, "g": "a", "k": 1}, "'x' is infinite"),
        (np.ones((2, 2)), "DataFrame or dict with the names 'x', 'g', 'k'"),
        ([[2, "b", 3]], "DataFrame"),
    ],
)
def test_refusals(encoder, data, message):
    with pytest.raises(DataError, match=message):
        encoder.encode(data)


def test_one_variable_as_an_array_but_never_its_design_matrix(build, frame):
    design = build("y ~ 0 + np.log(x)", frame)
    assert_array_equal(design.encoder.encode(frame.x.to_numpy()).columns[0], design.columns[0])
    with pytest.raises(DataError, match="DataFrame"):
        design.encoder.encode(design.columns[0].T)


def test_beyond_the_knots(build, frame):
    with pytest.raises(FormulaError, match=r"bs\(x, df=4\).*upper_bound"):
        build("y ~ bs(x, df=4)", frame).encoder.encode({"x": 9})


def test_copies_encode_identically(build, frame):
    design = build(EVERYTHING, frame)
    for other in copy.deepcopy(design.encoder), pickle.loads(pickle.dumps(design.encoder)):
        assert other.layout == design.layout
        assert other.to_state() == design.encoder.to_state()
        assert_array_equal(np.vstack(other.encode(frame).columns), np.vstack(design.columns))


def test_state_works_in_a_new_process(build, frame):
    encoder, rows = build(EVERYTHING, frame).encoder, frame[:3].to_dict("list")
    script = (
        "import json, sys; from mdstats.design import Encoder; SHIFT = 99;"
        "state, rows = json.load(sys.stdin);"
        "print(json.dumps([c.tolist() for c in Encoder.from_state(state).encode(rows).columns]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-W", "error", "-c", script],
        input=json.dumps([encoder.to_state(), rows], allow_nan=False).encode(),
        cwd=Path(__file__).parents[2],
        env={**os.environ, "SM_FORMULA_ENGINE": "formulaic"},
    )
    assert json.loads(output) == [block.tolist() for block in encoder.encode(rows).columns]


def test_state_holds_no_rows(build, frame):
    dose = frame.y.to_numpy() * 2
    design = build("y ~ bs(x, df=3) + cr(z, df=3) + center(dose)", frame)
    text = json.dumps(design.encoder.to_state())
    saved = {value for value in [*frame.x, *frame.z, *frame.y, *dose] if repr(value)[:12] in text}
    assert saved == {frame.x.min(), frame.x.max(), frame.z.min(), frame.z.max()}  # the end knots


def test_local_function_works_but_is_not_saved(build, frame):
    def double(values):
        return 2 * values

    encoder = build("y ~ double(x)", frame).encoder
    assert_array_equal(encoder.encode({"x": 2}).columns[0], [[4]])
    with pytest.raises(FormulaError, match=r"cannot save 'double' in double\(x\)"):
        encoder.to_state()


def test_encoder_lets_go_of_the_data(build):
    def fit():
        x = np.arange(9.0)
        return build("y ~ bs(x, df=3)", {"y": x, "x": x}).encoder, weakref.ref(x)

    encoder, reference = fit()
    gc.collect()
    assert reference() is None
    assert isinstance(encoder, Encoder)
