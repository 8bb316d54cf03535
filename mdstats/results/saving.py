"""Saving and copying, as methods of the results."""

from copy import copy
from importlib import import_module
from io import BytesIO
from typing import Any, Self

from mdstats.results.estimates import Estimates
lazy from mdstats import storage


class SavingMethods(Estimates):
    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Write the fit to a file that `mdstats.load` reads.

        With ``remove_data`` the file holds none of the rows. A failed save changes nothing.
        """
        saved = self
        if remove_data:
            saved = copy(self)
            saved.remove_data()
        storage.save(saved._coefficients, vars(saved).get("_statistics"), fname)

    @classmethod
    def load(cls, fname: Any, trust: bool = False) -> Self:
        """The same as `mdstats.load`."""
        return import_module("mdstats").load(fname, trust)

    def remove_data(self) -> None:
        """Drop the rows, keeping the summary, tests of parameters and prediction."""
        statistics, coefficients = self._statistics, storage.without_rows(self._coefficients)
        model = self.model._from_bound(coefficients.fit.model)
        vars(self).clear()  # whatever else has been worked out may hold rows
        vars(self).update(vars(model._results(coefficients.fit, statistics)))
        self._coefficients = coefficients

    def __reduce__(self) -> tuple[Any, ...]:
        file = BytesIO()
        self.save(file)
        return import_module("mdstats").load, (file.getvalue(), self._fit.model.encoder.trusted)

    def __copy__(self) -> Self:
        # A Fit never changes, so copies can share it.
        model = self.model._from_bound(self._fit.model)
        twin: Self = model._results(self._fit, vars(self).get("_statistics"))
        twin._coefficients = self._coefficients
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy(self)
