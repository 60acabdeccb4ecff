"""Which rows of the file are still in, and why the others are not."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.columns import refuse_merged_numbers
from rasch.common.errors import DataError, counted, listing, suggestion
from rasch.common.spelling import shown
from raschdif.study.coding import in_words
from raschdif.study.data.recoding import Source
from raschdif.study.schema import Filter


@dataclass(frozen=True, eq=False)
class Filtered:
    """A filter as the reason for leaving rows out. Whether its codes may be shown is decided later."""

    column: str
    opening: str
    codes: list[object]

    def __str__(self) -> str:
        return f"{self.opening} {in_words(self.codes)}"


@dataclass(frozen=True, eq=False)
class Flow:
    rows: Flags
    steps: Mapping[str | Filtered, int] = field(default_factory=dict)
    """Each reason for leaving rows out, in order, and how many of the remaining rows it took."""
    notes: tuple[str, ...] = ()
    """On any step that a reader would not expect."""

    @classmethod
    def start(cls, n_rows: int) -> "Flow":
        if not n_rows:
            raise DataError("The data file has column names but no rows. Export it again.")
        return cls(np.ones(n_rows, dtype=bool))

    def without(self, rows: Flags, reason: str | Filtered, *notes: str) -> "Flow":
        """A reason that comes up again adds to its count."""
        count = int((self.rows & rows).sum())
        if not count and not isinstance(reason, Filtered):
            return self
        steps = {**self.steps, reason: self.steps.get(reason, 0) + count}
        flow = Flow(self.rows & ~rows, steps, tuple(dict.fromkeys([*self.notes, *notes])))
        if not flow.rows.any():
            reasons = listing(f"{reason} ({counted(count, 'row')})" for reason, count in steps.items())
            raise DataError(f"No rows are left to analyse: {reasons}. Check the filters and the missing codes.")
        return flow

    def filtered(self, data: pd.DataFrame, rules: Filter, key: str, labels: Mapping[str, str]) -> "Flow":
        flow = self
        for column, codes in rules.keep.items():
            rows = _matching(data, column, codes, f"{key}.keep", each_must_occur=True)
            flow = flow.without(~rows, Filtered(column, f"{labels.get(column, column)} is not", codes))
        for column, codes in rules.drop.items():
            rows = _matching(data, column, codes, f"{key}.drop", each_must_occur=False)
            flow = flow.without(rows, Filtered(column, f"{labels.get(column, column)} is", codes))
        return flow


def _matching(data: pd.DataFrame, column: str, codes: list[object], key: str, *, each_must_occur: bool) -> Flags:
    source = Source.of(data, column)
    source.refuse_near_misses(codes, key)
    if not all(isinstance(code, dict) for code in codes):
        refuse_merged_numbers(data, column)
    is_text = not pd.api.types.is_numeric_dtype(data[column])
    for code in codes:
        # A number among named levels is most likely a code from before the recode.
        wrong_kind = is_text != isinstance(code, str) and not (source.labels and isinstance(code, str))
        if (each_must_occur or wrong_kind) and not source.pick([code]).any():
            values = [shown(value, source.labels) for value in source.values[:1000]]
            raise DataError(f"{key}: column {column!r} is never {in_words([code])}. {suggestion(code, values)}")
    return source.rows_with(source.pick(codes))
