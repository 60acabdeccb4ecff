"""Recognising a code for no answer: by its label, or by how it stands apart from a column's other numbers."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.spelling import folded

_NUMBERED = r"[(\[]?(-?\d+[.:)]? )?"
_NO_ANSWER = re.compile(
    _NUMBERED + r"((i )?(don.?t|do not|can.?t|cannot) (know|choose|say)|refus(ed|al)\b|prefer not to|declined? to"
    r"|no (answer|response)\b|not (applicable|asked|answered|stated|reached|administered)"
    r"|(dk|na|n/a|iap|nap|inapplicable|missing|skipped|omit(ted)?|refus|nsp|ns/nc)[)\]]?$|dk/"
    r"|(ich )?weiss (es )?nicht|keine (angabe|antwort)|verweigert|(je )?ne sai[st] pas|sans réponse"
    r"|no (sabe|sé|contesta|responde)\b|não (sabe|sei|respondeu)\b|non (so|sa|risponde)$|weet (ik |het )?niet"
    r"|ve[td] (ej|ikke|inte)$|nie wiem|не знаю|затрудняюсь)"
)
_UNDECIDED = re.compile(
    _NUMBERED + r"(not sure|unsure|undecided|no opinion|does(n.?t| not) apply|sans opinion|keine meinung)[)\]]?$"
)
_GRADED = re.compile(r"\b(sure|appl(y|ies))\b")

_HIGH_CODES = [7, 8, 9, 77, 88, 777, 888, 7777, 8888, *(10**n - k for n in range(2, 10) for k in (1, 2, 3, 4))]
_LOW_CODES = [*range(-6, 0), -66, *(-code for code in _HIGH_CODES)]
_NINES = [10**n - k for n in range(2, 10) for k in (1, 2)]
_UNLIKELY = 1e-4
_SPIKE = 4
"""A count this many times its neighbours' does not belong to their distribution."""


def means_no_answer(label: object) -> bool:
    """Whether a label is a usual one for a question that went unanswered."""
    return bool(_NO_ANSWER.match(folded(label)))


def no_answer_codes(labels: Mapping[Any, str]) -> list[Any]:
    """The codes, given in the order of their scale, whose labels mean no answer.

    "Not sure" is one at an end of the scale. It is an answer in the middle, or where another answer is "Very sure".
    """
    found = [code for code, label in labels.items() if means_no_answer(label)]
    others = [code for code in labels if code not in found]
    answers = [k for k, code in enumerate(others) if not _UNDECIDED.match(folded(labels[code]))]
    if answers and not any(_GRADED.search(folded(labels[others[k]])) for k in answers):
        found += others[: answers[0]] + others[answers[-1] + 1 :]
    return found


def stray_codes(values: Floats, counts: Ints) -> Flags:
    """Which of a column's distinct values, in ascending order, are usual codes for no answer and look like it too.

    The number alone proves nothing: 9 may end a count's tail, and -1 may be a point of a scale from -3 to 3.
    """
    stray = np.zeros(len(values), dtype=bool)
    n_low = _negative_codes(values, counts) or _beyond_a_gap(-values[::-1], counts[::-1], _HIGH_CODES[1:])
    stray[:n_low] = True
    n_high = _beyond_a_gap(values[n_low:], counts[n_low:], _HIGH_CODES)
    stray[len(values) - n_high :] = True
    nines = np.isin(values, _NINES)
    for position in np.flatnonzero(nines & ~stray):
        below, above = counts[:position][~nines[:position]], counts[position:][~nines[position:]]
        neighbours = np.r_[below[-8:], above[:8]]
        stray[position] = len(neighbours) >= 8 and counts[position] >= _SPIKE * neighbours.max() + 4
    return stray


def _negative_codes(values: Floats, counts: Ints) -> int:
    """The number of negative values, if they are codes in a column that is otherwise never negative."""
    n_negative = int(np.searchsorted(values, 0))
    if not n_negative or len(values) - n_negative < 2 or not np.isin(values[:n_negative], _LOW_CODES).all():
        return 0
    lowest, highest = values[0], values[-1]
    if values.tolist() == [-1, 0, 1] and counts[1:].min() >= 4 * _SPIKE * counts[0] + 20:
        return 1  # yes and no, with a few who did not say
    if lowest == -highest or (n_negative == -lowest >= 3 and highest <= 1 - lowest):
        return 0  # a scale with two poles
    gap = values[n_negative] - values[n_negative - 1]
    fewer, more = sorted(counts[n_negative - 1 : n_negative + 1])
    if gap == 1:  # the values run on through 0, as a centred variable's do, so codes show only as a break in the counts
        return n_negative if highest >= -5 * lowest and more >= 2 * _SPIKE * fewer + 20 else 0
    is_chance = gap < 8 and more < 10 and (values == np.floor(values)).all()  # few rows leave small gaps anywhere
    return 0 if is_chance else n_negative


def _beyond_a_gap(values: Floats, counts: Ints, codes: list[int]) -> int:
    """The number of codes at the top of the values that a gap separates from the rest."""
    for start in range(max(len(values) - 8, 2), len(values)):
        all_codes = set(values[start:].tolist()).issubset(codes)
        if all_codes and _is_gap(values[: start + 1], counts[start - 1], counts[start:].sum()):
            return len(values) - start
    return 0


def _is_gap(values: Floats, n_before: int, n_beyond: int) -> bool:
    """Whether the last value lies further from the others than their tail would reach."""
    code, rest = values[-1], values[:-1]
    gap, spread = code - rest[-1], rest[-1] - rest[0]
    if code > 10 and gap > spread and n_beyond > 1:
        return True
    step = np.median(np.diff(rest[-10:]))
    if step != 1 and (gap < 4 * step or gap < spread / 10):
        return False
    if gap < (3 if code == 7 else 2):  # nobody may do a thing on just six days of the week
        return False
    # A tail thins out. It does not stop dead, and does not pile up on one value after skipping many.
    stops_dead = n_before >= 10 and n_before * gap >= 80
    piles_up = n_beyond > 1 and n_beyond * np.log(gap / step) > -np.log(_UNLIKELY)
    return bool(stops_dead or piles_up)
