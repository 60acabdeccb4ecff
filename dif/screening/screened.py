"""What the results of every screen have in common."""

from dataclasses import dataclass, field

import pandas as pd

from dif.design.families import Chances
from dif.screening.joint import JointDif
from rasch.common.errors import counted
from rasch.common.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class ScreenedItems(Result):
    """`dif.Screen` explains the fields."""

    verdict: str
    reason: str
    items: pd.DataFrame
    camps: tuple[tuple[str, ...], ...]
    anchors: tuple[str, ...]
    binary_items: tuple[str, ...]
    styles_corrected: bool
    opposed: tuple[str, ...]
    given: tuple[str, ...]
    n_persons: int
    weighted: bool
    method: str
    alpha: float
    tolerance: float
    model: str
    guessing: Chances
    slopes: str
    notes: tuple[str, ...]
    _joint: JointDif | None = field(repr=False)

    @property
    def flagged(self) -> tuple[str, ...]:
        """The items whose DIF chance does not explain, however small it is."""
        return tuple(self.items.index[self.items["flagged"]])

    @property
    def matters(self) -> tuple[str, ...]:
        """The items that are flagged and not negligible."""
        return tuple(self.items.index[self.items["matters"]])

    def _findings(self) -> str:
        """The end of the headline."""
        return (
            f"({counted(self.n_persons, 'person')})\nVerdict: {self.verdict}. {self.reason}\n"
            f"Of {counted(len(self.items), 'item')}, DIF matters in {len(self.matters)} and is flagged in "
            f"{len(self.flagged)} at Holm's {self.alpha:.3g} level."
        )
