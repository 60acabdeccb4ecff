"""The persons in one analysis, and the model fitted to them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rasch.cml.conditional import cell_probabilities
from rasch.cml.estimation import ConditionalSolution, maximise
from rasch.cml.sufficient import Statistics, category_totals, reduce, take_rows
from rasch.common.answers import Scale, Scores, read_answers
from rasch.common.arrays import Flags, Floats, Ints
from rasch.common.errors import require_option
from rasch.common.kept_labels import KeptLabels, labels_of
from rasch.common.sampling import Sampling, SamplingColumns
from rasch.common.sampling.panels import refuse_false_panel

LACKING = {"keep": "no answer", "drop": "a missing answer"}
"""Who is left out under each setting of `missing`."""

_CHUNK = 1 << 20  # numbers in one person-by-category table


@dataclass(frozen=True, eq=False)
class ConditionalSample:
    items: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]
    model: str
    scores: Scores
    sampling: Sampling
    rows: Ints
    """The positions of these persons in the user's data."""
    words: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """As in `Answers`."""
    labels: KeptLabels = field(default_factory=dict)

    @cached_property
    def highest(self) -> Ints:
        return np.array([len(codes) - 1 for codes in self.codes])

    @property
    def width(self) -> int:
        return int(self.highest.max()) + 1

    @property
    def possible(self) -> Flags:
        return np.arange(self.width) <= self.highest[:, None]

    @property
    def families(self) -> Ints | None:
        """Under the rating-scale model, items with as many categories share their steps."""
        return self.highest if self.model == "rating_scale" else None

    @cached_property
    def weight(self) -> Floats:
        weight = self.sampling.weight
        return np.ones(len(self.rows)) if weight is None else weight

    @cached_property
    def reduced(self) -> tuple[Statistics, Ints]:
        """The sufficient statistics, and each row's cell."""
        return reduce(self.scores, self.width, self.sampling.weight)

    def statistics_of(self, rows: Ints) -> Statistics:
        """The statistics of some rows, with their weights as they are."""
        return reduce(take_rows(self.scores, rows), self.width, self.weight[rows])[0]

    @property
    def mean_answers(self) -> Floats:
        """Each person's share of the points that they could have had, as a score on the average item answered.

        So a testlet counts for as much as its parts. Everybody must have answered something.
        """
        answered = self.scores >= 0
        possible = np.einsum("pi,i->p", answered, self.highest)
        average = (self.weight @ possible) / (self.weight @ answered.sum(axis=1))
        return np.asarray(np.maximum(self.scores, 0).sum(axis=1) / possible * average)

    def select(self, rows: Ints) -> "ConditionalSample":
        """Some rows, in ascending order, as a sample of their own."""
        if len(rows) == len(self.rows):
            return self
        scores = take_rows(self.scores, rows)
        return replace(self, scores=scores, sampling=self.sampling.select(rows), rows=self.rows[rows])

    def of_items(self, items: Ints) -> "ConditionalSample":
        """The same persons' answers to the items at some positions."""
        names, codes = tuple(self.items[i] for i in items), tuple(self.codes[i] for i in items)
        return replace(self, items=names, codes=codes, scores=self.scores.T[items].T)

    def count(self, cells: Flags) -> int:
        """The persons in some cells, without sampling weights."""
        return int(np.bincount(self.reduced[1], self.sampling.counts, len(cells))[cells].sum())

    @cached_property
    def n_extreme(self) -> int:
        cells = self.reduced[0].cells
        return self.count((cells.score == 0) | (cells.score == (cells.sets @ self.highest)[cells.set]))

    def usable(self, missing: str) -> Ints:
        """The rows with a weight above zero and an answer: to any item or, if missing is "drop", to all."""
        answered = (self.scores.min(axis=1) if missing == "drop" else self.scores.max(axis=1)) >= 0
        weight = self.sampling.weight
        return np.flatnonzero(answered if weight is None else answered & (weight > 0))

    def chunks(self, rows: Ints) -> Iterator[Ints]:
        size = max(_CHUNK // (len(self.items) * self.width), 1)
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def solve(self, statistics: Statistics | None = None) -> ConditionalSolution:
        """Fit this sample's model, to its own statistics or to those of a part of it."""
        return maximise(statistics or self.reduced[0], self.possible, families=self.families)


def read_sample(
    data: pd.DataFrame,
    items: Iterable[str],
    model: str,
    scale: Scale,
    missing: str,
    design: SamplingColumns | None = None,
) -> ConditionalSample:
    """All the rows of the data, validated."""
    require_option("missing", missing, ("keep", "drop"))
    answers = read_answers(data, items, model=model, scale=scale)
    sampling = Sampling(len(data)) if design is None else design.read(data)
    answers.check(data, sampling.counts, sampling.weights)
    rows = np.arange(len(data))
    if design is not None:
        refuse_false_panel(data, design.person, answers.scores, rows)
    labels = labels_of(data, answers.items, answers.codes)
    return ConditionalSample(answers.items, answers.codes, model, answers.scores, sampling, rows, answers.words, labels)


@dataclass(frozen=True, eq=False)
class Calibration:
    """A sample with its estimates."""

    sample: ConditionalSample
    solution: ConditionalSolution

    @cached_property
    def cell(self) -> Ints:
        """Each row's cell among the solution's, or -1 for a person who says nothing about the items."""
        statistics, cell = self.sample.reduced
        renumbered = np.full(len(statistics.cells.set), -1)
        renumbered[self.solution.kept] = np.arange(len(self.solution.kept))
        return renumbered[cell]

    @cached_property
    def informative(self) -> Ints:
        return np.flatnonzero(self.cell >= 0)

    def statistics_of(self, rows: Ints) -> tuple[Statistics, Ints]:
        """The statistics of some informative rows, in the solution's cells, and each row's cell among them."""
        sample, weight = self.sample, self.sample.weight[rows]
        present, cell = np.unique(self.cell[rows], return_inverse=True)
        cells = replace(self.solution.statistics.cells.take(present), weight=np.bincount(cell, weight).astype(float))
        return Statistics(cells, category_totals(take_rows(sample.scores, rows), sample.width, weight)), cell

    def expectations(self, rows: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """For informative rows, a chunk at a time: the rows, their category indicators, and those given the score."""
        solution, support = self.solution, self.solution.support
        for chunk in self.sample.chunks(rows[np.argsort(self.cell[rows], kind="stable")]):
            cells, cell_of_row = np.unique(self.cell[chunk], return_inverse=True)
            expected = cell_probabilities(support, solution.parameters, solution.statistics.cells.take(cells))
            observed = take_rows(self.sample.scores, chunk)[:, support.item] == support.score
            yield chunk, observed.astype(np.float64), expected[cell_of_row]

    def gradients(self, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Each person's part in the gradient of the likelihood."""
        return ((chunk, observed - expected) for chunk, observed, expected in self.expectations(rows))

    @cached_property
    def covariance(self) -> Floats:
        """Of the parameters: the inverse information or, under a sampling design, the sandwich."""
        inverse = self.solution.covariance
        if not self.sample.sampling.design_based:
            return inverse
        return inverse @ self.sample.sampling.covariance(self.gradients(self.informative)) @ inverse
