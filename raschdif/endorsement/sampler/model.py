"""A survey and the choice of model, as the arrays of the compiled density."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.bounds import require_within
from rasch.common.errors import DataError, require_option, suggestion
from rasch.common.sampling import sum_rows
from raschdif.endorsement.data.chances import SHARE_SD, unit_shares
from raschdif.endorsement.data.fieldwork import likelihood_weights
from raschdif.endorsement.data.survey import EndorsementSurvey
from raschdif.endorsement.limits import MAX_PARAMETERS
from raschdif.endorsement.options import Priors
from raschdif.endorsement.sampler.layout import FIXED, FREE, POSITIVE, RespondentPatterns, Structure

LINKS = {
    "probit": ([1.0], [1.0]),
    # A logistic variable is a normal one times twice a Kolmogorov variable. These are the weights and variances of the
    # seven-point Gauss rule for the logarithm of that scale, and give the logistic CDF to 4e-7.
    "logit": (
        [0.002356308097, 0.06007320006, 0.272607267978, 0.39645295651, 0.223571371541, 0.043348764057, 0.001590131757],
        [0.5103324862, 0.8952787224, 1.5875149094, 2.9006727537, 5.3690702428, 9.774953741, 17.6289932537],
    ),
}

IN_LIKELIHOOD = ("levels", "effects", "chance_effects")
"""The first blocks of a position: the coefficients that the answers depend on directly."""


@dataclass(frozen=True, eq=False)
class SupportModel:
    survey: EndorsementSurvey
    link: str
    unit_cuts: bool
    priors: Priors
    source: Ints
    """By respondent and policy: the answer's source of support, 0 for the control and -1 for no answer."""
    patterns: RespondentPatterns
    structure: Structure
    weights: Floats
    """By respondent: what multiplies their log-likelihood."""
    design_df: float | None = None
    """The degrees of freedom for which the likelihood has been flattened, if it has been."""

    @property
    def link_variance(self) -> float:
        return float(np.dot(*LINKS[self.link]))

    @property
    def basic(self) -> bool:
        """Whether support varies by policy, as in the model without units."""
        return self.survey.unit_column is None

    @property
    def sizes(self) -> dict[str, int]:
        """The blocks of a position, in order."""
        n_sources, n_pools = self.structure.n_sources, len(self.structure.pool_sd)
        return {
            "levels": n_sources * len(self.survey.units.levels),
            "effects": n_sources * len(self.survey.covariates.terms),
            "chance_effects": self.survey.chances.shape[1],
            "unit_effects": n_sources * len(self.survey.unit_covariates.terms),
            "share_effects": 0 if self.basic else 2 * len(self.survey.actors),
            "pool_means": n_pools,
            "pool_variances": n_pools,
            "slopes": len(self.survey.policies),
            "cuts": (len(self.patterns.group_start) - 1) * int(self.patterns.cut_start[-1]),
            "omega2": n_sources,
        }

    def unflattened(self) -> "SupportModel":
        return replace(self, structure=self.structure._replace(anchor=np.zeros(0), flattening=np.zeros((0, 0))))

    def blocks(self, values: Floats) -> dict[str, Floats]:
        """Views of the blocks, along the last axis."""
        return dict(zip(self.sizes, np.split(values, np.cumsum(list(self.sizes.values()))[:-1], axis=-1), strict=True))


def build_model(
    survey: EndorsementSurvey, *, link: str, positive: list[str] | None, unit_cuts: bool, priors: Priors
) -> SupportModel:
    require_option("link", link, list(LINKS))
    if unit_cuts and survey.unit_column is None:
        raise DataError("Cut points that vary by unit need `unit`. Name the column of units.")
    source, n_sources = survey.endorser, len(survey.actors) + 1
    if survey.unit_column is None:
        n_policies = len(survey.policies)
        source = np.where(source > 0, (source - 1) * n_policies + np.arange(n_policies) + 1, source)
        n_sources = len(survey.actors) * n_policies + 1
    kinds = _slope_kinds(survey.policies, positive)
    answered = (survey.scores >= 0).any(axis=1)  # everyone, unless some are held out
    weights = likelihood_weights(survey.fieldwork.weights * answered, survey.units.codes)
    patterns = _patterns(survey, source, weights, kinds, unit_cuts, link)
    structure = _structure(survey, n_sources, kinds, unit_cuts, priors)
    model = SupportModel(survey, link, unit_cuts, priors, source, patterns, structure, weights)
    require_within(sum(model.sizes.values()), MAX_PARAMETERS, "parameters", "Use fewer units, actors or covariates.")
    return model


def _slope_kinds(policies: tuple[str, ...], positive: list[str] | None) -> Ints:
    if positive == []:
        raise DataError("positive must name at least one policy, or the direction of the ideal points is undefined.")
    for name in positive or ():
        if name not in policies:
            raise DataError(f"positive names {name!r}, which is not a policy. {suggestion(name, policies)}")
    if len(policies) == 1:  # one answer cannot tell the ideal point from noise
        return np.array([FIXED])
    return np.array([POSITIVE if positive is None or name in positive else FREE for name in policies])


def _distinct(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct combinations in sorted order. Returns each entry's number, and an entry for each number."""
    group, first = group_rows(keys, len(keys[0]))
    order = np.lexsort([key[first] for key in reversed(keys)])
    return np.argsort(order)[group], first[order]


def _starts(owner: Ints, n_owners: int) -> Ints:
    """Unsigned, which spares the compiled loops a check for negative indices."""
    return np.searchsorted(owner, np.arange(n_owners + 1)).astype(np.uint32)


def _patterns(
    survey: EndorsementSurvey, source: Ints, weights: Floats, kinds: Ints, unit_cuts: bool, link: str
) -> RespondentPatterns:
    unit, covariates = survey.units.codes, survey.covariates.matrix
    person_cell, cell_person = _distinct(unit, group_rows(covariates.T, len(unit))[0])
    person_row, row_person = _distinct(person_cell, group_rows([*(source.T + 1), *(survey.scores.T + 1)], len(unit))[0])
    row, policy = np.nonzero(survey.scores[row_person] >= 0)
    person = row_person[row]
    cell, answer_source = person_cell[person], source[person, policy]
    n_levels = np.array([len(codes) for codes in survey.codes])

    question, question_answer = _distinct(policy, answer_source)
    question_start = np.append(0, np.cumsum(n_levels[policy[question_answer]]))
    outcome = question_start[question] + survey.scores[person, policy]
    signed = np.where((kinds[policy] == FREE) & (answer_source > 0), policy, -1)
    site, site_answer = _distinct(cell, answer_source, signed)
    curve, curve_answer = _distinct(site, outcome)
    n_cells = len(cell_person)
    cell_group = unit[cell_person] if unit_cuts else np.zeros_like(cell_person)
    row_curves = np.zeros((len(row_person), -(-len(kinds) // 4) * 4), dtype=np.uint32)
    row_curves[row, policy] = curve - _starts(cell[curve_answer], n_cells)[cell] + 1
    return RespondentPatterns(
        cut_start=np.append(0, np.cumsum(n_levels - 1)),
        question_policy=policy[question_answer],
        question_source=answer_source[question_answer],
        question_start=question_start.astype(np.uint32),
        group_start=_starts(cell_group, len(survey.units.levels) if unit_cuts else 1),
        cell_unit=unit[cell_person].astype(np.uint32),
        cell_covariates=np.ascontiguousarray(covariates[cell_person]),
        cell_chances=np.ascontiguousarray(survey.chances[cell_person]),
        site_start=_starts(cell[site_answer], n_cells),
        site_source=answer_source[site_answer].astype(np.uint32),
        site_policy=signed[site_answer],
        curve_start=_starts(site[curve_answer], len(site_answer)),
        curve_outcome=outcome[curve_answer],
        row_start=_starts(person_cell[row_person], n_cells),
        row_count=np.bincount(person_row, weights).astype(float),
        row_curves=row_curves.reshape(len(row_person), -1, 4),
        link_weights=np.array(LINKS[link][0]),
        link_variances=np.array(LINKS[link][1]),
    )


def _structure(survey: EndorsementSurvey, n_sources: int, kinds: Ints, unit_cuts: bool, priors: Priors) -> Structure:
    """Pools run by region within the ideal point and each actor or, in the basic model, by term within actor."""
    n_units, n_terms = len(survey.units.levels), len(survey.covariates.terms)
    levels, effects = np.full((n_sources, n_units), -1), np.full((n_sources, n_terms), -1)
    unit_ideals = survey.unit_column is not None and not unit_cuts
    if survey.unit_column is None:
        actor = np.arange(n_sources - 1)[:, None] // len(survey.policies)
        levels[1:], effects[1:] = actor * (1 + n_terms), actor * (1 + n_terms) + 1 + np.arange(n_terms)
        pool_sd = np.tile([priors.support_sd, *[priors.effect_sd] * n_terms], len(survey.actors))
    else:
        first = 0 if unit_ideals else 1
        levels[first:] = np.arange(n_sources - first)[:, None] * len(survey.regions) + survey.unit_region
        pool_sd = np.repeat([priors.ideal_sd, *[priors.support_sd] * len(survey.actors)][first:], len(survey.regions))
    offsets, offset_sd = _unit_terms(survey, priors)
    sds = [np.ones(levels.size), np.full(effects.size + survey.chances.shape[1], priors.effect_sd), offset_sd]
    pool = np.concatenate([levels.ravel(), effects.ravel(), np.full(survey.chances.shape[1] + len(offset_sd), -1)])
    return Structure(
        n_sources=n_sources,
        unit_share=np.bincount(survey.units.codes, survey.fieldwork.weights) / len(survey.scores),
        offset_places=np.column_stack([offsets.row, len(pool) - len(offset_sd) + offsets.col]).astype(np.uint32),
        offset_values=offsets.data,
        unit_ideals=unit_ideals,
        location_precision=len(survey.scores) / 3 if unit_ideals else 0.0,
        pool=pool,
        pool_sd=pool_sd.astype(float),
        coefficient_sd=np.concatenate(sds),
        guess=np.zeros(len(pool)),
        guess_precision=np.zeros(len(pool)),
        slope_kind=kinds,
        slope_sd=float(priors.slope_sd),
        cut_sd=float(priors.cut_sd),
        pool_upper=float(priors.between_upper),
        pool_power=2 if priors.between == "sd" else 1,
        omega_upper=float(priors.within_upper),
        omega_step=np.full(n_sources, min(0.2, priors.within_upper / 4)),
        anchor=np.zeros(0),
        flattening=np.zeros((0, 0)),
    )


def _unit_terms(survey: EndorsementSurvey, priors: Priors) -> tuple[Any, Floats]:
    """A sparse matrix by level and by effect of a unit covariate or share, and the prior sd of each effect."""
    from scipy.sparse import block_diag, coo_array, hstack

    if survey.unit_column is None:
        return coo_array((1, 0)), np.zeros(0)
    answers = (survey.endorser[:, :, None] == np.arange(len(survey.actors) + 1)).sum(axis=1)
    answers = sum_rows(answers, survey.units.codes, len(survey.unit_region), survey.fieldwork.weights)
    for_ideal, for_support = unit_shares(answers, survey.unit_region, survey.unit_covariates.matrix)
    covariates = block_diag([survey.unit_covariates.matrix] * (len(survey.actors) + 1))
    shares = block_diag([for_ideal, *for_support.T[:, :, None]])
    sds = np.repeat([priors.effect_sd, SHARE_SD], [covariates.shape[1], shares.shape[1]])
    return hstack([covariates, shares], format="coo"), sds


def answer_correlations(scores: Ints, weights: Floats | None = None) -> Floats:
    """Between policies, over the respondents who answered both; zero where there are none, or their answers agree."""
    answered, values = (scores >= 0).astype(float), np.maximum(scores, 0)
    weighted = answered if weights is None else answered * weights[:, None]
    # Entry (a, b) of each mean is for the answers on a, over those who answered b too.
    totals = np.maximum(weighted.T @ answered, 1e-300)
    means, squares = values.T @ weighted / totals, values.T**2 @ weighted / totals
    covariances, variances = values.T @ (values * weighted) / totals - means * means.T, squares - means**2
    products = variances * variances.T
    correlations: Floats = covariances / np.sqrt(np.where(products > 1e-12, products, np.inf))
    return correlations
