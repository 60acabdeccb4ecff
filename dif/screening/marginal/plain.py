"""The persons as they are, and the gaps that their plain scores imply.

A screen's model compares the groups at the same values of any covariates. Here those covariates are put back.
"""

from dataclasses import dataclass, replace

import numpy as np

from dif.screening.marginal.answers import PooledCurves, Tallies
from dif.screening.marginal.fits import FreeFit
from rasch.common.arrays import Floats
from rasch.common.curves import moments

_STEPS = 12  # Newton's, of at most one standard deviation each
_ROUNDS = 3  # the covariates' effects and the curves depend on each other, but each round gains a digit or more


@dataclass(frozen=True, eq=False)
class PlainView:
    """In the unit of the fit's `spread`, which is the trait's standard deviation given the covariates."""

    tallies: Tallies
    curves: PooledCurves
    means: Floats
    beyond: Floats | float = 0.0
    """What each group's covariates add to its mean."""
    unit: float = 1.0
    """The pooled standard deviation within groups, with what the covariates explain."""
    explained: Floats | float = 0.0
    """That part of each group's variance."""

    @classmethod
    def of(cls, fit: FreeFit, tallies: Tallies, means: Floats) -> "PlainView":
        """A covariate's effect on the trait is taken from plain scores. It decides the unit, and no linked estimate."""
        slopes, sds, terms = fit.spread.slopes, np.nan_to_num(fit.spread.sds, nan=1.0), fit.model.grouping.terms
        curves = PooledCurves.of(tallies, fit.family, slopes, means, sds)
        if terms is None:
            return cls(tallies, curves, means)
        answers = tallies.totals.sum(axis=0)
        for _ in range(_ROUNDS):
            beyond, whole, explained = terms.moments(
                terms.on_scores / np.average(curves.rates * slopes, weights=answers)
            )
            curves = PooledCurves.of(tallies, fit.family, slopes, means + beyond, np.sqrt(sds**2 + whole))
        unit = np.sqrt(1 + np.average(explained, weights=answers.sum(axis=1)))
        return cls(tallies, curves, means + beyond, beyond, float(unit), explained)

    def score_origins(self) -> Floats:
        """The mean trait at which a group with no DIF, who were asked what everybody was, would get its mean score.

        A plain score is the sum over the items that the group was asked, with a person's mean for any that they
        skipped. The result is in `unit`s, and as after a regression on any covariates.
        """
        tallies, curves, weights = self.tallies, self.curves, self.tallies.totals.sum(axis=0)
        mix = weights.sum(axis=0) / weights.sum()
        observed = tallies.mean_answers * tallies.lengths / np.average(tallies.lengths, weights=weights.sum(axis=1))
        moves = np.zeros(len(self.means))
        for _ in range(_STEPS):
            moved = replace(curves, traits=curves.traits + moves)
            rates = np.maximum(moved.rates @ (mix * curves.slopes), 1e-12)
            step = np.clip((observed - moments(moved.by_group)[0] @ mix) / rates, -1, 1)
            moves += step
            if np.abs(step).max() < 1e-4:
                break
        return (self.means + moves - self.beyond) / self.unit
