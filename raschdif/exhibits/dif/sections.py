"""What DIF models contribute to an appendix."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import dif
from dif.inference.variances import variance_checks
from raschdif.document import Exhibit, Figure, Finding, Section, Table
from raschdif.exhibits.dif.assumptions import assumption_tables
from raschdif.exhibits.dif.clusters import cluster_tables, hidden_clusters, shown_effects
from raschdif.exhibits.dif.coefficient_tables import coefficient_table, variance_table
from raschdif.exhibits.dif.comparison_tables import criteria_table, pairs_table, summary_table
from raschdif.exhibits.dif.findings import model_findings
from raschdif.exhibits.dif.loadings import FitQuality, indices_table, loadings_methods, loadings_table
from raschdif.exhibits.dif.methods import dif_methods, variance_methods
from raschdif.exhibits.dif.plots import dif_figures
from raschdif.exhibits.dif.samples import Sample, by_scale, coefficients_of, is_penalised, of_model
from raschdif.exhibits.dif.terms import terms_table
from raschdif.exhibits.kit.cells import MOST_MAIN_ROWS, lettered, table_of_tests
from raschdif.exhibits.kit.notes import gathered
from raschdif.exhibits.kit.registry import register_figures, register_tables
from raschdif.exhibits.kit.wording import Labels, group_label

_TITLE = "DIF models"
_OF_A_FIT = (
    *("coefficients", "variances", "deviance", "n_parameters", "effective_parameters", "aic", "bic"),
    *("n_persons", "n_answers", "n_dropped", "items", "anchors", "trait", "dif", "model", "method"),
    *("weighted", "cluster", "cluster_robust", "icc", "converged", "nodes"),
    *("slopes", "shape", "equal_slopes", "normal_shape", "slope_dif", "slope_model", "shape_model", "spread_model"),
    *("guessing", "factors"),
)
_OF_A_COMPARISON = ("models", "tests", "preferred", "base", "bic", "bic_n", "bootstrap")


def dif_section(
    samples: Mapping[str, Sample],
    *,
    title: str = _TITLE,
    labels: Labels = None,
    number: str = "",
    loadings: bool = False,
) -> Section:
    """The comparison of the models in each named sample, and the coefficients and variances of the one shown.

    `title` heads the section, `labels` gives names to show for columns, and a `number` such as "B-2" numbers its tables
    B-2a, B-2b and so on. `loadings` adds the shown models' standardised loadings, omega and fit indices.
    """
    main = _comparison_tables_of(samples)
    coefficients = [coefficient_table(part, subject, labels) for subject, part in by_scale(samples).items()]
    coefficients = [replace(table, detail=len(table.rows) > MOST_MAIN_ROWS) for table in coefficients]
    before, after = _model_tables(samples, labels), _test_tables(samples, labels)
    shown = {name: sample.fit for name, sample in samples.items() if loadings and sample.fit.converged}
    if measured := {name: FitQuality.of(fit) for name, fit in shown.items()}:
        after += [
            replace(table, name=f"dif-{table.name}", title=of_model(str(table.title), samples) + " (DIF models)")
            for table in (indices_table(measured, "Sample"), loadings_table(shown, {}, labels))
        ]
    others, figures = [*before, *coefficients, *after], dif_figures(samples, labels)
    if title != _TITLE:  # a study may have several such sections
        main, others, figures = _from(title, main), _from(title, others), _from(title, figures)
    tables = lettered(main, others, number)
    criteria = tables[len(main) - 1].name if main else ""
    has_pairs = any(len(comparison.tests) > 1 for comparison in _comparisons(samples).values())
    tests = tables[len(main) if has_pairs else 0].name
    findings: list[Finding] = []
    for table, (scale, part) in zip(tables[len(main) + len(before) :], by_scale(samples).items(), strict=False):
        findings += model_findings(part, scale, criteria, tests, table.name, labels)
    profiled = [sample.fit for sample in samples.values() if sample.variances]
    methods = [*dif_methods(samples, "" if title == _TITLE else title, labels), *variance_methods(profiled)]
    methods += loadings_methods(measured) if measured else []
    notes = gathered(_notes(samples), _names_in_notes(samples, labels))
    results = {name: _results(sample, measured.get(name)) for name, sample in samples.items()}
    return Section(title, tables, figures, notes, methods, results, findings, key=title)


def _from(section: str, exhibits: list[Exhibit]) -> list[Exhibit]:
    return [
        replace(exhibit, name=f"{section} {exhibit.name}", title=exhibit.title + f" ({section})")
        for exhibit in exhibits
    ]


def _comparisons(samples: Mapping[str, Sample]) -> dict[str, dif.Comparison]:
    return {name: sample.comparison for name, sample in samples.items() if sample.comparison}


def _comparison_tables_of(samples: Mapping[str, Sample]) -> list[Table]:
    """The main tables, of which the last gives the information criteria."""
    tables = summary_table(samples)
    if comparisons := _comparisons(samples):
        tables.append(criteria_table(comparisons, {name: samples[name].models for name in comparisons}))
    return tables


def _model_tables(samples: Mapping[str, Sample], labels: Labels) -> list[Table]:
    """Every test between the models, and the terms of each."""
    tables, comparisons = [], _comparisons(samples)
    if any(len(comparison.tests) > 1 for comparison in comparisons.values()):
        tables.append(pairs_table(comparisons))
    if any(len(sample.models) > 1 or any(sample.fit.constraints.values()) for sample in samples.values()):
        tables.append(terms_table(samples, labels))
    return [replace(table, detail=True) for table in tables]


def _test_tables(samples: Mapping[str, Sample], labels: Labels) -> list[Table]:
    """What has been asked of the shown model, beyond its coefficients."""
    tables, variances = [], {name: sample.variances for name, sample in samples.items() if sample.variances}
    if wald := {name: sample.wald for name, sample in samples.items() if sample.wald}:
        note = "Each tests that a set of coefficients are all zero."
        tables.append(table_of_tests("wald-tests", of_model("Wald tests", samples), wald, [note]))
    if variances:
        tables.append(variance_table(samples, {name: checks.intervals for name, checks in variances.items()}, labels))
    tests = {name: checks.tests for name, checks in variances.items()}
    if any(tests.values()):
        note = "Likelihood-ratio tests against the same model with the variances restricted."
        if any(is_penalised(sample.fit) for sample in samples.values()):
            note = "In a penalised model, equal variances have a Wald test. Any other test is a likelihood ratio."
        tables.append(table_of_tests("variance-tests", of_model("Tests on the variances", samples), tests, [note]))
    assumptions = [replace(table, detail=True) for table in assumption_tables(samples, labels)]
    return [*tables, *cluster_tables(samples, labels), *assumptions]


def _results(sample: Sample, measured: FitQuality | None) -> object:
    comparison, variances = sample.comparison, sample.variances
    results = {
        "models": {
            name: {key: getattr(fit, key) for key in _OF_A_FIT} | {"cluster_effects": shown_effects(fit)}
            for name, fit in sample.models.items()
        },
        "shown": sample.model,
        "comparison": comparison and {key: getattr(comparison, key) for key in _OF_A_COMPARISON},
        "wald": sample.wald or None,
        "variance_intervals": variances and variances.intervals,
        "variance_tests": (variances and variances.tests) or None,
        "loadings_and_fit": measured and measured.results,
    }
    return {key: value for key, value in results.items() if value is not None}


def _names_in_notes(samples: Mapping[str, Sample], labels: Labels) -> Labels:
    """Notes also name the variances, and the coefficients that have no finite estimate."""
    names: dict[Any, str] = {}
    for fit in (fit for sample in samples.values() for fit in sample.models.values() if fit.notes):
        names |= {name: f"“{group_label(name, labels)}”" for name in fit.variances.index}
        status = fit.coefficients["status"].items()
        names |= {
            n: coefficient.name(labels)
            for (n, s), coefficient in zip(status, coefficients_of(fit), strict=True)
            if s != "estimated"
        }
    return {**names, **(labels or {})}


def _notes(samples: Mapping[str, Sample]) -> Iterator[tuple[str, str, Collection[str]]]:
    """A note that all of a sample's models have is the sample's."""
    for name, sample in samples.items():
        shared = [note for note in sample.fit.notes if all(note in fit.notes for fit in sample.models.values())]
        yield name, "", [*shared, hidden_clusters(sample.fit)]
        for model, fit in sample.models.items():
            yield name, model, [note for note in fit.notes if note not in shared]
        if sample.comparison:
            yield name, "", sample.comparison.notes


@register_tables
def _fit_tables(
    result: dif.Fit, *, labels: Labels = None, variance_tests: bool = False, loadings: bool = False
) -> list[Table]:
    sample = Sample({"": result}, variances=variance_checks(result) if variance_tests else None)
    return list(dif_section({"": sample}, labels=labels, loadings=loadings).tables)


@register_tables
def _comparison_tables(result: dif.Comparison, *, labels: Labels = None) -> list[Table]:
    """It names no item or column, but takes `labels` like every other result."""
    return [criteria_table({"": result}, {}), *([pairs_table({"": result})] if len(result.tests) else [])]


@register_figures
def _figures(result: dif.Fit, *, labels: Labels = None) -> list[Figure]:
    return dif_figures({"": Sample({"": result})}, labels)
