"""From a fit to a scorer, and `dif.score` and `dif.score_table`, which use one at once."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from dif.calibration.coverage import Coverage, NumberRange, cells_of
from dif.calibration.priors import LEAST_SD, person_sd
from dif.calibration.reading import linear_part, scoring_equations, term_values
from dif.calibration.scorer import DifScorer, Undetermined, posterior_moments
from dif.design.coding import ColumnCoding
from dif.design.equations import Equations
from dif.design.settings import columns_of
from dif.fitting.results import Fit, solution_of
from dif.fitting.solution import Solution
from dif.formula import Term
from dif.problem import Problem
from rasch import limits
from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.conversion import Norm
from rasch.common.errors import DataError
from rasch.common.kept_labels import labels_of
from rasch.common.questionnaire import Questionnaire

_NEGLIGIBLE = 1e-7


def score(fit: Fit, data: pd.DataFrame, method: str = "posterior") -> pd.DataFrame:
    """Score any persons: score (the sum of their answers), n_answers, estimate, se, t_score, t_score_se, score_100.

    With the `method` "posterior" the estimate is that of `posterior_means`, but for a person from a new cluster. With
    "common" everybody starts from one distribution of the trait, so that groups are told apart only by their DIF.
    """
    return learn_scorer(fit)[0].score(data, method)


def score_table(fit: Fit, *, at: Mapping[str, float] | None = None) -> pd.DataFrame:
    """For each group of the DIF terms and each sum of all the answers as coded, the trait's expected value.

    All groups start from one distribution of the trait. `at` gives values of numeric DIF columns, by default the means.
    """
    return learn_scorer(fit)[0].score_table(at)


def learn_scorer(fit: Fit, smallest_group: int = 1) -> tuple[DifScorer, int]:
    """A scorer that knows nothing of any group with fewer persons than that, and the persons in those groups."""
    solution = require_converged(fit)
    problem, profiles = solution.problem, solution.problem.profiles
    equations = scoring_equations(solution)
    weights = problem.profile_weights
    values = term_values(equations.terms, profiles)
    norm = _norm(equations, values, weights * (solution.trait_limits() == 0), weights.sum())

    coverage, known = _coverage(problem, weights, smallest_group)
    if not known.any():
        raise DataError(
            f"Every group has fewer than {smallest_group} persons. Set keep_small_groups=True to save them."
        )
    in_use = np.asarray(values[:, known].any(axis=1))
    equations, values = equations.with_terms(in_use), values[in_use][:, known]
    gaps = tuple(_undetermined(fit, set(equations.terms)))
    answers, sampling = problem.sample.answers, problem.sample.sampling
    questions = Questionnaire.of(answers, labels_of(problem.data, answers.items, answers.codes), sampling)
    scorer = DifScorer(questions, equations, coverage, gaps, norm, estimates_at_ends(equations, values, norm))
    return scorer, int(_persons(problem, known.astype(np.intp))[0])


def require_converged(fit: Fit) -> Solution:
    solution = solution_of(fit)
    if not fit.converged:
        raise DataError("The fit did not converge, so nobody can be scored with it. Use fewer terms or more data.")
    return solution


def _norm(equations: Equations, values: Floats, weights: Floats, total_weight: float) -> Norm:
    """The trait's mean and standard deviation over all the groups whose mean is finite, which have these weights."""
    if weights.sum() < total_weight / 2:
        raise DataError(
            "Most persons' trait has no finite mean, because the reference group has only the lowest or only the "
            "highest scores. Choose another with `reference`."
        )
    means = equations.mean @ values
    mean = np.average(means, weights=weights)
    variance = np.average((means - mean) ** 2 + person_sd(equations, values) ** 2, weights=weights)
    return Norm(float(mean), float(np.sqrt(variance + equations.cluster_sd**2)))


def _coverage(problem: Problem, weights: Floats, smallest_group: int) -> tuple[Coverage, Flags]:
    """What the scorer will accept, and which of the fitted profiles that takes in."""
    profiles, variances = problem.profiles, problem.variance_groups.coding
    columns = list(dict.fromkeys([*columns_of(problem.formulas.terms), *variances.columns]))
    grouping = [name for name in columns if profiles.variables[name].is_grouping or name in variances.columns]
    crossed = [[name for name in grouping if name in columns_of([term])] for term in problem.formulas.terms]
    if variances.others is None:
        crossed.append(list(variances.columns))
    known, cells = np.ones(profiles.n_profiles, dtype=bool), {}
    found = {names: cells_of(profiles, names) for names in [*zip(grouping), *filter(None, map(tuple, crossed))]}
    for cell, _ in found.values():
        known &= _persons(problem, cell)[cell] >= smallest_group
    for names, (cell, labels) in found.items():
        cells[names] = tuple(sorted(labels[k] for k in np.unique(cell[known])))
    codings = []
    for coding in (coding for coding in profiles.codings if coding.name in columns):
        if coding.levels is not None:
            levels = {level for (level,) in cells.pop((coding.name,))}
            kept = [k for k, level in enumerate(coding.levels) if level in levels]
            coding = ColumnCoding(
                coding.name, tuple(coding.levels[k] for k in kept), tuple(coding.codes[k] for k in kept)
            )
        codings.append(coding)
    ranges = {name: _range(profiles.variables[name].values, weights) for name in columns if name not in grouping}
    return Coverage(tuple(codings), ranges, cells), known


def _persons(problem: Problem, cell: Ints) -> Floats:
    """The distinct persons in each cell of the profiles, with room for two cells at least."""
    sample, of_row = problem.sample, cell[problem.profiles.of_row]
    person = sample.sampling.person
    rows = slice(None) if person is None else group_rows([of_row, person], len(of_row))[1]
    return np.bincount(of_row[rows], sample.counts[rows], 2).astype(np.float64)


def _range(values: Floats, weights: Floats) -> NumberRange:
    """The limits lie half the range beyond the fitted values, and are rounded so that they give away nobody's."""
    low, high = values.min(), values.max()
    digits = -int(np.floor(np.log10(high - low)))
    lowest = np.floor((low - (high - low) / 2) * 10.0**digits) / 10.0**digits
    highest = np.ceil((high + (high - low) / 2) * 10.0**digits) / 10.0**digits
    mean = round(float(np.average(values, weights=weights)), digits + 2)
    return NumberRange(mean, float(max(lowest, 0) if low >= 0 else lowest), float(highest))


def _undetermined(fit: Fit, kept: set[Term]) -> Iterator[Undetermined]:
    """An item in a group that was never asked it; the trait, and so the DIF, of a group with only extreme scores."""
    solution = solution_of(fit)
    problem, gaps = solution.problem, set()

    def add(item: str | None, terms: Sequence[Term], weights: Floats) -> None:
        moved = [(term, w) for term, w in zip(terms, weights, strict=True) if abs(w) > _NEGLIGIBLE and term in kept]
        if moved:
            gaps.add((item, tuple((term, round(float(weight / moved[0][1]), 10)) for term, weight in moved)))

    for direction in solution.identification.directions.T:
        moves = linear_part(problem, direction)
        for step, item in np.argwhere(np.abs(moves.easiness).max(axis=2) > _NEGLIGIBLE):
            add(fit.items[item], moves.terms, moves.easiness[step, item])
    for direction in solution.limit.directions.T:
        moves = linear_part(problem, direction)
        add(None, moves.terms, moves.mean)
    infinite = {term for item, weights in gaps if item is None for term, _ in weights}
    unknown = fit.coefficients[(fit.coefficients["kind"] == "dif") & ~np.isfinite(fit.coefficients["estimate"])]
    for item, name in zip(unknown["item"], unknown["term"], strict=True):
        if fit.terms[name] in infinite:
            add(item, [fit.terms[name]], np.ones(1))
    return (Undetermined(item, dict(weights)) for item, weights in sorted(gaps, key=repr))


def estimates_at_ends(equations: Equations, values: Floats, norm: Norm) -> tuple[float, float]:
    """The lowest and the highest estimate that any answers give in any group, under the common distribution."""
    common, values = equations.with_one_trait(norm.mean, max(norm.sd, LEAST_SD)), values[equations.in_items]
    distinct = values[:, group_rows(values, values.shape[1])[1]]
    distinct = distinct[:, np.lexsort(distinct)][:, :: -(-distinct.shape[1] // limits.MAX_GROUPS)]
    rising = (common.slopes @ distinct).T > 0
    scores = (np.concatenate([~rising, rising]) * equations.top_scores).astype(np.int8)
    estimates = posterior_moments(common, distinct, np.tile(np.arange(len(rising)), 2), scores)[0]
    return float(estimates.min()), float(estimates.max())
