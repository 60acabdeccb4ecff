"""A model's family of items, in words."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import dif
from dif.design.families import Chances
from dif.fitting.results import solution_of
from raschdif.document import Text
from raschdif.exhibits.kit.references import BIRNBAUM, GIBBONS_HEDEKER, SAMEJIMA, cite
from raschdif.exhibits.kit.wording import MODEL_NAMES, Labels, in_words, label

_FREE_FORMS = {
    "rasch": "two-parameter logistic",
    "partial_credit": "generalized partial credit",
    "rating_scale": "generalized rating scale",
}


@dataclass(frozen=True)
class ShownFamily:
    model: str
    guessing: Chances
    has_equal_slopes: bool
    factors: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The name and the items of each."""

    @classmethod
    def of(cls, fit: dif.Fit) -> "ShownFamily":
        settings = solution_of(fit).problem.settings
        factors = tuple((name, tuple(items)) for name, items in settings.factors.items())
        return cls(fit.model, settings.guessing, fit.slope_model == "equal", factors)

    @property
    def extends_rasch(self) -> bool:
        """Whether equal slopes would make it a Rasch model."""
        return self.model != "graded" and not self.guessing and not self.factors

    @property
    def kind(self) -> tuple[object, ...]:
        """What tells families apart, whatever their slopes."""
        return self.model == "graded", self.chances if self.guessing else "", self.factors

    @property
    def name(self) -> str:
        return f"bifactor {self._form}" if self.factors else self._form

    @property
    def _form(self) -> str:
        if self.model == "graded":
            return "graded response"
        if self.guessing and self.model == "rasch":
            return "one-parameter logistic" if self.has_equal_slopes else "three-parameter logistic"
        if self.factors and self.model == "rasch" and self.has_equal_slopes:
            return "one-parameter logistic"
        return (MODEL_NAMES if self.has_equal_slopes else _FREE_FORMS)[self.model]

    @property
    def chances(self) -> str:
        if self.guessing == "auto":
            return "estimated for each item with shrinkage"
        return f"fixed at {self.guessing:g}" if isinstance(self.guessing, float) else "fixed item by item"

    @property
    def summary(self) -> str:
        return f"{self.name}, with guessing {self.chances}" if self.guessing else self.name

    def notes(self) -> Iterator[str]:
        """On what the logits are of."""
        if self.model == "graded":
            yield "In the graded response model, a step's logit sets all the answers above it against all those below."
        if self.guessing:
            yield (
                "With guessing, a logit is that of knowing the answer. A person who does not know it is still right "
                f"with a chance that is {self.chances}."
            )
        if self.factors:
            yield "With factors, a logit is among persons who are alike in the main trait and in the item's factor."


def family_methods(families: Collection[ShownFamily]) -> Iterator[Text]:
    if any(family.model == "graded" for family in families):
        logit = "each logit is that of the answers above a step against all those below it"
        yield "In the graded response model" + cite(SAMEJIMA) + f", {logit}."
    if chances := " or ".join(dict.fromkeys(family.chances for family in families if family.guessing)):
        where = "The chance" if all(family.guessing for family in families) else "In a model with guessing, the chance"
        yield f"{where} of guessing a binary item" + cite(BIRNBAUM) + f" was {chances}."
    if any(family.factors for family in families):
        yield (
            "In a bifactor model"
            + cite(GIBBONS_HEDEKER)
            + ", the items of a set also share a standard normal factor, which is independent of the main trait and of "
            "the other factors, and alike in all groups. Slopes on a factor were equal, free or shrunk as those on the "
            "trait were, and equal in a set of two."
        )


def factor_sets(fits: Iterable[dif.Fit], labels: Labels) -> Iterator[str]:
    """Which items have which factor."""
    for factors in dict.fromkeys(ShownFamily.of(fit).factors for fit in fits):
        sets = [f"“{name}” ({in_words(label(item, labels) for item in items)})" for name, items in factors]
        if sets:
            yield f"{'Factors were' if len(sets) > 1 else 'A factor was'} fitted for {in_words(sets, len(sets))}."
