"""The [heterogeneity] section of a study file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from rasch.common.arrays import Flags
from rasch.common.columns import as_names, is_category
from rasch.common.errors import require_items
from raschdif import heterogeneity
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.data.columns import OutcomeModel, ScaleOutcome, TrialColumns, TrialOptions
from raschdif.heterogeneity.data.covariates import MOST_VALUES
from raschdif.heterogeneity.data.halves import first_halves
from raschdif.heterogeneity.data.reading import compared_rows, read_trials
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.effects import PreparedFit, paired
from raschdif.heterogeneity.groups import ALPHA
from raschdif.heterogeneity.means import differences_in
from raschdif.heterogeneity.options import BartSampler, SplitOptions
from raschdif.heterogeneity.overall import require_outcomes
from raschdif.heterogeneity.report.sections import each_arm, experiment_section
from raschdif.mcmc.libraries import require_extra
from raschdif.mcmc.options import known_keys
from raschdif.study.keys import OneOrMore
from raschdif.study.protocol import Analysis, ColumnUse, Context, Outcome, blamed_on, missing_in

Level = bool | int | float | str


class HeterogeneitySettings(Analysis):
    outcome: str | list[str]
    treatment: str
    covariates: OneOrMore[str] = Field(default_factory=list)
    categorical: OneOrMore[str] = Field(default_factory=list)
    treated: Level | None = None
    control: Level | None = None
    event: Level | dict[str, Level] | None = None
    model: OutcomeModel | dict[str, OutcomeModel] = "auto"
    anchors: OneOrMore[str] = Field(default_factory=list)
    cluster: str | None = None
    blocks: OneOrMore[str] = Field(default_factory=list)
    propensity: str | dict[str, str] | None = None
    weights: str | None = None
    preregistered: OneOrMore[str] = Field(default_factory=list)
    bart: bool = True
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
        require_outcomes(self._outcomes)
        for key, value in (("event", self.event), ("model", self.model)):
            require_items(key, value if isinstance(value, dict) else (), self._outcomes)
        self._split_options()
        return self

    @property
    def _outcomes(self) -> list[str]:
        return as_names(self.outcome)

    @property
    def _fits_trees(self) -> bool:
        return self.bart and bool(self.covariates)

    @property
    def libraries(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("numba",) if self._fits_trees else ()

    def name(self, context: Context) -> str:
        return "Treatment effects"

    def items_named(self) -> dict[str, list[str]]:
        return {"anchors": self.anchors}

    def columns(self, available: Sequence[str]) -> ColumnUse:
        design = TrialOptions(**self._design()).design_columns
        others = [*self.categorical, *self.preregistered, *design, *filter(None, [self.split, self.by])]
        return ColumnUse([*self._outcomes, self.treatment, *self.covariates, *others], outcomes=self._outcomes)

    def tabulated(self, data: pd.DataFrame) -> list[pd.DataFrame]:
        arms = data[[self.treatment]].set_axis(["arm"], axis=1)
        tables = [arms, arms.assign(group=data[self.by])] if self.by else [arms]
        for name in self.preregistered:
            in_thirds = not is_category(data, name, self.categorical) and data[name].nunique() > MOST_VALUES
            tables.append(arms.assign(group=data[name].isna() if in_thirds else data[name]))
        return tables

    def gaps(self, data: pd.DataFrame, labels: Mapping[str, str]) -> dict[str, Flags]:
        """With several outcomes, the rows that none of them can use."""
        gaps = missing_in(data, self._outcomes, labels)
        if len(self._outcomes) > 1:
            gaps = {"every outcome is missing": np.all(list(gaps.values()), axis=0)}
        gaps |= missing_in(data, [self.treatment], labels)
        if self.weights is not None:
            is_zero = data[self.weights].eq(0).to_numpy(bool, na_value=False)
            gaps[f"{labels.get(self.weights, self.weights)} is 0"] = is_zero
        with blamed_on("[heterogeneity]"):
            compared = [
                compared_rows(data, TrialColumns(name, self.treatment, **self._design())) for name in self._outcomes
            ]
        return gaps | {"in an arm that is not compared, or a block with one arm": ~np.any(compared, axis=0)}

    def preflight(self, context: Context) -> None:
        with blamed_on("[heterogeneity]"):
            for name in self._outcomes:
                data, keywords = self._arguments(name, context)
                trials = self._without_trees(data, keywords)[0]
                for trial in trials if self._fits_trees else ():
                    require_extra("BART")
                    paired(PreparedFit.of(trial, self.sampler).problem.codings, self.pairs or ())
                    if self.confirm:
                        first_halves(data, trial, self._split_options(), context.seed)

    def run(self, context: Context) -> Outcome:
        every_trial, results, fits = [], [], []
        with blamed_on("[heterogeneity]"):
            for name in self._outcomes:
                data, keywords = self._arguments(name, context)
                trials, own = self._without_trees(data, keywords)
                every_trial += trials
                results += own
                fits += each_arm([self._fitted(data, keywords, context)]) if self._fits_trees else []
            checks = {fit.trial.comparison: self._shuffled(fit, context) for fit in fits if self.permutations}
            averages = heterogeneity.Averages.of(every_trial)
            section = experiment_section(averages, [*results, *fits], checks, context.labels)
        return Outcome([section], results={"": averages})

    def _design(self) -> dict[str, Any]:
        return self.model_dump(include={field.name for field in fields(TrialOptions)} - {"event", "model"})

    def _arguments(self, name: str, context: Context) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The data and the keywords that describe the experiment, for one outcome."""
        sample, keywords = context.samples[""], {"treatment": self.treatment, "covariates": self.covariates}
        if scale := sample.scales.get(name):
            anchors, family = scale.present(self.anchors) or None, scale.family(scale.stated)
            outcome = ScaleOutcome(
                name, scale.items, scale=scale.options["scale"], opposed=scale.opposed, anchors=anchors, **family
            )
            return scale.data, keywords | self._design() | {"outcome": outcome}
        event = self.event.get(name) if isinstance(self.event, dict) else self.event
        model = self.model.get(name, "auto") if isinstance(self.model, dict) else self.model
        return sample.data, keywords | self._design() | {"outcome": name, "event": event, "model": model}

    def _without_trees(self, data: pd.DataFrame, keywords: dict[str, Any]) -> tuple[list[Trial], list[Any]]:
        """The trials, and their tables of means and preregistered tests. The outcomes share each test's level."""
        trials, alpha = read_trials(data, TrialColumns(**keywords, split=self.split)), ALPHA / len(self._outcomes)
        tests = (heterogeneity.subgroups(data, **keywords, by=one, alpha=alpha) for one in self.preregistered)
        return trials, each_arm([differences_in(data, trials, self.by), *tests])

    def _split_options(self) -> SplitOptions:
        return SplitOptions(self.split, self.explore, self.splits, self.alpha, self.quantiles)

    def _fitted(self, data: pd.DataFrame, keywords: dict[str, Any], context: Context) -> object:
        keywords = keywords | asdict(self.sampler) | self.model_dump(include={"pairs"}, exclude_none=True)
        keywords |= {"seed": context.seed, "workers": context.workers, "progress": context.progress("Sampling BART")}
        if not self.confirm:
            return heterogeneity.fit(data, **keywords)
        keywords |= asdict(self._split_options()) | {"alpha": self.alpha / len(self._outcomes)}
        return heterogeneity.explore_and_confirm(data, **keywords)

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
