"""Draw answers from a fitted model, or from stated parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from dif.design.equations import Equations
from dif.design.families import answers_model
from dif.design.layout import Layout
from dif.design.settings import Settings
from dif.fitting.reported import are_restated
from dif.fitting.results import Fit
from dif.problem import Problem, pose
from rasch.common.answers import Answers, read_answers
from rasch.common.arrays import Floats, Ints, members
from rasch.common.bounds import require_within
from rasch.common.columns import VALUE_LABELS, as_names, require_columns
from rasch.common.errors import DataError, listing, require_whole, suggestion
from rasch.common.replications import generator as random_stream
from rasch.common.results import Result

MAX_DRAWN_ANSWERS = 200_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Population(Result):
    """A model with stated parameters. It takes the place of a fit in `simulate` and `power`.

    Attributes
    ----------
    coefficients, variances
        The true values, by the names that a fit would give them.
    notes
        Which rows of the people were left out.
    """

    coefficients: pd.Series
    variances: pd.Series
    notes: tuple[str, ...]
    _problem: Problem = field(repr=False)
    _parameters: Floats = field(repr=False)

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return "Stated population", [self.coefficients.to_frame(), self.variances.to_frame()]


@dataclass(frozen=True, eq=False)
class Generator:
    """All that it takes to draw one survey, small enough to send to a worker."""

    people: pd.DataFrame
    counts: Floats
    answers: Answers
    profiles: Ints
    covariates: Floats
    equations: Equations
    clusters: Ints

    def settings_for(self, problem: Problem) -> Settings:
        """To refit a model to drawn data, which have one row per person and may miss the ends of a scale."""
        answers = problem.sample.answers
        sampling = replace(problem.settings.sampling, counts=None, person=None)
        return replace(problem.settings, sampling=sampling, scale=dict(zip(answers.items, answers.codes, strict=True)))

    def draw(self, rng: np.random.Generator, persons: int | None = None) -> pd.DataFrame:
        """The same persons, or as many as asked for, drawn from them with replacement."""
        size = int(self.counts.sum()) if persons is None else persons
        require_whole("persons", size, 1)
        require_within(size * len(self.answers.items), MAX_DRAWN_ANSWERS, "answers to draw", "Use fewer persons.")
        if persons is None:
            rows = np.repeat(np.arange(len(self.counts)), self.counts.astype(int))
        else:
            rows = rng.choice(len(self.counts), size, p=self.counts / self.counts.sum())
        cluster_effects = self.equations.cluster_sd * rng.standard_normal(self.clusters.max() + 1)
        profiles, drawn = self.profiles[rows], {}
        trait = self._traits(profiles, rng) + cluster_effects[self.clusters[rows]]
        if self.equations.factors is not None:
            factor_of, factor_slopes = self.equations.factors
            factors = rng.standard_normal((factor_of.max() + 1, size))
        for position, (item, codes) in enumerate(zip(self.answers.items, self.answers.codes, strict=True)):
            steps = (self.equations.steps[: len(codes), position] @ self.covariates)[:, None, profiles]
            slopes = (self.equations.slopes[position] @ self.covariates)[None, profiles]
            if self.equations.factors is not None:
                shifts = factor_slopes[position] * factors[factor_of[position]]
                steps = steps + np.arange(len(codes))[:, None, None] * shifts
            curves = self.equations.family.of_items(slice(position, position + 1)).curves(steps, slopes, trait[None])
            cumulative = curves.p[:, 0, 0].cumsum(axis=0)
            answers = np.array(codes)[(cumulative[:-1] < rng.random(size) * cumulative[-1]).sum(axis=0)]
            asked = self.answers.scores[rows, position] >= 0
            drawn[item] = answers if asked.all() else np.where(asked, answers, np.nan)
        data = pd.concat([self.people.iloc[rows].reset_index(drop=True), pd.DataFrame(drawn)], axis=1)
        data.attrs = {key: value for key, value in self.people.attrs.items() if key == VALUE_LABELS}
        return data

    def _traits(self, profiles: Ints, rng: np.random.Generator) -> Floats:
        """A normal draw for each person, moved to the same quantile of their own distribution."""
        from scipy.special import ndtr

        equations, z = self.equations, rng.standard_normal(len(profiles))
        if len(equations.shapes):
            nodes, chances, shape = equations.standard_traits(self.covariates, 801)
            quantiles = chances.cumsum(axis=0) - chances / 2
            for number, persons in enumerate(members(shape[profiles], nodes.shape[1])):
                z[persons] = np.interp(ndtr(z[persons]), quantiles[:, number], nodes[:, number])
        traits: Floats = (equations.mean @ self.covariates)[profiles] + equations.sds(self.covariates)[profiles] * z
        return traits


def source_of(source: Fit | Population, *, normal: bool = False) -> tuple[Problem, Floats, Floats]:
    """The problem, its parameters, and the step that takes any infinite ones to their limit.

    `normal` asks for the normal trait that a fit reports, in place of its flexible one.
    """
    if isinstance(source, Fit):
        solution = source._reported.normal if normal else source._solution
        return solution.problem, solution.parameters, solution.way_out
    if isinstance(source, Population):
        return source._problem, source._parameters, np.zeros(len(source._parameters))
    raise DataError(f"Simulation starts from `dif.fit` or `dif.population`, not from a {type(source).__name__}.")


def generator_of(
    source: Fit | Population, coefficients: Mapping[str, float] | None = None, *, also: Fit | None = None
) -> Generator:
    """`also` is another fit of the same rows, whose columns the drawn data need too."""
    stated = _checked({} if coefficients is None else coefficients)
    problem, parameters, way_out = source_of(source, normal=are_restated(source_of(source)[0], stated.keys()))
    design = problem.design
    near, far = (_with_values(design, values, stated) for values in (parameters, parameters + way_out))
    sample, settings = problem.sample, problem.settings
    people = problem.data[sample.used].drop(columns=[*settings.items, *as_names(settings.sampling.counts)])
    if also is not None:
        other = also._solution.problem
        extra = other.data.columns.difference(problem.data.columns)
        people = people.assign(**{name: other.data[name].array[other.sample.used] for name in extra})
    equations = design.equations(near).shifted(design.logit_weights(far - near))
    if crossed := list(map(repr, compress(settings.items, equations.crossed(design.covariates)))):
        raise DataError(
            f"With these coefficients the thresholds of {listing(crossed)} cross. In the graded model, each step's "
            "easiness must be below that of the step before, for everybody. One that is not stated is 0."
        )
    return Generator(
        people,
        sample.counts,
        sample.answers,
        problem.profiles.of_row,
        problem.design.covariates,
        equations,
        np.zeros(len(people), dtype=np.intp) if sample.clusters is None else sample.clusters.of_row,
    )


def _checked(coefficients: Mapping[str, float]) -> Mapping[str, float]:
    if not isinstance(coefficients, Mapping | pd.Series):
        raise DataError('coefficients must be a mapping, such as {"q2:lib": 0.5}.')
    return coefficients


def _with_values(design: Layout, parameters: Floats, coefficients: Mapping[str, float]) -> Floats:
    parameters = parameters.copy()
    for position, (name, value) in zip(design.find(coefficients.keys()), coefficients.items(), strict=True):
        if design.parameter[position] < 0:
            raise DataError(f"The coefficient {name!r} is fixed at zero by a constraint, so it cannot be {value!r}.")
        parameters[design.parameter[position]] = _finite(name, value) * design.scale[position]
    return parameters


def _finite(name: str, value: object) -> float:
    if not isinstance(value, int | float | np.number) or not abs(float(value)) < 1e100:
        raise DataError(f"The value of {name!r} must be a finite number, not {value!r}.")
    return float(value)


def simulate(
    source: Fit | Population,
    *,
    persons: int | None = None,
    coefficients: Mapping[str, float] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """New answers, with new person and cluster effects, from the same covariates and the same items asked.

    `persons` draws that many persons with replacement. `coefficients` replaces some of the source's, by name.
    If one is a term of the trait, the trait is drawn as the normal one whose terms a fit reports.
    The same `seed` gives the same answers.
    """
    return generator_of(source, coefficients).draw(random_stream(seed), persons)


def population(
    people: pd.DataFrame,
    items: Iterable[str],
    *,
    coefficients: Mapping[str, float],
    variances: float | Mapping[str, float] = 1.0,
    **options: Any,
) -> Population:
    """State a model's parameters.

    `people` holds the covariates: one row per person, or per group with `counts=` for their sizes. `coefficients` and
    `variances` go by the names that a fit would give them, and coefficients left out are zero. Slopes, named
    like "q1[slope]", are 1 unless stated, and the trait is normal. `options` are those of
    `dif.fit`. The groups have one true variance unless `variance_by` names columns, and ordinal items need a `scale`.
    """
    settings = Settings.of(items, **options)
    if settings.model != "rasch" and settings.scale is None:
        raise DataError("Ordinal items need their codes. Give `scale`, such as scale=[1, 2, 3, 4, 5].")
    require_columns(people, [])
    blank = pd.DataFrame(np.nan, [0], list(dict.fromkeys(settings.items)))
    codes = read_answers(blank, settings.items, model=answers_model(settings.model), scale=settings.scale).codes
    # Everyone is asked every item. The design depends on that, and not on these answers.
    asked = people.copy()
    for item, item_codes in zip(settings.items, codes, strict=True):
        asked[item] = item_codes[0]
    problem = pose(
        asked, replace(settings, variance_by=None) if settings.variance_by == "auto" else settings, stated=True
    )
    # One true variance is still estimated group by group, as by default, and power must allow for that.
    names, problem = problem.variance_names, replace(problem, settings=settings)
    stated = (
        dict(variances) if isinstance(variances, Mapping) else dict.fromkeys(problem.variance_groups.names, variances)
    )
    if unknown := [name for name in stated if name not in names]:
        raise DataError(f"The model has no variance {unknown[0]!r}. {suggestion(unknown[0], names)}")
    if lacking := [repr(name) for name in names if name not in stated or _finite(name, stated[name]) < 0]:
        raise DataError(f"`variances` needs a value of 0 or more for {listing(lacking)}.")
    values = np.array([stated[name] for name in names], dtype=float)
    design = problem.design
    parameters = _with_values(design, _plain_parameters(problem, np.sqrt(values)), _checked(coefficients))
    shown = sorted({*range(design.n_listed), *design.find(coefficients.keys())})
    true_values = pd.Series(design.values(parameters), design.names, name="value").iloc[shown]
    return Population(true_values, pd.Series(values, names, name="variance"), problem.sample.notes, problem, parameters)


def _plain_parameters(problem: Problem, sds: Floats) -> Floats:
    """Zero coefficients, equal slopes and a normal trait, with these standard deviations of groups and clusters."""
    design, parameters = problem.design, np.zeros(problem.n_parameters)
    parameters[design.parameters_of("slope")] = 1
    spreads = design.parameters_of("spread")
    logs = np.log(np.maximum(sds[: len(spreads)], 1e-100))
    parameters[spreads] = np.append(logs[:1], logs[1:] - logs[:1])
    parameters[design.n_free :] = sds[len(spreads) :]
    return parameters
