"""A screen in words: for the first page, which has no jargon, and for the methods."""

from collections.abc import Iterator

import pandas as pd

import dif
from dif.screening.linking.verdict import SURE_ENOUGH, UNLIKELY, chances_in_words
from dif.screening.reporting import FEW_ITEMS
from rasch.common.errors import counted
from raschdif.document import Finding, Text
from raschdif.exhibits.dif.families import family_methods
from raschdif.exhibits.dif.screening.shown import ANCHOR_RULES, ShownScreen, size_note
from raschdif.exhibits.kit.references import HOLLAND_THAYER, HOLM, MURAKI, SWAMINATHAN_ROGERS, cite
from raschdif.exhibits.kit.wording import in_words, items_of, label, level, signed

_MOST_GAPS, _MOST_PAIRS, _MOST_ITEMS = 3, 2, 3
"""What a finding lists one by one. It counts the rest."""
TERMS = (
    "Plain scores are sums of the answers, with a person's own mean standing in for any that they skipped. An item "
    "works differently if people who are alike in what the scale measures answer it differently in each group. The "
    "gaps between groups' means allow for such items. They are in standard deviations (SD), with 95% intervals in "
    "parentheses."
)


def findings(shown: ShownScreen) -> Iterator[Finding]:
    screen = shown.screen
    gaps = " ".join(filter(None, [_verdict(shown), _chance(shown), _gaps(shown)]))
    sentences = {"screen-means": _camps(shown) if screen.camps else gaps}
    if styles := _styles(shown):
        sentences["screen-styles"] = styles
    if screen.matters and not screen.camps:
        sentences["screen"] = _items(shown)
    elif screen.items["p_value"].notna().all() and not screen.camps:
        sentences["screen"] = "No item stands out."
    for stem, text in sentences.items():
        yield Finding(shown.subject, "comparison", text, shown.name(stem), shown.by)
    if screen.camps:
        advice = "Where the items fall into two camps, report both gaps, or let theory say which items to trust."
        yield Finding(shown.subject, "next", advice)
    elif screen.pairs["estimate"].notna().any():
        yield Finding(shown.subject, "next", "Report the gaps given here, with their intervals.")
    yield Finding("", "terms", TERMS)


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


def _verdict(shown: ShownScreen) -> str:
    screen = shown.screen
    if screen.verdict == "comparable":
        return "Yes, plain scores will do."
    pairs = screen.pairs[screen.pairs["verdict"] == screen.verdict]
    if screen.verdict == "adjust":
        return f"Only with adjustment: plain scores distort {_which(shown, pairs)}."
    if pairs["estimate"].isna().all():
        return f"Undecided: the answers do not determine {_which(shown, pairs)}."
    rest = "" if len(pairs) == len(screen.pairs) else "; they will do for the others"
    return f"Undecided: plain scores may distort {_which(shown, pairs)}{rest}."


def _chance(shown: ShownScreen) -> str:
    screen = shown.screen
    chances = screen.pairs["p_comparable"][screen.pairs["verdict"] == screen.verdict].dropna()
    if chances.empty:
        return ""
    return f"The chance that they are off by {screen.tolerance:g} SD or less is {chances_in_words(chances)}."


def _styles(shown: ShownScreen) -> str:
    """Nothing, unless the styles bear on the verdict."""
    screen = shown.screen
    if not len(screen.styles):
        return ""
    moved = (screen.pairs["with_styles"] - screen.pairs["without_styles"]).abs().max()
    amount = f"{'a gap by up to' if shown.many_groups else 'the gap by'} {moved:.2f} SD"
    if screen.styles_corrected:
        return f"This allows for the groups' styles of answering, which move {amount}."
    if screen.verdict == "undecided" and moved > screen.tolerance:
        return f"Allowing for the groups' liking for the end categories would move {amount}."
    return ""


def _gaps(shown: ShownScreen) -> str:
    means = shown.screen.means.dropna(subset="estimate")
    others = means.drop(index=shown.screen.reference, errors="ignore")
    if others.empty:
        return ""
    opening = f"Against “{shown.reference}”"
    if len(others) > _MOST_GAPS:
        lowest, highest = (
            f"“{shown.group(group)}” ({signed(mean)} SD)"
            for group, mean in means["estimate"].sort_values().iloc[[0, -1]].items()
        )
        return f"{opening}, the means run from {lowest} to {highest}."
    gaps = (
        f"“{shown.group(group)}” is {signed(gap['estimate'])} SD ({signed(gap['lower'])} to {signed(gap['upper'])})"
        for group, gap in others.to_dict("index").items()
    )
    return f"{opening}, {in_words(gaps)}."


def _listed(shown: ShownScreen, items: tuple[str, ...]) -> str:
    if len(items) > _MOST_ITEMS:
        return f"{len(items)} of the {len(shown.screen.items)} items"
    return in_words(f"“{label(item, shown.labels)}”" for item in items)


def _items(shown: ShownScreen) -> str:
    matters = shown.screen.matters
    sentence = f"{_listed(shown, matters)} {'works' if len(matters) == 1 else 'work'} differently between the groups"
    if shown.screen.method != "given" and len(shown.screen.items) <= FEW_ITEMS:
        sentence = "Some items work differently (there are too few to say which)"
    elif len(matters) > _MOST_ITEMS:
        largest = shown.screen.items["pair_estimate"][list(matters)].nlargest(2).index
        sentence += f", most of all {_listed(shown, tuple(largest))}"
    return f"{sentence}, but that hardly moves the gaps." if shown.screen.verdict == "comparable" else f"{sentence}."


def _camps(shown: ShownScreen) -> str:
    (first, second), (one, other) = shown.screen.disputed_pair, shown.screen.camps
    gaps = shown.screen.pairs.reset_index().set_index(["first", "second"]).to_dict("index")[first, second]
    others = f"the other {len(other)}" if len(one) + len(other) == len(shown.screen.items) else _listed(shown, other)
    return (
        f"Undecided: the items fall into two camps. “{shown.group(first)}” is {signed(gaps['camp_1'])} SD "
        f"from “{shown.group(second)}” on {_listed(shown, one)}, but {signed(gaps['camp_2'])} on {others}."
    )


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
        f"{', with the Rao–Scott correction' if screen.weighted else ''}, and flagged at the {level(screen.alpha)} "
        "level after Holm's correction"
    ) + (cite(HOLM) + ".")
    yield size_note(screen)
    if screen.model != "rasch":
        yield f"DIF could shift an item's steps {'separately' if len(screen.steps) else 'only together'}."
    yield from _on_link(screen, shown.subject)
    yield (
        ("Mantel–Haenszel statistics" + cite(HOLLAND_THAYER))
        + (" and logistic regressions" + cite(SWAMINATHAN_ROGERS))
        + " are given for comparison."
    )


def _on_link(screen: dif.Screen, subject: str) -> Iterator[str]:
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
        yield f"The means{' of ' * bool(subject)}{subject} were corrected for each group's {fitted}."
    yield (
        f"Groups count as comparable where the posterior chance is at least {SURE_ENOUGH:g} that plain scores are "
        f"within {screen.tolerance:g} standard deviations of their gap, and as needing adjustment where it is at "
        f"most {UNLIKELY:g}."
    )
