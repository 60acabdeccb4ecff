"""The files in persons/, which alone hold anything about one person."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from raschdif.document import Column, Table
from raschdif.document.formats import csv
from raschdif.document.naming import file_stem, unused
from raschdif.study.design import WavesSettings
from raschdif.study.protocol import PersonTable, Selection


def person_files(
    tables: Iterable[tuple[PersonTable, Selection]], id_column: str | None, waves: WavesSettings | None
) -> dict[str, bytes]:
    """CSV files of the analysed persons' estimates, with their row in the data, ID and wave to join on."""
    n_waves = len(waves.names) if waves else 1
    shown = list(filter(None, [id_column, waves.column if waves else None]))
    files: dict[str, bytes] = {}
    for table, selection in tables:
        keys = selection.data[shown].loc[np.flatnonzero(selection.rows)]
        if table.with_withheld and len(selection.withheld):
            keys = pd.concat([keys, selection.withheld[shown]]).sort_index()
        rows = keys.index
        numbers = pd.DataFrame({"row": rows // n_waves + 1}, index=rows)
        frame = pd.concat([numbers, keys, table.estimates.loc[rows]], axis=1)
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        columns = [Column(str(header)) for header in frame.columns]
        content = csv.table(Table(table.name, table.name, columns, cells), csv.as_identifier)
        files[unused(file_stem(table.name), files)] = content
    return {f"persons/{stem}.csv": content for stem, content in files.items()}
