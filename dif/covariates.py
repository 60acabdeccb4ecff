"""The persons' covariates, reduced to their distinct combinations (profiles), and the columns that terms make."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dif.formula import Factor, Term
from rasch import limits
from rasch.arrays import Flags, Floats, Ints, group_rows
from rasch.columns import Categories, categories, is_category, level_name, numbers
from rasch.errors import DataError


@dataclass(frozen=True, eq=False)
class Variable:
    """One column: numbers, or the codes of `levels`."""

    name: str
    values: NDArray[Any]
    levels: Categories | None = None
    reference: int = 0

    @classmethod
    def read(cls, data: pd.DataFrame, name: str, categorical: Collection[str]) -> "Variable":
        if is_category(data, name, categorical):
            found = categories(data, name)
            return cls(name, found.codes, found)
        return cls(name, numbers(data, name))

    @property
    def missing(self) -> Flags:
        missing: Flags = np.isnan(self.values) if self.levels is None else self.values < 0
        return missing

    def take(self, rows: Ints | Flags | slice) -> "Variable":
        """Some complete rows, with only the levels that occur in them."""
        values = self.values[rows]
        if self.levels is None:
            return Variable(self.name, values)
        present = np.bincount(values, minlength=len(self.levels.levels)) > 0
        codes, kept = (np.cumsum(present) - 1)[values], np.flatnonzero(present)
        names, originals = (tuple(both[k] for k in kept) for both in (self.levels.levels, self.levels.values))
        return Variable(self.name, codes, Categories(codes, names, originals))

    @cached_property
    def is_grouping(self) -> bool:
        """A category, or a number with two values, such as 0 and 1."""
        return self.levels is not None or bool(
            ((self.values == self.values.min()) | (self.values == self.values.max())).all()
        )

    def label(self, position: int) -> str:
        """One value, as part of a group's name."""
        value = self.values[position]
        if self.levels is None:
            return f"{self.name}={level_name(value)}"
        level = self.levels.levels[value]
        return level if any(character.isalpha() for character in level) else f"{self.name}={level}"

    def level(self, name: object) -> int:
        if self.levels is None:
            raise DataError(
                f"Column {self.name!r} holds numbers, so it has no level {name!r}. List it in `categorical`."
            )
        return self.levels.find(name, self.name)


@dataclass(frozen=True, eq=False)
class Profiles:
    of_row: Ints
    variables: dict[str, Variable]
    """With one value per profile."""
    n_profiles: int

    @classmethod
    def of(cls, variables: Sequence[Variable], n_rows: int, reference: Mapping[str, object]) -> "Profiles":
        of_row, first = group_rows([variable.values for variable in variables], n_rows)
        reduced = {variable.name: variable.take(first) for variable in variables}
        for name in reference.keys() & reduced.keys():
            reduced[name] = replace(reduced[name], reference=reduced[name].level(reference[name]))
        return cls(of_row, reduced, len(first))

    def groups(self, names: Sequence[str]) -> tuple[Ints, list[str]]:
        """Each profile's group by these columns, and the groups' names, in the order of the columns' levels."""
        if not names:
            return np.zeros(self.n_profiles, dtype=np.intp), ["all"]
        variables = [self.variables[name] for name in names]
        group, first = group_rows([variable.values for variable in variables], self.n_profiles)
        order = np.lexsort([variable.values[first] for variable in reversed(variables)])
        labels = [", ".join(variable.label(position) for variable in variables) for position in first[order]]
        return np.argsort(order)[group], labels

    def expand(self, terms: Sequence[Term], n_persons: float) -> list[Term]:
        """The design's columns: each term once for each combination of its categories' levels."""
        present = {frozenset(term) for term in [(), *terms]}
        columns: dict[frozenset[Factor], Term] = {}
        for term in terms:
            choices = [self._choices(factor, frozenset(term) - {factor} in present, n_persons) for factor in term]
            n_columns = len(columns) + math.prod(map(len, choices))
            limits.require_within(n_columns, limits.MAX_PARAMETERS, "columns in a formula", "Use fewer interactions.")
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
        limits.require_grouping(factor.column, len(names), n_persons, limits.MAX_LEVELS)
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
