"""Gauss-Hermite quadrature around each cell's mode."""

from functools import cached_property
from typing import Self

import numpy as np

from dif.engine.blocks import Block, Model
from dif.engine.classic.conditional import Predictors, person_modes
from dif.engine.hessians import Hessian, with_diagonal
from dif.engine.quadrature import Quadrature, rule
from dif.engine.solving.newton import maximise
from rasch.common.arrays import Flags, Floats
from rasch.common.integration import normalise, trait_moments

# Nodes need only be near the mode: this many posterior standard deviations.
_CENTRING = 0.25
_LARGEST_EXPONENT = 600  # a double overflows past exp(709)
# A gain in deviance so large that the variances, which the number of nodes depends on, are still changing.
_ROUGH = 100.0


class PersonQuadrature:
    """One block's persons. Arrays end in (node, cell)."""

    def __init__(
        self, block: Block, predictors: Predictors, shift: Floats | float, start: Floats, n_nodes: int
    ) -> None:
        self.block, self.mean, self.sd = block, predictors.mean + shift, predictors.sd
        self.mode, at = person_modes(block, predictors, self.mean, start, _CENTRING)
        nodes, log_weights = rule(n_nodes)
        spread = 1 / np.sqrt(1 + self.sd**2 * at.information)
        self.u = self.mode + nodes[:, None] * spread
        # Moving theta by x multiplies the odds of score c by exp(x)^c. Where that would overflow, answers are certain.
        reach = _LARGEST_EXPONENT / (len(at.p) - 1)
        move = np.clip(nodes[:, None] * (self.sd * spread), -reach, reach)
        self._scores = np.arange(1.0, len(at.p))
        self._odds = at.p[1:, :, None] * np.exp(self._scores[:, None, None, None] * move)
        self._sums = self._odds[0] + at.p[0, :, None]
        for odds in self._odds[1:]:
            self._sums += odds
        log_terms = block.raw_score * move - self.u**2 / 2 + log_weights[:, None]
        # A logarithm costs many multiplications, so take it of products of as many items as cannot overflow.
        together = int(_LARGEST_EXPONENT / max(np.abs(move[0]).max() * len(self._scores), 1.0)) or 1
        for first in range(0, len(self._sums), together):
            log_terms -= np.log(self._sums[first : first + together].prod(axis=0))
        log_sum, self.posterior = normalise(log_terms)
        self.loglik: Floats = at.loglik + log_sum + np.log(spread)

    @cached_property
    def _given_trait(self) -> tuple[Floats, Floats, Floats, Floats]:
        """At each node: the probabilities, their slopes in theta, the residual and the information."""
        p = np.divide(self._odds, self._sums, out=self._odds)
        means = p[0] if len(p) == 1 else np.einsum("c,cjqn->jqn", self._scores, p)
        slopes = self._scores[:, None, None, None] - means
        slopes *= p
        information = np.einsum("c,cqn->qn", self._scores, slopes.sum(axis=1))
        return p, slopes, self.block.raw_score - means.sum(axis=0), information

    def expect(self, values: Floats) -> Floats:
        expectation: Floats = np.einsum("...qn,qn->...n", values, self.posterior)
        return expectation

    def trait_moments(self) -> tuple[Floats, Floats]:
        return trait_moments(self.mean + self.sd * self.u, self.posterior)

    def slope_and_curvature(self) -> tuple[Floats, Floats]:
        _, _, residual, information = self._given_trait
        slope = self.expect(residual)
        return slope, np.maximum(self.expect(information - (residual - slope) ** 2), 0)

    def derivatives(self) -> tuple[Floats, Hessian]:
        p, slopes, residual, information = self._given_trait
        block, u, mean, sd = self.block, self.u, self.block.slots.mean, self.block.slots.spread
        expected = self.expect(p)
        gradient = block.in_slots(block.shares - expected, self.expect(residual), self.expect(residual * u))
        root = np.empty((len(gradient), *u.shape))
        np.subtract(expected[:, :, None], p, out=root[block.slots.steps].reshape(p.shape))
        root[mean], root[sd] = residual - gradient[mean], residual * u - gradient[sd]
        root *= np.sqrt(self.posterior)
        items = with_diagonal(-expected, np.einsum("ajqn,bjqn->abjn", p * self.posterior, p))
        with_mean = block.in_slots(2 * self.expect(slopes), self.expect(information))
        slopes_by_u = np.einsum("cjqn,qn->cjn", slopes, self.posterior * u)
        with_sd = block.in_slots(2 * slopes_by_u, 2 * self.expect(information * u), self.expect(information * u * u))
        units = np.zeros((len(gradient), 2, len(block.size)))
        units[mean, 0] = units[sd, 1] = -1
        return gradient, Hessian(block, items, np.stack([with_mean, with_sd], axis=1), units, root)


class RawScoreQuadrature(Quadrature):
    person_rules = (7, 11, 15, 21, 31, 45, 67, 101, 151, 227, 341)
    suits_itself, relative_error = False, 1e-13

    def __init__(self, model: Model, person_nodes: int, cluster_nodes: int) -> None:
        super().__init__(model, person_nodes, cluster_nodes)
        self._starts = [np.zeros(len(block.size)) for block in model.blocks]

    @property
    def tolerance(self) -> float:
        return 1e-8  # the cells are few, so steps are cheap

    def approach(self, start: Floats, held: Flags) -> tuple[Self, Floats]:
        return self, maximise(self, start, held, tolerance=_ROUGH, max_iterations=4, max_halvings=2).parameters

    def persons(self, number: int, parameters: Floats, shift: Floats | float) -> PersonQuadrature:
        block = self.model.blocks[number]
        predictors = Predictors.of(block, parameters)
        persons = PersonQuadrature(block, predictors, shift, self._starts[number], self.person_nodes)
        self._starts[number] = persons.mode
        return persons
