"""The default DIF model's deviance, written out from docs/methods/dif.md. It shares no code with the engine."""

import numpy as np
import pandas as pd
from mixed import items_of
from scipy.special import expit, logit, logsumexp

T = np.linspace(-20, 20, 401)
SHAPE_SDS = {"lower tail": (1.2, 0.7), "upper tail": (1.2, 0.7), "floor": (0.4, 0.25), "ceiling": (0.4, 0.25)}


def all_values(fit):
    """Every coefficient by name, with the slopes, the spread and the shapes."""
    design = fit._solution.problem.design
    return pd.Series(design.values(fit._solution.parameters), design.names)


def standard_trait(shapes):
    """Values of z, and the logs of their probabilities."""
    log_density = -(T**2) / 2
    for side, name in ((-1, "lower tail"), (1, "upper tail")):
        y = side * T - 0.6
        log_density += 0.9 * (1 - np.exp(-shapes[name])) * (y + np.hypot(y, 1)) ** 2 / 8
    density = np.exp(log_density)
    for side, name in ((-1, "floor"), (1, "ceiling")):
        density += shapes[name] ** 2 * np.exp(-(((side * T - 4.5) / 0.75) ** 2) / 2) / 0.75
    chances = density / density.sum()
    gaps = T - chances @ T
    return gaps / np.sqrt(chances @ gaps**2), np.log(chances + 1e-300)


def log_chances(logits, model=None, guessing=0.0):
    """By score and node, from the steps' logits."""
    if model == "graded":
        at_least = np.vstack([np.ones(logits.shape[1]), expit(logits), np.zeros(logits.shape[1])])
        return np.log(np.maximum(at_least[:-1] - at_least[1:], 1e-300))
    if guessing and len(logits) == 1:
        wrong = (1 - guessing) * expit(-logits[0])
        return np.log(np.maximum([wrong, 1 - wrong], 1e-300))
    sums = np.vstack([np.zeros(logits.shape[1]), logits.cumsum(axis=0)])
    return sums - logsumexp(sums, axis=0)


def person_logliks(data, values, shift=0.0, **family):
    logliks = np.zeros(len(data))
    for rows, _, terms in log_joints(data, values, shift, **family):
        logliks[rows] = logsumexp(terms, axis=1)
    return logliks


def log_joints(data, values, shift=0.0, model=None, guessing=0.0):
    """For groups a and b, with `values` as from `all_values`: the rows, the trait's values, and the terms by both."""
    for group in "ab":

        def value(name, group=group):
            return values.get(name, 0.0) + values.get(f"{name}:group[{group}]", 0.0)

        z, terms = standard_trait({name: value(f"trait[{name}]") for name in SHAPE_SDS})
        theta, rows = value("trait") + np.exp(value("trait[spread]")) * z + shift, (data.group == group).to_numpy()
        for item in items_of(data):
            top, answers = int(data[item].max()), data[item].to_numpy(float)[rows]
            steps = [value(item) + value(f"{item}[{step}|{step + 1}]") for step in range(top)]
            logits = np.array(steps)[:, None] + value(f"{item}[slope]") * theta
            chance = expit(logit(0.2) + value(f"{item}[guessing]")) if guessing == "auto" else guessing
            given = log_chances(logits, model, chance)[np.nan_to_num(answers).astype(int)]
            terms = terms + np.where(np.isnan(answers)[:, None], 0, given)
        yield rows, theta, terms


def penalty(values):
    """For two groups of one size."""
    total = 0.0
    for name, slope in values[values.index.str.endswith("[slope]")].items():
        total += ((slope - 1) ** 2 + (slope + values.get(f"{name}:group[b]", 0.0) - 1) ** 2) / 2 / 0.4**2
    total += values["trait[spread]:group[b]"] ** 2 / 2 / 0.4**2
    guesses = values[values.index.str.endswith("[guessing]")]
    common = guesses.sum() / (len(guesses) + 1)  # its most probable value
    total += (((guesses - common) ** 2).sum() + common**2) / 0.5**2
    for name, (sd, group_sd) in SHAPE_SDS.items():
        first, gap = values.get(f"trait[{name}]", 0.0), values.get(f"trait[{name}]:group[b]", 0.0)
        total += (first + gap / 2) ** 2 / sd**2 + gap**2 / 2 / group_sd**2
    return total


def deviance(data, values, cluster_sd=None, **family):
    values, slopes = values.copy(), values.index.str.endswith("[slope]")
    values[slopes] /= np.sqrt((values[slopes] ** 2).mean())
    if cluster_sd is None:
        return penalty(values) - 2 * person_logliks(data, values, **family).sum()
    v = np.linspace(-5, 5, 41)
    at_nodes = pd.DataFrame([person_logliks(data, values, cluster_sd * node, **family) for node in v]).T
    by_cluster = at_nodes.groupby(data.school.to_numpy()).sum().to_numpy() - v**2 / 2 - logsumexp(-(v**2) / 2)
    return penalty(values) - 2 * logsumexp(by_cluster, axis=1).sum()


def scale(persons, n_items, *, seed=0, top=1, gap=1.0, floor=0.0, skewed=False, missing=0.0, tilt=0.0):
    """Two groups and unequal slopes. The only DIF is `tilt`, which is added to the slope of q2 in group b."""
    rng = np.random.default_rng(seed)
    second, school = np.arange(persons) % 2, rng.integers(20, size=persons)
    spread = (rng.gamma(3, size=persons) - 3) / np.sqrt(3) if skewed else rng.normal(size=persons)
    trait = 1.3 * (spread + gap * (second - 0.5)) + 0.3 * rng.normal(size=20)[school]
    slopes = np.resize([0.6, 1.0, 1.5, 0.8], n_items) + tilt * np.outer(second, np.arange(n_items) == 1)
    logits = (slopes * (trait[:, None] - np.linspace(-1, 1, n_items)))[..., None] * np.arange(top + 1)
    answers = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2)
    answers *= (rng.random(persons) > floor * (2 - second))[:, None]
    data = pd.DataFrame(answers, columns=[f"q{number + 1}" for number in range(n_items)])
    data = data.mask(rng.random(data.shape) < missing)
    return data.assign(group=np.array(["a", "b"])[second], school=school, w=rng.uniform(0.5, 2, persons))
