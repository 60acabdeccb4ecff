"""All the items at once, with each cluster's likelihood taken as normal about its most probable shifts.

That is a linear mixed model, fitted by scoring and drawn afresh at every step. With a cluster's information H and the
shifts' covariance G, its precision is P = (I + H G)^-1 H, which needs the inverse of neither.
"""

from dataclasses import dataclass

import numpy as np

from dif.between.evidence import ClusterEvidence, Derivatives
from rasch.common.arrays import Floats, ratio

_START = 0.05  # each item's variance
_MOST_STEPS = 60
_SETTLED = 0.03  # the search ends when nothing moves by more than this share of its standard error
_RECOVERY = 1.2  # of a step's length after it was halved; any factor below 2 ends a cycle
_LONGEST_STEP = 1.0  # logits: about as far as a logistic curve is a straight line
_LARGEST_LOG_SPREAD = 1.0  # a cluster's trait is at most e times as spread as the usual one, which the grid can hold
LARGEST_SD = 5.0
"""At this many logits, nearly every cluster answers an item all one way."""
RIDGE = 1 / 10**2
"""The precision of a prior on each coefficient. It keeps one finite if a kind of cluster answered all one way."""


@dataclass(frozen=True, eq=False)
class Joint:
    shifts: Floats
    """(cluster, item): the most probable."""
    log_spreads: Floats
    variances: Floats
    """By item. They are too small where few persons of a cluster answered."""
    coefficients: Floats
    """(column, item)"""
    covariance: Floats
    """(column, item, column, item)"""
    offsets: Floats
    """(cluster, item): the mean of an item's shift, given the cluster's other items and the `coefficients`."""
    doubts: Floats
    """The variance that the other items, and so the cluster's trait, leave in that."""
    information: Floats
    """(cluster, item): about the item's shift, with the others held."""
    efficiency: Floats
    """By item: the share of the information about its variance that is left when the other variances are estimated."""
    converged: bool


def fit_jointly(evidence: ClusterEvidence, x: Floats, weights: Floats, trait: Floats, *, spreads_vary: bool) -> Joint:
    """`x` is (cluster, column) with the constant first, `weights` are the clusters', and `trait` is a start for v."""
    slopes, n_items = evidence.slopes, len(evidence.slopes)
    shifts, log_spreads = np.outer(trait, slopes), np.zeros(len(x))
    variances = np.append(np.full(n_items, _START), trait.var() + _START)  # the items', then omega^2
    steps, pace = np.zeros(len(variances) + len(x)), np.ones(len(variances) + len(x))  # then the spreads'
    for step in range(_MOST_STEPS):
        found = evidence.derivatives(shifts, log_spreads)
        own = np.einsum("cjj->cj", found.information)
        prior = np.diag(variances[:-1]) + variances[-1] * np.outer(slopes, slopes)
        precision, pull = _marginal(found, shifts, prior)
        coefficients, covariance = _regression(precision, pull, x, weights)
        means = x @ coefficients
        residuals = pull - np.einsum("cjk,ck->cj", precision, means)
        score, information = _variance_derivatives(precision, residuals, slopes, weights, x.shape[1])

        changes, moves = _step_within_bounds(variances, score, information), means + residuals @ prior - shifts
        stretches = _spread_step(found, log_spreads) if spreads_vary else np.zeros(len(x))
        last, steps = steps, np.append(changes, stretches)
        # Information from few answers is far from constant, and full steps would leap back and forth for ever.
        pace = np.where(last * steps < 0, pace / 2, np.minimum(pace * _RECOVERY, 1))
        largest = max(
            np.abs(changes * np.sqrt(np.diag(information))).max(),
            np.sqrt((moves**2 * own).mean()),
            np.sqrt((stretches**2 * found.spread_information).mean()),
        )
        if largest < _SETTLED or step == _MOST_STEPS - 1:
            break
        variances, log_spreads = np.split(np.append(variances, log_spreads) + pace * steps, [len(variances)])
        shifts = shifts + moves / np.maximum(np.abs(moves).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)

    # Given the other items, an item's peak has the variance 1 / P[j, j], and lies residual / P[j, j] from its mean.
    given_others = ratio(np.ones_like(own), np.einsum("cjj->cj", precision), 0.0)
    peaks = shifts + ratio(found.gradient, own, 0.0)
    doubts = np.maximum(given_others - ratio(np.ones_like(own), own, 0.0) - variances[:-1], 0)
    efficiency = np.minimum(1 / np.diag(np.linalg.pinv(_correlations(information), hermitian=True)), 1)[:-1]
    offsets, variances, converged = peaks - residuals * given_others, variances[:-1], bool(largest < _SETTLED)
    return Joint(shifts, log_spreads, variances, coefficients, covariance, offsets, doubts, own, efficiency, converged)


def _marginal(found: Derivatives, shifts: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """By cluster: P, and the gradient in the shifts' means where those are zero."""
    information = found.information
    at_zero = found.gradient + np.einsum("cjk,ck->cj", information, shifts)
    both = np.concatenate([information, at_zero[..., None]], axis=2)
    solved = np.linalg.solve(information @ prior + np.eye(len(prior)), both)
    return solved[..., :-1], solved[..., -1]


def _regression(precision: Floats, pull: Floats, x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Generalised least squares: the coefficients and their covariance."""
    shape = (x.shape[1], pull.shape[1])
    weighted = x * weights[:, None]
    information = np.stack([np.tensordot(weighted * column[:, None], precision, (0, 0)) for column in x.T])
    information = information.transpose(0, 2, 1, 3).reshape(np.prod(shape), -1)
    covariance = np.linalg.inv(information + RIDGE * np.eye(len(information))).astype(np.float64)
    return (covariance @ (weighted.T @ pull).ravel()).reshape(shape), covariance.reshape(*shape, *shape)


def _variance_derivatives(
    precision: Floats, residuals: Floats, slopes: Floats, weights: Floats, n_columns: int
) -> tuple[Floats, Floats]:
    """The score and Fisher's information, with the degrees of freedom that the coefficients take."""
    with_trait = precision @ slopes
    diagonal = np.column_stack([np.einsum("cjj->cj", precision), with_trait @ slopes])
    kept = 1 - n_columns / np.maximum(np.count_nonzero(diagonal, axis=0), n_columns + 1)
    score = weights @ (np.column_stack([residuals, residuals @ slopes]) ** 2 - kept * diagonal)
    information = np.empty((len(score), len(score)))
    information[:-1, :-1] = np.einsum("c,cjk,cjk->jk", weights, precision, precision)
    information[-1] = information[:, -1] = weights @ np.column_stack([with_trait, diagonal[:, -1]]) ** 2
    return score / 2, information / 2


def _correlations(information: Floats) -> Floats:
    scale = np.sqrt(np.diag(information))
    return ratio(information, np.outer(scale, scale), 0.0)


def _step_within_bounds(variances: Floats, score: Floats, information: Floats) -> Floats:
    """The scoring step, solved one variance at a time so that each can stop at a bound."""
    step = np.zeros(len(score))
    for _ in range(4):  # the variances hardly bear on one another
        for k in np.flatnonzero(np.diag(information)):
            wanted = step[k] + (score[k] - information[k] @ step) / information[k, k]
            step[k] = min(max(wanted, -variances[k]), LARGEST_SD**2 - variances[k])
    return step


def _spread_step(found: Derivatives, log_spreads: Floats) -> Floats:
    """Towards the clusters' log spreads, shrunk by a variance that comes from the method of moments."""
    information = found.spread_information
    pull = found.spread_gradient + information * log_spreads
    variance = max((pull**2 - information).sum() / (information**2).sum(), 0)
    shrunk = variance * pull / (1 + variance * information)
    return np.asarray(shrunk.clip(-_LARGEST_LOG_SPREAD, _LARGEST_LOG_SPREAD) - log_spreads)
