"""Nothing about one person stands in what is meant for sharing."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from matplotlib.text import Text
from studies import ITEMS, files_in, write_study
from surveys import ROOT, case

import dif
import rasch
import raschdif

NAMES = [f"i{k}" for k in range(1, 6)]
SECRET = "zqx"
OUTPUT = '\n[output]\nformats = ["text", "csv"]\nfigures = []\n'
DATA = case("clean").assign(
    gender=lambda d: d.group.mask(d.index == 7, f"a {SECRET} of my own"),
    email=lambda d: SECRET + d.index.astype(str) + "@example.org",
    household=lambda d: f"H{SECRET}" + (d.index // 2).astype(str).where(d.index >= 6, "big"),
    state=lambda d: np.where(d.index < 3, f"{SECRET} Island", "State " + (d.index % 8).astype(str)),
)


def run(folder, body, data=DATA, **keys):
    done = raschdif.run(write_study(folder, data, f"[scales.S]\n{ITEMS}\n{body}", output=OUTPUT, **keys))
    shared = {name: content for name, content in files_in(done.folder).items() if not name.startswith("persons/")}
    assert [name for name, content in shared.items() if SECRET.encode() in content] == []
    assert SECRET not in repr(done)
    return done, " ".join(shared["appendix.txt"].decode().split())


@pytest.mark.parametrize(
    "body",
    [
        '[rasch]\nby = "gender"',
        '[design]\nweights = "w"\n[rasch]\nby = "gender"',
        '[recode.gender]\ncategorical = true\n[screen]\ngroup = "gender"',
        f'[recode.gender]\nlevels = {{ A = "A", B = "B", Other = "A {SECRET} of my own" }}\n[dif]\ndif.i2 = "gender"',
    ],
)
def test_a_group_of_one_is_counted_and_not_shown(tmp_path, body):
    _, text = run(tmp_path, body, DATA.assign(w=1 + DATA.index % 3))
    assert "Left out: 1 group by gender with fewer than 5 persons 1 Analysed 199" in text


def test_the_other_groups_results_are_as_without_it_and_the_rule_can_be_lifted(tmp_path):
    done, _ = run(tmp_path, '[rasch]\nby = "group"\nsplit_by = "gender"')
    found = raschdif.load_results(done.folder)["results"]["Rasch fits"]["S"]["summary"]
    np.testing.assert_allclose(
        found.conditional_loglik, rasch.fit_groups(DATA, NAMES, by="group").summary().conditional_loglik
    )
    body = f'[scales.S]\n{ITEMS}\n[rasch]\nby = "gender"'
    assert SECRET in repr(raschdif.run(write_study(tmp_path, DATA, body, data_keys="smallest_group = 1")))


def test_identifiers_in_a_filter_are_counted_and_other_values_named(tmp_path):
    dropped = f'drop = {{ email = ["{SECRET}1@example.org", "{SECRET}2@example.org"], state = "State 1" }}'
    _, text = run(tmp_path, "[rasch]", data_keys=dropped)
    assert "email is one of 2 listed values 2 Left out: state is State 1 24" in text


def test_households_are_named_only_among_the_persons(tmp_path):
    done, text = run(tmp_path, '[dif]\ncluster = "household"\nmethod = "laplace"\npersons = true')
    assert "None of the 98 clusters is shown" in text
    persons = pd.read_csv(done.folder / "persons" / "dif-models-s.csv")
    assert persons.cluster.tolist() == DATA.household.tolist()
    assert persons.cluster_effect.notna().all()


def test_states_are_named_but_for_a_small_one(tmp_path):
    _, text = run(tmp_path, '[dif]\ncluster = "state"\nmethod = "laplace"')
    assert "State 7" in text
    assert "Not shown: 1 cluster of fewer than 5 persons." in text


def test_no_path_is_recorded(tmp_path):
    (tmp_path / SECRET).mkdir()
    DATA.to_csv(tmp_path / SECRET / "data.csv", index=False)
    done, _ = run(tmp_path, "[rasch]", tmp_path / SECRET / "data.csv")
    assert raschdif.load_results(done.folder)["settings"]["data"]["file"] == "data.csv"


def test_a_numbers_range_leaves_out_the_most_extreme_persons(tmp_path):
    data = case("clean").assign(income=lambda rows: 1000.5 + 10 * (rows.index * 37 % len(rows)))
    body = f'[scales.Main]\n{ITEMS}\n[recode.income]\nmissing = -1\n[dif]\ntrait = "income"\nmethod = "laplace"\n'
    recodes = (raschdif.run(write_study(tmp_path, data, body)).folder / "csv" / "recodes.csv").read_text("utf-8")
    assert "1040.5 to 2950.5, and 8 rows beyond" in recodes


def counts_by_item(results):
    """Of the answer 1, in the account of the codes."""
    recodes = results["Data"]["recodes"]
    return recodes[recodes.becomes == "1"].set_index("column").rows[NAMES].to_numpy()


@pytest.mark.parametrize(
    "body",
    [
        '[rasch]\nby = "gender"',
        '[rasch]\n[screen]\ngroup = "gender"',
        f'[recode.gender]\nmissing = "a {SECRET} of my own"\n[rasch]\n[dif]\ntrait = "gender"\nmethod = "laplace"',
        '[samples.All]\n[samples.A]\nkeep.gender = "A"\n[samples.B]\nkeep.gender = "B"\n[rasch]',
    ],
)
def test_no_two_tables_differ_by_one_person(tmp_path, body):
    done, _ = run(tmp_path, body)
    results, others = raschdif.load_results(done.folder)["results"], DATA.drop(index=7)
    assert counts_by_item(results).tolist() == others[NAMES].sum().tolist()
    answers = next(iter(results["Scale properties"].values()))["answers"]
    np.testing.assert_allclose(answers.iloc[:, -1], others[NAMES].mean())


def test_a_difference_within_one_group_counts_too(tmp_path):
    """Ten persons lack an age, but only one of them is in group B."""
    lacking = [*DATA.index[DATA.group == "A"][:9], DATA.index[DATA.group == "B"][0]]
    data = DATA.assign(age=np.where(DATA.index % 4 < 2, "young", "old")).assign(age=lambda d: d.age.drop(lacking))
    _, text = run(tmp_path, '[rasch]\nby = "group"\n[screen]\ngroup = ["group", "age"]', data)
    assert "Left out: would be singled out by comparing tables 1 Analysed 199" in text


def test_gaps_that_no_subtraction_sets_apart_cost_nobody(tmp_path):
    """One person lacks both columns."""
    data = DATA.assign(a=(DATA.index % 2).where(DATA.index >= 10), b=(DATA.index // 2 % 2).where(DATA.index // 9 != 1))
    _, text = run(tmp_path, '[rasch]\n[[screen]]\ngroup = "a"\n[[screen]]\ngroup = "b"', data)
    assert "singled out" not in text


def test_someone_who_is_withheld_still_gets_a_rasch_estimate(tmp_path):
    done, _ = run(tmp_path, '[rasch]\npersons = "warm"\n[screen]\ngroup = "gender"', data_keys='id = "email"')
    persons = pd.read_csv(done.folder / "persons" / "rasch-s.csv")
    assert persons.email.tolist() == DATA.email.tolist()
    np.testing.assert_allclose(persons.estimate, rasch.fit(DATA.drop(index=7), NAMES).score(DATA).estimate, atol=1e-6)


def panel(n_waves):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(60), n_waves)
    logits = rng.normal(size=60)[person, None] + rng.normal(size=(len(person), 1)) + np.linspace(-1, 1, 5)
    answers = pd.DataFrame((logits > rng.logistic(size=logits.shape)).astype(int), columns=NAMES)
    return answers.assign(email=[f"{SECRET}{k}@example.org" for k in person], number=770_000 + person)


@pytest.mark.parametrize(("n_waves", "keys"), [(5, ""), (5, 'id = "email"'), (30, 'id = "email"')])
def test_a_panels_persons_are_not_its_rows(tmp_path, n_waves, keys):
    keys += f'\ndrop = {{ email = "{SECRET}1@example.org", number = 770002 }}'
    done, text = run(tmp_path, '[dif]\ncluster = "email"\nmethod = "laplace"', panel(n_waves), data_keys=keys)
    assert "None of the 58 clusters is shown" in text
    assert "770002" not in text + (done.folder / "results.json").read_text()


def test_small_classes_are_named_once_the_study_says_that_they_are_no_panel(tmp_path):
    data = panel(5).assign(school=lambda d: "School " + (d.number % 100).astype(str))
    body = '[dif]\ncluster = "school"\nmethod = "laplace"'
    assert "person = false" in run(tmp_path, body, data)[1]
    assert "School 59" in run(tmp_path, f"[design]\nperson = false\n{body}", data)[1]


def test_the_effect_of_a_hidden_cluster_does_not_follow_from_the_others(tmp_path):
    data = DATA.assign(
        state=DATA.state.mask(
            DATA.index >= 3, "State " + (DATA[NAMES].sum(axis=1) + DATA.index % 4).clip(2, 6).astype(str)
        )
    )
    done, _ = run(tmp_path, '[dif]\ncluster = "state"\nslopes = "equal"\nshape = "normal"\npersons = true', data)
    shown = raschdif.load_results(done.folder)["results"]["DIF models"]["S"]["models"]["Model"]["cluster_effects"]
    effects = pd.read_csv(done.folder / "persons" / "dif-models-s.csv").groupby("cluster").cluster_effect.first()
    assert effects.sum() == pytest.approx(0, abs=1e-3)
    assert abs(shown.estimate.sum() + effects[f"{SECRET} Island"]) > 0.1


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ('dif = "group * region"', "1 group by group and region with fewer than 5 persons"),
        ('dif = "group + language"', "fewer than 5 persons would have a coefficient to themselves"),
        ('dif = "group"\nvariance_by = ["group", "region"]', "1 group by group and region with fewer than 5 persons"),
    ],
)
def test_nobody_has_a_cell_of_a_model_to_themselves(tmp_path, model, reason):
    lone = DATA.index == DATA.index[DATA.group == "B"][0]
    north = ((DATA.group == "A") & (DATA.index % 2 == 0)) | lone
    data = DATA.assign(region=np.where(north, "north", "south"), language=DATA.group.mask(lone, "A"))
    data.loc[lone, NAMES] = [1, 0, 1, 0, 1]
    data.loc[data.index[data.group == "A"][:20], "language"] = "C"
    _, text = run(tmp_path, f'[dif]\n{model}\nanchors = "i1"\nmethod = "laplace"', data)
    assert "∞" not in text
    assert f"Left out: {reason} 1 Analysed 199" in text


@pytest.mark.parametrize("cell", [(0, 0), (0, 2), (2, 1)])
def test_a_crossed_model_keeps_a_coefficient_for_each_cell_that_remains(tmp_path, cell):
    data = case("clean").assign(a=lambda d: d.index % 3, b=lambda d: d.index // 3 % 3)
    inside = data.index[(data.a == cell[0]) & (data.b == cell[1])]
    data = data.drop(inside[1:]).assign(a=lambda d: "a" + d.a.astype(str), b=lambda d: "b" + d.b.astype(str))
    data.loc[data.index.difference(inside)[-1], "a"] = SECRET
    keys = (
        'trait = "a * b"\ndif.i2 = "a * b"\nmethod = "laplace"\nvariance_by = "none"\nimpact = true\ncalibration = true'
    )
    done, text = run(tmp_path, f"[dif]\n{keys}", data)
    others = data.drop(inside[0]).query("a != @SECRET").assign(cell=lambda d: d.a + d.b)
    expected = dif.fit(others, NAMES, trait="cell", dif={"i2": "cell"}, method="laplace", variance_by=None)
    found = raschdif.load_results(done.folder)["results"]["DIF models"]["S"]["models"]["Model"]
    assert (found["n_parameters"], found["deviance"]) == (expected.n_parameters, pytest.approx(expected.deviance))
    assert "nothing tells these terms from those before them" in text


OWN = f"a {SECRET} of my own"


@pytest.mark.parametrize(
    ("column", "data_keys", "keys"),
    [
        ("i1", "", f'missing = "{OWN}"'),
        ("i1", f'missing_codes = "{OWN}"', ""),
        ("i1", "", f'positive = [1, "{OWN}"]\nnegative = 0'),
        ("i1", "", "key = [1, 1, 1, 1, 1]\n" + f'codes = [[0, "{OWN}"], 1]'),
        ("group", f'missing_codes = "{OWN}"', ""),
        ("group", "", f'[recode.group]\nmissing = "{OWN}"'),
        ("group", "", f'[recode.group]\nlevels = {{ A = ["A", "{OWN}"], B = "B" }}'),
    ],
)
def test_free_text_is_in_no_file_and_the_calibration_still_knows_it(tmp_path, column, data_keys, keys):
    data = case("clean").astype({column: object})
    data.loc[7, column] = OWN.upper()
    body = f'{keys}\n[dif]\ndif.i2 = "group"\ncalibration = true\npersons = true'
    done, _ = run(tmp_path, body, data, data_keys=data_keys)
    scores = raschdif.load_calibration(done.folder / "calibrations" / "dif-models-s.json").score_file(
        tmp_path / "data.csv"
    )
    persons = pd.read_csv(done.folder / "persons" / "dif-models-s.csv", index_col="row")
    np.testing.assert_allclose(scores.estimate, persons.estimate.reindex(data.index + 1), atol=1e-3)


def test_free_text_is_hidden_as_a_label_as_a_level_and_in_a_note(tmp_path):
    data = case("clean").assign(coded=lambda d: (d.group == "A").mul(1).mask(d.index == 7, 2), own=DATA.gender)
    data.loc[8, "own"] = OWN.title()
    labels = {"coded": {0: "B", 1: "A", 2: f"{SECRET} said so"}, "i1": {0: "No", 1: "Yes", 7: f"{SECRET} won't say"}}
    data.loc[9, "i1"] = 7
    pyreadstat.write_sav(data, tmp_path / "data.sav", variable_value_labels=labels)
    recodes = f'[recode.coded]\nmissing = 2\n[recode.own]\nlevels = {{ A = "A", B = "B", "{OWN}" = "{OWN}" }}'
    body = f'missing = 7\n{recodes}\n[rasch]\nby = "own"\n[dif]\ndif.i2 = "coded"\ncalibration = true'
    assert "reads (not shown) (1 row) as (not shown)" in run(tmp_path, body, "data.sav")[1]


def test_a_higher_smallest_group_reaches_clusters(tmp_path):
    data = DATA.assign(state=DATA.state.mask(DATA.index < 8, f"{SECRET} Island"))
    _, text = run(tmp_path, '[dif]\ncluster = "state"\nmethod = "laplace"', data, data_keys="smallest_group = 10")
    assert "Not shown: 1 cluster of fewer than 10 persons." in text


SAMPLERS = {
    "endorsement": "chains = 2\ndraws = 20\nwarmup = 60\nr_hat = 10\ness = 0",
    "heterogeneity": "trees = 5\nchains = 1\nburn_in = 5\ndraws = 20",
}


def experiment(folder, method, data, keys, data_keys=""):
    """All that is shared of it, with the text of its figures."""
    body = f"[{method}]\n{keys}\n[{method}.sampler]\n{SAMPLERS[method]}"
    done = raschdif.run(write_study(folder, data, body, data_keys=data_keys, output=OUTPUT))
    drawn = [text.get_text() for one in done.appendix.figures for text in one.to_matplotlib().findobj(Text)]
    return done, " ".join(" ".join([*drawn, *(content.decode() for content in files_in(done.folder).values())]).split())


def trial():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"d": np.arange(300) % 2, "y": rng.normal(size=300), "site": rng.choice([*"abc"], 300)})


TRIAL = 'outcome = "y"\ntreatment = "d"\ncovariates = "site"\nconfirm = false\npermutations = 0\n'


def test_a_higher_smallest_group_reaches_the_treatment_effects(tmp_path):
    data = trial().assign(site=lambda d: d.site.mask(d.index < 24, SECRET + (d.index // 8).astype(str)))
    keys = TRIAL + 'by = "site"\npreregistered = "site"'
    _, shared = experiment(tmp_path, "heterogeneity", data, keys, "smallest_group = 10")
    assert SECRET not in shared
    assert "3 groups of fewer than 10 persons" in shared


def test_an_outcome_is_not_the_total_less_the_other_groups(tmp_path):
    data = trial().assign(site=lambda d: d.site.mask(d.index == 0, SECRET))
    done, _ = experiment(tmp_path, "heterogeneity", data, TRIAL + 'by = "site"')
    means = done.appendix.sections[-1].results["differences"]
    assert means.loc["Total", "control"] == pytest.approx(data.y[2::2].mean())


def test_an_experiment_on_a_panel_counts_persons(tmp_path):
    data = trial().assign(person=np.arange(300) // 6, site=lambda d: d.site.mask(d.index < 6, SECRET))
    _, shared = experiment(tmp_path, "heterogeneity", data, TRIAL + 'cluster = "person"', 'id = "person"')
    assert SECRET not in shared


def endorsement_survey():
    data = pd.read_csv(ROOT / "examples" / "endorsement" / "survey.csv").iloc[::4].reset_index(drop=True)
    policies = [name.removesuffix("_endorser") for name in data if name.endswith("_endorser")]
    keys = "".join(f'policies.{p} = {{ answer = "{p}_answer", endorser = "{p}_endorser" }}\n' for p in policies)
    return data, keys + 'unit = "district"\ncheck = false\n'


def test_a_higher_smallest_group_reaches_the_endorsement_experiment(tmp_path):
    data, keys = endorsement_survey()
    data.loc[:15, "district"] = SECRET + (data.index[:16] % 2).astype(str)
    _, shared = experiment(tmp_path, "endorsement", data, keys, "smallest_group = 10")
    assert SECRET not in shared
    assert "Not shown: 2 units of fewer than 10 persons." in shared


def test_no_effect_is_shown_against_a_first_level_of_one_person_and_no_profile_of_it(tmp_path):
    data, keys = endorsement_survey()
    data["faith"] = np.where(data.index == 0, "Animist", np.where(data.index % 2, "Shia", "Sunni"))
    done, _ = experiment(tmp_path, "endorsement", data, keys + 'covariates = "faith"')
    assert done.appendix.sections[-1].results["effects"].empty
    with pytest.raises(rasch.DataError, match="has 'Animist' in 'faith', as fewer than 5 persons do"):
        experiment(tmp_path, "endorsement", data, keys + 'covariates = "faith"\nprofiles.One.faith = "Animist"')
