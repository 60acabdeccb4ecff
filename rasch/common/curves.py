"""The partial-credit model at given values of the trait."""

from collections.abc import Iterable

import numpy as np

from rasch.common.arrays import Floats

_LARGEST_LOGIT = 700.0  # the odds overflow soon after


def score_probabilities(log_weights: Floats, trait: Floats, slopes: Floats | None = None) -> tuple[Floats, Floats]:
    """P(score c), which is proportional to exp(log_weights[c] + c * slopes * trait), and the log of their sum.

    The score runs along the first axis of `log_weights` and of the probabilities. The other axes broadcast against
    `trait` and `slopes`, which must not have more of them. A score that an item lacks has a log weight of -inf.
    """
    if len(log_weights) == 2 and not log_weights[0].any():
        logits = log_weights[1] + (trait if slopes is None else slopes * trait)
        if logits.max(initial=0) < _LARGEST_LOGIT:
            return _binary_probabilities(logits)
    terms = log_weights + _along_first_axis(log_weights) * (trait if slopes is None else slopes * trait)
    peak = terms.max(axis=0)
    terms -= peak
    np.exp(terms, out=terms)
    total = terms.sum(axis=0)
    terms /= total
    return terms, peak + np.log(total)


def _binary_probabilities(logits: Floats) -> tuple[Floats, Floats]:
    """The same for two scores, in half the time."""
    terms = np.empty((2, *logits.shape))
    odds = np.exp(logits, out=terms[1, ...])
    total = odds + 1
    odds *= np.divide(1, total, out=terms[0, ...])
    return terms, np.log(total)


def category_probabilities(log_weights: Floats, trait: Floats, slopes: Floats | None = None) -> tuple[Floats, Floats]:
    """From log weights by item and score: probabilities by score, trait and item, and log sums by trait and item."""
    return score_probabilities(log_weights.T[:, None, :], trait[:, None], slopes)


def moments(probabilities: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the score, which runs along the first axis."""
    scores = _along_first_axis(probabilities)
    mean = (scores * probabilities).sum(axis=0)
    return mean, ((scores - mean) ** 2 * probabilities).sum(axis=0)


def chances_of_sum(parts: Iterable[Floats]) -> Floats:
    """Of independent scores, each with its chances along the first axis: Lord and Wingersky's recursion."""
    total, *others = parts
    for chances in others:
        wider = np.zeros((len(total) + len(chances) - 1, *total.shape[1:]))
        for score, chance in enumerate(chances):
            wider[score : score + len(total)] += total * chance
        total = wider
    return total


def _along_first_axis(table: Floats) -> Floats:
    """The scores 0, 1, ..., shaped to multiply a table whose first axis is the score."""
    return np.arange(len(table), dtype=np.float64).reshape(-1, *[1] * (table.ndim - 1))


def trait_range(log_weights: Floats) -> tuple[float, float]:
    """An interval of the trait outside which the expected raw score is all but at its least or its most."""
    item, score = np.nonzero(log_weights > -np.inf)
    within = item[1:] == item[:-1]
    thresholds = -np.diff(log_weights[item, score])[within] / np.diff(score)[within]
    margin = np.log(len(log_weights)) + 3
    return float(thresholds.min(initial=0) - margin), float(thresholds.max(initial=0) + margin)
