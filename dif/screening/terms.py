"""The covariates of a screen: those that it holds fixed, and the number that it may follow in place of groups.

Each is free in every item, as a group is. That takes in whatever it does to the trait, so it needs no anchors.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rasch.cml.sample import ConditionalSample
from rasch.common.arrays import Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.covariates import Variable, check_covariate
from rasch.common.errors import DataError

_MOST_COLUMNS = 30  # each adds a parameter to every item, and the work goes with the square of those
_LEAST_SHARE = 1e-6  # of a column's variance that must be its own


@dataclass(frozen=True, eq=False)
class Terms:
    given: tuple[str, ...]
    categories: tuple[str, ...]
    """Those of `given` that are not numbers."""
    along: str | None
    columns: Floats
    """(column, person), each with a mean of 0 and a standard deviation of 1. Any number to follow is the first."""
    owners: tuple[str, ...]
    """Each column's covariate."""
    group: Ints
    """All 0 along a number."""
    weights: Floats
    scores: Floats
    """Each person's mean answer, less the mean of those items."""
    plain: Floats
    """The same as it is."""

    @classmethod
    def read(
        cls,
        data: pd.DataFrame,
        sample: ConditionalSample,
        group: Ints,
        names: Sequence[str],
        categorical: Collection[str],
        *,
        along: bool = False,
    ) -> "Terms":
        """Of persons who have them all. With `along`, the first is the number to follow."""
        answered, weights = sample.scores >= 0, sample.weight
        means = weights @ np.maximum(sample.scores, 0) / np.maximum(weights @ answered, 1e-100)
        scores = ((sample.scores - means) * answered).sum(axis=1) / answered.sum(axis=1)
        variables = [Variable.read(data, name, categorical).take(sample.rows) for name in names]
        for variable in variables:
            check_covariate(data, variable, categorical, lambda: scores)
        n_columns = sum(1 if each.levels is None else len(each.levels.levels) - 1 for each in variables)
        require_within(n_columns, _MOST_COLUMNS, "numbers and categories to hold fixed", "Combine some categories.")
        owners, columns = zip(*(pair for each in variables for pair in _standardised(each, weights)), strict=True)
        categories = tuple(each.name for each in variables if each.levels is not None)
        number, plain = names[0] if along else None, sample.mean_answers
        terms = cls(tuple(names[along:]), categories, number, np.array(columns), owners, group, weights, scores, plain)
        own_shares = np.diagonal(np.linalg.qr((terms._within * np.sqrt(weights / weights.sum())).T, mode="r")) ** 2
        if len(lacking := np.flatnonzero(np.append(own_shares, np.zeros(n_columns))[:n_columns] < _LEAST_SHARE)):
            others = "the number that is followed" if along else "the groups"
            raise DataError(
                f"{owners[lacking[0]]!r} cannot be held fixed, because it follows from {others} and any covariates "
                "before it. Take it out of `given`."
            )
        return terms

    def _group_means(self, rows: Floats, weights: Floats) -> Floats:
        """From (row, person) to (row, group)."""
        return np.array([np.bincount(self.group, weights * row) for row in rows]) / np.bincount(self.group, weights)

    @cached_property
    def _centres(self) -> Floats:
        return self._group_means(self.columns, self.weights)

    @cached_property
    def _within(self) -> Floats:
        return self.columns - self._centres[:, self.group]

    def regression(self, outcome: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Each group's intercept, and the columns' coefficients."""
        both = np.vstack([self.columns, outcome])
        centres = self._group_means(both, weights)
        within = both - centres[:, self.group]
        products = (within[:-1] * weights) @ within.T
        coefficients = np.linalg.lstsq(products[:, :-1], products[:, -1])[0].astype(np.float64)
        return centres[-1] - coefficients @ centres[:-1], coefficients

    def typical_items(self, effects: Floats) -> dict[str, int]:
        """For each covariate, the item whose (column, item) effects are nearest the items' median."""
        distances = np.nan_to_num((effects - np.nanmedian(effects, axis=1, keepdims=True)) ** 2, nan=np.inf)
        return {name: int(distances[np.array(self.owners) == name].sum(axis=0).argmin()) for name in self.given}

    @property
    def compared_at(self) -> Floats:
        """(column, side): every group is taken at the mean. A number is compared over one standard deviation."""
        return np.outer(np.arange(len(self.columns)) == 0, [-0.5, 0.5]) if self.along else np.zeros_like(self._centres)

    def moments(self, effects: Floats) -> tuple[Floats, Floats, Floats]:
        """For each side, if the columns have these effects on the trait.

        First, how far its persons lie above the place at which it is compared. Then the variance that the columns give
        them, and the part of that which counts as within the side: all of it, but for a number that is followed.
        """
        added = effects @ self._within
        apart = added - self.columns[0] * np.average(added * self.columns[0], weights=self.weights) * bool(self.along)
        beyond = effects @ (self._centres - self.compared_at)
        whole, within = self._group_means(np.array([added, apart]) ** 2, self.weights)
        return beyond, np.broadcast_to(whole, beyond.shape), np.broadcast_to(within, beyond.shape)


def _standardised(variable: Variable, weights: Floats) -> Iterator[tuple[str, Floats]]:
    """A category has a column for each level but its first."""
    if np.ptp(variable.values) == 0:
        raise DataError(f"{variable.name!r} is the same for everyone who is analysed. Leave it out.")
    n_levels = None if variable.levels is None else len(variable.levels.levels)
    for column in [variable.values] if n_levels is None else variable.values == np.arange(1, n_levels)[:, None]:
        centred = column - np.average(column, weights=weights)
        yield variable.name, centred / np.sqrt(np.average(centred**2, weights=weights))
