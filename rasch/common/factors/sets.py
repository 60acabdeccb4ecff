"""The integral over one factor: the likelihood of a set's answers at each theta, and its derivatives.

By Louis's identity the gradient is the mean, over the factor's posterior, of the gradient given the factor. The Hessian
is the mean of the Hessian given the factor, plus the covariance of that gradient.

Subscripts: q is a node of theta, r one of the factor, j and k are items, a and b answers, s and t slots, u cells.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, group_rows
from rasch.common.curves import chances_of_sum
from rasch.common.families.family import Family, Given, ItemCurves, summed
from rasch.common.integration import nodes_needed, normal_weights, normalise

# The factor's grid, in its standard deviations. The work goes with its nodes, so half the usual `bend` must do.
_REACH, _MOST_NODES, _BEND = 5.0, 81, 1.5
_LEAST_CHANCE = 1e-300


class ItemSet:
    """Some items on a grid of theta and of their factor. Items without a factor have a grid of one node."""

    def __init__(self, family: Family, steps: Floats, slopes: Floats, theta: Floats, factor_slopes: Floats) -> None:
        self._family, self._theta = family, theta[:, None]
        self.nodes = _factor_nodes(family.curves(steps, slopes, theta), factor_slopes)
        self.prior = normal_weights(self.nodes)
        logits = slopes[:, None, None] * self._theta + np.outer(factor_slopes, self.nodes)[:, None, :, None]
        self._steps = steps[:, :, None, None] + np.multiply.outer(np.arange(len(steps)), logits)
        """(a, j, q, r, u)"""
        self.is_shared = self._steps.shape[-1] == 1
        self.curves = self._curves_at(self._steps)

    def _curves_at(self, steps: Floats) -> ItemCurves:
        """Both traits are already in the steps, and each node of each cell stands as a cell."""
        return self._family.curves(steps.reshape(*steps.shape[:2], -1), np.ones((steps.shape[1], 1)), np.zeros((1, 1)))

    def on_grid(self, table: Floats) -> Floats:
        """From a table of `curves` to (..., q, r, u)."""
        return table.reshape(*table.shape[:-2], *self._steps.shape[2:4], -1)

    def averaged(self, table: Floats) -> Floats:
        return np.asarray(self.prior @ self.on_grid(table))

    def sum_chances(self) -> Floats:
        """(sum, q, u)"""
        return self.averaged(chances_of_sum(self.curves.p.swapaxes(0, 1)))

    @cached_property
    def log_chances(self) -> Floats:
        """(a, j, q, r, u)"""
        return self.on_grid(np.log(np.maximum(self.curves.p, _LEAST_CHANCE)))

    def derivatives(self, scores: Scores) -> "_Derivatives":
        """Of the log chances of (j, u) scores. A shared set takes any number of columns."""
        shape = (*self._steps.shape[:-1], scores.shape[1])
        given = Given.of(np.broadcast_to(scores[:, None, None], shape[1:]).reshape(len(scores), -1), shape[0] - 1)
        curves = self._curves_at(np.broadcast_to(self._steps, shape)) if self.is_shared else self.curves
        return _Derivatives(self, curves, given, shape[0] - 1 + self._family.n_own)

    @cached_property
    def of_every_answer(self) -> "_Derivatives":
        """With a column for each score."""
        n_scores, n_items = self._steps.shape[:2]
        return self.derivatives(np.tile(np.arange(n_scores, dtype=np.int8), (n_items, 1)))

    def with_both_slopes(self, derivatives: Floats) -> Floats:
        """Add the slots of the slope and the factor slope along the first axis. Each moves all of an item's steps."""
        n_steps = len(self._steps) - 1
        shift = np.tensordot(np.arange(1.0, n_steps + 1), derivatives[:n_steps], 1)[None]
        parts = derivatives[:n_steps], shift * self._theta, derivatives[n_steps:], shift * self.nodes[:, None]
        return np.concatenate(parts)


def _factor_nodes(curves: ItemCurves, factor_slopes: Floats) -> Floats:
    if not factor_slopes.any():
        return np.zeros(1)
    precision = 1 + factor_slopes**2 @ curves.easiness_information.max(axis=(1, 2))
    return np.linspace(-_REACH, _REACH, min(nodes_needed(2 * _REACH, precision, factor_slopes, _BEND), _MOST_NODES))


class _Derivatives:
    """Given both traits."""

    def __init__(self, items: ItemSet, curves: ItemCurves, given: Given, n_slots: int) -> None:
        self._items, self._curves, self._given, self._n_slots = items, curves, given, n_slots

    @cached_property
    def gradient(self) -> Floats:
        """(s, j, q, r, u)"""

        def unweighed(table: Floats, out: Floats | None = None) -> Floats:
            return np.positive(table, out=out)

        out = np.empty((self._n_slots, len(self._given.scores), 1, self._given.scores.shape[1]))
        self._curves.kernel_scores(self._given, unweighed, False, out)
        self._curves.add_constant_scores(self._given, out[:, :, 0])
        return self._items.with_both_slopes(self._items.on_grid(out))

    @cached_property
    def hessian(self) -> Floats:
        """(s, t, j, q, r, u)"""

        def untallied(marked: Flags | Floats | None) -> Floats:
            return np.ones((1, self._given.scores.shape[1])) if marked is None else marked[..., None, :].astype(float)

        inner = self._items.on_grid(self._curves.hessians(self._given, untallied, False)[..., None, :])
        return self._items.with_both_slopes(self._items.with_both_slopes(inner).swapaxes(0, 1))


class SetIntegrals(ABC):
    """Of some cells' (j, u) scores, in which -1 is no answer."""

    def __init__(self, items: ItemSet, scores: Scores) -> None:
        self._items, self._scores, log_chances = items, scores, items.log_chances
        self._answers = Given.of(scores, len(log_chances) - 1).indicators.reshape(-1, scores.shape[1])
        """(a and j, u)"""
        n_theta, n_factor = log_chances.shape[2:4]
        table = log_chances.reshape(len(self._answers), n_theta * n_factor, -1).swapaxes(0, 1)
        terms = summed(table, self._answers).reshape(n_theta, n_factor, -1)
        terms += np.log(items.prior)[:, None]
        self._loglik, self._posterior = normalise(terms.swapaxes(0, 1), out=terms.swapaxes(0, 1))[0], terms

    @property
    def loglik(self) -> Floats:
        """(q, u)"""
        return self._loglik

    @property
    @abstractmethod
    def gradient(self) -> Floats:
        """(s, j, q, u)"""

    @abstractmethod
    def hessian(self, weights: Floats) -> Floats:
        """(s, j, t, k, u), summed over theta with (q, u) weights. Cells that share their curves are summed too."""


class _OwnCurves(SetIntegrals):
    @cached_property
    def _given_factor(self) -> _Derivatives:
        return self._items.derivatives(self._scores)

    @cached_property
    def gradient(self) -> Floats:
        return np.asarray(np.einsum("sjqru,qru->sjqu", self._given_factor.gradient, self._posterior))

    def hessian(self, weights: Floats) -> Floats:
        joint, items = weights[:, None] * self._posterior, np.arange(len(self._scores))
        root = (self._given_factor.gradient - self.gradient[..., None, :]) * np.sqrt(joint)
        by_cell = np.ascontiguousarray(np.moveaxis(root, -1, 0)).reshape(root.shape[-1], -1, joint[..., 0].size)
        total = np.moveaxis(by_cell @ by_cell.swapaxes(1, 2), 0, -1).reshape(*root.shape[:2] * 2, -1)
        total[:, items, :, items] += np.einsum("stjqru,qru->jstu", self._given_factor.hessian, joint)
        return total


class _SharedCurves(SetIntegrals):
    """The work goes by the set's distinct patterns, and the derivatives come from tables by answer."""

    def __init__(self, items: ItemSet, scores: Scores) -> None:
        self._pattern, first = group_rows(scores, scores.shape[1])
        super().__init__(items, scores[:, first])

    @property
    def loglik(self) -> Floats:
        return self._loglik[:, self._pattern]

    @cached_property
    def _by_pattern(self) -> Floats:
        by_answer = self._items.of_every_answer.gradient
        means = np.zeros((*by_answer.shape[:3], self._scores.shape[1]))
        for item, score in np.ndindex(len(self._scores), by_answer.shape[-1]):
            gave = np.flatnonzero(self._scores[item] == score)
            of_answer = np.ascontiguousarray(by_answer[:, item, ..., score].swapaxes(0, 1))
            means[:, item][..., gave] = (of_answer @ self._posterior.take(gave, axis=-1)).swapaxes(0, 1)
        return means

    @cached_property
    def gradient(self) -> Floats:
        return self._by_pattern.take(self._pattern, axis=-1)

    def hessian(self, weights: Floats) -> Floats:
        given_factor, answers, items = self._items.of_every_answer, self._answers, np.arange(len(self._scores))
        n_slots, n_items, *_, n_scores = given_factor.gradient.shape
        weights = np.array([np.bincount(self._pattern, row, answers.shape[1]) for row in weights])
        joint = (weights[:, None] * self._posterior).reshape(-1, answers.shape[1])
        # With n for a node of both traits: the gradients of each answer, and the persons who gave each two answers.
        gradient = given_factor.gradient.reshape(n_slots, n_items, -1, n_scores)
        pairs = joint @ (answers[:, None] * answers).reshape(-1, answers.shape[1]).T
        pairs = pairs.reshape(-1, n_scores, n_items, n_scores, n_items)
        by_first = pairs.transpose(2, 0, 1, 3, 4).reshape(n_items, len(joint), n_scores, -1)
        half = gradient.transpose(1, 2, 0, 3) @ by_first
        half = half.reshape(n_items, -1, n_slots, n_scores, n_items).transpose(4, 2, 0, 1, 3)
        total = half.reshape(n_items, n_slots * n_items, -1) @ gradient.reshape(n_slots, n_items, -1).transpose(1, 2, 0)
        total = total.transpose(1, 2, 0).reshape(n_slots, n_items, n_slots, n_items)
        within = given_factor.hessian.reshape(n_slots, *gradient.shape)
        total[:, items, :, items] += np.einsum("stjna,najaj->jst", within, pairs)
        root = (self._by_pattern * np.sqrt(weights)).reshape(n_slots * n_items, -1)
        return np.asarray(total - (root @ root.T).reshape(total.shape))[..., None]


def integrals_of(items: ItemSet, scores: Scores) -> SetIntegrals:
    return (_SharedCurves if items.is_shared else _OwnCurves)(items, scores)
