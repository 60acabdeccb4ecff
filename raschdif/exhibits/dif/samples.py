"""The DIF models of one sample, and their coefficients' names as readers see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import dif
from dif.formula import Term
from dif.inference.variances import VarianceChecks
from rasch.common.errors import DataError, suggestion
from rasch.common.significance import TestResult
from raschdif.document import Text
from raschdif.exhibits.dif.families import ShownFamily
from raschdif.exhibits.kit.wording import (
    STYLE_NAMES,
    Labels,
    group_label,
    in_words,
    is_named,
    label,
    model_in_prose,
    model_label,
)

_METHOD_NAMES = {
    "adaptive": "marginal maximum likelihood with adaptive quadrature",
    "laplace": "marginal maximum likelihood with the Laplace approximation",
    "pql": "unit-specific penalised quasi-likelihood",
}


def is_penalised(fit: dif.Fit) -> bool:
    return "auto" in (fit.slope_model, fit.shape_model)


def is_corrected(comparison: dif.Comparison) -> bool:
    """Whether its tests allow for a design, or for items that vary between clusters."""
    return comparison.weighted or any(reference == "Rao-Scott" for reference in comparison.tests["reference"])


def is_on_grid(fit: dif.Fit) -> bool:
    return (fit.slope_model, fit.shape_model) != ("equal", "normal") or not ShownFamily.of(fit).extends_rasch


def method_name(fit: dif.Fit) -> str:
    if is_on_grid(fit):
        is_shrunk = is_penalised(fit) or ShownFamily.of(fit).guessing == "auto"
        return f"{'penalised ' if is_shrunk else ''}marginal maximum likelihood with quadrature"
    return _METHOD_NAMES[fit.method]


@dataclass(frozen=True, eq=False)
class Sample:
    """The DIF models of one sample, for `dif_section`.

    Attributes
    ----------
    models
        The fits, by name.
    comparison
        What `dif.compare` gave for them.
    shown
        The model whose coefficients are shown. By default it is the one that BIC prefers, or else the first.
    wald
        Named joint tests of the shown model.
    variances
        The intervals and tests of the shown model's variances, from `dif.inference.variances.variance_checks`.
    """

    models: Mapping[str, dif.Fit]
    comparison: dif.Comparison | None = None
    shown: str | None = None
    wald: Mapping[str, TestResult] = field(default_factory=dict)
    variances: VarianceChecks | None = None

    def __post_init__(self) -> None:
        if self.shown is not None and self.shown not in self.models:
            raise DataError(f"There is no model {self.shown!r} to show. {suggestion(self.shown, self.models)}")

    @property
    def model(self) -> str:
        if self.shown is not None:
            return self.shown
        return self.comparison.preferred["BIC"] if self.comparison else next(iter(self.models))

    @property
    def fit(self) -> dif.Fit:
        return self.models[self.model]


@dataclass(frozen=True)
class ShownCoefficient:
    """What a coefficient is, which is the same in every model and sample."""

    kind: str
    item: str
    step: str
    """Such as "[1|2]", for one step of an ordinal item; or the name of a style."""
    term: Term

    @property
    def key(self) -> tuple[object, ...]:
        return self.kind, self.item, self.step, frozenset(self.term)

    @property
    def codes(self) -> str:
        """Such as "1 to 2", if it is for one step."""
        return self.step.removesuffix("]").rpartition("[")[2].replace("|", " to ")

    def owner(self, labels: Labels) -> str:
        if self.kind == "slope_dif":
            return f"Slope of {label(self.item, labels)}"
        if self.kind == "style":
            return STYLE_NAMES[self.step]
        if not self.item:
            return "Trait" if self.kind == "trait" else f"Shared offset, codes {self.codes}"
        return f"{label(self.item, labels)}, codes {self.codes}" if self.codes else label(self.item, labels)

    def name(self, labels: Labels) -> str:
        return ": ".join(filter(None, [self.owner(labels), term_name(self.term, labels)]))


def term_name(term: Term, labels: Labels) -> str:
    return " × ".join(label(column, labels) + ("" if level is None else f" ({level})") for column, level in term)


def coefficients_of(fit: dif.Fit) -> list[ShownCoefficient]:
    """One for each row of `fit.coefficients`."""
    frame, described = fit.coefficients, []
    for name, kind, item, term in zip(frame.index, frame["kind"], frame["item"], frame["term"], strict=True):
        step = "" if kind == "trait" else str(name).removesuffix(f":{term}" if term else "").removeprefix(str(item))
        described.append(ShownCoefficient(kind, item, step, fit.terms[term] if term else ()))
    return described


def has_group_variances(fit: dif.Fit) -> bool:
    return len(fit.shape) > 1


def variance_names(fit: dif.Fit, labels: Labels) -> list[str]:
    """One for each of `fit.variances`."""
    groups = list(fit.shape.index)
    names = ["Persons"] if len(groups) == 1 else [f"Persons: {group_label(group, labels)}" for group in groups]
    return [*names, f"Clusters: {label(fit.cluster, labels)}"] if fit.cluster else names


def by_scale(samples: Mapping[str, Sample]) -> dict[str, dict[str, Sample]]:
    """The samples that share items, and so can stand side by side, under the name of the first of each such set.

    If all do, their one set has no name.
    """
    sets: dict[str, dict[str, Sample]] = {}
    for name, sample in samples.items():
        related = (first for first in sets if set(samples[first].fit.items) & set(sample.fit.items))
        sets.setdefault(next(related, name), {})[name] = sample
    return sets if len(sets) > 1 else {"": dict(samples)}


def families_differ(samples: Mapping[str, Sample]) -> bool:
    """Whether a reader must be told which of the models are graded, and which have what guessing or factors."""
    return len({ShownFamily.of(fit).kind for sample in samples.values() for fit in sample.models.values()}) > 1


def headings(samples: Mapping[str, Sample]) -> list[Text]:
    """Each sample's name, and its model's where they show different ones."""
    one_model = len({sample.model for sample in samples.values()}) == 1
    return [name if one_model else f"{name} (" + model_label(sample.model) + ")" for name, sample in samples.items()]


def of_model(title: str, samples: Mapping[str, Sample]) -> Text:
    """The title, with the model's name if all samples show the same one."""
    (model, *others) = {sample.model for sample in samples.values()}
    return title + " of " + model_in_prose(model) if is_named(model) and not others else title


def warning(samples: Mapping[str, Sample]) -> list[str]:
    failed = [name or "the model" for name, sample in samples.items() if not sample.fit.converged]
    return [f"The fit did not converge for {in_words(failed)}. Do not use its numbers."] if failed else []
