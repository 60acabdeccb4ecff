"""Items that are no questions: a copy of another, or a score that was computed from others."""

from collections.abc import Iterator

import numpy as np

from rasch.common.arrays import Flags, Ints, ratio
from rasch.common.doubts.evidence import ItemEvidence, Singles
from rasch.common.doubts.order import LEVEL

_CLOSEST = 0.9
"""No two real questions are taken to correlate more than this."""
_COARSEST = 0.5
"""Even cut into two halves, a normal sum keeps 2 / pi of its variance. An item that shares less is not examined."""


def derived_items(evidence: ItemEvidence, signs: Singles) -> dict[int, Ints]:
    """The items whose every answer follows from the sum of some others, each with those. Of two copies, the later."""
    products = evidence.products * np.outer(signs, signs)
    suspects: dict[int, list[Ints]] = {}
    for parts in _likely_parts(products, evidence.tops >= 2):
        with_parts = parts.astype(np.float32) @ products
        shared = ratio(with_parts.diagonal() ** 2, (with_parts * parts).sum(axis=1) * products.diagonal(), 0)
        for item in np.flatnonzero(shared > _COARSEST).tolist():
            suspects.setdefault(item, []).append(np.flatnonzero(parts[item]))
    found: dict[int, Ints] = {}
    for item in sorted(suspects, reverse=True):
        for others in suspects[item]:
            if found.keys().isdisjoint(others.tolist()) and _follows(evidence, item, others, signs):
                found[item] = others
                break
    return dict(sorted(found.items()))


def _likely_parts(products: Singles, is_ordinal: Flags) -> Iterator[Flags]:
    """As items by parts: the closest item, all the others, and those that a regression picks.

    The last is for ordinal items. "Any of these?" follows from the few questions after it, and is a question itself.
    """
    itself, spread = np.eye(len(products), dtype=bool), np.sqrt(np.maximum(products.diagonal(), 1e-6))
    correlations = np.where(itself, 0, products / np.outer(spread, spread))
    yield itself[correlations.argmax(axis=1)] & ~itself
    yield ~itself
    if is_ordinal.any():
        # Each row of the inverse is a multiple of that item's slopes on the others. Copies would leave none.
        slopes = np.where(itself, 0, -np.linalg.inv(correlations + 1.01 * itself) / spread)
        yield (slopes > slopes.max(axis=1, keepdims=True) / 2) & is_ordinal[:, None]


def _follows(evidence: ItemEvidence, item: int, parts: Ints, signs: Singles) -> bool:
    """Whether each answer has a range of the parts' sum to itself, in more persons than chance allows."""
    rows = evidence.given[item] & evidence.given[parts].all(axis=0)
    answers, persons = evidence.scores[item, rows], evidence.persons[rows]
    sums = (signs[item] * signs[parts] @ evidence.scores[parts])[rows]
    highest = -np.inf
    for score in range(evidence.tops[item] + 1):
        with_score = sums[answers == score]
        if with_score.min(initial=np.inf) <= highest:
            return False
        highest = with_score.max(initial=highest)
    # Real questions would disagree this many times, so they all agree with the chance exp(-expected).
    squares = persons @ (answers - answers @ persons / max(persons.sum(), 1)) ** 2
    return bool(2 * (1 - _CLOSEST) * squares > np.log(len(signs) / LEVEL))
