"""The persons' covariates, reduced to their distinct combinations (profiles), and the columns that terms make."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from dif.design.coding import ColumnCoding
from dif.formula import Factor, Term
from rasch import limits
from rasch.common.arrays import Floats, Ints, group_rows
from rasch.common.bounds import require_grouping, require_within
from rasch.common.covariates import Variable
from rasch.common.errors import DataError


@dataclass(frozen=True, eq=False)
class Profiles:
    of_row: Ints
    variables: dict[str, Variable]
    """With one value per profile."""
    n_profiles: int
    codings: tuple[ColumnCoding, ...]

    @classmethod
    def of(cls, variables: Sequence[Variable], n_rows: int, reference: Mapping[str, object]) -> "Profiles":
        """The profiles of the rows that are fitted, from which the codings are learnt."""
        of_row, first = group_rows([variable.values for variable in variables], n_rows)
        reduced = [variable.take(first) for variable in variables]
        codings = tuple(ColumnCoding.learn(variable, reference.get(variable.name)) for variable in reduced)
        coded = {coding.name: coding.apply(variable) for coding, variable in zip(codings, reduced, strict=True)}
        return cls(of_row, coded, len(first), codings)

    @classmethod
    def coded(cls, codings: Sequence[ColumnCoding], variables: Sequence[Variable], n_rows: int) -> "Profiles":
        """The profiles of any complete rows, under codings that were learnt from others."""
        coded = [coding.apply(variable) for coding, variable in zip(codings, variables, strict=True)]
        of_row, first = group_rows([variable.values for variable in coded], n_rows)
        reduced = {variable.name: replace(variable, values=variable.values[first]) for variable in coded}
        return cls(of_row, reduced, len(first), tuple(codings))

    @property
    def reference_levels(self) -> dict[str, str]:
        return {coding.name: coding.levels[coding.reference] for coding in self.codings if coding.levels}

    def groups(self, names: Sequence[str], *, with_columns: bool = False) -> tuple[Ints, list[str]]:
        """Each profile's group by these columns, and the groups' names, in the order of the columns' levels."""
        if not names:
            return np.zeros(self.n_profiles, dtype=np.intp), ["all"]
        variables = [self.variables[name] for name in names]
        group, first = group_rows([variable.values for variable in variables], self.n_profiles)
        order = np.lexsort([variable.values[first] for variable in reversed(variables)])

        def label(variable: Variable, position: int) -> str:
            text = variable.label(position)
            return f"{variable.name}={text}" if with_columns and not text.startswith(variable.name) else text

        labels = [", ".join(label(variable, position) for variable in variables) for position in first[order]]
        return np.argsort(order)[group], labels

    def expand(self, terms: Sequence[Term], n_persons: float) -> list[Term]:
        """The design's columns: each term once for each combination of its categories' levels."""
        present = {frozenset(term) for term in [(), *terms]}
        columns: dict[frozenset[Factor], Term] = {}
        for term in terms:
            choices = [self._choices(factor, frozenset(term) - {factor} in present, n_persons) for factor in term]
            n_columns = len(columns) + math.prod(map(len, choices))
            require_within(n_columns, limits.MAX_PARAMETERS, "columns in a formula", "Use fewer interactions.")
            for column in itertools.product(*choices):
                # Where every category has all its levels, their reference cell is the items' easiness.
                if not all(
                    made != given and self._is_reference(made) for made, given in zip(column, term, strict=True)
                ):
                    columns.setdefault(frozenset(column), column)
        return list(columns.values())

    def _choices(self, factor: Factor, contrast: bool, n_persons: float) -> list[Factor]:
        """As in R, a category leaves out its reference level if the formula also has the term without that category."""
        variable = self.variables[factor.column]
        if factor.level is not None:
            position = variable.level(factor.level)
            assert variable.levels is not None
            return [Factor(factor.column, variable.levels.levels[position])]
        if variable.levels is None:
            return [factor]
        names = variable.levels.levels
        require_grouping(factor.column, len(names), n_persons, limits.MAX_LEVELS)
        if len(names) == 1:
            raise DataError(
                f"The term {factor.column!r} is not identified: all persons have the level {names[0]!r}. Remove it."
            )
        return [Factor(factor.column, name) for k, name in enumerate(names) if not contrast or k != variable.reference]

    def _is_reference(self, factor: Factor) -> bool:
        variable = self.variables[factor.column]
        return variable.level(factor.level) == variable.reference

    def column(self, factors: Iterable[Factor]) -> Floats:
        """A column's value in each profile."""
        values = np.ones(self.n_profiles)
        for name, level in factors:
            variable = self.variables[name]
            values *= variable.values if level is None else variable.values == variable.level(level)
        return values

    def baseline(self, columns: Sequence[Term], terms: Sequence[Term], weights: Floats) -> list[float]:
        """Each column's value for the baseline person, given the formulas' terms and the rows' weights.

        That person has each category's reference level, each two-valued column's lower value, and the mean of any other
        number. So nothing depends on where a number has its zero: nobody's age is 0, and sex may be coded 1 and 2.
        """
        with_reference = {factor.column for term in terms for factor in term if factor.level is None}

        @cache
        def value(factor: Factor) -> float:
            variable = self.variables[factor.column]
            if factor.level is not None:
                return float(factor.column in with_reference and self._is_reference(factor))
            if variable.is_grouping:
                return float(variable.values.min())
            return float(np.average(variable.values[self.of_row], weights=weights))

        return [math.prod(map(value, column)) for column in columns]
