"""Applying a recode to a column, with an account of where each code went."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.columns import MERGED_NUMBERS, VALUE_LABELS, categories, numbers, refuse_merged_numbers, value_labels
from rasch.common.doubts.declarations import AS_CODED
from rasch.common.errors import DataError, counted, listing
from rasch.common.spelling import folded, number, shown
from raschdif.files import cleaning
from raschdif.files.labels import ByColumn
from raschdif.files.survey import MISSING, FileColumn, to_frame
from raschdif.study.coding import Recode, picked

MISSING_TARGET = "missing"


class UnaccountedCodes(DataError):
    counts: dict[str, int]


@dataclass(frozen=True, eq=False)
class Move:
    """Some of the file's values, and what they became."""

    values: Flags
    """By the distinct values of its `Source`."""
    becomes: str


@dataclass(frozen=True, eq=False)
class Recoded:
    source: str
    values: "pd.Series[Any]"
    labels: Mapping[Any, str]
    moves: tuple[Move, ...]
    scores: tuple[int, ...] = ()
    """Every score that an answer could have, from the lowest."""
    reference: str | None = None
    rule: Recode = field(default_factory=Recode)
    origin: "Source | None" = None
    """The file's column, for the account of the codes. A testlet has none."""

    @property
    def is_copy(self) -> bool:
        """Whether it holds its source's own numbers, rather than scores or named groups."""
        return not self.scores and pd.api.types.is_numeric_dtype(self.values)

    def in_steps(self) -> NDArray[np.int8]:
        """An item's scores counted from 0, with -1 for none."""
        return np.asarray(np.nan_to_num(self.values.to_numpy() - self.scores[0], nan=-1), dtype=np.int8)


@dataclass(frozen=True, eq=False)
class Source:
    """A column's distinct values, and their counts among the rows in use."""

    name: str
    codes: Ints
    values: list[Any]
    counts: Ints
    labels: Mapping[Any, str]
    reasons: Mapping[str, int]
    """Why values are missing in the file, and in how many of all its rows."""

    @classmethod
    def of(cls, data: pd.DataFrame, name: str, rows: Flags | None = None) -> "Source":
        codes, values = pd.factorize(data[name] if rows is None else data[name].where(rows), sort=True)
        counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
        codes = codes.astype(np.min_scalar_type(-len(values) - 1))  # they are kept for every item
        reasons = data.attrs.get(MISSING, {}).get(name, {})
        return cls(name, codes, values.tolist(), counts, value_labels(data, name), reasons)

    def pick(self, codes: Sequence[Any]) -> Flags:
        return picked(codes, self.values, self.labels)

    def rows_with(self, flags: Flags) -> Flags:
        """The rows that have one of these values."""
        return np.append(flags, False)[self.codes]

    def counted(self, flags: Flags) -> dict[str, int]:
        """Values as a message shows them, with their counts."""
        pairs = ((self.values[k], int(self.counts[k])) for k in np.flatnonzero(flags))
        return {repr(v[:60]) if isinstance(v, str) else shown(v, self.labels): count for v, count in pairs}

    def listed(self, flags: Flags) -> str:
        return listing(f"{value} ({counted(count, 'row')})" for value, count in self.counted(flags).items())

    def refuse_near_misses(self, codes: Sequence[Any], key: str) -> None:
        """Text that picks nothing is harmless, unless it is a misspelling, or a part, of something that is there."""
        names = [*self.labels.values(), *(value for value in self.values[:1000] if isinstance(value, str))]
        spellings = {folded(name): name for name in names}
        for code in codes:
            if isinstance(code, str) and folded(code) not in spellings and not self.pick([code]).any():
                others = [text for text in spellings if text not in map(folded, codes)]
                longer = [text for text in others if f" {folded(code)} " in f" {text} "]  # "Survey Preview"
                if near := difflib.get_close_matches(folded(code), others, n=1, cutoff=0.8) or longer:
                    raise DataError(
                        f"{key}: column {self.name!r} has no {code!r}. Did you mean {spellings[near[0]]!r}?"
                    )


def recoded(data: pd.DataFrame, column: str, rule: Recode, rows: Flags, key: str) -> Recoded:
    """A column under a rule, which the study file gives at `key`. Rows outside `rows` become missing."""
    source = Source.of(data, column, rows)
    named = [code for codes in rule.levels.values() for code in codes if not isinstance(code, dict)]
    if named or (not rule.is_exhaustive and (rule.categorical or rule.reference is not None)):
        refuse_merged_numbers(data, column)
    missing = source.pick(rule.missing)
    if rule.is_exhaustive:
        result = _mapped(source, rule, missing, key)
    elif rule.reverse:
        raise DataError(f"{key}: to reverse {column!r}, list its codes from the lowest, such as codes = [1, 2, 3, 4].")
    else:
        source.refuse_near_misses(rule.missing, f"{key}.missing")
        result = _unmapped(data, source, missing)
    moves = (*result.moves, Move(missing, MISSING_TARGET))
    return _as_declared(replace(result, moves=moves, rule=rule, origin=source), rule, key)


def _targets(rule: Recode, source: Source) -> list[tuple[Any, list[Any]]]:
    """Each new value, with the codes that become it."""
    if rule.levels:
        return list(rule.levels.items())
    lowest = 0 if rule.scores or rule.positive or len(rule.codes) == 2 else _lowest_score(rule, source)
    return list(rule.codes_by_score(lowest).items())


def _lowest_score(rule: Recode, source: Source) -> int:
    """The lowest code keeps its number, so that sums and thresholds start where the questionnaire's do.

    Words start from 1, and so do codes such as 10, 20 and 30, which are no count.
    """
    by_label = {folded(label): code for code, label in source.labels.items()}
    codes: list[Any] = []
    for code in (code for step in rule.codes for code in step):
        if isinstance(code, dict):
            codes += [*code.values(), *compress(source.values, source.pick([code]))]
        else:
            codes.append(by_label.get(folded(code), code) if isinstance(code, str) else code)
    values: set[Any] = {number(code, ".") if isinstance(code, str) else code for code in codes} - {None}
    lowest = min(values, default=1)
    is_count = lowest <= 1 or lowest + 1 in values
    return int(lowest) if is_count and abs(lowest) < 100 and lowest == int(lowest) else 1


def _mapped(source: Source, rule: Recode, missing: Flags, key: str) -> Recoded:
    targets = _targets(rule, source)
    position = np.full(len(source.values) + 1, -1)
    moves = []
    for k, (target, codes) in enumerate(targets):
        # A range may run over a missing code, as "65 or older" runs over 99.
        named = source.pick([code for code in codes if not isinstance(code, dict)])
        flags = named | (source.pick(codes) & ~missing)
        if (twice := flags & (missing | (position[:-1] >= 0))).any():
            raise DataError(f"{key} gives two meanings to {source.listed(twice)} of {source.name!r}. Keep one.")
        position[:-1][flags] = k
        moves.append(Move(flags, str(target)))
    if (stray := (position[:-1] < 0) & ~missing).any():
        keys = "levels" if rule.levels else "positive, negative" if rule.positive else "codes"
        error = UnaccountedCodes(
            f"Column {source.name!r} has codes that {key} does not account for: {source.listed(stray)}. "
            f"Add each to {keys} or missing."
        )
        error.counts = source.counted(stray)
        raise error
    new = [target for target, _ in targets]
    if rule.levels:
        return Recoded(
            source.name, pd.Series(pd.Categorical.from_codes(position[source.codes], pd.Index(new))), {}, tuple(moves)
        )
    values = pd.Series(np.array([*new, np.nan], dtype=np.float32)[position[source.codes]])
    return Recoded(source.name, values, {}, tuple(moves), tuple(sorted(new)))


def _unmapped(data: pd.DataFrame, source: Source, missing: Flags) -> Recoded:
    values = data[source.name].where(source.rows_with(~missing))
    labels = source.labels
    if missing.any() and not pd.api.types.is_numeric_dtype(values):  # numbers, perhaps, once "refused" is gone
        variables = {"text": FileColumn.of(values, value_labels=labels)}
        variable, _ = cleaning.typed(source.name, variables["text"], cleaning.decimal_mark(variables, "."))
        values, labels = to_frame({"text": variable}, ())["text"], variable.value_labels
    return Recoded(source.name, values, labels, (Move(~missing, "unchanged"),))


def _as_declared(result: Recoded, rule: Recode, key: str) -> Recoded:
    """Make a column a category, or a number, where the rule says which it is."""
    if rule.categorical is False:
        try:
            values = pd.Series(numbers(pd.DataFrame({result.source: result.values}), result.source))
        except DataError as error:
            raise DataError(f"{key} has categorical = false. {error} List those for no answer in missing.") from error
        return replace(result, values=values, labels={})
    if not rule.categorical and rule.reference is None:
        return result
    found = categories(with_columns(pd.DataFrame(), {result.source: result}), result.source)
    values = pd.Series(pd.Categorical.from_codes(found.codes, pd.Index(found.levels)))
    if rule.reference is None:
        return replace(result, values=values, labels={})
    try:
        reference = found.levels[found.find(rule.reference, result.source)]
    except DataError as error:
        raise DataError(f"{key}.reference: {error}") from error
    return replace(result, values=values, labels={}, reference=reference)


def counts_in(column: "pd.Series[Any]") -> Floats:
    """With 0 for whatever is no count, which the design's reader will refuse."""
    counts = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=0)
    return np.where(np.isfinite(counts) & (counts > 0), counts, 0)


def with_columns(data: pd.DataFrame, columns: Mapping[str, Recoded]) -> pd.DataFrame:
    """The data with these columns added or replaced. None keeps the labels of the codes that it had before."""
    kept = {name: data[name].array for name in data.columns if name not in columns}
    arrays = kept | {name: column.values.array for name, column in columns.items()}
    joined = pd.DataFrame(arrays, copy=False) if arrays else pd.DataFrame(index=data.index)
    labels = {**data.attrs.get(VALUE_LABELS, {}), **{name: column.labels for name, column in columns.items()}}
    joined.attrs = {VALUE_LABELS: ByColumn({name: codes for name, codes in labels.items() if codes})}
    joined.attrs[AS_CODED] = data.attrs.get(AS_CODED, ())
    merged = data.attrs.get(MERGED_NUMBERS, {})
    sources = {name: name for name in kept} | {
        name: column.source for name, column in columns.items() if column.is_copy
    }
    joined.attrs[MERGED_NUMBERS] = {name: merged[source] for name, source in sources.items() if source in merged}
    return joined
