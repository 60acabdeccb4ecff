"""Items that are nearly the same question, and how to keep them from counting twice.

A model of one trait can explain two such items only by making them the trait: their slopes run away, and the gap rests
on them alone. So the model sees just one answer of each person to such a set. Which one depends only on the person's
other answers, and a likelihood stays valid when answers are missing in that way.
"""

from dataclasses import replace

import numpy as np

from dif.screening.grouping import Grouping
from dif.screening.marginal.links import components
from rasch.cml.sample import ConditionalSample
from rasch.common.arrays import Floats, Ints, members

LEAST_OVERLAP = 0.35
"""The share of what the trait leaves over that two items must have in common.

At 0.45 a pair that is left alone makes the interval of a five-item scale two and a half times as wide. Lower limits
join more items of real scales, and an item that is joined to another is tested on half of its answers.
"""
_ENOUGH_ROWS = 50_000
_FEWEST_ITEMS = 3  # that still identify their slopes


def find_twins(sample: ConditionalSample) -> Ints:
    """A number for each item, which those of one set share."""
    n_items = len(sample.items)
    if n_items <= _FEWEST_ITEMS:
        return np.arange(n_items)
    correlations, n_persons = _correlations(sample)
    # With one trait, r[j, k] = r[j, l] r[k, m] / r[l, m] for any other items l and m. Here those are means.
    known = (n_persons > 0) * (1 - np.eye(n_items))
    (rows, rest), (n_rows, n_rest) = _without_pair(np.abs(correlations) * known), _without_pair(known)
    with_others, among_others = rows / np.maximum(n_rows, 1), rest / np.maximum(n_rest, 1)
    expected = np.minimum(with_others * with_others.T / np.maximum(among_others, 1e-6), 0.99)
    # Two standard errors of Fisher's z keep a small sample's chance correlations out.
    surely = np.tanh(np.arctanh(np.abs(correlations).clip(0, 0.9999)) - 2 / np.sqrt(np.maximum(n_persons - 3, 1e-9)))
    sets = components(((surely - expected) / (1 - expected) >= LEAST_OVERLAP) * known + np.eye(n_items))
    return sets if sets.max() + 1 >= _FEWEST_ITEMS else np.arange(n_items)


def _without_pair(matrix: Floats) -> tuple[Floats, Floats]:
    """For each j and k: the sum of row j but for column k, and the sum of the entries that have neither."""
    sums = matrix.sum(axis=1)
    return sums[:, None] - matrix, sums.sum() - 2 * (sums[:, None] + sums - matrix)


def _correlations(sample: ConditionalSample) -> tuple[Floats, Floats]:
    """Among the persons who answered both items, and their number."""
    some = slice(None, None, -(-len(sample.scores) // _ENOUGH_ROWS))
    counts = np.ones(len(sample.scores)) if sample.sampling.counts is None else sample.sampling.counts
    answered, scores = (sample.scores[some] >= 0) * 1.0, np.maximum(sample.scores[some], 0) * 1.0
    counted = answered * counts[some, None]
    n_persons = counted.T @ answered
    means, squares, products = (
        total / np.maximum(n_persons, 1)
        for total in (scores.T @ counted, scores.T**2 @ counted, scores.T * counts[some] @ scores)
    )
    variances = np.maximum(squares - means**2, 1e-9)
    return (products - means * means.T) / np.sqrt(variances * variances.T), n_persons


def thinned(grouping: Grouping, sets: Ints) -> Grouping:
    """With one answer of each person to each set: the sum of their answers to the other items says which."""
    sample, sizes = grouping.sample, np.bincount(sets)
    if sizes.max() == 1:
        return grouping
    scores, turn = sample.scores.copy(), np.maximum(sample.scores[:, sizes[sets] == 1], 0).sum(axis=1)
    for items in (items for items in members(sets, len(sizes)) if len(items) > 1):
        by_name = items[np.argsort([str(sample.items[item]) for item in items])]  # so that their order decides nothing
        answered = scores[:, by_name] >= 0
        kept = answered.cumsum(axis=1) == (turn % np.maximum(answered.sum(axis=1), 1) + 1)[:, None]
        scores[:, by_name] = np.where(kept, scores[:, by_name], -1)
        turn += np.maximum(scores[:, by_name], 0).sum(axis=1)
    return replace(grouping, sample=replace(sample, scores=scores))
