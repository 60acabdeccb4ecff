"""A few whole rows of a DataFrame, by which another result can tell whether it came from the same persons."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Ints

_ROWS = 100  # evenly spaced, so that any shift of more than 1% of the rows meets one


@dataclass(frozen=True, eq=False)
class Witness:
    rows: Ints
    values: pd.DataFrame

    @classmethod
    def of(cls, data: pd.DataFrame) -> "Witness":
        rows = np.linspace(0, len(data) - 1, min(len(data), _ROWS)).astype(np.intp)
        return cls(rows, data.take(rows))

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """It holds columns that the user never named, so a saved result goes without it."""
        return type(None), ()
