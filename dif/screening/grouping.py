"""The persons of a screen, and their groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dif.screening.terms import Terms
from rasch.cml.sample import LACKING, ConditionalSample
from rasch.common.arrays import Flags, Ints
from rasch.common.bounds import require_within
from rasch.common.columns import categories, level_name, require_columns
from rasch.common.covariates import Variable
from rasch.common.errors import DataError, left_out, listing, suggestion
from rasch.common.grouping import read_groups

MAX_SCREEN_GROUPS = 200
MAX_SCREEN_THRESHOLDS = 600
"""With equal slopes."""
MAX_SCREEN_SIZE = 500_000
"""Groups times items times thresholds, with equal slopes: each item's test fits every threshold in every group."""


@dataclass(frozen=True, eq=False)
class Grouping:
    sample: ConditionalSample
    """The persons who have a group and an answer."""
    by: tuple[str, ...]
    parts: tuple[tuple[str, ...], ...]
    """Each group's level of each column."""
    group: Ints
    """Each person's position in `levels`."""
    reference: int
    notes: tuple[str, ...]
    terms: Terms | None = None

    @property
    def along(self) -> str | None:
        """The number that is followed, if any. The two groups are then a standard deviation apart in it."""
        return None if self.terms is None else self.terms.along

    @property
    def name(self) -> str:
        return " and ".join(map(str, self.by))

    @cached_property
    def levels(self) -> tuple[str, ...]:
        return tuple(", ".join(parts) for parts in self.parts)

    @property
    def focal(self) -> Ints:
        return np.delete(np.arange(len(self.levels)), self.reference)

    @property
    def sizes(self) -> "pd.Series[int]":
        persons = np.bincount(self.group, self.sample.sampling.counts).astype(np.int64)
        return pd.Series(persons, index=pd.Index(self.levels, name="group"), name="n_persons")


def with_covariates(
    data: pd.DataFrame, offered: ConditionalSample, names: Sequence[str], categorical: Collection[str], missing: str
) -> tuple[Flags, list[str]]:
    """The rows that have answers and all these covariates, and notes on those that lack one."""
    require_columns(data, [*names, *categorical])
    if twice := [repr(name) for name in dict.fromkeys(names) if name in offered.items or names.count(name) > 1]:
        raise DataError(f"{listing(twice)} can be only one of an item, the group, `along` and `given`.")
    usable, notes = np.zeros(len(data), dtype=bool), []
    usable[offered.usable(missing)] = True
    for name in names:
        lacking = usable & Variable.read(data, name, categorical).missing
        if lacking.any():
            notes.append(left_out(offered.select(np.flatnonzero(lacking)).sampling.n_records, f"no {name!r}"))
        usable &= ~lacking
    return usable, notes


def read_grouping(
    data: pd.DataFrame,
    offered: ConditionalSample,
    by: Sequence[str],
    reference: object,
    missing: str,
    given: Sequence[str] = (),
    categorical: Collection[str] = (),
) -> Grouping:
    if not by:
        raise DataError("group names no column. Name the column that holds the groups, or a number in `along`.")
    if both := [repr(column) for column in by if column in given]:
        raise DataError(f"{listing(both)} cannot be both the group and held fixed. Take it out of `given`.")
    if both := [repr(column) for column in by if column in offered.items]:
        raise DataError(f"{listing(both)} cannot be both an item and the group. Take it out of the items.")
    name = " and ".join(map(str, by))
    # Rows of weight zero lie outside the domain, so their groups are none of the screen's.
    counts = np.ones(len(data)) if offered.sampling.counts is None else offered.sampling.counts
    persons = counts * (offered.weight > 0)
    groups = read_groups(data, by, persons)
    answered = np.zeros(len(data), dtype=bool)
    answered[offered.usable(missing)] = True
    complete, on_covariates = with_covariates(data, offered, given, categorical, missing)

    group, kept_parts, emptied = np.full(len(data), -1), list[tuple[str, ...]](), []
    for parts, rows in zip(groups.levels, groups.rows, strict=True):
        if complete[rows].any():
            group[rows] = len(kept_parts)
            kept_parts.append(parts)
        else:
            emptied.append(", ".join(parts))
    levels = [", ".join(parts) for parts in kept_parts]
    lacking = LACKING[missing]
    if len(levels) < 2:
        raise DataError(
            f"A screen compares two or more groups, but {name!r} has {f'only {levels[0]!r}' if levels else 'none'} "
            f"once persons with {lacking}{' or no covariate' * bool(given)} are left out. "
            "Choose another column, or check the row filter."
        )
    require_within(len(levels), MAX_SCREEN_GROUPS, f"groups in {name!r} to screen", "Combine some.")

    notes = list(groups.notes)
    if n_unanswered := sum(persons[rows[~answered[rows]]].sum() for rows in groups.rows):
        whole = f", among them everyone in {listing(emptied)}" if emptied else ""
        notes.append(left_out(n_unanswered, lacking + whole))
    elif emptied:
        notes.append(f"Nobody in {listing(emptied)} has all the covariates.")
    kept = np.flatnonzero(complete & (group >= 0))
    position = _reference(data, by, name, levels, reference)
    sample = offered.select(kept)
    sample.sampling.require_two_psus(name, group[kept], levels)
    terms = Terms.read(data, sample, group[kept], given, categorical) if given else None
    notes += [*on_covariates, *sample.sampling.notes]
    return Grouping(sample, tuple(by), tuple(kept_parts), group[kept], position, tuple(notes), terms)


def _reference(data: pd.DataFrame, by: Sequence[str], name: str, levels: list[str], reference: object) -> int:
    if reference is None:
        return 0
    parts = list(reference) if isinstance(reference, list | tuple) else [reference]
    level = ", ".join(map(level_name, parts))
    if level not in levels and len(parts) == len(by):  # it may be given by the codes behind value labels
        columns = [categories(data, column) for column in by]
        level = ", ".join(
            found.levels[found.find(part, column)] for found, part, column in zip(columns, parts, by, strict=True)
        )
    if level not in levels:
        raise DataError(f"No group of {name!r} with answers is called {level!r}. {suggestion(level, levels)}")
    return levels.index(level)
