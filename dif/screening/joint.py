"""All the items' DIF with its joint covariance, which a screen keeps for `dif.explain`."""

from dataclasses import dataclass

import numpy as np

from dif.screening.marginal.links import Origins
from dif.screening.sources import Sources
from rasch.common.arrays import Flags, Floats

MAX_JOINT_VALUES = 600
"""Groups times items. Their covariance then takes 3 MB, and a larger screen does not keep it."""


@dataclass(frozen=True, eq=False)
class JointDif:
    """Each group's easiness of each item, linked by all the items alike. No anchor or reference has a part in it."""

    values: Floats
    """(group, item), NaN where there is none. An infinite value has the stand-in that the screen's tests use."""
    covariance: Floats
    """(row, item, group, item), where the rows are the groups and then the slopes. It leaves out the origins' error."""
    slopes: Floats
    opposed: Flags
    """All false unless a readiness to agree was taken out, which gives each wording an origin of its own."""
    design_df: float

    @classmethod
    def of(cls, sources: Sources) -> "JointDif | None":
        if sources.readings is None or (table := sources.readings.easiness.table).values.size > MAX_JOINT_VALUES:
            return None
        link, (n_groups, n_items) = Origins(table, table.weights), table.values.shape
        # An error in a slope acts as one of -origin times it in the values.
        loadings = np.kron(np.vstack([np.eye(n_groups), -link.origins]), np.eye(n_items))
        covariance = table.times_covariance(loadings.reshape(n_groups + 1, n_items, -1))
        covariance = covariance.reshape(n_groups + 1, n_items, n_groups, n_items)
        covariance[:-1] -= np.multiply.outer(link.origins, covariance[-1])
        sampling, values = sources.grouping.sample.sampling, np.where(table.weights > 0, link.aligned, np.nan)
        return cls(
            values, covariance, table.slopes, sources.items.opposed, sampling.df if sampling.design_based else np.inf
        )
