"""The tables of the average effects, and of what they rest on: balance, lost outcomes and a scale's items."""

import pandas as pd

import dif
from rasch.common.errors import counted
from raschdif.document import Column, Row, Table
from raschdif.exhibits import register_tables
from raschdif.exhibits.kit.cells import in_panels
from raschdif.exhibits.kit.wording import Labels, N, decimal, label
from raschdif.heterogeneity.arms import distinctions
from raschdif.heterogeneity.data.covariates import MEAN
from raschdif.heterogeneity.data.traits import disturbed_items
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.overall import Averages
from raschdif.heterogeneity.regression.attrition import Attrition
from raschdif.heterogeneity.report import wording
from raschdif.heterogeneity.report.wording import HOLM_COLUMN, P_COLUMN, effect_cells

_MOST_LEVELS = 12
"""Of one covariate, in a table that describes persons."""
BOUNDS = {"lowest": "Lowest", "highest": "Highest"}


@register_tables
def average_tables(result: Averages, *, labels: Labels = None) -> list[Table]:
    tables = [effects_table(result, labels), *_balance_tables(result, labels)]
    for comparison, owners in distinctions(result.trials).items():
        trial = result.trials[comparison]
        own = [*lost_outcome_tables(result.attrition[comparison], labels)]
        own += [_item_table(trial, trial.screen, labels)] if trial.screen else []
        tables += [wording.owned_by(table, owners, labels) for table in own]
    return tables


def effects_table(result: Averages, labels: Labels) -> Table:
    trials, table = list(result.trials.values()), result.table
    digits = max(wording.effect_digits(trial, se) for trial, se in zip(trials, table["se"], strict=True))
    further = {"p_value": P_COLUMN}
    further |= {"p_holm": HOLM_COLUMN} if len(trials) > 1 else {}
    further |= {"unadjusted": Column("Without covariates", digits)} if trials[0].covariates else {}
    rows: list[Row] = [
        [wording.comparison_label(trial, labels), int(found["n"]), *effect_cells(found, *further)]
        for trial, (_, found) in zip(trials, table.iterrows(), strict=True)
    ]
    columns = [Column(""), Column(N, kind="count"), *wording.effect_columns(digits), *further.values()]
    most_weighted = max(trials, key=lambda trial: trial.assignment.chances_vary)
    notes = [*(wording.contrast(trial, labels) for trial in trials), wording.design(most_weighted, labels)]
    if len(trials) > 1:
        notes.append(f"Holm's correction is for all {len(trials)} rows. The intervals are not corrected.")
    name = "arms" if len(table.index.unique("arm")) > 1 else "average-effects"
    return Table(name, "Average treatment effects", columns, rows, notes)


def _balance_tables(result: Averages, labels: Labels) -> list[Table]:
    panels: dict[str, list[Row]] = {}
    n_left_out, has_arms = 0, len(result.table.index.unique("arm")) > 1
    for (arm, name), described in result.balance.groupby(level=["arm", "covariate"], sort=False):
        shown = most_telling(described, described["difference"].abs())
        n_left_out += len(described) - len(shown)
        for position, ((_, _, level), *numbers, p_value, p_holm) in enumerate(shown.itertuples()):
            tests = [None, None] if position else [p_value, p_holm]
            panels.setdefault(str(arm) * has_arms, []).append(
                [described_as(str(name), level, labels), *numbers, *tests]
            )
    means = [Column(arm, 2, spanner="Mean or share") for arm in ("Control", "Treated")]
    columns = [Column("Covariate"), *means, Column("Difference (SD)", 2), P_COLUMN, HOLM_COLUMN]
    notes = [
        "Everyone who was assigned, with or without an outcome, under the stated design. A covariate has one test, of "
        "whether the arms differ in it by more than the assignment would give."
    ]
    if n_left_out:
        notes.append(f"Not shown: the {counted(n_left_out, 'level')} in which the arms differ least.")
    return [Table("balance", "Balance of the covariates", columns, in_panels(panels), notes)] if panels else []


def most_telling(levels: pd.DataFrame, interest: "pd.Series[float]") -> pd.DataFrame:
    return levels[interest.fillna(0).rank(ascending=False, method="first") <= _MOST_LEVELS]


def described_as(covariate: str, level: str, labels: Labels) -> str:
    return label(covariate, labels) + ("" if level == MEAN else f": {level}")


@register_tables
def _attrition_tables(result: Attrition, *, labels: Labels = None) -> list[Table]:
    digits = max([3, *map(wording.digits_for, result.bounds["se"])])
    counts = [Column(heading, kind="count") for heading in ("Assigned", "Lost")]
    columns = [Column(""), *counts, *wording.effect_columns(digits, "Estimate"), P_COLUMN, HOLM_COLUMN]
    shares: list[Row] = [
        [arm if str(arm).casefold() == role else f"{arm} ({role})", *numbers, *[None] * 5]
        for role, (arm, *numbers) in zip(("control", "treated"), result.table.itertuples(), strict=True)
    ]
    panels: dict[str, list[Row]] = {
        "Share lost": [*shares, ["Difference", None, None, *effect_cells(result.difference, "p_value"), None]],
        "Does that difference vary with a covariate?": [
            [label(name, labels), *[None] * 6, *p_values] for name, *p_values in result.within.itertuples()
        ],
        "Bounds on the effect": [
            [BOUNDS[str(end)], None, None, *effect_cells(found), None, None] for end, found in result.bounds.iterrows()
        ],
    }
    notes = [
        "The tests follow the design, without sampling weights. The bounds are for the persons who would have an "
        "outcome in either arm. They take it that the treatment moves the chance of having one in a single direction: "
        "for everyone or, where the difference varies with a covariate, within each of its groups."
    ]
    return [Table("lost-outcomes", "Persons without an outcome", columns, in_panels(panels), notes)]


def lost_outcome_tables(result: Attrition | None, labels: Labels) -> list[Table]:
    """The table, if any outcome was lost."""
    return list(_attrition_tables(result, labels=labels)) if result and result.table["lost"].any() else []


def _item_table(trial: Trial, screen: dif.Screen, labels: Labels) -> Table:
    disturbed = disturbed_items(screen)
    rows: list[Row] = [
        [
            label(item, labels),
            *effect_cells(found, "p_holm"),
            found["size"],
            "Left out" if item in disturbed else "Used",
        ]
        for item, found in screen.items.iterrows()
    ]
    columns = [Column("Item"), *wording.effect_columns(2, "DIF"), HOLM_COLUMN, Column("Size"), Column("In the trait")]
    plain, linked = screen.gap(*trial.arms[::-1])[["unadjusted", "estimate"]]
    notes = [
        "DIF is how much higher the treated answer than controls with the same trait, in logits. The test is of this "
        "and of the item's slope. An item is left out if it is significant and its size is not negligible.",
        f"Before the adjustment for any covariates, plain scores put the effect at {decimal(plain)} standard "
        f"deviations, and the trait at {decimal(linked)}.",
    ]
    return Table("dif-by-arm", "DIF by arm in the scale's items", columns, rows, notes)
