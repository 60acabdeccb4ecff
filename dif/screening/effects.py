"""How much easier each item is for one group than for another, and whether that is much."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dif.screening.decision import Decision
from dif.screening.evidence import Examined
from dif.screening.grouping import Grouping
from dif.screening.marginal.answers import PooledCurves
from rasch.common.arrays import Flags, Floats, Ints

ESTIMATED, SEPARATED, NOT_ESTIMABLE = "estimated", "separated", "not estimable"
NEGLIGIBLE, MODERATE, LARGE = "negligible", "moderate", "large"
_SIZES = ["", NEGLIGIBLE, MODERATE, LARGE]
BINARY_LIMITS = 0.43, 0.64
"""The logits from which DIF in a binary item is moderate, and large: the ETS limits of 1 and 1.5 delta units."""
ORDINAL_LIMITS = 0.17, 0.25
"""The same for an ordinal item, as the gap in its expected score over its standard deviation: NAEP's limits."""
_FAR = 50.0  # logits: an infinite effect moves the expected score no further than this does
_STEP_COLUMNS = ["item", "group", "lower_code", "upper_code", "estimate", "se", "lower", "upper", "status"]


def step_table(grouping: Grouping, examined: Sequence[Examined]) -> pd.DataFrame:
    """By item, focal group and step."""
    if not examined:
        return pd.DataFrame(columns=_STEP_COLUMNS)
    sample = grouping.sample
    rows = [
        (item, grouping.levels[group], codes[lower], codes[upper])
        for item, codes, found in zip(sample.items, sample.codes, examined, strict=True)
        for group in grouping.focal
        for lower, upper in found.steps
    ]
    pairs = grouping.focal, grouping.reference
    estimate = np.concatenate([found.estimates[pairs].ravel() for found in examined])
    variance = np.concatenate([found.covariances[pairs].diagonal(axis1=1, axis2=2).ravel() for found in examined])
    return pd.DataFrame(rows, columns=_STEP_COLUMNS[:4]).assign(**_with_intervals(grouping, estimate, variance))


def _over_steps(found: Examined) -> Floats:
    """The mean over the steps that both groups have, and its variance. With no such step it may be infinite."""
    finite = np.isfinite(found.estimates)
    widths = finite * (found.steps[:, 1] - found.steps[:, 0])
    shares = widths / np.maximum(widths.sum(axis=2, keepdims=True), 1)
    mean = (shares * np.where(finite, found.estimates, 0)).sum(axis=2)
    rises, falls = (found.estimates == np.inf).any(axis=2), (found.estimates == -np.inf).any(axis=2)
    estimate = np.select([finite.any(axis=2), rises & ~falls, falls & ~rises], [mean, np.inf, -np.inf], np.nan)
    return np.array([estimate, np.einsum("ghk,ghkl,ghl->gh", shares, found.covariances, shares)])


def _with_intervals(grouping: Grouping, estimate: Floats, variance: Floats) -> dict[str, Any]:
    # A design's variance is a difference of sums, which rounding can leave just below zero.
    se = np.where(np.isfinite(estimate), np.sqrt(np.maximum(variance, 0)), np.nan)
    margin = grouping.sample.sampling.critical_value() * se
    status = np.select([np.isnan(estimate), np.isinf(estimate)], [NOT_ESTIMABLE, SEPARATED], ESTIMATED)
    return {"estimate": estimate, "se": se, "lower": estimate - margin, "upper": estimate + margin, "status": status}


@dataclass(frozen=True, eq=False)
class PairEffects:
    """By item, first group and second. Sizes go by all the pairs, so that the reference group decides none of them."""

    grouping: Grouping
    estimate: Floats
    variance: Floats
    slope_dif: Floats
    score_gap: Floats
    level: Ints
    """A position in `_SIZES`."""
    stands_out: Flags
    """The effects that chance does not explain or, failing any, the item's surest."""
    matters: Flags
    at_most: Ints
    """By item: the largest size within the 95% interval of any of its effects."""

    @classmethod
    def of(cls, grouping: Grouping, decision: Decision, curves: PooledCurves) -> "PairEffects":
        """Where an item's slopes differ too, its size goes by the root mean square distance between two logits."""
        estimate, variance = np.stack([_over_steps(found) for found in decision.examined], axis=1)
        n_groups, tilted = len(grouping.levels), decision.slopes_differ[:, None, None]
        estimate[:, np.arange(n_groups), np.arange(n_groups)] = np.nan
        distance = np.hypot(estimate, np.where(tilted, np.nan_to_num(decision.slopes.estimates), 0))
        shifts = np.clip(np.nan_to_num(np.copysign(distance, estimate)), -_FAR, _FAR)
        score_gap, (first, second) = np.zeros_like(shifts), np.triu_indices(n_groups, 1)
        score_gap[:, first, second] = [
            curves.score_gaps(item, shift[first, second]) for item, shift in enumerate(shifts)
        ]
        score_gap = np.where(np.isnan(estimate), np.nan, score_gap - score_gap.transpose(0, 2, 1))

        ordinal = (grouping.sample.highest > 1)[:, None, None]
        amount = np.where(ordinal, np.abs(score_gap), distance)
        limits = np.where(ordinal[..., None], (0, *ORDINAL_LIMITS), (0, *BINARY_LIMITS))
        level = (amount[..., None] >= limits).sum(axis=-1)
        # Among many groups the largest estimate is usually a small group's noise, which must not size the item.
        with np.errstate(divide="ignore", invalid="ignore"):
            z = np.where(np.isinf(estimate), np.inf, np.nan_to_num(np.abs(estimate) / np.sqrt(variance), nan=-1))
        critical = grouping.sample.sampling.critical_value(1 - 0.05 / len(first))
        stands_out = z >= np.minimum(critical, z.max(axis=(1, 2), keepdims=True) - 1e-9)
        matters = decision.flagged[:, None, None] & (level > _SIZES.index(NEGLIGIBLE)) & (stands_out | tilted)
        reach = np.abs(estimate) + grouping.sample.sampling.critical_value() * np.sqrt(np.abs(variance))
        far = np.fmin(reach[:, first, second], _FAR).max(axis=1, keepdims=True)
        far = np.where(ordinal[:, 0], np.abs([curves.score_gaps(*pair) for pair in enumerate(far)]), far)
        at_most = np.maximum((far >= limits[:, 0, 0]).sum(axis=1), level.max(axis=(1, 2)))
        slope_dif = decision.slopes.estimates
        return cls(grouping, estimate, variance, slope_dif, score_gap, level, stands_out, matters, at_most)

    @property
    def sizes_at_most(self) -> list[str]:
        return [_SIZES[level] for level in self.at_most]

    def _rows(self, item: Ints, first: Ints, second: Ints | int) -> dict[str, Any]:
        cells = item, first, second
        sizes = {"size": np.array(_SIZES)[self.level[cells]], "matters": self.matters[cells]}
        effects = _with_intervals(self.grouping, self.estimate[cells], self.variance[cells])
        return effects | {"slope_dif": self.slope_dif[cells], "score_gap": self.score_gap[cells]} | sizes

    def table(self) -> pd.DataFrame:
        """By item and focal group, against the reference."""
        grouping = self.grouping
        item, group = (part.ravel() for part in np.meshgrid(range(len(self.level)), grouping.focal, indexing="ij"))
        names = {"item": [grouping.sample.items[k] for k in item], "group": [grouping.levels[k] for k in group]}
        return pd.DataFrame(names | self._rows(item, group, grouping.reference))

    def _largest(self, *pairs: Ints | int) -> Ints:
        """For each item, which of these pairs has the largest effect: of those that matter, or else that stand out."""
        sizes = np.nan_to_num(np.tanh(np.abs(self.score_gap)), nan=-1)
        merit = 4 * self.matters + 2 * (self.stands_out & ~self.matters) + sizes
        largest: Ints = merit[:, *pairs].argmax(axis=1)
        return largest

    def leading_rows(self) -> Ints:
        """The row of `table` with each item's largest effect."""
        focal = self.grouping.focal
        return np.arange(len(self.level)) * len(focal) + self._largest(focal, self.grouping.reference)

    def widest(self) -> pd.DataFrame:
        """By item: the two groups between which it differs most, the one that finds it easier first."""
        items, pairs = np.arange(len(self.level)), np.array(np.triu_indices(len(self.grouping.levels), 1))
        chosen = pairs[:, self._largest(*pairs)]
        easier, harder = np.where(self.estimate[items, *chosen] < 0, chosen[::-1], chosen)
        levels = np.array(self.grouping.levels, dtype=object)
        return pd.DataFrame(
            {"easier_for": levels[easier], "harder_for": levels[harder]} | self._rows(items, easier, harder)
        )
