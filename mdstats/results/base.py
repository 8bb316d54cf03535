"""What every topic of the results reads."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from mdstats.fit.fitted import Fit
from mdstats.inference.coefficients import Coefficients
from mdstats.inference.summary_statistics import SummaryStatistics, summary_statistics

if TYPE_CHECKING:
    # statsmodels has no types, and a base class of unknown type would pass any misspelt name.
    LikelihoodModelResults = object
else:
    from statsmodels.base.model import LikelihoodModelResults


@lru_cache(maxsize=64)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Making one of text is a few percent of a small fit, which studies repeat."""
    return pd.Index(names)


class Results(LikelihoodModelResults):
    def __init__(self, model: Any, fit: Fit, known: SummaryStatistics | None = None) -> None:
        self.model, self._fit, self._coefficients = model, fit, Coefficients(fit)
        if known is not None:
            self._statistics = known

    def initialize(self, model: Any, params: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "results are fixed once made; score other parameters with the model"
        )

    @property
    def _results(self) -> Self:
        """statsmodels' MICE expects a wrapper, and looks inside it."""
        return self

    @cached_property
    def _statistics(self) -> SummaryStatistics:
        return summary_statistics(self._fit)

    @property
    def _size(self) -> float:
        return self._fit.model.size

    @cached_property
    def _names(self) -> pd.Index:
        return _index(tuple(self._fit.model.names)).copy()

    def _by_parameter(self, values: Any) -> pd.Series:
        return pd.Series(values, self._names, copy=True)

    def _require(self, applies: bool, name: str, instead: str) -> Fit:
        """An AttributeError, since statsmodels' tables look for what a fit may not have."""
        if not applies:
            kind = self._fit.model.family_kind
            raise AttributeError(
                f"a {kind.name} model with the {kind.link} link has no {name}; use {instead}"
            )
        return self._fit
