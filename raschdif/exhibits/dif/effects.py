"""Does the DIF matter? Tables of its impact, and of each conclusion under other anchors."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

import dif
from dif.inference.sensitivity import AS_FITTED
from rasch.common.errors import counted
from raschdif.document import Cell, Column, Marked, Row, Section, Table, Text
from raschdif.exhibits.dif.findings import anchor_findings, impact_findings
from raschdif.exhibits.kit.cells import beside, estimate_columns, in_panels
from raschdif.exhibits.kit.notes import for_table, gathered
from raschdif.exhibits.kit.registry import register_tables
from raschdif.exhibits.kit.wording import (
    Labels,
    N,
    P,
    about,
    coefficient_label,
    for_each,
    group_label,
    in_words,
    is_named,
    label,
    level,
    model_in_prose,
    named,
)
from raschdif.privacy import is_small, too_few

_MOST_ANCHORS_SHOWN = 12
_GAPS = "impact-gaps"


def impact_section(
    impacts: Mapping[str, dif.Impact],
    sensitivities: Mapping[str, dif.AnchorSensitivity],
    *,
    models: Mapping[str, str] | None = None,
    labels: Labels = None,
) -> Section:
    """The effect of DIF on gaps and scores, and the sensitivity to the anchor, for each named sample.

    `models` names the model that each sample's results are for, and `labels` gives names to show for columns.
    """
    models = {name: model for name, model in (models or {}).items() if is_named(model)}
    which = [f"{name}: these results are for “{model}”." for name, model in models.items()]
    tables = _impact_tables(impacts, labels) if impacts else []
    tables += [table for name, result in sensitivities.items() for table in _sensitivity_tables(result, name, labels)]
    tables = [replace(table, notes=[*table.notes, *which]) for table in tables]
    methods = for_each(
        {
            name: _methods(models.get(name, ""), name in impacts, sensitivities.get(name), labels)
            for name in [*impacts, *sensitivities]
        }
    )
    results = {
        "impact": {name: {"gaps": result.gaps, "scores": _shown_scores(result)} for name, result in impacts.items()},
        "anchor_sensitivity": {
            name: {"table": result.table, "summary": result.summary} for name, result in sensitivities.items()
        },
    }
    notes = gathered(((name, "", result.notes) for name, result in [*impacts.items(), *sensitivities.items()]), labels)
    findings = [
        found
        for name, one in impacts.items()
        for found in impact_findings(name, one, models.get(name, ""), _GAPS, labels)
    ]
    for name, result in sensitivities.items():
        findings += anchor_findings(name, result, models.get(name, ""), named("anchor-sensitivity", name))
    given = {key: by_sample for key, by_sample in results.items() if by_sample}
    return Section(
        "Does the DIF matter?", tables, (), notes, list(methods), given, findings, key="Does the DIF matter?"
    )


def _shown_scores(impact: dif.Impact) -> pd.DataFrame:
    return impact.scores[~is_small(impact.scores["n_persons"])]


def _methods(model: str, has_impact: bool, result: dif.AnchorSensitivity | None, labels: Labels) -> Iterator[Text]:
    shown = model_in_prose(model)
    if has_impact:
        yield (
            "To judge whether the DIF matters, we compared the gaps and expected scores of "
            + shown
            + " with and without its DIF terms."
        )
    if result is None:
        return
    anchors = [label(anchor, labels) for anchor in result.table["anchor"].unique() if anchor != AS_FITTED]
    tried = in_words(anchors) if len(anchors) <= _MOST_ANCHORS_SHOWN else f"each of {len(anchors)} items"
    how = (
        f" with {tried}{' in turn' * (len(anchors) > 1)} as the only anchor, and all its DIF terms on every other item."
    )
    yield "We refitted " + shown + how if anchors else "No single item could be the only anchor of " + shown + "."


def _impact_tables(impacts: Mapping[str, dif.Impact], labels: Labels) -> list[Table]:
    notes = list(dict.fromkeys(note for result in impacts.values() for note in result.notes))
    on_gaps = notes[1:]  # the first says what a score without DIF is
    gaps = {
        name: [_gap(term, row, labels) for term, row in result.gaps.to_dict("index").items()]
        for name, result in impacts.items()
    }
    gap_columns = [Column("Trait term"), *estimate_columns("With DIF"), *estimate_columns("Without DIF")]
    gap_columns += [Column("Logits", spanner="Change"), Column("SDs", spanner="Change")]
    gap_note = (
        "The change is the gap with the DIF terms less that without, in logits and in the trait's within-group SDs. "
        "For a number, the logits are per unit, and the SDs are per standard deviation of it."
    )
    shown = ["n_persons", "with_dif", "without_dif", "difference", "largest_difference"]
    scores = {
        name: [[group_label(group, labels), *values] for group, *values in _shown_scores(result)[shown].itertuples()]
        for name, result in impacts.items()
    }
    score_columns = [Column("Group"), Column(N, kind="count")]
    score_columns += [Column(header, spanner="Expected score") for header in ("With DIF", "Without DIF")]
    score_columns += [Column(header, spanner="Difference") for header in ("Mean", "Largest")]
    score_note = (
        "Sum scores over all items, each counted from 0, at the same values of the trait. The largest difference is "
        "sought within 2.5 standard deviations of the group's mean."
    )
    if n_hidden := sum(len(impact.scores) - len(_shown_scores(impact)) for impact in impacts.values()):
        notes.append(f"Not shown: {counted(n_hidden, 'group')} of {too_few()}.")
    return [
        Table(
            _GAPS,
            "Gaps in the trait, with and without DIF",
            gap_columns,
            in_panels(gaps),
            [gap_note, *on_gaps],
        ),
        Table(
            "impact-scores",
            "Effect of DIF on expected scores",
            score_columns,
            in_panels(scores),
            [score_note, *notes],
            detail=True,
        ),
    ]


def _gap(term: object, row: Mapping[Any, Any], labels: Labels) -> Row:
    with_dif, without = ([row[name], beside(row[name], row[f"{name}_se"])] for name in ("with_dif", "without_dif"))
    return [coefficient_label(str(term), labels, owned=False), *with_dif, *without, row["change"], row["change_in_sds"]]


def _sensitivity_tables(result: dif.AnchorSensitivity, name: str, labels: Labels) -> list[Table]:
    rows: list[Row] = [
        [coefficient_label(str(coefficient), labels), row["estimate"], row["conclusion"]]
        + ([row["lowest"], row["highest"]] if row["n_anchors"] else [None, None])
        + [row["n_same"], row["n_anchors"]]
        for coefficient, row in result.summary.to_dict("index").items()
    ]
    columns = [Column("Coefficient"), *(Column(header, spanner="As fitted") for header in ("Estimate", "Conclusion"))]
    columns += [Column(header, spanner="Under a single anchor") for header in ("Lowest", "Highest", "Same", "Tried")]
    notes: list[Text] = [
        "A conclusion is the sign of a coefficient with " + P + f" < {level(result.alpha)}. “Tried” counts the anchors "
        "under which the coefficient can be tested, and “Same” those that give the same conclusion.",
        *for_table(result.notes, labels),
    ]
    summary = Table(named("anchor-sensitivity", name), about("Sensitivity to the anchor", name), columns, rows, notes)
    few = result.table["anchor"].nunique() - 1 <= _MOST_ANCHORS_SHOWN
    return [summary, _by_anchor(result, name, labels)] if few else [summary]


def _by_anchor(result: dif.AnchorSensitivity, name: str, labels: Labels) -> Table:
    anchors = list(result.table["anchor"].unique())
    cells = {(row["coefficient"], row["anchor"]): _under_anchor(row) for row in result.table.to_dict("records")}
    rows = [[coefficient_label(c, labels), *(cells[c, anchor] for anchor in anchors)] for c in result.summary.index]
    columns = [Column("Coefficient"), Column("As fitted")]
    columns += [Column(label(anchor, labels), spanner="Only anchor") for anchor in anchors if anchor != AS_FITTED]
    note = "* " + P + f" < {level(result.alpha)}. † The conclusion differs from the fitted one. An anchor has no DIF."
    return Table(
        named("estimates-by-anchor", name),
        about("Estimates under each anchor", name),
        columns,
        rows,
        [note],
        detail=True,
    )


def _under_anchor(row: Mapping[Any, Any]) -> Cell:
    significant = row["conclusion"] in ("positive", "negative") and abs(row["estimate"]) < float("inf")
    return None if row["conclusion"] == "anchor" else Marked(row["estimate"], "*" * significant + "†" * row["changed"])


@register_tables
def _of_impact(result: dif.Impact, *, labels: Labels = None) -> list[Table]:
    return _impact_tables({"": result}, labels)


@register_tables
def _of_sensitivity(result: dif.AnchorSensitivity, *, labels: Labels = None) -> list[Table]:
    return _sensitivity_tables(result, "", labels)
