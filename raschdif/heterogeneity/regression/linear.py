"""Taking what the covariates predict out of an outcome."""

import numpy as np

from rasch.common.arrays import Floats
from raschdif.heterogeneity.data.assignment import Assignment, group_means
from raschdif.heterogeneity.data.coding import Bytes

_BATCH = 4096


def linear_fit(y: Floats, bins: Bytes, weights: Floats | None = None) -> tuple[Floats, int]:
    """The fitted values and the rank of a least-squares fit on a constant and the columns of bins."""
    weights = np.ones(len(y)) if weights is None else weights
    means = np.array([[np.average(column, weights=weights)] for column in bins])
    batches = [slice(start, start + _BATCH) for start in range(0, len(y), _BATCH)]  # to spare memory
    gram, moments = np.zeros((len(bins), len(bins))), np.zeros(len(bins))
    for batch in batches:
        centred = bins[:, batch] - means
        gram += (centred * weights[batch]) @ centred.T
        moments += centred @ (weights[batch] * y[batch])
    slopes, _, rank, _ = np.linalg.lstsq(gram, moments, rcond=1e-12)
    fitted = np.concatenate([slopes @ (bins[:, batch] - means) for batch in batches])
    return np.average(y, weights=weights) + fitted, int(rank) + 1


def less_prediction(y: Floats, prediction: Floats, assignment: Assignment) -> Floats:
    """The outcome less a prediction from the covariates, which is first shrunk as far as it fails to predict."""
    weights = assignment.balancing_weight
    deviation = y - group_means(y, assignment.treated.astype(np.int64), weights)
    prediction = prediction - np.average(prediction, weights=weights)
    if not prediction.any():
        return y
    useful_share = np.clip((weights * prediction) @ deviation / (weights @ np.square(prediction)), 0, 1)
    adjusted: Floats = y - useful_share * prediction
    return adjusted
