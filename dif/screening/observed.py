"""The statistics that match persons on an observed score. They stand beside the decision, and take no part in it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dif.screening.grouping import Grouping
from dif.screening.logistic import Logistic, logistic
from dif.screening.mantel import Contrast, contrast, mantel_test
from dif.screening.marginal.answers import PooledCurves, Tallies
from dif.screening.matching import Matching
from rasch.common.arrays import Flags
from rasch.common.families.partial_credit import PARTIAL_CREDIT
from rasch.common.significance import TestResult

_TYPICAL_SLOPE = 1.3  # logits per standard deviation; equating scores hardly depends on it


@dataclass(frozen=True, eq=False)
class Observed:
    mantel: TestResult | None
    """None where it is withheld."""
    contrasts: list[Contrast]
    """By focal group."""
    regression: Logistic


def typical_curves(tallies: Tallies) -> PooledCurves:
    """Curves with equal slopes and no gaps, which need no model to have been fitted."""
    n_groups, n_items = tallies.sizes.shape
    slopes = np.full(n_items, _TYPICAL_SLOPE)
    return PooledCurves.of(tallies, PARTIAL_CREDIT, slopes, np.zeros(n_groups), np.ones(n_groups))


def observed_statistics(grouping: Grouping, tallies: Tallies, matched_on: Flags) -> Iterator[Observed]:
    """For each item in turn. An item that some group was never asked would leave that group with nobody to match."""
    sampling = grouping.sample.sampling
    plain, asked_of_all = not sampling.design_based, matched_on & (tallies.sizes > 0).all(axis=0)
    if np.count_nonzero(asked_of_all) > 1:
        matched_on = asked_of_all
    unused = ~tallies.totals.any(axis=1) & tallies.sizes.any(axis=0)
    matching = Matching(grouping, matched_on, np.where(unused, -np.inf, typical_curves(tallies).steps).T)
    for item in range(len(matched_on)):
        matched = matching.of_item(item)
        table, answers = matched.strata_table(), tallies.totals[: matched.n_categories, :, item]
        with_reference = table[table[:, grouping.reference].any(axis=1)]
        present = with_reference @ np.ones(matched.n_categories) > 0
        contrasts = []
        for focal in grouping.focal:
            pair = [grouping.reference, focal]
            shared = with_reference[np.flatnonzero(present[:, focal])[:, None], pair]
            contrasts.append(contrast(shared, answers[:, pair].sum(axis=1), classify=plain))
        yield Observed(mantel_test(table) if plain else None, contrasts, logistic(matched, grouping.sample))
