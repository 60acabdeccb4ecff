import json
import re
import shutil

import numpy as np
import pytest
from surveys import ROOT
from trials import DESIGN, QUICK, blocked_trial, trial

import raschdif
from rasch.common.errors import DataError
from raschdif import heterogeneity

SAMPLER = "[heterogeneity.sampler]\nchains = 2\nburn_in = 100\ndraws = 40\nthin = 2\n"


def example(folder, extra=""):
    shutil.copy(ROOT / "examples" / "heterogeneity" / "reminders.csv", folder)
    text = (ROOT / "examples" / "heterogeneity" / "study.toml").read_text()
    (folder / "study.toml").write_text(f'{text}{extra}\n{SAMPLER}[output]\nformats = ["text"]\nfigures = []\n')
    return folder / "study.toml"


def test_the_example_study_confirms_its_planted_moderator(tmp_path):
    run = raschdif.run(example(tmp_path))
    names = [table.name for table in run.appendix.tables]
    assert {"differences-in-means", "moderators", "treatment-effects", "wald-statistics", "permutation-check"} <= {
        *names
    }
    assert "moderating the effect: Age." in " ".join((run.folder / "appendix.txt").read_text().split())
    assert '"confirmed": ["age"]' in json.dumps(json.loads((run.folder / "results.json").read_text()))


def test_a_study_can_fit_the_whole_sample(tmp_path):
    run = raschdif.run(example(tmp_path, "confirm = false"))
    assert "moderators" not in [table.name for table in run.appendix.tables]
    assert "Average of 4,000 persons" in (run.folder / "appendix.txt").read_text()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("alpha = 5", "alpha must be"),
        ("tretaed = 1", "Did you mean 'treated'"),
        ('confirm = false\nsplit = "x"', "split sample"),
    ],
)
def test_a_slip_in_the_study_file_is_named(tmp_path, extra, message):
    with pytest.raises(DataError, match=message):
        raschdif.run(example(tmp_path, extra))


def test_the_plots_show_each_halfs_own_curve_above_its_distribution():
    data = trial(600).assign(half=np.tile(["explore", "confirm"], 300))
    data["z"] = data["z"].mask(np.arange(600) % 20 == 0)  # missing in the first half only
    study = heterogeneity.explore_and_confirm(data, **DESIGN | QUICK, split="half", pairs=[("group", "z")])
    figures = raschdif.figures(study, labels={"z": "$z_{"})
    kinds = ["effect-curves", "effect-contrasts", "effect-surfaces"]
    assert figures.names == [*kinds, "individual-effects", "effects-by-quantile", *(f"{kind}-latent" for kind in kinds)]
    axes = figures["effect-curves"].to_matplotlib().axes
    for above, below, half in zip(axes[4:6], axes[6:8], (study.explore, study.confirm), strict=True):
        curve = half.curves.query("covariate == 'z'")
        assert above.lines[0].get_ydata().tolist() == curve["mean"].iloc[:5].tolist()
        assert [bar.get_height() for bar in below.patches] == curve["n"].tolist()
        assert below.get_xlabel() == "$z_{"
    assert [len(figures[name].to_matplotlib().axes) for name in figures.names[1:4]] == [2, 6, 4]


def test_a_continuous_fit_has_one_scale_and_digits_to_suit_its_unit():
    data = trial(binary=False).assign(z=np.random.default_rng(0).normal(size=400))
    effects = heterogeneity.fit(data.assign(y=data["y"] / 1000), **DESIGN | QUICK)
    section = heterogeneity.section(effects, permutations=heterogeneity.permutation_check(effects, replications=2))
    assert [len(figure.to_matplotlib().axes) for figure in section.figures] == [4, 1, 1, 1]
    assert f"{effects.ate:.6f}" in repr(raschdif.tables(effects)["treatment-effects"])


def test_a_study_takes_arms_blocks_weights_and_a_preregistered_moderator_and_names_no_rare_group(tmp_path):
    data = blocked_trial().assign(w=lambda frame: frame["z"], income=np.arange(1000) % 37 / 3)
    data["d"] = np.where(data["d"] == 0, "none", np.tile(["call", "letter"], 500))
    data.loc[data.index[4:7], "group"] = "Zanzibari"
    data.loc[data.index[5], "income"] = 54321.5
    data.loc[data.index[17::40], "y"] = np.nan
    data.to_csv(tmp_path / "trial.csv", index=False)
    (tmp_path / "study.toml").write_text(
        'format = 1\n[data]\nfile = "trial.csv"\n[output]\nformats = ["text"]\nfigures = []\n[heterogeneity]\n'
        'outcome = "y"\ntreatment = "d"\ncovariates = ["x", "group", "income"]\ncontrol = "none"\nblocks = "block"\n'
        'weights = "w"\npreregistered = ["x", "group"]\nby = "group"\npermutations = 1\npairs = [["x", "group"]]\n'
        "[heterogeneity.sampler]\ntrees = 10\nchains = 1\nburn_in = 50\ndraws = 20\nthin = 1\n"
    )
    run = raschdif.run(tmp_path / "study.toml")
    expected = {"arms", "moderators-call", "subgroup-effects-x-letter", "lost-outcomes-call"}
    assert expected <= {table.name for table in run.appendix.tables}
    text = " ".join((run.folder / "appendix.txt").read_text().split())
    assert "The effect differs by the preregistered moderator “x” (p < .001), from 0.1" in text
    for shared in (text, (run.folder / "results.json").read_text()):
        assert "Zanzibari" not in shared
        assert not re.search(r"\b54,?32\d\b", shared)


def test_a_surface_has_round_ticks_and_its_margin_of_error_and_curves_have_a_key():
    data = trial(600).assign(income=np.random.default_rng(0).uniform(13, 97, 600))
    effects = heterogeneity.fit(data, **DESIGN | QUICK | {"covariates": ["income", "z"]}, pairs=[("income", "z")])
    figures = raschdif.figures(effects)
    mean, margin = figures["effect-surfaces"].to_matplotlib().axes[:2]
    assert [tick.get_text() for tick in mean.get_xticklabels()] == ["20", "40", "60", "80"]
    widths = effects.surfaces["upper"] - effects.surfaces["lower"]
    assert margin.collections[0].get_array().T.ravel().tolist() == pytest.approx((widths / 2).tolist())
    key = [text.get_text() for text in figures["effect-curves"].to_matplotlib().legends[0].get_texts()]
    assert key == ["Effect", "95% interval", "95% band", "Average effect"]
