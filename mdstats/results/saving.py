"""Saving and copying, as methods of the results."""

from __future__ import annotations

from importlib import import_module
from io import BytesIO
from typing import TYPE_CHECKING, Any, Self

from mdstats import storage
from mdstats.results.estimates import Estimates

if TYPE_CHECKING:
    pass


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
        self._coefficients = self._coefficients.without_data(self._fit)
        self.model = self.model._from_bound(self._fit.model)

    def __reduce__(self) -> tuple[Any, ...]:
        file = BytesIO()
        self.save(file)
        return import_module("mdstats").load, (file.getvalue(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A Fit never changes, so copies can share it.
        model = self.model._from_bound(self._fit.model)
        return type(self)(model, self._fit, vars(self).get("_statistics"))
