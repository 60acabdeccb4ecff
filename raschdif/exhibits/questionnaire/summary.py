"""One table of a study's scales by its groupings: plain means, gaps and verdicts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

import dif
from raschdif.document import Cell, Column, Row, Section, Table
from raschdif.exhibits.dif.screening.mean_tables import MOST_PAIRED_GROUPS
from raschdif.exhibits.dif.screening.shown import ShownScreen
from raschdif.exhibits.kit.cells import Footnotes, beside, in_panels
from raschdif.exhibits.kit.wording import N

_TITLE = "Summary"
_OF_OWN_ITEMS = "Some group was asked fewer items. The means are scaled up for those, but this gap is not."


@dataclass(frozen=True, eq=False)
class SummarisedScreen:
    shown: ShownScreen
    plain: pd.DataFrame
    """By group: the mean and sd of its plain scores."""
    lengths_differ: bool
    """Whether some groups were asked more than others."""

    @property
    def is_whole(self) -> bool:
        """Whether the table has room for all its groups."""
        return len(self.plain) <= MOST_PAIRED_GROUPS

    @property
    def groups(self) -> pd.DataFrame:
        """Each with its gap from the reference, and the verdict on that gap."""
        screen = self.shown.screen
        verdicts = {frozenset(pair): one for pair, one in zip(screen.pairs.index, screen.pairs["verdict"], strict=True)}
        groups = self.plain.add_prefix("plain_").join(screen.means[["unadjusted", "estimate", "lower", "upper"]])
        groups.insert(0, "n_persons", screen.groups)
        return groups.assign(verdict=groups.index.map(lambda group: verdicts.get(frozenset([group, screen.reference]))))


def summary_section(screens: Mapping[str, Sequence[SummarisedScreen]], *, opens: bool) -> Section:
    """`screens` are listed under the keys of their own sections. The table `opens` the appendix, or else ends it."""
    footnotes, rows = Footnotes(), dict[str, list[Row]]()
    every = [one for section in screens.values() for one in section]
    for one in every:
        rows.setdefault(f"By {one.shown.by}", []).extend(_rows(one, footnotes))
    columns = [Column("Scale"), Column("Group"), Column(N, kind="count")]
    columns += [Column(header, 2, spanner="Plain scores") for header in ("Mean", "SD", "Gap")]
    columns += [Column(header, 2, spanner="Allowing for DIF") for header in ("Gap", "Lower", "Upper")]
    notes = [
        "Plain scores are sums of the answers, scaled up for any that a person lacks. Gaps are from each "
        "scale's first group, in standard deviations of the trait, with 95% intervals. The scores' own standard "
        "deviations include measurement error. The verdict says whether plain scores will do "
        "for that gap (comparable) or distort it (adjust).",
        "“All” is the verdict on the gaps between every two groups." * any(one.shown.many_groups for one in every),
        f"Of more than {MOST_PAIRED_GROUPS} groups, only the first and the lowest and highest of the others are shown."
        * any(not one.is_whole for one in every),
        "Means, standard deviations and gaps follow the sampling design." * any(s.shown.screen.weighted for s in every),
        *footnotes.notes,
    ]
    table = Table(
        "summary", "Scales, groups and gaps", [*columns, Column("Verdict")], in_panels(rows), notes, detail=not opens
    )
    results = {key: {one.shown.subject: one.groups for one in section} for key, section in screens.items()}
    return Section(_TITLE, [table], results=results, key=_TITLE, opens=opens)


def _rows(one: SummarisedScreen, footnotes: Footnotes) -> Iterator[Row]:
    shown, screen = one.shown, one.shown.screen
    groups = one.groups.to_dict("index")
    reference, others = groups.pop(screen.reference), list(groups)
    if not one.is_whole:
        ranked = [group for group in one.groups["estimate"].dropna().sort_values().index if group in groups]
        others = list(dict.fromkeys([*ranked[:1], *ranked[-1:]]))
    overall = f"all: {screen.verdict}" if shown.many_groups else None
    yield [shown.subject, shown.reference, *_plain(reference), None, None, None, None, overall]
    for group in others:
        row = groups[group]
        gap = [footnotes.on(row["unadjusted"], _OF_OWN_ITEMS * one.lengths_differ)]
        gap += [footnotes.on(row["estimate"], " ".join(_cautions(screen)))]
        gap += [beside(row["estimate"], row[end]) for end in ("lower", "upper")]
        yield [None, shown.group(group), *_plain(row), *gap, row["verdict"]]


def _plain(row: Mapping[Any, Any]) -> list[Cell]:
    return [row["n_persons"], row["plain_mean"], None if math.isnan(row["plain_sd"]) else row["plain_sd"]]


def _cautions(screen: dif.Screen) -> Iterator[str]:
    if screen.styles_corrected:
        yield "It also allows for the groups' styles of answering."
    if screen.camps:
        yield "The items fall into two camps, which give different gaps."
    if screen.given:
        yield "The gaps hold the covariates fixed, and the means do not."
