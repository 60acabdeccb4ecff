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

# A column's real values follow no one distribution, so no test gives the limits below. They are judgements, and
# tests/rasch/common/doubts has the real measurements that must pass them and the codes that must not.
_SPIKE, _SPIKE_MARGIN = 4, 4
"""A count this many times its neighbours', and this many rows more, does not belong to their distribution."""
_BREAK, _BREAK_MARGIN = 8, 20
"""The same for a drop from one value to the next, which the steep side of a real distribution comes nearer to."""
_RARE_THIRD = 16
"""The same for -1 beside 0 and 1, where it may be the rare end of a three-point scale."""
_NEIGHBOURS = 8
"""The values on each side that show what counts are usual. It is also the most codes that a column is taken to have."""
_LOPSIDED = 5
"""A centred variable, however skewed, seldom reaches this many times as far above zero as below."""
_WELL_USED = 10
"""A value with this many rows is no straggler, so its neighbour would hardly be empty: the Poisson chance is e⁻¹⁰."""
_WIDE_GAP = 8
"""Whole numbers that are skipped. Between stragglers, narrower gaps are common."""
_MISSED_ROWS = 80
"""The rows that a gap would hold if the last count went on. Even a tail that halves at each step would leave some."""
_UNLIKELY = 1e-4
"""The chance at which ties are no accident. It is small because every column of a study is examined."""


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
        neighbours = np.r_[below[-_NEIGHBOURS:], above[:_NEIGHBOURS]]
        if len(neighbours) >= _NEIGHBOURS:
            stray[position] = counts[position] >= _SPIKE * neighbours.max() + _SPIKE_MARGIN
    return stray


def _negative_codes(values: Floats, counts: Ints) -> int:
    """The number of negative values, if they are codes in a column that is otherwise never negative."""
    n_negative = int(np.searchsorted(values, 0))
    if not n_negative or len(values) - n_negative < 2 or not np.isin(values[:n_negative], _LOW_CODES).all():
        return 0
    if values.tolist() == [-1, 0, 1]:  # yes and no with a few who did not say, or else a scale of three points
        return int(counts[1:].min() >= _RARE_THIRD * counts[0] + _BREAK_MARGIN)
    return n_negative if not _has_two_poles(values, n_negative) and _breaks_at(n_negative, values, counts) else 0


def _has_two_poles(values: Floats, n_negative: int) -> bool:
    """As from -2 to 2. A longer scale that has all its negative points may be uneven, as from -3 to 4."""
    depth, height = -values[0], values[-1]
    return bool(depth == height or (n_negative == depth >= 3 and height <= depth + 1))


def _breaks_at(first: int, values: Floats, counts: Ints) -> bool:
    """Whether the values from this position on, which are not negative, stand apart from those before."""
    gap = values[first] - values[first - 1]
    fewer, more = sorted(counts[first - 1 : first + 1])
    if gap == 1:  # the values run on through 0, as a centred variable's do, so codes show only as a break in the counts
        is_lopsided = values[-1] >= _LOPSIDED * -values[0]
        return bool(is_lopsided and more >= _BREAK * fewer + _BREAK_MARGIN)
    is_between_stragglers = gap < _WIDE_GAP and more < _WELL_USED and (values == np.floor(values)).all()
    return not is_between_stragglers


def _beyond_a_gap(values: Floats, counts: Ints, codes: list[int]) -> int:
    """The number of codes at the top of the values that a gap separates from the rest."""
    for start in range(max(len(values) - _NEIGHBOURS, 2), len(values)):
        all_codes = set(values[start:].tolist()).issubset(codes)
        if all_codes and _is_gap(values[: start + 1], counts[start - 1], counts[start:].sum()):
            return len(values) - start
    return 0


def _is_gap(values: Floats, n_before: int, n_beyond: int) -> bool:
    """Whether the last value lies further from the others than their tail would reach."""
    code, rest = values[-1], values[:-1]
    gap, spread = code - rest[-1], rest[-1] - rest[0]
    if code > 10 and gap > spread and n_beyond > 1:  # several rows at 77 or 99, further out than the rest is wide
        return True
    # Unless the last ten values are consecutive, they leave gaps of their own. A code's must dwarf those, and show
    # beside the whole range.
    step = np.median(np.diff(rest[-10:]))
    if step != 1 and (gap < 4 * step or gap < spread / 10):
        return False
    if gap < (3 if code == 7 else 2):  # nobody may do a thing on just six days of the week
        return False
    # A tail thins out. It does not stop dead, and its rows do not all fall on one of the gap / step values in reach.
    stops_dead = n_before >= _WELL_USED and n_before * gap >= _MISSED_ROWS
    piles_up = n_beyond > 1 and n_beyond * np.log(gap / step) > -np.log(_UNLIKELY)
    return bool(stops_dead or piles_up)
