"""The gaps that plain scores imply: what a reader would get who added up the answers, and allowed for nothing."""

from dataclasses import replace

import numpy as np

from dif.screening.marginal.answers import PooledCurves, Tallies
from rasch.common.arrays import Floats
from rasch.common.curves import moments

_STEPS = 12  # Newton's, of at most one standard deviation each


def plain_origins(tallies: Tallies, curves: PooledCurves, means: Floats) -> Floats:
    """The mean trait at which a group with no DIF, who were asked what everybody was, would get its mean score.

    A plain score is the sum over the items that the group was asked, with a person's mean for any that they skipped.
    `curves` hold at the groups' `means`.
    """
    weights = tallies.totals.sum(axis=0)
    mix = weights.sum(axis=0) / weights.sum()
    observed = tallies.mean_answers * tallies.lengths / np.average(tallies.lengths, weights=weights.sum(axis=1))
    moves = np.zeros(len(means))
    for _ in range(_STEPS):
        moved = replace(curves, traits=curves.traits + moves)
        rates = np.maximum(moved.rates @ (mix * curves.slopes), 1e-12)
        step = np.clip((observed - moments(moved.by_group)[0] @ mix) / rates, -1, 1)
        moves += step
        if np.abs(step).max() < 1e-4:
            break
    return means + moves
