"""The score groups of the R1c test."""

import numpy as np

from rasch import limits
from rasch.cml.conditional import cell_probabilities
from rasch.cml.sample import Calibration
from rasch.cml.support import Support
from rasch.common.arrays import Floats, Ints, members
from rasch.common.bounds import require_within

ENOUGH = 5.0
"""The expected count at which the chi-square approximation is trusted (Cochran 1954)."""
_MOST_DESIGN_GROUPS = 10  # deciles, as in the Hosmer-Lemeshow test; the design's covariance grows with their square
_MOST_COVARIANCES = 50_000_000  # each group holds those of its items' parameters


def single_scores(fitted: Calibration) -> list[Ints]:
    """The rows of each set of answered items and raw score."""
    n_cells = len(fitted.solution.kept)
    what = "combinations of answered items and raw score"
    require_within(n_cells, _most_single(fitted), what, "Use score_groups='auto'.")
    return members(fitted.cell, n_cells)


def _most_single(fitted: Calibration) -> int:
    solution = fitted.solution
    largest = int((solution.statistics.cells.sets @ solution.support.free.sum(axis=1)).max())
    return min(limits.MAX_SCORE_GROUPS, _MOST_COVARIANCES // largest**2)


def pooled_scores(fitted: Calibration, level: Ints) -> list[Ints]:
    """The rows of runs of adjacent levels, each long enough for its expected counts. Two runs or more, if possible."""
    level_of_cell = np.empty(len(fitted.solution.kept), dtype=np.int64)
    level_of_cell[fitted.cell[fitted.informative]] = level[fitted.informative]
    levels, level_of_cell = np.unique(level_of_cell, return_inverse=True)
    if len(levels) == 1:
        return single_scores(fitted) if len(level_of_cell) <= _most_single(fitted) else [fitted.informative]
    expected = _expected_by_level(fitted, level_of_cell, len(levels))
    sample, most = fitted.sample, _MOST_COVARIANCES // fitted.solution.support.size**2
    if sample.sampling.weights is not None:
        expected /= weight_of_one(fitted)
        most = min(_MOST_DESIGN_GROUPS, limits.MAX_DESIGN_RESIDUALS // (2 * fitted.solution.support.size))
    group = _runs(expected, max(most, 2))
    return members(np.append(group[level_of_cell], -1)[fitted.cell], int(group[-1]) + 1)


def weight_of_one(fitted: Calibration) -> float:
    """The weight that counts as one person: with sampling weights, Kish's design effect."""
    weights = fitted.sample.sampling.weights
    return 1.0 if weights is None else float(np.average(weights, weights=fitted.sample.weight))


def with_lowest(support: Support, counts: Floats, answers: Floats) -> Floats:
    """Counts of the categories that have a parameter, followed by those of each estimated item's lowest."""
    lowest = answers - np.bincount(support.item, counts, len(answers))
    return np.concatenate([counts, lowest[support.estimated]])


def _expected_by_level(fitted: Calibration, level_of_cell: Ints, n_levels: int) -> Floats:
    solution, support = fitted.solution, fitted.solution.support
    counts, answers = np.zeros((n_levels, support.size)), np.zeros((n_levels, len(support.used)))
    for chunk in fitted.sample.chunks(np.arange(len(level_of_cell))):
        cells = solution.statistics.cells.take(chunk)
        weights = (level_of_cell[chunk] == np.arange(n_levels)[:, None]) * cells.weight
        counts += weights @ cell_probabilities(support, solution.parameters, cells)
        answers += weights @ cells.sets[cells.set]
    return np.array([with_lowest(support, *level) for level in zip(counts, answers, strict=True)])


def _runs(expected: Floats, most: int) -> Ints:
    """Each level's run. A remainder too thin to stand alone joins the run before it."""
    total, size = expected.sum(axis=0), expected.sum(axis=1)
    # A category too rare to fill two groups should not cost the test all its groups. The p-value is then simulated.
    needed = np.where(total >= 2 * ENOUGH, ENOUGH, 0) - 1e-6
    least_size = size.sum() / most if most < len(size) else 0
    group, number, start = np.empty(len(expected), dtype=np.int64), 0, 0
    cumulative = np.vstack([np.zeros_like(total), np.cumsum(expected, axis=0)])
    for end in range(1, len(expected) + 1):
        group[end - 1] = number
        run, rest = cumulative[end] - cumulative[start], total - cumulative[end]
        if (run >= needed).all() and (rest >= needed).all() and run.sum() >= least_size and needed.max() > 0:
            number, start = number + 1, end
    if group[-1] == 0:  # the two halves that are nearest in size
        group[np.abs(np.cumsum(size)[:-1] - size.sum() / 2).round(6).argmin() + 1 :] = 1
    return group
