"""A linear model of the answers with the same coefficients as the endorsement model, and about the same precision.

Each answer is replaced by an unbiased guess at its latent value. Questions about precision, such as what clusters do to
it, then have the closed answers of a linear regression.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.special import ndtri

from rasch.common.arrays import Floats, Ints
from raschdif.endorsement.regression.clustered import indicators
from raschdif.endorsement.sampler.model import IN_LIKELIHOOD, SupportModel


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """A row for each answer. Rows are whitened: without cluster effects, their noise is independent, of variance 1."""

    outcome: Floats
    design: csr_array
    """The columns are the model's coefficients, and then an intercept for each set of cut points."""
    person: Ints
    ideal_shift: Floats
    """What one more of the ideal point adds to each row."""
    cluster_effects: list[csr_array]
    """For each way in which clusters may differ, what each cluster's effect adds to each row."""
    support_contrasts: Floats
    """By actor: the combination of the columns that gives its mean support, up to a factor."""
    control_contrasts: Floats
    """By policy: the same for the mean control answer."""


def working_model(model: SupportModel, peak: dict[str, Floats], cluster: Ints) -> WorkingModel:
    """`peak` holds the blocks of parameters at the peak of the likelihood, and `cluster` is by respondent."""
    survey, n_sources = model.survey, model.structure.n_sources
    n_units, n_policies, n_actors = len(survey.units.levels), len(survey.policies), len(survey.actors)
    person, policy = np.nonzero(survey.scores >= 0)
    unit, source, actor = survey.units.codes[person], model.source[person, policy], survey.endorser[person, policy] - 1
    slope, weights = peak["slopes"][policy], model.weights[person]
    support_slope = np.abs(slope) * (source > 0)

    def columns(of_source: Ints, slopes: Floats, with_levels: bool) -> csr_array:
        """The levels and effects of one source for each answer."""
        levels = indicators(of_source * n_units + unit, n_sources * n_units, slopes * with_levels)
        covariates = survey.covariates.matrix[person] * slopes[:, None]
        n_terms = covariates.shape[1]
        places = np.repeat(np.arange(len(person)), n_terms), (of_source[:, None] * n_terms + np.arange(n_terms)).ravel()
        effects = csr_array((covariates.ravel(), places), shape=(len(person), n_sources * n_terms))
        chances = csr_array(survey.chances[person] * (slopes * (of_source == 0))[:, None])
        return hstack([levels, effects, chances], format="csr")

    ideal = columns(np.zeros_like(source), slope, model.structure.unit_ideals)
    support = columns(source, support_slope, True)
    if model.unit_cuts:
        intercepts = indicators(unit * n_policies + policy, n_units * n_policies)
    else:
        intercepts = indicators(policy, n_policies)
    predicted = (ideal + support) @ np.concatenate([peak[block] for block in IN_LIKELIHOOD])
    noise = model.link_variance + slope**2 * peak["omega2"][source]
    outcome = np.empty(len(person))
    for j in range(n_policies):
        rows = policy == j
        latent_variance = predicted[rows].var() + peak["slopes"][j] ** 2 + noise[rows].mean()
        scores, retained = _normal_scores(survey.scores[person[rows], j], weights[rows])
        outcome[rows] = scores * np.sqrt(latent_variance) / retained
        noise[rows] += latent_variance * (1 / retained - 1)

    whitening = _whitening(person, slope, noise)
    answer_cluster, n_clusters = cluster[person], int(cluster.max()) + 1
    effects = [indicators(answer_cluster, n_clusters, slope)]
    effects += [
        indicators(np.where(actor == k, answer_cluster, -1), n_clusters, support_slope) for k in range(n_actors)
    ]
    if n_actors > 1:
        effects.append(indicators(answer_cluster, n_clusters, support_slope))
    if n_policies > 1:
        effects.append(indicators(answer_cluster * n_policies + policy, n_clusters * n_policies))
    # The contrasts stand for the population, so they take the weights as they were given.
    standing = survey.fieldwork.weights[person]
    support_totals = indicators(actor, n_actors, standing).T @ hstack([support, 0 * intercepts])
    policy_shares = indicators(policy, n_policies, standing / np.bincount(policy, standing)[policy])
    return WorkingModel(
        outcome=whitening @ outcome,
        design=whitening @ hstack([ideal + support, intercepts], format="csr"),
        person=person,
        ideal_shift=whitening @ slope,
        cluster_effects=[whitening @ loadings for loadings in effects],
        support_contrasts=support_totals.toarray(),
        control_contrasts=(policy_shares.T @ hstack([ideal, intercepts])).toarray(),
    )


def _normal_scores(answers: Ints, weights: Floats) -> tuple[Floats, float]:
    """The mean of a standard normal variable in each answer's interval, and the share of its variance they keep."""
    answers = np.unique(answers, return_inverse=True)[1]
    shares = np.bincount(answers, weights) / weights.sum()
    densities = np.exp(-(ndtri(np.cumsum(shares)[:-1]) ** 2) / 2) / np.sqrt(2 * np.pi)
    means = -np.diff(densities, prepend=0, append=0) / shares
    return means[answers], max(float(shares @ means**2), 1e-6)


def _whitening(person: Ints, slope: Floats, noise: Floats) -> csr_array:
    """The matrix that makes a respondent's answers, whose covariance is diag(noise) + slope slope', independent.

    With b = slope / sqrt(noise), the inverse root of I + bb' is I - bb' / (r (r + 1)), where r = sqrt(1 + b'b).
    """
    loadings = indicators(person, int(person.max()) + 1, slope / np.sqrt(noise))
    root = np.sqrt(1 + loadings.power(2).sum(axis=0))
    scaling = diags_array(1 / np.sqrt(noise))
    return csr_array(scaling - loadings @ diags_array(1 / (root * (root + 1))) @ loadings.T @ scaling)
