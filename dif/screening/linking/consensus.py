"""All the groups on one scale: each is set against the others pooled, in which an item with DIF counts for little.

A group's posterior says how far it lies from its pool. Those distances are the residuals of a weighted link, divided
by the diagonal D of its normal matrix N. So N⁺ D turns them into origins, which keeps the gaps additive. With two
groups, each is the other's pool, and this gives the one posterior back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dif.screening.linking.posterior import GapPosterior, Habits, ItemDifferences, posterior
from dif.screening.marginal.links import FittedValues, Link, Origins, shares_of
from rasch.common.arrays import Flags, Floats, Ints

_ROUNDS = 3  # a fourth moves gaps by a small part of their errors
_PRIOR_GROUPS = 3.0  # the prior on habits counts as much as this many groups' own


@dataclass(frozen=True, eq=False)
class LinkItems:
    """What is known about the items before their answers are seen."""

    opposed: Flags
    """All false unless agreeing is allowed for."""
    anchors: Flags | None
    """Those that the user named."""
    sets: Ints
    """Items that are nearly the same share a number, and count as one."""


@dataclass(frozen=True, eq=False)
class Consensus:
    origins: Floats
    link: Origins
    """With each value's precision, from its sampling error and its DIF, as its weight."""
    posteriors: dict[int, GapPosterior]
    """Of the groups that share an item with another."""
    by_chance: Floats
    """The variance of each group's distance from its pool that the items' own sampling errors would cause."""

    def as_origins(self, distances: Floats) -> Floats:
        origins: Floats = self.link.inverse @ (self.link.normal.diagonal() * distances)
        return origins

    def covariance(self, variances: Floats) -> Floats:
        """Of the origins, if the distances have these variances, and correlate as the link's residuals do."""
        scaled = self.link.inverse * np.sqrt(variances * np.maximum(self.link.normal.diagonal(), 0))
        covariance: Floats = scaled @ self.link.normal @ scaled.T
        return covariance

    def by_group(self, value_of: Callable[[GapPosterior], float]) -> Floats:
        """Zero for a group without a posterior."""
        values = np.zeros(len(self.origins))
        values[list(self.posteriors)] = list(map(value_of, self.posteriors.values()))
        return values


def find_consensus(table: FittedValues, items: LinkItems, tolerance: float) -> Consensus:
    """The table has a column for each item."""
    pool = _Pool(table, items)
    habits = Habits.usual() if items.anchors is None else Habits.of_anchors(int(items.anchors.sum()))
    n_groups, wording = len(table.values), np.where(items.opposed, -1, 1)
    link = Origins(table, table.weights * pool.counted)
    origins, agreeing = link.origins, np.zeros(n_groups)
    priors = np.repeat(habits.chances[None], n_groups, axis=0)
    for _ in range(_ROUNDS if n_groups > 2 else 1):
        aligned = table.values - (origins[:, None] + np.outer(agreeing, wording)) * table.slopes
        residuals, variances = pool.contrasts(aligned, link.weights)
        beyond_pool = link.normal @ agreeing / np.maximum(link.normal.diagonal(), 1e-100)
        residuals += np.outer(beyond_pool, wording * table.slopes)  # the prior is on all of a group's agreeing
        found, strays = {}, np.zeros_like(aligned)
        for group in np.flatnonzero((np.isfinite(variances) & pool.counted).any(axis=1)).tolist():
            own_habits = replace(habits, chances=priors[group])
            found[group] = pool.posterior(group, residuals[group], variances[group], own_habits, tolerance)
            strays[group] = found[group].dif_variances
        link = Origins(table, pool.precisions(strays))
        consensus = Consensus(origins, link, found, _by_chance(link, table.slopes, variances, items.opposed))
        origins = origins + consensus.as_origins(consensus.by_group(lambda each: each.gap.mean))
        agreeing += consensus.as_origins(consensus.by_group(lambda each: each.agreeing) - beyond_pool)
        priors = _learned(habits.chances, priors, found, link.normal)
    return replace(consensus, origins=origins)


class _Pool:
    """The sampling errors of the values, for setting a group against any weighted mean of the others."""

    def __init__(self, table: FittedValues, items: LinkItems) -> None:
        self._table, self._items = table, items
        self.counted = np.ones(table.n_items, dtype=bool) if items.anchors is None else items.anchors
        link = Link(table, table.weights)
        self._covariances = np.array(
            [link.align(item, without_itself=False).covariance for item in range(table.n_items)]
        )
        self._leverages = shares_of((table.weights * table.slopes**2 * table.comparable()).T).T
        # Of the variance between a value and its pool, the part that is its own: a half among two equal groups.
        self._own_shares = np.maximum(1 - shares_of(table.weights), 1e-9)
        self._variances = self.contrasts(table.values, table.weights)[1]

    def precisions(self, dif_variances: Floats) -> Floats:
        precisions: Floats = self.counted / (self._own_shares * (self._variances + dif_variances))
        return precisions

    def contrasts(self, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Each value less the others' mean, and its variance, which is infinite where there is nothing to compare."""
        table = self._table
        shares = shares_of(np.where(self.counted, weights, table.weights))
        compared, rest = (table.weights > 0) & table.comparable(), np.maximum(1 - shares, 1e-9)
        with_mean = np.einsum("jgh,hj->gj", self._covariances, shares)
        variances = np.einsum("jgg->gj", self._covariances) - 2 * with_mean + (shares * with_mean).sum(axis=0)
        # A residual from a link varies less than an error does, as one from a mean.
        variances /= rest**2 * np.maximum(1 - self._leverages, 1e-3)
        # A design with few PSUs can give a variance near zero by chance. No real design is four times as precise.
        least = 0.25 / np.maximum(table.weights * self._own_shares, 1e-100)
        residuals = (values - (shares * values).sum(axis=0)) / rest
        return np.where(compared, residuals, 0), np.where(compared, np.maximum(variances, least), np.inf)

    def posterior(
        self, group: int, residuals: Floats, variances: Floats, habits: Habits, tolerance: float
    ) -> GapPosterior:
        """The items of a set enter as one, their mean. What is said of it is then said of each."""
        present, opposed = np.isfinite(variances), self._items.opposed
        kinds = np.where(present, 4 * self._items.sets + 2 * opposed + self.counted, -1)
        members = np.unique(kinds[present])[:, None] == kinds
        precisions = members @ (1 / variances)
        values, slopes = (members @ (part / variances) / precisions for part in (residuals, self._table.slopes))
        # A sum score follows each item in proportion to its information, whatever its slope.
        information = members @ self._table.weights[group]
        in_plain = information / (information @ np.abs(slopes))
        joined = ItemDifferences(values, 1 / precisions, slopes, in_plain, members @ opposed, members @ self.counted)
        found = posterior(joined, habits, tolerance)
        camps = None if found.camps is None else found.camps @ members
        return replace(found, dif_variances=found.dif_variances * members.sum(axis=1) @ members, camps=camps)


def _by_chance(link: Origins, slopes: Floats, variances: Floats, opposed: Flags) -> Floats:
    """Each wording carries an equal part of the gap."""
    pull, parts = link.weights * (1 - shares_of(link.weights)) * slopes, []
    for items in (items for items in (~opposed, opposed) if items.any()):
        loadings = pull[:, items] / np.maximum(pull[:, items] @ slopes[items], 1e-100)[:, None]
        parts.append((loadings**2 * np.nan_to_num(variances[:, items], posinf=0)).sum(axis=1))
    total: Floats = np.sum(parts, axis=0) / len(parts) ** 2
    return total


def _learned(usual: Floats, priors: Floats, found: dict[int, GapPosterior], normal: Floats) -> Floats:
    """Each group's prior on habits, from the other groups' posteriors, as far as those are not mirrors of its own."""
    posteriors = np.zeros_like(priors)
    for group, each in found.items():
        posteriors[group] = priors[group] * each.habits / (priors[group] * each.habits).sum()
    scales = np.sqrt(np.maximum(normal.diagonal(), 1e-100))
    apart = np.maximum(1 - np.abs(normal) / np.outer(scales, scales), 0) ** 2
    learned: Floats = _PRIOR_GROUPS * usual + np.tensordot(apart, posteriors, 1)
    return learned
