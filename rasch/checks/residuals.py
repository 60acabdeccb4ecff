"""Item fit, person fit and residual correlations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rasch.cml.sample import Calibration
from rasch.cml.sufficient import take_rows
from rasch.common.arrays import Floats, Ints, ratio
from rasch.common.curves import category_probabilities, moments
from rasch.common.errors import require_whole
from rasch.persons import Persons

_NO_VARIANCE = 1e-9  # an answer that the score fixes


@dataclass(frozen=True, eq=False)
class _Residuals:
    """For a chunk of rows, by row and item. All are zero where there is no answer."""

    rows: Ints
    answered: Floats
    residual: Floats
    variance: Floats
    probabilities: Floats
    """By score as well, which comes first."""


def _at_estimates(persons: Persons) -> Iterator[_Residuals]:
    """Residuals at the ML person estimates, where those are finite."""
    cell = persons.reduced[1]
    for rows in persons.fitted.sample.chunks(np.flatnonzero(np.isfinite(persons.ml.estimate[cell]))):
        cells, place = np.unique(cell[rows], return_inverse=True)
        probabilities = category_probabilities(persons.log_weights, persons.ml.estimate[cells])[0]
        mean, variance = moments(probabilities)
        scores = take_rows(persons.scores, rows)
        answered = (scores >= 0).astype(np.float64)
        yield _Residuals(
            rows, answered, (scores - mean[place]) * answered, variance[place] * answered, probabilities[:, place]
        )


def _given_scores(fitted: Calibration) -> Iterator[tuple[_Residuals, Floats]]:
    """Residuals from the expectation given the raw score, with each person's part in the gradient."""
    support = fitted.solution.support
    for rows, observed, expected in fitted.expectations(fitted.informative):
        probabilities = np.zeros((fitted.sample.width, len(rows), len(support.used)))
        probabilities[support.score, :, support.item] = expected.T
        probabilities[support.lowest, :, np.arange(len(support.used))] = 1 - probabilities.sum(axis=0).T
        mean, variance = moments(probabilities)
        scores = take_rows(fitted.sample.scores, rows)
        answered = (scores >= 0).astype(np.float64)
        yield (
            _Residuals(rows, answered, (scores - mean) * answered, variance * answered, probabilities),
            observed - expected,
        )


def _mean_square_terms(chunk: _Residuals) -> Floats:
    """The numerators and denominators of infit and outfit."""
    squares = chunk.residual**2
    return np.array([squares, chunk.variance, ratio(squares, chunk.variance, 0), chunk.answered])


def item_fit(persons: Persons) -> pd.DataFrame:
    sample = persons.fitted.sample
    terms = (sample.weight[chunk.rows] @ _mean_square_terms(chunk) for chunk in _at_estimates(persons))
    sums = sum(terms, np.zeros((4, len(sample.items))))
    columns = {"infit": ratio(sums[0], sums[1]), "outfit": ratio(sums[2], sums[3])}
    for name, excess, se in zip(("infit", "outfit"), *_conditional_fit(persons.fitted), strict=True):
        p_value = np.where(se == 0, 1.0, sample.sampling.p_values(ratio(excess, se)))
        columns |= {f"conditional_{name}": 1 + excess, f"conditional_{name}_se": se, f"conditional_{name}_p": p_value}
    return pd.DataFrame(columns, index=pd.Index(sample.items, name="item"))


def _excess_terms(chunk: _Residuals) -> tuple[Floats, Floats, Floats]:
    """By row, infit or outfit, and item: the squared residual less its expectation, its variance, and the divisor."""
    varies = chunk.variance > _NO_VARIANCE
    scale: Floats = np.stack([varies, ratio(varies.astype(np.float64), chunk.variance, 0)], axis=1)
    deviations = np.arange(len(chunk.probabilities))[:, None, None] - moments(chunk.probabilities)[0]
    spread = np.maximum(((deviations**2 - chunk.variance) ** 2 * chunk.probabilities).sum(axis=0), 0)
    excess = chunk.residual**2 - chunk.variance
    return scale * excess[:, None], scale**2 * spread[:, None], scale * chunk.variance[:, None]


def _conditional_fit(fitted: Calibration) -> tuple[Floats, Floats]:
    """Conditional infit and outfit less 1, and their standard errors.

    The model gives the variance for known item parameters. It is scaled by the share that the data show to be left
    once the parameters are estimated, which under a sampling design carries the design effect too.
    """
    sample, n_items = fitted.sample, len(fitted.sample.items)
    sums, slopes = np.zeros((4, 2 * n_items)), np.zeros((fitted.solution.support.size, 2 * n_items))
    for chunk, gradients in _given_scores(fitted):
        weight = sample.weight[chunk.rows]
        excess, spread, divisor = (terms.reshape(len(weight), -1) for terms in _excess_terms(chunk))
        sums += [weight @ terms for terms in (excess, spread, divisor, excess**2)]
        slopes += (gradients.T * weight) @ excess
    excess, spread, divisor, raw = sums
    absorbed = fitted.solution.covariance @ slopes
    blocks = (
        (chunk.rows, _excess_terms(chunk)[0].reshape(len(chunk.rows), -1) - gradients @ absorbed)
        for chunk, gradients in _given_scores(fitted)
    )
    if sample.sampling.design_based:
        left = np.diag(sample.sampling.covariance(blocks))
    else:
        left = sum((sample.weight[rows] @ terms**2 for rows, terms in blocks), np.zeros(2 * n_items))
    variance = spread * ratio(np.maximum(left, 0), raw, 0)
    variance[variance < 1e-12 * divisor] = 0  # with two items, say, estimation leaves nothing to test
    return ratio(excess, divisor).reshape(2, -1), ratio(np.sqrt(variance), divisor).reshape(2, -1)


def person_fit(persons: Persons) -> dict[str, Floats]:
    infit, outfit, lz = np.full((3, len(persons.scores)), np.nan)
    for chunk in _at_estimates(persons):
        sums = _mean_square_terms(chunk).sum(axis=2)
        infit[chunk.rows], outfit[chunk.rows] = ratio(sums[0], sums[1]), ratio(sums[2], sums[3])
        lz[chunk.rows] = _standardised_likelihood(chunk, np.maximum(take_rows(persons.scores, chunk.rows), 0))
    return {"infit": infit, "outfit": outfit, "lz": lz}


def _standardised_likelihood(chunk: _Residuals, scores: Ints) -> Floats:
    """The answers' log-likelihood in standard units, with the variance that is left once the trait is estimated."""
    logs = np.log(np.maximum(chunk.probabilities, 1e-300))
    logs = (logs - (chunk.probabilities * logs).sum(axis=0)) * chunk.answered
    weighted = chunk.probabilities * logs
    with_score = np.arange(len(logs)) @ weighted.sum(axis=2)
    variance = (weighted * logs).sum(axis=(0, 2)) - ratio(with_score**2, chunk.variance.sum(axis=1), 0)
    observed = np.take_along_axis(logs, scores[None], axis=0).sum(axis=(0, 2))
    return ratio(observed, np.sqrt(np.where(variance > _NO_VARIANCE, variance, 0)), 0)


def q3(persons: Persons) -> pd.DataFrame:
    sample = persons.fitted.sample
    sums = np.zeros((4, len(sample.items), len(sample.items)))
    for chunk in _at_estimates(persons):
        weight = sample.weight[chunk.rows, None]
        both, weighted = chunk.answered * weight, chunk.residual * weight
        sums += [
            chunk.answered.T @ both,
            chunk.residual.T @ both,
            (chunk.residual**2).T @ both,
            chunk.residual.T @ weighted,
        ]
    count, total, squares, products = sums
    mean = ratio(total, count, 0)
    spread = np.sqrt(np.where(squares - mean * total > 1e-10 * count, squares - mean * total, 0))
    names = pd.Index(sample.items, name="item")
    return pd.DataFrame(np.clip(ratio(products - mean * total.T, spread * spread.T), -1, 1), index=names, columns=names)


def q3_pairs(correlations: pd.DataFrame) -> pd.DataFrame:
    items, (first, second) = correlations.index, np.triu_indices(len(correlations), 1)
    pairs = pd.DataFrame({"item": items[first], "other": items[second], "q3": correlations.to_numpy()[first, second]})
    pairs = pairs.dropna().sort_values("q3", ascending=False, kind="stable", ignore_index=True)
    return pairs.assign(excess=pairs["q3"] - pairs["q3"].mean())


def observed_scores(persons: Persons, bins: int) -> pd.DataFrame:
    require_whole("bins", bins, 1)
    fitted, sample = persons.fitted, persons.fitted.sample
    trait = persons.warm.estimate[persons.reduced[1]]
    values, value_of_row = np.unique(trait[fitted.informative].round(6), return_inverse=True)
    mass = np.bincount(value_of_row, sample.weight[fitted.informative])
    share = (np.cumsum(mass) - mass / 2) / mass.sum()
    bin_of_row = np.zeros(len(trait), dtype=np.int64)
    bin_of_row[fitted.informative] = (
        value_of_row if len(values) <= bins else (share * bins).astype(np.int64)[value_of_row]
    )
    n_bins, counts = min(bins, len(values)), sample.sampling.counts
    sums = np.zeros((5, n_bins, len(sample.items)))
    for chunk, _ in _given_scores(fitted):
        member = bin_of_row[chunk.rows] == np.arange(n_bins)[:, None]
        scores = take_rows(sample.scores, chunk.rows) * chunk.answered
        terms = [chunk.answered, chunk.answered * trait[chunk.rows, None], scores, scores - chunk.residual]
        sums[:4] += (member * sample.weight[chunk.rows]) @ np.array(terms)
        sums[4] += (member if counts is None else member * counts[chunk.rows]) @ chunk.answered
    item, position = np.nonzero(sums[0].T * fitted.solution.support.estimated[:, None])
    weight, location, observed, expected, n_persons = sums[:, position, item]
    return pd.DataFrame(
        {
            "item": pd.Index(sample.items)[item],
            "trait": location / weight,
            "n_persons": n_persons.astype(np.int64),
            "observed": observed / weight,
            "expected": expected / weight,
        }
    )
