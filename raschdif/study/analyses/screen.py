"""`[screen]`, or several `[[screen]]`: the search for DIF where nobody knows the anchors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field, StrictBool

import dif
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

    group: Names = Field(min_length=1)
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

    def name(self, context: Context) -> str:
        groups = " and ".join(context.labels.get(column, column) for column in self.group)
        return "Screening for DIF" if context.key == "screen" else f"Screening for DIF by {groups}"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        return ColumnUse(covariates=self.group, groups=self.group)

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
                grouping = read_grouping(sample.data, offered, self.group, self._reference(context), missing)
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
        section = exhibits.screen_section(screens, labels=context.labels, name_group=context.key != "screen")
        key = "Screening for DIF" if context.key == "screen" else f"Screening for DIF by {' and '.join(self.group)}"
        return Outcome([replace(section, title=self.name(context), key=key)], results=screens)


def screen_key(group: Sequence[str], sample: str, context: Context) -> str:
    """Where the study screens a sample by these columns."""
    wanted = [column.casefold() for column in group]
    for key, analysis in context.analyses.items():
        if not isinstance(analysis, ScreenSettings) or [column.casefold() for column in analysis.group] != wanted:
            continue
        if sample in (analysis.samples or context.samples):
            return key
    raise DataError(f"No [[screen]] of {sample!r} has group = {list(group)}. Add one, or name another screen's group.")


def screen_by(group: Sequence[str], sample: str, context: Context) -> dif.Screen:
    """The result of that screen, for a later analysis to build on."""
    screens = context.outcomes[screen_key(group, sample, context)].results
    if sample not in screens:
        raise DataError(f"The screen by {' and '.join(group)} has no sample {sample!r}. Add it to its `samples`.")
    screen: dif.Screen = screens[sample]
    return screen
