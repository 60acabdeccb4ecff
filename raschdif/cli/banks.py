"""The files of `raschdif make-calibration` and `raschdif score-table`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import raschdif
from rasch.common.errors import DataError
from raschdif.calibration.published.sheet import may_name_items
from raschdif.study.data.waves import columns_in


def read_parameters(path: Path, reading: Mapping[str, Any]) -> pd.DataFrame:
    """With the items' names as they are written, so that 1.10 is not 1.1."""
    return raschdif.read(path, as_text=filter(may_name_items, columns_in(path, reading)), **reading)


def show_conversion(calibration: Path, items: Sequence[str] | None, out: Path | None) -> str:
    table = raschdif.tables(raschdif.load_calibration(calibration), items=items)[0]
    if out is None:
        return str(table)
    if out.expanduser().exists():
        raise DataError(f"{str(out)!r} exists. Name another file with --out, or delete it.")
    table.save(out.expanduser())
    return f"{table}\nWrote {out}"
