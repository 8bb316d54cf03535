"""Least squares refuses what belongs to another family, and shows the call to make."""

import pytest
from samples import simulate, u_shape

import mdstats as md

DATA = simulate(u_shape)


@pytest.mark.parametrize("kind", [float, int, bool])
def test_a_binary_outcome_with_axes_is_shown_a_call_that_works(kind):
    data = DATA.assign(b=DATA.b.astype(kind))
    with pytest.raises(md.DataError, match="outcome b is 0 or 1") as caught:
        md.mdvlm("b ~ real(1) + real(x1)", data).fit()
    assert eval(str(caught.value).partition("; use ")[2], {"md": md, "data": data}).fit().converged


def test_a_linear_probability_model_and_proportions_are_fitted():
    assert md.ols("b ~ 1", DATA).fit().params.item() == pytest.approx(DATA.b.mean())
    assert md.mdvlm("I(b * w / 4) ~ real(1) + real(x1)", DATA).fit().converged


@pytest.mark.parametrize("builder", [md.mdvlm, md.ols])
@pytest.mark.parametrize(
    ("name", "value", "function"),
    [("family", "poisson", "glm"), ("exposure", "w", "glm"), ("status", "b", "phreg")],
)
def test_another_familys_argument_names_its_function(builder, name, value, function):
    with pytest.raises(TypeError) as caught:
        builder("y ~ x1", DATA, **{name: value})
    assert f"use md.{function}('y ~ x1', data, {name}='{value}')" in str(caught.value)


def test_a_binary_outcome_with_axes_must_name_its_family():
    with pytest.raises(md.DataError, match='family="binomial"'):
        md.glm("b ~ real(1) + real(x1)", DATA)
    assert md.glm("b ~ real(1) + real(x1)", DATA, family="gaussian").fit().converged
    with pytest.raises(ValueError, match="two names for one thing"):
        md.glm("y ~ x1", DATA, weights="w", var_weights="w")


def test_a_cox_model_asks_for_its_status():
    with pytest.raises(TypeError, match="status=1 if none is censored"):
        md.phreg("y ~ x1", DATA)
    with pytest.raises(md.FormulaError, match='status="b"'):
        md.phreg("Surv(y, b) ~ x1", DATA)
