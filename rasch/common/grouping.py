"""Dividing the persons into groups by columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints, group_rows, members
from rasch.common.bounds import require_grouping
from rasch.common.columns import categories, distinct_values, require_columns
from rasch.common.doubts.columns import refuse_false_groups
from rasch.common.doubts.panels import refuse_unfilled
from rasch.common.errors import DataError, left_out
from rasch.common.notes import listed, quoted


@dataclass(frozen=True, eq=False)
class Groups:
    levels: list[tuple[str, ...]]
    """Each group's level of each column."""
    rows: list[Ints]
    notes: tuple[str, ...] = ()


def read_groups(data: pd.DataFrame, by: Sequence[str], counts: Floats | None) -> Groups:
    """The combinations of the columns' levels that occur, in order, among the rows whose count is not zero."""
    require_columns(data, by)
    if len(set(by)) < len(by):
        raise DataError(f"by names a column twice: {list(by)}. Name each once.")
    persons = np.ones(len(data)) if counts is None else counts
    name = " and ".join(map(str, by))
    columns, known = [], persons > 0
    for column in by:
        require_grouping(column, len(distinct_values(data, column)[1]), persons.sum())
        columns.append(categories(data, column))
        known &= columns[-1].codes >= 0
    rows = np.flatnonzero(known)
    if not len(rows):
        raise DataError(f"No row has a value of {name}. Choose another column.")
    group, first = group_rows([column.codes[rows] for column in columns], len(rows))
    require_grouping(name, len(first), persons.sum())
    for column, found in zip(by, columns, strict=True):
        refuse_unfilled(data, column)
        refuse_false_groups(data, column, found, known)
    codes = [tuple(column.codes[row] for column in columns) for row in rows[first]]
    order, positions = sorted(range(len(first)), key=codes.__getitem__), members(group, len(first))
    levels = [tuple(column.levels[code] for column, code in zip(columns, codes[g], strict=True)) for g in order]
    n_unknown = persons[~known].sum()
    notes = (left_out(n_unknown, "no value of " + listed(map(quoted, by), " or ")),) if n_unknown else ()
    return Groups(levels, [rows[positions[g]] for g in order], notes)


def distinct_names(by: Sequence[str], taken: Sequence[str]) -> tuple[str, ...]:
    """The grouping columns' names in a table that has columns of its own."""
    return tuple(f"{name} (group)" if name in taken else name for name in by)
