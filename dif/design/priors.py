"""How far a model shrinks its slopes towards equal, its spreads towards a common one, and its trait towards the normal.

The sizes are fixed, and not estimated, so that nested models pay the same penalty. docs/methods/dif.md gives the
reasons for them, and benchmarks/validation their error rates.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dif.design.distribution import BalancedSet
from dif.design.layout import Layout
from dif.design.settings import Settings
from dif.engine.cells import Role
from dif.engine.latent.shapes import HUMPS, TAILS
from dif.engine.solving.penalty import Penalty, Shrinkage, SlopeShrinkage, Walls
from rasch.common.arrays import Floats, Ints, members, ratio

SLOPE_SD = 0.4
"""Of each slope around 1."""
SPREAD_SD = 0.4
"""Of a group's log standard deviation around that of the average group."""
SHAPE_SDS = (1.2, 1.2, 0.4, 0.4)
"""Of each shape parameter of the average group around 0."""
GROUP_SHAPE_SDS = (0.7, 0.7, 0.25, 0.25)
"""Of each shape parameter of a group around that of the average group."""
GUESSING_SD = 0.5
"""Of the logit of an item's chance around the items' common one, and of that around the logit of `USUAL_CHANCE`. Two of
these reach from 0.08 to 0.40, which covers items with three to ten options."""
FACTOR_SDS = (2.0, 0.4)
"""Of a set's mean slope on its factor around 0, and of each item's around that mean, in logits. The first only keeps
near copies finite. The second is `SLOPE_SD` for a factor that is as strong as a weak main trait."""
# Plain maximum likelihood can send a factor slope to infinity. At this one, nine answers in ten follow from the traits.
LARGEST_FACTOR_SLOPE = 6.0
# A few persons' answers can put a trait's standard deviation at 0 or at infinity. Between these it is not penalised.
USUAL_SDS, _BEYOND_USUAL = (0.4, 6.0), 0.3
# Likewise a group's slope, which is not penalised until it differs from the reference's by this much.
LARGEST_SLOPE_DIF, _BEYOND_LARGEST = 2.0, 0.5
# A number may move the log of the spread by this much at its furthest value. An outlier would otherwise get any spread.
_WIDEST_TREND, _BEYOND_WIDEST = 1.0, 0.1
# A very large sample can outweigh the prior, and squeeze the body of the trait so as to put a floor ever further off.
_SHORTEST_TAIL, _BEYOND_SHORTEST = -3.5, 0.1
# Keeps the terms of a spread determined even where the user's constraints allow collinear terms in the trait.
_RIDGE = 1e-5
# How far a parameter moves in one Newton step: about as far as its prior, or its effect on the answers, is near linear.
_STRIDES = {"guessing": 0.7, "factor": 0.6, "slope": 0.6, "slope_dif": 0.8, "spread": 0.5, "shape": 1.0}
_HUMP_STRIDE = 0.2
# The likelihood is level below the chance of guessing, and nearly straight far out for a group of a few persons. A
# long step in a logit could strand the search there.
_LOGIT_STRIDE = 2.0


def penalty_of(
    settings: Settings, layout: Layout, weights: Floats, sets: Sequence[BalancedSet], n_parameters: int
) -> Penalty:
    """`weights` are the profiles' own."""
    strides = np.full(n_parameters, np.inf)
    for kind, stride in _STRIDES.items():
        strides[layout.parameters_of(kind)] = stride
    strides[hump_parameters(layout)] = _HUMP_STRIDE
    shrinkages, walls, on_slopes = list(_on_shapes(layout, sets)), [], None
    strides[layout.parameters_of("item", "trait", "dif", "style")] = _LOGIT_STRIDE * _remoteness(layout)
    if len(guesses := layout.parameters_of("guessing")):
        shrinkages.append(Shrinkage(guesses, np.linalg.inv(GUESSING_SD**2 * (np.eye(len(guesses)) + 1)).astype(float)))
    for number in range(TAILS.start, TAILS.stop):
        if len(positions := layout.positions_of_shape(number)):
            parameters, average, _ = _moments(layout, positions, sets)
            walls.append(Walls(parameters, average[None], _SHORTEST_TAIL, np.inf, _BEYOND_SHORTEST))
    if layout.has_factors:
        walls.append(
            Walls(layout.parameters_of("factor"), None, -LARGEST_FACTOR_SLOPE, LARGEST_FACTOR_SLOPE, _BEYOND_LARGEST)
        )
    if settings.slopes == "auto":
        shrinkages += _on_factors(layout)
        on_slopes, largest = _on_slopes(layout, weights), LARGEST_SLOPE_DIF
        walls.append(Walls(layout.parameters_of("slope_dif"), None, -largest, largest, _BEYOND_LARGEST))
    if settings.is_penalised:
        positions = np.flatnonzero(layout.kinds == "spread")
        parameters, average, between = _moments(layout, positions, sets)
        if settings.spread_follows_trait:
            shrinkages.append(Shrinkage(parameters, between / SPREAD_SD**2))
            numeric = [len(np.unique(layout.covariates[column])) > 2 for column in layout.column[positions]]
            walls.append(Walls(parameters[numeric], None, -_WIDEST_TREND, _WIDEST_TREND, _BEYOND_WIDEST))
            log_sds = average[None]
        else:  # the first group's, and each other's as a difference from it
            log_sds = np.eye(len(parameters))
            log_sds[:, 0] = 1
        low, high = np.log(USUAL_SDS)
        walls.append(Walls(parameters, log_sds, low, high, _BEYOND_USUAL))
    return Penalty(tuple(shrinkages), on_slopes, tuple(walls), layout.parameters_of("slope"), strides)


def _remoteness(layout: Layout) -> float:
    """How many times its range a column lies from 0 at most. A logit's parameters must move that much further."""
    sizes, ranges = np.abs(layout.covariates).max(axis=1), np.ptp(layout.covariates, axis=1)
    return float(ratio(sizes, ranges, 1).max())


def _on_slopes(layout: Layout, weights: Floats) -> SlopeShrinkage:
    """The prior is on every person's slope. On the reference group's alone, it would show up as slope DIF."""
    entries, slopes = layout.entries, layout.parameters_of("slope")
    if not len(layout.parameters_of("slope_dif")):
        return SlopeShrinkage(slopes, slopes, slopes, np.full(len(slopes), SLOPE_SD**-2))
    chosen = np.flatnonzero(entries.role == Role.SLOPE)
    used, covariate = np.unique(entries.covariate[chosen], return_inverse=True)
    products = (layout.covariates[used] * weights) @ layout.covariates[used].T / weights.sum() / SLOPE_SD**2
    pieces = []
    for of_item in members(entries.item[chosen], len(slopes)):
        values, parameters = entries.value[chosen[of_item]], entries.parameter[chosen[of_item]]
        precision = products[np.ix_(covariate[of_item], covariate[of_item])] * values * values[:, None]
        rows, columns = np.nonzero(precision)
        pieces.append((parameters[rows], parameters[columns], precision[rows, columns]))
    return SlopeShrinkage(slopes, *map(np.concatenate, zip(*pieces, strict=True)))


def _on_factors(layout: Layout) -> Iterator[Shrinkage]:
    positions = np.flatnonzero(layout.kinds == "factor")
    factor = layout.factor_of[[layout.coefficients[position].loadings[0].item for position in positions]]
    for of_set in members(factor, layout.factor_of.max() + 1):
        covariance = FACTOR_SDS[0] ** 2 + FACTOR_SDS[1] ** 2 * np.eye(len(of_set))
        yield Shrinkage(layout.parameter[positions[of_set]], np.linalg.inv(covariance).astype(float))


def hump_parameters(layout: Layout, first: int | None = None) -> Ints:
    """Those of the trait's floor and ceiling, or only the `first` few of each."""
    positions = [layout.positions_of_shape(number)[:first] for number in range(HUMPS.start, HUMPS.stop)]
    parameters: Ints = layout.parameter[np.concatenate(positions)]
    return parameters


def _on_shapes(layout: Layout, sets: Sequence[BalancedSet]) -> Iterator[Shrinkage]:
    for number, (sd, group_sd) in enumerate(zip(SHAPE_SDS, GROUP_SHAPE_SDS, strict=True)):
        if len(positions := layout.positions_of_shape(number)):
            parameters, average, between = _moments(layout, positions, sets)
            yield Shrinkage(parameters, np.outer(average, average) / sd**2 + between / group_sd**2)


def _moments(layout: Layout, positions: Ints, sets: Sequence[BalancedSet]) -> tuple[Ints, Floats, Floats]:
    """For one predictor's coefficients, the constant first: their parameters, and two forms in those.

    The linear form gives the predictor's average. The quadratic one has a part for each set of columns: the variance
    that the set gives the predictor, times one more than its coefficients. For a category, that is the sum of its
    groups' squared deviations. Neither form depends on the coding, and no set's part depends on another set.
    """
    average = np.eye(1, len(positions))[0]
    between = np.diag(np.where(np.arange(len(positions)) > 0, _RIDGE, 0.0))
    columns = [{name for name, _ in layout.coefficients[position].factors} for position in positions]
    for joint in sets:
        inside = [k for k, names in enumerate(columns) if k and (names & joint.columns or names == joint.columns)]
        rows = layout.column[positions[inside]]
        values = (layout.covariates[rows] - layout.baseline[rows, None]) / layout.scale[positions[inside], None]
        average[inside] = values @ joint.weights
        values -= average[inside, None]
        between[np.ix_(inside, inside)] += (len(inside) + 1) * (values * joint.weights) @ values.T
    return layout.parameter[positions], average, between
