"""What Rasch fits contribute to an appendix."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

import rasch
from rasch.common.errors import counted
from raschdif.document import Figure, Section, Table, Text
from raschdif.exhibits.kit.cells import lettered
from raschdif.exhibits.kit.notes import gathered
from raschdif.exhibits.kit.references import (
    BINDER,
    GLAS,
    MODEL_SOURCES,
    OUR_RAO_SCOTT,
    WARM,
    cite,
    year_of,
)
from raschdif.exhibits.kit.registry import register_figures, register_tables, require_options
from raschdif.exhibits.kit.wording import MODEL_NAMES, R1C, Labels, P, in_words, items_of
from raschdif.exhibits.rasch.diagnostics import Diagnostics, diagnostic_methods, diagnostic_tables
from raschdif.exhibits.rasch.findings import fit_findings, property_findings
from raschdif.exhibits.rasch.plots import rasch_figures
from raschdif.exhibits.rasch.properties import (
    MOST_SCALES_IN_TEXT,
    ItemSets,
    Properties,
    property_methods,
    property_tables,
)
from raschdif.exhibits.rasch.scales import Scale, Tested
from raschdif.exhibits.rasch.tables import difficulty_tables, fit_table, odds_ratio_table
from raschdif.exhibits.scoring import drift_table


def rasch_section(
    fits: Mapping[str, rasch.Fit | rasch.GroupFits],
    *,
    r1c: Mapping[str, Any] | None = None,
    odds_ratios: Mapping[str, rasch.OddsRatios] | None = None,
    labels: Labels = None,
    number: str = "",
) -> Section:
    """Fit statistics, difficulties and plots for each named scale.

    `r1c` holds options of `Fit.r1c`, and `odds_ratios` a result to show for each scale. `labels` maps columns to the
    names to show. A `number` such as "B-1" numbers the tables B-1a, B-1b and so on.
    """
    r1c, odds_ratios = r1c or {}, odds_ratios or {}
    scales = [Scale(name, result, labels) for name, result in fits.items()]
    tested = {scale: scale.tested(r1c) for scale in scales}
    main = [replace(fit_table(scale, tested[scale]), detail=len(scales) > MOST_SCALES_IN_TEXT) for scale in scales]
    others = [table for scale in scales for table in difficulty_tables(scale)]
    others += [odds_ratio_table(result, name, labels) for name, result in odds_ratios.items()]
    results = {scale.name: _results(scale, tested[scale].summary) for scale in scales}
    for name, result in odds_ratios.items():
        results.setdefault(name, {})["odds_ratios"] = result.table
    tables = lettered(main, others, number)
    findings = [
        found
        for scale, table in zip(scales, tables, strict=False)
        for found in fit_findings(scale, tested[scale], table.name)
    ]
    return Section(
        "Rasch fits",
        tables,
        [figure for scale in scales for figure in rasch_figures(scale)],
        gathered((note for scale in scales for note in _notes(scale, tested[scale])), labels),
        [*_on_scales(scales), *_on_tests(tested, r1c)],
        results,
        findings,
        key="Rasch fits",
    )


def _results(scale: Scale, summary: pd.DataFrame) -> dict[str, object]:
    results: dict[str, object] = {"summary": summary, "difficulties": scale.result.difficulties}
    if scale.ordinal:
        unlabelled = Scale(scale.name, scale.result)
        results["thresholds"] = {group or "all": fit.thresholds for group, fit in unlabelled.fits}
    return results


def _notes(scale: Scale, tested: Tested) -> Iterator[tuple[str, str, list[str]]]:
    for_all = list(scale.result.notes) if scale.by else []
    yield scale.name, "", for_all
    for group, test in zip(scale.groups, tested.tests, strict=True):
        if group.fit is not None and test is not None:
            notes = [note for note in group.fit.notes if note not in for_all]
            yield scale.name, group.name, [*notes, "R1c test. " + test.note] if test.note else notes


def _on_scales(scales: Sequence[Scale]) -> Iterator[Text]:
    """One sentence for all the scales that were fitted alike."""
    alike: dict[tuple[str, str], list[str]] = {}
    for scale in scales:
        alike.setdefault((scale.result.model, _how(scale)), []).append(items_of(len(scale.items), scale.name))
    for (model, how), items in alike.items():
        text = f" by conditional maximum likelihood to {in_words(items, len(items))}{how}."
        yield f"We fitted the {MODEL_NAMES[model]} model" + cite(MODEL_SOURCES[model]) + text


def _how(scale: Scale) -> str:
    text = ""
    if scale.by:
        text += f", separately in {counted(len(scale.fits), 'group')} by {in_words(scale.by)}"
    if scale.fits:
        complete = scale.fits[0][1].missing == "drop"
        persons = scale.result.n_persons
        used = f"the {persons:,} persons with complete answers" if complete else f"every answer of {persons:,} persons"
        text += f", using {used}"
    if unfitted := len(scale.groups) - len(scale.fits):
        text += f". It could not be fitted in {counted(unfitted, 'further group' if scale.fits else 'group')}"
    return text


def _on_tests(tested: Mapping[Scale, Tested], r1c: Mapping[str, Any]) -> Iterator[Text]:
    sources = {test.reference for by_group in tested.values() for test in by_group.tests if test is not None}
    each = r1c.get("score_groups") == "each"
    grouping = "one group for each raw score" if each else "sparse raw scores pooled and the rarest answers left out"
    if sources - {"none"}:
        yield "Fit was tested by Glas's" + year_of(GLAS) + " " + R1C + f", with {grouping}."
    if "simulated" in sources:
        yield (
            "Where the tables say so, its "
            + P
            + "-value was simulated conditionally on the item totals and raw scores."
        )
    if any(scale.weighted for scale in tested):
        errors = "sandwich standard errors" + cite(BINDER)
        yield "Estimates follow the sampling design, with " + errors + " and corrected tests. " + OUR_RAO_SCOTT
    yield "Persons are placed on the trait by Warm's" + year_of(WARM) + " weighted likelihood."


def scales_section(
    fits: Mapping[str, rasch.Fit],
    *,
    item_sets: Mapping[str, ItemSets] | None = None,
    keyed: Mapping[str, Collection[str]] | None = None,
    seed: int = 0,
    labels: Labels = None,
) -> Section:
    """Each scale's answers, reliability, targeting and dimensionality, with findings in plain sentences.

    For each scale, `item_sets` gives sets of items whose latent correlations are wanted, and `keyed` the items that an
    answer key scored. `seed` is for the simulated cut-offs, and `labels` maps columns to the names to show.
    """
    scales = {name: Properties.of(fit, (item_sets or {}).get(name), seed) for name, fit in fits.items()}
    return Section(
        "Scale properties",
        property_tables(scales, labels),
        methods=list(property_methods(scales)),
        results={name: scale.results for name, scale in scales.items()},
        findings=[
            finding
            for name, scale in scales.items()
            for finding in property_findings(scale, name, (keyed or {}).get(name, ()), labels)
        ],
        key="Scale properties",
    )


def diagnostics_section(
    fits: Mapping[str, rasch.Fit],
    *,
    splits: Mapping[str, Mapping[str, Any]] | None = None,
    item_sets: Mapping[str, ItemSets] | None = None,
    simulation: Mapping[str, Any] | None = None,
    labels: Labels = None,
) -> Section:
    """Tests, item and person fit and reliability.

    For each scale, `splits` gives named columns to compare groups by, and `item_sets` sets for Martin-Löf's test.
    `simulation` holds the options of that test's p-value, such as `seed`. `labels` maps columns to the names to show.
    """
    splits, item_sets = splits or {}, item_sets or {}
    scales = {
        name: Diagnostics.of(fit, splits.get(name, {}), item_sets.get(name), simulation or {})
        for name, fit in fits.items()
    }
    notes = gathered(((name, "", fit.notes) for name, fit in fits.items()), labels)
    results = {name: scale.results for name, scale in scales.items()}
    methods = list(diagnostic_methods(scales.values(), labels))
    tables = diagnostic_tables(scales, labels)
    return Section("Rasch diagnostics", tables, (), notes, methods, results, key="Rasch diagnostics")


@register_tables
def _fit_tables(
    result: rasch.Fit,
    *,
    labels: Labels = None,
    diagnostics: bool = False,
    splits: Mapping[str, Any] | None = None,
    **r1c: Any,
) -> list[Table]:
    require_options(r1c, _fit_tables, rasch.Fit.r1c)
    tables = list(rasch_section({"": result}, r1c=r1c, labels=labels).tables)
    if result.drift is not None:
        tables.append(drift_table(result.drift, "", labels))
    if diagnostics or splits:
        simulation = {option: value for option, value in r1c.items() if option != "score_groups"}
        tables += diagnostics_section(
            {"": result}, splits={"": splits or {}}, simulation=simulation, labels=labels
        ).tables
        tables += scales_section({"": result}, seed=r1c.get("seed", 0), labels=labels).tables
    return tables


@register_tables
def _group_tables(result: rasch.GroupFits, *, labels: Labels = None, **r1c: Any) -> list[Table]:
    require_options(r1c, _group_tables, rasch.Fit.r1c)
    return list(rasch_section({"": result}, r1c=r1c, labels=labels).tables)


@register_tables
def _odds_ratio_tables(result: rasch.OddsRatios, *, labels: Labels = None) -> list[Table]:
    return [odds_ratio_table(result, "", labels)]


@register_figures
def _figures(result: rasch.Fit | rasch.GroupFits, *, labels: Labels = None) -> list[Figure]:
    return rasch_figures(Scale("", result, labels))
