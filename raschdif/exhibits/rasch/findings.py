"""The first page's sentences on whether a scale holds together, and how reliable it is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from rasch.checks.structure.dimensionality import ONE_SCORE_FROM
from raschdif.document import Evidence, Finding
from raschdif.exhibits.kit.wording import LEVEL, Labels, decimal, in_words, label, quoted
from raschdif.exhibits.rasch.properties import DIMENSIONALITY, PAIRS, SCALES, Properties, items_table_name
from raschdif.exhibits.rasch.scales import Scale, Tested

_WEAK_BELOW = 0.1  # an item-rest correlation
_RULED_OUT_FROM = 0.7  # the lower limit of the sets' correlation at which finding no split means something
_CROWDED_FROM = 0.15  # the share of persons at the floor or the ceiling
OFF_TARGET_FROM = 1.0  # logits between the persons' mean and the items': the customary limit
_RELIABILITY = ((0.9, "very reliable"), (0.8, "reliable"), (0.7, "fairly reliable"), (0.6, "only modestly reliable"))
_MOST_NAMED, _MOST_LETTERS = 4, 130

_REVERSE = "Check the coding of any item that runs against the others, and reverse it if need be."
_SPLIT = "Analyse the two sets of items as separate scales. Ask whether they differ in content or in wording."
_BELONG = "Check that the items belong together, and that all are coded the same way round."
_JOIN = "Join overlapping items into one (see testlets in the manual), or drop one of each pair."


def property_findings(scale: Properties, name: str, keyed: Collection[str], labels: Labels) -> Iterator[Finding]:
    item_rest, structure, row = scale.items["item_rest"], scale.structure, [name or "All items"]
    against = item_rest.index[item_rest <= -_WEAK_BELOW].tolist()
    weak = item_rest.index[item_rest.abs() < _WEAK_BELOW].tolist()

    def on_items(text: str, items: Sequence[str]) -> Finding:
        evidence = Evidence([label(item, labels) for item in items], ["Item"])
        return Finding(name, "structure", text.format(_some_items(items, labels)), items_table_name(name), "", evidence)

    if 2 * len(weak) > len(item_rest):
        yield on_items("The items do not hold together: the answer to one says little about the others.", weak)
        yield Finding(name, "next", "Check that the items belong together, and their keys." if keyed else _BELONG)
    else:
        evidence = Evidence(row, derived=[1, len(item_rest), *map(len, structure.sets)])
        yield Finding(name, "structure", _on_dimensions(scale, labels), DIMENSIONALITY, evidence=evidence)
        # Pairs within a dimension only repeat that finding.
        has_pairs = len(structure.dependent) > 0 and structure.verdict in ("one", "minor")
        if has_pairs:
            evidence = Evidence(panel=name, derived=[len(structure.dependent)])
            yield Finding(name, "structure", _on_pairs(structure.dependent, labels), PAIRS, evidence=evidence)
        unknown = item_rest.index[item_rest.isna()].tolist(), "do not vary, or cannot be set against"
        for items, how in ((against, "run against"), (weak, "have little to do with"), unknown):
            if items:
                yield on_items(f"Answers to {{}} {how} the other answers.", items)
        yield from (Finding(name, "next", text) for text in _advice(scale, against, keyed, has_pairs))
    for column, doubt in (("clearly_disordered", ""), ("disordered", " That may be chance.")):
        if items := item_rest.index[scale.items[column]].tolist():
            yield on_items(f"Thresholds are disordered in {{}}: some answer is never the likeliest.{doubt}", items)
            break
    evidence = Evidence(row, ["Alpha", "Floor", "Ceiling", "Targeting: Mean"], derived=[0, 1])
    yield Finding(name, "reliability", _on_reliability(scale), SCALES, evidence=evidence)
    if round(scale.summary["alpha"], 2) < _RELIABILITY[-1][0]:
        yield Finding(name, "next", "Do not use the scores to describe individuals.")


def doubted_for_pooling(findings: Sequence[Finding], subjects: Collection[str]) -> list[Finding]:
    """Where an item works differently between groups, pooling them makes it go with others that it need not go with."""
    revised = []
    for found in findings:
        if found.subject in subjects and found.text in (_REVERSE, _SPLIT, _BELONG):
            doubt = "These checks pool the groups, whose differences alone can produce such a pattern."
            advice = "Repeat the checks within each group before reversing any item or dividing the scale."
            revised += [Finding(found.subject, "structure", doubt), replace(found, text=advice)]
        elif found.subject in subjects and found.text == _JOIN:
            revised.append(replace(found, text=f"{_JOIN[:-1]}, if they overlap within each group too."))
        else:
            revised.append(found)
    return revised


def fit_findings(scale: Scale, tested: Tested, table: str) -> Iterator[Finding]:
    p_values = tested.summary["p_value"].dropna()
    if p_values.empty:
        return
    n_rejected, n_groups, where = int((p_values < LEVEL).sum()), len(p_values), ""
    if scale.by and n_groups == 1:
        where = " in the one group that could be tested"
    elif scale.by:
        share = {0: "any", n_groups: "each"}.get(n_rejected, n_rejected)
        where = f" in {share} of {n_groups} groups by {in_words(scale.by)}"
    text = f"The strict Rasch model, in which all items measure equally well, is rejected{where}."
    if not n_rejected:
        text = f"One test finds no fault with the strict Rasch model{where}, though it can miss unequal items."
    yield Finding(
        scale.name, "structure", text, table, evidence=Evidence(columns=["p(R1c)"], derived=[n_rejected, n_groups])
    )


def _some_items(items: Sequence[str], labels: Labels) -> str:
    """Their names or, where those would fill several lines, their number."""
    names = quoted(items, labels)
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
    first = quoted(pairs[["item", "other"]].iloc[0], labels)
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
    if abs(round(targeting := summary["targeting"], 2)) >= OFF_TARGET_FROM:
        text += (
            f" The items are aimed {'above' if targeting < 0 else 'below'} these persons: targeting is "
            f"{decimal(targeting)} logits, where 0 is best."
        )
    return text


def _advice(scale: Properties, against: Sequence[str], keyed: Collection[str], has_pairs: bool) -> Iterator[str]:
    if any(item in keyed for item in against):
        yield "Check the key, or the coding, of any item that runs against the others."
    elif against:
        yield _REVERSE
    elif scale.structure.verdict == "split":
        yield _SPLIT
    elif scale.structure.verdict == "undecided":
        yield "Check that your conclusions hold for each of the two sets of items."
    elif has_pairs:
        yield _JOIN
