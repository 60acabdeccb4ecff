"""Choosing the anchors: the tightest majority, purification, or the user's own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif.screening.evidence import DifEvidence
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted, require_items
from rasch.common.majority import AGREEMENT, majority_size, rank_by_majority, with_agreeing

MAX_PURIFICATION_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Choice:
    anchors: Flags
    notes: tuple[str, ...] = ()


class Candidates:
    """The items that can be anchors, and ways to put them in order."""

    def __init__(self, evidence: DifEvidence, names: Sequence[str]) -> None:
        self.evidence, self.eligible, self._names = evidence, evidence.eligible, names
        self.majority = majority_size(int(np.count_nonzero(self.eligible)))

    @cached_property
    def by_agreement(self) -> Ints:
        """The tightest majority, and then the other eligible items from the nearest to the farthest."""
        table = self.evidence.values
        columns = self.eligible[table.item] & table.comparable()
        present = table.weights[:, columns] > 0
        size = table.weights[:, columns].sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        values, item, slopes = table.values[:, columns], table.item[columns], table.slopes[columns]
        return rank_by_majority(values, present * size[:, None], item, self._names, slopes)

    def ranked(self, misfit: Floats) -> Ints:
        """The eligible items, from the least misfit to the most. Ties go by name, so their order decides nothing."""
        order = np.lexsort((np.array([str(name) for name in self._names]), misfit.round(7)))
        return order[self.eligible[order]]

    def flags(self, items: Ints) -> Flags:
        return np.bincount(items, minlength=len(self.eligible)) > 0

    def linked(self, anchors: Flags, ranking: Ints) -> Flags:
        """The anchors and, where they leave a group or a booklet without a link, the best items that make one."""
        for item in ranking[~anchors[ranking]]:
            wider = anchors | (np.arange(len(anchors)) == item)
            if self.evidence.df(wider, item) < self.evidence.df(self.eligible, item):
                anchors = wider
        return anchors

    def tightest_majority(self) -> Flags:
        return self.linked(self.flags(self.by_agreement[: self.majority]), self.by_agreement)


def named_anchors(names: str | Iterable[str], items: Sequence[str]) -> Flags:
    if not (named := as_names(names)):
        raise DataError("anchors names no item. Name one or more, or leave it out to have them chosen.")
    require_items("anchors", named, items)
    return np.array([item in named for item in items])


def majority(candidates: Candidates) -> Choice:
    tightest, tests = candidates.tightest_majority(), candidates.evidence.tests
    return Choice(with_agreeing(tightest, candidates.eligible, lambda some: (t.p_value for t in tests(tightest, some))))


def agreeing(candidates: Candidates, anchors: Flags) -> Flags:
    """The items that agree with these anchors, or the majority that agree best.

    The p-values are not adjusted. An item whose DIF is too weak to be flagged would otherwise stay an anchor, and make
    clean items look different.
    """
    results = candidates.evidence.tests(anchors, np.ones_like(anchors))
    ranking = candidates.ranked(np.array([np.nan_to_num(test.statistic) / max(test.df, 1) for test in results]))
    clean = candidates.eligible & ~np.array([test.p_value <= AGREEMENT for test in results])
    # In a large sample nearly every item disagrees, as long as items with DIF are among the anchors.
    if np.count_nonzero(clean) < candidates.majority:
        clean = candidates.flags(ranking[: candidates.majority])
    return candidates.linked(clean, ranking)


def purify(candidates: Candidates) -> Choice:
    """Start from all the items, and take as the next anchors those that agree with the last."""
    anchors, seen = candidates.eligible, list[bytes]()
    while True:
        seen.append(anchors.tobytes())
        following = agreeing(candidates, anchors)
        rounds = counted(len(seen), "round")
        if following.tobytes() == seen[-1]:
            return Choice(anchors, (f"Purification settled after {rounds}.",))
        if following.tobytes() in seen:
            cause = f"it came back to the anchors of round {seen.index(following.tobytes()) + 1}"
        elif len(seen) == MAX_PURIFICATION_ROUNDS:
            cause = "that is the limit"
        else:
            anchors = following
            continue
        note = f"Purification stopped unsettled after {rounds}, as {cause}. The last round's anchors were used."
        return Choice(anchors, (note,))
