"""The methods paragraph, and the works that it cites."""

from collections.abc import Sequence

from raschdif.document import Text
from raschdif.exhibits.kit.references import HOLM, Work, cite, year_of
from raschdif.exhibits.kit.wording import Labels, in_words, label, level
from raschdif.heterogeneity.effects import Effects
from raschdif.heterogeneity.groups import SubgroupEffects
from raschdif.heterogeneity.overall import Averages
from raschdif.heterogeneity.split.results import SplitSample

CHERNOZHUKOV = Work(
    "Chernozhukov et al.",
    "Chernozhukov, V., Demirer, M., Duflo, E., & Fernández-Val, I.",
    2018,
    "Generic machine learning inference on heterogeneous treatment effects in randomized experiments. "
    "arXiv:1712.04802.",
)
CHIPMAN = Work(
    "Chipman et al.",
    "Chipman, H. A., George, E. I., & McCulloch, R. E.",
    2010,
    "BART: Bayesian additive regression trees. The Annals of Applied Statistics, 4, 266–298.",
)
GREEN_KERN = Work(
    "Green & Kern",
    "Green, D. P., & Kern, H. L.",
    2012,
    "Modeling heterogeneous treatment effects in survey experiments with Bayesian additive regression trees. "
    "Public Opinion Quarterly, 76, 491–511.",
)
HANSEN_BOWERS = Work(
    "Hansen & Bowers",
    "Hansen, B. B., & Bowers, J.",
    2008,
    "Covariate balance in simple, stratified and clustered comparative studies. Statistical Science, 23, 219–236.",
)
LEE = Work(
    "Lee",
    "Lee, D. S.",
    2009,
    "Training, wages, and sample selection: Estimating sharp bounds on treatment effects. "
    "The Review of Economic Studies, 76, 1071–1102.",
)
MANDEL_BETENSKY = Work(
    "Mandel & Betensky",
    "Mandel, M., & Betensky, R. A.",
    2008,
    "Simultaneous confidence intervals based on the percentile bootstrap approach. "
    "Computational Statistics & Data Analysis, 52, 2158–2165.",
)


def model_sentences(effects: Effects, labels: Labels) -> list[Text]:
    sampler, codings = effects.sampler, effects.posterior.problem.codings
    sentences: list[Text] = [
        "Following Green and Kern"
        + year_of(GREEN_KERN)
        + ", conditional treatment effects were estimated by Bayesian additive regression "
        f"trees (BART) with {sampler.trees:,} trees and the "
        "priors of Chipman, George and McCulloch" + year_of(CHIPMAN) + f", with k = {sampler.k:g}.",
        f"For {label(effects.trial.outcome, labels)} it had {'a probit link' if effects.latent else 'normal errors'}.",
        f"{'One chain' if sampler.chains == 1 else f'Each of {sampler.chains} chains'} discarded {sampler.burn_in:,} "
        f"sweeps and kept {sampler.draws:,} of the next {sampler.draws * sampler.thin:,}.",
        "A curve gives the average effect with one covariate set to each of its values and the others as observed; "
        "its simultaneous band follows Mandel and Betensky" + year_of(MANDEL_BETENSKY) + ".",
    ]
    if any(coding.any_missing for coding in codings):
        sentences.append("Persons with missing covariates were kept, the trees treating missingness as a value.")
    return [
        *sentences,
        "The draws were shifted to the regression's average effect and, if their interval was narrower, widened.",
    ]


def average_sentences(result: Averages, labels: Labels) -> list[Text]:
    trials = list(result.trials.values())
    columns, covariates = trials[0].columns, [label(one.name, labels) for one in trials[0].covariates]
    clustered = "" if columns.cluster is None else f" clustered by {label(columns.cluster, labels)}"
    sentences: list[Text] = [
        f"Average effects were estimated by regression, with jackknife standard errors{clustered}."
    ]
    if columns.blocks:
        sentences.append(
            f"The arms were compared within blocks of {in_words(label(b, labels) for b in columns.blocks)}."
        )
    if covariates:
        sentences.append(
            f"A cross-fitted additive prediction from {in_words(covariates, len(covariates))} was subtracted "
            "from the outcome, and their balance was tested against the assignment"
            + cite(HANSEN_BOWERS)
            + ", with the chi-square scaled to its exact variance."
        )
    if covariates and not columns.states_chances:
        sentences.append("The chance of treatment was estimated from the same covariates, by a shrunk additive logit.")
    weights = [f"the sampling weight ({label(columns.weights, labels)})"] * (columns.weights is not None)
    weights += ["the inverse of the chance of their own arm"] * any(one.assignment.chances_vary for one in trials)
    if weights:
        sentences.append(f"Each person was weighted by {' times '.join(weights)}.")
    if len(trials) > 1:
        sentences.append(f"The {len(trials)} tests of average effects have Holm's" + year_of(HOLM) + " correction.")
    if any(len(lost.bounds) for lost in result.attrition.values()):
        sentences.append(
            "Persons without an outcome were left out, and the effect was bounded by trimming" + cite(LEE) + "."
        )
    if result.screens:
        sentences.append(
            f"The items of {in_words(label(outcome, labels) for outcome, _ in result.screens)} were screened for DIF "
            "by arm in an item response model, under the same weights and clusters. Each person's outcome was the "
            "working response of a regression of the trait, from the items that the treatment did not disturb. "
            "Standard errors therefore include measurement error, and for an effect also that of the arms' link."
        )
    return sentences


def split_sentences(study: SplitSample, labels: Labels) -> list[Text]:
    how = "at random within blocks and arms" if study.trial.columns.blocks else "at random within arms"
    if study.split:
        how = f"by {label(study.split, labels)}"
    errors = "robust (HC3) standard errors"
    if study.cluster:
        how += f", keeping each {label(study.cluster, labels)} together,"
        errors = "cluster-robust (jackknife) standard errors"
    sentences: list[Text] = [
        f"The sample was split {how} into a half for exploration and a half for confirmation.",
        "The first half alone chose the candidate moderators and the shape of each one's curve.",
        "The second half tested those shapes as treatment-by-covariate terms in one linear regression, with "
        f"{errors}, one-sided tests and Holm's"
        + year_of(HOLM)
        + f" correction at the {level(round(study.alpha, 6))} level.",
        "It was also sorted by the effect that the first half predicted, and the effect was estimated in each quantile"
        + cite(CHERNOZHUKOV)
        + ".",
    ]
    if study.splits > 1:
        majority = study.splits // 2 + 1
        sentences.append(
            f"This was done for {study.splits} random splits. Estimates are their medians, and a p-value is the "
            f"largest of the {majority} smallest, times {study.splits}/{majority}. Curves show the first split."
        )
    return sentences


def subgroup_sentences(subgroups: Sequence[SubgroupEffects], labels: Labels) -> list[Text]:
    if not subgroups:
        return []
    moderators = in_words(label(found.by, labels) for found in subgroups)
    alpha = subgroups[0].alpha
    return [
        f"Moderation by {moderators}, named in advance, was tested on the whole sample: a category by Welch's test of "
        "equal effects and a number by its linear interaction with the treatment, each at the "
        f"{level(round(alpha, 6))} level without correction for the other moderators."
    ]
