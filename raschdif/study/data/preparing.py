"""Reading the columns that a study needs, and recoding them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.columns import VALUE_LABELS
from rasch.common.doubts.declarations import AS_CODED
from rasch.common.errors import DataError, counted, suggestion
from raschdif.files.reading import read
from raschdif.files.survey import MISSING, NOTES, UnknownColumn
from raschdif.study.data import doubts
from raschdif.study.data.filling import filled
from raschdif.study.data.flow import Flow
from raschdif.study.data.recoding import Recoded, recoded, with_columns
from raschdif.study.data.scales import CheckedScale, check_scale, scale_items
from raschdif.study.data.testlets import with_testlets
from raschdif.study.data.waves import PERSON, Stacking
from raschdif.study.design import DesignSettings
from raschdif.study.protocol import ColumnUse
from raschdif.study.schema import Study


@dataclass(frozen=True, eq=False)
class Prepared:
    """All the rows of the file. Recoded columns are missing in those that `[data]` filters out."""

    study: Study
    """With the design's columns as the file has them: the replicates by name, and in a panel the person."""
    data: pd.DataFrame
    """Every column in use but the items. A scale that is an outcome has one too, with each person's mean answer."""
    flow: Flow
    recodes: dict[str, Recoded]
    items: dict[str, dict[str, Recoded]]
    """The items of each scale, before any are joined into testlets."""
    checked: dict[str, CheckedScale]
    uses: dict[str, ColumnUse]
    """By the key of each analysis."""
    notes: tuple[str, ...]
    advice: tuple[str, ...]
    """For whoever runs the study, and not for the appendix."""
    file_labels: Mapping[str, Mapping[Any, str]]
    """The value labels of the file's columns, before any recode."""
    outcome_scales: Sequence[str]

    @cached_property
    def analysed(self) -> dict[str, dict[str, Recoded]]:
        """The items of each scale but those that are set aside, with its testlets in place of their parts."""
        return {
            name: with_testlets(
                {item: column for item, column in items.items() if item not in self.checked[name].set_aside},
                self.study.scales[name].testlets,
            )
            for name, items in self.items.items()
        }

    @property
    def references(self) -> dict[str, str]:
        return {name: column.reference for name, column in self.recodes.items() if column.reference is not None}


@dataclass(frozen=True)
class _Needs:
    """The columns that a study uses, by their names after recoding."""

    uses: dict[str, ColumnUse]
    early: list[str]
    """Recoded in all rows: the filters' own columns, and the design, which is kept for rows outside a domain."""
    others: list[str]
    """All but the items."""
    items: list[str]
    design: DesignSettings
    outcome_scales: list[str]

    @classmethod
    def of(cls, study: Study, in_file: Sequence[str]) -> "_Needs":
        uses = {key: analysis.columns([*in_file, *study.recode]) for key, analysis in study.analyses.items()}
        items = _distinct(*(scale.items for scale in study.scales.values()))
        design = study.design.in_file(in_file)
        early = _distinct(study.data.columns(), design.columns(), *(use.clusters for use in uses.values()))
        others = _distinct(
            *(use.covariates for use in uses.values()),
            early,
            *(use.optional for use in uses.values()),
            *(sample.columns() for sample in study.samples.values()),
            filter(None, [study.data.id]),
            [study.waves.column, PERSON] if study.waves else [],
            study.data.as_text,
            (name for name in study.recode if name not in items),
        )
        outcomes = _distinct(*(use.outcomes for use in uses.values()))
        scales = [name for name in outcomes if name in study.scales and name not in (*in_file, *study.recode)]
        for key, use in uses.items():
            parts = {item for name in scales if name in use.outcomes for item in study.scales[name].items}
            if taken := [name for name in use.covariates if name in parts and name not in use.outcomes]:
                raise DataError(f"[{key}]: {taken[0]!r} is an item of the outcome, so it can have no other part.")
        return cls(uses, early, [name for name in others if name not in scales], items, design, scales)


def prepare(study: Study, path: Path) -> Prepared:
    raw, needs = _read(study, path)
    _refuse_near_names(study, [*needs.others, *needs.items, *needs.outcome_scales])
    raw = filled(study, raw, needs.uses, path)
    flow = Flow.start(len(raw))
    for name in needs.others:
        if name not in needs.items:
            doubts.refuse_lost_values(raw, study.source_of(name), study.data.missing_codes, study.rule_of(name))
    recodes = _recodes(study, raw, [name for name in needs.early if name in study.recode], flow.rows)
    flow = flow.filtered(with_columns(raw, recodes), study.data, "data", study.labels)
    covariates = _distinct(*(use.covariates for use in needs.uses.values()))
    accounted_for = {*study.recode, *(name for name in covariates if name in raw.attrs[MISSING])} - {*needs.early}
    recodes |= _recodes(study, raw, [name for name in needs.others if name in accounted_for], flow.rows)
    data = with_columns(raw[[name for name in needs.others if name not in recodes]], recodes)
    if needs.outcome_scales:  # each gets a column, and pandas warns when one is added to over 100 that lie apart
        data = data.copy()
    data.attrs[AS_CODED] = (*doubts.as_coded(study), PERSON)
    scales = {name: scale_items(study, raw, name, flow.rows) for name in study.scales}
    notes = doubts.checked(study, data[flow.rows], needs.uses.values())
    checked = {name: check_scale(study, name, items, raw, flow.rows) for name, items in scales.items()}
    against = [note for scale in checked.values() for note in scale.notes]
    notes += against
    advice = tuple(f"{note} If one is coded the other way, name it in the scale's reverse." for note in against)
    study = study.model_copy(update={"design": _with_person(study, needs.design, data, flow.rows)})
    notes = [*raw.attrs[NOTES], *notes]
    labels = raw.attrs[VALUE_LABELS]
    prepared = Prepared(
        study, data, flow, recodes, scales, checked, needs.uses, tuple(notes), advice, labels, needs.outcome_scales
    )
    for name in needs.outcome_scales:
        answers = pd.concat([item.values for item in prepared.analysed[name].values()], axis=1)
        data[name] = answers.mean(axis=1, skipna=not study.data.complete_cases)
    return prepared


def _with_person(study: Study, design: DesignSettings, data: pd.DataFrame, rows: Flags) -> DesignSettings:
    """An ID that repeats makes the study a panel, unless `[design]` says who is who or a row is several persons."""
    column = study.data.id or (PERSON if study.waves else None)
    if column is None or design.person is not None or (design.counts and not study.waves):
        return design
    if not (n_repeats := int(data[column][rows].dropna().duplicated().sum())):
        return design
    for key, analysis in study.analyses.items():
        if not analysis.follows_design and getattr(analysis, "cluster", None) is None:
            raise DataError(
                f"[{key}] would take each row for another person, but {column!r} repeats in "
                f"{counted(n_repeats, 'row')}. Keep one row for each person, or give the ID as its cluster. If the "
                "rows are different persons, set person = false under [design]."
            )
    return design.model_copy(update={"person": column})


def _distinct(*lists: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _refuse_near_names(study: Study, names: Collection[str]) -> None:
    """The file's columns are found in any letter case, so `Age` would slip past `[recode.age]`."""
    recodes = {name.casefold(): name for name in study.recode if study.source_of(name).casefold() == name.casefold()}
    for name in names:
        if name not in study.recode and name.casefold() in recodes:
            raise DataError(f"The study has both {name!r} and [recode.{recodes[name.casefold()]}]. Use one spelling.")
    for name in study.data.as_coded:
        if name not in names:
            raise DataError(f"data.as_coded: the study uses no column {name!r}. {suggestion(name, names)}")
    testlets = [name for scale in study.scales.values() for name in scale.testlets]
    if taken := [name for name in testlets if name in names]:
        raise DataError(f"The testlet {taken[0]!r} has the name of a column that the study uses. Give it another.")
    for name in study.labels:
        if name not in (*names, *testlets) and not any(mark in name for mark in ":["):
            raise DataError(f"labels: the study uses no column {name!r}. {suggestion(name, names)}")


def _read(study: Study, path: Path) -> tuple[pd.DataFrame, _Needs]:
    found: list[tuple[_Needs, list[str]]] = []  # what a study needs depends on the names that its file has
    verbatim = [study.source_of(name) for name in (*study.data.as_text, study.data.id, study.design.person) if name]
    stacking = Stacking.of_file(study.waves, path, study.data.reading()) if study.waves else None

    def wanted(in_file: Sequence[str]) -> list[str]:
        needs = _Needs.of(study, stacking.names if stacking else in_file)
        columns = [study.source_of(name) for name in (*needs.items, *needs.others)]
        found.append((needs, columns))
        return stacking.to_read(columns) if stacking else columns

    try:
        as_text = stacking.to_read(verbatim) if stacking else verbatim
        raw = read(path, columns=wanted, as_text=as_text, **study.data.reading())
    except UnknownColumn as error:
        key = _key_naming(study.model_dump(by_alias=True, exclude_unset=True), error.column)
        remedy = suggestion(
            error.column, [*error.names, *(name for name in (*study.recode, *study.scales) if name != error.column)]
        )
        raise DataError(f"{key}: {path.name} has no column {error.column!r}. {remedy}") from error
    needs, columns = found[-1]
    return stacking.stacked(raw, columns) if stacking else raw, needs


def _key_naming(settings: object, column: str) -> str:
    """The first key of the study file at which a column's name stands."""
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if column in (key, value) or (isinstance(value, list) and column in value):
            return str(key)
        for number, section in enumerate(value if isinstance(value, list) else (), start=1):
            if inner := _key_naming(section, column):
                return f"{key}[{number}].{inner}"
        if inner := _key_naming(value, column):
            return f"{key}.{inner}"
    return ""


def _recodes(study: Study, raw: pd.DataFrame, names: Iterable[str], rows: Flags) -> dict[str, Recoded]:
    return {n: recoded(raw, study.source_of(n), study.rule_of(n), rows, f"recode.{n}") for n in names}
