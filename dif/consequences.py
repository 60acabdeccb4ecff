"""Does the DIF matter? Its effect on the gaps between groups and on expected scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif.results import Fit
from dif.settings import columns_of
from dif.solution import Solution, solve
from dif.summary import summarise
from rasch.arrays import Floats, Ints
from rasch.errors import DataError
from rasch.limits import require_grouping
from rasch.results import Result

# Standard normal values of the trait. An even grid stays accurate where a large variance makes the item curves steep.
_GRID = np.linspace(-5, 5, 101)
_VALUES_AT_A_TIME = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Impact(Result):
    gaps: pd.DataFrame
    """By trait term: with_dif, with_dif_se, without_dif, without_dif_se, change, and change_in_sds (of the trait)."""
    scores: pd.DataFrame
    """By group: n_persons, the expected sum score with_dif and without_dif at the same trait, their difference, and
    the largest_difference within 2.5 standard deviations of the group's mean. Scores count from 0, over all items."""
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return "The effect of DIF on group gaps and expected scores", [self.gaps, self.scores]


def impact(fit: Fit) -> Impact:
    """Refit without the DIF terms to see how the gaps move, and remove them from the fit to see how scores do."""
    solution, problem = fit._solution, fit._solution.problem
    if not fit.dif:
        raise DataError("The model has no DIF terms, so there is no effect to report. Give `dif`.")
    plain = summarise(solve(problem.with_dif(None)), bounds=False)
    with_dif, without = (own.coefficients[own.coefficients.kind == "trait"].set_index("term") for own in (fit, plain))
    variance = np.average(solution.sds[problem.variance_of_row] ** 2, weights=problem.sample.overall_weights)
    sd = np.sqrt(variance + (solution.sds[-1] ** 2 if fit.cluster else 0))
    gaps = pd.DataFrame(
        {
            "with_dif": with_dif.estimate,
            "with_dif_se": with_dif.se,
            "without_dif": without.estimate,
            "without_dif_se": without.se,
            "change": with_dif.estimate - without.estimate,
            "change_in_sds": (with_dif.estimate - without.estimate) / (sd or np.nan),
        }
    )
    scores = _expected_scores(solution)
    notes = ["Without DIF, every group has the item parameters of the reference levels, with numeric terms at zero."]
    if not np.isfinite(gaps.to_numpy()).all() or scores.isna().to_numpy().any():
        notes.append("Values are missing where a coefficient has no finite estimate, or the trait has no variance.")
    if not (fit.converged and plain.converged):
        notes.append("A fit did not converge. Do not use these numbers.")
    return Impact(gaps, scores, tuple(notes))


def _expected_scores(solution: Solution) -> pd.DataFrame:
    problem, design, sample = solution.problem, solution.problem.design, solution.problem.sample
    profiles = problem.profiles
    columns = [name for name in columns_of(problem.formulas.dif_terms) if profiles.variables[name].is_grouping]
    group, names = profiles.groups(columns)
    require_grouping(" and ".join(columns), len(names), sample.sampling.n_persons)
    weights = np.bincount(profiles.of_row, sample.overall_weights)
    is_dif = np.array([coefficient.kind == "dif" for coefficient in design.coefficients])
    both = [design.logit_weights(solution.finite_parameters, sample.top_scores, omit=omit) for omit in (None, is_dif)]
    between = solution.sds[-1] if sample.clusters else 0.0
    sds = np.hypot(solution.sds[problem.variance_groups.of_profile], between)

    curves = np.zeros((2, len(names), len(_GRID)))
    stride = max(_VALUES_AT_A_TIME // (len(_GRID) * both[0][..., 0].size), 1)
    for start in range(0, profiles.n_profiles, stride):
        some = slice(start, start + stride)
        for curve, logit_weights in zip(curves, both, strict=True):
            totals = _sum_scores(logit_weights @ design.covariates[:, some], sds[some], sample.top_scores)
            np.add.at(curve, group[some], totals * weights[some, None])
    curves /= np.bincount(group, weights)[:, None]
    # A sum over all items is unknown for a group that was never asked one of them.
    for direction in solution.identification.directions.T:
        for curve, omit in zip(curves, (None, is_dif), strict=True):
            moved = design.logit_weights(direction, sample.top_scores, omit)[1]
            curve[group[(np.abs(moved[moved.any(axis=1)] @ design.covariates) > 1e-6).any(axis=0)]] = np.nan
    density = np.exp(-(_GRID**2) / 2)
    with_dif, without = curves @ (density / density.sum())
    differences = (curves[0] - curves[1])[:, np.abs(_GRID) <= 2.5]
    table = {
        "n_persons": np.bincount(group[profiles.of_row], sample.counts).astype(int),
        "with_dif": with_dif,
        "without_dif": without,
        "difference": with_dif - without,
        "largest_difference": differences[np.arange(len(names)), np.abs(differences).argmax(axis=1)],
    }
    return pd.DataFrame(table, pd.Index(names, name="group"))


def _sum_scores(logits: Floats, sds: Floats, top_scores: Ints) -> Floats:
    """(profile, grid point), from (score, item, profile) log odds at each profile's mean."""
    scores = np.arange(len(logits))[:, None, None, None]
    logits = np.where(scores <= top_scores[:, None, None], logits[..., None] + scores * sds[:, None] * _GRID, -np.inf)
    odds = np.exp(logits - logits.max(axis=0))
    totals: Floats = ((scores * odds).sum(axis=0) / odds.sum(axis=0)).sum(axis=0)
    return totals
