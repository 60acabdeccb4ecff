"""How an analysis joins a run: what it says of itself, what it is given, and what it gives back."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from pydantic import Field

from rasch.common.arrays import Flags
from rasch.common.errors import DataError
from rasch.common.replications import Progress
from raschdif.calibration.schema import StoredDif, StoredRasch
from raschdif.document import Section
from raschdif.files.reading import read
from raschdif.privacy import Headcount
from raschdif.study.keys import FactorKeys, FamilyKeys, Names, SectionSettings


@dataclass(frozen=True)
class ColumnUse:
    """The columns that an analysis reads, besides the items, by their names after recoding."""

    covariates: Sequence[str] = ()
    """By default, a person who lacks one of these is left out."""
    optional: Sequence[str] = ()
    """Read and recoded, but a person may lack them."""
    groups: Sequence[str] = ()
    """The covariates whose combinations form the groups that are compared."""
    terms: Sequence[str] = ()
    """The covariates that stand in formulas, where a number is a slope."""
    clusters: Sequence[str] = ()
    """The covariates that may serve as PSUs, and so belong to the survey design."""
    crossed: Sequence[Sequence[str]] = ()
    """The sets of terms whose combinations each get a coefficient or a variance."""
    answers: Sequence[str] = ()
    """In an experiment, the covariates that hold what people answered."""
    outcomes: Sequence[str] = ()
    """The same for those that are analysed one at a time. One that is no column may be a scale."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows and columns of one sample, as the methods take them."""

    data: pd.DataFrame
    """Indexed by position in the file. Under a survey design, rows that were left out are here with weight 0."""
    items: list[str]
    options: dict[str, Any]
    """The keywords that `rasch.fit` and `dif.fit` share."""
    rows: Flags
    """Which of the file's rows are analysed."""
    other_items: frozenset[str]
    """The items that only the study's other scales have."""
    withheld: pd.DataFrame
    """The rows that could be analysed, but would be singled out. Only what goes into persons/ may use their answers."""
    opposed: Sequence[str] = ()
    """The items that are worded the other way."""
    keyed: Sequence[str] = ()
    """The items that an answer key scores."""
    stated: FactorKeys = field(default_factory=FactorKeys)
    """What its scale says of the kind of item, which `options` narrows to a Rasch model."""
    scales: Mapping[str, "Selection"] = field(default_factory=dict)
    """In an experiment, the same rows with the items of each scale that is an outcome."""

    def family(self, own: FamilyKeys) -> dict[str, Any]:
        """The keywords by which `dif` departs from `options`: an analysis's own, or else the scale's."""
        guessing = self.stated.guessing if own.guessing is None else own.guessing
        if isinstance(guessing, dict):
            guessing = {item: guessing[item] for item in self.present(guessing)}
        model = own.model or self.stated.model or self.options["model"]
        return {"model": model, "guessing": guessing} if guessing else {"model": model}

    def factors(self, own: FactorKeys) -> dict[str, list[str]]:
        """A model's own factors, or else the scale's. One that keeps fewer than two items here is passed over."""
        stated = self.stated.factors if own.factors is None else own.factors
        kept = {name: [item for item in items if item in self.items] for name, items in (stated or {}).items()}
        return {name: items for name, items in kept.items() if len(items) > 1}

    @property
    def own_model(self) -> dict[str, Any]:
        """The keywords of `dif.fit` for the model that its scale states."""
        return self.options | self.family(self.stated) | {"factors": self.factors(self.stated)}

    def present(self, names: Iterable[str]) -> list[str]:
        """Names of items or of their coefficients, without those that belong to another scale."""
        others = self.other_items
        owners = {name: name if name in (*others, *self.items) else re.split(r"[:\[]", name)[0] for name in names}
        return [name for name, owner in owners.items() if owner not in others]


@dataclass(frozen=True, eq=False)
class PersonTable:
    """Estimates for each person, which go to a file in persons/ and into no document."""

    name: str
    sample: str
    estimates: pd.DataFrame
    """Indexed like the sample's data."""
    with_withheld: bool = False
    """Whether it has the sample's withheld rows too."""


@dataclass(frozen=True, eq=False)
class CalibrationFile:
    """A calibration, which goes to a file in calibrations/ together with the recodes of its sample's scale."""

    name: str
    sample: str
    keys: StoredRasch | StoredDif


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an analysis gives back."""

    sections: Sequence[Section]
    persons: Sequence[PersonTable] = ()
    results: Mapping[str, Any] = field(default_factory=dict)
    """The method's own result for each sample, for later analyses to build on."""
    calibrations: Sequence[CalibrationFile] = ()


@dataclass(frozen=True, eq=False)
class Context:
    """What a run gives an analysis."""

    key: str
    """Where it stands in the study file: "rasch", or "screen[2]" for the second of several."""
    samples: Mapping[str, Selection]
    """An analysis that takes no scale has one sample, named "", which has no items."""
    labels: Mapping[str, str]
    """The names to show for columns, where the study gives any."""
    references: Mapping[str, str]
    """The reference level of each of its covariates for which the study names one."""
    files: Mapping[str, pd.DataFrame]
    """The extra files, read, under the keys of `Analysis.files`."""
    documents: Mapping[str, Path]
    """Where the files of `Analysis.documents` are."""
    seed: int
    workers: int | None
    smallest_group: int
    """The fewest persons that a group needs in order to be named in anything that is shared."""
    persons: Headcount
    """Who stands behind the file's rows."""
    progress: Callable[[str], Progress | None]
    """Takes a description of a long step, and gives what to pass as its `progress=`."""
    analyses: Mapping[str, "Analysis"]
    """All of the study's analyses by key, in the order in which they run."""
    outcomes: Mapping[str, Outcome]
    """Those of the analyses that have run so far, by key. There are none during `preflight`."""


class Analysis(SectionSettings):
    """A section of a study file that analyses the data. Its fields are the section's keys.

    A run asks every analysis for its columns, reads and recodes the data once, calls every `preflight`, and only then
    every `run`, in the order of the fields of `Study`. Its module must import without the `experiments` extra.
    """

    libraries: ClassVar[tuple[str, ...]] = ()
    """Those that have a hand in its numbers, besides NumPy, SciPy and pandas."""
    follows_design: ClassVar[bool] = False

    def name(self, context: Context) -> str:
        """What the account of the rows calls it."""
        raise NotImplementedError

    def columns(self, available: Sequence[str]) -> ColumnUse:
        """What it reads. A formula needs the available names in order to be parsed."""
        raise NotImplementedError

    def gaps(self, data: pd.DataFrame, labels: Mapping[str, str]) -> dict[str, Flags]:
        """Of the rows that the filters leave, those that it cannot use, under each reason."""
        return missing_in(data, self.columns(list(data.columns)).covariates, labels)

    def tabulated(self, data: pd.DataFrame) -> list[pd.DataFrame]:
        """The sets of columns by which its tables divide a total, and whose small groups it analyses but hides."""
        return []

    def items_named(self) -> dict[str, list[str]]:
        """The items that it names, by key."""
        return {}

    def files(self) -> dict[str, str]:
        """Other data files that it needs: the key that names each, and its path from the study file's folder."""
        return {}

    def read_file(self, path: Path) -> pd.DataFrame:
        """One of those."""
        return read(path)

    def documents(self) -> dict[str, str]:
        """The same for files that are not tables, such as a map's boundaries."""
        return {}

    def preflight(self, context: Context) -> None:
        """Raise `DataError` for whatever can be refused without fitting anything."""

    def run(self, context: Context) -> Outcome:
        raise NotImplementedError


class ScaleAnalysis(Analysis):
    """An analysis that is made of each of the study's scales or samples."""

    follows_design: ClassVar[bool] = True
    samples: Names = Field(default=[])


def missing_in(data: pd.DataFrame, columns: Iterable[str], labels: Mapping[str, str]) -> dict[str, Flags]:
    """For `Analysis.gaps`: the rows that lack each of the columns."""
    gaps: dict[str, Flags] = {}
    for column in columns:
        reason = f"{labels.get(column, column)} is missing"
        gaps[reason] = data[column].isna().to_numpy() | gaps.get(reason, False)  # two columns may share a label
    return gaps


@contextmanager
def blamed_on(where: str) -> Iterator[None]:
    """Say which part of the study a refusal comes from."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{where}: {error}") from error
