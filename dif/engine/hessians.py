"""Second derivatives in the cells' slots, and their weighted sums in a block's parameters."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dif.engine.blocks import Block
from rasch.common.arrays import Floats, Ints


class Curvature(Protocol):
    """The second derivatives of each cell's log-likelihood."""

    def mean_row(self) -> Floats:
        """(slot, cell): the row of mu."""

    def information(self, weights: Floats) -> Floats:
        """Minus the weighted sum over the cells, in the block's parameters."""


@dataclass(frozen=True, eq=False)
class Hessian:
    """Each cell's second derivatives as: items + root root' + (left right' + right left') / 2."""

    block: Block
    items: Floats
    """(score, score, item, cell): the part that stays within an item."""
    left: Floats
    """(slot, pair, cell)"""
    right: Floats
    root: Floats | None = None
    """(slot, node, cell)"""

    def mean_row(self) -> Floats:
        mean = self.block.slots.mean
        row: Floats = (self.left * self.right[mean] + self.right * self.left[mean]).sum(axis=1) / 2
        if self.root is not None:
            row += np.einsum("sqn,qn->sn", self.root, self.root[mean])
        return row

    def information(self, weights: Floats) -> Floats:
        total = outer_products(self.block, weights, self.root, (self.left, self.right))
        add_within_items(total, self.block, self.items, weights)
        return in_parameters(self.block, total)


@dataclass(frozen=True, eq=False)
class GradientProducts:
    """Minus the outer products of the cells' gradients, which near the maximum sum to about the Hessian."""

    block: Block
    gradient: Floats

    def mean_row(self) -> Floats:
        row: Floats = -self.gradient * self.gradient[self.block.slots.mean]
        return row

    def information(self, weights: Floats) -> Floats:
        return -in_parameters(self.block, outer_products(self.block, weights, self.gradient[:, None]))


def in_parameters(block: Block, total: Floats) -> Floats:
    """The information in the block's parameters, from a sum of Hessians in its features."""
    mapping = block.features.mapping
    information: Floats = mapping.T @ (total + total.T) @ mapping / -2
    return information


def outer_products(
    block: Block, weights: Floats, root: Floats | None, pair: tuple[Floats, Floats] | None = None
) -> Floats:
    """(feature, feature): the weighted sum of root root' and left right', each given as (slot, term, cell)."""
    features, n_features = block.features, len(block.features.slot)
    # Few slots with many covariates are cheaper to square first; many slots are cheaper as one matrix product.
    if block.slots.size**2 + len(features.covariates) ** 2 / 4 < 3 * n_features + n_features**2 / 20:
        factors = [both for both in (pair, None if root is None else (root, root)) if both is not None]
        squares, *more = (np.einsum("aqn,bqn->abn", left, right) for left, right in factors)
        for other in more:
            squares += other
        return _sum_of_matrices(block, squares, weights, np.arange(n_features), features.slot)
    total = np.zeros((n_features, n_features))
    covariates = features.covariates[features.covariate][:, None] if len(features.covariates) > 1 else np.ones(1)
    if pair is not None:
        left = (pair[0][features.slot] * (covariates * weights)).reshape(n_features, -1)
        total += left @ (pair[1][features.slot] * covariates).reshape(n_features, -1).T
    if root is not None:
        sizes = np.sqrt(np.abs(weights))
        if len(features.covariates) == 1 and n_features == len(root):  # each feature is a slot
            scaled = np.multiply(root, sizes, order="C")
        else:
            scaled = root[features.slot]
            scaled *= covariates * sizes
        signed = scaled * np.sign(weights) if weights.min() < 0 else scaled
        total += signed.reshape(n_features, -1) @ scaled.reshape(n_features, -1).T
    return total


def add_within_items(total: Floats, block: Block, matrices: Floats, weights: Floats) -> None:
    """Add the weighted sum of (slot, slot, item, cell) matrices, which join only the slots of one item."""
    first, second, place = block.item_pairs
    covariates, row = block.item_covariates
    if len(row):
        total[first, second] += _weighted_products(matrices, covariates, weights)[place, row[first], row[second]]


def add_within_set(total: Floats, block: Block, items: Ints, matrices: Floats) -> None:
    """Add the sum of (slot, item, slot, item, cell) matrices in some items' slots. One cell may hold the whole sum."""
    within, item = np.divmod(block.features.slot, block.slots.n_items)
    features = np.flatnonzero((block.features.slot < block.slots.items.stop) & np.isin(item, items))
    rows = within[features] * len(items) + np.searchsorted(items, item[features])
    square = matrices.reshape(*[len(matrices) * len(items)] * 2, -1)[rows[:, None], rows]
    covariates = block.features.covariates[block.features.covariate[features], : square.shape[-1]]
    total[features[:, None], features] += np.einsum("fgn,fn,gn->fg", square, covariates, covariates)


def add_within_trait(total: Floats, block: Block, matrices: Floats, weights: Floats) -> None:
    """Add the weighted sum of (slot, slot, cell) matrices in the trait's slots."""
    features = np.flatnonzero(block.features.slot >= block.slots.mean)
    slots = block.features.slot[features] - block.slots.mean
    total[features[:, None], features] += _sum_of_matrices(block, matrices, weights, features, slots)


def set_slot(total: Floats, block: Block, slot: int, row: Floats, weights: Floats) -> None:
    """Replace one slot's rows and columns by the weighted sums of a (slot, cell) row."""
    features, own = block.features, block.features.slot == slot
    covariates = features.covariates[features.covariate]
    total[own] = (covariates[own] * weights) @ (row[features.slot] * covariates).T
    total[:, own] = total[own].T


def _sum_of_matrices(block: Block, matrices: Floats, weights: Floats, features: Ints, slots: Ints) -> Floats:
    """Among some features, whose rows in the (slot, slot, cell) matrices are `slots`."""
    sums = _weighted_products(matrices, block.features.covariates, weights)
    covariate = block.features.covariate[features]
    total: Floats = sums[slots[:, None] * len(matrices) + slots, covariate[:, None], covariate]
    return total


def _weighted_products(values: Floats, covariates: Floats, weights: Floats) -> Floats:
    """(value, covariate, covariate): sums over the cells of each value times two of the covariates."""
    rows = values.reshape(-1, len(weights))
    if len(rows) < len(covariates):
        return np.stack([(covariates * (row * weights)) @ covariates.T for row in rows])
    products = (covariates[:, None] * (covariates * weights)).reshape(-1, len(weights))
    return (rows @ products.T).reshape(-1, len(covariates), len(covariates))


def with_diagonal(diagonal: Floats, matrices: Floats) -> Floats:
    """Add a (score, ...) diagonal to (score, score, ...) matrices, in place."""
    for score in range(len(diagonal)):
        matrices[score, score] += diagonal[score]
    return matrices
