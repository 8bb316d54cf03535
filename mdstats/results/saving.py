"""Saving and copying, as methods of the results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from io import BytesIO
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults

from mdstats import plots, storage
from mdstats._typing import Array
from mdstats.fit.covariance import critical_value, read_error_model, two_sided
from mdstats.fit.fitted import Fit
from mdstats.inference import (
    bootstrap,
    correlation,
    effects,
    geometry,
    hypothesis,
    influence,
    nested,
    pairwise,
    prediction,
    profile,
    shape,
    terms,
    turning,
)
from mdstats.inference.curve import Curve
from mdstats.inference.summary_statistics import SummaryStatistics, summary_statistics
from mdstats.report import equation, notes, summary

from typing import Self
from mdstats.results.estimates import Estimates
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class SavingMethods(Estimates):
    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Write the fit to a file that `mdstats.load` reads.

        With ``remove_data`` the file holds none of the rows. A failed save changes nothing.
        """
        storage.save(
            self._fit.without_data() if remove_data else self._fit, self._statistics, fname
        )

    @classmethod
    def load(cls, fname: Any) -> Self:
        """The same as `mdstats.load`."""
        return import_module("mdstats").load(fname)

    def remove_data(self) -> None:
        """Drop the rows, keeping the summary, tests of parameters and prediction."""
        self._statistics, self._fit = self._statistics, self._fit.without_data()
        self.model = self.model._from_bound(self._fit.model)

    def __reduce__(self) -> tuple[Any, ...]:
        file = BytesIO()
        self.save(file)
        return import_module("mdstats").load, (file.getvalue(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A Fit never changes, so copies can share it.
        model = self.model._from_bound(self._fit.model)
        return type(self)(model, self._fit, vars(self).get("_statistics"))
