"""Latent correlations between scales, overall and by group."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

import dif
from raschdif.document import Cell, Column, Evidence, Finding, Row, Section, Table, Text
from raschdif.exhibits.kit.cells import DESIGN_BASED, Footnotes, beside, in_panels
from raschdif.exhibits.kit.references import BINDER, cite
from raschdif.exhibits.kit.registry import register_tables
from raschdif.exhibits.kit.wording import Labels, N, decimal, group_label, label
from raschdif.exhibits.questionnaire.measurement import model_methods

TOGETHER = "The scales together"
"""The subject of findings on several scales."""
_TITLE, _NAME = "Correlations between scales", "scale-correlations"
_MOST_GROUPS_ACROSS = 2
_ABOUT = "Correlations are between the traits, free of measurement error, and have 95% intervals."
_AT_BOUNDARY = "At the boundary: the answers are as if one trait lay behind both scales."


def correlations_section(result: dif.Correlations, fits: Mapping[str, dif.Fit], *, labels: Labels = None) -> Section:
    """The correlations, with the methods of the fits that they come from. `labels` gives names to show for columns."""
    results = {"overall": result.pairs, "by": result.by}
    if result.by:
        results |= {"within": result.within.pairs, "groups": {name: one.pairs for name, one in result.groups.items()}}
    return Section(
        _TITLE,
        list(_tables(result, labels=labels)),
        methods=list(_methods(result, fits, labels)),
        results=results,
        findings=list(_findings(result.pairs)),
        key=_TITLE,
    )


def _by(result: dif.Correlations, labels: Labels) -> str:
    return " and ".join(label(column, labels) for column in result.by)


def _cells(pair: Mapping[Any, Any], footnotes: Footnotes) -> list[Cell]:
    estimate = footnotes.on(pair["estimate"], _AT_BOUNDARY * bool(pair["at_boundary"]))
    return [estimate, beside(pair["estimate"], pair["lower"]), beside(pair["estimate"], pair["upper"])]


def _columns(spanner: Text) -> list[Column]:
    return [Column(header, 2, spanner=spanner) for header in ("Estimate", "Lower", "Upper")]


def _records(table: dif.CorrelationTable) -> dict[str, Mapping[Any, Any]]:
    pairs = table.pairs.reset_index().to_dict("records")
    return {f"{pair['first']} and {pair['second']}": pair for pair in pairs}


@register_tables
def _tables(result: dif.Correlations, *, labels: Labels = None) -> list[Table]:
    groups = {group_label(name, labels): table for name, table in result.groups.items()}
    across = {"All persons": result, **(groups if len(groups) <= _MOST_GROUPS_ACROSS else {})}
    footnotes, records = Footnotes(), [_records(table) for table in across.values()]
    rows = [
        [name, pair["n_persons"], *(cell for among in records for cell in _cells(among[name], footnotes))]
        for name, pair in records[0].items()
    ]
    columns = [Column("Scales"), Column(N, kind="count")]
    columns += [column for name in across for column in _columns(name if len(across) > 1 else "")]
    notes = [_ABOUT, "Each is among the persons who answered both scales.", DESIGN_BASED * result.weighted]
    if result.trait:
        notes.append("Those of all persons include any differences between groups.")
    main = Table(_NAME, "Latent correlations between the scales", columns, rows, [*notes, *footnotes.notes])
    return [main, _within(result, groups)] if result.trait else [main]


def _within(result: dif.Correlations, groups: Mapping[str, dif.CorrelationTable]) -> Table:
    footnotes = Footnotes()
    rows: dict[str, list[Row]] = {
        among: [
            [name, None if math.isnan(pair["estimate"]) else pair["n_persons"], *_cells(pair, footnotes)]
            for name, pair in _records(table).items()
        ]
        for among, table in {"Within groups, pooled": result.within, **groups}.items()
    }
    columns = [Column("Scales"), Column(N, kind="count"), *_columns("")]
    notes = [f"{_ABOUT} The pooled ones are among persons who are alike in the trait's terms.", *footnotes.notes]
    return Table(f"{_NAME}-within", "Latent correlations within groups", columns, in_panels(rows), notes, detail=True)


def _findings(pairs: pd.DataFrame) -> Iterator[Finding]:
    strongest = pairs.reset_index().to_dict("records")[int(pairs["estimate"].abs().argmax())]
    interval = f"{decimal(strongest['lower'])} to {decimal(strongest['upper'])}"
    size = decimal(strongest["estimate"]) + (f" ({interval})" if not math.isnan(strongest["lower"]) else "")
    names = f"“{strongest['first']}” and “{strongest['second']}”"
    text = f"Allowing for random error, {names} correlate at {size}."
    if len(pairs) > 1:
        span = f"{decimal(pairs['estimate'].min())} to {decimal(pairs['estimate'].max())}"
        text = f"Allowing for random error, their correlations run from {span}. The closest are {names}, at {size}."
    yield Finding(TOGETHER, "correlations", text, _NAME, evidence=Evidence(columns=["Estimate", "Lower", "Upper"]))
    if strongest["at_boundary"]:
        yield Finding(TOGETHER, "correlations", "The answers are as if one trait lay behind both.", _NAME)


def _methods(result: dif.Correlations, fits: Mapping[str, dif.Fit], labels: Labels) -> Iterator[Text]:
    yield from model_methods("For the latent correlations", fits, labels)
    if result.by:
        yield f"Each group by {_by(result, labels)} had its own mean and spread, and the same item parameters."
    yield (
        "Each correlation was then estimated from the likelihood of its two scales, with their traits joined by a "
        "normal copula. Its interval is from a sandwich estimate"
        + cite(BINDER)
        + f" that includes the error of both scales' parameters{' and follows the sampling design' * result.weighted}."
    )
