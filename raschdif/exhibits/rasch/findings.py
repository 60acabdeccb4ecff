"""The first page's sentences on whether a scale holds together, and how reliable it is."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from rasch.checks.structure.dimensionality import ONE_SCORE_FROM
from raschdif.document import Finding
from raschdif.exhibits.kit.wording import Labels, decimal, in_words, label
from raschdif.exhibits.rasch.properties import DIMENSIONALITY, PAIRS, SCALES, Properties, items_table_name
from raschdif.exhibits.rasch.scales import Scale, Tested
from raschdif.exhibits.rasch.tables import REJECTED_BELOW

_WEAK_BELOW = 0.1  # an item-rest correlation
_RULED_OUT_FROM = 0.7  # the lower limit of the sets' correlation at which finding no split means something
_CROWDED_FROM = 0.15  # the share of persons at the floor or the ceiling
_RELIABILITY = ((0.9, "very reliable"), (0.8, "reliable"), (0.7, "fairly reliable"), (0.6, "only modestly reliable"))
_MOST_NAMED, _MOST_LETTERS = 4, 130


def property_findings(scale: Properties, name: str, keyed: Collection[str], labels: Labels) -> Iterator[Finding]:
    item_rest, structure, items_table = scale.items["item_rest"], scale.structure, items_table_name(name)
    against = item_rest.index[item_rest <= -_WEAK_BELOW].tolist()
    weak = item_rest.index[item_rest.abs() < _WEAK_BELOW].tolist()
    if 2 * len(weak) > len(item_rest):
        text = "The items do not hold together: the answer to one says little about the answers to the others."
        yield Finding(name, "structure", text, items_table)
        coding = "the keys are right" if keyed else "all are coded the same way round"
        yield Finding(name, "next", f"Check that the items belong together, and that {coding}.")
    else:
        yield Finding(name, "structure", _on_dimensions(scale, labels), DIMENSIONALITY)
        # Pairs within a dimension only repeat that finding.
        has_pairs = len(structure.dependent) > 0 and structure.verdict in ("one", "minor")
        if has_pairs:
            yield Finding(name, "structure", _on_pairs(structure.dependent, labels), PAIRS)
        for items, how in ((against, "run against"), (weak, "have little to do with")):
            if items:
                text = f"Answers to {_some_items(items, labels)} {how} the other answers."
                yield Finding(name, "structure", text, items_table)
        yield from (Finding(name, "next", text) for text in _advice(scale, against, keyed, has_pairs))
    yield Finding(name, "reliability", _on_reliability(scale), SCALES)
    if round(scale.summary["alpha"], 2) < _RELIABILITY[-1][0]:
        yield Finding(
            name, "next", "Do not use the scores to describe individuals; the scale needs more or better items."
        )


def fit_findings(scale: Scale, tested: Tested, table: str) -> Iterator[Finding]:
    p_values = tested.summary["p_value"].dropna()
    if p_values.empty:
        return
    n_rejected, n_groups = int((p_values < REJECTED_BELOW).sum()), len(p_values)
    if not scale.by:
        result = "is rejected" if n_rejected else "is not rejected"
    elif n_groups == 1:
        result = f"is {'rejected' if n_rejected else 'not rejected'} in the one group in which it could be tested"
    elif not n_rejected:
        result = f"is not rejected in any group by {in_words(scale.by)}"
    else:
        share = "each" if n_rejected == n_groups else str(n_rejected)
        result = f"is rejected in {share} of {n_groups} groups by {in_words(scale.by)}"
    text = f"The strict Rasch model, in which all items measure equally well, {result}."
    yield Finding(scale.name, "structure", text, table)


def _some_items(items: Sequence[str], labels: Labels) -> str:
    """Their names or, where those would fill several lines, their number."""
    names = in_words(f"“{label(item, labels)}”" for item in items)
    return names if len(items) <= _MOST_NAMED and len(names) <= _MOST_LETTERS else f"{len(items)} of the items"


def _on_dimensions(scale: Properties, labels: Labels) -> str:
    found, n_items = scale.structure, len(scale.items)
    if found.verdict == "not testable":
        reason = "fewer than four items cannot show it" if n_items < 4 else "it could not be tested"
        return f"Whether the items measure one thing is undecided: {reason}."
    estimate, _, lower, upper = found.correlation
    if found.verdict == "one":
        if lower >= _RULED_OUT_FROM:
            return f"The {n_items} items hold together: they measure one thing."
        return f"The {n_items} items show no sign of measuring more than one thing, but the data cannot rule that out."
    few = _some_items(found.sets[0], labels)
    if found.small_cluster:
        return f"The {n_items} items mainly measure one thing, though {few} also share something of their own."
    differ = f"{few} differ from the other {len(found.sets[1])}"
    if pd.isna(estimate):
        return f"Whether the items measure one thing is undecided: {differ}, by an amount that could not be estimated."
    interval = f"95% interval {decimal(lower)} to {decimal(upper)}"
    correlate = f"Allowing for random error, the two sets correlate at {decimal(estimate)} ({interval})"
    if upper < 0:
        return f"The items do not hold together: {few} run against the other {len(found.sets[1])}. {correlate}."
    share = "The main trait makes up {:.0%} ({:.0%} to {:.0%}) of what their sum measures".format(*found.main_share)
    if found.verdict == "minor":
        return f"One score will do for the {n_items} items: {differ}, but too little to matter. {share}."
    if found.verdict == "split":
        return f"The items measure two things, not one: {differ}. {correlate}, where 1 would mean the same thing."
    return f"Whether one score will do is undecided: {differ}. {share}, and one score takes {ONE_SCORE_FROM:.0%}."


def _on_pairs(pairs: pd.DataFrame, labels: Labels) -> str:
    first = in_words(f"“{label(pairs[side].iloc[0], labels)}”" for side in ("item", "other"))
    which = "One pair of items overlaps" if len(pairs) == 1 else f"{len(pairs)} pairs of items overlap"
    if len(first) <= _MOST_LETTERS:
        which += f" ({first})" if len(pairs) == 1 else f" (most of all {first})"
    return f"{which}: their answers agree more than the rest of the scale explains, which flatters its reliability."


def _on_reliability(scale: Properties) -> str:
    summary = scale.summary
    alpha, length = summary["alpha"], int(summary["alpha_items"])
    scores = f"Scores on the {length} items that a typical person answered" if length < len(scale.items) else "Scores"
    if pd.isna(alpha):
        return "Reliability is undecided: the total scores do not vary."
    how = next((words for least, words in _RELIABILITY if round(alpha, 2) >= least), "not reliable")
    text = f"{scores} are {how}: Cronbach's alpha is {decimal(alpha)}, where 1 would mean no random error."
    for end, answer in (("floor", "lowest"), ("ceiling", "highest")):
        if summary[end] >= _CROWDED_FROM:
            text += f" The scale cannot tell apart the {summary[end]:.0%} who have the {answer} possible score."
    return text


def _advice(scale: Properties, against: Sequence[str], keyed: Collection[str], has_pairs: bool) -> Iterator[str]:
    if any(item in keyed for item in against):
        yield "Check the key, or the coding, of any item that runs against the others."
    elif against:
        yield "Check the coding of any item that runs against the others, and reverse it if need be."
    elif scale.structure.verdict == "split":
        yield "Analyse the two sets of items as separate scales. Ask whether they differ in content or in wording."
    elif scale.structure.verdict == "undecided":
        yield "Check that your conclusions hold for each of the two sets of items."
    elif has_pairs:
        yield "Join overlapping items into one (see testlets in the manual), or drop one of each pair."
