"""The flat arrays that the compiled density reads, and the order of the parameters."""

from typing import NamedTuple

from rasch.common.arrays import Floats, Ints

POSITIVE, FREE, FIXED = 0, 1, 2
"""The kinds of slope."""


class RespondentPatterns(NamedTuple):
    """The answers, with everything that repeats merged. Each `*_start` delimits consecutive runs.

    A *source* of support is an actor or, in the basic model, an actor on one policy; source 0 is the control.
    A *question* is a policy under one source. A *group* shares cut points, and a *cell* a unit and covariates.
    A *site* is a cell under one source, so it has one latent mean. A *curve* is one answer to one question at one
    site, as a function of the ideal point. A *row* is a distinct set of answers in a cell.
    """

    cut_start: Ints
    """By policy, within one group's cut points."""
    question_policy: Ints
    question_source: Ints
    question_start: Ints
    """By question, into the outcomes: one for each of its answer levels."""
    group_start: Ints
    """By group, into the cells."""
    cell_unit: Ints
    cell_covariates: Floats
    cell_chances: Floats
    site_start: Ints
    """By cell, into the sites."""
    site_source: Ints
    site_policy: Ints
    """The policy whose slope gives support its sign, or -1 where that is always positive."""
    curve_start: Ints
    """By site, into the curves."""
    curve_outcome: Ints
    row_start: Ints
    """By cell, into the rows."""
    row_count: Floats
    """By row: its respondents, or the sum of their weights."""
    row_curves: Ints
    """By row, in fours: its answers' curves, counted from 1 within the cell. 0 is no answer."""
    link_weights: Floats
    link_variances: Floats
    """The link as a mixture of normal distributions."""


class Structure(NamedTuple):
    """The priors, and the change of variables that the sampler works in.

    The coefficients are the blocks of `SupportModel.sizes` before the pools. Those of units and covariates have a row
    for the ideal point and one for each source. A position is the coefficients, the pools' means, the pools' variances,
    the slopes, the cut points and the sources' variances, all unconstrained.
    """

    n_sources: int
    """The control included."""
    unit_share: Floats
    """Each unit's share of the respondents, or of their weights."""
    offset_places: Ints
    offset_values: Floats
    """Each pair of places is a unit's level and a coefficient. That times the value adds to the level's prior mean."""
    unit_ideals: bool
    """False where the units' own cut points absorb their ideal points."""
    location_precision: float
    pool: Ints
    """By coefficient: its pool, or -1."""
    pool_sd: Floats
    """By pool: the prior sd of its mean."""
    coefficient_sd: Floats
    """By coefficient: its prior sd, where it is in no pool."""
    guess: Floats
    guess_precision: Floats
    """By coefficient: a normal approximation to its likelihood. It moves the speed of sampling, not the posterior."""
    slope_kind: Ints
    slope_sd: float
    cut_sd: float
    pool_upper: float
    pool_power: int
    """A pool's variance is the power 1 or 2 of something uniform on (0, pool_upper)."""
    omega_upper: float
    omega_step: Floats
    """By source: about the posterior sd of its variance. Like `guess`, it matters to speed alone."""
    anchor: Floats
    flattening: Floats
    """With weights or clusters, the likelihood is read at anchor + flattening @ (coefficients - anchor), which gives it
    the width that the design calls for. Otherwise both are empty. See design_effects.py."""
