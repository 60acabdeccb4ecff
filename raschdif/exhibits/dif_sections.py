"""What DIF models contribute to an appendix."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import pandas as pd

import dif
from rasch.results import TestResult
from raschdif.exhibits.cells import lettered, table_of_tests
from raschdif.exhibits.coefficient_tables import cluster_tables, coefficient_table, of_model, variance_table
from raschdif.exhibits.comparison_tables import criteria_table, pairs_table, summary_table, terms_table
from raschdif.exhibits.dif_plots import dif_figures
from raschdif.exhibits.registry import register_figures, register_tables
from raschdif.exhibits.samples import METHOD_NAMES, Sample, stated
from raschdif.exhibits.wording import MODEL_NAMES, Labels, P, gathered, in_words, is_named, label, model_label
from raschdif.section import Exhibit, Figure, Section
from raschdif.table import Table, Text, italic, joined

_TITLE = "DIF models"
_OF_A_FIT = (
    *("coefficients", "variances", "deviance", "n_parameters", "effective_parameters", "aic", "bic"),
    *("n_persons", "n_answers", "n_dropped", "items", "anchors", "trait", "dif", "model", "method"),
    *("weighted", "cluster", "icc", "cluster_effects", "converged", "nodes"),
)
_OF_A_COMPARISON = ("models", "tests", "preferred", "base", "bic", "bic_n", "bootstrap")


def dif_section(
    samples: Mapping[str, Sample],
    *,
    title: str = _TITLE,
    labels: Labels = None,
    number: str = "",
    variance_tests: bool = False,
) -> Section:
    """The comparison of the models in each named sample, and the coefficients and variances of the one shown."""
    profiled = {name: own.fit for name, own in samples.items() if variance_tests and own.fit.method != "pql"}
    intervals = {name: dif.variance_intervals(fit) for name, fit in profiled.items()}
    tests = {name: _variance_tests(fit) for name, fit in profiled.items()}
    main, others = _tables(samples, intervals, tests, labels)
    figures = dif_figures(samples, labels)
    if title != _TITLE:  # a study may have several such sections
        main, others, figures = _from(title, main), _from(title, others), _from(title, figures)
    results = {name: _results(sample, intervals.get(name), tests.get(name)) for name, sample in samples.items()}
    methods = list(_methods(samples, labels, bool(profiled)))
    return Section(title, lettered(main, others, number), figures, gathered(_notes(samples)), methods, results)


def _from(section: str, exhibits: list[Exhibit]) -> list[Exhibit]:
    return [replace(own, name=f"{section} {own.name}", title=own.title + f" ({section})") for own in exhibits]


def _variance_tests(fit: dif.Fit) -> dict[str, TestResult]:
    tests = [dif.equal_variances_test(fit)] if len(fit.variances) > 1 + bool(fit.cluster) else []
    tests += [dif.cluster_test(fit)] if fit.cluster else []
    return {test.name: test for test in tests}


def _tables(
    samples: Mapping[str, Sample],
    intervals: Mapping[str, pd.DataFrame],
    tests: Mapping[str, Mapping[str, TestResult]],
    labels: Labels,
) -> tuple[list[Table], list[Table]]:
    """The main tables, which compare the models, and the others."""
    comparisons = {name: sample.comparison for name, sample in samples.items() if sample.comparison}
    main, others = summary_table(samples), []
    if comparisons:
        main.append(criteria_table(comparisons, {name: samples[name].models for name in comparisons}))
    if any(len(comparison.tests) > 1 for comparison in comparisons.values()):
        others.append(pairs_table(comparisons))
    if any(len(sample.models) > 1 or stated(sample.fit).constraints for sample in samples.values()):
        others.append(terms_table(samples, labels))
    others.append(coefficient_table(samples, labels))
    if wald := {name: sample.wald for name, sample in samples.items() if sample.wald}:
        note = "Each tests that a set of coefficients are all zero."
        others.append(table_of_tests("wald-tests", of_model("Wald tests", samples), wald, [note]))
    if intervals:
        others.append(variance_table(samples, intervals, labels))
    if any(tests.values()):
        note = "Likelihood-ratio tests against the same model with the variances restricted."
        others.append(table_of_tests("variance-tests", of_model("Tests on the variances", samples), tests, [note]))
    return main, [*others, *cluster_tables(samples, labels)]


def _results(sample: Sample, intervals: pd.DataFrame | None, tests: Mapping[str, TestResult] | None) -> object:
    comparison = sample.comparison
    results = {
        "models": {name: {key: getattr(fit, key) for key in _OF_A_FIT} for name, fit in sample.models.items()},
        "shown": sample.model,
        "comparison": comparison and {key: getattr(comparison, key) for key in _OF_A_COMPARISON},
        "wald": sample.wald or None,
        "variance_intervals": intervals,
        "variance_tests": tests or None,
    }
    return {key: value for key, value in results.items() if value is not None}


def _notes(samples: Mapping[str, Sample]) -> Iterator[tuple[str, str, Collection[str]]]:
    """A note that all of a sample's models have is the sample's."""
    for name, sample in samples.items():
        shared = [note for note in sample.fit.notes if all(note in fit.notes for fit in sample.models.values())]
        yield name, "", shared
        for model, fit in sample.models.items():
            yield name, model, [note for note in fit.notes if note not in shared]
        if sample.comparison:
            yield name, "", sample.comparison.notes


def _methods(samples: Mapping[str, Sample], labels: Labels, profiled: bool) -> Iterator[Text]:
    fits = [fit for sample in samples.values() for fit in sample.models.values()]
    forms = in_words(MODEL_NAMES[fit.model] for fit in fits)
    yield (
        f"Differential item functioning (DIF) was modelled by mixed-effects logistic regression of the {forms} form, "
        "with answers nested in persons and a normally distributed trait."
    )
    sizes = (f"{own.fit.n_persons:,} persons" + f" in “{name}”" * bool(name) for name, own in samples.items())
    yield f"We analysed {in_words(sizes)}."
    for kind, sentence in (("trait", "The trait's mean depended on {}."), ("dif", "DIF terms were formed from {}.")):
        terms = (
            stated(fit).terms[term]
            for fit in fits
            for term in fit.coefficients.term[fit.coefficients.kind == kind].unique()
        )
        if columns := in_words(label(factor.column, labels) for term in terms for factor in term):
            yield sentence.format(columns)
    free = {item for fit in fits for item in fit.dif}
    if anchors := in_words(label(item, labels) for fit in fits for item in fit.anchors if free and item not in free):
        yield f"{'Every' if len(fits) > 1 else 'The'} model was anchored on {anchors}."
    yield from _on_estimation(samples, labels)
    yield from _on_comparison([sample.comparison for sample in samples.values() if sample.comparison])
    if profiled:
        yield "Variances have profile-likelihood intervals and likelihood-ratio tests" + (
            "; that of a cluster variance uses the chi-square mixture of a boundary."
            if any(f.cluster for f in fits)
            else "."
        )


def _on_estimation(samples: Mapping[str, Sample], labels: Labels) -> Iterator[Text]:
    """A sentence for each way of fitting, which names its models."""
    ways: dict[str, dict[str, None]] = {}
    for sample in samples.values():
        for model, fit in sample.models.items():
            separate = len(fit.variances) > 1 + bool(fit.cluster)
            variances = "a trait variance for each group" if separate else "one trait variance"
            clusters = f" and a random effect of {label(fit.cluster, labels)} on the trait" * bool(fit.cluster)
            ways.setdefault(f"{METHOD_NAMES[fit.method]}, with {variances}{clusters}", {})[model] = None
    for way, models in ways.items():
        *first, last = (model_label(model) if is_named(model) else "the model" for model in models)
        yield "We fitted " + joined(first, ", ") + " and " * bool(first) + last + f" by {way}."
    if any(sample.fit.weighted for sample in samples.values()):
        yield "The likelihood was weighted, with sandwich standard errors that follow the sampling design."


def _on_comparison(comparisons: Collection[dif.Comparison]) -> Iterator[Text]:
    for comparison in comparisons:
        if len(comparison.tests):
            tests, criteria = ("Rao–Scott-corrected ", "design-based ") if comparison.weighted else ("", "")
            opening = f"Nested models were compared by {tests}likelihood-ratio tests, and all by {criteria}AIC and BIC"
            yield f"{opening}, with the number of {comparison.bic} as BIC's " + italic("n") + "."
        if comparison.bootstrap:
            yield "Parametric-bootstrap " + P + f"-values rest on {comparison.bootstrap:,} replications."


@register_tables
def _fit_tables(result: dif.Fit, *, labels: Labels = None, variance_tests: bool = False) -> list[Table]:
    return list(dif_section({"": Sample({"": result})}, labels=labels, variance_tests=variance_tests).tables)


@register_tables
def _comparison_tables(result: dif.Comparison) -> list[Table]:
    return [criteria_table({"": result}, {}), *([pairs_table({"": result})] if len(result.tests) else [])]


@register_figures
def _figures(result: dif.Fit, *, labels: Labels = None) -> list[Figure]:
    return dif_figures({"": Sample({"": result})}, labels)
