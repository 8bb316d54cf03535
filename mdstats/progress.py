"""Run many tasks, in parallel if asked, with a progress bar if they take a while."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_QUIET_SECONDS = 2.0


def progress_bar(label: str, total: int | None, show: bool) -> Any:
    from tqdm import tqdm

    return tqdm(total=total, desc=label, delay=_QUIET_SECONDS, leave=False, disable=not show)


def run_tasks(
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    label: str,
    n_jobs: int | None,
    show: bool,
    sizes: Sequence[int],
) -> list[T]:
    """Results in the order of ``tasks``. joblib's active backend, Dask included, does the work."""
    from joblib import Parallel, delayed

    calls = Parallel(n_jobs=n_jobs, return_as="generator_unordered")(
        delayed(_numbered)(function, number, task) for number, task in enumerate(tasks)
    )
    results: dict[int, T] = {}
    with progress_bar(label, sum(sizes), show) as bar:
        for number, result in calls:
            results[number] = result
            bar.update(sizes[number])
    return [results[number] for number in range(len(tasks))]


def _numbered(function: Callable[..., T], number: int, task: tuple[Any, ...]) -> tuple[int, T]:
    return number, function(*task)
