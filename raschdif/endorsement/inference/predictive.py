"""The posterior predictive check: do surveys simulated from the posterior look like the real one?"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints
from rasch.common.errors import listing
from rasch.common.replications import Progress, generator
from rasch.common.results import Result
from raschdif.endorsement.data.survey import EndorsementSurvey
from raschdif.endorsement.inference.respondents import person_parameters
from raschdif.endorsement.posterior import Posterior
from raschdif.endorsement.sampler.model import answer_correlations
from raschdif.mcmc.draws import intervals
from raschdif.mcmc.options import require_count


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Result):
    """The answers beside those of surveys simulated from the posterior, as `endorsement.predictive_check` finds them.

    Each frame has the `observed` value, the replications' `mean`, `sd`, `lower` and `upper`, and a two-sided `p_value`.

    Attributes
    ----------
    shares
        The share of each answer, by policy and endorser. `smaller_arm` counts the answers that they are shares of.
    correlations
        The correlation between the answers on each pair of policies. One ideal point has to account for them all.
    replications
        The number of simulated surveys.
    interval
        The share of them that lies between `lower` and `upper`.
    missed
        The pairs of policies whose correlation the model misses by more than 0.05, with a p-value below 0.01.
    notes
        What a reader of the check should know.
    """

    shares: pd.DataFrame
    correlations: pd.DataFrame
    replications: int
    interval: float
    missed: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Posterior predictive check, from {self.replications:,} replicated surveys"
        return headline, [self.correlations, self.shares]


def predictive_check(
    posterior: Posterior, *, replications: int = 400, seed: int = 0, progress: Progress | None = None
) -> PredictiveCheck:
    """Compare the answers with those of new respondents who have the same units, covariates and endorsers.

    It simulates as many surveys as `replications`, the same ones for the same `seed`, and reports each to `progress`.
    """
    require_count("replications", replications, 20, 100_000)
    rng, survey = generator(seed), posterior.draws.model.survey
    noise = rng.logistic if posterior.draws.model.link == "logit" else rng.normal
    shares, correlations = [], []
    for done, draw in enumerate(person_parameters(posterior.draws.thinned(replications).in_sample()), start=1):
        latent = draw.slopes * (rng.normal(draw.ideal)[:, None] + rng.normal(draw.support, draw.support_sd))
        latent += noise(size=latent.shape)
        scores = np.column_stack([(cuts < latent[:, [j]]).sum(axis=1) for j, cuts in enumerate(draw.cuts)])
        scores[survey.scores < 0] = -1
        shares.append(_shares(survey, scores))
        correlations.append(_pairs(survey, scores))
        if progress:
            progress(done, replications)
    pairs = pd.DataFrame(combinations(survey.policies, 2), columns=["policy", "other"])
    pairs = pairs.join(_compared(_pairs(survey, survey.scores), correlations, posterior.interval))
    cells = _cells(survey)
    cells = cells.join(_compared(_shares(survey, survey.scores), shares, posterior.interval)).dropna()
    notes = []
    poor = pairs[(pairs["p_value"] < 0.01) & ((pairs["observed"] - pairs["mean"]).abs() > 0.05)]
    if missed := tuple(zip(poor["policy"], poor["other"], strict=True)):
        named = listing(map(" with ".join, missed))
        notes.append(f"The model misses the correlation of {named}. These policies may not lie on one dimension.")
    if survey.fieldwork.cluster_column is not None:
        notes.append(
            "The replicated surveys have no clusters, so they vary too little and their p-values are too small."
        )
    return PredictiveCheck(cells.reset_index(drop=True), pairs, replications, posterior.interval, missed, tuple(notes))


def _cells(survey: EndorsementSurvey) -> pd.DataFrame:
    counts = survey.answer_counts.sum(axis=1)
    cells = [
        (policy, endorser, code, counts[k, j])
        for j, (policy, codes) in enumerate(zip(survey.policies, survey.codes, strict=True))
        for k, endorser in enumerate((survey.control, *survey.actors))
        for code in codes
    ]
    return pd.DataFrame(cells, columns=["policy", "endorser", "answer", "smaller_arm"])


def _shares(survey: EndorsementSurvey, scores: Ints) -> Floats:
    parts = []
    for codes, endorser, answers in zip(survey.codes, survey.endorser.T, scores.T, strict=True):
        cells = (endorser * len(codes) + answers)[answers >= 0]
        weights = survey.fieldwork.weights[answers >= 0]
        counts = np.bincount(cells, weights, (len(survey.actors) + 1) * len(codes)).reshape(-1, len(codes))
        totals = counts.sum(axis=1, keepdims=True)
        parts.append((counts / np.where(totals > 0, totals, np.nan)).ravel())
    return np.concatenate(parts)


def _pairs(survey: EndorsementSurvey, scores: Ints) -> Floats:
    return answer_correlations(scores, survey.fieldwork.weights)[np.triu_indices(scores.shape[1], 1)]


def _compared(observed: Floats, replications: list[Floats], interval: float) -> pd.DataFrame:
    replicated = np.array(replications)
    tail = np.minimum((replicated >= observed).sum(axis=0), (replicated <= observed).sum(axis=0))
    p_value = np.minimum(2 * (tail + 1) / (len(replicated) + 1), 1)
    return pd.DataFrame({"observed": observed, **intervals(replicated, interval), "p_value": p_value})
