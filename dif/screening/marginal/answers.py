"""Each group's answers to each item: which have a finite easiness, and how much they say about it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif.screening.grouping import Grouping
from rasch.common.arrays import Flags, Floats
from rasch.common.curves import moments
from rasch.common.families.family import Family, ItemCurves
from rasch.common.integration import normal_weights

# An even grid of the trait, in standard deviations. Nodes two logits apart integrate a curve to one part in 10,000.
_REACH, _WIDEST_STEP, _LOGITS_APART, _MOST_NODES = 4.9, 0.7, 2.0, 201
_ROUNDS = 20
_UNUSED_SHARE = 1e-12  # stands for an answer that nobody gave, so that its step is finite


@dataclass(frozen=True, eq=False)
class Tallies:
    totals: Floats
    """The weight of the answers, by score, group and item."""
    sizes: Floats
    """The number of answers, by group and item."""
    mean_answers: Floats
    """By group: the mean of its persons' own mean scores."""
    lengths: Floats
    """By group: the points that a person could have had on the items asked."""
    left_out: Flags
    """By group and item: where the model can give no finite easiness, although the answers vary."""

    @classmethod
    def of(cls, grouping: Grouping) -> "Tallies":
        """Along a number, each side has all the answers twice, so that their difference is as precise as a slope."""
        if grouping.along:
            everybody = replace(grouping, parts=grouping.parts[:1], group=np.zeros_like(grouping.group), terms=None)
            one, both = cls.of(everybody), [0, 0]
            totals, sizes = 2 * one.totals[:, both], 2 * one.sizes[both]
            return cls(totals, sizes, one.mean_answers[both], one.lengths[both], one.left_out[both])
        sample, n_groups = grouping.sample, len(grouping.levels)
        keys = ((column + 1) * np.int64(n_groups) + grouping.group for column in sample.scores.T)
        length = (sample.width + 1) * n_groups
        counts = [
            (np.bincount(key, sample.weight, length), np.bincount(key, sample.sampling.counts, length)) for key in keys
        ]
        weighted, plain = np.array(counts, dtype=float).transpose(1, 2, 0).reshape(2, sample.width + 1, n_groups, -1)
        sizes, most = plain[1:].sum(axis=0), np.einsum("pi,i->p", sample.scores >= 0, sample.highest).max()
        weights = np.bincount(grouping.group, sample.weight)
        means = np.bincount(grouping.group, sample.weight * sample.mean_answers) / weights
        # A group that answers an item less than half as often as everybody does was not asked it, but for strays.
        persons = grouping.sizes.to_numpy()
        asked = 2 * sizes / persons[:, None] > sizes.sum(axis=0) / persons.sum()
        return cls(weighted[1:], sizes, means, np.minimum(asked @ sample.highest, most), np.zeros_like(asked))

    @cached_property
    def means(self) -> Floats:
        return moments(self.totals / np.maximum(self.totals.sum(axis=0), np.finfo(float).tiny))[0]

    @cached_property
    def finite(self) -> Flags:
        """Where a group's easiness is finite, in the groups that have two or more such items.

        An ordinal item's groups fall apart at any category that no group has answers on both sides of: those below it
        are infinitely far from those above. The part with the most answers is the finite one.
        """
        used, scores = self.totals > 0, np.arange(len(self.totals))[:, None, None]
        lowest, highest = used.argmax(axis=0), len(used) - 1 - used[::-1].argmax(axis=0)
        asked = used.any(axis=0)
        divides = ~(asked & (lowest < scores) & (scores < highest)).any(axis=1)
        at_divide = np.take_along_axis(divides, lowest, axis=0) & (lowest == highest)
        part = np.where(asked & ~at_divide, np.take_along_axis(divides.cumsum(axis=0), lowest, axis=0), -1)
        largest = ((part == scores + 1) * self.sizes).sum(axis=1).argmax(axis=0) + 1
        finite: Flags = (part == largest) & ~self.left_out
        finite[finite.sum(axis=1) < 2] = False
        return finite


def skipped_answers(totals: Floats) -> Flags:
    """By score, group and item: those that other groups gave, and this one did not, though it gave some either side."""
    used = totals > 0
    between = np.logical_or.accumulate(used) & np.logical_or.accumulate(used[::-1])[::-1]
    return np.asarray(between & ~used & used.any(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class PooledCurves:
    """Item curves without DIF that reproduce the pooled answers, with a normal trait in each group.

    They give working weights, and turn effects into score points and back. No linked estimate rests on them.
    """

    family: Family
    steps: Floats
    """By score and item."""
    slopes: Floats
    nodes: Floats
    """Of a standard normal variable."""
    traits: Floats
    """By node and group."""
    shares: Floats
    """Each group's share of each item's answers."""

    @classmethod
    def of(cls, tallies: Tallies, family: Family, slopes: Floats, means: Floats, sds: Floats) -> "PooledCurves":
        pooled = tallies.totals.sum(axis=1)
        pooled[0] += ~pooled.any(axis=0)  # an item that nobody answered
        shares = (tallies.totals.sum(axis=0) + 1e-100) / pooled.sum(axis=0)
        exists = np.logical_or.accumulate(pooled[::-1] > 0)[::-1]
        exists[1] = True
        steepest = np.abs(slopes).max() * sds.max() * np.sqrt(len(pooled) - 1)
        n_nodes = 1 + int(2 * _REACH * max(1 / _WIDEST_STEP, steepest / _LOGITS_APART))
        nodes = np.linspace(-_REACH, _REACH, min(n_nodes, _MOST_NODES))
        target = _steps_giving(family, pooled / pooled.sum(axis=0))
        curves = cls(family, np.where(exists, target, -np.inf), slopes, nodes, means + np.outer(nodes, sds), shares)
        for _ in range(_ROUNDS):  # iterative proportional fitting
            fitted = _steps_giving(family, (curves.by_group * shares).sum(axis=1))
            curves = replace(curves, steps=curves.steps + target - fitted)
        return curves

    @cached_property
    def _masses(self) -> Floats:
        return normal_weights(self.nodes)

    @cached_property
    def _curves(self) -> ItemCurves:
        return self.family.curves(self.steps[..., None], self.slopes[:, None], self.traits)

    def _averaged(self, table: Floats) -> Floats:
        """From (..., item, node, group) to (..., group, item)."""
        return np.swapaxes(self._masses @ table, -1, -2)

    @cached_property
    def by_group(self) -> Floats:
        """The share of each score, by score, group and item."""
        return self._averaged(self._curves.p)

    @cached_property
    def information(self) -> Floats:
        """What one answer says about easiness, by group and item."""
        return self._averaged(self._curves.easiness_information) + 1e-12

    @cached_property
    def rates(self) -> Floats:
        """The mean score's slope in easiness, by group and item."""
        return self._averaged(self._curves.expected_by_easiness) + 1e-12

    def score_gaps(self, item: int, shifts: Floats) -> Floats:
        """What these differences in easiness do to an item's mean score, in its standard deviations."""
        shares, logits = self.shares[:, item], self.traits * self.slopes[item]
        centre = self._masses @ logits @ shares
        trait = centre + self.nodes[:, None] * np.sqrt(self._masses @ (logits - centre) ** 2 @ shares)
        family, steps = self.family.of_items(slice(item, item + 1)), self.steps[:, item, None, None]
        higher, lower = (
            self._masses @ family.curves(steps, np.ones((1, 1)), trait + half).expected[0]
            for half in (shifts / 2, -shifts / 2)
        )
        gaps: Floats = (higher - lower) / np.sqrt(moments(self.by_group[:, :, item] @ shares)[1] + 1e-12)
        return gaps


def _steps_giving(family: Family, shares: Floats) -> Floats:
    """The steps under which the (score, item) shares are those at a trait of 0."""
    easiness = family.easiness_for(shares := shares + _UNUSED_SHARE)
    return np.log(shares / shares[0]) if easiness is None else np.pad(easiness, ((1, 0), (0, 0))).cumsum(axis=0)
