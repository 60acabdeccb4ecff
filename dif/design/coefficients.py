"""The coefficients of a model: their names, the predictors that they enter, and the constraints among them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dif.engine.cells import Role
from dif.formula import Term
from rasch.common.answers import Answers
from rasch.common.arrays import Ints
from rasch.common.columns import as_names, is_list
from rasch.common.errors import DataError, require_option, suggestion

LISTED_KINDS = ("item", "trait", "dif", "slope_dif", "style")
"""Those in a fit's `coefficients`. They come first; the kinds "slope", "spread" and "shape" follow."""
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
    term = ":".join(map(str, factors))
    return Coefficient(f"{owner}:{term}" if term else owner, kind, item, term, factors, loadings)


def _steps(item: str, positions: Sequence[int], codes: Sequence[int]) -> Iterator[tuple[str, tuple[Loading, ...]]]:
    """Each step's name and loadings. A score's predictor is the sum of the steps up to it."""
    for step in range(1, len(codes)):
        name = item if len(codes) == 2 else f"{item}[{codes[step - 1]}|{codes[step]}]"
        scores = range(step, len(codes))
        yield name, tuple(Loading(Role.STEP, position, score) for position in positions for score in scores)


def shift(position: int, codes: Sequence[int]) -> tuple[Loading, ...]:
    """The loadings that move all of an item's steps alike."""
    return tuple(Loading(Role.STEP, position, score, score) for score in range(1, len(codes)))


def item_coefficients(answers: Answers, model: str) -> Iterator[Coefficient]:
    for position, (item, codes) in enumerate(zip(answers.items, answers.codes, strict=True)):
        parts = [(item, shift(position, codes))] if model == "rating_scale" else _steps(item, [position], codes)
        yield from (Coefficient(name, "item", item, "", (), loadings) for name, loadings in parts)
    if model == "rating_scale":  # an item's coefficient is its first step, and the later steps are offsets from that
        sizes = [len(codes) for codes in answers.codes]
        scales = [size for size in dict.fromkeys(sizes) if size > 2]
        for size in scales:  # a reversed item shares the steps, which are named by the ascending codes
            positions = [position for position, n_codes in enumerate(sizes) if n_codes == size]
            codes = min(answers.codes[position] for position in positions)
            label = "step" if len(scales) == 1 else f"step of {codes[0]} to {codes[-1]}"
            for name, loadings in list(_steps(label, positions, codes))[1:]:
                yield Coefficient(name, "item", "", "", (), loadings)


def trait_coefficients(columns: Iterable[Term]) -> Iterator[Coefficient]:
    return (with_term("trait", "trait", "", column, (Loading(Role.MEAN),)) for column in columns)


def dif_coefficients(answers: Answers, columns: Mapping[str, list[Term]], dif_steps: str) -> Iterator[Coefficient]:
    for position, (item, codes) in enumerate(zip(answers.items, answers.codes, strict=True)):
        parts = _steps(item, [position], codes) if dif_steps == "separate" else [(item, shift(position, codes))]
        for owner, loadings in parts:
            yield from (with_term(owner, "dif", item, column, loadings) for column in columns.get(item, ()))


def style_coefficients(answers: Answers, opposed: Sequence[str], columns: Sequence[Term]) -> Iterator[Coefficient]:
    """Agreeing moves every step by an item's wording. The extreme style adds an answer's distance from the middle."""
    tops = [len(codes) - 1 for codes in answers.codes]
    cells = [(position, score, top) for position, top in enumerate(tops) for score in range(1, top + 1)]
    wording = [-1 if item in opposed else 1 for item in answers.items]
    styles = {
        "agreeing": [Loading(Role.STEP, k, score, wording[k] * score) for k, score, _ in cells if np.ptp(wording)],
        # |score - top / 2|, less its value at score 0
        "extreme": [Loading(Role.STEP, k, score, -min(score, top - score)) for k, score, top in cells if score < top],
    }
    if columns and not any(styles.values()):
        raise DataError(NO_STYLES)
    for style, loadings in styles.items():
        yield from (with_term(style, "style", "", column, tuple(loadings)) for column in columns if loadings)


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
