"""`[screen]`, or several `[[screen]]`: the search for DIF where nobody knows the anchors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

from pydantic import Field, StrictBool, model_validator

import dif
from dif.screening.along.procedure import read_number
from dif.screening.grouping import read_grouping
from dif.screening.sources import require_size
from rasch.cml.sample import read_sample
from rasch.common.errors import DataError, require_share
from rasch.common.sampling import SamplingColumns
from raschdif import exhibits
from raschdif.study.keys import FamilyKeys, Names
from raschdif.study.protocol import ColumnUse, Context, Outcome, ScaleAnalysis, blamed_on


class ScreenSettings(FamilyKeys, ScaleAnalysis):
    libraries: ClassVar[tuple[str, ...]] = ("glum",)

    group: Names = Field(default=[])
    along: str | None = None
    given: Names = Field(default=[])
    reference: str | int | None = None
    anchors: Names = Field(default=[])
    method: Literal["majority", "purification", "lasso"] = "majority"
    alpha: float = 0.05
    tolerance: float = Field(default=0.1, gt=0)
    opposed: Names = Field(default=[])
    styles: StrictBool | Literal["auto"] = "auto"
    slopes: Literal["auto", "free", "equal"] = "auto"
    matching: Literal["anchors", "total"] = "anchors"
    dif_steps: Literal["together", "separate"] = "together"

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if bool(self.group) == bool(self.along):
            raise ValueError("Give either group, the column whose groups are compared, or along, a number such as age.")
        return self

    def _title(self, labels: Mapping[str, str], key: str) -> str:
        subject, given = (
            " and ".join(labels.get(name, name) for name in names) for names in (self._subject, self.given)
        )
        which = f" {'along' if self.along else 'by'} {subject}{', given ' if given else ''}{given}"
        return "Screening for DIF" + ("" if key == "screen" else which)

    @property
    def _subject(self) -> list[str]:
        return [self.along] if self.along else self.group

    def name(self, context: Context) -> str:
        return self._title(context.labels, context.key)

    def columns(self, available: Sequence[str]) -> ColumnUse:
        terms = [self.along, *self.given] if self.along else self.given
        return ColumnUse(covariates=[*self.group, *terms], groups=self.group, terms=terms)

    def items_named(self) -> dict[str, list[str]]:
        return {"anchors": self.anchors, "opposed": self.opposed, "guessing": self.guessed_items}

    def _reference(self, context: Context) -> str | None:
        if self.reference is not None:
            return str(self.reference)
        return context.references.get(self.group[0]) if len(self.group) == 1 else None

    def preflight(self, context: Context) -> None:
        for name, sample in context.samples.items():
            with blamed_on(f"[{context.key}], {name}"):
                require_share("alpha", self.alpha, 0.05)
                options = dict(sample.options)
                model, scale, missing = (options.pop(key) for key in ("model", "scale", "missing"))
                offered = read_sample(sample.data, sample.items, model, scale, missing, SamplingColumns(**options))
                if self.along:
                    grouping = read_number(sample.data, offered, self.along, missing, self.given, ())[1]
                else:
                    reference = self._reference(context)
                    grouping = read_grouping(sample.data, offered, self.group, reference, missing, self.given)
                require_size(grouping, self.slopes, self.method, separate=self.dif_steps == "separate")

    def run(self, context: Context) -> Outcome:
        options = self.model_dump(exclude={"anchors", "opposed", *FamilyKeys.model_fields, *ScaleAnalysis.model_fields})
        options["reference"] = self._reference(context)
        screens = {}
        for name, sample in context.samples.items():
            with blamed_on(f"[{context.key}], {name}"):
                anchors, progress = sample.present(self.anchors) or None, context.progress(f"Screen, {name}")
                options["opposed"] = list(dict.fromkeys([*sample.opposed, *sample.present(self.opposed)]))
                keywords = options | sample.options | sample.family(self)
                screens[name] = dif.screen(sample.data, sample.items, anchors=anchors, progress=progress, **keywords)
        if self.along:
            section = exhibits.trend_section(screens, labels=context.labels)
        else:
            section = exhibits.screen_section(screens, labels=context.labels, name_group=context.key != "screen")
        return Outcome([replace(section, title=self.name(context), key=self._title({}, context.key))], results=screens)


def screen_key(group: Sequence[str], sample: str, context: Context, *, for_terms: bool = False) -> str:
    """Where the study screens a sample by these columns. A model cannot take terms from one that has covariates."""
    wanted = [column.casefold() for column in group]
    for key, analysis in context.analyses.items():
        if not isinstance(analysis, ScreenSettings) or [column.casefold() for column in analysis.group] != wanted:
            continue
        if sample in (analysis.samples or context.samples) and not (for_terms and analysis.given):
            return key
    has = f"group = {list(group)}" + " and no `given`" * for_terms
    raise DataError(f"No [[screen]] of {sample!r} has {has}. Add one, or name another screen's group.")


def screen_by(group: Sequence[str], sample: str, context: Context, *, for_terms: bool = False) -> dif.Screen:
    """The result of that screen, for a later analysis to build on."""
    screens = context.outcomes[screen_key(group, sample, context, for_terms=for_terms)].results
    if sample not in screens:
        raise DataError(f"The screen by {' and '.join(group)} has no sample {sample!r}. Add it to its `samples`.")
    screen: dif.Screen = screens[sample]
    return screen
