"""The conditional likelihood-ratio test of each item against the anchors other than itself, and its effects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif.screening.conditional.blocks import inner
from dif.screening.conditional.models import ConditionalPoint, GroupModels
from dif.screening.evidence import NOT_LINKED, NOT_SHARED, Examined, GroupValues, of_pairs
from dif.screening.grouping import Grouping
from rasch.cml.existence import calibrate
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.significance import TestResult, rao_scott

_NAME = "Conditional likelihood ratio"
_SHRINKAGE = 0.25  # a prior sd of 2 logits: enough to keep a small group's estimates finite, and unfelt in a large one
_RUN_OFF = 7.0  # a log-odds on its way to infinity is past this, and the gap between two that run together is not


@dataclass(frozen=True, eq=False)
class _Ratio:
    item: int
    test: TestResult
    others: Flags
    """The anchors other than the item."""
    freed: ConditionalPoint
    """The fit with only those anchors."""


class LikelihoodRatios:
    """The evidence of the conditional likelihood."""

    def __init__(self, grouping: Grouping, *, separate: bool) -> None:
        self._grouping, self._separate = grouping, separate
        self._models = GroupModels(calibrate(grouping.sample), grouping.group, len(grouping.levels), separate=separate)
        estimated = self._models.support.estimated
        self.eligible = np.array([self.df(estimated, item) > 0 for item in range(len(estimated))])

    @cached_property
    def values(self) -> GroupValues:
        models = self._models
        shifts = models.item >= 0
        information = models.pooled.information.diagonal(axis1=1, axis2=2)[:, shifts]
        apart = models.fit(np.zeros_like(self.eligible), shrinkage=_SHRINKAGE)
        weights = np.where(information > models.ridge, information, 0.0)
        return GroupValues(models.item[shifts], apart.values[:, shifts], weights, np.ones(shifts.sum()))

    def df(self, anchors: Flags, item: int) -> int:
        return self._models.df(anchors, item)

    def tests(self, anchors: Flags, items: Flags) -> list[TestResult]:
        return [ratio.test for ratio in self._ratios(anchors, items)]

    def examine(self, anchors: Flags) -> Iterator[Examined]:
        for ratio in self._ratios(anchors, np.ones_like(anchors)):
            steps = self._steps(ratio.item)
            shape = *[len(self._grouping.levels)] * 2, len(steps)
            if ratio.test.df:
                yield Examined(ratio.test, steps, *self._effects(ratio))
            else:
                yield Examined(ratio.test, steps, np.full(shape, np.nan), np.zeros((*shape, len(steps))))

    def _ratios(self, anchors: Flags, items: Flags) -> Iterator[_Ratio]:
        """One of each test's two models has just these anchors, so each item takes one more fit."""
        models = self._models
        base = models.fit(anchors)
        for item in np.flatnonzero(items).tolist():
            itself = np.arange(len(anchors)) == item
            held, others = anchors | itself, anchors & ~itself
            if not (df := models.df(held, item)):
                yield _Ratio(item, TestResult.not_testable(_NAME, self._obstacle(item)), others, base)
                continue
            null, freed = (base, models.fit(others, base)) if anchors[item] else (models.fit(held, base), base)
            statistic = 2 * (freed.loglik - null.loglik)
            if not (null.converged and freed.converged):
                test = TestResult.not_testable(_NAME, "a fit did not converge")
            elif models.sample.sampling.design_based:
                covariance = models.design_covariance(null, models.departures(null, held, item))
                test = rao_scott(_NAME, statistic, df, covariance, models.design_df)
            else:
                test = TestResult.chi_square(_NAME, statistic, df)
            yield _Ratio(item, test, others, freed)

    def _obstacle(self, item: int) -> str:
        if not self._models.support.estimated[item]:
            return "its answers do not vary among persons with the same score"
        return NOT_LINKED if self.eligible[item] else NOT_SHARED

    def _steps(self, item: int) -> Ints:
        support = self._models.support
        if not self._separate:
            return np.array([[support.lowest[item], support.highest[item]]])
        of_item, lower, upper = support.steps()
        return np.column_stack([lower[of_item == item], upper[of_item == item]])

    def _effects(self, ratio: _Ratio) -> tuple[Floats, Floats]:
        """Shifts per score point. Each is judged finite or not as a log-odds between two categories."""
        models, grouping, point = self._models, self._grouping, ratio.freed
        spans = np.diag(models.width.astype(np.float64))[:, models.item == ratio.item]
        widths, shape = spans.sum(axis=0), (len(grouping.levels), spans.shape[1])
        contrasts = np.kron(np.eye(shape[0])[:, None, :], spans[None]).astype(np.float64, copy=False)

        def variances(covariance: Floats) -> Floats:
            return of_pairs(covariance.reshape(*shape, *shape)).diagonal(axis1=2, axis2=3)

        values = inner(contrasts, point.values[:, :, None]).reshape(shape)
        estimate, influence = values[:, None] - values, models.inverse(point, ratio.others) @ contrasts
        covariance = inner(contrasts, influence)
        # Only the ridge holds a contrast that has no information, so its variance is of the order of 1 / ridge.
        vast = np.clip(1e-3 / models.ridge, 20, 1e5)
        if (loose := variances(covariance) > vast).any():
            linked = variances(inner(contrasts, models.inverse(models.pooled, ratio.others) @ contrasts)) < vast
            infinite = np.where(linked & (np.abs(estimate) > _RUN_OFF), np.copysign(np.inf, estimate), np.nan)
            estimate = np.where(loose, infinite, estimate)
        if models.sample.sampling.design_based:
            covariance = models.design_covariance(point, influence)
        return estimate / widths, of_pairs(covariance.reshape(*shape, *shape)) / np.outer(widths, widths)
