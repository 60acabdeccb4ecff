"""Carrying what is known of a person, such as their sex, to their rows that leave it blank."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rasch.common.doubts.panels import has_many_gaps, refuse_unfilled, stands_once
from rasch.common.errors import counted
from raschdif.files.reading import read
from raschdif.files.survey import NOTES
from raschdif.study.data.recoding import Source
from raschdif.study.data.waves import PERSON
from raschdif.study.protocol import ColumnUse, ScaleAnalysis
from raschdif.study.schema import Study
from raschdif.study.searching import likely_ids


def filled(study: Study, raw: pd.DataFrame, uses: Mapping[str, ColumnUse], path: Path) -> pd.DataFrame:
    """The data with the persons' attributes filled in, where they do not change from one row to the next."""
    names = _attributes(study, uses)
    if study.design.person is False or study.data.person:  # a file of single answers is filled in as it is read
        return raw
    if not (person := study.design.person or study.data.id or (PERSON if study.waves else None)):
        _refuse_unfilled(study, raw, names, path)
        return raw
    ids = raw[study.source_of(person)]
    if ids.dropna().is_unique:
        return raw
    raw = raw.copy(deep=False)
    for column, name in {study.source_of(name): name for name in names if name != person}.items():
        source = Source.of(raw, column)
        is_known = source.rows_with(~source.pick(study.rule_of(name).missing))
        if is_known.all() or len(source.values) < 2:  # a lone code marks some rows, and describes no person
            continue
        known = raw[column].where(is_known)
        by_person = known.groupby(ids, observed=True)
        n_values = by_person.transform("nunique")
        gaps = ~is_known & (n_values == 1)
        if gaps.any() and (n_values.max() == 1 or stands_once(known, ids)):
            raw.loc[gaps, column] = by_person.transform("first")[gaps]
            label = study.labels.get(name, name)
            note = f"In {counted(gaps.sum(), 'row')}, {label} was taken from another row of the same person."
            raw.attrs[NOTES] = (*raw.attrs[NOTES], note)
    return raw


def _attributes(study: Study, uses: Mapping[str, ColumnUse]) -> list[str]:
    """What the scales are analysed by, and rows are kept by. An outcome or a reason to drop is the row's own."""
    on_scales = [uses[key] for key, analysis in study.analyses.items() if isinstance(analysis, ScaleAnalysis)]
    names = [name for use in on_scales for name in (*use.covariates, *use.optional)]
    names += [name for rules in (study.data, *study.samples.values()) for name in rules.keep]
    spared = {*study.data.as_coded, *(item for scale in study.scales.values() for item in scale.items)}
    return [name for name in dict.fromkeys(names) if name not in spared]


def _refuse_unfilled(study: Study, raw: pd.DataFrame, names: Sequence[str], path: Path) -> None:
    """The study reads only the columns that it names, and so not the ID that would show a panel."""
    if gappy := [study.source_of(name) for name in names if has_many_gaps(raw[study.source_of(name)])]:
        options: dict[str, Any] = {**study.data.reading(), "decimal": ".", "missing_codes": ()}
        ids = read(path, columns=likely_ids, **options)[: len(raw)]  # an ID alone does not show a last row of means
        for column in gappy:
            refuse_unfilled(ids.assign(**{column: raw[column].array}), column)
