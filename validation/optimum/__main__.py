"""Fit every case with mdstats, SciPy and R, and write the table in ``docs/algorithm.md``."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed

import mdstats as md
from validation.optimum import checks
from validation.optimum.cases import HERE, SEARCHED, Case, harder, ordinary, with_intercept
from validation.optimum.checks import RIGHT, aic_gaps
from validation.optimum.guarded import Guarded
from validation.pages import markdown, publish
from validation.peers import HandWritten, split_formula

_WRONG, _MANY_STARTS = 2.0, 60


def _scipy(cases: list[Case], n_starts: int, peer: type[HandWritten] = HandWritten) -> list[float]:
    def best(case: Case) -> float:
        return peer(case.formula, case.data, case.corr).best_of(n_starts)

    return Parallel(n_jobs=-1)(delayed(best)(case) for case in cases)


def _r(cases: list[Case]) -> list[float]:
    with TemporaryDirectory() as folder:
        records = []
        for number, case in enumerate(cases):
            _, axes, outside = split_formula(case.formula)
            case.data.to_csv(Path(folder, f"{number}.csv"), index=False)
            records.append(
                {kind: [terms for own, terms in axes if own == kind] for kind in ("real", "imag")}
                | {"file": f"{number}.csv", "corr": None if case.corr == "estimate" else case.corr}
                | {"covariates": " + ".join(["1", *outside]), "intercept": "1" in outside}
            )
        Path(folder, "cases.json").write_text(json.dumps(records))
        output = subprocess.check_output(["Rscript", "--vanilla", "optim.R", folder], cwd=HERE)
    return [float(line) for line in output.split()]


def _section(title: str, cases: list[Case], fits: list[md.MDVLMResults]) -> str:
    ours, known = [fit.ssr for fit in fits], [case.best for case in cases]
    methods = {
        "mdstats": ours,
        "SciPy `least_squares`, ten starts": _scipy(cases, 10),
        "SciPy `least_squares`, one start": _scipy(cases, 1),
        "R `optim` from the OLS start": _r(cases),
    }
    best = np.min([known, *methods.values()], axis=0)
    rows = []
    for name, sums in methods.items():
        gaps = aic_gaps(cases, sums, best)
        failed = np.isinf(gaps).sum()
        rows.append((name, (gaps <= RIGHT).sum(), (gaps > _WRONG).sum() - failed, failed))
    statuses = [fit.status for fit in fits]
    header = ("Method", f"Within {RIGHT} AIC of the best", f"Over {_WRONG:g} AIC short", "Failed")
    return (
        f"### {len(cases)} {title}\n\n{markdown(header, rows)}\n\n"
        f"mdstats beat the stored value by over {RIGHT} AIC in "
        f"{(aic_gaps(cases, ours, known) < -RIGHT).sum()} fits and proved "
        f"{sum(fit.proved_global for fit in fits)} global.\n{statuses.count('limit')} fits are "
        f"limits and {statuses.count('boundary')} are on a boundary. The median number of starts "
        f"in the deciding stage is {np.median([fit.n_starts for fit in fits]):g}."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="run mdstats alone and write nothing")
    parser.add_argument("--search", action="store_true", help="search the harder cases again")
    options = parser.parse_args()
    if options.search:
        cases = harder()
        found = zip(cases, _scipy(cases, _MANY_STARTS, Guarded), strict=True)
        SEARCHED.write_text(json.dumps({case.key: ssr for case, ssr in found}, indent=0) + "\n")
    results, sections = [], []
    for title, cases in (("ordinary fits", ordinary()), ("harder fits", harder())):
        fits = [case.fit() for case in cases]
        results.append(checks.least_squares(title, cases, fits))
        if not options.check:
            sections.append(_section(title, cases, fits))
    cases = with_intercept()
    title = "ordinary fits with `1 +`, against 0.1.0"
    alone = [
        checks.least_squares(title, cases, [case.fit() for case in cases]),
        checks.links(),
        checks.skewed(),
    ]
    results += alone
    print(*results, sep="\n")
    if sections:
        sections.append(checks.section(alone))
        publish("algorithm.md", "validation.optimum", "\n\n".join(sections))
    return int(any(result.failures for result in results))


if __name__ == "__main__":
    sys.exit(main())
