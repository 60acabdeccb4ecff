"""Maximising the conditional likelihood of the partial-credit model, free or as a rating scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rasch.cml.conditional import Moments, sum_moments
from rasch.cml.fixed import FixedValues
from rasch.cml.sufficient import Statistics
from rasch.cml.support import Informative, Support, informative
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import DataError

_NOISE = 1e-11  # rounding error in the information, per person
_SETTLED = 1e-6  # logits; Newton's next step would be about its square
_RUNNING = 0.05  # towards a limit at infinity, Newton's steps stay near 1 while the likelihood stops rising
_LONGEST_STEP = 3.0  # logits, beyond which a logistic curve is nothing like its quadratic approximation
_MOST_STEPS = 200  # a guard: some 25 steps of one logit bring even a limit at infinity down to the noise
_ROUNDED = 0.015  # how far thresholds that were printed to two decimals may lie from a rating scale


@dataclass(frozen=True, eq=False)
class ConditionalSolution:
    """The maximum or, where there is none, the limit that the likelihood approaches."""

    support: Support
    statistics: Statistics
    """Of the informative persons."""
    kept: Ints
    """Their cells, among those of the whole sample."""
    parameters: Floats
    loglik: float
    moments: Moments
    basis: Floats
    """Orthonormal directions that the model allows and the likelihood depends on."""
    flat: Floats
    """Directions that it does not depend on. Unless items are fixed, one is the origin of the scale. Any others are
    gaps in the data."""
    diverging: Floats
    """Directions in which it rises for ever."""
    fixed: FixedValues | None = None

    @property
    def n_parameters(self) -> int:
        return int(self.basis.shape[1])

    @property
    def finite(self) -> bool:
        return not self.diverging.shape[1]

    @cached_property
    def log_weights(self) -> Floats:
        return self.support.log_weights(self.parameters)

    @cached_property
    def covariance(self) -> Floats:
        """The inverse information of the parameters. It holds for contrasts that no flat direction changes."""
        inverse: Floats = self.basis @ np.linalg.solve(
            self.basis.T @ self.moments.information @ self.basis, self.basis.T
        )
        return inverse


def maximise(
    statistics: Statistics, possible: Flags, families: Ints | None = None, fixed: FixedValues | None = None
) -> ConditionalSolution:
    """Fit the partial-credit model on the categories that are `possible`, by item and score.

    `families` numbers the groups of items that share their steps, as in a rating scale.
    """
    core = informative(statistics, possible, families, None if fixed is None else fixed.categories(possible.shape))
    allowed = None if families is None else _rating_scale(core.support, families)
    start = _start(core, allowed)
    if fixed is not None:
        start, allowed = _holding(fixed, core.support, start, allowed)
    return replace(_newton(core, start, allowed), fixed=fixed)


def _holding(fixed: FixedValues, support: Support, start: Floats, allowed: Floats | None) -> tuple[Floats, Floats]:
    """A start at which the fixed items have their values, and the allowed directions that leave those unchanged."""
    from scipy.linalg import null_space

    allowed = np.eye(support.size) if allowed is None else allowed
    rows = support.slopes(fixed.item, fixed.lower, fixed.upper)
    # Move the whole scale to the fixed values' origin first, so that the other items start near their estimates.
    start = start - np.mean(fixed.value - rows @ start) * (support.score - support.lowest[support.item])
    start = start + allowed @ np.linalg.lstsq(rows @ allowed, fixed.value - rows @ start, rcond=1e-9)[0]
    if np.abs(rows @ start - fixed.value).max() > _ROUNDED:
        raise DataError(
            "The fixed thresholds are not those of a rating scale, in which all items have the same distances between "
            "their thresholds. Choose model='partial_credit', or fix only the items' difficulties."
        )
    return start, allowed @ null_space(rows @ allowed, rcond=1e-9)


def _rating_scale(support: Support, families: Ints) -> Floats:
    """An orthonormal basis of the parameters where each item has a location, and each family one for each category."""
    n_items, width = support.used.shape
    family = np.unique(families, return_inverse=True)[1]
    design = np.zeros((n_items, width, n_items + (family.max() + 1) * width))
    item, score = np.indices((n_items, width))
    design[item, score, item] = -score
    design[item, score, n_items + family[item] * width + score] = 1
    rows = design[support.item, support.score] - design[support.item, support.lowest[support.item]]
    directions, lengths, _ = np.linalg.svd(rows, full_matrices=False)
    return directions[:, lengths > 1e-9 * lengths.max(initial=0)]


def whitening(information: Floats, n_persons: float, within: Floats | None = None) -> Floats:
    """A matrix L with L' W L = I and as many columns as W has rank, optionally within some directions."""
    values, vectors = np.linalg.eigh(information if within is None else within.T @ information @ within)
    real = values > 10 * _NOISE * n_persons
    root: Floats = vectors[:, real] / np.sqrt(values[real])
    return root if within is None else within @ root


def _newton(core: Informative, parameters: Floats, allowed: Floats | None) -> ConditionalSolution:
    support, cells = core.support, core.statistics.cells
    totals = core.statistics.totals[support.free]
    noise = _NOISE * float(cells.weight.sum())
    moments = sum_moments(support, parameters, cells)
    basis, flat = _split_directions(moments.information, allowed, 10 * noise)

    for _ in range(_MOST_STEPS):
        gradient = totals - moments.expected
        curvature, directions = np.linalg.eigh(basis.T @ moments.information @ basis)
        alive = curvature > noise
        step = basis @ (directions[:, alive] @ ((gradient @ basis @ directions)[alive] / curvature[alive]))
        length = float(np.abs(step).max(initial=0))
        heads_for_infinity = length > _RUNNING and gradient @ step < 10 * noise
        if length < _SETTLED or heads_for_infinity:
            break
        moved = _line_search(core, parameters, moments, step, noise)
        if moved is None:
            break
        parameters, moments = moved

    loglik = float(totals @ parameters - moments.log_gamma)
    if length <= _RUNNING and alive.all():
        return ConditionalSolution(
            support, core.statistics, core.kept, parameters + step, loglik, moments, basis, flat, flat[:, :0]
        )
    diverging = basis @ directions[:, curvature <= max(1e4 * noise, curvature[0])]
    return ConditionalSolution(support, core.statistics, core.kept, parameters, loglik, moments, basis, flat, diverging)


def _start(core: Informative, allowed: Floats | None) -> Floats:
    """The observed log-odds of the categories, or the nearest that the model allows."""
    support = core.support
    logs = np.log(np.maximum(core.statistics.totals, 0) + 0.5)
    start: Floats = logs[support.free] - logs[support.item, support.lowest[support.item]]
    return start if allowed is None else allowed @ (start @ allowed)


def _split_directions(information: Floats, allowed: Floats | None, least: float) -> tuple[Floats, Floats]:
    """The allowed directions in which the likelihood curves by more than `least`, and those in which it is flat."""
    values, vectors = np.linalg.eigh(information if allowed is None else allowed.T @ information @ allowed)
    if allowed is not None:
        vectors = allowed @ vectors
    return vectors[:, values > least], vectors[:, values <= least]


def _line_search(
    core: Informative, parameters: Floats, moments: Moments, step: Floats, noise: float
) -> tuple[Floats, Moments] | None:
    """Halve the step until the likelihood does not fall. Returns the new parameters and their moments, if any."""
    support = core.support
    totals = core.statistics.totals[support.free]
    step = step * min(1.0, _LONGEST_STEP / np.abs(step / (support.score - support.lowest[support.item])).max())
    for _ in range(12):
        trial = sum_moments(support, parameters + step, core.statistics.cells)
        if totals @ step - (trial.log_gamma - moments.log_gamma) > -noise:
            return parameters + step, trial
        step = step / 2
    return None
