"""Integrals over persons, nested in adaptive quadrature over clusters.

Derivatives are posterior moments (Louis's identity): the gradient is the mean of the gradient given the random effects,
and the Hessian is the mean of the Hessian given them plus the covariance of that gradient.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cache
from typing import Protocol, Self

import numpy as np

from dif.engine.blocks import Block, Model
from dif.engine.clusters import ClusterEffects
from dif.engine.hessians import Curvature
from dif.engine.likelihood import ClusteredPoint, Likelihood
from dif.engine.solving.information import Information
from dif.engine.solving.modes import find_modes
from rasch.common.arrays import Flags, Floats
from rasch.common.integration import normalise

# Probabilities at all nodes that may be kept from the pass that weighs the nodes, for the pass that differentiates.
_KEPT = 4_000_000
# Gauss-Hermite is best for posteriors near the normal. One that needs more nodes than this is not: under a large
# variance, an extreme score gives a cliff on one side and the prior's long tail on the other.
_MOST_HERMITE_NODES = 43


@cache
def rule(n_nodes: int) -> tuple[Floats, Floats]:
    """Nodes x and the logs of weights w, with sum(w f(x)) near the integral of f(x) / sqrt(2 pi)."""
    if n_nodes <= _MOST_HERMITE_NODES:
        nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
        return nodes, np.log(weights / weights.sum()) + nodes**2 / 2
    # The trapezoid rule in t, with x = 1.5 sinh(t): dense at the mode, and reaching further with every node.
    reach = np.arcsinh(2.5 * np.sqrt(n_nodes) / 1.5)
    t, spacing = np.linspace(-reach, reach, n_nodes, retstep=True)
    return 1.5 * np.sinh(t), np.log(1.5 * np.cosh(t) * spacing / np.sqrt(2 * np.pi))


class ShiftedIntegrals(Protocol):
    """The integrals over the trait of one block's persons, at given effects of their clusters.

    For several sets of effects, the arrays hold all the cells once for each.
    """

    block: Block

    @property
    def loglik(self) -> Floats: ...

    def derivatives(self) -> tuple[Floats, Curvature]:
        """Each cell's (slot, cell) gradient, and its second derivatives."""

    def slope_and_curvature(self) -> tuple[Floats, Floats]:
        """The first derivative of the log-likelihood in mu, and minus the second."""


class PersonIntegrals(ShiftedIntegrals, Protocol):
    def trait_moments(self) -> tuple[Floats, Floats]:
        """The posterior mean and standard deviation of theta."""


class Quadrature(Likelihood):
    """The likelihood with a given number of nodes for each person and for each cluster. Subclasses do the persons."""

    person_rules: tuple[int, ...]
    """The numbers of nodes to try, in turn."""
    cluster_rules: tuple[int, ...] = (3, 5, 7, 11, 17, 27, 43, 67)
    suits_itself: bool
    """Whether `approach` finds about the right rule, so that it need be checked only at the end."""
    relative_error: float
    """Two rules whose deviances differ by less than this share of the log-likelihood agree as well as they can."""

    def __init__(self, model: Model, person_nodes: int, cluster_nodes: int) -> None:
        super().__init__(model)
        self.person_nodes, self.cluster_nodes = person_nodes, cluster_nodes
        self._cluster_modes, self._cluster_curvatures = np.zeros((2, model.n_clusters))
        self._centred_at = np.zeros(0)

    @property
    def nodes(self) -> tuple[int, int]:
        return self.person_nodes, self.cluster_nodes

    def with_nodes(self, person_nodes: int, cluster_nodes: int) -> Self:
        """The same likelihood by other rules. Where the nodes lie is still known."""
        other = copy(self)
        other.person_nodes, other.cluster_nodes = person_nodes, cluster_nodes
        return other

    def approach(self, start: Floats, held: Flags) -> tuple[Self, Floats]:
        """A rough climb, to learn how many nodes the maximum needs: the rule to go on with, and the point reached."""
        raise NotImplementedError

    @property
    def tolerance(self) -> float:
        """The gain in deviance that is not worth another Newton step."""
        raise NotImplementedError

    def cells(self, number: int, parameters: Floats) -> tuple[Floats, Floats, Curvature]:
        persons = self.persons(number, parameters, 0.0)
        return persons.loglik, *persons.derivatives()

    def loglik(self, parameters: Floats) -> float:
        """The value alone."""
        cost = 0.0 if self.model.penalty is None else self.model.penalty.cost(parameters)
        if self.model.cluster_weights is not None:
            return float(self.model.cluster_weights @ self._cluster_posteriors(parameters)[0]) - cost
        blocks = enumerate(self.model.blocks)
        return sum(float(self.persons(number, parameters, 0.0).loglik @ block.size) for number, block in blocks) - cost

    def trait_posteriors(self, parameters: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Block by block, the mean and the standard deviation of theta in each cell, given all the answers."""
        shifts, posterior = np.zeros((1, 1)), np.ones((1, 1))
        if self.model.cluster_weights is not None:
            _, v, posterior = self._cluster_posteriors(parameters)
            shifts = parameters[self.model.cluster_sd] * v
        for number, block in enumerate(self.model.blocks):
            first, second = np.zeros((2, len(block.size)))
            for shift, share in zip(shifts[:, block.clusters], posterior[:, block.clusters], strict=True):
                mean, sd = self.persons(number, parameters, shift).trait_moments()
                first += share * mean
                second += share * (mean**2 + sd**2)
            yield first, np.sqrt(np.maximum(second - first**2, 0))

    def persons(self, number: int, parameters: Floats, shift: Floats | float) -> PersonIntegrals:
        raise NotImplementedError

    def shifted(self, number: int, parameters: Floats, shifts: Floats) -> Iterator[tuple[slice, ShiftedIntegrals]]:
        """A block at (node, cell) effects of the clusters: some of the nodes at a time, and their integrals."""
        for node, shift in enumerate(shifts):
            yield slice(node, node + 1), self.persons(number, parameters, shift)

    def _cluster_nodes(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The (node, cluster) values of v, and the logs of their prior weights."""
        omega = parameters[self.model.cluster_sd]

        def climb(v: Floats) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
            sums = np.zeros((2, len(v)))
            for _, persons in self._at_nodes(parameters, v[None]):
                persons.block.add_by_cluster(sums, np.stack(persons.slope_and_curvature()))
            slope, curvature = omega * sums[0] - v, 1 + omega**2 * sums[1]
            return slope, curvature, (slope / curvature, curvature)

        if not np.array_equal(parameters, self._centred_at):
            # The last Newton step is taken unchecked, so the search can stop a standard deviation short.
            near, (step, self._cluster_curvatures) = find_modes(climb, self._cluster_modes, 1.0)
            self._cluster_modes, self._centred_at = near + step, parameters
        nodes, log_weights = rule(self.cluster_nodes)
        v = self._cluster_modes + nodes[:, None] / np.sqrt(self._cluster_curvatures)
        return v, log_weights[:, None] - v**2 / 2 - np.log(self._cluster_curvatures) / 2

    def _at_nodes(self, parameters: Floats, v: Floats) -> Iterator[tuple[slice, ShiftedIntegrals]]:
        for number, block in enumerate(self.model.blocks):
            yield from self.shifted(number, parameters, parameters[self.model.cluster_sd] * v[:, block.clusters])

    def _cluster_posteriors(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cluster's log-likelihood, its (node, cluster) values of v, and their posterior probabilities."""
        v, log_weights = self._cluster_nodes(parameters)
        loglik, posterior = _weigh(log_weights, self._at_nodes(parameters, v))
        return loglik, v, posterior

    def clustered(self, parameters: Floats, weights: Floats) -> ClusteredPoint:
        rows, of_omega = self.cluster_rows, self.cluster_rows.of_omega
        omega, (v, log_weights) = parameters[self.model.cluster_sd], self._cluster_nodes(parameters)
        size = sum(block.chosen[1:].size for block in self.model.blocks) * self.person_nodes * self.cluster_nodes
        kept = list(self._at_nodes(parameters, v)) if size <= _KEPT else None
        loglik, posterior = _weigh(log_weights, kept or self._at_nodes(parameters, v))
        information = Information(self.model.partition)
        at_nodes, (with_omega, with_v) = rows.zeros(len(v)), rows.zeros(2)
        slope, bend = np.zeros((2, *v.shape))  # first and second derivatives in the cluster's effect
        for nodes, persons in kept or self._at_nodes(parameters, v):
            block, clusters, mu = persons.block, persons.block.clusters, persons.block.slots.mean
            gradient, hessian = persons.derivatives()
            shares = posterior[nodes, clusters]
            gradient, mean_row = (part.reshape(-1, *shares.shape) for part in (gradient, hessian.mean_row()))
            information.add(block.parameters, hessian.information((block.size * weights[clusters] * shares).ravel()))
            rows.add(with_omega, block, np.einsum("skn,kn->sn", mean_row, shares * v[nodes, clusters]))
            rows.add(with_v, block, np.einsum("skn,kn->sn", mean_row, omega * shares))
            for at_node, vectors in zip(at_nodes[nodes], gradient.swapaxes(0, 1), strict=True):
                rows.add(at_node, block, vectors)
            block.add_by_cluster(slope[nodes], gradient[mu])
            block.add_by_cluster(bend[nodes], mean_row[mu])
        at_nodes[:, :, of_omega] = slope * v
        with_omega[:, of_omega] = (posterior * bend * v**2).sum(axis=0) / 2
        with_v[:, of_omega] = (posterior * (slope + omega * v * bend)).sum(axis=0)

        # In a large cluster the identity is a small difference of large terms. Letting the nodes follow the mode as
        # the parameters change leaves the integral as it is, and takes that difference exactly.
        follow = with_v / np.maximum(1 - omega**2 * (posterior * bend).sum(axis=0), 1)[:, None]
        at_nodes += (omega * slope - v)[:, :, None] * follow
        scores = np.einsum("kc,kcp->cp", posterior, at_nodes)
        at_nodes -= scores
        root = at_nodes * np.sqrt(posterior)[:, :, None]
        rows.subtract(
            information, weights, [*((part, part) for part in root), (follow, with_v), (rows.omega, 2 * with_omega)]
        )

        mean = (posterior * v).sum(axis=0)
        slopes = omega * (follow + np.einsum("kc,kcp->cp", posterior * v, at_nodes))
        slopes[:, of_omega] += mean
        effects = ClusterEffects(
            omega * mean, omega**2 * (posterior * (v - mean) ** 2).sum(axis=0), slopes, scores, rows
        )
        return ClusteredPoint(float(weights @ loglik), rows.total(scores, weights), information, effects)


def _weigh(log_weights: Floats, at_nodes: Iterable[tuple[slice, ShiftedIntegrals]]) -> tuple[Floats, Floats]:
    """Each cluster's log-likelihood, and the posterior probabilities of its nodes."""
    log_terms = log_weights.copy()
    for nodes, persons in at_nodes:
        persons.block.add_by_cluster(log_terms[nodes], persons.loglik)
    return normalise(log_terms)
