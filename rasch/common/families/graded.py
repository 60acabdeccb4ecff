"""Samejima's graded response model: a step's logit s[c] is the log odds of a score of c or more.

With the logistic function F, the chance of the score c is F(s[c]) - F(s[c + 1]). That is the product

    F(s[c])  F(-s[c + 1])  (1 - exp(-gap)),    gap = s[c] - s[c + 1].

So an answer is a binary yes to the step below it and a binary no to the step above, times a constant that lacks theta
and keeps the two steps apart.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from rasch.common.arrays import Floats
from rasch.common.families.family import Family, Given, ItemCurves, Tally, Weigh, summed

# The log probability of an answer whose steps meet or cross. No search accepts it; unlike -inf, it can be multiplied by
# the 0 of those who gave another answer.
_LOG_IMPOSSIBLE, _LEAST_GAP = -1e30, 1e-9


def _easiness(steps: Floats) -> Floats:
    """By step. Everybody passes those up to the lowest possible score, and nobody those beyond the highest."""
    possible = steps > -np.inf
    finite = np.where(possible[1:], np.diff(np.where(possible, steps, 0), axis=0), -np.inf)
    return np.where(np.logical_or.accumulate(possible[:-1]), finite, np.inf)


def _to_steps(by_easiness: Floats) -> Floats:
    """From derivatives in each step's easiness to those in `steps`, in place."""
    for lower, upper in pairwise(by_easiness):
        lower -= upper
    return by_easiness


class GradedCurves(ItemCurves):
    def __init__(self, steps: Floats, slopes: Floats, theta: Floats) -> None:
        super().__init__(steps, slopes, theta)
        self._easiness = _easiness(steps)
        logits = self._easiness[:, :, None] + slopes[:, None] * theta
        softening = np.log1p(np.exp(-np.abs(logits)))
        self._log_yes, self._log_no = np.minimum(logits, 0) - softening, -np.maximum(logits, 0) - softening
        self._yes = np.exp(self._log_yes)

    @cached_property
    def _sides(self) -> Floats:
        """The chances of each score or more, from 0 to one above the highest."""
        return np.concatenate([np.ones_like(self._yes[:1]), self._yes, np.zeros_like(self._yes[:1])])

    @cached_property
    def p(self) -> Floats:
        return np.maximum(-np.diff(self._sides, axis=0), 0)

    @property
    def expected_by_steps(self) -> Floats:
        return _to_steps(self._yes * (1 - self._yes))

    @property
    def easiness_information(self) -> Floats:
        return np.asarray((self.p * (1 - self._sides[:-1] - self._sides[1:]) ** 2).sum(axis=0))

    def log_kernels(self, given: Given) -> Floats:
        by_score = np.zeros((self.n_steps + 1, *self._yes.shape[1:]))
        by_score[1:] = self._log_yes
        by_score[:-1] += self._log_no
        table = np.maximum(by_score, _LOG_IMPOSSIBLE).reshape(-1, *by_score.shape[2:])
        return summed(table.swapaxes(0, 1), given.indicators.reshape(len(table), -1))

    @cached_property
    def _gaps(self) -> Floats:
        """(score, item, cell), for the scores between two steps."""
        below, above = self._easiness[:-1], self._easiness[1:]
        gaps = np.full(below.shape, np.inf)
        return np.asarray(np.subtract(below, above, out=gaps, where=np.isfinite(below) & np.isfinite(above)))

    @cached_property
    def _log_widths(self) -> Floats:
        return np.log(-np.expm1(-np.maximum(self._gaps, _LEAST_GAP)))

    @cached_property
    def _push(self) -> Floats:
        """The constants' derivatives in the gaps."""
        return np.expm1(-self._log_widths)

    def log_constants(self, given: Given) -> Floats:
        logs = np.where(self._gaps > _LEAST_GAP, self._log_widths, _LOG_IMPOSSIBLE)
        return np.asarray(np.einsum("cjn,cjn->n", logs, given.indicators[1:-1]))

    def kernel_scores(self, given: Given, weigh: Weigh, with_slopes: bool, out: Floats) -> None:
        met = given.neighbouring_steps[:, :, None]
        of_steps = weigh(-self._yes, out[: self.n_steps])
        of_steps *= met
        _to_steps(of_steps)
        if with_slopes:
            np.einsum("cjtn,cjtn->jtn", weigh(-self._yes * self.theta), met, out=out[-1])
            out[-1] += (given.scores > 0)[:, None] * weigh(self.theta)

    def add_constant_scores(self, given: Given, out: Floats) -> None:
        by_easiness, pushes = given.indicators[1:].copy(), self._push * given.indicators[1:-1]
        by_easiness[:-1] += pushes
        by_easiness[1:] -= pushes
        out[: self.n_steps] += _to_steps(by_easiness)

    def hessians(self, given: Given, tally: Tally, with_slopes: bool) -> Floats:
        counts, steps = tally(given.indicators), slice(self.n_steps)
        bends = (counts[:-1] + counts[1:]) * (self._yes * (self._yes - 1))
        gap_bends = counts[1:-1].sum(axis=2) * (-self._push * (1 + self._push))
        # Each easiness, and then each gap, as a combination of `steps`.
        of_easiness = np.eye(self.n_steps) - np.eye(self.n_steps, k=-1)
        rows = np.vstack([of_easiness, -np.diff(of_easiness, axis=0)])
        matrices = np.empty((self.n_steps + with_slopes,) * 2 + (bends.shape[1], bends.shape[-1]))
        products = rows.T[:, None] * rows.T
        matrices[steps, steps] = np.tensordot(products, np.concatenate([bends.sum(axis=2), gap_bends]), 1)
        if with_slopes:
            bends *= self.theta
            matrices[steps, -1] = matrices[-1, steps] = _to_steps(bends.sum(axis=2))
            matrices[-1, -1] = (bends * self.theta).sum(axis=(0, 2))
        return matrices


class Graded(Family):
    name, needs_order = "graded", True

    def curves(self, steps: Floats, slopes: Floats, theta: Floats) -> GradedCurves:
        return GradedCurves(steps, slopes, theta)

    def easiness_for(self, shares: Floats) -> Floats:
        below = shares.cumsum(axis=0)[:-1]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(shares[::-1].cumsum(axis=0)[-2::-1] / below))


GRADED = Graded()
