"""The correlation of two traits, with each scale's parameters taken as known.

If the traits' normal scores are bivariate normal, Mehler's formula makes a person's likelihood, over what it is for
independent traits, the series S = sum of rho^m a[m] b[m]. The same series in the traits' own terms c is their
covariance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dif.scales.traits import PersonTraits
from rasch.common.arrays import Floats, Ints

# The share of persons taken to answer the two scales independently, so that no one person can have a likelihood of 0.
_STRAY = 1e-4
# Of a prior on how much rho changes where the traits' spreads double. It only keeps that change defined.
_CHANGE_SD = 1.0
_NEGLIGIBLE_POWER = 1e-3  # of rho, in the series for a derivative
_TOLERANCE, _AT_THE_END, _MOST_STEPS = 1e-6, 1e-4, 60
_REACH = 0.7  # the most of the way to the bracket's end that a step goes
_VALUES_AT_A_TIME = 200_000
_BETWEEN = np.array([1.0, 0.0])  # whether each kind of correlation takes in the differences between means


@dataclass(frozen=True, eq=False)
class Pair:
    """Some persons who are in two scales."""

    traits: tuple[PersonTraits, PersonTraits]
    cells: tuple[Ints, Ints]
    weights: Floats
    """These sum to the number of persons."""

    def pieces(self, persons: Ints | None = None) -> Iterator[tuple[Ints, PersonTraits, PersonTraits]]:
        persons = np.arange(len(self.weights)) if persons is None else persons
        size = _VALUES_AT_A_TIME // max(each.posterior.shape[1] for each in self.traits)
        for piece in np.split(persons, range(size, len(persons), size)):
            yield piece, self.traits[0][self.cells[0][piece]], self.traits[1][self.cells[1][piece]]

    def derivatives(self, rho: float) -> Floats:
        """Each person's first derivative of log S in rho, and beneath it minus the second."""
        series = np.hstack([_series(a.posterior, b.posterior, rho) for _, a, b in self.pieces()])
        first, second = series[1:] / _floored(series[0])
        return np.array([first, first**2 - second])


def _powers(rho: float, n_terms: int) -> Floats:
    """(derivative, m): rho^m, and its first two derivatives."""
    m = np.arange(n_terms)
    return np.array([rho**m, m * rho ** np.maximum(m - 1, 0), m * (m - 1) * rho ** np.maximum(m - 2, 0)])


def _series(a: Floats, b: Floats, rho: float) -> Floats:
    """(derivative, person)"""
    n_terms = min(a.shape[1], b.shape[1])
    return _powers(rho, n_terms) @ (a[:, :n_terms] * b[:, :n_terms]).T


def _floored(series: Floats) -> Floats:
    return np.maximum(series, 0) + _STRAY


def _maximise(pair: Pair) -> float:
    """Newton's steps from 0, within a bracket.

    They near an end by degrees, since beyond the maximum some persons' likelihoods are smaller than the series' error.
    """
    rho, low, high = 0.0, -1.0, 1.0
    for _ in range(_MOST_STEPS):
        slope, curvature = pair.derivatives(rho) @ pair.weights
        low, high = (rho, high) if slope > 0 else (low, rho)
        if abs(slope) < _TOLERANCE * curvature:
            break
        if 1 - rho * np.sign(slope) < _AT_THE_END:
            return float(np.sign(slope))
        furthest = (high if slope > 0 else low) - rho
        rho += min(slope / curvature / furthest if curvature > 0 else 1, _REACH) * furthest
    return rho


class PairEstimate:
    """Arrays end in the two kinds of correlation: that among all the persons, and that given the traits' terms."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._rho = pair, (rho := _maximise(pair))
        self._shares = shares = pair.weights / pair.weights.sum()
        self.at_boundary = abs(rho) == 1
        self._scores, curvatures = pair.derivatives(rho)
        # At the boundary the likelihood has no peak, and need not bend.
        self._curvatures = self._scores**2 if self.at_boundary else curvatures

        sides = list(zip(pair.traits, pair.cells, strict=True))
        means, variances = np.array([(each.mean[cells], each.variance[cells]) for each, cells in sides]).swapaxes(0, 1)
        covariances, slopes, _ = np.hstack([_series(a.shape, b.shape, rho) for _, a, b in pair.pieces()])
        reliabilities = np.array([each.reliabilities[cells] for each, cells in sides])
        self._loadings = self._score_loadings(np.sqrt(variances.prod(axis=0)), slopes, reliabilities.prod(axis=0))
        steps = self._loadings * self._scores * pair.weights.sum()

        self._deviations = (means - (means @ shares)[:, None])[..., None] * _BETWEEN
        products = covariances[:, None] + self._deviations.prod(axis=0)
        squares = variances[..., None] + self._deviations**2
        self._variances = shares @ squares
        self._scale = np.sqrt(self._variances.prod(axis=0))
        self.estimate: Floats = (shares @ products + (0 if self.at_boundary else shares @ steps)) / self._scale
        terms = (products + steps[:, None]) / self._scale
        terms -= self.estimate * (squares / self._variances[:, None]).mean(axis=0)
        self.error_shares: Floats = shares[:, None] * (terms - shares @ terms)
        """(person, kind)"""
        self.attenuation = float(np.sqrt((reliabilities @ shares).prod()))
        """The geometric mean of the two reliabilities."""

    def _score_loadings(self, spreads: Floats, slopes: Floats, precisions: Floats) -> Floats:
        """How the covariance moves with each person's weighted score, given its `slopes` in their rho.

        Persons with wide traits count more in a covariance than in one rho for all. So rho may change with the
        spreads, by one step of Fisher's scoring. That takes the information which normal scores would have, if the
        product of their two reliabilities were the person's `precisions`.
        """
        weights, columns = self._pair.weights, np.array([np.ones(len(spreads)), spreads / (spreads @ self._shares) - 1])
        slopes, curvatures = columns @ (slopes * self._shares), columns @ (self._curvatures * weights)
        squares = precisions * self._rho**2
        expected = weights * precisions * (1 + squares) / (1 - squares) ** 2
        information = (columns * expected) @ columns.T * curvatures[0] / expected.sum()
        of_change = np.linalg.solve(information + np.diag([0, _CHANGE_SD**-2]), slopes)[1]
        loadings: Floats = (slopes[0] - of_change * curvatures[1]) / curvatures[0] + of_change * columns[1]
        return loadings

    @property
    def n_terms(self) -> int:
        """Those of a that are enough for a derivative."""
        return int(np.log(_NEGLIGIBLE_POWER) / np.log(np.clip(abs(self._rho), 0.1, 0.99))) + 2

    def sensitivities(self, side: int, persons: Ints, n_terms: int) -> Iterator[tuple[Ints, Floats]]:
        """Some persons at a time, the (person, kind, entry) derivatives in their flat traits on one of the scales."""
        for piece, *both in self._pair.pieces(persons):
            own, other, shares = both[side], both[1 - side], self._shares[piece, None]
            likelihoods = _floored(_series(own.posterior, other.posterior, self._rho)[0])
            b = other.posterior[:, :n_terms]
            powers, slopes, _ = _powers(self._rho, b.shape[1])
            loadings = self._loadings[piece] * self._pair.weights[piece] / likelihoods
            by_posterior = loadings[:, None] * (slopes - self._scores[piece, None] * powers) * b
            by_shape = shares * _powers(self._rho, other.shape.shape[1])[0] * other.shape
            by_variance = -shares * self.estimate / self._variances[side] / 2
            by_mean = shares * self._deviations[1 - side, piece] / self._scale
            by_mean += 2 * by_variance * self._deviations[side, piece]
            kinds = zip(self._scale, by_mean.T, by_variance.T, strict=True)
            found = [
                PersonTraits(by_posterior / scale, by_shape / scale, *rest).flat(n_terms) for scale, *rest in kinds
            ]
            yield piece, np.stack(found, axis=1)

    def along(self, rates: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """For a move of each scale's parameters that changes its cells' a at these rates, with rho left to follow:
        the (person, scale) parts of the gradient of log S, and the 2 by 2 information.
        """
        pair, pieces = self._pair, []
        for piece, *both in pair.pieces():
            a, b = (each.posterior for each in both)
            da, db = (rate[cells[piece]] for rate, cells in zip(rates, pair.cells, strict=True))
            itself, *moved = (_series(one, other, self._rho)[0] for one, other in ((a, b), (da, b), (a, db), (da, db)))
            pieces.append(np.array(moved) / _floored(itself))
        scores, crossed = np.split(np.hstack(pieces), [2])
        weighted = self._scores * pair.weights
        scores = scores - np.outer(scores @ weighted / (self._scores @ weighted), self._scores)
        information = (scores * pair.weights) @ scores.T - (1 - np.eye(2)) * (crossed @ pair.weights)
        return (scores * pair.weights).T, information
