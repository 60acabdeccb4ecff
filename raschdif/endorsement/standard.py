"""The standard analyses that the paper compares its model with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rasch.common.answers import Scale
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import counted
from rasch.common.results import Result
from rasch.common.sampling import sum_rows
from rasch.common.significance import critical_values, two_sided
from raschdif.endorsement.data.survey import EndorsementSurvey, read_survey
from raschdif.endorsement.options import require_interval
from raschdif.endorsement.regression.clustered import ClusteredRegression, indicators

MOST_ENTRIES = 25_000_000
"""Answers times coefficients, in one ordered probit."""


@dataclass(frozen=True, eq=False, repr=False)
class Baselines(Result):
    """The standard analyses of an endorsement experiment, as `endorsement.baselines` makes them.

    Every frame has `estimate`, `se`, the interval's `lower` and `upper` ends, `p_value`, and the number of endorsed
    `answers`. `smaller_arm` is the fewer of the actor's respondents and the control's.

    Attributes
    ----------
    differences
        By policy and actor: the mean endorsed answer less the mean control answer, in steps of the scale.
    probit
        By actor: the endorsement's coefficient in an ordered probit with indicators of policy and unit.
    probit_by_unit
        The same with a coefficient for each unit and actor, and the `persons` in the unit. None without units.
    weighted
        Whether the answers were weighted.
    n_clusters
        The clusters that the standard errors allow for. None where respondents are taken to be independent.
    interval
        The level of the intervals.
    notes
        What a reader of these estimates should know.
    """

    differences: pd.DataFrame
    probit: pd.DataFrame
    probit_by_unit: pd.DataFrame | None
    weighted: bool
    n_clusters: int | None
    interval: float
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Differences in means and ordered probit coefficients, with {self.interval:.0%} intervals"
        return headline, [self.differences, self.probit]


@dataclass(frozen=True, eq=False)
class _Stacked:
    """An entry for each answer."""

    step: Ints
    policy: Ints
    endorser: Ints
    unit: Ints
    weight: Floats
    cluster: Ints

    def select(self, rows: Flags) -> "_Stacked":
        """Some answers, with their clusters numbered from 0 again."""
        columns = {name: values[rows] for name, values in vars(self).items()}
        return replace(_Stacked(**columns), cluster=np.unique(columns["cluster"], return_inverse=True)[1])


def baselines(
    data: pd.DataFrame,
    *,
    answers: Mapping[str, str],
    endorsers: Mapping[str, str] | str,
    control: object = "control",
    actors: Sequence[object] | None = None,
    scale: Scale = None,
    unit: str | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    interval: float = 0.9,
) -> Baselines:
    """Differences in means, and an ordered probit of all the answers together.

    Parameters
    ----------
    answers, endorsers, control, actors, scale, unit, weights, interval
        As in `fit`.
    cluster
        The column that standard errors are clustered by. By default they are clustered by respondent.
    """
    require_interval(interval)
    survey = read_survey(
        data, answers, endorsers, control, actors=actors, unit=unit, scale=scale, weights=weights, cluster=cluster
    )
    return baselines_of(survey, interval)


def baselines_of(survey: EndorsementSurvey, interval: float) -> Baselines:
    notes, counts, fieldwork = list(survey.notes), survey.answer_counts[1:], survey.fieldwork
    cluster, clustered = fieldwork.cluster, fieldwork.cluster_column is not None
    by_unit_counts = survey.answer_counts.sum(axis=2)
    within_units = bool((by_unit_counts[0] * by_unit_counts[1:]).any())
    if not clustered and not within_units:
        cluster, clustered = survey.units.codes, True
        notes.append("No unit has both control and endorsed answers, so standard errors are clustered by unit.")
    person, policy = np.nonzero(survey.scores >= 0)
    stacked = _Stacked(
        step=survey.steps[person, policy],
        policy=policy,
        endorser=survey.endorser[person, policy],
        unit=survey.units.codes[person],
        weight=fieldwork.weights[person],
        cluster=cluster[person],
    )
    actors = {"actor": survey.actors}
    is_plain = {fieldwork.weights_column, fieldwork.cluster_column, survey.unit_column} == {None}
    difference = _welch_difference if is_plain else _design_difference
    compared = stacked if within_units else replace(stacked, unit=np.zeros_like(stacked.unit))
    if within_units and survey.unit_column is not None:
        notes.append(_on_units(survey.answer_counts))
    estimates = np.array(
        [
            difference(compared.select((policy == j) & np.isin(stacked.endorser, [0, k])))
            for j in range(len(survey.policies))
            for k in range(1, len(survey.actors) + 1)
        ]
    )
    differences = _frame({"policy": survey.policies} | actors, counts.sum(axis=1).T, estimates, interval)
    differences["smaller_arm"] = np.minimum(counts.sum(axis=1), survey.answer_counts[0].sum(axis=0)).T.ravel()
    if differences["p_value"].isna().any():
        few = "clusters" if clustered else "answers"
        notes.append(f"A difference in means has no test where a group has fewer than two {few}, or neither varies.")
    probit = _frame(actors, counts.sum(axis=(1, 2)), _probit(survey, stacked, False, notes), interval)
    by_unit = None
    if survey.unit_column is not None:
        estimates = _probit(survey, stacked, True, notes)
        by_unit = _frame({"unit": survey.units.levels} | actors, counts.sum(axis=2).T, estimates, interval)
        by_unit = survey.with_arms(by_unit.assign(persons=np.repeat(survey.unit_persons, len(survey.actors))))
    return Baselines(
        differences=differences,
        probit=survey.with_arms(probit),
        probit_by_unit=by_unit,
        weighted=fieldwork.weights_column is not None,
        n_clusters=int(cluster.max()) + 1 if clustered else None,
        interval=interval,
        notes=tuple(dict.fromkeys(notes)),
    )


def _on_units(counts: Ints) -> str:
    """`counts` has the answers by endorser, unit and policy."""
    note = "Differences in means are taken within units, and averaged by the units' sizes."
    if alone := counts[1:, counts[0] == 0].sum() + counts[0, ~counts[1:].any(axis=0)].sum():
        note += f" That leaves out {counted(alone, 'answer')} with none to compare with, on that policy in that unit."
    return note


def _frame(labels: Mapping[str, Sequence[str]], answers: Ints, estimates: Floats, interval: float) -> pd.DataFrame:
    """`estimates` has a row for each combination of the labels: the estimate, its standard error and its df."""
    estimate, se, df = estimates.T
    margin = critical_values(df, interval) * se
    frame = pd.MultiIndex.from_product(list(labels.values()), names=list(labels)).to_frame(index=False)
    frame = frame.assign(estimate=estimate, se=se, lower=estimate - margin, upper=estimate + margin)
    return frame.assign(p_value=two_sided(estimate / se, df), answers=answers.ravel())


def _welch_difference(answers: _Stacked) -> tuple[float, float, float]:
    """Between the endorsed and the control answers: the estimate, its standard error and its degrees of freedom."""
    control, endorsed = answers.step[answers.endorser == 0], answers.step[answers.endorser > 0]
    if not len(endorsed):
        return np.nan, np.nan, np.nan
    estimate, sizes = endorsed.mean() - control.mean(), np.array([len(control), len(endorsed)])
    if sizes.min() < 2 or not (np.ptp(control) or np.ptp(endorsed)):
        return estimate, np.nan, np.nan
    variances = np.array([control.var(ddof=1), endorsed.var(ddof=1)]) / sizes
    return estimate, np.sqrt(variances.sum()), variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()


def _design_difference(answers: _Stacked) -> tuple[float, float, float]:
    """The same for weighted means, taken within each unit that has both kinds, with a clustered standard error."""
    from scipy.sparse import hstack

    endorsed = answers.endorser > 0
    answers = answers.select(np.isin(answers.unit, np.intersect1d(answers.unit[endorsed], answers.unit[~endorsed])))
    if not len(answers.step):
        return np.nan, np.nan, np.nan
    arm, unit = np.minimum(answers.endorser, 1), np.unique(answers.unit, return_inverse=True)[1]
    # With each arm weighted up to its whole unit, the arm's coefficient is the mean of the units' differences.
    cell = 2 * unit + arm
    weights = answers.weight * np.bincount(unit, answers.weight)[unit] / np.bincount(cell, answers.weight)[cell]
    design = hstack([indicators(arm - 1, 1), indicators(unit, unit.max() + 1)], format="csr")
    regression = ClusteredRegression(design, weights, answers.cluster)
    influences = regression.influences(np.eye(design.shape[1])[0])
    steps = answers.step.astype(float)
    estimate, se = (influences.T @ steps).sum(), np.linalg.norm(influences.T @ regression.residuals(steps))
    if min(len(np.unique(answers.cluster[arm == side])) for side in (0, 1)) < 2 or se < 1e-6:
        return estimate, np.nan, np.nan
    factor, df = regression.small_sample(influences)
    return estimate, se * np.sqrt(factor), df


def _probit(survey: EndorsementSurvey, answers: _Stacked, by_unit: bool, notes: list[str]) -> Floats:
    """The estimate, standard error and degrees of freedom of each actor's term, or of each unit and actor's."""
    n_actors, unit = len(survey.actors), answers.unit
    n_terms, first_term = (n_actors * len(survey.units.levels), unit * n_actors) if by_unit else (n_actors, 0)
    term = np.where(answers.endorser > 0, first_term + answers.endorser - 1, -1)
    estimates = np.full((n_terms, 3), np.nan)
    if len(set(map(len, survey.scale))) > 1:
        notes.append(
            "The ordered probit is not estimable: it shares thresholds, and the policies have different scales."
        )
        return estimates
    # A unit needs a finite level, and with a coefficient for each of its actors only its controls can give one.
    anchoring = (answers.endorser == 0) | (not by_unit)
    unit_side = _extreme(answers.step, np.where(anchoring, unit, -1), unit.max() + 1)
    kept = np.isin(unit, unit[anchoring]) & (unit_side[unit] == 0)
    side = _extreme(answers.step, np.where(kept, term, -1), n_terms)
    kept &= np.append(side, 0)[term] == 0
    answers, term = answers.select(kept), term[kept]
    fitted = np.unique(term[term >= 0])
    factors = [(term, fitted), *((codes, np.unique(codes)[1:]) for codes in (answers.policy, answers.unit))]
    name = "The ordered probit by unit" if by_unit else "The ordered probit"
    if len(term) * sum(len(levels) for _, levels in factors) > MOST_ENTRIES:
        notes.append(f"{name} is left out: its answers times its coefficients pass {MOST_ENTRIES:,}.")
        return estimates
    estimates[side != 0, 0] = side[side != 0] * np.inf
    design = np.hstack([codes[:, None] == levels for codes, levels in factors]).astype(float)
    if len(fitted) and (found := _clustered_probit(answers, design, len(fitted))):
        coefficients, variances = found
        factor, df = np.transpose([_small_sample(answers, term == k, by_unit) for k in fitted])
        se = np.sqrt(factor * variances)
        estimates[fitted] = np.column_stack([coefficients, np.where(se > 1e-6, se, np.nan), df])
    if not np.isfinite(estimates[:, 1]).all():
        notes.append(
            f"{name} has no finite coefficient, or no standard error, where the endorsed or the control answers are "
            "absent, all at one end of the scale, or too few to tell the terms apart."
        )
    return estimates


def _extreme(answer: Ints, group: Ints, n_groups: int) -> Ints:
    """By group: 1 if all its answers are the highest, -1 if all are the lowest, else 0. Group -1 is no group."""
    top, bottom, n = (
        np.bincount(group + 1, weights, minlength=n_groups + 1)[1:]
        for weights in (answer == answer.max(), answer == answer.min(), None)
    )
    side: Ints = (top == n).astype(int) - (bottom == n)
    return side


def _clustered_probit(answers: _Stacked, design: Floats, n_terms: int) -> tuple[Floats, Floats] | None:
    """The first coefficients and their plain clustered variances, or None if the maximum is not unique and finite."""
    from raschdif.endorsement.regression.ordered_probit import fit_probit

    centred = design - design.mean(axis=0)
    is_redundant = np.linalg.matrix_rank(centred.T @ centred) < design.shape[1]
    too_few = len(design) <= design.shape[1] + np.ptp(answers.step) or answers.cluster.max() == 0
    if is_redundant or too_few or (found := fit_probit(answers.step, design, answers.weight)) is None:
        return None
    influences = found.scores @ found.inverse_information[:, :n_terms]
    totals = sum_rows(influences, answers.cluster, int(answers.cluster.max()) + 1)
    return found.coefficients[:n_terms], (totals**2).sum(axis=0)


def _small_sample(answers: _Stacked, in_term: Flags, by_unit: bool) -> tuple[float, float]:
    """The correction and the degrees of freedom that a term would have in a linear regression of the same design."""
    from scipy.sparse import hstack

    first = int(in_term.argmax())
    actor = answers.endorser[first] - 1
    if by_unit:
        answers = answers.select(answers.unit == answers.unit[first])
    units, unit = np.unique(answers.unit, return_inverse=True)
    columns = [indicators(answers.endorser - 1, answers.endorser.max()), indicators(unit, len(units))]
    regression = ClusteredRegression(hstack(columns, format="csr"), answers.weight, answers.cluster)
    return regression.small_sample(regression.influences(np.eye(len(regression.bread))[actor]))
