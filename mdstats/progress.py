"""Run many tasks, in parallel if asked, with a progress bar if they take a while."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial, wraps
from threading import Event, Thread
from typing import Any, cast

lazy from joblib import Parallel, delayed, parallel, wrap_non_picklable_objects
lazy from tqdm import tqdm

_QUIET_SECONDS = 2.0
_LARGE = 200_000  # rows times squared parameters; a clock costs more than a smaller model can spare


@contextmanager
def progress_bar(label: str, total: int | None, show: bool, **style: str) -> Iterator[Any]:
    options = {"delay": _QUIET_SECONDS, "miniters": 0, "leave": False}
    options |= {} if show else {"disable": True}  # False would override TQDM_DISABLE
    with tqdm(total=total, desc=label, **options, **style) as bar:
        ended = Event()

        def keep_time() -> None:
            """tqdm draws only when a task ends, and one task may be long."""
            while not ended.wait(_QUIET_SECONDS):
                bar.update(0)

        clock = Thread(target=keep_time, daemon=True)
        clock.start()
        try:
            yield bar
        finally:
            ended.set()
            clock.join()


def clock_if_large(size: float) -> AbstractContextManager[Any]:
    """For work that has no steps to count."""
    if size < _LARGE:
        return nullcontext()
    return progress_bar("Working", None, True, bar_format="{desc} [{elapsed}]")


def may_be_slow[Method: Callable[..., Any]](method: Method) -> Method:
    """For a method of results, which have a ``_size``."""

    @wraps(method)
    def with_clock(self: Any, *args: Any, **kwargs: Any) -> Any:
        with clock_if_large(self._size):
            return method(self, *args, **kwargs)

    return cast(Method, with_clock)


def with_progress[T](items: Sequence[T], label: str) -> Iterator[T]:
    with progress_bar(label, len(items), True) as bar:
        for item in items:
            yield item
            bar.update()


def run_tasks[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    label: str,
    n_jobs: int | None,
    show: bool,
    sizes: Sequence[int],
) -> list[T]:
    """Results in the order of ``tasks``. joblib's active backend, Dask included, does the work."""
    if parallel.get_active_backend()[0].supports_return_generator:
        calls = (delayed(function)(*task) for task in tasks)
        pool = Parallel(n_jobs=n_jobs, return_as="generator")
    else:
        # The "multiprocessing" backend, whose plain pickle cannot carry a link's functions.
        calls = ((wrap_non_picklable_objects(partial(function, *t)), (), {}) for t in tasks)
        pool = Parallel(n_jobs=n_jobs)
    results = []
    with progress_bar(label, sum(sizes), show) as bar:
        for result, size in zip(pool(calls), sizes, strict=True):
            results.append(result)
            bar.update(size)
    return results
