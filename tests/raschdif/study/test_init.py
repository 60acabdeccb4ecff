"""What `raschdif init` finds in a file by itself."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from surveys import CASES, survey_path

import raschdif
from rasch.common.doubts.evidence import ItemEvidence
from raschdif.cli import main
from raschdif.study.correlations import ItemCorrelations

ANSWERS = CASES / "answers"


@pytest.fixture
def initialised(tmp_path):
    def initialised(file, *options):
        assert not main(["init", str(file), "--out", str(tmp_path / "s.toml"), *options])
        return tomllib.loads((tmp_path / "s.toml").read_text(encoding="utf-8"))

    return initialised


@pytest.fixture
def found(initialised, tmp_path):
    """Each scale's items, and the study file's comments as one line."""

    def found(data, *options):
        data.to_csv(tmp_path / "d.csv", index=False)
        scales = initialised(tmp_path / "d.csv", *options)["scales"]
        text = (tmp_path / "s.toml").read_text(encoding="utf-8")
        return sorted(scale["items"] for scale in scales.values()), text.replace("\n#     ", " ")

    return found


def numbered(stem, first, last):
    return [f"{stem}{k}" for k in range(first, last + 1)]


def answers(names, trait_of, correlation=0.3, slopes=2, cuts=(-2, -0.7, 0.7, 2), shifts=0, persons=1000):
    rng = np.random.default_rng(0)
    traits = correlation**0.5 * rng.normal(size=(persons, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(persons, 9))
    logits = slopes * traits[:, trait_of] + shifts + rng.logistic(size=(persons, len(names)))
    return pd.DataFrame(np.digitize(logits, cuts), columns=names)


@pytest.mark.parametrize("is_renamed", [False, True])
def test_the_big_five(initialised, tmp_path, is_renamed):
    data = pd.read_csv(survey_path("big_five.csv"))
    items = list(np.random.default_rng(0).permutation(data.columns[:25]) if is_renamed else data.columns[:25])
    real = dict(zip(numbered("q", 1, 25) if is_renamed else items, items, strict=True))
    data[[*items, "gender", "education", "age"]].set_axis([*real, "gender", "education", "age"], axis=1).to_csv(
        tmp_path / "d.csv", index=False
    )
    scales = initialised(tmp_path / "d.csv", "--group", "gender")["scales"].values()
    assert sorted(sorted(map(real.get, one["items"])) for one in scales) == [numbered(s, 1, 5) for s in "ACENO"]
    reverse = {real[item] for one in scales for item in one.get("reverse", [])}
    assert reverse == {"A1", "C4", "C5", "E1", "E2", "O2", "O5"}


@pytest.mark.parametrize(
    ("file", "sizes", "said"),
    [
        ("anes2012.sav", [6, 4], "correlate as little as 0.67"),
        ("family_carers.sav", [9], "A high score means “4 = Always” on c88cop7 (do you feel trapped"),
        ("pisa_reading.csv", [12], "belong to no scale: migra"),
        ("state_anxiety.csv", [10], "| regretful, upset,"),
        ("timss_austria.csv", [174], "A high score means “1”"),
        ("timss_options.csv", [116], "belong to no scale: M042273"),
        ("verbal_aggression.csv", [24], "kept as one scale"),
    ],
)
def test_real_surveys(initialised, tmp_path, file, sizes, said):
    assert [len(scale["items"]) for scale in initialised(survey_path(file))["scales"].values()] == sizes
    assert said in (tmp_path / "s.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", [[], ["--items", *numbered("q", 1, 13)]])
def test_numbered_items_are_sorted_and_a_stray_one_is_named(found, options):
    names = numbered("q", 1, 13)
    scales, text = found(answers(names, np.arange(13) % 3, slopes=np.array([2] * 12 + [0])), *options)
    assert scales == [names[k:12:3] for k in range(3)]
    assert "belong to no scale: q13\n" in text


def test_given_items_of_one_trait_all_stay(found):
    names = [*numbered("calm", 1, 4), *numbered("ease", 1, 4), "other"]
    scales, text = found(answers(names, [0] * 9, slopes=np.array([2] * 8 + [0])), "--items", *names)
    assert scales == [names]
    assert "do not show that they go with the others: other\n" in text


@pytest.mark.parametrize(("slope", "n_scales"), [(2, 2), (-2, 1)])
def test_a_half_that_runs_the_other_way_is_taken_for_wording(found, slope, n_scales):
    data = answers(numbered("q", 1, 12), np.arange(12) % 2, 0.55, np.array([2, slope] * 6), persons=3000)
    scales, text = found(data)
    assert len(scales) == n_scales
    assert ("ways of wording" in text) == (n_scales == 1)


@pytest.mark.parametrize(
    ("file", "n_items"),
    [("routed.csv", 18), ("adaptive.csv", 54), ("variance_zero.csv", 4), ("unlinked_booklets.csv", 6)],
)
def test_correlations_that_show_no_trait_split_and_reverse_nothing(initialised, file, n_items):
    (scale,) = initialised(CASES / file)["scales"].values()
    assert (scale["items"], scale.get("reverse")) == (numbered("i", 1, n_items), None)


def test_fourteen_booklets_without_names_are_one_scale(found):
    data = pd.read_csv(survey_path("timss_austria.csv")).iloc[:, 4:]
    scales, _ = found(data.set_axis(numbered("q", 1, 174), axis=1))
    assert len(scales) == 1


def test_easy_and_hard_items_are_one_scale(found):
    names = numbered("q", 1, 12)
    scales, text = found(answers(names, [0] * 12, slopes=3, cuts=[0], shifts=np.array([-4, 4] * 6), persons=3000))
    assert scales == [names]
    assert "CHECK: kept" not in text


def test_names_are_followed_against_the_answers_with_a_comment(found):
    stems = [numbered(stem, 1, 5) for stem in ("calm", "ease", "hope")]
    scales, text = found(answers([name for names in stems for name in names], [0] * 11 + [1] * 4))
    assert scales == stems
    assert "the names part this scale from that of ease1" in text
    assert "they go best here: hope1" in text


def test_a_wide_file_has_eight_scales_and_lists_the_others(found):
    stems = [f"{first}{second}x" for first in "abcdefghijk" for second in "abcdefghij"]
    names = [name for stem in stems for name in numbered(stem, 1, 10)]
    scales, text = found(answers(names, np.arange(1100) // 10 % 9, persons=100))
    assert list(map(len, scales)) == [10] * 8
    assert all(name in text for name in names)


def test_too_many_items_of_one_stem_are_refused(tmp_path, capsys):
    answers(numbered("q", 1, 1001), [0] * 1001, persons=30).to_csv(tmp_path / "d.csv", index=False)
    assert main(["init", str(tmp_path / "d.csv"), "--out", str(tmp_path / "s.toml")]) == 1
    assert "1,001 columns from 'q1' on could be items" in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--items", "q1", "q2", "remark"]])
def test_nothing_about_one_person_is_written(found, options):
    """In a panel of six waves, one person fills six rows."""
    data = pd.concat([answers(numbered("q", 1, 5), [0] * 5, persons=100).assign(wave=wave) for wave in range(6)])
    person = data.index.to_numpy()
    data = data.assign(
        id=person,
        email=[f"secret{k}@example.org" for k in person],
        gender=np.where(person == 0, "a secret", np.where(person % 2, "woman", "man")),
        remark=np.where(person == 1, "My secret", np.where(person == 2, "my  SECRET", "none")),
        income=np.where(person == 3, 987654, person % 15),
    )
    _, text = found(data, *options)
    assert "secret" not in text.lower()
    assert "987654" not in text
    assert "woman (300), and 1 rare value" in text


@pytest.mark.parametrize(("rho", "cuts"), [(0.7, (1, -0.5)), (-0.4, (0.8, 0.3)), (0.2, (0, 1.5))])
def test_correlations_against_the_bivariate_normal(rho, cuts):
    scores = np.random.default_rng(0).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 3000) > cuts
    at, both = stats.norm.ppf(scores.mean(axis=0)), scores.all(axis=1).mean()
    exact = optimize.brentq(lambda r: stats.multivariate_normal.cdf(at, cov=[[1, r], [r, 1]]) - both, -0.95, 0.95)
    estimate = ItemCorrelations.of(ItemEvidence.of(scores.astype(np.int8))).estimate
    assert estimate[0, 1] == pytest.approx(exact, abs=0.002)


def test_three_scales(initialised):
    assert initialised(ANSWERS / "three_scales.csv")["scales"] == {
        name: {"items": [f"{name}{k}" for k in range(1, 6)], "codes": list(range(1, top + 1))}
        for name, top in (("calm", 4), ("hope", 5), ("life", 7))
    }


@pytest.mark.parametrize(
    ("file", "n_items", "codes"),
    [
        ("mean_row.csv", 10, [1, 2, 3, 4]),
        ("copied_columns.csv", 5, [0, 1, 2, 3]),
        ("score_as_item.csv", 5, [1, 2, 3]),
        ("labels_out_of_order.sav", 6, [1, 4, 2, 5, 3]),
        ("levels_by_appearance.rds", 6, ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]),
    ],
)
def test_the_items_and_their_order(initialised, capsys, file, n_items, codes):
    (scale,) = initialised(ANSWERS / file)["scales"].values()
    assert (len(scale["items"]), scale["codes"], scale.get("reverse")) == (n_items, codes, None)
    assert ("the last row, which holds the means" in capsys.readouterr().out) == (file == "mean_row.csv")


@pytest.mark.parametrize("step", [1, -1])
def test_the_same_half_is_reversed_whatever_the_order_of_the_items(initialised, step):
    (scale,) = initialised(ANSWERS / "half_reversed.csv", "--items", *[f"q{k}" for k in range(1, 9)][::step])[
        "scales"
    ].values()
    assert sorted(scale["reverse"]) == ["q5", "q6", "q7", "q8"]


def test_the_report_says_what_a_high_score_means(initialised, tmp_path):
    initialised(ANSWERS / "half_reversed.csv")
    study = tmp_path / "s.toml"
    study.write_text(
        study.read_text(encoding="utf-8").partition("[output]")[0] + '[output]\nformats = "csv"\nfigures = []'
    )
    findings = " ".join(raschdif.run(study).findings.split())
    assert "A high score on “Main scale” means answers towards “5” on q1, q2, q3, q4, and towards “1” on q5" in findings


def test_a_real_panel(initialised):
    study = initialised(survey_path("state_anxiety.csv"))
    assert (study["data"]["id"], study["screen"]) == ("person", [{"group": "wave"}])


@pytest.mark.parametrize("is_panel", [True, False])
def test_numbers_that_restart_make_no_panel(initialised, tmp_path, is_panel):
    rng, row = np.random.default_rng(0), np.arange(600)
    trait = rng.normal(size=600)[row % 200 if is_panel else row]
    answers = pd.DataFrame(np.digitize(2 * trait[:, None] + rng.logistic(size=(600, 6)), [-2, -1, 1, 2]))
    answers.add_prefix("q").assign(id=row % 200, year=2020 + row // 200).to_csv(tmp_path / "d.csv", index=False)
    assert ("id" in initialised(tmp_path / "d.csv")["data"]) == is_panel


def test_the_zones_of_timss_are_offered_as_strata_and_psus(initialised, tmp_path):
    data = pd.read_csv(CASES / "clean.csv")
    data.assign(TOTWGT=1.5 + data.index, JKZONE=data.index // 10, JKREP=data.index % 2).to_csv(tmp_path / "t.csv")
    initialised(tmp_path / "t.csv")
    assert '# weights = "TOTWGT"\n# strata = "JKZONE"\n# psu = "JKREP"' in (tmp_path / "s.toml").read_text()


@pytest.mark.parametrize("code", [9, -99])
def test_an_unlabelled_code_for_no_answer_changes_no_scale(initialised, tmp_path, code):
    data = answers(numbered("q", 1, 10), np.arange(10) // 5)
    data["q2"] = data["q2"].min() + data["q2"].max() - data["q2"]
    data[::10] = code
    data.to_csv(tmp_path / "d.csv", index=False)
    scales = initialised(tmp_path / "d.csv")["scales"].values()
    assert [scale["items"] for scale in scales] == [numbered("q", 1, 5), numbered("q", 6, 10)]
    assert [scale.get("reverse") for scale in scales] == [["q2"], None]


def test_a_measurement_with_the_items_stem_is_not_said_to_look_like_one(found):
    data = answers(numbered("c", 1, 5), np.zeros(5, int))
    assert "look like items" not in found(data.assign(c6age=18 + np.arange(len(data)) % 60))[1]
