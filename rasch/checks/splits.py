"""Dividing a fitted sample into groups for a test: by a column, or by the persons' scores."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.common.arrays import Ints, members
from rasch.common.errors import DataError, counted
from rasch.common.grouping import Groups, read_groups
from rasch.persons import Persons

Split: TypeAlias = "str | pd.Series[Any] | NDArray[Any] | Sequence[Any]"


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
    cut = max(min(median, informative.max() - 1), informative.min()) if len(informative) else median
    return Groups([(f"score up to {cut}",), (f"score above {cut}",)], members((level > cut).astype(np.int64), 2))
