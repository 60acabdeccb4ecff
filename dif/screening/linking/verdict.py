"""Whether the groups can be compared: a word for each pair, and a word and a sentence for them all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dif.screening.grouping import Grouping
from dif.screening.linking.gaps import Gaps
from dif.screening.linking.styles import Linked
from rasch.common.arrays import Floats
from rasch.common.notes import Note, named

COMPARABLE, ADJUST, UNDECIDED = "comparable", "adjust", "undecided"
UNIT = "standard deviations"
SURE_ENOUGH, UNLIKELY = 0.9, 0.2
"""The chances of being comparable from which a pair is called so, and up to which it needs adjusting.

They are not alike because a wrong "comparable" gets published, while a needless "adjust" only costs some precision.
"""
UNSIGNED = ["se", "se_fixed", "linking_error"]
"""The columns that stay the same when the two groups of a gap change places."""


def pair_verdicts(gaps: Gaps) -> NDArray[Any]:
    """A link on one or two named anchors can be so noisy that the chance is low although nothing shows any DIF."""
    cases = [gaps.disputed, gaps.p_comparable >= SURE_ENOUGH, (gaps.p_comparable <= UNLIKELY) & gaps.beyond_chance]
    return np.select(cases, [UNDECIDED, COMPARABLE, ADJUST], UNDECIDED)


def _gap_columns(grouping: Grouping, linked: Linked, sds: Floats) -> dict[str, Floats]:
    gaps = linked.gaps
    margin = grouping.sample.sampling.critical_value() * gaps.se_fixed
    return {
        **{name: getattr(gaps, name) for name in ("estimate", "se", "linking_error", "lower", "upper")},
        "sd": sds[:, None] - sds,
        "unadjusted": linked.unadjusted,
        "se_fixed": gaps.se_fixed,
        "lower_fixed": gaps.estimate - margin,
        "upper_fixed": gaps.estimate + margin,
        **linked.alternatives,
    }


def mean_table(grouping: Grouping, linked: Linked, sds: Floats) -> pd.DataFrame:
    columns = {name: values[:, grouping.reference] for name, values in _gap_columns(grouping, linked, sds).items()}
    return pd.DataFrame(columns | {"sd": sds}, index=grouping.sizes.index)


def pair_table(grouping: Grouping, linked: Linked, sds: Floats) -> pd.DataFrame:
    """Each group less each one before it."""
    gaps, (second, first) = linked.gaps, np.triu_indices(len(grouping.levels), 1)
    levels = np.array(grouping.levels, dtype=object)
    camps = {f"camp_{number}": camp.gaps for number, camp in enumerate(gaps.camps, 1)}
    judged = {"doubt": gaps.doubt, **camps, "p_comparable": gaps.p_comparable, "verdict": pair_verdicts(gaps)}
    columns = _gap_columns(grouping, linked, sds) | judged
    index = pd.MultiIndex.from_arrays([levels[first], levels[second]], names=["first", "second"])
    return pd.DataFrame({name: values[first, second] for name, values in columns.items()}, index=index)


def style_table(grouping: Grouping, linked: Linked) -> pd.DataFrame:
    """Each group less the reference, or no rows where no style was fitted."""
    columns = ["agreeing", "agreeing_se", "extreme", "extreme_se"]
    table = pd.DataFrame(np.nan, grouping.sizes.index[: None if linked.styles else 0], columns)
    for name, style in linked.styles.items():
        table[name], table[f"{name}_se"] = style.estimate[:, grouping.reference], style.se[:, grouping.reference]
    return table


def with_notable_camps(gaps: Gaps) -> Gaps:
    """Among many groups, the camps of one are no account of the scale if more pairs plainly need adjusting."""
    return gaps if gaps.disputed.sum() >= max((pair_verdicts(gaps) == ADJUST).sum(), 1) else replace(gaps, camps=[])


def chances_in_words(chances: "pd.Series[float]") -> str:
    """Their range, rounded down as the verdict's limit is. The model is too rough to call anything certain."""
    ends = (
        "under 1%" if p < 0.01 else "over 99%" if p > 0.99 else f"{int(100 * p)}%" for p in chances.agg(["min", "max"])
    )
    return " to ".join(dict.fromkeys(ends))


def camp_table(grouping: Grouping, gaps: Gaps) -> pd.DataFrame:
    rows = []
    for number, camp in enumerate(gaps.camps, 1):
        for group in grouping.focal:
            estimate, se = camp.gaps[group, grouping.reference], camp.se[group, grouping.reference]
            margin = grouping.sample.sampling.critical_value() * se
            rows.append((number, grouping.levels[group], estimate, se, estimate - margin, estimate + margin))
    return pd.DataFrame(rows, columns=["camp", "group", "estimate", "se", "lower", "upper"])


def most_disputed(pairs: pd.DataFrame) -> tuple[str, ...]:
    return tuple(pairs.index[int(np.nanargmax((pairs["camp_1"] - pairs["camp_2"]).abs().to_numpy()))])


def overall(
    pairs: pd.DataFrame, camps: Sequence[Sequence[str]], tolerance: float, cause: str, *, of_groups: bool = True
) -> tuple[str, Note]:
    """The verdict on all the pairs, and the reason for it. `cause` is what would make plain scores wrong."""
    verdicts, noun = pairs["verdict"], "gap" if of_groups else "trend"
    if camps:
        first, second = most_disputed(pairs)
        one, other = pairs[["camp_1", "camp_2"]].to_dict("index")[first, second].values()
        subject = noun + f" of {first!r} less {second!r}" * of_groups
        return UNDECIDED, Note(
            f"The items fall into two camps. The {subject} is {one:+.2f} {UNIT} on ",
            named(camps[0]),
            f", but {other:+.2f} on ",
            named(camps[1]),
            ". The data cannot say which camp is right.",
        )
    verdict = next(word for word in (ADJUST, UNDECIDED, COMPARABLE) if (verdicts == word).any())
    concerned, alone = pairs[verdicts == verdict], len(pairs) == 1
    which = f"the {noun}" if alone else f"{len(concerned):,} of the {len(pairs):,} gaps"
    if concerned["estimate"].isna().all():
        return UNDECIDED, Note(f"The answers do not determine {which}.")
    shift = f"{'' if alone else 'up to '}{(concerned['estimate'] - concerned['unadjusted']).abs().max():.2f}"
    within = f"plain scores are within {tolerance:g} {UNIT} of"
    chances = chances_in_words(concerned["p_comparable"])
    if verdict == COMPARABLE:
        subject = which if alone else "a gap"
        return verdict, Note(f"The chance that {within} {subject} is {chances}, so plain scores will do.")
    if verdict == ADJUST:
        return verdict, Note(
            f"{cause} moves {which} by {shift} {UNIT}, so report the linked {'means' if of_groups else 'one'}. The "
            f"chance that plain scores are within {tolerance:g} is {chances}."
        )
    intervals = "The linked means' intervals allow" if of_groups else "Its interval allows"
    return verdict, Note(
        f"The data cannot say whether {within} {which}: the chance is {chances}. {intervals} for the doubt."
    )
