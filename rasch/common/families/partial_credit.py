"""Partial credit: a step's logit is the log odds of its score against the one below. With two scores, the plain logit.

log P(c) = steps[c] + c slope theta - log of the sum that makes the probabilities add to 1
"""

from functools import cached_property

import numpy as np

from rasch.common.arrays import Floats
from rasch.common.curves import score_probabilities
from rasch.common.families.family import Family, Given, ItemCurves, Tally, Weigh, summed


class PartialCreditCurves(ItemCurves):
    def __init__(self, steps: Floats, slopes: Floats, theta: Floats) -> None:
        super().__init__(steps, slopes, theta)
        self._p, self._log_sums = score_probabilities(steps[:, :, None], theta, slopes[:, None])

    @property
    def p(self) -> Floats:
        return self._p

    @property
    def expected_by_steps(self) -> Floats:
        return self.p[1:] * (np.arange(1.0, len(self.p))[:, None, None, None] - self.expected)

    @property
    def easiness_information(self) -> Floats:
        return self.variance

    def log_kernels(self, given: Given) -> Floats:
        rising, falling = self.theta * summed(self.slopes[None], given.points), given.over_answered(self._log_sums)
        return rising - falling

    def log_constants(self, given: Given) -> Floats:
        steps = np.where(self.steps[1:] > -np.inf, self.steps[1:], 0).reshape(1, -1, self.steps.shape[-1])
        constants: Floats = summed(steps, given.shares.reshape(steps.shape[1], -1))[0]
        return constants

    @cached_property
    def _common_scores(self) -> Floats:
        return -np.concatenate([self.p[1:], (self.expected * self.theta)[None]])

    def common_scores(self, with_slopes: bool) -> Floats:
        return self._common_scores[: self.n_steps + with_slopes]

    def kernel_scores(self, given: Given, weigh: Weigh, with_slopes: bool, out: Floats) -> None:
        weigh(self.common_scores(with_slopes), out)
        if given.answered is not None:
            out *= given.answered[:, None]
        if with_slopes:
            out[-1] += given.points[:, None] * weigh(self.theta)

    def add_constant_scores(self, given: Given, out: Floats) -> None:
        out[: self.n_steps] += given.shares

    def hessians(self, given: Given, tally: Tally, with_slopes: bool) -> Floats:
        p, steps, scores = self.p[1:], slice(self.n_steps), np.arange(1, len(self.p))
        weighted = p * tally(given.answered)
        matrices = np.empty((self.n_steps + with_slopes,) * 2 + (p.shape[1], weighted.shape[-1]))
        matrices[steps, steps] = np.einsum("ajqn,bjqn->abjn", weighted, p)
        matrices[scores - 1, scores - 1] -= weighted.sum(axis=2)
        if with_slopes:
            crossed = weighted * (self.expected - scores[:, None, None, None]) * self.theta
            matrices[steps, -1] = matrices[-1, steps] = crossed.sum(axis=2)
            matrices[-1, -1] = np.einsum("c,cjqn->jn", scores, crossed * self.theta)
        return matrices


class PartialCredit(Family):
    name = "partial_credit"

    def curves(self, steps: Floats, slopes: Floats, theta: Floats) -> PartialCreditCurves:
        return PartialCreditCurves(steps, slopes, theta)


PARTIAL_CREDIT = PartialCredit()
