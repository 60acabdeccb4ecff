"""Tables for using a scale: conversions from the sum of the answers, and items linked by fixed values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import pandas as pd

import rasch
from dif.calibration.scorer import DifScorer
from rasch.cml.drift import LARGE_DRIFT
from rasch.common.conversion import Norm
from rasch.common.families.guessing import Guessing
from rasch.common.spelling import level_name
from rasch.scoring import RaschScorer
from raschdif.document import Column, Evidence, Finding, Marked, Row, Section, Table, Text
from raschdif.exhibits.kit.cells import INTERVAL, SE, beside, in_panels
from raschdif.exhibits.kit.references import LORD_WINGERSKY, MISLEVY, WARM, cite
from raschdif.exhibits.kit.wording import Labels, P, about, in_words, label, level_label, named

_SHOWN = ["estimate", "se", "t_score", "t_score_se", "score_100"]


@dataclass(frozen=True, eq=False)
class Conversion:
    """A conversion table, with what a reader needs in order to add up the answers."""

    table: pd.DataFrame
    forms: Mapping[int, tuple[str, ...]]
    """Where nobody answered all the items, those of each numbered form."""
    counted_as: Mapping[str, tuple[int, int]]
    """For each item in the sum, what its lowest and its highest answer count for."""
    left_out: tuple[str, ...]
    norm: Norm
    is_warm: bool
    family: str
    is_published: bool

    @classmethod
    def of(cls, scorer: RaschScorer | DifScorer, at: Mapping[str, float] | None = None) -> "Conversion":
        rule, codes = scorer.questions.sum_rule, scorer.questions.codes
        if isinstance(scorer, DifScorer):
            table, left_out = scorer.score_table(at), tuple[str, ...]()
        else:
            table, left_out = scorer.score_table(), tuple(compress(codes, ~scorer.summed))
        counted_as = {
            item: (int(first), int(first + rule.step * top))
            for item, first, top in zip(codes, rule.first, scorer.questions.tops, strict=True)
            if item not in left_out
        }
        forms = table.attrs.get("forms", {})
        is_warm = isinstance(scorer, RaschScorer)
        is_published = not is_warm and not scorer.questions.n_persons
        return cls(table, forms, counted_as, left_out, scorer.norm, is_warm, family_in_words(scorer), is_published)


def family_in_words(scorer: RaschScorer | DifScorer) -> str:
    if isinstance(scorer, RaschScorer):
        return "Rasch"
    family, is_binary = scorer.equations.family, scorer.questions.tops.max() == 1
    if isinstance(family, Guessing):
        return "three-parameter logistic" + ("" if is_binary else " and generalized partial credit")
    if is_binary:
        return "two-parameter logistic"
    return "graded response" if family.name == "graded" else "generalized partial credit"


def conversion_table(conversion: Conversion, name: str, labels: Labels) -> Table:
    """A panel for each form and group."""
    by = conversion.table.index.names[bool(conversion.forms) : -1]
    rows: dict[str, list[Row]] = {}
    for *levels, total, estimate, se, t_score, t_score_se, percent in (
        conversion.table[_SHOWN].reset_index(allow_duplicates=True).itertuples(index=False)
    ):
        form = [f"Form {levels.pop(0)}"] if conversion.forms else []
        group = ", ".join(form + [_level(str(column), level, labels) for column, level in zip(by, levels, strict=True)])
        rows.setdefault(group, []).append([total, estimate, se, t_score, beside(t_score, t_score_se), percent])
    unit = "Theta" if conversion.is_published else "Logits"
    columns = [
        Column("Sum", kind="count"),
        *[Column("Estimate", 2, spanner=unit), Column("SE", 2, "se", unit)],
        *[Column("Estimate", 1, spanner="T-score"), Column("SE", 1, "se", "T-score")],
        Column("0 to 100", 1),
    ]
    if conversion.is_warm:
        estimates = "The estimates are Warm's."
    else:
        estimates = "An estimate is the trait's expected value given the sum, under one normal distribution."
        if by:
            estimates += " That distribution is the same in all groups, whose tables differ only by the items' DIF."
    mean, sd = conversion.norm
    units = (
        f"A T-score of 50 is the reference population's mean ({mean:.2f} logits), and 10 points are its standard "
        f"deviation ({sd:.2f} logits). The last column stretches the estimates from 0 to 100."
    )
    forms = [
        f"Form {number} has {in_words((label(item, labels) for item in items), len(items))}."
        for number, items in conversion.forms.items()
    ]
    model = conversion.family if conversion.is_warm or conversion.is_published else "DIF"
    stem = "conversion" if conversion.is_warm or conversion.is_published else "dif-conversion"
    if conversion.is_published:
        items = [label(item, labels) for item in conversion.counted_as]
        forms = [f"The items are {in_words(items, len(items))}."]
        units = (
            "Theta is the published parameters' standard normal trait, and a T-score is 50 plus 10 times theta. In the "
            "last column, 0 and 100 are the lowest and the highest estimate that the whole bank can give."
        )
    notes = [how_to_add(conversion, labels), *forms, estimates, units]
    title = about(f"From the sum of the answers to the trait, under the {model} model", name)
    return Table(named(stem, name), title, columns, in_panels(rows), notes, detail=bool(by or forms))


def _level(column: str, level: Any, labels: Labels) -> str:
    return level_label(column, level if isinstance(level, str) else level_name(float(f"{level:.6g}")), labels)


def how_to_add(conversion: Conversion, labels: Labels) -> str:
    items: dict[tuple[int, int], list[str]] = {}
    for item, ends in conversion.counted_as.items():
        items.setdefault(ends, []).append(label(item, labels))
    spans = [f"{low} for the lowest answer to {high} for the highest" for low, high in items]
    if len(items) > 1:
        spans = [f"{span} on {in_words(names, len(names))}" for span, names in zip(spans, items.values(), strict=True)]
    but = f" but {in_words(label(item, labels) for item in conversion.left_out)}" if conversion.left_out else ""
    who = f"every item. Add up all the items{but}"
    if conversion.forms:
        who = "every item of a form. Add up that form's items"
    return f"For persons who answered {who}, after any reversal or recoding, counting from {', and from '.join(spans)}."


def drift_table(drift: pd.DataFrame, name: str, labels: Labels) -> Table:
    rows = [
        [
            Marked(label(item, labels), "*") if row["drifted"] else label(item, labels),
            row["fixed"],
            row["estimate"],
            row["drift"],
            *(beside(row["drift"], row[column]) for column in ("se", "lower", "upper", "p_holm")),
        ]
        for item, row in drift.to_dict("index").items()
    ]
    difficulties = [Column("Fixed", spanner="Difficulty"), Column("These data", spanner="Difficulty")]
    columns = [Column("Item"), *difficulties, Column("Drift"), SE, *INTERVAL, Column(P + " (Holm)", kind="p")]
    notes = [
        "In logits. All items were estimated freely, and each was compared with the other fixed items that had not "
        "drifted. A positive drift means that the item has become harder. The fixed values are taken as exact."
    ]
    if drift["drifted"].any():
        notes.append(f"* Drifted by {LARGE_DRIFT} logits or more, and significantly at the .05 level.")
    return Table(named("drift", name), about("Drift of the fixed items", name), columns, rows, notes)


def scoring_section(
    title: str,
    conversions: Mapping[str, Conversion],
    linked: Mapping[str, rasch.Fit],
    *,
    plausible_values: int = 0,
    labels: Labels = None,
) -> Section:
    """For each named scale, its conversion table and the drift of its fixed items."""
    drifts = {name: fit.drift for name, fit in linked.items() if fit.drift is not None}
    drift_tables = {name: drift_table(drift, name, labels) for name, drift in drifts.items()}
    tables = [*drift_tables.values(), *(conversion_table(one, name, labels) for name, one in conversions.items())]
    results: dict[str, dict[str, object]] = {}
    for name, conversion in conversions.items():
        results[name] = {"conversion": conversion.table, "norm": conversion.norm._asdict()}
        if conversion.forms:
            results[name]["forms"] = [list(items) for items in conversion.forms.values()]
    findings = []
    for name, drift in drifts.items():
        results.setdefault(name, {}).update(drift=drift, linked_thresholds=linked[name].thresholds)
        if drifted := [label(item, labels) for item in drift.index[drift["drifted"]]]:
            names = in_words(drifted, len(drifted))
            text = f"Some items no longer work as their fixed values say, which shifts every score: {names}."
            table, evidence = drift_tables[name].name, Evidence(drifted)
            findings.append(Finding(name, "next", f"{text} Stop holding them fixed.", table, evidence=evidence))
    methods = list(_methods(conversions, drifts, plausible_values))
    return Section(title, tables, methods=methods, results=results, findings=findings)


def _methods(conversions: Mapping[str, Conversion], drifts: Mapping[str, pd.DataFrame], draws: int) -> Iterator[Text]:
    if drifts:
        yield "The scale was linked by holding items at given values, and their drift was measured in a free fit."
    if any(conversion.is_warm for conversion in conversions.values()):
        yield "Sums of the answers were converted to weighted likelihood estimates" + cite(WARM) + "."
    if any(not conversion.is_warm for conversion in conversions.values()):
        yield "Sums of the answers were converted to the expected trait given the sum" + cite(LORD_WINGERSKY) + "."
    if draws:
        yield (
            f"We drew {draws} plausible values for each person"
            + cite(MISLEVY)
            + ", given their answers and the model's covariates, with a new draw of its parameters each time."
        )
