"""Run the sweep, list its faults, and write its table in ``docs/sweep.md``."""

import argparse
import re
import sys
from collections.abc import Iterator

import matplotlib
import pandas as pd

from validation.pages import markdown, publish
from validation.sweep.calls import PROPERTIES, calls
from validation.sweep.cases import draw
from validation.sweep.judge import SLOW, STALLED, Outcome, judge

_FAULTS = {
    "stall": f"Calls over {STALLED:g} s without a progress bar",
    "traceback": "Raw tracebacks",
    "warning": "Warnings from NumPy, SciPy, pandas or matplotlib",
    "NaN": "NaN with no reason given",
}
_QUICK_SHARE = 0.99


def run(seed: int, only: str = "") -> Iterator[Outcome]:
    case = draw(seed)
    outcome, fit = judge(seed, "fit", lambda: case.model().fit(**case.errors))
    yield outcome
    for name, call in calls(fit, case).items() if fit is not None else ():
        if re.search(only, name):
            yield judge(seed, name, call, fit)[0]


def _table(outcomes: pd.DataFrame) -> tuple[str, bool]:
    """And whether the targets are met. Reading a property is timed, but is not a call."""
    methods = outcomes[~outcomes.call.isin(["bootstrap", *PROPERTIES])]
    answered = methods[methods.fault != "refusal"]
    quick, counts = (answered.seconds < SLOW).mean(), outcomes.fault.value_counts()
    slowest = answered.loc[answered.seconds.idxmax()]
    fits = outcomes[outcomes.call == "fit"]
    rows = [
        ("Models fitted", f"{(fits.fault != 'refusal').sum():,} of {len(fits):,}", ""),
        ("Calls answered", f"{len(answered):,} of {len(methods):,}", ""),
        (f"Answered in under {SLOW:g} s", f"{quick:.2%}", f"{_QUICK_SHARE:.0%}"),
        ("Slowest", f"{slowest.seconds:.1f} s: `{slowest.call}`, seed {slowest.seed}", ""),
        *((label, counts.get(fault, 0), 0) for fault, label in _FAULTS.items()),
    ]
    met = quick >= _QUICK_SHARE and not counts.index.isin(list(_FAULTS)).any()
    return markdown(("Measure", "Result", "Target"), rows), met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, help="how many seeds; 100, or 1 with --seed")
    parser.add_argument("--seed", type=int, help="the first seed; nothing is written")
    parser.add_argument("--only", default="", help="a pattern for the calls; nothing is written")
    parser.add_argument("--refusals", action="store_true", help="list the refusals too")
    parser.add_argument("--check", action="store_true", help="write nothing; fail on a miss")
    given = parser.parse_args()
    matplotlib.use("Agg")
    first, count = given.seed or 0, given.cases or (100 if given.seed is None else 1)
    listed, outcomes = {*_FAULTS, *["refusal"] * given.refusals}, []
    for seed in range(first, first + count):
        outcomes += (own := list(run(seed, given.only)))
        if shown := [each for each in own if each.fault in listed or each.seconds > SLOW]:
            print(f"seed {seed}: {draw(seed)}")
        for each in shown:
            line = f"{each.fault or 'slow'} | {each.call} | {each.seconds:.1f} s | {each.detail}"
            print(f"  {seed} | {line}", flush=True)
    table, met = _table(pd.DataFrame(outcomes))
    print(table)
    if given.check:
        sys.exit(not met)
    if given.seed is None and not given.only:
        publish("sweep.md", "validation.sweep", f"Seeds 0 to {count - 1}.\n\n{table}")


if __name__ == "__main__":
    main()
