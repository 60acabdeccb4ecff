"""The tightest majority: the items whose differences between the groups are most alike, which make good anchors."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints

AGREEMENT = 0.05
"""The unadjusted p-value above which an item joins the majority.

The tightest half of a sample has an unsteady centre. Used alone, it flags an item in about 8% of surveys that have no
DIF. Taking back the items that chance left out steadies it, and costs no power.
"""


def majority_size(n_items: int) -> int:
    return n_items // 2 + 1


def with_agreeing(tightest: Flags, eligible: Flags, p_values: Callable[[Flags], Iterable[float]]) -> Flags:
    """The tightest majority, and every other item that agrees with it. `p_values` tests some items against it."""
    outside, widened = eligible & ~tightest, tightest.copy()
    widened[outside] = [p_value > AGREEMENT for p_value in p_values(outside)]
    return widened


def rank_by_majority(
    values: Floats, weight: Floats, item: Ints, names: Sequence[str], slopes: Floats | None = None
) -> Ints:
    """The items in `item`, from the one that agrees best with the tightest majority to the one that agrees worst.

    The first `majority_size` of them are that majority. `values` has a row for each group, on an origin of its own,
    and a column for each difficulty or threshold. `item` gives each column's item, as a position in `names`. `weight`
    is the group's size, or 0 where the group has no such value. A column moves with a group's origin by its
    slope, which is 1 unless `slopes` gives it.

    With two groups the majority is one of the runs of the sorted differences, and all are tried. With more, each start
    is improved until its set stays the same, as in least trimmed squares.
    """
    differences = _Differences(values, weight, item, names, np.ones(len(item)) if slopes is None else slopes)
    tried: dict[tuple[int, ...], tuple[float, Ints]] = {}
    for start in differences.starts():
        items = start
        while (key := tuple(np.sort(differences.alphabetical[items]))) not in tried:
            misfit = differences.misfit(np.isin(item, items))
            ranking = differences.ranked(misfit)
            spread = round(float(misfit[items].sum()), 7) if len(items) > 1 else np.inf
            tried[key] = spread, ranking
            items = ranking[: differences.majority]
    return tried[min(tried, key=lambda key: (tried[key][0], key))][1]


class _Differences:
    """Each group's values less their mean over the groups."""

    def __init__(self, values: Floats, weight: Floats, item: Ints, names: Sequence[str], slopes: Floats) -> None:
        self._item, self._slopes, self._n_columns = item, slopes, np.bincount(item, minlength=len(names))
        self._weight = weight / weight.sum(axis=0)
        self._values = self._centred(np.where(weight > 0, values, 0))
        self.majority = majority_size(int(np.count_nonzero(self._n_columns)))
        # Ties go by name, so that the order of the items decides nothing.
        self.alphabetical: Ints = np.argsort(np.argsort([str(name) for name in names]))

    def ranked(self, misfit: Floats) -> Ints:
        order = np.lexsort((self.alphabetical, misfit.round(7)))
        return order[self._n_columns[order] > 0]

    def _centred(self, values: Floats) -> Floats:
        centred: Floats = values - (self._weight * values).sum(axis=0)
        return centred

    def _by_item(self, values: Floats) -> Floats:
        means: Floats = np.bincount(self._item, values, len(self._n_columns)) / np.maximum(self._n_columns, 1)
        return means

    def _residuals(self, anchored: Flags) -> Floats:
        """What is left once each group's origin is moved to fit the anchored columns best."""
        pull, values = (self._weight * self._slopes)[:, anchored], self._values[:, anchored]
        normal = np.diag(pull @ self._slopes[anchored]) - pull @ pull.T
        origins = np.linalg.lstsq(normal, (pull * values).sum(axis=1), rcond=1e-10)[0]
        return self._centred(self._values - np.outer(origins, self._slopes))

    def misfit(self, anchored: Flags) -> Floats:
        """Each item's variance between the groups, on the scale that the anchored columns set."""
        squares = (self._weight * self._residuals(anchored) ** 2).sum(axis=0)
        return self._by_item(squares / np.maximum(1 - (self._weight**2).sum(axis=0), 1e-12))

    def starts(self) -> Iterator[Ints]:
        """Each item alone, and the runs along the direction in which the groups differ most."""
        yield from np.flatnonzero(self._n_columns)[:, None]
        scaled = np.sqrt(self._weight) * self._residuals(np.ones(len(self._item), dtype=bool))
        position = self._by_item(np.linalg.svd(scaled, full_matrices=False)[2][0] / (self._slopes + 1e-12))
        for sign in (1, -1):
            yield from np.lib.stride_tricks.sliding_window_view(self.ranked(sign * position), self.majority)
