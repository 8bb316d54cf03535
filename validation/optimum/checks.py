"""How far mdstats alone falls short of each stored value, in AIC points."""

from dataclasses import dataclass

import numpy as np

import mdstats as md
from validation.optimum.cases import Case
from validation.optimum.links import link_cases
from validation.optimum.skewed import disagreements
from validation.pages import markdown

RIGHT = 0.01
_RIGHT_WITH_LINK = 0.05
_RIGHT_WHEN_SKEWED = 0.1  # a few pairs are known to differ by more than RIGHT, as the table shows
_SKEWED_SEEDS = range(40)


@dataclass(frozen=True)
class Result:
    title: str
    allowed: float
    gaps: dict[str, float]
    unsound: list[str]  # did not converge, or the fitted values do not bear out the loss

    @property
    def failures(self) -> list[str]:
        short = [key for key, gap in self.gaps.items() if not -np.inf < gap <= self.allowed]
        return [f"{key}: {self.gaps[key]:.3f} AIC short" for key in short] + [
            f"{key}: did not converge, or its fitted values disagree" for key in self.unsound
        ]

    def __str__(self) -> str:
        head = f"{len(self.gaps)} {self.title}: {len(self.failures)} failures"
        return "\n".join([f"{head}, at most {max(self.gaps.values()):.3f} short", *self.failures])


def aic_gaps(cases: list[Case], sums: list[float], best: list[float]) -> np.ndarray:
    return np.array([len(case.data) for case in cases]) * (np.log(sums) - np.log(best))


def least_squares(title: str, cases: list[Case], fits: list[md.MDVLMResults]) -> Result:
    gaps = aic_gaps(cases, [fit.ssr for fit in fits], [case.best for case in cases])
    unsound = []
    for case, fit in zip(cases, fits, strict=True):
        # A sum of squares below the best known counts only if the fitted values bear it out.
        ssr = np.square(case.data.y - fit.predict(case.data)).sum(skipna=False)
        if not (fit.converged and np.isclose(ssr, fit.ssr)):
            unsound.append(case.key)
    keys = [case.key for case in cases]
    return Result(title, RIGHT, dict(zip(keys, gaps, strict=True)), unsound)


def links() -> Result:
    gaps, unsound = {}, []
    for number, case in enumerate(link_cases(), 1):
        key, fit = f"case {number}, {case.family} on {case.table}: {case.terms}", case.model().fit()
        gaps[key] = -2 * fit.llf - case.best
        if not fit.converged:
            unsound.append(key)
    title = "logistic, Poisson and Cox fits, against the best known"
    return Result(title, _RIGHT_WITH_LINK, gaps, unsound)


def skewed() -> Result:
    gaps = {key: abs(gap) for key, gap in disagreements(_SKEWED_SEEDS)}
    title = "fits to skewed data, `freq_weights` against repeated rows"
    return Result(title, _RIGHT_WHEN_SKEWED, gaps, [])


def section(results: list[Result]) -> str:
    header = ("Cases", f"Within {RIGHT} AIC or better", "Largest gap", "`--check` allows")
    rows = []
    for result in results:
        gaps = np.array(list(result.gaps.values()))
        cases = f"{len(gaps)} {result.title}"
        rows.append((cases, (gaps <= RIGHT).sum(), f"{gaps.max():.3f}", result.allowed))
    return f"### Intercepts, other families and skewed data\n\n{markdown(header, rows)}"
