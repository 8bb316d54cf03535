import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_array_equal

from mdstats.design.layout import Term
from mdstats.errors import DataError, FormulaError


@pytest.mark.parametrize(
    "right",
    [
        "1",
        "x:z + z + x",
        "x + g + b",
        "0 + x + g*b",
        "g:b + x:g",
        "g/x + C(k):z",
        "k + C(k) + C(k // 2) + C(k / 1) + C(np.floor(x))",
        "C(g, Treatment('b')) + C(k, Sum) + C(b, Helmert):x",
        "C(k, Poly) + C(g, levels=['c', 'b', 'a', 'd'])",
        "C(g, [[1, 2], [3, 4], [5, 7]])",
        "center(x) + standardize(z) + I(center(x)**2)",
        "bs(x, df=4):g + cr(z, df=3, constraints='center')",
        "I(x > 2) + I(g == 'a') + I(~b) + I(b * x) + g.str.upper()",
        "pd.cut(x, [0, 2, 4]) + np.where(b, x, z) + abs(z - 2)",
    ],
)
def test_without_axes_the_matrix_is_patsys(build, frame, right):
    design = build(f"np.log(y) ~ {right}", frame)
    outcome, expected = patsy.dmatrices(f"np.log(y) ~ {right}", frame)
    block = design.layout.covariates
    assert design.layout.outcome == "np.log(y)"
    assert block.param_names == expected.design_info.column_names
    assert_array_equal(design.endog, outcome[:, 0])
    assert_array_equal(design.columns[0].T, expected[:, int(block.intercept) :])
    assert_array_equal(design.encoder.encode(frame).columns[0], design.columns[0])


def test_axes_and_covariates(build, frame):
    design = build("y ~ imag(0 + b) + real(1) + real(x + x:z) + g", frame)
    assert [block.param_names for block in design.layout.blocks] == [
        ["real1.Intercept"],
        ["real2.Intercept", "real2.x", "real2.x:z"],
        ["imag1.b[False]", "imag1.b[True]"],
        ["g[T.b]", "g[T.c]"],
    ]
    assert design.layout.axes[1].terms == (Term("x", 0, 1, ("x",)), Term("x:z", 1, 2, ("x", "z")))
    assert design.layout.covariates.terms == (Term("g", 0, 2, ("g",)),)
    assert design.columns[0].shape == (0, 40)
    assert_array_equal(design.columns[1], [frame.x, frame.x * frame.z])
    assert_array_equal(design.columns[3], [frame.g == "b", frame.g == "c"])
    assert all(block.flags.c_contiguous and block.dtype == float for block in design.columns)


def test_empty_cells_stay_as_zero_columns(build):
    data = {"y": [1, 2, 3], "g": ["a", "a", "b"], "h": ["u", "v", "u"]}
    assert_array_equal(build("y ~ g*h", data).columns[0], [[0, 0, 1], [0, 1, 0], [0, 0, 0]])


def test_a_thousand_terms(build):
    values = np.random.default_rng(0).random((1000, 3))
    data = {f"x{number}": row for number, row in enumerate(values)}
    assert_array_equal(build("x0 ~ " + " + ".join(data), data).columns[0], values)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("real(C(a))", "limit is 200"),
        ("C(a):C(c)", r"limit is 2,000.*C\(a\):C\(c\)"),
        ("bs(id, df=5000)", "5,000 columns"),
        ("real(cr(id, 300, constraints='center'))", "it needs 300 columns"),
        ("te(cr(id, df=50), cr(a, df=50))", "it needs 2,500 columns"),
        ("C(id)", "5,000 levels"),
        (":".join(f"I(a > {cut})" for cut in range(30)), "limit is 2,000"),
    ],
)
def test_too_many_columns(build, right, message):
    rows = np.arange(5000)
    with pytest.raises(ValueError, match=message):
        build(f"y ~ {right}", {"y": rows, "id": rows, "a": rows % 300, "c": rows % 301})


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        ("y ~ np.log(k - 1)", DataError, r"np.log\(k - 1\) is infinite in \d+ rows"),
        ("y ~ np.log(x - x.min() - 1e-9)", DataError, "is NaN in 1 row "),
        ("np.sqrt(-y) ~ x", DataError, "is NaN in 40 rows"),
        ("y ~ I(x * 1e200):I(z * 1e200)", DataError, "is infinite in 40 rows"),
        ("y ~ pd.cut(x, [0, 2])", DataError, "is missing in"),
        ("y ~ I(x * 1j)", DataError, "complex"),
        ("y ~ x.mean()", DataError, "one value per row"),
        ("y ~ I(3)", FormulaError, "one value per row"),
        ("g ~ x", DataError, "outcome 'g' must be numbers"),
        ("C(k) ~ x", DataError, "must be numbers"),
        ("bs(y, df=3) ~ x", DataError, "3 columns"),
        ("y ~ np.log(g)", FormulaError, r"cannot evaluate np.log\(g\)"),
        ("y ~ C(g, Treatment('q'))", FormulaError, "'q' not found.*'a', 'b', 'c'"),
        ("y ~ C(g, [[1], [2]])", FormulaError, "contrast"),
        ("y ~ C(g, levels=['a', 'b'])", DataError, "unseen level 'c'"),
    ],
)
def test_bad_terms(build, frame, formula, error, message):
    with pytest.raises(error, match=message):
        build(formula, frame)


def test_boolean_outcome(build, frame):
    assert_array_equal(build("b ~ x", frame).endog, frame.b.astype(float))
    assert_array_equal(build("I(y > 5) ~ x", frame).endog, (frame.y > 5).astype(float))


def test_level_order_is_kept_and_unused_levels_go(build, frame):
    frame["g"] = pd.Categorical(frame.g, ["unused", "c", "a", "b"], ordered=True)
    design = build("y ~ g + I(g > 'a')", frame)
    assert design.layout.covariates.columns == ("g[T.a]", "g[T.b]", "I(g > 'a')[T.True]")
    assert_array_equal(design.columns[0][2], frame.g == "b")
