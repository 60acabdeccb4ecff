"""Gaps on several scales, and the error of their difference."""

import numpy as np
import pytest
from several import ITEMS, fits, jackknife, survey

import dif
from rasch import DataError

DESIGN = {"weights": "weight", "psu": "psu"}
DATA = survey(2_000, correlation=0.9, gap=0.5, skew=0.3)


def screens(data, names="ab", group="group", **options):
    return {name: dif.screen(data, ITEMS[name], group=group, **options) for name in names}


# A gap's error under the flexible shape includes that of its priors, which no refitting can see.
@pytest.mark.parametrize(("options", "compared"), [({"slopes": "free", "shape": "normal"}, slice(3)), ({}, 2)])
def test_the_error_of_two_fits_difference_is_that_of_refitting_without_each_psu(options, compared):
    def estimates(data, field="estimate"):
        found = dif.compare_gaps(fits(data, trait="group", **DESIGN, **options))
        return [*found.gaps[field], *found.differences[field]]

    first, second, difference = errors = estimates(DATA, "se")
    assert errors[compared] == pytest.approx(jackknife(DATA, estimates)[compared], rel=0.03)
    assert difference < 0.8 * np.hypot(first, second)


def test_a_fits_gap_is_its_coefficient_in_standard_deviations():
    both = fits(DATA, trait="group", variance_by=None)
    found = dif.compare_gaps(both)
    gaps = [fit.coefficients.loc["trait:group[y]", "estimate"] / fit.variances.item() ** 0.5 for fit in both.values()]
    assert found.gaps.loc["group[y]", "estimate"].tolist() == pytest.approx(gaps)
    assert found.differences.loc[("group[y]", "a", "b"), "estimate"] == pytest.approx(gaps[0] - gaps[1])


def test_screens_share_their_sampling_errors_but_not_their_linking_errors():
    def difference(data):
        first, second = screens(data, **DESIGN).values()
        return (first.pairs["unadjusted"] - second.pairs["unadjusted"]).item()

    both = screens(DATA, **DESIGN)
    found = dif.compare_gaps(both)
    row, (first, second) = found.differences.loc[("y less x", "a", "b")], (s.gap("y", "x") for s in both.values())
    assert row["estimate"] == first["estimate"] - second["estimate"]
    assert row["se"] ** 2 == pytest.approx(
        row["se_fixed"] ** 2 + first["linking_error"] ** 2 + second["linking_error"] ** 2
    )
    assert row["se_fixed"] == pytest.approx(
        jackknife(DATA, difference), rel=0.1
    )  # plain gaps weigh the items otherwise
    assert found.gaps.loc[("y less x", "a")].tolist() == first[["estimate", "se", "lower", "upper"]].tolist()


def test_screens_of_three_groups_are_compared_whatever_their_references():
    data = DATA.assign(group=np.where(DATA.index % 3 == 0, "z", DATA["group"]))
    found = dif.compare_gaps(screens(data, "a") | screens(data, "b", reference="z")).differences
    of_fits = dif.compare_gaps(fits(data, trait="group")).differences
    assert found.index.get_level_values("gap").tolist() == ["y less x", "z less x", "z less y"]
    assert found["correlation"].to_numpy()[:2] == pytest.approx(of_fits["correlation"].to_numpy(), abs=0.03)


def test_screens_are_compared_whatever_the_order_of_their_groups():
    data = DATA.assign(group=np.where(DATA.index % 3 == 0, "z", DATA["group"]))
    reordered = data.assign(group=data["group"].astype("category").cat.reorder_categories(["y", "x", "z"]))
    found, expected = (dif.compare_gaps(screens(data, "a") | screens(other, "b")) for other in (reordered, data))
    assert found.differences.index.equals(expected.differences.index)
    np.testing.assert_allclose(found.gaps, expected.gaps, atol=0.005)
    np.testing.assert_allclose(found.differences, expected.differences, atol=0.02)


def test_results_that_cannot_be_compared_are_refused():
    data = DATA[:400].assign(half=np.arange(400) // 200)
    screen, fit = screens(data, "a"), fits(data, "a", trait="group")
    cases = {
        "for all the scales": screen | fits(data, "b", trait="group"),
        "no gaps to compare": fits(data),
        "from different levels: 'x', 'y'": fit | fits(data, "b", trait="group", reference={"group": "y"}),
        "The screens are by 'group', 'half'": screen | screens(data, "b", group="half"),
        "both have 'a1'": screen | {"again": screen["a"]},
        "different designs": screen | screens(data, "b", weights="weight"),
        "come from different data": screen | screens(survey(400, seed=1), "b"),
        "no persons in common": screen | screens(DATA[400:800], "b"),
    }
    for message, given in cases.items():
        with pytest.raises(DataError, match=message):
            dif.compare_gaps(given)
