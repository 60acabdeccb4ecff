"""Polychoric correlations of many items at once, each pair from the persons who answered both.

An answer is a step function f of a standard normal variable. If two such variables correlate rho, then

    corr(f, g) = sum over k of f_k * g_k * rho ** k,

where f_k is the k-th Hermite coefficient of the standardised f (Mehler's formula), which is solved for rho. Plain
correlations would make one factor of the easy items and another of the hard ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from rasch.common.arrays import Floats, Ints, ratio
from rasch.common.doubts.evidence import ItemEvidence

_HIGHEST = 0.95
"""An empty cell would give a correlation of 1."""
_MISFIT = 0.05
"""The usual residual correlation of a model that fits well. Without it, a large sample has a factor for each pair."""
_TERMS = 20  # enough for three decimals up to a correlation of 0.8
_HALVINGS = 10  # as many


@dataclass(frozen=True, eq=False)
class ItemCorrelations:
    """Each is items by items, with zeros on the diagonal and where nobody answered both."""

    estimate: Floats
    precision: Floats
    """One over the variance of the misfit and of sampling, the latter as if the correlation were zero."""
    persons: Floats

    @classmethod
    def of(cls, evidence: ItemEvidence) -> "ItemCorrelations":
        given, centred = evidence.given.astype(float), evidence.centred.astype(float)
        persons, sums = given @ given.T, centred @ given.T
        squares = centred**2 @ given.T - ratio(sums**2, persons, 0)
        known = (np.minimum(squares, squares.T) > 1e-6) & ~np.eye(len(given), dtype=bool)
        products = centred @ centred.T - ratio(sums * sums.T, persons, 0)
        plain = ratio(products, np.sqrt(np.abs(squares * squares.T)) * known, 0)
        terms = np.array([_hermite(np.bincount(scores[scores >= 0])) for scores in evidence.scores]).T
        rho = np.zeros_like(plain)
        for halving in range(1, _HALVINGS + 1):
            implied = np.zeros_like(plain)
            for term in terms[::-1]:
                implied += np.outer(term, term)
                implied *= rho
            rho += np.sign(plain - implied) * _HIGHEST / 2**halving
        information = (persons - 1) * np.outer(terms[0], terms[0]) ** 2 * known
        return cls(rho, information / (1 + information * _MISFIT**2), persons * known)

    def between(self, items: Sequence[int], others: Sequence[int]) -> "ItemCorrelations":
        block = np.ix_(items, others)
        return ItemCorrelations(self.estimate[block], self.precision[block], self.persons[block])


def _hermite(counts: Ints) -> Floats:
    """The coefficients of an item's standardised score, from the counts of its answers."""
    shares, scores, normal = counts / max(counts.sum(), 1), np.arange(len(counts)), NormalDist()
    cuts = np.array([normal.inv_cdf(below / counts.sum()) for below in np.cumsum(counts) if 0 < below < counts.sum()])
    if not len(cuts):
        return np.zeros(_TERMS)
    at_cuts = np.exp(-(cuts**2) / 2) @ np.polynomial.hermite_e.hermevander(cuts, _TERMS - 1)
    variance = shares @ (scores - shares @ scores) ** 2
    return np.asarray(at_cuts / np.sqrt(2 * np.pi * variance * np.cumprod(np.arange(1.0, _TERMS + 1))))
