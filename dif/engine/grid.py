"""Quadrature on an even grid of the trait, for models with item slopes or a trait that is not normal.

Where cells share a table, every posterior mean over it is one matrix product. Derivatives follow Louis's identity, as
in `quadrature`. Its costly part is the posterior covariance of the gradient, which is taken in one of three ways.
"""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from dif.engine.blocks import Model
from dif.engine.hessians import (
    Curvature,
    GradientProducts,
    add_within_items,
    add_within_set,
    add_within_trait,
    in_parameters,
    outer_products,
    set_slot,
)
from dif.engine.quadrature import Quadrature
from dif.engine.solving.newton import maximise
from dif.engine.tables import Patterns, Tables
from rasch.common.arrays import Flags, Floats
from rasch.common.families.family import Weigh
from rasch.common.integration import PatternIntegrals, weighing

# Below this many slots times nodes times cells, the covariance is quickest taken node by node.
_FEW_VALUES = 40_000
# An expansion ends where the next polynomial would add less than this to the mean person's summed variances.
_NEGLIGIBLE, _MOST_DEGREES = 3e-5, 12
# A step is costly, so the search stops when the next one promises less than this in deviance. Each parameter past
# `_MANY` adds as much again. They are then 0.03 standard errors off before the last step.
_TOLERANCE, _MANY = 1e-3, 500
# The approach to the maximum ends where a step promises less than this in deviance, or after this many rounds.
_NEAR_ENOUGH, _MOST_ROUNDS = 2.0, 3
_ROUND = 3  # steps between two looks at the number of nodes
_NEAR_ENOUGH_EACH = 0.004  # for each parameter of a large model, whose small gains add up


class PersonGrid(PatternIntegrals):
    """One block's persons, with the derivatives of their integrals. Arrays end in (node, cell)."""

    def __init__(self, patterns: Patterns, tables: Tables) -> None:
        super().__init__(patterns.given(), tables.curves, tables.log_prior)
        self.tables, self.block = tables, patterns.block

    @cached_property
    def _trait_hessian(self) -> Floats:
        return self.tables.trait_hessian(self.expect)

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
        all_alike = tables.shares_items and tables.log_prior.shape[-1] == 1 and self.given.answered is None
        if all_alike and (common := self.curves.common_scores(with_slopes)) is not None:
            return in_parameters(block, self._hessian_by_totals(common, weights)[np.ix_(*[block.features.slot] * 2)])
        root, lacking = self._root()
        total = outer_products(block, weights, root)
        for number in lacking:
            set_slot(total, block, block.slots.mean + number, self._covariances_with(number), weights)
        add_within_trait(total, block, self._trait_hessian, weights)
        weighted = self.posterior * weights
        for items, matrices in self.curves.joint_hessians(self.given, weighted, with_slopes):
            add_within_set(total, block, items, matrices)
        if tables.shares_items:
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
        """(slot, slot), where the cells share every table and answered every item, and the family has common scores.

        The gradient given theta is then a(theta) + T(theta), where a is linear in theta and holds the answers, and the
        table T is the same for all. Its covariance is that of a, twice that between a and T, and that of T.
        """
        slots, tables, theta, points = self.block.slots, self.tables, self.tables.theta, self.given.points
        table = np.concatenate([common.reshape(-1, len(theta)), tables.trait_scores[..., 0]])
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
        shares = persons / persons.sum()
        total[slots.trait, slots.trait] += persons.sum() * tables.trait_hessian(lambda values: shares @ values)[..., 0]
        return total

    def _root(self) -> tuple[Floats, list[int]]:
        """(slot, term, cell): its products, summed over the terms, are the posterior covariance of the gradient.

        Also gives those of the trait's slots for which they are not. A floor's gradient is too abrupt for polynomials.
        """
        if self.tables.shares_items and self.block.slots.size * self.posterior.size > _FEW_VALUES:
            root = self._root_by_polynomials()
            if root is not None:
                trait, size = self.block.slots.trait, self.block.size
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
        size = self.block.size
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


class GridQuadrature(Quadrature):
    """`Quadrature` with each person's integral taken on a grid."""

    person_rules = (17, 21, 25, 30, 36, 44, 54, 67, 85, 109, 141, 183, 239, 313, 409, 535)
    suits_itself, relative_error = True, 2e-9

    def __init__(
        self, model: Model, person_nodes: int, cluster_nodes: int, patterns: list[Patterns] | None = None
    ) -> None:
        super().__init__(model, person_nodes, cluster_nodes)
        self._patterns = patterns or [Patterns(block) for block in model.blocks]
        self._by_gradients = False
        self._last: tuple[object, Tables] | None = None

    def of_normal_trait(self) -> "GridQuadrature":
        """The likelihood with every shape at 0, which takes much less work if their slots are left out."""
        patterns = [each.without_shapes() for each in self._patterns]
        return GridQuadrature(replace(self.model, blocks=tuple(each.block for each in patterns)), *self.nodes, patterns)

    @property
    def tolerance(self) -> float:
        return _TOLERANCE * max(self.model.n_parameters - _MANY, 1)

    def approach(self, start: Floats, held: Flags) -> tuple[Self, Floats]:
        """Far from the maximum the Hessian is not definite, and Newton's steps can leap to a lesser peak.

        Steps by the gradients' outer products do not, and cost less. They leave any clusters out.
        """
        alone = copy(self)
        alone.model, alone._by_gradients = replace(self.model, cluster_weights=None), True
        nodes, held = self._suited_nodes(start, self.person_nodes), held | self.model.is_sd
        near_enough, point = max(_NEAR_ENOUGH, _NEAR_ENOUGH_EACH * len(start)), None
        # After the first round, a step that overshoots shows that the outer products have done what they can.
        for halvings in (2, *[0] * (_MOST_ROUNDS - 1)):  # as the trait's shape emerges, it may need more nodes
            rule = alone.with_nodes(nodes, self.cluster_nodes)
            found = maximise(
                rule, start, held, tolerance=near_enough, max_iterations=_ROUND, max_halvings=halvings, at_start=point
            )
            start, point, nodes = found.parameters, found.point, self._suited_nodes(found.parameters, nodes)
            stalled = found.iterations < _ROUND
            if found.converged or (stalled and (not halvings or nodes == rule.person_nodes)):
                break
        return self.with_nodes(nodes, self.cluster_nodes), start

    def _suited_nodes(self, parameters: Floats, at_present: int) -> int:
        """Space the nodes by about the narrowest posterior's standard deviation, in a few of the blocks."""
        some = self._patterns[:: -(-len(self._patterns) // 3)]
        tables = (Tables(patterns, patterns.block.coefficients(parameters), 0.0, at_present) for patterns in some)
        needed = max(map(Tables.nodes_needed, tables, some))
        return min(self.person_rules[:-1], key=lambda nodes: abs(nodes - needed))

    def cells(self, number: int, parameters: Floats) -> tuple[Floats, Floats, Curvature]:
        persons = self.persons(number, parameters, 0.0)
        curvature = GradientProducts(persons.block, persons.gradient) if self._by_gradients else persons
        return persons.loglik, persons.gradient, curvature

    def persons(self, number: int, parameters: Floats, shift: Floats | float) -> PersonGrid:
        return PersonGrid(self._patterns[number], self._tables(self._patterns[number], parameters, shift))

    def _tables(self, patterns: Patterns, parameters: Floats, shift: Floats | float) -> Tables:
        """A large group's cells fill many blocks in a row, which can share their tables."""
        coefficients = patterns.block.coefficients(parameters)
        if not patterns.are_alike or isinstance(shift, np.ndarray):
            return Tables(patterns, coefficients, shift, self.person_nodes)
        key = (coefficients.tobytes(), patterns.possible.shape, patterns.possible.tobytes(), shift, self.person_nodes)
        if self._last is None or self._last[0] != key:
            self._last = key, Tables(patterns, coefficients, shift, self.person_nodes)
        return self._last[1]
