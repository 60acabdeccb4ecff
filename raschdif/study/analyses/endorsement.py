"""The [endorsement] section of a study file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from rasch.common.arrays import Flags
from rasch.common.columns import categories, numbers
from rasch.common.covariates import positions
from rasch.common.errors import DataError, require_option
from raschdif import endorsement
from raschdif.endorsement.data.boundaries import read_areas
from raschdif.endorsement.data.clusters import has_clusters_within_units
from raschdif.endorsement.data.population import census_population, matched, sample_population
from raschdif.endorsement.data.survey import EndorsementSurvey, read_survey
from raschdif.endorsement.inference.correlations import read_outside
from raschdif.endorsement.inference.profiles import read_profiles
from raschdif.endorsement.inference.roc import probit_design
from raschdif.endorsement.inference.unpooled import FEWEST_UNITS
from raschdif.endorsement.options import Priors, Sampler
from raschdif.endorsement.sampler.model import build_model
from raschdif.endorsement.standard import baselines_of
from raschdif.mcmc.options import known_keys
from raschdif.privacy import is_small, too_few
from raschdif.study.keys import OneOrMore, SectionSettings
from raschdif.study.protocol import Analysis, ColumnUse, Context, Outcome, PersonTable, blamed_on, missing_in


class Policy(SectionSettings):
    answer: str
    endorser: str
    scale: list[int] | None = None


class Census(SectionSettings):
    file: str
    count: str = "count"


class Outside(SectionSettings):
    """Without `file`, the column is in the survey."""

    column: str
    file: str | None = None


class Map(SectionSettings):
    file: str
    name_property: str | None = None


class EndorsementSettings(Analysis):
    libraries: ClassVar[tuple[str, ...]] = ("numba", "nutpie")

    policies: dict[str, Policy] = Field(min_length=1)
    control: str | int = "control"
    actors: OneOrMore[str | int] | None = None
    scale: list[int] | None = None
    unit: str | None = None
    region: str | None = None
    covariates: OneOrMore[str] = Field(default_factory=list)
    unit_covariates: OneOrMore[str] = Field(default_factory=list)
    categorical: OneOrMore[str] = Field(default_factory=list)
    link: Literal["probit", "logit"] = "probit"
    positive: OneOrMore[str] | None = None
    unit_cuts: bool = False
    weights: str | None = None
    cluster: str | None = None
    interval: float = 0.9
    supporters: bool = True
    profiles: dict[str, dict[str, str | int | float]] = Field(default_factory=dict)
    respondents: bool = False
    roc: bool = False
    baselines: bool = True
    check: bool = True
    labels: dict[str, str] = Field(default_factory=dict)
    census: Census | None = None
    outside: Outside | None = None
    map: Map | None = None
    priors: Annotated[Priors, BeforeValidator(known_keys(Priors))] = Priors()
    sampler: Annotated[Sampler, BeforeValidator(known_keys(Sampler))] = Sampler()

    @model_validator(mode="after")
    def _units_where_needed(self) -> Self:
        if self.unit is None and (self.outside or self.map):
            raise ValueError("outside and map need `unit`. Name the column of units, such as districts.")
        return self

    def name(self, context: Context) -> str:
        return "Endorsement experiment"

    def columns(self, available: Sequence[str]) -> ColumnUse:
        named = [self.unit, self.region, self.weights, self.cluster]
        named += [self.outside.column] if self.outside and not self.outside.file else []
        asked = [column for policy in self.policies.values() for column in (policy.answer, policy.endorser)]
        return ColumnUse(
            [*asked, *filter(None, named), *self.covariates, *self.unit_covariates, *self.categorical],
            answers=[policy.answer for policy in self.policies.values()],
        )

    def gaps(self, data: pd.DataFrame, labels: Mapping[str, str]) -> dict[str, Flags]:
        needed = filter(None, [self.unit, self.region, self.cluster, *self.covariates, *self.unit_covariates])
        unanswered = data[[policy.answer for policy in self.policies.values()]].isna().all(axis=1)
        gaps = {"no policy answered": unanswered.to_numpy()} | missing_in(data, needed, labels)
        if self.weights is not None:
            gaps["the weight is zero"] = numbers(data, self.weights) == 0
        return gaps

    def tabulated(self, data: pd.DataFrame) -> list[pd.DataFrame]:
        return [data[[place]] for place in (self.unit, self.region) if place]

    def files(self) -> dict[str, str]:
        return {
            key: part.file for key, part in (("census", self.census), ("outside", self.outside)) if part and part.file
        }

    def documents(self) -> dict[str, str]:
        return {"map": self.map.file} if self.map else {}

    def preflight(self, context: Context) -> None:
        """The other keys and files are checked against the survey, so that a slip in one costs no sampling."""
        with blamed_on("[endorsement]"):
            survey = read_survey(context.samples[""].data, **self._survey_keys())
            known = [survey.control, *survey.actors, *survey.policies, *survey.units.levels, *survey.regions]
            known += [*survey.covariates.terms, *survey.unit_covariates.terms]
            if outside := self._outside(context):
                known.append(outside[1])
            for name in self.labels:
                require_option("A key of labels", name, known)
            if outside:
                read_outside(survey, *outside)
            if self.map:
                read_areas(context.documents["map"], survey.units, self.map.name_property)
            if self.census:
                census_population(survey, self._census(survey, context), self.census.count)
            if self.profiles:
                read_profiles(survey, sample_population(survey), self.profiles)
                self._refuse_small_profiles(survey)
            if self.roc:
                probit_design(survey)
            has_clusters_within_units(survey)
            positive = None if self.positive is None else list(self.positive)
            build_model(survey, link=self.link, positive=positive, unit_cuts=self.unit_cuts, priors=self.priors)

    def run(self, context: Context) -> Outcome:
        with blamed_on("[endorsement]"):
            return self._outcome(context.samples[""].data, context)

    def _census(self, survey: EndorsementSurvey, context: Context) -> pd.DataFrame:
        """Without any unit whose respondents are all withheld."""
        census, withheld = context.files["census"], context.samples[""].withheld
        if self.unit is None or self.unit not in census or withheld.empty:
            return census
        cells, gone = categories(census, self.unit), categories(withheld, self.unit)
        is_withheld = positions(cells.levels, cells.values, gone.levels, gone.values) >= 0
        is_surveyed = positions(cells.levels, cells.values, survey.units.levels, survey.units.values) >= 0
        return census.loc[~np.append(is_withheld & ~is_surveyed, False)[cells.codes]]

    def _refuse_small_profiles(self, survey: EndorsementSurvey) -> None:
        columns = {name: one.levels for name, one in survey.covariates.columns.items()} | {str(self.unit): survey.units}
        for name, profile in self.profiles.items():
            for column, value in profile.items():
                if found := columns.get(column):
                    (level,) = matched(pd.DataFrame({column: [value]}), column, found)
                    if is_small(np.count_nonzero(found.codes == level)):
                        raise DataError(
                            f"The profile {name!r} has {value!r} in {column!r}, as {too_few()} do, so its results "
                            "would be about individuals. Remove it, or lower smallest_group under [data]."
                        )

    def _outside(self, context: Context) -> tuple[pd.DataFrame, str] | None:
        return (context.files.get("outside", context.samples[""].data), self.outside.column) if self.outside else None

    def _outcome(self, data: pd.DataFrame, context: Context) -> Outcome:
        survey, outside = read_survey(data, **self._survey_keys()), self._outside(context)
        geojson, name_property = (context.documents["map"], self.map.name_property) if self.map else (None, None)
        census = self._census(survey, context) if self.census else None
        posterior = endorsement.fit(
            data,
            **self._survey_keys(),
            **self.model_dump(include={"link", "positive", "unit_cuts", "interval"}),
            census=census,
            census_count=self.census.count if self.census else "",
            priors=self.priors,
            sampler=self.sampler,
            seed=context.seed,
            workers=context.workers,
            progress=context.progress("Sampling the endorsement model"),
        )
        baselines = baselines_of(survey, self.interval) if self.baselines else None
        correlated = outside or (posterior.ideal_points is not None and len(survey.units.levels) >= FEWEST_UNITS)
        respondents = endorsement.respondent_support(posterior) if self.respondents else None
        roc = None
        if self.roc:
            progress = context.progress("Refitting the endorsement model for ROC curves")
            roc = endorsement.roc(posterior, seed=context.seed, workers=context.workers, progress=progress)
        section = endorsement.section(
            posterior,
            supporters=endorsement.supporters(posterior) if self.supporters else None,
            profiles=endorsement.support_at(posterior, self.profiles) if self.profiles else None,
            respondents=respondents,
            roc=roc,
            baselines=baselines,
            correlations=endorsement.correlate(posterior, *outside or (), baselines=baselines) if correlated else None,
            check=endorsement.predictive_check(posterior, seed=context.seed) if self.check else None,
            geojson=geojson,
            name_property=name_property,
            labels={**context.labels, **self.labels},
        )
        if census is not None and len(census) < len(context.files["census"]):
            note = "The units whose few respondents are left out are left out of the census too."
            section = replace(section, notes=[*section.notes, note])
        persons = [PersonTable("endorsement", "", respondents.persons.reindex(data.index))] if respondents else []
        return Outcome([section], persons, {"": posterior})

    def _survey_keys(self) -> dict[str, Any]:
        scales = {name: policy.scale or self.scale for name, policy in self.policies.items()}
        shared = {"control", "actors", "unit", "region", "covariates", "unit_covariates", "categorical"}
        shared |= {"weights", "cluster"}
        return self.model_dump(include=shared) | {
            "answers": {name: policy.answer for name, policy in self.policies.items()},
            "endorsers": {name: policy.endorser for name, policy in self.policies.items()},
            "scale": {name: scale for name, scale in scales.items() if scale},
        }
