"""The correlation between the traits that two sets of items measure."""

from itertools import combinations

import numpy as np
import pandas as pd

from rasch.checks.structure.lenient import BEND_SD, TraitModel
from rasch.checks.structure.patterns import AnswerPatterns, NotTestable, read_patterns
from rasch.cml.sample import ConditionalSample
from rasch.common.arrays import Ints

FIELDS = ["estimate", "se", "lower", "upper"]


def correlation_of(patterns: AnswerPatterns, first: Ints, second: Ints, bend_sd: float = BEND_SD) -> "pd.Series[float]":
    """Of two sets of the patterns' columns, with a 95% interval."""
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
    return pd.Series([correlation, se, max(correlation - margin, -1), min(correlation + margin, 1)], index=FIELDS)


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
            found = correlation_of(patterns, np.flatnonzero(in_first), np.flatnonzero(~in_first))
            rows.append([*names, *found, " ".join(patterns.notes(sample))])
        except NotTestable as reason:
            rows.append([*names, *np.full(len(FIELDS), np.nan), reason.note])
    return pd.DataFrame(rows, columns=["first", "second", *FIELDS, "note"])
