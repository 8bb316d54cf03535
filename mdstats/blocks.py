"""Passes over the data: in blocks that fit the processor's cache, on one thread."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import threadpool_info

_BLOCK_VALUES = 120_000
_FEWEST_ROWS = 1024
_OPENBLAS_NAMES = [f"{a}openblas_%s_num_threads{b}" for a in ("", "scipy_") for b in ("", "64_")]


def row_blocks(n_rows: int, values_per_row: int, fewest: int = _FEWEST_ROWS) -> list[slice]:
    size = max(_BLOCK_VALUES // max(values_per_row, 1), fewest)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


@cache
def _pools() -> list[tuple[Any, Any]]:
    """The getter and setter of each OpenBLAS's thread count.

    threadpoolctl's own setter would hand the pool to this thread for life, and ignore all others.
    """
    paths = [pool["filepath"] for pool in threadpool_info() if pool["internal_api"] == "openblas"]
    return [
        (library[name % "get"], library[name % "set"])
        for library in map(ctypes.CDLL, paths)
        for name in _OPENBLAS_NAMES
        if hasattr(library, name % "set")
    ]


@contextmanager
def one_thread() -> Iterator[None]:
    """Products this small gain nothing from threads, and wait long for them on a busy machine.

    The count belongs to the whole process, so only the main thread changes it: in a pool of
    threads, one fit would put back what another had just set.
    """
    pools = _pools() if threading.current_thread() is threading.main_thread() else []
    lowered = [(set_count, count) for get_count, set_count in pools if (count := get_count()) > 1]
    for set_count, _ in lowered:
        set_count(1)
    try:
        yield
    finally:
        for set_count, count in lowered:
            set_count(count)
