"""Whitened data, and a batch of members' loss and derivatives summed over their rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.families.base import Derivatives, Family
from mdstats.families.gaussian import squared_error
from mdstats.least_squares import cross, orthonormal
from mdstats.predictor import quadratic, root
from mdstats.predictor.quadratic import Form, Quadratic

_CACHED_VALUES = 1_000_000
_BARRIER_REACH = 0.1
_SEPARATING_DEVIANCE = 1e-6
_ORIGIN = 1e-12  # whitened columns this small are 0


class ScaledFamily(NamedTuple):
    """A family's loss, in ``unit``, at the predictor ``offset + scale * eta``."""

    family: Family
    offset: float
    scale: float
    unit: float
    free_level: bool

    def derivatives(self, eta: Array, rows: slice, repeats: Array | None) -> Derivatives:
        own = self.family.derivatives(self.offset + self.scale * eta, rows, repeats)
        rate, curved, coupling = self.scale / self.unit, self.scale**2 / self.unit, own.coupling
        return Derivatives(
            own.loss / self.unit,
            own.first * rate,
            np.full(eta.shape[1], curved) if own.second is None else own.second * curved,
            None if coupling is None else lambda columns: curved * coupling(columns),
        )


class RowBlock(NamedTuple):
    span: slice
    columns: Array
    outcome: Array
    weights: Array | None
    repeats: Array | None
    products: Array | None
    void: Array | None


@dataclass(frozen=True, eq=False)
class WhitenedData:
    """Whitened columns, and a scaled outcome for least squares with weights of about 1.

    If there is an ``exact`` loss, that is what is minimised, and the outcome and weights are its
    working ones. Each member can have its own ``outcome`` or ``repeats``, shaped (members, rows). A
    row with no repeats is absent, and the radicand may be negative there.
    """

    form: Form
    columns: Array
    outcome: Array
    weights: Array | None = None
    represents: float = 0.0  # observations behind the rows, if more: a miniature, or counts
    exact: ScaledFamily | None = None
    repeats: Array | None = None
    unexplained: float = 0.0  # loss that no coefficient changes

    @property
    def n_rows(self) -> int:
        return int(self.columns.shape[1])

    @property
    def n_observations(self) -> float:
        return max(self.n_rows, self.represents)

    @property
    def covariates(self) -> Array:
        return self.columns[self.form.first_covariate :]

    @cached_property
    def separating_loss(self) -> float:
        """One so low that the outcomes are all separated, and no other point can do better."""
        if self.exact is None:
            return 0.0
        family = self.exact.family
        if family.rowwise and ((sides := family.one_sided()) is None or not sides.any()):
            return 0.0
        weight = 1.0 if family.weights is None else family.weights.min()
        return float(0.5 * _SEPARATING_DEVIANCE * weight / self.exact.unit)

    @cached_property
    def to_orthonormal(self) -> Array:
        """Of the covariates, which whitening leaves so only for the fit's rows and weights."""
        return orthonormal(cross(self.covariates, self.weights))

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
        void = np.abs(read).max(axis=0, initial=0.0) <= _ORIGIN
        return void if void.any() else None

    def blocks(self, n_members: int = 1, members: Array | None = None) -> Iterator[RowBlock]:
        outcome, repeats = self.outcome, self.repeats
        if members is not None:
            outcome = outcome if outcome.ndim == 1 else outcome[members]
            repeats = None if repeats is None else repeats[members]
        parts = self.columns, outcome, self.weights, repeats, self.products, self.void
        spans = row_blocks(self.n_rows, n_members * self.form.n_inside)
        if len(spans) == 1 or not (self.exact is None or self.exact.family.rowwise):
            yield RowBlock(slice(None), *parts)
            return
        for span in spans:
            yield RowBlock(span, *(None if p is None else p[..., span] for p in parts))  # type: ignore[arg-type]

    def loss_at(self, block: RowBlock, eta: Array) -> Derivatives:
        if self.exact is not None:
            return self.exact.derivatives(eta, block.span, block.repeats)
        weights = block.weights
        if block.repeats is not None:
            weights = block.repeats if weights is None else block.repeats * weights
        return squared_error(block.outcome, eta, weights)

    def at_rows(
        self, coefs: Array, rounding: float = np.inf
    ) -> Iterator[tuple[RowBlock, Quadratic, root.Root, Array]]:
        """By blocks, a point's quadratic, root and ``eta``; NaN ``rounding`` past the wall."""
        for block in self.blocks():
            f = quadratic.evaluate(self.form, coefs[None], block.columns, block.products)
            own = root.evaluate(self.form, coefs[None], f.value, rounding)
            yield block, f, own, root.eta(self.form, coefs[None], block.columns, own.value)

    def eta(self, coefs: Array) -> Array:
        return np.concatenate([eta[0] for *_, eta in self.at_rows(coefs)])

    def squares(self, coefs: Array) -> float:
        """The loss of least squares, whatever the exact loss is."""
        own = squared_error(self.outcome, self.eta(coefs)[None], self.weights)
        return float(own.loss[0]) + self.unexplained

    def lowest(
        self, coefs: Array, members: Array | None = None, before: Array | None = None
    ) -> Array:
        """Each member's least radicand, or its least ratio to the radicand of ``before``."""

        def under(each: Array, block: RowBlock) -> Array:
            return root.radicand(self.form, each, _present(self.form, each, block).value)

        lows = []
        for block in self.blocks(len(coefs), members):
            values = under(coefs, block)
            if before is not None:
                base = under(before, block)  # a row that is already on the wall has no ratio
                values = np.divide(values, base, out=np.ones_like(values), where=base != 0)
            lows.append(values.min(axis=1))
        return lows[0] if len(lows) == 1 else np.min(lows, axis=0)


def _present(form: Form, coefs: Array, block: RowBlock) -> Quadratic:
    """``f``, with 1 in place of an absent or a void row's."""
    result = quadratic.evaluate(form, coefs, block.columns, block.products)
    if block.repeats is not None:
        np.copyto(result.value, 1.0, where=block.repeats == 0)
    if block.void is not None:
        np.copyto(result.value, 1.0, where=block.void)
    return result


class Sums(NamedTuple):
    """Totals over the rows, with derivatives in the form's coefficients."""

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
    """Sum the loss, with ``lift`` added to ``f``, and a log ``barrier`` on radicands near 0.

    Sums mean nothing for a member whose ``lowest`` is not positive.
    """
    total = None
    for block in data.blocks(len(coefs), members):
        part = _block_sums(data, coefs, block, barrier, lift)
        total = part if total is None else _combined(total, part)
    assert total is not None
    if data.exact is not None and data.exact.free_level:
        # Nothing pulls on the level, so any curvature keeps it still.
        total.hessian[:, data.form.n_curve, data.form.n_curve] += data.n_rows
    return total._replace(loss=total.loss + data.unexplained) if data.unexplained else total


def _combined(a: Sums, b: Sums) -> Sums:
    return Sums(
        a.loss + b.loss,
        a.barrier + b.barrier,
        np.minimum(a.lowest, b.lowest),
        a.gradient + b.gradient,
        a.hessian + b.hessian,
    )


def _block_sums(
    data: WhitenedData, coefs: Array, block: RowBlock, barrier: Array | None, lift: Array | None
) -> Sums:
    form, void = data.form, block.void
    f = _present(form, coefs, block)
    if lift is not None:
        f.value[...] += lift[:, None] if void is None else lift[:, None] * ~void
    under = root.radicand(form, coefs, f.value)
    lowest = under.min(axis=1)
    if lowest.min() <= 0:
        under[lowest <= 0] = 1.0
    own = root.from_length(form, coefs, f.value, np.sqrt(under))
    eta = root.eta(form, coefs, block.columns, own.value if void is None else own.value - void)
    loss, penalty, walls = data.loss_at(block, eta), np.zeros(len(coefs)), None
    if barrier is not None:
        push = barrier[:, None] if block.repeats is None else barrier[:, None] * block.repeats
        push = push if block.weights is None or data.exact is not None else push * block.weights
        near = np.minimum(under, _BARRIER_REACH)
        penalty = (push * (near / _BARRIER_REACH - 1 - np.log(near / _BARRIER_REACH))).sum(axis=1)
        inward = push / near
        walls = push / _BARRIER_REACH - inward, inward / near * (under < _BARRIER_REACH)
    derivatives = root.loss_derivatives(form, coefs, block.columns, f, own, loss, walls)
    return Sums(loss.loss, penalty, lowest, *derivatives)
