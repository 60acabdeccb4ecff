"""Correlations over units among support, ideal points and an outside variable, as in the paper's Figures 5 and 6."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats
from rasch.common.columns import categories, numbers, require_columns
from rasch.common.covariates import positions
from rasch.common.errors import DataError, listing, suggestion
from rasch.common.results import Result
from raschdif.endorsement.data.survey import EndorsementSurvey
from raschdif.endorsement.estimates import endorsed_answers, estimable, over_actors, unit_support
from raschdif.endorsement.inference.unpooled import (
    FEWEST_UNITS,
    UnitVariable,
    UnpooledLevels,
    population_correlation,
    unpooled_levels,
)
from raschdif.endorsement.posterior import Posterior
from raschdif.endorsement.standard import Baselines
from raschdif.mcmc.draws import intervals

_STATISTICS = ["estimate", "lower", "upper", "mean", "sd", "fixed_lower", "fixed_upper", "of_estimates", "p_value"]


@dataclass(frozen=True, eq=False, repr=False)
class Correlations(Result):
    """Correlations over units, as `endorsement.correlate` gives them.

    Attributes
    ----------
    table
        By `first`, `second` and `actor` ("" is the mean over actors), with the number of `units`:

        - `estimate`, `lower`, `upper`: the correlation among units like these. The interval allows for having only a
          sample of units, for their grouping in regions, and for the uncertainty of each unit's estimate.
        - `mean`, `sd`, `fixed_lower`, `fixed_upper`: the posterior of the correlation among these very units. It is no
          test of a relation, since unrelated variables are somewhat correlated over a few units.
        - `of_estimates`, `p_value`: the paper's figures, which take the units' point estimates as known.
    units
        By `unit`, with its `persons`: the point estimates of `support`, and whichever of `ideal_point`, `outside` and
        `probit` there are.
    outside
        The outside variable's name.
    interval
        The level of the intervals.
    notes
        What a reader of these estimates should know.
    """

    table: pd.DataFrame
    units: pd.DataFrame
    outside: str | None
    interval: float
    notes: tuple[str, ...]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return f"Correlations over {len(self.units)} units, with {self.interval:.0%} intervals", [self.table]


def correlate(
    posterior: Posterior,
    outside: pd.DataFrame | None = None,
    column: str | None = None,
    *,
    baselines: Baselines | None = None,
) -> Correlations:
    """Correlate unit support with unit ideal points, and both with `column` of `outside`.

    `outside` has the survey's unit column, and one value for each unit; the survey itself will do if it holds the
    variable. With `baselines`, the ordered probit's coefficients are correlated with it too.
    """
    survey, notes = posterior.draws.model.survey, []
    if len(survey.units.levels) < FEWEST_UNITS:
        raise DataError(f"Correlations are over units, and need {FEWEST_UNITS} or more. Fit a model with `unit`.")
    if (outside is None) != (column is None):
        raise DataError("Give the outside table and the name of its column together.")
    support = unit_support(posterior.draws, posterior.population)
    values = {("support", ""): over_actors(support)}
    values |= {("support", actor): support[..., k] for k, actor in enumerate(survey.actors) if len(survey.actors) > 1}
    pairs = []
    if posterior.ideal_points is not None:
        pairs += [(key, "ideal_point") for key in values]
        values["ideal_point", ""] = posterior.draws.ideal_points(posterior.population)
    if outside is not None and column is not None:
        if baselines is not None:
            values |= _probit_values(baselines, survey)
        pairs = [(key, "outside") for key in values] + pairs
        values["outside", ""] = read_outside(survey, outside, column)
    if not pairs:
        raise DataError("Unit cut points absorb the ideal points, which leaves nothing to correlate. Give `outside`.")
    levels = unpooled_levels(posterior.draws.model, posterior.population)
    unpooled = _unpooled_variables(survey, levels)
    if ("outside", "") in values:
        unpooled["outside", ""] = UnitVariable(values["outside", ""], np.zeros_like(levels.estimates))
    rows = []
    for (first, actor), second in pairs:
        row = _correlation(values[first, actor], values[second, ""], posterior.interval)
        if not np.isnan(row["mean"]):
            variables = unpooled[first, actor], unpooled[second, ""]
            row |= population_correlation(levels, *variables, survey.unit_region, posterior.interval)
        rows.append({"first": first, "second": second, "actor": actor, **row})
    table = pd.DataFrame(rows)
    if (table["units"] < len(survey.units.levels)).any():
        notes.append("Each correlation leaves out the units that lack a finite value of either variable.")
    if table["of_estimates"].isna().any():
        notes.append(f"A correlation is not estimable from fewer than {FEWEST_UNITS} units, or a constant.")
    if (table[["lower", "upper"]].abs() == 1).any(axis=None):
        notes.append(
            "An interval reaches 1 or −1 where the units' estimates differ by little more than their errors. The data "
            "then say little about the correlation's size."
        )
    if (table["first"] == "probit").any():
        notes.append("The ordered probit has no posterior, so only its point estimates are correlated.")
    units = pd.DataFrame({name: _estimate(drawn) for (name, actor), drawn in values.items() if not actor})
    units.insert(0, "unit", survey.units.levels)
    units = survey.with_arms(units.assign(persons=survey.unit_persons))
    return Correlations(survey.with_arms(table), units, column, posterior.interval, tuple(notes))


def _unpooled_variables(survey: EndorsementSurvey, levels: UnpooledLevels) -> dict[tuple[str, str], UnitVariable]:
    """The ideal point, support for each actor, and support averaged over the actors whom the unit met."""
    n_units, n_sources = levels.estimates.shape
    one_source = np.broadcast_to(np.eye(n_sources)[:, None], (n_sources, n_units, n_sources))
    variables = {("ideal_point", ""): levels.variable(one_source[0])}
    for k, actor in enumerate(survey.actors):
        variables["support", actor] = levels.variable(np.where(estimable(survey)[:, [k]], one_source[k + 1], np.nan))
    met = endorsed_answers(survey) > 0
    counted = np.where(met.any(axis=1, keepdims=True), met, estimable(survey))
    totals = counted.sum(axis=1, keepdims=True)
    mean = np.column_stack([np.zeros(n_units), counted]) / np.where(totals > 0, totals, np.nan)
    return variables | {("support", ""): levels.variable(mean)}


def read_outside(survey: EndorsementSurvey, outside: pd.DataFrame, column: str) -> Floats:
    """The value for each surveyed unit, NaN where it is blank. Rows for other units are ignored."""
    try:
        require_columns(outside, [str(survey.unit_column), column])
        found, values = categories(outside, str(survey.unit_column)), numbers(outside, column)
    except DataError as error:
        raise DataError(f"In the outside table: {error}") from error
    units = survey.units
    rows = dict(zip(units.levels, positions(units.levels, units.values, found.levels, found.values), strict=True))
    if absent := [name for name, row in rows.items() if row < 0]:
        raise DataError(
            f"The outside table has no row for {listing(map(repr, absent))}. Add one, blank if the value is unknown. "
            f"{suggestion(absent[0], found.levels)}"
        )
    by_unit = pd.Series(values).groupby(found.codes).agg(["nunique", "first"]).loc[np.array(list(rows.values()))]
    if mixed := [repr(name) for name, count in zip(rows, by_unit["nunique"], strict=True) if count > 1]:
        raise DataError(f"The outside table has more than one value of {column!r} for {listing(mixed)}. Give each one.")
    return by_unit["first"].to_numpy(dtype=float)


def _probit_values(baselines: Baselines, survey: EndorsementSurvey) -> dict[tuple[str, str], Floats]:
    frame = baselines.probit_by_unit
    if frame is None or set(frame["unit"]) != set(survey.units.levels) or set(frame["actor"]) != set(survey.actors):
        raise DataError(
            "The baselines have other units or actors than the posterior. Give both the same data and `unit`."
        )
    wide = frame.pivot(index="unit", columns="actor", values="estimate").reindex(survey.units.levels)
    wide = wide.replace([np.inf, -np.inf], np.nan)
    values = {("probit", ""): wide.mean(axis=1, skipna=False).to_numpy()}
    return values | {("probit", actor): wide[actor].to_numpy() for actor in survey.actors if len(survey.actors) > 1}


def _estimate(values: Floats) -> Floats:
    estimate: Floats = values.reshape(-1, values.shape[-1]).mean(axis=0)
    return estimate


def _correlation(first: Floats, second: Floats, interval: float) -> dict[str, float]:
    """Among the surveyed units. Each variable has them on its last axis, after chain and draw if it is uncertain."""
    from scipy.special import betainc

    known = np.isfinite(_estimate(first) + _estimate(second))
    first, second, n = first[..., known], second[..., known], int(known.sum())
    row: dict[str, float] = dict.fromkeys(_STATISTICS, np.nan)
    if n >= FEWEST_UNITS and np.ptp(_estimate(first)) > 0 and np.ptp(_estimate(second)) > 0:
        plain = float(_pearson(_estimate(first), _estimate(second)))
        row |= {"of_estimates": plain, "p_value": float(betainc(n / 2 - 1, 0.5, max(1 - plain**2, 0)))}
        if first.ndim > 1:
            drawn = _pearson(first, second).reshape(-1, 1)
            fixed = {name: value.item() for name, value in intervals(drawn, interval).items()}
            row |= fixed | {"fixed_lower": fixed["lower"], "fixed_upper": fixed["upper"]}
    return row | {"units": n}


def _pearson(first: Floats, second: Floats) -> Floats:
    first, second = (values - values.mean(axis=-1, keepdims=True) for values in (first, second))
    r: Floats = (first * second).sum(axis=-1) / np.sqrt((first**2).sum(axis=-1) * (second**2).sum(axis=-1))
    return r
