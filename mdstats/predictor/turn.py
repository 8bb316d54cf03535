"""A root as ``sqrt(rounding + (s - vertex)' A (s - vertex))`` in the scores ``s``."""

from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor import quadratic, root
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.quadratic import Form

_FLAT = 1e-8  # of the radicand, whose typical size is 1, or of its curvature
_STEP = 1e-40  # complex, for derivatives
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
        (value, moved), low, high = (self._at(form, rows) for rows in (here, start, end))
        value += self.roundings + _CORNER
        change, lifted = (high[0] - low[0]) / 2, (value + self.lifts)[:, None]
        moved = (high[1] - low[1] - moved * (change[:, None] / lifted)) / np.sqrt(lifted)
        return _joined(change / np.sqrt(value), moved)

    def _at(self, form: Form, whitened: Array) -> tuple[Array, Array]:
        value, gradient = quadratic.evaluate(form, self.quadratics, whitened)
        return np.maximum(value, 0.0), self.moves @ gradient


def _joined(heights: Array, moved: Array) -> Array:
    return np.concatenate([heights[:, None], moved], axis=1).reshape(-1, heights.shape[1])


class Apex(NamedTuple):
    """``A`` has a trace of 1, so the root's own scale is left out."""

    source: Predictor
    curvature: Array
    vertex: Array
    rounding: float

    def scores(self, whitened: Array) -> Array:
        form = self.source.form
        loadings = form.loading_matrix(self.source.coefs[None])[0, 1:]
        return np.asarray(loadings @ whitened[: loadings.shape[1]])

    def squares(self, scores: Array, vertex: Array) -> Array:
        """The square distance of each column of ``scores`` from a vertex."""
        offsets = scores - vertex[:, None]
        return np.asarray(np.maximum((self.curvature @ offsets * offsets).sum(axis=0), 0.0))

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
        coefs = self.source.coefs + 1j * _STEP * self.source.free.T
        k = root.sharpness(form, coefs)[:, 0] if form.raised else 1.0
        f = coefs[:, : form.n_pairs] @ _products(form, self.vertex[None])[0]
        lengths = np.square(form.loading_matrix(coefs)).sum(axis=2)
        size = k * (form.matrix(coefs).diagonal(0, 1, 2) * lengths)[:, 1:].sum(axis=1)
        return np.asarray((((1 - k) ** 2 + k * f) * size.conj()).imag / _STEP)


def _products(form: Form, vertices: Array) -> Array:
    """The derivative of ``f`` in the entries of ``P``, at each vertex."""
    points = np.insert(vertices, 0, 1.0, axis=1)
    return np.asarray(form.multiplicity * points[:, form.pairs].prod(axis=1))


def find_apex(predictor: Predictor) -> Apex | None:
    """``None`` if the root has no least value, or ends at a wall, or is in the paper's terms."""
    form, structure = predictor.form, predictor.basis.structure
    if structure.mixed or not np.array_equal(form.loadings, structure.form.loadings):
        return None
    matrix = root.normalised(form, predictor.coefs)[0]
    size = np.trace(matrix[1:, 1:])
    if not np.trace(form.matrix(predictor.coefs)[1:, 1:]) > _FLAT:
        return None
    vertex = -np.linalg.pinv(matrix[1:, 1:], _FLAT) @ matrix[0, 1:]
    least, *slopes = matrix @ np.append(1.0, vertex)
    if np.abs(slopes).max() > _FLAT * size:
        return None
    return Apex(predictor, matrix[1:, 1:] / size, vertex, least / size if least > _FLAT else 0.0)
