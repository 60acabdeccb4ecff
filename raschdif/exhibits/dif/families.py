"""A model's family of items, in words."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import dif
from dif.design.families import Chances
from dif.fitting.results import solution_of
from raschdif.document import Text
from raschdif.exhibits.kit.references import BIRNBAUM, SAMEJIMA, cite
from raschdif.exhibits.kit.wording import MODEL_NAMES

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

    @classmethod
    def of(cls, fit: dif.Fit) -> "ShownFamily":
        return cls(fit.model, solution_of(fit).problem.settings.guessing, fit.slope_model == "equal")

    @property
    def extends_rasch(self) -> bool:
        """Whether equal slopes would make it a Rasch model."""
        return self.model != "graded" and not self.guessing

    @property
    def kind(self) -> tuple[bool, str]:
        """What tells families apart, whatever their slopes."""
        return self.model == "graded", self.chances if self.guessing else ""

    @property
    def name(self) -> str:
        if self.model == "graded":
            return "graded response"
        if self.guessing and self.model == "rasch":
            return "one-parameter logistic" if self.has_equal_slopes else "three-parameter logistic"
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


def family_methods(families: Collection[ShownFamily]) -> Iterator[Text]:
    if any(family.model == "graded" for family in families):
        logit = "each logit is that of the answers above a step against all those below it"
        yield "In the graded response model" + cite(SAMEJIMA) + f", {logit}."
    if chances := " or ".join(dict.fromkeys(family.chances for family in families if family.guessing)):
        where = "The chance" if all(family.guessing for family in families) else "In a model with guessing, the chance"
        yield f"{where} of guessing a binary item" + cite(BIRNBAUM) + f" was {chances}."
