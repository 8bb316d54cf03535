"""Newton's method for a batch of starting points.

Step
    The exact Hessian is diagonalised, and the step is clipped to a trust box in its eigenvectors,
    using the absolute eigenvalues. A saddle is left along its most negative curvature.
Bend
    The loss is nearly quadratic in the entries of ``P``, so most of the model's error over a step
    is the coordinates' own curvature. That is known without the data, and is corrected for, which
    lets steps follow curved valleys and the curved wall ``f = 0``.
Softness
    A member that comes near ``f = 0`` gets a log barrier (or, where ``f`` cannot be negative and
    the wall is a kink, a lift of ``f``), which then shrinks by stages. Others never pay for it.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.objective import Local, Objective

NEAR_WALL = 1e-6  # an f below this, with the outcome's mean square 1, may belong on the wall
CLEAR_OF_WALL = 1e-2
_CLOSEST = 1e-8  # nearer than this, the barrier's curvature swamps the rest of the Hessian
_SOFTEST, _SOFTNESS_STEP = 1e-8, 0.05
_SHARP_BARRIER = 1e-4  # of the loss per row
_WALL_CURVATURE = 3.0  # per row: a curvature more negative than this comes from a root near 0
_TIE = 1e-3  # AIC points
_AT_KINK = 1e-7  # of the variance: what rounding lets Newton's method gain at a kink or the wall
_PATIENCE = 8
_LAST_STEP, _STUCK = 1e-3, 1e-12


class Ends(NamedTuple):
    theta: Array
    loss: Array  # infinite for a member that never had a valid point
    converged: Array
    lowest: Array
    hessian: Array
    pull: Array


@dataclass
class _Batch:
    """The members that are still running."""

    members: Array
    theta: Array
    free: Array
    radius: Array
    wary: Array  # has met the wall
    softness: Array
    softened: Array  # how often, since each time is gentler, so that none can go round in circles

    def select(self, kept: Array) -> _Batch:
        return _Batch(*(getattr(self, field.name)[kept] for field in fields(self)))


class _Step(NamedTuple):
    vectors: Array
    curvatures: Array
    lengths: Array  # along the eigenvectors
    size: Array  # the longest of those
    gain: Array  # predicted for this step
    remaining: Array  # predicted for the full step


def minimise(
    objective: Objective,
    theta: Array,
    *,
    held: Array | None = None,
    rivals: bool = False,
    best: float = np.inf,
    enough: float = -np.inf,
    floor: float = 0.0,
    precision: float = 1e-12,
    iterations: int = 200,
    sharp: bool | Array = False,
    steady: float = 0.0,
) -> Ends:
    """Minimise from each row of ``theta``, keeping the coordinates marked in ``held``.

    ``rivals`` share one loss: those that cannot catch up with the ``best`` so far are dropped, and
    all stop once one reaches ``enough``, or passes the ``floor`` on its way to 0. ``precision`` is
    the relative loss that may be left. A ``sharp`` start is at a kink or the wall already, and
    begins with little softness. A ``steady`` softness is kept as it is to the end.
    """
    count, n_rows = len(theta), objective.data.n_rows
    free = np.ones_like(theta) if held is None else np.broadcast_to(~held, theta.shape) * 1.0
    batch = _Batch(
        np.arange(count),
        theta,
        free,
        np.full(count, 0.5),
        np.zeros(count, bool),
        *np.zeros((2, count)),
    )
    batch.softness += _SOFTEST * sharp * (not objective.walled) + steady
    batch.wary |= (
        steady > 0
        and objective.walled
        and objective.lowest(objective.summed(theta)) < CLEAR_OF_WALL
    )
    local = objective(theta, batch.members, batch.softness)
    if objective.walled and np.any(sharp):
        batch.wary |= sharp
        batch.softness += _SHARP_BARRIER * sharp * np.nan_to_num(local.loss, posinf=0.0) / n_rows
        local = objective(theta, batch.members, batch.softness)
    found = Ends(
        theta.copy(),
        local.value.copy(),
        np.zeros(count, bool),
        local.lowest.copy(),
        local.hessian.copy(),
        local.pull.copy(),
    )
    for iteration in range(iterations + 1):
        step = _newton_step(local, batch, n_rows, held is not None)
        converged, softness = _progress(objective, local, batch, step.remaining, precision)
        if steady:
            converged, softness = step.remaining <= precision * local.loss, batch.softness
        done = converged | (batch.radius < _STUCK) | (local.value == np.inf)
        if rivals and iteration >= _PATIENCE:
            done |= _hopeless(objective, local, batch, step, best, iteration)
        if iteration == iterations or (floor and local.value.min() < floor):
            done[:] = True
        if done.any():
            _record(objective, found, batch, local, step, done, converged)
            if rivals and converged.any():
                best = min(best, float(local.loss[converged].min()))
            if done.all() or best <= enough:
                break
            kept = ~done
            batch, softness = batch.select(kept), softness[kept]
            local = Local(*(part[kept] for part in local))
            step = _Step(*(part[kept] for part in step))
        local = _advance(objective, batch, local, step, softness)
    return found


def _hopeless(
    objective: Objective, local: Local, batch: _Batch, step: _Step, best: float, iteration: int
) -> Array:
    """Who trails, or at best ties with a finished rival, even after a generous multiple of what
    Newton's method expects to gain."""
    n_rows = objective.data.n_rows
    real = (local.value < np.inf) & (objective.walled | (batch.softness <= _SOFTEST))
    lead = min(best, local.loss[real].min(initial=np.inf))
    hope = (3 + 300 / iteration) * step.remaining + n_rows * batch.softness
    slack = _TIE * lead / n_rows
    return np.asarray((local.loss - hope > lead + slack) | (local.loss - hope > best - slack))


def _rounding(loss: Array) -> Array:
    """The rounding error of a loss, from its sum and from means of about 1."""
    return np.asarray(1e-14 * loss + 1e-15 * np.sqrt(np.abs(loss)))


def _newton_step(local: Local, batch: _Batch, n_rows: int, masked: bool) -> _Step:
    hessian, gradient = local.hessian, local.gradient
    if masked:
        gradient = gradient * batch.free
        hessian = hessian * batch.free[:, :, None] * batch.free[:, None, :]
        hessian += np.eye(gradient.shape[1]) * (n_rows * (1.0 - batch.free))[:, None, :]
    values, vectors = np.linalg.eigh(hessian)
    slopes = (gradient[:, None, :] @ vectors)[:, 0]
    # There the loss is like a square root, and this takes it two thirds of the way to 0.
    values = np.where(values < -_WALL_CURVATURE * n_rows, -3 * values, values)
    curvatures = np.abs(values)
    largest = curvatures.max(axis=1, keepdims=True)
    curvatures += 1e-15 * largest + 1e-14 * n_rows
    lengths = -slopes / curvatures
    remaining = -0.5 * (lengths * slopes).sum(axis=1)
    if values[:, 0].min() < 0:
        # Beside a saddle the loss is like value * t^2 / 2 + n_rows * t^4 / 4.
        depth = np.maximum(-values[:, 0] - 1e-13 * largest[:, 0], 0.0) / n_rows
        escape = 0.25 * n_rows * depth * depth
        leave = escape > 3 * remaining
        lengths[:, 0] = np.where(leave, np.copysign(np.sqrt(depth), lengths[:, 0]), lengths[:, 0])
        remaining = np.maximum(remaining, escape)
    radius = batch.radius[:, None]
    lengths = np.minimum(np.maximum(lengths, -radius), radius)
    gain = -(lengths * (slopes + 0.5 * values * lengths)).sum(axis=1)
    return _Step(vectors, curvatures, lengths, np.abs(lengths).max(axis=1), gain, remaining)


def _progress(
    objective: Objective, local: Local, batch: _Batch, remaining: Array, precision: float
) -> tuple[Array, Array]:
    """Who has converged, and each member's softness for the next step."""
    softness, variance = batch.softness, 2 * local.loss / objective.data.n_rows
    tolerance = precision * local.loss + _rounding(local.loss) + 1e-29 * objective.data.n_rows
    # When rounding rejects every step, what counts is how little there was left to gain.
    finished = (batch.radius < _STUCK) & (remaining + softness <= 5e-5 * variance)
    inside = local.value < np.inf
    if not softness.any():
        return inside & (finished | (remaining <= tolerance)), softness
    if objective.walled:
        last = (softness <= 0.1 * _SOFTEST * variance + 1e-14) | (local.lowest <= _CLOSEST)
        settled = remaining <= softness
    else:
        last = softness <= _SOFTEST
        settled = remaining <= 0.3 * np.sqrt(softness) * variance
    settled &= ~last
    harder = np.maximum(softness * _SOFTNESS_STEP, _SOFTEST * (not objective.walled))
    harder[local.lowest > CLEAR_OF_WALL + 10 * softness] = 0.0
    finished |= last & (
        remaining <= tolerance + 1e-3 * softness + _AT_KINK * variance * (softness > 0)
    )
    return inside & finished, np.where(settled, harder, softness)


def _record(
    objective: Objective,
    found: Ends,
    batch: _Batch,
    local: Local,
    step: _Step,
    done: Array,
    converged: Array,
) -> None:
    # The last step is too small to need checking, except against the wall.
    take = converged & (local.lowest > NEAR_WALL) & (step.size < _LAST_STEP)
    theta = batch.theta + (step.vectors @ step.lengths[:, :, None])[:, :, 0] * take[:, None]
    if objective.walled and (take & (local.lowest < CLEAR_OF_WALL)).any():
        take &= objective.lowest(objective.summed(theta), batch.members) > 0
        theta = np.where(take[:, None], theta, batch.theta)
    loss = np.where(local.value == np.inf, np.inf, local.loss)
    loss = np.maximum(loss - step.gain * take * (batch.softness == 0), 0.0)
    members = batch.members[done]
    values = (theta, loss, converged, local.lowest, local.hessian, local.pull)
    for stored, value in zip(found, values, strict=True):
        stored[members] = value[done]
    lifted = done & (batch.softness > _SOFTEST) & (not objective.walled)
    if lifted.any():
        # A lifted loss is not the model's, and must not be ranked as if it were.
        members, least = batch.members[lifted], np.full(lifted.sum(), _SOFTEST)
        found.loss[members] = objective(batch.theta[lifted], members, least).loss


def _bent(objective: Objective, batch: _Batch, local: Local, step: _Step, lengths: Array) -> Array:
    """The end of a step, corrected for the gradient that the coordinates' curvature adds."""
    theta = batch.theta + (step.vectors @ lengths[:, :, None])[:, :, 0] * batch.free
    limit = 0.5 * np.abs(lengths).max(axis=1, keepdims=True)
    bends = 2 if objective.restricted or batch.wary.any() else int(limit.max() > 1e-3)
    if bends:
        straight = theta
        aim = local.summed + (local.jacobian @ (theta - batch.theta)[:, :, None])[:, :, 0]
        response = step.vectors.swapaxes(1, 2) @ local.stiffness / step.curvatures[:, :, None]
        for _ in range(bends):
            drift = (local.jacobian @ (theta - straight)[:, :, None])[:, :, 0]
            miss = aim + drift - objective.flattened(objective.summed(theta), local, 1.0)
            turn = np.minimum(np.maximum((response @ miss[:, :, None])[:, :, 0], -limit), limit)
            theta = straight + (step.vectors @ turn[:, :, None])[:, :, 0] * batch.free
    return np.asarray(theta)


def _short_of_wall(objective: Objective, batch: _Batch, local: Local, step: _Step) -> Array:
    """The share of each step that keeps some of every row's distance from the wall."""
    move = local.jacobian @ (step.vectors @ step.lengths[:, :, None])
    end = batch.theta + (step.vectors @ step.lengths[:, :, None])[:, :, 0]
    aim = (
        objective.flattened(local.summed + move[:, :, 0], local, -1.0)
        if objective.linear
        else objective.summed(end)
    )
    ratio = objective.lowest(aim, batch.members, local.summed)
    return np.asarray(np.where(ratio < 0.02, 0.8 / (1 - np.minimum(ratio, 0.02)), 1.0))


def _advance(
    objective: Objective, batch: _Batch, local: Local, step: _Step, softness: Array
) -> Local:
    """Try a step, and update ``batch`` to suit how it went. Returns what is known there."""
    lengths, gain, cut = step.lengths, step.gain, batch.wary
    if batch.wary.any():
        share = _short_of_wall(objective, batch, local, step)
        lengths, gain, cut = lengths * share[:, None], gain * share * (2 - share), share < 1
    theta = _bent(objective, batch, local, step, lengths)
    trial = objective(theta, batch.members, softness)
    fall = local.value - trial.value + _rounding(local.loss)
    if softness is not batch.softness:
        changed = (softness != batch.softness) & (trial.value < np.inf)
        fall = np.where(changed, gain + 1e-300, fall)
        batch.softness = np.where(changed, softness, batch.softness)
        if objective.walled:
            # The old curvature predicts where a weaker barrier will settle; the new overshoots.
            trial.hessian[changed] = local.hessian[changed]
            trial.stiffness[changed] = local.stiffness[changed]
    size, good = np.abs(lengths).max(axis=1), fall > 0.5 * gain
    if good.all() and not cut.any() and trial.lowest.min() > NEAR_WALL:
        batch.theta, batch.radius = theta, np.maximum(batch.radius, 2.5 * size)
        return trial
    accepted, hit = fall > 0, (trial.value == np.inf) & objective.walled
    shrink = np.where(fall > 0.1 * gain, 1.0, np.where(accepted, 0.6, 0.35))
    batch.radius = np.where(
        hit & ~batch.wary,
        batch.radius,
        np.where(good, np.maximum(batch.radius, 2.5 * size), shrink * size),
    )
    batch.wary = batch.wary | hit
    batch.theta = np.where(accepted[:, None], theta, batch.theta)
    if not accepted.all():
        for new, old in zip(trial, local, strict=True):
            new[~accepted] = old[~accepted]
    return _soften_near_wall(objective, batch, trial, step, good & ~cut)


def _soften_near_wall(
    objective: Objective, batch: _Batch, local: Local, step: _Step, smooth: Array
) -> Local:
    near = local.lowest < np.where(smooth, NEAR_WALL, CLEAR_OF_WALL if objective.walled else 1e-4)
    strayed = (batch.softness <= _SOFTEST) & (local.lowest > 100 * _SOFTEST) & ~smooth
    strayed &= step.remaining > 1e-3 * local.loss / objective.data.n_rows
    near &= (batch.softness == 0) | (strayed & (not objective.walled))
    if not near.any():
        return local
    if objective.walled:
        softness = np.minimum(0.1 * step.remaining, 0.05 * local.loss / objective.data.n_rows)
        batch.wary = batch.wary | near
    else:
        softness = np.full(len(near), 1e-3)
    softness = np.maximum(
        softness * _SOFTNESS_STEP**batch.softened, _SOFTEST * (not objective.walled)
    )
    batch.softness, batch.softened = np.where(near, softness, batch.softness), batch.softened + near
    batch.radius = np.where(near, np.maximum(batch.radius, 0.05), batch.radius)
    return objective(batch.theta, batch.members, batch.softness)
