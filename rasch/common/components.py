"""What a scale's items have in common, found without a model."""

import numpy as np

from rasch.common.answers import Scores
from rasch.common.arrays import Floats


def leading_component(scores: Scores) -> tuple[Floats, Floats]:
    """The items' loadings, whose signs show which run together; and each row's mean answer, weighted by them."""
    given = scores >= 0
    centred = (scores - (scores * given).sum(axis=0) / np.maximum(given.sum(axis=0), 1)) * given
    products = centred.T @ centred
    np.fill_diagonal(products, 0)  # or the item with most variance would be the component
    loadings = np.linalg.eigh(products)[1][:, -1]
    return loadings, centred @ loadings / np.maximum(given @ np.abs(loadings), 1e-9)
