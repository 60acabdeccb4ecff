"""The people that support is averaged over: the sample, the weighted sample, or a census."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Flags, Floats, Ints, group_rows
from rasch.common.columns import Categories, categories, numbers, require_columns, value_counts
from rasch.common.covariates import positions
from rasch.common.errors import DataError, counted, listing, suggestion
from rasch.common.sampling import read_sampling, sum_rows
from raschdif.endorsement.data.covariates import Covariates
from raschdif.endorsement.data.survey import EndorsementSurvey


@dataclass(frozen=True, eq=False)
class TargetPopulation:
    """People in cells, each with a unit and values of the covariates in the model's coding."""

    name: str
    """ "sample", "weighted" or "census"."""
    cell_unit: Ints
    cell_covariates: Floats
    cell_shares: Floats
    shares: Floats
    """By unit."""
    covariates: Floats
    """Means by unit and term. Support is linear in the covariates, so these are all that its mean needs."""


def sample_population(survey: EndorsementSurvey) -> TargetPopulation:
    """The respondents, by their weights if they have any."""
    name = "sample" if survey.fieldwork.weights_column is None else "weighted"
    return _averaged(name, survey, survey.units.codes, survey.covariates.matrix, survey.fieldwork.weights)


def census_population(survey: EndorsementSurvey, census: pd.DataFrame, count: str) -> TargetPopulation:
    """`census` has a row for each cell: its unit, its covariates and its count."""
    places = [] if survey.unit_column is None else [survey.unit_column]
    try:
        require_columns(census, [*places, *survey.covariates.columns, count])
        counts = read_sampling(census, weights=count).weights
        assert counts is not None
        unit = matched(census, places[0], survey.units) if places else np.zeros(len(census), dtype=np.int64)
        matrix = coded_terms(survey.covariates, census)
    except DataError as error:
        raise DataError(f"In the census: {error}") from error
    return _averaged("census", survey, unit, matrix, counts)


def coded_terms(covariates: Covariates, table: pd.DataFrame) -> Floats:
    """As `Covariates.coded`, but the columns that the table has must hold values like the survey's."""
    for column, surveyed in covariates.columns.items():
        if column in table and surveyed.levels:
            matched(table, column, surveyed.levels)
        elif column in table:
            _require_like_surveyed(table, column, surveyed.values)
    return covariates.coded(table)


def matched(table: pd.DataFrame, column: str, surveyed: Categories) -> Ints:
    """Each row's level of a column that the survey has too, found by its name or by its code."""
    found = categories(table, column)
    _require_filled(column, found.codes < 0)
    position = positions(found.levels, found.values, surveyed.levels, surveyed.values)
    if len(strays := np.array(found.levels, dtype=object)[found.codes[position[found.codes] < 0]]):
        raise DataError(
            f"Column {column!r} has {value_counts(strays)}, which no respondent has. "
            f"Recode or drop those rows. {suggestion(strays[0], surveyed.levels)}"
        )
    codes: Ints = position[found.codes]
    return codes


def _require_filled(column: str, blank: Flags) -> None:
    if blank.any():
        raise DataError(f"Column {column!r} is blank in {counted(blank.sum(), 'row')}. Fill them in, or drop them.")


def _require_like_surveyed(table: pd.DataFrame, column: str, surveyed: Floats) -> None:
    values, levels = numbers(table, column), np.unique(surveyed)
    _require_filled(column, np.isnan(values))
    # A measurement may pass the sample's extremes by a little. A code may not.
    margin = 0 if len(levels) <= 12 else (levels[-1] - levels[0]) / 2
    if len(strays := values[(values < levels[0] - margin) | (values > levels[-1] + margin)]):
        raise DataError(
            f"Column {column!r} has {value_counts(strays)}, but the respondents' values run from {levels[0]:g} to "
            f"{levels[-1]:g}. Code it as the survey does."
        )


def _averaged(
    name: str, survey: EndorsementSurvey, unit: Ints, covariates: Floats, weights: Floats
) -> TargetPopulation:
    totals = np.bincount(unit, weights, minlength=len(survey.units.levels))
    if empty := [repr(survey.units.levels[d]) for d in np.flatnonzero(totals == 0)]:
        raise DataError(
            f"The census counts give nobody to {listing(empty)}. Correct them, or leave those respondents out."
        )
    means = sum_rows(covariates, unit, len(totals), weights) / totals[:, None]
    cell, first = group_rows([unit, *covariates.T], len(unit))
    cell_shares = np.bincount(cell, weights) / totals.sum()
    return TargetPopulation(name, unit[first], covariates[first], cell_shares, totals / totals.sum(), means)
