"""What a screen keeps so that its gaps can be set beside those of another scale."""

from dataclasses import dataclass

import pandas as pd

from dif.fitting.solution import Solution
from rasch.common.arrays import Floats
from rasch.common.witness import Witness


@dataclass(frozen=True, eq=False)
class Basis:
    data: pd.DataFrame
    """The columns that the user named, in all the rows."""
    witness: Witness | None
    solution: Solution | None
    derivatives: Floats | None
    """(parameter, group): of the groups' means in that fit. None where the groups have no means."""
