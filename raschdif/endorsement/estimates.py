"""Draws as frames of estimates."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats, Ints
from raschdif.endorsement.data.population import TargetPopulation
from raschdif.endorsement.data.survey import EndorsementSurvey
from raschdif.endorsement.sampler.draws import Draws
from raschdif.endorsement.sampler.layout import FIXED
from raschdif.mcmc.draws import convergence, intervals


def labelled(values: Floats, axes: Mapping[str, Sequence[object]], interval: float) -> pd.DataFrame:
    """A row for each combination of the labels, which name the axes after chain and draw. NaN draws give a NaN row."""
    frame = pd.DataFrame(intervals(values.reshape(values.shape[0] * values.shape[1], -1), interval))
    if not axes:
        return frame
    labels = pd.MultiIndex.from_product([list(names) for names in axes.values()], names=list(axes))
    return labels.to_frame(index=False).join(frame)


def summarised(values: Floats, axes: Mapping[str, Sequence[object]], interval: float) -> pd.DataFrame:
    """The same with `ess` and `r_hat`, for draws that are still in their chains."""
    frame = labelled(values, axes, interval).assign(ess=np.nan, r_hat=np.nan)
    if (known := frame["mean"].notna().to_numpy()).any():
        found = convergence(values.reshape(*values.shape[:2], -1)[..., known])
        frame.loc[known, ["ess", "r_hat"]] = np.column_stack([found["ess"], found["r_hat"]])
    return frame


def endorsed_answers(survey: EndorsementSurvey) -> Ints:
    """By unit and actor."""
    counts: Ints = survey.answer_counts[1:].sum(axis=2).T
    return counts


def estimable(survey: EndorsementSurvey) -> Flags:
    """By unit and actor: whether the actor endorsed any answer in the unit's region. If not, only the prior is left."""
    flags: Flags = (membership(survey) @ endorsed_answers(survey))[survey.unit_region] > 0
    return flags


def membership(survey: EndorsementSurvey) -> Floats:
    """By region and unit: 1 where the unit is in the region."""
    return np.eye(len(survey.regions))[survey.unit_region].T


def unit_support(draws: Draws, population: TargetPopulation) -> Floats:
    """By unit and actor, and NaN where it is not estimable."""
    return np.where(estimable(draws.model.survey), draws.support(population), np.nan)


def averaged(support: Floats, weights: Floats) -> Floats:
    """From (..., unit, actor) to (..., group, actor), by weights (group, unit), over the units that are estimable."""
    totals = weights @ ~np.isnan(support[0, 0])
    means: Floats = weights @ np.nan_to_num(support) / np.where(totals > 0, totals, np.nan)
    return means


def over_actors(support: Floats) -> Floats:
    """The plain mean over the last axis, of the actors that are estimable."""
    return averaged(support.swapaxes(2, 3), np.ones((1, support.shape[3])))[:, :, 0]


def support_frames(draws: Draws, population: TargetPopulation, interval: float) -> dict[str, Any]:
    """The frames that depend on the population."""
    survey = draws.model.survey
    units, actors = {"unit": survey.units.levels}, {"actor": survey.actors}
    support = unit_support(draws, population)
    by_actor = averaged(support, population.shares[None])
    by_region = averaged(support, membership(survey) * population.shares)
    regions = np.array(survey.regions, dtype=object)[survey.unit_region]
    endorsed, controls = endorsed_answers(survey), survey.answer_counts[0].sum(axis=1)[:, None]
    reasons = [~estimable(survey), endorsed == 0, np.broadcast_to(controls == 0, endorsed.shape)]
    frame = summarised(support, units | actors, interval).assign(
        region=np.repeat(regions, len(survey.actors)),
        answers=endorsed.ravel(),
        status=np.select(reasons, ["not estimable", "pooled", "no control"], "estimated").ravel(),
        persons=np.repeat(survey.unit_persons, len(survey.actors)),
    )
    of_units = {"region": regions, "persons": survey.unit_persons}
    by_policy = any_policy = ideal_points = None
    if draws.model.basic:
        counts = survey.answer_counts[1:, 0].T.ravel()
        by_policy = summarised(draws.policy_support(population), {"policy": survey.policies} | actors, interval)
        by_policy = by_policy.assign(
            answers=counts,
            status=np.where(counts > 0, "estimated", "pooled"),
            weight=draws.policy_weights.mean(axis=(0, 1)).T.ravel(),
        )
        any_policy = summarised(draws.any_policy_support(population), actors, interval)
    if draws.model.structure.unit_ideals:
        ideal_points = summarised(draws.ideal_points(population), units, interval).assign(**of_units)
    return {
        "support": frame,
        "by_unit": summarised(over_actors(support), units, interval).assign(**of_units),
        "by_region": summarised(by_region, {"region": survey.regions} | actors, interval).assign(
            persons=np.repeat(survey.region_persons, len(survey.actors))
        ),
        "by_actor": summarised(by_actor, actors, interval).assign(respondents=survey.endorser_persons[1:]),
        "by_policy": by_policy,
        "any_policy": any_policy,
        "overall": summarised(over_actors(by_actor), {}, interval),
        "ideal_points": ideal_points,
    }


def parameter_frames(draws: Draws, interval: float) -> dict[str, Any]:
    """The frames that do not."""
    model, survey = draws.model, draws.model.survey
    terms, effects = (*survey.covariates.terms, *survey.unit_covariates.terms), draws.effects()
    ideal_terms = survey.covariates.terms if model.unit_cuts else terms
    sources = {"actor": survey.actors} | ({"policy": survey.policies} if model.basic else {})
    cuts = summarised(draws.block("cuts"), {}, interval)
    labels = pd.DataFrame(cut_labels(survey), columns=["policy", "cut"])
    if model.unit_cuts:
        labels = pd.DataFrame({"unit": survey.units.levels}).merge(labels, how="cross")
        labels["persons"] = np.repeat(survey.unit_persons, len(cut_labels(survey)))
    ideal_effects = summarised(effects[:, :, : len(ideal_terms), 0], {"covariate": ideal_terms}, interval)
    slopes = summarised(draws.block("slopes"), {"policy": survey.policies}, interval)
    return {
        "effects": summarised(effects[..., 1:], {"covariate": terms, "actor": survey.actors}, interval).assign(
            persons=np.repeat(survey.term_persons, len(survey.actors))
        ),
        "ideal_effects": ideal_effects.assign(persons=survey.term_persons[: len(ideal_terms)]),
        "slopes": slopes.assign(status=np.where(model.structure.slope_kind == FIXED, "fixed", "estimated")),
        "cuts": labels.join(cuts),
        "within_variances": summarised(draws.block("omega2")[..., 1:], sources, interval),
        "ideal_sd": summarised(draws.ideal_sd, {}, interval),
    }


def cut_labels(survey: EndorsementSurvey) -> list[tuple[str, str]]:
    by_policy = zip(survey.policies, survey.codes, strict=True)
    return [(policy, f"{below}|{above}") for policy, codes in by_policy for below, above in pairwise(codes)]
