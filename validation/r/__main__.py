"""Rerun R, and rewrite its committed answers and the tables of docs/r.md."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

from validation.r import families
from validation.r.answers import COMMITTED, our_answer, read_committed, run_r
from validation.r.cases import CASES
from validation.r.compare import Difference, changes, differences, faults
from validation.r.page import Pairs, write_page


def _disagreements(pairs: Pairs, measure: Callable[..., list[Difference]]) -> Iterator[str]:
    for title, pair in pairs.items():
        yield from (f"{title}, against R: {fault}" for fault in faults(measure(*pair)))


def _stale(fresh: dict[str, Any], part: str, changed: Callable[..., list[str]]) -> Iterator[str]:
    fresh, committed = fresh[part], read_committed()[part]
    if fresh.keys() != committed.keys():
        yield f"not in both R's run and {COMMITTED.name}: {sorted(fresh.keys() ^ committed.keys())}"
        return
    for title, answer in fresh.items():
        for change in changed(answer, committed[title]):
            yield f"{title}, R against {COMMITTED.name}: {change}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m validation.r", description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="change no file; fail if R's answers have changed"
    )
    check = parser.parse_args().check
    text = run_r()
    fresh = json.loads(text)
    pairs = {
        title: (our_answer(CASES[title].fit(), theirs), theirs)
        for title, theirs in fresh["cases"].items()
    }
    others = {
        title: (families.our_answer(families.CASES[title], theirs), theirs)
        for title, theirs in fresh["families"].items()
    }
    if not check:
        COMMITTED.write_text(text)
        write_page(pairs, others, fresh["versions"])
    problems = [
        *_stale(fresh, "cases", changes),
        *_stale(fresh, "families", lambda *pair: faults(families.differences(*pair))),
        *_disagreements(pairs, differences),
        *_disagreements(others, families.differences),
    ]
    print(
        *problems,
        f"{len(pairs) + len(others)} fits compared with R, {len(problems)} problems",
        sep="\n",
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
