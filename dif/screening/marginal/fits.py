"""The DIF model behind a screen: every item free in every group, and each group's trait centred on zero.

No item identifies that model, so it suits booklets that have none in common. An item's difference between two groups
is then its slope times their gap, plus its DIF. Covariates are free in every item too. This is the only part of the
screen that reads the model's parameters.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dif.design.coefficients import Coefficient
from dif.design.families import Chances, family_of
from dif.design.settings import Settings
from dif.engine.classic.separation import movers
from dif.fitting.solution import Solution, solve
from dif.formula import Factor
from dif.problem import pose
from dif.screening.grouping import Grouping
from dif.screening.marginal.answers import Tallies
from dif.screening.marginal.normal import NormalMatcher
from dif.screening.marginal.shrinkage import CorrectedEstimates
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import DataError
from rasch.common.families.family import Family
from rasch.common.families.guessing import Guessing
from rasch.common.sampling import SamplingColumns

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_GROUP = "screened group"
_LEAST_SD = 0.05  # logits
# If a person this many standard deviations above a group's mean gains less than this over guessing, nobody knows.
_ABLE, _LEAST_GAIN = 2.0, 0.01


class NoFitError(Exception):
    """The answers are too few, or too regular, to determine the model."""


@dataclass(frozen=True, eq=False)
class Spread:
    """Of the normal traits that stand for the groups' own. See `normal`."""

    pooled: float
    """The trait's standard deviation within groups, in the model's unit."""
    slopes: Floats
    """By item, in logits per pooled standard deviation of the trait."""
    jacobian: Floats
    """Of the slopes in the parameters."""
    sds: Floats
    """By group, over the pooled standard deviation within groups."""
    offsets: Floats
    """By group: its normal trait's mean less its fitted mean, in that unit."""
    offset_jacobian: Floats

    def with_covariates(self, unit: float, explained: Floats | float) -> "Spread":
        """In a larger unit, where covariates explain this further variance in each group."""
        sds, slopes, jacobian = np.sqrt(self.sds**2 + explained) / unit, self.slopes * unit, self.jacobian * unit
        return Spread(self.pooled * unit, slopes, jacobian, sds, self.offsets / unit, self.offset_jacobian / unit)


@dataclass(frozen=True, eq=False)
class ModelForm:
    """The options that the screen shares with `dif.fit`."""

    design: SamplingColumns
    slopes: str
    model: str
    guessing: Chances = None


def fit_free(data: pd.DataFrame, grouping: Grouping, tallies: Tallies, form: ModelForm) -> "FreeFit":
    """Only a fit shows where guessing or covariates leave an easiness infinite. Those answers are then left out too."""
    while True:
        fit = FreeModel(data, grouping, tallies, form).fit()
        at_chance, lost = fit.at_chance(), fit.undetermined_items()
        if not (at_chance.any() or lost.any()):
            return fit
        kept = ~(lost | (at_chance.any(axis=0) if grouping.along else False))
        tallies = replace(
            tallies, totals=tallies.totals * kept, sizes=tallies.sizes * kept, left_out=tallies.left_out | at_chance
        )


class FreeModel:
    """The model of the answers in some cells of groups by items. It names them by number, for its formulas."""

    def __init__(self, data: pd.DataFrame, grouping: Grouping, tallies: Tallies, form: ModelForm) -> None:
        self.grouping, self.tallies, self.cells = grouping, tallies, (cells := tallies.finite)
        self.groups, self.items = np.flatnonzero(cells.any(axis=1)), np.flatnonzero(cells.any(axis=0))
        """The screen's positions of those that the model has."""
        if len(self.groups) < 2:
            raise NoFitError("Fewer than two groups have two items whose answers vary.")
        self._frame = self._coded(data, form.design)
        # The model's other groups are measured from the largest, so that their order decides nothing.
        sample, sizes = grouping.sample, grouping.sizes.to_numpy()
        base = min(self.groups, key=lambda group: (-cells[group].sum(), -sizes[group], grouping.levels[group]))
        self.family, guessing = family_of(form.model, form.guessing, sample.items, sample.highest), form.guessing
        if isinstance(guessing, Mapping):
            guessing = {_item_name(item): guessing.get(sample.items[item], 0.0) for item in self.items}
        # What each column of the model stands for: a side of the comparison, or nothing if it is only held fixed.
        held = [] if grouping.terms is None else list(map(_term_name, range(len(grouping.terms.columns))))
        self.sides = {Factor(_GROUP, f"g{group}"): int(group) for group in self.groups if group != base}
        if grouping.along:
            self.sides = {Factor(held[0]): 1}
        factors = dict.fromkeys([*self.sides, *map(Factor, held)])
        formula = " + ".join(dict.fromkeys(factor.column for factor in factors))
        self.item_numbers = {_item_name(item): int(item) for item in self.items}
        self._settings = Settings(
            items=list(self.item_numbers),
            trait=formula,
            dif=formula,
            constraints={"zero": [f"trait:{factor}" for factor in factors]},
            reference={} if grouping.along else {_GROUP: f"g{base}"},
            slopes=form.slopes,
            shape="normal" if form.slopes == "equal" else "auto",
            model=form.model,
            guessing=guessing if (sample.highest[self.items] == 1).any() else None,
            scale={_item_name(item): range(sample.highest[item] + 1) for item in self.items},
            sampling=form.design,
        )

    def _coded(self, data: pd.DataFrame, design: SamplingColumns) -> pd.DataFrame:
        """All the user's rows stay, since the design counts the PSUs of those left out."""
        sample, group = self.grouping.sample, self.grouping.group
        columns: dict[str, Any] = {name: data[name].array for name in design.names}
        for item in self.items:
            scores = np.full(len(data), -1, dtype=np.int8)
            scores[sample.rows] = np.where(self.cells[group, item], sample.scores[:, item], -1)
            columns[_item_name(item)] = pd.arrays.IntegerArray(scores, scores < 0)
        codes = np.full(len(data), -1)
        codes[sample.rows] = np.where(np.isin(group, self.groups), group, -1)
        columns[_GROUP] = pd.Categorical.from_codes(codes, pd.Index([f"g{g}" for g in range(len(self.cells))]))
        for number, values in enumerate(() if self.grouping.terms is None else self.grouping.terms.columns):
            columns[_term_name(number)] = np.full(len(data), np.nan)
            columns[_term_name(number)][sample.rows] = np.where(codes[sample.rows] >= 0, values, np.nan)
        return pd.DataFrame(columns, copy=False)

    def fit(self, near: "FreeFit | None" = None, **changes: Any) -> "FreeFit":
        problem = pose(self._frame, replace(self._settings, **changes))
        problem.model  # noqa: B018 - a model past a limit is refused as such
        try:
            solution = solve(problem, None if near is None else near.solution)
        except DataError as error:
            raise NoFitError(str(error)) from error
        if not solution.converged:
            raise NoFitError("The fit did not converge.")
        found, endless = FreeFit(self, solution, CorrectedEstimates.shrunk(solution)), movers(solution.limit.directions)
        if any(endless[parameter] for _, _, parameter in found.of_sides("style")):
            raise NoFitError("Some group's style is infinite.")
        return found


def _item_name(item: "int | np.integer[Any]") -> str:
    return f"screened item {item}"


def _term_name(column: int) -> str:
    return f"screened term {column}"


@dataclass(frozen=True, eq=False)
class FreeFit:
    model: FreeModel
    solution: Solution
    estimates: CorrectedEstimates

    @property
    def parameters(self) -> Floats:
        return self.estimates.parameters

    @cached_property
    def columns(self) -> Floats:
        """(column, side): the design's columns where each fitted group, or each side of a number, is compared."""
        design, terms = self.solution.problem.design, self.model.grouping.terms
        columns = design.covariates[:, np.unique(self.group_of_profile, return_index=True)[1]]
        columns = np.broadcast_to(columns, (len(columns), len(self.model.groups))).copy()
        for number, values in enumerate(() if terms is None else terms.compared_at):
            columns[design.terms.index((Factor(_term_name(number)),))] = values[self.model.groups]
        return columns

    @property
    def group_of_profile(self) -> Ints:
        """A position in the model's `groups`."""
        profiles = self.solution.problem.profiles
        return profiles.variables[_GROUP].values if _GROUP in profiles.variables else np.zeros(profiles.n_profiles, int)

    @cached_property
    def _per_unit(self) -> float:
        """Takes a side's parameter to its coefficient. It is 1 for a group."""
        design = self.solution.problem.design
        column = design.terms.index((next(iter(self.model.sides)),))
        return 1 / float(design.scale[(design.column == column) & (design.kinds == "dif")][0])

    def of_sides(self, kind: str) -> Iterator[tuple[int, Coefficient, int]]:
        """The coefficients of one kind that belong to a side of the comparison: that side, each, and its parameter."""
        design, sides = self.solution.problem.design, self.model.sides
        for coefficient, parameter in zip(design.coefficients, design.parameter.tolist(), strict=True):
            if coefficient.kind == kind and parameter >= 0 and coefficient.factors[0] in sides:
                yield sides[coefficient.factors[0]], coefficient, parameter

    @cached_property
    def family(self) -> Family:
        """Of all the screen's items, with the chances of guessing as they were fitted."""
        family, fitted = self.model.family, self.solution.equations.family
        if not isinstance(family, Guessing) or not isinstance(fitted, Guessing):
            return family.fixed()
        chances = family.chances.copy()
        chances[self.model.items] = fitted.chances
        return Guessing(chances)

    def at_chance(self) -> Flags:
        """By group and item: where the answers are no better than guesses."""
        found, equations = np.zeros_like(self.model.cells), self.solution.finite_equations
        if isinstance(equations.family, Guessing):
            covariates, chances = self.columns, equations.family.chances[:, None]
            able = _ABLE * np.outer([-1, 1], equations.sds(covariates))  # both ways, since a slope can be negative
            gains = equations.curves(covariates, able).expected.max(axis=1) - chances
            found[np.ix_(self.model.groups, self.model.items)] = ((chances > 0) & (gains < _LEAST_GAIN)).T
        return found & self.model.cells

    def undetermined_items(self) -> Flags:
        """Those whose answers follow from the covariates and the groups, so that no side has a finite easiness."""
        lost, endless = np.zeros(self.model.cells.shape[1], dtype=bool), movers(self.solution.limit.directions)
        if self.model.grouping.terms is not None:
            lost[[item for (_, item), parameters in self._positions().items() if endless[parameters].any()]] = True
        return lost & self.model.cells.any(axis=0)

    def _positions(self) -> dict[tuple[int, int], list[int]]:
        """By group and item, for the cells in the model: the parameters of its DIF, step by step."""
        found = dict[tuple[int, int], list[int]]()
        for group, coefficient, parameter in self.of_sides("dif"):
            item = self.model.item_numbers[coefficient.item]
            if self.model.cells[group, item]:
                # Graded steps that no answer parts have one parameter, and each adds it to the highest score.
                scores = [loading.number for loading in coefficient.loadings]
                found.setdefault((group, item), []).extend([parameter] * scores.count(max(scores)))
        return found

    def covariate_effects(self) -> Floats:
        """(column, item): what each column of the terms would do to the trait, if it had no DIF in that item."""
        terms, equations = self.model.grouping.terms, self.solution.equations
        assert terms is not None
        columns = [equations.terms.index((Factor(_term_name(number)),)) for number in range(len(terms.columns))]
        effects = np.full((len(columns), self.model.cells.shape[1]), np.nan)
        effects[:, self.model.items] = (equations.easiness[0][:, columns] / equations.slopes[:, :1]).T
        return effects

    def extreme_readings(self) -> Floats:
        """The matrix that takes the parameters to each group's extreme style, less the largest group's."""
        matrix = np.zeros((len(self.model.cells), len(self.parameters)))
        for group, _, parameter in self.of_sides("style"):
            matrix[group, parameter] = self._per_unit
        return matrix

    def readings(self, item: Ints, steps: Ints | None = None) -> "csr_array":
        """The matrix that takes the parameters to each group's value of each column, less the largest group's.

        With `steps`, a column is the mean of the item's coefficients from its lower score to its upper.
        """
        from scipy.sparse import csr_array

        positions, cells = self._positions(), self.model.cells
        rows, parameters, shares = [], [], []
        for row, (group, column) in enumerate(np.ndindex(len(cells), len(item))):
            if found := positions.get((int(group), int(item[column]))):
                spanned = found if steps is None else found[steps[column, 0] : steps[column, 1]]
                rows += [row] * len(spanned)
                parameters += spanned
                shares += [self._per_unit / len(spanned)] * len(spanned)
        return csr_array((shares, (rows, parameters)), shape=(len(cells) * len(item), len(self.parameters)))

    @cached_property
    def spread(self) -> Spread:
        problem, (n_groups, n_items) = self.solution.problem, self.model.cells.shape
        design, columns = problem.design, self.columns
        shares = np.resize(np.bincount(self.group_of_profile, problem.profile_weights), len(self.model.groups))
        shares = shares / shares.sum()
        groups, items, equations = self.model.groups, self.model.items, design.equations(self.parameters)
        fitted = equations.sds(columns)
        if shares @ fitted**2 < _LEAST_SD**2:
            raise NoFitError("The answers show no common trait.")
        matcher, asked = NormalMatcher(self.solution, self.parameters), self.model.tallies.sizes * self.model.cells
        matches = list(map(matcher.match, columns.T, asked[np.ix_(groups, items)] / asked.max()))
        means, log_ratios = np.array([match.changes for match in matches]).T
        of_means, of_ratios = np.stack([match.jacobian for match in matches], axis=1)
        by_profile = fitted * np.exp(log_ratios)
        pooled = float(np.sqrt(shares @ by_profile**2))
        of_sds = self.solution.sd_jacobian(columns) * np.exp(log_ratios)[:, None] + by_profile[:, None] * of_ratios
        of_pooled = (shares * by_profile) @ of_sds / pooled

        slopes, jacobian = np.ones(n_items), np.zeros((n_items, len(self.parameters)))
        slopes[items], free = equations.slopes[:, 0], design.parameters_of("slope")
        jacobian[items[: len(free)], free] = 1
        sds, offsets, of_offsets = np.full(n_groups, np.nan), np.zeros(n_groups), np.zeros((n_groups, len(of_pooled)))
        sds[groups], offsets[groups] = by_profile / pooled, means / pooled
        of_offsets[groups] = (of_means - np.outer(offsets[groups], of_pooled)) / pooled
        return Spread(
            pooled, slopes * pooled, jacobian * pooled + np.outer(slopes, of_pooled), sds, offsets, of_offsets
        )
