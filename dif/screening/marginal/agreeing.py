"""How a readiness to agree moves each item's easiness."""

from dataclasses import replace

import numpy as np

from dif.screening.evidence import GroupValues
from dif.screening.marginal.links import Origins
from rasch.common.arrays import Flags


def with_even_agreeing(table: GroupValues, opposed: Flags) -> GroupValues:
    """The values, adjusted so that agreeing only raises one wording's origin and lowers the other's by as much.

    An item may be steep because it has little noise, which magnifies agreeing too, or because it is close to the trait,
    which does not. So agreeing is taken to go with the root of the slope, where an origin goes with the slope itself.
    """
    if not opposed.any():
        return table
    sides, effects = (~opposed, opposed), np.copysign(np.sqrt(np.abs(table.slopes)), table.slopes)
    pull = table.weights.sum(axis=0) * table.slopes
    as_origin = np.mean([pull[side] @ effects[side] / (pull[side] @ table.slopes[side]) for side in sides])
    worded, other = (Origins(table, table.weights * side).origins for side in sides)
    uneven = np.where(opposed, -1, 1) * (effects / as_origin - table.slopes)
    return replace(table, values=table.values - np.outer((worded - other) / 2, uneven))
