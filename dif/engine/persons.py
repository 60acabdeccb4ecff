"""One block's integrals on an even grid of the trait, with their derivatives.

Where cells share a table, every posterior mean over it is one matrix product. Derivatives follow Louis's identity, as
in `quadrature`. Its costly part is the posterior covariance of the gradient, which is taken in one of three ways.
"""

from functools import cached_property

import numpy as np

from dif.engine.hessians import (
    Curvature,
    add_within_items,
    add_within_set,
    add_within_trait,
    in_parameters,
    outer_products,
    set_slot,
)
from dif.engine.tables import Patterns, Tables
from rasch.common.arrays import Flags, Floats
from rasch.common.factors.family import FactorCurves
from rasch.common.families.family import Weigh
from rasch.common.integration import PatternIntegrals, weighing

# Below this many slots times nodes times cells, the covariance is quickest taken node by node.
_FEW_VALUES = 40_000
# An expansion ends where the next polynomial would add less than this to the mean person's summed variances.
_NEGLIGIBLE, _MOST_DEGREES = 3e-5, 12


class PersonGrid(PatternIntegrals):
    """One block's persons, with the derivatives of their integrals. Arrays end in (node, cell)."""

    def __init__(self, patterns: Patterns, tables: Tables) -> None:
        super().__init__(patterns.given(), tables.curves, tables.log_prior)
        self.tables, self.block, self._distributions = tables, patterns.block, patterns.distributions

    @cached_property
    def _trait_hessian(self) -> Floats:
        return self.tables.trait_hessian(self.posterior, self._distributions)

    def _by_item(self, vectors: Floats) -> Floats:
        """The items' part of a (slot, ...) array, as a (slot, item, ...) view."""
        slots = self.block.slots
        return vectors[slots.items].reshape(slots.per_item, slots.n_items, *vectors.shape[1:])

    def _weighed_scores(self, weigh: Weigh, out: Floats) -> Floats:
        """(slot, term, cell): sums over the nodes of the gradient given theta, but for its part that is constant."""
        self.curves.kernel_scores(self.given, weigh, self.block.slots.has_slopes, self._by_item(out))
        weigh(self.tables.trait_scores, out[self.block.slots.trait])
        return out

    @cached_property
    def gradient(self) -> Floats:
        slots, gradient = self.block.slots, np.empty((self.block.slots.size, len(self.block.size)))
        self.item_scores(slots.has_slopes, self._by_item(gradient))
        gradient[slots.trait] = self.expect(self.tables.trait_scores)
        return gradient

    def derivatives(self) -> tuple[Floats, Curvature]:
        return self.gradient, self

    def slope_and_curvature(self) -> tuple[Floats, Floats]:
        scores = self.tables.trait_scores[0]
        slope, square = self.expect(np.stack([scores, scores**2]))
        return slope, np.maximum(slope**2 - square - self._trait_hessian[0, 0], 0)

    def mean_row(self) -> Floats:
        row = self._covariances_with(0)
        row[self.block.slots.trait] += self._trait_hessian[0]
        return row

    def _covariances_with(self, number: int) -> Floats:
        """(slot, cell): the gradient's posterior covariances with its entry for one of the trait's slots."""
        deviations = self.tables.trait_scores[number] - self.gradient[self.block.slots.trait][number]
        row = np.empty_like(self.gradient)
        self._weighed_scores(weighing(self.posterior * deviations), row[:, None])
        return row

    def information(self, weights: Floats) -> Floats:
        block, tables, with_slopes = self.block, self.tables, self.block.slots.has_slopes
        all_alike = tables.shares_items and self.given.answered is None
        if all_alike and (common := self.curves.common_scores(with_slopes)) is not None:
            return in_parameters(block, self._hessian_by_totals(common, weights))
        root, lacking = self._root()
        total = outer_products(block, weights, root)
        for number in lacking:
            set_slot(total, block, block.slots.mean + number, self._covariances_with(number), weights)
        add_within_trait(total, block, self._trait_hessian, weights)
        weighted = self.posterior * weights
        if isinstance(self.curves, FactorCurves):
            for items, matrices in self.curves.joint_hessians(self.given, weighted, with_slopes):
                add_within_set(total, block, items, matrices)
        elif tables.shares_items:
            first, second, place = block.item_pairs
            total[first, second] += self._summed_item_hessians(weighted).ravel()[place]
        else:
            add_within_items(total, block, self.curves.hessians(self.given, self._tally, with_slopes), weights)
        return in_parameters(block, total)

    def _tally(self, marked: Flags | Floats | None) -> Floats:
        return self.posterior if marked is None else marked[..., None, :] * self.posterior

    def _summed_item_hessians(self, weighted: Floats) -> Floats:
        """(slot, slot, item), for cells that share their curves, from their weights at the nodes."""

        def tally(marked: Flags | Floats | None) -> Floats:
            if marked is None:
                return np.asarray(weighted.sum(axis=1, keepdims=True))
            sums = marked.reshape(-1, weighted.shape[1]).astype(np.float64, copy=False) @ weighted.T
            return sums.reshape(*marked.shape[:-1], -1, 1)

        return self.curves.hessians(self.given, tally, self.block.slots.has_slopes)[..., 0]

    def _hessian_by_totals(self, common: Floats, weights: Floats) -> Floats:
        """(feature, feature), where the cells share their curves and answered every item, and those have common scores.

        The gradient given theta is then a(theta) + T(theta), where a is linear in theta and holds the answers, and the
        table T is the same for all. Its covariance is that of a, twice that between a and T, and that of T.
        """
        slots, tables, theta, points = self.block.slots, self.tables, self.tables.theta, self.given.points
        shares_trait, table = tables.log_prior.shape[-1] == 1, np.zeros((slots.size, len(theta)))
        table[slots.items] = common.reshape(-1, len(theta))
        if shares_trait:
            table[slots.trait] = tables.trait_scores[..., 0]
        weighted = self.posterior * weights
        persons = weighted.sum(axis=1)
        total: Floats = table @ (np.diag(persons) - weighted @ self.posterior.T) @ table.T
        of_items = np.arange(slots.items.stop).reshape(slots.per_item, slots.n_items)
        total[of_items[:, None], of_items] += self._summed_item_hessians(weighted)
        if slots.has_slopes:
            deviations = theta - self.expect(theta[None])
            weighted *= deviations
            total[slots.slopes] += 2 * (points @ weighted.T) @ table.T
            variances = np.einsum("qn,qn->n", weighted, deviations)
            total[slots.slopes, slots.slopes] += (points * variances) @ points.T
        if shares_trait:
            shares = persons[:, None] / persons.sum()
            total[slots.trait, slots.trait] += persons.sum() * tables.trait_hessian(shares, self._distributions)[..., 0]
        total = total[np.ix_(*[self.block.features.slot] * 2)]
        if not shares_trait:
            self._add_trait_by_totals(total, table[slots.items], weights)
        return total

    def _add_trait_by_totals(self, total: Floats, of_items: Floats, weights: Floats) -> None:
        """Where the cells differ in their traits: the trait's own part, and twice its covariance with the items'."""
        slots, features, scores = self.block.slots, self.block.features, self.tables.trait_scores
        deviations = scores - self.gradient[slots.trait, None]
        deviations *= self.posterior
        own = np.einsum("aqn,bqn->abn", deviations, scores) + self._trait_hessian
        add_within_trait(total, self.block, own, weights)
        covariates = (features.covariates * weights).T
        crossed = of_items @ (deviations @ covariates)  # (trait slot, item slot, covariate)
        if slots.has_slopes:
            with_theta = self.tables.theta[:, 0] @ deviations
            crossed[:, slots.slopes] += self.given.points @ (with_theta[:, :, None] * covariates)
        items, trait = np.flatnonzero(features.slot < slots.mean)[:, None], np.flatnonzero(features.slot >= slots.mean)
        in_trait = features.slot[trait] - slots.mean
        total[items, trait] += 2 * crossed[in_trait, features.slot[items], features.covariate[trait]]

    def _root(self) -> tuple[Floats, list[int]]:
        """(slot, term, cell): its products, summed over the terms, are the posterior covariance of the gradient.

        Also gives those of the trait's slots for which they are not. A floor's gradient is too abrupt for polynomials.
        """
        # Cells with curves of their own take polynomials only in a family whose scores are as smooth as a logit's.
        suits = self.tables.shares_items or self.curves.common_scores(self.block.slots.has_slopes) is not None
        if suits and self.block.slots.size * self.posterior.size > _FEW_VALUES:
            root = self._root_by_polynomials()
            if root is not None:
                trait, size = self.block.slots.trait, np.abs(self.block.size)
                variances = self.expect(self.tables.trait_scores**2) - self.gradient[trait] ** 2
                missed = (variances - (root[trait] ** 2).sum(axis=1)) @ size
                return root, np.flatnonzero(missed > _NEGLIGIBLE * size.sum()).tolist()
        return self._root_by_nodes(), []

    def _root_by_nodes(self) -> Floats:
        def centred(table: Floats, out: Floats | None = None) -> Floats:
            return np.subtract(table, weighing(self.posterior)(table), out=out)

        root = self._weighed_scores(centred, np.empty((self.block.slots.size, *self.posterior.shape)))
        root *= np.sqrt(self.posterior)
        return root

    def _root_by_polynomials(self) -> Floats | None:
        """The gradient is smooth over a person's posterior, so a few orthonormal polynomials in theta span it.

        Each cell has its own, from Stieltjes's recurrence. None if the most degrees are not enough for the items.
        """
        size = np.abs(self.block.size)
        root = np.empty((_MOST_DEGREES, self.block.slots.size, len(size)))
        # Each polynomial is held times the square root of the posterior.
        amplitude, added = np.sqrt(self.posterior), 0.0
        earlier, current, norm = np.zeros_like(amplitude), amplitude, np.zeros(len(size))
        for degree, term in enumerate(root):
            following = self.tables.theta * current
            following -= np.einsum("qn,qn->n", following, current) * current
            following -= norm * earlier
            norm = np.sqrt(np.einsum("qn,qn->n", following, following))
            following *= np.divide(1, norm, out=np.zeros_like(norm), where=norm > 1e-7)
            earlier, current = current, following
            self._weighed_scores(weighing(current * amplitude), term[:, None])
            of_items = term[self.block.slots.items]
            before, added = added, np.einsum("sn,sn->n", of_items, of_items) @ size / size.sum()
            if degree and added**2 <= _NEGLIGIBLE * max(before, added):  # the terms fall about geometrically
                return root[: degree + 1].transpose(1, 0, 2)
        return None
