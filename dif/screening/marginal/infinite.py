"""Finite values that stand in for an infinite easiness, so that its item is still tested.

A stand-in is one Newton step from no DIF, which makes its Wald test the score test of the group's mean answer.
"""

from dataclasses import dataclass

import numpy as np

from dif.screening.marginal.answers import PooledCurves, Tallies
from dif.screening.marginal.links import centred
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.curves import moments


@dataclass(frozen=True, eq=False)
class StandIns:
    """By group and item."""

    needed: Flags
    shifts: Floats
    """From the mean of the item's finite values."""
    variances: Floats
    """Of the shifts, for a simple random sample."""
    infinities: Floats

    @classmethod
    def of(cls, tallies: Tallies, curves: PooledCurves, highest: Ints) -> "StandIns":
        finite, sizes = tallies.finite, tallies.sizes
        varies = np.count_nonzero(tallies.totals.sum(axis=1), axis=0) > 1
        needed = (sizes > 0) & ~finite & finite.any(axis=1, keepdims=True) & varies
        expected, weights = moments(curves.by_group)[0], sizes * curves.information + 1e-100
        shifts = centred((tallies.means - expected) / curves.rates, weights * finite)
        variances = 1 / weights + finite.any(axis=0) / ((weights * finite).sum(axis=0) + 1e-100)
        # A score test is too ready to reject where few answers are expected, so the counts' deviance is its ceiling.
        counts = np.array([tallies.means, expected, np.broadcast_to(highest, sizes.shape)]) * sizes
        deviance = _deviance(*counts) + _deviance(*(counts * finite).sum(axis=1))
        variances = np.maximum(variances, shifts**2 / np.maximum(deviance, 1e-9))
        compared_with = np.where(finite.any(axis=0), finite, needed) * sizes
        sides = np.where(tallies.left_out, -1, centred(tallies.means, compared_with))
        return cls(needed, shifts, variances, np.copysign(np.inf, sides))


def _deviance(observed: Floats, expected: Floats, most: Floats) -> Floats:
    """Of a binomial count."""
    from scipy.special import rel_entr

    parts = np.maximum([observed, most - observed], 0), np.maximum([expected, most - expected], 1e-100)
    deviance: Floats = 2 * rel_entr(*parts).sum(axis=0)
    return deviance
