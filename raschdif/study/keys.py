"""What every section of a study file is built on."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    WrapSerializer,
    model_validator,
)
from pydantic_core import PydanticCustomError

from dif.design.factors import checked_factors
from dif.design.families import checked_guessing
from rasch import limits
from rasch.common.errors import suggestion

T = TypeVar("T")

OneOrMore = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
"""A list, for which a study file may give one bare value: `by = "sex"` is `by = ["sex"]`."""
Repeatable = Annotated[
    OneOrMore[T], WrapSerializer(lambda sections, dump: dump(sections)[0] if len(sections) == 1 else dump(sections))
]
"""A section that is written once as `[screen]`, or several times as `[[screen]]`."""
Names = OneOrMore[str]
PathText = Annotated[
    str,
    StringConstraints(min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f]*$"),
    # A study written on Windows runs anywhere.
    BeforeValidator(lambda text: text.replace("\\", "/") if isinstance(text, str) else text),
]
Replications = Annotated[int, Field(ge=0, le=limits.MAX_REPLICATIONS)]


class SectionSettings(BaseModel):
    """A section of a study file. A validator that raises `ValueError` has its text shown beside the key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            keys = [info.alias or name for name, info in cls.model_fields.items()]
            unknown = [f"There is no key {key!r}. {suggestion(key, keys)}" for key in given if key not in keys]
            if unknown:
                raise PydanticCustomError("unknown_key", "{text}", {"text": " ".join(unknown)})
        return given


def _guessing(given: object) -> object:
    checked_guessing(given, "rasch", list(given) if isinstance(given, dict) else [])
    return given


class FamilyKeys(SectionSettings):
    """The kind of item. A scale states it, and a screen or a DIF model may state another."""

    model: Literal["rasch", "partial_credit", "rating_scale", "graded"] | None = None
    guessing: Annotated[Any, PlainValidator(_guessing), PlainSerializer(lambda value: value)] = None

    @property
    def guessed_items(self) -> list[str]:
        return list(self.guessing) if isinstance(self.guessing, dict) else []


class FactorKeys(FamilyKeys):
    """With further traits for sets of items. A scale states them, and a DIF model may state others."""

    factors: dict[str, Names] | None = None

    @model_validator(mode="after")
    def _factors_divide_items(self) -> Self:
        checked_factors(self.factors, [*self.factor_items, ""])  # as if in a scale with some further item
        return self

    @property
    def factor_items(self) -> list[str]:
        return [item for items in (self.factors or {}).values() for item in items]
