"""The configural, metric, scalar and partial models of each scale, in one table."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from dif.screening.invariance import Invariance
from dif.screening.linking.verdict import COMPARABLE
from raschdif.document import Cell, Column, Evidence, Finding, Row, Section, Table, Text
from raschdif.exhibits.dif.loadings import C2, INDICES_IN_WORDS, indices_methods
from raschdif.exhibits.dif.terms import by_step
from raschdif.exhibits.kit.cells import RAO_SCOTT, Footnotes, chi_square_columns, in_panels
from raschdif.exhibits.kit.notes import gathered
from raschdif.exhibits.kit.references import MEREDITH, OUR_RAO_SCOTT, cite
from raschdif.exhibits.kit.registry import register_tables
from raschdif.exhibits.kit.wording import Labels, in_words, label, named
from raschdif.exhibits.questionnaire.measurement import model_methods

_FIELDS = ("table", "test", "reading", "freed", "freed_slopes")


def invariance_section(results: Mapping[str, Invariance], *, labels: Labels = None) -> Section:
    """The models of each named scale, which must all be by the same groups. `labels` gives names to show."""
    by = _by(results, labels)
    tables = _tables(results, labels)
    return Section(
        f"Measurement invariance by {by}",
        tables,
        notes=gathered(((name, "", [found.reading]) for name, found in results.items()), labels),
        methods=list(_methods(results, by, labels)),
        results={
            name: {field: getattr(found, field) for field in (*_FIELDS, "notes")} for name, found in results.items()
        },
        findings=[
            Finding(name, "comparison", found.reading, tables[0].name, by, Evidence(columns=["p"], panel=name))
            for name, found in results.items()
            if _could_mislead(found)
        ],
    )


def _by(results: Mapping[str, Invariance], labels: Labels) -> str:
    return " and ".join(label(column, labels) for column in next(iter(results.values())).screen.by)


def _could_mislead(found: Invariance) -> bool:
    """Whether the test and the verdict part on whether plain scores can be trusted."""
    passes = found.test.p_value > found.screen.alpha
    return not math.isnan(found.test.p_value) and passes != (found.screen.verdict == COMPARABLE)


def _tables(results: Mapping[str, Invariance], labels: Labels) -> list[Table]:
    by, footnotes = _by(results, labels), Footnotes()
    rows = {
        name: [_row(str(model), row, found, footnotes, labels) for model, row in found.table.to_dict("index").items()]
        for name, found in results.items()
    }
    columns = [Column("Model"), Column("RMSEA"), Column("SRMSR"), Column("CFI"), Column("Against")]
    columns += chi_square_columns("Likelihood ratio")
    columns += [Column(index, spanner="Change in") for index in ("RMSEA", "CFI")]
    notes = [
        "The configural model lets the items differ between the groups. The metric model holds their slopes equal, and "
        "the scalar model their steps too. The tests ask whether the items are exactly alike, and the verdict whether "
        "their differences move a gap. The usual limits on the changes were made for continuous answers.",
        INDICES_IN_WORDS,
        RAO_SCOTT * any(found.screen.weighted for found in results.values()),
        *(f"{name}: {found.reading}".removeprefix(": ") for name, found in results.items() if _could_mislead(found)),
    ]
    if any(one.table["cfi"].hasnans or one.table["p_value"].iloc[1:].hasnans for one in results.values()):
        notes.append("The table of these models' deviances says why a number is missing.")
    main = Table(
        named("invariance", by), f"Measurement invariance by {by}", columns, in_panels(rows), [*notes, *footnotes.notes]
    )
    return [main, _criteria(results, by, labels)]


def _row(model: str, row: Mapping[Any, Any], found: Invariance, footnotes: Footnotes, labels: Labels) -> Row:
    name: Cell = model.capitalize()
    if model == "partial":
        freed = (label(item, labels) + " (with its slope)" * (item in found.freed_slopes) for item in found.freed)
        name = footnotes.on("Partial", f"Frees {in_words(freed)}, chosen from these answers, which flatters the fit.")
    row_of_fit = [name, row["rmsea"], row["srmsr"], row["cfi"]]
    if model == "configural":
        return [*row_of_fit, *[None] * 6]
    return [*row_of_fit, *(row[key] for key in ("against", "chi_square", "df", "p_value", "delta_rmsea", "delta_cfi"))]


def _criteria(results: Mapping[str, Invariance], by: str, labels: Labels) -> Table:
    shown = ["deviance", "n_parameters", "aic", "bic", "c2", "c2_df", "c2_p_value", "tli"]
    rows = {
        name: [[str(model).capitalize(), *values] for model, *values in found.table[shown].itertuples()]
        for name, found in results.items()
    }
    columns = [Column("Model"), Column("Deviance", 1), Column("Parameters", kind="count"), Column("AIC", 1)]
    columns += [Column("BIC", 1), *chi_square_columns(statistic=C2), Column("TLI")]
    notes = gathered(((name, "", found.notes) for name, found in results.items()), labels)
    notes.insert(0, "The deviance includes the penalty on any parameters that are shrunk. BIC counts the answers.")
    title = f"Invariance models by {by}: deviance and tests of fit"
    return Table(named("invariance-models", by), title, columns, in_panels(rows), notes, detail=True)


def _methods(results: Mapping[str, Invariance], by: str, labels: Labels) -> Iterator[Text]:
    yield (
        f"Measurement invariance by {by}"
        + cite(MEREDITH)
        + " was tested by likelihood ratios between configural, metric and scalar models, in which each group had its "
        "own trait distribution."
    )
    if any(found.screen.weighted for found in results.values()):
        yield from ("The tests were corrected for the sampling design.", OUR_RAO_SCOTT)
    yield from model_methods("For those models", {name: one.fits["scalar"] for name, one in results.items()}, labels)
    if any(found.freed for found in results.values()):
        yield "Where DIF mattered in the screen, a partial model freed those items."
    configural = [found.fits["configural"] for found in results.values()]
    if any(fit.model != "rasch" and not by_step(fit) for fit in configural):
        yield "In those models, an ordered item's steps could differ between groups only by a common shift."
    if any(found.table["c2"].notna().any() for found in results.values()):
        yield from indices_methods(weighted=any(fit.weighted for fit in configural))


@register_tables
def _of_invariance(result: Invariance, *, labels: Labels = None) -> list[Table]:
    main, criteria = _tables({"": result}, labels)
    main = replace(main, name="invariance", notes=[result.reading, *main.notes])
    return [main, replace(criteria, name="invariance-models")]
