"""A screen with the names that readers see, and the notes that its tables and plots share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dif
from dif.screening.effects import BINARY_LIMITS, ORDINAL_LIMITS
from raschdif.document import Marked, Text
from raschdif.exhibits.dif.families import ShownFamily
from raschdif.exhibits.kit.wording import Labels, P, about, in_words, label, level, level_label, named

ANCHOR_RULES = {
    "majority": "as the majority of items whose group differences were most alike, and any that agreed with them",
    "purification": "by iterative purification",
    "lasso": "along a lasso path",
    "given": "in advance",
}
AT_MOST = "“At most” is the largest size of DIF in easiness that the item's 95% intervals allow."


@dataclass(frozen=True, eq=False)
class ShownScreen:
    screen: dif.Screen
    subject: str
    """The scale or sample."""
    labels: Labels
    name_group: bool = False
    """Whether the names of its tables and figures have the grouping in them."""

    @property
    def grouping(self) -> str:
        return " and ".join(label(column, self.labels) for column in self.screen.by)

    @property
    def by(self) -> str:
        return self.grouping + held_fixed(self.screen.given, self.labels)

    @property
    def reference(self) -> str:
        return self.group(self.screen.reference)

    @property
    def family(self) -> ShownFamily:
        return ShownFamily(self.screen.model, self.screen.guessing, self.screen.slopes == "equal")

    @property
    def many_groups(self) -> bool:
        return len(self.screen.groups) > 2

    def name(self, stem: str) -> str:
        return named(" ".join([stem, self.screen.group, *self.screen.given]) if self.name_group else stem, self.subject)

    def title(self, what: str) -> Text:
        return about(f"{what} by {self.by}", self.subject)

    def group(self, group: object) -> str:
        return level_label(self.grouping, str(group), None)

    def item(self, item: Any, suffix: str = "") -> Marked:
        return Marked(label(item, self.labels) + suffix, "*" if self.screen.items["flagged"][item] else "")

    def focal(self, several: str) -> str:
        """The one group that is compared with the reference, or these words for several."""
        others = [self.group(group) for group in self.screen.groups.index if group != self.screen.reference]
        return several if self.many_groups else f"“{others[0]}”"

    def effect_note(self, *, of_steps: bool = False) -> str:
        note = (
            f"DIF is easiness in logits, for {self.focal('each group')} against “{self.reference}”: a positive value "
            "means a higher answer at the same trait."
        )
        if len(self.screen.steps) and not of_steps:
            note += " It is the mean over the steps that both groups have."
        return " ".join([note, *self.family.notes()])


def held_fixed(given: Sequence[str], labels: Labels) -> str:
    """What follows the name of a grouping."""
    return f", given {in_words((label(column, labels) for column in given), len(given))}" if given else ""


def flag_note(screen: dif.Screen | dif.TrendScreen) -> Text:
    opening = "* Flagged: the item's" if screen.flagged else "No item is flagged: no"
    return f"{opening} test has " + P + f" ≤ {level(screen.alpha)} after Holm's correction."


def size_note(screen: dif.Screen | dif.TrendScreen) -> str:
    binary = "moderate from {} logits and large from {}".format(*BINARY_LIMITS)
    note = (
        "DIF is moderate if it moves an item's mean score by {} of its standard deviation (the score gap), and "
        "large from {}."
    ).format(*ORDINAL_LIMITS)
    if len(screen.binary_items) == len(screen.items):
        note = f"DIF is {binary}."
    elif screen.binary_items:
        note += f" In an item with two answers it is {binary}."
    return f"{note} It matters if the item is flagged and the DIF is not negligible."
