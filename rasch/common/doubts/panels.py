"""A covariate that stands on only one of each person's rows, as sex does on the first visit's form."""

import pandas as pd

from rasch.common.doubts.declarations import if_as_coded, is_as_coded
from rasch.common.errors import DataError, counted

_MANY = 0.1
"""The share of the rows whose loss is worth a search through all the columns."""
_NEARLY_ALL = 0.9
"""It leaves room for persons who missed the first visit, or were asked twice."""
_FEWEST = 30
"""Fewer values of an age, say, could all differ by chance."""
_FIRST_LOOK = 200


def has_many_gaps(values: "pd.Series[float]") -> bool:
    return _FEWEST <= values.count() <= (1 - _MANY) * len(values)


def stands_once(values: "pd.Series[float]", ids: "pd.Series[float]") -> bool:
    """Whether nearly every ID has a value in one row, and nearly every gap is in another row of such an ID."""
    with_value = ids[values.notna()].dropna()
    is_once = with_value.nunique() >= _NEARLY_ALL * values.count()
    return bool(is_once and ids[values.isna()].isin(with_value).mean() >= _NEARLY_ALL)


def refuse_unfilled(data: pd.DataFrame, column: str) -> None:
    """Any column may be the ID, since a user who forgets that the rows are a panel does not name it."""
    values = data[column]
    if is_as_coded(data, column) or not has_many_gaps(values):
        return
    first = data.iloc[values.notna().to_numpy().nonzero()[0][:_FIRST_LOOK]]
    for position, (name, ids) in enumerate(first.items()):
        is_plain = pd.api.types.infer_dtype(ids) in ("integer", "floating", "string", "categorical")
        if is_plain and ids.nunique() >= _NEARLY_ALL * len(ids) and stands_once(values, data.iloc[:, position]):
            raise DataError(
                f"Column {column!r} stands on only one of the rows of each {name!r}, so the other "
                f"{counted(values.isna().sum(), 'row')} would be left out. To fill it in, use data[{column!r}] = "
                f'data.groupby({name!r})[{column!r}].transform("first"), or in a study file set id = "{name}" under '
                f"[data]. {if_as_coded('those rows are to be left out', column)}"
            )
