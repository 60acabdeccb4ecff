"""How far the fixed items have moved from their given values."""

import numpy as np
import pandas as pd

from rasch.cml.existence import calibrate
from rasch.cml.fixed import FixedValues
from rasch.cml.sample import Calibration
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import DataError
from rasch.common.sampling import Sampling
from rasch.common.significance import holm

LARGE_DRIFT = 0.3
"""Logits. An item counts as drifted if it has moved this far, and significantly so. It is the customary limit for
an anchor in Rasch equating, which Miller, Rotou and Twing (2004) examine."""
_ALPHA = 0.05


def drift(fitted: Calibration, fixed: FixedValues) -> pd.DataFrame:
    """Estimate all the items freely, and compare each fixed item's move with that of the fixed items that held still.

    An item is never compared with itself. One that has drifted is taken out of the others' comparison, the worst
    first, for as long as most of the items stay in.
    """
    sample, items = fitted.sample, np.unique(fixed.item)
    moves, covariance = _moves(fitted, items)
    known = np.isfinite(moves)
    steady = known.copy()
    while True:
        table = _against(steady, moves, covariance, sample.sampling)
        suspects = steady & table["drifted"].to_numpy()
        if not suspects.any() or 2 * (steady.sum() - 1) <= known.sum():
            break
        steady[np.where(suspects, table["drift"].abs(), 0).argmax()] = False
    given = np.array([fixed.value[fixed.item == item].mean() for item in items])
    table.insert(0, "fixed", given)
    table.insert(1, "estimate", given + table["drift"])
    return table.set_axis(pd.Index(sample.items, name="item")[items])


def _moves(fitted: Calibration, items: Ints) -> tuple[Floats, Floats]:
    """Each item's free difficulty less its fixed one, up to a shift of all; and the covariance of these."""
    moves, covariance = np.full(len(items), np.nan), np.zeros((len(items), len(items)))
    try:
        free = calibrate(fitted.sample)
    except DataError:  # only the fixed values hold the scale together
        return moves, covariance
    held, support = fitted.solution.support, free.solution.support
    # The difficulty is taken over the categories that the free fit places, in both fits alike.
    placed = support.estimated[items]
    spans = items[placed], support.lowest[items[placed]], support.highest[items[placed]]
    rows = support.slopes(*spans)
    moves[placed] = rows @ free.solution.parameters - held.slopes(*spans) @ fitted.solution.parameters
    covariance[np.ix_(placed, placed)] = rows @ free.covariance @ rows.T
    return moves, covariance


def _against(steady: Flags, moves: Floats, covariance: Floats, sampling: Sampling) -> pd.DataFrame:
    """Each item's move less the mean move of the other steady items, with its test."""
    others = steady & ~np.eye(len(steady), dtype=bool)
    contrasts = np.eye(len(steady)) - others / np.maximum(others.sum(axis=1, keepdims=True), 1)
    comparable = np.isfinite(moves) & others.any(axis=1)
    difference = np.where(comparable, contrasts @ np.nan_to_num(moves), np.nan)
    se = np.sqrt(np.where(comparable, ((contrasts @ covariance) * contrasts).sum(axis=1), np.nan))
    p_value = sampling.p_values(difference / se)
    p_holm, margin = holm(p_value), sampling.critical_value() * se
    columns = {
        "drift": difference,
        "se": se,
        "lower": difference - margin,
        "upper": difference + margin,
        "p_value": p_value,
        "p_holm": p_holm,
        "drifted": (p_holm < _ALPHA) & (np.abs(difference) >= LARGE_DRIFT),
    }
    return pd.DataFrame(columns)
