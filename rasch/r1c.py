"""Glas's R1c: do the category totals within score groups follow the model?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rasch import limits, margins
from rasch.answers import Scores
from rasch.arrays import Floats, Ints
from rasch.errors import DataError, require_option
from rasch.estimation import whitening
from rasch.parts import Part, degrees_of_freedom, design_corrected, part_of
from rasch.persons import Persons
from rasch.pooling import ENOUGH, pooled_scores, single_scores, with_lowest
from rasch.replications import Progress, generator
from rasch.results import TestResult
from rasch.sample import Calibration
from rasch.support import Support

NAME = "R1c"


def r1c(
    persons: Persons,
    score_groups: str,
    p_value: str,
    replications: int,
    seed: int,
    workers: int | None,
    progress: Progress | None,
) -> TestResult:
    require_option("score_groups", score_groups, ("auto", "each"))
    require_option("p_value", p_value, ("auto", "asymptotic", "simulated"))
    if not isinstance(replications, int | np.integer) or replications < 1:
        raise DataError(f"replications must be a whole number, 1 or more, not {replications!r}.")
    limits.require_within(replications, limits.MAX_REPLICATIONS, "replications", "Ask for fewer.")
    fitted = persons.fitted
    groups = single_scores(fitted) if score_groups == "each" else pooled_scores(fitted, persons.level)
    parts = [part_of(fitted, rows) for rows in groups]
    statistic = sum(float(part.residuals @ part.residuals) for part in parts)
    df = degrees_of_freedom(fitted, parts)
    if df < 1:
        return TestResult.not_testable(NAME, "no degrees of freedom are left")

    thin = _thin(fitted, parts, df)
    obstacle = _obstacle_to_simulation(fitted)
    if p_value == "simulated" and obstacle:
        return TestResult.not_testable(NAME, f"the p-value cannot be simulated {obstacle}")
    note = f"Scores are pooled into {len(parts)} groups." if len(parts) < len(fitted.solution.kept) else ""
    if p_value == "simulated" or (p_value == "auto" and thin and not obstacle):
        draws = _simulated(fitted, parts, replications, seed, workers, progress)
        chance = (1 + np.count_nonzero(draws >= statistic * (1 - 1e-7) - 1e-7)) / (1 + len(draws))
        source = f"The p-value is from {len(draws):,} tables with the observed margins (seed {seed})."
        return TestResult(NAME, statistic, df, float(chance), "simulated", f"{note} {source}".strip())
    if thin and p_value == "auto":
        note = f"{note} Expected counts are thin, but the p-value cannot be simulated {obstacle}.".strip()
    if fitted.sample.sampling.design_based:
        return design_corrected(NAME, statistic, fitted, parts, note)
    return TestResult.chi_square(NAME, statistic, df, note)


def _thin(fitted: Calibration, parts: Sequence[Part], df: int) -> bool:
    """A cell adds about one over its expected count to the statistic's variance, which should be twice its df."""
    support, excess = fitted.solution.support, 0.0
    for part in parts:
        counts = np.zeros(support.size)
        counts[part.parameters] = part.expected
        expected = with_lowest(support, counts, part.answers)
        possible = expected > 1e-9 * part.answers.max()
        excess += (1 / expected[possible & (expected < ENOUGH - 1e-6)]).sum()
    return excess > 0.05 * df


def _obstacle_to_simulation(fitted: Calibration) -> str:
    sample, solution = fitted.sample, fitted.solution
    if sample.sampling.design_based:
        return "under a sampling design"
    if solution.statistics.cells.weight.sum() * solution.support.estimated.sum() > limits.MAX_SIMULATED_ANSWERS:
        return f"for more than {limits.MAX_SIMULATED_ANSWERS:,} answers"
    if solution.statistics.cells.sets[:, solution.support.estimated].sum(axis=1).max() < 3:
        return "when nobody answered three items"
    return ""


@dataclass(frozen=True, eq=False)
class _Statistic:
    """R1c of other tables with the same margins, whose estimates are the same too."""

    item: Ints
    score: Ints
    starts: Ints
    whitening: Any
    offset: Floats

    def __call__(self, tables: Scores) -> Floats:
        totals = np.add.reduceat(tables[:, self.item] == self.score[:, None], self.starts, axis=2, dtype=np.int32)
        residuals = self.whitening @ totals.T.reshape(-1, len(tables)) - self.offset[:, None]
        squares: Floats = (residuals**2).sum(axis=0)
        return squares


def _simulated(
    fitted: Calibration,
    parts: Sequence[Part],
    replications: int,
    seed: int,
    workers: int | None,
    progress: Progress | None,
) -> Floats:
    from scipy.sparse import block_diag, csr_array

    solution, support = fitted.solution, fitted.solution.support
    tables = [_persons_in_order(fitted, part.rows) for part in parts]
    statistic = _Statistic(
        (np.cumsum(support.estimated) - 1)[support.item],
        support.score.astype(np.int8),
        np.cumsum([0, *(table.shape[1] for table in tables[:-1])]),
        block_diag([csr_array(_widened(part, support)) for part in parts], format="csr"),
        np.concatenate([part.expected @ part.whitening for part in parts]),
    )
    draws = margins.simulate(np.ascontiguousarray(np.hstack(tables)), statistic, replications, seed, workers, progress)
    # A rating scale does not reproduce the category totals. The tables fix that part of R1c, so it is drawn anew.
    root = whitening(solution.moments.information, solution.statistics.cells.weight.sum())
    if (fixed_df := root.shape[1] - solution.n_parameters) > 0:
        fixed = (solution.statistics.totals[support.free] - solution.moments.expected) @ root
        draws += generator(seed).chisquare(fixed_df, len(draws)) - fixed @ fixed
    return draws


def _widened(part: Part, support: Support) -> Floats:
    matrix = np.zeros((part.rank, support.size))
    matrix[:, part.parameters] = part.whitening.T
    return matrix


def _persons_in_order(fitted: Calibration, rows: Ints) -> Scores:
    """One column per person, sorted, so that neither the order of the rows nor `counts` changes the draws."""
    sample = fitted.sample
    table = sample.scores.T[:, np.repeat(rows, sample.weight[rows].astype(np.int64))][fitted.solution.support.estimated]
    return table[:, np.lexsort(table)]
