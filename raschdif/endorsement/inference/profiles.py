"""Support among people with stated characteristics (the paper's equations 5 and 6)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from rasch.common.errors import DataError, suggestion
from rasch.common.results import Result
from raschdif.endorsement.data.population import TargetPopulation, coded_terms, matched
from raschdif.endorsement.data.survey import EndorsementSurvey
from raschdif.endorsement.estimates import averaged, summarised, unit_support
from raschdif.endorsement.posterior import Posterior


@dataclass(frozen=True, eq=False, repr=False)
class ProfileSupport(Result):
    """Support among people with stated characteristics, as `endorsement.support_at` gives it.

    Every frame has the `profile`'s name, and the columns of a `Posterior`'s frames.

    Attributes
    ----------
    by_actor
        By profile and actor, pooled over the policies that were asked about.
    differences
        By profile and actor: each later profile's support less the first profile's.
    by_policy
        By profile, policy and actor: the paper's tau. None in a model with units.
    any_policy
        By profile and actor, over all the policies that could have been asked about: the paper's kappa. None in a model
        with units.
    interval
        The probability of each interval.
    notes
        What a reader of these estimates should know.
    """

    by_actor: pd.DataFrame
    differences: pd.DataFrame
    by_policy: pd.DataFrame | None
    any_policy: pd.DataFrame | None
    interval: float
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return f"Support by profile, in sds of the ideal points, with {self.interval:.0%} intervals", [self.by_actor]


def support_at(posterior: Posterior, profiles: Mapping[str, Mapping[str, object]]) -> ProfileSupport:
    """Support among people with stated values of the covariates.

    `profiles` names each kind of person, as in `{"Rural women": {"female": 1, "rural": 1}}`. A profile may also state a
    unit, under the name of the units' column. Whatever it leaves out is as in the posterior's population.
    """
    draws, interval = posterior.draws, posterior.interval
    survey = draws.model.survey
    populations = read_profiles(survey, posterior.population, profiles)
    names = list(map(str, profiles))

    def frame(drawn: Floats, **axes: Sequence[str]) -> pd.DataFrame:
        return survey.with_arms(summarised(drawn, axes | {"actor": survey.actors}, interval))

    support = np.concatenate([averaged(unit_support(draws, each), each.shares[None]) for each in populations], axis=2)
    by_policy = any_policy = None
    if draws.model.basic:
        drawn = np.stack([draws.policy_support(population) for population in populations], axis=2)
        by_policy = frame(drawn, profile=names, policy=survey.policies)
        any_policy = frame(np.stack([draws.any_policy_support(each) for each in populations], axis=2), profile=names)
    return ProfileSupport(
        by_actor=frame(support, profile=names),
        differences=frame(support[:, :, 1:] - support[:, :, :1], profile=names[1:]),
        by_policy=by_policy,
        any_policy=any_policy,
        interval=interval,
        notes=("Whatever a profile does not state is as in the population as a whole.",),
    )


def read_profiles(
    survey: EndorsementSurvey, population: TargetPopulation, profiles: Mapping[str, Mapping[str, object]]
) -> list[TargetPopulation]:
    """For each profile, the population with the profile's values in place of its means."""
    is_nested = isinstance(profiles, Mapping) and all(isinstance(values, Mapping) for values in profiles.values())
    if not is_nested or not profiles:
        raise DataError("profiles must name each kind of person, as in {'Rural women': {'female': 1, 'rural': 1}}.")
    populations = []
    for name, values in profiles.items():
        try:
            populations.append(_with_values(survey, population, values))
        except DataError as error:
            raise DataError(f"In the profile {name!r}: {error}") from error
    return populations


def _with_values(
    survey: EndorsementSurvey, population: TargetPopulation, values: Mapping[str, object]
) -> TargetPopulation:
    covariates, row = survey.covariates, pd.DataFrame([dict(values)])
    known = [*covariates.columns, *filter(None, [survey.unit_column])]
    for column, value in values.items():
        if column not in known:
            raise DataError(f"{column!r} is not a respondents' covariate in this model. {suggestion(column, known)}")
        if not pd.api.types.is_scalar(value):
            raise DataError(f"{column!r} must have one value. Give each value a profile of its own.")
    stated, shares = coded_terms(covariates, row), population.shares
    means = np.where(np.isnan(stated), population.covariates, stated)
    if survey.unit_column is not None and survey.unit_column in values:
        shares = np.eye(len(shares))[matched(row, survey.unit_column, survey.units)[0]]
    return replace(population, covariates=means, shares=shares)
