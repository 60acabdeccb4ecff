"""What the screen reads from its model: each group's easiness of each item or step, and its slopes."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dif.screening.evidence import GroupValues
from dif.screening.marginal.agreeing import with_even_agreeing
from dif.screening.marginal.answers import Tallies
from dif.screening.marginal.fits import FreeFit, NoFitError, Spread
from dif.screening.marginal.infinite import StandIns
from dif.screening.marginal.links import FittedValues, Origins, centred
from dif.screening.marginal.plain import PlainView
from dif.screening.marginal.shrinkage import CorrectedEstimates
from dif.screening.marginal.slopes import fit_own_slopes
from dif.screening.marginal.wald import WaldTests
from rasch.common.arrays import Flags, Floats, Ints, members

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SLOPE_MARGIN = 0.075
"""The share by which a group's slope may depart from the item's without being DIF.

No item's curve has exactly the model's form, so groups at different places on it see slightly different slopes.
"""
_LEAST_FOR_SLOPE = 50  # answers of one group to one item; with fewer, the slope's likelihood can have several peaks


class Readings:
    """One fit gives the items' easiness. Separate steps take another, and so do the slopes."""

    def __init__(self, fit: FreeFit, all_answers: Tallies, opposed: Flags) -> None:
        """The fit may have left out some of `all_answers`. An item is tested against those of its own wording."""
        self.fit, self._model, self._tallies = fit, (model := fit.model), (tallies := fit.model.tallies)
        self._items, self._opposed = np.arange(model.cells.shape[1]), opposed
        self._readings, sizes = fit.readings(self._items), tallies.sizes * model.cells
        values = (self._readings @ fit.parameters).reshape(model.cells.shape)
        rough = Origins(GroupValues(self._items, values, sizes, fit.spread.slopes), sizes).origins
        self.plain_view = PlainView.of(fit, all_answers, rough + fit.spread.offsets)
        self.curves, self._rough = self.plain_view.curves, rough / self.plain_view.unit
        self._spread = spread = self._in_unit(fit)
        self.sds, self.slopes = spread.sds, np.where(model.cells.any(axis=0), spread.slopes, np.nan)
        self.offsets = spread.offsets
        """From each group's fitted mean to that of the normal trait that stands for it."""
        # Where a group's easiness is infinite the model left its answers out, and a finite value stands in.
        self._stand_ins = StandIns.of(tallies, self.curves, model.grouping.sample.highest)
        self._whole_items = np.column_stack([np.zeros_like(self._items), model.grouping.sample.highest])
        self._infinite = self._stand_ins.needed
        self._weights = tallies.sizes * self.curves.information

    def _in_unit(self, fit: FreeFit) -> Spread:
        return fit.spread.with_covariates(self.plain_view.unit, self.plain_view.explained)

    @cached_property
    def easiness(self) -> WaldTests:
        """A column for each item."""
        limits = np.where(self._model.cells, 0.0, np.nan)
        return self._with_stand_ins(
            self.fit, self._readings, self._items, self._whole_items, limits, self._weights, self._infinite
        )

    def mean_derivatives(self, loadings: Floats) -> Floats:
        """(parameter, group): of the groups' means, where their origins have these loadings on values and slopes."""
        of_easiness = _from_finite(self._weights * self._model.cells, self._infinite) @ self._readings
        by_values = of_easiness.T @ loadings[:-1].reshape(-1, loadings.shape[2])
        return np.asarray(by_values + self._spread.jacobian.T @ loadings[-1] + self._spread.offset_jacobian.T)

    def mean_covariance(self, loadings: Floats) -> Floats:
        derivatives = self.mean_derivatives(loadings)
        variances = np.where(self._infinite, self.fit.solution.design_effect * self._stand_ins.variances, 0)
        of_stand_ins = np.tensordot(loadings[:-1], variances[..., None] * loadings[:-1], axes=((0, 1), (0, 1)))
        return np.asarray(derivatives.T @ self.fit.estimates.times_covariance(derivatives) + of_stand_ins)

    @property
    def extreme(self) -> tuple[Floats, Floats]:
        """Each group's liking for the end categories, and their covariance."""
        readings = self.fit.extreme_readings()
        return readings @ self.fit.parameters, readings @ self.fit.estimates.times_covariance(readings.T)

    def steps(self) -> WaldTests:
        """A column for each step between the categories in use. A step that is infinite in a group has no weight."""
        used = self._tallies.totals > 0
        of_item, score = np.nonzero(used.any(axis=1).T)
        within = of_item[1:] == of_item[:-1]
        item, lower, upper = of_item[1:][within], score[:-1][within], score[1:][within]
        below, above = used[lower, :, item].T, used[upper, :, item].T
        limits = np.select([below & above, above, below], [0.0, np.inf, -np.inf], np.nan)
        limits[~self._model.cells[:, item]] = np.nan
        # An item that is infinite as a whole is tested on its outermost step on that side.
        first, last = np.diff(item, prepend=-1) > 0, np.diff(item, append=len(self._items)) > 0
        infinite = self._infinite[:, item] & np.where(self._stand_ins.infinities[:, item] > 0, last, first)
        lows, highs = self.curves.by_group[lower, :, item].T, self.curves.by_group[upper, :, item].T
        weights = self._tallies.sizes[:, item] * (lows * highs / (lows + highs + 1e-100) + 1e-12) * (upper - lower) ** 2
        fit, steps = self._model.fit(dif_steps="separate"), np.column_stack([lower, upper])
        return self._with_stand_ins(fit, fit.readings(item, steps), item, steps, limits, weights, infinite)

    def group_slopes(self) -> WaldTests:
        """Each group's slopes in place of its easiness. A wider trait moves them as a higher one moves easiness."""
        cells = self._model.cells & (self._tallies.sizes >= _LEAST_FOR_SLOPE)
        if np.count_nonzero(cells.sum(axis=0) > 1) < 2:
            raise NoFitError("Too few answers for slopes by group.")
        own, spread = fit_own_slopes(self.fit, cells), self._spread
        readings = own.readings * spread.pooled
        values = (readings @ own.estimates.parameters).reshape(cells.shape)
        table = GroupValues(self._items, values, self._weights * cells, spread.slopes)
        # The groups' origins are near zero here, so an error in the common slopes moves none of their differences.
        exact = np.zeros((len(self._items), readings.shape[1]))
        fitted = _with_covariance(table, own.estimates, readings, exact, np.zeros(cells.shape), len(self._items))
        return WaldTests(
            self._model.grouping, fitted, self._whole_items, np.where(cells, 0.0, np.nan), margin=SLOPE_MARGIN
        )

    def _with_stand_ins(
        self,
        fit: FreeFit,
        readings: "csr_array",
        item: Ints,
        steps: Ints,
        limits: Floats,
        weights: Floats,
        infinite: Flags,
    ) -> WaldTests:
        finite, spread, stand_ins = limits == 0, self._in_unit(fit), self._stand_ins
        readings = _from_finite(weights * finite, infinite) @ readings
        of_origins = centred(np.outer(self._rough, spread.slopes[item]), weights * finite)
        offsets = np.where(infinite, of_origins + stand_ins.shifts[:, item], 0)
        values = (readings @ fit.parameters).reshape(limits.shape) + offsets
        table = GroupValues(item, values, weights * (finite | infinite), spread.slopes[item])
        table = with_even_agreeing(table, self._opposed[item])
        variances = np.where(infinite, fit.solution.design_effect * stand_ins.variances[:, item], 0)
        fitted = _with_covariance(table, fit.estimates, readings, spread.jacobian[item], variances, len(self._items))
        limits = np.where(infinite, stand_ins.infinities[:, item], limits)
        return WaldTests(self._model.grouping, fitted, steps, limits, opposed=self._opposed)


def _from_finite(weights: Floats, infinite: Flags) -> "csr_array":
    """The matrix that keeps the values which have a weight, and gives each infinite one their mean in its column."""
    from scipy.sparse import csr_array

    positions, kept = np.arange(weights.size).reshape(weights.shape), weights > 0
    group, column = np.nonzero(infinite)
    shares = (weights / (weights.sum(axis=0) + 1e-100))[:, column]
    rows = np.append(positions[kept], np.tile(positions[group, column], len(weights)))
    entries = np.append(np.ones(kept.sum()), shares), (rows, np.append(positions[kept], positions[:, column]))
    return csr_array(entries, shape=(weights.size, weights.size))


def _with_covariance(
    table: GroupValues,
    estimates: CorrectedEstimates,
    readings: "csr_array",
    jacobian: Floats,
    independent: Floats,
    n_items: int,
) -> FittedValues:
    """`readings` and `jacobian` take the parameters to the values and to the slopes. `independent` adds variances."""
    n_groups, n_columns = table.values.shape
    with_slopes = estimates.times_covariance(jacobian.T)

    def times(vectors: Floats) -> Floats:
        product = estimates.times_covariance(readings.T @ vectors[:-1].reshape(-1, vectors.shape[2]))
        product += with_slopes @ vectors[-1]
        of_values = (readings @ product).reshape(vectors[:-1].shape) + independent[:, :, None] * vectors[:-1]
        return np.concatenate([of_values, (jacobian @ product)[None]])

    covariances = []
    for columns in members(table.item, n_items):
        rows = readings[(np.arange(n_groups)[:, None] * n_columns + columns).ravel()]
        parameters = np.unique(rows.indices)
        loadings = rows[:, parameters].toarray()
        of_values = loadings @ estimates.covariance_among(parameters) @ loadings.T
        of_values += np.diag(independent[:, columns].ravel())
        crossed = loadings @ with_slopes[np.ix_(parameters, columns)]
        covariances.append(np.block([[of_values, crossed], [crossed.T, jacobian[columns] @ with_slopes[:, columns]]]))
    return FittedValues(table.item, table.values, table.weights, table.slopes, n_items, times, covariances)
