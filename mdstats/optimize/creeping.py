"""Follow a start that ran out of steps along its valley, by leaps.

Parts of the curve that share a variable can grow without end and cancel: a real and an imaginary
axis, or an axis and a covariate. No coordinates reach that limit, and the valley that leads to it
bends too much for Newton's steps. But what is left of the loss falls as the inverse of the parts'
size. So each leap carries on the way that the last one went, and Newton's method only brings it
back to the valley's floor.
"""

from dataclasses import replace

import numpy as np

from mdstats.least_squares import cross
from mdstats.optimize.minima import Minimum, carried_on, descend, ranked
from mdstats.optimize.multistart import model_systems
from mdstats.optimize.newton import CLEAR_OF_WALL, NEAR_WALL
from mdstats.optimize.starts import fresh_starts
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import root

STEPS = 20  # in a spell of Newton's method
_MOST_SPELLS, _MOST_LEAPS = 4, 25
_LEFT, _MANY_ROWS = 5e-3, 5000  # AIC points that may be left, on up to so many rows
_SHORTEST, _LONGEST = 0.01, 1.0  # of a leap, as a share of the largest coordinate
# Coordinates: of a limit, of one even if Newton's method is content, and where rounding takes over.
_LARGE, _FAR, _LARGEST = 10.0, 300.0, 1e4
_BLUNT = 1e-3  # a softness
_OVERLAP = 1e-3  # an eigenvalue of whitened columns' correlations


def followed(data: WhitenedData, best: Minimum) -> Minimum:
    """To where it is clear how little is left to gain."""
    best = _along_valley(data, best)
    if best.lowest < NEAR_WALL and not best.cancelling and _at_rest(data, best).cancelling:
        # So far out, a kink's curvature hides the valley's slope, which rounding it off shows.
        blunted = carried_on(data, best, sharp=False, steady=_BLUNT, iterations=STEPS)
        end = _along_valley(data, replace(blunted, converged=False))
        best = end if _gain(data, best, end) > _LEFT else best
    return best


def _along_valley(data: WhitenedData, best: Minimum) -> Minimum:
    leapt = best.cancelling  # on a miniature
    if not (leapt or best.converged) and data.separating_loss < best.loss < np.inf:
        best = _in_other_systems(data, best)
    for _ in range(_MOST_SPELLS):
        if best.converged or not data.separating_loss < best.loss < np.inf:
            break
        end = carried_on(data, best, sharp=False, iterations=STEPS if leapt else 2 * STEPS)
        if (gained := _gain(data, best, end)) < -_LEFT:
            end, gained = best, 0.0
        if leapt and gained <= _LEFT:
            return _at_rest(data, end)
        best, leapt = _leaps(data, best, end), leapt or not end.converged
    return _at_rest(data, best) if leapt and best.converged else best


def _in_other_systems(data: WhitenedData, best: Minimum) -> Minimum:
    """A valley that bends in one system of coordinates may be straight in another."""
    structure, ends = best.structure, [best]
    source, rng = root.lowered(data.form, best.coefs, root.PARABOLIC), np.random.default_rng(0)
    unrestrained = structure.bend_range is None and best.held is None
    for system in model_systems(structure) if unrestrained else ():
        # A sharpness above 1 only repeats the lower roots, and never reaches the parabola.
        if system is not best.system or (system.raised and abs(best.theta[0]) > 1):
            theta = fresh_starts(structure, data, system, source[None], rng, gently=True)
            ends += descend(structure, data, system, theta, best=best.loss, iterations=3 * STEPS)
    return ranked(ends, data)[0]


def _at_rest(data: WhitenedData, best: Minimum) -> Minimum:
    far = _size(best) > (_FAR if best.converged else _LARGE)
    return replace(best, converged=True, cancelling=far and _parts_overlap(data, best))


def _leaps(data: WhitenedData, last: Minimum, best: Minimum) -> Minimum:
    way, share = best.theta - last.theta, _LONGEST
    at_kink = best.lowest < CLEAR_OF_WALL and data.n_rows <= _MANY_ROWS
    steps = 3 * STEPS if at_kink else STEPS  # softness takes many to shrink
    for _ in range(_MOST_LEAPS * bool(way.any())):
        ended = best.converged or best.loss < data.separating_loss
        if ended or share < _SHORTEST or _size(best) > _LARGEST:
            break
        theta = best.theta + way * (share * _size(best) / np.abs(way).max())
        end = carried_on(
            data, replace(best, theta=theta, lowest=np.inf), best=best.loss, iterations=steps
        )
        if (gained := _gain(data, best, end)) <= 0:
            share /= 4
            continue
        way, best = end.theta - best.theta, end
        if gained <= _LEFT * share:
            break
        share = min(2 * share, _LONGEST)
    return best


def _size(minimum: Minimum) -> float:
    return float(np.abs(minimum.theta).max())


def _gain(data: WhitenedData, old: Minimum, new: Minimum) -> float:
    """In AIC points, of no more than ``_MANY_ROWS``."""
    if not (0 < new.loss < np.inf and new.in_model):
        return -np.inf
    return float(min(data.n_observations, _MANY_ROWS) * np.log(old.loss / new.loss))


def _parts_overlap(data: WhitenedData, best: Minimum) -> bool:
    """Whether the real axes, the imaginary axes and the covariates share any direction."""
    structure, gram = best.structure, cross(data.columns, None) / data.n_rows
    real, inside = sum(structure.widths[: structure.groups[0].size]), sum(structure.widths)
    parts = [gram[own, own] for own in (slice(real), slice(real, inside), slice(inside, None))]
    *each, together = (int((np.linalg.eigvalsh(part) > _OVERLAP).sum()) for part in (*parts, gram))
    return sum(each) > together
