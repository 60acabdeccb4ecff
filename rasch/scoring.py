"""Scoring persons at known item values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rasch.cml.sufficient import Cells, reduce
from rasch.cml.support import Support
from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.conversion import Norm, in_reporting_units
from rasch.common.errors import require_option
from rasch.common.questionnaire import Questionnaire
from rasch.persons import METHODS, Traits, estimate_traits, usable_scores


@dataclass(frozen=True, eq=False)
class RaschScorer:
    """All that a Rasch fit needs to score anybody, and nothing of the persons that it was fitted to."""

    questions: Questionnaire
    log_weights: Floats
    """By item and score, at a trait of 0. They are -inf for a category that the fit could not place."""
    norm: Norm

    def score(self, data: pd.DataFrame, method: str = "warm") -> pd.DataFrame:
        require_option("method", method, METHODS)
        scores = self.questions.read(data)
        self.questions.refuse_miscoded(data, scores, self.log_weights.T[..., None], np.ones((scores.shape[1], 1)))
        possible = np.arange(self.log_weights.shape[1]) <= self.questions.tops[:, None]
        statistics, cell = reduce(usable_scores(scores, self._support, possible), possible.shape[1])
        traits = self._traits(statistics.cells, method)
        total, n_answers = self.questions.sum_rule.sums(scores)
        columns = in_reporting_units(traits.estimate[cell], traits.se[cell], self.norm, self._ends)
        table = pd.DataFrame({"score": total, "n_answers": n_answers} | columns, index=data.index)
        return table if n_answers.all() else table.where(table["n_answers"] > 0)

    def score_table(self, method: str = "warm") -> pd.DataFrame:
        """A row for each sum over the `summed` items, or over those of each form."""
        require_option("method", method, METHODS)
        sums = self.questions.sums_of(self.summed)
        return self.questions.joined([self._table(items, method) for items in sums], sums)

    def persons_by_sum(self, scores: Scores, counts: Floats | None) -> Ints:
        """For each row of `score_table`, how many of these persons answered all its items and have its sum."""
        questions, found = self.questions, []
        for items in questions.sums_of(self.summed):
            complete = (scores[:, items] >= 0).all(axis=1)
            raw, weights = scores[:, items][complete].sum(axis=1), None if counts is None else counts[complete]
            by_raw = np.bincount(raw, weights, questions.tops[items].sum() + 1)
            found.append(by_raw if questions.sum_rule.step > 0 else by_raw[::-1])
        return np.concatenate(found).astype(np.int64)

    def _table(self, items: Flags, method: str) -> pd.DataFrame:
        """A sum beyond the categories in use takes the nearest estimate."""
        rule, support = self.questions.sum_rule, self._support
        raw = np.arange(self.questions.tops[items].sum() + 1)
        constant = support.lowest[items & ~support.estimated].sum()  # what everybody scored on the other items
        traits = self._at_raw_scores(items, np.clip(raw - constant, *self._raw_range(items)), method)
        index = pd.Index(rule.first[items].sum() + rule.step * raw, name=rule.name)
        return pd.DataFrame(in_reporting_units(traits.estimate, traits.se, self.norm, self._ends), index).sort_index()

    @property
    def summed(self) -> Flags:
        """The items in the table's sum: all but those to which the fit saw no informative answer."""
        return np.asarray(self._support.used.any(axis=1))

    @cached_property
    def _support(self) -> Support:
        return Support(self.log_weights > -np.inf)

    def _raw_range(self, items: Flags) -> tuple[int, int]:
        support = self._support
        return int(support.lowest @ (items & support.estimated)), int(support.highest @ (items & support.estimated))

    @cached_property
    def _ends(self) -> tuple[float, float]:
        lowest, highest = self._at_raw_scores(self.summed, np.array(self._raw_range(self.summed)), "warm").estimate
        return lowest, highest

    def _at_raw_scores(self, items: Flags, raw: Ints, method: str) -> Traits:
        """The estimates of persons who answered all of these items that have an estimate."""
        answered = (items & self._support.estimated)[None]
        return self._traits(Cells(answered, np.zeros_like(raw), raw, np.ones(len(raw))), method)

    def _traits(self, cells: Cells, method: str) -> Traits:
        log_weights = np.where(self.summed[:, None], self.log_weights, 0.0)  # no cell has these items
        log_weights[~self.summed, 1:] = -np.inf
        return estimate_traits(log_weights, cells, warm=method == "warm")
