"""The result of an endorsement model."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from rasch.common.errors import counted
from rasch.common.results import Result
from raschdif.endorsement.cautions import cautions
from raschdif.endorsement.data.population import TargetPopulation, census_population
from raschdif.endorsement.estimates import cut_labels, parameter_frames, support_frames, unit_support
from raschdif.endorsement.refusals import refusal_frames
from raschdif.endorsement.sampler.draws import Draws
from raschdif.mcmc.libraries import load_arviz

POPULATIONS = {"sample": "the sample", "weighted": "the weighted sample", "census": "the census population"}


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    """Support for each actor, as `endorsement.fit` estimates it.

    Every frame of estimates has the posterior `mean` and `sd`, the interval's `lower` and `upper` ends, the effective
    draws `ess`, and `r_hat`. A frame by unit, region or covariate also counts the `persons` behind each row, and one
    of support the `smaller_arm`: the fewer of the actor's respondents and the control's. Support, ideal points and
    effects are in standard deviations of the respondents' ideal points.

    Attributes
    ----------
    support
        By unit and actor, with the `region`, the number of endorsed `answers` and a `status`.
    by_unit
        Support in each unit, averaged over the actors.
    by_region
        Support for each actor in each region.
    by_actor
        The headline: support for each actor in the whole population, pooled over the policies that were asked about.
        It counts the `respondents` who answered under that actor.
    overall
        One row: `by_actor` averaged over the actors.
    by_policy
        By policy and actor, with the `weight` that the policy has in `by_actor`. None in a model with units, which
        takes support to be the same for every policy.
    any_policy
        By actor: mean support over all the policies that could have been asked about, of which those asked are a
        sample. With few policies its interval is very wide. None in a model with units.
    refusals
        By endorser: the `persons` who met it, the questions `asked` and `refused`, and the weighted `share` refused.
        For an actor, the `difference` from the control among like respondents, its `se`, and Holm's `p_value`.
        `spread` is the sd of that difference between policies, units or the sides of a covariate, beyond chance.
    bounds
        By actor: the `least` and `most` that support would be if the refusals by which the arms differ hid the lowest
        or the highest answers. `lower` and `upper` add sampling error. `worst_lower` and `worst_upper` do so for all
        refusals.
    effects
        By covariate and actor: the effect on support of a level against the first level, or of one more of a number.
    ideal_points
        Each unit's mean ideal point. None without units, or where the units' cut points absorb it.
    ideal_effects
        The covariates' effects on the ideal point.
    slopes
        How closely the answers on each policy follow the ideal point.
    cuts
        The cut points between answers, on the model's own scale, where the mean ideal point is zero.
    within_variances
        The variance of support between respondents with the same unit and covariates, on the model's own scale.
    ideal_sd
        The standard deviation of the ideal points, on the model's own scale.
    interval
        The probability of each interval.
    r_hat
        The largest R-hat, over the parameters and support.
    divergences
        The number of draws that diverged.
    notes
        What a reader of these estimates should know.
    population
        The people whom support is averaged over. Its `name` is "sample", "weighted" or "census".
    draws
        The raw draws, for this package's other functions. `to_arviz()` gives them with labels.
    index
        The labels of the data's rows that were used.
    """

    support: pd.DataFrame
    by_unit: pd.DataFrame
    by_region: pd.DataFrame
    by_actor: pd.DataFrame
    by_policy: pd.DataFrame | None
    any_policy: pd.DataFrame | None
    overall: pd.DataFrame
    refusals: pd.DataFrame
    bounds: pd.DataFrame
    effects: pd.DataFrame
    ideal_points: pd.DataFrame | None
    ideal_effects: pd.DataFrame
    slopes: pd.DataFrame
    cuts: pd.DataFrame
    within_variances: pd.DataFrame
    ideal_sd: pd.DataFrame
    interval: float
    r_hat: float
    divergences: int
    notes: tuple[str, ...]
    population: TargetPopulation = field(repr=False)
    draws: Draws = field(repr=False)
    index: pd.Index = field(repr=False)

    @property
    def ess(self) -> float:
        """The fewest effective draws of any estimate of support."""
        return float(min(frame["ess"].min() for frame in (self.support, self.by_policy) if frame is not None))

    @property
    def n_persons(self) -> int:
        """The respondents who were used."""
        return len(self.index)

    @property
    def n_answers(self) -> int:
        """Their answers, over all policies."""
        return int(self.draws.model.survey.answer_counts.sum())

    @property
    def n_clusters(self) -> int | None:
        """The clusters that the intervals allow for. None without `cluster`."""
        fieldwork = self.draws.model.survey.fieldwork
        return None if fieldwork.cluster_column is None else fieldwork.n_clusters

    @property
    def n_chains(self) -> int:
        """The chains that were run."""
        return int(self.draws.diverging.shape[0])

    @property
    def n_draws(self) -> int:
        """The draws of each chain."""
        return int(self.draws.diverging.shape[1])

    def poststratify(self, census: pd.DataFrame, *, count: str = "count") -> "Posterior":
        """The same draws, with support averaged over a census, whose rows have a unit, covariates and a count."""
        population = census_population(self.draws.model.survey, census, count)
        return summarise(self.draws, population, self.index, self.interval, self.r_hat)

    def to_arviz(self) -> Any:
        """The draws as an ArviZ `InferenceData`."""
        draws, model, survey = self.draws, self.draws.model, self.draws.model.survey
        cuts = [f"{policy}:{cut}" for policy, cut in cut_labels(survey)]
        sources = {"actor": len(survey.actors)}
        if model.basic:
            sources["policy"] = len(survey.policies)
        cut_axes = {"unit": len(survey.units.levels), "step": len(cuts)} if model.unit_cuts else {"step": len(cuts)}
        variables = {
            "support": (unit_support(draws, self.population), ["unit", "actor"]),
            "slope": (draws.block("slopes"), ["policy"]),
            "cut": (draws.block("cuts", *cut_axes.values()), list(cut_axes)),
            "within_variance": (
                draws.block("omega2")[..., 1:].reshape(*draws.diverging.shape, *sources.values()),
                list(sources),
            ),
            "ideal_sd": (draws.ideal_sd, []),
        }
        if model.basic:
            variables["policy_support"] = (draws.policy_support(self.population), ["policy", "actor"])
            variables["any_policy_support"] = (draws.any_policy_support(self.population), ["actor"])
        else:
            between = draws.block("pool_variances", -1, len(survey.regions))[:, :, -len(survey.actors) :]
            variables["between_variance"] = (between, ["actor", "region"])
        if self.ideal_points is not None:
            variables["ideal_point"] = (draws.ideal_points(self.population), ["unit"])
        if len(self.effects):
            variables["effect"] = (draws.effects()[..., 1:], ["covariate", "actor"])
        coords = {"unit": survey.units.levels, "actor": survey.actors, "policy": survey.policies, "step": cuts}
        coords |= {"region": survey.regions, "covariate": survey.covariates.terms + survey.unit_covariates.terms}
        return load_arviz().from_dict(
            posterior={name: values for name, (values, _) in variables.items()},
            sample_stats={"diverging": draws.diverging},
            coords={name: list(labels) for name, labels in coords.items()},
            dims={name: axes for name, (_, axes) in variables.items()},
        )

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        pooled = "" if self.by_policy is None else ", pooled over the policies asked about and then by policy"
        headline = (
            f"Support in {POPULATIONS[self.population.name]}{pooled}, in sds of the ideal points, with "
            f"{self.interval:.0%} intervals. {counted(self.n_persons, 'respondent')}; "
            f"{self.n_chains} chains of {self.n_draws:,} draws; "
            f"R-hat {self.r_hat:.3f}; {self.ess:,.0f} effective draws or more; "
            f"{counted(self.divergences, 'divergence')}."
        )
        return headline, [self.by_actor, self.support if self.by_policy is None else self.by_policy]


def summarise(draws: Draws, population: TargetPopulation, index: pd.Index, interval: float, r_hat: float) -> Posterior:
    frames = support_frames(draws, population, interval)
    frames |= refusal_frames(draws, frames["by_actor"], interval) | parameter_frames(draws, interval)
    for name, frame in frames.items():
        if frame is not None and ("actor" in frame or name in ("by_unit", "overall")):
            frames[name] = draws.model.survey.with_arms(frame)
    return Posterior(
        **frames,
        interval=interval,
        r_hat=r_hat,
        divergences=int(draws.diverging.sum()),
        notes=tuple(cautions(draws, frames)),
        population=population,
        draws=draws,
        index=index,
    )
