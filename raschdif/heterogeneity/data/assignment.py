"""How the treatment was assigned, and whom the rows stand for: blocks, chances, clusters and sampling weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints, group_rows
from raschdif.heterogeneity.data.additive import AdditiveModel

_SAME_CHANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Units:
    """The independent pieces of an experiment, from which standard errors come: persons, clusters or small blocks."""

    unit: Ints
    """Each row's unit, numbered from 0."""
    stratum: Ints
    """For each unit, the arm of a block that it is compared within."""
    share: Floats
    """Each unit's share of its stratum's rows. 0 for a unit that is in no stratum."""
    inflation: Floats
    """The factor that makes up for what a unit's variance loses by being measured from its stratum's mean."""
    deflation: Floats
    """The jackknife makes up for measuring from the arm's mean. In a stratum this takes that out, so it counts once."""

    @classmethod
    def independent(cls, cluster: Ints) -> "Units":
        n_units = int(cluster.max()) + 1
        return cls(cluster, np.zeros(n_units, np.int64), np.zeros(n_units), *np.ones((2, n_units)))

    def by_stratum(self, values: Floats) -> Floats:
        return np.bincount(self.stratum, values).astype(float)


@dataclass(frozen=True, eq=False)
class Assignment:
    """The design of a comparison of two arms. Every array has an entry for each row."""

    treated: Flags
    cluster: Ints
    """Numbered from 0. Without clusters, each row is its own."""
    weight: Floats
    """How much of the population the row stands for."""
    chance: Floats | None = None
    """The chance of treatment. None where it is the same for all."""
    block: Ints | None = None
    """Numbered from 0. Each block holds both arms, and `chance` is its treated share."""
    is_estimated: bool = False
    """Whether `chance` is a model's."""
    likeness: float = 0.0
    """The correlation between the outcomes of two rows of a cluster. It bears on no estimate, only on its error."""

    def in_blocks(self, block: Ints) -> "Assignment":
        block = renumbered(block)
        return replace(self, block=block, chance=group_means(self.treated, block))

    def select(self, rows: Flags) -> "Assignment":
        """Some rows as an experiment of their own. If they break up a block, they keep its chance as a known one."""
        chance = None if self.chance is None else self.chance[rows]
        part = Assignment(self.treated[rows], renumbered(self.cluster[rows]), self.weight[rows], chance)
        if self.block is not None and has_both_arms(part.treated, self.block[rows]).all():
            return part.in_blocks(self.block[rows])
        return part

    def with_estimated_chance(self, model: AdditiveModel) -> "Assignment":
        chance = estimated_chance(model, self.treated, self.cluster)
        return replace(self, chance=chance, is_estimated=True) if np.ptp(chance) > _SAME_CHANCE else self

    def controls(self, rows: Ints | slice) -> Floats:
        """What every regression holds fixed: a constant, and an estimated chance.

        That is shrunk, so its weights leave the arms a little unlike. Making up the rest costs precision, and holding
        the chance fixed is what shows that cost in the standard error.
        """
        columns = [np.ones(len(self.treated[rows]))]
        if self.chance is not None and self.is_estimated:
            columns.append(self.chance[rows])
        return np.column_stack(columns)

    def of_the_treated(self) -> "Assignment":
        """The same design, weighted to stand for the persons who were treated."""
        return self if self.chance is None else replace(self, weight=self.weight * self.chance)

    @property
    def chances(self) -> Floats:
        return np.full(len(self.treated), self.treated.mean()) if self.chance is None else self.chance

    @property
    def chances_vary(self) -> bool:
        return self.chance is not None and bool(np.ptp(self.chance) > _SAME_CHANCE)

    @cached_property
    def balancing_weight(self) -> Floats:
        """Weights under which each arm stands for the whole population, and keeps its share of the rows."""
        weight = self.weight
        if self.chance is not None:
            overall = self.treated.mean()
            weight = weight * np.where(self.treated, overall / self.chance, (1 - overall) / (1 - self.chance))
        scaled: Floats = weight / weight.mean()
        return scaled

    @cached_property
    def clusters_in_blocks(self) -> bool:
        """Whether there are blocks, and each cluster lies in one."""
        if self.block is None:
            return False
        return bool(len(group_rows([self.cluster, self.block], len(self.block))[1]) == self.cluster.max() + 1)

    @cached_property
    def cluster_arm(self) -> Ints:
        """For each row: 0 if its cluster is all controls, 1 if it is all treated, and 2 if it holds both."""
        share = group_means(self.treated, self.cluster)
        return np.where(share % 1 == 0, share, 2).astype(np.int64)

    @cached_property
    def units(self) -> Units:
        """Within blocks, a cluster is compared with the others of its arm.

        A block with a lone cluster in an arm, such as a matched pair, has no such comparison. It is one unit itself.
        """
        if self.block is None or not self.clusters_in_blocks:
            return Units.independent(self.cluster)
        stratum = renumbered(3 * self.block + self.cluster_arm)
        first_of_cluster = np.unique(self.cluster, return_index=True)[1]
        alone = np.bincount(stratum[first_of_cluster])[stratum] == 1
        in_small_block = np.isin(self.block, self.block[alone])
        unit = renumbered(np.where(in_small_block, -1 - self.block, self.cluster))
        first = np.unique(unit, return_index=True)[1]
        sizes, in_stratum = np.bincount(unit), stratum[first]
        variances = sizes * design_effects(sizes, self.likeness)
        share, of_variance = (part / np.bincount(in_stratum, part)[in_stratum] for part in (sizes, variances))
        share[in_small_block[first]] = 0
        weight, arm = self.balancing_weight, self.treated.astype(np.int64)
        of_arm = np.bincount(unit, weight / np.bincount(arm, weight)[arm]) * (self.cluster_arm[first] < 2) * (share > 0)
        return Units(unit, in_stratum, share, 1 / (1 - 2 * share + share**2 / of_variance), 1 - of_arm.astype(float))


def estimated_chance(model: AdditiveModel, events: Flags, cluster: Ints) -> Floats:
    """A cluster that was assigned whole counts as one row."""
    alike = likeness(events - events.mean(), cluster)
    return model.chances(events, row_worths(cluster, alike))


def likeness(deviations: Floats, cluster: Ints) -> float:
    """The share of a variance that lies between clusters."""
    spare = len(cluster) - len(np.unique(cluster))
    if not spare or not deviations.any():
        return 0.0
    within = np.square(deviations - group_means(deviations, cluster)).sum() / spare
    return max(1 - float(within / np.square(deviations).mean()), 0.0)


def design_effects(sizes: Ints, correlation: float) -> Floats:
    return 1.0 + (sizes - 1) * correlation


def row_worths(cluster: Ints, correlation: float) -> Floats:
    """What each row tells, as a share of a row that stands alone."""
    return 1 / design_effects(np.bincount(cluster)[cluster], correlation)


def renumbered(codes: Ints) -> Ints:
    """The same groups, numbered from 0 without gaps."""
    return np.unique(codes, return_inverse=True)[1]


def group_means(values: Flags | Floats, group: Ints, weights: Floats | None = None) -> Floats:
    """For each row, the mean in its group."""
    totals = np.bincount(group, values if weights is None else weights * values)
    means: Floats = totals[group] / np.bincount(group, weights)[group]
    return means


def has_both_arms(treated: Flags, group: Ints) -> Flags:
    """For each row, whether its group holds both a treated row and a control."""
    share = group_means(treated, group)
    return (share > 0) & (share < 1)
