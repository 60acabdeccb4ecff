"""Scoring persons under a DIF model's coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from dif.calibration.coverage import Coverage, cells_of
from dif.calibration.grids import given_sums, posteriors
from dif.calibration.priors import LEAST_SD
from dif.calibration.reading import term_values
from dif.design.covariates import Profiles
from dif.design.equations import Equations
from dif.design.settings import columns_of
from dif.formula import Term
from rasch.common.answers import Scores
from rasch.common.arrays import Flags, Floats, Ints, some_of
from rasch.common.conversion import Norm, in_reporting_units
from rasch.common.errors import DataError, counted, listing, require_option
from rasch.common.questionnaire import Questionnaire

METHODS = ("posterior", "common")
_TYPICAL_ROWS = 30  # whose items' curves, averaged, stand for everybody's when the answers are checked


@dataclass(frozen=True, eq=False)
class Undetermined:
    """A predictor that the fit could not estimate for some persons: those for whom this sum of terms is not zero."""

    item: str | None
    """None stands for the trait's mean."""
    weights: Mapping[Term, float]

    def applies(self, profiles: Profiles) -> Flags:
        sums = np.array(list(self.weights.values())) @ term_values(list(self.weights), profiles)
        applies: Flags = np.abs(sums) > 1e-6
        return applies


@dataclass(frozen=True, eq=False)
class DifScorer:
    """All that a DIF fit needs to score anybody, and nothing of the persons that it was fitted to."""

    questions: Questionnaire
    equations: Equations
    coverage: Coverage
    undetermined: tuple[Undetermined, ...]
    norm: Norm
    ends: tuple[float, float]
    """The estimates that count as 0 and 100."""

    def score(self, data: pd.DataFrame, method: str = "posterior") -> pd.DataFrame:
        require_option("method", method, METHODS)
        scores = self.questions.read(data)
        total, n_answers = self.questions.sum_rule.sums(scores)
        used, profiles = self.coverage.of_columns(self.columns(method)).read(data, n_answers > 0)
        estimate, se = np.full((2, len(data)), np.nan)
        if used.any():
            scores = scores if used.all() else scores.T[:, used].T
            self._require_determined(profiles, scores, method)
            equations = self.equations if method == "posterior" else self._common
            values = term_values(equations.terms, profiles)
            typical = values[:, some_of(profiles.of_row, _TYPICAL_ROWS)]
            steps, slopes = equations.steps_at(typical), equations.slopes @ typical
            self.questions.refuse_miscoded(data, scores, steps, slopes, equations.joint_family)
            estimate[used], se[used] = posterior_moments(equations, values, profiles.of_row, scores)
        columns = {"score": total, "n_answers": n_answers} | in_reporting_units(estimate, se, self.norm, self.ends)
        table = pd.DataFrame(columns, index=data.index)
        return table if n_answers.all() else table.where(pd.Series(n_answers > 0, data.index), axis=0)

    def score_table(self, at: Mapping[str, float] | None = None) -> pd.DataFrame:
        """For each group that the DIF terms tell apart, the trait's mean given each sum, under the common prior."""
        coverage = self.coverage.of_columns(self.columns("common"))
        groups = coverage.groups(at or {})
        used, profiles = coverage.read(groups, np.ones(len(groups), dtype=bool))
        if not used.all():
            raise DataError(f'at gives a number for each column, as in {{"age": 40}}, not {at!r}.')
        sums = self.questions.sums_of(np.ones(len(self.questions.codes), dtype=bool))
        return self.questions.joined([self._table(items, groups, profiles) for items in sums], sums)

    def _table(self, items: Flags, groups: pd.DataFrame, profiles: Profiles) -> pd.DataFrame:
        # A sum means nothing in a group for which one of its items has no estimate.
        rule, names = self.questions.sum_rule, set(compress(self.questions.codes, items))
        lacking = [part.applies(profiles) for part in self.undetermined if part.item in names]
        known = ~np.logical_or.reduce([np.zeros(profiles.n_profiles, dtype=bool), *lacking])[profiles.of_row]
        equations = self._common.with_items(items)
        values = term_values(equations.terms, profiles)[:, profiles.of_row[known]]
        sums = rule.first[items].sum() + rule.step * np.arange(equations.top_scores.sum() + 1)
        by_group = np.array([given_sums(equations, column[:, None]) for column in values.T])
        estimate, se = by_group.reshape(-1, 2, len(sums)).transpose(1, 0, 2)[..., sums.argsort()].reshape(2, -1)
        keys = groups[known].loc[groups.index[known].repeat(len(sums))]
        sums_of_rows = np.tile(np.sort(sums), known.sum())
        index = pd.MultiIndex.from_arrays([*(keys[name] for name in keys), sums_of_rows], names=[*keys, rule.name])
        table = pd.DataFrame(in_reporting_units(estimate, se, self.norm, self.ends), index)
        return table if len(keys.columns) else table.set_axis(index.get_level_values(0))

    def columns(self, method: str = "posterior") -> list[str]:
        """The covariates that a method reads."""
        if method == "posterior":
            return self.coverage.columns
        lacking = [term for part in self.undetermined if part.item is not None for term in part.weights]
        return columns_of([*self._common.terms, *lacking])

    @cached_property
    def _common(self) -> Equations:
        return self.equations.with_one_trait(self.norm.mean, max(self.norm.sd, LEAST_SD))

    def _require_determined(self, profiles: Profiles, scores: Scores, method: str) -> None:
        for part in self.undetermined:
            if part.item is None and method == "common":
                continue
            rows = part.applies(profiles)[profiles.of_row]
            if part.item is not None:
                rows &= scores[:, list(self.questions.codes).index(part.item)] >= 0
            if rows.any():
                raise _undetermined(part, profiles, rows)


def _undetermined(part: Undetermined, profiles: Profiles, rows: Flags) -> DataError:
    columns = columns_of(part.weights)
    cell, cells = cells_of(profiles, columns)
    groups = listing(repr(", ".join(cells[k])) for k in np.unique(cell[profiles.of_row[rows]]))
    where = f" where {' and '.join(map(repr, columns))} is {groups}" if columns else ""
    if part.item is None:
        what, remedy = "no finite trait mean", 'Leave those rows out, or score them with the method "common".'
    else:
        what, remedy = f"no estimate for {part.item!r}", "Blank their answers to that item."
    return DataError(f"The model has {what}{where} ({counted(rows.sum(), 'row')}). {remedy}")


def posterior_moments(equations: Equations, values: Floats, profile: Ints, scores: Scores) -> Floats:
    """Each row's posterior mean, and beneath it the standard deviation."""
    found = np.empty((2, len(profile)))
    for rows, integrals in posteriors(equations, values, profile, scores):
        found[:, rows] = integrals.trait_moments()
    return found
