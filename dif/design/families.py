"""Which family of items a model has: the options `model` and `guessing`."""

from collections.abc import Mapping, Sequence
from itertools import compress
from numbers import Real

import numpy as np

from rasch.common.answers import MODELS as RASCH_MODELS
from rasch.common.arrays import Ints
from rasch.common.errors import DataError, listing, require_items
from rasch.common.families.family import Family
from rasch.common.families.graded import GRADED
from rasch.common.families.guessing import Guessing
from rasch.common.families.partial_credit import PARTIAL_CREDIT

MODELS = (*RASCH_MODELS, "graded")
USUAL_CHANCE = 0.2
"""Where the prior on estimated guessing is centred: one in five options, or a little under one in four, since wrong
options are written to attract."""

Chances = float | str | Mapping[str, float] | None


def answers_model(model: str) -> str:
    """The model under which `read_answers` reads this one's answers."""
    return "partial_credit" if model == "graded" else model


def checked_guessing(guessing: object, model: str, items: Sequence[str]) -> Chances:
    """The option in plain numbers, and None if nobody guesses."""
    checked: Chances
    if isinstance(guessing, Mapping):
        require_items("guessing", guessing, items)
        chances = {item: _chance(value, f"The guessing of {item!r}") for item, value in guessing.items()}
        checked = {item: chance for item, chance in chances.items() if chance}
    elif guessing is None or (isinstance(guessing, str) and guessing == "auto"):
        checked = guessing
    else:
        checked = _chance(guessing, "guessing", ' It can also be a chance by item, or "auto".')
    if checked and model not in ("rasch", "partial_credit"):
        raise DataError(
            f"model={model!r} has no guessing. Leave out `guessing`, or choose model='partial_credit', under which the "
            "binary items can have it."
        )
    return checked or None


def _chance(value: object, what: str, more: str = "") -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise DataError(f"{what} is a chance from 0 to below 1, such as 0.25 for four options, not {value!r}.{more}")
    return float(value)


def family_of(model: str, guessing: Chances, items: Sequence[str], top_scores: Ints) -> Family:
    """One chance for all, whether given or estimated, applies to the binary items."""
    if guessing is None:
        return GRADED if model == "graded" else PARTIAL_CREDIT
    binary = top_scores == 1
    if isinstance(guessing, Mapping):
        chances = np.array([guessing.get(item, 0.0) for item in items])
    else:
        chances = np.where(binary | ~binary.any(), USUAL_CHANCE if guessing == "auto" else guessing, 0.0)
    if ordinal := list(map(repr, compress(items, (chances > 0) & ~binary))):
        raise DataError(
            f"Only an item that is right or wrong can be guessed, but there are more than two scores in "
            f"{listing(ordinal)}. Score the answers as 0 and 1, or give `guessing` only for binary items."
        )
    return Guessing(chances, is_estimated=guessing == "auto")
