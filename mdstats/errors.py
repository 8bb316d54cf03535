"""The errors raised for bad input. Each message names the term or column, and the remedy."""

from patsy import PatsyError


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
