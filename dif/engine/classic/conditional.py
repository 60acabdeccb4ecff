"""The answers given the trait: probabilities, the likelihood without random effects, and the posterior mode."""

from dataclasses import dataclass

import numpy as np

from dif.engine.blocks import Block
from dif.engine.hessians import Curvature, Hessian, with_diagonal
from dif.engine.likelihood import Likelihood
from dif.engine.solving.modes import find_modes
from dif.engine.solving.newton import Point
from rasch.common.arrays import Floats
from rasch.common.curves import score_probabilities


@dataclass(frozen=True, eq=False)
class Predictors:
    """A block's linear predictors, for equal slopes and a normal trait."""

    eta: Floats
    """(score, item, cell), score 0 included; minus infinity for an answer that cannot occur."""
    observed: Floats
    """The sum of eta over a person's answers, averaged over the cell."""
    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, block: Block, parameters: Floats) -> "Predictors":
        values = block.values(parameters)
        eta = block.eta(values)
        observed = np.einsum("cjn,cjn->n", block.shares, eta[1:])
        return cls(
            np.where(block.possible, eta, -np.inf), observed, values[block.slots.mean], values[block.slots.spread]
        )


class Conditional:
    """Each cell at one value of the trait."""

    def __init__(self, block: Block, predictors: Predictors, theta: Floats) -> None:
        self.block, self.predictors, self.theta = block, predictors, theta
        scores = np.arange(len(predictors.eta), dtype=float)[:, None, None]
        p, self._log_sums = score_probabilities(predictors.eta, theta)
        self.p: Floats = p
        """(score, item, cell)"""
        means = (scores[1:] * p[1:]).sum(axis=0)
        self.deviations: Floats = scores - means
        self.variances: Floats = np.einsum("cjn,cjn,cjn->jn", p, self.deviations, self.deviations)
        self.residual: Floats = block.raw_score - means.sum(axis=0)
        """The raw score less its expectation: the slope of the log-likelihood in theta."""
        self.information: Floats = self.variances.sum(axis=0)

    @property
    def loglik(self) -> Floats:
        normaliser = self._log_sums.sum(axis=0)
        loglik: Floats = self.predictors.observed + self.block.raw_score * self.theta - normaliser
        return loglik

    def gradient(self) -> Floats:
        return self.block.in_slots(self.block.shares - self.p[1:], self.residual)

    def hessian(self) -> Hessian:
        p = self.p[1:]
        edge = self.block.in_slots(-2 * p * self.deviations[1:], -self.information)[:, None]
        unit = np.zeros_like(edge)
        unit[self.block.slots.mean] = 1
        return Hessian(self.block, with_diagonal(-p, p * p[:, None]), edge, unit)


def person_modes(
    block: Block, predictors: Predictors, mean: Floats, start: Floats, tolerance: float
) -> tuple[Floats, Conditional]:
    """The most probable u in each cell, and the answers' distribution there."""
    sd = predictors.sd

    def climb(u: Floats) -> tuple[Floats, Floats, Conditional]:
        at = Conditional(block, predictors, mean + sd * u)
        return sd * at.residual - u, 1 + sd * sd * at.information, at

    return find_modes(climb, start, tolerance)


class Independent(Likelihood):
    """No random effects: an ordinary logit. It is concave, and shows what the design can estimate."""

    def at(self, number: int, parameters: Floats) -> Conditional:
        block = self.model.blocks[number]
        predictors = Predictors.of(block, parameters)
        return Conditional(block, predictors, predictors.mean)

    def cells(self, number: int, parameters: Floats) -> tuple[Floats, Floats, Curvature]:
        at = self.at(number, parameters)
        return at.loglik, at.gradient(), at.hessian()

    def clustered(self, parameters: Floats, weights: Floats) -> Point:
        return self.summed(parameters)
