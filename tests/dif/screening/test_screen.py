"""The screen's decision: likelihood ratios, effects and anchors."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from enumeration import draw
from scipy.optimize import minimize
from surveys import case, reference, survey

import dif
import rasch
from dif.screening.anchors import Candidates, purify
from dif.screening.conditional.ratios import LikelihoodRatios
from dif.screening.grouping import read_grouping
from rasch import DataError, TestResult
from rasch.cml.sample import read_sample

FIVE = ["i1", "i2", "i3", "i4", "i5"]
BOTH = pytest.mark.parametrize("slopes", ["auto", "equal"])
TESTS = ["statistic", "df", "p_value", "p_holm", "flagged"]


def simulated(thresholds, shifts, n=300, seed=0, missing=0.0):
    """Groups g0, g1, ... of falling trait. `shifts[g]` maps an item's position to how much harder it is there."""
    rng, frames = np.random.default_rng(seed), []
    for g, own in enumerate(shifts):
        shifted = [np.add(steps, own.get(i, 0)) for i, steps in enumerate(thresholds)]
        frames.append(draw(rng, rng.normal(-0.4 * g, 1.2, n), shifted, missing).assign(group=f"g{g}"))
    return pd.concat(frames, ignore_index=True), [f"i{i + 1}" for i in range(len(thresholds))]


def binary(n_items):
    return np.linspace(-1, 1, n_items)[:, None]


class BruteForce:
    """The conditional likelihood by listing every pattern, maximised by a general optimiser."""

    def __init__(self, data, items, model="partial_credit", steps="together"):
        answers = data[items].to_numpy(float)
        self.highest, self.model, self.steps = np.nanmax(answers, axis=0).astype(int), model, steps
        patterns = np.array(list(itertools.product(*(range(top + 1) for top in self.highest))))
        self.item = np.repeat(np.arange(len(items)), self.highest)
        self.step = np.concatenate([np.arange(top) for top in self.highest])
        self.passed = (patterns[:, self.item] > self.step).astype(float)
        filled = np.nan_to_num(answers)
        self.observed = (filled[:, self.item] > self.step).astype(float)
        unasked = np.isnan(answers) @ (patterns > 0).T
        self.rivals = (filled.sum(axis=1)[:, None] == patterns.sum(axis=1)) & ~unasked
        self.group = pd.factorize(data["group"], sort=True)[0]
        self.weight = (data["w"] / data["w"].mean()).to_numpy() if "w" in data else np.ones(len(data))

    def design(self, free):
        """Easiness of each step by group and parameter. The DIF terms of the last free item come last."""
        by_item, unit = np.eye(len(self.highest))[self.item], np.eye(len(self.item))
        common = np.hstack([by_item, np.eye(self.step.max() + 1)[self.step][:, 1:]])
        common = (common if self.model == "rating_scale" else unit)[:, 1:]
        groups = np.eye(self.group.max() + 1)
        own = [by_item[:, [i]] if self.steps == "together" else unit[:, self.item == i] for i in free]
        terms = [g[:, None, None] * columns for columns in own for g in groups[1:]]
        return np.concatenate([np.tile(common, (len(groups), 1, 1)), *terms], axis=2)

    def by_person(self, design, parameters):
        easiness = design @ parameters
        chances = self.rivals * np.exp(easiness @ self.passed.T)[self.group]
        residuals = self.observed - chances @ self.passed / chances.sum(axis=1, keepdims=True)
        logliks = (self.observed * easiness[self.group]).sum(axis=1) - np.log(chances.sum(axis=1))
        return logliks, np.einsum("ns,nsp->np", residuals, design[self.group])

    def fit(self, free):
        design = self.design(free)
        best = minimize(
            lambda x: tuple(-self.weight @ part for part in self.by_person(design, x)),
            np.zeros(design.shape[2]),
            jac=True,
            options={"gtol": 1e-6},
        )
        return -best.fun, best.x

    def derivatives(self, free, parameters):
        """The inverse of the numerical information, and each person's weighted gradient."""
        design, nudges = self.design(free), 1e-5 * np.eye(len(parameters))
        slopes = [self.by_person(design, parameters - h)[1] - self.by_person(design, parameters + h)[1] for h in nudges]
        inverse = np.linalg.inv(self.weight @ np.array(slopes) / 2e-5)
        return inverse, self.weight[:, None] * self.by_person(design, parameters)[1]


MIXED = [[-0.5], [-1, 0.5], [0.3], [-0.3, 0.6]]
THREE_POINT = [[-1, 0], [-0.7, 0.6], [-0.2, 0.8], [-0.6, 0.2]]


@pytest.mark.parametrize(
    ("thresholds", "n_groups", "missing", "model", "steps"),
    [
        (binary(5), 2, 0.0, "rasch", "together"),
        (binary(5), 3, 0.15, "rasch", "together"),
        (MIXED, 3, 0.1, "partial_credit", "together"),
        (MIXED, 3, 0.1, "partial_credit", "separate"),
        (THREE_POINT, 2, 0.1, "rating_scale", "together"),
    ],
)
def test_ratios_and_effects_match_brute_force(thresholds, n_groups, missing, model, steps):
    data, items = simulated(thresholds, [{}, {3: 0.8}, {1: -0.5}][:n_groups], n=120, missing=missing)
    found = dif.screen(data, items, group="group", anchors=items[:3], model=model, dif_steps=steps, slopes="equal")
    brute, table = BruteForce(data, items, model, steps), found.steps if steps == "separate" else found.effects
    for i, item in enumerate(items):
        others = [j for j in range(3, len(items)) if j != i]
        (null, fewer), (freed, estimates) = brute.fit(others), brute.fit([*others, i])
        df = len(estimates) - len(fewer)
        se = np.sqrt(brute.derivatives([*others, i], estimates)[0].diagonal())
        assert found.items.loc[item, ["statistic", "df"]].tolist() == pytest.approx([2 * (freed - null), df], abs=1e-5)
        assert table.estimate[table.item == item].tolist() == pytest.approx(estimates[-df:], abs=1e-4)
        assert table.se[table.item == item].tolist() == pytest.approx(se[-df:], rel=1e-3)
    if steps == "separate":
        means = found.steps.groupby(["item", "group"]).estimate.mean()
        assert found.effects.estimate.tolist() == pytest.approx(means.tolist())


def test_design_effects_and_errors_match_a_brute_force_sandwich():
    data, items = simulated(MIXED, [{}, {3: 0.8}, {}], n=120)
    data = data.assign(w=np.random.default_rng(1).lognormal(3, 0.6, len(data)), psu=np.arange(len(data)) % 30)
    options = {"group": "group", "anchors": items[:3], "model": "partial_credit", "weights": "w", "psu": "psu"}
    options["slopes"] = "equal"
    found, brute = dif.screen(data, items, **options), BruteForce(data, items)

    def covariances(parameters):
        inverse, gradients = brute.derivatives([3], parameters)
        spread = 30 * pd.DataFrame(gradients).groupby(data.psu).sum().cov().to_numpy()
        return inverse[-2:, -2:], (inverse @ spread @ inverse)[-2:, -2:]

    (null, fewer), (freed, estimates) = brute.fit([]), brute.fit([3])
    mean_effect = np.trace(np.linalg.solve(*covariances(np.append(fewer, [0, 0])))) / 2
    assert found.items.statistic["i4"] == pytest.approx(2 * (freed - null) / mean_effect, rel=1e-3)
    assert found.effects.se[-2:].tolist() == pytest.approx(np.sqrt(covariances(estimates)[1].diagonal()), rel=1e-3)
    rescaled = dif.screen(data.assign(w=data.w * 1000), items, **options)
    pd.testing.assert_frame_equal(rescaled.items, found.items, rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_tiny_groups_reach_the_same_limit_as_the_joined_fit(seed):
    data, items = simulated(2 * binary(6), [{}, {0: -2}, {5: 2}, {}], n=10, seed=seed, missing=0.1)

    def loglik(shared):
        own = [item for item in items if item not in shared]
        split = data[sorted(shared)].join([part[own].add_suffix(name) for name, part in data.groupby("group")])
        return read_sample(split, split.columns, "rasch", None, "keep").solve().loglik

    found = dif.screen(data, items, group="group", anchors=(anchors := {"i2", "i3", "i4"}), slopes="equal")
    for item, statistic in found.items.statistic.dropna().items():
        assert statistic == pytest.approx(2 * (loglik(anchors - {item}) - loglik(anchors | {item})), abs=1e-4)


def test_the_exam_anchors_include_those_of_psychotools():
    data, theirs = survey("math_exam"), reference("rasch")["math_exam_anchors"]
    for method in ("majority", "purification", "lasso"):
        found = dif.screen(data, data.columns[3:], group="group", method=method)
        assert {theirs["gini_single_anchor"], *theirs["mpt_four_anchors"]} <= set(found.anchors)
        assert {"quad", "payflow", "planning"} <= set(found.flagged)
        assert found.items.flagged.equals(found.items.p_holm <= 0.05)


@pytest.mark.parametrize("method", ["majority", "purification", "lasso"])
@pytest.mark.parametrize("n_groups", [2, 4])
def test_dif_all_in_one_direction_is_found_in_a_large_sample(method, n_groups):
    shifts = [{}] * (n_groups - 1) + [{0: 0.7, 3: 0.7, 7: 0.7}]
    data, items = simulated(binary(9), shifts, n=5000)
    found = dif.screen(data, items, group="group", method=method)
    assert found.flagged == ("i1", "i4", "i8")
    assert not set(found.flagged) & set(found.anchors)
    assert found.items.estimate[list(found.flagged)].tolist() == pytest.approx([-0.7] * 3, abs=0.15)


def candidates_of(data, items):
    grouping = read_grouping(data, read_sample(data, items, "rasch", None, "keep"), ["group"], None, "keep")
    return Candidates(LikelihoodRatios(grouping, separate=False), items)


@pytest.mark.parametrize("seed", range(5))
def test_the_tightest_majority_is_the_best_of_all_subsets(seed):
    data, items = simulated(binary(9), [{}, {0: 0.4, 1: 0.4, 2: -0.3}], n=2000, seed=seed)
    fits = rasch.fit_groups(data, items, by="group")
    gaps = (fits["g1"].difficulties.estimate - fits["g0"].difficulties.estimate).to_numpy()
    best = min(itertools.combinations(range(9), 5), key=lambda subset: gaps[list(subset)].var())
    assert tuple(np.flatnonzero(candidates_of(data, items).tightest_majority())) == best


def test_purification_stops_when_it_revisits_a_set():
    def alternating(anchors, _):
        flagged = 0 if anchors[0] else 1
        return [TestResult.chi_square("", 30 * (item == flagged), 1) for item in range(5)]

    candidates = candidates_of(case("clean"), FIVE)
    candidates.evidence.tests = alternating
    choice = purify(candidates)
    assert choice.anchors.tolist() == [True, False, True, True, True]
    assert "after 3 rounds, as it came back to the anchors of round 2" in choice.notes[0]


@BOTH
def test_an_item_constant_in_one_group_is_flagged_not_dropped(slopes):
    data = case("constant_in_group")
    found, brute = dif.screen(data, FIVE, group="group", slopes=slopes), BruteForce(data, FIVE)
    assert (found.flagged, found.matters, found.anchors) == (("i5",), ("i5",), tuple(FIVE[:4]))
    ratio, statistic = 2 * (brute.fit([4])[0] - brute.fit([])[0]), found.items.statistic["i5"]
    if slopes == "equal":
        assert statistic == pytest.approx(ratio, abs=1e-4)
    else:  # a score test, as Mantel and Haenszel's is without its correction for continuity
        strata = data.assign(b=data.group == "B").groupby(data[FIVE].sum(axis=1))
        n, in_b, yes = strata.size(), strata.b.sum(), strata.i5.sum()
        variance = (in_b * (n - in_b) * yes * (n - yes) / n**2 / (n - 1)).sum()
        assert statistic == pytest.approx((in_b * yes / n).sum() ** 2 / variance, rel=0.1)
    assert found.items.loc["i5", ["df", "estimate", "ets_class"]].tolist() == [1, -np.inf, "C"]
    assert found.effects.status.iloc[-1] == "separated"
    assert "infinite in B" in found.items.note["i5"]


@pytest.mark.parametrize("count", [1, 10_000, 10_000_000])
@BOTH
def test_infinite_effects_are_told_from_undetermined_ones_at_any_size(count, slopes):
    data, items = simulated(binary(5), [{}, {4: 50}, {4: 50}], n=100)
    options = {"group": "group", "anchors": items[:4], "counts": "n", "reference": "g1", "slopes": slopes}
    found = dif.screen(data.assign(n=count), items, **options)
    assert found.effects.status.tolist() == ["estimated"] * 8 + ["separated", "not estimable"]
    assert found.effects.estimate.iloc[-2] == np.inf


@BOTH
def test_an_item_never_asked_of_one_group_costs_one_degree_of_freedom(slopes):
    data, items = simulated(binary(6), [{}, {5: 1}, {}])
    data["i6"] = data.i6.where(data.group != "g2")
    found, brute = dif.screen(data, items, group="group", anchors=items[:5], slopes=slopes), BruteForce(data, items)
    assert found.items.df.tolist() == [2, 2, 2, 2, 2, 1]
    assert found.items.loc["i6", ["mh_df", "uniform_df", "nonuniform_df"]].tolist() == [1, 1, 1]
    if slopes == "equal":
        ratio = 2 * (brute.fit([5])[0] - brute.fit([])[0])
        assert found.items.statistic["i6"] == pytest.approx(ratio, abs=1e-5)
    assert found.effects.status.tolist()[-2:] == ["estimated", "not estimable"]

    two = dif.screen(data[data.group != "g1"], items, group="group", slopes=slopes)
    assert two.items.df.tolist() == [1, 1, 1, 1, 1, 0]
    assert "fewer than two groups" in two.items.note["i6"]
    assert two.items.p_holm.min() == pytest.approx(min(5 * two.items.p_value.min(), 1))


@pytest.mark.parametrize("method", ["majority", "purification", "lasso"])
def test_anchors_link_a_group_that_saw_only_the_items_with_dif(method):
    data, items = simulated(binary(9), [{}, {6: 1, 7: -1, 8: 2}, {}], n=1000)
    data[items[:6]] = data[items[:6]].where(data.group != "g2")
    found = dif.screen(data, items, group="group", method=method)
    assert sorted(found.items.df[items[6:]]) == [1, 2, 2]


def test_an_unused_category_keeps_the_other_scores():
    data = case("unused_category")
    items = [name for name in data if name.startswith("i")]
    data["group"] = np.arange(len(data)) % 2
    found = dif.screen(data, items, group="group", anchors=items, model="partial_credit", dif_steps="separate")
    assert found.steps[found.steps.item == "i2"][["lower_code", "upper_code"]].to_numpy().tolist() == [[0, 2], [2, 3]]
    assert found.items.df["i2"] == 2
    assert "Unused category: 1 of i2. The other scores keep their values." in found.notes


def test_counts_equal_the_expanded_rows():
    data, items = simulated(MIXED, [{}, {3: 0.8}, {}], missing=0.1)
    merged = data.groupby(list(data), dropna=False).size().reset_index(name="n")
    found = dif.screen(merged, items, group="group", model="partial_credit", counts="n")
    expanded = dif.screen(data, items, group="group", model="partial_credit")
    pd.testing.assert_frame_equal(found.items, expanded.items, rtol=1e-6)
    assert found.groups.equals(expanded.groups)


def test_the_reference_turns_the_effects_and_changes_no_test():
    data, items = simulated(binary(6), [{}, {1: 1}, {}])
    data["code"] = data.group.str[1].astype(float)
    data.attrs["value_labels"] = {"code": {0: "north", 1: "south", 2: "west"}}
    first, second = (dif.screen(data, items, group="code", reference=level) for level in ("north", 1))
    assert (second.reference, second.effects.group.tolist()[:2]) == ("south", ["north", "west"])
    pd.testing.assert_frame_equal(first.items[TESTS], second.items[TESTS])
    assert second.effects.estimate[::2].tolist() == pytest.approx((-first.effects.estimate[::2]).tolist())


def test_rows_left_out_are_counted_and_groups_can_be_crossed():
    data = case("clean").assign(half=lambda d: np.arange(len(d)) % 2, w=1.0).astype(dict.fromkeys(FIVE, float))
    data.loc[:2, "group"], data.loc[3:4, FIVE], data.loc[5:9, ["w", "group"]] = None, np.nan, [0, "outside"]
    found = dif.screen(data, FIVE, group=["group", "half"], reference=("B", 1), weights="w")
    assert (found.n_persons, len(found.groups), found.reference) == (len(data) - 10, 4, "B, 1")
    assert found.notes[:2] == (
        "Left out: 3 persons with no value of 'group' or 'half'.",
        "Left out: 2 persons with no answer.",
    )


def test_on_a_short_scale_only_theory_can_name_the_anchor():
    for items, anchors, warned in [(FIVE[:3], None, True), (FIVE[:4], None, True), (FIVE, None, False)]:
        assert ("only theory" in repr(dif.screen(case("clean"), items, group="group", anchors=anchors))) == warned
    named = dif.screen(case("clean"), FIVE[:3], group="group", anchors="i1")
    assert "only theory" not in repr(named)
    assert (named.method, named.items.df.tolist()) == ("given", [0, 1, 1])


def test_progress_ends_at_its_total():
    calls = []
    dif.screen(case("clean"), FIVE, group="group", progress=lambda *call: calls.append(call))
    assert [done for done, _ in calls] == list(range(1, calls[-1][1] + 1))


def test_cces_by_state():
    data, items = survey("cces2016"), ["angryracism", "whiteadv", "fearraces", "racerare"]
    found = dif.screen(data, items, group="state", model="partial_credit")
    assert found.items.df.tolist() == found.items.mh_df.tolist() == found.items.uniform_df.tolist() == [50] * 4
    assert (found.effects.status == "estimated").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "grup"}, "Did you mean 'group'"),
        ({"group": []}, "names no column"),
        ({"group": "i1"}, "both an item and the group"),
        ({"group": "same"}, "two or more groups, but 'same' has only '1'"),
        ({"group": "id"}, "too many for groups"),
        ({"group": "perfect"}, "No two groups of 'perfect' can be compared"),
        ({"reference": "C"}, "no level 'C'"),
        ({"anchors": ["i9"]}, "'i9', which is not an item"),
        ({"anchors": "lasso"}, "method='lasso'"),
        ({"anchors": []}, "names no item"),
        ({"method": "laso"}, "Did you mean 'lasso'"),
        ({"tolerance": 0}, "above 0"),
        ({"slopes": "same"}, "slopes cannot be"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"matching": "rest"}, "matching cannot be"),
        ({"model": "rating_scale", "dif_steps": "separate"}, "share their steps"),
        ({"psu": "group"}, "'A', 'B' of 'group' lies in one PSU"),
    ],
)
def test_bad_settings_are_refused(options, message):
    data = case("clean").assign(same=1, id=lambda d: range(len(d)), perfect=lambda d: d[FIVE].all(axis=1))
    with pytest.raises(DataError, match=message):
        dif.screen(data, FIVE, **{"group": "group", **options})


@pytest.mark.parametrize(
    ("n_groups", "n_items", "method", "message"),
    [(201, 5, "majority", "201 groups"), (60, 100, "majority", "600,000 groups times"), (60, 20, "lasso", "1,200 DIF")],
)
def test_sizes_past_the_limits_are_refused(n_groups, n_items, method, message):
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(1000, n_items))).add_prefix("i")
    with pytest.raises(DataError, match=message):
        dif.screen(data.assign(group=data.index % n_groups), data.columns, group="group", method=method, slopes="equal")


def test_importing_dif_loads_no_slow_library():
    code = "import sys, dif; sys.exit(any(name in sys.modules for name in ('statsmodels', 'glum', 'scipy.stats')))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
