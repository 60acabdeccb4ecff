"""Whether the rest of a scale rises from each of an item's answers to the next, and the order in which it would.

If the items measure one trait, persons who give a higher answer to one item score no lower on the others. A reversed
item, a wrong key, scrambled codes and "Not sure" at one end all break this. A fall is measured in standard deviations
of the rest, and counts if it passes what real scales show by more than chance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from statistics import NormalDist

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints, ratio
from rasch.common.doubts.evidence import ItemEvidence, Singles

LEVEL = 0.005
"""The chance that a test finds a fall if every one lies just at the tolerance. Real scales mostly rise."""
_PULL = 0.8
"""The tolerance, times the number of other items. One of them may pull against an item, as support for two rival
movements does, by 0.8 standard deviations: a large effect. Its share in the rest is one over their number. This and
the next two were chosen with the real scales of benchmarks/validation in view."""
_NEGLIGIBLE = 0.1
"""The least tolerance, however long the scale: a correlation of -0.05 makes a useless item, but no miscoded one."""
_SMALL = 0.2
"""The tolerance where the ends are left out of the rest: a small effect, which a liking for extremes can make."""
FEWEST = 5
"""The mean of fewer persons is too far from normal to be tested."""


def critical_z(n_tests: int) -> float:
    return -NormalDist().inv_cdf(LEVEL / n_tests)


def directions(evidence: ItemEvidence, names: Sequence[str]) -> Singles:
    """-1 for the items on the smaller side, if some disagree with the others. A tie goes to the first name's side."""
    between = evidence.products - np.diag(evidence.products.diagonal())
    signs = np.ones(len(between), dtype=np.float32)
    for _ in range(len(between)):
        agreement = signs * (between @ signs)
        if agreement.min() >= 0:
            break
        signs[agreement.argmin()] *= -1
    return np.asarray(signs * (np.sign(signs.sum()) or signs[np.argmin(list(map(str, names)))]))


def opposed_items(evidence: ItemEvidence, signs: Singles, *, pull: float = _PULL) -> dict[int, float]:
    """The items over whose whole range the rest falls, each with its correlation with the rest.

    The fall is that over one step, or over two standard deviations of the item if that is more.
    """
    if not len(turned := np.flatnonzero(signs < 0)):
        return {}
    persons, centred, given = evidence.persons, evidence.centred, evidence.given
    rest = rest_scores(centred * signs[:, None], given, persons, turned)
    own = evidence.centre(evidence.scores[turned], rest.known)
    n = rest.known @ persons
    spread = np.sqrt(own**2 @ persons / np.maximum(n, 1))
    r = ratio((own * rest.values) @ persons, spread * n, 0)
    tolerated = rest.tolerance(pull) * np.minimum(spread, 0.5)
    z = (np.arctanh(np.clip(-r, 0, 0.999)) - tolerated) * np.sqrt(np.maximum(n - 3, 0))
    if z.max() < critical_z(len(signs)):
        return {}
    # Once one item is known to be opposed, the others need no allowance for the number of tests.
    return {int(item): float(r[k]) for k, item in enumerate(turned) if -r[k] * np.sqrt(n[k]) > critical_z(1)}


@dataclass(frozen=True, eq=False)
class RestScores:
    """For some items by rows: the person's mean on the other items, standardised, and zero where it is unknown."""

    values: Singles
    known: Flags
    n_others: Floats
    """By item, how many answers the mean is of."""

    def tolerance(self, pull: float = _PULL) -> Floats:
        return np.maximum(pull / self.n_others, _NEGLIGIBLE)


def rest_scores(
    centred: Singles, counted: Flags, persons: Singles, items: Ints, given: Flags | None = None
) -> RestScores:
    n_others = counted.sum(axis=0, dtype=np.int16) - counted[items]
    known = (counted if given is None else given)[items] & (n_others > 0)
    inside = known.astype(np.float32)
    n = np.maximum(inside @ persons, 1)
    values = (centred.sum(axis=0) - centred[items]) * inside / np.maximum(n_others, 1)
    values -= inside * (values @ persons / n)[:, None]
    values /= np.sqrt(np.maximum(values**2 @ persons / n, 1e-6))[:, None]  # a constant rest has only rounding errors
    return RestScores(values, known, np.maximum((inside * n_others) @ persons / n, 1))


@dataclass(frozen=True, eq=False)
class Ladder:
    """The items of a scale that have one number of ordered answers."""

    evidence: ItemEvidence
    signs: Singles
    items: Ints
    top: int
    end: int | None = None
    """An end to compare with its neighbour. Whoever is not sure once is often so again, and would score high, so this
    end is left out of the rest. So is the other, where two answers remain, since some persons like both extremes."""

    @classmethod
    def all_of(cls, evidence: ItemEvidence, signs: Singles, tops: Ints) -> Iterator["Ladder"]:
        return (cls(evidence, signs, np.flatnonzero(tops == top), top) for top in sorted({*tops.tolist()} - {0, 1}))

    def falling(self) -> Ints:
        """The items whose rest falls from one run of answers to the next, alone or together."""
        lower, upper = _runs(self.top, self.end)
        rest = self._rest(self.evidence.scores)
        n, sums = self._by_answer(rest)
        n_lower, n_upper = n @ lower, n @ upper
        tolerance = rest.tolerance()[:, None] if self.end is None else _SMALL
        excess = ratio(sums @ lower, n_lower, 0) - ratio(sums @ upper, n_upper, 0) - tolerance
        precision = ratio(n_lower * n_upper, n_lower + n_upper, 0)
        z = excess * np.sqrt(precision) * (np.minimum(n_lower, n_upper) >= FEWEST)
        found = (z.max(axis=1) > critical_z(z.size)) & (self.end is None)  # the plain rest shows one item's false end

        pooled, critical = (precision * excess).sum(axis=0), critical_z(lower.shape[1])
        worst = int(ratio(pooled, np.sqrt(precision.sum(axis=0)), 0).argmax())
        if pooled[worst] > critical * np.sqrt(precision[:, worst].sum()):
            # The items share their persons, so the variance is the sum of each person's squared part in all of them.
            shares = ratio(n_upper, n_lower + n_upper, 0)[:, worst, None]
            weights = shares * lower[:, worst] - (1 - shares) * upper[:, worst]
            parts = (np.take_along_axis(weights, self.evidence.scores[self.items], axis=1) * rest.values).sum(axis=0)
            if pooled[worst] > critical * np.sqrt(parts**2 @ self.evidence.persons):
                found |= (excess * precision)[:, worst] > 0
        return np.asarray(self.items[found])

    def fitting_orders(self, *, shared: bool) -> Ints:
        """Each item's scores in the order in which the rest rises, or one order for all.

        The rest is scored in the wrong order too, so each answer takes its persons' mean until the two agree.
        """
        values, scores = self.evidence.scores.astype(np.float32), self.evidence.scores[self.items]
        for _ in range(10):  # only the order is wanted, which settles long before the values do
            n, sums = self._by_answer(self._rest(values))
            if shared:
                n, sums = (np.broadcast_to(table.sum(axis=0), table.shape) for table in (n, sums))
            means = ratio(sums.copy(), n, 0)
            spread = np.sqrt(ratio((n * means**2).sum(axis=1), n.sum(axis=1), 0))
            values[self.items] = np.take_along_axis(means / max(spread.max(), 1e-9), scores, axis=1)
        if not shared:  # an item whose ends are swapped looks reversed, but its order is that of the scale
            means = means * self.signs[self.items, None]
        # An answer that nobody gave stays behind the one before it.
        before = np.maximum.accumulate(np.where(n > 0, np.arange(self.top + 1), 0), axis=1)
        return np.argsort(np.take_along_axis(np.where(n > 0, means, -np.inf), before, axis=1), axis=1, kind="stable")

    def in_order(self, order: Ints) -> "Ladder":
        scores = self.evidence.scores.copy()
        scores[self.items] = np.append(np.argsort(order), -1)[scores[self.items]]
        return replace(self, evidence=replace(self.evidence, scores=scores))

    def _rest(self, values: Ints | Singles) -> RestScores:
        """It runs the way of each item."""
        evidence, counted = self.evidence, self.evidence.given.copy()
        if self.end is not None:
            scores = evidence.scores[self.items]
            counted[self.items] &= scores != self.end if self.top == 2 else (scores > 0) & (scores < self.top)
        centred = evidence.centre(values, counted) * self.signs[:, None]
        rest = rest_scores(centred, counted, evidence.persons, self.items, evidence.given)
        return replace(rest, values=rest.values * self.signs[self.items, None])

    def _by_answer(self, rest: RestScores) -> tuple[Floats, Floats]:
        """The persons, and the sum of their rests, as items by answers."""
        scores, persons = self.evidence.scores[self.items], self.evidence.persons
        n, sums = np.empty((2, len(self.items), self.top + 1))
        for score in range(self.top + 1):
            chose = ((scores == score) & rest.known).astype(np.float32)
            n[:, score], sums[:, score] = chose @ persons, (chose * rest.values) @ persons
        return n, sums


@cache
def _runs(top: int, end: int | None) -> tuple[Floats, Floats]:
    """Every two neighbouring runs of answers, or an end and its neighbour, as answers by comparisons."""
    steps = combinations(range(top + 2), 3) if end is None else [(end - 1, end, end + 1) if end else (0, 1, 2)]
    first, cut, last = np.array(list(steps)).T
    scores = np.arange(top + 1)[:, None]
    return 1.0 * ((first <= scores) & (scores < cut)), 1.0 * ((cut <= scores) & (scores < last))
