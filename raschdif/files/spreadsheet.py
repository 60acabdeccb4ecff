"""Excel and OpenDocument workbooks."""

from functools import partial
from typing import Any

import pandas as pd

from rasch.common.columns import level_name
from rasch.common.errors import DataError
from raschdif.files.header import empty_rows_note, find_header, refuse_totals, rows_wanted
from raschdif.files.survey import FileColumn, Request, Survey


def read_spreadsheet(request: Request) -> Survey:
    merges = request.path.suffix.lower() != ".ods"  # calamine cannot tell which cells of these are merged
    sheet = _sheet(request, merges)
    rows = sheet.to_python(skip_empty_area=False)
    header = find_header([[level_name(cell) for cell in row] for row in rows[: rows_wanted(request)]], request)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top : bottom + 1] if top >= header.first_data_row else ():
            if left < len(row):
                row[left] = rows[top][left]  # a cell that is merged down several rows holds for each
    body = [row for row in rows[header.first_data_row :] if any(str(cell).strip() for cell in row)]
    refuse_totals([level_name(cell) for row in body[-1:] for cell in row], request.path.name)
    n_empty = len(rows[header.first_data_row :]) - len(body)
    variables = {
        name: FileColumn.of(pd.Series([_cell(row[k]) for row in body], dtype=object), header.labels[k])
        for name, k in header.chosen.items()
    }
    return Survey({**variables}, (*header.notes, *empty_rows_note(n_empty)), ".", header.unnamed)


def _cell(value: object) -> object:
    """TRUE as text, which would otherwise be counted with the number 1 before it is cleaned."""
    return str(value) if isinstance(value, bool) else value


def _sheet(request: Request, merges: bool) -> Any:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with CalamineWorkbook.from_path(request.path) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if not sheets:
            raise DataError(f"{request.path.name} has only charts, and no worksheet. Save the data themselves.")
        names, load = [sheet.name for sheet in sheets], partial(book.get_sheet_by_name, load_merged_cells=merges)
        if request.sheet is not None:
            return load(request.choose_sheet(names, "sheet"))
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
        filled = {name: sheet for name in shown if (sheet := load(name)).height}
        tables = [name for name, sheet in filled.items() if min(sheet.height, sheet.width) > 1]  # not mere notes
        return filled[request.choose_sheet(tables or list(filled), "sheet")] if filled else load(shown[0])
