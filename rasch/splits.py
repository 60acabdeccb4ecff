"""Dividing the persons into groups: by columns, or by their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch import limits
from rasch.arrays import Floats, Ints, group_rows
from rasch.columns import categories, distinct_values, require_columns
from rasch.errors import DataError, counted, left_out
from rasch.persons import Persons
from rasch.sufficient import members

Split: TypeAlias = "str | pd.Series[Any] | NDArray[Any] | Sequence[Any]"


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
        limits.require_grouping(column, len(distinct_values(data, column)[1]), persons.sum())
        columns.append(categories(data, column))
        known &= columns[-1].codes >= 0
    rows = np.flatnonzero(known)
    if not len(rows):
        raise DataError(f"No row has a value of {name}. Choose another column.")
    group, first = group_rows([column.codes[rows] for column in columns], len(rows))
    limits.require_grouping(name, len(first), persons.sum())
    codes = [tuple(column.codes[row] for column in columns) for row in rows[first]]
    order, positions = sorted(range(len(first)), key=codes.__getitem__), members(group, len(first))
    levels = [tuple(column.levels[code] for column, code in zip(columns, codes[g], strict=True)) for g in order]
    n_unknown = persons[~known].sum()
    notes = (left_out(n_unknown, f"no value of {' or '.join(map(repr, by))}"),) if n_unknown else ()
    return Groups(levels, [rows[positions[g]] for g in order], notes)


def distinct_names(by: Sequence[str], taken: Sequence[str]) -> tuple[str, ...]:
    """The grouping columns' names in a table that has columns of its own."""
    return tuple(f"{name} (group)" if name in taken else name for name in by)


def read_split(split: Split, persons: Persons, index: "pd.Index[Any]", offered: Ints) -> Groups:
    """The groups of a fitted sample's rows. `index` is the data's, and the fit was offered these positions of it."""
    sample = persons.fitted.sample
    if isinstance(split, str):
        if split != "median":
            raise DataError(f"split cannot be {split!r}. Give 'median', or the column itself, as in data[{split!r}].")
        return _median_split(persons)
    if np.ndim(split) != 1:
        raise DataError("split must be 'median' or one column of the data, as in data['gender'].")
    column = split if isinstance(split, pd.Series) else pd.Series(split)
    by_label = isinstance(split, pd.Series)
    if column.index.equals(index) if by_label else len(column) == len(index):
        values = column.iloc[sample.rows]
    elif column.index.equals(index[offered]) if by_label else len(column) == len(offered):
        values = column.iloc[np.searchsorted(offered, sample.rows)]
    elif by_label and column.index.is_unique and index.is_unique and index[sample.rows].isin(column.index).all():
        values = column.reindex(index[sample.rows])
    else:
        raise DataError(
            f"split has {counted(len(column), 'row')}, which do not match the {len(offered):,} that were fitted. "
            "Take it from the same DataFrame."
        )
    name = column.name if isinstance(column.name, str) else "split"
    frame = values.to_frame(name)
    frame.attrs = column.attrs
    return read_groups(frame, [name], sample.sampling.counts)


def _median_split(persons: Persons) -> Groups:
    """Up to the median against above it. The cut moves to the nearest that leaves informative persons on both sides."""
    fitted, level = persons.fitted, persons.level
    cumulative = np.cumsum(np.bincount(level, fitted.sample.weight))
    median = int(np.searchsorted(cumulative, cumulative[-1] * (0.5 - 1e-12)))
    informative = level[fitted.informative]
    cut = max(min(median, informative.max() - 1), informative.min())
    return Groups([(f"score up to {cut}",), (f"score above {cut}",)], members((level > cut).astype(np.int64), 2))
