"""SPSS, Stata and SAS files, with their labels and their reasons for missing values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from raschdif.files.survey import Absent, Request, Survey, Variable, absent


def read_spss(request: Request) -> Survey:
    import pyreadstat

    if request.path.suffix.lower() == ".por":
        return Survey(_read(pyreadstat.read_por, request)[0], decimal=".")
    variables, meta = _read(partial(pyreadstat.read_sav, encoding=request.encoding, user_missing=True), request)
    for name, source in _sources(request, meta).items():
        variable, ranges = variables[name], meta.missing_ranges.get(source, [])
        values = [absent(v, variable.value_labels) if _within(v, ranges) else v for v in variable.values]
        variables[name] = replace(variable, values=values)
    return Survey(variables, decimal=".")


def read_stata(request: Request) -> Survey:
    import pyreadstat

    return _with_lettered_missing(partial(pyreadstat.read_dta, encoding=request.encoding), request)


def read_sas(request: Request) -> Survey:
    import pyreadstat

    if request.path.suffix.lower() == ".xpt":
        return Survey(_read(partial(pyreadstat.read_xport, encoding=request.encoding), request)[0], decimal=".")
    reader = partial(pyreadstat.read_sas7bdat, encoding=request.encoding)
    return _with_lettered_missing(reader, request, _catalogue(request))


def _catalogue(request: Request) -> dict[str, Any]:
    """SAS keeps value labels in a catalogue beside the data."""
    import pyreadstat

    for path in (request.path.with_suffix(".sas7bcat"), request.path.with_name("formats.sas7bcat")):
        if path.is_file():
            return dict(pyreadstat.read_sas7bcat(path, encoding=request.encoding)[1].value_labels)
    return {}


def _within(value: object, ranges: list[dict[str, Any]]) -> bool:
    return any(
        isinstance(value, str) == isinstance(bounds["lo"], str) and bounds["lo"] <= value <= bounds["hi"]
        for bounds in ranges
        if value is not None
    )


def _sources(request: Request, meta: Any) -> dict[str, str]:
    return {name: meta.column_names[k] for name, k in request.choose(meta.column_names).items()}


def _read(
    reader: Callable[..., Any], request: Request, catalogue: dict[str, Any] | None = None
) -> tuple[dict[str, Variable], Any]:
    sources = _sources(request, reader(request.path, metadataonly=True)[1])
    frame, meta = reader(request.path, usecols=list(sources.values()))
    variables = {}
    for name, source in sources.items():
        labels = meta.variable_value_labels.get(source) or (catalogue or {}).get(meta.variable_to_label.get(source, ""))
        variables[name] = Variable.of(frame[source], meta.column_names_to_labels.get(source) or "", labels)
    return variables, meta


def _with_lettered_missing(
    reader: Callable[..., Any], request: Request, catalogue: dict[str, Any] | None = None
) -> Survey:
    """Read the values, and then the letters (.a to .z) of those that are missing.

    It takes two passes because pyreadstat, asked for the letters, can turn a plain blank into a number.
    """
    variables, meta = _read(reader, request, catalogue)
    gaps = {
        name: source
        for name, source in _sources(request, meta).items()
        if variables[name].counts()[-1] and meta.readstat_variable_types[source] != "string"
    }
    lettered = reader(request.path, usecols=list(gaps.values()), user_missing=True)[0] if gaps else pd.DataFrame()
    for name, source in gaps.items():
        variables[name] = _with_letters(variables[name], Variable.of(lettered[source]))
    return Survey(variables, decimal=".")


def _with_letters(variable: Variable, lettered: Variable) -> Variable:
    codes, values = variable.codes.astype(np.int32), list(variable.values)
    for position, letter in enumerate(lettered.values):
        if isinstance(letter, str):
            label = variable.value_labels.get(letter)
            codes[lettered.codes == position] = len(values)
            values.append(Absent(f".{letter} = {label}" if label else f".{letter}"))
    return replace(variable, codes=codes, values=values)
