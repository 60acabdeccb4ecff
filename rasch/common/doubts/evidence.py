"""The answers from which doubts about a scale's items are judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rasch.common.arrays import Flags, Floats, Ints

_ROWS = 4_000
"""Enough to show any fault that matters, so the cost does not grow with the survey."""

Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class ItemEvidence:
    """The scores of a fixed, evenly spread part of the persons."""

    scores: NDArray[np.int8]
    """Items by rows. A missing answer is -1."""
    persons: Singles
    """How many persons each row stands for."""

    @classmethod
    def of(
        cls, scores: NDArray[np.int8], counts: Floats | None = None, weights: Floats | None = None
    ) -> "ItemEvidence":
        """From scores in rows by items. Rows with a count or a weight of zero lie outside the sample."""
        inside = [column > 0 for column in (counts, weights) if column is not None]
        offered = np.flatnonzero(np.logical_and.reduce(inside)) if inside else None
        n_offered = len(scores) if offered is None else len(offered)
        rows = np.arange(min(n_offered, _ROWS))
        if n_offered > _ROWS:  # steps of the golden ratio fall in with no pattern in the file's order
            steps = rows * 0.6180339887498949
            rows = ((rows + steps - np.floor(steps)) * (n_offered / _ROWS)).astype(np.intp)
        rows = rows if offered is None else offered[rows]
        persons = np.ones(len(rows)) if counts is None else counts[rows]
        return cls(scores.T.take(rows, axis=1), persons.astype(np.float32))

    @cached_property
    def given(self) -> Flags:
        return self.scores >= 0

    @cached_property
    def tops(self) -> NDArray[np.int8]:
        """Each item's highest score in use."""
        return np.asarray(self.scores.max(axis=1, initial=0))

    def centre(self, values: Ints | Singles, counted: Flags) -> Singles:
        """The values of the answers that are counted, less their item's mean. The others are zero."""
        centred, inside = values.astype(np.float32), counted.astype(np.float32)
        centred *= inside
        inside *= (centred @ self.persons / np.maximum(inside @ self.persons, 1))[:, None]
        centred -= inside
        return centred

    @cached_property
    def centred(self) -> Singles:
        return self.centre(self.scores, self.given)

    @cached_property
    def products(self) -> Singles:
        """The sums of squares and products of the centred scores."""
        weighted = self.centred if self.persons.max(initial=1) == 1 else self.centred * np.sqrt(self.persons)
        return weighted @ weighted.T
