"""The sections of a study file that say how its rows stand for people: `[design]` and `[waves]`."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rasch.common.errors import DataError
from rasch.common.sampling import SamplingColumns
from rasch.common.spelling import folded
from raschdif.study.keys import Names, SectionSettings


class DesignSettings(SectionSettings):
    weights: str | None = None
    counts: str | None = None
    strata: str | None = None
    psu: str | None = None
    blank_psu: Literal["refuse", "person"] = "refuse"
    person: str | Literal[False] | None = None
    replicates: Names = Field(default=[])
    replicate_method: Literal["jk1", "jk2", "jkn", "brr", "bootstrap"] | None = None
    fay: float | None = None

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        # How many columns a name with a * stands for shows only once the file is open.
        keywords = self.keywords()
        if any("*" in name for name in self.replicates):
            keywords["replicates"] = ["*1", "*2"]
        SamplingColumns(**keywords)
        return self

    def keywords(self) -> dict[str, Any]:
        """The design as the methods take it."""
        return self.model_dump() | {"person": self.person or None, "replicates": self.replicates or None}

    def columns(self) -> list[str]:
        single = (self.weights, self.counts, self.strata, self.psu, self.person)
        return [*(name for name in single if name), *self.replicates]

    def in_file(self, columns: Sequence[str]) -> "DesignSettings":
        """With each * in the names of the replicates filled in by the numbers that the file has there."""
        replicates = []
        for name in self.replicates:
            pattern = re.compile(r"\d+".join(map(re.escape, folded(name).split("*"))))
            found = [column for column in columns if pattern.fullmatch(folded(column))] if "*" in name else [name]
            if not found:
                raise DataError(f"design.replicates: no column is named like {name!r}, with a number in place of *.")
            replicates += [column for column in found if column != self.weights]
        return self.model_copy(update={"replicates": replicates})


class WavesSettings(SectionSettings):
    """Waves of a panel that the file holds side by side, with one row for each person."""

    names: list[str | int] = Field(min_length=2)
    column: str = "wave"
    pattern: str = "{column}_{wave}"
    columns: dict[str, list[str]] = Field(default={})

    @property
    def levels(self) -> list[str]:
        return [str(name) for name in self.names]

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if len({folded(level) for level in self.levels}) < len(self.names):
            raise ValueError("names must give each wave once.")
        if self.pattern.count("{column}") != 1 or self.pattern.count("{wave}") != 1:
            raise ValueError('pattern must hold {column} and {wave} once each, as in "{column}_t{wave}".')
        for name, sources in self.columns.items():
            if len(sources) != len(self.names) or not any(sources):
                raise ValueError(
                    f"columns.{name} must name a column for each of the {len(self.names)} waves, "
                    'with "" for a wave that lacks it.'
                )
        return self
