"""The persons of several scales as one sample, and each person's part in the error of a scale's estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from dif.design.sample import sampling_of
from dif.design.settings import Settings, columns_of
from dif.fitting.results import Fit, solution_of
from dif.fitting.sandwich import person_gradients
from dif.fitting.solution import Solution
from dif.scales.matching import FittedScale, match_rows
from rasch.common.arrays import Floats, Ints
from rasch.common.bounds import require_within
from rasch.common.columns import categories
from rasch.common.errors import DataError, listing
from rasch.common.sampling import Sampling, read_sampling

MAX_SCALES = 50
MAX_SHARES = 200_000_000
"""Rows times the estimates whose errors are traced to them at one time."""


def require_scales(results: object, example: str) -> None:
    if not isinstance(results, Mapping) or len(results) < 2:
        raise DataError(f"Give two or more scales by name, as in {example}.")
    require_within(len(results), MAX_SCALES, "scales", "Take fewer at a time.")


def scales_of(fits: Mapping[str, Fit]) -> list[FittedScale]:
    """Of fits that converged, and have the same terms in their traits."""
    scales = []
    for name, fit in fits.items():
        problem = (solution := solution_of(fit)).problem
        if not fit.converged:
            raise DataError(f"The fit of {name!r} did not converge. Use fewer terms or more data.")
        shared = (*columns_of(problem.formulas.trait), *design_columns(problem.settings))
        scales.append(FittedScale(name, fit.items, problem.data, fit._witness, shared, solution))
    first, *others = scales
    for other in others:
        if _trait_terms(first.solution) != _trait_terms(other.solution):
            one, two = (fits[scale.name].trait or None for scale in (first, other))
            raise DataError(
                f"The trait of {first.name!r} has the terms {one!r}, and that of {other.name!r} {two!r}. Fit every "
                "scale with the same `trait` and `categorical`."
            )
    return scales


def _trait_terms(solution: Solution) -> set[frozenset[object]]:
    variables = solution.problem.profiles.variables
    return {
        frozenset((factor, variables[factor.column].is_grouping) for factor in term)
        for term in solution.problem.formulas.trait
    }


def design_columns(settings: Settings) -> list[str]:
    clusters = [name for name in (settings.cluster, settings.cluster_weights) if name is not None]
    return list(dict.fromkeys([*settings.sampling.names, *clusters]))


@dataclass(frozen=True, eq=False)
class JointSample:
    """The rows that any of the scales used."""

    scales: Sequence[FittedScale]
    places: list[Ints]
    """For each scale, where its fitted rows lie among those."""
    sampling: Sampling
    """Always a design. Where none was declared, the persons or the model's clusters are its PSUs."""
    notes: list[str]

    @classmethod
    def of(cls, scales: Sequence[FittedScale]) -> "JointSample":
        for one, other in combinations(scales, 2):
            _require_separate_items(one, other)
            _require_one_design(one, other)
        numbers, notes = match_rows(scales)
        fitted = [of[scale.solution.problem.sample.used] for scale, of in zip(scales, numbers, strict=True)]
        used = np.zeros(max(int(of.max()) for of in numbers) + 1, dtype=bool)
        used[np.concatenate(fitted)] = True
        joint = cls(scales, [(used.cumsum() - 1)[rows] for rows in fitted], _sampling(scales, numbers, used), notes)
        for first, second in combinations(range(len(scales)), 2):
            if not len(joint.common(first, second)[0]):
                raise DataError(
                    f"The scales {scales[first].name!r} and {scales[second].name!r} have no persons in common. Persons "
                    "are matched by the data's index, and some must have answered both."
                )
        return joint

    def common(self, first: int, second: int) -> tuple[Ints, Ints]:
        """The persons who are in two scales, as each scale's fitted rows."""
        in_second = np.full(self.sampling.n_rows, -1)
        in_second[self.places[second]] = np.arange(len(self.places[second]))
        found = in_second[self.places[first]]
        return np.flatnonzero(found >= 0), found[found >= 0]

    def no_shares(self, n_estimates: int) -> Floats:
        """(row, estimate) zeros."""
        require_within(self.sampling.n_rows * n_estimates, MAX_SHARES, "rows times groups", "Combine some groups.")
        return np.zeros((self.sampling.n_rows, n_estimates))

    def covariance(self, shares: Floats) -> Floats:
        """Of estimates whose errors are the sums of these (row, estimate) shares."""
        assert self.sampling.weight is not None
        return self.sampling.covariance([(slice(None), shares / self.sampling.weight[:, None])])


def _require_separate_items(one: FittedScale, other: FittedScale) -> None:
    if shared := [repr(item) for item in one.items if item in other.items]:
        raise DataError(
            f"The scales {one.name!r} and {other.name!r} both have {listing(shared)}, whose error would pass for "
            "something that their traits share. Keep each item in one scale."
        )


def _require_one_design(one: FittedScale, other: FittedScale) -> None:
    first, second = (
        vars(each.sampling) | {"cluster": each.cluster, "cluster_weights": each.cluster_weights}
        for each in (one.solution.problem.settings, other.solution.problem.settings)
    )
    if differing := [f"`{keyword}`" for keyword in first if first[keyword] != second[keyword]]:
        raise DataError(
            f"The scales {one.name!r} and {other.name!r} have different designs: they differ in {listing(differing)}. "
            "Give every scale the same design."
        )


def _sampling(scales: Sequence[FittedScale], numbers: list[Ints], used: np.ndarray) -> Sampling:
    """The design is read from all the rows that any scale was given, since PSUs count even where none is used."""
    settings, parts, seen = scales[0].solution.problem.settings, [], np.zeros(len(used), dtype=bool)
    for scale, of in zip(scales, numbers, strict=True):
        if (new := ~seen[of]).any():  # rows are numbered as they first appear
            parts.append(scale.data.loc[new, design_columns(settings)])
            seen[of] = True
    frame = pd.concat(parts, ignore_index=True)
    sampling = sampling_of(frame, settings).select(used)
    if sampling.design_based:
        return sampling
    psus = None if settings.cluster is None else categories(frame, settings.cluster).codes[used]
    implied = {"weights": np.ones(sampling.n_rows), "counts": sampling.counts, "psu": psus}
    columns = {keyword: values for keyword, values in implied.items() if values is not None}
    return read_sampling(pd.DataFrame(columns), **{keyword: keyword for keyword in columns})


def error_shares(solution: Solution, derivatives: Floats) -> Floats:
    """(fitted row, estimate): each row's part in the errors of estimates with these (parameter, estimate) derivatives.

    A cluster's part is divided among its rows by their weights.
    """
    sample, effects = solution.problem.sample, solution.estimate.clusters
    directions, weight = solution.model_covariance.times(derivatives), sample.sampling.weight
    weight = sample.counts if weight is None else weight
    if sample.clusters is None or effects is None:
        shares = np.zeros((len(weight), derivatives.shape[1]))
        for rows, parameters, gradients in person_gradients(sample.answers.scores, solution.estimate):
            shares[rows] = gradients @ directions[parameters]
        return shares * weight[:, None]
    of_row, shares = sample.clusters.of_row, np.zeros((len(sample.clusters.weights), derivatives.shape[1]))
    for clusters, parameters, gradients in effects.rows.parts(effects.scores):
        shares[clusters] = gradients @ directions[parameters]
    return shares[of_row] * (weight * (sample.clusters.weights / np.bincount(of_row, weight))[of_row])[:, None]
