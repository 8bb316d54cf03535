"""Rounds of starts in the model's own coordinates, when its relaxation does not settle matters."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.optimize.guesses import quadratic_guesses
from mdstats.optimize.minima import Minimum, agreeing, descend, nudged_inside, tolerance
from mdstats.optimize.starts import fresh_starts, starts_near
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import coordinates
from mdstats.predictor.coordinates import Coordinates
from mdstats.predictor.signed_rows import pivot_choices
from mdstats.predictor.structure import Structure

# Each round's starts, in multiples of the first's. A larger batch costs little more on few rows.
_ROUNDS, _SHORT_ROUNDS, _SMALL_ROUNDS, _SMALL = (1, 3), (1, 1), (1, 3, 6), 200
_MOST_WORK = 1.5e9  # starts times rows times squared coefficients: a few seconds


def most_steps(structure: Structure) -> int:
    """A start beside an intercept that takes longer is mostly creeping to a limit."""
    return 40 if structure.raised else 200


def round_size(structure: Structure, data: WhitenedData) -> int:
    axes, turning = len(structure.widths), sum(structure.widths) - len(structure.widths)
    wanted = 2 + 2 * axes + 2 * min(turning, 8) + axes * min(structure.sign_patterns - 1, 7)
    return min(wanted, max(int(_MOST_WORK / (data.n_rows * data.form.n_inside**2)) + 1, 4))


def in_rounds(
    run: Callable[[int, int, float], list[Minimum]],
    data: WhitenedData,
    count: int,
    enough: float = -np.inf,
    rounds: tuple[int, ...] = _ROUNDS,
) -> list[Minimum]:
    """Add rounds of starts until the best minimum has been found often enough to trust.

    ``run`` takes the number of starts, the first one's number, and the best loss so far.
    """
    found: list[Minimum] = []
    best, made = np.inf, 0
    work = data.n_rows * data.form.n_inside**2
    for size in rounds:
        if found:
            size = min(size, int((_MOST_WORK / (work * len(found)) - 1) * made) + 1)
        found += run(size * count, made * count, best)
        made += size
        best = min(minimum.loss for minimum in found)
        agreed = agreeing(found, data) >= max(3, 0.4 * len(found) / made)
        if best <= enough or agreed or work * len(found) > _MOST_WORK:
            break
    return found


def model_systems(structure: Structure) -> list[Coordinates]:
    """Between them, these hold the model's limits as ordinary points."""
    choices = [pivot_choices(group) for group in structure.groups]
    raised = [coordinates.raised_coordinates(structure, p) for p in choices[0] if structure.raised]
    pairs = product(*choices) if structure.mixed else ()
    paired = [coordinates.paired_coordinates(structure, pair) for pair in pairs]
    return raised + paired or [coordinates.finite_coordinates(structure)]


def search_model(
    structure: Structure,
    data: WhitenedData,
    relaxed: list[Minimum],
    rng: Generator,
    briefly: bool = False,
) -> list[Minimum]:
    bounded = bool(relaxed) and structure.convex and relaxed[0].converged
    enough = relaxed[0].loss + tolerance(relaxed[0].loss, data) if bounded else -np.inf
    own = model_systems(structure)
    planned = sum(len(rows.levels) for rows in own[0].rows) * min(structure.sign_patterns, 4)
    count = max(round_size(structure, data) // len(own), min(planned + 2, 100 // len(own)), 4)

    def run(count: int, first: int, best: float) -> list[Minimum]:
        found = [] if first else _among_parabolas(structure, data, rng)
        for system in own:
            best = min([best, *(minimum.loss for minimum in found)])
            if best <= enough:
                break
            sources = _sources(structure, data, relaxed, count, rng)
            theta = fresh_starts(structure, data, system, sources, rng, first)
            steps = most_steps(structure)
            ends = descend(
                structure, data, system, theta, best=best, enough=enough, iterations=steps
            )
            found += ends
        return found

    if bounded and relaxed[0].settled.inside:
        theta = own[0].from_finite(starts_near(structure, own[0], relaxed[0].plain[None], rng))
        theta = nudged_inside(structure, data, own[0], theta[0])
        found = descend(structure, data, own[0], theta, iterations=20)
        if found[0].converged and found[0].loss <= enough:
            return found
    if briefly:
        return run(count, 0, np.inf)
    # Starts for a lone real axis disagree mostly by landing in gaps, which have their own search.
    if structure.can_cross and structure.widths[0] == 1:
        return in_rounds(run, data, count, enough, _SHORT_ROUNDS)
    small = data.n_rows <= _SMALL and not structure.raised
    return in_rounds(run, data, count, enough, _SMALL_ROUNDS if small else _ROUNDS)


def _sources(
    structure: Structure, data: WhitenedData, relaxed: list[Minimum], count: int, rng: Generator
) -> Array:
    """What each start is made from: the relaxed minima, and fresh guesses if those may mislead."""
    if structure.convex and len(relaxed) == 1 and not structure.raised:
        return np.repeat(relaxed[0].plain[None], count, axis=0)
    sources = rng.permutation(quadratic_guesses(structure, data, count, rng))
    if relaxed:
        order = [0, 0, 1, 0, 2, 1]
        for index in range(count * 2 // 3):
            sources[index] = relaxed[order[index % len(order)] % len(relaxed)].plain
    return sources


def _among_parabolas(structure: Structure, data: WhitenedData, rng: Generator) -> list[Minimum]:
    """A parabola that is straight along several axes is an ordinary point of no raised coordinates.

    Some real axis must be straight, to carry the height, unless there is a constant one.
    """
    real = structure.groups[0]
    if not structure.raised or structure.tied or not (structure.mixed or real.corr):
        return []
    slopes = coordinates.free_trend_coordinates(structure).rows[0].slopes
    straight = [0] if real.constant else slopes if real.corr else slopes[-1:]
    found = parabolas(structure, data, rng, straight, most_steps(structure))
    return [end for end in found if end.in_model]


def parabolas(
    structure: Structure, data: WhitenedData, rng: Generator, zeros: Iterable[int], steps: int
) -> list[Minimum]:
    """With the sharpness held at 0, and beside it each of the coordinates ``zeros`` in turn."""
    system = coordinates.free_trend_coordinates(structure)
    guesses = quadratic_guesses(structure, data, 1 if structure.convex else 4, rng)
    theta, found = system.from_finite(starts_near(structure, system, guesses, rng)), []
    for zero in zeros:
        held = np.isin(np.arange(theta.shape[1]), [0, zero])
        found += descend(structure, data, system, theta * ~held, held, iterations=steps)
    return found


def without_imaginary(structure: Structure, data: WhitenedData, rng: Generator) -> list[Minimum]:
    """At a row where the real axes must be 0, any imaginary slope would make ``f`` negative."""
    system = coordinates.finite_coordinates(structure)
    guesses = quadratic_guesses(structure, data, round_size(structure, data), rng)
    theta = starts_near(structure, system, guesses, rng)
    imaginary = system.imaginary_mask(theta.shape[1])
    return descend(structure, data, system, theta * ~imaginary, imaginary)
