"""The protest study gives the paper's tables, and those in tables/ are current."""

import hashlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from studies import files_in
from surveys import REFERENCE, ROOT, reference

import raschdif

TABLES = ROOT / "tables"
SLOW_IMPORTS = ("matplotlib", "docx", "xlsxwriter", "statsmodels", "glum", "scipy.stats", "numba", "joblib")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protest")
    script = (
        "import sys, raschdif; raschdif.run(sys.argv[1], out=sys.argv[2]); "
        f"sys.exit(' '.join(name for name in {SLOW_IMPORTS} if name in sys.modules) or None)"
    )
    subprocess.run([sys.executable, "-c", script, TABLES / "protest.toml", folder], check=True)
    return folder


def test_table_b1_is_the_papers(folder):
    fits = raschdif.load_results(folder)["results"]["Rasch fits"]
    found = pd.concat([fits[scale]["summary"] for scale in ("Three-item scale", "Four-item scale")])
    printed = pd.read_csv(REFERENCE / "table_b1.csv")
    exact = dict.fromkeys(["items", "df", "n_persons", "n_extreme"], 0)
    for column, tolerance in (exact | {"r1c": 0.001, "conditional_loglik": 0.006, "joint_loglik": 0.015}).items():
        np.testing.assert_allclose(found[column], printed[column], atol=tolerance, rtol=0)
    np.testing.assert_allclose(found.p_value, printed.p_value, atol=0.001)


def test_table_b2_has_the_deviances_of_glmmtmb(folder):
    samples = raschdif.load_results(folder)["results"]["DIF models"]
    keys = ["four_items_wave_2", "three_items_wave_1", "three_items_wave_2"]
    for sample, key in zip(samples.values(), keys, strict=True):
        expected = reference("dif")["protest"][key]
        assert list(sample["models"]) == list(expected)
        for name, model in sample["models"].items():
            assert model["deviance"] == pytest.approx(expected[name]["laplace"]["deviance"], abs=0.005)
            assert model["n_parameters"] == expected[name]["laplace"]["n_parameters"]


def test_the_committed_tables_are_current(folder):
    """If this fails after a change that was meant, run `make appendix`."""
    fresh = files_in(folder)
    committed = raschdif.load_results(TABLES)
    assert sorted(committed["files"]) == sorted(fresh.keys() - {"results.json"})
    for name in committed["files"]:
        if name.endswith(".csv"):  # these have more digits than every processor agrees on
            pd.testing.assert_frame_equal(pd.read_csv(TABLES / name), pd.read_csv(folder / name), rtol=1e-5, atol=1e-7)
        else:
            assert (TABLES / name).read_bytes().replace(b"\r\n", b"\n") == fresh[name], name


def test_the_outputs_say_what_the_data_are_and_not_where(folder):
    for name, content in files_in(folder).items():
        assert name.endswith(".csv") or b"rebuilt" in content, name
        assert str(ROOT).encode() not in content
        assert str(folder).encode() not in content
    checksum = hashlib.sha256((TABLES / "protest.csv").read_bytes()).hexdigest()
    assert raschdif.load_results(folder)["inputs"]["data"] == {"file": "protest.csv", "sha256": checksum}
