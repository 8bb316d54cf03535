"""Checks an outcome against its family, and joins the two."""

from collections.abc import Mapping

import numpy as np

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.families.base import Family, FamilyKind, WeightKind
from mdstats.families.cox import Cox
from mdstats.families.gaussian import GAUSSIAN, Gaussian
from mdstats.families.glm import Glm
from mdstats.families.risk_sets import TIME_ROUNDING

_FAMILY_OF_ROLE = {"failures": "binomial", "status": "cox", "entry": "cox", "strata": "cox"}


def make_family(
    kind: FamilyKind,
    outcome: Array,
    weights: Array | None,
    weight_kind: WeightKind,
    extras: Mapping[str, Array],
    names: Mapping[str, str],
) -> Family:
    """``extras`` may hold the offset, exposure, failures, status, entry and strata, by those roles.

    ``names`` says what messages call the "outcome" and each role. All values are finite.
    """
    called = {role: repr(names.get(role, role)) for role in ("outcome", *extras)}
    for role in extras:
        if _FAMILY_OF_ROLE.get(role, kind.name) != kind.name:
            raise DataError(
                f"{called[role]} gives {role}, which the {kind.name} family does not have: "
                f"leave it out, or fit a {_FAMILY_OF_ROLE[role]} model."
            )
    outcome = np.asarray(outcome, dtype=float)
    values = {role: np.asarray(column, dtype=float) for role, column in extras.items()}
    if weights is not None:
        weights = np.asarray(weights, dtype=float)
        weights = weights / weights.mean() if weight_kind == "sampling" else weights
    offset = values.get("offset")
    if "exposure" in values:
        if kind.link != "log":
            raise DataError(f"The exposure {called['exposure']} needs a log link: use offset=.")
        _refuse(
            values["exposure"] <= 0,
            called["exposure"],
            "is 0 or less",
            "an exposure must be positive, so drop those rows",
        )
        offset = np.log(values["exposure"]) + (0.0 if offset is None else offset)
    shared = (weights, weight_kind, offset)
    if kind == GAUSSIAN:
        return Gaussian(kind, outcome, *shared)
    if kind.name == "cox":
        _check_survival(outcome, values, called)
        strata = np.asarray(extras["strata"], dtype=np.intp) if "strata" in extras else None
        return Cox(kind, outcome, *shared, values.get("entry"), strata, status=values["status"])
    if kind.name == "binomial":
        shares, trials = _proportions(outcome, values.get("failures"), called)
        return Glm(kind, shares, *shared, trials)
    _check_amounts(kind, outcome, weights, called["outcome"])
    return Glm(kind, outcome, *shared)


def _refuse(bad: Array, name: str, fault: str, remedy: str) -> None:
    if count := np.count_nonzero(bad):
        raise DataError(f"{name} {fault} in {count:,} of {len(bad):,} rows: {remedy}.")


def _refuse_one_two(values: Array, name: str) -> None:
    if values.max() == 2 and np.isin(values, (1, 2)).all():
        raise DataError(
            f"{name} is coded 1/2: recode it as 1 for an event and 0 otherwise "
            "(subtract 1, if 2 is the event)."
        )


def _proportions(
    outcome: Array, failures: Array | None, called: Mapping[str, str]
) -> tuple[Array, Array | None]:
    name, trials = called["outcome"], None
    if failures is None:
        _refuse_one_two(outcome, name)
        remedy = "code it 0/1, or write counts as 'successes + failures ~ ...'"
        _refuse((outcome < 0) | (outcome > 1), name, "is outside 0 to 1", remedy)
    else:
        _refuse(outcome < 0, name, "is negative", "correct or drop those counts of successes")
        remedy = "failures are the trials less the successes, so correct or drop those rows"
        _refuse(failures < 0, called["failures"], "is negative", remedy)
        trials = outcome + failures
        _refuse(
            trials == 0, f"{name} + {called['failures']}", "is 0", "drop the rows with no trials"
        )
        outcome = outcome / trials
    if outcome.max() == 0 or outcome.min() == 1:
        raise DataError(
            f"{name} has {'only' if outcome.any() else 'no'} events in the fitted rows: a "
            "binomial model needs rows of both kinds, so check its coding and the rows left out."
        )
    return outcome, trials


def _check_amounts(kind: FamilyKind, outcome: Array, weights: Array | None, name: str) -> None:
    if kind.name == "gaussian":
        mean = np.average(outcome, weights=weights)
        if mean == 0 or (mean < 0 and kind.link != "inverse"):
            raise DataError(
                f"{name} has a mean of {mean:.3g}, which the {kind.link} link cannot give: "
                "use the identity link."
            )
    elif kind.name in ("gamma", "inversegaussian") or kind.options.get("var_power") == 2:
        remedy = f"the {kind.name} family needs positive values; 'poisson' and Tweedie's allow 0"
        _refuse(outcome <= 0, name, "is 0 or less", remedy)
    else:
        _refuse(outcome < 0, name, "is negative", "correct or drop them, or use family='gaussian'")
        if not outcome.any():
            raise DataError(
                f"{name} is 0 in every fitted row, so there are no events to fit: "
                "check the column and the rows left out."
            )


def _check_survival(exit: Array, values: Mapping[str, Array], called: Mapping[str, str]) -> None:
    name, remedy = called["outcome"], "measure times from an origin before them all, or drop them"
    _refuse(exit < 0, name, "is negative", remedy)
    if "entry" in values:
        _refuse(values["entry"] < 0, called["entry"], "is negative", remedy)
        remedy = "give both on one time scale, and drop the rows with no time at risk"
        instant = exit - values["entry"] <= TIME_ROUNDING * exit
        _refuse(instant, name, f"is not after the entry {called['entry']}", remedy)
    status = values["status"]
    _refuse_one_two(status, called["status"])
    remedy = "code it 1 for the event of interest, and 0 for censoring or any other event"
    _refuse((status != 0) & (status != 1), called["status"], "is neither 0 nor 1", remedy)
    if not status.any():
        raise DataError(f"{called['status']} has no events in the fitted rows: {remedy}.")
