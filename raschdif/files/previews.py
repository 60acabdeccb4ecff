"""The rows of a Qualtrics export that its authors made while trying the survey."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rasch.common.errors import counted
from rasch.common.spelling import folded
from raschdif.files.survey import Request, Survey

_MARKS = {
    "status": {"survey preview", "survey test", "survey preview spam", "offline survey preview", "1", "2", "9", "17"},
    "distributionchannel": {"preview", "test"},
}
_LEGACY_STATUS = "v7"
"""Older exports number their columns, and have the names as labels."""


def without_previews(reader: Callable[[Request], Survey], request: Request) -> Survey:
    """Read a file, with the columns that mark such rows even if they are not asked for, and leave those rows out."""
    in_file: list[str] = []
    asked: list[str] = []

    def with_marks(names: Sequence[str]) -> list[str]:
        in_file[:], asked[:] = names, names if request.columns is None else request.columns(names)
        return [*asked, *_marking_columns(names)]

    survey = reader(replace(request, columns=with_marks))
    marking = _marking_columns(in_file)
    columns = {name: column for name, column in survey.columns.items() if name in asked or name not in marking}
    marks = {
        title: column.tabulated()
        for name, column in survey.columns.items()
        if name in marking and (title := folded(column.label if folded(name) == _LEGACY_STATUS else name)) in _MARKS
    }
    flags = [np.array([folded(v) in _MARKS[name] for v in c.values], bool)[c.codes] for name, c in marks.items()]
    preview = np.logical_or.reduce(flags)
    if not preview.any():
        return replace(survey, columns=columns)
    if preview.all():
        return replace(survey, columns=columns, notes=(*survey.notes, "Every row is a preview or a test response."))
    note = f"Left out: {counted(int(preview.sum()), 'row')} that Qualtrics marks as a preview or a test response."
    kept = {name: replace(c := column.tabulated(), codes=c.codes[~preview]) for name, column in columns.items()}
    return replace(survey, columns={**kept}, notes=(*survey.notes, note))


def _marking_columns(names: Sequence[str]) -> list[str]:
    spelled = {name.casefold(): name for name in names}
    if {"v1", _LEGACY_STATUS, "v10"} <= spelled.keys():
        return [spelled[_LEGACY_STATUS]]
    return [spelled[name] for name in _MARKS if "responseid" in spelled and name in spelled]
