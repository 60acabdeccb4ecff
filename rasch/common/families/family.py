"""What every family of items provides.

An item with the scores 0 to m has m steps, and step c has the logit `easiness[c] + slope * theta`. Families differ in
what that logit is the log odds of. All of them take the easiness as `steps`: by score, the sum of the easiness of the
steps up to it, which is 0 for score 0. A score that cannot occur has minus infinity there.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.curves import moments


def summed(table: Floats, amounts: Floats, out: Floats | None = None) -> Floats:
    """(row, cell): a (row, k, cell) table times (k, cell) amounts, summed over k. The cells may share the table."""
    if table.shape[-1] == 1:
        return np.matmul(table[..., 0], amounts, out=out)
    return np.asarray(np.einsum("rkn,kn->rn", table, amounts, out=out))


class Given:
    """The answers of some cells, by item and cell, in the forms that families compute with."""

    def __init__(self, scores: Scores, answered: Flags | None, n_steps: int) -> None:
        """`scores` is 0 where there is no answer, and `answered` is None if there always is one."""
        self.scores, self.answered, self.n_steps = scores, answered, n_steps

    @classmethod
    def of(cls, scores: Scores, n_steps: int) -> "Given":
        """From scores in which -1 is no answer."""
        answered = scores >= 0
        return cls(scores, None, n_steps) if answered.all() else cls(np.maximum(scores, 0), answered, n_steps)

    @cached_property
    def points(self) -> Floats:
        return self.scores.astype(np.float64)

    @cached_property
    def chosen(self) -> Flags:
        """(score, item, cell)"""
        chosen: Flags = self.scores == np.arange(self.n_steps + 1, dtype=np.int8)[:, None, None]
        if self.answered is not None:
            chosen[0] &= self.answered
        return chosen

    @cached_property
    def indicators(self) -> Floats:
        """`chosen` as numbers."""
        return self.chosen.astype(np.float64)

    @property
    def shares(self) -> Floats:
        """The same from score 1."""
        return self.points[None] if self.n_steps == 1 else self.indicators[1:]

    @cached_property
    def neighbouring_steps(self) -> Floats:
        """(step, item, cell): 1 for the step that leads to the answer, and for the one that leads on from it."""
        return self.indicators[1:] + self.indicators[:-1]

    @cached_property
    def presence(self) -> Floats | None:
        """`answered` as numbers."""
        return None if self.answered is None else self.answered.astype(np.float64)

    def over_answered(self, table: Floats) -> Floats:
        """(node, cell): the sums of an (item, node, cell) table over the items that each cell answered."""
        if self.presence is None:
            sums: Floats = table.sum(axis=0)
            return sums
        return summed(table.swapaxes(0, 1), self.presence)


class Weigh(Protocol):
    def __call__(self, table: Floats, out: Floats | None = None) -> Floats:
        """From a (..., node, cell) table to (..., term, cell): some weighted sums over each cell's nodes."""


class Tally(Protocol):
    def __call__(self, marked: Flags | Floats | None) -> Floats:
        """From (..., cell) marks, or None for all cells, to their (..., node, cell) weights at the nodes.

        Where the cells share their curves, those weights are already summed over the cells.
        """


class ItemCurves(ABC):
    """Some items at some values of the trait. Tables end in (item, node, cell), and one cell may stand for all.

    An item's *slots* are its `steps` from score 1, then its slope if that is asked for, then any that its family adds.
    """

    def __init__(self, steps: Floats, slopes: Floats, theta: Floats) -> None:
        self.steps, self.slopes, self.theta = steps, slopes, theta
        self.n_steps = len(steps) - 1

    @property
    @abstractmethod
    def p(self) -> Floats:
        """(score, item, node, cell): the probabilities."""

    @cached_property
    def expected(self) -> Floats:
        """The expected score."""
        return np.asarray(self.p[1] if self.n_steps == 1 else np.tensordot(np.arange(self.n_steps + 1.0), self.p, 1))

    @property
    def variance(self) -> Floats:
        """That of the score."""
        return moments(self.p)[1]

    @property
    @abstractmethod
    def expected_by_steps(self) -> Floats:
        """(score, item, node, cell), from score 1: the expected score's derivatives in `steps`."""

    @property
    def expected_by_easiness(self) -> Floats:
        """Its derivative in a shift of all the item's steps. Times the slope, that is its derivative in the trait."""
        return np.tensordot(np.arange(1.0, self.n_steps + 1), self.expected_by_steps, 1)

    @property
    def expected_by_slope(self) -> Floats:
        return self.expected_by_easiness * self.theta

    @property
    @abstractmethod
    def easiness_information(self) -> Floats:
        """Fisher's information in one answer about such a shift."""

    @property
    def information(self) -> Floats:
        """The same about the trait."""
        return self.easiness_information * self.slopes[:, None] ** 2

    def independent_parts(self) -> Iterator[Floats]:
        """The (score, node, cell) chances of parts of the sum score that are independent given theta."""
        return iter(self.p.swapaxes(0, 1))

    # What follows serves the integrator. An answer's log probability is a kernel plus a constant, which lacks theta.

    @abstractmethod
    def log_kernels(self, given: Given) -> Floats:
        """(node, cell), summed over the items."""

    @abstractmethod
    def log_constants(self, given: Given) -> Floats:
        """By cell, summed over the items."""

    @abstractmethod
    def kernel_scores(self, given: Given, weigh: Weigh, with_slopes: bool, out: Floats) -> None:
        """Set a (slot, item, term, cell) array to the weighed derivatives, but for any part that lacks theta."""

    @abstractmethod
    def add_constant_scores(self, given: Given, out: Floats) -> None:
        """Add that part to a (slot, item, cell) array."""

    def hessians(self, given: Given, tally: Tally, with_slopes: bool) -> Floats:
        """(slot, slot, item, cell): the log probabilities' second derivatives, summed with the tallied weights.

        Only items that are independent given theta have them.
        """
        raise NotImplementedError

    def common_scores(self, with_slopes: bool) -> Floats | None:
        """(slot, item, node, cell): the kernels' derivatives, if the answer adds only its score times theta to the
        slope's. Large samples are then much quicker to fit."""
        return None


class Family(ABC):
    name: str
    needs_order = False
    """Whether the probabilities exist only if each step is harder than the one before."""
    vanishes = True
    """Whether every answer's probability can go to 0, so that the ordinary logit shows which estimates are infinite."""

    @property
    def n_own(self) -> int:
        """The slots that the family adds to each item."""
        return 0

    @abstractmethod
    def curves(self, steps: Floats, slopes: Floats, theta: Floats) -> ItemCurves:
        """`steps` is (score, item, cell), `slopes` (item, cell) and `theta` (node, cell)."""

    def easiness_for(self, shares: Floats) -> Floats | None:
        """(step, item): where a search starts, as the easiness that gives these (score, item) shares at a trait of 0.

        None if the ordinary logit's estimates will do.
        """
        return None

    def of_items(self, items: Ints | Flags | slice) -> Self:
        """The family of some of the items."""
        return self

    def moved(self, own: Floats) -> Self:
        """With (slot, item) values in its own slots."""
        return self

    def fixed(self) -> Self:
        """The same curves, with no slots of its own."""
        return self
