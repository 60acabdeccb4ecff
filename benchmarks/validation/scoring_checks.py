"""How often the checks of new answers, panels and replicate weights stop good data and bad. About three minutes."""

from collections.abc import Callable, Iterator
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

import dif
import rasch
from benchmarks.harness import SURVEYS, markdown
from benchmarks.surveys import RealScale, real_scales
from benchmarks.validation.rasch.calibration import answers as simulated
from dif.calibration.learning import learn_scorer
from rasch.common.answers import read_answers
from rasch.common.sampling.panels import refuse_false_panel
from rasch.common.sampling.replicates import from_ratios
from rasch.fitting import scorer_of
from tests.support.enumeration import draw

SIZES, RUNS, FAULT_RUNS, PANELS = (50, 100, 200, 500), 25, 10, 200
WORLDS, REPLICATE_RUNS = 1_000, 100
ABORTION = ("gss2018.dta", "ab(any|defect|hlth|nomore|poor|rape|single)$", [], ["polviews", "degree"])
_MOST_FITTED = 2_000
Scorer = Callable[[pd.DataFrame], object]


def stops(check: Callable[..., object], *arguments: object) -> bool:
    try:
        check(*arguments)
    except rasch.DataError:
        return True
    return False


def codes_of(answers: pd.DataFrame) -> range:
    return range(int(answers.min(axis=None)), int(answers.max(axis=None)) + 1)


def calibrated(answers: pd.DataFrame, codes: range, *, slopes: bool = False) -> Scorer:
    data = rasch.declare(answers[:_MOST_FITTED], as_coded=answers.columns)
    if slopes:
        return learn_scorer(dif.fit(data, answers.columns, model="partial_credit", scale=codes, shape="normal"))[
            0
        ].score
    return scorer_of(rasch.fit(data, answers.columns, model="partial_credit", scale=codes)).score


def some(rng: np.random.Generator, answers: pd.DataFrame, size: int) -> pd.DataFrame:
    return answers.iloc[rng.permutation(len(answers))[:size]]


def parts(scale: RealScale) -> Iterator[list[pd.DataFrame]]:
    """For each column of groups, the answers of those with 100 persons or more."""
    for _, column in scale.groups.items():
        yield [part for _, part in scale.answers.groupby(column) if len(part) >= 100]


def false_stops(
    rng: np.random.Generator, scale: RealScale, scorers: list[Scorer], new: pd.DataFrame
) -> list[list[bool]]:
    sizes, codes = SIZES * RUNS, codes_of(scale.answers)
    random = [stops(scorer, some(rng, new, size)) for scorer in scorers for size in sizes]
    rank = new.mean(axis=1).rank(method="first", pct=True)
    thirds = [new[rank <= 1 / 3], new[rank > 2 / 3]]
    ends = [
        stops(scorer, some(rng, part, size))
        for part in thirds
        for scorer in scorers
        for size in sizes[: len(sizes) // 2]
    ]
    groups = []
    for same_column in parts(scale):
        fitted = [calibrated(some(rng, part, _MOST_FITTED), codes) for part in same_column]
        for one, other in permutations(range(len(fitted)), 2):
            groups += [stops(fitted[one], some(rng, same_column[other], size)) for size in (*SIZES, len(new))]
    return [random, ends, groups]


def faults(rng: np.random.Generator, answers: pd.DataFrame, codes: range) -> list[pd.DataFrame]:
    """One item reversed, a random half of them, all of them, and three or more codes in an order that skips about."""
    turned, items = codes[0] + codes[-1] - answers, rng.permutation(answers.columns)
    found = [answers.assign(**turned[items[:count]]) for count in (1, len(items) // 2, len(items))]
    return found + [answers.replace(list(codes), [*codes[1::2], *codes[::2]])] * (len(codes) > 2)


def scale_rows() -> tuple[list[list[str]], list[list[str]]]:
    good, bad, pooled = [], [], [[], [], []]
    for seed, scale in enumerate(real_scales(ABORTION)):
        rng, codes = np.random.default_rng(seed), codes_of(scale.answers)
        shuffled = some(rng, scale.answers, len(scale.answers))
        old, new = shuffled[::2], shuffled[1::2]
        scorers = [calibrated(old, codes, slopes=slopes) for slopes in (False, True)]
        found = false_stops(rng, scale, scorers, new)
        pooled = [all_runs + runs for all_runs, runs in zip(pooled, found, strict=True)]
        good.append([scale.name, *(f"{sum(runs)} of {len(runs)}" for runs in found)])
        shares = [
            np.mean(
                [
                    [stops(scorers[run % 2], wrong) for wrong in faults(rng, some(rng, new, size), codes)]
                    for run in range(FAULT_RUNS)
                ],
                axis=0,
            )
            for size in (50, 500)
        ]
        bad.append([scale.name, *(f"{small:.0%}, {large:.0%}" for small, large in zip(*shares, strict=True))])
    return [*good, ["All", *(f"{np.mean(runs):.2%}" for runs in pooled)]], bad


def random_world(rng: np.random.Generator) -> list[bool]:
    """Whether good answers are stopped, and the same with one item and with all reversed."""
    n_items, top = rng.integers(3, 16), rng.choice([1, 1, 2, 4, 6])
    slopes, codes = rng.lognormal(0, 0.3, n_items), range(top + 1)
    steps = np.add.outer(rng.normal(0, rng.uniform(0, 1.2), n_items), np.sort(rng.normal(size=top)))

    def survey(trait: np.ndarray, steps: np.ndarray) -> pd.DataFrame:
        items = [draw(rng, slope * trait, [one])["i1"] for slope, one in zip(slopes, steps, strict=True)]
        return pd.concat(items, axis=1, keys=[f"q{k}" for k in range(n_items)])

    try:
        scorer = calibrated(survey(rng.normal(0, 1.2, rng.choice([100, 300, 2_000])), steps), codes)
    except rasch.DataError:  # too few persons to place every answer
        return random_world(rng)
    trait = rng.normal(rng.uniform(-2, 2), rng.uniform(0.5, 2), rng.choice([*SIZES, 5_000]))
    new = survey(trait, steps + rng.normal(0, rng.uniform(0, 0.5), (n_items, 1)))
    return [stops(scorer, answers) for answers in (new, new.assign(q0=top - new["q0"]), top - new)]


def replicate_rows() -> list[list[str]]:
    rng, rows = np.random.default_rng(0), []

    def is_stopped(factors: np.ndarray, noise: float, method: tuple[str, float | None]) -> bool:
        psus = rng.permutation(len(factors))[: rng.integers(4, len(factors) + 1)]
        ratios = factors[rng.choice(psus, rng.choice([200, 2_000]))]
        ratios = ratios * rng.lognormal(-(noise**2) / 2, noise, ratios.shape)
        return stops(from_ratios, ratios.astype(np.float32), np.arange(len(ratios)), *method)

    halves = np.kron(hadamard(64)[1:], [[1], [-1]])
    pairs = np.kron(np.eye(40), [[1], [-1]])
    resampled = np.vstack([rng.multinomial(2, [1 / 3] * 3, 100).T * 1.5 for _ in range(30)])
    for name, factors, right, wrong in (
        ("BRR", 1 + halves, ("brr", None), ("brr", 0.5)),
        ("Fay's 0.3", 1 + 0.7 * halves, ("brr", 0.3), ("brr", None)),
        ("Fay's 0.75", 1 + 0.25 * halves, ("brr", 0.75), ("brr", 0.8)),
        ("JK1", (1 - np.eye(50)) * 50 / 49, ("jk1", None), ("bootstrap", None)),
        ("JK2, one half", 1 + pairs, ("jk2", None), ("brr", None)),
        ("JK2, both halves", np.hstack([1 + pairs, 1 - pairs]), ("jk2", None), ("jk1", None)),
        ("Bootstrap", resampled, ("bootstrap", None), ("bootstrap", 0.2)),
    ):
        shares = [
            np.mean([is_stopped(factors, noise, method) for _ in range(REPLICATE_RUNS)])
            for method in (right, wrong)
            for noise in (0, 0.1)
        ]
        stated = " ".join(str(part) for part in wrong if part)
        rows.append([name, f"{shares[0]:.0%}, {shares[1]:.0%}", stated, f"{shares[2]:.0%}, {shares[3]:.0%}"])
    return rows


def is_false_panel(answers: pd.DataFrame, ids: np.ndarray) -> bool:
    scores = read_answers(answers, answers.columns, model="partial_credit", scale=codes_of(answers)).scores
    return stops(refuse_false_panel, pd.DataFrame({"id": ids}), "id", scores, np.arange(len(ids)))


def panel_rows() -> list[list[str]]:
    rng, anxiety = np.random.default_rng(0), pd.read_csv(SURVEYS / "state_anxiety.csv")
    real = [scale.answers for scale in real_scales(ABORTION)]

    def true_panel(size: int) -> bool:
        rows = anxiety[anxiety["person"].isin(rng.permutation(anxiety["person"].unique())[:size])]
        return is_false_panel(rows.iloc[:, 2:], rows["person"].to_numpy())

    def unstable_panel(size: int) -> bool:
        trait = np.repeat(rng.normal(size=size), 2) + rng.normal(size=2 * size)
        return is_false_panel(simulated(rng, trait, 6), np.arange(2 * size) // 2)

    def restarting(n_places: int) -> Callable[[int], bool]:
        def once(size: int) -> bool:
            large = [answers for answers in real if len(answers) >= size * n_places]
            rows = some(rng, large[rng.integers(len(large))], size * n_places)
            return is_false_panel(rows, np.arange(len(rows)) % size)

        return once

    cases = {
        "The panel on state anxiety": true_panel,
        "Two waves of six binary items, whose traits correlate 0.5": unstable_panel,
        **{f"Real scales, with numbers that start again in {n} places": restarting(n) for n in (2, 4, 10)},
    }
    return [
        [name, *(f"{np.mean([once(size) for _ in range(PANELS)]):.1%}" for size in (25, 50, 200, 500))]
        for name, once in cases.items()
    ]


def section() -> str:
    good, bad = scale_rows()
    worlds = np.mean([random_world(np.random.default_rng(seed)) for seed in range(WORLDS)], axis=0)
    return f"""## Checks on new answers, panels and replicate weights

Each real scale is calibrated on a random half of its persons, {_MOST_FITTED:,} at most, under the Rasch model and with
free slopes in turn. The first table counts the samples of good answers that scoring stops. They have {SIZES[0]} to
{SIZES[-1]} persons from the other half, or from its lowest or highest third by the sum of the answers. In the last
column a Rasch calibration of one group, such as a country or a party, scores samples of another, of those sizes and
larger. In the CCES, the item on fear of other races runs against the others among conservatives.

{markdown(["Scale", "Random samples", "Lowest or highest third", "Another group"], good)}

The share of {FAULT_RUNS} miscoded samples that is stopped, with 50 and with 500 persons. No labels help here.

{markdown(["Scale", "One item reversed", "Half reversed", "All reversed", "Codes out of order"], bad)}

No constant was chosen on the next {WORLDS:,} random scales. They have 3 to 15 items of 2 to 7 answers with unequal
slopes, and a Rasch calibration on 100 to 2,000 persons. The 50 to 5,000 new persons lie up to 2 logits away, and their
items drift with a standard deviation of up to 0.5. Good answers were stopped in {worlds[0]:.1%}, those with one item
reversed in {worlds[1]:.0%}, and those with all reversed in {worlds[2]:.0%}. Reversing all of a few items that are about
equally hard leaves no trace in the answers.

The share of {PANELS} samples that is stopped as no panel, by the number of distinct identifiers. No column names the
wave.

{markdown(["Data", "25", "50", "200", "500"], panel_rows())}

The share of {REPLICATE_RUNS} sets of replicate weights that is refused, in domains of four PSUs or more: first
as they are made, and then with each weight adjusted by a random 10%.

{markdown(["Weights", "Under the right method", "A wrong one", "Under that"], replicate_rows())}
"""
