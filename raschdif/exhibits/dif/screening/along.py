"""What a screen along a number contributes to an appendix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

import dif
from dif.screening.linking.verdict import UNDECIDED, UNLIKELY
from rasch.common.errors import counted
from raschdif.document import PAGE_WIDTH, Column, Evidence, Figure, Finding, Marked, Row, Section, Table, Text
from raschdif.exhibits.dif.families import ShownFamily, family_methods
from raschdif.exhibits.dif.screening.sentences import closing_findings, listed, on_items, verdict_on, with_interval
from raschdif.exhibits.dif.screening.shown import ANCHOR_RULES, AT_MOST, flag_note, held_fixed, size_note
from raschdif.exhibits.kit import style
from raschdif.exhibits.kit.cells import DESIGN_BASED, INTERVAL, SE, beside
from raschdif.exhibits.kit.notes import for_table, gathered, reworded
from raschdif.exhibits.kit.references import HOLM, OUR_RAO_SCOTT, cite
from raschdif.exhibits.kit.registry import register_figures, register_tables
from raschdif.exhibits.kit.wording import Labels, P, about, for_each, items_of, label, level, named, signed
from raschdif.privacy import is_small

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_FIELDS = (
    *("verdict", "reason", "trend", "items", "flagged", "matters", "bent", "trait_bend", "trait_is_bent", "camps"),
    *("anchors", "along", "mean", "sd", "given", "n_persons", "method", "alpha", "tolerance", "slopes", "model"),
    *("guessing", "styles", "styles_corrected", "opposed"),
)
_MOST_DRAWN = 8


@dataclass(frozen=True, eq=False)
class _ShownTrend:
    screen: dif.TrendScreen
    subject: str
    labels: Labels

    @property
    def number(self) -> str:
        return label(self.screen.along, self.labels)

    @property
    def by(self) -> str:
        return self.number + held_fixed(self.screen.given, self.labels)

    @property
    def step(self) -> str:
        return f"{self.screen.sd:,.0f}" if self.screen.sd >= 10 else f"{self.screen.sd:.2g}"

    @property
    def has_bands(self) -> bool:
        return not is_small(self.screen.bands["n_persons"]).any()

    def name(self, stem: str) -> str:
        return named(" ".join([stem, self.screen.along, *self.screen.given]), self.subject)

    def title(self, what: str) -> Text:
        return about(f"{what} along {self.by}", self.subject)


def trend_section(screens: Mapping[str, dif.TrendScreen], *, labels: Labels = None) -> Section:
    """The verdict, trend and items of each of the named `screens`. `labels` gives names to show for columns."""
    shown = [_ShownTrend(screen, name, labels) for name, screen in screens.items()]
    fields = {one.subject: (*_FIELDS, "bands", "band_effects") if one.has_bands else _FIELDS for one in shown}
    return Section(
        "Screening for DIF",
        [table for one in shown for table in (_trend(one), _items(one))],
        [figure for one in shown for figure in _figures(one)],
        gathered(((name, "", screen.notes) for name, screen in screens.items()), labels),
        list(for_each({one.subject: _methods(one) for one in shown})),
        {name: {field: getattr(screen, field) for field in fields[name]} for name, screen in screens.items()},
        findings=[finding for one in shown for finding in _findings(one)],
    )


@register_tables
def _trend_tables(result: dif.TrendScreen, *, labels: Labels = None) -> list[Table]:
    return [table(_ShownTrend(result, "", labels)) for table in (_trend, _items)]


@register_figures
def _trend_figures(result: dif.TrendScreen, *, labels: Labels = None) -> list[Figure]:
    return _figures(_ShownTrend(result, "", labels))


def _trend(shown: _ShownTrend) -> Table:
    screen, trend = shown.screen, shown.screen.trend
    rows: list[Row] = [
        ["Linked, for the trait", *trend[["estimate", "se", "lower", "upper"]]],
        ["Linked, for these items", *trend[["estimate", "se_fixed", "lower_fixed", "upper_fixed"]]],
    ]
    others = {"unadjusted": "Plain scores", "camp_1": "Camp 1 alone", "camp_2": "Camp 2 alone"}
    others |= {"without_styles": "Uncorrected for styles", "with_styles": "Corrected for styles"}
    rows += [[heading, trend[name], None, None, None] for name, heading in others.items() if name in trend]
    notes = [
        f"Verdict: {screen.verdict}. {reworded(screen.reason, shown.labels)}",
        f"The change in the trait for one standard deviation of {shown.number}, which is {shown.step}, among "
        f"{counted(screen.n_persons, 'person')}. The unit is the trait's standard deviation at one value of it. The "
        "first interval includes the linking error, and the second has the sampling error alone.",
        *[DESIGN_BASED] * screen.weighted,
    ]
    return Table(
        shown.name("trend"), shown.title("Trend"), [Column(""), Column("Trend", 2), SE, *INTERVAL], rows, notes
    )


def _items(shown: _ShownTrend) -> Table:
    screen, rows = shown.screen, list[Row]()
    for item, row in screen.items.to_dict("index").items():
        numbers = [row["estimate"], *(beside(row["estimate"], row[name]) for name in ("se", "p_holm"))]
        marks = ["yes" if row[name] else None for name in ("matters", "slopes_differ", "bent", "anchor")]
        name = Marked(label(item, shown.labels), "*" * row["flagged"])
        rows.append([name, row["size"] or None, row["size_at_most"], *numbers, *marks])
    columns = [
        *map(Column, ("Item", "Size", "At most")),
        Column("DIF", 2),
        Column("SE", 2, "se"),
        Column("Holm " + P, 3, "p"),
    ]
    columns += [Column(heading) for heading in ("Matters", "In slope", "Bent", "Anchor")]
    notes = [
        flag_note(screen),
        f"DIF is the change in easiness, in logits, for one standard deviation of {shown.number}: a positive value "
        "means a higher answer at the same trait. An item is bent if a straight line does not describe its DIF.",
        size_note(screen),
        AT_MOST,
        *for_table(screen.notes, shown.labels),
    ]
    detail = not (screen.matters or screen.bent)
    return Table(shown.name("trend-items"), shown.title("DIF"), columns, rows, notes, detail=detail)


def _figures(shown: _ShownTrend) -> list[Figure]:
    if not shown.has_bands:
        return []
    items = shown.screen.items
    drawn = list(items[items["matters"] | items["bent"]].sort_values("p_holm").index[:_MOST_DRAWN])
    note = (
        f"Each point is a band of {shown.number}, less the mean of all bands, with its 95% interval. The line is the "
        "fitted trend. Open points are plain scores. The items shown are those whose DIF matters or is bent."
    )
    size = PAGE_WIDTH, style.grid_height(1 + len(drawn), style.columns_for(1 + len(drawn)), 1.9)
    detail = not (drawn or shown.screen.trait_is_bent)
    return [
        Figure(
            shown.name("trend"), shown.title("Trait and DIF"), partial(_draw, shown, drawn), size, [note], detail=detail
        )
    ]


def _draw(shown: _ShownTrend, items: Sequence[str], canvas: "Canvas") -> None:
    screen, numbers = shown.screen, shown.screen.bands["number"]

    def course(axes: "Axes", bands: pd.DataFrame, slope: float, unit: str) -> None:
        axes.plot(numbers, slope * (numbers - screen.mean) / screen.sd, **style.line(0))
        axes.errorbar(numbers, bands["estimate"], bands["upper"] - bands["estimate"], **style.points(1))
        axes.set_ylabel(unit)

    titles = ["The trait", *(label(item, shown.labels) for item in items)]
    first, *others = style.grid(canvas, titles, style.columns_for(len(titles)), sharex=True)
    course(first, screen.bands, screen.trend["estimate"], "Standard deviations")
    first.plot(numbers, screen.bands["unadjusted"], **style.points(2, filled=False))
    for axes, item in zip(others, items, strict=True):
        course(axes, screen.band_effects.loc[[item]], screen.items["estimate"][item], "DIF (logits)")
    canvas.supxlabel(shown.number)


def _findings(shown: _ShownTrend) -> Iterator[Finding]:
    screen, trend, labels = shown.screen, shown.screen.trend, shown.labels
    finding = partial(Finding, shown.subject, "comparison", by=shown.by)
    rise = (
        f"Among {counted(screen.n_persons, 'person')}, for each SD of {shown.number} ({shown.step}) the scale changes"
    )
    verdict = verdict_on(screen, "the trend", trend[["p_comparable"]].dropna())
    if screen.verdict == UNDECIDED and trend["p_comparable"] <= UNLIKELY:  # so low a chance would read as a verdict
        verdict = f"Undecided. {screen.reason}"
    text = f"{verdict} {rise} by {with_interval(trend.to_dict())}."
    evidence = Evidence(["Linked, for the trait"], ["Trend", "95% interval"])
    if screen.camps:
        one, other = (
            f"{signed(trend[f'camp_{k}'])} SD on {listed(camp, screen, labels)}"
            for k, camp in enumerate(screen.camps, 1)
        )
        text = f"Undecided: the items fall into two camps. {rise} by {one}, but by {other}."
        evidence = Evidence(["Camp 1 alone", "Camp 2 alone"], derived=[*map(len, screen.camps), len(screen.items)])
    yield finding(
        text + " But a straight line will not do." * screen.trait_is_bent, shown.name("trend"), evidence=evidence
    )
    text, evidence = on_items(screen, "along it", labels)
    if text and (screen.matters or not screen.bent):
        yield finding(text, shown.name("trend-items"), evidence=evidence)
    if screen.bent:
        text = f"The answers to {listed(screen.bent, screen, labels)} shift along it, but not in a straight line."
        yield finding(text, shown.name("trend-items"), evidence=Evidence([label(item, labels) for item in screen.bent]))
    yield from closing_findings(screen, shown.subject)


def _methods(shown: _ShownTrend) -> Iterator[Text]:
    screen, family = shown.screen, ShownFamily(shown.screen.model, shown.screen.guessing, False)
    yield (
        f"We screened {items_of(len(screen.items), shown.subject)} for DIF along {shown.by} "
        f"({counted(screen.n_persons, 'person')}), in a {family.name} model with easiness linear in it."
    )
    yield from family_methods([family])
    yield (
        f"Each item's line was tested against those of anchors chosen {ANCHOR_RULES[screen.method]}, by a Wald test at "
        f"the {level(screen.alpha)} level after Holm's correction"
    ) + (cite(HOLM) + ".")
    if screen.weighted:
        yield "The tests were corrected for the sampling design. " + OUR_RAO_SCOTT
    yield (
        "The trait's trend was linked by a Bayesian model in which every item may have a little DIF and a minority "
        "much. Departures from a straight line, and DIF in slope, were tested over bands of about equal size."
    )
