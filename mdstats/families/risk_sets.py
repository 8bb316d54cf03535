"""Who is at risk at each event time, and sums over those sets in linear time.

The distinct event times are numbered by stratum and then by time, so each row is at risk over one
span of numbers. Strata and delayed entry only move where a span starts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mdstats._typing import Array

# Times closer than this share of the average time are tied, as under R's timefix.
TIME_ROUNDING = float(np.sqrt(np.finfo(float).eps))
_FEW_ROWS = 1000  # under which a call costs more than its pass over the rows


def sum_by(labels: Array, values: Array, size: int) -> Array:
    """Totals of the last axis for each label."""
    totals = np.zeros((*values.shape[:-1], size))
    if not values.size:
        return totals
    rows, sums = values.reshape(-1, len(labels)), totals.reshape(-1, size)
    if len(labels) < _FEW_ROWS:
        np.add.at(
            sums.ravel(), (labels + size * np.arange(len(rows))[:, None]).ravel(), rows.ravel()
        )
    else:
        for own, row in zip(sums, rows, strict=True):
            np.add.at(own, labels, row)
    return totals


def _from_the_end(values: Array) -> Array:
    totals = np.empty(values.shape)
    np.cumsum(values[..., ::-1], axis=-1, out=totals[..., ::-1])
    return totals


@dataclass(frozen=True, eq=False)
class Spans:
    """Row ``i`` covers the times ``start[i] <= t < stop[i]``. An empty span is (0, 0).

    Differences of running totals are fast, but lose a small sum that follows a large one. The
    ``careful`` sums never subtract, and cost a pass over the times for each power of two.
    """

    start: Array
    stop: Array
    size: int

    @cached_property
    def subtracts(self) -> bool:
        return bool(self.start.any())

    def over_rows(self, values: Array, careful: bool = False) -> Array:
        """For each time, the total of ``values`` (..., rows) over the rows that cover it."""
        if not careful:
            changes = sum_by(self.stop, values, self.size + 1)
            if self.subtracts:
                changes -= sum_by(self.start, values, self.size + 1)
            return _from_the_end(changes[..., 1:])
        totals = np.zeros((*values.shape[:-1], self._padded))
        for width, rows, first, last, split in self._levels():
            part, blocks = values[..., rows], (*values.shape[:-1], -1, width)
            heads = sum_by(first, part, self._padded).reshape(blocks).cumsum(axis=-1)
            tails = _from_the_end(sum_by(last, part * split, self._padded).reshape(blocks))
            totals += (heads + tails).reshape(totals.shape)
        return totals[..., : self.size]

    def over_times(self, values: Array, careful: bool = False) -> Array:
        """For each row, the total of ``values`` (..., times) over its span."""
        if not careful:
            running = np.zeros((*values.shape[:-1], self.size + 1))
            np.cumsum(values, axis=-1, out=running[..., 1:])
            totals = running.take(self.stop, axis=-1)
            if self.subtracts:
                totals -= running.take(self.start, axis=-1)
            return totals
        padded = np.zeros((*values.shape[:-1], self._padded))
        padded[..., : self.size] = values
        totals = np.zeros((*values.shape[:-1], len(self.stop)))
        for width, rows, first, last, split in self._levels():
            blocks = padded.reshape((*values.shape[:-1], -1, width))
            heads = _from_the_end(blocks).reshape(padded.shape)[..., first]
            tails = blocks.cumsum(axis=-1).reshape(padded.shape)[..., last]
            totals[..., rows] = heads + tails * split
        return totals

    @property
    def _padded(self) -> int:
        return 1 << self.size.bit_length()

    def _levels(self) -> Iterator[tuple[int, Array, Array, Array, bool]]:
        """A span is the end of one aligned block and the start of the next, or a single time.

        The blocks' width is the highest bit in which its first and last times differ.
        """
        levels = np.where(self.stop > 0, np.frexp(self.start ^ (self.stop - 1))[1], -1)
        for level in np.flatnonzero(np.bincount(levels + 1)[1:]).tolist():
            rows = np.flatnonzero(levels == level)
            yield 1 << max(level - 1, 0), rows, self.start[rows], self.stop[rows] - 1, level > 0


@dataclass(frozen=True, eq=False)
class RiskSets(Spans):
    times: Array  # (size,) the event times
    strata: Array  # (size,) and the stratum of each
    events: Array  # the rows that end in an event
    event_times: Array  # and the number of the time at which each does

    @classmethod
    def of(cls, exit: Array, status: Array, entry: Array | None, strata: Array | None) -> Self:
        n = len(exit)
        order, times = sorted_times(exit if entry is None else np.concatenate([exit, entry]))
        labels = np.zeros(len(times), dtype=np.uint8)
        if strata is not None:
            # NumPy sorts small integers in linear time.
            labels = strata.astype(np.min_scalar_type(strata.max()))[order % n]
            again = np.argsort(labels, kind="stable")
            order, times, labels = order[again], times[again], labels[again]
        opens, ends_in_event = np.ones(len(times), dtype=bool), np.zeros(len(times), dtype=bool)
        opens[1:] = (times[1:] != times[:-1]) | (labels[1:] != labels[:-1])
        ends_in_event[:n] = status
        opens[opens] = np.logical_or.reduceat(ends_in_event[order], np.flatnonzero(opens))
        passed = np.empty(len(times), dtype=np.intp)
        passed[order] = np.cumsum(opens)
        times, labels = times[opens], labels[opens].astype(np.intp)
        start, stop, events = passed[n:], passed[:n], np.flatnonzero(ends_in_event)
        if entry is not None:  # rounding may have tied an entry with its own event
            start[events] = np.minimum(start[events], stop[events] - 1)
        elif strata is None:
            start = np.broadcast_to(np.intp(0), n)
        else:
            sizes = np.bincount(labels, minlength=strata.max() + 1)
            start = (np.cumsum(sizes) - sizes)[strata]
        if entry is not None or strata is not None:
            start, stop = start * (start < stop), stop * (start < stop)
        return cls(start, stop, len(times), times, labels, events, stop[events] - 1)


def sorted_times(times: Array) -> tuple[Array, Array]:
    """The order of the times, and the times in that order with near ties made exact."""
    order = np.argsort(times)
    times = times.take(order)
    gaps = times[1:] - times[:-1]
    distinct = np.append(True, gaps > 0)
    usual = np.abs(times).sum(where=distinct) / np.count_nonzero(distinct)
    # Each run of near ties takes its first time.
    times[1:][gaps <= TIME_ROUNDING * usual] = -np.inf
    return order, np.maximum.accumulate(times, out=times)
