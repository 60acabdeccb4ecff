"""`[invariance]`, or several `[[invariance]]`: the configural, metric and scalar models beside a screen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

import dif
from rasch.common.errors import DataError
from raschdif import exhibits
from raschdif.document import Finding, Section
from raschdif.study.analyses.screen import screen_by, screen_key
from raschdif.study.keys import FamilyKeys, Names
from raschdif.study.protocol import ColumnUse, Context, Outcome, ScaleAnalysis, blamed_on


class BesideScreen(ScaleAnalysis):
    """An analysis that builds on the study's screen of the same groups, and so has the same rows."""

    group: Names = Field(min_length=1)

    def by(self, context: Context) -> str:
        return " and ".join(context.labels.get(column, column) for column in self.group)

    def columns(self, available: Sequence[str]) -> ColumnUse:
        return ColumnUse(covariates=self.group, groups=self.group)

    def preflight(self, context: Context) -> None:
        with blamed_on(f"[{context.key}]"):
            for name in context.samples:
                screen_key(self.group, name, context, for_terms=True)


class InvarianceSettings(FamilyKeys, BesideScreen):
    slopes: Literal["auto", "free"] = "auto"
    shape: Literal["auto", "normal"] = "auto"
    dif_steps: Literal["together", "separate"] = "separate"

    def name(self, context: Context) -> str:
        return f"Invariance by {self.by(context)}"

    def items_named(self) -> dict[str, list[str]]:
        return {"guessing": self.guessed_items}

    def run(self, context: Context) -> Outcome:
        """Data that one scale's models cannot take, such as an unused answer in one group, do not stop the others."""
        own, results, reasons = self.model_dump(include={"slopes", "shape", "dif_steps"}), {}, {}
        progress = context.progress(self.name(context)) or (lambda done, total: None)
        for done, (name, sample) in enumerate(context.samples.items(), start=1):
            with blamed_on(f"[{context.key}]"):
                screen = screen_by(self.group, name, context, for_terms=True)
            keywords = own | sample.options | sample.family(self)
            try:
                results[name] = dif.invariance(sample.data, sample.items, group=screen.by, screened=screen, **keywords)
            except DataError as error:
                reasons[name] = str(error)
            progress(done, len(context.samples))
        by = self.by(context)
        section = Section(f"Measurement invariance by {by}")
        if results:
            section = exhibits.invariance_section(results, labels=context.labels)
        notes = [f"{name}: there are no invariance models. {reason}" for name, reason in reasons.items()]
        untested = "Its invariance models could not be fitted, and their section says why."
        section = replace(
            section,
            notes=[*section.notes, *notes],
            findings=[*section.findings, *(Finding(name, "comparison", untested, by=by) for name in reasons)],
            key=f"Measurement invariance by {' and '.join(self.group)}",
        )
        return Outcome([section], results=results)
