"""An experiment with several treated arms, each of which is compared with the control."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TypeVar

import pandas as pd

from rasch.common.errors import DataError, suggestion
from rasch.common.notes import Note, named
from rasch.common.results import Result
from rasch.common.significance import holm
from rasch.common.spelling import level_name
from raschdif.heterogeneity.data.trial import Comparison, Trial
from raschdif.heterogeneity.regression.comparisons import average_effect

R = TypeVar("R", bound=Result)


@dataclass(frozen=True, eq=False, repr=False)
class Arms(Result, Mapping[str, R]):
    """A result for each treated arm against the control. `arms["Letter"]` gives one, and `arms.items()` all.

    Attributes
    ----------
    by_arm
        Each treated arm's result, under the arm's name.
    averages
        By arm, the average effect from a regression on the whole sample: estimate, se, df, lower, upper, p_value,
        and p_holm, which allows for the number of arms.
    outcome, treatment
        The columns.
    control
        The name of the control arm.
    notes
        The arms' notes. One that does not apply to all starts with its arm's name.
    """

    by_arm: Mapping[str, R]
    averages: pd.DataFrame
    outcome: str
    treatment: str
    control: str
    notes: tuple[str, ...]

    def __getitem__(self, arm: object) -> R:
        if arm not in self:
            raise DataError(f"There is no treated arm {arm!r}. {suggestion(arm, self.by_arm)}")
        return self.by_arm[level_name(arm)]

    def __contains__(self, arm: object) -> bool:
        return level_name(arm) in self.by_arm

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_arm)

    def __len__(self) -> int:
        return len(self.by_arm)

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        return f"Effects on {self.outcome} of each arm of {self.treatment}, against {self.control}", [self.averages]


def one_or_several(trials: Sequence[Trial], results: Sequence[R]) -> R | Arms[R]:
    """The result itself for a lone comparison, and otherwise the results by arm."""
    if len(trials) == 1:
        return results[0]
    by_arm = {trial.arms[1]: result for trial, result in zip(trials, results, strict=True)}
    table = pd.DataFrame([average_effect(trial).row() for trial in trials], pd.Index(list(by_arm), name="arm"))
    table["p_holm"] = holm(table["p_value"].to_numpy())
    notes = with_owners({trial.comparison: by_arm[trial.arms[1]].notes for trial in trials})
    return Arms(by_arm, table, trials[0].outcome, trials[0].treatment, trials[0].arms[0], notes)


def distinctions(comparisons: Collection[Comparison]) -> dict[Comparison, list[str]]:
    """What tells each from the others: its outcome, its arm, both or nothing."""
    varies = [len(set(names)) > 1 for names in zip(*comparisons, strict=True)]
    return {one: list(compress(one, varies)) for one in comparisons}


def with_owners(notes: Mapping[Comparison, Sequence[str]]) -> tuple[str, ...]:
    """Those that all the comparisons share, once, and then the others after their outcome or arm."""
    common = [note for note in next(iter(notes.values())) if all(note in own for own in notes.values())]
    owners = distinctions(notes)
    separate = [
        Note(named(owners[one]), ": ", note) for one, own in notes.items() for note in own if note not in common
    ]
    return tuple(dict.fromkeys([*common, *separate]))
