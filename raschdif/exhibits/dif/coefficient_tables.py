"""Tables of the shown DIF model of each sample: coefficients and variances."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

import dif
from dif.design.coefficients import LISTED_KINDS
from raschdif.document import STARS_NOTE, Cell, Column, Panel, Row, Table, starred
from raschdif.exhibits.dif.assumptions import sufficiency
from raschdif.exhibits.dif.families import ShownFamily
from raschdif.exhibits.dif.loadings import factor_boundary
from raschdif.exhibits.dif.samples import (
    Sample,
    ShownCoefficient,
    coefficients_of,
    headings,
    is_on_grid,
    method_name,
    of_model,
    term_name,
    variance_names,
    warning,
)
from raschdif.exhibits.dif.terms import anchors_in_words
from raschdif.exhibits.kit.cells import DESIGN_BASED, INTERVAL, SE, Footnotes, beside, estimate_columns, in_panels
from raschdif.exhibits.kit.wording import Labels, about, decimal, in_words, label, named


def coefficient_table(samples: Mapping[str, Sample], subject: str, labels: Labels) -> Table:
    """A column for each sample. One sample alone has room for intervals."""
    fits, alone, footnotes = [sample.fit for sample in samples.values()], len(samples) == 1, Footnotes()
    width = 4 if alone else 2
    cause = "Some answer never occurs in this group"
    if any(fit.guessing is not None for fit in fits):
        cause += ", or it does no better than by guessing"
    described = [coefficients_of(fit) for fit in fits]
    estimates = [
        dict(zip((c.key for c in of_fit), fit.coefficients.itertuples(), strict=True))
        for of_fit, fit in zip(described, fits, strict=True)
    ]
    rows: list[Row | Panel] = []
    for heading, members in _panels(list({c.key: c for of_fit in described for c in of_fit}.values()), labels).items():
        rows.append(Panel(heading))
        for name, key in members:
            rows.append([name, *(c for by_key in estimates for c in _cells(by_key.get(key), width, footnotes, cause))])
    for heading, frames in _by_item(fits).items():
        rows += _item_rows(heading, frames, width, footnotes, labels)
    for heading, values in _beneath(fits, labels).items():
        rows.append(Panel(heading))
        for name in dict.fromkeys(name for of_sample in values for name in of_sample):
            rows.append(
                [name, *(cell for of_sample in values for cell in (of_sample.get(name), *[None] * (width - 1)))]
            )

    side_by_side = [column for heading in headings(samples) for column in estimate_columns(heading)]
    columns = [Column("Estimate"), SE, *INTERVAL] if alone else side_by_side
    title = about(of_model("Coefficients", samples), next(iter(samples)) if alone else "")
    notes = [*warning(samples), *_notes(samples, labels), STARS_NOTE, *footnotes.notes]
    return Table(named("coefficients", subject), title, [Column("Coefficient"), *columns], rows, notes)


def _panels(
    coefficients: Sequence[ShownCoefficient], labels: Labels
) -> dict[str, list[tuple[str, tuple[object, ...]]]]:
    """Each panel's row labels and keys. DIF has a panel for each item or for each term, whichever are fewer."""
    differential = [coefficient for coefficient in coefficients if coefficient.kind == "dif"]
    by_item = len({c.item for c in differential}) <= len({frozenset(c.term) for c in differential})
    panels: dict[str, list[tuple[str, tuple[object, ...]]]] = {}
    for coefficient in sorted(coefficients, key=lambda c: LISTED_KINDS.index(c.kind)):
        owner, term = coefficient.owner(labels), term_name(coefficient.term, labels)
        heading, name = {
            "item": ("Item easiness", owner),
            "trait": ("Trait", term),
            "dif": (f"DIF in {owner}", term) if by_item else (f"DIF by {term}", owner),
            "slope_dif": ("DIF in slope", f"{label(coefficient.item, labels)}: {term}"),
            "style": ("Style of answering", f"{owner}: {term}"),
        }[coefficient.kind]
        panels.setdefault(heading, []).append((name, coefficient.key))
    return panels


def _by_item(fits: Sequence[dif.Fit]) -> dict[str, list[pd.DataFrame | None]]:
    """The panels that have a value for each item, with each sample's frame."""
    factors = [fit.factors for fit in fits]
    panels = {"Item slope": [None if fit.slope_model == "equal" else fit.slopes for fit in fits]}
    for name in dict.fromkeys(name for frame in factors if frame is not None for name in frame["factor"]):
        panels[f"Slope on the factor “{name}”"] = [None if f is None else f[f["factor"] == name] for f in factors]
    return panels | {"Chance of guessing": list(map(_own_chances, fits))}


def _own_chances(fit: dif.Fit) -> pd.DataFrame | None:
    """One fixed chance for all the items is given in a note."""
    if fit.guessing is None or isinstance(stated := ShownFamily.of(fit).guessing, float):
        return None
    return fit.guessing.loc[fit.guessing["estimate"] > 0, ["estimate", "se"] if stated == "auto" else ["estimate"]]


def _item_rows(
    heading: str, frames: Sequence[pd.DataFrame | None], width: int, footnotes: Footnotes, labels: Labels
) -> list[Row | Panel]:
    """Each sample's frame has an estimate by item, and an se unless that was fixed."""
    values = [{} if frame is None else frame.to_dict("index") for frame in frames]
    rows: list[Row | Panel] = []
    for item in dict.fromkeys(item for by_item in values for item in by_item):
        cells: list[Cell] = []
        for value in (by_item.get(item) for by_item in values):
            shown = [footnotes.on(value["estimate"], factor_boundary(value))] if value else []
            if value and "se" in value and not factor_boundary(value):
                shown.append(beside(value["estimate"], value["se"]))
            cells += [*shown, *[None] * width][:width]
        rows.append([label(item, labels), *cells])
    return [Panel(heading), *rows] if rows else []


def _cells(row: Any, width: int, footnotes: Footnotes, cause: str) -> list[Cell]:
    cells: list[Cell]
    if row is None:
        cells = []
    elif row.status == "fixed":
        cells = [footnotes.on(0.0, "Fixed at zero.")]
    elif row.status == "separated":
        cells = [footnotes.on(row.estimate, _on_separation(row, cause, with_bound=width < 4)), None]
        cells += [beside(row.estimate, row.lower), beside(row.estimate, row.upper)]
    else:
        cells = [starred(row.estimate, row.p_value), *(beside(row.estimate, v) for v in (row.se, row.lower, row.upper))]
    return [*cells, *[None] * width][:width]


def _on_separation(row: Any, cause: str, *, with_bound: bool) -> str:
    side, bound = ("at least", row.lower) if row.estimate > 0 else ("at most", row.upper)
    limit = (
        f" By its 95% profile bound it is {side} {decimal(bound, 3)}." if with_bound and math.isfinite(bound) else ""
    )
    return f"{cause}, so there is no Wald test.{limit}"


def _beneath(fits: Sequence[dif.Fit], labels: Labels) -> dict[str, list[dict[str, float]]]:
    """The panels beneath the coefficients, with each sample's values by row label."""
    variances = [dict(zip(variance_names(fit, labels), fit.variances, strict=True)) for fit in fits]
    sizes: list[dict[str, float]] = [{"Persons": fit.n_persons, "Answers": fit.n_answers} for fit in fits]
    for fit, variance, size in zip(fits, variances, sizes, strict=True):
        if fit.icc is not None and fit.cluster_effects is not None:
            variance["Intraclass correlation"], size["Clusters"] = fit.icc, len(fit.cluster_effects)
    return {"Trait variance": variances, "Sample size": sizes}


def _notes(samples: Mapping[str, Sample], labels: Labels) -> Iterator[str]:
    fits = [sample.fit for sample in samples.values()]
    yield (
        f"Fitted by {in_words(method_name(fit) for fit in fits)}, with standard errors in parentheses. "
        "Coefficients are easiness, in logits: a positive one makes a high answer more likely, and its negative is "
        "the effect on difficulty."
    )
    yield from dict.fromkeys(note for fit in fits for note in ShownFamily.of(fit).notes())
    if any(fit.slope_model != "equal" for fit in fits):
        yield "A slope says how closely an item follows the trait. The slopes' root mean square is 1."
        yield from sufficiency(samples)
    if any(fit.factors is not None for fit in fits):
        yield "A slope on a factor is in logits for each of its standard deviations. The trait is the main one."
    if any(fit.model == "rating_scale" for fit in fits):
        yield "An item's easiness is that of its first step. Adding a shared offset gives that of a later step."
    if any(fit.weighted for fit in fits):
        yield DESIGN_BASED
    if robust := [name for name, sample in samples.items() if sample.fit.cluster_robust]:
        where = "" if len(robust) == len(samples) else f" in {in_words(robust, len(robust))}"
        yield f"Standard errors{where} are cluster-robust: they allow each item's easiness to vary between clusters."
    origins = {name: _origin(sample.fit, labels) for name, sample in samples.items()}
    alike = len(set(origins.values())) == 1
    yield from (origin if alike else f"{name}: {origin}" for name, origin in origins.items() if origin)


def _origin(fit: dif.Fit, labels: Labels) -> str:
    """What the coefficients are measured from."""
    anchors = anchors_in_words(list(fit.anchors), labels) if fit.dif else ""
    references = in_words(f"{label(column, labels)} ({level})" for column, level in fit.reference.items())
    sentences = [f"Anchored on {anchors}." if anchors else "", f"Reference: {references}." if references else ""]
    return " ".join(filter(None, sentences))


def variance_table(samples: Mapping[str, Sample], intervals: Mapping[str, pd.DataFrame], labels: Labels) -> Table:
    footnotes, rows = Footnotes(), {}
    headed = dict(zip(samples, map(str, headings(samples)), strict=True))
    for name, frame in intervals.items():
        fit = samples[name].fit
        of_sample: list[Row] = [
            [variance, footnotes.on(row["estimate"], row["note"]), row["lower"], row["upper"]]
            for variance, row in zip(variance_names(fit, labels), frame.to_dict("records"), strict=True)
        ]
        if fit.icc is not None:
            of_sample.append(["Intraclass correlation", fit.icc, None, None])
        rows[headed[name]] = of_sample
    corrected = ", corrected for the sampling design" if any(sample.fit.weighted for sample in samples.values()) else ""
    zero = "" if all(is_on_grid(sample.fit) for sample in samples.values()) else " A variance can be exactly zero."
    sources = in_words(
        "the standard error of the log" if is_on_grid(sample.fit) and of_persons else "the profile likelihood"
        for sample in samples.values()
        for of_persons in (True, not sample.fit.cluster)
    )
    notes = [f"Intervals are from {sources}{corrected}.{zero}", *footnotes.notes]
    columns = [Column("Variance"), Column("Estimate"), *INTERVAL]
    return Table("variances", of_model("Trait variances", samples), columns, in_panels(rows), notes)
