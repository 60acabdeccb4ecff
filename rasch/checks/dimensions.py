"""Martin-Löf's test that several sets of items measure one trait."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rasch.checks.simulated import PValue, answer_table
from rasch.cml.parameters import ItemParameters
from rasch.cml.sample import Calibration, ConditionalSample
from rasch.common.answers import Scores
from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.errors import DataError, left_out, require_items
from rasch.common.significance import TestResult

NAME = "Martin-Löf's likelihood ratio"

ItemSplit = str | Sequence[str] | Sequence[Sequence[str]]


def martin_lof(parameters: ItemParameters, split: ItemSplit, p_value: PValue) -> TestResult:
    """Compare one trait with one for each set, leaving the distribution of the scores free under both."""
    offered = parameters.fitted.sample
    sets = item_sets(parameters, split)
    if offered.sampling.design_based:
        return TestResult.not_testable(NAME, "this test has no correction for a sampling design")
    if len(sets) < 2:
        return TestResult.not_testable(NAME, "the estimated items do not fall into two sets")
    whole = offered.of_items(np.concatenate(sets))
    sample = whole.select(whole.usable("drop"))
    if not len(sample.rows):
        return TestResult.not_testable(NAME, "nobody answered all the items")

    ends = np.cumsum([0, *map(len, sets)])
    subscales = [sample.of_items(np.arange(start, end)) for start, end in pairwise(ends)]
    fitted = Calibration(sample, sample.solve())
    one, several = _score_counts([sample]), _score_counts(subscales)
    gain = sum(part.solve().loglik for part in subscales) - fitted.solution.loglik
    statistic = 2 * float(gain + several @ np.log(several) - one @ np.log(one))
    n_scores, n_parameters = zip(*map(_size, subscales), strict=True)
    df = math.prod(n_scores) + sum(n_parameters) - sum(_size(sample))
    n_dropped = offered.sampling.n_records - sample.sampling.n_records
    note = left_out(n_dropped, "a missing answer") if n_dropped else ""
    # Empty combinations of scores count as degrees of freedom but add little, so the chi-square loses its power.
    # A fifth may be empty, after Cochran's (1954) allowance for thin cells.
    n_combinations = math.prod(n_scores)
    thin = 5 * (n_combinations - len(several)) > n_combinations
    test = TestResult.chi_square(NAME, statistic, df, note)
    return p_value.settle(test, fitted, thin, partial(_simulated_excess, fitted, ends, p_value))


def _score_counts(subscales: Sequence[ConditionalSample]) -> Floats:
    """The persons with each combination of the subscales' scores that occurs."""
    weight = subscales[0].weight
    combination = group_rows([part.scores.sum(axis=1) for part in subscales], len(weight))[0]
    return np.bincount(combination, weight).astype(np.float64)


def _simulated_excess(fitted: Calibration, ends: Ints, p_value: PValue) -> Floats:
    """Tables are ranked by the ratio at the common item parameters, which spares refitting the sets in each."""
    estimated = fitted.solution.support.estimated
    bounds = np.unique(np.append(0, np.cumsum(estimated))[ends])
    log_gammas = [_log_gammas(part) for part in np.split(fitted.solution.log_weights[estimated], bounds[1:-1])]
    statistic = partial(_ratio_at_estimates, bounds[:-1], log_gammas)
    table = answer_table(fitted, fitted.informative)
    return p_value.draws(table, statistic) - float(statistic(table[None])[0])


def _log_gammas(log_weights: Floats) -> Floats:
    """The log symmetric functions of one set of items, for every score."""
    logs, width = np.zeros(1), log_weights.shape[1]
    for item in log_weights:
        shifted = [np.pad(logs + item[k], (k, width - 1 - k), constant_values=-np.inf) for k in range(width)]
        logs = np.logaddexp.reduce(shifted)
    return logs


def _ratio_at_estimates(starts: Ints, log_gammas: Sequence[Floats], tables: Scores) -> Floats:
    """Up to a constant that the margins fix."""
    values = np.empty(len(tables))
    for chain, scores in enumerate(np.add.reduceat(tables, starts, axis=1, dtype=np.int64)):
        counts = np.bincount(group_rows(scores, scores.shape[1])[0])
        expected = sum(logs[in_set].sum() for logs, in_set in zip(log_gammas, scores, strict=True))
        values[chain] = 2 * (counts @ np.log(counts) - expected)
    return values


def _size(sample: ConditionalSample) -> tuple[int, int]:
    """The raw scores that the categories in use can make, and the free item parameters."""
    used = sample.reduced[0].totals > 0
    if sample.families is None:
        n_parameters = int(used.sum()) - len(used) - 1
    else:
        used = (sample.families[:, None] == sample.families) @ used
        first = np.unique(sample.families, return_index=True)[1]
        n_parameters = int((used.sum(axis=1) > 1).sum() + np.maximum(used[first].sum(axis=1) - 2, 0).sum()) - 1
    reachable = np.ones(1, dtype=bool)
    for categories in used:
        reachable = np.convolve(reachable, categories)
    return int(reachable.sum()), n_parameters if (used.sum(axis=1) > 1).sum() > 1 else 0


def item_sets(parameters: ItemParameters, split: ItemSplit) -> list[Ints]:
    """The estimated items of each set. Items that the user did not name form a set of their own."""
    items, estimated = parameters.fitted.sample.items, parameters.fitted.solution.support.estimated
    if isinstance(split, str) or not isinstance(split, Iterable):
        if split != "median":
            raise DataError(f"split cannot be {split!r}. Give 'median', a list of items, or several such lists.")
        difficulty = parameters.difficulties["estimate"].to_numpy().round(8)
        named = [np.flatnonzero(difficulty <= np.median(difficulty[estimated]))]
    else:
        given: list[Any] = list(split)
        nested = all(isinstance(entry, Iterable) and not isinstance(entry, str) for entry in given)
        named = [
            np.array([_position(name, items) for name in names], dtype=int) for names in (given if nested else [given])
        ]
    times = np.bincount(np.concatenate([np.zeros(0, dtype=int), *named]), minlength=len(items))
    if times.max() > 1:
        raise DataError(f"split names {items[times.argmax()]!r} more than once. Put each item in one set.")
    sets = (positions[estimated[positions]] for positions in [*named, np.flatnonzero(times == 0)])
    return [positions for positions in sets if len(positions)]


def _position(name: str, items: Sequence[str]) -> int:
    require_items("split", [name], items)
    return items.index(name)
