"""What either kind of screen knows about the items, in the one form that anchors, effects and sizes are made from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.significance import TestResult


@dataclass(frozen=True, eq=False)
class GroupValues:
    """Each group's own easiness of each item, on an origin of the group's own.

    Without DIF, values[group, column] = easiness[column] + slopes[column] * origin[group]. A column is an item or,
    where steps shift separately, one step of it.
    """

    item: Ints
    """Each column's item."""
    values: Floats
    weights: Floats
    """Roughly each value's precision, and 0 where the group has none."""
    slopes: Floats

    def comparable(self) -> Flags:
        """The columns that two or more groups have."""
        shared: Flags = np.count_nonzero(self.weights, axis=0) > 1
        return shared


@dataclass(frozen=True, eq=False)
class Examined:
    """One item against the anchors other than itself."""

    test: TestResult
    steps: Ints
    """A row for each of its columns: the lower and the upper score that the column spans."""
    estimates: Floats
    """The first group's easiness less the second's, by both and column. Infinite or NaN where the answers say so."""
    covariances: Floats
    """Of each pair's estimates."""


def of_pairs(covariance: Floats) -> Floats:
    """From a (group, column, group, column) covariance to that of each group's values less each other group's."""
    blocks = covariance.transpose(0, 2, 1, 3)
    own = np.einsum("ggkl->gkl", blocks)
    covariances: Floats = own[:, None] + own - blocks - blocks.transpose(1, 0, 2, 3)
    return covariances


class DifEvidence(Protocol):
    @property
    def values(self) -> GroupValues: ...

    @property
    def eligible(self) -> Flags:
        """The items that can be compared between groups, and so can be anchors."""

    def df(self, anchors: Flags, item: int) -> int:
        """The parameters that freeing one of the anchors adds."""

    def tests(self, anchors: Flags, items: Flags) -> list[TestResult]:
        """The tests of some items, each against the anchors other than itself."""

    def examine(self, anchors: Flags) -> Iterator[Examined]:
        """The tests of all the items, with their effects."""


NOT_SHARED = "fewer than two groups have informative answers to it"
NOT_LINKED = "no other anchor links the groups that answered it"
