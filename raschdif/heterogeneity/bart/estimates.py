"""The frames of a result, on one scale at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.common.arrays import Floats, group_rows
from rasch.common.bounds import require_within
from rasch.common.columns import is_list
from rasch.common.errors import DataError, suggestion
from rasch.common.significance import TestResult
from raschdif.heterogeneity import limits
from raschdif.heterogeneity.bart.posterior import BartPosterior
from raschdif.heterogeneity.bart.summaries import LEVEL, banded, diagnostics, signal_share, smoothed, wald
from raschdif.heterogeneity.data.coding import Bytes, TreeCoding
from raschdif.heterogeneity.regression.robust import RobustEstimate
from raschdif.mcmc.draws import intervals

PERCENTILES = (0, 5, 25, 50, 75, 95, 100)

_POINT = ["mean", "sd", "lower", "upper", "band_lower", "band_upper", "ess", "r_hat"]
_TEST = ["statistic", "df", "p_value", "note"]
_SURFACE = ["covariate", "other", "value", "label", "other_value", "other_label", "n", *_POINT]


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """Treatment effects on one scale. Intervals and bands are 95%.

    Attributes
    ----------
    ate
        The average effect over the fitted rows or, with sampling weights, over their population.
    average
        The average effect's mean, sd, lower, upper, ess and r_hat. On the outcome's scale, the first four come
        from a regression that follows the design.
    individual
        On the index of the fitted rows: the effect's mean, sd, lower and upper, and the expected outcome under
        `control` and when `treated`.
    spread
        The persons at some percentiles of the effect: mean, sd, lower, upper, ess, r_hat.
    curves
        The average effect with one covariate set to each of its values: covariate, value, label, n (the rows at or
        nearest the value), mean, sd, lower and upper (pointwise), band_lower and band_upper (simultaneous), ess, r_hat,
        and the `smoothed` mean, whose shape a split sample tests.
    wald
        By covariate: the curve's `lowest` and `highest` mean, the `gap` between its smoothed extremes, its
        `signal_share`, and the paper's Wald statistic that it is flat, which does not hold its size.
    surfaces
        As `curves`, over pairs of covariates: covariate, other, value, label, other_value, other_label, and so on.
    surface_wald
        By pair: the descriptive Wald statistic that the two covariates change the effect additively.
    """

    ate: float
    average: "pd.Series[float]"
    individual: pd.DataFrame
    spread: pd.DataFrame
    curves: pd.DataFrame
    wald: pd.DataFrame
    surfaces: pd.DataFrame
    surface_wald: pd.DataFrame


def estimates(posterior: BartPosterior, effects: Floats, design_average: RobustEstimate) -> list[Estimates]:
    """For each scale, from the draws of the average effect and of the curves."""
    problem = posterior.problem
    n_chains = problem.sampler.chains
    persons = predictions(posterior, problem.bins, problem.trial.index)
    found = []
    for scale, (draws, individual) in enumerate(zip(effects, persons, strict=True)):
        overall = posterior.widened(draws[:, :1])
        average = pd.DataFrame(intervals(overall, LEVEL) | diagnostics(overall, n_chains)).iloc[0].rename("ate")
        if scale == 0:
            average[["mean", "sd"]] = design_average.estimate, design_average.se
            average[["lower", "upper"]] = design_average.interval()
        curves, tests = _curves(posterior, draws[:, 1:])
        spread = _spread(posterior, individual["mean"].to_numpy(), scale)
        found.append(
            Estimates(float(average["mean"]), average, individual, spread, curves, tests, *_pair_frames([], []))
        )
    return found


def predictions(posterior: BartPosterior, bins: Bytes, index: pd.Index) -> list[pd.DataFrame]:
    """For each scale, the rows' effects and expected outcomes. Equal rows are worked out once."""
    group, first = group_rows(bins, bins.shape[1])
    blocks = [
        [
            pd.DataFrame(intervals(posterior.widened(treated - control), LEVEL)).assign(
                control=control.mean(axis=0, dtype=np.float64), treated=treated.mean(axis=0, dtype=np.float64)
            )
            for control, treated in scales
        ]
        for scales in posterior.problem.outcomes(posterior.forest, bins[:, first])
    ]
    return [pd.concat(frames).iloc[group].set_axis(index) for frames in zip(*blocks, strict=True)]


def _spread(posterior: BartPosterior, means: Floats, scale: int) -> pd.DataFrame:
    problem = posterior.problem
    order = np.argsort(means)
    weight = problem.trial.assignment.weight[order]
    ranks = np.cumsum(weight) - weight / 2
    wanted = ranks[0] + np.array(PERCENTILES) / 100 * np.ptp(ranks)
    rows = order[np.rint(np.interp(wanted, ranks, np.arange(len(order)))).astype(int)]
    control, treated = next(problem.outcomes(posterior.forest, problem.bins[:, rows]))[scale]
    effects = posterior.widened(treated - control)
    columns = intervals(effects, LEVEL) | diagnostics(effects, problem.sampler.chains)
    return pd.DataFrame(columns, index=pd.Index(PERCENTILES, name="percentile"))


def _test_row(test: TestResult) -> dict[str, object]:
    return {field: getattr(test, field) for field in _TEST}


def _curves(posterior: BartPosterior, draws: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Shapes and signal shares only propose moderators, and come from the draws as they are."""
    problem, frames, tests, start = posterior.problem, [], {}, 0
    for coding in problem.codings:
        grid = coding.grid()
        curve, start = draws[:, start : start + len(grid)], start + len(grid)
        values, labels = coding.names(grid)
        counts = np.bincount(coding.nearest(grid), minlength=len(grid))
        points = pd.DataFrame(
            {"covariate": coding.name, "value": pd.Series(values, dtype=object), "label": labels, "n": counts}
        )
        shape, known = curve.mean(axis=0), ~np.isnan(grid)
        if not coding.categorical and known.sum() > 2:
            shape[known] = smoothed(curve[:, known], counts[known].astype(float))
        widened = posterior.widened(curve)
        frames.append(points.join(banded(widened, problem.sampler.chains)).assign(smoothed=shape))
        tests[coding.name] = {
            "lowest": curve.mean(axis=0).min(),
            "highest": curve.mean(axis=0).max(),
            "gap": np.ptp(shape),
            "signal_share": signal_share(curve, counts.astype(float)),
            **_test_row(wald(coding.name, np.diff(widened, axis=1), problem.centre_and_range[1])),
        }
    curves = pd.concat(frames, ignore_index=True).infer_objects()
    return curves, pd.DataFrame.from_dict(tests, orient="index").rename_axis("covariate")


def read_pairs(pairs: Iterable[Sequence[str]], names: Sequence[str]) -> list[tuple[str, str]]:
    """Distinct pairs of two different covariates."""
    found: dict[frozenset[str], tuple[str, str]] = {}
    for pair in pairs if isinstance(pairs, Iterable) and not isinstance(pairs, str) else [pairs]:
        if not is_list(pair) or len(pair) != 2 or pair[0] == pair[1]:
            raise DataError(f"pairs must list pairs of different covariates, as in [('age', 'sex')], not {pair!r}.")
        for name in pair:
            if name not in names:
                raise DataError(
                    f"pairs names {name!r}, which is not a covariate that varies. {suggestion(name, names)}"
                )
        found.setdefault(frozenset(pair), (pair[0], pair[1]))
    require_within(len(found), limits.MAX_PAIRS, "pairs", "Ask for fewer.")
    return list(found.values())


def surface_size(one: TreeCoding, other: TreeCoding) -> int:
    return len(one.grid(coarse=True)) * len(other.grid(coarse=True))


def surfaces(
    posterior: BartPosterior, pairs: Sequence[tuple[TreeCoding, TreeCoding]]
) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each scale, the surfaces and their Wald statistics."""
    problem = posterior.problem
    if not pairs:
        return [_pair_frames([], [])] * (1 + problem.trial.binary)
    cells = [_cells(one, other) for one, other in pairs]
    paths = []
    for one, other in pairs:
        rows, columns = np.meshgrid(one.grid(coarse=True), other.grid(coarse=True), indexing="ij")
        paths.append(problem.path({one: rows.ravel(), other: columns.ravel()}))
    found = []
    for draws in problem.mean_effects(posterior.forest, paths):
        frames, tests = [], []
        parts = np.split(posterior.widened(draws), np.cumsum([len(path) for path in paths])[:-1], axis=1)
        for (one, other), points, part in zip(pairs, cells, parts, strict=True):
            frames.append(points.join(banded(part, problem.sampler.chains)))
            table = part.reshape(len(part), len(one.grid(coarse=True)), -1)
            crossed = np.diff(np.diff(table, axis=1), axis=2).reshape(len(part), -1)
            test = wald(f"{one.name} by {other.name}", crossed, problem.centre_and_range[1])
            tests.append({"covariate": one.name, "other": other.name, **_test_row(test)})
        found.append(_pair_frames(frames, tests))
    return found


def _cells(one: TreeCoding, other: TreeCoding) -> pd.DataFrame:
    grid, other_grid = one.grid(coarse=True), other.grid(coarse=True)
    (values, labels), (other_values, other_labels) = one.names(grid), other.names(other_grid)
    row, column = np.divmod(np.arange(len(grid) * len(other_grid)), len(other_grid))
    return pd.DataFrame(
        {
            "covariate": one.name,
            "other": other.name,
            "value": pd.Series([values[k] for k in row], dtype=object),
            "label": [labels[k] for k in row],
            "other_value": pd.Series([other_values[k] for k in column], dtype=object),
            "other_label": [other_labels[k] for k in column],
            "n": np.bincount(one.nearest(grid) * len(other_grid) + other.nearest(other_grid), minlength=len(row)),
        }
    )


def _pair_frames(frames: list[pd.DataFrame], tests: list[dict[str, object]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    points = pd.concat(frames, ignore_index=True).infer_objects() if frames else pd.DataFrame(columns=_SURFACE)
    return points, pd.DataFrame(tests, columns=["covariate", "other", *_TEST]).set_index(["covariate", "other"])
