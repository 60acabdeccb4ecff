"""Whether the items have finite estimates on one scale, and what to say where they do not."""

import numpy as np

from rasch.cml.estimation import maximise
from rasch.cml.fixed import FixedValues
from rasch.cml.sample import Calibration, ConditionalSample
from rasch.cml.sufficient import take_rows
from rasch.common.arrays import Flags, Floats
from rasch.common.errors import DataError, listing


def calibrate(sample: ConditionalSample, fixed: FixedValues | None = None) -> Calibration:
    """Fit the model, or refuse data that give its items no common, finite scale."""
    if len(sample.items) < 2:
        raise DataError(f"A Rasch model needs two or more items, but only {sample.items[0]!r} was given.")
    if not len(sample.rows):
        raise DataError("No person is left to analyse. Check the items, the weights and the setting `missing`.")
    fitted = Calibration(sample, maximise(sample.reduced[0], sample.possible, sample.families, fixed))
    solution = fitted.solution
    nothing_to_estimate = fixed is not None and (fixed.categories(sample.possible.shape) == sample.possible).all()
    if not (solution.n_parameters if fixed is None else len(solution.kept) or nothing_to_estimate):
        raise DataError(
            "No item has a finite estimate: persons with the same raw score never gave different answers "
            f"({sample.n_extreme:,} of {sample.sampling.n_records:,} have the lowest or highest possible score). "
            "More persons or more items are needed."
        )
    if fixed is not None and solution.flat.shape[1]:
        raise DataError(
            f"No person's answers link all of {_sets(fitted, solution.flat)} to the fixed items. "
            "Fix an item of each set, or add persons who answered items from more than one."
        )
    if solution.flat.shape[1] > 1:
        raise DataError(
            f"There is no common scale: no person's answers link {_sets(fitted, solution.flat)}. "
            "Fit each set by itself, or add persons who answered items from more than one."
        )
    if not solution.finite:
        raise DataError(
            f"There are no finite estimates: the answers put {_sets(fitted, solution.diverging)} infinitely far "
            "apart, as nobody passed a harder set while failing an easier. "
            f"Add persons, or {'combine rare categories' if sample.width > 2 else 'fit each set by itself'}."
        )
    if fixed is not None and not np.isfinite(solution.loglik):
        raise DataError("Some raw scores in the data have no chance at the fixed values. Check those values.")
    if sample.sampling.in_one_psu(fitted.informative):
        raise DataError(
            "All the persons with informative answers are in one PSU, which gives no standard errors. "
            "Combine groups, or leave out `psu` if the groups are the PSUs."
        )
    return fitted


def _sets(fitted: Calibration, directions: Floats) -> str:
    """The sets of thresholds that move together in some directions, by the names of whole items where possible."""
    sample, support = fitted.sample, fitted.solution.support
    item, lower, upper = support.steps()
    movement = support.slopes(item, lower, upper) @ directions
    left, sets = np.ones(len(item), dtype=bool), []
    while left.any():
        together = left & (np.abs(movement - movement[left.argmax()]).max(axis=1) < 1e-3)
        left &= ~together
        names = (
            str(sample.items[i])
            if together[item == i].all()
            else f"{sample.items[i]} from {sample.codes[i][low]} to {sample.codes[i][high]}"
            for i, low, high in zip(item[together], lower[together], upper[together], strict=True)
        )
        sets.append("{" + listing(dict.fromkeys(names)) + "}")
    return " and ".join(sets) if len(sets) == 2 else listing(sets)


def sides(fitted: Calibration) -> tuple[Flags, Flags]:
    """Which items the answers show to be harder than some estimated item, and which easier.

    Item j is harder than i if someone scored on i and fell short on j, or through a chain of such items (Fischer 1981).
    """
    sample, estimated = fitted.sample, fitted.solution.support.estimated
    edges = np.zeros((len(estimated), len(estimated)), dtype=bool)
    for rows in sample.chunks(np.arange(len(sample.rows))):
        scores = take_rows(sample.scores, rows)
        edges |= (scores > 0).T.astype(np.float32) @ ((scores >= 0) & (scores < sample.highest)).astype(np.float32) > 0
    return reachable(edges, estimated), reachable(edges.T, estimated)


def reachable(edges: Flags, start: Flags) -> Flags:
    """The items at the start, and those that some chain of edges leads to from them."""
    reached, new = start.copy(), start
    while new.any():
        new = edges[new].any(axis=0) & ~reached
        reached |= new
    return reached
