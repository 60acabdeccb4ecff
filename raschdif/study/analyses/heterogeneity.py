"""The [heterogeneity] section of a study file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from rasch.common.arrays import Flags
from rasch.common.columns import is_category
from raschdif import heterogeneity
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.data.halves import first_halves
from raschdif.heterogeneity.data.reading import read_trials
from raschdif.heterogeneity.data.trial import TrialColumns
from raschdif.heterogeneity.effects import PreparedFit, paired
from raschdif.heterogeneity.groups import MOST_VALUES
from raschdif.heterogeneity.means import differences_in
from raschdif.heterogeneity.options import BartSampler, SplitOptions
from raschdif.mcmc.options import known_keys
from raschdif.study.keys import OneOrMore
from raschdif.study.protocol import Analysis, ColumnUse, Context, Outcome, blamed_on, missing_in

Level = bool | int | float | str


class HeterogeneitySettings(Analysis):
    libraries: ClassVar[tuple[str, ...]] = ("numba",)

    outcome: str
    treatment: str
    covariates: OneOrMore[str]
    categorical: OneOrMore[str] = Field(default_factory=list)
    treated: Level | None = None
    control: Level | None = None
    event: Level | None = None
    model: Literal["auto", "probit", "linear"] = "auto"
    cluster: str | None = None
    blocks: OneOrMore[str] = Field(default_factory=list)
    propensity: str | dict[str, str] | None = None
    weights: str | None = None
    preregistered: OneOrMore[str] = Field(default_factory=list)
    confirm: bool = True
    split: str | None = None
    explore: Level | None = None
    splits: int = SplitOptions.splits
    alpha: float = SplitOptions.alpha
    quantiles: int = SplitOptions.quantiles
    pairs: list[tuple[str, str]] | None = None
    by: str | None = None
    permutations: int = Field(default=10, ge=0, le=limits.MAX_PERMUTATIONS)
    sampler: Annotated[BartSampler, BeforeValidator(known_keys(BartSampler))] = BartSampler()

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if not self.confirm and (self.split or self.explore is not None or self.splits != 1):
            raise ValueError("split, explore and splits belong to the split sample. Remove them, or confirm = false.")
        self._split_options()
        return self

    def name(self, context: Context) -> str:
        return "Treatment effects"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        design = TrialColumns(**self._experiment()).design_columns
        others = [*self.categorical, *self.preregistered, *design, *filter(None, [self.split, self.by])]
        return ColumnUse([self.outcome, self.treatment, *self.covariates, *others], answers=[self.outcome])

    def tabulated(self, data: pd.DataFrame) -> list[pd.DataFrame]:
        arms = data[[self.treatment]].set_axis(["arm"], axis=1)
        tables = [arms, arms.assign(group=data[self.by])] if self.by else [arms]
        for name in self.preregistered:
            in_thirds = not is_category(data, name, self.categorical) and data[name].nunique() > MOST_VALUES
            tables.append(arms.assign(group=data[name].isna() if in_thirds else data[name]))
        return tables

    def gaps(self, data: pd.DataFrame, labels: Mapping[str, str]) -> dict[str, Flags]:
        gaps = missing_in(data, (self.outcome, self.treatment), labels)
        if self.weights is not None:
            gaps[f"{labels.get(self.weights, self.weights)} is 0"] = (
                data[self.weights].eq(0).to_numpy(bool, na_value=False)
            )
        return gaps

    def preflight(self, context: Context) -> None:
        data = context.samples[""].data
        with blamed_on("[heterogeneity]"):
            for trial in read_trials(data, TrialColumns(**self._experiment(), split=self.split)):
                paired(PreparedFit.of(trial, self.sampler).problem.codings, self.pairs or ())
                if self.confirm:
                    first_halves(data, trial, self._split_options(), context.seed)
            self._without_trees(data)

    def run(self, context: Context) -> Outcome:
        data = context.samples[""].data
        options = self._experiment() | asdict(self.sampler) | self.model_dump(include={"pairs"}, exclude_none=True)
        options |= {"seed": context.seed, "workers": context.workers, "progress": context.progress("Sampling BART")}
        result: heterogeneity.Effects | heterogeneity.SplitSample | heterogeneity.Arms[Any]
        with blamed_on("[heterogeneity]"):
            if self.confirm:
                result = heterogeneity.explore_and_confirm(data, **options, **asdict(self._split_options()))
            else:
                result = heterogeneity.fit(data, **options)
            by_arm = result if isinstance(result, heterogeneity.Arms) else {result.trial.arms[1]: result}
            checks = {arm: self._shuffled(part, context) for arm, part in by_arm.items()} if self.permutations else None
            section = heterogeneity.section(
                result, **self._without_trees(data), permutations=checks, labels=context.labels
            )
        return Outcome([section], results={"": result})

    def _experiment(self) -> dict[str, Any]:
        """The keys that describe the experiment and its design."""
        return self.model_dump(include={field.name for field in fields(TrialColumns)} - {"split"})

    def _split_options(self) -> SplitOptions:
        return SplitOptions(self.split, self.explore, self.splits, self.alpha, self.quantiles)

    def _without_trees(self, data: pd.DataFrame) -> dict[str, Any]:
        """The table of means and the preregistered tests, as `section` takes them."""
        return {
            "differences": differences_in(data, TrialColumns(**self._experiment()), self.by),
            "subgroups": [heterogeneity.subgroups(data, **self._experiment(), by=name) for name in self.preregistered],
        }

    def _shuffled(
        self, result: heterogeneity.Effects | heterogeneity.SplitSample, context: Context
    ) -> heterogeneity.Permutations:
        return heterogeneity.permutation_check(
            result.explore if isinstance(result, heterogeneity.SplitSample) else result,
            replications=self.permutations,
            seed=context.seed,
            workers=context.workers,
            progress=context.progress("Refitting with shuffled covariates"),
        )
