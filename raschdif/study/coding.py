"""The keys of a study file that say what a column's codes mean, and the values that those keys pick out."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from rasch.common.arrays import Flags
from rasch.common.columns import level_name
from rasch.common.spelling import among, number
from raschdif.study.keys import OneOrMore, SectionSettings

Range = dict[str, float]
"""`{ min = 18, max = 29 }`. Both ends are included, and either may be left out."""


def _code(given: object) -> str | float | Range:
    if isinstance(given, bool):
        return "Yes" if given else "No"
    if isinstance(given, str) or (isinstance(given, int | float) and math.isfinite(given)):
        return given
    if isinstance(given, dict) and given and given.keys() <= {"min", "max"}:
        if any(isinstance(end, bool) or not isinstance(end, int | float) or math.isnan(end) for end in given.values()):
            raise ValueError("The ends of a range must be numbers.")
        if given.get("min", -math.inf) > given.get("max", math.inf):
            raise ValueError("This range has its min above its max.")
        return given
    raise ValueError(f'{given} is not a code. Write a number, a "label" or a range such as {{ min = 1, max = 3 }}.')


Code = Annotated[Any, PlainValidator(_code), PlainSerializer(lambda code: code)]
Codes = OneOrMore[Code]


class Coding(SectionSettings):
    """What the codes of a column, or of all a scale's items, mean."""

    positive: Codes = Field(default=[])
    negative: Codes = Field(default=[])
    codes: list[Codes] = Field(default=[])
    """An ordinal scale's answers, from the lowest. Codes in a list of their own count as one answer."""
    scores: list[Annotated[int, Field(gt=-100, lt=100)]] = Field(default=[])
    """What each of `codes` counts for in a sum."""
    missing: Codes = Field(default=[])

    @model_validator(mode="after")
    def _one_kind_of_answer(self) -> Self:
        if self.negative and not self.positive and not getattr(self, "key", None):
            raise ValueError("negative is given without positive. Add the positive codes.")
        if self.positive and self.codes:
            raise ValueError("Give positive and negative for yes-or-no answers, or codes for ordered ones, not both.")
        if len(self.codes) == 1:
            raise ValueError("codes must list at least two answers, from the lowest, such as [1, 2, 3, 4, 5].")
        return self

    @model_validator(mode="after")
    def _scores_fit_codes(self) -> Self:
        if not self.scores:
            return self
        if len(self.scores) != len(self.codes) or getattr(self, "key", None):
            raise ValueError("scores needs one number for each answer in codes, and cannot go with a key.")
        if not 2 <= len(set(self.scores)) == max(self.scores) - min(self.scores) + 1:
            raise ValueError("scores must be two or more whole numbers without a gap, such as [0, 1, 1, 2].")
        return self


class Recode(Coding):
    """`[recode.NAME]`: a column, or a new one made from it."""

    source: str | None = Field(default=None, alias="from")
    levels: dict[str, Codes] = Field(default={})
    reverse: bool = False
    reference: str | int | None = None
    categorical: bool | None = None

    @model_validator(mode="after")
    def _one_kind_of_column(self) -> Self:
        if self.levels and (self.positive or self.codes or self.reverse):
            raise ValueError("levels makes named groups, so it cannot go with positive, codes or reverse.")
        if self.categorical is False and (self.levels or self.reference is not None):
            raise ValueError("categorical = false makes a number, which cannot have levels or a reference.")
        if any(not name.strip() for name in self.levels):
            raise ValueError("Each level needs a name.")
        return self

    @property
    def is_exhaustive(self) -> bool:
        """Whether it must account for every code."""
        return bool(self.positive or self.codes or self.levels)

    def codes_by_score(self, lowest: int = 0) -> dict[int, list[Any]]:
        """The codes that become each score. Unless `scores` gives them, those run up from `lowest`."""
        steps = [self.negative, self.positive] if self.positive else self.codes
        scores = self.scores or range(lowest, lowest + len(steps))
        found: dict[int, list[Any]] = {}
        for score, codes in zip(scores, steps, strict=True):
            found.setdefault(min(scores) + max(scores) - score if self.reverse else score, []).extend(codes)
        return found


def picked(codes: Sequence[Any], values: Sequence[Any], labels: Mapping[Any, str]) -> Flags:
    """Which of a column's distinct values are among the codes. Text is looked for among the labels first."""
    flags = among([code for code in codes if not isinstance(code, dict)], values, labels)
    if ranges := [code for code in codes if isinstance(code, dict)]:
        numbers = np.array([number(v, ".") if isinstance(v, str) else v for v in values], dtype=float)
        for ends in ranges:
            flags |= (numbers >= ends.get("min", -np.inf)) & (numbers <= ends.get("max", np.inf))
    return flags


def in_words(codes: Sequence[Any]) -> str:
    """'1, 2 or 5 to 7'."""
    words = [_range_in_words(code) if isinstance(code, dict) else level_name(code) for code in codes]
    return " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _range_in_words(ends: Range) -> str:
    if len(ends) == 2:
        return f"{level_name(ends['min'])} to {level_name(ends['max'])}"
    return f"at least {level_name(ends['min'])}" if "min" in ends else f"at most {level_name(ends['max'])}"
