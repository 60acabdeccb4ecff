"""Words that the tables, plots and methods paragraph share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from raschdif.endorsement.correlations import Correlations
from raschdif.exhibits.style import pages

T = TypeVar("T")

SUPPORT_AXIS = "Support (SDs of the ideal points)"
MODEL_NAMES = {"division": "Division model", "covariates": "Division model with covariates", "basic": "Basic model"}


def labelled(name: str, labels: Mapping[str, str]) -> str:
    """A name as readers see it. The term "education[3]" becomes "Education: 3" where its column has a label."""
    if name in labels:
        return labels[name]
    column, bracket, level = name.partition("[")
    return f"{labels.get(column, column)}: {level[:-1]}" if bracket and level.endswith("]") else name


def variable_names(result: Correlations, labels: Mapping[str, str]) -> dict[str, str]:
    outside = labelled(result.outside or "", labels)
    return {"support": "Support", "ideal_point": "Ideal point", "probit": "Ordered probit", "outside": outside}


def paged(name: str, title: str, things: Sequence[T], most: int) -> Iterator[tuple[str, str, Sequence[T]]]:
    """The name, title and share of the things for each page of a figure."""
    runs = pages(things, most)
    for number, run in enumerate(runs, start=1):
        yield (name, title, run) if len(runs) == 1 else (f"{name}-{number}", f"{title} ({number} of {len(runs)})", run)
