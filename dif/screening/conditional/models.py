"""Models in which the anchors are the same in every group, and each other item is free to differ.

The likelihood, its derivatives and the pooled fit are `rasch`'s. A screen needs one model per item, each a short way
from the last, so here they are reached from a neighbour and solved group by group.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif.screening.conditional.blocks import SharedInverse, inner
from rasch.cml.conditional import cell_probabilities, sum_moments
from rasch.cml.estimation import ConditionalSolution, whitening
from rasch.cml.sample import Calibration
from rasch.cml.sufficient import Cells, take_rows
from rasch.common.arrays import Flags, Floats, Ints, members

_RIDGE = 1e-10  # per person, and so just above the rounding error in the information
_LONGEST_STEP = 3.0
_MOST_STEPS = 300
_LOST_IN_ROUNDING = 1e-5  # far out towards a limit, the log-likelihood is too rough to show a smaller rise
_LAST_STEP = 2e-3  # a step this short is taken on trust, which leaves an error of about its square


@dataclass(frozen=True, eq=False)
class _Group:
    rows: Ints
    """The informative persons."""
    cell: Ints
    cells: Cells
    totals: Floats


@dataclass(frozen=True, eq=False)
class ConditionalPoint:
    """Parameters by group, with the log-likelihood there and its derivatives by group."""

    values: Floats
    loglik: float
    gradient: Floats
    information: Floats
    converged: bool = True


class GroupModels:
    """The parameters are shifts in easiness, which DIF can change, and then any that keep an item's steps apart."""

    def __init__(self, pooled: Calibration, group: Ints, n_groups: int, *, separate: bool) -> None:
        self.sample, self.support = pooled.sample, pooled.solution.support
        self._groups = [_group(pooled, rows) for rows in members(np.where(pooled.cell >= 0, group, -1), n_groups)]
        self.sizes = np.array([part.cells.weight.sum() for part in self._groups])
        self.total = float(self.sizes.sum())
        self.ridge = min(_RIDGE * self.total, 1e-3)
        self.informative = pooled.informative
        self.item, self.width, self._design = _parameters(pooled.solution, separate)
        """Each parameter's item (-1 if DIF cannot change it), and the score points that it spans."""
        start = np.linalg.lstsq(self._design, pooled.solution.parameters)[0]
        self.pooled = self._at(np.tile(start, (n_groups, 1)))

    @cached_property
    def design_df(self) -> int:
        return self.sample.sampling.select(self.informative).df

    def free(self, anchors: Flags) -> Flags:
        """The parameters that differ between groups."""
        return (self.item >= 0) & ~anchors[self.item]

    def inverse(self, point: ConditionalPoint, anchors: Flags) -> SharedInverse:
        return SharedInverse(point.information, self.free(anchors), self.ridge)

    def fit(self, anchors: Flags, near: ConditionalPoint | None = None, *, shrinkage: float = 0.0) -> ConditionalPoint:
        """The maximum, or a point at which the likelihood has reached its limit.

        `shrinkage` is the precision of a normal prior around the pooled estimates, which keeps all estimates finite.
        """
        free = self.free(anchors)
        point = self.pooled if near is None else self._moved(near, anchors)
        negligible = max(1e-8, 1e-2 * self.ridge)
        for _ in range(_MOST_STEPS):
            gradient = point.gradient - shrinkage * free * (point.values - self.pooled.values)
            inverse = SharedInverse(point.information + np.diag(shrinkage * free), free, self.ridge)
            step = (inverse @ gradient[:, :, None])[:, :, 0]
            gain = float(np.vdot(gradient, step)) / 2
            if gain < negligible or (gain < 0.01 and np.abs(step).max() < _LAST_STEP):
                left = point.gradient - (point.information @ step[:, :, None])[:, :, 0]
                return ConditionalPoint(point.values + step, point.loglik + gain, left, point.information)
            better = self._uphill(point, _shortened(step), np.where(free, shrinkage, 0.0))
            if better is None:
                return replace(point, converged=bool(np.vdot(gradient, _shortened(step)) < _LOST_IN_ROUNDING))
            point = better
        return replace(point, converged=False)

    def _at(self, values: Floats) -> ConditionalPoint:
        loglik, gradients, informations = 0.0, [], []
        for part, parameters in zip(self._groups, values @ self._design.T, strict=True):
            moments = sum_moments(self.support, parameters, part.cells)
            loglik += float(part.totals @ parameters) - moments.log_gamma
            gradients.append(part.totals - moments.expected)
            informations.append(moments.information)
        return ConditionalPoint(values, loglik, gradients @ self._design, self._design.T @ informations @ self._design)

    def _moved(self, near: ConditionalPoint, anchors: Flags) -> ConditionalPoint:
        """Where a neighbouring model's quadratic puts this model's maximum, if that beats the pooled fit."""
        weight = near.information.diagonal(axis1=1, axis2=2) + self.ridge
        values = np.where(self.free(anchors), near.values, np.average(near.values, axis=0, weights=weight))
        gradient = near.gradient[:, :, None] - near.information @ (values - near.values)[:, :, None]
        point = self._at(values + _shortened((self.inverse(near, anchors) @ gradient)[:, :, 0]))
        return point if point.loglik > self.pooled.loglik else self.pooled

    def _uphill(self, point: ConditionalPoint, step: Floats, precision: Floats) -> ConditionalPoint | None:
        def height(at: ConditionalPoint) -> float:
            return at.loglik - float((precision * (at.values - self.pooled.values) ** 2).sum()) / 2

        trials = (self._at(point.values + step / 2**halvings) for halvings in range(12))
        return next((trial for trial in trials if height(trial) > height(point) - 1e-12 * self.total), None)

    def departures(self, point: ConditionalPoint, anchors: Flags, item: int) -> Floats:
        """The ways in which freeing one of the anchors can change the likelihood, each of information 1 at a point.

        What the model with these anchors can already follow is taken out. By group, parameter and way.
        """
        n_groups, shifts = len(self.sizes), np.flatnonzero(self.item == item)
        directions = np.zeros((n_groups, len(self.item), n_groups * len(shifts)))
        group, shift = np.divmod(np.arange(directions.shape[2]), len(shifts))
        directions[group, shifts[shift], np.arange(len(group))] = 1
        directions -= self.inverse(point, anchors) @ (point.information @ directions)
        return directions @ whitening(inner(directions, point.information @ directions), self.total)

    def df(self, anchors: Flags, item: int) -> int:
        """The parameters that freeing one of the anchors adds.

        They are counted at the pooled fit: one that ends at infinity counts, and one for an item never asked does not.
        """
        if not self.support.estimated[item] or np.count_nonzero(anchors & self.support.estimated) < 2:
            return 0
        if self._complete:
            return (len(self.sizes) - 1) * int(np.count_nonzero(self.item == item))
        return int(self.departures(self.pooled, anchors, item).shape[2])

    @cached_property
    def _complete(self) -> bool:
        """Whether each group by itself says something about every parameter but the origin."""
        return all(whitening(part, self.total).shape[1] == len(self.item) - 1 for part in self.pooled.information)

    def design_covariance(self, point: ConditionalPoint, directions: Floats) -> Floats:
        """The sampling design's covariance of the gradient at a point, along some directions."""
        return self.sample.sampling.covariance(self._gradients(point, directions))

    def _gradients(self, point: ConditionalPoint, directions: Floats) -> Iterator[tuple[Ints, Floats]]:
        support = self.support
        for part, values, along in zip(self._groups, point.values, self._design @ directions, strict=True):
            expected = cell_probabilities(support, self._design @ values, part.cells) @ along
            for chunk in self.sample.chunks(np.arange(len(part.rows))):
                observed = take_rows(self.sample.scores, part.rows[chunk])[:, support.item] == support.score
                yield part.rows[chunk], observed @ along - expected[part.cell[chunk]]


def _group(pooled: Calibration, rows: Ints) -> _Group:
    statistics, cell = pooled.statistics_of(rows)
    return _Group(rows, cell, statistics.cells, statistics.totals[pooled.solution.support.free])


def _parameters(pooled: ConditionalSolution, separate: bool) -> tuple[Ints, Ints, Floats]:
    """Each parameter's item and width, and the matrix that turns them all into the categories' log-odds."""
    support = pooled.support
    if separate:
        item, lower, upper = support.steps()
    else:
        item = np.flatnonzero(support.estimated)
        lower, upper = support.lowest[item], support.highest[item]
    shifts = (support.item[:, None] == item) * np.clip(support.score[:, None] - lower, 0.0, upper - lower)
    allowed = np.hstack([pooled.basis, pooled.flat])
    spacings = allowed @ np.linalg.svd(allowed.T @ shifts)[0][:, len(item) :]
    none = np.zeros(spacings.shape[1], dtype=np.int64)
    return np.append(item, none - 1), np.append(upper - lower, none), np.hstack([shifts, spacings])


def _shortened(step: Floats) -> Floats:
    return step * (_LONGEST_STEP / max(float(np.abs(step).max()), _LONGEST_STEP))
