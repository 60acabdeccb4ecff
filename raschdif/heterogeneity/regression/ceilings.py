"""Whether the end of a rating scale can explain why two groups' effects differ."""

import math
from typing import NamedTuple

import numpy as np

from rasch.common.arrays import Flags, Floats
from rasch.common.notes import Note, quoted
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.regression.comparisons import effect

_LEAST_AT_END = 0.15
"""The share of a group's arm at an end of the scale, from which that end counts as a ceiling or a floor."""
_HALF, _NEARLY_ALL = 0.5, 0.8
"""An end explains a gap if it accounts for nearly all of it, or for half while the rest could be chance."""
_WIDEST_SHIFT = 8.0


class Ceiling(NamedTuple):
    """An end of the scale that can explain a gap between two groups' effects."""

    end: str
    at_end: float
    """The share of the less affected group that is at that end, in the arm where it is larger."""
    expected_gap: float
    observed_gap: float

    def note(self, moderator: str) -> str:
        return Note(
            f"The {self.end} of the outcome's scale can explain the moderator ",
            quoted(moderator),
            f": {self.at_end:.0%} of the less affected group's answers in one arm are at that end. A treatment that "
            f"moved everyone's underlying attitude equally would leave a gap of {self.expected_gap:.2g} between the "
            f"more and the less affected groups, and {self.observed_gap:.2g} is seen.",
        )


def find_ceiling(trial: Trial, one: Flags, other: Flags) -> Ceiling | None:
    """Compare the gap between two groups' effects with the gap that one shift on a probit scale would leave.

    The answers are taken for a normal attitude that the scale cuts into categories. Shifting that attitude moves a
    group's mean less, the more of the group is at the end already.
    """
    from scipy.optimize import brentq
    from scipy.special import ndtr, ndtri

    if trial.screen:  # a trait has no ends
        return None
    y, assignment = trial.y, trial.assignment
    values, category = np.unique(y, return_inverse=True)
    cells = [group & arm for group in (one, other) for arm in (~assignment.treated, assignment.treated)]
    if not all(cell.any() for cell in cells):
        return None
    counts = np.array([np.bincount(category[c], assignment.balancing_weight[c], len(values)) for c in cells])
    shares = (counts / counts.sum(axis=1, keepdims=True)).reshape(2, 2, -1)  # groups by arms by categories
    if shares[..., [0, -1]].max() < _LEAST_AT_END:
        return None
    steps = np.diff(values) / np.ptp(values)
    above = np.clip(1 - shares.cumsum(axis=2)[..., :-1], 1e-4, 1 - 1e-4)
    observed = (above[:, 1] - above[:, 0]) @ steps

    def expected(shift: float) -> Floats:
        """Each group's effect: the mean of moving its controls forward and of moving its treated back."""
        forward = ndtr(ndtri(above[:, 0]) + shift) - above[:, 0]
        backward = above[:, 1] - ndtr(ndtri(above[:, 1]) - shift)
        effects: Floats = (forward + backward) / 2 @ steps
        return effects

    effects = expected(brentq(lambda shift: np.sum(expected(shift) - observed), -_WIDEST_SHIFT, _WIDEST_SHIFT))
    expected_gap, observed_gap = (float((pair[0] - pair[1]) * np.ptp(values)) for pair in (effects, observed))
    explained = expected_gap / observed_gap if observed_gap else 0.0
    se = math.hypot(*(effect(y, assignment, np.flatnonzero(group)).se for group in (one, other)))
    rest_is_chance = abs(observed_gap - expected_gap) < 2 * se
    if explained < (_HALF if rest_is_chance else _NEARLY_ALL):
        return None
    squeezed = shares[np.argmin(np.abs(effects))]
    low, high = float(squeezed[:, 0].max()), float(squeezed[:, -1].max())
    if max(low, high) < _LEAST_AT_END:
        return None
    return Ceiling("ceiling" if high > low else "floor", max(low, high), abs(expected_gap), abs(observed_gap))
