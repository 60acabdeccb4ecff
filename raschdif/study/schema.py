"""The sections and keys of a study file. docs/study-file.md explains each."""

from collections import Counter
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dif.design.factors import checked_factors
from rasch.common.errors import require_items, suggestion
from raschdif.document.formats import FIGURE_FORMATS, TABLE_FORMATS
from raschdif.files.lost import VouchedCodes
from raschdif.privacy import SMALLEST_GROUP
from raschdif.study.analyses.between import BetweenSettings
from raschdif.study.analyses.dif import DifSettings
from raschdif.study.analyses.endorsement import EndorsementSettings
from raschdif.study.analyses.explain import ExplainSettings
from raschdif.study.analyses.heterogeneity import HeterogeneitySettings
from raschdif.study.analyses.invariance import InvarianceSettings
from raschdif.study.analyses.rasch import RaschSettings
from raschdif.study.analyses.scales import CorrelationSettings, GapSettings
from raschdif.study.analyses.screen import ScreenSettings
from raschdif.study.coding import Codes, Coding, Recode
from raschdif.study.design import DesignSettings, WavesSettings
from raschdif.study.keys import FactorKeys, OneOrMore, PathText, Repeatable, SectionSettings
from raschdif.study.protocol import Analysis, ScaleAnalysis

FORMAT = 1
"""The version of the study file's format."""


class Filter(SectionSettings):
    keep: dict[str, Codes] = Field(default={})
    """A row stays only if each of these columns has one of its codes."""
    drop: dict[str, Codes] = Field(default={})
    """A row goes if any of these columns has one of its codes."""

    def columns(self) -> list[str]:
        return [*self.keep, *self.drop]


class Data(Filter):
    file: PathText
    sheet: str | int | None = None
    skip_rows: int | None = None
    label_rows: int | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    missing_codes: OneOrMore[int | float | str] = Field(default=[])
    as_text: OneOrMore[str] = Field(default=[])
    as_coded: OneOrMore[str] = Field(default=[])
    person: str | None = None
    item: str | None = None
    answer: str | None = None
    id: str | None = None
    complete_cases: bool = False
    smallest_group: int = Field(default=SMALLEST_GROUP, ge=1)

    def reading(self) -> dict[str, Any]:
        """The options of `read` that name no column of the study."""
        options = self.model_dump(
            exclude={"file", "keep", "drop", "id", "as_text", "as_coded", "complete_cases", "smallest_group"}
        )
        return options | {"missing_codes": VouchedCodes(self.missing_codes)}


class ScaleSettings(Coding, FactorKeys):
    items: OneOrMore[str] = Field(min_length=1)
    reverse: OneOrMore[str] = Field(default=[])
    opposed: OneOrMore[str] = Field(default=[])
    """Items that are worded the other way, and that the file has already turned round."""
    key: dict[str, Codes] | list[Codes] = Field(default={})
    """The right answer to each multiple-choice item: by item, or in the order of the items."""
    testlets: dict[str, list[str]] = Field(default={})
    """Under each new name, the items that are summed into one."""

    @model_validator(mode="after")
    def _names_are_items(self) -> Self:
        if repeated := [item for item, count in Counter(self.items).items() if count > 1]:
            raise ValueError(f"items has {repeated[0]!r} more than once. Name each item once.")
        require_items("reverse", self.reverse, self.items)
        require_items("opposed", self.opposed, self.items)
        require_items("guessing", self.guessed_items, self.analysed)
        checked_factors(self.factors, self.analysed)
        if isinstance(self.key, dict):
            require_items("key", self.key, self.items)
        elif len(self.key) != len(self.items):
            raise ValueError(f"key has {len(self.key)} answers for {len(self.items)} items. Give one for each item.")
        return self

    @model_validator(mode="after")
    def _testlets_divide_items(self) -> Self:
        parts = [part for parts in self.testlets.values() for part in parts]
        require_items("testlets", parts, self.items)
        if repeated := [item for item, count in Counter(parts).items() if count > 1]:
            raise ValueError(f"testlets has {repeated[0]!r} more than once. Put each item in one testlet at most.")
        if short := [name for name, parts in self.testlets.items() if len(parts) < 2 or not name.strip()]:
            raise ValueError(f"The testlet {short[0]!r} needs a name, and two items or more.")
        if self.testlets and self.model == "rasch":
            raise ValueError('A testlet has more than two scores, so it cannot go with model = "rasch". Remove model.')
        return self

    @property
    def analysed(self) -> list[str]:
        """The items that are in no testlet, and the testlets."""
        joined = {part for parts in self.testlets.values() for part in parts}
        return [*(item for item in self.items if item not in joined), *self.testlets]

    @property
    def right_answers(self) -> dict[str, list[Any]]:
        return self.key if isinstance(self.key, dict) else dict(zip(self.items, self.key, strict=True))


class SampleSettings(Filter):
    scale: str | None = None


class Output(SectionSettings):
    folder: PathText | None = None
    formats: OneOrMore[str] = Field(default=list(TABLE_FORMATS))
    figures: OneOrMore[str] = Field(default=list(FIGURE_FORMATS))
    tables: OneOrMore[str] | None = None
    """The formats in which each table gets a file of its own. By default they are `formats`."""

    @field_validator("formats", "figures", "tables")
    @classmethod
    def _known(cls, names: list[str], info: Any) -> list[str]:
        known = FIGURE_FORMATS if info.field_name == "figures" else TABLE_FORMATS
        for name in names:
            if name not in known:
                raise ValueError(f"There is no format {name!r}. {suggestion(name, known)}")
        return names


class Study(SectionSettings):
    format: int = FORMAT
    title: str = "Appendix"
    about: str = ""
    data_note: str = ""
    seed: int = Field(default=1, ge=0)
    workers: int | None = Field(default=None, ge=-1, le=1024)
    data: Data
    waves: WavesSettings | None = None
    design: DesignSettings = Field(default_factory=DesignSettings)
    recode: dict[str, Recode] = Field(default={})
    labels: dict[str, str] = Field(default={})
    scales: dict[str, ScaleSettings] = Field(default={})
    samples: dict[str, SampleSettings] = Field(default={})
    rasch: RaschSettings | None = None
    screen: Repeatable[ScreenSettings] = Field(default=[])
    invariance: Repeatable[InvarianceSettings] = Field(default=[])
    gaps: Repeatable[GapSettings] = Field(default=[])
    correlations: CorrelationSettings | None = None
    between_clusters: Repeatable[BetweenSettings] = Field(default=[])
    dif: DifSettings | None = None
    explain: ExplainSettings | None = None
    endorsement: EndorsementSettings | None = None
    heterogeneity: HeterogeneitySettings | None = None
    output: Output = Field(default_factory=Output)

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if not self.analyses:
            raise ValueError(
                "The study has no analysis. Add [rasch], [dif], [screen], [endorsement] or [heterogeneity]."
            )
        if self._on_scales and not self.scales:
            raise ValueError("The study has no scale. Add one, such as [scales.Attitudes], with items = [...].")
        unweighted = [key for key, analysis in self.analyses.items() if not analysis.follows_design]
        if unweighted and self.design.columns():
            raise ValueError(
                f"[{unweighted[0]}] would ignore [design]. Give it a study file without one. "
                "[endorsement] has a weights key of its own."
            )
        self._check_samples()
        self._check_items()
        return self

    def _check_items(self) -> None:
        """Refuse an item that is in no scale. One that is in some scales is passed over in the others."""
        items = dict.fromkeys(item for scale in self.scales.values() for item in scale.analysed)
        testlet_of = {
            p: name for scale in self.scales.values() for name, parts in scale.testlets.items() for p in parts
        }
        for section, analysis in self.analyses.items():
            for key, names in analysis.items_named().items():
                if stray := [name for name in names if name not in items]:
                    if testlet := testlet_of.get(stray[0]):
                        raise ValueError(f"{section}.{key}: {stray[0]!r} is part of {testlet!r}. Name that testlet.")
                    raise ValueError(
                        f"{section}.{key}: no scale has an item {stray[0]!r}. {suggestion(stray[0], items)}"
                    )

    def _check_samples(self) -> None:
        for name, sample in self.samples.items():
            if sample.scale is None and len(self.scales) != 1:
                raise ValueError(f"samples.{name} must name its scale. {suggestion('', self.scales)}")
            if sample.scale is not None and sample.scale not in self.scales:
                raise ValueError(
                    f"samples.{name}: there is no scale {sample.scale!r}. {suggestion(sample.scale, self.scales)}"
                )
        known = [*self.samples, *self.scales]
        for key, analysis in self._on_scales.items():
            for name in analysis.samples:
                if name not in known:
                    raise ValueError(f"{key}.samples: there is no sample or scale {name!r}. {suggestion(name, known)}")

    @property
    def analyses(self) -> dict[str, Analysis]:
        """In the order in which they run. A section that occurs several times has keys such as "screen[2]"."""
        found = {}
        for key, value in self:
            sections = [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, Analysis)]
            for number, section in enumerate(sections, start=1):
                found[key if len(sections) == 1 else f"{key}[{number}]"] = section
        return found

    @property
    def _on_scales(self) -> dict[str, ScaleAnalysis]:
        return {key: analysis for key, analysis in self.analyses.items() if isinstance(analysis, ScaleAnalysis)}

    def source_of(self, name: str) -> str:
        """The file's column behind one of the study's."""
        rule = self.recode.get(name)
        return rule.source if rule and rule.source else name

    def rule_of(self, name: str) -> Recode:
        """A column's recode. What the study calls missing in the column that it is made from is missing in it too."""
        rule, source = self.recode.get(name, Recode()), self.source_of(name)
        if source == name or self.source_of(source) != source:  # the study's column of that name may be another one
            return rule
        codings: list[Coding] = [scale for scale in self.scales.values() if source in scale.items]
        codings += [self.recode[source]] if source in self.recode else []
        lists = (rule.positive, rule.negative, *rule.codes, *rule.levels.values())
        named = [code for codes in lists for code in codes]
        inherited = [code for coding in codings for code in coding.missing if code not in named]
        return rule.model_copy(update={"missing": [*rule.missing, *inherited]}) if inherited else rule

    def samples_of(self, analysis: ScaleAnalysis) -> dict[str, SampleSettings]:
        """The samples that an analysis names, or else all of them. A scale's name stands for all its rows."""
        samples = {}
        for name in analysis.samples or self.samples or self.scales:
            sample = self.samples.get(name, SampleSettings(scale=name))
            samples[name] = sample.model_copy(update={"scale": sample.scale or next(iter(self.scales))})
        return samples
