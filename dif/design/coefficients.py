"""The coefficients of a model: their names, the predictors that they enter, and the constraints among them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dif.engine.cells import Role
from dif.formula import Term, term_name
from rasch.common.answers import Answers
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.columns import as_names, is_list
from rasch.common.errors import DataError, require_option, suggestion

LISTED_KINDS = ("item", "trait", "dif", "slope_dif", "style")
"""Those in a fit's `coefficients`. They come first; "slope", "guessing", "factor", "spread" and "shape" follow."""
NO_STYLES = (
    "These items can show no style of answering: that takes more than two answers, or some items that are worded the "
    "other way. Name those in `opposed`, or leave out `styles`."
)
_BETWEEN_FACTORS = re.compile(r":(?![^\[]*\])")


class Loading(NamedTuple):
    """A slot that a coefficient enters, as in `dif.engine.cells.Entries`, and its multiple there."""

    role: Role
    item: int = 0
    number: int = 0
    multiple: float = 1.0


class Coefficient(NamedTuple):
    name: str
    kind: str
    item: str
    term: str
    factors: Term
    loadings: tuple[Loading, ...]
    group: int | None = None
    """The variance group whose indicator it multiplies, in place of any factors."""


def with_term(owner: str, kind: str, item: str, factors: Term, loadings: tuple[Loading, ...]) -> Coefficient:
    term = term_name(factors)
    return Coefficient(f"{owner}:{term}" if term else owner, kind, item, term, factors, loadings)


class Step(NamedTuple):
    """From one score to a higher one, which is the next unless nobody gave those between."""

    low: int
    high: int
    reached: range
    """The scores whose easiness is this step's."""


def item_steps(answers: Answers, given: Flags | None = None) -> list[list[Step]]:
    """Each item's steps. With (score, item) flags of the answers `given`, those that no answer parts are one.

    In a family whose steps must be in order, that is where the likelihood is highest: they meet, and cannot cross.
    """
    steps = []
    for position, codes in enumerate(answers.codes):
        used = (
            range(len(codes)) if given is None or not given[:, position].any() else np.flatnonzero(given[:, position])
        )
        lowest, highest = int(used[0]), int(used[-1])
        below = [Step(lowest - 1, lowest, range(1, lowest + 1))]
        between = [Step(low, high, range(low + 1, high + 1)) for low, high in pairwise(map(int, used))]
        above = [Step(highest, highest + 1, range(highest + 1, len(codes)))]
        steps.append([step for step in below + between + above if step.reached])
    return steps


def _by_step(
    item: str, positions: Sequence[int], codes: Sequence[int], steps: Sequence[Step]
) -> Iterator[tuple[str, tuple[Loading, ...]]]:
    """Each step's name and loadings. A score's predictor is the sum of the steps up to it."""
    for step in steps:
        name = item if len(codes) == 2 else f"{item}[{codes[step.low]}|{codes[step.high]}]"
        scores = [score for first in step.reached for score in range(first, len(codes))]
        yield name, tuple(Loading(Role.STEP, position, score) for position in positions for score in scores)


def shift(position: int, codes: Sequence[int]) -> tuple[Loading, ...]:
    """The loadings that move all of an item's steps alike."""
    return tuple(Loading(Role.STEP, position, score, score) for score in range(1, len(codes)))


def item_coefficients(answers: Answers, model: str, steps: Sequence[Sequence[Step]]) -> Iterator[Coefficient]:
    for position, (item, codes) in enumerate(zip(answers.items, answers.codes, strict=True)):
        parts = (
            [(item, shift(position, codes))]
            if model == "rating_scale"
            else _by_step(item, [position], codes, steps[position])
        )
        yield from (Coefficient(name, "item", item, "", (), loadings) for name, loadings in parts)
    if model == "rating_scale":  # an item's coefficient is its first step, and the later steps are offsets from that
        sizes = [len(codes) for codes in answers.codes]
        scales = [size for size in dict.fromkeys(sizes) if size > 2]
        for size in scales:  # a reversed item shares the steps, which are named by the ascending codes
            positions = [position for position, n_codes in enumerate(sizes) if n_codes == size]
            codes = min(answers.codes[position] for position in positions)
            label = "step" if len(scales) == 1 else f"step of {codes[0]} to {codes[-1]}"
            for name, loadings in _by_step(label, positions, codes, steps[positions[0]][1:]):
                yield Coefficient(name, "item", "", "", (), loadings)


def trait_coefficients(columns: Iterable[Term]) -> Iterator[Coefficient]:
    return (with_term("trait", "trait", "", column, (Loading(Role.MEAN),)) for column in columns)


def dif_coefficients(
    answers: Answers, columns: Mapping[str, list[Term]], steps: Sequence[Sequence[Step]] | None
) -> Iterator[Coefficient]:
    """With `steps`, each of them has its own DIF."""
    for position, (item, codes) in enumerate(zip(answers.items, answers.codes, strict=True)):
        parts = _by_step(item, [position], codes, steps[position]) if steps else [(item, shift(position, codes))]
        for owner, loadings in parts:
            yield from (with_term(owner, "dif", item, column, loadings) for column in columns.get(item, ()))


def style_coefficients(
    answers: Answers, opposed: Sequence[str], columns: Sequence[Term], steps: Sequence[Sequence[Step]], in_order: bool
) -> Iterator[Coefficient]:
    """Agreeing moves every step by an item's wording. The extreme style makes low steps harder and high ones easier."""
    wording = [-1 if item in opposed else 1 for item in answers.items]
    agreeing = (
        entry._replace(multiple=sign * entry.multiple)
        for k, sign in enumerate(wording)
        for entry in shift(k, answers.codes[k])
    )
    styles = {
        "agreeing": list(agreeing) if np.ptp(wording) else [],
        "extreme": [loading for k, of_item in enumerate(steps) for loading in _to_the_ends(k, of_item, in_order)],
    }
    if columns and not any(styles.values()):
        raise DataError(NO_STYLES)
    for style, loadings in styles.items():
        yield from (with_term(style, "style", "", column, tuple(loadings)) for column in columns if loadings)


def _to_the_ends(position: int, steps: Sequence[Step], in_order: bool) -> list[Loading]:
    """Under partial credit, each answer's log odds gain its distance from the middle.

    Where steps are thresholds `in_order`, that would narrow only the middle answer. So all draw together evenly.
    """
    ranks = 2 * np.arange(len(steps)) - (len(steps) - 1)
    moves = ranks / max(len(steps) - 1, 1) if in_order else np.sign(ranks)
    totals = np.repeat(moves, [len(step.reached) for step in steps]).cumsum().round(12).tolist()
    return [Loading(Role.STEP, position, score, total) for score, total in enumerate(totals, start=1) if total]


def guessing_coefficients(items: Sequence[str], chances: Floats) -> Iterator[Coefficient]:
    """Each is what the logit of an item's chance adds to that of the prior's centre."""
    for position in np.flatnonzero(chances).tolist():
        yield with_term(f"{items[position]}[guessing]", "guessing", items[position], (), (Loading(Role.OWN, position),))


def slope_coefficients(items: Sequence[str], columns: Mapping[str, list[Term]], kind: str) -> Iterator[Coefficient]:
    """Named "q3[slope]:sex[m]", or "q3[slope]" for the column without factors."""
    for position, item in enumerate(items):
        loadings = (Loading(Role.SLOPE, position),)
        yield from (with_term(f"{item}[slope]", kind, item, column, loadings) for column in columns.get(item, ()))


def find(wanted: Iterable[str], names: Sequence[str]) -> list[int]:
    """Positions by name, whatever the order of the factors. A colon within a level's brackets separates nothing."""

    def key(name: object) -> tuple[str, ...]:
        owner, *factors = (part.strip() for part in _BETWEEN_FACTORS.split(str(name)))
        return (owner, *sorted(factors))

    positions = {key(name): position for position, name in enumerate(names)}
    found = []
    for name in wanted:
        if key(name) not in positions:
            raise DataError(f"The model has no coefficient {name!r}. {suggestion(name, names)}")
        found.append(positions[key(name)])
    return found


def constrain(coefficients: Sequence[Coefficient], constraints: Mapping[str, Any]) -> Ints:
    """Number the free parameters: equal coefficients share one, and those that are zero get -1."""
    for key in constraints:
        require_option("A key of constraints", key, ("zero", "equal"))
    names = [coefficient.name for coefficient in coefficients if coefficient.kind in LISTED_KINDS]
    tied = np.arange(len(coefficients))
    equal = constraints.get("equal", ())
    if not is_list(equal) or not all(is_list(members) and len(members) > 1 for members in equal):
        raise DataError('"equal" is a list of lists of two or more names, such as [["q2:lib", "q3:lib"]].')
    for members in equal:
        positions = find(members, names)
        if len({coefficients[position].kind == "slope_dif" for position in positions}) > 1:
            raise DataError(f"{list(members)} cannot be equal: a slope and an easiness have different units.")
        tied[np.isin(tied, tied[positions])] = tied[positions].min()
    if zero := as_names(constraints.get("zero")):
        tied[np.isin(tied, tied[find(zero, names)])] = -1
    parameter: Ints = np.unique(tied, return_inverse=True)[1] - int(tied.min() < 0)
    return parameter
