"""One scale's Rasch fits, of the whole sample or by group, in the one shape that its tables and plots take."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

import rasch
from rasch.groups import summary_row
from raschdif.exhibits.kit.notes import for_table
from raschdif.exhibits.kit.wording import MODEL_NAMES, Labels, in_words, label, level_label


@dataclass(frozen=True, eq=False)
class Group:
    levels: tuple[str, ...]
    """As readers see them. The whole sample has none."""
    fit: rasch.Fit | None

    @property
    def name(self) -> str:
        return ", ".join(self.levels)


@dataclass(frozen=True, eq=False)
class Scale:
    name: str
    result: rasch.Fit | rasch.GroupFits
    labels: Labels = None

    @property
    def by(self) -> list[str]:
        return [] if isinstance(self.result, rasch.Fit) else [label(column, self.labels) for column in self.result.by]

    @property
    def items(self) -> dict[str, str]:
        """Each item's display name."""
        names = self.result.items if isinstance(self.result, rasch.Fit) else self.result.item_names
        return {item: label(item, self.labels) for item in names}

    @property
    def groups(self) -> list[Group]:
        result = self.result
        if isinstance(result, rasch.Fit):
            return [Group((), result)]
        groups = []
        for key in result.groups:
            levels = zip(result.by, (key,) if isinstance(key, str) else key, strict=True)
            fit = None if key in result.failures else result[key]
            groups.append(Group(tuple(level_label(*pair, self.labels) for pair in levels), fit))
        return groups

    @property
    def fits(self) -> list[tuple[str, rasch.Fit]]:
        """The groups that could be fitted, by name."""
        return [(group.name, group.fit) for group in self.groups if group.fit is not None]

    @property
    def model(self) -> str:
        return in_words(MODEL_NAMES[fit.model] for _, fit in self.fits)

    @property
    def ordinal(self) -> bool:
        return any(len(codes) > 2 for _, fit in self.fits for codes in fit.codes)

    @property
    def weighted(self) -> bool:
        return any(fit.weighted for _, fit in self.fits)

    @property
    def origin_note(self) -> str:
        result = self.result
        if isinstance(result, rasch.Fit):
            return "The finite difficulties sum to zero." if result.drift is None else "The fixed items set the origin."
        notes = for_table(result.origin_notes, self.labels)
        return " ".join(["Each group's difficulties are centred on zero.", *notes])

    @property
    def group_notes(self) -> list[str]:
        """For a plot of several groups."""
        return [self.origin_note] if self.by else []

    def tested(self, r1c: Mapping[str, Any]) -> "Tested":
        result = self.result
        if isinstance(result, rasch.GroupFits):
            tests = result.r1c(**r1c)
            return Tested([tests.get(key) for key in result.groups], result.summary_of(tests))
        test = result.r1c(**r1c)
        return Tested([test], pd.DataFrame([{"items": len(result.items)} | summary_row(result, test)]))


@dataclass(frozen=True, eq=False)
class Tested:
    """For each of a scale's groups, its R1c test if it has a fit, and its row of `GroupFits.summary`."""

    tests: list[rasch.TestResult | None]
    summary: pd.DataFrame
