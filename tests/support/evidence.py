"""Checks every sentence of a first page against its table."""

import re
from dataclasses import replace

from raschdif.document import Marked, Panel, number_in
from raschdif.document.formats.printing import column_for

_NAME = re.compile("“(.*?)”")
_NUMBER = re.compile(r"(?<![\w.])(< ?)?([+−]?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.(\d+))?)(%)?(?!\w)")


def check_findings(*sections):
    """Give it an appendix's sections, or any others. It fails with each sentence that its evidence does not bear out.

    A number must be in one of the evidence's cells, to no more places than the table prints; or in the table's title,
    headings or notes; or count the evidence's rows, or all rows; or be among its `derived`. A name in quotation marks
    must label one of those rows, or be in the title, headings or notes. Without a table, only derived numbers pass.
    """
    found = [
        f"{fault}: {finding.text}"
        for section in sections
        for finding in section.findings
        if finding.topic != "terms"
        for fault in faults(finding, {table.name: table for table in section.tables}.get(finding.table))
    ]
    assert not found, "\n".join(found)


def faults(finding, table):
    evidence, cells, words = finding.evidence, [], [finding.subject, finding.by]
    counts = list(evidence.derived)
    if table is not None:
        rows, columns = _rows(table, evidence), _columns(table, evidence)
        labels = [text for row in rows for text in _labels(row)]
        headings = [str(text) for column in table.columns for text in (column.header, column.spanner)]
        yield from (f"no row {row!r}" for row in evidence.rows if row not in labels)
        yield from (f"no column {one!r}" for one in evidence.columns if not any(_is(c, one) for c in table.columns))
        cells = [(row[at], column_for(row[at], table.columns[at])) for row in rows for at in columns]
        counts += [len(rows), len(_rows(table, replace(evidence, rows=())))]
        panels = [str(row.title) for row in table.rows if isinstance(row, Panel)]
        words += [*labels, *headings, *panels, str(table.title), *map(str, table.notes)]
        for name in _NAME.findall(finding.text):
            if not any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) for text in words):
                yield f"{name!r} is not in the evidence"
    in_words = {found[0].lstrip("< ") for text in words for found in _NUMBER.finditer(text)}
    for said in _NUMBER.finditer(_NAME.sub("", finding.text)):
        shown = (number_in(cell) for cell, column in cells if _is_precise_enough(column, said))
        if said[0].lstrip("< ") not in in_words and not any(_says(said, one) for one in (*shown, *counts)):
            yield f"{said[0]} is not in the evidence"


def _labels(row):
    return [str(cell.value if isinstance(cell, Marked) else cell) for cell in row if number_in(cell) is None]


def _rows(table, evidence):
    rows, panel = [], ""
    for row in table.rows:
        if isinstance(row, Panel):
            panel = str(row.title)
        elif evidence.panel in ("", panel) and (not evidence.rows or set(evidence.rows) & set(_labels(row))):
            rows.append(row)
    return rows


def _is(column, heading):
    return heading in (str(column.header), str(column.spanner), f"{column.spanner}: {column.header}")


def _columns(table, evidence):
    wanted = evidence.columns
    return [at for at, column in enumerate(table.columns) if not wanted or any(_is(column, one) for one in wanted)]


def _is_precise_enough(column, said):
    return len(said[3] or "") + 2 * bool(said[4]) <= column.digits + 2 * (column.kind == "percent")


def _says(said, value):
    """Whether these characters are that value, rounded."""
    below, digits, decimals, percent = said.groups()
    if value is None:
        return False
    stated, value = float(digits.replace("−", "-").replace(",", "")), value * (100 if percent else 1)
    return value < stated if below else float(f"{value:.{len(decimals or '')}f}") == stated
