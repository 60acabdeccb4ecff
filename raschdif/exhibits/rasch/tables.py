"""Tables of Rasch fits: fit statistics, difficulties, thresholds and odds ratios."""

import math
from collections.abc import Sequence
from typing import Any

import rasch
from raschdif.document import Cell, Column, Marked, Panel, Row, Table, Text, sub
from raschdif.exhibits.kit.cells import (
    DESIGN_BASED,
    INTERVAL,
    RAO_SCOTT,
    SE,
    Footnotes,
    beside,
    estimate_columns,
    in_panels,
)
from raschdif.exhibits.kit.notes import for_table
from raschdif.exhibits.kit.wording import LEVEL, MODEL_NAMES, R1C, Labels, N, P, about, label, level_label, named
from raschdif.exhibits.rasch.scales import Group, Scale, Tested

_AT_LIMIT = "The likelihood is at its limit, because some item or category has no finite estimate in this group."
_DISORDERED = "Disordered: below the threshold before it, so that the lower code is never the likeliest answer."


def _by_group(groups: Sequence[Group], rows: Sequence[Sequence[Cell]], marks: Sequence[str] = ()) -> list[Row | Panel]:
    """Rows labelled by group. Of several grouping columns, the first makes the panels."""
    labelled: list[Row | Panel] = []
    for at, (group, cells) in enumerate(zip(groups, rows, strict=True)):
        nested = len(group.levels) > 1
        if nested and (at == 0 or group.levels[0] != groups[at - 1].levels[0]):
            labelled.append(Panel(group.levels[0]))
        name = ", ".join(group.levels[1:] if nested else group.levels) or "All"
        labelled.append([Marked(name, marks[at]) if marks and marks[at] else name, *cells])
    return labelled


def fit_table(scale: Scale, tested: Tested) -> Table:
    """The protest appendix's Table B-1."""
    footnotes, groups, model = Footnotes(), scale.groups, MODEL_NAMES[scale.result.model]
    by_group = zip(groups, tested.tests, tested.summary.to_dict("records"), strict=True)
    rows = [_fit_cells(group, test, row, footnotes, scale.labels) for group, test, row in by_group]
    stars = ["*" if p_value < LEVEL else "" for p_value in tested.summary["p_value"]]
    observed, perfect = N + sub("obs"), N + sub("perf")
    columns = [
        Column(" / ".join(scale.by) or "Sample"),
        *[Column(R1C), Column("df", 1, "count"), Column(P + "(" + R1C + ")", kind="p")],
        *[Column(observed, kind="count"), Column(perfect, kind="count"), Column("CLL", 2), Column("LL", 2)],
    ]
    complete = all(fit.missing == "drop" for _, fit in scale.fits)
    notes: list[Text] = []
    if any(stars):
        notes.append(f"* {model[0].upper()}{model[1:]} model rejected by the " + R1C + " test at the .05 level.")
    notes.append(
        R1C
        + " is Glas's chi-square test. "
        + (observed + " counts the persons with " + ("no missing answer" if complete else "at least one answer"))
        + (", and includes the " + perfect + " with the lowest or highest possible score. ")
        + "CLL is the conditional log-likelihood, and LL the joint log-likelihood at Warm's person estimates."
    )
    if scale.weighted:
        notes.append(f"{RAO_SCOTT} Any weights enter the log-likelihoods, but not the counts of persons.")
    name, title = named("rasch-fit", scale.name), about(f"Fit of the {model} model", scale.name)
    return Table(name, title, columns, _by_group(groups, rows, stars), [*notes, *footnotes.notes])


def _fit_cells(
    group: Group, test: rasch.TestResult | None, row: dict[Any, Any], footnotes: Footnotes, labels: Labels
) -> list[Cell]:
    sizes = [row["n_persons"], row["n_extreme"]]
    if group.fit is None or test is None:
        (reason,) = for_table([row["note"]], labels)
        return [footnotes.on(math.nan, f"No fit. {reason}"), None, None, *sizes, None, None]
    if math.isnan(test.p_value):
        cells = [footnotes.on(math.nan, test.note), None, None]
    else:
        cells = [test.statistic, test.df, footnotes.on(test.p_value, _caveat(test))]
    at_limit = _AT_LIMIT if (group.fit.thresholds["status"] == "infinite").any() else ""
    return [*cells, *sizes, footnotes.on(row["conditional_loglik"], at_limit), row["joint_loglik"]]


def _caveat(test: rasch.TestResult) -> str:
    if test.reference == "simulated":
        return "Simulated from tables with the observed margins, not taken from the chi-square distribution."
    return "Expected counts are thin, so this is only approximate." if test.thin else ""


def _estimate_cells(row: Any) -> list[Cell]:
    return [None, None] if row.status == "not asked" else [row.estimate, beside(row.estimate, row.se)]


def _difficulty_notes(scale: Scale) -> list[Text]:
    notes: list[Text] = ["Conditional maximum likelihood, in logits, with standard errors in parentheses."]
    if scale.ordinal:
        notes.append("An item's difficulty is the mean of its thresholds.")
    notes.append(scale.origin_note)
    if scale.weighted:
        notes.append(DESIGN_BASED)
    if any((fit.difficulties["status"] == "not asked").any() for _, fit in scale.fits):
        notes.append("An item that was not asked is left blank.")
    if unfitted := [group.name for group in scale.groups if group.fit is None]:
        notes.append(f"There is no fit for {'; '.join(unfitted)}.")
    return notes


def difficulty_tables(scale: Scale) -> list[Table]:
    """Whichever are fewer, items or groups, run across the page."""
    items, groups = list(scale.items.values()), [group for group in scale.groups if group.fit is not None]
    estimates = [list(fit.difficulties.itertuples()) for _, fit in scale.fits]
    rows: Sequence[Row | Panel]
    if not groups:
        return []
    if not scale.by:
        columns = [Column("Item"), Column("Difficulty"), SE, *INTERVAL]
        rows = [[item, *_estimate_cells(row), *_limits(row)] for item, row in zip(items, estimates[0], strict=True)]
    elif len(groups) > len(items):
        columns = [Column(" / ".join(scale.by)), *(column for item in items for column in estimate_columns(item))]
        rows = _by_group(
            groups, [[cell for row in of_group for cell in _estimate_cells(row)] for of_group in estimates]
        )
    else:
        columns = [Column("Item"), *(column for group in groups for column in estimate_columns(group.name))]
        by_item = zip(items, zip(*estimates, strict=True), strict=True)
        rows = [[item, *(cell for row in of_item for cell in _estimate_cells(row))] for item, of_item in by_item]
    name, title = named("difficulties", scale.name), about("Item difficulties", scale.name)
    table = Table(name, title, columns, rows, _difficulty_notes(scale), detail=True)
    return [table, _threshold_table(scale)] if scale.ordinal else [table]


def _limits(row: Any) -> list[Cell]:
    return [beside(row.estimate, row.lower), beside(row.estimate, row.upper)]


def _threshold_table(scale: Scale) -> Table:
    first = scale.fits[0][1].thresholds
    steps = list(dict.fromkeys(zip(first["lower_code"], first["upper_code"], strict=True)))
    footnotes = Footnotes()
    rows: dict[str, list[Row]] = {}
    for name, fit in scale.fits:
        cells = {
            (row.item, row.lower_code, row.upper_code): _estimate_cells(row) for row in fit.thresholds.itertuples()
        }
        for row in fit.disordered_thresholds().to_dict("records"):
            cells[row["item"], row["lower_code"], row["upper_code"]][0] = footnotes.on(row["estimate"], _DISORDERED)
        rows[name] = [
            [shown, *(cell for step in steps for cell in cells.get((item, *step), [None, None]))]
            for item, shown in scale.items.items()
        ]
    columns = [Column("Item"), *(column for low, high in steps for column in estimate_columns(f"{low} to {high}"))]
    notes = ["A threshold is the trait at which two neighbouring codes are equally likely.", *_difficulty_notes(scale)]
    name, title = named("thresholds", scale.name), about("Thresholds", scale.name)
    return Table(name, title, columns, in_panels(rows), [*notes, *footnotes.notes], detail=True)


def odds_ratio_table(result: rasch.OddsRatios, name: str, labels: Labels) -> Table:
    rows: dict[str, list[Row]] = {}
    for row in result.table.to_dict("records"):
        group = ", ".join(level_label(column, row[column], labels) for column in result.by)
        pair = f"{label(row['item'], labels)} and {label(row['other'], labels)}"
        others = (beside(row["log_odds_ratio"], row[column]) for column in ("lower", "upper", "p_value"))
        rows.setdefault(group, []).append([pair, row["odds_ratio"], *others, row["n_persons"]])
    interval = [Column(end.header, 2, spanner=end.spanner) for end in INTERVAL]
    columns = [Column("Items"), Column("Odds ratio", 2), *interval, Column(P, kind="p"), Column(N, kind="count")]
    title = about("Odds ratios between items", name)
    notes = for_table(result.notes, labels)
    return Table(named("odds-ratios", name), title, columns, in_panels(rows), notes, detail=True)
