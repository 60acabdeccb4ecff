"""Finding the column names, and the first row of data, at the top of a text file or a worksheet."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rasch.common.errors import DataError, counted
from rasch.common.spelling import folded, number, tidy
from raschdif.files.cleaning import NO_VALUE
from raschdif.files.survey import Request, distinct_names

TOP_ROWS = 100
"""How many rows are looked at, below any that the user skips."""

Row = Sequence[str]
_NO_PART = {"Response", "Open-Ended Response"}
"""What SurveyMonkey puts beneath a question that has no statements."""
_TOTALS = re.compile(r"((grand )?totals?|sum|mean|average|gesamt|summe|totale|totaal):?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    names: list[str]
    labels: list[str]
    chosen: dict[str, int]
    """The position of each column to read."""
    unnamed: frozenset[str]
    first_data_row: int
    qualtrics: bool
    notes: tuple[str, ...]


def rows_wanted(request: Request) -> int:
    return (request.skip_rows or 0) + (request.label_rows or 0) + TOP_ROWS


def empty_rows_note(count: int) -> list[str]:
    return [f"Left out: {counted(count, 'row')} with nothing in any column."] if count else []


def refuse_totals(last: Row, file: str) -> None:
    """A spreadsheet's row of sums or means would count as one more person."""
    word, *others = [tidy(cell) for cell in last if tidy(cell)] or [""]
    if _TOTALS.fullmatch(word) and others and all(map(_is_number, others)):
        raise DataError(
            f"The last row of {file} starts with {word!r}, so it seems to sum up the others. "
            "Delete it or, if it is data, move it up a row."
        )


def find_header(top: Sequence[Row], request: Request) -> Header:
    rows = [[tidy(cell) for cell in row] for row in top]
    file, start = request.path.name, request.skip_rows or 0
    filled = [position for position in range(start, len(rows)) if any(rows[position])]
    if not filled:
        raise DataError(f"{file} is empty{f' below row {start}. Lower skip_rows' if start else ''}.")
    if request.label_rows is None and _spans_two_rows(rows[filled[0] :]):
        return _two_row_header(rows, filled[0], request)
    at = filled[0] if request.skip_rows is not None else _first_full_row(rows, filled)
    header, below = rows[at], rows[at + 1 :]
    _refuse_data_as_names(header, at, file)
    names = distinct_names(header)
    chosen = _choose(names, rows, request)
    n_qualtrics = _qualtrics_rows(header, below)
    n_labels = n_qualtrics if request.label_rows is None else request.label_rows
    if request.label_rows is None and not n_qualtrics:
        _refuse_second_header(names, below, at, file)
    notes = []
    if at > filled[0]:
        notes.append(f"The column names are in row {at + 1}, and the {counted(at, 'row')} above went unread.")
    if n_qualtrics:
        notes.append("The file is a Qualtrics export, whose question texts were read as labels.")
    labels = [*(below[0] if n_labels and below else []), *[""] * len(names)][: len(names)]
    unnamed = frozenset(name for name, cell in zip(names, header, strict=True) if not cell)
    return Header(names, labels, chosen, unnamed, at + 1 + n_labels, bool(n_qualtrics), tuple(notes))


def _spans_two_rows(rows: Sequence[Row]) -> bool:
    """As in SurveyMonkey's exports: questions in one row, and in the next the statements beneath each question."""
    if len(rows) < 2 or len(rows[0]) != len(rows[1]) or not any(rows[0][:1]) or rows[1][0] or not any(rows[1]):
        return False
    questions, parts, *answers = rows
    if folded(questions[0]) in ("respondent id", "respondent_id", "respondentid") and set(parts) & _NO_PART:
        return True
    beneath_blanks = [k for k, part in enumerate(parts) if part and not questions[k]]
    recurs = any(parts[k] in row[k : k + 1] for k in beneath_blanks for row in answers)
    is_words = not any(_is_number(part) for part in parts)
    return sum(map(bool, questions)) > 1 and bool(beneath_blanks) and is_words and not recurs


def _two_row_header(rows: Sequence[Row], at: int, request: Request) -> Header:
    """A question with several columns is their label, and each is named by its own statement."""
    questions, parts = rows[at], rows[at + 1]
    asked: list[str] = []
    for question in questions:  # a question holds for the blank cells to its right
        asked.append(question if question or not asked else asked[-1])
    cells = []
    for question, following, part in zip(questions, [*questions[1:], "the end"], parts, strict=True):
        is_one_of_several = not question or not following
        cells.append(part if part and is_one_of_several and not (question and part in _NO_PART) else question)
    names = distinct_names(cells)
    labels = ["" if question == cell else question for question, cell in zip(asked, cells, strict=True)]
    unnamed = frozenset(name for name, cell in zip(names, cells, strict=True) if not cell)
    note = "The column names take two rows, as in a SurveyMonkey export. Statements are named by the second."
    return Header(names, labels, request.choose(names), unnamed, at + 2, False, (note,))


def _first_full_row(rows: Sequence[Row], filled: Sequence[int]) -> int:
    """Titles and export details are narrower than the table, or leave most of its columns empty."""
    width = Counter(len(rows[position]) for position in reversed(filled)).most_common(1)[0][0]
    sizes = {position: sum(map(bool, rows[position])) for position in filled}
    most = max(size for position, size in sizes.items() if len(rows[position]) == width)
    for position in filled:
        row = rows[position]
        row_names = not row[0] and sizes[position] == most - 1  # R and pandas leave the corner blank
        if row_names or (2 * sizes[position] > most and (len(row) >= width or sizes[position] >= most - 1)):
            return position
    return filled[0]


def _is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def _refuse_data_as_names(header: Row, at: int, file: str) -> None:
    numbers = [cell for cell in header if _is_number(cell)]
    if len(set(numbers)) < len(numbers):
        raise DataError(
            f"Row {at + 1} of {file} holds data where the column names should be. "
            "Add a row of names, or set skip_rows to the number of rows above the names."
        )


def _choose(names: list[str], rows: Sequence[Row], request: Request) -> dict[str, int]:
    try:
        return request.choose(names)
    except DataError as error:
        for position in range(min(len(rows), 20)):
            with contextlib.suppress(DataError):
                request.choose(distinct_names(rows[position]))
                break
        else:
            raise
        raise DataError(
            f"The column names of {request.path.name} are in row {position + 1}. Set skip_rows = {position}."
        ) from error


def _qualtrics_rows(header: Row, below: Sequence[Row]) -> int:
    """Qualtrics follows the names with the questions and, in text files, with a row of import codes."""
    for position, row in enumerate(below[:2]):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return position + 1
    pairs = set(zip(map(folded, header), map(folded, below[0]), strict=False)) if below else set()
    return int(bool(pairs & {("responseid", "response id"), ("startdate", "start date"), ("v1", "responseid")}))


def _refuse_second_header(names: list[str], below: Sequence[Row], at: int, file: str) -> None:
    """Refuse a first row that has words, found nowhere else, above most columns of numbers."""
    full = [row for row in below if len(row) == len(names) and any(row)]
    if len(full) < 4:
        return
    first, *rest = full
    numeric = [k for k in range(len(names)) if _holds_numbers([row[k] for row in rest if row[k]])]
    wordy = [k for k in numeric if first[k] and not _holds_numbers([first[k]]) and not NO_VALUE.fullmatch(first[k])]
    if wordy and len(numeric) > 1 and not any(_is_number(first[k]) for k in numeric):
        raise DataError(
            f"The row below the column names of {file} has words above columns of numbers, such as "
            f"{first[wordy[0]]!r} in {names[wordy[0]]!r}. Set label_rows = 1 if it holds questions or units, "
            f"skip_rows = {at + 1} if it holds the names, or label_rows = 0 if it is data."
        )


def _holds_numbers(cells: Sequence[str]) -> bool:
    distinct = [cell for cell in set(cells) if not NO_VALUE.fullmatch(cell)]
    return bool(distinct) and all(map(_is_number, distinct))
