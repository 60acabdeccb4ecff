"""One group's margins: the share of each answer above the lowest, and the mean product of each two items' scores.

Each margin is summed over the persons who answered its items. The scores in a product are measured from their means.
With complete answers that changes no test, and with gaps it keeps the means' errors out of the products.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dif.design.equations import Equations
from dif.fitting.moments import N_NODES, independent_answers, moments
from dif.fitting.solution import Solution
from rasch.cml.sufficient import answered_sets
from rasch.common.arrays import Flags, Floats, Ints, ratio

_VALUES_AT_A_TIME = 2_000_000
# Residuals are exact. Their covariance and derivatives only weigh them, so there this many profiles stand for all.
_MOST_PROFILES = 100


class Margins:
    def __init__(self, solution: Solution, rows: Ints) -> None:
        problem = solution.problem
        self._solution, self.rows = solution, rows[np.argsort(problem.profiles.of_row[rows], kind="stable")]
        self._scores, self._profiles = problem.sample.answers.scores[self.rows], problem.profiles.of_row[self.rows]
        self.n_persons = float(problem.sample.counts[rows].sum())
        weights = problem.sample.overall_weights[self.rows]
        self.weights: Floats = weights * (self.n_persons / weights.sum())
        """A group counts by its sample, and not by its population."""
        self._sets, of_row = answered_sets(self._scores)
        self._set_weights = np.bincount(of_row, self.weights).astype(np.float64)
        together = (self._sets.T * self._set_weights) @ self._sets
        self._centres = ratio(self.weights @ np.maximum(self._scores, 0), together.diagonal(), 0)

        possible = solution.equations.possible[1:] & (together.diagonal() > 0)
        steps, items = np.nonzero(possible)
        self._answers, self._pairs = (steps + 1, items), np.nonzero(np.triu(together, 1))
        self._of_pairs = slice(len(items), None)
        self._items = np.hstack([[items, items], self._pairs])
        """(2, margin): each margin's two items, or its one item twice."""
        self.counts: Floats = together[*self._items]

    @property
    def pair_counts(self) -> Floats:
        return self.counts[self._of_pairs]

    @cached_property
    def varying_columns(self) -> Flags:
        return np.asarray(np.ptp(self._solution.problem.design.covariates[:, np.unique(self._profiles)], axis=1) > 0)

    @cached_property
    def used_columns(self) -> Flags:
        return np.logical_or(self.varying_columns, self._solution.problem.design.covariates[:, self._profiles[0]])

    @cached_property
    def _typical(self) -> tuple[Floats, Floats]:
        """(column, profile) covariates and their shares: the group's own, or those at even quantiles of its trait."""
        profiles, of_row = np.unique(self._profiles, return_inverse=True)
        covariates = self._solution.problem.design.covariates[:, profiles]
        shares = np.bincount(of_row, self.weights) / self.n_persons
        if len(profiles) <= _MOST_PROFILES:
            return covariates, shares
        order = np.argsort(self._solution.equations.mean @ covariates)
        chosen = order[np.searchsorted(shares[order].cumsum(), (np.arange(_MOST_PROFILES) + 0.5) / _MOST_PROFILES)]
        return covariates[:, chosen], np.full(_MOST_PROFILES, 1 / _MOST_PROFILES)

    def _expected(self, equations: Equations, covariates: Floats) -> Floats:
        """(margin, profile)"""
        shares, products = moments(equations, covariates, self._centres)
        return np.concatenate([shares[self._answers], products[self._pairs]])

    def totals(self, equations: Equations) -> Floats:
        """The margins' expected sums."""
        covariates, shares = self._typical
        return self.counts * (self._expected(equations, covariates) @ shares)

    def _answered(self, answered: Flags) -> Flags:
        """From (row, item) to (row, margin)."""
        return answered[:, self._items[0]] & answered[:, self._items[1]]

    def by_person(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some of `rows`, and their (row, margin) values as observed and as expected, which are 0 without answers."""
        equations, covariates = self._solution.finite_equations, self._solution.problem.design.covariates
        by_profile = max(equations.possible.size * N_NODES, len(self._centres) ** 2)
        room = np.cumsum(len(self.counts) + by_profile * (np.diff(self._profiles, prepend=-1) > 0))
        starts = np.flatnonzero(np.diff(room // _VALUES_AT_A_TIME, prepend=-1)).tolist()
        for rows in map(slice, starts, [*starts[1:], None]):
            scores, (profiles, of_row) = self._scores[rows], np.unique(self._profiles[rows], return_inverse=True)
            (score, item), (first, second), centred = self._answers, self._pairs, scores - self._centres
            observed = np.hstack([scores[:, item] == score, centred[:, first] * centred[:, second]])
            answered = self._answered(scores >= 0)
            yield rows, observed * answered, self._expected(equations, covariates[:, profiles]).T[of_row] * answered

    @cached_property
    def sums(self) -> Floats:
        """(2, margin): as observed, and as expected."""
        return np.asarray(sum(self.weights[rows] @ np.stack(both) for rows, *both in self.by_person()))

    def correlations(self, sums: Floats) -> Floats:
        """Those of the pairs of items, from one row of `sums`. NaN where an item does not vary."""
        (score, item), (first, second), values = self._answers, self._pairs, sums / self.counts
        mean, square = (np.bincount(item, values[: len(item)] * score**power, len(self._centres)) for power in (1, 2))
        variances, off = np.where(square - mean**2 > 1e-9, square - mean**2, 0), mean - self._centres
        return ratio(values[self._of_pairs] - off[first] * off[second], np.sqrt(variances[first] * variances[second]))

    def covariance(self) -> Floats:
        """That of the sums under the model. Two margins covary through the persons who count in both."""
        in_both, stride = np.zeros((len(self.counts),) * 2), _VALUES_AT_A_TIME // len(self.counts)
        for start in range(0, len(self._sets), stride):
            some = slice(start, start + stride)
            root = self._answered(self._sets[some]) * np.sqrt(self._set_weights[some, None])
            in_both += root.T @ root
        covariates, shares = self._typical
        profiles = independent_answers(self._solution.finite_equations, covariates)
        in_both *= sum(share * self._of_one_person(*nodes) for share, nodes in zip(shares, profiles, strict=True))
        return in_both

    def _of_one_person(self, p: Floats, weights: Floats) -> Floats:
        """The covariance between the nodes, plus the mean of that at a node, where only a shared item adds any."""
        (score, item), (first, second) = self._answers, self._pairs
        centred = np.arange(len(p))[:, None, None] - self._centres[:, None]
        means = (p * centred).sum(axis=0)
        deviations = centred - means
        predicted = np.concatenate([p[score, item], means[first] * means[second]])
        root = (predicted - predicted @ weights[:, None]) * np.sqrt(weights)
        covariance: Floats = root @ root.T
        for shared in np.unique(item):
            own, pairs = np.flatnonzero(item == shared), np.flatnonzero((first == shared) | (second == shared))
            # (margin, score, node): how far each answer to the shared item moves a margin's mean at the node.
            of_answers = np.eye(len(p))[score[own], :, None] - p[score[own], None, shared]
            of_pairs = means[first[pairs] + second[pairs] - shared, None] * deviations[:, shared]
            margins = np.append(own, len(item) + pairs)
            root = (np.concatenate([of_answers, of_pairs]) * np.sqrt(p[:, shared] * weights)).reshape(len(margins), -1)
            covariance[np.ix_(margins, margins)] += root @ root.T
        variances, products = (p * deviations**2).sum(axis=0), np.arange(len(item), len(covariance))
        covariance[products, products] += (variances[first] * variances[second]) @ weights
        return covariance
