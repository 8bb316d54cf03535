"""Figures, as methods of the results."""

from collections.abc import Sequence
from typing import Any

from mdstats._typing import At, Axes, Figure
from mdstats.progress import may_be_slow
from mdstats.results.estimates import Estimates
lazy from mdstats.plots import contours, curves, profiles
lazy from mdstats.plots.residuals import diagnostics
lazy from mdstats.report.subject import single


class FiguresMethods(Estimates):
    @may_be_slow
    def plot(
        self,
        var: str,
        *,
        ref: Any = None,
        by: str | None = None,
        at: At = None,
        points: bool = False,
        residuals: bool = False,
        bins: int | None = None,
        xlim: tuple[float, float] | None = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw `curve` with its band and turn, binned estimates, and the variable's distribution.

        Parameters
        ----------
        var : str
        ref : value or "turn", optional
            Draw differences or ratios against this value, in place of means.
        by : str, optional
            A variable to draw one curve per group of.
        at : dict, optional
            Values of other variables; the rest are averaged.
        points : bool
            Whether to draw every row, as a partial residual, in place of the bins.
        residuals : bool
            Whether to draw every row and join it to the curve.
        bins : int, optional
            How many binned estimates each curve gets; 0 for none.
        xlim : pair of float, optional
            The range to draw. By default it leaves out a few rows that lie far from the rest.
        alpha : float
        ax : Axes, optional
        """
        fit = single(self._fit)
        return curves.picture(fit, var, ref, by, at, points, residuals, bins, xlim, alpha).draw(ax)

    def plot_contour(self, x: str, y: str, *, at: At = None, ax: Axes | None = None) -> Figure:
        """Draw the mean over two variables, shading where it is undefined."""
        return contours.contour(self._fit, x, y, at, ax)

    def plot_diagnostics(self, ax: Any = None) -> Figure:
        """Draw four residual plots that suit the family, on four ``ax``, or the first on one."""
        return diagnostics(self._fit, ax)

    def plot_profile(
        self, name: str | None = None, *, alpha: float = 0.05, ax: Any = None
    ) -> Figure:
        """Draw the profile likelihood of one parameter, or of all that have one."""
        return profiles.profile(self._fit, name, alpha, ax)

    def plot_profile_corr(
        self, values: Sequence[float] | None = None, *, ax: Axes | None = None
    ) -> Figure:
        """Draw `profile_corr`."""
        return profiles.correlation(self._fit, values, ax)
