"""`Fit.dimensionality` and its result: is there a second dimension, and is it large enough to matter?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.checks.structure.correlation import TwoSets, relate
from rasch.checks.structure.covariances import PairTotals, pair_totals
from rasch.checks.structure.lenient import TraitModel
from rasch.checks.structure.patterns import AnswerPatterns, NotTestable, read_patterns
from rasch.cml.sample import ConditionalSample
from rasch.common.arrays import Floats, Ints, ratio
from rasch.common.errors import listing
from rasch.common.replications import generator
from rasch.common.results import Result

ONE_SCORE_FROM = 0.8
"""The main trait's share from which one score will do. Free of error, the sum then correlates 0.9 with that trait."""
_HARMLESS = 0.05  # within this of that share either answer will do, so a large sample always gets one
SAME_FROM = 0.9
"""Two traits that correlate this much are one for any practical purpose."""
DEPENDENT_FROM = 0.15
"""The residual correlation from which a pair matters."""
_REPLICATIONS = 199
_LEVEL = 0.05
_SHORT_SCALE = 20
_OTHER_CUTS = 4  # which move up to two items either way
_PAIR_COLUMNS = {"item": str, "other": str, "correlation": float, "cutoff": float, "dependent": bool}
_HEADLINES = {
    "one": "One dimension: the residuals show no second to speak of.",
    "minor": "One main dimension: a second is there, but too small to matter.",
    "split": "Two dimensions: the items split into sets that measure different things.",
    "undecided": "Undecided: a second dimension is there, and may or may not be large enough to matter.",
    "not testable": "Dimensionality is not testable.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Dimensionality(Result):
    """What the items share beyond one trait, which may have unequal slopes and any shape.

    Attributes
    ----------
    verdict
        "one" if the first component of the residuals does not pass its cut-off, or if the two `sets` correlate at 0.9
        or more throughout the interval. Otherwise "minor", so that one score will do, if `main_share` is 0.8 or more or
        one set is only a `small_cluster`; and "split" if it is less. It is "undecided" if the share's interval reaches
        more than 0.05 to the other side of 0.8, and "not testable" where `notes` gives a reason.
    eigenvalue
        The largest of the residuals' correlation matrix. It is 1 where they do not correlate.
    cutoff
        The eigenvalue that chance passes in 5% of samples, by simulation.
    p_value
        The share of simulated eigenvalues that are as large.
    loadings
        A Series of the items' loadings on that component.
    sets
        The items at each end of the component, the fewer first.
    small_cluster
        Whether the first set is too small to call a dimension: under a quarter of the items, or two of six or more.
    correlation
        A Series for the correlation between the two sets' traits: estimate, se, and lower and upper of its 95%
        interval. The sets were chosen for differing most, so it errs on the low side if there is one dimension.
    main_share
        The main trait's share of what the sum score measures free of error, in a bifactor model with a factor for each
        set: estimate, lower and upper. Times the score's reliability, it is hierarchical omega.
    pairs
        A row for each pair of items that some persons answered both of, from the most dependent: item, other, their
        residual correlation, the cutoff that chance passes for any pair in 5% of samples, and `dependent`, which is
        true if the correlation passes the cut-off and is at least 0.15.
    n_persons
        The persons used, who in a very large sample are drawn at random.
    notes
        Who and what was left out, or why there is no test.
    """

    verdict: str
    eigenvalue: float
    cutoff: float
    p_value: float
    loadings: "pd.Series[float]"
    sets: tuple[tuple[str, ...], ...]
    small_cluster: bool
    correlation: "pd.Series[float]"
    main_share: "pd.Series[float]"
    pairs: pd.DataFrame
    n_persons: int
    notes: tuple[str, ...]

    @property
    def dependent(self) -> pd.DataFrame:
        """The rows of `pairs` that are dependent."""
        return self.pairs[self.pairs["dependent"]]

    def _overview(self) -> tuple[str, list[pd.DataFrame]]:
        headline = _HEADLINES[self.verdict]
        if not self.sets:
            return headline, []
        estimate, _, lower, upper = self.correlation
        headline += (
            f" First residual component {self.eigenvalue:.3f}, cut-off {self.cutoff:.3f}. The sets "
            f"{{{listing(self.sets[0])}}} and {{{listing(self.sets[1])}}} correlate {estimate:.2f} "
            f"({lower:.2f} to {upper:.2f}). The main trait's share is {self.main_share['estimate']:.0%}."
        )
        return headline, [self.dependent] if len(self.dependent) else []


def dimensionality(sample: ConditionalSample, seed: int) -> Dimensionality:
    rng = generator(seed, 1)
    try:
        return _examine(sample, read_patterns(sample, seed), rng)
    except NotTestable as reason:
        return Dimensionality(
            verdict="not testable",
            eigenvalue=np.nan,
            cutoff=np.nan,
            p_value=np.nan,
            loadings=pd.Series(dtype=float, name="loading"),
            sets=(),
            small_cluster=False,
            correlation=TwoSets.unknown().correlation,
            main_share=TwoSets.unknown().main_share,
            pairs=pd.DataFrame(columns=list(_PAIR_COLUMNS)).astype(_PAIR_COLUMNS),
            n_persons=0,
            notes=(reason.note,),
        )


def _examine(sample: ConditionalSample, patterns: AnswerPatterns, rng: np.random.Generator) -> Dimensionality:
    model, names, notes = TraitModel(patterns), patterns.names, patterns.notes(sample)
    totals = pair_totals(model, model.fit(), _REPLICATIONS, rng)
    eigenvalue, vector, simulated = _first_component(totals)
    cutoff = _cutoff(simulated)
    (few, many), *others = _cuts(vector)
    is_short = len(names) <= _SHORT_SCALE
    try:
        sets = relate(patterns, few, many)
        if is_short and eigenvalue > cutoff and sets.correlation["lower"] < SAME_FROM and not _is_cluster(few, many):
            # Steep items define the trait, so their residuals lean to neither end, and the loadings may misplace them.
            others = [cut for cut in others if not _is_cluster(*cut)][:_OTHER_CUTS]
            found = [(sets, few, many), *((relate(patterns, *cut), *cut) for cut in others)]
            sets, few, many = min(found, key=lambda one: one[0].main_share["estimate"])
    except NotTestable as reason:
        sets = TwoSets.unknown()
        notes.append(f"The sets have no correlation, as {reason}.")
    small_cluster = _is_cluster(few, many)
    if eigenvalue > cutoff and small_cluster and is_short:
        # On a short scale, two or three items that repeat each other can take the trait over. Their own residuals
        # then vanish, and the other items' correlate instead.
        apart = TraitModel(patterns.one_at_a_time(few)).fit()
        totals = pair_totals(model, model.at(apart.parameters), _REPLICATIONS, rng)
    loadings = vector * np.sqrt(eigenvalue) * np.sign(vector[few].mean() - vector[many].mean())
    return Dimensionality(
        verdict=_size_of_split(sets, small_cluster) if eigenvalue > cutoff else "one",
        eigenvalue=eigenvalue,
        cutoff=cutoff,
        p_value=float((1 + np.count_nonzero(simulated >= eigenvalue)) / (1 + len(simulated))),
        loadings=pd.Series(loadings, index=pd.Index(names, name="item"), name="loading"),
        sets=tuple(tuple(names[item] for item in items) for items in (few, many)),
        small_cluster=small_cluster,
        correlation=sets.correlation,
        main_share=sets.main_share,
        pairs=_pairs(patterns, totals),
        n_persons=patterns.sample.sampling.n_persons,
        notes=tuple(notes),
    )


def _size_of_split(sets: TwoSets, small_cluster: bool) -> str:
    if sets.correlation["lower"] >= SAME_FROM:
        return "one"
    share, lower, upper = sets.main_share
    if small_cluster or (share >= ONE_SCORE_FROM and lower >= ONE_SCORE_FROM - _HARMLESS):
        return "minor"
    return "split" if share < ONE_SCORE_FROM and upper < ONE_SCORE_FROM + _HARMLESS else "undecided"


def _cutoff(simulated: Floats) -> float:
    """The value above which an observed one has a Monte Carlo p-value of at most the level."""
    return float(np.sort(simulated)[-int(_LEVEL * (len(simulated) + 1))])


def _first_component(totals: PairTotals) -> tuple[float, Floats, Floats]:
    """The largest eigenvalue with its vector, and the simulated ones. A missing answer has a residual of 0."""
    spread = np.sqrt(totals.squares.diagonal())
    first, second = np.triu_indices(len(spread), 1)

    def correlations(products: Floats) -> Floats:
        matrix = np.eye(len(spread))
        matrix[second, first] = ratio(products, spread[first] * spread[second], 0)  # only this triangle is read
        return matrix

    values, vectors = np.linalg.eigh(correlations(totals.observed))
    simulated = np.array([np.linalg.eigvalsh(correlations(products))[-1] for products in totals.simulated.T])
    return float(values[-1]), vectors[:, -1], simulated


def _cuts(vector: Floats) -> list[tuple[Ints, Ints]]:
    """The sorted loadings in two sides of two items or more, the fewer first, by the variance left within the sides."""
    order, n_items = np.argsort(vector), len(vector)
    sizes = np.arange(2, n_items - 1)
    between = np.cumsum(vector[order] - vector.mean())[sizes - 1] ** 2 / (sizes * (n_items - sizes))
    cuts = (map(np.sort, np.split(order, [size])) for size in sizes[np.argsort(-between, kind="stable")])
    return [(few, many) for few, many in (sorted(cut, key=lambda side: (len(side), side[0])) for cut in cuts)]


def _is_cluster(few: Ints, many: Ints) -> bool:
    n_items = len(few) + len(many)
    return 4 * len(few) < n_items or (len(few) == 2 and n_items >= 6)


def _pairs(patterns: AnswerPatterns, totals: PairTotals) -> pd.DataFrame:
    first, second = np.triu_indices(len(patterns.items), 1)
    spread = np.sqrt(np.maximum(totals.squares[first, second] * totals.squares[second, first], 0))
    largest = ratio(totals.simulated, totals.se[:, None], 0).max(axis=0)
    correlation, cutoff = ratio(totals.observed, spread), ratio(_cutoff(largest) * totals.se, spread)
    names = pd.Index(patterns.names)
    dependent = (correlation > cutoff) & (correlation >= DEPENDENT_FROM)
    columns = names[first], names[second], correlation, cutoff, dependent
    table = pd.DataFrame(dict(zip(_PAIR_COLUMNS, columns, strict=True)))
    return table.dropna().sort_values(["dependent", "correlation"], ascending=False, ignore_index=True)
