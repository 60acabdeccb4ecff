"""What a reader is asked for, what it gives back, and the DataFrame that this becomes."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.common.arrays import Ints
from rasch.common.columns import MERGED_NUMBERS, VALUE_LABELS, CompleteLabels, level_name
from rasch.common.errors import DataError, listing, suggestion
from rasch.common.spelling import among, number, tidy
from raschdif.files.labels import ByColumn, LabelledFrame

VARIABLE_LABELS = "variable_labels"
"""The key in `DataFrame.attrs` of a mapping from column to its description or question."""
MISSING = "missing"
"""The key in `DataFrame.attrs` of a mapping from column to reason to the number of values missing for it."""
NOTES = "notes"
"""The key in `DataFrame.attrs` of sentences on what the reader decided."""
BLANK = "blank"
_MOST_JOINED = 5_000_000
"""Up to so many cells, 40 MB, are copied into blocks. pandas warns when a column is added to 100 that lie apart."""


class UnknownColumn(DataError):
    column: str
    names: Sequence[str]


@dataclass(frozen=True)
class Request:
    """A file, and the settings of `read` that say how to open it."""

    path: Path
    columns: Callable[[Sequence[str]], Sequence[str]] | None = None
    """From the names in the file to those that are wanted."""
    sheet: str | int | None = None
    skip_rows: int | None = None
    label_rows: int | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    as_text: Collection[str] = ()

    def may_be_numbers(self, name: str) -> bool:
        """Whether a column of digits and points can be converted without a look at the rest of the file."""
        return self.decimal != "," and name.casefold() not in map(str.casefold, self.as_text)

    def choose_sheet(self, names: Sequence[str], kind: str) -> str:
        """One of a file's tables, by its name or its number from 1. `kind` is what the format calls them."""
        file, wanted = self.path.name, str(self.sheet)
        if self.sheet is None:
            if len(names) > 1:
                raise DataError(f"{file} has several {kind}s: {listing(names)}. Set sheet to one.")
            return names[0]
        if wanted in names:
            return wanted
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise DataError(f"{file} has no {kind} {self.sheet!r}. {suggestion(wanted, names)}")

    def choose(self, names: Sequence[str]) -> dict[str, int]:
        """The position among `names` of each column asked for. Letter case counts only where it must."""
        positions = {name: position for position, name in enumerate(names)}
        if self.columns is None:
            return positions
        alike: dict[str, list[int]] = {}
        for name, position in positions.items():
            alike.setdefault(name.casefold(), []).append(position)
        chosen = {}
        for column in self.columns(names):
            name = column if column in positions else tidy(column)
            found = [positions[name]] if name in positions else alike.get(name.casefold(), [])
            if len(found) != 1:
                error = UnknownColumn(f"{self.path.name} has no column {column!r}. {suggestion(column, names)}")
                error.column, error.names = column, names
                raise error
            chosen[column] = found[0]
        return chosen


@dataclass(frozen=True, eq=False)
class FileColumn:
    """A column as its distinct values, so that the work of cleaning it does not grow with the rows."""

    codes: Ints
    """Each row's position in `values`."""
    values: list[Any]
    """Numbers, text, `Absent` reasons, or None for a blank."""
    label: str = ""
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    factor: bool = False
    """Whether the file lists its values as levels, used or not, as an R factor does."""
    ordered: bool = False
    """Whether those levels run from the lowest to the highest."""
    merged: tuple[str, ...] = ()
    """Two texts, such as 1.1 and 1.10, that became one number."""

    @classmethod
    def of(cls, column: "pd.Series[Any]", label: str = "", value_labels: Mapping[Any, str] | None = None) -> Self:
        factor = isinstance(column.dtype, pd.CategoricalDtype)
        try:
            codes, values = (column.cat.codes.to_numpy(int), column.cat.categories) if factor else pd.factorize(column)
        except (TypeError, NotImplementedError):  # cells that hold lists
            codes, values = pd.factorize(column.map(str, na_action="ignore"))
        codes = np.where(codes < 0, len(values), codes).astype(np.min_scalar_type(len(values)))
        ordered = factor and bool(column.cat.ordered)
        return cls(codes, [*values.tolist(), None], label, value_labels or {}, factor, ordered)

    def tabulated(self) -> "FileColumn":
        return self

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.values))


@dataclass(frozen=True, eq=False)
class PlainNumbers:
    """A column of unlabelled numbers, which needs no cleaning and may have as many values as rows."""

    numbers: NDArray[Any]
    label: str = ""
    reasons: Mapping[str, int] = field(default_factory=dict)
    """How many of its missing values have each reason. The others are blank."""

    @property
    def has_fractions(self) -> bool:
        def any_in(numbers: NDArray[Any]) -> bool:
            return bool((numbers > np.floor(numbers)).any())

        return self.numbers.dtype.kind == "f" and (any_in(self.numbers[:100]) or any_in(self.numbers))

    def tabulated(self) -> FileColumn:
        return FileColumn.of(pd.Series(self.numbers), self.label)

    def without(self, codes: Collection[Any]) -> "PlainNumbers":
        numbers, reasons = self.numbers, dict(self.reasons)
        for code in codes:
            value = number(code.strip(), ".") if isinstance(code, str) else code
            if value is not None and (found := numbers == value).any():
                numbers, reasons[level_name(value)] = np.where(found, np.nan, numbers), int(found.sum())
        return replace(self, numbers=numbers, reasons=reasons)


def column_of(
    values: "pd.Series[Any]", label: str = "", value_labels: Mapping[Any, str] | None = None
) -> FileColumn | PlainNumbers:
    if not value_labels and isinstance(values.dtype, np.dtype) and values.dtype.kind in "if":
        numbers = values.to_numpy()
        if numbers.dtype.kind == "f" or not len(numbers) or -(2**53) <= numbers.min() <= numbers.max() <= 2**53:
            return PlainNumbers(numbers, label)
    return FileColumn.of(values, label, value_labels)


@dataclass(frozen=True)
class Absent:
    """A value that is missing, and why."""

    reason: str


@dataclass(frozen=True, eq=False)
class Survey:
    """A file's columns, before they are cleaned."""

    columns: dict[str, FileColumn | PlainNumbers]
    notes: tuple[str, ...] = ()
    decimal: str | None = None
    """The decimal mark to assume where the numbers themselves don't show it."""
    unnamed: frozenset[str] = frozenset()
    """The columns that have no name. If they are empty too, they are mere spacing."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The columns that were asked for and cannot be read, each with the reason."""
    guessed_encoding: str | None = None


def distinct_names(header: Sequence[object]) -> list[str]:
    """Column names, with the position standing in for a blank one and added to each that is repeated."""
    names = [tidy(str(name)) for name in header]
    repeats = Counter(names)
    return [
        f"column {position}" if not name else f"{name} (column {position})" if repeats[name] > 1 else name
        for position, name in enumerate(names, start=1)
    ]


def absent(value: object, labels: Mapping[Any, str]) -> Absent:
    """A missing code, explained by its label where it has one."""
    return Absent(f"{level_name(value)} = {labels[value]}" if value in labels else level_name(value))


def without_codes(variable: FileColumn, codes: Collection[object]) -> FileColumn:
    """The variable with the values that are among the codes, or labelled as one of them, marked missing."""
    if not codes:
        return variable
    labels = variable.value_labels
    named = among(codes, [None if isinstance(value, Absent) else value for value in variable.values], labels)
    values = [absent(value, labels) if flag else value for value, flag in zip(variable.values, named, strict=True)]
    return replace(variable, values=values)


def to_frame(columns: Mapping[str, FileColumn | PlainNumbers], notes: Sequence[str]) -> pd.DataFrame:
    """Cleaned columns as a DataFrame, with their labels and missing counts in `attrs`."""
    coded = {name: column for name, column in columns.items() if isinstance(column, FileColumn)}
    frame = LabelledFrame if any(column.value_labels for column in coded.values()) else pd.DataFrame
    series = {name: _series(column) for name, column in columns.items()}
    data = frame(series, copy=sum(map(len, series.values())) <= _MOST_JOINED)
    data.attrs = {
        VALUE_LABELS: ByColumn({name: _labels(column) for name, column in coded.items() if column.value_labels}),
        VARIABLE_LABELS: ByColumn({name: column.label for name, column in columns.items() if column.label}),
        MISSING: ByColumn({name: reasons for name, column in columns.items() if (reasons := _reasons(column))}),
        NOTES: tuple(notes),
    }
    if merged := {name: column.merged for name, column in coded.items() if column.merged}:
        data.attrs[MERGED_NUMBERS] = merged
    return data


def _labels(variable: FileColumn) -> dict[Any, str]:
    used = (value for value, count in zip(variable.values, variable.counts().tolist(), strict=True) if count)
    complete = all(value is None or isinstance(value, Absent) or value in variable.value_labels for value in used)
    return (CompleteLabels if complete else dict)(variable.value_labels)


def _series(column: FileColumn | PlainNumbers) -> "pd.Series[Any]":
    """Whole numbers are integers, unless some are missing."""
    if isinstance(column, PlainNumbers):
        numbers = column.numbers
        whole = numbers.dtype.kind == "i" or (not column.has_fractions and (np.abs(numbers) < 2**53).all())
        return pd.Series(
            numbers.astype(np.int64 if whole else np.float64, copy=not numbers.flags.writeable), copy=False
        )
    values = [None if isinstance(value, Absent) else value for value in column.values]
    if not any(isinstance(value, str) for value in values):
        numbers = np.array(values, dtype=np.float64)
        is_whole = (np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))
        if is_whole.all() or is_whole[column.counts() > 0].all():
            numbers = np.where(is_whole, numbers, 0).astype(np.int64)
        return pd.Series(numbers[column.codes], copy=False)
    positions, levels = pd.factorize(pd.Series(values))
    series = pd.Series(pd.Categorical.from_codes(positions[column.codes], levels, ordered=column.ordered))
    return series if column.factor else series.astype(levels.dtype)


def _reasons(column: FileColumn | PlainNumbers) -> dict[str, int]:
    if isinstance(column, PlainNumbers):
        n_missing = np.count_nonzero(np.isnan(column.numbers)) if column.numbers.dtype.kind == "f" else 0
        return dict(+Counter({**column.reasons, BLANK: int(n_missing) - sum(column.reasons.values())}))
    reasons: Counter[str] = Counter()
    missing = [k for k, value in enumerate(column.values) if value is None or isinstance(value, Absent)]
    for position, count in zip(missing, column.counts()[missing].tolist() if missing else [], strict=True):
        reasons[column.values[position].reason if column.values[position] else BLANK] += count
    return dict(+reasons)
