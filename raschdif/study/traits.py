"""Which items measure one trait, and which way each runs.

The model is that each item measures one of some correlated traits, so that two items' polychoric correlation is

    loading * other loading * (the correlation of their traits).

A rotated factor analysis proposes sets of items, and errs towards too many. The model then says how each two sets
correlate, and they are joined unless that is clearly below a bar. Every fit is by weighted least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rasch.common.arrays import Flags, Floats
from raschdif.study.correlations import ItemCorrelations

FEWEST_ITEMS = 3
"""Fewer do not fix their own loadings."""
DISTINCT = 0.8
"""The customary correlation below which two factors count as distinct."""
FAR_APART = 0.5
"""The bar where names, opposite wording or a testlet would also explain two sets of items. Sets correlate this much
if what each has to itself is as large as the trait."""
APART = (FAR_APART + DISTINCT) / 2
"""The bar where nothing but the correlations says whether there is more than one scale."""
SALIENT = 0.3
"""The customary least loading of an item that measures a trait."""
_SLIGHT = 0.2
"""With a lower loading, the trait explains under 4% of an item."""
_CLEARLY = 1.645
"""Standard errors, for a one-sided test at 5%."""
_UNIQUE = 0.75
"""Residuals are less noisy than correlations, by the items' unique variance. This is that of a loading of 0.5."""
_UNSEEN_SD = 0.5
"""How far a correlation that nobody's answers show may lie from what one trait implies. It is all but unknown."""
_MOST_FACTORS = 20
_MOST_STEPS, _SETTLED = 50, 0.002
_RIDGE = 1.0
"""A standard normal prior on each loading, for the items of which little is known."""


class Measured(NamedTuple):
    """A loading or a correlation, whose size is judged with its rough standard error."""

    value: Floats
    error: Floats

    def is_below(self, bar: float) -> Flags:
        return np.abs(self.value) + _CLEARLY * self.error < bar

    def is_above(self, bar: float | Floats) -> Flags:
        return np.abs(self.value) - _CLEARLY * self.error > bar


@dataclass(frozen=True, eq=False)
class TraitSet:
    """Some items, by position, with their loadings on one trait."""

    among: ItemCorrelations
    items: list[int]
    loadings: Floats

    @classmethod
    def of(cls, among: ItemCorrelations, items: Sequence[int]) -> "TraitSet":
        own = among.between(items := sorted(items), items)
        return cls(among, items, _with_another_factor(own, np.zeros((len(items), 0)))[:, 0])

    def loadings_of(self, items: Sequence[int]) -> Measured:
        """Of any items, in the set or not, from their correlations with its others."""
        pairs = self.among.between(items, self.items)
        information = pairs.precision @ self.loadings**2 + _RIDGE
        # An item's correlations share its own sampling error, which more items do not average away.
        variance = 1 / information + 1 / (pairs.precision.max(axis=1) + _RIDGE)
        return Measured((pairs.precision * pairs.estimate) @ self.loadings / information, np.sqrt(variance))

    @cached_property
    def own(self) -> Measured:
        return self.loadings_of(self.items)

    @property
    def typical(self) -> float:
        return float(np.median(np.abs(self.loadings)))

    @property
    def is_stray(self) -> Flags:
        """By item: whether it loads clearly less than is typical here, and hardly at all."""
        return self.own.is_below(self.typical) & (np.abs(self.own.value) < _SLIGHT)

    def correlation(self, other: "TraitSet") -> Measured:
        pairs = self.among.between(self.items, other.items)
        information = self.loadings**2 @ pairs.precision @ other.loadings**2 + _RIDGE
        rho = np.clip(self.loadings @ (pairs.precision * pairs.estimate) @ other.loadings / information, -1, 1)
        return Measured(rho, np.sqrt(1 / information + (1 - rho**2) ** 2 / max(pairs.persons.max(), 1)))


def scales_among(among: ItemCorrelations, items: Sequence[int], bar: float) -> list[TraitSet]:
    """One scale, unless some of its traits are apart by this bar. Then every distinct trait is a scale."""
    sets = joined(factor_sets(among, items), DISTINCT)
    sets = _by_highest(np.column_stack([one.loadings_of(items).value for one in sets]), sets[0].among, items)
    sets = sorted(joined(sets, DISTINCT), key=lambda one: one.items)
    return sets if len(joined(sets, bar)) > 1 else [TraitSet.of(among, items)]


def factor_sets(among: ItemCorrelations, items: Sequence[int]) -> list[TraitSet]:
    """The items by their rotated factors, of which there are as many as stand out from the noise."""
    among = _with_unseen_pairs(TraitSet.of(among, items))
    own = among.between(items, items)
    loadings = _with_another_factor(own, np.zeros((len(items), 0)))
    # Noise of unit variance has no eigenvalue beyond twice the root of the entries in a row (Wigner).
    noise = _UNIQUE * 2 * np.sqrt(np.count_nonzero(own.precision) / len(items))
    while loadings.shape[1] < min(len(items) // 2, _MOST_FACTORS) and _left_over(own, loadings) > noise:
        loadings = _with_another_factor(own, loadings)
    if loadings.shape[1] > 1:
        from statsmodels.multivariate.factor_rotation import rotate_factors

        with np.errstate(divide="ignore"):  # it logs the gradient, which is 0 for sets that nobody links
            loadings = rotate_factors(rotate_factors(loadings, "varimax", tol=1e-3)[0], "quartimin", tol=1e-3)[0]
    return _by_highest(loadings, among, items)


def _with_unseen_pairs(whole: TraitSet) -> ItemCorrelations:
    """Without a weak tie between items that share no booklet, each stretch of booklets would get its own factor."""
    among, loadings = whole.among, np.zeros(len(whole.among.estimate))
    loadings[whole.items] = whole.loadings
    implied = np.outer(loadings, loadings) * (among.precision == 0)
    np.fill_diagonal(implied, 0)
    estimate = np.where(implied == 0, among.estimate, implied)
    return ItemCorrelations(estimate, among.precision + (implied != 0) / _UNSEEN_SD**2, among.persons)


def _by_highest(loadings: Floats, among: ItemCorrelations, items: Sequence[int]) -> list[TraitSet]:
    """Each item with the column in which it loads most, once the columns that get too few are given up."""
    sizes = np.abs(loadings)
    while (counts := np.bincount(sizes.argmax(axis=1), minlength=sizes.shape[1])).min() < min(FEWEST_ITEMS, len(items)):
        sizes = np.delete(sizes, counts.argmin(), axis=1)
    return [TraitSet.of(among, np.asarray(items)[sizes.argmax(axis=1) == k].tolist()) for k in range(len(counts))]


def joined(sets: list[TraitSet], bar: float, lower_bar: float = FAR_APART) -> list[TraitSet]:
    """The closest two sets are joined until all are apart. The lower bar is for two that have another reading."""

    @cache
    def closeness(one: TraitSet, other: TraitSet) -> float:
        rho = one.correlation(other)
        return -1 if rho.is_below(lower_bar if _has_another_reading(one, other) else bar) else float(abs(rho.value))

    while len(sets) > 1 and closeness(*(pair := max(combinations(sets, 2), key=lambda two: closeness(*two)))) >= 0:
        sets = [*(one for one in sets if one not in pair), TraitSet.of(pair[0].among, pair[0].items + pair[1].items)]
    return sets


def _has_another_reading(one: TraitSet, other: TraitSet) -> bool:
    """Whether a set is as short as a testlet, or three in four pairs between the sets are opposed, as by wording."""
    is_opposed = np.outer(one.loadings, other.loadings) * one.correlation(other).value < 0
    return min(is_opposed.shape) <= FEWEST_ITEMS or bool(is_opposed.mean() > 3 / 4)


def _left_over(own: ItemCorrelations, loadings: Floats) -> float:
    """The largest eigenvalue of the standardised residuals."""
    return float(np.linalg.eigvalsh((own.estimate - loadings @ loadings.T) * np.sqrt(own.precision))[-1])


def _with_another_factor(own: ItemCorrelations, loadings: Floats) -> Floats:
    """Each step regresses every item's correlations on the others' loadings, and goes half way, lest it swing."""
    residuals = (own.estimate - loadings @ loadings.T) * own.precision
    # Rows of one size spread the first eigenvector over all the booklets, so that each gets the right sign.
    sizes = np.sqrt(np.abs(residuals).sum(axis=1) + _RIDGE)
    start = np.linalg.eigh(residuals / np.outer(sizes, sizes))[1][:, -1]
    loadings = np.column_stack([loadings, SALIENT * np.sqrt(len(start)) * start])
    n_items, n_factors = loadings.shape
    weighted = own.precision * own.estimate
    for _ in range(_MOST_STEPS):
        squares = own.precision @ (loadings[:, :, None] * loadings[:, None]).reshape(n_items, -1)
        information = squares.reshape(n_items, n_factors, n_factors) + _RIDGE * np.eye(n_factors)
        best = np.linalg.solve(information, (weighted @ loadings)[..., None])[..., 0]
        step = (best / np.maximum(np.linalg.norm(best, axis=1, keepdims=True), 1) - loadings) / 2
        loadings = loadings + step
        if np.abs(step).max() < _SETTLED:
            break
    return loadings
