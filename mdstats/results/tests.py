"""Tests, the bootstrap and influence, as methods of the results."""

from __future__ import annotations

from typing import Any, Self

from mdstats.fit.covariance import read_error_model
from mdstats.progress import may_be_slow
from mdstats.results.estimates import Estimates
lazy from mdstats.inference import bootstrap, hypothesis, influence, nested, pairwise, terms


class TestsMethods(Estimates):
    @may_be_slow
    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **cov_kwds: Any
    ) -> Self:
        """The same fit with another covariance type; see `MDVLM.fit`."""
        if use_t is None and self._fit.model.least_squares and cov_type.lower() != "survey":
            use_t = self.use_t
        errors = read_error_model(self._fit.model, cov_type, cov_kwds, use_t)
        return type(self)(self.model, self._fit.with_errors(errors))

    def t_test(self, r_matrix: Any, cov_p: Any = None, use_t: bool | None = None) -> Any:
        """Test linear hypotheses one by one, such as ``"real1.x1 = 1"``."""
        return hypothesis.t_test(self._fit, r_matrix, cov_p, use_t)

    def wald_test(
        self, r_matrix: Any, cov_p: Any = None, *, use_f: bool | None = None, scalar: bool = True
    ) -> Any:
        """Test linear hypotheses jointly. The statistic is a scalar, whatever ``scalar`` says."""
        return hypothesis.wald_test(self._fit, r_matrix, cov_p, use_f)

    def f_test(self, r_matrix: Any, cov_p: Any = None) -> Any:
        """`wald_test`, referred to the F distribution."""
        return self.wald_test(r_matrix, cov_p, use_f=True)

    @may_be_slow
    def wald_test_terms(self, skip_single: bool = False, *, scalar: bool = True) -> terms.TermTests:
        """Joint tests of each term and each axis, in ``.table``.

        A hypothesis that leaves other parameters undefined, such as an axis with no slopes, gets
        a score test, which keeps its size where a Wald test does not. With axes and no named
        ``cov_type``, every term gets one, with robust errors.
        """
        return terms.term_tests(self._fit, skip_single)

    def t_test_pairwise(self, term_name: str, method: str = "hs", alpha: float = 0.05) -> Any:
        """Compare a factor's levels in pairs, in ``.result_frame``, with adjusted p-values."""
        return pairwise.pairwise_tests(self, self._fit, term_name, method, alpha)

    @may_be_slow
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

    @may_be_slow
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

    def bootstrap(
        self,
        nrep: int = 2000,
        method: str | None = None,
        *,
        groups: Any = None,
        seed: Any = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> bootstrap.Bootstrap:
        """Refit the model to resampled data.

        Parameters
        ----------
        nrep : int
        method : {"rows", "cluster", "wild"}, optional
            By default, clusters if the fit or ``groups`` has them, else rows. A survey's PSUs are
            drawn within their strata. "wild" is for least squares.
        groups : str or array_like, optional
            Clusters to keep together; by default, those of the fit's covariance.
        seed : int or Generator
            The same seed gives the same replicates, whatever ``n_jobs`` is.
        n_jobs : int, optional
            Passed to joblib, whose active backend runs the replicates.
        progress : bool
            Whether to show a progress bar once the run has taken two seconds.
        """
        return bootstrap.bootstrap(self._fit, nrep, method, groups, seed, n_jobs, progress)

    def get_influence(self) -> influence.Influence:
        """Leverage, studentised residuals and Cook's distance."""
        return influence.influence(self._fit)
