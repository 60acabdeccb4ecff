"""Replicate weights, against R's survey package and against fitting the model again under each replicate."""

import numpy as np
import pandas as pd
import pytest
from surveys import REFERENCE, reference

import dif
import rasch
from rasch.common.sampling import read_sampling

EXPECTED = reference("replicates")
ITEMS = ["i1", "i2", "i3", "i4", "i5"]
PSUS = {"weights": "w", "strata": "stratum", "psu": "psu"}


def replicated(name):
    data = pd.read_csv(REFERENCE / "replicates.csv")
    factors = np.array(EXPECTED[name]["factors_by_psu"])[data["psu"]]
    weights = pd.DataFrame(factors * data[["w"]].to_numpy()).add_prefix("r")
    method = {"replicate_method": "brr", "fay": 0.5} if name == "fay" else {"replicate_method": name.split("_")[0]}
    return data.join(weights), {"weights": "w", "replicates": list(weights), **method}


@pytest.mark.parametrize("name", EXPECTED)
def test_standard_errors_match_survey(name):
    (data, design), expected = replicated(name), EXPECTED[name]
    covariance = read_sampling(data, **design).covariance([(slice(None), data[ITEMS].to_numpy(float))])
    np.testing.assert_allclose(np.sqrt(np.diag(covariance)) * data["w"].mean(), expected["se_of_totals"], rtol=1e-6)
    # R fits each replicate anew. That differs in second-order terms, most where a replicate drops half the sample.
    tolerance = 0.04 if name in ("brr", "bootstrap") else 0.02
    found = rasch.fit(data, ITEMS, **design).difficulties["se"]
    np.testing.assert_allclose(found, expected["se_of_difficulties"], rtol=tolerance)
    found = rasch.odds_ratios(data, ITEMS[:2], **design).table["se"]
    np.testing.assert_allclose(found, expected["se_of_log_odds_ratio"], rtol=tolerance)


def test_balanced_replicates_give_what_their_psus_give():
    """For totals the two are the same, so every method must agree, with the correlation between the groups too."""
    data, design = replicated("fay")
    clustered = {"cluster": "psu", "slopes": "equal", "shape": "normal"}

    def numbers(design):
        fit = rasch.fit(data, ITEMS, **design)
        screen = dif.screen(data, ITEMS, group="group", anchors=ITEMS[:3], **design)
        models = [dif.fit(data, ITEMS, trait="group", **extra, **design) for extra in ({}, clustered)]
        frames = [fit.difficulties, fit.wald(data["group"])[["z", "p_value"]], screen.items[["p_value"]]]
        frames += [model.coefficients[["se", "p_value"]] for model in models]
        tests = [fit.r1c().p_value, fit.andersen(data["group"]).p_value]
        return np.concatenate([tests, *(frame.select_dtypes("number").to_numpy().ravel() for frame in frames)])

    np.testing.assert_allclose(numbers(design), numbers(PSUS), rtol=1e-4, atol=1e-9)


def test_the_scale_of_the_replicates_changes_nothing():
    data, design = replicated("jk1")
    first = rasch.fit(data, ITEMS, **design).difficulties
    pd.testing.assert_frame_equal(
        rasch.fit(data.assign(w=data["w"] * 37), ITEMS, **design).difficulties, first, rtol=1e-3
    )


def test_a_forgotten_fay_factor_is_refused():
    data, design = replicated("fay")
    with pytest.raises(rasch.DataError, match=r"about 0\.5 times what they should be.*fay=0\.5"):
        rasch.fit(data, ITEMS, **design | {"fay": None})


def test_replicates_show_what_lies_in_one_psu():
    data, design = replicated("fay")
    with pytest.raises(rasch.DataError, match=r"'True' of 'first' lies in one PSU"):
        dif.screen(data.assign(first=data["psu"] == 0), ITEMS, group="first", **design)
    with pytest.raises(rasch.DataError, match="Each cluster must lie within one stratum and PSU"):
        dif.fit(data, ITEMS, cluster="stratum", **design)


def with_factors(factors, noise=0.0):
    """Replicate weights from factors by PSU, each adjusted at random as calibration does."""
    data = pd.read_csv(REFERENCE / "replicates.csv")
    ratios = np.array(factors)[data["psu"]]
    ratios = ratios * np.random.default_rng(0).lognormal(-(noise**2) / 2, noise, ratios.shape)
    weights = pd.DataFrame(ratios * data[["w"]].to_numpy()).add_prefix("r")
    return data.join(weights), {"weights": "w", "replicates": list(weights)}


def with_fay(fay, name="brr"):
    return 1 + (1 - fay) * (np.array(EXPECTED[name]["factors_by_psu"]) - 1)


def variances(data, **design):
    return np.diag(read_sampling(data, **design).covariance([(slice(None), data[ITEMS].to_numpy(float))]))


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("fay", [0, 0.3, 0.5, 0.75])
def test_only_the_right_fay_factor_passes_and_the_refusal_names_it(fay, noise):
    data, design = with_factors(with_fay(fay), noise)
    np.testing.assert_allclose(
        variances(data, **design, replicate_method="brr", fay=fay), variances(data, **PSUS), rtol=3 * noise + 1e-5
    )
    for wrong in {None, 0.3, 0.5, 0.75, 0.8} - {fay or None}:
        with pytest.raises(rasch.DataError, match=f"with fay={fay}\\. Check" if fay else "without fay"):
            read_sampling(data, **design, replicate_method="brr", fay=wrong)


@pytest.mark.parametrize(
    ("name", "method", "remedy"),
    [
        ("jk2_both_halves", {"replicate_method": "jk1"}, r'1\.4 times.*"jk2"'),
        ("jk2", {"replicate_method": "brr"}, '"jk2"'),
        ("jk1", {"replicate_method": "bootstrap"}, '"jk1"'),
        ("brr", {"replicate_method": "jkn"}, "without fay"),
        ("bootstrap", {"replicate_method": "bootstrap", "fay": 0.2}, "without fay"),
    ],
)
def test_a_wrong_method_is_refused(name, method, remedy):
    data, design = with_factors(EXPECTED[name]["factors_by_psu"])
    with pytest.raises(rasch.DataError, match=remedy):
        read_sampling(data, **design, **method)


def test_adjustments_to_each_weight_do_not_hide_the_method():
    """The last are successive differences, as in the American Community Survey."""
    signs = np.array(EXPECTED["brr"]["factors_by_psu"])[::2] - 1
    successive = np.tile(1 + (signs - np.roll(signs, 1, axis=0)) / 2**1.5, (2, 1))
    for factors, method in (
        (EXPECTED["jk1"]["factors_by_psu"], {"replicate_method": "jk1"}),
        (EXPECTED["jk2"]["factors_by_psu"], {"replicate_method": "jk2"}),
        (with_fay(0.5), {"replicate_method": "brr", "fay": 0.5}),
        (successive, {"replicate_method": "brr", "fay": 0.5}),
    ):
        (exact, design), (adjusted, _) = with_factors(factors), with_factors(factors, 0.2)
        ratios = variances(adjusted, **design, **method) / variances(exact, **design, **method)
        assert 0.7 < ratios.min() <= ratios.max() < 2


def test_a_stratified_jackknife_gives_what_its_strata_give():
    stratum = np.repeat(np.arange(6), [2, 3, 3, 4, 5, 7])
    sizes = np.bincount(stratum)[stratum]
    data, design = with_factors(np.where(stratum[:, None] == stratum, sizes / (sizes - 1), 1) * (1 - np.eye(24)))
    data["stratum"] = stratum[data["psu"]]
    np.testing.assert_allclose(variances(data, **design, replicate_method="jkn"), variances(data, **PSUS), rtol=1e-5)
    with pytest.raises(rasch.DataError, match='those of replicate_method="jkn"'):
        read_sampling(data, **design, replicate_method="jk1")


def test_the_zones_of_timss_are_strata_and_give_what_its_replicates_give():
    data, design = replicated("jk2_both_halves")
    data = data.assign(JKZONE=data["stratum"] + 1, JKREP=data["psu"] % 2)
    found = variances(data, weights="w", strata="JKZONE", psu="JKREP")
    np.testing.assert_allclose(found, variances(data, **design), rtol=1e-5)
    with pytest.raises(rasch.DataError, match="Give JKZONE as `strata` and JKREP as `psu`"):
        read_sampling(data, weights="w", replicates=["JKZONE", "JKREP"], replicate_method="jk2")
