"""Splitting an experiment into a half to explore and a half to confirm."""

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags
from rasch.common.columns import categories, require_columns
from rasch.common.errors import DataError, counted
from rasch.common.replications import generator
from rasch.common.spelling import folded
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.data.assignment import Assignment
from raschdif.heterogeneity.data.levels import described
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.options import SplitOptions

WHERE = (" in the first half", " in the second half")


def first_halves(data: pd.DataFrame, trial: Trial, options: SplitOptions, seed: int) -> list[Flags]:
    """For each split, the rows to explore."""
    if options.split is None:
        firsts = [random_half(trial.stated, seed, number) for number in range(options.splits)]
    else:
        firsts = [_given_half(data, options.split, options.explore, trial)]
    for first in firsts:
        _require_halves(trial, first)
    return firsts


def random_half(assignment: Assignment, seed: int, number: int = 0) -> Flags:
    """The rows to explore in one of the splits. Like units are paired off, and a coin parts each pair.

    Only the design is looked at. Without clusters, each arm of each block is halved to within one row. A block that is
    too small for both halves to have both its arms is one unit, and stays whole.
    """
    rng = generator(seed, 0, number)  # apart from the chains' streams, which have one number each
    units = assignment.units
    size = np.bincount(units.unit)
    stratum = np.where(units.share > 0, units.stratum + 1, 0)
    share_treated = np.bincount(units.unit, assignment.treated) / size
    order = np.lexsort((rng.random(len(size)), size, share_treated, stratum))
    # A stratum of odd size has a unit left over. Those go to the end, to be paired with each other.
    counts = np.bincount(stratum)
    odd_ends = (np.cumsum(counts) - 1)[counts % 2 == 1]
    left_over = order[odd_ends]
    order = np.append(np.delete(order, odd_ends), left_over[np.argsort(share_treated[left_over], kind="stable")])
    coins = rng.random((len(size) + 1) // 2) < 0.5
    first = np.empty(len(size), dtype=bool)
    first[order] = np.column_stack([coins, ~coins]).ravel()[: len(size)]
    return first[units.unit]


def _given_half(data: pd.DataFrame, split: str, explore: object, trial: Trial) -> Flags:
    """The rows to explore, from the user's own column."""
    require_columns(data, [split])
    halves = categories(data, split)
    codes = halves.codes[trial.rows]
    if len(halves.levels) != 2:
        raise DataError(f"The split column {split!r} must have two values, but has: {described(halves)}. Recode it.")
    if n_blank := int((codes < 0).sum()):
        raise DataError(f"The split column {split!r} is blank in {counted(n_blank, 'row')}. Fill or drop them.")
    names = [folded(level) for level in halves.levels]
    if explore is None and "explore" not in names:
        raise DataError(
            f"It is not clear which value of {split!r} marks the half to explore: {described(halves)}. "
            f"Name it, as in explore={halves.values[0]!r}."
        )
    first: Flags = codes == (names.index("explore") if explore is None else halves.find(explore, split))
    cluster = trial.stated.cluster
    if n_parted := len(np.intersect1d(cluster[first], cluster[~first])):
        raise DataError(
            f"The split column {split!r} puts {counted(n_parted, 'cluster')} in both halves, which would not be "
            "independent. Keep each cluster in one half, or leave out `split`."
        )
    return first


def _require_halves(trial: Trial, first: Flags) -> None:
    """Refuse a half with too little in an arm, or a constant outcome."""
    cluster, unit = trial.stated.cluster, "row" if trial.columns.cluster is None else "cluster"
    for where, half in zip(WHERE, (first, ~first), strict=True):
        for arm, name in enumerate(trial.arms):
            if (size := len(np.unique(cluster[half & (trial.treated == arm)]))) < limits.MIN_ARM:
                raise DataError(
                    f"Arm {name!r} of {trial.treatment!r} has {counted(size, unit)}{where}, and a split sample "
                    f"needs {limits.MIN_ARM} or more in each arm of each half. Check the split, or use `fit` or "
                    "`averages`. In a study file, those are confirm = false and bart = false."
                )
        trial.select(half).require_contrast(where)
