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
_ENOUGH_ROWS = 2_000  # in which no real question repeats another answer every time


def derived_items(evidence: ItemEvidence, signs: Singles) -> dict[int, Ints]:
    """The items whose every answer follows from some others, each with those. Of two copies, the later."""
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
    if not found and (ranked := _ranked_among_others(evidence, signs)) is not None:
        found[ranked] = np.delete(np.arange(len(signs)), ranked)
    return dict(sorted(found.items()))


def _ranked_among_others(evidence: ItemEvidence, signs: Singles) -> int | None:
    """An ordinal item that is always the highest, the lowest or the median of the others, which no sum determines."""
    if len(signs) < 4 or evidence.tops.min() < 2 or np.ptp(evidence.tops) or signs.min() < 0:
        return None
    rows = np.flatnonzero(evidence.given.all(axis=0))[:_ENOUGH_ROWS]
    scores, ordered = evidence.scores[:, rows], np.sort(evidence.scores[:, rows], axis=0)
    # Such an item ties with the answer that it repeats. An even number's median lies between two, and may be rounded.
    middle = (len(signs) - 1) // 2
    for low, high in ((-2, -1), (0, 1), (middle, len(signs) - 1 - middle)):
        for item in np.flatnonzero(((scores == ordered[low]) & (scores == ordered[high])).all(axis=1)).tolist():
            if _beyond_chance(scores[item], evidence.persons[rows], len(signs)):
                return item
    return None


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
    return _beyond_chance(answers, persons, len(signs))


def _beyond_chance(answers: Ints, persons: Singles, n_items: int) -> bool:
    """Real questions would disagree some number of times, so they all agree with the chance exp(-that number)."""
    squares = persons @ (answers - answers @ persons / max(persons.sum(), 1)) ** 2
    return bool(2 * (1 - _CLOSEST) * squares > np.log(n_items / LEVEL))
