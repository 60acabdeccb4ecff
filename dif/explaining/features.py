"""From a table of the items' features to the columns of a regression."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif.design.covariates import Profiles
from dif.design.settings import columns_of
from dif.formula import Factor, Term, parse, require_text, term_name
from rasch.common.arrays import Flags, Floats
from rasch.common.columns import as_names, require_columns
from rasch.common.covariates import Variable, require_plain_size
from rasch.common.errors import DataError, counted, listing
from rasch.common.notes import Note, quoted
from rasch.common.spelling import folded, level_name, number

_DEPENDENT = 1e-8  # the share of a column's length that rounding can leave, once the other columns explain it
_BLANKS = {"na", "n/a", "#n/a", "nan", "<na>", "null", ".", "?", "-"}
"""What programs and people write for a missing value. "None" may well be a kind of item."""


@dataclass(frozen=True, eq=False)
class FeatureColumns:
    values: Floats
    """(item, column)"""
    columns: tuple[Term, ...]
    reference: dict[str, str]
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls,
        features: pd.DataFrame,
        items: Sequence[str],
        terms: str | Iterable[str] | None,
        categorical: Collection[str],
        reference: Mapping[str, object],
    ) -> "FeatureColumns":
        table = _rows_of(features, items)
        parsed = [(Factor(name),) for name in table.columns] if terms is None else _parsed(terms, table.columns)
        if not parsed:
            raise DataError("There is no feature. Give a column for each, beside the items' names.")
        names = columns_of(parsed)
        require_columns(table, [*names, *categorical, *reference])
        variables = [_checked(table, name, categorical) for name in names]
        profiles = Profiles.of(variables, len(items), reference)
        columns = profiles.expand(parsed, np.inf)
        notes = tuple(_as_number(variable.name) for variable in variables if _could_be_codes(variable))
        values = np.column_stack([profiles.column(column)[profiles.of_row] for column in columns])
        found = cls(values, tuple(columns), profiles.reference_levels, notes)
        found.require_distinct(np.ones(len(items), dtype=bool), np.zeros(len(items), dtype=bool), 1)
        return found

    @property
    def names(self) -> list[str]:
        return list(map(term_name, self.columns))

    @property
    def features(self) -> list[str]:
        """The feature, or the interaction, that each column belongs to."""
        return [":".join(factor.column for factor in column) for column in self.columns]

    def require_distinct(self, items: Flags, opposed: Flags, n_origins: int) -> None:
        """Refuse columns whose effects these items cannot tell apart, beside those that set the origin."""
        values, n_items = self.values[items], int(items.sum())
        if n_items < (needed := len(self.columns) + n_origins + 1):
            raise DataError(
                f"The features {listing(map(repr, dict.fromkeys(self.features)))} have "
                f"{counted(len(self.columns), 'effect')}, which takes {needed} items or more, and there are {n_items}. "
                "Choose fewer features with `terms`, or combine their levels."
            )
        centred = values - values.mean(axis=0)
        for position, name in enumerate(self.names):
            if np.ptp(values[:, position]) == 0:
                raise DataError(f"{name!r} is the same for all the {n_items} items that have an estimate. Remove it.")
            before = np.column_stack([opposed[items] - opposed[items].mean(), centred[:, :position]])
            before /= np.maximum(np.linalg.norm(before, axis=0), np.finfo(float).tiny)
            column = centred[:, position] / np.linalg.norm(centred[:, position])
            weights = np.linalg.lstsq(before, column)[0]
            if np.linalg.norm(column - before @ weights) < _DEPENDENT:
                raise self._confounded(position, np.abs(weights) > _DEPENDENT)

    def _confounded(self, position: int, involved: Flags) -> DataError:
        feature = self.features[position]
        if involved[0]:
            return DataError(
                f"The feature {feature!r} is confounded with which items are worded the other way, and their DIF was "
                "taken for a readiness to agree. Remove the feature, or set `styles` to false."
            )
        others = dict.fromkeys(self.features[k] for k in np.flatnonzero(involved[1:]))
        return DataError(
            f"The feature {feature!r} is confounded with {listing(map(repr, others))}: among these items, "
            f"{self.names[position]!r} follows from the rest. Leave one of them out of `terms`, or combine levels."
        )


def item_column(features: pd.DataFrame) -> str:
    """The column that is taken to name the items: one called "item", or else the first."""
    return next((name for name in features.columns if folded(name) == "item"), features.columns[0])


def _rows_of(features: pd.DataFrame, items: Sequence[str]) -> pd.DataFrame:
    """In the items' order, and without their names among the columns. Other rows are passed over."""
    if isinstance(features, pd.Series) and features.name is not None:
        features = features.to_frame()
    if not isinstance(features, pd.DataFrame) or features.empty:
        raise DataError(
            "The features must be a DataFrame or table with a row for each item, and a column for each feature."
        )
    features = features.rename(columns=str)
    wanted, where = set(map(folded, items)), "the index"
    numbered = features.index.name is None and pd.api.types.is_integer_dtype(features.index)
    if numbered or wanted.isdisjoint(map(folded, features.index)):
        require_columns(features, [column := item_column(features)])
        features, where = features.set_index(column), f"the column {column!r}"
    elif folded(column := item_column(features)) == "item":
        features = features.drop(columns=column)
    written = [level_name(name) for name in features.index]
    spelling = str if len(wanted) < len(items) else folded  # letter case counts only where it tells items apart
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(written):
        rows.setdefault(spelling(name), []).append(row)
    if absent := [item for item in items if spelling(item) not in rows]:
        unused = [name for name in written if folded(name) not in wanted]
        raise DataError(
            f"The features have no row for {listing(map(repr, absent))}. Give every item a row, with its name in "
            f"{where}." + f" The other rows are {listing(map(repr, unused), 5)}." * bool(unused)
        )
    if repeated := [item for item in items if len(rows[spelling(item)]) > 1]:
        raise DataError(f"The features have several rows for {listing(map(repr, repeated))}. Keep one for each item.")
    return features.iloc[[rows[spelling(item)][0] for item in items]].set_axis(list(items))


def _parsed(terms: str | Iterable[str], columns: Iterable[str]) -> list[Term]:
    return list(parse(" + ".join(map(require_text, as_names(terms))), columns))


def _checked(table: pd.DataFrame, name: str, categorical: Collection[str]) -> Variable:
    variable = Variable.read(table, name, categorical)
    if variable.missing.any():
        lacking = listing(map(repr, table.index[variable.missing]))
        raise DataError(f"The feature {name!r} is missing for {lacking}. Fill it in, or leave it out of `terms`.")
    if (n_values := len(np.unique(variable.values))) == 1:
        value = level_name(table[name].iloc[0])
        raise DataError(f"The feature {name!r} is {value!r} for every item. Leave it out of the table, or of `terms`.")
    if variable.levels is None:
        require_plain_size(name, variable.values)
        return variable
    if name not in categorical:
        _require_kinds(name, pd.Series(np.array(variable.levels.levels)[variable.values], table.index))
    if n_values == len(table):
        raise DataError(f"The feature {name!r} is different for every item. Choose the features with `terms`.")
    return variable


def _require_kinds(name: str, texts: "pd.Series[str]") -> None:
    """Refuse text that may stand for a missing value, or that spoils a column of numbers."""
    is_word = texts.map(lambda text: number(text, ".") is None)
    if len(odd := texts[texts.map(folded).isin(_BLANKS) | (is_word & (is_word.mean() < 0.5))]):
        raise DataError(
            f"The feature {name!r} is {odd.iloc[0]!r} for {listing(map(repr, odd.index[odd == odd.iloc[0]]))}. If that "
            "means missing, fill it in. If every value is a kind of item, list the feature in `categorical`."
        )


def _could_be_codes(variable: Variable) -> bool:
    """Whole numbers without a gap, of which some are shared."""
    values = np.unique(variable.values)
    return not variable.is_grouping and len(values) < len(variable.values) and bool((np.diff(values) == 1).all())


def _as_number(name: str) -> Note:
    return Note(
        quoted(name),
        " is taken as a number, with the same effect for each unit.",
        advice="If its values name kinds of item, list it in `categorical`.",
    )
