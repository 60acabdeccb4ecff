"""The one integral over the trait: answer patterns by nodes. Fitting, scoring and dimensionality all take it here.

A family gives the answers' likelihood at each node, and a distribution gives the nodes' weights. Where cells share
their items' curves, every sum over the nodes is one matrix product. Arrays end in (node, cell).
"""

from functools import cached_property

import numpy as np

from rasch.common.arrays import Floats
from rasch.common.families.family import Given, ItemCurves, Weigh, summed

_LEAST_LOG_SHARE = -200.0  # arithmetic near underflow, from about -700, is many times slower


def normalise(log_terms: Floats, out: Floats | None = None) -> tuple[Floats, Floats]:
    """The log of the sum over the first axis, and each term's share of it."""
    largest = log_terms.max(axis=0)
    shares = np.subtract(log_terms, largest, out=out)
    np.exp(np.maximum(shares, _LEAST_LOG_SHARE, out=shares), out=shares)
    total = shares.sum(axis=0)
    shares *= 1 / total
    return largest + np.log(total), shares


def normal_weights(z: Floats) -> Floats:
    """The standard normal distribution on an even grid."""
    density = np.exp(-(z**2) / 2)
    return np.asarray(density / density.sum())


def nodes_needed(
    width: Floats | float, precision: Floats, slopes: Floats, bend: float = 3.0, spacing: float = 1.1
) -> int:
    """For an even grid whose `spacing` is in standard deviations of a posterior with this precision.

    At 1.1, sums over it are right to about 1e-6. With few items the posterior is far from normal: a logistic curve of
    slope a has poles at pi / a from the real line, so a spacing h errs by about exp(-2 pi^2 / (a h)). Counting `bend`
    times the steepest a^2 as precision keeps that error as small. `slopes` has the items along its first axis.
    """
    return int((width * np.sqrt(precision + bend * (slopes**2).max(axis=0))).max() / spacing) + 2


def weighing(weights: Floats) -> Weigh:
    """The one sum that has these (node, cell) weights."""

    def weigh(table: Floats, out: Floats | None = None) -> Floats:
        flat = None if out is None else out.reshape(-1, weights.shape[1])
        return summed(table.reshape(-1, *table.shape[-2:]), weights, flat).reshape(*table.shape[:-2], 1, -1)

    return weigh


def trait_moments(theta: Floats, posterior: Floats) -> tuple[Floats, Floats]:
    """Each cell's mean and standard deviation."""
    centre = theta.mean(axis=0)
    first, second = summed(np.stack([theta - centre, (theta - centre) ** 2]), posterior)
    return centre + first, np.sqrt(np.maximum(second - first**2, 0))


class PatternIntegrals:
    """The cells' likelihoods, and the `posterior` probabilities of the nodes."""

    def __init__(self, given: Given, curves: ItemCurves, log_prior: Floats | float) -> None:
        self.given, self.curves = given, curves
        log_terms = curves.log_kernels(given)
        log_terms += log_prior
        self._log_sum, self.posterior = normalise(log_terms, out=log_terms)

    @cached_property
    def loglik(self) -> Floats:
        return self._log_sum + self.curves.log_constants(self.given)

    def reweigh(self, prior: Floats) -> Floats:
        """Multiply the nodes' weights by these, in `posterior` only. Gives the factor by which the likelihoods grow."""
        self.posterior *= prior
        factor: Floats = self.posterior.sum(axis=0)
        self.posterior /= factor
        return factor

    def expect(self, table: Floats) -> Floats:
        """(row, cell): the posterior means of a (row, node, cell) table."""
        return summed(table, self.posterior)

    def trait_moments(self) -> tuple[Floats, Floats]:
        return trait_moments(self.curves.theta, self.posterior)

    def item_scores(self, with_slopes: bool, out: Floats) -> Floats:
        """Set a contiguous (slot, item, cell) array to the derivatives of the cells' log-likelihoods."""
        self.curves.kernel_scores(self.given, weighing(self.posterior), with_slopes, out[:, :, None])
        self.curves.add_constant_scores(self.given, out)
        return out

    def draw(self, rng: np.random.Generator) -> Floats:
        """On an even grid: a node by its probability, and then a point evenly within that node's stretch."""
        theta, cumulative = self.curves.theta, self.posterior.cumsum(axis=0)
        node = (cumulative < rng.random(cumulative.shape[1]) * cumulative[-1]).sum(axis=0)
        drawn: Floats = theta[0] + (node + rng.random(len(node)) - 0.5) * (theta[1] - theta[0])
        return drawn
