"""Reading and checking a covariate, by one rule for every method."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.columns import Categories, categories, is_category, numbers, value_labels
from rasch.common.doubts import columns as doubts
from rasch.common.doubts.declarations import is_as_coded
from rasch.common.doubts.panels import refuse_unfilled
from rasch.common.errors import DataError
from rasch.common.spelling import folded, level_name

_MOST_WAVES = 12
"""A few dates are the waves of a survey, and so groups. More are likely to be meant as a trend."""


def require_plain_size(column: str, values: Floats) -> None:
    """Refuse numbers whose squares, or those of their differences, a float cannot hold."""
    known = values[~np.isnan(values)]
    if len(known) and (np.abs(known).max() > 1e100 or 0 < np.ptp(known) < 1e-100):
        raise DataError(f"Column {column!r} runs from {known.min():g} to {known.max():g}. Rescale it.")


def positions(
    levels: Sequence[str], values: Sequence[object], known_levels: Sequence[str], known_values: Sequence[object]
) -> Ints:
    """Each level of another table, such as a census, among the known ones: by its name or its code, or -1.

    Where both have a label, a label that differs is a different thing, whatever its code.
    """
    codes, names = list(map(folded, known_values)), list(map(folded, known_levels))
    by_name = {name: k for known in (codes, names) for k, name in enumerate(known)}
    bare = {code: k for k, code in enumerate(codes) if code == names[k]}
    found = [by_name.get(folded(name), bare.get(folded(code), -1)) for name, code in zip(levels, values, strict=True)]
    return np.array(found, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Variable:
    """One column: numbers, or the codes of `levels`."""

    name: str
    values: NDArray[Any]
    levels: Categories | None = None
    reference: int = 0

    @classmethod
    def read(cls, data: pd.DataFrame, name: str, categorical: Collection[str]) -> "Variable":
        """Without the checks of `check_covariate`, which a refit or a simulated survey does not need."""
        return cls.read_as(data, name, category=is_category(data, name, categorical))

    @classmethod
    def read_as(cls, data: pd.DataFrame, name: str, *, category: bool) -> "Variable":
        if category:
            found = categories(data, name)
            return cls(name, found.codes, found)
        if data[name].dtype.kind in "mM":
            raise _dates(name)
        return cls(name, numbers(data, name))

    @property
    def missing(self) -> Flags:
        missing: Flags = np.isnan(self.values) if self.levels is None else self.values < 0
        return missing

    def take(self, rows: Ints | Flags | slice) -> "Variable":
        """Some complete rows, with only the levels that occur in them."""
        values = self.values[rows]
        if self.levels is None:
            return Variable(self.name, values)
        present = np.bincount(values, minlength=len(self.levels.levels)) > 0
        codes, kept = (np.cumsum(present) - 1)[values], np.flatnonzero(present)
        names, originals = (tuple(both[k] for k in kept) for both in (self.levels.levels, self.levels.values))
        return Variable(self.name, codes, Categories(codes, names, originals))

    @cached_property
    def is_grouping(self) -> bool:
        """A category, or a number with two values, such as 0 and 1."""
        return self.levels is not None or bool(
            ((self.values == self.values.min()) | (self.values == self.values.max())).all()
        )

    def label(self, position: int) -> str:
        """One value, as part of a group's name."""
        value = self.values[position]
        if self.levels is None:
            return f"{self.name}={level_name(value)}"
        level = self.levels.levels[value]
        return level if any(character.isalpha() for character in level) else f"{self.name}={level}"

    def level(self, name: object) -> int:
        if self.levels is None:
            raise DataError(
                f"Column {self.name!r} holds numbers, so it has no level {name!r}. List it in `categorical`."
            )
        return self.levels.find(name, self.name)


def read_covariate(
    data: pd.DataFrame, name: str, categorical: Collection[str], rows: Ints | Flags | slice = slice(None)
) -> Variable:
    """A covariate in the rows that are used, checked. It keeps the levels of all the rows, and may be missing."""
    variable = Variable.read(data, name, categorical)
    variable = replace(variable, values=variable.values[rows])
    check_covariate(data, variable, categorical)
    return variable


def check_covariate(
    data: pd.DataFrame, variable: Variable, categorical: Collection[str], outcome: Callable[[], Floats] | None = None
) -> None:
    """Refuse a covariate that is unfit, or whose codes are in doubt. `variable` holds only the rows that are used.

    `outcome` gives a number for each of those rows, such as the mean answer, which can show that codes name groups.
    """
    name = variable.name
    refuse_unfilled(data, name)
    if variable.levels is None:
        require_plain_size(name, variable.values)
        if not is_as_coded(data, name):
            _check_numbers(data, variable, outcome)
        return
    found = replace(variable.levels, codes=variable.values)
    dtype = data[name].dtype
    if name not in categorical and not is_as_coded(data, name):
        if dtype.kind in "mM" and not 2 <= len(found.levels) <= _MOST_WAVES:
            raise _dates(name)
        if pd.api.types.is_string_dtype(dtype):
            doubts.refuse_numbers_as_text(data, name, found)
    doubts.refuse_false_groups(data, name, found)


def _dates(name: str) -> DataError:
    return DataError(
        f"Column {name!r} holds dates or times. Turn it into a number, such as the year or the day, or list it in "
        "`categorical`."
    )


def _check_numbers(data: pd.DataFrame, variable: Variable, outcome: Callable[[], Floats] | None) -> None:
    name = variable.name
    if not len(variable.values) or (variable.is_grouping and not value_labels(data, name)):
        return
    known = variable.values[~variable.missing]
    values, counts = np.unique(known, return_counts=True)
    doubts.refuse_false_numbers(data, name, values, counts)
    if len(values) > 2 and (values == np.floor(values)).all():
        doubts.refuse_identifier(name, values, len(known))
        doubts.refuse_groups_as_slope(name, values, known, outcome)
