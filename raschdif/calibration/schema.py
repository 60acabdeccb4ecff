"""The keys of a calibration file. Every later release must open a file that has these."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dif.design.equations import LEVEL
from dif.engine.latent.shapes import SHAPE_NAMES, TAILS
from rasch import limits

FORMAT = 2
"""It only adds keys to format 1, so one schema reads both."""
CONSTANT = "constant"
"""The name of the term that is 1 for everybody."""

Code = Annotated[int, Field(ge=-127, le=127)]
Threshold = Annotated[float, Field(ge=-200, le=200)]
Coefficient = Annotated[float, Field(ge=-1e100, le=1e100)]
ByTerm = dict[str, Coefficient]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class StoredNorm(Part):
    mean: float
    sd: float = Field(gt=0)


class StoredItem(Part):
    codes: list[Code] = Field(min_length=2, max_length=limits.MAX_CATEGORIES)
    words: list[str] = Field(default=[])
    labels: dict[int, str] = Field(default={})

    @model_validator(mode="after")
    def _codes_differ(self) -> Self:
        if len(set(self.codes)) < len(self.codes):
            raise ValueError("Each code must be listed once.")
        if self.words and len(self.words) != len(self.codes):
            raise ValueError("There must be one word for each code.")
        return self


class RaschItem(StoredItem):
    unused: list[Code] = Field(default=[])
    """The codes that the fit could not place. The thresholds lie between the others."""
    thresholds: list[Threshold]

    @property
    def placed(self) -> list[int]:
        """The scores of the other codes."""
        return [score for score, code in enumerate(self.codes) if code not in self.unused]

    @model_validator(mode="after")
    def _one_threshold_for_each_step(self) -> Self:
        if len(self.thresholds) != max(len(self.placed) - 1, 0):
            raise ValueError("There must be one threshold between each two neighbouring codes in use.")
        return self


class DifItem(StoredItem):
    easiness: dict[str, list[Coefficient]]
    """By term, one value for each step."""
    slope: ByTerm
    guessing: float = Field(default=0.0, ge=0, lt=1)
    factor: int = Field(default=0, ge=0, le=limits.MAX_ITEMS)
    """Items with the same number, from 1, share a further trait."""
    factor_slope: Coefficient = 0.0

    @model_validator(mode="after")
    def _one_value_for_each_step(self) -> Self:
        if any(len(values) != len(self.codes) - 1 for values in self.easiness.values()):
            raise ValueError("Each easiness must have one value between each two neighbouring codes.")
        if self.guessing and len(self.codes) > 2:
            raise ValueError("Only an item with two codes can have guessing.")
        return self

    @property
    def is_crossed(self) -> bool:
        """Whether some step is easier than the one before, and no term changes that."""
        rises = {term: [high - low for low, high in pairwise(values)] for term, values in self.easiness.items()}
        constant = rises.pop(CONSTANT, [])
        return any(
            rise > LEVEL and all(abs(more[k]) <= LEVEL for more in rises.values()) for k, rise in enumerate(constant)
        )


class StoredTrait(Part):
    mean: ByTerm = Field(default={})
    log_sd: ByTerm = Field(default={})
    shape: dict[str, ByTerm] = Field(default={})
    cluster_sd: float = Field(default=0.0, ge=0, le=100)

    @model_validator(mode="after")
    def _shape_is_whole(self) -> Self:
        if set(self.shape) not in (set(), set(SHAPE_NAMES[TAILS]), set(SHAPE_NAMES)):
            raise ValueError(f"A shape has the first two of these parameters, or all: {', '.join(SHAPE_NAMES)}.")
        return self


class StoredColumn(Part):
    """A category has levels. A number has a mean and limits or, if its values are groups, an entry in `groups`."""

    levels: list[str] | None = Field(default=None, max_length=limits.MAX_LEVELS)
    codes: list[str] | None = None
    """What stands in the data for each level, where that is not the level itself."""
    mean: float | None = None
    limits: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.mean is None) != (self.limits is None) or (self.levels is not None and self.mean is not None):
            raise ValueError("A column has levels, or a mean with limits, or neither.")
        if self.codes is not None and len(self.codes) != len(self.levels or ()):
            raise ValueError("There must be one code for each level.")
        return self


class StoredGroups(Part):
    columns: list[str] = Field(min_length=1)
    values: list[list[str]]


class StoredGap(Part):
    """An item's easiness or, without an item, the trait's mean, that is unknown where the weighted terms are not 0."""

    item: str | None = None
    weights: ByTerm = Field(min_length=1)


class Stored(Part):
    program: Literal["raschdif"]
    calibration_format: Literal[1, 2]
    n_persons: int = Field(ge=0)
    notes: list[str] = Field(default=[])
    norm: StoredNorm
    forms: list[list[str]] | None = None
    """Where nobody answered all the items, the sets of them that were asked."""
    study: dict[str, Any] | None = None
    """How a study made its columns from the data file."""


class StoredRasch(Stored):
    model: Literal["rasch"]
    items: dict[str, RaschItem] = Field(min_length=1, max_length=limits.MAX_ITEMS)

    @property
    def thresholds(self) -> dict[str, list[float]]:
        """Of the items whose codes are all placed."""
        return {name: list(item.thresholds) for name, item in self.items.items() if not item.unused}

    @model_validator(mode="after")
    def _some_item_is_placed(self) -> Self:
        if not any(item.thresholds for item in self.items.values()):
            raise ValueError("No item has a threshold.")
        return self


class StoredDif(Stored):
    model: Literal["dif"]
    family: Literal["partial_credit", "graded"] = "partial_credit"
    ends: tuple[float, float]
    columns: dict[str, StoredColumn] = Field(default={})
    groups: list[StoredGroups] = Field(default=[])
    terms: dict[str, list[tuple[str, str | None]]] = Field(default={})
    """By name, the factors: a column, and a level or nothing."""
    trait: StoredTrait
    items: dict[str, DifItem] = Field(min_length=1, max_length=limits.MAX_ITEMS)
    undetermined: list[StoredGap] = Field(default=[])

    @model_validator(mode="after")
    def _items_suit_the_family(self) -> Self:
        for name, item in self.items.items():
            if self.family == "graded" and (item.guessing or item.is_crossed):
                raise ValueError(f"The graded item {name!r} must have no guessing, and steps that get harder in turn.")
        return self

    @model_validator(mode="after")
    def _names_are_defined(self) -> Self:
        by_term = [
            self.trait.mean,
            self.trait.log_sd,
            *self.trait.shape.values(),
            *(gap.weights for gap in self.undetermined),
        ]
        by_item = [term for item in self.items.values() for term in (*item.easiness, *item.slope)]
        factors = [factor for term in self.terms.values() for factor in term]
        crossed = [name for groups in self.groups for name in groups.columns]
        for kind, names, known in (
            ("term", [*by_item, *(term for values in by_term for term in values)], {CONSTANT, *self.terms}),
            ("column", [*(column for column, _ in factors), *crossed], self.columns),
            ("item", [gap.item for gap in self.undetermined if gap.item is not None], self.items),
        ):
            if unknown := [name for name in names if name not in known]:
                raise ValueError(f"The {kind} {unknown[0]!r} is used, but not defined.")
        for name, column in self.columns.items():
            if column.limits is None:
                self._check_levels(name, column, {level for one, level in factors if one == name})
        if any(level is not None and self.columns[name].limits for name, level in factors):
            raise ValueError("A term gives a level of a column that has limits.")
        return self

    def _check_levels(self, name: str, column: StoredColumn, in_terms: set[str | None]) -> None:
        if column.levels is not None:
            known: set[str | None] = set(column.levels)
        else:
            values = [value for groups in self.groups if groups.columns == [name] for (value,) in groups.values]
            if not list(map(float, values)):
                raise ValueError(f"The column {name!r} needs levels, limits or an entry in groups.")
            known = {None, *values}
        if unknown := in_terms - known:
            raise ValueError(f"A term gives the column {name!r} the level {unknown.pop()!r}, which it does not have.")
