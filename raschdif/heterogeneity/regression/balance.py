"""Whether the arms differ, in things that the treatment cannot have changed, by more than the assignment would give."""

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from rasch.common.sampling import sum_rows
from rasch.common.significance import holm
from raschdif.heterogeneity.data.assignment import Assignment, likeness, row_worths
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
        group = covariate.groups()[1]
        return np.asarray(np.eye(group.max() + 1)[group])
    return np.column_stack([pd.Series(covariate.x).rank(pct=True).fillna(0.5), np.isnan(covariate.x)])


def imbalance(columns: Floats, assignment: Assignment) -> float:
    """The p-value of the arms' differences in some columns, from their covariance over assignments.

    This is Hansen and Bowers's (2008) statistic. Its chi-square is scaled to the variance that the assignment gives it,
    which is far from the usual one where an arm is small and a column is rarely anything but 0. The columns
    may fill much of the memory, so they are overwritten.
    """
    from scipy.special import chdtrc

    treated, cluster, chance = assignment.treated, assignment.cluster, assignment.chances
    variance, size = chance * (1 - chance), np.linalg.norm(columns)
    block = np.zeros_like(cluster) if assignment.block is None else assignment.block
    columns -= (sum_rows(columns, block, block.max() + 1, variance) / np.bincount(block, variance)[:, None])[block]
    differences = (treated - chance) @ columns
    # A block's share is fixed, so measuring from its mean hides one unit's worth of its variance.
    alike = likeness(treated - chance, cluster)
    units_in_block = np.bincount(block, row_worths(cluster, alike))
    columns *= np.sqrt(variance / (1 - 1 / np.maximum(units_in_block, 2))[block])[:, None]
    units, kurtosis = columns, 1 / variance - 6
    if alike:  # the units of assignment are persons, and clusters as far as their persons share an arm
        totals = sum_rows(columns, cluster, cluster.max() + 1)
        units = np.vstack([np.sqrt(1 - alike) * columns, np.sqrt(alike) * totals])
        kurtosis = np.append(kurtosis, np.bincount(cluster) / np.bincount(cluster, variance) - 6)
    values, axes = np.linalg.eigh(units.T @ units)
    real = values > 1e-12 * size**2
    if not real.any():
        return np.nan
    whitening, df = axes[:, real] / np.sqrt(values[real]), int(real.sum())
    white = units @ whitening
    leverages = np.einsum("ij,ij->i", white, white)
    stretch = 1 + max(float(kurtosis @ leverages**2), 0.0) / (2 * df)
    return float(chdtrc(df / stretch, np.square(differences @ whitening).sum() / stretch))
