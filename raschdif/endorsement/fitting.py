"""The entry point: from a survey to its posterior."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from rasch.common.answers import Scale
from rasch.common.columns import as_names
from rasch.common.errors import DataError
from rasch.common.replications import Progress, generator
from raschdif.endorsement.data.population import census_population, sample_population
from raschdif.endorsement.data.survey import read_survey
from raschdif.endorsement.options import Priors, Sampler, require_interval
from raschdif.endorsement.posterior import Posterior, summarise
from raschdif.endorsement.sampler.model import build_model
from raschdif.mcmc.libraries import require_extra
from raschdif.mcmc.options import chain_threads


def fit(
    data: pd.DataFrame,
    *,
    answers: Mapping[str, str],
    endorsers: Mapping[str, str] | str,
    control: object = "control",
    actors: Sequence[object] | None = None,
    scale: Scale = None,
    unit: str | None = None,
    region: str | None = None,
    covariates: str | Iterable[str] | None = None,
    unit_covariates: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    link: str = "probit",
    positive: str | Iterable[str] | None = None,
    unit_cuts: bool = False,
    priors: Priors | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    census: pd.DataFrame | None = None,
    census_count: str = "count",
    interval: float = 0.9,
    sampler: Sampler | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Posterior:
    """Estimate support for each actor by the measurement model of Bullock, Imai and Shapiro (2011).

    Parameters
    ----------
    answers, endorsers
        Each policy's column of answers (a higher code is more support) and of endorsers. One column may give the
        endorser of every policy.
    control
        The endorser that means no endorsement.
    actors
        Every other endorser, in the order to report them. By default they are found in the data.
    scale
        The answer codes from least support to most: for all policies, or by policy.
    unit, region
        With `unit`, support varies by unit and is pooled within regions. Without it, support varies by policy and is
        pooled across policies.
    covariates, unit_covariates, categorical
        Columns that describe respondents, columns that describe units, and those of either that hold category codes.
    link
        "probit" or "logit".
    positive
        The policies whose slopes are held positive. By default all are.
    unit_cuts
        Give each unit its own cut points.
    priors, sampler
        The priors, and how long to sample.
    weights
        A column of sampling weights. The estimates then describe the population that the weighted sample stands for.
    cluster
        A column of clusters, such as villages, by which respondents were sampled or questionnaires were assigned. The
        intervals then allow for chance differences between clusters.
    census, census_count
        A table of the population to average support over in place of the sample, and its column of counts.
    interval
        The probability of each interval.
    seed, progress
        The same seed gives the same draws. `progress` is called with the steps done and the steps in all.
    workers
        Chains that run at once. By default, one per core. The result does not depend on it.
    """
    require_extra("The endorsement model")
    priors, sampler, rng = priors or Priors(), sampler or Sampler(), generator(seed)
    if not isinstance(priors, Priors) or not isinstance(sampler, Sampler):
        raise DataError("Give priors as Priors(...) and sampler as Sampler(...), from raschdif.endorsement.")
    require_interval(interval)
    threads = chain_threads(workers)
    if weights is not None and census is not None:
        raise DataError("weights and census each define the population. Give one of them.")
    survey = read_survey(
        data,
        answers,
        endorsers,
        control,
        actors=actors,
        unit=unit,
        region=region,
        covariates=covariates,
        unit_covariates=unit_covariates,
        categorical=categorical,
        scale=scale,
        weights=weights,
        cluster=cluster,
    )
    named = None if positive is None else as_names(positive)
    model = build_model(survey, link=link, positive=named, unit_cuts=bool(unit_cuts), priors=priors)
    population = sample_population(survey) if census is None else census_population(survey, census, census_count)

    from raschdif.endorsement.sampler.design_effects import allow_for_design
    from raschdif.endorsement.sampler.sampling import sample

    model = allow_for_design(model, interval)
    draws, r_hat = sample(model, population, sampler, rng, threads=threads, progress=progress)
    return summarise(draws, population, data.index[survey.used], interval, r_hat)
