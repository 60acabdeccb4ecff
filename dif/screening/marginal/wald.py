"""The Wald test of each item against the anchors other than itself, and its effects."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dif.screening.evidence import NOT_LINKED, NOT_SHARED, Examined, GroupValues, of_pairs
from dif.screening.grouping import Grouping
from dif.screening.marginal.links import Aligned, FittedValues, Link, Origins, centred, components, shared_columns
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.significance import TestResult, rao_scott

_NAME = "Wald"


class WaldTests:
    """The evidence of one fit in which every item is free in every group.

    `steps` has the lower and upper score of each column. `limits` is 0 where a value is finite, an infinity where it
    only stands in for one, and NaN where there is none. A value within `margin` times its slope of its column's
    mean counts as no evidence, and one further out counts by how much further it is. Agreeing moves the `opposed`
    items against the rest, so an item is set against the anchors of its own wording, unless it is the only such item.
    """

    def __init__(
        self,
        grouping: Grouping,
        table: FittedValues,
        steps: Ints,
        limits: Floats,
        *,
        margin: float = 0.0,
        opposed: Flags | None = None,
    ) -> None:
        self._grouping, self.table, self._steps, self._limits, self._margin = grouping, table, steps, limits, margin
        self._present = table.weights > 0
        self._complete = bool(self._present[self._present.any(axis=1)].all())
        everything = np.ones(table.n_items, dtype=bool)
        self._peers = np.ones((table.n_items, 1), dtype=bool) if opposed is None else opposed == opposed[:, None]
        self._peers[self._peers.sum(axis=1) == 1] = True
        self.eligible = np.array([self.df(everything, item) > 0 for item in range(table.n_items)])

    @cached_property
    def values(self) -> GroupValues:
        """With each wording on its own origin."""
        table, values = self.table, self.table.values.copy()
        for peers in np.unique(self._peers, axis=0):
            columns = (self._peers == peers).all(axis=1)[table.item]
            if not peers.all():
                own, whole = (Origins(table, table.weights * chosen) for chosen in (columns, True))
                values[:, columns] -= np.outer(own.origins - whole.origins, table.slopes[columns])
        return GroupValues(table.item, values, table.weights, table.slopes)

    def df(self, anchors: Flags, item: int) -> int:
        table, present = self.table, self._present
        others = (anchors & self._peers[item])[table.item] & (table.item != item)
        if self._complete:
            return int(present[:, table.columns[item]].sum() - len(table.columns[item])) if others.any() else 0
        return len(self._pairs(item, components(shared_columns(present[:, others])))[0])

    def tests(self, anchors: Flags, items: Flags) -> list[TestResult]:
        return [self._test(item, aligned) for item, aligned in self._aligned(anchors, items)]

    def examine(self, anchors: Flags) -> Iterator[Examined]:
        for item, aligned in self._aligned(anchors, np.ones_like(anchors)):
            columns = self.table.columns[item]
            shape = len(self._present), len(columns)
            values, limits = aligned.values.reshape(shape), self._limits[:, columns]
            with np.errstate(invalid="ignore"):  # two values that are infinite alike have no difference
                estimates = values[:, None] - values + (limits[:, None] - limits)
            estimates[aligned.component[:, None] != aligned.component] = np.nan
            covariances = of_pairs(aligned.covariance.reshape(*shape, *shape))
            yield Examined(self._test(item, aligned), self._steps[columns], estimates, covariances)

    def _aligned(self, anchors: Flags, items: Flags) -> Iterator[tuple[int, Aligned]]:
        table, links = self.table, dict[bytes, Link]()
        for item in np.flatnonzero(items).tolist():
            own = anchors & (peers := self._peers[item])
            if anchors[item] and own.sum() == 1 and not peers.all():  # the only anchor of its wording
                own = peers
            if own.tobytes() not in links:
                links[own.tobytes()] = Link(table, table.weights * own[table.item])
            yield item, links[own.tobytes()].align(item, without_itself=True)

    def _pairs(self, item: int, component: Ints) -> tuple[Ints, Ints]:
        """The values to compare: each with the first of the same column among the groups that it is linked to."""
        present = self._present[:, self.table.columns[item]]
        group, column = np.nonzero(present)
        positions = np.flatnonzero(present)
        _, first, which = np.unique(component[group] * present.shape[1] + column, True, True)
        later = first[which] != np.arange(len(positions))
        return positions[later], positions[first[which]][later]

    def _beyond_margin(self, item: int, aligned: Aligned) -> Floats:
        columns = self.table.columns[item]
        deviations = centred(aligned.values.reshape(-1, len(columns)), self.table.weights[:, columns])
        margins = self._margin * np.abs(self.table.slopes[columns])
        return np.ravel(deviations - np.clip(deviations, -margins, margins))

    def _test(self, item: int, aligned: Aligned) -> TestResult:
        later, first = self._pairs(item, aligned.component)
        if not len(later):
            return TestResult.not_testable(_NAME, NOT_LINKED if self.eligible[item] else NOT_SHARED)
        identity = np.eye(len(aligned.values))
        contrasts = identity[later] - identity[first]
        differences = contrasts @ self._beyond_margin(item, aligned)
        covariance = contrasts @ aligned.covariance @ contrasts.T
        sampling = self._grouping.sample.sampling
        if not sampling.design_based:
            variances, directions = np.linalg.eigh(covariance)
            if variances[0] <= 0:
                return TestResult.not_testable(_NAME, "the answers do not determine its effects")
            return TestResult.chi_square(_NAME, float(((differences @ directions) ** 2 / variances).sum()), len(later))
        # A design's covariance of many groups is too rough to invert. The statistic uses the working weights instead,
        # and the covariance corrects it. With two groups that is the usual F test.
        weights = self.table.weights[:, self.table.columns[item]].ravel()
        working = contrasts / np.where(weights > 0, weights, 1.0) @ contrasts.T
        root = np.linalg.inv(np.linalg.cholesky(working))
        statistic = float(((root @ differences) ** 2).sum())
        return rao_scott(_NAME, statistic, len(later), root @ covariance @ root.T, sampling.df)
