"""Glas's R1c: do the category totals within score groups follow the model?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasch.checks.parts import SamplePart, absorbed_directions, degrees_of_freedom, design_corrected, part_of
from rasch.checks.pooling import ENOUGH, pooled_scores, single_scores, weight_of_one, with_lowest
from rasch.checks.simulated import PValue, answer_table
from rasch.cml.sample import Calibration
from rasch.cml.support import Support
from rasch.common.answers import Scores
from rasch.common.arrays import Floats, Ints
from rasch.common.errors import require_option
from rasch.common.replications import generator
from rasch.common.significance import TestResult
from rasch.persons import Persons

NAME = "R1c"

_LEAST_VARIANCE = 1.0  # in persons; one unexpected answer adds about one over the variance to the statistic


def r1c(persons: Persons, score_groups: str, p_value: PValue) -> TestResult:
    require_option("score_groups", score_groups, ("auto", "each"))
    fitted = persons.fitted
    if not len(fitted.informative):
        return TestResult.not_testable(NAME, "every person's raw score fixes their answers")
    if score_groups == "each":
        residuals = _all_residuals(fitted, single_scores(fitted))
    else:
        residuals = _stable_residuals(fitted, pooled_scores(fitted, persons.level))
    parts, statistic, df = residuals.parts, residuals.statistic, residuals.df
    note = f"Scores are pooled into {len(parts)} groups." if len(parts) < len(fitted.solution.kept) else ""
    if fitted.sample.sampling.design_based:
        test = design_corrected(NAME, statistic, fitted, parts, note)
    else:
        test = TestResult.chi_square(NAME, statistic, df, note)
    return p_value.settle(
        test, fitted, _thin(fitted, residuals), lambda: _simulated(fitted, residuals, p_value) - statistic
    )


@dataclass(frozen=True, eq=False)
class _GroupResiduals:
    parts: Sequence[SamplePart]
    df: int
    absorbed: Floats | None = None
    """The directions to take out of the residuals. None where estimation has made them zero already."""
    least_count: float = 0.0
    """A category whose expected count is below this has no part in the statistic."""

    @property
    def statistic(self) -> float:
        return float(_sum_of_squares(np.concatenate([part.residuals for part in self.parts]), self.absorbed))


def _all_residuals(fitted: Calibration, groups: Sequence[Ints]) -> _GroupResiduals:
    parts = [part_of(fitted, rows) for rows in groups]
    return _GroupResiduals(parts, degrees_of_freedom(fitted, parts))


def _stable_residuals(fitted: Calibration, groups: Sequence[Ints]) -> _GroupResiduals:
    """Without the totals that a single person could rule, such as that of a top category among the low scorers.

    No pooling of scores can fill those. The remaining residuals no longer sum to zero over the groups, so the
    directions in which the estimates move them are projected out, and counted off the degrees of freedom.
    """
    least_variance = _LEAST_VARIANCE * weight_of_one(fitted)
    parts = [part_of(fitted, rows, least_variance=least_variance) for rows in groups]
    absorbed = absorbed_directions(fitted, parts, fitted.solution.basis)
    df = absorbed.shape[0] - absorbed.shape[1]
    if df < 1:  # so small a table has only rare totals, and its p-value is simulated
        return _all_residuals(fitted, groups)
    return _GroupResiduals(parts, df, absorbed, least_variance / 2)


def _sum_of_squares(residuals: Floats, absorbed: Floats | None) -> Floats:
    """Over the first axis, less the part that lies in the absorbed directions."""
    squares: Floats = (residuals**2).sum(axis=0)
    return squares if absorbed is None else squares - ((absorbed.T @ residuals) ** 2).sum(axis=0)


def _thin(fitted: Calibration, residuals: _GroupResiduals) -> bool:
    """A cell adds about one over its expected count to the statistic's variance, which should be twice its df."""
    support, excess = fitted.solution.support, 0.0
    for part in residuals.parts:
        counts = np.zeros(support.size)
        counts[part.parameters] = part.expected
        expected = with_lowest(support, counts, part.answers)
        tested = expected > max(1e-9 * part.answers.max(), residuals.least_count)
        excess += (1 / expected[tested & (expected < ENOUGH - 1e-6)]).sum()
    return excess > 0.05 * residuals.df  # 2.5% of the variance, which takes a level of 5% to about 5.2%


@dataclass(frozen=True, eq=False)
class _Statistic:
    """R1c of other tables with the same margins, whose estimates are the same too."""

    item: Ints
    score: Ints
    starts: Ints
    whitening: Any
    offset: Floats
    absorbed: Floats | None

    def __call__(self, tables: Scores) -> Floats:
        totals = np.add.reduceat(tables[:, self.item] == self.score[:, None], self.starts, axis=2, dtype=np.int32)
        residuals = self.whitening @ totals.T.reshape(-1, len(tables)) - self.offset[:, None]
        return _sum_of_squares(residuals, self.absorbed)


def _simulated(fitted: Calibration, residuals: _GroupResiduals, p_value: PValue) -> Floats:
    from scipy.sparse import block_diag, csr_array

    support, parts, absorbed = fitted.solution.support, residuals.parts, residuals.absorbed
    # A rating scale does not reproduce the category totals. The tables fix that part of R1c, so it is drawn anew.
    fixed_df = 0
    if fitted.sample.families is not None:
        absorbed = absorbed_directions(fitted, parts, None)
        fixed_df = residuals.df - (absorbed.shape[0] - absorbed.shape[1])
    tables = [answer_table(fitted, part.rows) for part in parts]
    statistic = _Statistic(
        (np.cumsum(support.estimated) - 1)[support.item],
        support.score.astype(np.int8),
        np.cumsum([0, *(table.shape[1] for table in tables[:-1])]),
        block_diag([csr_array(_widened(part, support)) for part in parts], format="csr"),
        np.concatenate([part.expected @ part.whitening for part in parts]),
        absorbed,
    )
    draws = p_value.draws(np.hstack(tables), statistic)
    if fixed_df > 0:
        draws += generator(p_value.seed).chisquare(fixed_df, len(draws))
    return draws


def _widened(part: SamplePart, support: Support) -> Floats:
    matrix = np.zeros((part.rank, support.size))
    matrix[:, part.parameters] = part.whitening.T
    return matrix
