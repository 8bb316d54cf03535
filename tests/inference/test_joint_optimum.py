import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import simulate

import mdstats as md
from mdstats.inference.joint_optimum import joint_optimum

QUADRATIC = "x1 * x2 + I(x1**2) + I(x2**2)"


def optimum(terms, data):
    fit = md.mdvlm(f"y ~ {terms}", data).fit()
    return fit, joint_optimum(fit._fit, ["x1", "x2"])


def hill(a, b):
    return lambda d: 300 - (d.x1 - a) ** 2 - (d.x2 - b) ** 2 + (d.x1 - a) * (d.x2 - b)


def test_a_quadratic_has_its_textbook_summit():
    fit, found = optimum(QUADRATIC, simulate(hill(6, 4), noise=0.2))
    names = ["x1", "x2", "I(x1 ** 2)", "I(x2 ** 2)", "x1:x2"]
    a, b, aa, bb, ab = fit.params[names]
    inverse = np.linalg.inv([[2 * aa, ab], [ab, 2 * bb]])
    x, y = -inverse @ [a, b]
    assert (found.kind, found.inside) == ("maximum", True)
    assert_allclose(found.estimate, [x, y], 1e-6)
    gradient = inverse @ [[1, 0, 2 * x, 0, y], [0, 1, 0, 2 * y, x]]
    errors = np.sqrt(np.diag(gradient @ fit.cov_params().loc[names, names].to_numpy() @ gradient.T))
    assert_allclose(found.conf_int.upper - found.conf_int.lower, 2 * 1.968 * errors, 1e-3)
    band = fit.get_prediction(found.estimate).conf_int()[0]
    assert_allclose(found.value_conf_int, band)


@pytest.mark.parametrize("terms", [QUADRATIC, "1 + imag(1) + imag(x1) + imag(x2)"])
def test_a_summit_within_each_range_can_be_outside_the_data(terms):
    found = optimum(terms, simulate(hill(7, 7), 600).query("x1 + x2 < 11"))[1]
    assert_allclose(found.estimate, [7, 7], atol=0.3)
    assert (found.kind, found.inside) == ("maximum", False)
    assert "do not surround" in repr(found)


def test_the_tip_of_a_cone_is_a_floor():
    data = simulate(lambda d: np.hypot(2 * (d.x1 - 3), d.x2 - 6), noise=0.3)
    found = optimum("real(x1) + real(x2)", data)[1]
    assert found.kind == "minimum"
    assert ((found.conf_int.lower < [3, 6]) & (found.conf_int.upper > [3, 6])).all()
    assert_allclose(found.estimate, [3, 6], atol=0.1)


@pytest.mark.parametrize(
    ("terms", "kind"),
    [(QUADRATIC, "saddle"), ("x1 + x2", "ridge"), ("real(1) + real(x1 + x2)", "ridge")],
)
def test_a_surface_without_a_summit_says_so(terms, kind):
    found = optimum(terms, simulate(lambda d: 90 + (d.x1 - 4) ** 2 - (d.x2 - 5) ** 2))[1]
    assert found.kind == kind
    assert kind in repr(found).lower()
