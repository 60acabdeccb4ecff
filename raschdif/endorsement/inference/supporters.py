"""The share of people who support each actor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from rasch.common.results import Result
from rasch.common.sampling import sum_rows
from raschdif.endorsement.data.population import TargetPopulation
from raschdif.endorsement.estimates import averaged, estimable, labelled, membership
from raschdif.endorsement.posterior import POPULATIONS, Posterior
from raschdif.endorsement.refusals import ASSUMED
from raschdif.endorsement.sampler.draws import Draws
from raschdif.mcmc.options import require_count


@dataclass(frozen=True, eq=False, repr=False)
class Supporters(Result):
    """The share of people whom an actor's endorsement moves towards a policy, as `endorsement.supporters` gives it.

    Every frame has the share's posterior `mean` and `sd`, and the interval's `lower` and `upper` ends. The model has no
    place for indifference, so an actor whose endorsement does nothing has a share near one half.

    Attributes
    ----------
    by_actor
        In the whole population.
    by_region, by_unit
        For each actor in each region, and in each unit, with the `persons` surveyed there. None without units.
    population
        Whose shares they are: "sample", "weighted" or "census".
    interval
        The probability of each interval.
    notes
        What a reader of these estimates should know.
    """

    by_actor: pd.DataFrame
    by_region: pd.DataFrame | None
    by_unit: pd.DataFrame | None
    population: str
    interval: float
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"Share of supporters in {POPULATIONS[self.population]}, with {self.interval:.0%} intervals"
        return headline, [self.by_actor]


def supporters(posterior: Posterior, *, draws: int = 1000) -> Supporters:
    """The share of the posterior's population whose support for each actor is above zero, from this many `draws`."""
    require_count("draws", draws, 20, 100_000)
    model, population, interval = posterior.draws.model, posterior.population, posterior.interval
    survey, actors = model.survey, {"actor": model.survey.actors}
    shares = np.where(estimable(survey), _unit_shares(posterior.draws.thinned(draws), population), np.nan)
    by_region = by_unit = None
    if not model.basic:
        regional = averaged(shares, membership(survey) * population.shares)
        by_region = survey.with_arms(labelled(regional, {"region": survey.regions} | actors, interval))
        by_region["persons"] = np.repeat(survey.region_persons, len(survey.actors))
        by_unit = survey.with_arms(labelled(shares, {"unit": survey.units.levels} | actors, interval))
        by_unit["persons"] = np.repeat(survey.unit_persons, len(survey.actors))
    note = (
        "A supporter is someone whom the endorsement moves towards a policy, however little, so one half means that "
        "as many are moved away. The share rests on support being normally distributed between people."
    )
    by_actor = survey.with_arms(labelled(averaged(shares, population.shares[None]), actors, interval))
    notes = (note, ASSUMED) if survey.asked.refused.any() else (note,)
    return Supporters(by_actor, by_region, by_unit, population.name, interval, notes)


def _unit_shares(draws: Draws, population: TargetPopulation) -> Floats:
    """By chain, draw, unit and actor. In the basic model the policies count as they do in pooled support."""
    from scipy.special import ndtr

    unit, n_units = population.cell_unit, len(population.shares)
    shares_in_unit = population.cell_shares / population.shares[unit]
    by_draw = zip(draws.by_source("levels")[0], draws.by_source("effects")[0], draws.block("omega2")[0], strict=True)
    shares = []
    for levels, effects, variances in by_draw:
        means = levels[1:].T[unit] + population.cell_covariates @ effects[1:].T
        shares.append(sum_rows(ndtr(means / np.sqrt(variances[1:])), unit, n_units, shares_in_unit).T)
    return draws.pooled(np.array([shares])).swapaxes(2, 3)
