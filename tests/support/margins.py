"""C2 from its definition: every answer pattern is listed, and nothing is shared with the package's arithmetic."""

from itertools import combinations, product

import numpy as np
from scipy.linalg import block_diag, null_space
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax

Z, CHANCES = np.polynomial.hermite_e.hermegauss(81)


def pattern_chances(patterns, easiness, slopes, theta, fit):
    logits = easiness[:, :, None] + slopes[:, None, None] * theta
    if fit.guessing is not None:
        wrong = expit(-logits) * (1 - fit.guessing.estimate.to_numpy()[:, None, None])
        p = np.hstack([wrong, 1 - wrong])
    elif fit.model == "graded":
        p = -np.diff(expit(logits), axis=1, prepend=1, append=0)
    else:
        p = softmax(np.pad(logits.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))), axis=1)
    return p[np.arange(len(slopes)), patterns].prod(axis=1) @ CHANCES / CHANCES.sum()


def c2(fit, groups):
    """`groups` holds the scores of each of the fit's one or two groups, with NaN for no answer."""
    n_items, kinds = len(fit.items), fit.coefficients.kind
    easiness, sds = fit.coefficients.estimate[kinds == "item"].to_numpy(), np.sqrt(fit.variances.to_numpy())
    top = len(easiness) // n_items
    patterns = np.array(list(product(range(top + 1), repeat=n_items)))
    estimates = np.r_[easiness, fit.slopes.estimate * sds[0], fit.coefficients.estimate[kinds == "trait"] / sds[0]]
    estimates = np.append(estimates, sds[1:] / sds[0])

    def chances(values, number):
        steps, slopes, trait = np.split(values, [len(easiness), len(easiness) + n_items])
        theta = trait[0] + trait[1] * Z if number else Z
        return pattern_chances(patterns, steps.reshape(n_items, top), slopes, theta, fit)

    return c2_of(chances, estimates, patterns, groups)


def c2_of(chances, estimates, patterns, groups):
    """`chances(estimates, group)` are those of the patterns."""
    top = patterns.max()

    def margins(scores, centres):
        answers = [np.where(np.isnan(item), np.nan, item == c) for item in scores.T for c in range(1, top + 1)]
        return np.column_stack([*answers, *(one * other for one, other in combinations((scores - centres).T, 2))])

    residuals, covariances, derivatives = [], [], []
    for number, scores in enumerate(groups):
        possible, seen = (margins(each, np.nanmean(scores, axis=0)) for each in (patterns, scores))
        answered, p = np.isfinite(seen) * 1.0, chances(estimates, number)
        residuals.append(np.nansum(seen - p @ possible, axis=0))
        covariances.append(answered.T @ answered * np.cov(possible.T, aweights=p, ddof=0))
        derivatives.append((possible * answered.sum(axis=0)).T @ approx_fprime(estimates, chances, 1e-7, number))
    free = null_space(np.vstack(derivatives).T)
    left = np.concatenate(residuals) @ free
    return left @ np.linalg.solve(free.T @ block_diag(*covariances) @ free, left), len(left)
