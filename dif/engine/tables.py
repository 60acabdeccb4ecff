"""The items' probabilities and the trait's density on an even grid of the trait, for one block of answer patterns.

The grid is in the trait itself, so the items' probabilities at a node do not depend on a person's trait covariates,
which only weigh the nodes. A table has a last axis of length 1 where all the block's cells share it.
"""

from copy import copy
from functools import cached_property

import numpy as np

from dif.engine.blocks import Block
from dif.engine.latent.density import density_at
from dif.engine.latent.shapes import TraitDistribution
from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.families.family import Given, summed
from rasch.common.integration import normalise
from rasch.common.sampling import sum_rows

# Cells get grids of their own where one grid for all would be this many times as wide as the narrowest needs.
_WIDEST_SHARED = 2.5
# Trial steps may ask for any spread. No maximum lies near these.
_LOG_SD_RANGE = (-12.0, 6.0)


class Distributions:
    """Cells of one cluster with the same trait covariates share the trait's distribution, which is computed once."""

    def __init__(self, block: Block, shared: bool) -> None:
        features, slots = block.features, block.slots
        self.first: Ints | slice = slice(None)
        """One cell of each."""
        self._of_cell: Ints | None = None
        if shared:
            of_trait = features.covariates[np.unique(features.covariate[features.slot >= slots.mean])]
            of_cell, first = group_rows([key for key in (*of_trait, block.clusters) if np.ptp(key)], len(block.size))
            if 2 * len(first) <= len(of_cell):  # or else copying would cost what sharing saves
                self.first, self._of_cell, self._size = first, of_cell, block.size
        self.covariates = features.covariates[:, self.first]
        self.shape_of: Ints | slice = slice(None)
        self.first_of_shape: Ints = np.zeros(1, dtype=np.intp)
        if (shaping := np.unique(features.covariate[features.slot >= slots.shapes.start])).any():
            self.shape_of, self.first_of_shape = group_rows(self.covariates[shaping], self.covariates.shape[1])

    def by_cell(self, table: Floats) -> Floats:
        return table if self._of_cell is None or table.shape[-1] == 1 else table.take(self._of_cell, axis=-1)

    def averaged(self, table: Floats) -> Floats:
        """From (node, cell) to (node, distribution). A table of one cell stands for all."""
        if self._of_cell is None or table.shape[-1] == 1:
            return table
        sizes = np.bincount(self._of_cell, self._size)
        return np.ascontiguousarray(sum_rows(table.T, self._of_cell, len(sizes), self._size).T / sizes)


class Patterns:
    """What stays the same about a block's cells while the parameters change."""

    def __init__(self, block: Block, *, shares_distributions: bool = True) -> None:
        self.block, slots, features = block, block.slots, block.features
        # An item with one possible answer, such as one that was not asked, adds nothing to the likelihood.
        answered = block.possible.sum(axis=0, dtype=np.int8) > 1
        self._answered = None if answered.all() else answered
        self._scores = np.einsum("c,cjn->jn", np.arange(len(block.chosen), dtype=np.int8), block.chosen.view(np.int8))
        self._scores *= answered
        common = (block.possible & answered).any(axis=2, keepdims=True)
        common[0] |= ~common.any(axis=0)
        self.possible = block.possible if ((block.possible != common) & answered).any() else common
        self.items_vary, self.trait_varies = features.vary_in(slots.items), features.vary_in(slots.trait)
        self._shares_distributions = shares_distributions

    @cached_property
    def distributions(self) -> Distributions:
        return Distributions(self.block, self._shares_distributions)

    @property
    def are_alike(self) -> bool:
        """Whether the cells differ in nothing but their answers and their clusters."""
        return not (self.items_vary or self.trait_varies) and self.possible.shape[-1] == 1

    def without_shapes(self) -> "Patterns":
        normal = copy(self)
        normal.block = self.block.without_shapes()
        vars(normal).pop("distributions", None)
        return normal

    def given(self) -> Given:
        """Made afresh for each use, since its forms take many times the room of the answers."""
        return Given(self._scores, self._answered, self.block.slots.n_steps)


class Tables:
    """Arrays end in (node, cell). `shift` is the cells' cluster effects."""

    def __init__(self, patterns: Patterns, coefficients: Floats, shift: Floats | float, n_nodes: int) -> None:
        block, slots, covariates = patterns.block, patterns.block.slots, patterns.block.features.covariates
        items = coefficients[slots.items] @ covariates if patterns.items_vary else coefficients[slots.items, :1]
        self._distributions = distributions = patterns.distributions
        location = coefficients[[slots.mean, slots.spread]]
        mean, log_sd = location @ distributions.covariates if patterns.trait_varies else location[:, :1]
        shapes = coefficients[slots.shapes] @ distributions.covariates[:, distributions.first_of_shape]
        shift = shift[distributions.first] if isinstance(shift, np.ndarray) else shift
        self.trait = TraitDistribution(
            mean + shift, np.exp(log_sd.clip(*_LOG_SD_RANGE)), shapes, distributions.shape_of
        )

        low, high = self.trait.limits()
        if len(low) > 1 and high.max() - low.min() < _WIDEST_SHARED * (high - low).min():
            low, high = low.min(keepdims=True), high.max(keepdims=True)
        theta = low + (high - low) / (n_nodes - 1) * np.arange(n_nodes)[:, None]
        self._density = density_at(self.trait, theta)
        # The nodes' weights sum to exactly 1. Otherwise the rule's error would count once for every person.
        log_total, self._prior = normalise(self._density.log)
        self.theta, self.log_prior = distributions.by_cell(theta), distributions.by_cell(self._density.log - log_total)

        steps = np.where(patterns.possible, block.eta(items), -np.inf)
        slopes = items[slots.slopes] if slots.has_slopes else np.ones((slots.n_items, 1))
        family = block.family.moved(items[slots.own, 0].reshape(-1, slots.n_items))
        self.curves = family.curves(steps, slopes, self.theta)
        self.shares_items = steps.shape[-1] == self.theta.shape[-1] == 1

    @cached_property
    def _scores(self) -> Floats:
        scores = self._density.scores()
        scores -= summed(scores, self._prior)[:, None]
        return scores

    @cached_property
    def trait_scores(self) -> Floats:
        """(trait slot, node, cell): the gradient of the log of the nodes' weights."""
        return self._distributions.by_cell(self._scores)

    def trait_hessian(self, posterior: Floats, distributions: Distributions) -> Floats:
        """(trait slot, trait slot, cell): posterior means of the second derivatives of the log of the nodes' weights.

        Cells of one distribution get their average, which is right in any sum that weighs them by their sizes. The
        prior's terms are those of the density's sum over the nodes, and would cancel but for the rule's error.
        `distributions` are those of the posterior's block, since several blocks may share these tables.
        """
        excess = distributions.averaged(posterior) - self._prior
        hessian = self._density.hessian(lambda values: summed(values, excess))
        hessian -= np.einsum("aqn,bqn->abn", self._scores * self._prior, self._scores)
        return np.broadcast_to(distributions.by_cell(hessian), (*hessian.shape[:2], posterior.shape[1]))

    def nodes_needed(self, patterns: Patterns) -> float:
        """How often the standard deviation of a narrow posterior fits into the grid."""
        from_items = patterns.given().over_answered(self.curves.information).max(axis=0).mean()
        precision = from_items + self.trait.narrowest.min() ** -2
        return float((self.theta[-1] - self.theta[0]).max() * np.sqrt(precision))
