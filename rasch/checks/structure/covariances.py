"""What each pair of items shares beyond one trait, and how much they would seem to share by chance.

A person's product for two items is that of their residuals, averaged over the posterior of the trait. If one trait
explains the answers, its mean is 0 at any length of scale, whichever items the person was given.

Chance is simulated by giving each person's products a random normal multiplier. The products are first freed of what
the estimated slopes and locations absorb. That needs no refitting, and keeps the weights and the missing answers.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rasch.checks.structure.lenient import TraitEstimate, TraitModel
from rasch.checks.structure.patterns import AnswerPatterns, NotTestable
from rasch.common.arrays import Floats, Ints, ratio

_PROBES = 16  # random sums of the pairs, whose mean design effect is taken as that of all

Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class PairTotals:
    """Weighted totals of the products. Pairs are in the order of `numpy.triu_indices`."""

    observed: Floats
    se: Floats
    simulated: Floats
    """By pair and replication."""
    squares: Floats
    """The total of the row item's squared residuals, among the persons who answered the column item too."""


def pair_totals(model: TraitModel, estimate: TraitEstimate, replications: int, rng: np.random.Generator) -> PairTotals:
    patterns, [integrals] = model.patterns, estimate.integrals
    posterior, expected = integrals.posterior.T, integrals.curves.expected[..., 0].T
    means = posterior @ expected * patterns.answered
    residuals = patterns.points - means
    absorbing = np.hstack([residuals, model.slope_scores(estimate)])
    variance_weight, n_absorbing = patterns.squared_weight, absorbing.shape[1]
    n_effective = patterns.weight.sum() ** 2 / variance_weight.sum()
    if n_effective < 2 * n_absorbing:
        raise NotTestable("it takes four or more persons for each item")

    n_pairs = len(patterns.items) * (len(patterns.items) - 1) // 2
    directions = rng.standard_normal((n_pairs, _PROBES), dtype=np.float32)
    observed, variance = np.zeros((2, n_pairs))
    simulated, with_absorbing = np.zeros((n_pairs, replications)), np.zeros((n_pairs, n_absorbing))
    simulated_absorbing, probes = np.zeros((n_absorbing, replications)), np.zeros((len(residuals), _PROBES))
    for run, pairs, products in _products(patterns, posterior, expected, means):
        multipliers = rng.standard_normal((products.shape[1], replications), dtype=np.float32)
        multipliers *= np.sqrt(variance_weight[run, None])
        observed[pairs] += products @ patterns.weight[run]
        variance[pairs] += products**2 @ variance_weight[run].astype(np.float32)
        simulated[pairs] += products @ multipliers
        with_absorbing[pairs] += products @ (absorbing[run] * variance_weight[run, None]).astype(np.float32)
        simulated_absorbing += absorbing[run].T.astype(np.float32) @ multipliers
        probes[run] = products.T @ directions[pairs]

    gram = (absorbing.T * variance_weight) @ absorbing
    absorbed = with_absorbing @ np.linalg.pinv(gram, rcond=1e-8, hermitian=True)  # each pair's regression on them
    simulated -= absorbed @ simulated_absorbing
    variance -= (absorbed * with_absorbing).sum(axis=1)
    probes -= absorbing @ (absorbed.T @ directions)
    inflation = _design_effect(patterns, probes) * n_effective / (n_effective - n_absorbing)
    squares = (residuals**2 - means**2 + posterior @ expected**2) * patterns.answered
    return PairTotals(
        observed,
        np.sqrt(np.maximum(variance, 0) * inflation),
        simulated * np.sqrt(inflation),
        (squares.T * patterns.weight) @ patterns.answered,
    )


def _products(
    patterns: AnswerPatterns, posterior: Floats, expected: Floats, means: Floats
) -> Iterator[tuple[slice, Ints, Singles]]:
    """For each chunk of patterns, the pairs of its items and their products, by pair and pattern.

    With m the posterior mean of an item's expected score E, the product is (x1 - m1)(x2 - m2) + cov(E1, E2).
    Single precision halves the time, and its rounding is far below the sampling error.
    """
    n_items = len(patterns.items)
    position = np.zeros((n_items, n_items), dtype=np.int64)
    position[np.triu_indices(n_items, 1)] = np.arange(n_items * (n_items - 1) // 2)
    curves = expected.T.astype(np.float32)
    for run, items in patterns.chunks:
        first, second = (items[side] for side in np.triu_indices(len(items), 1))
        mean, points, answered = (
            np.ascontiguousarray(values[run].T, dtype=np.float32)
            for values in (means, patterns.points, patterns.answered)
        )
        residual = points - mean
        products = (curves[first] * curves[second]) @ posterior[run].T.astype(np.float32)
        products += residual[first] * residual[second] - mean[first] * mean[second]
        if not answered[items].all():
            products *= answered[first] * answered[second]
        yield run, position[first, second], products


def _design_effect(patterns: AnswerPatterns, probes: Floats) -> float:
    """What PSUs, strata and repeated persons add to the effect of the weights, which the multipliers already have.

    It is at least 1: a design with few PSUs measures it roughly, and strata do little for a covariance.
    """
    if patterns.sample.sampling.independent_rows:
        return 1.0
    effects = ratio(patterns.variances(probes), patterns.squared_weight @ probes**2, 1)
    return max(float(effects.mean()), 1.0)
