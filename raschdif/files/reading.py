"""`read`: any survey file as a DataFrame."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import pandas as pd

from rasch.common.columns import GUESSED_ENCODING, as_names
from rasch.common.errors import DataError, listing, require_option, suggestion
from rasch.common.spelling import tidy
from raschdif.files import cleaning, delimited, labelled, long, parquet, r, spreadsheet
from raschdif.files.lost import VouchedCodes, refuse_any_lost_values
from raschdif.files.previews import without_previews
from raschdif.files.summaries import without_summary
from raschdif.files.survey import FileColumn, PlainNumbers, Request, Survey, to_frame, without_codes

Code = str | float
Codes = Code | Iterable[Code]
Chooser = Callable[[Sequence[str]], Sequence[str]]

_READERS: dict[str, Callable[[Request], Survey]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], delimited.read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], spreadsheet.read_spreadsheet),
    **dict.fromkeys([".sav", ".zsav", ".por"], labelled.read_spss),
    ".dta": labelled.read_stata,
    **dict.fromkeys([".sas7bdat", ".xpt"], labelled.read_sas),
    **dict.fromkeys([".rds", ".rdata", ".rda"], r.read_r),
    ".parquet": parquet.read_parquet,
}


def read(
    path: str | os.PathLike[str],
    *,
    columns: str | Iterable[str] | Chooser | None = None,
    missing_codes: Codes | Mapping[str, Codes] = (),
    as_text: str | Iterable[str] = (),
    sheet: str | int | None = None,
    skip_rows: int | None = None,
    label_rows: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    person: str | None = None,
    item: str | None = None,
    answer: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file, with one row for each person.

    The columns hold the file's codes. `attrs` holds "value_labels" (column, code, label), "variable_labels",
    "missing" (column, reason, count) and "notes" on what the reader decided. Value labels follow their column
    through merges, renames and recodes.

    Parameters
    ----------
    columns
        The only columns to read, or a function that picks them from the names in the file.
    missing_codes
        Codes or labels that mean no answer, in every column, or as a mapping from column to its codes.
        Those that an SPSS, Stata or SAS file declares need not be given.
    as_text
        Columns to keep as they are written, such as IDs, where 007 is not 7 and 1.10 is not 1.1.
        A list of missing codes for every column passes them over.
    sheet
        A worksheet's name or its number from 1, or that of a data frame in an .RData file or a data set in an .xpt.
    skip_rows, label_rows
        The number of rows above the column names, and of rows of questions or units below them.
    delimiter, decimal, encoding
        Found from the file unless given.
    person, item, answer
        For a file with one row for each answer, the columns that hold these.
    """
    layout, as_text = _layout(person, item, answer), as_names(as_text)
    as_written = [*as_text, *(astuple(layout) if layout else ())]
    request = Request(
        Path(path).expanduser(),
        _chooser(columns),
        sheet,
        skip_rows,
        label_rows,
        delimiter,
        encoding,
        decimal,
        as_written,
    )
    _check(request)
    # Which of the names are items shows only once a long file has been read.
    survey = _open(replace(request, columns=None) if layout else request)
    if request.columns and not layout:
        _require_read("as_text", as_text, survey.columns)
    verbatim = _found([*as_text, *([layout.person] if layout else [])], survey, request)
    layout = layout and long.LongLayout(*_found(astuple(layout), survey, request))
    codes = _MissingCodes.of(missing_codes, spared=[*verbatim, *([layout.item] if layout else [])])
    cleaned, notes = _cleaned(survey, request, codes, verbatim, layout)
    data = to_frame(cleaned, [*survey.notes, *notes])
    if survey.guessed_encoding:
        data.attrs[GUESSED_ENCODING] = survey.guessed_encoding
    if codes.everywhere and not isinstance(missing_codes, VouchedCodes):
        refuse_any_lost_values(data, codes.everywhere)
    return data


def _found(columns: Iterable[str], survey: Survey, request: Request) -> list[str]:
    """These columns, as the survey spells them."""
    names, wanted = list(survey.columns), list(columns)
    positions = replace(request, columns=lambda _: wanted).choose(names)
    return [names[positions[column]] for column in wanted]


def _chooser(columns: str | Iterable[str] | Chooser | None) -> Chooser | None:
    if columns is None or callable(columns):
        return columns
    if not (wanted := as_names(columns)):
        raise DataError("columns is empty. Name at least one column, or leave it out to read them all.")
    return lambda names: wanted


def _check(request: Request) -> None:
    path = request.path
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        near = os.listdir(path.parent) if os.path.isdir(path.parent) else []  # noqa: PTH112, PTH208
        surveys = sorted(name for name in near if Path(name).suffix.lower() in _READERS)
        raise DataError(f"There is no file {str(path)!r}. {suggestion(path.name, surveys) if surveys else ''}".strip())
    if path.suffix.lower() not in _READERS:
        raise DataError(f"The format of {path.name} is unknown. Its name must end in one of {listing(_READERS, 30)}.")
    require_option("decimal", request.decimal, [None, ".", ","])
    if (delimiter := request.delimiter) is not None and not (
        len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\r\n\0'
    ):
        raise DataError(f'delimiter must be one character, such as ";" or "\\t", not {delimiter!r}.')
    for setting, rows in (("skip_rows", request.skip_rows), ("label_rows", request.label_rows)):
        if rows is not None and not (isinstance(rows, int) and 0 <= rows < 10**9):
            raise DataError(f"{setting} must be a number of rows, not {rows!r}.")


def _layout(person: str | None, item: str | None, answer: str | None) -> long.LongLayout | None:
    if person is None and item is None and answer is None:
        return None
    if person is None or item is None or answer is None or len({person, item, answer}) < 3:
        raise DataError("A file with one row for each answer needs person, item and answer: three different columns.")
    return long.LongLayout(person, item, answer)


def _open(request: Request) -> Survey:
    try:
        survey = without_previews(_READERS[request.path.suffix.lower()], request)
    except (DataError, MemoryError, ImportError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(
            f"{request.path.name} cannot be read as a {request.path.suffix} file: {str(error).strip('.')[:200]}. "
            "Check that it opens in the program that made it, and save it again; for unreadable text, set encoding."
        ) from error
    faults = [f"Column {name!r} cannot be read: {reason}." for name, reason in survey.unreadable.items()]
    if faults and (request.columns or not survey.columns):
        raise DataError(f"In {request.path.name}: {faults[0]}")
    if survey.guessed_encoding:
        faults.insert(0, f"The text was read as {survey.guessed_encoding}. If letters look wrong, set encoding.")
    return replace(survey, notes=(*faults, *survey.notes))


@dataclass(frozen=True)
class _MissingCodes:
    everywhere: list[Code]
    by_column: dict[str, list[Code]]
    spared: Collection[str]
    """The columns that the codes for every column pass over."""

    @classmethod
    def of(cls, codes: Codes | Mapping[str, Codes], spared: Collection[str]) -> "_MissingCodes":
        def listed(given: Codes) -> list[Code]:
            return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]

        if isinstance(codes, Mapping):
            return cls([], {name: listed(given) for name, given in codes.items()}, spared)
        return cls(listed(codes), {}, spared)

    def of_column(self, name: str) -> list[Code]:
        return self.by_column.get(name, [] if name in self.spared else self.everywhere)


def _require_read(setting: str, names: Iterable[str], present: Collection[str]) -> None:
    for name in names:
        if name not in present:
            raise DataError(f"{setting} names {name!r}, which was not read. {suggestion(name, present)}")


def _cleaned(
    survey: Survey, request: Request, codes: _MissingCodes, verbatim: Collection[str], layout: long.LongLayout | None
) -> tuple[Mapping[str, FileColumn | PlainNumbers], list[str]]:
    """The columns as numbers or as text, with one row for each person, and notes on what was decided."""
    plain = {
        name: replace(column.without(codes.of_column(name)), label=tidy(column.label))
        for name, column in survey.columns.items()
        if isinstance(column, PlainNumbers) and name not in verbatim and not layout
    }
    tidied = {
        name: cleaning.tidied(column.tabulated(), codes.of_column(name))
        for name, column in survey.columns.items()
        if name not in plain
    }
    item, answer = (layout.item, layout.answer) if layout else (None, None)
    measured = {name: column for name, column in tidied.items() if name not in verbatim and name != item}
    ticked = [name for name, column in measured.items() if request.decimal != "," and cleaning.is_tick_all(column)]
    measured = {name: column for name, column in measured.items() if name not in ticked}
    mark = request.decimal or cleaning.decimal_mark(measured, survey.decimal)
    notes = ["Commas in numbers were read as decimal marks."] if mark == "," and not request.decimal else []
    if ticked:
        notes.append(f'Read as lists of ticked boxes: {listing(ticked)}. If they are numbers, set decimal to ",".')

    def typed(name: str, column: FileColumn, missing: list[Code]) -> FileColumn:
        if name in verbatim or name in ticked:
            return cleaning.as_written(column)
        result, said = cleaning.one_spelling(name, column) if name == item else cleaning.typed(name, column, mark)
        notes.extend(said)
        return without_codes(result, missing)  # "-99,00" is only now -99

    coded = {
        name: column if name == answer else typed(name, column, codes.of_column(name))
        for name, column in tidied.items()
        if name not in survey.unnamed or any(value is not None for value in column.values)
    }
    if layout is None:
        _require_read("missing_codes", codes.by_column, survey.columns)
        columns = coded | plain
        return without_summary({name: columns[name] for name in survey.columns if name in columns}, notes)
    wide, items, varying = long.widened(coded, layout)
    _require_read("missing_codes", codes.by_column, [*survey.columns, *items])
    for name, column in items.items():  # each item by itself: ages stay numbers beside an item of text
        missing = [*codes.of_column(layout.answer), *codes.by_column.get(name, ())]
        wide[name] = typed(name, without_codes(column, missing), missing)
    if varying and not request.columns:
        notes.append(f"Left out, because they differ between the rows of one person: {listing(varying)}.")
    return _chosen(wide, varying, request), notes


def _chosen(wide: dict[str, FileColumn], varying: list[str], request: Request) -> dict[str, FileColumn]:
    names = [*wide, *varying]
    chosen = {name: names[position] for name, position in request.choose(names).items()}
    if request.columns and (unusable := [name for name in chosen.values() if name in varying]):
        raise DataError(f"Column {unusable[0]!r} differs between the rows of one person. Give each one value.")
    return {name: wide[source] for name, source in chosen.items() if source in wide}
