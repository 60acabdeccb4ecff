"""A standard normal variable on an even grid, two of them with any correlation up to 1, and a trait bent from one."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from rasch.common.arrays import Floats

# The segments hold from 5% of the persons, at the ends, to 31% in the middle, so that each steepness has some to go by.
_KNOTS = np.array([-np.inf, -1.6, -1.0, -0.4, 0.4, 1.0, 1.6, np.inf])
_MIDDLE = 3  # the segment whose steepness is 1, which fixes the unit of the trait
N_BENDS = len(_KNOTS) - 2
BEND_CHANGES = np.delete(np.diff(np.eye(N_BENDS + 1), axis=0), _MIDDLE, axis=1)
"""From the log steepnesses to their changes from one segment to the next."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The standardised count of heads among some coins, which is nearly normal."""

    points: Floats
    weights: Floats
    _polynomials: Floats
    """Those that are orthonormal under the weights (Krawtchouk's), times the weights. By point and degree."""

    def bent(self, log_steepness: Floats) -> tuple[Floats, Floats]:
        """By point: a trait that rises along straight segments, and how it moves with each log steepness."""
        starts, ends = _KNOTS[:-1], _KNOTS[1:]
        lengths = np.clip(self.points[:, None], starts, ends) - np.clip(0, starts, ends)  # from 0 to the point
        stretched = lengths * np.exp(np.insert(log_steepness, _MIDDLE, 0))
        return stretched.sum(axis=1), np.delete(stretched, _MIDDLE, axis=1)

    def joint(self, correlation: float) -> tuple[Floats, Floats]:
        """The joint weights of two counts whose coins correlate in pairs, and their derivative in the correlation.

        The weight of (a, b) is w(a) w(b) sum_k correlation^k q_k(a) q_k(b), over the polynomials q. Unlike a normal
        density on a grid, this keeps its margins and its correlation exactly, even as that nears 1.
        """
        degree, basis = np.arange(len(self.points)), self._polynomials
        weights = (basis * correlation**degree) @ basis.T
        derivative = (basis * (degree * correlation ** np.maximum(degree - 1, 0))) @ basis.T
        rounding = 1e-13 * np.sqrt(np.outer(self.weights, self.weights))
        return np.maximum(weights, rounding), np.where(weights > rounding, derivative, 0)


def grid_for(highest_score: float) -> Grid:
    """A longer scale places each person more exactly, and needs closer points."""
    return _grid(24 if highest_score <= 60 else 48)


@cache
def _grid(n_coins: int) -> Grid:
    heads = np.arange(n_coins + 1)
    weights = np.array([math.comb(n_coins, count) / 2**n_coins for count in range(n_coins + 1)])
    # The eigenvectors of the polynomials' recurrence hold their values at the points, times the roots of the weights.
    recurrence = np.sqrt(heads[1:] * heads[:0:-1] / n_coins)
    points, vectors = np.linalg.eigh(np.diag(recurrence, 1) + np.diag(recurrence, -1))
    return Grid(points, weights, vectors.T * np.sign(vectors[0])[:, None] * np.sqrt(weights)[:, None])
