"""Reading the columns that a study needs, and recoding them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rasch.arrays import Flags
from rasch.columns import is_category, value_counts, value_labels
from rasch.errors import DataError, counted, listing, suggestion
from raschdif.files.codebook import shown
from raschdif.files.reading import read
from raschdif.files.spelling import number
from raschdif.files.survey import MISSING, NOTES, UnknownColumn
from raschdif.study.coding import Recode
from raschdif.study.direction import direction_notes
from raschdif.study.flow import Flow
from raschdif.study.recoding import Recoded, UnaccountedCodes, recoded, with_columns
from raschdif.study.schema import Scale, Study


@dataclass(frozen=True, eq=False)
class Prepared:
    """All the rows of the file. Recoded columns are missing in those that `[data]` filters out."""

    study: Study
    data: pd.DataFrame
    """Every column in use but the items."""
    flow: Flow
    recodes: dict[str, Recoded]
    items: dict[str, dict[str, Recoded]]
    """The items of each scale."""
    covariates: dict[str, list[str]]
    """By the key of each analysis."""
    notes: tuple[str, ...]

    @property
    def references(self) -> dict[str, str]:
        return {name: column.reference for name, column in self.recodes.items() if column.reference is not None}


@dataclass(frozen=True)
class _Needs:
    """The columns that a study uses, by their names after recoding."""

    covariates: dict[str, list[str]]
    early: list[str]
    """Recoded in all rows: the filters' own columns, and the design, which is kept for rows outside a domain."""
    others: list[str]
    """All but the items."""
    items: list[str]

    @classmethod
    def of(cls, study: Study, in_file: Sequence[str]) -> "_Needs":
        analyses = study.analyses.values()
        covariates = {key: part.covariates([*in_file, *study.recode]) for key, part in study.analyses.items()}
        covariates |= {key: part.columns() for key, part in study.experiments.items()}
        items = _distinct(*(scale.items for scale in study.scales.values()))
        early = _distinct(study.data.columns(), study.design.columns(), *(part.clusters() for part in analyses))
        others = _distinct(
            *covariates.values(),
            early,
            *(part.other_columns() for part in analyses),
            *(sample.columns() for sample in study.samples.values()),
            filter(None, [study.data.id]),
            (name for name in study.recode if name not in items),
        )
        return cls(covariates, early, others, items)


def prepare(study: Study, path: Path) -> Prepared:
    raw, needs = _read(study, path)
    _refuse_near_names(study, [*needs.others, *needs.items])
    flow = Flow.start(len(raw))
    recodes = _recodes(study, raw, [name for name in needs.early if name in study.recode], flow.rows)
    flow = flow.filtered(with_columns(raw, recodes), study.data, "data")
    covariates = _distinct(*needs.covariates.values())
    accounted_for = {*study.recode, *(name for name in covariates if name in raw.attrs[MISSING])} - {*needs.early}
    recodes |= _recodes(study, raw, [name for name in needs.others if name in accounted_for], flow.rows)
    data = with_columns(raw[[name for name in needs.others if name not in recodes]], recodes)
    scales = {name: _items(study, raw, name, scale, flow.rows) for name, scale in study.scales.items()}
    clusters = study.dif.clusters() if study.dif else []
    notes = [note for name in covariates if name not in clusters for note in _checked(study, data, name, flow.rows)]
    notes += [note for name, items in scales.items() for note in direction_notes(name, items)]
    return Prepared(study, data, flow, recodes, scales, needs.covariates, (*raw.attrs[NOTES], *notes))


def _distinct(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _source(study: Study, name: str) -> str:
    rule = study.recode.get(name)
    return rule.source if rule and rule.source else name


def _refuse_near_names(study: Study, names: Collection[str]) -> None:
    """The file's columns are found in any letter case, so `Age` would slip past `[recode.age]`."""
    recodes = {name.casefold(): name for name in study.recode if _source(study, name).casefold() == name.casefold()}
    for name in names:
        if name not in study.recode and name.casefold() in recodes:
            raise DataError(f"The study has both {name!r} and [recode.{recodes[name.casefold()]}]. Use one spelling.")
    for name in study.labels:
        if name not in names and not any(mark in name for mark in ":["):
            raise DataError(f"labels: the study uses no column {name!r}. {suggestion(name, names)}")


def _read(study: Study, path: Path) -> tuple[pd.DataFrame, _Needs]:
    found = []

    def wanted(in_file: Sequence[str]) -> list[str]:
        found.append(needs := _Needs.of(study, in_file))
        return [_source(study, name) for name in (*needs.items, *needs.others)]

    try:
        return read(path, columns=wanted, **study.data.reading()), found[-1]
    except UnknownColumn as error:
        key = _key_naming(study.model_dump(by_alias=True, exclude_unset=True), error.column)
        remedy = suggestion(error.column, [*error.names, *(name for name in study.recode if name != error.column)])
        raise DataError(f"{key}: {path.name} has no column {error.column!r}. {remedy}") from error


def _key_naming(settings: object, column: str) -> str:
    """The first key of the study file at which a column's name stands."""
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if column in (key, value) or (isinstance(value, list) and column in value):
            return str(key)
        if inner := _key_naming(value, column):
            return f"{key}.{inner}"
    return ""


def _recodes(study: Study, raw: pd.DataFrame, names: Iterable[str], rows: Flags) -> dict[str, Recoded]:
    return {n: recoded(raw, _source(study, n), study.recode.get(n, Recode()), rows, f"recode.{n}") for n in names}


def _items(study: Study, raw: pd.DataFrame, name: str, scale: Scale, rows: Flags) -> dict[str, Recoded]:
    """A scale's items as scores. The codes that are not accounted for are reported for all its items at once."""
    items, strays, columns = {}, Counter[str](), []
    for item in scale.items:
        own = study.recode.get(item, Recode())
        if own.levels or own.categorical or own.reference is not None:
            raise DataError(
                f"recode.{item}: an item is scored by positive and negative, or by codes. It has no levels."
            )
        key = f"recode.{item}" if own.is_exhaustive else f"scales.{name}"
        try:
            items[item] = recoded(raw, _source(study, item), _item_rule(item, scale, own), rows, key)
        except UnaccountedCodes as error:
            if own.is_exhaustive:
                raise
            strays.update(error.counts)
            columns.append(item)
    if strays:
        remedy = "Add each to codes or missing." if scale.codes else "Add each to positive, negative or missing."
        if not scale.codes and not scale.positive:
            remedy = (
                "Answers are taken to be 0 and 1 unless the scale says otherwise: give positive and negative, or "
                "for ordered answers codes, such as [1, 2, 3, 4, 5], and list any codes for no answer in missing."
            )
        found = listing(f"{code} ({counted(count, 'time')})" for code, count in strays.items())
        raise DataError(f"scales.{name} does not account for these codes of {listing(columns)}: {found}. {remedy}")
    return items


def _item_rule(item: str, scale: Scale, own: Recode) -> Recode:
    meaning = (
        own if own.is_exhaustive else scale if scale.positive or scale.codes else Recode(positive=[1], negative=[0])
    )
    return Recode.model_construct(
        positive=meaning.positive,
        negative=meaning.negative,
        codes=meaning.codes,
        missing=own.missing
        if own.is_exhaustive and "missing" in own.model_fields_set
        else [*scale.missing, *own.missing],
        reverse=own.reverse or item in scale.reverse,
    )


def _checked(study: Study, data: pd.DataFrame, name: str, rows: Flags) -> list[str]:
    """Refuse numbers that a stray word has turned into groups, and note labelled codes that count as numbers."""
    rule, values = study.recode.get(name, Recode()), data[name][rows].dropna()
    if isinstance(values.dtype, pd.CategoricalDtype) or rule.categorical is not None:
        return []
    distinct = values.unique().tolist()
    if not pd.api.types.is_numeric_dtype(values):
        words = [text for text in distinct if number(text, ".") is None and number(text, ",") is None]
        if words and len(distinct) > 2 * len(words):
            raise DataError(
                f"Column {name!r} holds numbers, and also {value_counts(values[np.isin(values, words)])}. Under "
                f"[recode.{name}], list those in missing, or set categorical = true to make every value a group."
            )
        return []
    labels = value_labels(data, name)
    if (odd := [shown(code, labels) for code in distinct if code in labels]) and not is_category(data[rows], name):
        return [f"Only some codes of {name!r} have labels, so a formula takes it as a number, with {listing(odd)}."]
    return []
