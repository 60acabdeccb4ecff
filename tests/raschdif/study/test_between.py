"""[between_clusters] in a study file."""

import json

import numpy as np
from clustered import survey
from studies import files_in, write_study

import raschdif

OUTPUT = '\n[output]\nformats = ["text"]\nfigures = ["svg"]\n'


def run(folder, data, items, keys=""):
    body = f'[scales.Test]\nitems = {json.dumps(items)}\n[between_clusters]\ncluster = "school"\n{keys}\n'
    written = files_in(raschdif.run(write_study(folder, data, body, output=OUTPUT)).folder)
    return " ".join(written["appendix.txt"].decode().split()), b" ".join(written.values()).decode()


def test_the_appendix_names_the_items_and_no_small_cluster(tmp_path):
    data, items, _ = survey(30, 40, [0.9, 0, 0, 0, 0, 0], by_x=1.2)
    data["school"], data["kind"] = "Site" + data["cluster"].astype(str), np.where(data["x"], "private", "charter")
    data.loc[:2, "school"] = "Tiny"
    data.loc[43:79, ["school", "q1"]] = "Sparse", np.nan
    data.loc[43:44, "q1"] = 1
    page, everything = run(tmp_path, data, items, 'covariates = "kind"')
    assert "Can it be compared by school? Not on every item: “q1” is easier in some of the 32 clusters" in page
    assert "“q6” is easier with kind: private against charter" in page
    assert "Site20" in page
    assert "Not shown: 3 effects" in page
    assert "Tiny" not in everything
    assert "Sparse" not in everything


def test_clusters_that_could_be_persons_of_a_panel_are_not_named(tmp_path):
    data, items, _ = survey(150, 8, [1.2, 0, 0, 0, 0])
    page, everything = run(tmp_path, data.assign(school="Who" + data["cluster"].astype(str)), items)
    assert "“q1” is easier in some" in page
    assert "could be one person in a panel" in page
    assert "Who1" not in everything
