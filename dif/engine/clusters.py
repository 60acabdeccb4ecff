"""Vectors in the parameters, one for each cluster, kept without the zeros of the groups that a cluster is not in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dif.engine.blocks import Block, Model
from dif.engine.solving.information import Information, linked_sets
from rasch.common.arrays import Floats, Ints, members


def parameters_together(blocks: Sequence[Block]) -> list[Ints]:
    """The sets of parameters that occur together, since their blocks hold persons of the same clusters."""
    clusters = [np.unique(block.clusters) for block in blocks]
    of_cluster = linked_sets(max(int(found[-1]) for found in clusters) + 1, clusters)
    linked = members(of_cluster[[found[0] for found in clusters]], int(of_cluster.max()) + 1)
    return [np.unique(np.concatenate([blocks[number].parameters for number in numbers])) for numbers in linked]


class ClusterRows:
    """A cluster's row holds the parameters of the information's border, then those of the one block that it meets."""

    def __init__(self, model: Model) -> None:
        partition = model.partition
        self._n_parameters, self._shape = model.n_parameters, (model.n_clusters, partition.widest)
        self._place = partition.position + np.where(partition.owner < 0, 0, len(partition.border))
        self.of_omega = int(self._place[model.cluster_sd])
        owner = np.full(model.n_clusters, -1)
        for block in model.blocks:
            owner[block.clusters] = np.maximum(owner[block.clusters], partition.owner[block.parameters].max())
        parameters = [partition.border, *(np.append(partition.border, inner) for inner in partition.blocks)]
        self._sets = [
            pair for pair in zip(members(owner + 1, len(parameters)), parameters, strict=True) if len(pair[0])
        ]

    def zeros(self, n_arrays: int) -> Floats:
        """(array, cluster, place)"""
        return np.zeros((n_arrays, *self._shape))

    @property
    def omega(self) -> Floats:
        """The unit vector of omega, in every row."""
        return np.broadcast_to(np.arange(self._shape[1]) == self.of_omega, self._shape).astype(np.float64)

    def add(self, rows: Floats, block: Block, vectors: Floats) -> None:
        """Add a block's (slot, cell) vectors, each of one person, to their clusters' rows."""
        clusters, sums = block.by_cluster(vectors)
        rows[clusters[:, None], self._place[block.parameters]] += sums

    def parts(self, rows: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Sets of clusters, the parameters that reach them, and their rows in those."""
        return ((clusters, parameters, rows[clusters, : len(parameters)]) for clusters, parameters in self._sets)

    def total(self, rows: Floats, weights: Floats) -> Floats:
        total = np.zeros(self._n_parameters)
        for clusters, parameters, vectors in self.parts(rows):
            total[parameters] += weights[clusters] @ vectors
        return total

    def subtract(self, information: Information, weights: Floats, pairs: Sequence[tuple[Floats, Floats]]) -> None:
        """Subtract the weighted sum over the clusters of (left right' + right left') / 2, for each pair of arrays."""
        for clusters, parameters in self._sets:
            left, right = (
                np.concatenate([pair[side][clusters, : len(parameters)] for pair in pairs]) for side in (0, 1)
            )
            product = (left.T * np.tile(weights[clusters], len(pairs))) @ right
            order = np.argsort(parameters)
            information.add(parameters[order], (product + product.T)[np.ix_(order, order)] / -2)


@dataclass(frozen=True, eq=False)
class ClusterEffects:
    """Each cluster's effect omega v given its answers, and its part of the gradient."""

    means: Floats
    variances: Floats
    slopes: Floats
    """How the means move with the parameters, as laid out by `rows`."""
    scores: Floats
    """The gradients before the cluster weights, likewise."""
    rows: ClusterRows
