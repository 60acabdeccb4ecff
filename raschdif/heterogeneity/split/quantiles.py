"""The held-out persons, grouped by the effect that the first half predicts for them (Chernozhukov et al. 2018)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints, members
from raschdif.heterogeneity.data.covariates import shown_mean
from raschdif.heterogeneity.regression.comparisons import GroupEffects, effect
from raschdif.heterogeneity.regression.linear import less_prediction
from raschdif.heterogeneity.regression.robust import NOT_ESTIMABLE, RobustEstimate
from raschdif.heterogeneity.split.held_out import HeldOut
from raschdif.privacy import is_small


class QuantileGroups(NamedTuple):
    """Groups are numbered from 1, which has the lowest predicted effect."""

    sizes: pd.DataFrame
    """By group: n, and the mean `predicted` effect."""
    effects: dict[int, RobustEstimate]
    gap: RobustEstimate
    """The effect in the last group less that in the first."""
    composition: pd.DataFrame
    """By covariate and level, a column for each group."""


def quantile_groups(second: HeldOut, n_groups: int) -> QuantileGroups:
    trial, assignment = second.trial, second.trial.assignment
    group = _quantile(second.predicted_effect, assignment.weight, n_groups)
    groups = {k + 1: rows for k, rows in enumerate(members(group, n_groups)) if not is_small(len(rows))}
    y = less_prediction(trial.y, second.expected(0.5), assignment)
    effects = {number: effect(y, assignment, rows) for number, rows in groups.items()}
    gap = NOT_ESTIMABLE
    if len(groups) > 1:
        ends = [effects[max(groups)], effects[min(groups)]]
        if not np.isnan([end.se for end in ends]).any():
            gap = GroupEffects(ends, assignment).contrast(0, 1)
    index = pd.Index(list(groups), name="quantile")
    predicted = [np.average(second.predicted_effect[rows], weights=assignment.weight[rows]) for rows in groups.values()]
    sizes = pd.DataFrame({"n": [len(rows) for rows in groups.values()], "predicted": predicted}, index=index)
    described = {
        (covariate.name, level): [shown_mean(values[rows], assignment.weight[rows]) for rows in groups.values()]
        for covariate in trial.covariates
        for level, values in covariate.descriptors()
    }
    rows = pd.MultiIndex.from_tuples(list(described), names=["covariate", "level"])
    effects = {number: found.with_error(trial.scale_error) for number, found in effects.items()}
    return QuantileGroups(sizes, effects, gap, pd.DataFrame(list(described.values()), index=rows, columns=index))


def _quantile(values: Floats, weight: Floats, n_groups: int) -> Ints:
    """Groups of about equal weight, from 0. Equal values stay together, so a group may be empty."""
    position = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(position, weight)
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    group: Ints = np.minimum(middle * n_groups, n_groups - 1).astype(np.int64)[position]
    return group
