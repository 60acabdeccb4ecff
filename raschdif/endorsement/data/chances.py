"""The chances of meeting each actor, which the model always adjusts for. No design is guessed, and nobody is dropped.

Where those who met an actor more often also had higher ideal points, any part of that difference which the model
cannot express is read as support. It pools the units, and takes a number's effect to be straight, so these terms give
it what those two leave out. Under a coin flip they are noise, and cost a few degrees of freedom.
"""

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints, ratio
from rasch.common.sampling import sum_rows

SHARE_SD = 2.0
"""The prior sd of the effect of a unit's share. Blocks with shares of 0.2 and 0.8 may then differ by 1.2 sds of opinion
or twice that, while shares that differ by a chance 0.03 can move a unit by about 0.06."""
MOST_KNOTS = 9
"""The deciles."""
CLUSTERS_PER_KNOT = 20
"""Each knot costs a degree of freedom, so this keeps the loss of precision within 5%."""


def centred_within(values: Floats, group: Ints, weights: Floats) -> Floats:
    """Each column less its weighted mean in the row's group."""
    totals = np.bincount(group, weights).astype(float)[:, None]
    centred: Floats = values - ratio(sum_rows(values, group, len(totals), weights), totals, 0)[group]
    return centred


def unit_shares(answers: Floats, region: Ints, covariates: Floats) -> tuple[Floats, Floats]:
    """By unit and actor: the actor's share of the answers (Mundlak 1978), less what the region and the unit covariates
    predict. A covariate that the chances followed then keeps its whole effect.

    `answers` are by unit and endorser. The first array is for the ideal point, and the second for support for that
    actor. A unit whose own answers do not measure the one or the other has no comparison to protect, and gets zero.
    """
    shares = ratio(answers[:, 1:], answers.sum(axis=1, keepdims=True), 0)

    def among(counted: Flags, share: Floats) -> Floats:
        centred = centred_within(np.column_stack([share, covariates]), region, counted.astype(float))
        centred *= counted[:, None]
        explained = _basis(centred[:, 1:])
        return np.asarray(centred[:, 0] - explained @ (explained.T @ centred[:, 0]))

    has_controls = answers[:, 0] > 0
    for_ideal = [among(has_controls, share) for share in shares.T]
    return np.transpose(for_ideal), np.transpose([among(has_controls & (share > 0), share) for share in shares.T])


def curved_chances(
    endorser: Ints, unit: Ints, covariates: Floats, is_number: Flags, weights: Floats, n_clusters: int
) -> Floats:
    """By respondent: the part of their chances that follows the numbers, but not in a straight line.

    Their shares of answers under each actor are regressed on a linear spline in each number. Adjusting for the fitted
    values does for the actors' coefficients what adjusting for all the splines would, with a column for each actor at
    most. The columns have variance 1, and are uncorrelated with each other, the units and the covariates.
    """
    numbers = covariates[:, is_number].T
    n_knots = min(MOST_KNOTS, n_clusters // (CLUSTERS_PER_KNOT * max(len(numbers), 1)))
    if not len(numbers) or not n_knots:
        return np.zeros((len(unit), 0))
    places = np.arange(1, n_knots + 1) / (n_knots + 1)
    bends = np.hstack([np.abs(values[:, None] - np.quantile(values, places)) for values in numbers])
    shares = (endorser[:, :, None] == np.arange(1, endorser.max() + 1)).sum(axis=1)
    shares = shares / np.maximum((endorser >= 0).sum(axis=1, keepdims=True), 1)
    root = np.sqrt(weights / weights.sum())[:, None]
    straight = _basis(root * centred_within(covariates, unit, weights))
    bends = root * centred_within(bends, unit, weights)
    curved = _basis(bends - straight @ (straight.T @ bends))
    chances: Floats = _basis(curved @ (curved.T @ (root * shares))) / root
    return chances


def _basis(columns: Floats) -> Floats:
    """Orthonormal columns with the same span. Those given have lengths near 1, so what is far shorter is rounding."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, lengths > 1e-7])
