"""Refusals to answer: whether an endorser brings them on, and how much support they could hide.

The model takes a refusal to be like the answers of similar people. But those who dislike an actor may keep silent
rather than say so, which leaves the answers that were given looking like support.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints, ratio
from rasch.common.significance import critical_values, holm, two_sided
from raschdif.endorsement.data.fieldwork import Asked
from raschdif.endorsement.sampler.draws import Draws

ASSUMED = "Refusals to answer are taken to be like the answers given. The bounds on support allow that they are not."
REFUSAL_LEVEL = 0.05
"""For the tests, over all actors. The bounds allow for the overall excess whatever its test says."""


class Excess(NamedTuple):
    """An actor's share of refusals less the control's."""

    difference: float
    se: float
    df: float
    spread: float
    """Its sd between policies, between units or between the two sides of a covariate, whichever is largest."""


def direction(frame: pd.DataFrame) -> Ints:
    """By row: 1 where the interval lies above zero, -1 where it lies below, and otherwise 0."""
    return np.select([frame["lower"] > 0, frame["upper"] < 0], [1, -1], 0)


def refusal_frames(draws: Draws, by_actor: pd.DataFrame, interval: float) -> dict[str, pd.DataFrame]:
    """A `Posterior`'s `refusals` and `bounds`."""
    survey, asked = draws.model.survey, draws.model.survey.asked
    met = asked.endorser == np.arange(len(survey.actors) + 1)[:, None, None]
    questions, refused = asked.weights @ met, asked.weights @ (met & asked.refused)
    found = [excess_refusals(asked, k) for k in range(1, len(met))]
    excess, se, df, spread = np.transpose(found)
    refusals = pd.DataFrame({"endorser": [survey.control, *survey.actors], "persons": met.any(axis=2).sum(axis=1)})
    refusals = refusals.assign(
        asked=met.sum(axis=(1, 2)),
        refused=(met & asked.refused).sum(axis=(1, 2)),
        share=refused.sum(axis=1) / questions.sum(axis=1),
        difference=[np.nan, *excess],
        se=[np.nan, *se],
        p_value=[np.nan, *holm(two_sided(ratio(excess, se), df))],
        spread=[np.nan, *spread],
    )
    shifts = np.array([_shifts(draws, k, questions, refused, one, interval) for k, one in enumerate(found, start=1)])
    bounds = by_actor[["actor"]].assign(persons=refusals["persons"].to_numpy()[1:])
    for side, (sign, bound, end) in enumerate(((-1, "least", "lower"), (1, "most", "upper"))):
        at_estimate, at_margin, at_worst = shifts[:, side].T
        bounds[bound] = by_actor["mean"] + sign * at_estimate
        # The number of refusals and the answers that were given have uncorrelated errors.
        bounds[end] = bounds[bound] + sign * np.hypot(by_actor[end] - by_actor["mean"], at_margin - at_estimate)
        bounds[f"worst_{end}"] = sign * np.maximum(sign * by_actor[end] + at_worst, sign * bounds[end])
    columns = ["actor", "persons", "least", "most", "lower", "upper", "worst_lower", "worst_upper"]
    return {"refusals": refusals, "bounds": bounds[columns]}


def excess_refusals(asked: Asked, actor: int) -> Excess:
    """From the actor's coefficient in a weighted linear regression with the policies, the units and the covariates."""
    from scipy.sparse import csr_array, hstack

    from raschdif.endorsement.regression.clustered import ClusteredRegression, indicators

    person, policy = np.nonzero(np.isin(asked.endorser, [0, actor]))
    refused, endorsed = asked.refused[person, policy].astype(float), asked.endorser[person, policy] > 0
    if not refused.any():
        return Excess(0, 0, np.inf, 0)
    place, cluster = asked.unit[person], asked.cluster[person]
    if not np.isin(place[endorsed], place[~endorsed]).any():  # whole units got one questionnaire
        place, cluster = asked.region[person], place
    factors = [indicators(codes, codes.max() + 1) for codes in (endorsed - 1, place, policy - 1)]
    design = hstack([*factors, csr_array(asked.covariates[person])], format="csr")
    regression = ClusteredRegression(design, asked.weights[person], cluster, ridge=1e-6)
    influences, residuals = regression.influences(np.eye(1, design.shape[1])[0]), regression.residuals(refused)
    factor, df = np.nan_to_num(regression.small_sample(influences), nan=1)
    # A small arm in which nobody happened to refuse has no variance of its own, so the arms' pooled one is a floor.
    influence = influences.sum(axis=1)
    pooled = _pooled_variance(influence, residuals, [np.arange(len(person)), person, cluster])
    variance = max(np.sum((influences.T @ residuals) ** 2), pooled)
    groupings = [group for group in (policy, place, *(1 * (asked.covariates[person].T > 0))) if np.ptp(group)]
    scores, information = influence * residuals, influence**2 / asked.weights[person]
    level = REFUSAL_LEVEL / (asked.endorser.max() * max(len(groupings), 1))
    between = [_between_groups(scores, information, group, cluster, factor, level) for group in groupings]
    return Excess(influence @ refused, np.sqrt(factor * variance), df, np.sqrt(max([0, *between])))


def _between_groups(
    scores: Floats, information: Floats, group: Ints, cluster: Ints, factor: float, level: float
) -> float:
    """The variance of the groups' excesses, less what chance passes with the probability `level`.

    A group's excess differs from the overall one by its total score over its share of the information. By chance their
    variance is a scaled chi-square (Satterthwaite), from the scores' clustered covariance times `factor`.
    """
    from scipy.sparse import csr_array
    from scipy.special import chdtri

    shares = np.bincount(group, information) / information.sum()
    # A unit that got one questionnaire has no excess of its own, and rounding for its share.
    deviations = (np.eye(len(shares)) - shares[:, None]) / np.sqrt(np.maximum(shares, 1e-9))[:, None]
    totals = csr_array((scores, (cluster, group)))
    covariance = factor * deviations @ (totals.T @ totals).toarray() @ deviations.T
    if (trace := np.trace(covariance)) < 1e-12:
        return 0
    df = trace**2 / np.sum(covariance**2)
    return float(np.sum((deviations @ totals.sum(axis=0)) ** 2) - trace * chdtri(df, level) / df)


def _pooled_variance(influences: Floats, residuals: Floats, nested: list[Ints]) -> float:
    """With one covariance for all the pairs of answers that first share a group at each of the nested levels."""
    sums = [[np.sum(np.bincount(group, values) ** 2) for values in (influences, residuals, None)] for group in nested]
    of_influences, of_residuals, pairs = np.diff(sums, axis=0, prepend=0).T
    return float(of_influences @ ratio(of_residuals, pairs, 0))


def _shifts(draws: Draws, actor: int, questions: Floats, refused: Floats, excess: Excess, interval: float) -> Floats:
    """How far support could fall, and rise: for the excess, for the worse end of its interval, and for all refusals.

    `questions` and `refused` are by endorser and policy. The excess is shared among the policies like the refusals.
    """
    rates = ratio(refused, questions, 0)[[0, actor]]
    if not rates.any():
        return np.zeros((2, 3))
    model, survey = draws.model, draws.model.survey
    slopes, sd = np.abs(draws.block("slopes")), draws.ideal_sd[..., None]
    to_support = (draws.policy_weights[:, :, actor - 1] / (slopes * sd)).mean(axis=(0, 1))
    omega2 = draws.block("omega2")[..., 1:].reshape(*sd.shape[:2], len(survey.actors), -1)[:, :, actor - 1]
    latent_sds = [np.sqrt(model.link_variance + slopes**2 * (sd**2 + v)).mean(axis=(0, 1)) for v in (0, omega2)]
    by_policy = rates.sum(axis=0) / np.average(rates.sum(axis=0) + 1e-12, weights=questions[actor])
    # Excesses of opposite signs cancel in the mean. Their mean size is at most their root mean square.
    cancelled = (np.hypot(excess.difference, excess.spread) - abs(excess.difference)) / 2
    cancelled = min(cancelled, np.average(rates, axis=1, weights=questions[actor]).min())
    cases = excess.difference + critical_values(excess.df, interval) * excess.se * np.array([0, -1, 1])
    # By case, arm and policy: the share of the questions whose refusals are filled in with an extreme answer.
    filled = [np.outer(np.maximum([-case, case], 0) + cancelled, by_policy) for case in cases] + [rates]
    shifts = np.zeros((2, len(filled)))
    for j in np.flatnonzero(survey.answer_counts[actor].sum(axis=0)).tolist():
        shares = [_shares(draws, endorser, j) for endorser in (0, actor)]
        for arm, latent_sd in enumerate(latent_sds):
            locate = partial(_location, reference=shares[0], scale=latent_sds[0][j] / latent_sd[j])
            answers, ends = shares[arm] * (1 - rates[arm, j]), np.eye(len(shares[0]))[[0, -1] if arm else [-1, 0]]
            moved = [[locate(answers + case[arm, j] * end) for case in filled] for end in ends]
            shifts += np.abs(np.array(moved) - locate(answers)) * latent_sd[j] * to_support[j]
    return np.column_stack([shifts[:, 0], shifts[:, :3].max(axis=1), shifts[:, 3]])


def _shares(draws: Draws, endorser: int, policy: int) -> Floats:
    """Of each answer, with half a respondent added to each so that none is empty."""
    survey = draws.model.survey
    rows = survey.endorser[:, policy] == endorser
    counts = np.bincount(survey.scores[rows, policy], survey.fieldwork.weights[rows], len(survey.codes[policy])) + 0.5
    return np.asarray(counts / counts.sum())


def _location(counts: Floats, reference: Floats, scale: float) -> float:
    """The mean of the unit normal that fits the counts best, when cut at `scale` times the reference's quantiles."""
    from scipy.optimize import minimize_scalar
    from scipy.special import ndtr, ndtri

    cuts = np.concatenate([[-np.inf], scale * ndtri(np.cumsum(reference)[:-1]), [np.inf]])

    def loss(mean: float) -> float:
        return float(-counts @ np.log(np.diff(ndtr(cuts - mean)) + 1e-300))

    return float(minimize_scalar(loss, bounds=(-6, 6), method="bounded").x)
