"""The correlation of two traits, with each scale's parameters taken as known.

If the traits' normal scores are bivariate normal, Mehler's formula makes a person's likelihood, over what it is for
independent traits, the series S = sum of rho^m a[m] b[m]. The same series in the traits' own terms c is their
covariance. S[j, k] is the series with a differentiated j times and b k times. It is the derivative of S in the joint
cumulant of that order, and S[1, 1] is that in rho.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dif.scales.traits import Traits
from rasch.common.arrays import Floats, Ints

Order = tuple[int, int]
_ITSELF, _RHO = (0, 0), (1, 1)
# Skewed traits seldom have jointly normal scores. These cumulants get one scoring step, and so does a rho that changes
# with the traits' spreads, which the last entry stands for.
_ORDERS = (_RHO, (1, 2), (2, 1), (2, 2), _RHO)
_DEPARTURE_SD = 0.2  # of the prior that steadies that step; the sum of two gamma traits of skewness 1.2 needs 0.1
# The share of persons taken to answer the two scales independently, so that no one person can have a likelihood of 0.
_STRAY = 1e-4
_NEGLIGIBLE_POWER = 1e-9
_TOLERANCE, _MOST_STEPS = 1e-6, 60
_ROWS_AT_A_TIME = 4_096


@dataclass(frozen=True, eq=False)
class Pair:
    """Some persons who are in two scales."""

    traits: tuple[Traits, Traits]
    cells: tuple[Ints, Ints]
    weights: Floats
    """These sum to the number of persons."""

    def pieces(self, rows: Ints | None = None) -> Iterator[tuple[Ints, Traits, Traits]]:
        rows = np.arange(len(self.weights)) if rows is None else rows
        for piece in np.split(rows, range(_ROWS_AT_A_TIME, len(rows), _ROWS_AT_A_TIME)):
            yield piece, self.traits[0][self.cells[0][piece]], self.traits[1][self.cells[1][piece]]

    def scores(self, rho: float, orders: Sequence[Order]) -> Floats:
        """(order, person): S[j, k] / S."""
        return np.hstack([_scores(a.posterior, b.posterior, rho, orders)[1] for _, a, b in self.pieces()])


def _factors(rho: float, order: Order, n_terms: int) -> Floats:
    """What multiplies a[m + j] b[m + k] in S[j, k], for as many m as count."""
    needed = np.log(_NEGLIGIBLE_POWER) / np.log(np.clip(abs(rho), 0.01, 0.999))
    m = np.arange(min(n_terms - max(order), int(needed) + 1), dtype=np.float64)
    factors: Floats = rho**m * np.sqrt(
        np.prod([np.ones(len(m)), *(m + 1 + i for j in order for i in range(j))], axis=0)
    )
    return factors


def _series(a: Floats, b: Floats, rho: float, order: Order) -> Floats:
    factors, (j, k) = _factors(rho, order, min(a.shape[1], b.shape[1])), order
    return (a[:, j : j + len(factors)] * b[:, k : k + len(factors)]) @ factors


def _series_slopes(a: Floats, b: Floats, rho: float, order: Order) -> Floats:
    """Its derivatives in a."""
    factors, (j, k), slopes = _factors(rho, order, min(a.shape[1], b.shape[1])), order, np.zeros_like(a)
    slopes[:, j : j + len(factors)] = b[:, k : k + len(factors)] * factors
    return slopes


def _scores(a: Floats, b: Floats, rho: float, orders: Sequence[Order]) -> tuple[Floats, Floats]:
    likelihoods = np.maximum(_series(a, b, rho, _ITSELF), 0) + _STRAY
    return likelihoods, np.array([_series(a, b, rho, order) for order in orders]) / likelihoods


def _maximise(pair: Pair) -> float:
    """Newton's steps within a bracket. A step beyond 1 or -1 tries that end, which may be the maximum."""
    rho, low, high = 0.0, -np.inf, np.inf
    for _ in range(_MOST_STEPS):
        first, second = pair.scores(rho, [_RHO, (2, 2)])
        slope, curvature = first @ pair.weights, (first**2 - second) @ pair.weights
        low, high = (rho, high) if slope > 0 else (low, rho)
        following = float(np.clip(rho + (slope / curvature if curvature > 0 else np.sign(slope) / 4), -1, 1))
        if abs(following - rho) < _TOLERANCE:
            return following
        rho = following if low < following < high else (low + high) / 2
    return rho


class PairEstimate:
    """Arrays end in the two kinds of correlation: that among all the persons, and that given the traits' terms."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._rho = pair, (rho := _maximise(pair))
        self._shares = shares = pair.weights / pair.weights.sum()
        sides = list(zip(pair.traits, pair.cells, strict=True))
        means, variances = np.array([(each.mean[cells], each.variance[cells]) for each, cells in sides]).swapaxes(0, 1)
        spreads = np.sqrt(variances.prod(axis=0))
        self._multipliers = np.ones((len(_ORDERS), len(shares)))
        self._multipliers[-1] = spreads / (spreads @ shares) - 1
        covariances, *slopes = np.hstack(
            [[_series(a.shape, b.shape, rho, order) for order in (_ITSELF, *_ORDERS)] for _, a, b in pair.pieces()]
        )
        scores = pair.scores(rho, _ORDERS) * self._multipliers
        self._loadings = self._score_loadings(scores, (slopes * self._multipliers) @ shares)
        corrections = self._loadings @ scores * pair.weights.sum()

        between = np.array([1.0, 0.0])
        self._deviations = (means - (means @ shares)[:, None])[..., None] * between
        products = (covariances + corrections * (abs(rho) < 1))[:, None] + self._deviations.prod(axis=0)
        squares = variances[..., None] + self._deviations**2
        self._variances = shares @ squares
        self._scale = np.sqrt(self._variances.prod(axis=0))
        estimate = shares @ products / self._scale
        self.at_boundary = bool(abs(rho) == 1 or (np.abs(estimate) >= 1).any())
        self.estimate: Floats = estimate.clip(-1, 1)
        terms = ((covariances + corrections)[:, None] + self._deviations.prod(axis=0)) / self._scale
        terms -= estimate * (squares / self._variances[:, None]).mean(axis=0)
        self.error_shares: Floats = shares[:, None] * (terms - shares @ terms)
        """(person, kind)"""
        self.attenuation = float(np.sqrt(np.prod([each.posterior[cells, 1] ** 2 @ shares for each, cells in sides])))
        """The geometric mean of the two reliabilities."""

    def _score_loadings(self, scores: Floats, slopes: Floats) -> Floats:
        """How the covariance moves with the total of each score, given its `slopes` in the scores' parameters."""
        weights = self._pair.weights
        products = (scores * weights) @ scores.T
        prior = np.diag([1e-12, *[_DEPARTURE_SD**-2] * (len(_ORDERS) - 1)])
        loadings: Floats = np.linalg.solve(products + prior, slopes)
        if abs(self._rho) < 1:  # rho was not found by that step, so its own error follows the true curvature
            further = self._pair.scores(self._rho, [(j + 1, k + 1) for j, k in _ORDERS]) * self._multipliers
            curvature = products[0] - further @ weights
            loadings[0] = (slopes[0] - loadings[1:] @ curvature[1:]) / curvature[0]
        return loadings

    def sensitivities(self, side: int, rows: Ints, n_terms: int) -> Iterator[tuple[Ints, Floats]]:
        """Some persons at a time, the (person, kind, entry) derivatives in their flat `Traits` on one of the scales."""
        rho, orders = self._rho, [order[:: 1 - 2 * side] for order in _ORDERS]
        for piece, *both in self._pair.pieces(rows):
            own, other, shares = both[side], both[1 - side], self._shares[piece, None]
            a, b = own.posterior[:, :n_terms], other.posterior[:, :n_terms]
            likelihoods, scores = _scores(a, b, rho, orders)
            loadings = self._loadings[:, None] * self._multipliers[:, piece] * self._pair.weights[piece] / likelihoods
            by_posterior = -(loadings * scores).sum(axis=0)[:, None] * _series_slopes(a, b, rho, _ITSELF)
            for loading, order in zip(loadings, orders, strict=True):
                by_posterior += loading[:, None] * _series_slopes(a, b, rho, order)
            by_shape = shares * _series_slopes(own.shape, other.shape, rho, _ITSELF)
            by_variance = -shares * self.estimate / self._variances[side] / 2
            by_mean = shares * self._deviations[1 - side, piece] / self._scale
            by_mean += 2 * by_variance * self._deviations[side, piece]
            kinds = zip(self._scale, by_mean.T, by_variance.T, strict=True)
            found = [Traits(by_posterior / scale, by_shape / scale, *rest).flat(n_terms) for scale, *rest in kinds]
            yield piece, np.stack(found, axis=1)

    @property
    def n_terms(self) -> int:
        """Those of a that the estimate rests on."""
        return len(_factors(self._rho, _ITSELF, min(each.posterior.shape[1] for each in self._pair.traits))) + 2
