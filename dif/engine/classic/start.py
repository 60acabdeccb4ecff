"""Where the search for the variances starts: at moment estimates from the ordinary logit."""

import numpy as np

from dif.engine.blocks import Model
from dif.engine.classic.conditional import Independent
from rasch.common.arrays import Floats

FLATTENING = 0.346
"""Averaging over a normal trait of variance v flattens logits by about sqrt(1 + FLATTENING v), as a logistic curve is
nearly the normal one of standard deviation 1.7, and this is 1 / 1.7 squared."""
# The flattened variance is kept off 0, a stationary point, and off 1 / FLATTENING, where the true one is infinite.
_LEAST_VARIANCE, _MOST_VARIANCE, _LEAST_BETWEEN = 0.1, 2.0, 0.02


def first_guess(model: Model, independent: Floats) -> tuple[float, float, float]:
    """From the fit without random effects, and its residuals' correlation within persons and clusters.

    Returns the factor by which its coefficients must grow, and the standard deviations of persons and of clusters.
    """
    # Products of two residuals, and their expectation per unit of variance: summed over the same answer, the
    # same person, and the same cluster.
    answers, persons = np.zeros((2, 2))
    by_cluster = np.zeros((2, model.n_clusters))
    for number, block in enumerate(model.blocks):
        at = Independent(model).at(number, independent)
        answers += block.size @ at.information, block.size @ (at.variances**2).sum(axis=0)
        persons += block.size @ at.residual**2, block.size @ at.information**2
        if model.n_clusters:
            by_cluster[0] += np.bincount(block.clusters, block.size * at.residual, model.n_clusters)
            by_cluster[1] += np.bincount(block.clusters, block.size * at.information, model.n_clusters)
    total, between = float(np.clip(_ratio(persons - answers), _LEAST_VARIANCE, _MOST_VARIANCE)), 0.0
    if model.n_clusters:
        between = float(np.clip(_ratio((by_cluster**2).sum(axis=1) - persons), _LEAST_BETWEEN, total / 2))
    steepening = 1 / np.sqrt(1 - FLATTENING * total)
    return steepening, steepening * np.sqrt(total - between), steepening * np.sqrt(between)


def _ratio(moments: Floats) -> float:
    return float(moments[0] / max(moments[1], 1e-12))
