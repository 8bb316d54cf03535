"""A root as ``sqrt(rounding + (s - vertex)' A (s - vertex))`` in the scores ``s``."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor import root
from mdstats.predictor.fitted import Predictor

_FLAT = 1e-8  # of the radicand, whose typical size is 1, or of its curvature


class Apex(NamedTuple):
    """``A`` has a trace of 1, so the root's own scale is left out."""

    source: Predictor
    curvature: Array
    vertex: Array
    rounding: float

    def predictor(self) -> Predictor:
        """With nothing beside the root."""
        form, coefs = self.source.form, np.zeros(len(self.source.coefs))
        centring = np.column_stack([-self.vertex, np.eye(len(self.vertex))])
        matrix = centring.T @ self.curvature @ centring
        matrix[0, 0] += self.rounding
        coefs[: form.n_pairs] = matrix[tuple(form.pairs)]
        coefs[form.n_pairs : form.n_inside] = self.source.coefs[form.n_pairs : form.n_inside]
        coefs[form.n_inside : form.n_curve] = 1.0
        return replace(self.source, coefs=coefs, rounding=np.inf)

    def rounding_gradient(self, predictor: Predictor) -> Array:
        """Of the radicand at the vertex, along the directions of a predictor that turns there."""
        form, coefs, point = predictor.form, predictor.coefs, np.append(1.0, self.vertex)
        inside = np.zeros((form.n_inside, 1))
        inside[: form.n_pairs, 0] = form.multiplicity * np.outer(point, point)[tuple(form.pairs)]
        f = coefs[None, : form.n_inside] @ inside
        gradient = root.radicand_gradient(form, coefs[None], f, inside)[:, 0]
        size = np.trace(root.normalised(form, coefs)[0][1:, 1:])
        return np.asarray(gradient @ predictor.free[: form.n_curve] / size)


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
