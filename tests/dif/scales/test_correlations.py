"""Latent correlations, against brute force, against refitting, and on awkward data."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from several import EASINESS, ITEMS, SLOPES, fits, jackknife, survey

import dif
from dif.calibration.priors import TraitPriors
from dif.calibration.reading import scoring_equations
from dif.scales.pairs import Pair, PairEstimate
from dif.scales.traits import ScoredScale
from rasch import DataError, declare

PLAIN = {"slopes": "free", "shape": "normal"}


def likelihoods(answers, logits):
    """(person, node), from (item, node) logits."""
    return np.exp(answers @ special.log_expit(logits) + (1 - answers) @ special.log_expit(-logits))


def joint_weights(first, second, rho):
    """Of the nodes of two even grids of normal scores."""
    weights = np.exp(-(first[:, None] ** 2 - 2 * rho * np.outer(first, second) + second**2) / (2 * (1 - rho**2)))
    return weights / weights.sum()


def first_pair(table):
    return table.pairs.iloc[0][["estimate", "se"]].to_numpy(float)


def test_estimate_and_error_are_those_of_a_two_trait_model_fitted_by_brute_force():
    data, u = survey(3_000), np.linspace(-5, 5, 41)
    counts = data.value_counts(ITEMS["a"] + ITEMS["b"])
    patterns = np.hsplit(np.array(counts.index.tolist()), 2)

    def cost(x):
        sides = zip(patterns, x[:16].reshape(2, 2, 4, 1), strict=True)
        a, b = (likelihoods(answers, slopes * u + easiness) for answers, (slopes, easiness) in sides)
        return -counts.to_numpy() @ np.log((a @ joint_weights(u, u, np.tanh(x[16])) * b).sum(axis=1))

    best = optimize.minimize(cost, [*SLOPES, *EASINESS] * 2 + [0.7]).x
    hessian = optimize.approx_fprime(best, lambda x: optimize.approx_fprime(x, cost, 1e-4), 1e-4)
    rho = np.tanh(best[16])
    estimate, se = first_pair(dif.correlations(fits(data, **PLAIN)))
    assert estimate == pytest.approx(rho, abs=0.001)  # a twentieth of its standard error
    assert se == pytest.approx((1 - rho**2) * np.sqrt(np.linalg.inv(hessian)[16, 16]), rel=0.03)  # ours is a sandwich


def test_the_series_is_the_double_integral_over_two_skewed_traits():
    data, u = survey(2_000, skew=0.5), np.linspace(-5, 5, 101)
    solutions, traits, tables = [fit._solution for fit in fits(data).values()], [], []
    for name, solution in zip("ab", solutions, strict=True):
        equations, fine, one = scoring_equations(solution), np.linspace(-25, 40, 20_001), np.ones((1, 1))
        density = special.softmax(TraitPriors(equations, one).log_density(fine[:, None])[:, 0])
        traits.append(np.interp(stats.norm.cdf(u), density.cumsum() - density / 2, fine))
        tables.append(likelihoods(data[ITEMS[name]].to_numpy(), equations.slopes * traits[-1] + equations.steps[1]))
    rho = optimize.minimize_scalar(
        lambda rho: -np.log((tables[0] @ joint_weights(u, u, rho) * tables[1]).sum(axis=1)).sum(), bounds=(0, 0.9)
    ).x
    covariance = np.cov(
        [np.repeat(traits[0], len(u)), np.tile(traits[1], len(u))], aweights=joint_weights(u, u, rho).ravel()
    )
    pearson = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    one, other = map(ScoredScale, solutions)
    found = PairEstimate(Pair((one.traits, other.traits), (one.cell, other.cell), np.ones(len(data))))
    assert rho - pearson > 0.005
    assert found.estimate == pytest.approx([pearson] * 2, abs=5e-4)


def test_overall_within_and_by_group_are_the_simulated_traits_own():
    data = survey(40_000, correlation=np.tile([0.3, 0.7], 20_000), gap=1.5, spread=1.3)
    found = dif.correlations(fits(data, "abc", trait="group"), by="group")
    within = data[list(ITEMS)] - data.groupby("group")[list(ITEMS)].transform("mean")
    tables = [found, found.within, found.groups["x"], found.groups["y"]]
    for table, rows in zip(tables, [data, within, data[::2], data[1::2]], strict=True):
        assert ((table.estimate - rows[list(ITEMS)].corr()).abs() <= 3 * table.se + 1e-12).all(axis=None)
        assert (table.n_persons == len(rows)).all(axis=None)
    assert found.se.max(axis=None) < 0.01
    assert "The overall correlations include the differences by group" in repr(found)


def test_errors_under_a_design_are_those_of_refitting_without_each_psu():
    def estimates(data, field="estimate"):
        found = dif.correlations(fits(data, trait="group", weights="weight", psu="psu"), by="group")
        return [table.pairs[field].item() for table in (found, found.within, *found.groups.values())]

    data = survey(2_000, gap=0.8, skew=0.3)
    assert estimates(data, "se") == pytest.approx(jackknife(data, estimates), rel=0.1)  # alike in large samples only


def test_replicates_counts_and_panels_agree_with_what_they_stand_for():
    data = survey(600)[["psu", *ITEMS["a"], *ITEMS["b"]]]
    replicates = {f"r{psu}": (data["psu"] != psu) * 20 / 19 for psu in range(20)}
    jackknifed = fits(data.assign(**replicates), replicates=list(replicates), replicate_method="jk1")
    by_psu, plain = (first_pair(dif.correlations(fits(data, **PLAIN, **design))) for design in ({"psu": "psu"}, {}))
    assert first_pair(dif.correlations(jackknifed)) == pytest.approx(
        first_pair(dif.correlations(fits(data, psu="psu"))), rel=1e-3
    )
    assert by_psu[1] != pytest.approx(plain[1], rel=0.01)
    counted = data.drop(columns="psu").value_counts().reset_index()
    assert first_pair(dif.correlations(fits(counted, counts="count", **PLAIN))) == pytest.approx(plain, rel=1e-3)
    twice = pd.concat([data.assign(id=data.index)] * 2)  # with every index label twice
    assert first_pair(dif.correlations(fits(twice, person="id", **PLAIN))) == pytest.approx(plain, rel=2e-3)


@pytest.mark.parametrize("options", [{}, {"slopes": "equal", "shape": "normal"}, {"method": "laplace"}])
def test_a_model_with_clusters_gives_the_whole_correlation_and_takes_them_as_psus(options):
    data, rng = survey(1_200), np.random.default_rng(1)
    data["psu"] = (data["a"] + data["b"] + rng.normal(0, 4, len(data))).rank().astype(int) // 30
    clustered, design = (
        first_pair(dif.correlations(fits(data, **options, **{key: "psu"}))) for key in ("cluster", "psu")
    )
    assert clustered[0] == pytest.approx(design[0], abs=design[1] / 2)
    assert clustered[1] == pytest.approx(design[1], rel=0.15)


def test_families_may_differ_and_a_reversed_scale_turns_the_sign():
    data, rng = survey(5_000), np.random.default_rng(2)
    for item in ITEMS["a"]:
        data[item] = np.digitize(-1.5 * data["a"] + rng.logistic(size=len(data)), [-1.5, 0, 1.5])
    data[ITEMS["b"]] |= rng.random((len(data), 4)) < 0.2
    models = {"a": {"model": "graded"}, "b": {"guessing": 0.2}, "c": {"slopes": "equal", "shape": "normal"}}
    found = dif.correlations({name: dif.fit(data, ITEMS[name], **options) for name, options in models.items()}).pairs
    assert (np.abs(found["estimate"] - [-0.6, -0.6, 0.6]) < 3 * found["se"]).all()
    assert found["se"].max() < 0.04


def test_a_high_correlation_of_very_reliable_scales_is_not_taken_for_one():
    data, rng = survey(600, correlation=0.95), np.random.default_rng(4)
    logits = {f"{name}_{k}": 4 * data[name] + rng.normal() + rng.logistic(size=600) for name in "ab" for k in range(14)}
    answers = declare(pd.DataFrame(logits).apply(np.digitize, bins=[-4, -1, 1, 4]), as_coded=logits)
    equal = {"model": "rating_scale", "slopes": "equal", "shape": "normal"}
    found = dif.correlations({name: dif.fit(answers, answers.filter(like=name).columns, **equal) for name in "ab"})
    assert found.estimate.loc["a", "b"] == pytest.approx(data["a"].corr(data["b"]), abs=0.01)
    assert 0.003 < found.se.loc["a", "b"] < 0.008  # it would be 0.004 without any error of measurement


def test_scales_with_factors_for_sets_of_items_give_their_main_traits_correlation():
    data, rng = survey(4_000), np.random.default_rng(5)
    sets = {f"set{number}": [f"t{number}{k}" for k in range(3)] for number in range(3)}
    for items in sets.values():
        logits = 1.5 * (data["a"] + 0.8 * rng.normal(size=len(data))).to_numpy()[:, None] + EASINESS[:3]
        data[items] = (logits + rng.logistic(size=logits.shape) > 0) * 1
    items = [item for items in sets.values() for item in items]
    estimate, se = first_pair(dif.correlations({"a": dif.fit(data, items, factors=sets)} | fits(data, "b")))
    assert estimate == pytest.approx(data["a"].corr(data["b"]), abs=2 * se) and se < 0.025


@pytest.mark.parametrize("sign", [1, -1])
def test_a_correlation_at_its_boundary_is_reported_as_such(sign):
    data = survey(800, correlation=1.0)
    data["b1"] = data["a1"]  # an error in common takes the correlation beyond 1
    data[ITEMS["b"]] = data[ITEMS["b"]] if sign > 0 else 1 - data[ITEMS["b"]]
    found = dif.correlations(fits(data, **PLAIN))
    row = found.pairs.iloc[0]
    assert row["at_boundary"] and np.isnan(row["se"]) and row["estimate"] == pytest.approx(sign, abs=1e-5)
    assert sign in (row["lower"], row["upper"]) and 0 < row["upper"] - row["lower"] < 0.2
    assert found.notes[-1].startswith("At the boundary") and found.notes[-1].endswith("'a' with 'b'.")


def test_groups_that_are_small_or_in_one_psu_say_why_they_lack_a_number():
    data = survey(1_000)
    data.loc[::50, "group"], data.loc[data["psu"] == 5, "group"] = "few", "lonely"
    found = dif.correlations(fits(data, trait="group", cluster="psu", **PLAIN, variance_by=None), by="group")
    assert np.isnan(first_pair(found.groups["few"])).all()
    assert np.isnan(first_pair(found.groups["lonely"])).tolist() == [False, True]
    assert np.isfinite(first_pair(found)).all()
    assert "fewer than 30 persons: 'a' with 'b' in 'few'" in found.notes[-2]


def test_a_group_without_a_finite_mean_is_left_out():
    data = survey(900)
    data.loc[:59, "group"], data.loc[:59, ITEMS["a"]] = "z", 0
    found = dif.correlations(fits(data, trait="group"), by="group")
    assert found.n_persons.loc["a", "b"] == 840 and "'a': a group whose trait has no finite mean" in found.notes[1]
    assert first_pair(found) == pytest.approx(first_pair(dif.correlations(fits(data[60:], trait="group"))), rel=0.02)
    differences = dif.compare_gaps(fits(data, trait="group")).differences
    assert differences[["estimate", "se"]].isna().to_numpy().tolist() == [[False, False], [True, True]]


def test_a_sample_of_the_patterns_gives_nearly_the_same_error(monkeypatch):
    data = survey(2_000).assign(age=np.arange(2_000) % 7)
    both = fits(data, trait="age", weights="weight", **PLAIN)
    whole = first_pair(dif.correlations(both))
    monkeypatch.setattr("dif.scales.estimates._CELLS", 80)
    monkeypatch.setattr("dif.scales.estimates._CELLS_EACH", 80)
    sampled = first_pair(dif.correlations(both))
    assert sampled.tolist() != whole.tolist() and sampled == pytest.approx(whole, rel=0.05)


def test_persons_are_matched_by_label_in_filtered_and_reordered_frames():
    data = survey(900).rename(index="id{}".format)
    blanked = data.copy()
    blanked.loc[data.index[600:], ITEMS["a"]] = blanked.loc[data.index[:200], ITEMS["b"]] = np.nan
    design = {"weights": "weight", "psu": "psu"}
    apart = fits(data[:600], "a", **design) | fits(data[200:].sample(frac=1, random_state=0), "b", **design)
    found = dif.correlations(apart)
    assert found.n_persons.to_numpy().tolist() == [[600, 400], [400, 700]]
    assert first_pair(found) == pytest.approx(first_pair(dif.correlations(fits(blanked, **design))), rel=1e-3)


def test_items_may_be_recoded_between_the_fits_and_frames_without_a_common_column_get_a_note():
    data = survey(500)
    first, expected = fits(data, "a"), first_pair(dif.correlations(fits(data)))
    recoded = dif.correlations(first | fits(data.assign(**(1 - data[ITEMS["b"]])), "b"))
    assert first_pair(recoded) == pytest.approx(expected * [-1, 1], rel=0.01) and not recoded.notes
    (note,) = dif.correlations({name: dif.fit(data[ITEMS[name]], ITEMS[name]) for name in "ab"}).notes
    assert note.startswith("Persons are matched by the data's index alone")


DATA = survey(400)
TWICE = pd.concat([DATA[:200], DATA[200:].reset_index(drop=True)])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (DATA[:200], DATA[200:], "'a' and 'b' have no persons in common"),
        (DATA[:210], DATA[200:], "only 10 persons in common"),
        (DATA, survey(400, seed=1), "come from different data"),
        (DATA, DATA.sort_values("weight").reset_index(drop=True), "come from different data"),
        (DATA, DATA.drop(index=350).reset_index(drop=True), "come from different data"),
        (DATA[["weight", *ITEMS["a"]]], DATA[["weight", *ITEMS["b"]]][::-1].reset_index(drop=True), "in 'weight'"),
        (DATA[ITEMS["a"]], DATA[ITEMS["b"]][1:].reset_index(drop=True), "400 and 399 rows, each numbered from 0"),
        (TWICE, TWICE[10:], "the index of 'a', 'b' repeats some labels"),
        (TWICE, pd.concat([TWICE[200:], TWICE[:200]]), "come from different data"),
    ],
)
def test_frames_that_are_not_the_same_persons_are_refused(first, second, message):
    with pytest.raises(DataError, match=message):
        dif.correlations(fits(first, "a") | fits(second, "b"))


def test_other_bad_input_is_refused():
    first, weighted = fits(DATA, "a"), fits(DATA, "a", weights="weight")
    noise = pd.DataFrame(np.indices((2,) * 4).reshape(4, -1).T.repeat(25, axis=0), columns=ITEMS["b"])
    flat = DATA.assign(**noise)
    cases = {
        "two or more scales by name": first,
        "as in dif.correlations": [first["a"]] * 2,
        "needs the result of `dif.fit`": first | {"b": DATA},
        "'a' and 'b' both have 'a1'": first | {"b": dif.fit(DATA, ["a1", *ITEMS["b"]])},
        "different designs: they differ in `weights`": weighted | fits(DATA, "b"),
        "they differ in `cluster`": first | fits(DATA, "b", cluster="psu"),
        "'weight' differs in 400 rows": weighted | fits(DATA.assign(weight=DATA["weight"] + 1), "b", weights="weight"),
        "has the terms None, and that of 'b' 'group'": first | fits(DATA, "b", trait="group"),
        "'b' show no common trait": fits(flat, slopes="equal", shape="normal"),
        "51 scales, and the limit is 50": dict.fromkeys(range(51), first["a"]),
    }
    for message, given in cases.items():
        with pytest.raises(DataError, match=message):
            dif.correlations(given)
    with pytest.raises(DataError, match="Fit every scale with trait='group'"):
        dif.correlations(fits(DATA), by="group")
