"""The order of the usual English answers."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from rasch.common.spelling import folded

_POLES = {
    -1: r"disagree|dissatisfied|unsatisfied|unlikely|unimportant|oppose|disapprove|untrue",
    1: r"agree|satisfied|likely|important|support|favou?r|approve",
}
_STRENGTHS = {
    1: r"slightly|a little|mildly",
    2: r"somewhat|tend to|fairly|moderately|rather",
    4: r"strongly|very",
    5: r"completely|totally|extremely|very strongly",
}
_AGREEMENT = {0: r"neutral|undecided|neither\b.*"}
_AGREEMENT |= {3 * sign: pole for sign, pole in _POLES.items()}
_AGREEMENT |= {
    strength * sign: f"({adverb}) ({pole})|({pole}) ({adverb})"
    for sign, pole in _POLES.items()
    for strength, adverb in _STRENGTHS.items()
}
_LADDERS = [
    [_AGREEMENT[rank] for rank in sorted(_AGREEMENT)],
    ["never", "almost never", "rarely|seldom", "occasionally|sometimes", "often|frequently",
     "usually|very often|most of the time", "almost always", "always"],
    ["not at all", "a little|slightly", "somewhat|moderately", "quite a bit", "a lot|very much", "extremely"],
    ["very poor", "poor", "fair", "good", "very good", "excellent"],
    ["no", "maybe|perhaps", "yes"],
]  # fmt: skip
"""Words that questionnaires put in either order share a rung, and so decide nothing."""


def by_meaning(answers: Sequence[Any], labels: Mapping[Any, str]) -> list[Any]:
    """Words, or labelled codes, from the lowest answer. Empty unless the words leave no doubt."""
    words = [labels.get(answer, answer) for answer in answers]
    could_fit = len(words) <= len(_AGREEMENT) and all(isinstance(word, str) for word in words)  # the longest ladder
    rungs = _rungs(tuple(words)) if could_fit else ()
    return [answers[rungs.index(rung)] for rung in sorted(rungs)]


@lru_cache(maxsize=100)  # a scale's items mostly share their words
def _rungs(words: tuple[str, ...]) -> tuple[int, ...]:
    bare = [re.sub(r"^\(?\d+ ?[-.:)=]? ", "", folded(word)) for word in words]  # "2. Agree"
    for ladder in _LADDERS:
        rungs = [next((k for k, rung in enumerate(ladder) if re.fullmatch(rung, word)), -1) for word in bare]
        if len(set(rungs) - {-1}) == len(words):
            return tuple(rungs)
    return ()
