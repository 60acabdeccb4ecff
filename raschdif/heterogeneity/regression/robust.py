"""Weighted least squares with jackknife standard errors: HC3, or its counterpart for clusters and blocks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, Ints
from raschdif.heterogeneity.data.assignment import Assignment, Units, renumbered

ESTIMATE_COLUMNS = ["estimate", "se", "df", "lower", "upper", "p_value"]


class RobustEstimate(NamedTuple):
    """A coefficient, with what its standard error is made from. It is NaN where the data give no standard error."""

    estimate: float
    se: float
    df: float
    units: Ints = np.empty(0, np.int64)
    """The units that bear on it."""
    changes: Floats = np.empty(0)
    """How far it moves when each of those units is left out."""

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        from scipy.special import stdtrit

        margin = self.se * float(stdtrit(self.df, (1 + level) / 2))
        return self.estimate - margin, self.estimate + margin

    @property
    def p_positive(self) -> float:
        """One-sided, against a coefficient of 0 or less."""
        from scipy.special import stdtr

        return float(stdtr(self.df, -self.estimate / self.se))

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return 2 * self._replace(estimate=abs(self.estimate)).p_positive

    def with_error(self, error: float) -> "RobustEstimate":
        """With a further, independent error."""
        return self._replace(se=math.hypot(self.se, error))

    def row(self) -> dict[str, float]:
        """The `ESTIMATE_COLUMNS`, with a 95% interval and a two-sided p-value."""
        numbers = (self.estimate, self.se, self.df, *self.interval(), self.p_value)
        return dict(zip(ESTIMATE_COLUMNS, numbers, strict=True))

    def series(self, name: str) -> "pd.Series[float]":
        return pd.Series(self.row(), name=name)


NOT_ESTIMABLE = RobustEstimate(math.nan, math.nan, 0.0)


def coefficient(
    y: Floats, x: Floats, controls: Floats, assignment: Assignment, rows: Ints | slice = slice(None)
) -> RobustEstimate:
    """The coefficient of `x` beside the columns of `controls`, which may be collinear among themselves.

    `y`, `x` and `controls` hold the given `rows` of the experiment. The degrees of freedom count the units that carry
    the information on the coefficient, so one that rests on a few rows is not taken for precise.
    """
    is_interaction = not np.array_equal(x, assignment.treated[rows])
    root, units = np.sqrt(assignment.balancing_weight[rows]), assignment.units
    y, x, controls = root * y, root * x, root[:, None] * controls
    norms = np.linalg.norm(controls, axis=0)
    basis, singular, _ = np.linalg.svd(controls[:, norms > 0] / norms[norms > 0], full_matrices=False)
    basis = basis[:, singular > 1e-9]
    unexplained = x - basis @ (basis.T @ x)
    length = float(np.linalg.norm(unexplained))
    if length <= 1e-6 * np.linalg.norm(x):
        return NOT_ESTIMABLE
    basis = np.column_stack([basis, unexplained / length])
    coefficients = basis.T @ y
    residual = y - basis @ coefficients

    present, unit = np.unique(units.unit[rows], return_inverse=True)
    information = np.bincount(unit, np.square(root * unexplained))
    # An interaction that rests on a lone unit could fit it exactly, and so seem to have no error.
    if is_interaction and information.sum() ** 2 < (2 - 1e-9) * np.square(information).sum():
        return NOT_ESTIMABLE
    df = _degrees_of_freedom(np.bincount(present, information, len(units.share)).astype(float), units)
    changes = _jackknife(basis, residual, unit) / length * units.deflation[present]
    found = RobustEstimate(float(coefficients[-1]) / length, math.nan, df, present, changes)
    se = math.sqrt(max(covariance([found], units)[0, 0], 0))
    if se * length <= 1e-8 * np.linalg.norm(y) / math.sqrt(len(y)):  # the outcome is fitted exactly
        return NOT_ESTIMABLE
    return found._replace(se=se)


def _degrees_of_freedom(variances: Floats, units: Units) -> float:
    """Satterthwaite's, for the sum of a (c - h T)² that `covariance` takes, if the c have these variances.

    In a stratum the c - h T have the covariance diag(u) + h v' + v h', with u the variances and v = h sum(u) / 2 - u.
    Units outside the strata are measured from the coefficient itself, which takes one degree more.
    """
    a, h, u = units.inflation, units.share, variances / variances.sum()
    v = h * units.by_stratum(u)[units.stratum] / 2 - u
    hh, hv, vv = (units.by_stratum(a * product) for product in (h * h, h * v, v * v))
    squares = a**2 @ (u * (u + 4 * h * v)) + 2 * np.sum(hv**2 + hh * vv)
    return max(float((a @ u + 2 * hv.sum()) ** 2 / squares - u[h == 0].sum()), 1.0)


def _jackknife(basis: Floats, residual: Floats, unit: Ints) -> Floats:
    """The change in the last coefficient of an orthonormal basis, as each unit is left out."""
    order = np.argsort(unit, kind="stable")
    size_of_row = np.bincount(unit)[unit[order]]
    # The ridge lets a control rest on one unit, as an indicator of a rare level may.
    whole = 1 + 1e-10
    changes = np.empty(unit.max() + 1)
    for size in np.unique(size_of_row):
        members = order[size_of_row == size].reshape(-1, size)
        for rows in np.array_split(members, math.ceil(len(members) / 4096)):
            inside, transposed = basis[rows], basis[rows].transpose(0, 2, 1)
            if size == 1:
                change = transposed * residual[rows, None] / (whole - inside @ transposed)
            else:
                remaining = whole * np.eye(basis.shape[1]) - transposed @ inside
                change = np.linalg.solve(remaining, transposed @ residual[rows, None])
            changes[unit[rows[:, 0]]] = change[:, -1, 0]
    return changes


def covariance(coefficients: Sequence[RobustEstimate], units: Units) -> Floats:
    """The covariance of coefficients from one experiment.

    With c a unit's changes, a its inflation, h its share of its stratum and T the stratum's total of c, this is the sum
    over all units of a (c - h T)(c - h T)'. It is multiplied out, so that the units whose c is 0 need no room.
    """
    from scipy.sparse import csr_array

    unit = np.concatenate([found.units for found in coefficients])
    change = np.concatenate([found.changes for found in coefficients])
    column = np.repeat(np.arange(len(coefficients)), [len(found.units) for found in coefficients])
    a, h, stratum = units.inflation[unit], units.share[unit], units.stratum[unit]

    def summed(values: Floats, group: Ints) -> csr_array:
        rows = renumbered(group)
        return csr_array((values, (rows, column)), shape=(rows.max() + 1, len(coefficients)))

    scaled = summed(change * np.sqrt(a), unit)
    total = scaled.T @ scaled
    if h.any():
        totals = summed(change, stratum)
        crossed = summed(change * a * h, stratum).T @ totals
        squares = units.by_stratum(units.inflation * np.square(units.share))
        total = total - crossed - crossed.T + summed(change * squares[stratum], stratum).T @ totals
    dense: Floats = total.toarray()
    return dense
