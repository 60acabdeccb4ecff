"""What the tables, the plots and the methods paragraph call things, and how they print numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from raschdif.document import Cell, Column, Exhibit
from raschdif.exhibits.kit.cells import INTERVAL, beside
from raschdif.exhibits.kit.wording import Labels, P, about, in_words, label, level_label, named
from raschdif.heterogeneity.data.trial import Trial
from raschdif.heterogeneity.effects import Effects, Scale
from raschdif.heterogeneity.split.results import SplitSample

Fits = Mapping[str, Effects]
"""The fits to show side by side, under their headings."""

Numbers: TypeAlias = "pd.Series[Any] | Mapping[Any, Any]"
"""A row of a result's frame."""

P_COLUMN, HOLM_COLUMN = Column(P, kind="p"), Column("Holm " + P, kind="p")
SCALES: dict[Scale, str] = {"outcome": "Probability scale", "latent": "Probit scale"}


def fits_of(result: Effects | SplitSample) -> Fits:
    if isinstance(result, Effects):
        return {"": result}
    return {"First half (explore)": result.explore, "Second half (confirm)": result.confirm}


def first(fits: Fits) -> Effects:
    return next(iter(fits.values()))


def scales(effects: Effects) -> dict[Scale, str]:
    """A fit's scales and their headings. A lone scale needs none."""
    return SCALES if effects.latent else {"outcome": ""}


def owned_by(exhibit: Exhibit, owners: Sequence[str], labels: Labels) -> Exhibit:
    """A table or a figure of one of several outcomes or treated arms."""
    names = (label(owner, labels) for owner in owners)
    title = about(exhibit.title, ", ".join(name for name in names if not str(exhibit.title).startswith(f"{name} ")))
    return replace(exhibit, name=named(exhibit.name, " ".join(owners)), title=title)


def comparison_label(trial: Trial, labels: Labels) -> str:
    return label(trial.outcome, labels) + ("" if has_plain_arms(trial) else f": {arm_names(trial, labels)[1]}")


def unit(trial: Trial) -> str:
    return " standard deviations" if trial.screen else ""


def effect_axis(trial: Trial, scale: Scale, labels: Labels) -> str:
    if not trial.binary:
        return f"Effect on {label(trial.outcome, labels)}{' (SD)' if trial.screen else ''}"
    return "Effect on the probability" if scale == "outcome" else "Effect on the probit scale"


def has_plain_arms(trial: Trial) -> bool:
    """Whether the arms' names say no more than "control" and "treated". Among several, they tell which is meant."""
    return trial.n_arms == 2 and trial.arms in (("0", "1"), ("False", "True"))


def arm_names(trial: Trial, labels: Labels) -> tuple[str, str]:
    if has_plain_arms(trial):
        return "Control", "Treated"
    return level_label(trial.treatment, trial.arms[0], labels), level_label(trial.treatment, trial.arms[1], labels)


def measure(trial: Trial, labels: Labels) -> str:
    outcome = label(trial.outcome, labels)
    if trial.screen:
        return f"the trait that {outcome} measures"
    return f"the probability that {outcome} is {trial.event}" if trial.binary else f"the mean of {outcome}"


def contrast(trial: Trial, labels: Labels) -> str:
    """A sentence that fixes the sign of every effect."""
    in_unit = f", in{unit(trial)} within the arms" if trial.screen else ""
    return (
        f"An effect is the change in {measure(trial, labels)} when {label(trial.treatment, labels)} is "
        f"{trial.arms[1]} rather than {trial.arms[0]}{in_unit}."
    )


def design(trial: Trial, labels: Labels) -> str:
    """How the regressions follow the design."""
    columns, sentences = trial.columns, []
    if columns.blocks:
        sentences.append(
            f"The arms are compared within blocks of {in_words(label(b, labels) for b in columns.blocks)}."
        )
    if trial.assignment.chances_vary:
        source = ", as the covariates predict it" * trial.assignment.is_estimated
        sentences.append(f"Each person is weighted by the inverse of the chance of their own arm{source}.")
    if columns.weights is not None:
        sentences.append(f"The sampling weights are {label(columns.weights, labels)}.")
    errors = "robust (HC3)" if columns.cluster is None else f"clustered by {label(columns.cluster, labels)} (jackknife)"
    return " ".join([*sentences, f"Standard errors are {errors}."])


def digits_for(uncertainty: float) -> int:
    """Enough decimals for an effect whose uncertainty is of this size, in whatever unit the outcome has."""
    return int(np.clip(1 - math.floor(math.log10(uncertainty)), 0, 12)) if uncertainty > 0 else 3


def effect_digits(trial: Trial, uncertainty: float) -> int:
    return 3 if trial.binary else digits_for(uncertainty)


def split_digits(study: SplitSample) -> int:
    return effect_digits(study.trial, study.explore.average["sd"])


def interval_columns(digits: int, spanner: str = "95% interval") -> list[Column]:
    return [Column(column.header, digits, spanner=spanner) for column in INTERVAL]


def effect_columns(digits: int, heading: str = "Effect", error: str = "SE") -> list[Column]:
    """An estimate, its standard error and its interval."""
    return [Column(heading, digits), Column(error, digits, "se"), *interval_columns(digits)]


def effect_cells(found: Numbers, *further: str) -> list[Cell]:
    """The cells of `effect_columns`, and of further fields."""
    return [found["estimate"], *(beside(found["estimate"], found[name]) for name in ("se", "lower", "upper", *further))]
