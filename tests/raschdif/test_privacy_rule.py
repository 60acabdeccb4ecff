"""Who is singled out by sums and differences of totals, against a search through every small set of persons."""

from itertools import combinations

import numpy as np
import pytest

from raschdif import privacy


def set_apart(groupings, largest):
    """The members of every set of up to so many rows whose indicator is a sum of multiples of the groups'."""
    indicators = np.array([one == group for one in groupings for group in range(one.max() + 1)], dtype=float).T
    residuals = np.eye(len(indicators)) - indicators @ np.linalg.pinv(indicators)
    sets = (list(rows) for size in range(1, largest + 1) for rows in combinations(range(len(indicators)), size))
    return [rows for rows in sets if np.abs(residuals[:, rows].sum(axis=1)).max() < 1e-9]


def random_groupings(rng, n):
    groupings = [np.zeros(n, dtype=int)]
    for _ in range(rng.integers(1, 5)):
        groups = rng.integers(rng.integers(1, 5), size=n)
        groupings += [np.where(rng.random(n) < rng.choice([0, 0.05, 0.3]), -1, groups) for _ in range(2)]
    return groupings


def settled(groupings, persons):
    """The totals of the rows that a study would keep."""
    while (found := privacy.singled_out(groupings, persons)).any():
        groupings = [np.where(found, -1, one) for one in groupings]
    return [one[groupings[0] == 0] for one in groupings]


@pytest.mark.parametrize("seed", [*range(15), 365])
def test_no_small_set_is_left_that_totals_set_apart(seed):
    """In the last design, the four persons are not those whom the totals tie most closely to any one of them."""
    rng = np.random.default_rng(seed)
    totals = settled(random_groupings(rng, int(rng.integers(24, 31))), privacy.Headcount())
    assert not len(totals[0]) or set_apart(totals, 4) == []


@pytest.mark.parametrize("seed", range(15))
def test_nor_is_one_in_a_single_wave_of_a_panel(seed):
    rng, (person, wave) = np.random.default_rng(seed), np.divmod(np.arange(90), 3)
    by_wave = [np.where(one[person] < 0, -1, 3 * one[person] + wave) for one in random_groupings(rng, 30)]
    totals = settled(by_wave, privacy.Headcount(of_row=person))  # whose first wave is the group 0 of the first
    assert not len(totals[0]) or set_apart(totals, 4) == []


def test_groups_that_are_just_large_enough_are_kept_however_they_are_crossed():
    rows = np.arange(600)
    with privacy.at_least(50):
        assert not privacy.singled_out([rows // 50, rows % 7, rows % 11], privacy.Headcount()).any()


def test_persons_are_counted_and_not_rows():
    everyone, rows = np.zeros(60, dtype=int), np.arange(60)
    groupings = [everyone, np.where(rows < 6, -1, 0)]
    assert not privacy.singled_out(groupings, privacy.Headcount()).any()
    assert privacy.singled_out(groupings, privacy.Headcount(of_row=rows // 6)).tolist() == (rows < 6).tolist()
    assert not privacy.singled_out([everyone, np.where(rows, 0, -1)], privacy.Headcount(counts=np.full(60, 5.0))).any()
