"""What the features of the items contribute to an appendix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

import dif
from dif.explaining.result import ALPHA
from raschdif.document import Column, Evidence, Figure, Finding, Row, Section, Table, Text
from raschdif.exhibits.dif.regressions import ShownTerms, digits_for
from raschdif.exhibits.dif.screening.shown import held_fixed
from raschdif.exhibits.kit.cells import DESIGN_BASED, INTERVAL, SE, in_panels
from raschdif.exhibits.kit.intervals import Intervals, interval_figures
from raschdif.exhibits.kit.notes import for_table, gathered
from raschdif.exhibits.kit.references import DE_BOECK_WILSON, HOLM, KNAPP_HARTUNG, cite
from raschdif.exhibits.kit.registry import register_figures, register_tables
from raschdif.exhibits.kit.wording import (
    Labels,
    P,
    about,
    coefficient_label,
    decimal,
    in_words,
    label,
    level_label,
    named,
    quoted,
)

_FIELDS = ("of", "coefficients", "pairs", "tests", "clear", "variance", "items", "reference", "given", "n_items")
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class _ShownFeatures:
    found: dif.Explanation
    subject: str
    key: str
    """Tells it from the subject's other explanations."""
    labels: Labels

    def name(self, stem: str) -> str:
        return named(f"{stem} {self.key}".strip(), self.subject)

    def outcome(self, rows: pd.DataFrame | None = None) -> str:
        """What some rows of the tests, or all, are about."""
        if self.found.of == "difficulty":
            return "difficulty"
        rows = self.found.tests if rows is None else rows
        terms = (f"{'by' if row.group else 'along'} {self.column(row.by)}" for row in rows.itertuples())
        return f"DIF {in_words(terms)}{held_fixed(self.found.given, self.labels)}"

    def column(self, name: Any) -> str:
        return (self.labels or {}).get(name) or coefficient_label(name, self.labels, owned=False)

    def feature(self, name: str) -> str:
        term = next(term for term in self.found.terms.values() if ":".join(one.column for one in term) == name)
        return " × ".join(label(one.column, self.labels) for one in term)

    @property
    def terms(self) -> ShownTerms:
        return ShownTerms(self.found.terms, self.found.reference, self.labels)

    def term(self, name: str) -> str:
        return self.terms.name(name) + self.terms.where(name)

    def comparison(self, row: Any) -> str:
        if not row.group:
            return row.by and f"One {self.found.unit} more of {self.column(row.by)}"
        return " against ".join(level_label(self.column(row.by), side, None) for side in (row.group, row.against))

    def by_comparison(self, table: pd.DataFrame) -> dict[str, list[Any]]:
        rows: dict[str, list[Any]] = {}
        for row in table.itertuples():
            rows.setdefault(self.comparison(row), []).append(row)
        return rows

    @property
    def sign(self) -> str:
        if self.found.of == "difficulty":
            return "A positive value makes an item harder: its answers are lower."
        return "A positive value makes an item easier for the first group, or as the number rises, at the same trait."


def features_section(explanations: Mapping[str, Mapping[str, dif.Explanation]], *, labels: Labels = None) -> Section:
    """For each scale, its named `explanations`. `labels` gives names to show for columns."""
    shown = [
        _ShownFeatures(found, subject, key, labels)
        for subject, by_key in explanations.items()
        for key, found in by_key.items()
    ]
    return Section(
        "Item features",
        [table for one in shown for table in _tables(one)],
        [figure for one in shown for figure in _figures(one)],
        gathered(((one.subject, one.outcome(), one.found.notes) for one in shown), labels),
        [sentence for one in shown for sentence in _methods(one)],
        {
            subject: {key: {field: getattr(found, field) for field in _FIELDS} for key, found in by_key.items()}
            for subject, by_key in explanations.items()
        },
        findings=[finding for one in shown for finding in _findings(one)],
    )


@register_tables
def _feature_tables(result: dif.Explanation, *, labels: Labels = None) -> list[Table]:
    return _tables(_ShownFeatures(result, "", "", labels))


@register_figures
def _feature_figures(result: dif.Explanation, *, labels: Labels = None) -> list[Figure]:
    return _figures(_ShownFeatures(result, "", "", labels))


def _tables(shown: _ShownFeatures) -> list[Table]:
    return [_effects(shown), _tests(shown), _variance(shown), _items(shown)]


def _effects(shown: _ShownFeatures) -> Table:
    found = shown.found
    rows: dict[str, list[Row]] = {
        panel: [[shown.term(row.term), row.estimate, row.se, row.lower, row.upper, row.p_value] for row in members]
        for panel, members in shown.by_comparison(found.coefficients).items()
    }
    numbers, digits = [Column("Effect"), SE, *INTERVAL], digits_for(found.coefficients["se"].min())
    columns = [Column("Feature"), *(replace(column, digits=digits) for column in numbers), Column(P, kind="p")]
    references = in_words(f"“{level_label(column, level, shown.labels)}”" for column, level in found.reference.items())
    notes: list[Text] = [
        f"Effects are in logits, with the other features held fixed. {shown.sign}",
        f"Reference: {references}." * bool(references),
        "The errors count the items as a sample, as well as the persons. The "
        + P
        + "-values are for single effects, and are not corrected for their number.",
        *[DESIGN_BASED] * found.weighted,
        *for_table(found.notes, shown.labels),
    ]
    title = about(f"Effects of item features on {shown.outcome()}", shown.subject)
    return Table(shown.name("features"), title, columns, in_panels(rows), notes, detail=_is_detail(found))


def _is_detail(found: dif.Explanation) -> bool:
    return found.of == "dif" and not found.clear


def _tests(shown: _ShownFeatures) -> Table:
    rows: dict[str, list[Row]] = {
        panel: [[shown.feature(r.Index), r.statistic, r.df, r.df_items, r.p_value, r.p_holm] for r in members]
        for panel, members in shown.by_comparison(shown.found.tests).items()
    }
    columns = [Column("Feature"), Column("F", 2), *(Column(of, 0, "count", "df") for of in ("Feature", "Items"))]
    columns += [Column(P, kind="p"), Column("Holm " + P, kind="p")]
    on_pairs = "Each test is of the two groups that differ most clearly, corrected for the number of pairs."
    notes = [on_pairs] * (len(shown.found.pairs) > len(shown.found.coefficients))
    title = about(f"Tests of item features, for {shown.outcome()}", shown.subject)
    return Table(shown.name("feature-tests"), title, columns, in_panels(rows), notes, detail=True)


def _variance(shown: _ShownFeatures) -> Table:
    rows: list[Row] = [
        [shown.comparison(r) or "Difficulty", r.n_items, r.total_sd, r.residual_sd, r.lower, r.upper, r.explained]
        for members in shown.by_comparison(shown.found.variance).values()
        for r in members
    ]
    columns = [Column(""), Column("Items", kind="count"), Column("SD in all"), Column("SD left"), *INTERVAL]
    notes = [
        "Standard deviations of the items, in logits and beyond sampling error, without and with the features. The "
        "interval is for the latter. The share of the variance that is explained is rough unless the items are many."
    ]
    title = about(f"Variance that item features explain in {shown.outcome()}", shown.subject)
    columns.append(Column("Explained", 0, "percent"))
    return Table(shown.name("feature-variance"), title, columns, rows, notes, detail=True)


def _items(shown: _ShownFeatures) -> Table:
    rows: dict[str, list[Row]] = {
        panel: [[label(row.Index, shown.labels), row.estimate, row.predicted, row.residual] for row in members]
        for panel, members in shown.by_comparison(shown.found.items).items()
    }
    columns = [Column("Item"), *(Column(heading, 2) for heading in ("Estimate", "From features", "Left over"))]
    title = about(f"What item features predict of {shown.outcome()}", shown.subject)
    notes = [f"In logits, and measured from the average item. {shown.sign}"]
    return Table(shown.name("feature-items"), title, columns, in_panels(rows), notes, detail=True)


def _figures(shown: _ShownFeatures) -> list[Figure]:
    found, table = shown.found, shown.found.coefficients
    series = [shown.comparison(row) for row in table.itertuples()]
    filled = pd.MultiIndex.from_frame(table[["feature", "by"]]).isin(list(_clear(found)["by"].items()))
    frame = table.assign(row=table["term"], item=table["term"], series=series, panel="", filled=filled)
    axis = "Effect on difficulty (logits)" if found.of == "difficulty" else "Effect on DIF (logits)"
    notes = [shown.sign, "Points are filled where the feature's test is significant after Holm's correction."]
    if len(set(series)) == 1 and series[0]:  # several have a legend
        notes.insert(0, f"The comparison: {series[0]}.")
    figures = interval_figures(
        shown.name("features"),
        about(f"Effects of item features on {shown.outcome()}", shown.subject),
        Intervals(frame, {term: shown.term(term) for term in found.terms}, axis),
        notes,
    )
    return [replace(figure, detail=_is_detail(found)) for figure in figures]


def _clear(found: dif.Explanation) -> pd.DataFrame:
    return found.tests[found.tests["p_holm"] <= ALPHA].sort_values("p_holm", kind="stable")


def _findings(shown: _ShownFeatures) -> Iterator[Finding]:
    found, clear, finding = shown.found, _clear(shown.found), partial(Finding, shown.subject, "features")
    if clear.empty:
        of_levels = found.pairs[[term in found.reference for term in found.pairs["feature"]]]
        text = f"No feature clearly goes with {shown.outcome()}"
        largest = of_levels[["lower", "upper"]].abs().to_numpy().max(initial=0)
        if len(of_levels) and not any(map(shown.terms.where, found.terms)):
            text += f", though {found.n_items} items leave room for effects of up to {largest:.1f} logits"
        yield finding(f"{text}.", shown.name("features"), evidence=Evidence(derived=[found.n_items, largest]))
        return
    opening, features = shown.outcome(clear), list(map(shown.feature, clear.index))
    text = f"{opening[0].upper()}{opening[1:]}{',' * bool(found.given)} goes with {quoted(features)}."
    yield finding(text, shown.name("feature-tests"), evidence=Evidence(features, ["Holm p"]))
    keys = ["feature", "by", "group", "against"]
    for test in clear.head(_MOST_NAMED).itertuples():
        rows = found.pairs[(found.pairs[keys] == [test.Index, test.by, test.group, test.against]).all(axis=1)]
        row = rows.iloc[rows["p_value"].argmin()]
        # The sentence turns the effect to be positive, and may be of two groups that the table sets against a third.
        turned = row[["estimate", "lower", "upper"]] * (1 if row["estimate"] > 0 else -1)
        yield finding(_clearest(shown, test, row), shown.name("features"), evidence=Evidence(derived=list(turned)))
    if len(found.variance) == 1 and (variance := found.variance.iloc[0])["explained"] > 0:
        text = "The items' other differences could be chance."
        if variance["residual_sd"]:
            text = f"The features account for about {variance['explained']:.0%} of the items' variance."
        yield finding(
            text.replace("about 100%", "nearly all"),
            shown.name("feature-variance"),
            evidence=Evidence(columns=["Explained"]),
        )


def _clearest(shown: _ShownFeatures, test: Any, row: Any) -> str:
    """The surest effect behind a feature's test."""
    found = shown.found
    way = 1 if row["estimate"] > 0 else -1
    low, high = sorted(way * row[["lower", "upper"]])
    ends = (decimal(value, digits_for(row["se"])) for value in (way * row["estimate"], low, high))
    size = "{} logits ({} to {})".format(*ends)
    (column, level), *crossed = found.terms[row["term"]]
    if crossed:
        return f"The effect of “{shown.term(row['term'])}” is {size} {'up' if way > 0 else 'down'}wards."
    size += shown.terms.where(row["term"])
    if level is None:
        these = f"items with one unit {'more' if way > 0 else 'less'} of “{label(column, shown.labels)}”"
        those = "others"
    else:
        levels = (level, found.reference[column])[::way]
        these, those = (f"“{level_label(column, name, shown.labels)}” items" for name in levels)
    if test.group:
        group, against = (level_label(shown.column(test.by), side, None) for side in (test.group, test.against))
        return f"Compared with {those}, {these} favour “{group}” over “{against}” by {size}."
    change = f"get easier for each {found.unit} of {shown.column(test.by)}" if test.by else "are harder"
    return f"Compared with {those}, {these} {change} by {size}."


def _methods(shown: _ShownFeatures) -> Iterator[Text]:
    features = in_words(shown.feature(name) for name in shown.found.tests.index)
    yield (
        f"To see what features of the items ({features}) explain, we regressed the items' estimates on them with a "
        "random residual for each item, a two-step form of the explanatory item response model"
    ) + (cite(DE_BOECK_WILSON) + ".")
    yield (
        "The regression allowed for the estimates' correlated sampling errors. Its residual variance was Paule and "
        "Mandel's, and its tests were those for meta-regression"
        + cite(KNAPP_HARTUNG)
        + ", with Holm's correction over the features"
        + cite(HOLM)
        + "."
    )
    if shown.found.of == "dif":
        yield (
            "For DIF, each pair of groups had its own regression, with a free link between them, so the effects depend "
            "neither on the anchors nor on the reference group."
        )
