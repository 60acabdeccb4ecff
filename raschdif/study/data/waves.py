"""Stacking waves that a file holds side by side, so that each person has a row for each wave."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.columns import value_labels
from rasch.common.errors import DataError, listing
from rasch.common.spelling import folded, level_name
from raschdif.files.labels import ByColumn
from raschdif.files.reading import read
from raschdif.files.survey import BLANK, MISSING, NOTES, VARIABLE_LABELS, FileColumn, to_frame
from raschdif.study.design import WavesSettings

PERSON = "row of the file"
"""The column that stacking adds to show which rows are one person."""


class Stacking:
    """Which of a file's columns stand behind each column of the stacked data."""

    def __init__(self, waves: WavesSettings, in_file: Sequence[str]) -> None:
        self.waves = waves
        self._spelling = {folded(name): name for name in in_file}
        if folded(waves.column) in self._spelling:
            raise DataError(f"waves.column: the file already has a column {waves.column!r}. Choose another name.")
        patterns = [re.escape(self._name_in("\0", level)).replace("\0", "(.+)") for level in waves.levels]
        matches = (re.fullmatch(pattern, name, re.IGNORECASE) for name in in_file for pattern in patterns)
        self.names = list(dict.fromkeys([*waves.columns, *(match[1] for match in matches if match), *in_file]))
        self.names += [waves.column, PERSON]

    @classmethod
    def of_file(cls, waves: WavesSettings, path: Path, reading: Mapping[str, Any]) -> "Stacking":
        return cls(waves, columns_in(path, reading))

    def of_waves_with(self, columns: Sequence[str]) -> "Stacking | None":
        """Only the waves in which the file has any of these columns, if there are such."""
        waves = self.waves
        by_wave = zip(*map(self._expected, columns), strict=True)
        held = [any(folded(name) in self._spelling for name in names) for names in by_wave]
        if not any(held):
            return None
        named = {column: list(compress(sources, held)) for column, sources in waves.columns.items()}
        fewer = waves.model_copy(update={"names": list(compress(waves.names, held)), "columns": named})
        return Stacking(fewer, list(self._spelling.values()))

    def _expected(self, column: str) -> list[str]:
        return self.waves.columns.get(column) or [self._name_in(column, level) for level in self.waves.levels]

    def _name_in(self, column: str, level: str) -> str:
        return self.waves.pattern.replace("{wave}", level).replace("{column}", column)

    def sources(self, column: str) -> list[str]:
        """The column of the file for each wave. One that does not change, such as sex, serves them all."""
        expected = self._expected(column)
        if column in self.waves.columns:
            return expected
        lacking = [name for name in expected if folded(name) not in self._spelling]
        if not lacking:
            return [self._spelling[folded(name)] for name in expected]
        if len(lacking) < len(expected):
            raise DataError(
                f"waves: the file has {column!r} for some waves, but has no column {listing(map(repr, lacking))}. "
                f'List its columns under [waves.columns], with "" for a wave that lacks it.'
            )
        return [column] * len(expected)

    def to_read(self, columns: Iterable[str]) -> list[str]:
        in_file = (column for column in columns if column not in (self.waves.column, PERSON))
        return list(dict.fromkeys(source for column in in_file for source in self.sources(column) if source))

    def stacked(self, wide: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
        """A person's rows follow one another, in the order of the waves."""
        levels, variables, missing = self.waves.levels, {}, {}
        for column in dict.fromkeys(columns):
            if column not in (self.waves.column, PERSON):
                sources = self.sources(column)
                variables[column] = _interleaved(wide, sources)
                missing[column] = _missing_counts(wide, sources)
        variables[self.waves.column] = FileColumn(np.tile(np.arange(len(levels)), len(wide)), levels, factor=True)
        variables[PERSON] = FileColumn(np.repeat(np.arange(len(wide)), len(levels)), list(range(1, len(wide) + 1)))
        data = to_frame(variables, wide.attrs.get(NOTES, ()))
        data.attrs[MISSING] = ByColumn({column: reasons for column, reasons in missing.items() if reasons})
        return data


def columns_in(path: Path, reading: Mapping[str, Any]) -> list[str]:
    """The names of a file's columns, at the cost of reading one."""
    in_file: list[str] = []

    def first_only(names: Sequence[str]) -> Sequence[str]:
        in_file.extend(names)
        return names[:1]

    read(path, columns=first_only, **reading)
    return list(dict.fromkeys(in_file))


def _interleaved(wide: pd.DataFrame, sources: Sequence[str]) -> FileColumn:
    by_wave = [
        FileColumn.of(wide[source]) if source else FileColumn(np.zeros(len(wide), int), [None]) for source in sources
    ]
    values = [value for variable in by_wave for value in variable.values]
    if any(isinstance(value, str) for value in values):  # a column is text in all waves, or in none
        values = [value if value is None else level_name(value) for value in values]
    position = {value: number for number, value in enumerate(dict.fromkeys(values))}
    renumbered = np.array([position[value] for value in values])
    starts = np.cumsum([0, *(len(variable.values) for variable in by_wave)])
    codes = np.column_stack([renumbered[start:][wave.codes] for start, wave in zip(starts, by_wave, strict=False)])
    label = wide.attrs.get(VARIABLE_LABELS, {}).get(next(filter(None, sources), ""), "")
    factor = all(variable.factor for variable, source in zip(by_wave, sources, strict=True) if source)
    return FileColumn(codes.ravel(), list(position), label, _common_labels(wide, sources), factor)


def _common_labels(wide: pd.DataFrame, sources: Sequence[str]) -> dict[Any, str]:
    """A code that changed its meaning between waves would pass for a change in the persons."""
    labels: dict[Any, str] = {}
    for source in filter(None, sources):
        for code, label in value_labels(wide, source).items():
            if folded(labels.setdefault(code, label)) != folded(label):
                raise DataError(
                    f"waves: code {level_name(code)} means {label!r} in {source!r}, but {labels[code]!r} in an "
                    "earlier wave. Give the waves the same codes and labels in the data file."
                )
    return labels


def _missing_counts(wide: pd.DataFrame, sources: Sequence[str]) -> dict[str, int]:
    counts = Counter[str]()
    for source in sources:
        counts.update(wide.attrs.get(MISSING, {}).get(source, {}) if source else {BLANK: len(wide)})
    return dict(counts)
