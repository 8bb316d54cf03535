import pickle

import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdstats.design import parse, quote
from mdstats.errors import FormulaError

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def test_parts():
    parsed = parse("np.log(y) ~ imag( a:b ) + age*C(s) + real(0 + x)\n + real(1) + 1")
    assert parsed.outcome == "np.log(y)"
    assert [(axis.kind, axis.source, axis.intercept) for axis in parsed.axes] == [
        ("real", "0 + x", False),
        ("real", "1", True),
        ("imag", "a:b", True),
    ]
    assert parsed.covariates == ("age", "C(s)", "age:C(s)")
    assert parsed.intercept


@pytest.mark.parametrize(
    ("right", "intercept"),
    [
        ("real(x)", False),
        ("1 + real(x)", True),
        ("1 + real(x) - 1", False),
        ("x", True),
        ("x - 1", False),
    ],
)
def test_outer_intercept(right, intercept):
    assert parse(f"y ~ {right}").intercept is intercept


def test_repeated_axes_are_kept():
    parsed = parse("y ~ real(x) + (real(x) + real(1)) + real(1) + np.real(z)")
    assert [axis.source for axis in parsed.axes] == ["x", "x", "1", "1"]
    assert parsed.covariates == ("np.real(z)",)


@pytest.mark.parametrize(
    ("formula", "message", "fault"),
    [
        ("y ~ real()", "empty", "real()"),
        ("y ~ real(0)", "empty", "real(0)"),
        ("y ~ real(a) * b", "only be added", "real(a)"),
        ("y ~ b:(c + real(a))", "only be added", "real(a)"),
        ("y ~ - real(a)", "only be added", "real(a)"),
        ("y ~ real(b) - real(a)", "only be added", "real(a)"),
        ("y ~ imag(real(a))", "another axis", "imag(real(a))"),
        ("y ~ np.log(real(a))", "part of an expression", "np.log(real(a))"),
        ("y ~ real(a) imag(b)", "part of an expression", "real(a) imag(b)"),
        ("real(y) ~ x", "outcome", "real(y)"),
        ("y ~ real(a, b)", "commas", "real(a, b)"),
        ("y ~ Real(x)", r"write real\(\)", "Real(x)"),
        ("y ~ imag(x) + z", r"real\(1\)", "imag(x)"),
        ("y ~ x + x**2", r"I\(x\*\*2\)", "x**2"),
        ("y ~ real( x + x**2)", r"I\(x\*\*2\)", "x**2"),
        ("y ~ x^2", r"I\(x\*\*2\)", "x^2"),
        ("y ~ I(x^2)", r"I\(x\*\*2\)", "I(x^2)"),
        ("y ~ real(a +)", "expected a noun", "+"),
        ("y ~ real(a ~ b)", "only once", "~"),
        ("y ~ 2 * x", r"I\(", "2"),
        ("y ~ body mass", r"Q\(", "body mass"),
        ("y ~ 면적㎡", r"Q\(", None),
        ("y ~ I(t'{x}')", "cannot hold", None),
        ("y + z ~ x", "one column", "y + z"),
        ("real(x)", "needs an outcome", "real(x)"),
        ("y ~ 0", "no terms", "0"),
    ],
)
def test_faults_are_pointed_at(formula, message, fault):
    with pytest.raises(FormulaError, match=message) as caught:
        parse(formula)
    if fault:
        assert caught.value.origin.code == formula
        assert caught.value.origin.relevant_code() == fault


def test_error_is_both_kinds_and_crosses_processes():
    with pytest.raises(ValueError, match=r"\n {8}\^{6}$") as caught:
        parse("y ~ real()")
    assert isinstance(caught.value, patsy.PatsyError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def names(count):
    return [f"x{number}" for number in range(count)]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        pytest.param(" + ".join(["real(x)"] * 17), "limit is 16", id="axes"),
        pytest.param("x + " * 5000 + "x", "limit is 20,000", id="length"),
        pytest.param("(" * 51 + "x" + ")" * 51, "50 deep", id="brackets"),
        pytest.param("+" * 1000 + "x", "50 deep", id="signs"),
        pytest.param(f"({'+'.join(names(30))})**20", "2,000 terms", id="power"),
        pytest.param("*".join(names(40)), "2,000 terms", id="product"),
        pytest.param("+".join(names(2001)), "2,000 terms", id="sum"),
        pytest.param(":".join(names(2000)), "too large", id="interaction"),
        pytest.param(f"I({'+'.join('x' * 9000)})", "too long", id="arithmetic"),
    ],
)
def test_limits(right, message):
    with pytest.raises(FormulaError, match=message):
        parse(f"y ~ {right}")


def test_the_limits_themselves_are_allowed():
    assert len(parse("y ~ " + " + ".join(["real(x)"] * 16)).axes) == 16
    total = "+".join(names(60))
    assert len(parse(f"y ~ ({total})**2 - ({total})").terms) == 60 * 59 // 2
    assert parse("y ~ " + "(" * 50 + "x" + ")" * 50).covariates == ("x",)


sides = st.recursive(
    st.sampled_from(["a", "b", "c", "C(g)", "np.log(x)", "0", "1"]),
    lambda side: st.one_of(
        st.tuples(side, st.sampled_from([" + ", " + ", " - ", "*", ":", "/"]), side).map("".join),
        side.map("({})".format),
        side.map("(p + q + {})**2".format),
    ),
    max_leaves=8,
)


@seeded
@given(sides)
def test_terms_are_patsys_inside_and_outside_axes(side):
    side = f"{side} + last"
    try:
        expected = patsy.ModelDesc.from_formula(side).rhs_termlist
    except patsy.PatsyError:
        with pytest.raises(FormulaError):
            parse(f"y ~ real({side})")
        return
    terms = tuple(tuple(factor.name() for factor in term.factors) for term in expected)
    for part in parse(f"y ~ {side}"), parse(f"y ~ real({side})").axes[0]:
        assert ((),) * part.intercept + part.terms == terms


pieces = st.sampled_from([*"()()+-*:~,01 x'\\^#[]\t\0é.=", "real(", "imag(", "**", "Q(", "C("])


@settings(seeded, max_examples=300)
@given(
    st.lists(pieces, max_size=10).map("".join), st.sampled_from(["{}", "y ~ {}", "y ~ real({})"])
)
def test_any_text_parses_or_raises_a_formula_error(text, template):
    try:
        parsed = parse(template.format(text))
    except FormulaError as error:
        assert error.origin is None or error.origin.end <= len(error.origin.code)
    else:
        assert parsed.axes or parsed.terms or parsed.intercept


@seeded
@given(
    st.text(st.characters(exclude_categories=["Cs"]), max_size=6) | st.sampled_from(["nan", "if"])
)
def test_any_quoted_name_is_read_back(name):
    parsed = parse(f"y ~ real({quote(name)})")
    assert [ref.name for ref in parsed.expressions[parsed.predictors[0]].references] == [name]


def test_quote_leaves_plain_names():
    assert [quote(name) for name in ("age", "나이", "a b")] == ["age", "나이", 'Q("a b")']
