"""The modes of many one-dimensional posteriors at once."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from rasch.common.arrays import Floats

T = TypeVar("T")


def find_modes(
    climb: Callable[[Floats], tuple[Floats, Floats, T]], start: Floats, tolerance: float
) -> tuple[Floats, T]:
    """Maximise many log-concave posteriors at once, to a tolerance in posterior standard deviations.

    `climb` gives the slopes, the curvatures and a by-product. A standard normal prior makes every curvature at least 1,
    so a mode lies between x and x + slope. Bisection in that bracket takes over where Newton's method would cycle.
    """
    x, last_step = start, np.full_like(start, np.inf)
    low, high = -last_step, last_step
    for iteration in range(200):
        slope, curvature, by_product = climb(x)
        step = slope / curvature
        unsettled = step * slope > tolerance**2
        if not unsettled.any():
            break
        if iteration >= 3:
            low, high = np.maximum(low, x + np.minimum(slope, 0)), np.minimum(high, x + np.maximum(slope, 0))
            lost = (x + step < low) | (x + step > high) | (np.abs(step) > last_step / 2)
            step = np.where(lost & unsettled, (low + high) / 2 - x, step)
            last_step = np.abs(step)
        x = x + step
    return x, by_product
