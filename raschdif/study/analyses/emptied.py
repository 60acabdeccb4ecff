"""Formulas without the coefficients that only withheld persons could have determined, such as their cell's."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dif.design.covariates import Profiles
from dif.design.settings import columns_of
from dif.formula import Term, parse, write
from rasch.common.columns import is_category
from rasch.common.covariates import Variable
from raschdif.study.protocol import Selection

_DEPENDENT = 1e-8
"""The share of a column's sum of squares that the earlier ones may leave: the square of what `dif.fit` refuses."""


def without_emptied(formula: str, sample: Selection, references: Mapping[str, str]) -> tuple[str, list[Term]]:
    """The formula to fit, and the columns that it lost. One that all the persons could not support stays as it is."""
    names = list(sample.data.columns)
    terms = parse(formula, names)
    if sample.withheld.empty or not terms:
        return formula, []
    analysed = sample.data.loc[np.flatnonzero(sample.rows), list(columns_of(terms))]
    withheld = sample.withheld[analysed.columns]
    for name in (name for name in analysed.columns if is_category(analysed, name)):
        withheld = withheld[withheld[name].isin(analysed[name].unique())]  # a level that is gone has no columns
    everyone = pd.concat([analysed, withheld])
    everyone.attrs = analysed.attrs
    profiles = _profiles(analysed, references)
    lost = _dependent(profiles, terms, len(analysed))
    if not lost or _dependent(_profiles(everyone, references), terms, len(everyone)):
        return formula, []
    # The terms before the first that loses a column stay whole, and the others are spelt out level by level.
    n_whole = next(k for k in range(len(terms)) if lost[0] in profiles.expand(terms[: k + 1], len(analysed)))
    settled = {*profiles.expand(terms[:n_whole], len(analysed)), *lost}
    others = [column for column in profiles.expand(terms, len(analysed)) if column not in settled]
    return write([*terms[:n_whole], *others], names), lost


def _profiles(data: pd.DataFrame, references: Mapping[str, str]) -> Profiles:
    variables = [Variable.read(data, name, ()).take(slice(None)) for name in data.columns]
    return Profiles.of(variables, len(data), references)


def _dependent(profiles: Profiles, terms: Sequence[Term], n_rows: int) -> list[Term]:
    """The design's columns that follow from those before them, by Gaussian elimination of X'X."""
    columns = [(), *profiles.expand(terms, n_rows)]
    design = np.array([profiles.column(column) for column in columns])
    left = design @ design.T
    squares, dependent = left.diagonal().copy(), []
    for k, column in enumerate(columns):
        if left[k, k] <= _DEPENDENT * squares[k]:
            dependent.append(column)
        else:
            left[k:, k:] -= np.outer(left[k:, k], left[k, k:] / left[k, k])
    return dependent
