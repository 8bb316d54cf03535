"""Tests against a smaller model, as methods of the results."""

from typing import Any

from mdstats.inference import nested
from mdstats.results.estimates import Estimates


class ComparisonMethods(Estimates):
    def compare_lr_test(
        self,
        restricted: Any,
        *,
        bootstrap: int | None = None,
        seed: Any = 0,
        n_jobs: int | None = None,
    ) -> nested.NestedTest:
        """The likelihood-ratio test of a nested model: statistic, p-value, degrees of freedom.

        With robust errors or a survey design the p-value is Rao and Scott's, and under a survey
        the statistic is divided by the mean design effect. If the smaller model lacks a whole axis,
        the test is robust unless the fit names a ``cov_type``.

        Parameters
        ----------
        restricted : results
            A smaller fit to the same rows, with the same family and link, from mdstats or
            statsmodels.
        bootstrap : int, optional
            Replicates for a bootstrap p-value, or 0 for the uncorrected chi-squared one.
        seed, n_jobs
            As in `bootstrap`.
        """
        return nested.nested_test(self._fit, restricted, "LR", bootstrap, seed, n_jobs)

    def compare_f_test(
        self,
        restricted: Any,
        *,
        bootstrap: int | None = None,
        seed: Any = 0,
        n_jobs: int | None = None,
    ) -> nested.NestedTest:
        """The F test of a nested model, with the arguments of `compare_lr_test`."""
        return nested.nested_test(self._fit, restricted, "F", bootstrap, seed, n_jobs)
