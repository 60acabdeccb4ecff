"""The tables of a split sample: its verdicts, and the effects by quantile of the predicted effect."""

import math

from raschdif.document import Cell, Column, Row, Table, Text
from raschdif.exhibits import register_tables
from raschdif.exhibits.kit.cells import in_panels
from raschdif.exhibits.kit.wording import Labels, N, P, label, level, p_is
from raschdif.heterogeneity.data.covariates import MEAN
from raschdif.heterogeneity.report import wording
from raschdif.heterogeneity.report.average_tables import described_as, lost_outcome_tables, most_telling
from raschdif.heterogeneity.report.fit_tables import fitted_tables
from raschdif.heterogeneity.report.wording import P_COLUMN, effect_cells
from raschdif.heterogeneity.split.moderators import LEAST_SIGNAL
from raschdif.heterogeneity.split.results import SplitSample


@register_tables
def split_tables(result: SplitSample, *, labels: Labels = None) -> list[Table]:
    return [*search_tables(result, labels), *lost_outcome_tables(result.attrition, labels)]


def search_tables(study: SplitSample, labels: Labels) -> list[Table]:
    quantiles = _quantile_effects(study, labels), _composition(study, labels)
    return [_verdicts(study, labels), *fitted_tables(study, labels), *quantiles]


def _pooling(study: SplitSample) -> list[Text]:
    if study.splits == 1:
        return []
    return [f"Estimates are medians over {study.splits} random splits, and tests and intervals allow for the pooling."]


def _verdicts(study: SplitSample, labels: Labels) -> Table:
    digits = wording.split_digits(study)
    explored = study.explore.wald.sort_values("signal_share", ascending=False)
    rows: list[Row] = []
    for name in dict.fromkeys([*explored.index, *study.chosen]):
        cells: list[Cell] = [None, explored["gap"].get(name), *[None] * 5, "Not chosen"]
        if name in study.chosen:
            test, ends = study.tests.to_dict("index")[name], "{highest} against {lowest}".format(**study.ends.T[name])
            estimate, se, *interval, p_holm = effect_cells(test, "p_holm")
            cells = [ends, test["explored"], estimate, se, *interval, p_holm, _verdict(study, name)]
        rows.append([label(name, labels), explored["signal_share"].get(name), *cells])
    columns = [
        Column("Covariate"),
        *(Column(*heading, spanner="First half") for heading in (("Signal", 2), ("Ends", 0), ("Gap", digits))),
        *(Column(heading, digits, spanner="Second half") for heading in ("Gap", "SE", "Lower", "Upper")),
        Column("Holm " + P, kind="p", spanner="Second half"),
        Column("Verdict"),
    ]
    together = study.overall.p_value
    notes: list[Text] = [
        " ".join(study.findings(labels or {})),
        "Signal is the share of a curve's posterior variation that lies in its mean; a covariate is chosen when it "
        f"exceeds {level(LEAST_SIGNAL)}. The gap is the difference in effect between the highest and lowest points, "
        "or ends, of the smoothed first-half curve. The second half estimates it again by regression, beside the other "
        "chosen covariates, with a 95% interval. "
        f"Tests are one-sided, at the {level(round(study.alpha, 6))} level after Holm's correction.",
        *_pooling(study),
    ]
    if not math.isnan(together):
        opening = "Test that the first half's individual effects, from all the covariates, predict the second's: "
        notes.append(opening + P + p_is(together).removeprefix("p") + ".")
    if study.splits > 1:
        notes.append("A covariate counts as chosen when most splits chose it. The signal is that of the first split.")
    return Table("moderators", "Moderators of the treatment effect", columns, rows, notes)


def _verdict(study: SplitSample, name: str) -> str:
    if name in study.losses:
        return "Losses can explain"
    if math.isnan(study.tests["se"][name]):
        return "Not testable"
    return "Confirmed" if name in study.confirmed else "Not confirmed"


def _quantile_effects(study: SplitSample, labels: Labels) -> Table:
    digits = wording.split_digits(study)
    columns = [
        Column("Group"),
        Column(N, kind="count"),
        Column("Predicted", digits),
        *wording.effect_columns(digits),
        P_COLUMN,
    ]
    rows: list[Row] = [
        [str(number), int(found["n"]), found["predicted"], *effect_cells(found, "p_value")]
        for number, found in study.quantiles.iterrows()
    ]
    rows.append(["Last group less the first", None, None, *effect_cells(study.quantile_gap, "p_value")])
    notes = [
        wording.contrast(study.trial, labels),
        "The second half is sorted by the effect that the first half's trees predict, from the lowest to the highest. "
        "A group's effect compares its own treated persons and controls.",
        *_pooling(study),
    ]
    return Table("effects-by-quantile", "Effects by quantile of the predicted effect", columns, rows, notes)


def _composition(study: SplitSample, labels: Labels) -> Table:
    means: list[Row] = []
    shares: list[Row] = []
    for name, described in study.composition.groupby(level="covariate", sort=False):
        for (_, level_name), *values in most_telling(
            described, described.max(axis=1) - described.min(axis=1)
        ).itertuples():
            (means if level_name == MEAN else shares).append([described_as(str(name), level_name, labels), *values])
    columns = [Column(""), *(Column(str(number), 2, spanner="Group") for number in study.composition.columns)]
    notes = ["Group 1 has the lowest predicted effect. This describes the groups, and tests nothing."]
    if len(means) + len(shares) < len(study.composition):
        notes.append("A covariate with many levels shows those that differ most between the groups.")
    rows = in_panels({"Means": means, "Shares": shares})
    return Table("quantile-composition", "Who is in each quantile of the predicted effect", columns, rows, notes)
