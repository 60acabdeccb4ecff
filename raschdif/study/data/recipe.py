"""A study's recodes as a calibration keeps them, so that a new file is scored as the study's own was."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from rasch.common.columns import require_columns
from rasch.common.doubts.declarations import declare, is_as_coded
from rasch.common.errors import DataError, counted, listing
from rasch.common.kept_labels import in_codes, refuse_moved_labels
from rasch.common.spelling import folded
from raschdif.files.survey import MISSING
from raschdif.study.coding import Recode, picked
from raschdif.study.data.preparing import Prepared
from raschdif.study.data.recoding import UnaccountedCodes, recoded, with_columns
from raschdif.study.data.shareable import unsealed
from raschdif.study.data.testlets import with_testlets
from raschdif.study.data.waves import Stacking
from raschdif.study.design import WavesSettings
from raschdif.study.keys import SectionSettings


class Recipe(SectionSettings):
    """Its keys mean what they do in a study file."""

    id: str | None = None
    as_text: list[str] = Field(default=[])
    missing_codes: list[int | float | str] = Field(default=[])
    recode: dict[str, Recode] = Field(default={})
    testlets: dict[str, list[str]] = Field(default={})
    as_coded: list[str] = Field(default=[])
    waves: WavesSettings | None = None
    labels: dict[str, dict[int, str]] = Field(default={})
    """The value labels that the study's file had, by column and code."""

    @classmethod
    def of(cls, prepared: Prepared, scale: str, covariates: Mapping[str, Sequence[str] | None]) -> "Recipe":
        """For a scale's items, and for covariates with the levels that the calibration knows."""
        columns = {name: prepared.recodes[name] for name in covariates if name in prepared.recodes}
        rules = {}
        for name, column in (prepared.items[scale] | columns).items():
            rule = column.rule.model_dump(by_alias=True, exclude_defaults=True, exclude={"source", "reference"})
            if column.source != name:
                rule["from"] = column.source
            if column.rule.levels:  # the calibration leaves out the names of very small groups
                known = covariates.get(name) or ()
                rule["levels"] = {level: codes for level, codes in rule["levels"].items() if level in known}
            elif column.rule.reference is not None:  # new rows may well lack that level
                rule["categorical"] = True
            if rule:
                rules[name] = rule
        data = prepared.study.data
        as_text = [columns[name].source if name in columns else name for name in data.as_text if name in covariates]
        identifier = prepared.recodes[data.id].source if data.id in prepared.recodes else data.id
        keys = {"id": identifier, "as_text": as_text, "missing_codes": data.missing_codes, "recode": rules}
        keys["as_coded"] = [name for name in prepared.items[scale] if name in data.as_coded]
        recipe = cls.model_validate(keys | {"testlets": prepared.study.scales[scale].testlets})
        names = [*prepared.items[scale], *covariates]
        kept: dict[str, Any] = {"labels": {}}
        for name in names:
            source = recipe._source(name)
            if labels := recipe._in_use(name, prepared.file_labels.get(source, {}), covariates.get(name) or ()):
                kept["labels"].setdefault(source, {}).update(labels)
        if waves := prepared.study.waves:
            used = {name: each for name, each in waves.columns.items() if name in (identifier, *recipe.sources(names))}
            kept["waves"] = waves.model_copy(update={"columns": used})
        return recipe.model_copy(update=kept)

    def _in_use(self, name: str, labels: Mapping[Any, str], levels: Sequence[str]) -> dict[int, str]:
        """The labels of the codes that the calibration knows, and so none of a very small group."""
        rule = self.recode.get(name, Recode())
        codes = [code for code in labels if not isinstance(code, str) and float(code).is_integer()]
        known = picked([*_meaningful(rule), *rule.missing, *self.missing_codes], codes, labels)
        return {int(c): labels[c] for c, is_known in zip(codes, known, strict=True) if is_known or labels[c] in levels}

    def sources(self, names: Sequence[str]) -> list[str]:
        """The file's columns from which these are made."""
        return list(dict.fromkeys(self._source(name) for name in self._parts(names)))

    def _parts(self, names: Sequence[str]) -> list[str]:
        return [part for name in names for part in self.testlets.get(name, [name])]

    def _source(self, name: str) -> str:
        return (self.recode[name].source if name in self.recode else None) or name

    def apply(self, raw: pd.DataFrame, codes: Mapping[str, Sequence[int]], covariates: Sequence[str]) -> pd.DataFrame:
        """The items, with the calibration's `codes`, and the covariates."""
        sources = self.sources([*codes, *covariates])
        require_columns(raw, sources)
        keys = unsealed(self.model_dump(by_alias=True), raw[sources])
        return Recipe.model_validate(keys)._applied(raw, codes, covariates)

    def _applied(
        self, raw: pd.DataFrame, codes: Mapping[str, Sequence[int]], covariates: Sequence[str]
    ) -> pd.DataFrame:
        sources = self.sources([*codes, *covariates])
        names = self._parts([*codes, *covariates])
        refuse_moved_labels(raw, self._labels_read_by_number(names))
        missing = {name: self.missing_codes for name in sources if self.missing_codes and name not in self.as_text}
        labels = {name: labels for name, labels in self.labels.items() if name not in self.as_text}
        data = declare(in_codes(raw[sources], labels), missing_codes=missing)
        data.attrs.setdefault(MISSING, {})
        rows, columns = np.ones(len(data), dtype=bool), {}
        for name in (name for name in names if name in self.recode):
            try:
                columns[name] = recoded(data, self._source(name), self.recode[name], rows, "the calibration")
            except UnaccountedCodes as error:
                found = listing(f"{code} ({counted(count, 'row')})" for code, count in error.counts.items())
                raise DataError(
                    f"Column {self._source(name)!r} has codes that the calibration does not know: {found}. If they "
                    "mean no answer, give them as missing codes when the file is read. Otherwise recode them."
                ) from error
        columns = with_testlets(columns, self.testlets)
        for name, column in columns.items():
            if name in codes and column.scores:  # which start from 1 in a file that has labels in place of codes
                columns[name] = replace(column, values=column.values + (codes[name][0] - column.scores[0]))
        trusted = [
            name
            for name in codes
            if any(part in self.as_coded or is_as_coded(raw, self._source(part)) for part in self._parts([name]))
        ]
        return declare(with_columns(data, columns).set_axis(raw.index), as_coded=trusted)

    def _labels_read_by_number(self, names: Sequence[str]) -> dict[str, dict[int, str]]:
        """Where a recode names an answer by its label, that answer is found whichever code it has."""
        found: dict[str, dict[int, str]] = {}
        for name in (name for name in names if name in self.recode):
            labels = self.labels.get(self._source(name), {})
            numbers = [code for code in _meaningful(self.recode[name]) if not isinstance(code, str)]
            for code in compress(labels, picked(numbers, list(labels), {})):
                found.setdefault(self._source(name), {})[code] = labels[code]
        return found

    def stacking(self, in_file: Sequence[str], items: Sequence[str]) -> Stacking | None:
        """For the study's waves that these columns hold side by side. A file with the items' own names has none."""
        sources = self.sources(items)
        if self.waves is None or {*map(folded, sources)} <= {*map(folded, in_file)}:
            return None
        return Stacking(self.waves, in_file).of_waves_with(sources)


def _meaningful(rule: Recode) -> list[Any]:
    """The codes that a rule turns into an answer or a level."""
    return [code for codes in (rule.positive, rule.negative, *rule.codes, *rule.levels.values()) for code in codes]
