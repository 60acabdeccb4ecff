"""The groups' means and gaps, with the verdict."""

from collections.abc import Mapping
from typing import Any

from dif.screening.linking.verdict import SURE_ENOUGH, UNLIKELY
from raschdif.document import Cell, Column, Row, Table, Text
from raschdif.exhibits.dif.screening.shown import ShownScreen
from raschdif.exhibits.kit.cells import DESIGN_BASED, beside
from raschdif.exhibits.kit.notes import reworded
from raschdif.exhibits.kit.wording import STYLE_NAMES, N, in_words, label

MOST_PAIRED_GROUPS = 12
"""Past this many, the pairs are too many to print. The results keep them all."""
_LINKED = "Linked"


def mean_tables(shown: ShownScreen) -> list[Table]:
    paired = shown.many_groups and len(shown.screen.groups) <= MOST_PAIRED_GROUPS
    tables = [_means(shown), _pairs(shown)] if paired else [_means(shown)]
    return [*tables, _styles(shown)] if len(shown.screen.styles) else tables


def _gap_columns(shown: ShownScreen, heading: str) -> list[Column]:
    linked = [Column(heading, 2, spanner=_LINKED), Column("SE", 2, "se", _LINKED)]
    interval = [Column(end, 2, spanner=what) for what in ("95% interval", "These items") for end in ("Lower", "Upper")]
    camps = [Column(str(number), 2, spanner="Camp") for number, _ in enumerate(shown.screen.camps, 1)]
    return [*linked, *interval, Column("Linking error", 2), Column("Plain scores", 2), *camps]


def _gap_cells(gap: Mapping[Any, float]) -> list[Cell]:
    others = ("se", "lower", "upper", "lower_fixed", "upper_fixed", "linking_error", "unadjusted")
    return [gap["estimate"], *(beside(gap["estimate"], gap[name]) for name in others)]


def _means(shown: ShownScreen) -> Table:
    screen, rows = shown.screen, list[Row]()
    columns = _gap_columns(shown, "Mean")
    by_camp = screen.camp_means.groupby("group")["estimate"].agg(list)
    for group, mean in screen.means.to_dict("index").items():
        cells: list[Cell] = [0.0, *[None] * (len(columns) - 1)]
        if group != screen.reference:
            cells = [*_gap_cells(mean), *by_camp.get(group, [])]
        rows.append([shown.group(group), screen.groups[str(group)], *cells, mean["sd"]])
    columns = [Column("Group"), Column(N, kind="count"), *columns, Column("SD", 2)]
    notes = [f"Verdict: {screen.verdict}. {_reason(shown)}", f"Means are differences from “{shown.reference}”."]
    return Table(shown.name("screen-means"), shown.title("Means"), columns, rows, [*notes, *_notes(shown)])


def _pairs(shown: ShownScreen) -> Table:
    camps = [f"camp_{number}" for number, _ in enumerate(shown.screen.camps, 1)]
    rows = [
        [
            f"{shown.group(pair['first'])} less {shown.group(pair['second'])}",
            *_gap_cells(pair),
            *(pair[camp] for camp in camps),
            beside(pair["estimate"], pair["p_comparable"]),
            pair["verdict"],
        ]
        for pair in shown.screen.pairs.reset_index().to_dict("records")
    ]
    columns = [Column("Groups"), *_gap_columns(shown, "Gap"), Column("Chance", 2), Column("Verdict")]
    verdicts = (
        f"The chance is that of plain scores being within {shown.screen.tolerance:g} of the gap. From {SURE_ENOUGH:g} "
        f"a pair is comparable. Up to {UNLIKELY:g} it needs adjusting, unless the link is too noisy to tell."
    )
    notes = [verdicts, *_camps(shown), *_notes(shown)]
    return Table(shown.name("screen-pairs"), shown.title("Gaps"), columns, rows, notes, detail=True)


def _styles(shown: ShownScreen) -> Table:
    screen = shown.screen
    seen = [style for style in STYLE_NAMES if screen.styles[style].notna().any()]
    names = [*(name for style in seen for name in (style, f"{style}_se")), "without_styles", "with_styles"]
    frame = screen.styles.join(screen.means)[names].drop(index=screen.reference)
    columns = []
    for style in seen:
        columns += [Column("Estimate", 2, spanner=STYLE_NAMES[style]), Column("SE", 2, "se", STYLE_NAMES[style])]
    columns += [Column(name, 2, spanner="Mean") for name in ("Uncorrected", "Corrected")]
    rows = [[shown.group(group), *values] for group, *values in frame.itertuples()]
    opposed = in_words((label(item, shown.labels) for item in screen.opposed), len(screen.opposed))
    notes = [
        f"All are differences from “{shown.reference}”. A style is in logits: above 0, the group agrees more readily "
        "with anything, or chooses the end categories more often, at the same trait. Means are in standard deviations, "
        f"and the other tables have the {'corrected' if screen.styles_corrected else 'uncorrected'} ones.",
        f"Worded the other way: {opposed}." if opposed else "Agreeing cannot be seen in items of one wording.",
    ]
    title, detail = shown.title("Styles of answering"), not screen.styles_corrected
    return Table(shown.name("screen-styles"), title, [Column("Group"), *columns], rows, notes, detail=detail)


def _reason(shown: ShownScreen) -> str:
    if shown.screen.camps:
        return " ".join(["The items fall into two camps, and the data cannot say which is right.", *_camps(shown)])
    return reworded(shown.screen.reason, shown.labels)


def _camps(shown: ShownScreen) -> list[str]:
    camps = (in_words(label(item, shown.labels) for item in camp) for camp in shown.screen.camps)
    return [f"Camp {number} is {items}." for number, items in enumerate(camps, 1)]


def _notes(shown: ShownScreen) -> list[Text]:
    unit = (
        "The unit is the trait's pooled standard deviation within groups. The standard error and interval include the "
        "linking error, which comes from the items' disagreement and does not shrink with more persons. They are "
        "for statements about the trait. The interval for these items has the sampling error alone, and is for "
        "statements about this very scale."
    )
    return [unit, DESIGN_BASED] if shown.screen.weighted else [unit]
