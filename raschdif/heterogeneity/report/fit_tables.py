"""The tables of BART's fits, and of the permutation check."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from raschdif.document import Cell, Column, Row, Table, Text, italic
from raschdif.exhibits import register_tables
from raschdif.exhibits.kit.cells import Footnotes, chi_square_cells, chi_square_columns, in_panels
from raschdif.exhibits.kit.wording import Labels, N, about, label
from raschdif.heterogeneity.effects import WALD_NOTE, Effects
from raschdif.heterogeneity.permutation import Permutations
from raschdif.heterogeneity.report import privacy, wording
from raschdif.heterogeneity.report.average_tables import lost_outcome_tables
from raschdif.heterogeneity.report.wording import Fits, effect_cells
from raschdif.heterogeneity.split.results import SplitSample

_MOST_POINTS = 15
"""Of a numeric covariate, in a table. The plots and the results hold all of them."""
_DIAGNOSTICS = [Column("ESS", 0), Column(italic("R") + "-hat", 2)]
_POSTERIOR = ["mean", "sd", "lower", "upper"]


@register_tables
def effect_tables(result: Effects, *, labels: Labels = None) -> list[Table]:
    return [*fitted_tables(result, labels), *lost_outcome_tables(result.attrition, labels)]


def fitted_tables(result: Effects | SplitSample, labels: Labels) -> list[Table]:
    fits = wording.fits_of(result)
    return [_averages(result, labels), *_wald_tables(fits, labels), *_curve_tables(fits, labels)]


def _digits(effects: Effects) -> int:
    return wording.effect_digits(effects.trial, effects.average["sd"])


def _averages(result: Effects | SplitSample, labels: Labels) -> Table:
    trial, fits = result.trial, wording.fits_of(result)
    whole: list[Row] = []
    if isinstance(result, SplitSample):
        whole.append([f"Average of {len(trial.y):,} persons", *effect_cells(result.average), None, None])
    if trial.assignment.chances_vary:
        whole.append([f"Average of the {trial.treated.sum():,} treated", *effect_cells(result.on_treated), None, None])
    panels = {"Whole sample, by regression": whole}
    shown = [*_POSTERIOR, "ess", "r_hat"]
    for half, effects in fits.items():
        for scale, heading in wording.scales(effects).items():
            found = effects.on(scale)
            panel = f"{half}, {heading.lower()}" if half and heading else half or heading
            if whole and not panel:
                panel = "BART"
            panels[panel] = [[f"Average of {effects.n_persons:,} persons", *found.average[shown]]]
            for percentile, name in ((0, "Lowest"), (50, "Median"), (100, "Highest")):
                panels[panel].append([f"{name} individual effect", *found.spread[shown].loc[percentile]])
    columns = [Column(""), *wording.effect_columns(_digits(wording.first(fits)), error="SD"), *_DIAGNOSTICS]
    notes = [wording.contrast(trial, labels), "Posterior means, from BART. ESS = effective sample size."]
    notes.append(
        "BART's average effect is set to that of a regression which follows the design, and for which SD is the "
        f"standard error. {wording.design(trial, labels)}"
    )
    return Table("treatment-effects", "Average and individual treatment effects", columns, in_panels(panels), notes)


def _wald_tables(fits: Fits, labels: Labels) -> list[Table]:
    footnotes = Footnotes()
    panels: dict[str, list[Row]] = {}
    for scale, heading in wording.scales(wording.first(fits)).items():
        tests: list[dict[Any, Any]] = [
            {(name,): test for name, test in found.wald.to_dict("index").items()} | found.surface_wald.to_dict("index")
            for found in (effects.on(scale) for effects in fits.values())
        ]
        panels[heading] = []
        for names in dict.fromkeys(names for half in tests for names in half):
            cells: list[Cell] = [" × ".join(label(name, labels) for name in names)]
            for half in tests:
                cells += chi_square_cells(*_test_fields(half[names]), footnotes) if names in half else [None] * 3
            panels[heading].append(cells)
    columns = [Column("Covariate"), *(column for half in fits for column in chi_square_columns(half))]
    hypotheses = "For a covariate, the hypothesis is a flat curve."
    if len(wording.first(fits).surfaces):
        hypotheses += " For a pair, it is no three-way interaction with the treatment."
    title = "Wald statistics for the effect curves (descriptive)"
    notes = [hypotheses, WALD_NOTE, *footnotes.notes]
    return [Table("wald-statistics", title, columns, in_panels(panels), notes, detail=True)]


def _test_fields(test: Mapping[Any, Any]) -> tuple[float, float, float, str]:
    return test["statistic"], test["df"], test["p_value"], test["note"]


def _curve_tables(fits: Fits, labels: Labels) -> list[Table]:
    tables = []
    for (half, effects), suffix in zip(fits.items(), ["-explore", "-confirm"] if len(fits) > 1 else [""], strict=True):
        panels: dict[str, list[Row]] = {}
        curves = privacy.shown_curves(effects)
        for coding in effects.posterior.problem.codings:
            curve = curves[curves["covariate"] == coding.name]
            shown = (curve if coding.categorical else _thinned(curve))[
                ["label", "n", *_POSTERIOR, "band_lower", "band_upper"]
            ]
            name = label(coding.name, labels)
            panels[f"{name} ({coding.name})" if name in panels else name] = list(shown.itertuples(index=False))
        digits = _digits(effects)
        columns = [
            Column("Value"),
            Column(N, kind="count"),
            *wording.effect_columns(digits, error="SD"),
            *wording.interval_columns(digits, "95% band"),
        ]
        notes: list[Text] = [
            "The average effect with the covariate set to each value and the others as observed. Intervals are "
            f"pointwise and bands simultaneous. A curve of more than {_MOST_POINTS} numbers is shown in part.",
            N + " counts the persons at, or nearest to, that point of the whole curve.",
        ]
        if len(curves) < len(effects.curves):
            notes.append(privacy.rare_points_note())
        title = about("Treatment effects by covariate", half.lower())
        tables.append(Table(f"effects-by-covariate{suffix}", title, columns, in_panels(panels), notes, detail=True))
    return tables


def _thinned(curve: pd.DataFrame) -> pd.DataFrame:
    if len(curve) <= _MOST_POINTS:
        return curve
    return curve.iloc[np.rint(np.linspace(0, len(curve) - 1, 10)).astype(int)]


@register_tables
def permutation_tables(result: Permutations, *, labels: Labels = None) -> list[Table]:
    binary = len(result.summary) > 1
    digits = 3 if binary else wording.digits_for(result.summary["mean_sd"].iloc[0])
    shuffles = f"Shuffled covariates ({result.replications:,})"
    columns = [
        Column("Scale"),
        Column("Observed", digits),
        Column("Mean", digits, spanner=shuffles),
        Column("Largest", digits, spanner=shuffles),
        Column("As large as observed", kind="count", spanner=shuffles),
    ]
    names = list(wording.SCALES.values()) if binary else ["Outcome"]
    rows = [[name, *row] for name, row in zip(names, result.summary.itertuples(index=False), strict=True)]
    title = "Standard deviation of the individual effects, with real and shuffled covariates"
    return [Table("permutation-check", title, columns, rows, result.notes, detail=True)]
