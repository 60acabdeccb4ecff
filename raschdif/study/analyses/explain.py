"""`[explain]`: whether features of the items, from a file of their own, explain their difficulties or their DIF."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field

import dif
import rasch
from dif.explaining.features import FeatureColumns, item_column
from rasch.common.errors import DataError
from raschdif import exhibits
from raschdif.files.reading import read
from raschdif.study.analyses.dif import DifSettings
from raschdif.study.analyses.screen import ScreenSettings
from raschdif.study.keys import FamilyKeys, Names, OneOrMore, PathText
from raschdif.study.protocol import ColumnUse, Context, Outcome, ScaleAnalysis, Selection, blamed_on

_OF_READER = {"sheet", "skip_rows", "label_rows", "delimiter", "decimal", "encoding"}


class ExplainSettings(ScaleAnalysis):
    file: PathText
    item: str | None = None
    terms: Names = Field(default=[])
    categorical: Names = Field(default=[])
    reference: dict[str, str | int] = Field(default={})
    of: OneOrMore[Literal["difficulty", "screen", "dif"]] | None = Field(default=None, min_length=1)
    sheet: str | int | None = None
    skip_rows: int | None = None
    label_rows: int | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    def name(self, context: Context) -> str:
        return "Item features"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        return ColumnUse()

    def files(self) -> dict[str, str]:
        return {"file": self.file}

    def read_file(self, path: Path) -> pd.DataFrame:
        """Indexed by the items' names as they are written: 1.10 is not 1.1."""
        options = self.model_dump(include=_OF_READER)
        column = self.item or item_column(read(path, **options))
        table = read(path, as_text=[column, *self.categorical], **options)
        return table.set_index(next(name for name in table.columns if name.casefold() == column.casefold()))

    def _analyses(self, kind: str, context: Context) -> list[str]:
        """The keys of the study's screens or DIF models, if theirs is to be explained."""
        wanted, settings = self.of or ["screen"], {"screen": ScreenSettings, "dif": DifSettings}[kind]
        return [key for key, one in context.analyses.items() if kind in wanted and isinstance(one, settings)]

    def preflight(self, context: Context) -> None:
        for kind in self.of or ():
            if kind != "difficulty" and not self._analyses(kind, context):
                raise DataError(f'[explain]: of has "{kind}", but the study has no [{kind}]. Add one.')
        for name, sample in context.samples.items():
            with blamed_on(f"[explain], {name}, {self.file}"):
                FeatureColumns.read(
                    context.files["file"], sample.items, self.terms or None, self.categorical, self.reference
                )

    def run(self, context: Context) -> Outcome:
        options: dict[str, Any] = {"terms": self.terms or None, **self.model_dump(include={"categorical", "reference"})}
        found: dict[str, dict[str, dif.Explanation]] = {}
        for name, sample in context.samples.items():
            with blamed_on(f"[explain], {name}"):
                found[name] = {
                    key: dif.explain(result, context.files["file"], of=of, **options)
                    for key, of, result in self._results(name, sample, context)
                }
                if not found[name]:
                    raise DataError("Nothing in `of` analyses this sample. Leave it out of `samples`.")
        return Outcome([exhibits.features_section(found, labels=context.labels)], results=found)

    def _results(self, name: str, sample: Selection, context: Context) -> Iterator[tuple[str, str, Any]]:
        if self.of is None or "difficulty" in self.of:
            is_rasch = sample.stated.model != "graded" and not sample.stated.guessing
            fit, options = (rasch.fit, {}) if is_rasch else (dif.fit, sample.family(FamilyKeys()))
            yield "difficulty", "difficulty", fit(sample.data, sample.items, **sample.options | options)
        for key in [*self._analyses("screen", context), *self._analyses("dif", context)]:
            if name in (results := context.outcomes[key].results):
                yield key, "dif", results[name]
