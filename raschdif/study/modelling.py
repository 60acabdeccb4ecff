"""`[dif]`: the mixed-logit models of a study, their comparison, and what follows from the one that is shown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dif
from dif.formula import parse, write
from raschdif import exhibits
from raschdif.study.analysis_keys import Model, Report
from raschdif.study.base import Context
from raschdif.study.findings import Findings
from raschdif.study.preparing import Prepared
from raschdif.study.selecting import Selection, blamed_on


def analyse(prepared: Prepared, samples: Mapping[str, Selection], context: Context, found: Findings) -> None:
    keys = prepared.study.dif
    assert keys is not None
    # A model without DIF must still let the groups differ in the trait, or the gap would be counted as DIF.
    columns = list(prepared.data.columns)
    formulas = dict.fromkeys(text for model in keys.all_models() for text in model.dif_formulas())
    trait = write((term for text in formulas for term in parse(text, columns)), columns)
    for report, models in keys.reports():
        fitted, notes = {}, []
        for name, sample in samples.items():
            calls, twins = _distinct({key: _keywords(model, trait, sample, prepared) for key, model in models.items()})
            notes += [
                f"{name}: {twin} is the same model as {first}, so it is left out." for twin, first in twins.items()
            ]
            with blamed_on(f"{report.title}, {name}"):
                fitted[name] = _fit_and_compare(calls, twins, sample, report, context)
        section = exhibits.dif_section(
            fitted,
            title=report.title,
            labels=context.labels,
            number=report.number,
            variance_tests=report.variance_tests,
        )
        found.sections.append(replace(section, notes=[*section.notes, *notes]))
        shown = {name: one.models[str(one.shown)] for name, one in fitted.items()}
        with blamed_on(report.title):
            _follow_up(shown, report, context, found)
        for name, fit in shown.items() if report.persons else ():
            found.add_persons(f"{report.title} {name}", dif.posterior_means(fit), samples[name], prepared.study.data.id)


def _keywords(model: Model, trait: str, sample: Selection, prepared: Prepared) -> dict[str, Any]:
    """The call of `dif.fit` for a model in a sample. What it says of another scale's items is passed over."""
    absent = {item for scale in prepared.items.values() for item in scale} - set(sample.items)

    def present(names: list[str]) -> list[str]:
        return [name for name in names if name not in absent and name.split(":")[0].split("[")[0] not in absent]

    if isinstance(model.dif, str):
        terms = {item: model.dif for item in sample.items if item not in model.anchors}
    else:
        terms = {item: model.dif[item] for item in present(list(model.dif or ()))}
    constraints = {}
    if model.constraints:
        equal = [tied for names in model.constraints.equal if len(tied := present(names)) > 1 or tied == names]
        constraints = {"zero": present(model.constraints.zero), "equal": equal}
    return {
        "trait": trait if model.trait is None else model.trait,
        "dif": terms,
        "anchors": [item for item in sample.items if item not in terms or item in model.anchors],
        "constraints": {kind: names for kind, names in constraints.items() if names},
        "variance_by": "auto" if model.variance_by == "auto" else model.variance_columns() or None,
        "reference": {name: level for name, level in prepared.references.items() if name in prepared.covariates["dif"]},
        **{key: getattr(model, key) for key in ("method", "dif_steps", "cluster", "cluster_weights")},
        **sample.options,
    }


def _distinct(calls: Mapping[str, dict[str, Any]]) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """The calls that differ, and for each of the others the first that it repeats."""
    first = {name: next(other for other in calls if calls[other] == call) for name, call in calls.items()}
    return {name: calls[name] for name in first.values()}, {name: one for name, one in first.items() if name != one}


def _fit_and_compare(
    calls: Mapping[str, dict[str, Any]], twins: Mapping[str, str], sample: Selection, report: Report, context: Context
) -> "exhibits.Sample":
    fits = {}
    progress = context.progress(report.title)
    for name, keywords in calls.items():
        if progress:
            progress(len(fits), len(calls))
        with blamed_on(name):
            fits[name] = dif.fit(sample.data, sample.items, **keywords)
    if progress:
        progress(len(fits), len(calls))
    shown = twins.get(report.show, report.show) if report.show else None
    if len(fits) == 1 or all(fit.method == "pql" for fit in fits.values()):
        return exhibits.Sample(fits, None, shown or next(iter(fits)))
    base = twins.get(report.base, report.base) if report.base else None
    pairs = dict.fromkeys((twins.get(one, one), twins.get(other, other)) for one, other in report.pairs)
    comparison = dif.compare(
        fits,
        base=base,
        pairs=[pair for pair in pairs if pair[0] != pair[1]],
        bic=report.bic,
        bootstrap=report.bootstrap,
        seed=context.seed,
        workers=context.workers,
        progress=context.progress(f"{report.title}, bootstrap"),
    )
    return exhibits.Sample(fits, comparison, shown or comparison.preferred["BIC"])


def _follow_up(shown: Mapping[str, dif.Fit], report: Report, context: Context, found: Findings) -> None:
    impacts = {name: dif.impact(fit) for name, fit in shown.items() if report.impact}
    sensitivities = {name: dif.anchor_sensitivity(fit) for name, fit in shown.items() if report.anchor_sensitivity}
    if impacts or sensitivities:
        found.sections.append(exhibits.impact_section(impacts, sensitivities, labels=context.labels))
