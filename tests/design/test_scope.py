import gc
import weakref

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_array_equal

from mdstats.errors import DataError, FormulaError


@pytest.mark.parametrize("name", ["C", "Q", "I", "real", "imag", "np", "Sum", "나이", "µg"])
def test_awkward_column_names(build, frame, name):
    frame = frame.rename(columns={"x": name, "z": "면적 ㎡"})
    design = build(f"y ~ real({name} + I(np.log({name})) + Q('면적 ㎡')) + C(g, Sum)", frame)
    assert_array_equal(design.columns[0], [frame[name], np.log(frame[name]), frame["면적 ㎡"]])
    assert list(design.variables) == [name, "면적 ㎡", "g"]


def test_locals_do_not_hide_columns_or_functions(build, frame):
    x = C = I = 0  # noqa: E741, F841
    assert_array_equal(build("y ~ I(x + C) + C(b)", frame).columns[0], [frame.b, frame.x])


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("weigth", "did you mean weight"),
        ("real(X)", "did you mean x"),
        ("Sepal.Length", r'write Q\("Sepal.Length"\)'),
        ("id", "no column 'id'; the columns are 'y'"),
        ("C(type)", "no column 'type'"),
        ("np.log(yield)", r'keyword.*Q\("yield"\)'),
        ("real(class)", r'keyword.*Q\("class"\)'),
        ("log(x)", "write np.log"),
        ("frame.x", "put the columns you need in the data"),
    ],
)
def test_unknown_names(build, frame, right, message):
    frame = frame.assign(**{"weight": 1.0, "Sepal.Length": 2.0})
    with pytest.raises(FormulaError, match=message):
        build(f"y ~ {right}", frame)


def test_duplicate_columns_matter_only_when_used(build, frame):
    frame = pd.concat([frame, frame.z], axis=1)
    assert_array_equal(build("y ~ x", frame).columns[0], [frame.x])
    with pytest.raises(DataError, match="several columns named 'z'"):
        build("y ~ z", frame)


def test_constants_are_captured_by_value(build, frame):
    shift, contrast = np.array([2.0]), patsy.Treatment("b")
    design = build("y ~ I(x - shift) + C(g, contrast)", frame)
    shift[0], contrast.reference = 100.0, "a"
    expected = [frame.g == "a", frame.g == "c", frame.x - 2]
    assert_array_equal(design.encoder.encode(frame).columns[0], expected)
    assert_array_equal(design.refit("y ~ I(x + shift)").columns[0], [frame.x + 2])


def test_variable_in_the_index(build, frame):
    indexed = frame.set_index(["g", "k"])
    for formula, options in ("y ~ g", {}), ("y ~ x", {"weights": "k"}):
        with pytest.raises(ValueError, match="reset_index"):
            build(formula, indexed, **options)
    with pytest.raises(DataError, match="reset_index"):
        build("y ~ g", frame).encoder.encode(indexed)


def test_design_lets_go_of_the_callers_locals(build, frame):
    def fit():
        unrelated, shift = np.zeros(3), 2  # noqa: F841
        return build("y ~ I(x + shift) + z", frame), weakref.ref(unrelated)

    design, reference = fit()
    gc.collect()
    assert reference() is None
    assert_array_equal(design.refit("y ~ I(x + shift)").columns[0], [frame.x + 2])


def test_outside_array_is_a_variable(build, frame):
    dose = np.arange(40.0)
    dose[0] = np.nan
    design = build("y ~ I(2 * dose)", frame)
    assert design.n_missing == 1
    assert_array_equal(design.variables["dose"], dose[1:])
    assert_array_equal(design.encoder.encode({"dose": 4}).columns[0], [[8]])


def test_outside_array_cannot_pass_as_a_constant(build, frame):
    dose = np.arange(10.0)
    with pytest.raises(DataError, match="'dose' has a value for each fitted row"):
        build("y ~ I(x * dose)", frame, subset=frame.index < len(dose))
