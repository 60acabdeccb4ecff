"""The result of a split sample."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from rasch.common.errors import listing
from rasch.common.results import Result
from rasch.common.significance import TestResult
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.effects import Effects
from raschdif.heterogeneity.regression.attrition import Attrition

HALVES = ("explore", "confirm")


@dataclass(frozen=True, eq=False, repr=False)
class SplitSample(Result):
    """Both halves' effects, and the second half's verdict on what the first suggested.

    With repeated splits, the verdict and the quantiles are pooled over all of them. `explore`, `confirm`,
    `differences` and `half` are then those of the first split.

    Attributes
    ----------
    average
        The whole sample's average effect, by regression: estimate, se, df, lower, upper, p_value.
    on_treated
        The same for the persons who were treated.
    explore, confirm
        Each half's BART fit.
    chosen
        The covariates that the first half put forward, the clearest first.
    confirmed
        Those of them that passed the second half's test, and that lost outcomes cannot explain.
    tests
        By chosen covariate. `explored` is the gap between the extremes of its smoothed first-half curve. `estimate` is
        that gap in the second half, with se, df, lower, upper, p_value (one-sided), p_holm and confirmed.
    overall
        A test of whether the first half's individual effects predict the second's, through any covariates.
    detectable
        The gap between the effects in two equal groups that would be confirmed four times in five. A smaller one
        could well be missed.
    ends
        By chosen covariate, the points of its curve between which that gap lies: `lowest` and `highest`. With repeated
        splits they are those that most splits found.
    ceilings
        The confirmed moderators that a ceiling or a floor of the outcome's scale can explain.
    losses
        The covariates that passed the test, but that the arms' unequal losses of outcomes can explain.
    quantiles
        The second half in groups, from the lowest predicted effect to the highest: n, the mean `predicted` effect,
        and the group's own estimate, se, df, lower, upper and p_value.
    quantile_gap
        The effect in the highest of those groups less that in the lowest: estimate, se, df, lower, upper, p_value.
    composition
        Who is in each of those groups: by covariate, its mean or the share at each of its levels.
    by_split
        By split and chosen covariate, that split's own row of `tests`.
    differences
        By half, the plain difference in means, with the columns of `Differences.table`.
    attrition
        The outcomes that each arm lost.
    half
        On the index of the fitted rows: "explore" or "confirm".
    split, cluster
        The columns of halves and of clusters, or None.
    splits
        The number of splits.
    alpha
        The chance of confirming any moderator falsely. Several arms share the `alpha` that was asked for.
    trial
        The outcome, the arms and the design, as they were read.
    notes
        Sentences on what was left out, adjusted or is in doubt.
    """

    average: "pd.Series[float]"
    on_treated: "pd.Series[float]"
    explore: Effects
    confirm: Effects
    chosen: list[str]
    confirmed: list[str]
    tests: pd.DataFrame
    overall: TestResult
    detectable: float
    ends: pd.DataFrame
    ceilings: list[str]
    losses: list[str]
    quantiles: pd.DataFrame
    quantile_gap: "pd.Series[float]"
    composition: pd.DataFrame
    by_split: pd.DataFrame
    differences: pd.DataFrame
    attrition: Attrition
    half: "pd.Series[str]"
    split: str | None
    cluster: str | None
    splits: int
    alpha: float
    trial: Trial
    notes: tuple[str, ...]

    @property
    def conclusion(self) -> str:
        """What was confirmed and what was not, in sentences."""
        return " ".join(self.findings({}))

    def findings(self, labels: Mapping[str, str]) -> list[str]:
        """The conclusion's sentences, with these names for the covariates."""
        untested = list(self.tests.index[self.tests["p_value"].isna()])
        failed = [name for name in self.chosen if name not in self.confirmed + self.losses + untested]
        sentences = [] if self.confirmed else self.when_none_confirmed("No moderator was confirmed.")
        for opening, names in (
            ("Confirmed in the second half as moderating the effect", self.confirmed),
            ("A ceiling or a floor of the outcome's scale can explain", self.ceilings),
            ("The arms' unequal losses of outcomes can explain", self.losses),
            ("Suggested by the first half but not confirmed", failed),
            ("Suggested by the first half but not testable in the second", untested),
        ):
            if names:
                sentences.append(f"{opening}: {listing(labels.get(name, name) for name in names)}.")
        if not self.chosen:
            sentences.append("The first half suggested no moderator.")
        return sentences

    def when_none_confirmed(self, verdict: str) -> list[str]:
        """That verdict, with what it does not show."""
        if self.losses or self.attrition.unequal:
            return [verdict]
        if self.overall.p_value <= self.alpha:
            return ["The effect appears to vary between persons, but no one covariate is confirmed as a moderator."]
        size = f"{float(f'{self.detectable:.2g}'):,.12g}"
        return [
            verdict,
            f"The effect may still vary: a gap of less than about {size} between the effects in two equal groups "
            "could well have been missed.",
        ]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        rows = {"whole sample": self.average}
        if self.trial.assignment.chances_vary:
            rows["the treated"] = self.on_treated
        for half, effects in zip(HALVES, (self.explore, self.confirm), strict=True):
            rows[half] = effects.average.rename({"mean": "estimate", "sd": "se"})
        averages = pd.DataFrame(rows).T[["estimate", "se", "lower", "upper"]].rename_axis("average effect")
        return self.conclusion, [averages, self.tests] if self.chosen else [averages]
