"""The one rule for what is shared: nothing may be about fewer persons than the smallest group.

A study applies it in two places. `study/data/small_groups.py` takes out the rows that any table could single out,
before an analysis sees them, and `study/data/shareable.py` hides the words that too few persons wrote. Reports ask
`is_small` about the units and levels that they analyse without naming them.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.bounds import IDENTIFIER_LEVELS
from rasch.common.errors import counted
from rasch.common.spelling import folded, number

SMALLEST_GROUP = 5
"""The default. Code that applies the rule asks `smallest_group`, which a study can change."""
MOST_WAVES = 12
"""The rows that one person is taken to have at most in a panel that was not declared: monthly, for a year."""
SEALED = "sha256:"

_IN_FORCE = ContextVar("rule", default=(SMALLEST_GROUP, False))
_ROUNDING = 1e-7


@contextmanager
def at_least(persons: int, *, rows_are_persons: bool = False) -> Iterator[None]:
    """Put another smallest group in force, for a block or, as a decorator, for a function.

    `rows_are_persons` says that the data are known not to be a panel.
    """
    token = _IN_FORCE.set((persons, rows_are_persons))
    try:
        yield
    finally:
        _IN_FORCE.reset(token)


def smallest_group() -> int:
    return _IN_FORCE.get()[0]


def is_small(persons: ArrayLike) -> Flags:
    return np.asarray(persons) < smallest_group()


def too_few(noun: str = "person") -> str:
    """'fewer than 5 persons'."""
    return f"fewer than {counted(smallest_group(), noun)}"


def are_identifiers(persons: ArrayLike) -> bool:
    """Whether values that so many persons have are identifiers, households or free text: most of them are rare.

    A study that lowers the smallest group means to keep its groups, and not to list addresses.
    """
    small = np.asarray(persons) < max(smallest_group(), SMALLEST_GROUP)
    return bool(2 * small.sum() > small.size)


def could_be_a_panel(rows: ArrayLike) -> bool:
    """Whether values that stand in so many rows could each be one person, who answered several times."""
    sizes = np.asarray(rows)
    return not _IN_FORCE.get()[1] and sizes.size >= IDENTIFIER_LEVELS and bool(sizes.max() <= MOST_WAVES)


def with_cover(hidden: Flags, persons: ArrayLike) -> Flags:
    """Of parts whose total is known: if the hidden ones are too few even together, the next smallest is hidden too."""
    sizes, covered = np.asarray(persons), hidden.copy()
    if hidden.any() and is_small(sizes[hidden].sum()):
        covered[np.where(hidden, np.inf, sizes).argmin()] = True
    return covered


def sealed(text: object) -> str:
    """A checksum by which a later file's text can be recognised, in any spelling, and which does not show it."""
    value = number(str(text), ".")
    return SEALED + hashlib.sha256(folded(text if value is None else value).encode()).hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class Headcount:
    """Who stands behind the rows. A grouping numbers each row's group from 0, and has -1 for a row that is in none."""

    of_row: Ints | None = None
    """None if nobody has two rows."""
    counts: Floats | None = None
    """None if no row is several persons."""

    def in_groups(self, grouping: Ints) -> Floats:
        rows = np.flatnonzero(grouping >= 0)
        if self.of_row is not None:
            rows = rows[group_rows([grouping[rows], self.of_row[rows]], len(rows))[1]]
        return np.bincount(grouping[rows], None if self.counts is None else self.counts[rows]).astype(float)

    def in_rows(self, rows: Ints) -> float:
        first = rows if self.of_row is None else rows[np.unique(self.of_row[rows], return_index=True)[1]]
        return len(first) if self.counts is None else float(self.counts[first].sum())

    def in_small_groups(self, grouping: Ints) -> Flags:
        """By row."""
        return np.append(is_small(self.in_groups(grouping)), False)[grouping]

    def rows_for(self, persons: int) -> int:
        """The fewest rows that are sure to come from so many persons."""
        return (persons - 1) * self._most_rows + 1

    @cached_property
    def _most_rows(self) -> int:
        return 1 if self.of_row is None else int(np.bincount(self.of_row).max())

    def shares(self, n_rows: int) -> Floats:
        """What each row adds to a count of persons."""
        counts = np.ones(n_rows) if self.counts is None else self.counts
        return counts if self.of_row is None else counts / np.bincount(self.of_row)[self.of_row]


def singled_out(groupings: Sequence[Ints], persons: Headcount) -> Flags:
    """The rows of any few persons who can be set apart by adding and subtracting totals over these groups.

    Rows that share all their groups form a cell. Nobody is found without a sum to show for it. Some are always found
    if up to four cells can be set apart, which covers any four persons with one row each. Leaving them out changes the
    totals, so ask again until nobody is found.
    """
    n_rows = len(groupings[0])
    cell, first = group_rows(groupings, n_rows)
    sizes = np.bincount(cell, persons.shares(n_rows)).astype(float)
    groups, n_groups = _numbered_throughout([grouping[first] for grouping in groupings])
    suspects, basis = _suspects(groups, n_groups, sizes, is_small(persons.in_groups(cell)))
    found = np.zeros(len(first), dtype=bool)
    for start in range(len(suspects) if basis.size else 0):
        for apart in _sets_apart([start], basis, sizes[suspects]):
            if is_small(persons.in_rows(np.flatnonzero(np.isin(cell, suspects[apart])))):
                found[suspects[apart]] = True
                break
    return found[cell]


def _sets_apart(cells: list[int], basis: Floats, sizes: Floats) -> Iterator[Ints]:
    """Small sets that a sum of totals is about, found by adding to these cells. The first has the sum's largest weight.

    Let M v be the residuals of the cells' weights v from the sums of totals, times the cells' sizes. A sum has M v = 0.
    Give the first cell the weight 1, and the others those that leave the least: M v is then 0 for them. What is left in
    the first must be made up by the k cells that the set still lacks, so one of them has |M v| of a k-th of it or more.
    All such cells are tried, up to sets of four. The same holds for persons, but only the likeliest is tried.
    """
    roots = np.sqrt(sizes)
    residuals = -roots[cells, None] * (basis[cells] @ basis.T) * roots
    residuals[np.arange(len(cells)), cells] += sizes[cells]
    weights = np.append(1, np.linalg.solve(residuals[1:, cells[1:]], -residuals[1:, cells[0]]))
    ties = np.abs(weights @ residuals)
    left, room = ties[cells[0]], smallest_group() - sizes[cells].sum() - _ROUNDING
    if left < _ROUNDING:
        yield np.array(cells)[np.abs(weights) > _ROUNDING]
        return
    ties[cells] = ties[sizes > room] = 0
    is_tried = ties * (SMALLEST_GROUP - 1 - len(cells)) > left - _ROUNDING
    likeliest = (ties / sizes).argmax()
    is_tried[likeliest] |= ties[likeliest] / sizes[likeliest] * room > left
    for other in np.flatnonzero(is_tried).tolist():
        yield from _sets_apart([*cells, other], basis, sizes)


def _suspects(groups: Ints, n_groups: int, sizes: Floats, small: Flags) -> tuple[Ints, Floats]:
    """The small cells that could be set apart, and an orthonormal basis of the sums in which all others cancel.

    The members of a set of t persons whose total can be had have leverages of 1 / t or more.
    """
    inverse = np.linalg.pinv(_products(groups, n_groups, sizes), n_groups * np.finfo(float).eps, hermitian=True)
    leverage = np.sum([inverse[one, groups].sum(axis=0) for one in groups], axis=0)
    suspects = np.flatnonzero((leverage * smallest_group() > 1 + _ROUNDING) & (sizes > 0) & small)
    if not len(suspects):
        return suspects, np.empty((0, 0))
    others = sizes > 0
    others[suspects] = False
    values, vectors = np.linalg.eigh(_products(groups, n_groups, others.astype(float)))
    sums = np.sum(
        [vectors[:, values < _ROUNDING][one[suspects]] * (one[suspects, None] >= 0) for one in groups], axis=0
    )
    basis, lengths, _ = np.linalg.svd(np.sqrt(sizes[suspects, None]) * sums, full_matrices=False)
    return suspects, basis[:, lengths > _ROUNDING]


def _numbered_throughout(groupings: Sequence[Ints]) -> tuple[Ints, int]:
    """The distinct groupings, each with its groups numbered on from those of the last, and the number of groups."""
    numbered, n_groups = {}, 0
    for grouping in groupings:
        codes = np.full(len(grouping), -1)
        codes[grouping >= 0], found = pd.factorize(grouping[grouping >= 0])
        if (key := codes.tobytes()) not in numbered:
            numbered[key] = np.where(codes < 0, -1, codes + n_groups)
            n_groups += len(found)
    return np.array(list(numbered.values())), n_groups


def _products(groups: Ints, n_groups: int, weights: Floats) -> Floats:
    """X'WX of the groups' indicators, with a last row and column of zeros for the -1 of no group."""
    products = np.zeros((n_groups + 1, n_groups + 1))
    for one in groups:
        np.add.at(products, (one, groups), np.broadcast_to(weights, groups.shape))
    products[-1] = products[:, -1] = 0
    return products
