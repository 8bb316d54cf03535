"""Run the manual's examples and rewrite their output, the figures and the API reference.

From the repository's root: ``python -m docs.refresh``. The tests check that nothing is stale.
"""

import inspect
import re
import shutil
from contextlib import chdir, redirect_stdout
from functools import cached_property
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
from matplotlib import pyplot

import mdstats as md
from mdstats.inference import (
    bootstrap,
    effects,
    group_turns,
    influence,
    joint_optimum,
    nonlinearity,
    prediction,
    shape,
    turning,
)
from mdstats.report import findings
from mdstats.selection_api import Selection

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
_EXAMPLE = re.compile(r"```python\n(.*?)```\n(\n```text\n.*?```\n)?", re.DOTALL)
_RETURNED = [
    turning.TurningPoint,
    group_turns.GroupTurns,
    joint_optimum.JointOptimum,
    shape.ShapeTest,
    nonlinearity.NonlinearityTest,
    findings.Report,
    prediction.LinkPrediction,
    effects.MarginalEffects,
    effects.Contrast,
    bootstrap.Bootstrap,
    influence.Influence,
    Selection,
    md.PooledResults,
]


def with_fresh_output(text: str) -> str:
    """Run a page's examples in order. Only an example that shows its output has it rewritten."""
    matplotlib.use("Agg")
    names: dict[str, Any] = {}

    def run(example: re.Match[str]) -> str:
        with redirect_stdout(StringIO()) as output:
            exec(example[1], names)
        lines = "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())
        return f"```python\n{example[1]}```\n" + (f"\n```text\n{lines}```\n" if example[2] else "")

    try:
        return _EXAMPLE.sub(run, text)
    finally:
        pyplot.close("all")


def _markdown(docstring: str) -> str:
    """NumPy-style sections become bold titles over lists."""
    text, *sections = re.split(r"\n\n(\w+)\n-{3,}\n", docstring.replace("``", "`"))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        text += f"\n\n**{title}**\n"
        for head, detail in re.findall(r"^(\S.*)((?:\n {4}.*)*)", body, re.MULTILINE):
            name, _, kind = head.partition(" : ")
            text += f"\n- `{name}`" + f" ({kind})" * bool(kind)
            text += f": {' '.join(detail.split())}" * bool(detail)
    return text


def _entry(name: str, item: Any, level: int, called: bool = True) -> str:
    parameters = inspect.signature(item).parameters.values() if called else []
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    call = str(inspect.Signature(bare)) if called else ""
    return f"{'#' * level} `{name}{call}`\n\n{_markdown(inspect.getdoc(item) or '')}"


def _members(kind: type, prefix: str) -> list[str]:
    """A list of the documented properties, and then an entry for each documented method."""
    bases = [base for base in kind.__mro__[::-1] if base.__module__.startswith("mdstats")]
    own = {name: item for base in bases for name, item in vars(base).items() if name[0] != "_"}
    public = {name: item for name, item in own.items() if item.__doc__}
    properties = "".join(
        f"\n- `{name}`: {_markdown(' '.join(item.__doc__.split()))}"
        for name, item in sorted(public.items())
        if isinstance(item, property | cached_property)
    )
    methods = [
        _entry(f"{prefix}.{name}", item, 3)
        for name, item in public.items()
        if inspect.isfunction(item)
    ]
    return [f"**Properties**\n{properties}", *methods] if properties else methods


def api_reference() -> str:
    functions = [
        "mdvlm",
        "ols",
        "glm",
        "phreg",
        "compare",
        "compare_alternatives",
        "select_axes",
        "pool",
        "plot_fits",
        "load",
    ]
    parts = ["# API reference", "Written from the docstrings by `python -m docs.refresh`."]
    parts += [_entry(f"md.{name}", getattr(md, name), 2) for name in functions]
    parts += [_entry("md.MDVLM", md.MDVLM, 2), *_members(md.MDVLM, "model")]
    parts += [
        _entry("md.MDVLMResults", md.MDVLMResults, 2, False),
        *_members(md.MDVLMResults, "fit"),
    ]
    for kind in _RETURNED:
        parts += [_entry(kind.__name__, kind, 2, False), *_members(kind, kind.__name__)]
    parts += [_entry(f"md.datasets.{n}", getattr(md.datasets, n), 2) for n in md.datasets.__all__]
    for error in (md.FormulaError, md.DataError, md.PredictionWarning):
        parts.append(_entry(f"md.{error.__name__}", error, 2, False))
    return "\n\n".join(parts) + "\n"


def main() -> None:
    (DOCS / "api.md").write_text(api_reference(), encoding="utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        for page in PAGES:
            page.write_text(with_fresh_output(page.read_text(encoding="utf-8")), encoding="utf-8")
        for image in Path(folder).glob("*.png"):
            if (DOCS / "images" / image.name).exists():
                shutil.copy(image, DOCS / "images")


if __name__ == "__main__":
    main()
