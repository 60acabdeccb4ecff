"""CSV for further analysis: one row of headings, numbers in full, and panels and marks in columns of their own."""

import csv
import io
import math
import re
from collections.abc import Callable

from raschdif.document.formats.printing import plain
from raschdif.document.table import Cell, Marked, Panel, TableContent, Text, number_in

_FORMULA = re.compile(r"\s*([=@]|[+\-](?![\d.]+\Z))")
_INERT = re.compile(r"[\w.@+\-]*")


def as_text(text: Text) -> str:
    """A spreadsheet would run a label such as =1+1, unless an apostrophe comes first."""
    label = plain(text)
    return f"'{label}" if _FORMULA.match(label) else label


def as_identifier(text: Text) -> str:
    """An apostrophe would break a join. Without brackets, bars or the like, text such as -Mx0 can call nothing."""
    return text if isinstance(text, str) and _INERT.fullmatch(text) else as_text(text)


def table(table: TableContent, cell_text: Callable[[Text], str] = as_text) -> bytes:
    body = table.body
    marked = [any(isinstance(row[at], Marked) for row in body) for at in range(len(table.columns))]
    has_panels = len(body) < len(table.rows)
    header = ["Panel"] * has_panels
    for column, has_marks in zip(table.columns, marked, strict=True):
        heading = ": ".join(filter(None, [plain(column.spanner), plain(column.header)]))
        header += [as_text(heading), *[as_text(f"{heading} (mark)")] * has_marks]
    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    writer.writerow(header)
    panel = ""
    for row in table.rows:
        if isinstance(row, Panel):
            panel = as_text(row.title)
        else:
            writer.writerow(
                [panel] * has_panels + [f for pair in zip(row, marked, strict=True) for f in _fields(*pair, cell_text)]
            )
    return content.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes a local encoding


def _fields(cell: Cell, has_marks: bool, cell_text: Callable[[Text], str]) -> list[str]:
    content, mark = (cell.value, cell.mark) if isinstance(cell, Marked) else (cell, "")
    value = number_in(content)
    field = _number(value) if value is not None else "" if content is None else cell_text(content)  # type: ignore[arg-type]
    return [field, as_text(mark)] if has_marks else [field]


def _number(value: float) -> str:
    """As both R and pandas read it."""
    if math.isfinite(value):
        return repr(value + 0.0).removesuffix(".0")
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
