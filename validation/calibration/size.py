"""Rejection rates at the 5% level, of tests whose null lies on a boundary and of the shape test."""

import numpy as np
import pandas as pd
from numpy.random import Generator

import mdstats as md

CURVES = {
    "10": lambda x: 10 + 0 * x,
    "10 + x": lambda x: 10 + x,
    "10 + max(x - 5, 0)": lambda x: 10 + np.maximum(x - 5, 0),
    "10 + 5 exp(-x / 2)": lambda x: 10 + 5 * np.exp(-x / 2),
    "10 + 3 log(1 + x)": lambda x: 10 + 3 * np.log1p(x),
    "10 + min(x, 3)": lambda x: 10 + np.minimum(x, 3),
    "10 + 3 [x > 7]": lambda x: 10 + 3 * (x > 7),
    "10 + exp(x - 8)": lambda x: 10 + np.exp(x - 8),
    "sqrt(100 + 4 (x - 4)^2)": lambda x: np.sqrt(100 + 4 * (x - 4) ** 2),
    "sqrt(200 - 4 (x - 6)^2)": lambda x: np.sqrt(200 - 4 * (x - 6) ** 2),
}


def _frame(n: int, rng: Generator) -> pd.DataFrame:
    data = pd.DataFrame(rng.uniform(0, 10, (n, 3)), columns=["x1", "x2", "x3"])
    return data.assign(y=10 + rng.standard_normal(n))


def shape_declared(curve: str, n: int, rng: Generator) -> dict[str, float]:
    data = _frame(n, rng)
    data["y"] += CURVES[curve](data.x1) - 10
    fits = {kind: md.mdvlm(f"y ~ real(1) + {kind}(x1)", data).fit() for kind in ("real", "imag")}
    return {kind: float("U" in fit.shape_test("x1").verdict) for kind, fit in fits.items()}


def rejected(null: str, n: int, rng: Generator) -> dict[str, float]:
    data = _frame(n, rng)
    pvalues = _correlation_one(data) if null == "correlation 1" else _no_association(data)
    return {name: float(pvalue <= 0.05) for name, pvalue in pvalues.items()}


def _correlation_one(data: pd.DataFrame) -> dict[str, float]:
    data["y"] += data.x1 + data.x2
    fit, line = md.mdvlm("y ~ real(x1) + real(x2)", data).fit(), md.ols("y ~ x1 + x2", data).fit()
    return {
        "`compare_lr_test`, two real axes against OLS": fit.compare_lr_test(line).pvalue,
        "`compare_f_test`, the same": fit.compare_f_test(line).pvalue,
        '`t_test("corr.real1.real2 = 1")`': fit.t_test("corr.real1.real2 = 1").pvalue,
    }


def _no_association(data: pd.DataFrame) -> dict[str, float]:
    constant, found = md.ols("y ~ 1", data).fit(), {}
    for terms in ("real(1) + real(x1)", "real(x1) + imag(x2)", "real(1) + real(x1 + x2 + x3)"):
        fit = md.mdvlm(f"y ~ {terms}", data).fit()
        last = fit.wald_test_terms().table.pvalue.iloc[-1]
        found |= {f"`f_pvalue`, `{terms}`": fit.f_pvalue, f"`wald_test_terms`, `{terms}`": last}
        if "x3" not in terms:
            found[f"`compare_lr_test`, `{terms}`"] = fit.compare_lr_test(constant).pvalue
    return found


def rejected_by_bootstrap(null: str, n: int, rng: Generator) -> dict[str, float]:
    """With 19 replicates a bootstrap test at 5% has the size that it has with 499."""
    data = _frame(n, rng)
    fit = md.mdvlm("y ~ real(1) + real(x1 + x2 + x3)", data).fit()
    test = fit.compare_lr_test(md.ols("y ~ 1", data).fit(), bootstrap=19, seed=rng)
    return {
        "`compare_lr_test` by bootstrap, `real(1) + real(x1 + x2 + x3)`": float(test.pvalue <= 0.05)
    }
