"""What every way of integrating gives: the log-likelihood with its derivatives, summed over the blocks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif.engine.blocks import Model
from dif.engine.clusters import ClusterEffects, ClusterRows
from dif.engine.hessians import Curvature
from dif.engine.solving.information import Information
from dif.engine.solving.newton import Point
from rasch.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class ClusteredPoint(Point):
    clusters: ClusterEffects


class Likelihood:
    """Call it with the parameters. Subclasses integrate the cells of one block, and whole clusters."""

    is_objective = True

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, parameters: Floats) -> Point:
        weights, penalty = self.model.cluster_weights, self.model.penalty
        point = self.summed(parameters) if weights is None else self.clustered(parameters, weights)
        if penalty is None:
            return point
        penalty.apply(parameters, point.gradient, point.information)
        return replace(point, loglik=point.loglik - penalty.cost(parameters))

    def summed(self, parameters: Floats) -> Point:
        loglik, gradient, information = 0.0, np.zeros(len(parameters)), Information(self.model.partition)
        for number, block in enumerate(self.model.blocks):
            logliks, gradients, hessian = self.cells(number, parameters)
            loglik += float(logliks @ block.size)
            gradient[block.parameters] += block.total(gradients, block.size)
            information.add(block.parameters, hessian.information(block.size))
        return Point(loglik, gradient, information)

    @cached_property
    def cluster_rows(self) -> ClusterRows:
        return ClusterRows(self.model)

    def cells(self, number: int, parameters: Floats) -> tuple[Floats, Floats, Curvature]:
        """The log-likelihood, gradient and Hessian of an average person in each cell of a block."""
        raise NotImplementedError

    def clustered(self, parameters: Floats, weights: Floats) -> Point:
        raise NotImplementedError
