"""What is inherited from statsmodels, and the table in docs/statsmodels.md."""

import inspect
import re
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import simulate, u_shape
from statsmodels.graphics.regressionplots import influence_plot, plot_leverage_resid2
from statsmodels.imputation.bayes_mi import MI, BayesGaussMI
from statsmodels.imputation.mice import MICE, MICEData
from statsmodels.iolib.summary2 import summary_col
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.diagnostic import het_breuschpagan, het_white, linear_reset
from statsmodels.stats.outliers_influence import outlier_test, reset_ramsey
from statsmodels.stats.stattools import durbin_watson
from statsmodels.tools.numdiff import approx_fprime

import mdstats as md

HELPERS = [influence_plot, plot_leverage_resid2, MI, BayesGaussMI, MICE, MICEData, summary_col]
HELPERS += [anova_lm, het_breuschpagan, het_white, linear_reset, outlier_test, reset_ramsey]
HELPERS += [durbin_watson]
RNG = np.random.RandomState(1)
DATA = simulate(u_shape, n=200, noise=0.3)[["y", "x1", "z", "w"]]
BEND = np.hypot(2, 1.5 * (DATA.x1 - 5))
DATA["count"], DATA["time"] = RNG.poisson(9 * np.exp(BEND / 2)), RNG.exponential(np.exp(-2 * BEND))
DATA["time"] = DATA.time.rank()
U = "real(1) + real(x1) + z"
MODELS = {
    "Line": (md.MDVLM, "y ~ x1 + z", {}),
    "Curve": (md.MDVLM, f"y ~ {U}", {}),
    "GLM": (md.glm, f"count ~ {U}", {"family": "poisson"}),
    "Cox": (md.phreg, f"time ~ {U}", {"status": 1}),
}
PAGE = (Path(__file__).parents[1] / "docs/statsmodels.md").read_text()
TABLE = re.findall(r"^\| `(.+?)` \| (\w+) \| (\w+) \| (\w+) \| (\w+) \|", PAGE, re.MULTILINE)


@cache
def fitted(kind):
    builder, formula, options = MODELS[kind]
    return builder.from_formula(formula, DATA, **options).fit()


def run(call, kind, **others):
    builder, formula, options = MODELS[kind]
    gaps = DATA.assign(z=DATA.z.mask(DATA.index % 20 == 0))
    line = builder.from_formula(formula.split("~")[0] + "~ z", DATA, **options).fit()
    names = {each.__name__: each for each in HELPERS} | {"fit": fitted(kind), "line": line}
    names |= {"builder": builder, "formula": formula, "options": options, "df": gaps} | others
    np.random.seed(0)  # noqa: NPY002 (statsmodels' imputers draw from it)
    try:
        return eval(call, names)
    finally:
        plt.close("all")


def test_the_table_names_every_helper():
    assert set(re.findall(r"(\w+)\(", str(TABLE))) - {"fit"} == {h.__name__ for h in HELPERS}


@pytest.mark.filterwarnings("ignore::FutureWarning:statsmodels")
@pytest.mark.parametrize("row", TABLE, ids=lambda row: row[0][:30])
def test_the_table_is_true(row):
    call, *verdicts = row
    for kind, verdict in zip(MODELS, verdicts, strict=True):
        if verdict == "no":
            with pytest.raises((AttributeError, TypeError)):
                run(call, kind)
        elif call.startswith("MI"):
            pooled, fit = run(call, kind), fitted(kind)
            assert (np.abs(pooled.params - fit.params) < fit.bse).all()
            assert_allclose(pooled.bse, fit.bse, rtol=0.5)
            assert "z" in str(pooled.summary())
        else:
            assert run(call, kind) is not None


@pytest.mark.parametrize(
    "call",
    [
        "anova_lm(line, fit).F",
        "het_breuschpagan(fit.resid, fit.model.exog)",
        "reset_ramsey(fit, degree=2).fvalue",  # higher powers of a flat line are collinear
        "outlier_test(fit)",
    ],
)
def test_a_lines_answers_are_statsmodels_own(call):
    theirs = {"fit": smf.ols("y ~ x1 + z", DATA).fit(), "line": smf.ols("y ~ z", DATA).fit()}
    assert_allclose(run(call, "Line"), run(call, "Line", **theirs), rtol=1e-6)


def test_a_curves_regressors_hold_each_column_once():
    model = md.mdvlm("y ~ 1 + real(1) + real(x1) + x1 + z", DATA)
    assert_allclose(model.regressors, sm.add_constant(DATA[["x1", "z"]]))


def test_attributes_equal_those_of_statsmodels_wls():
    ours = md.ols("y ~ x1 + z", DATA, weights="w").fit(cov_type="HC1")
    theirs = smf.wls("y ~ x1 + z", DATA, weights=DATA.w).fit(cov_type="HC1")
    for name in ("HC0_se", "HC1_se", "HC2_se", "HC3_se", "wresid", "normalized_cov_params"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, err_msg=name)
    assert_allclose(ours.resid_pearson, theirs.resid_pearson, rtol=1e-7)
    assert_allclose(ours.model.weights, theirs.model.weights)


@pytest.mark.parametrize(
    "family",
    [
        sm.families.Gaussian(),
        sm.families.NegativeBinomial(alpha=0.5),
        sm.families.Gamma(sm.families.links.Log()),
        sm.families.Tweedie(sm.families.links.Power(0.25), var_power=1.5),
    ],
)
def test_attributes_equal_those_of_statsmodels_glm(family):
    ours = md.glm("y ~ x1 + z", DATA, family=family).fit(cov_type="HC0")
    theirs = smf.glm("y ~ x1 + z", DATA, family=family).fit(tol=1e-13)
    names = "resid_pearson resid_deviance resid_response resid_working normalized_cov_params"
    for name in [*names.split(), "deviance", "null_deviance", "pearson_chi2"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4, err_msg=name)
    assert_allclose(
        smf.glm("y ~ x1 + z", DATA, family=ours.model.family).fit().params, ours.params, rtol=1e-4
    )


@pytest.mark.parametrize("kind", MODELS)
def test_every_property_answers_or_says_why_not(kind):
    fit, refused = fitted(kind), set()
    for name, member in inspect.getmembers(type(fit)):
        if isinstance(member, property) and not name.startswith("_"):
            assert member.__doc__ and "return" in member.fget.__annotations__, name
            try:
                getattr(fit, name)
            except AttributeError as error:
                assert re.search("has no .*; use ", str(error)), name
                refused.add(name)
    assert ("rsquared" in refused) == (kind in ("GLM", "Cox"))
    assert ("martingale_residuals" in refused) == (kind != "Cox")


@pytest.mark.parametrize("kind", MODELS)
def test_the_inherited_likelihood_is_consistent(kind):
    fit = fitted(kind)
    model, near = fit.model, (fit.params + 0.1 * fit.bse).to_numpy()
    assert model.loglike(fit.params) == pytest.approx(fit.llf)
    assert model.nloglike(near) == pytest.approx(-model.loglike(near))
    assert_allclose(model.score(near), approx_fprime(near, model.loglike, centered=True), rtol=1e-3)
    assert_allclose(model.score_obs(near).sum(axis=0), model.score(near), rtol=1e-6)
    assert_allclose(model.hessian(near), approx_fprime(near, model.score, centered=True), rtol=1e-3)
    assert_allclose(model.predict(fit.params), fit.fittedvalues)
    assert_allclose(
        model.predict(fit.params, DATA, which="linear"), fit.predict(which="linear"), atol=1e-8
    )
    assert_allclose(model.fit(near, method="bfgs").params, fit.params, rtol=1e-3)


def test_the_normalized_covariance_ignores_the_cov_type():
    fit = fitted("Curve")
    robust = fit.model.fit(cov_type="HC3")
    assert_allclose(robust.normalized_cov_params, fit.cov_params() / fit.scale)


@pytest.mark.parametrize("build", [md.ols, md.glm])
def test_a_lone_column_of_zeros_is_named(build):
    with pytest.raises(md.DataError, match="0 in v"):
        build("y ~ 0 + v", DATA.assign(v=0)).fit()


def test_every_signature_can_be_read():
    """Annotations are evaluated late, when a method may hide a module's name."""
    for kind in md.MDVLM, md.MDVLMResults:
        for _, method in inspect.getmembers(kind, inspect.isfunction):
            assert inspect.signature(method).parameters
