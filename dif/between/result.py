"""The result of `dif.between_clusters`."""

from dataclasses import dataclass

import pandas as pd

from dif.fitting.results import Fit
from dif.formula import Term
from rasch.common.errors import counted
from rasch.common.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class BetweenClusters(Result):
    """How much each item's easiness varies over clusters, in logits, for persons with the same trait.

    Attributes
    ----------
    items
        By item: the standard deviation sd, its 95% limits lower and upper, p_value (of an sd of zero), p_adjusted
        (Holm's, over the items) and n_clusters (those that answered it). With `covariates` these are about what the
        covariates leave, and sd_total is the standard deviation without them.
    flagged
        The items whose p_adjusted is below `alpha`.
    effects
        By item and cluster that answered it: item, cluster, n_persons, estimate, se, lower and upper. A positive
        estimate makes the item easier there than its trait and covariates would. Estimates are shrunk towards zero,
        and their errors take the item's sd as known.
    coefficients
        By term of `covariates` and item: item, term, estimate (logits for each unit, beyond the term's effect on the
        trait), se, lower, upper, p_value, p_adjusted (Holm's, over all rows) and anchor (whether the item helped to
        give that effect on the trait). It has no rows without covariates.
    terms, reference
        The factors of each entry in its `term` column, and each category's reference level.
    fit
        The model without any such variation, which gives the items' curves and the clusters' traits.
    cluster, covariates, alpha
        As given.
    converged, notes
        Whether the search ended well; and what was left out, and why a number is missing.
    """

    items: pd.DataFrame
    flagged: tuple[str, ...]
    effects: pd.DataFrame
    coefficients: pd.DataFrame
    terms: dict[str, Term]
    reference: dict[str, str]
    fit: Fit
    cluster: str
    covariates: str
    alpha: float
    converged: bool
    notes: tuple[str, ...]

    @property
    def n_clusters(self) -> int:
        assert self.fit.cluster_effects is not None
        return len(self.fit.cluster_effects)

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = (
            f"Items' easiness over {counted(self.n_clusters, 'cluster')} of {self.cluster!r}: "
            f"{counted(self.fit.n_persons, 'person')}, {len(self.flagged)} of {len(self.items)} items flagged"
        )
        return headline, [self.items, *([self.coefficients.set_index(["term", "item"])] if self.covariates else [])]
