"""A root as ``sqrt(rounding + (s - vertex)' A (s - vertex))`` in the scores ``s``."""

from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor import quadratic, root
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.quadratic import Form
from mdstats.predictor.root import COMPLEX_STEP

_FLAT = 1e-8  # of the radicand, whose typical size is 1, or of its curvature
_CORNER = 1e-8  # added under a V's root, so that rows at its vertex have no slope


class Roots(NamedTuple):
    """Several roots of one form. Each may move in every way but that of its rounding, along which
    the model bends too much to be linearised."""

    quadratics: Array  # (roots, coefficients under the root), each 0 at its vertex
    roundings: Array  # (roots, 1)
    lifts: Array  # (roots, 1), as in `Predictor`
    moves: Array  # (roots, moves, coefficients under the root)

    @property
    def n_directions(self) -> int:
        return len(self.moves) * (1 + self.moves.shape[1])

    def directions(self, form: Form, whitened: Array) -> Array:
        """(directions, rows): for each root its own height, and then its moves."""
        value, moved = self._at(form, whitened)
        heights = np.sqrt(value + self.roundings)
        if form.raised:
            heights -= np.sqrt(self.roundings)  # or the intercept would drown a parabola
        moved /= np.sqrt(value + (self.roundings + self.lifts + _CORNER))[:, None]
        return _joined(heights, moved)

    def changes(self, form: Form, here: Array, start: Array, end: Array) -> Array:
        """The first-order change in each direction, from the rows ``start`` to ``end``."""
        inside = form.loadings.shape[1]
        if np.array_equal(start[:inside], end[:inside]):
            return np.zeros((self.n_directions, here.shape[1]))
        low, high = (quadratic.evaluate(form, self.quadratics, rows) for rows in (start, end))
        value, moved = self._at(form, here)
        value += self.roundings + _CORNER
        change, lifted = (high.value - low.value) / 2, (value + self.lifts)[:, None]
        moved *= change[:, None] / lifted
        moved = (self.moves @ (high.gradient - low.gradient) - moved) / np.sqrt(lifted)
        return _joined(change / np.sqrt(value), moved)

    def _at(self, form: Form, whitened: Array) -> tuple[Array, Array]:
        value, gradient = quadratic.evaluate(form, self.quadratics, whitened)
        return np.maximum(value, 0.0), self.moves @ gradient


def _joined(heights: Array, moved: Array) -> Array:
    joined = np.concatenate([heights[:, None], moved], axis=1)
    return joined.reshape(len(joined) * joined.shape[1], heights.shape[1])  # there may be no rows


class Apex(NamedTuple):
    """``A`` has a trace of 1, so the root's own scale is left out."""

    source: Predictor
    curvature: Array
    vertex: Array
    rounding: float
    scores: Array  # of the rows

    def squares(self, scores: Array, vertex: Array) -> Array:
        """The square distance of each column of ``scores`` from a vertex."""
        offsets = scores - vertex[:, None]
        return np.asarray(np.einsum("ij,in,jn->n", self.curvature, offsets, offsets).clip(0.0))

    def roots(self, vertices: Array) -> Roots:
        """Vs with this curvature and these slopes, each at a vertex of its own."""
        form, count, size = self.source.form, *vertices.shape
        slopes = self.source.coefs[form.n_pairs : form.n_inside]
        identity = np.broadcast_to(np.eye(size), (count, size, size))
        centring = np.concatenate([-vertices[:, :, None], identity], axis=2)
        matrices = centring.swapaxes(1, 2) @ self.curvature @ centring
        quadratics = np.hstack([matrices[:, *form.pairs], np.tile(slopes, (count, 1))])
        # A move keeps the value at the vertex, the trace, and the length of each score's slopes.
        lengths = (form.free[0] == np.unique(form.free[0])[:, None]) * slopes
        held = np.zeros((count, 2 + len(lengths), form.n_inside))
        held[:, 0, : form.n_pairs] = _products(form, vertices)
        held[:, 1, : form.n_pairs] = (form.pairs[0] == form.pairs[1]) & (form.pairs[0] > 0)
        held[:, 2:, form.n_pairs :] = lengths
        moves = np.linalg.svd(held)[2][:, held.shape[1] :]
        return Roots(quadratics, np.zeros((count, 1)), np.zeros((count, 1)), moves)

    def vertex_moves(self, vertex: Array) -> Array:
        """How far each move of a V with a slope of 1 takes it from this vertex."""
        moves = self.roots(vertex[None]).moves[0]
        tilts = self.source.form.matrix(moves)[:, 1:] @ np.append(1.0, vertex)
        return np.asarray(-2 * tilts @ np.linalg.pinv(self.curvature, _FLAT))

    def rounding_gradient(self) -> Array:
        """Along the fit's directions, a multiple of the derivative of how round it is: of its
        least radicand over its curvature in the columns. That stays finite at the parabola."""
        form = self.source.form
        coefs = self.source.coefs + 1j * COMPLEX_STEP * self.source.free.T
        k = root.sharpness(form, coefs)[:, 0] if form.raised else 1.0
        f = coefs[:, : form.n_pairs] @ _products(form, self.vertex[None])[0]
        lengths = np.square(form.loading_matrix(coefs)).sum(axis=2)
        size = k * (form.matrix(coefs).diagonal(0, 1, 2) * lengths)[:, 1:].sum(axis=1)
        return np.asarray((((1 - k) ** 2 + k * f) * size.conj()).imag / COMPLEX_STEP)


def _products(form: Form, vertices: Array) -> Array:
    """The derivative of ``f`` in the entries of ``P``, at each vertex."""
    points = np.insert(vertices, 0, 1.0, axis=1)
    return np.asarray(form.multiplicity * points[:, form.pairs].prod(axis=1))


def has_apex(predictor: Predictor) -> bool:
    """Not if the root is straight, or ends at a wall, or is in the paper's terms."""
    form, structure = predictor.form, predictor.basis.structure
    if structure.mixed or not np.array_equal(form.loadings, structure.form.loadings):
        return False
    return bool(np.trace(form.matrix(predictor.coefs)[1:, 1:]) > _FLAT)


def find_apex(predictor: Predictor, whitened: Array) -> Apex:
    """A score in which the rows do not reach the least value is held at their centre, as long as
    another is left. So an axis that does little still lets the others come to a point."""
    form = predictor.form
    loadings = form.loading_matrix(predictor.coefs[None])[0, 1:]
    scores = loadings @ whitened[: loadings.shape[1]]
    low, high = scores.min(axis=1), scores.max(axis=1)
    matrix = root.normalised(form, predictor.coefs)[0]
    size = np.trace(matrix[1:, 1:])
    matrix, free = matrix / size, np.ones(len(scores), dtype=bool)
    while True:
        vertex, curvature = np.zeros(len(free)), matrix[1:, 1:][np.ix_(free, free)]
        vertex[free] = -np.linalg.pinv(curvature, _FLAT) @ matrix[0, 1:][free]
        least, *slopes = matrix @ np.append(1.0, vertex)
        # Where a slope remains, the radicand falls without end.
        falls = np.abs(slopes) * (np.abs(slopes) > _FLAT) * free
        beyond = falls if falls.any() else np.maximum(low - vertex, vertex - high) * free
        if free.sum() == 1 or beyond.max() <= 0:
            break
        free[beyond.argmax()] = False
    return Apex(predictor, matrix[1:, 1:], vertex, least if least * size > _FLAT else 0.0, scores)
