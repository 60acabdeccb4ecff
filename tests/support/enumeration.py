"""The partial-credit model by listing every answer pattern, and data drawn from it. Shares no code with `rasch`."""

import itertools

import numpy as np
import pandas as pd


def draw(rng, trait, thresholds, missing=0.0):
    """Answers to items i1, i2, ..., each given by its list of thresholds."""
    columns = {}
    for number, steps in enumerate(thresholds, start=1):
        logits = np.cumsum(trait[:, None] - np.append(0, steps), axis=1)
        scores = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        columns[f"i{number}"] = np.where(rng.random(len(trait)) < missing, np.nan, scores) if missing else scores
    return pd.DataFrame(columns)


def rivals(row, highest):
    """Every pattern with the row's raw score on the row's items, with NaN for the others."""
    choices = [[np.nan] if np.isnan(answer) else range(top + 1) for answer, top in zip(row, highest, strict=True)]
    patterns = np.array(list(itertools.product(*choices)), dtype=float)
    return patterns[np.nansum(patterns, axis=1) == np.nansum(row)]


def passed(patterns, highest):
    """For each threshold, whether the pattern is above it."""
    patterns = np.atleast_2d(patterns)
    return np.array([patterns[:, i] > step for i, top in enumerate(highest) for step in range(top)], dtype=float).T


def by_person(answers, highest, thresholds):
    """Each person's conditional log-likelihood, its gradient in the thresholds, and its information."""
    known, results = {}, []
    for row in np.asarray(answers, dtype=float):
        if row.tobytes() not in known:
            others, own = passed(rivals(row, highest), highest), passed(row, highest)[0]
            logs = -others @ thresholds
            log_total = np.logaddexp.reduce(logs)
            chance = np.exp(logs - log_total)
            mean = chance @ others
            information = ((others - mean).T * chance) @ (others - mean)
            known[row.tobytes()] = (-own @ thresholds - log_total, mean - own, information)
        results.append(known[row.tobytes()])
    return tuple(np.array(part) for part in zip(*results, strict=True))


def has_finite_estimates(answers, highest):
    """By linear programming: no direction but the origin's leaves every pattern at least as likely as its rivals."""
    from scipy.optimize import linprog

    rows = np.asarray(answers, dtype=float)
    gaps = np.vstack([passed(row, highest) - passed(rivals(row, highest), highest) for row in rows])
    if np.linalg.matrix_rank(gaps) < gaps.shape[1] - 1:
        return False
    return linprog(gaps.sum(axis=0), A_ub=gaps, b_ub=np.zeros(len(gaps)), bounds=(-1, 1)).fun > -1e-7
