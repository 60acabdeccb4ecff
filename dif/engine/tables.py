"""The items' probabilities and the trait's density on an even grid of the trait, for one block of answer patterns.

The grid is in the trait itself, so the items' probabilities at a node do not depend on a person's trait covariates,
which only weigh the nodes. A table has a last axis of length 1 where all the block's cells share it.
"""

from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np

from dif.engine.blocks import Block
from dif.engine.latent.density import density_at
from dif.engine.latent.shapes import TraitDistribution
from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.families.family import Given
from rasch.common.integration import normalise

# Cells get grids of their own where one grid for all would be this many times as wide as the narrowest needs.
_WIDEST_SHARED = 2.5
# Trial steps may ask for any spread. No maximum lies near these.
_LOG_SD_RANGE = (-12.0, 6.0)


class Patterns:
    """What stays the same about a block's cells while the parameters change."""

    def __init__(self, block: Block) -> None:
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
        shaping = np.unique(features.covariate[features.slot >= slots.shapes.start])
        self.shape_of: Ints | slice = slice(None)
        self.first_of_shape: Ints = np.zeros(1, dtype=np.intp)
        if shaping.any():
            self.shape_of, self.first_of_shape = group_rows(features.covariates[shaping], len(block.size))

    @property
    def are_alike(self) -> bool:
        """Whether the cells differ in nothing but their answers and their clusters."""
        return not (self.items_vary or self.trait_varies) and self.possible.shape[-1] == 1

    def without_shapes(self) -> "Patterns":
        normal = copy(self)
        normal.block, normal.shape_of = self.block.without_shapes(), slice(None)
        normal.first_of_shape = self.first_of_shape[:1]
        return normal

    def given(self) -> Given:
        """Made afresh for each use, since its forms take many times the room of the answers."""
        return Given(self._scores, self._answered, self.block.slots.n_steps)


class Tables:
    """Arrays end in (node, cell). `shift` is the cells' cluster effects."""

    def __init__(self, patterns: Patterns, coefficients: Floats, shift: Floats | float, n_nodes: int) -> None:
        block, slots, covariates = patterns.block, patterns.block.slots, patterns.block.features.covariates
        items = coefficients[slots.items] @ covariates if patterns.items_vary else coefficients[slots.items, :1]
        location = coefficients[[slots.mean, slots.spread]]
        mean, log_sd = location @ covariates if patterns.trait_varies else location[:, :1]
        shapes = coefficients[slots.shapes] @ covariates[:, patterns.first_of_shape]
        self.trait = TraitDistribution(mean + shift, np.exp(log_sd.clip(*_LOG_SD_RANGE)), shapes, patterns.shape_of)

        low, high = self.trait.limits()
        if len(low) > 1 and high.max() - low.min() < _WIDEST_SHARED * (high - low).min():
            low, high = low.min(keepdims=True), high.max(keepdims=True)
        self.theta: Floats = low + (high - low) / (n_nodes - 1) * np.arange(n_nodes)[:, None]
        self.density = density_at(self.trait, self.theta)
        # The nodes' weights sum to exactly 1. Otherwise the rule's error would count once for every person.
        log_total, self._prior = normalise(self.density.log)
        self.log_prior: Floats = self.density.log - log_total

        steps = np.where(patterns.possible, block.eta(items), -np.inf)
        slopes = items[slots.slopes] if slots.has_slopes else np.ones((slots.n_items, 1))
        family = block.family.moved(items[slots.own, 0].reshape(-1, slots.n_items))
        self.curves = family.curves(steps, slopes, self.theta)
        self.shares_items = steps.shape[-1] == self.theta.shape[-1] == 1

    @cached_property
    def trait_scores(self) -> Floats:
        """(trait slot, node, cell): the gradient of the log of the nodes' weights."""
        scores = self.density.scores()
        scores -= np.einsum("sqn,qn->sn", scores, self._prior)[:, None]
        return scores

    def trait_hessian(self, expect: Callable[[Floats], Floats]) -> Floats:
        """(trait slot, trait slot, cell): second derivatives of the log of the nodes' weights, averaged by `expect`."""
        return self.density.hessian(expect) - self._hessian_of_total

    @cached_property
    def _hessian_of_total(self) -> Floats:
        """That of the log of the density's sum over the nodes, which would be zero but for the rule's error."""
        of_density = self.density.hessian(lambda values: np.einsum("fqn,qn->fn", values, self._prior))
        products: Floats = np.einsum("aqn,bqn->abn", self.trait_scores * self._prior, self.trait_scores)
        return of_density + products

    def nodes_needed(self, patterns: Patterns) -> float:
        """How often the standard deviation of a narrow posterior fits into the grid."""
        from_items = patterns.given().over_answered(self.curves.information).max(axis=0).mean()
        precision = from_items + self.trait.narrowest.min() ** -2
        return float((self.theta[-1] - self.theta[0]).max() * np.sqrt(precision))
