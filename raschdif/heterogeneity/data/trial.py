"""The record of an experiment, for one outcome and one pair of arms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

import dif
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import DataError, counted
from rasch.common.notes import Note
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.data.additive import AdditiveModel, chance_model
from raschdif.heterogeneity.data.assignment import Assignment, group_means, likeness, row_worths
from raschdif.heterogeneity.data.columns import TrialColumns
from raschdif.heterogeneity.data.covariates import Covariate
from raschdif.privacy import is_small

Comparison = tuple[str, str]
"""An outcome, and a treated arm."""

_ALL_BUT_CERTAIN = 0.1
"""Of an arm's usual chance. A person like that counts for ten in that arm, if any is there at all."""


@dataclass(frozen=True, eq=False)
class Enrolment:
    """Everyone who was assigned to either arm, with or without an outcome, apart from blocks that have one arm."""

    rows: Ints
    y: Floats
    """NaN where it was lost."""
    stated: Assignment
    """The design as the user gave it."""
    covariates: tuple[Covariate, ...]
    counts: pd.DataFrame
    """By arm, in all the blocks: the numbers `assigned` and `lost`."""

    @property
    def lost(self) -> Flags:
        return np.isnan(self.y)

    @cached_property
    def assignment(self) -> Assignment:
        if self.stated.chance is not None or not self.covariates:
            return self.stated
        return self.stated.with_estimated_chance(chance_model(self.covariates, len(self.rows)))


@dataclass(frozen=True, eq=False)
class Trial:
    """The rows of one treated arm and of the control that have an outcome."""

    columns: TrialColumns
    arms: tuple[str, str]
    """The names of the control level and of the treated one."""
    n_arms: int
    """Of the whole experiment."""
    event: str | None
    """The level of a binary outcome that counts as 1. None for a continuous outcome."""
    y: Floats
    stated: Assignment
    """The design as the user gave it."""
    rows: Ints
    """Their positions in the data."""
    index: pd.Index
    enrolment: Enrolment
    left_out: tuple[str, ...]
    """Sentences on the rows that are not here."""
    covariates: tuple[Covariate, ...]
    screen: dif.Screen | None = None
    """Of a scale's items, by arm."""
    scale_error: float = 0.0
    """What doubt about a scale's link and unit adds to the error of an effect, but not of a gap between two."""

    @property
    def outcome(self) -> str:
        return self.columns.outcome_name

    @property
    def comparison(self) -> Comparison:
        return self.outcome, self.arms[1]

    @property
    def treatment(self) -> str:
        return self.columns.treatment

    @property
    def treated(self) -> Flags:
        return self.stated.treated

    @property
    def binary(self) -> bool:
        return self.event is not None

    @cached_property
    def assignment(self) -> Assignment:
        """The design with what is learnt from these rows: how alike a cluster's are, and any chance not stated."""
        arm = self.treated.astype(np.int64)
        assignment = replace(self.stated, likeness=likeness(self.y - group_means(self.y, arm), self.stated.cluster))
        if assignment.chance is not None or not self.covariates:
            return assignment
        return assignment.with_estimated_chance(AdditiveModel(self.covariates, np.zeros_like(arm)))

    @property
    def notes(self) -> list[str]:
        notes, chance, weight = list(self.left_out), self.assignment.chances, self.assignment.balancing_weight
        if self.assignment.is_estimated:
            low, high = np.quantile(chance, [0.05, 0.95])
            sentences = (
                "The chance of treatment was not stated, so it was estimated from the covariates and allowed for. For "
                f"nine persons in ten it is between {low:.0%} and {high:.0%}."
            )
            notes.append(Note(sentences, advice="If the design had unequal chances, give `blocks` or `propensity`."))
            of_usual = np.minimum(chance / chance.mean(), (1 - chance) / (1 - chance.mean()))
            if not is_small(n_certain := int((of_usual < _ALL_BUT_CERTAIN).sum())):
                notes.append(
                    f"The covariates all but settle the arm of {counted(n_certain, 'person')}. They have hardly anyone "
                    "to be compared with, so the effects need not hold for them."
                )
        if (effective := weight.sum() ** 2 / np.square(weight).sum()) <= len(weight) / 3:
            notes.append(
                f"The weights or the chances of treatment are very unequal: the {len(weight):,} persons tell about as "
                f"much as {effective:,.0f} would in a simple experiment."
            )
        # An experiment's report has none of a screen's classical tests.
        return notes + [note for note in (self.screen.notes if self.screen else ()) if "Mantel" not in note]

    @cached_property
    def prediction(self) -> Floats:
        return self.predict(self.y)

    def predict(self, y: Floats) -> Floats:
        """What the covariates add to each row's outcome.

        An unequal chance is one of the predictors. Its model is shrunk and so is this one, and without it the two
        would leave a little of the same confounding.
        """
        if not self.covariates:
            return np.zeros(len(y))
        assignment, predictors = self.assignment, list(self.covariates)
        if assignment.chances_vary:
            predictors.append(Covariate("", assignment.chances.round(6)))
        weights = row_worths(assignment.cluster, assignment.likeness)
        model = AdditiveModel(predictors, self.treated.astype(np.int64))
        prediction = model.predictions(y, weights, assignment.units.unit)
        return np.asarray(prediction - np.average(prediction, weights=assignment.weight))

    def given(self, column: Covariate) -> "Trial":
        """With one more covariate, which has a value for every row of the data."""
        if column.name in (one.name for one in self.covariates):
            return self
        enrolled = (*self.enrolment.covariates, column.select(self.enrolment.rows))
        covariates = (*self.covariates, column.select(self.rows))
        return replace(self, covariates=covariates, enrolment=replace(self.enrolment, covariates=enrolled))

    def select(self, kept: Flags) -> "Trial":
        """Some rows as an experiment of their own, which has lost nobody."""
        rows, y, stated = self.rows[kept], self.y[kept], self.stated.select(kept)
        covariates = tuple(covariate.select(kept) for covariate in self.covariates)
        enrolment = Enrolment(rows, y, stated, covariates, count_losses(self.arms, stated.treated, np.isnan(y)))
        part = replace(self, rows=rows, y=y, stated=stated, covariates=covariates)
        return replace(part, index=self.index[kept], enrolment=enrolment, left_out=())

    def require_contrast(self, where: str = "") -> None:
        """Refuse an arm that is all but empty, and a constant outcome."""
        require_arms(self.columns, self.arms, self.treated, where)
        if np.ptp(self.y) == 0:
            raise DataError(
                f"The outcome {self.outcome!r} is constant in all {counted(len(self.y), 'row')}{where}, "
                "so there is no effect to estimate. Choose an outcome that varies."
            )


def count_losses(arms: tuple[str, str], treated: Flags, lost: Flags) -> pd.DataFrame:
    counts = {"assigned": np.bincount(treated, None, 2), "lost": np.bincount(treated[lost], None, 2)}
    return pd.DataFrame(counts, pd.Index(arms, name="arm"))


def require_arms(columns: TrialColumns, arms: tuple[str, str], treated: Flags, where: str = "") -> None:
    for arm, name in enumerate(arms):
        if (size := int((treated == arm).sum())) < limits.MIN_ARM:
            raise DataError(
                f"Arm {name!r} of {columns.treatment!r} has {counted(size, 'row')} with an outcome{where}, and needs "
                f"{limits.MIN_ARM} or more. Check any filter, and the missing values of {columns.outcome_name!r}."
            )
