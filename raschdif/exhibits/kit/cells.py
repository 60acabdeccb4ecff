"""Columns and cells that many tables share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase

from rasch.common.significance import TestResult
from raschdif.document import Cell, Column, Marked, Panel, Row, Table, Text, sup
from raschdif.exhibits.kit.wording import CHI_SQUARE, P

MOST_MAIN_ROWS = 45
"""A table that is longer than a page follows the main text."""
INTERVAL = [Column("Lower", spanner="95% interval"), Column("Upper", spanner="95% interval")]
SE = Column("SE", kind="se")
DESIGN_BASED = "Estimates and standard errors follow the sampling design."
RAO_SCOTT = (
    "Tests are design-corrected (Rao–Scott, modified for few sampling units): each statistic is divided by its mean "
    "design effect, and tested by F."
)


def letters(position: int) -> str:
    """a, b, ... z, aa, ab, ..."""
    rest, last = divmod(position, 26)
    return (letters(rest - 1) if rest else "") + ascii_lowercase[last]


class Footnotes:
    """Letters on cells, in the order in which they are met. The same note keeps its letter."""

    def __init__(self) -> None:
        self._letters: dict[Text, str] = {}

    def on(self, value: float | Text, note: Text) -> Cell:
        if not note:
            return value
        return Marked(value, self._letters.setdefault(note, letters(len(self._letters))))

    @property
    def notes(self) -> list[Text]:
        return [sup(letter) + " " + note for note, letter in self._letters.items()]


def estimate_columns(spanner: Text) -> list[Column]:
    return [Column("Estimate", spanner=spanner), replace(SE, spanner=spanner)]


def beside(estimate: float, value: float) -> float | None:
    """A standard error or limit. Beside an estimate that is not finite, one that is missing needs no second sign."""
    return None if math.isnan(value) and not math.isfinite(estimate) else value


def chi_square_columns(spanner: Text = "", statistic: Text = CHI_SQUARE) -> list[Column]:
    return [
        Column(statistic, 2, spanner=spanner),
        Column("df", 1, "count", spanner),
        Column(P, kind="p", spanner=spanner),
    ]


def chi_square_cells(statistic: float, df: float, p_value: float, note: str, footnotes: Footnotes) -> list[Cell]:
    if math.isnan(p_value):
        return [footnotes.on(math.nan, note), None, None]
    return [statistic, df, footnotes.on(p_value, note)]


def in_panels(rows: Mapping[str, Sequence[Row]]) -> list[Row | Panel]:
    """A panel for each name that has rows. A lone panel without a name needs no heading."""
    body: list[Row | Panel] = []
    for name, members in rows.items():
        body += [Panel(name), *members] if name and members else members
    return body


def table_of_tests(
    name: str, title: Text, tests: Mapping[str, Mapping[str, TestResult]], notes: Iterable[Text]
) -> Table:
    """Named tests, in a panel for each scale or sample."""
    footnotes = Footnotes()
    rows = {
        panel: [
            [what, *chi_square_cells(t.statistic, t.df, t.p_value, t.note, footnotes)] for what, t in by_name.items()
        ]
        for panel, by_name in tests.items()
    }
    corrected = any("Rao-Scott" in test.reference for by_name in tests.values() for test in by_name.values())
    columns = [Column("Test"), *chi_square_columns()]
    return Table(name, title, columns, in_panels(rows), [*notes, RAO_SCOTT if corrected else "", *footnotes.notes])


def lettered(main: Sequence[Table], others: Sequence[Table], number: str) -> list[Table]:
    """Tables B-1a, B-1b, ... for the number "B-1". The main ones are named for their numbers too."""
    tables = [*main, *others]
    if not number:
        return tables
    numbers = [number + letters(position) for position in range(len(tables))]
    return [
        replace(table, number=lettered_number, name=f"table-{lettered_number}" if table in main else table.name)
        for table, lettered_number in zip(tables, numbers, strict=True)
    ]
