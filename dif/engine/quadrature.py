"""Adaptive Gauss-Hermite quadrature over persons, nested in the same over clusters.

Derivatives are posterior moments (Louis's identity): the gradient is the mean of the gradient given the random effects,
and the Hessian is the mean of the Hessian given them plus the covariance of that gradient.
"""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from dif.engine.blocks import MEAN, SD, Block, Hessian, Model, Predictors
from dif.engine.conditional import find_modes, person_modes, within_items
from dif.engine.likelihood import ClusterEffects, Likelihood, Point
from rasch.arrays import Floats

# Nodes need only be near the mode: this many posterior standard deviations.
_CENTRING = 0.03


@cache
def rule(n_nodes: int) -> tuple[Floats, Floats]:
    """Nodes x and the logs of weights w, with sum(w f(x)) near the integral of f(x) / sqrt(2 pi)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2


def _normalise(log_terms: Floats) -> tuple[Floats, Floats]:
    """The log of the sum over the first axis, and each term's share of it."""
    largest = log_terms.max(axis=0)
    shares = np.exp(log_terms - largest)
    total = shares.sum(axis=0)
    return largest + np.log(total), shares / total


class PersonQuadrature:
    """One block's persons. Arrays end in (node, cell)."""

    def __init__(
        self, block: Block, predictors: Predictors, shift: Floats | float, start: Floats, n_nodes: int
    ) -> None:
        self.block, self.sd = block, predictors.sd
        self.mode, at = person_modes(block, predictors, predictors.mean + shift, start, _CENTRING)
        nodes, log_weights = rule(n_nodes)
        spread = 1 / np.sqrt(1 + self.sd**2 * at.information)
        self.u = self.mode + nodes[:, None] * spread
        # Moving theta by x multiplies the odds of score c by exp(x)^c. Where that would overflow, answers are certain.
        reach = 600 / (len(at.p) - 1)
        move = np.clip(nodes[:, None] * (self.sd * spread), -reach, reach)
        self._scores = np.arange(1.0, len(at.p))
        self._odds = at.p[1:, :, None] * np.exp(self._scores[:, None, None, None] * move)
        self._sums = self._odds[0] + at.p[0, :, None]
        for odds in self._odds[1:]:
            self._sums += odds
        log_terms = block.raw_score * move - np.log(self._sums).sum(axis=0) - self.u**2 / 2 + log_weights[:, None]
        log_sum, self.posterior = _normalise(log_terms)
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

    def slope_and_curvature(self) -> tuple[Floats, Floats]:
        """In mu."""
        _, _, residual, information = self._given_trait
        slope = self.expect(residual)
        return slope, np.maximum(self.expect(information - (residual - slope) ** 2), 0)

    def derivatives(self) -> tuple[Floats, Hessian]:
        p, slopes, residual, information = self._given_trait
        block, u = self.block, self.u
        expected = self.expect(p)
        gradient = block.in_slots(block.shares - expected, self.expect(residual), self.expect(residual * u))
        root = np.empty((len(gradient), *u.shape))
        np.subtract(expected[:, :, None], p, out=root[:MEAN].reshape(p.shape))
        root[MEAN], root[SD] = residual - gradient[MEAN], residual * u - gradient[SD]
        root *= np.sqrt(self.posterior)
        items = within_items(-expected, np.einsum("ajqn,bjqn->abjn", p * self.posterior, p))
        with_mean = block.in_slots(2 * self.expect(slopes), self.expect(information))
        slopes_by_u = np.einsum("cjqn,qn->cjn", slopes, self.posterior * u)
        with_sd = block.in_slots(2 * slopes_by_u, 2 * self.expect(information * u), self.expect(information * u * u))
        units = np.zeros((len(gradient), 2, len(block.size)))
        units[MEAN, 0] = units[SD, 1] = -1
        return gradient, Hessian(items, np.stack([with_mean, with_sd], axis=1), units, root)


class Quadrature(Likelihood):
    def __init__(self, model: Model, person_nodes: int, cluster_nodes: int) -> None:
        super().__init__(model)
        self.person_nodes, self.cluster_nodes = person_nodes, cluster_nodes
        self._starts = [np.zeros(len(block.size)) for block in model.blocks]
        self._cluster_start = np.zeros(0 if model.cluster_weights is None else len(model.cluster_weights))

    def cells(self, number: int, parameters: Floats) -> tuple[Floats, Floats, Hessian]:
        persons = self._persons(number, parameters, 0.0)
        return persons.loglik, *persons.derivatives()

    def loglik(self, parameters: Floats) -> float:
        """The value alone."""
        if self.model.cluster_weights is not None:
            return float(self.model.cluster_weights @ self._cluster_posteriors(parameters)[0])
        blocks = enumerate(self.model.blocks)
        return sum(float(self._persons(number, parameters, 0.0).loglik @ block.size) for number, block in blocks)

    def trait_posteriors(self, parameters: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Block by block, the mean and the standard deviation of theta in each cell, given all the answers."""
        shifts, posterior = np.zeros((1, 1)), np.ones((1, 1))
        if self.model.cluster_weights is not None:
            _, v, posterior = self._cluster_posteriors(parameters)
            shifts = parameters[-1] * v
        for number, block in enumerate(self.model.blocks):
            first, second = np.zeros((2, len(block.size)))
            for shift, share in zip(shifts[:, block.clusters], posterior[:, block.clusters], strict=True):
                persons = self._persons(number, parameters, shift)
                effects = shift + persons.sd * persons.u
                first += share * persons.expect(effects)
                second += share * persons.expect(effects**2)
            yield block.slots(parameters)[MEAN] + first, np.sqrt(np.maximum(second - first**2, 0))

    def _persons(self, number: int, parameters: Floats, shift: Floats | float) -> PersonQuadrature:
        block = self.model.blocks[number]
        persons = PersonQuadrature(block, block.predictors(parameters), shift, self._starts[number], self.person_nodes)
        self._starts[number] = persons.mode
        return persons

    def _cluster_posteriors(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cluster's log-likelihood, its (node, cluster) values of v, and their posterior probabilities."""
        omega = parameters[-1]

        def climb(v: Floats) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
            slope, curvature = -v, np.ones_like(v)
            for number, block in enumerate(self.model.blocks):
                first, second = self._persons(number, parameters, omega * v[block.clusters]).slope_and_curvature()
                slope = slope + omega * np.bincount(block.clusters, block.size * first, len(v))
                curvature += omega**2 * np.bincount(block.clusters, block.size * second, len(v))
            return slope, curvature, (slope / curvature, curvature)

        near, (step, curvature) = find_modes(climb, self._cluster_start, 10 * _CENTRING)
        self._cluster_start = mode = near + step
        nodes, log_weights = rule(self.cluster_nodes)
        v = mode + nodes[:, None] / np.sqrt(curvature)
        log_terms = log_weights[:, None] - v**2 / 2 - np.log(curvature) / 2
        for number, block in enumerate(self.model.blocks):
            for node, at_node in enumerate(v):
                persons = self._persons(number, parameters, omega * at_node[block.clusters])
                log_terms[node] += np.bincount(block.clusters, block.size * persons.loglik, len(mode))
        loglik, posterior = _normalise(log_terms)
        return loglik, v, posterior

    def clustered(self, parameters: Floats, weights: Floats) -> Point:
        loglik, v, posterior = self._cluster_posteriors(parameters)
        omega = parameters[-1]
        information, with_omega = self.empty_information(), np.zeros(len(parameters))
        at_nodes = np.zeros((*v.shape, len(parameters)))
        for number, block in enumerate(self.model.blocks):
            own = block.clusters
            for node, (v_cells, shares) in enumerate(zip(v[:, own], posterior[:, own], strict=True)):
                gradient, hessian = self._persons(number, parameters, omega * v_cells).derivatives()
                cell_weights, mean_row = block.size * weights[own] * shares, hessian.mean_row()
                information.add(block.parameters, block.information(hessian, cell_weights))
                with_omega[block.parameters] += block.total(mean_row, cell_weights * v_cells)
                with_omega[-1] += mean_row[MEAN] @ (cell_weights * v_cells**2) / 2
                block.add_by_cluster(at_nodes[node], gradient)
                at_nodes[node, :, -1] += np.bincount(own, block.size * gradient[MEAN] * v_cells, len(weights))
        scores = np.einsum("kc,kcp->cp", posterior, at_nodes)
        at_nodes -= scores
        mean = (posterior * v).sum(axis=0)
        slopes = np.einsum("kc,kcp->cp", omega * posterior * v, at_nodes)
        slopes[:, -1] += mean
        root = (at_nodes * np.sqrt(posterior * weights)[:, :, None]).reshape(-1, len(parameters))
        information.border -= root.T @ root
        information.border[-1] -= with_omega
        information.border[:, -1] -= with_omega
        effects = ClusterEffects(omega * mean, omega**2 * (posterior * (v - mean) ** 2).sum(axis=0), slopes, scores)
        return Point(float(weights @ loglik), weights @ scores, information, effects)
