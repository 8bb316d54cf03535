"""Rerun R, and rewrite its committed answers and the tables of docs/r.md."""

import argparse
import json
import sys
from collections.abc import Iterator

from validation.r.answers import COMMITTED, Answer, our_answer, read_committed, run_r
from validation.r.cases import CASES
from validation.r.compare import changes, differences, faults
from validation.r.page import Pairs, write_page


def _disagreements(pairs: Pairs) -> Iterator[str]:
    for title, pair in pairs.items():
        yield from (f"{title}, against R: {fault}" for fault in faults(differences(*pair)))


def _stale(fresh: dict[str, Answer]) -> Iterator[str]:
    committed = read_committed()["cases"]
    if fresh.keys() != committed.keys():
        yield f"not in both R's run and {COMMITTED.name}: {sorted(fresh.keys() ^ committed.keys())}"
        return
    for title, answer in fresh.items():
        for change in changes(answer, committed[title]):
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
    if not check:
        COMMITTED.write_text(text)
        write_page(pairs, fresh["versions"])
    problems = [*_stale(fresh["cases"]), *_disagreements(pairs)]
    print(*problems, f"{len(pairs)} fits compared with R, {len(problems)} problems", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
