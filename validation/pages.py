"""Write a study's results into its page of the manual."""

from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def publish(page: str, command: str, text: str) -> None:
    """Replace what follows the page's mark, and keep the prose above it."""
    mark = f"<!-- Everything below is written by `python -m {command}`. -->\n"
    path = DOCS / page
    path.write_text(f"{path.read_text().partition(mark)[0]}{mark}\n{text}\n")
