"""Guessing: a person who does not know a binary item's answer is still right with the chance g.

Knowing follows the plain logit s, so P(1) = F(s) (1 + g exp(-s)) and P(0) = F(-s) (1 - g). Each is partial credit's
probability times one more factor, and only that factor is worked out here. An item with g = 0 may have any scores.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.families.family import Family, Given, ItemCurves, Tally, Weigh, summed
from rasch.common.families.partial_credit import PartialCreditCurves

_LEAST_KNOWING = 0.05  # where a search starts for an item that is answered no better than by chance


class GuessingCurves(ItemCurves):
    def __init__(self, steps: Floats, slopes: Floats, theta: Floats, family: "Guessing") -> None:
        super().__init__(steps, slopes, theta)
        self._knowing, self._has_own = PartialCreditCurves(steps, slopes, theta), family.is_estimated
        self._g = family.chances[:, None, None]
        log_g = np.log(self._g, out=np.full_like(self._g, -np.inf), where=self._g > 0)
        log_odds = log_g - steps[1, :, None] - slopes[:, None] * theta
        self._log_factor = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        self._luck = np.exp(log_odds - self._log_factor)
        """Minus the log factor's derivative in s."""

    @cached_property
    def p(self) -> Floats:
        p = self._knowing.p.copy()
        p[1] += self._g * p[0]
        p[0] *= 1 - self._g
        return p

    @property
    def expected_by_steps(self) -> Floats:
        return np.asarray((1 - self._g) * self._knowing.expected_by_steps)

    @property
    def easiness_information(self) -> Floats:
        return np.asarray((1 - self._g) * (1 - self._luck) * self._knowing.easiness_information)

    def log_kernels(self, given: Given) -> Floats:
        return self._knowing.log_kernels(given) + summed(self._log_factor.swapaxes(0, 1), given.shares[0])

    def log_constants(self, given: Given) -> Floats:
        return np.asarray(self._knowing.log_constants(given) + np.log1p(-self._g[:, 0, 0]) @ given.chosen[0])

    def kernel_scores(self, given: Given, weigh: Weigh, with_slopes: bool, out: Floats) -> None:
        self._knowing.kernel_scores(given, weigh, with_slopes, out[: self.n_steps + with_slopes])
        right = given.shares[0][:, None]
        lucky = weigh(self._luck) * right
        out[0] -= lucky
        if with_slopes:
            out[self.n_steps] -= weigh(self._luck * self.theta) * right
        if self._has_own:
            out[-1] = lucky * (1 - self._g)

    def add_constant_scores(self, given: Given, out: Floats) -> None:
        self._knowing.add_constant_scores(given, out)
        if self._has_own:
            out[-1] -= self._g[:, 0] * given.chosen[0]

    def hessians(self, given: Given, tally: Tally, with_slopes: bool) -> Floats:
        of_knowing = self._knowing.hessians(given, tally, with_slopes)
        matrices = np.pad(of_knowing, [(0, int(self._has_own))] * 2 + [(0, 0)] * 2)
        lucky, g = tally(given.shares[0]) * self._luck, self._g
        bends = lucky * (1 - self._luck)
        # The factor depends on the slots through s - log g, whose derivatives these are.
        rates: dict[int, Floats | float] = {0: 1.0}
        if with_slopes:
            rates[self.n_steps] = self.theta
        if self._has_own:
            rates[-1] = g - 1
            matrices[-1, -1] -= ((lucky + tally(given.chosen[0])) * g * (1 - g)).sum(axis=1)
        for (one, rate), (other, its_rate) in product(rates.items(), repeat=2):
            matrices[one, other] += (bends * (rate * its_rate)).sum(axis=1)
        return matrices


@dataclass(frozen=True, eq=False)
class Guessing(Family):
    chances: Floats
    """By item."""
    is_estimated: bool = False
    """If so, each item has a slot that adds to the logit of its chance."""

    name, vanishes = "guessing", False

    @property
    def n_own(self) -> int:
        return int(self.is_estimated)

    def curves(self, steps: Floats, slopes: Floats, theta: Floats) -> GuessingCurves:
        return GuessingCurves(steps, slopes, theta, self)

    def easiness_for(self, shares: Floats) -> Floats:
        knowing = shares.copy()
        knowing[0] = np.minimum(shares[0] / (1 - self.chances), np.maximum(shares[0], 1 - _LEAST_KNOWING))
        knowing[1] -= knowing[0] - shares[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(knowing[1:] / knowing[:-1]))

    def of_items(self, items: Ints | Flags | slice) -> Self:
        return replace(self, chances=self.chances[items])

    def moved(self, own: Floats) -> Self:
        if not self.is_estimated:
            return self
        raised = self.chances * np.exp(own[0])
        return replace(self, chances=raised / (raised + 1 - self.chances))

    def fixed(self) -> Self:
        return replace(self, is_estimated=False)
