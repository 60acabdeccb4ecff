"""The tables that need no trees: differences in means, subgroups and arms."""

import math
from typing import Any

from rasch.common.errors import counted
from rasch.common.significance import TestResult
from raschdif.document import Column, Panel, Row, Table, Text
from raschdif.exhibits import register_tables, tables
from raschdif.exhibits.kit.cells import beside
from raschdif.exhibits.kit.notes import for_table
from raschdif.exhibits.kit.wording import Labels, N, P, decimal, in_words, label, named, p_is
from raschdif.heterogeneity.arms import Arms
from raschdif.heterogeneity.groups import SubgroupEffects
from raschdif.heterogeneity.means import Differences
from raschdif.heterogeneity.overall import Averages
from raschdif.heterogeneity.report import privacy, wording
from raschdif.heterogeneity.report.average_tables import effects_table
from raschdif.heterogeneity.report.wording import HOLM_COLUMN, P_COLUMN, effect_cells
from raschdif.privacy import is_small, too_few

_MOST_CONTRASTS = 28
"""Those of eight groups."""


@register_tables
def difference_tables(result: Differences, *, labels: Labels = None) -> list[Table]:
    """The paper's Table 1."""
    trial, shown = result.trial, privacy.shown_differences(result.table)
    arms = wording.arm_names(trial, labels)
    digits = wording.effect_digits(trial, result.table["se"].iloc[-1])
    columns = [
        Column(label(result.by or "", labels)),
        *(Column(arm, kind="count", spanner="Sample size") for arm in arms),
        *(Column(arm, digits, spanner="Proportion" if trial.binary else "Mean") for arm in arms),
        *wording.effect_columns(digits, "Difference"),
    ]
    rows = [
        [name, *sizes_and_means, difference, beside(difference, se), beside(se, lower), beside(se, upper)]
        for name, *sizes_and_means, difference, se, lower, upper in shown.itertuples()
    ]
    notes = [wording.contrast(trial, labels), wording.design(trial, labels), *for_table(result.notes, labels)]
    if trial.covariates and not trial.columns.states_chances:
        names = in_words(label(covariate.name, labels) for covariate in trial.covariates)
        notes.append(f"The total is adjusted for {names}, in case the chance of treatment followed them.")
    if n_hidden := len(result.table) - len(shown):
        notes.append(f"In the total but not shown: {counted(n_hidden, 'group')} of {too_few()}.")
    if is_small(shown[["n_control", "n_treated"]]).any():
        notes.append(f"No means are given where an arm has {too_few()}.")
    title = f"{label(result.outcome, labels)} by arm"
    if result.by:
        title += f" and {label(result.by, labels)}"
    return [Table("differences-in-means", title, columns, rows, notes)]


@register_tables
def subgroup_tables(result: SubgroupEffects, *, labels: Labels = None) -> list[Table]:
    trial, moderator = result.trial, label(result.by, labels)
    digits = wording.effect_digits(trial, result.average["se"])
    rows: list[Row | Panel] = [Panel("Effect in each group")]
    for group, found in result.effects.iterrows():
        rows.append([str(group), int(found["n"]), *effect_cells(found, "p_value"), None])
    notes: list[Text] = [wording.contrast(trial, labels), _test_sentence(result.test)]
    if len(result.contrasts) > _MOST_CONTRASTS:
        notes.append(f"The {len(result.contrasts):,} differences between pairs of groups are in the results only.")
    elif len(result.contrasts):
        rows.append(Panel("Differences between the effects"))
        for (group, other), (_, found) in zip(result.contrasts.index, result.contrasts.iterrows(), strict=True):
            rows.append([f"{group} against {other}", None, *effect_cells(found, "p_value", "p_holm")])
    if result.trend is not None and not math.isnan(result.trend["se"]):
        places = wording.digits_for(result.trend["se"])
        estimate, lower, upper = (decimal(result.trend[k], places) for k in ("estimate", "lower", "upper"))
        notes.append(f"Each unit of {moderator} changes the effect by {estimate} (95% interval {lower} to {upper}).")
    notes += [wording.design(trial, labels), *for_table(result.notes, labels)]
    columns = [Column(moderator), Column(N, kind="count"), *wording.effect_columns(digits), P_COLUMN, HOLM_COLUMN]
    title = f"Treatment effects by {moderator}, in the whole sample"
    return [Table(named("subgroup-effects", result.by), title, columns, rows, notes)]


def _test_sentence(test: TestResult) -> Text:
    if math.isnan(test.p_value):
        return test.note
    statistic = f"t({test.df:.0f})" if test.reference == "t" else test.reference
    hypothesis = test.name[0].lower() + test.name[1:]
    numbers = f"{statistic} = {decimal(test.statistic, 2)}, "
    return f"Test that {hypothesis}: {numbers}" + P + p_is(test.p_value).removeprefix("p") + "."


@register_tables(Arms)
def tables_by_arm(result: Arms[Any], *, labels: Labels = None) -> list[Table]:
    each = [wording.owned_by(one, [arm], labels) for arm, part in result.items() for one in tables(part, labels=labels)]
    return [effects_table(Averages.of([part.trial for part in result.values()]), labels), *each]
