"""Array types, and the grouping of rows that every reduction to sufficient statistics starts from."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def ratio(numerator: Floats, denominator: Floats, otherwise: float = np.nan) -> Floats:
    """The quotient where the denominator, which may be broadcast, is above zero."""
    quotient: Floats = np.divide(numerator, denominator, out=np.full_like(numerator, otherwise), where=denominator > 0)
    return quotient


def group_rows(keys: Iterable[NDArray[Any]], n_rows: int) -> tuple[Ints, Ints]:
    """Number the distinct combinations of the keys, in order of first appearance.

    Returns each row's group and each group's first row. Hashing keeps the cost linear in the rows.
    """
    combined = np.zeros(n_rows, dtype=np.int64)
    if n_rows == 1:  # as in every model without covariates, where hashing would be all the cost
        return combined, combined.copy()
    size = 1
    for key in keys:
        if key.dtype.kind in "iub" and n_rows and key.min() >= 0 and key.max() < n_rows:
            codes, width = key.astype(np.int64, copy=False), int(key.max()) + 1
        else:
            codes, values = pd.factorize(key, use_na_sentinel=False)
            width = len(values)
        if size * width >= 2**62:
            combined, values = pd.factorize(combined)
            size = len(values)
        combined *= width
        combined += codes
        size *= width
    group, values = pd.factorize(combined)
    first = np.empty(len(values), dtype=np.int64)
    first[group[::-1]] = np.arange(n_rows - 1, -1, -1)
    return group, first


def members(group: Ints, n_groups: int) -> list[Ints]:
    """The positions of each group's members, ascending. Group -1 is left out."""
    order = np.argsort(group.astype(np.int16) if n_groups < 2**15 else group, kind="stable")
    ends = np.bincount(group + 1, minlength=n_groups + 1).cumsum().tolist()
    return [order[start:end] for start, end in pairwise(ends)]


def some_of(values: Ints, most: int) -> Ints:
    """All the values or, if they are too many, a fixed random choice of them."""
    if len(values) <= most:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), most, replace=False))]
