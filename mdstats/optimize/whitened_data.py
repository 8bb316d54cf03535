"""Whitened data, and a batch of members' loss and derivatives summed over their rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdstats.predictor import radicand
from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.families.gaussian import squared_error
from mdstats.predictor.radicand import Form

_CACHED_VALUES = 1_000_000


class RowBlock(NamedTuple):
    columns: Array
    outcome: Array
    weights: Array | None
    products: Array | None
    void: Array | None


@dataclass(frozen=True, eq=False)
class WhitenedData:
    """Whitened columns and a scaled outcome.

    ``outcome`` and ``weights`` are (rows,), or (members, rows) to give each member its own.
    Weights sum to the number of rows. A row of weight 0 is absent, and ``f`` may be negative there.
    """

    form: Form
    columns: Array
    outcome: Array
    weights: Array | None = None
    represents: float = 0.0  # observations behind the rows, if more: a sample, or counts

    @property
    def n_rows(self) -> int:
        return int(self.columns.shape[1])

    @property
    def covariates(self) -> Array:
        return self.columns[self.form.first_covariate :]

    @cached_property
    def covariate_inverse(self) -> Array:
        """Of their cross-product. Whitening does not make a sample's the identity."""
        covariates = self.covariates
        gram = (covariates if self.weights is None else covariates * self.weights) @ covariates.T
        return np.linalg.inv(gram + 1e-12 * self.n_rows * np.eye(len(gram)))

    @cached_property
    def products(self) -> Array | None:
        small = self.n_rows * self.form.n_pairs <= _CACHED_VALUES
        return self.form.fixed_products(self.columns) if small else None

    @cached_property
    def void(self) -> Array | None:
        """Rows with no root whatever the coefficients: all, in a linear model; else the origin."""
        if self.form.has_constant:
            return None
        read = self.columns[: self.form.loadings.shape[1] - 1]
        void = np.abs(read).max(axis=0, initial=0.0) <= 1e-12
        return void if void.any() else None

    def blocks(self, n_members: int = 1, members: Array | None = None) -> Iterator[RowBlock]:
        outcome, weights, products, void = self.outcome, self.weights, self.products, self.void
        if members is not None:
            outcome = outcome if outcome.ndim == 1 else outcome[members]
            weights = weights if weights is None or weights.ndim == 1 else weights[members]
        spans = row_blocks(self.n_rows, n_members * self.form.n_inside)
        if len(spans) == 1:
            yield RowBlock(self.columns, outcome, weights, products, void)
            return
        for span in spans:
            yield RowBlock(
                self.columns[:, span],
                outcome[..., span],
                None if weights is None else weights[..., span],
                None if products is None else products[:, span],
                None if void is None else void[span],
            )

    def lowest(
        self, coefs: Array, members: Array | None = None, before: Array | None = None
    ) -> Array:
        """Each member's least ``f``, or its least ratio to the ``f`` of ``before``."""
        lows = []
        for block in self.blocks(len(coefs), members):
            f = _present_radicand(self.form, coefs, block).value
            if before is not None:
                f /= _present_radicand(self.form, before, block).value
            lows.append(f.min(axis=1))
        return lows[0] if len(lows) == 1 else np.min(lows, axis=0)


def _present_radicand(form: Form, coefs: Array, block: RowBlock) -> radicand.Radicand:
    """``f``, with 1 in place of an absent or a void row's."""
    result = radicand.evaluate(form, coefs, block.columns, block.products)
    if block.weights is not None and block.weights.ndim == 2:
        np.copyto(result.value, 1.0, where=block.weights == 0)
    if block.void is not None:
        np.copyto(result.value, 1.0, where=block.void)
    return result


class Sums(NamedTuple):
    """Totals over the rows, with derivatives in the mean function's coefficients."""

    loss: Array
    barrier: Array
    lowest: Array
    gradient: Array
    hessian: Array


def accumulate(
    data: WhitenedData,
    coefs: Array,
    members: Array | None = None,
    *,
    barrier: Array | None = None,
    lift: Array | None = None,
) -> Sums:
    """Sum the loss plus ``barrier * (f - 1 - log f)``, with ``lift`` added to ``f``.

    The barrier is least at a typical ``f``, so it cannot be escaped by raising the root.
    Sums mean nothing for a member whose ``lowest`` is not positive.
    """
    total = None
    for block in data.blocks(len(coefs), members):
        part = _block_sums(data.form, coefs, block, barrier, lift)
        total = part if total is None else _combined(total, part)
    assert total is not None
    return total


def _combined(a: Sums, b: Sums) -> Sums:
    return Sums(
        a.loss + b.loss,
        a.barrier + b.barrier,
        np.minimum(a.lowest, b.lowest),
        a.gradient + b.gradient,
        a.hessian + b.hessian,
    )


def _block_sums(
    form: Form, coefs: Array, block: RowBlock, barrier: Array | None, lift: Array | None
) -> Sums:
    columns, outcome, weights, _, void = block
    f, gradient = _present_radicand(form, coefs, block)
    if lift is not None:
        f += lift[:, None] if void is None else lift[:, None] * ~void
    if void is not None:
        outcome = outcome + void
    lowest = f.min(axis=1)
    if lowest.min() <= 0:
        f[lowest <= 0] = 1.0
    root = np.sqrt(f)
    loss, first, second = squared_error(
        outcome, radicand.add_covariates(form, coefs, columns, root), weights
    )
    slope = 0.5 / root
    first_in_f, second_in_f = radicand.through_root(slope, first, second)
    penalty = np.zeros(len(coefs))
    if barrier is not None:
        push = barrier[:, None] if weights is None else barrier[:, None] * weights
        penalty = (push * (f - 1 - np.log(f))).sum(axis=1)
        first_in_f += push
        push = push / f
        first_in_f -= push
        second_in_f += push / f
    inside = radicand.inside_derivatives(form, coefs, columns, gradient, first_in_f, second_in_f)
    covariates = columns[form.first_covariate :]
    derivatives = radicand.with_covariates(inside, covariates, gradient, slope, first, second)
    return Sums(loss, penalty, lowest, *derivatives)
