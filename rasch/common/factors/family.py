"""Factors for sets of items: each step's logit also has `factor slope * v`, with one standard normal v for each set.

The sets do not overlap, so given theta they are independent, and each takes one integral of its own (Gibbons and
Hedeker 1992). With that taken, this is one more family of items. Whatever integrates over theta needs to know nothing
of the factors, and the work grows only with their number.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.factors.sets import ItemSet, SetIntegrals, integrals_of
from rasch.common.families.family import Family, Given, ItemCurves, Weigh

# Items without a factor go in sets of this many. A set's work goes with the square of its size, and each costs calls.
_PLAIN_AT_A_TIME = 8


class FactorCurves(ItemCurves):
    """An item's tables are averaged over its factor. So its information is the most that it could add to a scale."""

    def __init__(self, steps: Floats, slopes: Floats, theta: Floats, family: "Factored") -> None:
        super().__init__(steps, slopes, theta)
        self._members = [np.flatnonzero(family.factor_of == number) for number in np.unique(family.factor_of)]
        if family.factor_of.min() < 0:
            self._members[:1] = np.array_split(self._members[0], -(-len(self._members[0]) // _PLAIN_AT_A_TIME))
        self._sets = [
            ItemSet(family.inner.of_items(items), steps[:, items], slopes[items], theta, family.factor_slopes[items])
            for items in self._members
        ]
        self._n_own, self._integrals = family.n_own, WeakKeyDictionary[Given, list[SetIntegrals]]()

    def _averaged(self, table_of: Callable[[ItemCurves], Floats]) -> Floats:
        tables = np.concatenate([each.averaged(table_of(each.curves)) for each in self._sets], axis=-3)
        return tables.take(np.argsort(np.concatenate(self._members)), axis=-3)

    @cached_property
    def p(self) -> Floats:
        return self._averaged(lambda curves: curves.p)

    @property
    def expected_by_steps(self) -> Floats:
        return self._averaged(lambda curves: curves.expected_by_steps)

    @property
    def easiness_information(self) -> Floats:
        return self._averaged(lambda curves: curves.easiness_information)

    def independent_parts(self) -> Iterator[Floats]:
        return (each.sum_chances() for each in self._sets)

    def _by_set(self, given: Given) -> Iterator[tuple[Ints, SetIntegrals]]:
        if given not in self._integrals:
            scores = given.scores if given.answered is None else np.where(given.answered, given.scores, -1)
            pairs = zip(self._members, self._sets, strict=True)
            self._integrals[given] = [integrals_of(each, scores[items]) for items, each in pairs]
        return zip(self._members, self._integrals[given], strict=True)

    def log_kernels(self, given: Given) -> Floats:
        return np.asarray(sum(integrals.loglik for _, integrals in self._by_set(given)))

    def log_constants(self, given: Given) -> Floats:
        return np.zeros(given.scores.shape[1])

    def kernel_scores(self, given: Given, weigh: Weigh, with_slopes: bool, out: Floats) -> None:
        for items, integrals in self._by_set(given):
            out[:, items] = weigh(integrals.gradient)[self._slots(with_slopes)]

    def add_constant_scores(self, given: Given, out: Floats) -> None:
        """The kernels hold everything."""

    def joint_hessians(self, given: Given, weights: Floats, with_slopes: bool) -> Iterator[tuple[Ints, Floats]]:
        """In place of `hessians`, for each set: its items' positions, and (slot, item, slot, item, cell) second
        derivatives, summed with (node, cell) weights. Cells that share their curves are summed too."""
        slots = self._slots(with_slopes)
        return ((items, each.hessian(weights)[slots][:, :, slots]) for items, each in self._by_set(given))

    def _slots(self, with_slopes: bool) -> Ints:
        """Of a set's slots, which always include the slope."""
        slots = np.arange(self.n_steps + 1 + self._n_own)
        return slots if with_slopes else np.delete(slots, self.n_steps)


@dataclass(frozen=True, eq=False)
class Factored(Family):
    """The last of an item's own slots adds to its factor slope."""

    inner: Family
    factor_of: Ints
    """By item: the number of its factor, or -1."""
    factor_slopes: Floats

    name = "factored"

    @property
    def n_own(self) -> int:
        return self.inner.n_own + 1

    def curves(self, steps: Floats, slopes: Floats, theta: Floats) -> FactorCurves:
        return FactorCurves(steps, slopes, theta, self)

    def of_items(self, items: Ints | Flags | slice) -> Self:
        inner = self.inner.of_items(items)
        return replace(self, inner=inner, factor_of=self.factor_of[items], factor_slopes=self.factor_slopes[items])

    def moved(self, own: Floats) -> Self:
        return replace(self, inner=self.inner.moved(own[:-1]), factor_slopes=self.factor_slopes + own[-1])
