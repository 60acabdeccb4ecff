"""What `raschdif score` does: a calibration and a data file in, a CSV file of scores out."""

import hashlib
import io
from collections.abc import Mapping
from csv import reader
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from rasch.common.errors import DataError, counted
from raschdif.document.formats.csv import as_identifier, as_text
from raschdif.files.writing import write_whole
from raschdif.scoring import load_calibration

_DECIMALS = 6
_SOURCE = "calibration"


def write_scores(calibration: Path, data: Path, out: Path | None, options: Mapping[str, Any]) -> list[str]:
    """Returns what to tell the user. `options` are those of `ScaleCalibration.score_file`."""
    scale = load_calibration(calibration)
    target = (out or Path(f"{data.stem}-scores.csv")).expanduser()
    if target.suffix.lower() != ".csv":
        raise DataError(f"Scores are written as CSV, so the name {target.name!r} must end in .csv.")
    scores = scale.score_file(data, **options)
    # Two studies may give their calibrations one name, so the content goes into it too.
    source = f"{calibration.stem} {hashlib.sha256(calibration.expanduser().read_bytes()).hexdigest()[:6]}"
    content = _csv(scores, source)
    if target.exists():
        _require_replaceable(target, content)
    write_whole(target, content)
    notes = [*scores.attrs["notes"], *scale.notes]
    unanswered, unscored = scores["n_answers"].isna(), scores["estimate"].isna()
    if unanswered.any():
        notes.append(f"No estimate for {counted(unanswered.sum(), 'row')} without an answer.")
    if n_others := (unscored & ~unanswered).sum():
        lacking = "a value of every covariate" if scale.columns else "an answer to an item that has an estimate"
        notes.append(f"No estimate for {counted(n_others, 'row')} without {lacking}.")
    scored = counted(scores.index[~unscored].nunique(), "person")
    return [*(f"Note: {note}" for note in notes), f"Scored {scored}. See {target}"]


def _require_replaceable(target: Path, content: bytes) -> None:
    """Only the same columns from the same calibration are written over."""
    with target.open("rb") as earlier:
        header, *rows = _opening(earlier)
    new_header, new_row = _opening(io.BytesIO(content))
    if rows and header[-1:] == [_SOURCE] and rows[0][-1:] != new_row[-1:]:
        raise DataError(
            f"{str(target)!r} holds the scores from another calibration. Name another file with --out, or delete it."
        )
    if header != new_header:
        raise DataError(f"{str(target)!r} exists, and is not a file of these scores. Name another with --out.")


def _opening(file: BinaryIO) -> list[list[str]]:
    """The fields of the first two lines."""
    lines = file.read(10_000).decode("utf-8-sig", errors="replace").splitlines()
    return list(islice(reader(lines or [""]), 2))


def _csv(scores: pd.DataFrame, source: str) -> bytes:
    """By Arrow, which writes a million rows many times faster than pandas."""
    import pyarrow as pa
    from pyarrow import csv

    columns = [pa.array(scores.index.to_numpy() + 1)]
    for _, values in scores.items():
        if pd.api.types.is_numeric_dtype(values):
            columns.append(pa.array(values.round(_DECIMALS), from_pandas=True))
        else:
            texts = [None if pd.isna(value) else as_identifier(str(value)) for value in values.tolist()]
            columns.append(pa.array(texts, pa.string()))
    columns.append(pa.repeat(as_text(source), len(scores)))
    content = io.BytesIO()
    content.write("".encode("utf-8-sig"))  # without the mark, Excel assumes a local encoding
    csv.write_csv(pa.table(columns, names=["row", *(as_text(name) for name in scores.columns), _SOURCE]), content)
    return content.getvalue()
