"""The methods paragraph of an endorsement experiment."""

from collections.abc import Iterator

from rasch.common.errors import counted
from raschdif.document import Text
from raschdif.endorsement.posterior import POPULATIONS, Posterior
from raschdif.endorsement.sampler.layout import FREE
from raschdif.exhibits.kit.references import BELL_MCCAFFREY, BULLOCK, CHANDLER_BATE, cite, year_of
from raschdif.exhibits.kit.wording import Labels, in_words, label

PAPER = "Bullock, Imai and Shapiro" + year_of(BULLOCK)
BASELINE_METHODS = (
    "For comparison, we give differences in mean answers, and an ordered probit of all the answers. Clustered standard "
    "errors have a small-sample correction" + cite(BELL_MCCAFFREY) + "."
)


def model_methods(posterior: Posterior, labels: Labels) -> Iterator[Text]:
    model = posterior.draws.model
    survey, priors = model.survey, model.priors
    spread = "standard deviation" if priors.between == "sd" else "variance"
    yield (
        f"Support was estimated from {counted(posterior.n_answers, 'answer')} of "
        f"{counted(posterior.n_persons, 'respondent')} with the Bayesian measurement model of "
        + PAPER
        + f", with a {model.link} link."
    )
    if model.basic:
        yield (
            "It varied by policy. Support for an actor is its mean over the policies, each weighted by its endorsed "
            "answers and by how closely they follow the ideal point."
        )
    else:
        within = f" within {len(survey.regions)} regions" if len(survey.regions) > 1 else ""
        cuts = ", each with its own cut points," if model.unit_cuts else ""
        yield f"It varied over {counted(len(survey.units.levels), 'unit')}{cuts} and was partially pooled{within}."
    if not model.basic:
        yield "Pooling was adjusted for each actor's share of a unit's answers, whether or not the shares differed."
    if survey.chances.shape[1]:
        yield "Ideal points were also adjusted for the chance of each endorser, as a spline in the numeric covariates."
    yield from _design_methods(posterior)
    if posterior.refusals["refused"].any():
        yield (
            "Refusals were compared with the control's by linear regression on the policy, any units and covariates. "
            "Support was bounded by giving the excess refusals, and then all refusals, the lowest or highest answer."
        )
    ends = in_words(f"from {scale[0]} to {scale[-1]}" for scale in survey.scale)
    yield f"Answers ran {ends} in order of rising support for the policy."
    if covariates := [*survey.covariates.columns, *survey.unit_covariates.columns]:
        yield f"The covariates were {in_words((label(name, labels) for name in covariates), len(covariates))}."
    if free := [
        policy for policy, kind in zip(survey.policies, model.structure.slope_kind, strict=True) if kind == FREE
    ]:
        yield f"Slopes were held positive except for {in_words((label(policy, labels) for policy in free), len(free))}."
    elif len(survey.policies) > 1:
        yield "Slopes were held positive."
    yield (
        f"Priors were normal around zero, with standard deviations of {priors.cut_sd:g} for cut points, "
        f"{priors.slope_sd:g} for slopes, {priors.ideal_sd:g} for mean ideal points, {priors.support_sd:g} for mean "
        f"support and {priors.effect_sd:g} for covariate effects; uniform from 0 to {priors.between_upper:g} for each "
        f"{spread} between {'policies' if model.basic else 'units'}; and uniform from 0 to {priors.within_upper:g} "
        "for the variances of support between respondents."
    )
    yield (
        f"The No-U-Turn sampler (nutpie) ran {posterior.n_chains} chains of {posterior.n_draws:,} draws after "
        f"warm-up. The largest R-hat was {posterior.r_hat:.3f}, every estimate of support had at least "
        f"{int(posterior.ess):,} effective draws, and {posterior.divergences or 'none'} of the draws diverged."
    )
    yield f"Support is given in standard deviations of the ideal points, for {POPULATIONS[posterior.population.name]}."


def _design_methods(posterior: Posterior) -> Iterator[Text]:
    model = posterior.draws.model
    features = []
    if model.survey.fieldwork.weights_column is not None:
        yield "Each respondent's likelihood was weighted by their sampling weight."
        features.append("the weights")
    if posterior.n_clusters is not None:
        features.append(counted(posterior.n_clusters, "cluster"))
    if model.design_df is not None:
        yield (
            f"To allow for {in_words(features)}, the likelihood was rescaled to its design-based covariance"
            + cite(CHANDLER_BATE)
            + f", with {model.design_df:,.0f} degrees of freedom."
        )
