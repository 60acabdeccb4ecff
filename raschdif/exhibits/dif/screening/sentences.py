"""A screen in words: for the first page, which has no jargon, and for the methods."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd

import dif
from dif.screening.effects import LARGE, MODERATE
from dif.screening.linking.verdict import SURE_ENOUGH, UNLIKELY, chances_in_words
from dif.screening.reporting import FEW_ITEMS
from rasch.common.errors import counted
from raschdif.document import Evidence, Finding, Text
from raschdif.exhibits.dif.families import family_methods
from raschdif.exhibits.dif.screening.shown import ANCHOR_RULES, ShownScreen, size_note
from raschdif.exhibits.kit.references import HOLLAND_THAYER, HOLM, MURAKI, OUR_RAO_SCOTT, SWAMINATHAN_ROGERS, cite
from raschdif.exhibits.kit.wording import Labels, in_words, items_of, label, level, quoted, signed

_MOST_GAPS, _MOST_PAIRS, _MOST_ITEMS = 3, 2, 3
"""What a finding lists one by one. It counts the rest."""
_TERMS = (
    "Plain scores are sums over the items that a group was asked, scaled up for any that a person skipped. An item "
    "works differently if people who are alike in what the scale measures answer it differently in each group. The "
    "gaps given here allow for such items, and are the ones to report. They are in standard deviations (SD), with 95% "
    "intervals in parentheses."
)
_GIVEN = "Where something is “given”, persons are compared who are alike in it, and plain scores are regressed on it."
_ON_CAMPS = "Where the items fall into two camps, report both gaps, or let theory say which items to trust."
_OF_A_GAP = ["N", "Linked: Mean", "95% interval"]


def findings(shown: ShownScreen) -> Iterator[Finding]:
    screen = shown.screen
    sentences = [("screen-means", *say(shown)) for say in ([_camps] if screen.camps else [_verdict, _gaps])]
    sentences += [("screen-styles", *_styles(shown)), ("screen", *on_items(screen, "between the groups", shown.labels))]
    for stem, text, evidence in sentences:
        if text:
            yield Finding(shown.subject, "comparison", text, shown.name(stem), shown.by, evidence)
    yield from closing_findings(screen, shown.subject)


def closing_findings(screen: dif.Screen | dif.TrendScreen, subject: str) -> Iterator[Finding]:
    if screen.camps:
        yield Finding(subject, "next", _ON_CAMPS)
    yield Finding("", "terms", _TERMS)
    if screen.given:
        yield Finding("", "terms", _GIVEN)


def _which(shown: ShownScreen, pairs: pd.DataFrame) -> str:
    """Some of the gaps, by name if they are few."""
    n_pairs = len(shown.screen.pairs)
    if len(pairs) == n_pairs:
        return "the gap" if n_pairs == 1 else "the gaps"
    if len(pairs) > _MOST_PAIRS:
        return f"{len(pairs):,} of the {n_pairs:,} gaps between groups"
    return "the gap " + " and that ".join(
        f"between “{shown.group(second)}” and “{shown.group(first)}”" for first, second in pairs.index
    )


def verdict_on(
    screen: dif.Screen | dif.TrendScreen, what: str, chances: "pd.Series[float]", *, of_all: bool = True
) -> str:
    verdict = {
        "comparable": "Yes, plain scores will do.",
        "adjust": f"Only with adjustment: plain scores distort {what}.",
        "undecided": f"Undecided: plain scores {'' if of_all else 'will do for some gaps, but '}may distort {what}.",
    }[screen.verdict]
    if chances.empty:
        return f"Undecided: the answers do not determine {what}."
    opening = "The chance" if of_all else "There, the chance"
    return f"{verdict} {opening} that they are off by {screen.tolerance:g} SD or less is {chances_in_words(chances)}."


def _verdict(shown: ShownScreen) -> tuple[str, Evidence]:
    screen = shown.screen
    pairs = screen.pairs[screen.pairs["verdict"] == screen.verdict]
    chances = pairs.dropna(subset=["estimate", "p_comparable"])["p_comparable"]
    text = verdict_on(screen, _which(shown, pairs), chances, of_all=len(pairs) == len(screen.pairs))
    return text, Evidence(columns=["Group"])


def _styles(shown: ShownScreen) -> tuple[str, Evidence]:
    """Nothing, unless the styles bear on the verdict."""
    screen, text = shown.screen, ""
    moved = (screen.pairs["with_styles"] - screen.pairs["without_styles"]).abs().max() if len(screen.styles) else 0
    amount = f"{'a gap by up to' if shown.many_groups else 'the gap by'} {moved:.2f} SD"
    if len(screen.styles) and screen.styles_corrected:
        text = f"This allows for the groups' styles of answering, which move {amount}."
    elif screen.verdict == "undecided" and moved > screen.tolerance:
        text = f"Allowing for the groups' liking for the end categories would move {amount}."
    return text, Evidence(columns=["Mean"], derived=[moved])


def _gaps(shown: ShownScreen) -> tuple[str, Evidence]:
    screen = shown.screen
    others = screen.means.dropna(subset="estimate").drop(index=screen.reference, errors="ignore")
    is_long = len(others) > _MOST_GAPS
    named = others.sort_values("estimate").iloc[[0, -1]] if is_long else others
    gaps = in_words(
        f"“{shown.group(group)}” ({screen.groups[str(group)]:,}) is {with_interval(gap)}"
        for group, gap in named.to_dict("index").items()
    )
    unknown = [shown.group(group) for group in screen.means.index if group not in (*others.index, screen.reference)]
    rest = "; the others lie between them" * is_long
    if unknown:
        which = quoted(unknown) if len(unknown) <= _MOST_GAPS else counted(len(unknown), "group")
        rest += f"{', except that' if is_long else ';'} the answers give no gap for {which}"
    text = f"Against “{shown.reference}” ({counted(screen.groups[screen.reference], 'person')}), {gaps}{rest}."
    rows = [shown.reference, *map(shown.group, named.index), *unknown]
    return text * bool(gaps), Evidence(rows, _OF_A_GAP, derived=[len(unknown)] * bool(unknown))


def with_interval(gap: Mapping[Any, float]) -> str:
    return f"{signed(gap['estimate'])} SD ({signed(gap['lower'])} to {signed(gap['upper'])})"


def listed(items: Collection[str], screen: dif.Screen | dif.TrendScreen, labels: Labels, every: str = "all") -> str:
    if len(items) == len(screen.items):
        return f"{every} of the items"
    return f"{len(items)} of the {len(screen.items)} items" if len(items) > _MOST_ITEMS else quoted(items, labels)


def on_items(screen: dif.Screen | dif.TrendScreen, where: str, labels: Labels) -> tuple[str, Evidence]:
    """Which items work differently or, if none is found to, what could have been missed."""
    items, named = screen.items, list(screen.matters)
    if screen.camps:
        return "", Evidence()
    if named:
        text = f"{listed(named, screen, labels)} {'works' if len(named) == 1 else 'work'} differently {where}"
        if len(named) == len(items) or (screen.method != "given" and len(items) <= FEW_ITEMS):
            text = "Some items work differently" + " (there are too few to say which)" * (len(items) <= FEW_ITEMS)
        elif len(named) > _MOST_ITEMS:
            largest = items.get("pair_score_gap", items["score_gap"])[named].abs().nlargest(2).index
            text += f", most of all {quoted(largest, labels)}"
        text += ", but that hardly moves the comparison" * (screen.verdict == "comparable")
    elif items["p_value"].isna().all():
        text = "No item could be tested"
    else:
        text = "No item is shown to differ by enough to matter" if screen.flagged else "No item stands out"
        size = next((size for size in (LARGE, MODERATE) if (items["size_at_most"] == size).any()), None)
        named = list(items.index[items["size_at_most"] == size])
        room = f"but a {size} difference cannot be ruled out in {listed(named, screen, labels, 'any')}"
        text += f", {room if size else 'and the data rule out even a moderate shift in any'}"
    return f"{text}.", Evidence([label(item, labels) for item in named], ["Size"])


def _camps(shown: ShownScreen) -> tuple[str, Evidence]:
    screen = shown.screen
    (first, second), (one, other) = screen.disputed_pair, screen.camps
    gaps = screen.pairs[["camp_1", "camp_2"]].to_dict("index")[first, second].values()
    sizes = [*map(signed, gaps)]
    items = [listed(camp, screen, shown.labels) for camp in screen.camps]
    others = f"the other {len(other)}" if len(one) + len(other) == len(screen.items) else items[1]
    text = (
        f"Undecided: the items fall into two camps. “{shown.group(first)}” ({counted(screen.groups[first], 'person')}) "
        f"is {sizes[0]} SD from “{shown.group(second)}” ({screen.groups[second]:,}) on {items[0]}, but {sizes[1]} on "
        f"{others}."
    )
    derived = [len(one), len(other), len(screen.items), *([] if second == screen.reference else gaps)]
    return text, Evidence([shown.group(first), shown.group(second)], ["N", "Camp"], derived=derived)


def what_was_screened(shown: ShownScreen) -> str:
    """It stands apart from the `methods`, which several scales share."""
    screen = shown.screen
    return (
        f"We screened {items_of(len(screen.items), shown.subject)} for DIF by {shown.by} "
        f"({len(screen.groups)} groups, {counted(screen.n_persons, 'person')})."
    )


def methods(shown: ShownScreen) -> Iterator[Text]:
    screen, family = shown.screen, shown.family
    if screen.slopes == "equal":
        model = f"the {family.name} model"
        test = "a conditional likelihood ratio"
    else:
        shrunk = "slopes shrunk towards equal and " if screen.slopes == "auto" else ""
        model = f"a {family.name} model with {shrunk}a trait of flexible shape and spread in each group"
        slopes_tested = screen.items["slope_p_value"].notna().any()
        test = "Wald tests of its easiness and of its slope" if slopes_tested else "a Wald test of its easiness"
    if screen.given:
        yield "What was held fixed had its own effect on every item, and plain scores were regressed on it."
    source = cite(MURAKI) if screen.slopes != "equal" and family.extends_rasch else ""
    yield f"The screen used {model}" + source + f", with anchors chosen {ANCHOR_RULES[screen.method]}."
    yield from family_methods([family])
    yield (
        f"Each item was tested against the anchors other than itself by {test}"
        f"{', corrected for the sampling design' if screen.weighted else ''}, and flagged at the {level(screen.alpha)} "
        "level after Holm's correction"
    ) + (cite(HOLM) + ".")
    if screen.weighted:
        yield OUR_RAO_SCOTT
    yield size_note(screen)
    if screen.model != "rasch":
        yield f"DIF could shift an item's steps {'separately' if len(screen.steps) else 'only together'}."
    yield from _on_link(screen)
    yield (
        ("Mantel–Haenszel statistics" + cite(HOLLAND_THAYER))
        + (" and logistic regressions" + cite(SWAMINATHAN_ROGERS))
        + " are given for comparison."
    )


def _on_link(screen: dif.Screen) -> Iterator[str]:
    if screen.method == "given":
        link = "on the anchors, by a Bayesian model in which each may have a little DIF"
    else:
        link = "by a Bayesian model in which every item may have a little DIF and a minority much"
    yield f"The groups were linked {link}, and the standard errors of their means include the linking error."
    if screen.slopes != "equal":
        yield "A group's mean is that of the normal trait which gives the same mean and variance of expected scores."
    if screen.styles_corrected:
        styles = {"agreeing": "readiness to agree", "extreme": "liking for the end categories"}
        fitted = in_words(words for style, words in styles.items() if screen.styles[style].notna().any())
        yield f"The means were corrected for each group's {fitted}."
    yield (
        f"Groups count as comparable where the posterior chance is at least {SURE_ENOUGH:g} that plain scores are "
        f"within {screen.tolerance:g} standard deviations of their gap, and as needing adjustment where it is at "
        f"most {UNLIKELY:g}."
    )
