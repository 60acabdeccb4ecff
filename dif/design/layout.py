"""A model's design: its coefficients, their parameters, and the entries through which those reach the predictors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dif.design import MAX_DESIGN_VALUES
from dif.design import coefficients as build
from dif.design.coefficients import LISTED_KINDS, Coefficient, Loading
from dif.design.covariates import Profiles
from dif.design.distribution import distribution_coefficients
from dif.design.equations import Equations
from dif.design.factors import factor_coefficients, factor_numbers, require_asked_together, require_small_sets
from dif.design.families import family_of
from dif.design.sample import ModelSample
from dif.design.settings import Formulas, Settings
from dif.design.variance_groups import VarianceGroups
from dif.engine.cells import Entries, Role
from dif.engine.latent.shapes import n_shape_slots
from dif.formula import Factor, Term
from rasch import limits
from rasch.common.answers import Answers
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.errors import DataError, listing
from rasch.common.factors.family import Factored
from rasch.common.families.family import Family
from rasch.common.families.guessing import Guessing

# These are measured from the baseline, so that neither a slope nor a spread refers to a person of age 0.
_CENTRED_KINDS = ("slope_dif", "spread", "shape")


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout:
    """The parameters are those of the coefficients, then any standard deviations that enter as such."""

    coefficients: tuple[Coefficient, ...]
    parameter: Ints
    """Each coefficient's parameter, or -1 if it is fixed at zero."""
    scale: Floats
    """A coefficient is its parameter over its scale, which puts every parameter near the size of a logit."""
    column: Ints
    """Each coefficient's row of `covariates`."""
    terms: tuple[Term, ...]
    """The factors of the first rows of `covariates`. The other rows mark the variance groups."""
    covariates: Floats
    """(column, profile)"""
    baseline: Floats
    """Each column's value for the baseline person. See `Profiles.baseline`."""
    top_scores: Ints
    entries: Entries
    owner: Ints
    """The coefficient behind each entry, but for those of the standard deviations, which come last."""
    family: Family
    factor_of: Ints
    """By item: the number of its factor, or -1."""
    log_spread: bool
    """Whether coefficients give the log of the trait's standard deviation. If not, each is a parameter of its own."""
    origin_at: Floats
    """The columns' values for the person from whose mean the engine measures the trait."""

    @property
    def has_factors(self) -> bool:
        return bool(self.factor_of.max() >= 0)

    @property
    def joint_family(self) -> Family:
        """With any factors, whose slopes are then the last of the items' own slots."""
        return Factored(self.family, self.factor_of, np.zeros(len(self.factor_of))) if self.has_factors else self.family

    @cached_property
    def names(self) -> list[str]:
        return [coefficient.name for coefficient in self.coefficients]

    @cached_property
    def kinds(self) -> NDArray[np.str_]:
        return np.array([coefficient.kind for coefficient in self.coefficients])

    @cached_property
    def n_listed(self) -> int:
        return sum(coefficient.kind in LISTED_KINDS for coefficient in self.coefficients)

    @property
    def n_free(self) -> int:
        return int(self.parameter.max()) + 1

    @property
    def n_parameters(self) -> int:
        return int(self.entries.parameter.max()) + 1

    @property
    def spreads(self) -> Ints:
        """The parameters of the persons' standard deviations."""
        return np.unique(self.entries.parameter[self.entries.role == Role.SPREAD])

    def find(self, names: Iterable[str]) -> list[int]:
        return build.find(names, self.names)

    def parameters_of(self, *kinds: str) -> Ints:
        found = [self._parameters_by_kind.get(kind, self.parameter[:0]) for kind in kinds]
        return found[0] if len(found) == 1 else np.unique(np.concatenate(found))

    @cached_property
    def _parameters_by_kind(self) -> dict[str, Ints]:
        free = self.parameter >= 0
        return {kind: np.unique(self.parameter[free & (self.kinds == kind)]) for kind in set(self.kinds.tolist())}

    def positions_of_shape(self, number: int) -> Ints:
        """The coefficients of one of the trait's shapes, the constant first, if the model has that shape."""
        positions = np.flatnonzero(self.kinds == "shape")
        return positions[[self.coefficients[position].loadings[0].number == number for position in positions]]

    def values(self, parameters: Floats) -> Floats:
        """The coefficients."""
        return np.where(self.parameter >= 0, parameters[self.parameter] / self.scale, 0.0)

    def weights(self, role: Role, parameters: Floats, omit: Flags | None = None) -> Floats:
        """(number, item, column): times `covariates`, these give one role's slots. `omit` marks coefficients."""
        entries = self.entries
        chosen = entries.role == role
        if omit is not None:
            chosen[: len(self.owner)] &= ~omit[self.owner]
        n_shapes = n_shape_slots(entries.number[entries.role == Role.SHAPE])
        sizes = {Role.STEP: self.top_scores.max() + 1, Role.OWN: self.joint_family.n_own, Role.SHAPE: n_shapes}
        weights = np.zeros((sizes.get(role, 1), len(self.top_scores) if role <= Role.OWN else 1, len(self.covariates)))
        places = (entries.number[chosen], entries.item[chosen], entries.covariate[chosen])
        np.add.at(weights, places, entries.value[chosen] * parameters[entries.parameter[chosen]])
        return weights

    def sd_jacobian(self, parameters: Floats, covariates: Floats) -> Floats:
        """(profile, parameter): how the trait's standard deviation moves, at (column, profile) covariates."""
        entries, jacobian = self.entries, np.zeros((len(parameters), covariates.shape[1]))
        chosen = entries.role == Role.SPREAD
        rates = entries.value[chosen, None] * covariates[entries.covariate[chosen]]
        np.add.at(jacobian, entries.parameter[chosen], rates)
        return (jacobian * np.exp(parameters @ jacobian) if self.log_spread else jacobian).T

    def logit_weights(self, parameters: Floats, omit: Flags | None = None) -> Floats:
        """(score, item, column): each score's log odds against score 0 at the trait's mean, if slopes were equal."""
        steps, mean = (self.weights(role, parameters, omit) for role in (Role.STEP, Role.MEAN))
        return steps + np.arange(len(steps))[:, None, None] * mean

    def origin(self, parameters: Floats) -> float:
        """The mean trait from which the engine measures."""
        is_trait = self.kinds == "trait"
        return float(self.values(parameters)[is_trait] @ self.origin_at[self.column[is_trait]])

    def equations(self, parameters: Floats, omit: Flags | None = None) -> Equations:
        steps, slopes, own, mean, spread, shapes = (self.weights(role, parameters, omit) for role in Role)
        if "slope" not in self.kinds:
            slopes[..., 0] = 1
        origin = self.origin(parameters)
        mean[..., 0] += origin
        has_clusters = len(parameters) > self.n_parameters
        return Equations(
            terms=self.terms,
            family=self.family.moved(own[..., 0]).fixed(),
            top_scores=self.top_scores,
            steps=steps - np.arange(len(steps))[:, None, None] * slopes * origin,
            slopes=slopes[0],
            mean=mean[0, 0],
            spread=spread[0, 0],
            log_spread=self.log_spread,
            shapes=shapes[:, 0],
            cluster_sd=float(parameters[-1]) if has_clusters else 0.0,
            factors=(self.factor_of, own[-1, :, 0]) if self.has_factors else None,
        )


def make_layout(
    settings: Settings,
    formulas: Formulas,
    sample: ModelSample,
    profiles: Profiles,
    groups: VarianceGroups,
    stated: bool,
) -> Layout:
    """In a model that is `stated`, and not fitted, the answers are placeholders, and do not say which can occur."""
    family = family_of(settings.model, settings.guessing, settings.items, sample.top_scores)
    require_small_sets(factor_of := factor_numbers(settings.factors, settings.items), sample.top_scores)
    require_asked_together(settings.factors, sample.answers)
    steps = build.item_steps(sample.answers, sample.answer_counts > 0 if family.needs_order and not stated else None)
    coefficients = _coefficients(settings, formulas, sample, profiles, groups, family, steps)
    parameter = build.constrain(coefficients, settings.constraints)

    rows: dict[frozenset[Factor], int] = {frozenset(): 0}
    terms: list[Term] = [()]
    for coefficient in coefficients:
        if rows.setdefault(frozenset(coefficient.factors), len(rows)) == len(terms):
            terms.append(coefficient.factors)
    column = np.array([rows[frozenset(c.factors)] if c.group is None else len(terms) + c.group for c in coefficients])
    n_values = (len(terms) + len(groups.names)) * profiles.n_profiles
    require_within(n_values, MAX_DESIGN_VALUES, "values in the design", "Round the continuous covariates.")
    covariates = np.empty((len(terms) + len(groups.names), profiles.n_profiles))
    with np.errstate(over="ignore", invalid="ignore"):
        for row, factors in enumerate(terms):
            covariates[row] = profiles.column(factors)
    covariates[len(terms) :] = groups.of_profile == np.arange(len(groups.names))[:, None]

    highest, lowest = covariates.max(axis=1)[column], covariates.min(axis=1)[column]
    _require_plain_sizes(coefficients, np.maximum(highest, -lowest))
    baseline = np.zeros(len(covariates))
    baseline[: len(terms)] = profiles.baseline(terms, formulas.terms, sample.overall_weights)
    # A rating scale's shared steps are those of the baseline person, so DIF in single steps is measured from there too.
    by_steps = settings.model == "rating_scale" and settings.dif_steps == "separate"
    centred_kinds = (*_CENTRED_KINDS, "dif") if by_steps else _CENTRED_KINDS
    centre = np.where([bool(c.factors) and c.kind in centred_kinds for c in coefficients], baseline[column], 0.0)
    scale = np.zeros(parameter.max() + 2)
    np.maximum.at(scale, parameter, np.maximum(highest - centre, centre - lowest))
    scale = np.where(scale > 0, scale, 1.0)[parameter]

    offsets = {k: [(one, -centre[k]) for one in coefficients[k].loadings] for k in np.flatnonzero(centre).tolist()}
    origin_at, sds = baseline, range(0)
    if settings.is_classic:
        origin_at, sds = np.zeros_like(baseline), range(len(terms), len(covariates))
    traits = [k for k, c in enumerate(coefficients) if c.kind == "trait" and origin_at[column[k]]]
    offsets |= {k: _about_origin(sample.answers, origin_at[column[k]]) for k in traits}
    entries, owner = _entries(coefficients, parameter, scale, column, offsets, sds)
    return Layout(
        coefficients=tuple(coefficients),
        parameter=parameter,
        scale=scale,
        column=column,
        terms=tuple(terms),
        covariates=covariates,
        baseline=baseline,
        top_scores=sample.top_scores,
        entries=entries,
        owner=owner,
        family=family,
        factor_of=factor_of,
        log_spread=not sds,
        origin_at=origin_at,
    )


def _coefficients(
    settings: Settings,
    formulas: Formulas,
    sample: ModelSample,
    profiles: Profiles,
    groups: VarianceGroups,
    family: Family,
    steps: list[list[build.Step]],
) -> list[Coefficient]:
    answers, remedy = sample.answers, "Use fewer groups, or more anchors."
    distinct = {formulas.trait, formulas.styles, *formulas.dif.values(), *formulas.slope_dif.values()}
    columns = {terms: profiles.expand(terms, sample.sampling.n_records) for terms in distinct}
    dif, slope_dif = ({item: columns[terms] for item, terms in by.items()} for by in (formulas.dif, formulas.slope_dif))
    require_within(sum(map(len, dif.values())), limits.MAX_PARAMETERS, "DIF coefficients", remedy)
    coefficients = [
        *build.item_coefficients(answers, settings.model, steps),
        *build.trait_coefficients(columns[formulas.trait]),
        *build.dif_coefficients(answers, dif, steps if settings.dif_steps == "separate" else None),
        *build.slope_coefficients(answers.items, slope_dif, "slope_dif"),
        *build.style_coefficients(answers, settings.opposed, columns[formulas.styles], steps, family.needs_order),
    ]
    require_within(len(coefficients), limits.MAX_PARAMETERS, "coefficients", remedy)
    if settings.slopes != "equal":
        coefficients += build.slope_coefficients(answers.items, {item: [()] for item in answers.items}, "slope")
    if isinstance(family, Guessing) and family.is_estimated:
        coefficients += build.guessing_coefficients(answers.items, family.chances)
    coefficients += factor_coefficients(settings.factors, answers.items, settings.slopes, family.n_own)
    if not settings.is_classic:
        coefficients += distribution_coefficients(settings, columns[formulas.trait], sample, profiles, groups)
    if twice := [repr(name) for name, count in Counter(c.name for c in coefficients).items() if count > 1]:
        raise DataError(f"Two coefficients would both be called {listing(twice)}. Rename the item or the column.")
    return coefficients


def _require_plain_sizes(coefficients: Sequence[Coefficient], largest: Floats) -> None:
    plain = (largest == 0) | ((largest > 1e-50) & (largest < 1e50))
    if wild := [coefficients[k].name for k in np.flatnonzero(~plain).tolist() if coefficients[k].kind in LISTED_KINDS]:
        raise DataError(f"The values behind {listing(wild)} are too large or too small to compute with. Rescale them.")


Offsets = list[tuple[Loading, float]]
"""What a coefficient adds to some slots for everybody, per unit."""


def _about_origin(answers: Answers, baseline: float) -> Offsets:
    """Move the baseline's share of a trait term from the mean to the steps, where no slope multiplies it.

    The items' curves then pivot at an ordinary person, and not at one whose year of birth is 0.
    """
    steps = [loading for position, codes in enumerate(answers.codes) for loading in build.shift(position, codes)]
    return [(Loading(Role.MEAN), -baseline), *((loading, baseline) for loading in steps)]


def _entries(
    coefficients: Sequence[Coefficient],
    parameter: Ints,
    scale: Floats,
    column: Ints,
    offsets: dict[int, Offsets],
    sds: range,
) -> tuple[Entries, Ints]:
    free = np.flatnonzero(parameter >= 0).tolist()
    on_columns = [(k, *loading) for k in free for loading in coefficients[k].loadings]
    on_ones = [(k, *loading, amount) for k in offsets if parameter[k] >= 0 for loading, amount in offsets[k]]
    table = np.array([(*entry, 1.0) for entry in on_columns] + on_ones).reshape(-1, 6)
    owner, role, item, number = table[:, :4].T.astype(np.intp)
    covariate = np.where(np.arange(len(owner)) < len(on_columns), column[owner], 0)
    zeros = np.zeros(len(sds), dtype=np.intp)
    entries = Entries(
        role=np.append(role, zeros + Role.SPREAD),
        item=np.append(item, zeros),
        number=np.append(number, zeros),
        covariate=np.append(covariate, zeros + np.array(sds, dtype=np.intp)),
        parameter=np.append(parameter[owner], parameter.max() + 1 + np.arange(len(sds))),
        value=np.append(table[:, 4] * table[:, 5] / scale[owner], zeros + 1.0),
    )
    return entries, owner
