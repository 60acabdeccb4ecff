"""Whether the arms differ, in things that the treatment cannot have changed, by more than the assignment would give."""

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints
from rasch.common.sampling import sum_rows
from rasch.common.significance import holm
from raschdif.heterogeneity.data.assignment import Assignment, likeness
from raschdif.heterogeneity.data.covariates import Covariate, shown_mean
from raschdif.heterogeneity.data.trial import Enrolment


def balance_table(enrolment: Enrolment) -> pd.DataFrame:
    """By covariate and level, under the stated design: control, treated, difference (in SDs), p_value and p_holm."""
    design, rows = enrolment.stated, {}
    p_values = np.array([imbalance(_tested_columns(covariate), design) for covariate in enrolment.covariates])
    for covariate, p_value, p_holm in zip(enrolment.covariates, p_values, holm(p_values), strict=True):
        for level, values in covariate.descriptors():
            means = [shown_mean(values[arm], design.balancing_weight[arm]) for arm in (~design.treated, design.treated)]
            spread = pd.Series(values).std()
            rows[covariate.name, level] = [*means, (means[1] - means[0]) / spread if spread else 0.0, p_value, p_holm]
    index = pd.MultiIndex.from_tuples(list(rows), names=["covariate", "level"])
    return pd.DataFrame(list(rows.values()), index, ["control", "treated", "difference", "p_value", "p_holm"], float)


def _tested_columns(covariate: Covariate) -> Floats:
    """A category's levels; or a number's ranks, and whether it is missing."""
    if covariate.levels is not None:
        return indicators(covariate.groups()[1])
    return np.column_stack([pd.Series(covariate.x).rank(pct=True).fillna(0.5), np.isnan(covariate.x)])


def indicators(group: Ints) -> Floats:
    return np.asarray(np.eye(group.max() + 1)[group])


def imbalance(columns: Floats, assignment: Assignment, *, beside_their_sum: bool = False) -> float:
    """The p-value of the arms' differences in some columns, from their covariance over assignments.

    This is Hansen and Bowers's (2008) statistic. Its chi-square is scaled to the variance that the assignment gives it,
    which is far from the usual one where an arm is small and a column is rarely anything but 0.
    """
    from scipy.special import chdtrc

    treated, cluster = assignment.treated, assignment.cluster
    chance = np.full(len(treated), treated.mean()) if assignment.chance is None else assignment.chance
    variance, size = chance * (1 - chance), np.linalg.norm(columns)
    block = np.zeros_like(cluster) if assignment.block is None else assignment.block
    columns = (
        columns - (sum_rows(columns, block, block.max() + 1, variance) / np.bincount(block, variance)[:, None])[block]
    )
    # A block's share is fixed, so measuring from its mean hides one unit's worth of its variance.
    alike = likeness(treated - chance, cluster)
    units_in_block = np.bincount(block, 1 / (1 + alike * (np.bincount(cluster)[cluster] - 1)))
    scaled = columns * np.sqrt(variance / (1 - 1 / np.maximum(units_in_block, 2))[block])[:, None]
    # The units of assignment are persons, and clusters as far as their persons share an arm.
    units = np.vstack([np.sqrt(1 - alike) * scaled, np.sqrt(alike) * sum_rows(scaled, cluster, cluster.max() + 1)])
    kurtosis = 1 / np.append(variance, np.bincount(cluster, variance) / np.bincount(cluster)) - 6
    differences = (treated - chance) @ columns
    if beside_their_sum and (total := units.sum(axis=1)).any():
        shares = total @ units / (total @ total)
        units, differences = units - np.outer(total, shares), differences - differences.sum() * shares
    values, axes = np.linalg.eigh(units.T @ units)
    real = values > 1e-12 * size**2
    if not real.any():
        return np.nan
    whitening, df = axes[:, real] / np.sqrt(values[real]), int(real.sum())
    leverages = np.square(units @ whitening).sum(axis=1)
    stretch = 1 + max(float(kurtosis @ leverages**2), 0.0) / (2 * df)
    return float(chdtrc(df / stretch, np.square(differences @ whitening).sum() / stretch))
