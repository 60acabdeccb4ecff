"""From a DataFrame to a checked `Trial` for each treated arm."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats
from rasch.common.bounds import require_within
from rasch.common.columns import as_names, categories, require_columns
from rasch.common.errors import DataError, counted, left_out, listing, require_option
from rasch.common.notes import Note, quoted
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.data import design_columns
from raschdif.heterogeneity.data.additive import chance_model
from raschdif.heterogeneity.data.assignment import (
    Assignment,
    estimated_chance,
    group_means,
    has_both_arms,
    renumbered,
)
from raschdif.heterogeneity.data.columns import ScaleOutcome, TrialColumns
from raschdif.heterogeneity.data.covariates import Covariate, read_covariates, refuse_stand_in
from raschdif.heterogeneity.data.hidden_clusters import refuse_hidden_clusters
from raschdif.heterogeneity.data.levels import compared_arms
from raschdif.heterogeneity.data.outcomes import read_outcome
from raschdif.heterogeneity.data.traits import measure
from raschdif.heterogeneity.data.trial import Enrolment, Trial, count_losses, require_arms


def read_trials(data: pd.DataFrame, columns: TrialColumns) -> list[Trial]:
    """One comparison with the control for each treated arm."""
    require_columns(data, [*columns.outcome_columns, columns.treatment])
    require_option("model", columns.model, ("auto", "probit", "linear"))
    require_within(len(data), limits.MAX_ROWS, "rows", "Analyse a random sample of them.")
    y, event = read_outcome(data, columns)
    reader = _TrialReader(data, columns, y)
    trials = []
    for pair in reader.pairs:
        trial = reader.trial(pair, y, event)
        trial.require_contrast()
        _refuse_false_covariates(trial)
        if isinstance(columns.outcome, ScaleOutcome):
            trait = measure(data, columns.outcome, trial)
            # Only the bounds on lost outcomes look at blocks with one arm. A line in the mean answer will do there.
            scores = np.polyval(np.polyfit(trial.y, np.nan_to_num(trait.y), 1), y).astype(float)
            scores[trial.rows] = trait.y
            trial = reader.trial(pair, scores)
            trial = replace(trial, screen=trait.screen, scale_error=trait.error, left_out=trial.left_out + trait.notes)
        trials.append(trial)
    return trials


def compared_rows(data: pd.DataFrame, columns: TrialColumns) -> Flags:
    """The rows that some comparison uses. Of the outcome, only its blanks are looked at."""
    y = np.where(categories(data, columns.outcome_name).codes < 0, np.nan, 0.0)
    reader = _TrialReader(data, columns, y)
    return np.isin(np.arange(len(data)), np.concatenate([reader.trial(pair, y).rows for pair in reader.pairs]))


def _refuse_false_covariates(trial: Trial) -> None:
    for covariate in trial.covariates:
        refuse_stand_in(covariate, "outcome", trial.outcome, trial.y, trial.stated.cluster)
        refuse_stand_in(covariate, "treatment", trial.treatment, trial.treated.astype(float), trial.stated.cluster)
    refuse_hidden_clusters({one.name: one.x for one in trial.covariates}, trial.stated, trial.treatment)


class _TrialReader:
    """Reads what all the comparisons share. Its arrays have an entry for every row of the data."""

    def __init__(self, data: pd.DataFrame, columns: TrialColumns, y: Floats) -> None:
        self._data, self._columns = data, columns
        design_columns.require_design_columns(data, columns)
        self.arms = categories(data, columns.treatment)
        control, others = compared_arms(self.arms, columns.treatment, columns.treated, columns.control)
        self.pairs = [(control, treated) for treated in others]
        assigned = self.arms.codes >= 0
        measured = assigned & ~np.isnan(y)
        self._weight = design_columns.read_weights(data, columns.weights, measured)
        self._enrolled = assigned & (self._weight > 0)
        for name in columns.blocks:
            design_columns.require_filled(data, name, "block", measured & self._enrolled)
        if columns.cluster is not None:
            design_columns.require_filled(data, columns.cluster, "cluster", measured & self._enrolled)
        self._cluster = design_columns.read_clusters(data, columns.cluster)
        self._block = design_columns.read_blocks(data, columns.blocks) if columns.blocks else None
        roles = columns.roles | {columns.split or "": "split column", columns.cluster or "": "cluster's ID"}
        names, rows = as_names(columns.covariates), np.flatnonzero(self._enrolled)
        self._covariates = read_covariates(data, names, columns.categorical, rows, roles)

    def trial(self, pair: tuple[int, int], y: Floats, event: str | None = None) -> Trial:
        columns, codes = self._columns, self.arms.codes
        names = (self.arms.levels[pair[0]], self.arms.levels[pair[1]])
        in_pair, treated, lost = np.isin(codes, pair), codes == pair[1], np.isnan(y)
        usable = self._enrolled & ~lost
        rows, enrolled = in_pair & usable, in_pair & self._enrolled
        require_arms(columns, names, treated[rows])
        notes = self._notes_on_rows(in_pair, lost)
        counts = count_losses(names, treated[enrolled], lost[enrolled])

        chances, placed = None, np.ones_like(lost)
        if columns.propensity is not None:
            chances = design_columns.read_chances(self._data, columns, self.arms, pair, rows, self._cluster)
            placed = ~np.isnan(chances[0])
        elif self._block is not None:
            rows, dropped = self._in_two_armed_blocks(rows, treated)
            placed = self._block >= 0
            enrolled[enrolled & placed] = has_both_arms(treated[enrolled & placed], self._block[enrolled & placed])
            notes += dropped
        design = self._assignment(enrolled & placed, self._enrolled & placed, pair, chances)
        if not placed[enrolled].all():
            design = self._with_unplaced(design, enrolled, placed[enrolled], treated[enrolled])
        enrolment = Enrolment(np.flatnonzero(enrolled), y[enrolled], design, self._covariates_of(enrolled), counts)
        return Trial(
            columns=columns,
            arms=names,
            n_arms=len(self.arms.levels),
            event=event,
            y=y[rows],
            stated=self._assignment(rows, usable, pair, chances),
            rows=np.flatnonzero(rows),
            index=self._data.index[rows],
            enrolment=enrolment,
            left_out=tuple(notes),
            covariates=self._covariates_of(rows),
        )

    def _covariates_of(self, rows: Flags) -> tuple[Covariate, ...]:
        return tuple(covariate.select(rows[self._enrolled]) for covariate in self._covariates)

    def _assignment(self, rows: Flags, everyone: Flags, pair: tuple[int, int], chances: Floats | None) -> Assignment:
        """With several arms, each pair of them is weighted to stand for `everyone`.

        Stated chances stand, unless they are those of blocks, whose own shares balance the arms exactly.
        """
        treated, stated = self.arms.codes[rows] == pair[1], None
        if chances is None:
            in_either_arm = self._chance_of_pair(everyone, pair)[rows[everyone]]
        else:
            in_either_arm = chances[:, rows].sum(axis=0)
            stated = chances[1, rows] / in_either_arm
        assignment = Assignment(treated, renumbered(self._cluster[rows]), self._weight[rows] / in_either_arm, stated)
        if self._block is None:
            return assignment
        block = self._block[rows]
        varies_in_a_block = stated is not None and pd.Series(stated).groupby(block).nunique().max() > 1
        if varies_in_a_block or block.min() < 0 or not has_both_arms(treated, block).all():
            return assignment
        return assignment.in_blocks(block)

    def _with_unplaced(self, design: Assignment, rows: Flags, placed: Flags, treated: Flags) -> Assignment:
        """Persons without an outcome may lack their block or their chance too. Theirs is estimated.

        As a block of their own, they would make any losses look equal.
        """
        cluster, odds = renumbered(self._cluster[rows]), design.chances / (1 - design.chances)
        if self._columns.propensity is None:  # the blocks' shares lack these persons
            odds *= placed[~treated].mean() / placed[treated].mean()
        chance = estimated_chance(chance_model(self._covariates_of(rows), len(placed)), treated, cluster)
        weight = self._weight[rows] * design.weight.sum() / self._weight[rows][placed].sum()
        chance[placed], weight[placed] = odds / (1 + odds), design.weight
        return Assignment(treated, cluster, weight, chance)

    def _chance_of_pair(self, rows: Flags, pair: tuple[int, int]) -> Floats:
        in_pair = np.isin(self.arms.codes[rows], pair)
        if self._block is not None:
            return group_means(in_pair, self._block[rows])
        if in_pair.all() or not self._covariates:
            return np.ones(len(in_pair))
        model = chance_model(self._covariates_of(rows), len(in_pair))
        return estimated_chance(model, in_pair, renumbered(self._cluster[rows]))

    def _in_two_armed_blocks(self, rows: Flags, treated: Flags) -> tuple[Flags, list[str]]:
        """A block with one arm says nothing of the effect."""
        assert self._block is not None
        kept = rows.copy()
        kept[rows] = has_both_arms(treated[rows], self._block[rows])
        n_dropped = int(rows.sum() - kept.sum())
        if n_dropped > kept.sum():
            raise DataError(
                f"{n_dropped:,} of {counted(rows.sum(), 'row')} are in groups of "
                f"{listing(map(repr, self._columns.blocks))} that hold only one arm, so those cannot be blocks. If "
                "the groups were assigned whole, name their column as `cluster`. Otherwise give `propensity`."
            )
        if not n_dropped:
            return kept, []
        n_blocks = len(np.unique(self._block[rows & ~kept]))
        return kept, [f"Left out: {counted(n_dropped, 'person')} in {counted(n_blocks, 'block')} with only one arm."]

    def _notes_on_rows(self, in_pair: Flags, lost: Flags) -> list[str]:
        notes: list[str] = []
        if n_blank := int((in_pair & lost | (self.arms.codes < 0)).sum()):
            opening, columns = f"Left out: {counted(n_blank, 'person')} with no value of ", self._columns
            notes.append(Note(opening, quoted(columns.outcome_name), " or of ", quoted(columns.treatment), "."))
        if n_weightless := int((in_pair & ~self._enrolled).sum()):
            notes.append(left_out(n_weightless, "a weight of zero"))
        return notes
