"""Tables that compare DIF models: the protest appendix's Table B-2, and every test."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import dif
from dif.inference.comparison import CLUSTERED_BOOTSTRAP, CLUSTERED_CRITERIA
from raschdif.document import Cell, Column, Row, Table, Text, italic
from raschdif.exhibits.dif.samples import Sample, is_corrected, method_name
from raschdif.exhibits.kit.cells import RAO_SCOTT, Footnotes, chi_square_cells, chi_square_columns, in_panels
from raschdif.exhibits.kit.wording import CHI_SQUARE, P, in_words, model_label

_DESIGN_BASED = "AIC and BIC are design-based: they charge for each parameter at the model's mean design effect."


def _pair(test: Mapping[Any, Any]) -> Text:
    return model_label(test["model"]) + " vs. " + model_label(test["against"])


def _test_columns(comparisons: Collection[dif.Comparison], spanner: Text = "") -> list[Column]:
    columns = chi_square_columns(spanner)
    if any(comparison.bootstrap for comparison in comparisons):
        columns.append(Column("Bootstrap " + P, kind="p", spanner=spanner))
    return columns


def _test_cells(test: Mapping[Any, Any], width: int, footnotes: Footnotes) -> list[Cell]:
    cells = chi_square_cells(test["chi_square"], test["df"], test["p_value"], test["note"], footnotes)
    return [*cells, test.get("bootstrap_p") if cells[2] is not None else None][:width]


def _test_notes(comparisons: Collection[dif.Comparison]) -> list[Text]:
    replications = in_words(f"{comparison.bootstrap:,}" for comparison in comparisons if comparison.bootstrap)
    corrected = any(map(is_corrected, comparisons))
    return [
        CHI_SQUARE + f" {'comes from' if corrected else 'is'} the difference in deviance between two nested models.",
        RAO_SCOTT if corrected else "",
        "The bootstrap " + P + f" is simulated, from {replications} surveys drawn from the smaller model."
        if replications
        else "",
        CLUSTERED_BOOTSTRAP if any(CLUSTERED_BOOTSTRAP in comparison.notes for comparison in comparisons) else "",
    ]


def _criteria_notes(comparisons: Collection[dif.Comparison]) -> list[Text]:
    sizes = (
        "; ".join(f"{comparison.bic_n:,}" for comparison in comparisons if comparison.bic == unit)
        for unit in ("answers", "persons")
    )
    counted = in_words(f"{unit} ({n})" for unit, n in zip(("answers", "persons"), sizes, strict=True) if n)
    weighted = any(comparison.weighted for comparison in comparisons)
    note = "BIC takes " + italic("n") + f" as the number of {counted}." + (f" {_DESIGN_BASED}" if weighted else "")
    return [note, CLUSTERED_CRITERIA] if any(comparison.cluster_robust for comparison in comparisons) else [note]


def _fitted_by(fits: Iterable[dif.Fit]) -> str:
    methods = in_words(method_name(fit) for fit in fits)
    return f"Fitted by {methods}." if methods else ""


def summary_table(samples: Mapping[str, Sample]) -> list[Table]:
    """For each sample, the shown model against the base, and the model that each criterion prefers."""
    compared = {
        name: comparison
        for name, sample in samples.items()
        if (comparison := sample.comparison) and len(comparison.tests)
    }
    if not compared:
        return []
    tests = {}
    for name, comparison in compared.items():
        every = comparison.tests.to_dict("records")
        tests[name] = next((test for test in every if test["model"] == samples[name].model), every[0])
    pairs = list(dict.fromkeys(map(_pair, tests.values())))
    footnotes, columns = Footnotes(), _test_columns(compared.values(), pairs[0] if len(pairs) == 1 else "")
    rows = [
        [
            name or "All",
            *([_pair(tests[name])] if len(pairs) > 1 else []),
            *_test_cells(tests[name], len(columns), footnotes),
            *(model_label(comparison.preferred[criterion]) for criterion in ("AIC", "BIC")),
        ]
        for name, comparison in compared.items()
    ]
    preferred = [Column(criterion, spanner="Preferred by") for criterion in ("AIC", "BIC")]
    leading = [Column("Sample"), Column("Models")] if len(pairs) > 1 else [Column("Sample")]
    columns = [*leading, *columns, *preferred]
    method = _fitted_by(fit for name in compared for fit in samples[name].models.values())
    notes = [method, *_test_notes(compared.values()), *_criteria_notes(compared.values()), *footnotes.notes]
    return [Table("comparison", "Model comparison: summary", columns, rows, notes)]


def criteria_table(comparisons: Mapping[str, dif.Comparison], fits: Mapping[str, Mapping[str, dif.Fit]]) -> Table:
    """Deviance, parameters, AIC and BIC. `fits` holds the models behind each comparison, where they are at hand."""
    footnotes, weighted = Footnotes(), any(comparison.weighted for comparison in comparisons.values())
    effective = weighted or any(comparison.cluster_robust for comparison in comparisons.values())
    shown = ["deviance", "n_parameters", *(["effective_parameters"] if effective else []), "aic", "bic"]
    rows: dict[str, list[Row]] = {}
    for name, comparison in comparisons.items():
        failed = [model for model, fit in fits.get(name, {}).items() if not fit.converged]
        rows[name] = [
            [footnotes.on(model_label(model), "Did not converge: do not use." if model in failed else ""), *values]
            for model, *values in comparison.models[shown].itertuples()
        ]
    columns = [Column("Model"), Column("Deviance", 2), Column("Parameters", kind="count")]
    if effective:
        columns.append(Column("Effective parameters", 1))
    columns += [Column("AIC", 2), Column("BIC", 2)]
    penalised = any(comparison.penalised for comparison in comparisons.values())
    penalty = ", plus the penalty on the parameters that are shrunk" if penalised else ""
    likelihood = "pseudo-log-likelihood" if weighted else "log-likelihood"
    notes = [
        _fitted_by(fit for models in fits.values() for fit in models.values()),
        f"The deviance is −2 times the {likelihood}{penalty}. Parameters include variances.",
        *_criteria_notes(comparisons.values()),
        *footnotes.notes,
    ]
    return Table("criteria", "Model comparison: deviance and information criteria", columns, in_panels(rows), notes)


def pairs_table(comparisons: Mapping[str, dif.Comparison]) -> Table:
    footnotes, columns = Footnotes(), _test_columns(comparisons.values())
    rows = {
        name: [
            [_pair(test), *_test_cells(test, len(columns), footnotes)] for test in comparison.tests.to_dict("records")
        ]
        for name, comparison in comparisons.items()
    }
    notes = [*_test_notes(comparisons.values()), *footnotes.notes]
    return Table(
        "likelihood-ratio-tests", "Likelihood-ratio tests", [Column("Models"), *columns], in_panels(rows), notes
    )
