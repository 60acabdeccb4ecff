"""What the results of every screen say of their items."""

import pandas as pd

from rasch.common.errors import counted
from rasch.common.results import Result


class ScreenedItems(Result):
    items: pd.DataFrame
    alpha: float

    @property
    def flagged(self) -> tuple[str, ...]:
        """The items whose DIF chance does not explain, however small it is."""
        return tuple(self.items.index[self.items["flagged"]])

    @property
    def matters(self) -> tuple[str, ...]:
        """The items that are flagged and not negligible."""
        return tuple(self.items.index[self.items["matters"]])

    def _on_items(self) -> str:
        return (
            f"Of {counted(len(self.items), 'item')}, DIF matters in {len(self.matters)} and is flagged in "
            f"{len(self.flagged)} at Holm's {self.alpha:.3g} level."
        )
