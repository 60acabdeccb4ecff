"""CSV and TSV files. Python's csv module looks at the first rows, and Arrow parses the table."""

import csv
import io
import re
import string
from collections import Counter
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from rasch.common.errors import DataError, counted
from raschdif.files.header import TOP_ROWS, Header, empty_rows_note, find_header, refuse_totals, rows_wanted
from raschdif.files.survey import Absent, FileColumn, PlainNumbers, Request, Survey

_BLOCK_BYTES = 4 << 20
"""The parser holds one block of all columns at a time, and no row may be longer."""
_BARE_IN_R = re.compile(r'"[^"]*("|\Z)|\b(NA|NaN|Inf|TRUE|FALSE)\b|\de')
_SAMPLE_ROWS = 5_000


def read_delimited(request: Request) -> Survey:
    file, (text, guessed) = request.path.name, _as_utf8(request)
    delimiter = request.delimiter or _delimiter(text, request)
    if delimiter == " ":
        text = _single_blanks(text)
    header = find_header(_records(text, delimiter, rows_wanted(request))[0], request)
    start = _records(text, delimiter, header.first_data_row)[1]
    # Arrow sees only the columns asked for, so it could not tell an empty row from a person who skipped those.
    empty = re.compile(rb'\n(?:[ \t\x1a%b]|\xc2\xa0|"")++(?=\r?\n|\Z)' % re.escape(delimiter.encode()))
    found = empty.findall(text, start - 1)
    n_empty = sum(delimiter.encode() in row for row in found)
    rows = text[: start - 1] + empty.sub(b"", text[start - 1 :]) if found else text
    table = _table(rows, start, delimiter, header, file)
    if b'"' in rows and (rows.count(b'"', start) % 2 or rows.count(b"\n", start, -1) >= len(table)):
        _refuse_open_quote(text, delimiter, file)
    last_line = rows[max(start, len(rows) - _BLOCK_BYTES) :].rstrip().rpartition(b"\n")[2].decode(errors="ignore")
    refuse_totals([cell.strip(' "') for cell in last_line.split(delimiter)], file)
    columns = {
        name: _column(table[header.names[k]], name, header.labels[k], request) for name, k in header.chosen.items()
    }
    has_points = any(isinstance(c, PlainNumbers) and c.has_fractions for c in columns.values())
    decimal = "." if delimiter != ";" or header.qualtrics or has_points else None
    notes = (*header.notes, *empty_rows_note(n_empty))
    return Survey(columns, notes, decimal, header.unnamed, guessed_encoding=guessed)


def _as_utf8(request: Request) -> tuple[bytes, str | None]:
    """The file's text, and its encoding if that had to be guessed."""
    content, file = request.path.read_bytes(), request.path.name
    encoding = request.encoding or _encoding_of(content)
    if encoding is None:
        raise DataError(f"{file} is not a text file. Give it the ending of its format, such as .xlsx.")
    try:
        text = content if encoding == "ascii" and content.isascii() else content.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f'{file} cannot be read as {encoding} text. Set encoding, such as "utf-8" or "cp1252".'
        ) from error
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    certain = request.encoding or encoding.lower().startswith(("ascii", "utf"))
    return text, None if certain else encoding


def _encoding_of(content: bytes) -> str | None:
    if not content.translate(None, string.printable.encode()):  # which saves loading chardet's models
        return "ascii"
    import chardet

    return chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(content))["encoding"]


def _delimiter(text: bytes, request: Request) -> str:
    """The mark that splits the most rows alike. Blanks stand in any text, so they must split more than all others."""
    skip_rows = request.skip_rows or 0
    (n_rows, _), mark = max(((_regularity(text, mark, skip_rows), mark) for mark in ",;\t|"), key=itemgetter(0))
    if request.path.suffix.lower() not in (".dat", ".txt"):
        return mark
    top = b"".join(islice(io.BytesIO(text), skip_rows + TOP_ROWS))
    n_split = _regularity(_single_blanks(top), " ", skip_rows)[0]
    return " " if n_split > max(n_rows, top.count(b"\n") / 2) and mark.encode() not in top.partition(b"\n")[0] else mark


def _single_blanks(text: bytes) -> bytes:
    """Columns that are lined up, with one blank between them and none at either end of a line."""
    parts = text.split(b'"')
    parts[::2] = [re.sub(rb" ?\n ?", b"\n", re.sub(rb"[ \t]+", b" ", part)) for part in parts[::2]]
    return b'"'.join(parts).strip(b" ")


def _records(text: bytes, delimiter: str, count: int) -> tuple[list[list[str]], int]:
    """The first records, and the position after them."""
    lines = io.BytesIO(text)
    records = list(islice(csv.reader(map(bytes.decode, lines), delimiter=delimiter, skipinitialspace=True), count))
    return records, lines.tell()


def _regularity(text: bytes, delimiter: str, skip_rows: int) -> tuple[int, int]:
    """How many of the first rows this delimiter splits into equally many fields, and how many fields those are."""
    try:
        rows = [row for row in _records(text, delimiter, skip_rows + TOP_ROWS)[0][skip_rows:] if row]
    except csv.Error:  # with the wrong delimiter, a quotation may seem never to end
        return 0, 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0, 0
    n_rows, width = max((n_rows, width) for width, n_rows in widths.items())
    only_numbers = all(cell.lstrip("-").isdigit() for row in rows[1:] for cell in row)
    is_one_column = len(rows[0]) == 1 and (n_rows == 1 or only_numbers)  # with a stray mark, or with decimal commas
    return (-1, 0) if is_one_column and len(rows) > 2 else (n_rows, width)


def _refuse_open_quote(text: bytes, delimiter: str, file: str) -> None:
    """A quotation mark that is never closed swallows the rows below it. One inside a cell, as in 5'11", is harmless."""
    records, start = csv.reader(map(bytes.decode, io.BytesIO(text)), delimiter=delimiter, strict=True), 1
    while True:
        try:
            if next(records, None) is None:
                return
        except csv.Error as error:
            if records.line_num > start or "end of data" in str(error):
                raise DataError(f"Line {start} of {file} opens a quotation and never closes it. Mend it.") from error
        start = records.line_num + 1


def _table(text: bytes, start: int, delimiter: str, header: Header, file: str) -> Any:
    """The chosen columns as text, from the rows that begin at `start`."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    uneven = []

    def refuse(row: Any) -> str:
        uneven.append(row)
        return "error"

    # Where all text is in quotes, as R's write.csv has it, a bare NA is a gap and a group of that name is "NA".
    sample = text[:64_000].decode(errors="ignore").rpartition("\n")[0]
    quotes_all_text = sample.startswith('"') and not re.search(r"[^\W\d]", _BARE_IN_R.sub("", sample))
    wanted = list(dict.fromkeys(header.names[position] for position in header.chosen.values()))
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(memoryview(text)[start:] or b"\n"),
            arrow_csv.ReadOptions(column_names=header.names, use_threads=False, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in text, invalid_row_handler=refuse),
            arrow_csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                check_utf8=False,
                null_values=["NA"],
                strings_can_be_null=quotes_all_text,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if not uneven:
            raise
        row = uneven[0]
        raise DataError(
            f"Row {header.first_data_row + row.number} of {file} has {counted(row.actual_columns, 'field')} for "
            f"{counted(row.expected_columns, 'column name')}: {row.text[:60]!r}. " + _uneven_remedy(row, delimiter)
        ) from error


def _uneven_remedy(row: Any, delimiter: str) -> str:
    """A spare delimiter cannot be told from R's row names before an empty last column, which would shift them all."""
    spare = row.actual_columns - row.expected_columns
    if row.number > 2 or abs(spare) != 1:
        return "Mend or delete it, or set delimiter or skip_rows if the names were misread."
    if spare < 0:
        return f"If the names end in a spare {delimiter!r}, delete it. Otherwise mend or delete the row."
    return (
        f"If the rows end in a spare {delimiter!r}, add one to the end of the names. "
        "If they start with row names, add one to the start."
    )


def _column(texts: Any, name: str, label: str, request: Request) -> FileColumn | PlainNumbers:
    if request.may_be_numbers(name) and (numbers := _plain_numbers(texts)) is not None:
        return replace(numbers, label=label)
    encoded = texts.dictionary_encode().combine_chunks()
    values: list[Any] = [_unquoted(text) for text in encoded.dictionary.to_pylist()]
    codes = encoded.indices.fill_null(len(values)).to_numpy()
    if encoded.null_count:
        values.append(Absent("NA"))
    return FileColumn(codes.astype(np.min_scalar_type(len(values))), values, label)


def _plain_numbers(texts: Any) -> PlainNumbers | None:
    """A great many different numbers, such as weights or IDs, converted at once. Others are cleaned value by value."""
    import pyarrow as pa
    from pyarrow import compute

    sample = texts[:_SAMPLE_ROWS].unique().drop_null()
    if len(sample) < _SAMPLE_ROWS / 5:
        return None
    decimals = {len(text.partition(".")[2]) for text in sample.to_pylist() if text not in ("", "NA")}
    if max(decimals) < 4 and (len(decimals) > 1 or 3 in decimals):  # 1.1 may not be 1.10, and 1.234 may be 1234
        return None
    is_blank = compute.equal(texts, "")
    known = compute.if_else(compute.or_(is_blank, compute.equal(texts, "NA")), None, texts)
    try:
        numbers = known.cast("int64" if decimals == {0} else "float64").to_numpy()
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.abs(numbers) < 1e15) < len(known) - known.null_count:  # a long ID, or the words nan and inf
        return None
    return PlainNumbers(numbers, reasons={"NA": known.null_count - (compute.sum(is_blank).as_py() or 0)})


def _unquoted(text: str) -> str:
    """The parser leaves the quotes on a cell that follows a delimiter and a space."""
    inner = text.strip()
    return inner[1:-1] if text[:1] == " " and len(inner) > 1 and inner[0] == inner[-1] == '"' else text
