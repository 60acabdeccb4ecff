"""The sufficient statistics of the conditional likelihood: category totals, and persons by answered items and score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints, group_rows, members

# How cells are divided into blocks bears on the speed alone, and on no result.
_BLOCK_CELLS = 4096
_SHORT_SCALE = 40
_LEAST_CELLS = 10  # booklets with fewer share one block
_MOST_BOOKLETS = 200


@dataclass(frozen=True, eq=False)
class CellBlock:
    """Some cells, with only the items that they answered."""

    cells: Ints
    items: Ints
    sets: Floats
    set: Ints


@dataclass(frozen=True, eq=False)
class Cells:
    """Persons who answered the same items with the same raw score. Cells are in order of their set."""

    sets: Flags
    """The distinct sets of answered items, by item."""
    set: Ints
    score: Ints
    weight: Floats

    def take(self, cells: Ints) -> "Cells":
        """Some of the cells, given in ascending order."""
        starts, position = runs(self.set[cells])
        return Cells(self.sets[self.set[cells[starts]]], position, self.score[cells], self.weight[cells])

    @cached_property
    def blocks(self) -> list[CellBlock]:
        """The cells in pieces of bounded size, booklet by booklet, so that work skips the items not asked."""
        parts: list[Ints] = [np.arange(len(self.set))]
        if self.sets.shape[1] > _SHORT_SCALE and len(self.sets) > 1:
            booklet = booklets_of(self.sets)[self.set]
            booklet[np.bincount(booklet)[booklet] < _LEAST_CELLS] = _MOST_BOOKLETS
            parts = members(booklet, _MOST_BOOKLETS + 1)
        pieces = [part[start : start + _BLOCK_CELLS] for part in parts for start in range(0, len(part), _BLOCK_CELLS)]
        return [self._block(piece) for piece in pieces]

    def _block(self, cells: Ints) -> CellBlock:
        part = self.take(cells)
        items = np.flatnonzero(part.sets.any(axis=0))
        return CellBlock(cells, items, part.sets[:, items].astype(np.float64), part.set)


@dataclass(frozen=True, eq=False)
class Statistics:
    cells: Cells
    totals: Floats
    """The weight of the answers, by item and score."""


def runs(values: Ints) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and each value's run."""
    new = np.ones(len(values), dtype=bool)
    new[1:] = values[1:] != values[:-1]
    return np.flatnonzero(new), np.cumsum(new) - 1


def take_rows(scores: Scores, rows: Ints) -> Scores:
    """Some rows, still column-major."""
    return scores.T.take(rows, axis=1).T


def reduce(scores: Scores, width: int, weight: Floats | None = None) -> tuple[Statistics, Ints]:
    """The statistics of scores that lie below `width`, and each row's cell."""
    sets, set_of_row = answered_sets(scores)
    span = scores.shape[1] * (width - 1) + 1
    key = scores.sum(axis=1, dtype=np.int16).astype(np.int64)
    # Each missing answer took one off the sum.
    key += (np.arange(len(sets)) * span + (~sets).sum(axis=1))[set_of_row]
    if len(sets) * span <= 8 * len(key) + 1000:
        occurs = np.bincount(key) > 0
        keys, cell = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[key]
    else:
        keys, cell = np.unique(key, return_inverse=True)
    cells = Cells(sets, keys // span, keys % span, np.bincount(cell, weight).astype(np.float64))
    return Statistics(cells, category_totals(scores, width, weight)), cell


def answered_sets(scores: Scores) -> tuple[Flags, Ints]:
    """The distinct sets of answered items, by item, and each row's set."""
    n_rows, n_items = scores.shape
    if not n_rows or scores.min() >= 0:
        return np.ones((1, n_items), dtype=bool), np.zeros(n_rows, dtype=np.int64)
    packed = np.zeros((-(-n_items // 8), n_rows), dtype=np.uint8)
    for bit in range(min(8, n_items)):
        missing = (scores.T[bit::8] < 0).view(np.uint8) * np.uint8(1 << bit)
        packed[: len(missing)] |= missing
    set_of_row, first = group_rows(packed, n_rows)
    return take_rows(scores, first) >= 0, set_of_row


def booklets_of(sets: Flags) -> Ints:
    """For each set of answered items, the booklet that it probably came from, whatever was skipped.

    The largest set of answered items takes those that lie mostly within it, then the largest of the rest, and so on.
    The sets that are left over share the last number. This decides the speed of a fit, never its result.
    """
    bits = np.packbits(sets, axis=1)
    words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).copy(order="C").view(np.uint64).T.copy()
    sizes = np.bitwise_count(words).sum(axis=0)
    booklets, left = np.full(len(sizes), _MOST_BOOKLETS), np.argsort(sizes, kind="stable")[::-1]
    for number in range(_MOST_BOOKLETS):
        alike = np.bitwise_count(words[:, left] & words[:, left[:1]]).sum(axis=0) >= 0.7 * sizes[left]
        booklets[left[alike]], left = number, left[~alike]
        if alike.sum() * _MOST_BOOKLETS * 10 < len(left) or not len(left):  # items given at random make no booklets
            break
    return booklets


def category_totals(scores: Scores, width: int, weight: Floats | None = None) -> Floats:
    if weight is None and len(scores) > 2000:  # from there on, comparing bytes beats a histogram
        return np.array([[np.count_nonzero(column == k) for k in range(width)] for column in scores.T], dtype=float)
    return np.array([np.bincount(column + 1, weight, width + 1)[1:] for column in scores.T], dtype=float)
