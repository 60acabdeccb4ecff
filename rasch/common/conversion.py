"""The units in which scores are reported: the sum of the answers, T-scores, and a scale from 0 to 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rasch.common.answers import Scores
from rasch.common.arrays import Floats, Ints
from rasch.common.columns import is_list
from rasch.common.errors import DataError

_LEAST_SD = 0.05  # logits; a trait with less spread gives no unit for T-scores


@dataclass(frozen=True, eq=False)
class SumRule:
    """How answers are added up. Each counts for its item's `first`, plus `step` times its score from 0."""

    name: str
    first: Ints
    step: int

    @classmethod
    def of(cls, codes: Sequence[Sequence[int]]) -> "SumRule":
        """The sum as coded wherever it determines the raw score. Where it does not, the name says what is added."""
        steps = {int(step) for item in codes for step in np.diff(item)}
        if len(steps) == 1:
            return cls("score", np.array([item[0] for item in codes]), steps.pop())
        evenly_spaced = all(len(set(np.diff(item))) == 1 for item in codes)
        if evenly_spaced and len({abs(step) for step in steps}) == 1:
            return cls("score_after_reversal", np.array([min(item) for item in codes]), max(steps))
        return cls("steps_from_lowest", np.zeros(len(codes), dtype=np.int64), 1)

    def sums(self, scores: Scores) -> tuple[Ints, Ints]:
        """Each row's sum over the items that it answered, and the number of those."""
        total, n_answers = np.zeros((2, len(scores)), dtype=np.int32)
        for first, column in zip(self.first, scores.T, strict=True):
            answered = column >= 0
            total += (column * np.int32(self.step) + np.int32(first)) * answered
            n_answers += answered
        return total.astype(np.int64), n_answers.astype(np.int64)


class Norm(NamedTuple):
    """The trait's mean and standard deviation in the population to which T-scores refer."""

    mean: float
    sd: float

    @classmethod
    def read(cls, given: Any) -> "Norm":
        pair = list(given) if is_list(given) else []
        are_numbers = len(pair) == 2 and all(isinstance(value, Real) and math.isfinite(value) for value in pair)
        if not are_numbers or pair[1] <= 0:
            raise DataError(f"norm is the trait's mean and standard deviation, such as (0.0, 1.5), not {given!r}.")
        return cls(float(pair[0]), float(pair[1]))


NO_NORM = Norm(0.0, _LEAST_SD / 10)
"""One under which there are no T-scores."""


def in_reporting_units(estimate: Floats, se: Floats, norm: Norm, ends: tuple[float, float]) -> dict[str, Floats]:
    """Estimates as they are, as T-scores, and from 0 to 100 between the estimates at the `ends` of the scale."""
    points = 10 / norm.sd if norm.sd >= _LEAST_SD else np.nan
    width = ends[1] - ends[0] if ends[1] > ends[0] else np.nan
    return {
        "estimate": estimate,
        "se": se,
        "t_score": 50 + points * (estimate - norm.mean),
        "t_score_se": points * se,
        "score_100": np.clip(100 * (estimate - ends[0]) / width, 0, 100).round(9),  # an end is 0, and not 1e-15
    }
