"""Statistics that need no model: answer shares, item-rest correlations, alpha, floor and ceiling. All are weighted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rasch.cml.sample import ConditionalSample
from rasch.common.arrays import Floats, Ints, members, ratio


def answer_shares(sample: ConditionalSample) -> pd.DataFrame:
    totals = sample.reduced[0].totals
    shares = ratio(totals, totals.sum(axis=1, keepdims=True))
    by_item = [dict(zip(codes, row, strict=False)) for codes, row in zip(sample.codes, shares, strict=True)]
    table = pd.DataFrame(by_item, index=pd.Index(sample.items, name="item"))
    return table.sort_index(axis=1).rename_axis(columns="code")


def missing_shares(sample: ConditionalSample) -> Floats:
    """Of the persons who answered any item."""
    totals, cells = sample.reduced[0].totals, sample.reduced[0].cells
    lacking = np.bincount(cells.set, cells.weight, len(cells.sets)) * cells.sets.any(axis=1)
    shares: Floats = lacking @ ~cells.sets / lacking.sum()
    return np.where(totals.any(axis=1), shares, 1.0)


def answer_counts(sample: ConditionalSample) -> Floats:
    """The answers to each item, without sampling weights."""
    statistics, cell = sample.reduced
    sets = statistics.cells.sets
    return np.asarray(np.bincount(statistics.cells.set[cell], sample.sampling.counts, len(sets)) @ sets, np.float64)


def _deviations(sample: ConditionalSample) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
    """For a chunk of one booklet's rows: its items, the weights, who answered, and each score less its item's mean."""
    statistics, cell = sample.reduced
    means = ratio(statistics.totals @ np.arange(sample.width), statistics.totals.sum(axis=1), 0)
    blocks, block_of_cell = statistics.cells.blocks, np.empty(len(statistics.cells.set), dtype=np.int64)
    for number, block in enumerate(blocks):
        block_of_cell[block.cells] = number
    for block, in_block in zip(blocks, members(block_of_cell[cell], len(blocks)), strict=True):
        for rows in sample.chunks(in_block):
            scores = sample.scores[np.ix_(rows, block.items)]
            answered = (scores >= 0).astype(np.float64)
            yield block.items, sample.weight[rows], answered, (scores - means[block.items]) * answered


def item_rest(sample: ConditionalSample) -> Floats:
    """The correlation of each item with the mean of the other answers that the person gave.

    Answers are taken from their items' means, so that an easy booklet does not raise the rest. With complete answers
    this is the correlation with the sum of the other items.
    """
    sums = np.zeros((6, len(sample.items)))
    for items, weight, answered, item in _deviations(sample):
        n_others = answered.sum(axis=1, keepdims=True) - 1
        counted = answered * (n_others > 0)
        rest = (item.sum(axis=1, keepdims=True) - item) * counted / np.maximum(n_others, 1)
        item = item * counted
        sums[:, items] += [weight @ terms for terms in (counted, item, rest, item**2, rest**2, item * rest)]
    item_mean, rest_mean, item_square, rest_square, product = ratio(sums[1:], sums[0], 0)
    variances = np.array([item_square - item_mean**2, rest_square - rest_mean**2])
    spread = np.sqrt(np.where(variances > 1e-12, variances, 0).prod(axis=0))
    return ratio(product - item_mean * rest_mean, spread)


def _covariances(sample: ConditionalSample) -> tuple[Floats, Floats, int]:
    """The items' covariances, how much each counts in alpha, and the number of items that the median person answered.

    Each covariance comes from the persons who answered both items. Where most persons lack some item, as with
    booklets, each variance and covariance counts as often as it was observed.
    """
    n_items, cells = len(sample.items), sample.reduced[0].cells
    sums = np.zeros((3, n_items, n_items))
    for items, weight, answered, deviations in _deviations(sample):
        both, weighted = answered * weight[:, None], deviations * weight[:, None]
        sums[:, items[:, None], items] += [answered.T @ both, deviations.T @ both, deviations.T @ weighted]
    together, totals, products = sums
    covariance = ratio(products - ratio(totals * totals.T, together, 0), together, 0)
    length, asked = median_length(cells.sets.sum(axis=1)[cells.set], cells.weight), together.diagonal() > 0
    return covariance, together if length < np.count_nonzero(asked) else (together > 0).astype(np.float64), length


def _alpha(variances: Floats, covariances: Floats, length: int) -> Floats:
    """From the weighted sums of the variances and of the covariances, each stacked on the sum of its weights."""
    shared = ratio(*covariances)
    total = ratio(*variances) + (length - 1) * shared
    return ratio(length * shared, np.where((total > 1e-12) & (length > 1), total, 0))


def alphas(sample: ConditionalSample) -> tuple[float, Floats, int]:
    """Cronbach's alpha, alpha without each item, and the number of items that the first is for."""
    covariance, share, length = _covariances(sample)
    terms = np.stack([covariance * share, share])
    own = terms.diagonal(axis1=1, axis2=2)
    shared = (terms * ~np.eye(len(share), dtype=bool)).sum(axis=2)
    variances, covariances = own.sum(axis=1, keepdims=True), shared.sum(axis=1, keepdims=True)
    without = _alpha(variances - own, covariances - 2 * shared, length - 1)
    return float(_alpha(variances, covariances, length)[0]), np.where(own[1] > 0, without, np.nan), length


def median_length(n_answered: Ints, weights: Floats) -> int:
    cumulative = np.bincount(n_answered, weights).cumsum()
    return max(int(np.searchsorted(cumulative, cumulative[-1] / 2, side="right")), 2)


def plain_moments(sample: ConditionalSample, group: Ints) -> pd.DataFrame:
    """By group: the mean and sd of the sums of the codes, with a person's own mean for any answer that they lack.

    That mean is the share of the points that they could have had, so a testlet counts for as much as its parts.
    """
    points, possible = np.zeros((2, len(group)))
    for scores, codes in zip(sample.scores.T, sample.codes, strict=True):
        points += np.append(np.subtract(codes, min(codes)), 0)[scores]
        possible += np.ptp(codes) * (scores >= 0)
    lowest, highest = (sum(map(end, sample.codes)) for end in (min, max))
    plain, totals = lowest + (highest - lowest) * points / possible, np.bincount(group, sample.weight)
    means, sizes = np.bincount(group, sample.weight * plain) / totals, np.bincount(group, sample.sampling.counts)
    variances = np.bincount(group, sample.weight * (plain - means[group]) ** 2) / totals
    return pd.DataFrame({"mean": means, "sd": np.sqrt(ratio(variances * sizes, sizes.astype(float) - 1))})


def floor_and_ceiling(sample: ConditionalSample) -> tuple[float, float]:
    """The shares of the persons whose every answer is the lowest, and the highest."""
    cells = sample.reduced[0].cells
    lowest, highest = cells.score == 0, cells.score == (cells.sets @ sample.highest)[cells.set]
    return float(np.average(lowest, weights=cells.weight)), float(np.average(highest, weights=cells.weight))
