"""The correlation between the traits that two sets of items measure."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from rasch.checks.structure.lenient import BEND_SD, TraitModel
from rasch.checks.structure.patterns import AnswerPatterns, NotTestable, read_patterns
from rasch.cml.sample import ConditionalSample
from rasch.common.arrays import Ints

FIELDS = ["estimate", "se", "lower", "upper"]


class TwoSets(NamedTuple):
    correlation: "pd.Series[float]"
    smaller_part: float
    """The smaller standard deviation of the two sets' expected scores, over the sum of both."""

    @classmethod
    def unknown(cls) -> "TwoSets":
        return cls(pd.Series(np.nan, index=FIELDS), np.nan)

    @property
    def main_share(self) -> "pd.Series[float]":
        """The main trait's share in the variance of the expected sum score, which is hierarchical omega over omega.

        Two traits that correlate by r are a bifactor model in which they load g and r / g on the main one. The data do
        not say what g is. Here equal sets load alike, and as one vanishes, the other becomes the main trait.
        """
        r, small = self.correlation[["estimate", "lower", "upper"]].clip(lower=0), self.smaller_part
        g = (1 - 2 * small * (1 - r)).clip(lower=1e-12) ** 0.5
        shares = ((1 - small) * g + small * r / g) ** 2 / (1 - 2 * small * (1 - small) * (1 - r))
        return shares.mask(r == 0, 0.0)  # sets that do not rise together have no main trait


def relate(patterns: AnswerPatterns, first: Ints, second: Ints, bend_sd: float = BEND_SD) -> TwoSets:
    """Two sets of the patterns' columns. Intervals are 95%."""
    if min(len(first), len(second)) < 2:
        raise NotTestable("each set needs two items or more whose answers vary")
    patterns = patterns.of_items(np.concatenate([first, second]))
    model = TraitModel(patterns, len(first), bend_sd)
    if not np.all([patterns.answered[:, items].any(axis=1) for items in model.sets], axis=0).any():
        raise NotTestable("nobody answered items of both sets")
    estimate = model.fit()
    se = float(np.sqrt(patterns.variances(model.influence(estimate)[:, None])[0]))
    # A trait could as well run the other way, so each is turned to rise with its set's sum.
    directions = [np.sign(estimate.slopes[items].sum()) for items in model.sets]
    correlation = estimate.parameters[-1] * directions[0] * directions[1]
    margin = patterns.sample.sampling.critical_value() * se
    values = [correlation, se, max(correlation - margin, -1), min(correlation + margin, 1)]
    sums = [part.curves.expected[..., 0].sum(axis=0) for part in estimate.integrals]
    sds = np.sqrt(np.cov(sums, aweights=model.grid.weights).diagonal())
    return TwoSets(pd.Series(values, index=FIELDS), float(sds.min() / sds.sum()))


def latent_correlations(sample: ConditionalSample, sets: list[Ints], seed: int) -> pd.DataFrame:
    """A row for each two sets, which hold positions among the sample's items."""
    rows: list[list[object]] = []
    if len(sets) < 2:
        lone = tuple(sample.items[item] for items in sets for item in items)
        note = NotTestable("the estimated items do not fall into two sets").note
        rows.append([lone, (), *np.full(len(FIELDS), np.nan), note])
    for first, second in combinations(sets, 2):
        names = [tuple(sample.items[item] for item in items) for items in (first, second)]
        try:
            patterns = read_patterns(sample.of_items(np.concatenate([first, second])), seed)
            in_first = patterns.items < len(first)
            found = relate(patterns, np.flatnonzero(in_first), np.flatnonzero(~in_first)).correlation
            rows.append([*names, *found, " ".join(patterns.notes(sample))])
        except NotTestable as reason:
            rows.append([*names, *np.full(len(FIELDS), np.nan), reason.note])
    return pd.DataFrame(rows, columns=["first", "second", *FIELDS, "note"])
