"""The models that are compared. ``cases.R`` states them again for R, under the same titles."""

from dataclasses import dataclass

import mdstats as md
from validation.r.tables import table


@dataclass(frozen=True)
class Case:
    table: str
    formula: str
    corr: float | str = "estimate"
    weights: str | None = None

    def fit(self) -> md.MDVLMResults:
        return md.mdvlm(self.formula, table(self.table), corr=self.corr, weights=self.weights).fit()


_LINE = "y ~ x1 + x2"
_TWO_REAL = "y ~ real(x1) + real(x2)"
_REAL_AND_IMAG = "y ~ real(x1) + imag(x2)"
_ADJUSTED_DBP = "dbp ~ real(1) + imag(age) + sex + wt71"

CASES = {
    "example 1, OLS": Case("example1", _LINE),
    **{f"example 1, correlation {r}": Case("example1", _TWO_REAL, r) for r in (0, 0.2, 0.9, 1)},
    "example 1, correlation estimated": Case("example1", _TWO_REAL),
    "example 1, imaginary axis": Case("example1", _REAL_AND_IMAG),
    "example 2, OLS": Case("example2", _LINE),
    **{f"example 2, correlation {r}": Case("example2", _TWO_REAL, r) for r in (0, 0.5, 0.9)},
    "example 2, correlation estimated": Case("example2", _TWO_REAL),
    "example 2, imaginary axis": Case("example2", _REAL_AND_IMAG),
    "noisy example 1": Case("noisy1", _REAL_AND_IMAG),
    "noisy example 2": Case("noisy2", _REAL_AND_IMAG),
    "two correlated axes": Case("simulated", "two ~ real(x1) + real(x2)"),
    "three real axes": Case("simulated", "three ~ real(x1) + real(x2) + real(x3)"),
    "two imaginary axes": Case("simulated", "dome ~ real(1) + imag(x1) + imag(x2)"),
    "three mixed axes": Case("simulated", "mixed ~ real(x1) + real(x2) + imag(x3)"),
    "factor on an axis": Case("simulated", "grouped ~ real(x1 + group) + imag(x2)"),
    "outer intercept": Case("simulated", "shifted ~ 1 + real(1) + real(x1) + x2"),
    "concrete, imaginary axis": Case("concrete", "compressive_strength ~ real(cement) + imag(age)"),
    "concrete, real axes": Case("concrete", "compressive_strength ~ real(cement) + real(age)"),
    "NHEFS": Case("nhefs", "dbp ~ real(1) + imag(age)"),
    "NHEFS, covariates": Case("nhefs", _ADJUSTED_DBP),
    "NHEFS, weighted": Case("nhefs", _ADJUSTED_DBP, weights="weight"),
    "NHEFS, weighted OLS": Case("nhefs", "dbp ~ sex + age + wt71", weights="weight"),
    "wages": Case("wages", "wage ~ real(educ) + imag(exper)"),
    "cars": Case("cars", "mpg ~ real(1) + real(horsepower)"),
}
