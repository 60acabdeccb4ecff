"""Simulated surveys for the DIF tests, and a plain marginal likelihood that shares no code with the engine."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

GRID = np.linspace(-7, 7, 141)
LOG_PRIOR = -(GRID**2) / 2 - logsumexp(-(GRID**2) / 2)


def simulated(persons=300, tops=(1, 1, 1, 1), *, seed=0, missing=0.0, clusters=8, cluster_sd=0.0, sds=(1.2, 1.2, 1.2)):
    """Three groups, a continuous x, weights and clusters; q2 is easier in group b."""
    rng = np.random.default_rng(seed)
    group, school = rng.integers(3, size=persons), rng.integers(clusters, size=persons)
    data = pd.DataFrame({"group": np.array(["a", "b", "c"])[group], "x": rng.normal(size=persons), "school": school})
    data["w"], data["n"] = rng.uniform(0.3, 3, persons), rng.integers(1, 4, persons)
    trait = 0.4 * group + 0.3 * data.x + np.array(sds)[group] * rng.normal(size=persons)
    trait = (trait + cluster_sd * rng.normal(size=clusters)[school]).to_numpy()
    for number, (top, easiness) in enumerate(zip(tops, np.linspace(0.6, -1.2, len(tops)), strict=True)):
        scores = np.arange(top + 1)
        logits = scores * (trait + easiness + 0.6 * (number == 1) * (group == 1))[:, None] - 0.3 * scores * (
            scores - top
        )
        answers = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        data[f"q{number + 1}"] = np.where(rng.random(persons) < missing, np.nan, answers)
    return data


def items_of(data):
    return [name for name in data if name[0] in "qi" and name[1:].isdigit()]


def term_values(data, term):
    values = np.ones(len(data))
    for factor in term:
        column, _, level = factor.rstrip("]").partition("[")
        values *= (data[column] == level if level else data[column]).to_numpy(float)
    return values


def log_joint(data, coefficients, theta):
    """log P(answers | trait), (person, ...), from coefficients by name; theta is the random part of the trait."""
    parts = [
        (name.split(":")[0], term_values(data, name.split(":")[1:]) * value) for name, value in coefficients.items()
    ]
    theta = (theta.T + sum((values for owner, values in parts if owner == "trait"), np.zeros(len(data)))).T
    total = np.zeros(theta.shape)
    for item in items_of(data):
        answers, top = data[item].to_numpy(float), int(data[item].max())
        logits = [np.zeros(theta.shape)]
        for step in range(1, top + 1):
            owners = (item, f"{item}[{step - 1}|{step}]", f"step[{step - 1}|{step}]")
            logits.append(logits[-1] + (theta.T + sum(values for owner, values in parts if owner in owners)).T)
        logits = np.array(logits)
        given = logits[np.nan_to_num(answers).astype(int), np.arange(len(data))] - logsumexp(logits, axis=0)
        given[np.isnan(answers)] = 0
        total += given
    return total


def person_logliks(data, coefficients, sd, shift=0.0):
    theta = np.broadcast_to(sd, len(data))[:, None] * GRID + shift
    return logsumexp(log_joint(data, coefficients, theta) + LOG_PRIOR, axis=1)


def deviance(data, coefficients, sd, cluster_sd=None):
    if cluster_sd is None:
        return -2 * person_logliks(data, coefficients, sd).sum()
    at_nodes = np.array([person_logliks(data, coefficients, sd, cluster_sd * v) for v in GRID[20:-20:2]]).T
    prior = LOG_PRIOR[20:-20:2] - logsumexp(LOG_PRIOR[20:-20:2])
    return -2 * logsumexp(pd.DataFrame(at_nodes).groupby(data.school.to_numpy()).sum().to_numpy() + prior, axis=1).sum()
