"""How often scoring stops good and miscoded answers to real scales, and the same for panels. About five minutes."""

from collections.abc import Callable, Iterator
from itertools import permutations

import numpy as np
import pandas as pd

import dif
import rasch
from benchmarks.harness import SURVEYS, markdown
from benchmarks.real_scales import RealScale, real_scales
from benchmarks.validation.rasch.calibration import answers as simulated
from dif.calibration.learning import learn_scorer
from rasch.common.answers import read_answers
from rasch.common.sampling.panels import refuse_false_panel
from rasch.fitting import scorer_of

SIZES, RUNS, FAULT_RUNS, PANELS = (50, 100, 200, 500), 25, 10, 200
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
    for seed, scale in enumerate(real_scales()):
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


def is_false_panel(answers: pd.DataFrame, ids: np.ndarray) -> bool:
    scores = read_answers(answers, answers.columns, model="partial_credit", scale=codes_of(answers)).scores
    return stops(refuse_false_panel, pd.DataFrame({"id": ids}), "id", scores, np.arange(len(ids)))


def panel_rows() -> list[list[str]]:
    rng, anxiety = np.random.default_rng(0), pd.read_csv(SURVEYS / "state_anxiety.csv")
    real = [scale.answers for scale in real_scales()]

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
    return f"""## Checks on new answers and on panels

Each real scale is calibrated on a random half of its persons, {_MOST_FITTED:,} at most, under the Rasch model and with
free slopes in turn. The first table counts the samples of good answers that scoring stops. They have {SIZES[0]} to
{SIZES[-1]} persons from the other half, or from its lowest or highest third by the sum of the answers. In the last
column a Rasch calibration of one group, such as a country or a party, scores samples of another, and up to half as many
of its persons as the survey has.

{markdown(["Scale", "Random samples", "Lowest or highest third", "Another group"], good)}

The share of {FAULT_RUNS} miscoded samples that is stopped, with 50 and with 500 persons. No labels help here.

{markdown(["Scale", "One item reversed", "Half reversed", "All reversed", "Codes out of order"], bad)}

The share of {PANELS} samples that is stopped as no panel, by the number of distinct identifiers. No column names the
wave.

{markdown(["Data", "25", "50", "200", "500"], panel_rows())}
"""
