"""Where the search for the variances starts: at moment estimates from the ordinary logit."""

import numpy as np

from dif.engine.blocks import Model
from dif.engine.classic.conditional import Independent
from rasch.common.arrays import Floats

# A logistic curve is nearly the normal one of standard deviation 1.7. So averaging over a normal trait of variance v
# flattens logits by about sqrt(1 + v / 1.7^2).
_FLATTENING = 0.346
# The flattened variance is kept off 0, a stationary point, and off 1 / _FLATTENING, where the true one is infinite.
_LEAST_VARIANCE, _MOST_VARIANCE, _LEAST_BETWEEN = 0.1, 2.0, 0.02


def first_guess(model: Model, independent: Floats) -> tuple[float, float]:
    """The flattened standard deviations of persons and clusters, from the correlation of the logit's residuals."""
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
    return np.sqrt(total - between), np.sqrt(between)


def steepening_of(flattened_variance: float) -> float:
    """The factor that undoes the flattening."""
    return float(1 / np.sqrt(1 - _FLATTENING * min(flattened_variance, _MOST_VARIANCE)))


def _ratio(moments: Floats) -> float:
    return float(moments[0] / max(moments[1], 1e-12))
