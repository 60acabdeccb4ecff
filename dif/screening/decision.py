"""The one decision about each item: its anchors, its tests of easiness and of slope, and Holm's correction."""

from dataclasses import dataclass

import numpy as np

from dif.screening.anchors import Candidates, Choice, majority, purify
from dif.screening.evidence import DifEvidence, Examined
from dif.screening.grouping import Grouping
from dif.screening.lasso import lasso
from rasch.common.arrays import Flags, Floats
from rasch.common.errors import DataError
from rasch.common.significance import TestResult, holm

METHODS = ("majority", "purification", "lasso")
SLOPE_SHARE = 0.1
"""The part of an item's significance level that is spent on its slope. Most DIF is in easiness."""


@dataclass(frozen=True, eq=False)
class SlopeDif:
    tests: list[TestResult]
    estimates: Floats
    """By item and two groups: the first's slope less the second's."""

    @classmethod
    def untested(cls, grouping: Grouping) -> "SlopeDif":
        n_items, n_groups = len(grouping.sample.items), len(grouping.levels)
        test = TestResult.not_testable("Slopes", "they are taken to be equal")
        return cls([test] * n_items, np.full((n_items, n_groups, n_groups), np.nan))

    @property
    def p_values(self) -> Floats:
        return np.array([test.p_value for test in self.tests])


@dataclass(frozen=True, eq=False)
class Decision:
    candidates: Candidates
    choice: Choice
    examined: list[Examined]
    slopes: SlopeDif
    p_values: Floats
    """Of easiness and slope together."""
    p_holm: Floats
    flagged: Flags
    slopes_differ: Flags
    """The items that their slopes alone would have flagged."""


def decide(
    grouping: Grouping, evidence: DifEvidence, slopes: SlopeDif, named: Flags | None, method: str, alpha: float
) -> Decision:
    candidates = Candidates(evidence, grouping.sample.items)
    slopes_differ = slopes.p_values <= SLOPE_SHARE * alpha / max(int(candidates.eligible.sum()), 1)
    choice = _choose(grouping, candidates, named, method)
    steady = choice.anchors & ~slopes_differ
    if named is None and slopes_differ.any() and np.count_nonzero(steady) >= candidates.majority:
        choice = Choice(candidates.linked(steady, candidates.by_agreement), choice.notes)
    examined = list(evidence.examine(choice.anchors))
    of_easiness = np.array([found.test.p_value for found in examined])
    # A weighted Bonferroni test. An item whose slope cannot be tested spends everything on its easiness.
    both = np.minimum(np.minimum(of_easiness / (1 - SLOPE_SHARE), slopes.p_values / SLOPE_SHARE), 1)
    p_values = np.where(np.isnan(slopes.p_values), of_easiness, both)
    p_holm = holm(p_values)
    flagged = p_holm <= alpha
    return Decision(candidates, choice, examined, slopes, p_values, p_holm, flagged, slopes_differ & flagged)


def _choose(grouping: Grouping, candidates: Candidates, named: Flags | None, method: str) -> Choice:
    if np.count_nonzero(candidates.eligible) < 2:
        raise DataError(
            f"No two groups of {grouping.name!r} can be compared. That takes two items that both were asked, and "
            "persons in each whose score is neither the lowest nor the highest possible. Combine some groups, or add "
            "items."
        )
    if named is not None:
        if not (named & candidates.eligible).any():
            raise DataError(
                "No anchor has informative answers in two groups, so nothing links them. Name other anchors."
            )
        return Choice(named)
    if method == "lasso":
        return lasso(candidates, float(grouping.sizes.sum()))
    return purify(candidates) if method == "purification" else majority(candidates)


def slope_dif(grouping: Grouping, evidence: DifEvidence, named: Flags | None) -> SlopeDif:
    """Slopes are compared as easiness is, against anchors of their own: a wider trait steepens all a group's items."""
    candidates = Candidates(evidence, grouping.sample.items)
    if np.count_nonzero(candidates.eligible) < 2:
        return SlopeDif.untested(grouping)
    examined = list(evidence.examine(majority(candidates).anchors if named is None else named))
    return SlopeDif([found.test for found in examined], np.array([found.estimates[..., 0] for found in examined]))
