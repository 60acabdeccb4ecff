"""A last row that holds the columns' means or sums, with no word to say so."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rasch.common.spelling import level_name
from raschdif.files.survey import FileColumn, PlainNumbers

Columns = Mapping[str, FileColumn | PlainNumbers]


def without_summary(columns: Columns, notes: list[str]) -> tuple[Columns, list[str]]:
    """One column could match by chance, so it takes two."""
    kinds = [_summary(column) for column in columns.values() if isinstance(column, FileColumn)]
    for kind in ("means", "sums"):
        if kinds.count(kind) >= 2:
            kept = {name: replace(c := column.tabulated(), codes=c.codes[:-1]) for name, column in columns.items()}
            return kept, [f"Left out: the last row, which holds the {kind} of the rows above it.", *notes]
    return columns, notes


def _summary(column: FileColumn) -> str | None:
    """What the last cell is of the whole numbers above it, if it is no answer like them: a fraction, or far greater."""
    last = column.values[column.codes[-1]] if len(column.codes) > 2 else None
    if not isinstance(last, int | float):
        return None
    others = [value for value in column.values if isinstance(value, int | float) and value != last]
    if not others or any(value % 1 for value in others) or not (last % 1 or last > 2 * max(others) + 1):
        return None
    numbers = np.array([value if isinstance(value, int | float) else np.nan for value in column.values])
    above = numbers[column.codes[:-1]]
    if last in above or np.isnan(above).all():
        return None
    if np.nansum(above) == last:
        return "sums"
    half_a_digit = 0.5 * 10.0 ** -min(len(level_name(last).partition(".")[2]), 6)
    return "means" if abs(np.nanmean(above) - last) <= half_a_digit + 1e-9 else None
