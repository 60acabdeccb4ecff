"""Lee's (2009) bounds on the effect for the persons who would have an outcome in either arm.

In each cell, one arm has more outcomes than the other. Its surplus is taken from the top, or from the bottom. With t
the value at which the trimming stops and S the indicator of having an outcome, the trimmed mean is t plus the mean of
S (y - t) on the side that stays, over the other arm's share with an outcome. So each bound is an effect on a made-up
outcome, and has that effect's standard error: t is at a turning point, and its own error does not count.
"""

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints, members
from raschdif.heterogeneity.data.assignment import Assignment
from raschdif.heterogeneity.regression.comparisons import effect
from raschdif.heterogeneity.regression.robust import NOT_ESTIMABLE, RobustEstimate
from raschdif.privacy import smallest_group


def bounds(y: Floats, assignment: Assignment, cell: Ints) -> tuple[RobustEstimate, RobustEstimate]:
    """The least and the greatest effect in the rows whose cell is not -1. `y` is NaN where it was lost."""
    lowest = _upper_bound(-y, assignment, cell)
    return lowest._replace(estimate=-lowest.estimate), _upper_bound(y, assignment, cell)


def _upper_bound(y: Floats, assignment: Assignment, cell: Ints) -> RobustEstimate:
    weight, treated, measured = assignment.balancing_weight, assignment.treated, ~np.isnan(y)
    excess, always = np.zeros((2, len(y)))
    for rows in members(cell, int(cell.max()) + 1):
        arms = rows[~treated[rows]], rows[treated[rows]]
        if not all(measured[arm].any() for arm in arms):
            continue
        shares = [np.average(measured[arm], weights=weight[arm]) for arm in arms]
        fuller = int(shares[1] > shares[0])
        trimmed, whole = (arm[measured[arm]] for arm in (arms[fuller], arms[1 - fuller]))
        # The treated lose their lowest outcomes, or the controls their highest.
        sign = 1 if fuller else -1
        order = trimmed[np.argsort(sign * y[trimmed])]
        n_trimmed = np.searchsorted(weight[order].cumsum() / weight[order].sum(), 1 - min(shares) / max(shares))
        # Stopping elsewhere only widens a bound, and keeps it from giving away the most extreme outcomes at either end.
        margin = min(smallest_group() - 1, (len(order) - 1) // 2)
        stop = y[order[np.clip(n_trimmed, margin, len(order) - 1 - margin)]]
        excess[trimmed], excess[whole] = sign * np.maximum(sign * (y[trimmed] - stop), 0), y[whole] - stop
        always[whole] = 2 * treated[whole] - 1
    rows = np.flatnonzero(cell >= 0)
    total, share = (_difference(values[rows], weight[rows], treated[rows]) for values in (excess, always))
    if not share > 0:
        return NOT_ESTIMABLE
    error = effect(excess - total / share * always, assignment, rows)
    return RobustEstimate(total / share, error.se / share, error.df)


def _difference(values: Floats, weight: Floats, treated: Flags) -> float:
    if treated.all() or not treated.any():
        return np.nan
    return float(np.diff(np.bincount(treated, weight * values) / np.bincount(treated, weight))[0])
