"""Each respondent's ideal point and support, given their own answers (the paper's section 4.3)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from rasch.common.results import Result
from raschdif.endorsement.estimates import estimable
from raschdif.endorsement.posterior import Posterior
from raschdif.endorsement.sampler.draws import Draws
from raschdif.endorsement.sampler.model import LINKS, SupportModel
from raschdif.mcmc.draws import intervals
from raschdif.mcmc.options import require_count


@dataclass(frozen=True, eq=False, repr=False)
class RespondentSupport(Result):
    """What the model says of each respondent, as `endorsement.respondent_support` gives it.

    A respondent's support for an actor is their mean over the policies. Estimates are in standard deviations of the
    ideal points.

    Attributes
    ----------
    persons
        On the data's index: the posterior mean `ideal_point` and its `ideal_point_sd`, and for each actor
        `support[actor]` and `support_sd[actor]`. It is about individuals, so no table or report shows it.
    correlations
        By actor: the correlation over respondents between support and the ideal point, with its posterior `mean`, `sd`,
        `lower` and `upper`. `of_estimates` is the correlation of the columns in `persons`.
    interval
        The probability of each interval.
    notes
        What a reader of these estimates should know.
    """

    persons: pd.DataFrame
    correlations: pd.DataFrame
    interval: float
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Correlation of support with the ideal point, over {len(self.persons):,} respondents"
        return headline, [self.correlations]


@dataclass(frozen=True, eq=False)
class PersonParameters:
    """One draw, on the model's scale, with a row for each respondent. Their own answers have not been looked at."""

    ideal: Floats
    """The mean of the ideal point, whose variance is 1."""
    source_support: Floats
    """By source of support: its mean. The control's is zero."""
    source_variances: Floats
    support: Floats
    """By policy: the mean of support for the endorser that they met, with the sign that it takes in the answer."""
    support_sd: Floats
    slopes: Floats
    cuts: list[Floats]
    """For each policy."""
    ideal_sd: float


def person_parameters(draws: Draws) -> Iterator[PersonParameters]:
    """For each draw of the first chain, which is all of them once they have been thinned."""
    model, survey = draws.model, draws.model.survey
    unit, source = survey.units.codes, np.maximum(model.source, 0)
    cut_group = unit if model.unit_cuts else np.zeros_like(unit)
    all_cuts = draws.block("cuts", -1, int(model.patterns.cut_start[-1]))[0]
    for n, (slopes, variances) in enumerate(zip(draws.block("slopes")[0], draws.block("omega2")[0], strict=True)):
        personal = survey.covariates.matrix @ draws.by_source("effects")[0, n].T
        source_support = draws.by_source("levels")[0, n].T[unit] + personal
        source_support[:, 0] = 0
        yield PersonParameters(
            ideal=draws.unit_ideals[0, n][unit] + personal[:, 0] + survey.chances @ draws.block("chance_effects")[0, n],
            source_support=source_support,
            source_variances=variances,
            support=np.take_along_axis(source_support, source, axis=1) * np.sign(slopes),
            support_sd=np.sqrt(variances[source]),
            slopes=slopes,
            cuts=np.split(all_cuts[n][cut_group], model.patterns.cut_start[1:-1], axis=1),
            ideal_sd=float(draws.ideal_sd[0, n]),
        )


def respondent_ideal_points(posterior: Posterior, *, draws: int = 50) -> pd.DataFrame:
    """The posterior `mean` and `sd` of each respondent's standardised ideal point, from this many `draws`."""
    require_count("draws", draws, 1, 100_000)
    persons = _respondents(posterior, draws)[0]
    return pd.DataFrame({"mean": persons["ideal_point"], "sd": persons["ideal_point_sd"]})


def respondent_support(posterior: Posterior, *, draws: int = 100) -> RespondentSupport:
    """Each respondent's support for each actor, and its correlation with the ideal point, from this many `draws`."""
    require_count("draws", draws, 20, 100_000)
    survey = posterior.draws.model.survey
    persons, drawn = _respondents(posterior, draws)
    ideal = persons[["ideal_point"]].to_numpy()
    support = persons[[f"support[{actor}]" for actor in survey.actors]].to_numpy()
    moments = np.array(np.broadcast_arrays(ideal, ideal**2, support, support**2, ideal * support))
    of_estimates = _correlations(moments, survey.fieldwork.weights)
    correlations = pd.DataFrame({"actor": survey.actors, **intervals(drawn, posterior.interval)})
    note = (
        "The model takes support and the ideal point to be unrelated among respondents who share a unit and "
        "covariates, so their correlation leans towards zero."
    )
    correlations = survey.with_arms(correlations.assign(of_estimates=of_estimates))
    return RespondentSupport(persons, correlations, posterior.interval, (note,))


def _respondents(posterior: Posterior, count: int) -> tuple[pd.DataFrame, Floats]:
    """The frame of respondents, and the correlations by draw and actor."""
    draws = posterior.draws.thinned(count).in_sample()
    survey = draws.model.survey
    known = np.where(estimable(survey), 1.0, np.nan)[survey.units.codes]
    totals, correlations = np.zeros((5, *known.shape)), []
    for draw in person_parameters(draws):
        moments = _moments(draws.model, draw)
        moments[2:] *= known
        totals += moments
        correlations.append(_correlations(moments, survey.fieldwork.weights))
    ideal, ideal_squared, support, support_squared, _ = totals / count
    columns = {"ideal_point": ideal[:, 0], "ideal_point_sd": np.sqrt(ideal_squared - ideal**2)[:, 0]}
    for k, actor in enumerate(survey.actors):
        columns[f"support[{actor}]"] = support[:, k]
        columns[f"support_sd[{actor}]"] = np.sqrt(support_squared[:, k] - support[:, k] ** 2)
    return pd.DataFrame(columns, posterior.index), np.array(correlations)


def _correlations(moments: Floats, weights: Floats) -> Floats:
    """By actor, from each respondent's `_moments`, over the respondents whose support is estimable."""
    shares = weights[:, None] * np.isfinite(moments).all(axis=0)
    x, xx, s, ss, xs = np.nansum(shares * moments, axis=1) / shares.sum(axis=0)
    correlations: Floats = (xs - x * s) / np.sqrt((xx - x**2) * (ss - s**2))
    return correlations


def _moments(model: SupportModel, draw: PersonParameters) -> Floats:
    """By respondent and actor, the means of x, x^2, s, s^2 and xs, for the standardised ideal point x and support s.

    Given x, Tweedie's formula gives the moments of the support behind one answer. If p is the answer's probability as a
    function of mean support, and v is the variance of support, the answer moves that mean by v p'/p, and adds
    v^2 (p''/p - (p'/p)^2) to the variance. The ideal point is then integrated out on a grid.
    """
    survey = model.survey
    n_actors, n_policies = len(survey.actors), len(survey.policies)
    n_sources_each = n_policies if model.basic else 1
    prior_mean = draw.source_support[:, 1:].reshape(-1, n_actors, n_sources_each).mean(axis=2)
    prior_variance = draw.source_variances[1:].reshape(n_actors, n_sources_each).mean(axis=1) / n_policies
    met = (survey.endorser[:, :, None] == np.arange(1, n_actors + 1)).astype(float)
    pull = draw.support_sd**2 * np.abs(draw.slopes) / n_policies
    lower, upper = _answer_bounds(model, draw)

    sums, total = np.zeros((5, *prior_mean.shape)), np.zeros((len(prior_mean), 1))
    for node in np.arange(-5.5, 5.5, 1.2 / float(np.sqrt(1 + draw.slopes @ draw.slopes))):
        ideal = (draw.ideal + node)[:, None]
        centre = draw.slopes * (ideal + draw.support)
        probability, first, second = _probabilities(model, draw, lower - centre, upper - centre)
        support = prior_mean + np.einsum("ij,ijk->ik", pull * first, met)
        variance = prior_variance + np.einsum("ij,ijk->ik", pull**2 * (second - first**2), met)
        mass = np.exp(-(node**2) / 2) * probability.prod(axis=1, keepdims=True)
        total += mass
        for k, moment in enumerate((ideal, ideal**2, support, support**2 + variance, ideal * support)):
            sums[k] += mass * moment
    moments: Floats = sums / total / draw.ideal_sd ** np.array([1, 2, 1, 2, 2])[:, None, None]
    return moments


def _answer_bounds(model: SupportModel, draw: PersonParameters) -> tuple[Floats, Floats]:
    """By respondent and policy: the cut points on each side of the answer. No answer has the whole line."""
    far = 1e4  # as good as infinite, and its product with a density of zero is zero
    lower, upper = [], []
    for scores, cuts in zip(model.survey.scores.T, draw.cuts, strict=True):
        padded, rows = np.pad(cuts, ((0, 0), (1, 1)), constant_values=(-far, far)), np.arange(len(scores))
        lower.append(np.where(scores < 0, -far, padded[rows, scores]))
        upper.append(np.where(scores < 0, far, padded[rows, scores + 1]))
    return np.column_stack(lower), np.column_stack(upper)


def _probabilities(
    model: SupportModel, draw: PersonParameters, lower: Floats, upper: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each answer's probability p, and p'/p and p''/p with respect to its latent mean."""
    from scipy.special import ndtr

    probability, first, second = np.zeros((3, *lower.shape))
    for weight, variance in zip(*LINKS[model.link], strict=True):
        sd = np.sqrt(variance + (draw.slopes * draw.support_sd) ** 2)
        for sign, end in ((-weight, lower / sd), (weight, upper / sd)):
            density = sign * np.exp(-np.minimum(end**2, 200) / 2) / np.sqrt(2 * np.pi)
            probability += sign * ndtr(end)
            first -= density / sd
            second -= density * end / sd**2
    probability = np.maximum(probability, 1e-15)  # below this, the difference of two CDFs is rounding error
    return probability, first / probability, second / probability
