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
from validation.optimum.cases import HERE, SEARCHED, Case, harder, ordinary
from validation.optimum.guarded import Guarded
from validation.pages import markdown, publish
from validation.peers import HandWritten, split_formula

_RIGHT, _WRONG, _MANY_STARTS = 0.01, 2.0, 60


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


def _gaps(cases: list[Case], sums: list[float], best: list[float]) -> np.ndarray:
    """In AIC points."""
    return np.array([len(case.data) for case in cases]) * (np.log(sums) - np.log(best))


def _failures(cases: list[Case], fits: list[md.MDVLMResults]) -> list[str]:
    gaps = _gaps(cases, [fit.ssr for fit in fits], [case.best for case in cases])
    failures = []
    for case, fit, gap in zip(cases, fits, gaps, strict=True):
        # A sum of squares below the best known counts only if the fitted values bear it out.
        honest = np.isclose(
            np.square(case.data.y - fit.predict(case.data)).sum(skipna=False), fit.ssr
        )
        if not (-np.inf < gap <= _RIGHT and honest and fit.converged):
            failures.append(f"{case.key}: {gap:.3f} AIC short, converged: {fit.converged}")
    return failures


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
        gaps = _gaps(cases, sums, best)
        failed = np.isinf(gaps).sum()
        rows.append((name, (gaps <= _RIGHT).sum(), (gaps > _WRONG).sum() - failed, failed))
    statuses = [fit.status for fit in fits]
    header = ("Method", f"Within {_RIGHT} AIC of the best", f"Over {_WRONG:g} AIC short", "Failed")
    return (
        f"### {len(cases)} {title}\n\n{markdown(header, rows)}\n\n"
        f"mdstats beat the stored value by over {_RIGHT} AIC in "
        f"{(_gaps(cases, ours, known) < -_RIGHT).sum()} fits and proved "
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
    failures, sections = [], []
    for title, cases in (("ordinary fits", ordinary()), ("harder fits", harder())):
        fits = [md.mdvlm(case.formula, case.data, corr=case.corr).fit() for case in cases]
        own = _failures(cases, fits)
        print(
            f"{title}: {len(cases) - len(own)} of {len(cases)} reach the best known", *own, sep="\n"
        )
        failures += own
        if not options.check:
            sections.append(_section(title, cases, fits))
    if sections:
        publish("algorithm.md", "validation.optimum", "\n\n".join(sections))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
