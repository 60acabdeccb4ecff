"""A table as characters: its numbers printed, and its columns fitted to a page."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from raschdif.document.table import Cell, Column, Marked, Panel, TableContent, Text, number_in, spans

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_NARROWEST_TEXT = 18
"""A column of text is wrapped down to this many characters before the table is split."""


def once(lay_out: Callable[[TableContent], str]) -> Callable[[TableContent], str]:
    """A table is written alone, written in the appendix and printed, but need only be laid out once."""
    done: WeakKeyDictionary[TableContent, str] = WeakKeyDictionary()
    return lambda table: done.get(table) or done.setdefault(table, lay_out(table))


def code_point(character: str) -> str:
    """Stands in for a character that cannot be shown, so that it is never just dropped."""
    return f"[U+{ord(character):04X}]"


def printable(text: str) -> str:
    """The text on one line, without the control characters that XML and TeX refuse."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else code_point(found[0]), text)


def plain(text: Text) -> str:
    """For formats that have no markup."""
    if isinstance(text, str):
        return printable(text)
    return printable("".join(s.text.translate(_SUPERSCRIPTS) if s.style == "sup" else s.text for s in spans(text)))


def cells_wide(text: str) -> int:
    """The width in a terminal, where a Chinese character takes two cells and a combining accent none."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


@lru_cache(maxsize=4096)
def digits_wide(text: str) -> float:
    """The width in a serif font, in digits. It errs on the wide side."""
    capitals = sum(c.isupper() or c in "mw_%&@−+<>=∞×" for c in text)
    return cells_wide(text) + 0.6 * capitals - 0.4 * sum(c in " .,:;iljt" for c in text)


def column_for(cell: Cell, column: Column) -> Column:
    """An integer among estimates, such as the sample size beneath them, prints as a count."""
    whole = isinstance(cell.value if isinstance(cell, Marked) else cell, int | np.integer)
    return replace(column, kind="count") if whole and column.kind == "number" else column


def number(value: float, column: Column, minus: str) -> str:
    if math.isnan(value):
        return "n.e."
    digits = column.digits
    if math.isinf(value):
        text = "+∞" if value > 0 else "-∞"
    elif column.kind == "p":
        smallest = 10.0**-digits
        text = "<" * (value < smallest) + f"{max(value, smallest):.{digits}f}".removeprefix("0")
    elif column.kind == "percent":
        text = f"{value:z.{digits}%}"
    elif abs(value) >= 1e12:
        text = f"{value:.2e}"
    elif column.kind == "count":
        text = f"{value:z,.{0 if value.is_integer() else digits}f}"
    else:
        text = f"{value:z.{digits}f}"
    return (f"({text})" if column.kind == "se" else text).replace("-", minus)


@dataclass(frozen=True)
class Entry:
    """A printed cell."""

    text: Text
    mark: str = ""


@dataclass(frozen=True)
class Slot:
    """A printed column."""

    header: Text
    spanner: Text
    numeric: bool
    mark_room: int
    """The length of the longest mark on a number. Shorter marks are padded to it, which keeps the digits in line."""
    header_room: int
    """The same for a short heading, which then stands over the digits and not over the marks."""
    width: float
    """What it takes to keep every cell on one line or, in a part that has been fitted, what it was given."""
    least: float
    """What it takes with its heading and text wrapped."""

    @property
    def heading(self) -> Text:
        """For formats that have one row of headings."""
        return self.spanner + ": " + self.header if self.spanner and self.header else self.spanner or self.header


@dataclass(frozen=True)
class Printed:
    slots: Sequence[Slot]
    rows: Sequence[Sequence[Entry] | Panel]
    wraps: bool = False

    @property
    def has_panels(self) -> bool:
        return any(isinstance(row, Panel) for row in self.rows)

    @property
    def spanners(self) -> list[tuple[Text, range]]:
        """The upper row of headings, each with its columns. Empty if there is no such row."""
        return _spanned(self.slots) if any(slot.spanner for slot in self.slots) else []


def _spanned(slots: Sequence[Slot]) -> list[tuple[Text, range]]:
    """Runs of columns under one spanner. A column without one is a run of its own."""
    runs = groupby(range(len(slots)), lambda at: (slots[at].spanner, None if slots[at].spanner else at))
    return [(spanner, range((ats := list(run))[0], ats[-1] + 1)) for (spanner, _), run in runs]


def printed(table: TableContent, *, minus: str = "−", measure: Callable[[str], float] = digits_wide) -> Printed:
    rows = [
        row if isinstance(row, Panel) else [_entry(*pair, minus) for pair in zip(row, table.columns, strict=True)]
        for row in table.rows
    ]
    cells, entries = table.body, [row for row in rows if not isinstance(row, Panel)]
    slots = []
    for at, column in enumerate(table.columns):
        numeric = at > 0 and any(number_in(row[at]) is not None for row in cells)
        indent = 2 if at == 0 and len(entries) < len(rows) else 0
        slots.append(_slot(column, [row[at] for row in entries], numeric, indent, measure))
    return Printed(_widened(slots, measure), rows)


def _entry(cell: Cell, column: Column, minus: str) -> Entry:
    content, mark = (cell.value, cell.mark) if isinstance(cell, Marked) else (cell, "")
    if isinstance(content, Text):
        return Entry(content, mark)
    value, column = number_in(content), column_for(cell, column)
    return Entry(number(value, column, minus) if value is not None else "" if content is None else str(content), mark)


def _slot(column: Column, entries: list[Entry], numeric: bool, indent: int, measure: Callable[[str], float]) -> Slot:
    marks = max((len(entry.mark) for entry in entries), default=0)
    body = max(map(measure, {plain(entry.text) for entry in entries}), default=0) + marks + indent
    header = plain(column.header)
    longest_word = min(max(map(measure, header.split()), default=1), _NARROWEST_TEXT)
    least = max(body if numeric else min(body, _NARROWEST_TEXT), longest_word, min(measure(header) / 2.5, 14))
    rooms = marks * numeric, marks * numeric * (measure(header) + marks <= least)
    return Slot(column.header, column.spanner, numeric, *rooms, max(least, body, measure(header)), least)


def _widened(slots: list[Slot], measure: Callable[[str], float]) -> list[Slot]:
    """Make room for each spanner in the columns beneath it."""
    wide = []
    for spanner, run in _spanned(slots):
        text, beneath = plain(spanner), slots[run.start : run.stop]
        longest_word = min(max(map(measure, text.split()), default=0), _NARROWEST_TEXT)
        more = max(0, measure(text) - sum(slot.width + 1 for slot in beneath) + 1) / len(run)
        more_least = max(0, longest_word - sum(slot.least + 1 for slot in beneath) + 1) / len(run)
        wide += [
            replace(s, width=max(s.width + more, s.least + more_least), least=s.least + more_least) for s in beneath
        ]
    return wide


def fitted(whole: Printed, room: float, gap: float = 2) -> list[Printed]:
    """Parts that each fit the room, by wrapping text and then by moving columns to a further part.

    Every part repeats the first column, and a spanner's columns stay together where they fit.
    """

    def fits(columns: Sequence[int]) -> bool:
        return sum(whole.slots[at].least + gap for at in columns) - gap <= room

    parts = [[0]]
    for _, run in _spanned(whole.slots):
        columns = [at for at in run if at > 0]
        for block in [columns] if fits([0, *columns]) else [[at] for at in columns]:
            if len(parts[-1]) > 1 and not fits(parts[-1] + block):
                parts.append([0])
            parts[-1] += block
    return [_part(whole, columns, room - gap * (len(columns) - 1)) for columns in parts]


def _part(whole: Printed, columns: list[int], room: float) -> Printed:
    slots = [whole.slots[at] for at in columns]
    rows = [row if isinstance(row, Panel) else [row[at] for at in columns] for row in whole.rows]
    if sum(slot.width for slot in slots) <= room:
        return Printed(slots, rows)
    # Text is served first, because a wrapped heading costs one line and wrapped text one in every row.
    spare = max(room - sum(slot.least for slot in slots), 0)
    widths = [slot.least for slot in slots]
    for numeric in (False, True):
        wanted = [(slot.width - slot.least) * (slot.numeric == numeric) for slot in slots]
        share = min(1, spare / sum(wanted)) if any(wanted) else 0
        widths = [width + share * more for width, more in zip(widths, wanted, strict=True)]
        spare -= share * sum(wanted)
    return Printed([replace(slot, width=width) for slot, width in zip(slots, widths, strict=True)], rows, wraps=True)


def is_long(part: Printed, notes: Sequence[Text]) -> bool:
    """Whether it may take more than one page, and so must be allowed to break."""
    lines: float = sum(math.ceil(len(str(note)) / 100) for note in notes)
    for row in part.rows:
        if isinstance(row, Panel):
            lines += 0.5 + math.ceil(len(str(row.title)) / 80)
        elif not part.wraps:
            lines += 1
        else:
            lines += max(math.ceil((len(str(e.text)) or 1) / s.width) for e, s in zip(row, part.slots, strict=True))
    return lines > 42
