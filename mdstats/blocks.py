"""Passes over the data: in blocks that fit the processor's cache, on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_BLOCK_VALUES = 80_000
_FEWEST_ROWS = 1024

_lock = Lock()
_limits: list[Any] = []  # one entry per caller inside; the first restores the user's setting


def row_blocks(n_rows: int, values_per_row: int) -> list[slice]:
    size = max(_BLOCK_VALUES // max(values_per_row, 1), _FEWEST_ROWS)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Products this small gain nothing from threads, and wait long for them on a busy machine."""
    with _lock:
        _limits.append(None if _limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
