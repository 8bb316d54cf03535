import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mdstats.design import design_from_arrays
from mdstats.errors import DataError


def test_same_as_the_formula(build, frame):
    frame.loc[0, "x"] = np.nan
    design = design_from_arrays(
        frame.y, frame[["g", "k"]], real=[1, frame.x], imag=[frame[["x", "z"]]], weights=frame.k
    )
    expected = build("y ~ real(1) + real(x) + imag(x + z) + g + k", frame, weights="k")
    assert design.layout == expected.layout
    assert_array_equal(np.vstack(design.columns), np.vstack(expected.columns))
    assert_array_equal(design.weights, expected.weights)


def test_unnamed_arrays(frame):
    y, x = frame.y.to_numpy(), frame[["x", "z"]].to_numpy()
    ones = np.ones(40)
    design = design_from_arrays(y, np.c_[ones, frame.k], real=[ones, x], imag=x[:, 1])
    assert design.encoder.formula == "y ~ real(1) + real(x1 + x2) + imag(x2) + 1 + x3"
    encoded = copy.deepcopy(design.encoder).encode({"x1": 1, "x2": 2, "x3": 3})
    assert_array_equal(np.vstack(encoded.columns), [[1], [2], [2], [3]])
    assert_array_equal(design.refit("y ~ I(x2**2)").columns[0], [x[:, 1] ** 2])


def test_new_rows_as_an_array_only_for_one_input(frame):
    y, x = frame.y.to_numpy(), frame[["x", "z"]].to_numpy()
    with_ones = np.c_[np.ones(40), x]
    encoder = copy.deepcopy(design_from_arrays(y, with_ones).encoder)
    for new in x, with_ones:
        assert_array_equal(encoder.encode(new).columns[0], x.T)
    with pytest.raises(DataError, match="names 'x1', 'x2'"):
        design_from_arrays(y, x[:, 0], real=x[:, 1]).encoder.encode(x)


def test_formulas_written(frame):
    def formula(*arguments, **options):
        return design_from_arrays(frame.y, *arguments, **options).encoder.formula

    assert formula(frame.x) == "y ~ 0 + x"
    assert formula(frame.x, intercept=True) == "y ~ 1 + x"
    assert formula(real=list(frame.x)) == "y ~ real(x1)"
    assert formula(real=[[[1, value] for value in frame.x]]) == "y ~ real(x1)"
    assert formula(real=[frame.x, frame.x**2, frame.x**2]) == "y ~ real(x) + real(x_2) + real(x_2)"
    assert formula(real=frame.x.rename("a b")) == 'y ~ real(Q("a b"))'
    assert formula(frame.z.rename("x1"), real=frame.x.to_numpy()) == "y ~ real(x2) + x1"


def test_refusals(frame):
    with pytest.raises(DataError, match="different indexes"):
        design_from_arrays(frame.y, real=[frame.x[::-1]])
    with pytest.raises(DataError, match="differ in length"):
        design_from_arrays(frame.y, real=[np.ones(3)])
    with pytest.raises(DataError, match="must be an array"):
        design_from_arrays(frame.y, real=["x"])
    with pytest.raises(DataError, match="2 columns"):
        design_from_arrays(frame[["y", "z"]], frame.x)
