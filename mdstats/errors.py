"""Errors for bad input, and warnings. Each message names the term or column, and the remedy."""

import inspect
import warnings

from patsy import PatsyError

_BETWEEN = ("mdstats", "contextlib", "functools")  # the package, and what wraps its functions


class FormulaError(PatsyError, ValueError):
    """A formula that cannot be used. Given a patsy ``Origin``, it puts a caret under the fault."""

    def __reduce__(self) -> tuple[type, tuple[str]]:
        # Worker processes send errors back by pickle, which patsy's origins refuse.
        return type(self), (str(self),)


class PredictionWarning(UserWarning):
    """Some rows have no prediction, and are NaN."""


class DataError(ValueError):
    """Data that cannot be used."""


class NegativeOutcomeError(DataError):
    """An outcome that needs an intercept outside the root."""


class TooFewRowsError(DataError):
    """A model with more parameters than rows."""


def warn(message: str, category: type[Warning]) -> None:
    """At the user's own line, however deep the call that found the cause."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _BETWEEN:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
