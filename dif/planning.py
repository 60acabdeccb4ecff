"""Power: how many respondents it takes to detect so much DIF."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from dif.design.layout import Layout
from dif.design.settings import Settings
from dif.fitting.reported import Reported, are_restated
from dif.fitting.results import Fit, solution_of
from dif.fitting.solution import Solution, solve
from dif.fitting.summary import summarise
from dif.inference.likelihood_ratio import between
from dif.inference.tests import wald
from dif.problem import pose
from dif.simulation import Generator, Population, generator_of, source_of
from rasch.common.arrays import Floats, Ints
from rasch.common.columns import as_names
from rasch.common.errors import DataError, counted, listing, require_share
from rasch.common.replications import Progress, replicate, require_replications
from rasch.common.replications import generator as random_stream
from rasch.common.results import Result
from rasch.common.significance import TestResult

MAX_PLANNED_PERSONS = 1_000_000
_LARGE_SURVEY = 50_000
_SMALLEST_SURVEY = 20


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """How many respondents it takes to detect some DIF.

    Attributes
    ----------
    persons
        The respondents needed for the target power.
    target, alpha
        As given to `dif.power`.
    effects
        The coefficients that are tested together, with their true values.
    table
        By number of persons: simulated power, its se, approximate (large-sample) power, and replications fitted.
    notes
        What the simulation could not confirm, and what it holds fixed.
    """

    persons: int
    target: float
    alpha: float
    effects: pd.Series
    table: pd.DataFrame
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = f"{counted(self.persons, 'person')} give {self.target:.0%} power at the {self.alpha:.3g} level"
        return headline, [self.effects.to_frame(), self.table]


def power(
    source: Fit | Population,
    *,
    effects: Mapping[str, float] | None = None,
    persons: int | Sequence[int] = (),
    target: float = 0.8,
    alpha: float = 0.05,
    replications: int = 500,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Power:
    """The sample size at which the likelihood-ratio test of some coefficients has the target power.

    `effects` names the coefficients and their true values; by default they are all the source's DIF coefficients.
    If one is a term of a flexible trait, the test is Wald's, as in the fit's own table.
    The size comes from the noncentral chi-square or, under a design or clusters, F. It is checked by simulation, as is
    each size in `persons`.
    `target` is the power wanted, and `alpha` the test's level. Each size gets `replications` simulated surveys, which
    depend on `seed` but not on the number of `workers`. `progress` is called with the number done, and their total.
    """
    require_share("alpha", alpha, 0.05)
    require_share("target", target, 0.8)
    if target <= alpha:
        raise DataError(f"target ({target}) must be above alpha ({alpha}), which is the power without any DIF.")
    require_replications(replications)
    problem = source_of(source)[0]
    effects = _effects(source, problem.design, effects)
    generator, by_wald = generator_of(source, effects), are_restated(problem, effects)
    large = generator.settings_for(problem)
    large = replace(large, method="adaptive" if large.method == "pql" else large.method)
    zero = [*as_names(large.constraints.get("zero")), *effects]
    small = replace(large, constraints={**large.constraints, "zero": zero})
    test = partial(_wald_test, large, list(effects)) if by_wald else partial(_ratio_test, small, large)
    per_person, curve = _in_large_survey(generator, large, effects, alpha, seed)

    def size_for(noncentrality_per_person: float) -> int:
        size = curve.noncentrality(target) / noncentrality_per_person if noncentrality_per_person else math.inf
        if size > MAX_PLANNED_PERSONS:
            raise DataError(f"Effects this small need more than {MAX_PLANNED_PERSONS:,} persons. State larger ones.")
        return max(math.ceil(size), _SMALLEST_SURVEY)

    def simulated(size: int) -> dict[str, float]:
        task = partial(_p_value, generator, test, size)
        p = np.array(list(replicate(task, replications, seed=seed, workers=workers, progress=progress)))
        share = float((p < alpha).mean())  # a survey that cannot be fitted detects nothing
        se, approximate = math.sqrt(share * (1 - share) / replications), curve.power(per_person * size)
        return {"power": share, "se": se, "approximate": approximate, "replications": int((~np.isnan(p)).sum())}

    needed, notes, rows = size_for(per_person), [], {}
    for attempt in range(4):
        rows[needed] = simulated(needed)
        found = min(max(rows[needed]["power"], 2 * alpha, target / 4), (3 + target) / 4)
        corrected = size_for(curve.noncentrality(found) / needed) if found > alpha else 4 * needed
        if abs(rows[needed]["power"] - target) <= 2.5 * math.sqrt(target * (1 - target) / replications):
            break
        if attempt == 3 or corrected in rows:
            notes.append("Simulation did not confirm the target power at this size; go by the table.")
            break
        needed = corrected
    rows |= {size: simulated(size) for size in np.atleast_1d(persons).tolist() if size not in rows}
    table = pd.DataFrame.from_dict(rows, orient="index").sort_index().rename_axis("persons")
    if (table.replications < replications).any():
        notes.append("Simulated surveys that could not be fitted count as detecting nothing.")
    if by_wald:
        notes.append(
            "A fit reports the gaps of a normal trait, so the simulated trait is normal, and the test is Wald's."
        )
    if large.cluster is not None or large.sampling.psu is not None or large.sampling.replicates is not None:
        notes.append("Persons are added to the same clusters and PSUs, whose number stays as it is.")
    if isinstance(source, Fit) and source.cluster_robust:
        notes.append(_on_varying_items(source, effects, per_person * source.n_persons, curve))
    if large.sampling.person is not None:
        notes.append(
            "The simulated rows are independent, and the sizes count rows. In the real panel, a change between waves "
            "is easier to detect than this, and a gap between groups of persons is harder."
        )
    return Power(needed, target, alpha, pd.Series(effects, name="value", dtype=float), table, tuple(notes))


def _effects(source: Fit | Population, design: Layout, effects: Mapping[str, float] | None) -> dict[str, float]:
    if effects is None:
        values = source.coefficients.estimate if isinstance(source, Fit) else source.coefficients
        tested = np.flatnonzero(np.isin(design.kinds, ("dif", "slope_dif")) & (design.parameter >= 0))
        effects = {design.names[position]: values.iloc[position] for position in tested}
        if infinite := [name for name, value in effects.items() if not math.isfinite(value)]:
            raise DataError(f"The fit has no finite value for {listing(infinite)}. State the DIF in `effects`.")
    if not isinstance(effects, Mapping | pd.Series) or not any(dict(effects).values()):
        raise DataError('There is no DIF to detect. State it in `effects`, such as {"q2:lib": 0.5}.')
    return dict(effects)


@dataclass(frozen=True)
class _PowerCurve:
    """Of a test of `df` coefficients, whose standard errors have `error_df`, as `rao_scott` takes them."""

    df: int
    error_df: float
    alpha: float

    def power(self, noncentrality: float) -> float:
        from scipy.special import chdtri, chndtr, fdtri, ncfdtr

        if math.isinf(below := self.df * self.error_df):
            return float(1 - chndtr(chdtri(self.df, self.alpha), self.df, noncentrality))
        return float(1 - np.nan_to_num(ncfdtr(self.df, below, noncentrality, fdtri(self.df, below, 1 - self.alpha))))

    def noncentrality(self, power: float) -> float:
        from scipy.optimize import brentq

        enough = 1.0
        while self.power(enough) < power:
            enough *= 2
        return float(brentq(lambda value: self.power(value) - power, 0, enough))


def _tested(solution: Solution, effects: Mapping[str, float]) -> tuple[Ints, Floats]:
    """The effects' parameters, and their true values."""
    design = solution.problem.design
    positions = design.find(effects)
    parameters, first = np.unique(design.parameter[positions], return_index=True)
    return parameters, (np.array(list(effects.values())) * design.scale[positions])[first]


def _in_large_survey(
    generator: Generator, settings: Settings, effects: Mapping[str, float], alpha: float, seed: int
) -> tuple[float, _PowerCurve]:
    """The noncentrality per person, from the information in one large simulated survey; and the test's curve."""
    solution = solve(pose(generator.draw(random_stream(seed), _LARGE_SURVEY), settings))
    parameters, values = _tested(solution, effects)
    if solution.limit.directions[parameters].any():
        raise DataError(f"Even {_LARGE_SURVEY:,} persons give no finite estimate of these effects. State others.")
    # Simulated items do not vary between clusters, so the sandwich between those is the model's covariance plus noise.
    precision = np.linalg.pinv(Reported.of(solution).covariance(parameters, by_design=solution.design_based))
    curve = _PowerCurve(len(parameters), solution.joint_df(parameters), alpha)
    return float(values @ precision @ values) / _LARGE_SURVEY, curve


def _on_varying_items(fit: Fit, effects: Mapping[str, float], noncentrality: float, curve: _PowerCurve) -> str:
    """What the fit's own standard errors give, since those alone show how its items vary between the clusters."""
    from scipy.special import chdtri

    note = "The simulated items work alike in all clusters. If the real ones do not, power is lower."
    parameters = _tested(solution_of(fit), effects)[0]
    if solution_of(fit).limit.directions[parameters].any():
        return note
    robust, model = (fit._reported.covariance(parameters, by_design=each) for each in (True, False))
    effect, df = np.trace(np.linalg.pinv(model) @ robust) / len(parameters), curve.df * curve.error_df
    if not effect * df > chdtri(df, 0.05):  # the errors are no larger than chance would make them
        return note
    return (
        f"{note} By the fit's own errors, which allow for that, its {counted(fit.n_persons, 'person')} give about "
        f"{curve.power(noncentrality / effect):.0%} power instead of {curve.power(noncentrality):.0%}. "
        "If that is much less, add clusters and not persons."
    )


def _ratio_test(small: Settings, large: Settings, data: pd.DataFrame) -> TestResult:
    restricted = solve(pose(data, small))
    return between("", restricted, solve(pose(data, large), near=restricted))


def _wald_test(settings: Settings, names: list[str], data: pd.DataFrame) -> TestResult:
    return wald(summarise(solve(pose(data, settings)), bounds=False), names)


def _p_value(
    generator: Generator, test: Callable[[pd.DataFrame], TestResult], persons: int, rng: np.random.Generator
) -> float:
    data = generator.draw(rng, persons)
    try:
        return test(data).p_value
    except DataError:
        return math.nan
