"""What the user says of an experiment: its columns, and how to read them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, ParamSpec, TypedDict, TypeVar

from dif.design.families import Chances
from rasch.common.answers import Scale
from rasch.common.columns import as_names, is_list
from rasch.common.errors import DataError
from rasch.common.sampling.keywords import with_keywords_of

OutcomeModel = Literal["auto", "probit", "linear"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class ScaleOutcome:
    """Items that measure one trait, as the `outcome` of an experiment. Effects are in its standard deviations.

    Attributes
    ----------
    name
        What results call it.
    items
        The columns that hold the answers.
    model, scale, guessing, opposed
        As in `dif.screen`. The default model takes both yes-or-no and ordered answers.
    anchors
        The items that the treatment is known not to disturb. By default the data choose them.
    """

    name: str
    items: Sequence[str]
    model: str = "partial_credit"
    scale: Scale = None
    guessing: Chances = None
    opposed: Sequence[str] = ()
    anchors: Sequence[str] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", as_names(self.items))


@dataclass(frozen=True, kw_only=True)
class TrialOptions:
    """The keywords that every analysis of an experiment takes. `fit` describes each."""

    categorical: Sequence[str] = ()
    treated: object = None
    control: object = None
    event: object = None
    model: OutcomeModel = "auto"
    cluster: str | None = None
    blocks: Sequence[str] = ()
    propensity: str | Mapping[object, str] | None = None
    weights: str | None = None

    @property
    def chance_columns(self) -> list[str]:
        if isinstance(self.propensity, Mapping):
            return list(self.propensity.values())
        return [] if self.propensity is None else [self.propensity]

    @property
    def design_columns(self) -> list[str]:
        names = [*self.blocks, *self.chance_columns, self.cluster, self.weights]
        return [name for name in names if name is not None]

    @property
    def states_chances(self) -> bool:
        return bool(self.blocks or self.chance_columns)


class TrialKeywords(TypedDict, total=False):
    """The same, for type checkers."""

    categorical: Sequence[str]
    treated: object
    control: object
    event: object
    model: OutcomeModel
    cluster: str | None
    blocks: Sequence[str]
    propensity: str | Mapping[object, str] | None
    weights: str | None


def takes_trial_options(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    return with_keywords_of(TrialOptions, method)


@dataclass(frozen=True)
class TrialColumns(TrialOptions):
    outcome: str | ScaleOutcome
    treatment: str
    covariates: Iterable[str] = ()
    split: str | None = None

    def __post_init__(self) -> None:
        for names in ("covariates", "categorical", "blocks"):
            object.__setattr__(self, names, as_names(getattr(self, names)))
        if is_list(self.outcome):
            raise DataError(
                "outcome must be one column. For items that form a scale, give ScaleOutcome(name, items). For several "
                "outcomes, use `averages`."
            )

    @property
    def outcome_name(self) -> str:
        return self.outcome.name if isinstance(self.outcome, ScaleOutcome) else self.outcome

    @property
    def outcome_columns(self) -> list[str]:
        return list(self.outcome.items) if isinstance(self.outcome, ScaleOutcome) else [self.outcome]

    @property
    def roles(self) -> dict[str, str]:
        """The names that may have no other part. In a study, a scale's own name is that of its mean answers."""
        return dict.fromkeys([self.outcome_name, *self.outcome_columns], "outcome") | {self.treatment: "treatment"}
