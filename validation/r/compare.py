"""How far two answers are apart, and how far they may be."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from validation.r.answers import COVARIANCES, Answer

# Sums of squares this close are equal but for rounding. An exact fit's is all rounding.
_SSR_RELATIVE_ROUNDING, _SSR_OF_EXACT_FIT = 1e-12, 1e-20
# Where an optimiser stalls depends on the machine's arithmetic.
_STALL_TOLERANCE = 1e-3


class Difference(NamedTuple):
    quantity: str
    size: float
    tolerance: float


def relative(found: Any, expected: Any, scale: Any = None) -> float:
    return float(np.max(np.abs(np.subtract(found, expected) / (scale or expected))))


def _share_of_width(found: Any, expected: Any) -> float:
    """A limit may lie near 0, so it is measured against its interval."""
    return float(np.max(np.abs(np.subtract(found, expected) / np.diff(expected))))


def _ssr_excess(found: float, expected: float) -> float:
    return 0.0 if found <= _SSR_OF_EXACT_FIT else float(np.maximum(found / expected - 1, 0))


def _estimates(found: Answer, expected: Answer) -> Iterator[Difference]:
    for key, label in (("params", "`nls` or `lm`"), ("optim_params", "`optim`")):
        if key in expected:
            # Some of an exact fit's parameters are 0, and have no relative error of their own.
            scale = np.abs(expected[key]).max() if "exact" in expected else None
            size = relative(found[key], expected[key], scale)
            yield Difference(f"Estimates, {label}", size, 1e-5)


def _inference(found: Answer, expected: Answer) -> Iterator[Difference]:
    for key, label in (("llf", "Log-likelihood"), ("aic", "AIC"), ("bic", "BIC")):
        yield Difference(label, relative(found[key], expected[key]), 1e-7)
    for name in COVARIANCES:
        size = relative(found["errors"][name], expected["errors"][name])
        yield Difference(f"Standard errors, {name}", size, 1e-4 if name == "Hessian" else 1e-5)


def _intervals(found: Answer, expected: Answer) -> Iterator[Difference]:
    if "profile" in expected:
        size = _share_of_width(found["profile"], expected["profile"])
        yield Difference("Profile limits", size, 1e-4)
    if "turning_point" in expected:
        turn, their_turn = found["turning_point"], expected["turning_point"]
        yield Difference("Turning point", relative(turn["estimate"], their_turn["estimate"]), 1e-5)
        size = _share_of_width(turn["limits"], their_turn["limits"])
        yield Difference("Turning point's limits", size, 1e-4)


def _converged(found: Answer, expected: Answer) -> Iterator[Difference]:
    yield from _estimates(found, expected)
    if "llf" in expected:
        yield from _inference(found, expected)
    yield from _intervals(found, expected)


def differences(ours: Answer, theirs: Answer) -> list[Difference]:
    excess = _ssr_excess(ours["ssr"], theirs["ssr"])
    never_worse = Difference("Sum of squares above R's", excess, _SSR_RELATIVE_ROUNDING)
    return [never_worse, *_converged(ours, theirs)]


def _stalls(fresh: Answer, committed: Answer) -> Iterator[Difference]:
    for key in ("ssr", "default_optim_ssr"):
        if key in committed:
            low, high = np.sort([fresh[key], committed[key]])
            yield Difference(key, _ssr_excess(high, low), _STALL_TOLERANCE)


def faults(found: list[Difference]) -> list[str]:
    """Those out of tolerance, NaN included."""
    return [
        f"{quantity}: off by {size:.2g}, more than {tolerance:g}"
        for quantity, size, tolerance in found
        if not size <= tolerance
    ]


def changes(fresh: Answer, committed: Answer) -> list[str]:
    """How a new run of R departs from the committed one."""
    if fresh.keys() != committed.keys() or fresh["names"] != committed["names"]:
        return ["R gives other quantities or parameters than it did"]
    return faults([*_stalls(fresh, committed), *_converged(fresh, committed)])
