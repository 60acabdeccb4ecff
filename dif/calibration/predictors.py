"""A model as plain coefficients, in a form that does not depend on how it was constrained or fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dif.design.covariates import Profiles
from dif.formula import Term
from rasch.common.arrays import Flags, Floats, Ints

_ARRAYS = ("easiness", "slopes", "mean", "log_sd", "shapes")


@dataclass(frozen=True, eq=False)
class ScoringPredictors:
    """Each predictor is linear in the terms, which run along the last axis of every array. The first is the constant.

    The log odds of an answer against the one below it are `easiness + slope * trait`. The trait has a mean, a log
    standard deviation and shape parameters, as in `dif.engine.shapes`, and a normal cluster effect is added to it.
    """

    terms: tuple[Term, ...]
    top_scores: Ints
    easiness: Floats
    """(step, item, term)"""
    slopes: Floats
    """(item, term)"""
    mean: Floats
    log_sd: Floats
    shapes: Floats
    """(shape parameter, term), with no rows for a normal trait."""
    cluster_sd: float = 0.0

    @property
    def in_items(self) -> Flags:
        """The terms on which some item depends."""
        used = np.asarray(self.easiness.any(axis=(0, 1)) | self.slopes.any(axis=0))
        used[0] = True
        return used

    def with_terms(self, kept: Flags) -> "ScoringPredictors":
        arrays = {name: getattr(self, name)[..., kept] for name in _ARRAYS}
        return replace(self, terms=tuple(self.terms[k] for k in np.flatnonzero(kept)), **arrays)

    def with_items(self, kept: Flags) -> "ScoringPredictors":
        easiness, slopes = self.easiness[:, kept], self.slopes[kept]
        return replace(self, top_scores=self.top_scores[kept], easiness=easiness, slopes=slopes)

    def with_more_terms(self, terms: Sequence[Term]) -> "ScoringPredictors":
        """With coefficients of zero."""
        padding = np.eye(len(self.terms), len(self.terms) + len(terms))
        return replace(self, terms=(*self.terms, *terms), **{name: getattr(self, name) @ padding for name in _ARRAYS})

    def with_one_trait(self, mean: float, sd: float) -> "ScoringPredictors":
        """The same items, with one normal trait for everybody."""
        items = self.with_terms(self.in_items)
        constant = np.eye(1, len(items.terms))[0]
        trait = {"mean": mean * constant, "log_sd": np.log(sd) * constant, "shapes": items.shapes[:0]}
        return replace(items, cluster_sd=0.0, **trait)

    def log_weights(self, values: Floats) -> Floats:
        """(score, item, profile) at a trait of 0, from the terms' (term, profile) values."""
        steps = np.concatenate([np.zeros_like(self.easiness[:1]), self.easiness])
        possible = np.arange(len(steps))[:, None] <= self.top_scores
        return np.where(possible[..., None], steps.cumsum(axis=0) @ values, -np.inf)


def term_values(terms: Sequence[Term], profiles: Profiles) -> Floats:
    """(term, profile). A level of a numeric column is the indicator of that value."""
    values = np.ones((len(terms), profiles.n_profiles))
    for row, term in zip(values, terms, strict=True):
        for factor in term:
            variable = profiles.variables[factor.column]
            if variable.levels is None and factor.level is not None:
                row *= variable.values == float(factor.level)
            else:
                row *= profiles.column([factor])
    return values
