"""Martin-Löf's test that several sets of items measure one trait."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from rasch.arrays import Ints, group_rows
from rasch.errors import DataError, counted, suggestion
from rasch.parameters import ItemParameters
from rasch.results import TestResult
from rasch.sample import Sample

NAME = "Martin-Löf's likelihood ratio"


def martin_lof(parameters: ItemParameters, split: str | Sequence[str] | Sequence[Sequence[str]]) -> TestResult:
    """Compare one trait with one for each set, leaving the distribution of the scores free under both."""
    offered = parameters.fitted.sample
    sets = _item_sets(parameters, split)
    if offered.sampling.design_based:
        return TestResult.not_testable(NAME, "this test has no correction for a sampling design")
    if len(sets) < 2:
        return TestResult.not_testable(NAME, "the estimated items do not fall into two sets")
    whole = _with_items(offered, np.concatenate(sets))
    sample = whole.select(whole.usable("drop"))
    if not len(sample.rows):
        return TestResult.not_testable(NAME, "nobody answered all the items")

    ends = np.cumsum([0, *map(len, sets)])
    subscales = [_with_items(sample, np.arange(start, end)) for start, end in pairwise(ends)]
    (one, one_size), (several, several_size) = _model([sample]), _model(subscales)
    n_dropped = offered.sampling.n_persons - sample.sampling.n_persons
    note = f"Left out for a missing answer: {counted(n_dropped, 'person')}." if n_dropped else ""
    return TestResult.chi_square(NAME, 2 * (several - one), several_size - one_size, note)


def _model(subscales: Sequence[Sample]) -> tuple[float, int]:
    """The log-likelihood and the number of parameters, with a free joint distribution of the subscales' scores."""
    weight = subscales[0].weight
    counts = np.bincount(group_rows([part.scores.sum(axis=1) for part in subscales], len(weight))[0], weight)
    loglik = float(counts @ np.log(counts / counts.sum())) + sum(part.solve().loglik for part in subscales)
    n_scores, n_item_parameters = zip(*map(_size, subscales), strict=True)
    return loglik, math.prod(n_scores) - 1 + sum(n_item_parameters)


def _size(sample: Sample) -> tuple[int, int]:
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


def _with_items(sample: Sample, items: Ints) -> Sample:
    names, codes = tuple(sample.items[i] for i in items), tuple(sample.codes[i] for i in items)
    return replace(sample, items=names, codes=codes, scores=sample.scores.T[items].T)


def _item_sets(parameters: ItemParameters, split: str | Sequence[str] | Sequence[Sequence[str]]) -> list[Ints]:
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
    if name not in items:
        raise DataError(f"split names {name!r}, which is not an item. {suggestion(name, items)}")
    return items.index(name)
