"""The one record of a model with values for its parameters, whether it was fitted, stated or read from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dif.engine.latent.density import standard_distribution
from dif.formula import Term
from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.factors.family import Factored
from rasch.common.families.family import Family, ItemCurves

LEVEL = 1e-6
"""Two steps this close differ only by rounding."""
_ARRAYS = ("steps", "slopes", "mean", "spread", "shapes")


@dataclass(frozen=True, eq=False, kw_only=True)
class Equations:
    """Every predictor as plain weights on some columns, which run along the last axis of each array.

    The first column is all ones. Methods take the columns' values as (column, profile) `covariates`.
    """

    terms: tuple[Term, ...]
    """The factors of the columns. A fit has further columns, which mark its variance groups."""
    family: Family
    top_scores: Ints
    steps: Floats
    """(score, item, column), score 0 included, as `rasch.common.families.family` defines them."""
    slopes: Floats
    """(item, column)"""
    mean: Floats
    spread: Floats
    """Gives the trait's standard deviation or, if `log_spread`, its log."""
    log_spread: bool = True
    shapes: Floats
    """(shape, column), as in `dif.engine.latent.shapes`, with no rows for a normal trait."""
    cluster_sd: float = 0.0
    factors: tuple[Ints, Floats] | None = None
    """By item: the number of its factor or -1, and its slope on that. See `rasch.common.factors.family`."""

    @property
    def joint_family(self) -> Family:
        """The family that gives the likelihood of a person's answers, with any factors."""
        return self.family if self.factors is None else Factored(self.family, *self.factors)

    @property
    def possible(self) -> Flags:
        """(score, item): the scores that each item has."""
        return np.arange(len(self.steps))[:, None] <= self.top_scores

    @property
    def easiness(self) -> Floats:
        """(step, item, column): each step's logit at a trait of 0, and 0 for a step that the item lacks."""
        return np.diff(self.steps, axis=0) * self.possible[1:, :, None]

    @property
    def in_items(self) -> Flags:
        """The columns on which some item depends."""
        used = np.asarray(self.easiness.any(axis=(0, 1)) | self.slopes.any(axis=0))
        used[0] = True
        return used

    def steps_at(self, covariates: Floats) -> Floats:
        """(score, item, profile), in the form that a family takes."""
        return np.where(self.possible[..., None], self.steps @ covariates, -np.inf)

    def curves(self, covariates: Floats, theta: Floats) -> ItemCurves:
        """The items' probabilities, expected scores and information at (node, profile) values of the trait."""
        return self.joint_family.curves(self.steps_at(covariates), self.slopes @ covariates, theta)

    def crossed(self, covariates: Floats, given: Flags | None = None) -> Flags:
        """The items whose steps must be in order, and for some profile are not.

        Two steps may meet, unless the answer between them is marked in the (score, item) flags `given`.
        """
        crossed = np.zeros(len(self.top_scores), dtype=bool)
        if self.family.needs_order:
            most = np.where(np.zeros_like(self.possible) if given is None else given, -LEVEL, LEVEL)[1:]
            for item, rises in enumerate(np.diff(self.easiness, axis=0).swapaxes(0, 1)):
                between = slice(self.top_scores[item] - 1)
                crossed[item] = (rises[between] @ covariates > most[between, item, None]).any()
        return crossed

    def sds(self, covariates: Floats) -> Floats:
        values: Floats = self.spread @ covariates
        return np.exp(values) if self.log_spread else values

    def distinct_shapes(self, covariates: Floats) -> tuple[Floats, Ints]:
        """(shape, distribution) values, and each profile's distribution."""
        values = self.shapes @ covariates
        of_profile, first = group_rows(values.round(12), values.shape[1])
        return values[:, first], of_profile

    def standard_traits(self, covariates: Floats, n_nodes: int) -> tuple[Floats, Floats, Ints]:
        """(node, distribution) values of z with their probabilities, and each profile's distribution."""
        shapes, of_profile = self.distinct_shapes(covariates)
        return *standard_distribution(shapes, n_nodes), of_profile

    def shifted(self, logit_weights: Floats) -> "Equations":
        """With (score, item, column) weights added to the steps."""
        return replace(self, steps=self.steps + logit_weights)

    def with_terms(self, kept: Flags | Ints) -> "Equations":
        columns = np.arange(len(self.terms))[kept]
        arrays = {name: getattr(self, name)[..., columns] for name in _ARRAYS}
        return replace(self, terms=tuple(self.terms[k] for k in columns), **arrays)

    def with_more_terms(self, terms: Sequence[Term]) -> "Equations":
        """With weights of zero, and in place of any columns that have no term."""
        padding = np.eye(len(self.terms), len(self.terms) + len(terms))
        arrays = {name: getattr(self, name)[..., : len(self.terms)] @ padding for name in _ARRAYS}
        return replace(self, terms=(*self.terms, *terms), **arrays)

    def with_items(self, kept: Flags | Ints | slice) -> "Equations":
        family, top_scores = self.family.of_items(kept), self.top_scores[kept]
        steps, factors = self.steps[:, kept], self.factors and (self.factors[0][kept], self.factors[1][kept])
        return replace(
            self, family=family, top_scores=top_scores, steps=steps, slopes=self.slopes[kept], factors=factors
        )

    def with_one_trait(self, mean: float, sd: float) -> "Equations":
        """The same items, with one normal trait for everybody."""
        items = self.with_terms(self.in_items)
        constant = np.eye(1, len(items.terms))[0]
        trait = {"mean": mean * constant, "spread": np.log(sd) * constant, "shapes": items.shapes[:0]}
        return replace(items, log_spread=True, cluster_sd=0.0, **trait)
