"""Figures, as methods of the results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mdstats import plots
from mdstats.results.estimates import Estimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class FiguresMethods(Estimates):
    def plot(
        self,
        var: str,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        residuals: bool = False,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw the adjusted curve in ``var`` with its band, the data and the turning point.

        Parameters
        ----------
        var : str
        by : str, optional
            A variable to draw one curve per group of.
        at : dict, optional
            Values of other variables; the rest are at their means.
        residuals : bool
            Whether to join each point to the curve.
        alpha : float
        ax : Axes, optional
        """
        return plots.curve(self._fit, var, by, at, residuals, alpha, ax)

    def plot_contour(
        self, x: str, y: str, *, at: Mapping[str, Any] | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw the mean over two variables, shading where it is undefined."""
        return plots.contour(self._fit, x, y, at, ax)

    def plot_diagnostics(self, ax: Any = None) -> Figure:
        """Draw four residual plots, on four ``ax`` if given; a single one gets the first plot."""
        return plots.diagnostics(self._fit, ax)

    def plot_profile(
        self, name: str | None = None, *, alpha: float = 0.05, ax: Any = None
    ) -> Figure:
        """Draw the profile likelihood of one parameter, or of all that have one."""
        return plots.profile(self._fit, name, alpha, ax)

    def plot_profile_corr(
        self, values: Sequence[float] | None = None, *, ax: Axes | None = None
    ) -> Figure:
        """Draw `profile_corr`."""
        return plots.correlation(self._fit, values, ax)
