"""Turning points and shape, as methods of the results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mdstats._typing import At
from mdstats.progress import may_be_slow
from mdstats.results.estimates import Estimates
lazy from mdstats.inference import group_turns, nonlinearity, shape, terms, turning
lazy from mdstats.inference.joint_optimum import joint_optimum
lazy from mdstats.report.findings import AssociationTest


class ShapeMethods(Estimates):
    @may_be_slow
    def turning_point(
        self,
        var: str | Sequence[str],
        at: At = None,
        alpha: float = 0.05,
        *,
        method: str | None = None,
        by: str | None = None,
    ) -> Any:
        """Where the curve in ``var`` turns, with an interval and the verdict of `shape_test`.

        Parameters
        ----------
        var : str or list of str
            One variable gives a `TurningPoint`. Several give their joint summit or floor.
        at : dict
            Sets other variables, as in ``{"sex": "F"}``; the rest are averaged. A level names a
            group, whose rows alone give the verdict and the default interval.
        method : {None, "model"}
            The default interval holds for any U or inverted U. "model" assumes the fitted form.
        by : str
            Gives `GroupTurns`: each group's turn, and tests that the curves and turns differ.
        """
        names = [var] if isinstance(var, str) else list(var)
        if len(names) != 1:
            if by is not None or method not in (None, "model"):
                raise ValueError(
                    "a joint optimum always assumes the model's form, and is for one group at a "
                    'time; leave out by= and method=, and name a group as in at={"sex": "F"}'
                )
            return joint_optimum(self._fit, names, at, alpha)
        if by is not None:
            return group_turns.turning_points_by(self._fit, names[0], by, at, alpha, method)
        return turning.turning_point(self._fit, names[0], at, alpha, method)

    @may_be_slow
    def shape_test(
        self,
        var: str,
        alpha: float = 0.05,
        *,
        at: At = None,
        by: str | None = None,
    ) -> Any:
        """Whether the data are U-shaped in ``var``, judged by two separate straight lines.

        Gives a `ShapeTest`. With ``at={"sex": "F"}`` it uses that group's rows, and with
        ``by="sex"`` it gives a dict of one test a group.
        """
        if by is not None:
            return group_turns.shape_tests_by(self._fit, var, by, alpha, at)
        return shape.shape_test(self._fit, var, alpha, at)

    @may_be_slow
    def association_test(self, var: str) -> AssociationTest:
        """The "P for association", as ``.pvalue``: a test of every term that reads ``var``."""
        return AssociationTest(*terms.association_test(self._fit, var))

    @may_be_slow
    def nonlinearity_test(self, var: str) -> nonlinearity.NonlinearityTest:
        """The "P for non-linearity": a test that the predictor is a straight line in ``var``.

        The line is tested against the model's own spline or polynomial if it has one and no axes,
        and otherwise against a natural cubic spline with four knots.
        """
        return nonlinearity.nonlinearity_test(self._fit, var)
