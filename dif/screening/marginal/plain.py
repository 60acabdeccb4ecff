"""The persons as they are, and the gaps that their plain scores imply.

A screen's model compares the groups at the same values of any covariates. Here those covariates are put back.
"""

from dataclasses import dataclass, replace

import numpy as np

from dif.screening.marginal.answers import PooledCurves, Tallies
from dif.screening.marginal.fits import FreeFit
from dif.screening.terms import Terms
from rasch.common.arrays import Floats, members
from rasch.common.curves import moments

_STEPS, _SETTLED = 12, 1e-4  # Newton's, of at most one standard deviation each
_ROUNDS = 3  # the covariates' effects and the curves depend on each other, but each round gains a digit or more
_MEANS = np.linspace(-8, 8, 65)  # of the trait, between which the expected plain score is taken to be straight
_LEAST_RATE = 1e-6  # keeps a step finite for persons at the floor or the ceiling


@dataclass(frozen=True, eq=False)
class PlainView:
    """In the unit of the fit's `spread`, which is the trait's standard deviation given the covariates."""

    tallies: Tallies
    curves: PooledCurves
    means: Floats
    sds: Floats
    terms: Terms | None = None
    unit: float = 1.0
    """The pooled standard deviation within groups, with what the covariates explain."""
    explained: Floats | float = 0.0
    """That part of each group's variance."""

    @classmethod
    def of(cls, fit: FreeFit, tallies: Tallies, means: Floats) -> "PlainView":
        """A covariate's effect on the trait is taken from mean answers. It decides only the unit and the weights."""
        slopes, sds, terms = fit.spread.slopes, np.nan_to_num(fit.spread.sds, nan=1.0), fit.model.grouping.terms
        curves = PooledCurves.of(tallies, fit.family, slopes, means, sds)
        if terms is None:
            return cls(tallies, curves, means, sds)
        answers, on_scores = tallies.totals.sum(axis=0), terms.regression(terms.scores, terms.weights)[1]
        for _ in range(_ROUNDS):
            beyond, whole, explained = terms.moments(on_scores / np.average(curves.rates * slopes, weights=answers))
            curves = PooledCurves.of(tallies, fit.family, slopes, means + beyond, np.sqrt(sds**2 + whole))
        unit = np.sqrt(1 + np.average(explained, weights=answers.sum(axis=1)))
        return cls(tallies, curves, means, sds, terms, float(unit), explained)

    def score_origins(self) -> Floats:
        """The mean trait at which a group with no DIF, who were asked what everybody was, would get its mean score.

        A plain score is the sum over the items that the group was asked, with a person's share of the points for any
        that they skipped. The result is in `unit`s.
        """
        answers, lengths = self.tallies.totals.sum(axis=0), self.tallies.lengths
        mix, lengths = answers.sum(axis=0) / answers.sum(), lengths / np.average(lengths, weights=answers.sum(axis=1))
        if self.terms is not None:
            return self._by_regression(self.terms, mix, self.terms.plain * lengths[self.terms.group]) / self.unit
        moves = np.zeros(len(self.means))
        for _ in range(_STEPS):
            expected, rates = self._mean_score(self.curves.traits + moves, mix)
            step = np.clip((self.tallies.mean_answers * lengths - expected) / rates, -1, 1)
            moves += step
            if np.abs(step).max() < _SETTLED:
                break
        return self.means + moves

    def _mean_score(self, traits: Floats, mix: Floats) -> tuple[Floats, Floats]:
        """For each column of (node, column) traits, with its slope in their mean."""
        moved = replace(self.curves, traits=traits)
        return moments(moved.by_group)[0] @ mix, np.maximum(moved.rates @ (mix * moved.slopes), _LEAST_RATE)

    def _by_regression(self, terms: Terms, mix: Floats, plain: Floats) -> Floats:
        """The regression is linear in the trait, as the model is. One in the scores would flatten at their ends."""
        groups = members(terms.group, int(terms.group.max()) + 1)
        sds = self.sds if len(groups) > 1 else [1.0]
        tables = [self._mean_score(_MEANS + sd * self.curves.nodes[:, None], mix) for sd in sds]
        origins, effects, at = self.means[: len(groups)], np.zeros(len(terms.columns)), np.empty((2, len(plain)))
        for _ in range(_STEPS):
            means = origins[terms.group] + effects @ terms.columns
            for persons, table in zip(groups, tables, strict=True):
                at[:, persons] = [np.interp(means[persons], _MEANS, values) for values in table]
            moves, changes = terms.regression((plain - at[0]) / at[1], terms.weights * at[1])
            origins, effects = origins + moves.clip(-1, 1), effects + changes.clip(-1, 1)
            if max(np.abs(moves).max(), np.abs(changes).max()) < _SETTLED:
                break
        return origins + effects @ terms.compared_at
