"""The notes that a posterior carries."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rasch.common.errors import counted, listing
from rasch.common.notes import Note, named, quoted
from raschdif.endorsement.refusals import direction
from raschdif.endorsement.sampler.draws import Draws
from raschdif.endorsement.sampler.layout import POSITIVE
from raschdif.endorsement.sampler.model import SupportModel, answer_correlations
from raschdif.privacy import is_small, too_few

FEW_DEGREES_OF_FREEDOM = 10

_STATUS_NOTES = {
    "pooled": "No endorsed answers, so the estimate is pooled from the rest of the region",
    "no control": "No control answers, so support is told from the unit's ideal point by pooling alone",
    "not estimable": "No endorsed answers in the whole region, so support is not estimable and averages leave it out",
}


def cautions(draws: Draws, frames: Mapping[str, Any]) -> Iterator[str]:
    support, by_policy, by_actor = frames["support"], frames["by_policy"], frames["by_actor"]
    yield from draws.model.survey.notes
    is_doubtful = (direction(by_actor) != direction(frames["bounds"])) & ~is_small(by_actor["smaller_arm"])
    if len(doubtful := by_actor.loc[is_doubtful, "actor"]):
        yield Note("Refusals could explain the estimates for ", named(doubtful), ".", advice="See `bounds`.")
    for status, sentence in _STATUS_NOTES.items():
        if len(rows := support[support["status"] == status]):
            yield f"{sentence}: {_actors_in_units(rows)}."
    if by_policy is not None and len(rows := by_policy[by_policy["status"] == "pooled"]):
        pairs = listing(rows["actor"] + " on " + rows["policy"])
        yield f"No endorsed answers, so the estimate is pooled from the actor's other policies: {pairs}."
    yield from _on_model(draws.model)
    yield from _on_design(draws.model)
    yield from _on_covariates(draws.model)
    yield from _on_slopes(draws)
    if n_divergent := int(draws.diverging.sum()):
        yield f"{counted(n_divergent, 'draw')} of {draws.diverging.size:,} diverged."


def _actors_in_units(rows: pd.DataFrame) -> str:
    """Notes go into reports, so the smallest units are counted and not named."""
    shown = rows[~is_small(rows["persons"])]
    parts = [listing(shown["actor"] + " in " + shown["unit"])] if len(shown) else []
    if n_small := rows.loc[is_small(rows["persons"]), "unit"].nunique():
        parts.append(f"{counted(n_small, 'unit')} of {too_few('respondent')}")
    return ", and ".join(parts)


def _on_design(model: SupportModel) -> Iterator[str]:
    fieldwork = model.survey.fieldwork
    if model.design_df is not None and model.design_df < FEW_DEGREES_OF_FREEDOM:
        few = "respondents with large weights" if fieldwork.cluster_column is None else "clusters"
        yield (
            f"Support for an actor rests on a few {few}, with about {model.design_df:.0f} degrees of freedom. The "
            "intervals are widened for that, and are rough."
        )
    if fieldwork.cluster_column is not None and fieldwork.n_clusters == len(model.survey.units.levels):
        yield Note(
            "The clusters in ",
            quoted(fieldwork.cluster_column),
            " are the units, for which the model already allows. Averages describe these units and no others.",
            advice="To generalise to the population that they were drawn from, leave `unit` out.",
        )


def _on_model(model: SupportModel) -> Iterator[str]:
    n_policies = len(model.survey.policies)
    if n_policies == 1:
        yield (
            "One policy cannot tell ideal points from noise, so its slope is fixed at 1, which sets the scale of "
            "support."
        )
    if n_policies == 2:
        yield (
            "Two policies determine little more than the product of their slopes, so the scale of support rests "
            "partly on the prior."
        )
    if model.basic and n_policies > 1:
        yield (
            "Support for an actor is pooled over the policies that were asked about. It describes those policies, and "
            "support could differ on others."
        )
    if model.unit_cuts:
        yield (
            "Each unit's cut points absorb its mean ideal point, so none is reported, and support is in standard "
            "deviations of the ideal points within units."
        )


def _on_covariates(model: SupportModel) -> Iterator[str]:
    survey = model.survey
    for k, actor in enumerate(survey.actors, start=1):
        seen = survey.covariates.matrix[(survey.endorser == k).any(axis=1)]
        is_named = ~is_small(np.minimum(survey.term_persons[: seen.shape[1]], len(seen)))
        if constant := np.array(survey.covariates.terms)[(np.ptp(seen, axis=0) == 0) & is_named].tolist():
            yield Note(
                f"Among those who met {actor}, there is no variation in ",
                named(constant),
                ", so that effect rests on the prior.",
            )


def _on_slopes(draws: Draws) -> Iterator[str]:
    survey, positive = draws.model.survey, draws.model.structure.slope_kind == POSITIVE
    with_others = answer_correlations(survey.scores)[:, positive].sum(axis=1) - 1
    flat = np.quantile(draws.block("slopes"), 0.05, axis=(0, 1)) < 0.03
    if len(names := np.array(survey.policies)[positive & (flat | (with_others < 0))]):
        yield Note(
            "The answers on ",
            named(names),
            " do not rise with those on the other policies, although their slopes are held positive.",
            advice="If they run the other way, reverse their `scale` where the codes are reversed, or leave them out "
            "of `positive` where the policy is.",
        )
