"""The curves that a fit is hard to tell from: Vs, and turns that are sharper or rounder."""

from collections.abc import Sequence

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.families.base import Family
from mdstats.families.links import fixed_dispersion
from mdstats.fit.expansion import Expansion, Regressions
from mdstats.optimize import quantiles
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.hedged import Lookalikes
from mdstats.predictor.turn import Apex, has_apex

_NEARLY, _RULED_OUT = 4.0, 14.0  # a V's cost, in squared standard errors
_CLEAREST = 1e10  # a curve's signal, in the same, past which costs are lost to rounding
_MANY_ROWS, _TRIAL_ROWS = 100_000, 10_000  # what a small share rules out, all the rows do
_PLACES = np.linspace(0.05, 0.95, 19)  # shares of the rows, at which a V's vertex is tried
_SKETCH = np.linspace(0.0025, 0.9975, 200)  # shares of the rows that stand for them all
_ROUNDINGS = np.append(0.0, np.geomspace(1e-6, 1e3, 46))  # of the mean square distance to a vertex
# In standard errors: other Vs' vertices from the best one's, and other roundings from the fit's.
_ASIDE, _ALONG = 1.3, np.array([-1.2, 1.2, 2.5, 5.0])
_BLUR = 0.3  # of the farthest step aside, over which derivatives round off a corner
# Of its cost, that a V bears. Its vertex is a corner of the model, where the likelihood ratio runs
# above chi-squared.
_VEE_SHARE = 0.85
_MOST_WAYS = 2  # in which a vertex is moved aside; with more, few rows lie near it


@one_thread()
def find_lookalikes(
    own: Predictor, cov: Array, family: Family, columns: Sequence[Array]
) -> Lookalikes | None:
    """``None`` if the fit has no turn or the data rule out a V, so that Wald's limits hold."""
    can_round, many = own.basis.structure.groups[0].constant, len(family.outcome) >= _MANY_ROWS
    if not (has_apex(own) and (own.form.raised or can_round)) or own.unidentified.size:
        return None
    if many and _best_vee(_trial(own, cov, family, columns), 2) is None:
        return None
    around = Expansion(own, cov, family, columns)
    if (best := _best_vee(around)) is None:
        return None
    turn, (vertex, vee, elsewhere) = around.turn, best
    if not 0 < (signal := vee.signal / around.dispersion) < _CLEAREST:
        return None
    vees, rounded, gradient = _vertices(around, vertex, vee), np.zeros(0), np.zeros(len(cov))
    if can_round:
        squares = quantiles(turn.squares(turn.scores, vertex), _SKETCH, family.counts)
        rounded, gradient = _roundings(turn, squares, signal), turn.rounding_gradient()
        gradient /= np.sqrt(gradient @ around.expected @ gradient) or 1.0
    blur = _BLUR**2 * turn.squares(vees.T, vertex).max()
    elsewhere = elsewhere[((elsewhere < vees.min()) | (elsewhere > vees.max())).any(axis=1)]
    vees = np.vstack([elsewhere, vees])
    roundings = np.append(np.zeros(len(vees)), rounded)[:, None]
    roots = turn.roots(np.vstack([vees, np.tile(vertex, (len(rounded), 1))]))
    roots = roots._replace(roundings=roundings, lifts=np.maximum(blur - roundings, 0.0))
    roots.moves[: len(elsewhere)] = 0.0  # so far from the best, a step would leave the model
    found = around.regress(roots)
    found.costs[: len(vees)] *= _VEE_SHARE
    return Lookalikes(roots, *found[:4], around.expected, gradient, not turn.rounding)


def _trial(own: Predictor, cov: Array, family: Family, columns: Sequence[Array]) -> Expansion:
    n_rows = len(family.outcome)
    chosen = np.random.default_rng(0).integers(n_rows, size=_TRIAL_ROWS)
    some = family.take(chosen), [block[:, chosen] for block in columns]
    trial = Expansion(own, cov * n_rows / _TRIAL_ROWS, *some)
    if fixed_dispersion(family.kind):
        # Rows drawn from small strata, or with few events, hold less than their share.
        trial.dispersion = np.fmax(trial.dispersion, 1.0)
    return trial


def _best_vee(around: Expansion, leeway: float = 1) -> tuple[Array, Regressions, Array] | None:
    """Its vertex, its regression, and other vertices that fit nearly as well, as many do in weak
    data. ``None`` if the data rule it out."""
    turn = around.turn
    scores, structure = turn.scores, turn.source.basis.structure
    among_rows = ((scores.min(axis=1) < turn.vertex) & (turn.vertex < scores.max(axis=1))).all()
    if not (among_rows or (structure.can_cross and structure.raised)):
        return None
    vertices, elsewhere = turn.vertex[None][: int(among_rows)], turn.vertex[None][:0]
    if structure.can_cross and not (among_rows and scores.size >= _MANY_ROWS):
        # A V fits best some way from a rounded turn if the rows are skewed or the curve lopsided.
        vertices = np.vstack([vertices, _places(around, scores[0])[:, None]])
        vees = turn.roots(vertices)
        costs = around.regress(vees._replace(moves=vees.moves[:, :0])).costs
        if not turn.source.form.free.size:  # or each would bring a direction for every slope
            elsewhere = vertices[costs < _NEARLY * around.dispersion]
        vertices = vertices[[costs.argmin()]]
    found = around.regress(turn.roots(vertices))
    limit = leeway * _RULED_OUT * around.dispersion
    cost = min(found.costs[0], found.signal)  # a flat line is a V too
    return (vertices[0], found, elsewhere) if cost < limit < np.inf else None


def _places(around: Expansion, score: Array) -> Array:
    # From both ends, so that negating the column changes nothing.
    low, high = (way * quantiles(way * score, _PLACES, around.family.counts) for way in (1, -1))
    middles = (low + high[::-1]) / 2
    return np.unique(middles)


def _vertices(around: Expansion, best: Array, vee: Regressions) -> Array:
    """The best V's, and one on each side of it in the ways in which it is least sure."""
    moves = around.turn.vertex_moves(best)
    errors = vee.curves[0, :, -1 - len(moves) : -1] @ moves / (vee.slopes[0] or np.inf)
    _, sizes, ways = np.linalg.svd(errors * np.sqrt(around.dispersion), full_matrices=False)
    steps = _ASIDE * (sizes[:, None] * ways)[:_MOST_WAYS]
    ends = np.array([_places(around, score)[[0, -1]] for score in around.turn.scores])
    low, high = np.minimum(ends[:, 0], best), np.maximum(ends[:, 1], best)
    others = np.clip(best + np.vstack([steps, -steps]), low, high)
    return np.vstack([best, others[(others != best).any(axis=1)]])


def _roundings(turn: Apex, squares: Array, signal: float) -> Array:
    """Spaced by how far apart their curves are, at these ``squares`` of distances to the vertex."""
    if np.isclose(squares[0], squares[-1]):
        return np.zeros(0)
    trials = _ROUNDINGS * squares.mean()
    heights = np.sqrt(trials[:, None] + squares)
    if turn.source.form.raised:
        heights -= heights.mean(axis=1, keepdims=True)
    heights /= np.linalg.norm(heights, axis=1, keepdims=True)
    path = np.append(0.0, np.linalg.norm(np.diff(heights, axis=0), axis=1).cumsum() * signal**0.5)
    places = np.unique(np.clip(np.interp(turn.rounding, trials, path) + _ALONG, 0, path[-1]))
    places = places[places > 0]
    return np.interp(places, path, trials)
