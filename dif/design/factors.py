"""Factors for sets of items: the option `factors`, and its coefficients."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from dif.design.coefficients import Coefficient, Loading
from dif.engine.cells import Role
from rasch.common.answers import Answers
from rasch.common.arrays import Ints
from rasch.common.bounds import require_within
from rasch.common.columns import as_names
from rasch.common.errors import DataError, listing, require_items

Factors = Mapping[str, Sequence[str]]
_MOST_ANSWERS_IN_SET = 250
"""The work of a step, and its memory, go with the square of a set's possible answers."""


def checked_factors(factors: object, items: Sequence[str]) -> dict[str, tuple[str, ...]]:
    if factors is None:
        return {}
    if not isinstance(factors, Mapping):
        raise DataError('factors gives each further trait its items, as in {"story": ["q3", "q4", "q5"]}.')
    checked = {str(name): tuple(dict.fromkeys(as_names(members))) for name, members in factors.items()}
    for name, members in checked.items():
        require_items(f"The factor {name!r}", members, items)
        if len(members) < 2:
            raise DataError(f"A factor is what two or more items share, but {name!r} has {len(members)}. Leave it out.")
        if len(members) == len(items):
            raise DataError(f"The factor {name!r} has every item, so it is the main trait itself. Leave it out.")
    counts = Counter(item for members in checked.values() for item in members)
    if twice := [repr(item) for item, count in counts.items() if count > 1]:
        raise DataError(f"An item can be in only one factor, but two or more name {listing(twice)}.")
    return checked


def factor_numbers(factors: Factors, items: Sequence[str]) -> Ints:
    """By item: the position of its factor, or -1."""
    numbers = {item: number for number, members in enumerate(factors.values()) for item in members}
    return np.array([numbers.get(item, -1) for item in items], dtype=np.intp)


def require_small_sets(factor_of: Ints, top_scores: Ints) -> None:
    if factor_of.max() >= 0:
        largest = int(np.bincount(factor_of[factor_of >= 0], top_scores[factor_of >= 0] + 1).max())
        require_within(largest, _MOST_ANSWERS_IN_SET, "possible answers to the items of one factor", "Divide it.")


def require_asked_together(factors: Factors, answers: Answers) -> None:
    """A factor shows only in how one person's answers agree."""
    for name, members in factors.items():
        answered = answers.scores[:, list(map(answers.items.index, members))] >= 0
        if alone := list(map(repr, compress(members, ~answered[answered.sum(axis=1) > 1].any(axis=0)))):
            raise DataError(
                f"Nobody answered {listing(alone)} together with another item of the factor {name!r}, so nothing shows "
                "what they share. Take them out of it."
            )


def factor_coefficients(factors: Factors, items: Sequence[str], slopes: str, slot: int) -> Iterator[Coefficient]:
    """Named like "q3[factor]". Where a set has one slope for all its items, that goes by the first of them.

    The answers to a pair show only the product of its two slopes, so those are equal too.
    """
    for members in factors.values():
        positions = sorted(map(items.index, members))
        for tied in [positions] if slopes == "equal" or len(positions) == 2 else zip(positions):
            loadings = tuple(Loading(Role.OWN, position, slot) for position in tied)
            yield Coefficient(f"{items[tied[0]]}[factor]", "factor", items[tied[0]], "", (), loadings)
