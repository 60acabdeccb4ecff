"""Putting the groups on one scale by weighted least squares, and the sampling error of what that leaves over.

The values follow x[group, column] = easiness[column] + slope[column] origin[group] + DIF. With the easiness solved out,
the origins satisfy normal @ origins = totals, and each item adds a term of its own to both sides. So an item can be
left out of a link by subtraction, and nothing is fitted again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif.screening.evidence import GroupValues
from rasch.common.arrays import Flags, Floats, Ints, members


@dataclass(frozen=True, eq=False)
class FittedValues(GroupValues):
    """Values with their sampling covariance. The slopes are estimates too: they count as one more, last, row."""

    n_items: int
    times_covariance: Callable[[Floats], Floats]
    """Multiplies vectors, which are laid out by row, column and vector."""
    item_covariances: list[Floats]
    """Among each item's values and slopes, row by row."""

    @cached_property
    def columns(self) -> list[Ints]:
        """Each item's columns."""
        return members(self.item, self.n_items)


def components(shared: Floats) -> Ints:
    """From a matrix that is not zero where two groups share a column: a label that linked groups have in common."""
    if shared.all():
        return np.zeros(len(shared), dtype=np.intp)
    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(shared != 0)[1])


def shared_columns(present: Flags) -> Floats:
    """How many columns each pair of groups has in common."""
    counts = present.astype(np.float64)
    return counts @ counts.T


def centred(values: Floats, weights: Floats) -> Floats:
    """Each column less its weighted mean over the groups."""
    deviations: Floats = values - (shares_of(weights) * values).sum(axis=0)
    return deviations


def shares_of(weights: Floats) -> Floats:
    """Of each column's sum."""
    shares: Floats = weights / np.maximum(weights.sum(axis=0), np.finfo(float).tiny)
    return shares


def _normal(weights: Floats, slopes: Floats) -> Floats:
    pull = weights * slopes**2
    normal: Floats = np.diag(pull.sum(axis=1)) - pull @ shares_of(weights).T
    return normal


def _inverse(normal: Floats, component: Ints) -> Floats:
    """A generalised inverse, under which the origins of linked groups have a weighted mean of zero."""
    scale = np.sqrt(np.maximum(normal.diagonal(), 1e-12 * normal.max(initial=1e-12)))
    lengths = np.sqrt(np.bincount(component, scale**2))
    flat = (component[:, None] == component) * np.outer(scale, scale) / lengths[component] ** 2
    scales = np.outer(scale, scale)
    inverse: Floats = (np.linalg.inv(normal / scales + flat + 1e-12 * np.eye(len(scale))) - flat) / scales
    return inverse


class Origins:
    """The groups' origins when the values count with these weights."""

    def __init__(self, table: GroupValues, weights: Floats) -> None:
        self.weights, self._slopes = weights, table.slopes
        self._shared, self.normal = shared_columns(weights > 0), _normal(weights, table.slopes)
        self.component = components(self._shared)
        self.inverse = _inverse(self.normal, self.component)
        self._totals = (weights * centred(table.values, weights)) @ table.slopes
        self.origins = self.inverse @ self._totals
        self.aligned = table.values - np.outer(self.origins, table.slopes)

    @cached_property
    def _loadings(self) -> Floats:
        """How the totals move with each value. An error in a slope acts as one of -origin times it in the values."""
        pull = self.weights * self._slopes
        by_value = np.eye(len(pull))[:, None, :] * pull[:, :, None] - shares_of(self.weights)[:, :, None] * pull.T
        return np.concatenate([by_value, -np.tensordot(self.origins, by_value, axes=1)[None]])

    @property
    def loadings(self) -> Floats:
        """(row, column, group): how the origins move with each value and each slope."""
        return self._loadings @ self.inverse


@dataclass(frozen=True, eq=False)
class Aligned:
    """One item's values less each group's origin, group by group. Only their differences have a meaning."""

    values: Floats
    covariance: Floats
    component: Ints
    """Values can be compared only between groups of one component."""


class Link(Origins):
    """Origins with their sampling error."""

    def __init__(self, table: FittedValues, weights: Floats) -> None:
        super().__init__(table, weights)
        self._table = table
        self._with_totals = table.times_covariance(self._loadings)
        self._of_totals = np.tensordot(self._loadings, self._with_totals, axes=((0, 1), (0, 1)))

    def align(self, item: int, *, without_itself: bool) -> Aligned:
        table, n_groups = self._table, len(self.origins)
        columns, among = table.columns[item], table.item_covariances[item]
        values, slopes, weights = table.values[:, columns].ravel(), table.slopes[columns], self.weights[:, columns]
        with_totals, of_totals = self._with_totals[:, columns].reshape(-1, n_groups), self._of_totals
        origins, inverse, component = self.origins, self.inverse, self.component
        if without_itself and weights.any():
            loadings = self._loadings[:, columns].reshape(-1, n_groups)
            component = components(self._shared - shared_columns(weights > 0))
            inverse = _inverse(self.normal - _normal(weights, slopes), component)
            origins = inverse @ (self._totals - values @ loadings[: len(values)])
            of_totals = of_totals - loadings.T @ with_totals
            with_totals = with_totals - among @ loadings
            of_totals = of_totals - with_totals.T @ loadings
        by_totals = (inverse[:, None, :] * slopes[:, None]).reshape(-1, n_groups)
        by_slopes = (origins[:, None, None] * np.eye(len(columns))).reshape(len(values), len(columns))
        by_values = np.hstack([np.eye(len(values)), -by_slopes])
        crossed = by_values @ with_totals @ by_totals.T
        covariance = by_values @ among @ by_values.T - crossed - crossed.T + by_totals @ of_totals @ by_totals.T
        return Aligned(values - np.outer(origins, slopes).ravel(), covariance, component)
