"""What a referee expects to see of a scale: its items' answers, its reliability and its dimensionality."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

import rasch
from rasch.checks.structure.dimensionality import DEPENDENT_FROM, ONE_SCORE_FROM, SAME_FROM
from raschdif.document import Cell, Column, Marked, Row, Table, Text
from raschdif.exhibits.kit.cells import INTERVAL, Footnotes, in_panels
from raschdif.exhibits.kit.notes import for_table
from raschdif.exhibits.kit.references import CRONBACH, year_of
from raschdif.exhibits.kit.wording import Labels, N, about, in_words, label, named

ItemSets = Sequence[Sequence[str]]

SCALES, DIMENSIONALITY, PAIRS = "scales", "dimensionality", "dependent-pairs"
MOST_SCALES_IN_TEXT = 2
"""With more, the tables that each has to itself follow the main text."""
_MOST_PAIRS = 10
_MOST_MAIN_ITEMS = 40
_WEIGHTED = "Only counts of persons are unweighted."
_FOLLOWS_DESIGN = "Estimates, cut-offs and intervals follow the sampling design."
_DISORDERED = (
    "† Disordered thresholds: some answer is never the likeliest one, at any level of the trait. ‡ The same, and "
    "beyond chance at the .05 level for the whole scale."
)
_VERDICTS = {
    "one": "One",
    "minor": "Mainly one",
    "split": "Two",
    "undecided": "Undecided",
    "not testable": "Not testable",
}
_CORRELATION = [Column(header, 2, spanner="Correlation of the sets") for header in ("Estimate", "Lower", "Upper")]


@dataclass(frozen=True, eq=False)
class Properties:
    fit: rasch.Fit
    summary: "pd.Series[float]"
    items: pd.DataFrame
    answers: pd.DataFrame
    structure: rasch.Dimensionality
    correlations: pd.DataFrame | None
    """Between the sets of items that the user named."""

    @classmethod
    def of(cls, fit: rasch.Fit, sets: ItemSets | None, seed: int) -> "Properties":
        correlations = fit.latent_correlations(sets, seed=seed) if sets else None
        structure = fit.dimensionality(seed=seed)
        return cls(fit, fit.scale_summary(), fit.item_summary(), fit.answer_shares(), structure, correlations)

    @property
    def results(self) -> dict[str, object]:
        structure = {name: value for name, value in vars(self.structure).items() if name != "notes"}
        results = {"summary": self.summary, "items": self.items, "answers": self.answers, "dimensionality": structure}
        return results if self.correlations is None else results | {"latent_correlations": self.correlations}

    @property
    def shows_sets(self) -> bool:
        return self.structure.verdict in ("minor", "split", "undecided")


def items_table_name(scale: str) -> str:
    return named("items", scale)


def property_methods(scales: Mapping[str, Properties]) -> Iterator[Text]:
    alpha = "Cronbach's" + year_of(CRONBACH) + " alpha"
    yield "Reliability is " + alpha + ", from the covariances of the persons who answered both items."
    if any(scale.structure.sets for scale in scales.values()):
        yield (
            "Dimensionality was judged against a one-trait model in which the items' slopes and the shape of the "
            "trait's distribution are free. The first component of its residuals, and the residual correlation of each "
            "pair of items, were compared with simulated 5% cut-offs. The items at the two ends of that component were "
            "then given a trait each, and the correlation of the two was estimated."
        )


def property_tables(scales: Mapping[str, Properties], labels: Labels) -> list[Table]:
    tables = [_scales(scales), _dimensionality(scales, labels)]
    tables += [_items(scale, name, labels, detail=len(scales) > MOST_SCALES_IN_TEXT) for name, scale in scales.items()]
    optional = _dependent_pairs(scales, labels), _correlations(scales, labels)
    return tables + [table for table in optional if table.body]


def _if_weighted(scales: Mapping[str, Properties], note: str) -> list[str]:
    return [note] if any(scale.fit.weighted for scale in scales.values()) else []


def _scales(scales: Mapping[str, Properties]) -> Table:
    footnotes = Footnotes()
    rows: list[Row] = []
    for name, scale in scales.items():
        summary, n_items = scale.summary, len(scale.items)
        typical = int(summary["alpha_items"])
        length = f"For {typical} items, the number that the median person answered." if typical < n_items else ""
        alpha = footnotes.on(summary["alpha"], length)
        others = summary[["floor", "ceiling", "targeting", "person_sd"]]
        rows.append([name or "All items", n_items, scale.fit.n_persons, alpha, *others])
    columns = [Column("Scale"), Column("Items", kind="count"), Column(N, kind="count"), Column("Alpha", 2)]
    columns += [Column("Floor", 1, "percent"), Column("Ceiling", 1, "percent")]
    columns += [Column(header, 2, spanner="Targeting") for header in ("Mean", "SD")]
    note = (
        "Floor and ceiling are the persons whose every answer was the lowest, or the highest. Targeting gives the "
        "persons' estimates in logits, measured from the mean of the items. A scale suits its sample best where the "
        "persons' mean is near 0."
    )
    notes = [note, *_if_weighted(scales, _WEIGHTED), *footnotes.notes]
    return Table(SCALES, "Reliability and targeting", columns, rows, notes)


def _dimensionality(scales: Mapping[str, Properties], labels: Labels) -> Table:
    footnotes = Footnotes()
    rows: list[Row] = []
    for name, scale in scales.items():
        found = scale.structure
        eigenvalue = footnotes.on(found.eigenvalue, " ".join(for_table(found.notes, labels)))
        first = in_words(label(item, labels) for item in found.sets[0]) if scale.shows_sets else ""
        estimate = footnotes.on(found.correlation["estimate"], first and f"One set is {first}.")
        numbers: list[Cell] = [found.cutoff, estimate, *found.correlation[["lower", "upper"]], *found.main_share]
        cells = numbers if found.sets else [None] * len(numbers)
        rows.append([name or "All items", eigenvalue, *cells, _VERDICTS[found.verdict]])
    component = [Column(header, 2, spanner="Residual component") for header in ("Eigenvalue", "Cut-off")]
    note = (
        "An eigenvalue above its simulated 5% cut-off shows that one trait does not explain all that the items share. "
        "The items are then divided into the two sets that differ most. Their correlation is free of measurement "
        f"error, and has a 95% interval. From {SAME_FROM:.2f} the sets count as one. The main share is the part of the "
        "sum score's true variance that is due to the main trait, in a bifactor model of the two sets. From "
        f"{ONE_SCORE_FROM:.0%} one score will do, and so it will if one set has very few items."
    )
    share = [Column(end.header, 0, "percent", "Main share") for end in _CORRELATION]
    columns = [Column("Scale"), *component, *_CORRELATION, *share, Column("Dimensions")]
    notes = [note, *_if_weighted(scales, _FOLLOWS_DESIGN), *footnotes.notes]
    return Table(DIMENSIONALITY, "Dimensionality", columns, rows, notes)


def _items(scale: Properties, name: str, labels: Labels, *, detail: bool) -> Table:
    set_of = {item: letter for letter, items in zip("AB", scale.structure.sets, strict=False) for item in items}
    rows: list[Row] = []
    for (item, summary), shares in zip(scale.items.to_dict("index").items(), scale.answers.to_numpy(), strict=True):
        mark = "‡" if summary["clearly_disordered"] else "†" * summary["disordered"]
        shown = Marked(label(item, labels), mark) if mark else label(item, labels)
        row = [
            shown,
            *(None if pd.isna(share) else share for share in shares),
            summary["missing"],
            summary["item_rest"],
        ]
        rows.append([*row, set_of.get(str(item))] if scale.shows_sets else row)
    columns = [Column("Item"), *(Column(str(code), 0, "percent", "Answers") for code in scale.answers.columns)]
    columns += [Column("Missing", 1, "percent"), Column("Item–rest", 2)]
    notes: list[Text] = [
        "Answers are as analysed, after any reversal. Missing counts the persons analysed who did not answer the item "
        "or were not asked it. Item–rest is the item's correlation with the person's other answers.",
        *_if_weighted({name: scale}, "Shares and correlations are weighted."),
    ]
    if scale.shows_sets:
        columns.append(Column("Set"))
        notes.append("A and B are the two sets of items that differ most in what they measure.")
    if scale.items["disordered"].any():
        notes.append(_DISORDERED)
    title, is_long = about("Answers to the items", name), len(rows) > _MOST_MAIN_ITEMS
    return Table(items_table_name(name), title, columns, rows, notes, detail=detail or is_long)


def _dependent_pairs(scales: Mapping[str, Properties], labels: Labels) -> Table:
    rows: dict[str, list[Row]] = {}
    for name, scale in scales.items():
        pairs = scale.structure.dependent.to_dict("records")
        rows[name] = [
            [f"{label(pair['item'], labels)} and {label(pair['other'], labels)}", pair["correlation"], pair["cutoff"]]
            for pair in pairs[:_MOST_PAIRS]
        ]
        if len(pairs) > _MOST_PAIRS:
            rows[name].append([f"{len(pairs) - _MOST_PAIRS:,} more, all smaller", None, None])
    notes = [
        f"Pairs whose answers correlate by {DEPENDENT_FROM} or more among persons with the same trait, and by more "
        "than the simulated cut-off, which chance passes for any pair of a scale in 5% of samples. Where a scale has "
        "two dimensions, pairs within one of them are to be expected.",
        *_if_weighted(scales, _FOLLOWS_DESIGN),
    ]
    columns = [Column("Items"), Column("Residual correlation", 2), Column("Cut-off", 2)]
    return Table(PAIRS, "Locally dependent items", columns, in_panels(rows), notes)


def _correlations(scales: Mapping[str, Properties], labels: Labels) -> Table:
    footnotes = Footnotes()
    rows: dict[str, list[Row]] = {name: [] for name in scales}
    for name, scale in scales.items():
        for pair in [] if scale.correlations is None else scale.correlations.to_dict("records"):
            sets = (in_words((label(item, labels) for item in pair[side]), 4) for side in ("first", "second"))
            limits = (None if pd.isna(pair[end]) else pair[end] for end in ("lower", "upper"))
            rows[name].append([*sets, footnotes.on(pair["estimate"], pair["note"]), *limits])
    interval = [Column(end.header, 2, spanner=end.spanner) for end in INTERVAL]
    columns = [Column("One set"), Column("The other"), Column("Correlation", 2), *interval]
    notes = ["Of the traits that the sets measure, free of measurement error.", *_if_weighted(scales, _FOLLOWS_DESIGN)]
    title = "Correlations between sets of items"
    return Table("latent-correlations", title, columns, in_panels(rows), [*notes, *footnotes.notes])
