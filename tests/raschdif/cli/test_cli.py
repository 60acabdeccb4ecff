"""The command line, as a new user meets it."""

import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from studies import ITEMS, files_in, write_study
from surveys import CASES, survey_path

import raschdif
from raschdif.cli import main


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def without_figures(path):
    path.write_text(path.read_text(encoding="utf-8").replace('["png"]', "[]"), encoding="utf-8")


def test_inspect_shows_labels_codes_and_missing_counts(capsys):
    assert main(["inspect", str(CASES / "user_missing.sav"), "i1"]) == 0
    assert capsys.readouterr().out.splitlines()[2:] == [
        "i1",
        "    1 = Yes (134), 2 = No (53)",
        "    missing: 8 = Don't know (3), -99 = Not asked (8), 9 = Refused (2)",
    ]


@pytest.mark.parametrize("file", [survey_path("math_exam.csv"), CASES / "user_missing.sav"])
def test_init_writes_a_study_that_runs(tmp_path, capsys, file):
    assert main(["init", str(file)]) == 0
    without_figures(tmp_path / f"{file.stem}.toml")
    assert main(["run", f"{file.stem}.toml"]) == 0
    assert "Rows read, left out and analysed" in capsys.readouterr().out
    assert sorted(files_in(tmp_path / f"{file.stem}-results")) == ["appendix.docx", "report.html", "results.json"]


def test_init_does_not_guess_which_code_is_yes(tmp_path, capsys):
    main(["init", str(CASES / "qualtrics.csv"), "--out", "s.toml"])
    assert main(["run", "s.toml"]) == 1
    assert "give positive and negative" in capsys.readouterr().err
    study = tmp_path / "s.toml"
    study.write_text(study.read_text().replace("# positive", "positive").replace("# negative", "negative"))
    without_figures(study)
    assert main(["run", "s.toml", "--quiet", "--out", "elsewhere"]) == 0
    assert raschdif.load_results("elsewhere")["results"]["Rasch fits"]["Main scale"]["summary"].n_persons.sum() == 200


def test_init_does_not_take_dont_know_for_the_highest_answer(tmp_path):
    answers = {1: "Never", 2: "Sometimes", 3: "Often", 4: "Don’t know"}
    labels = {"a": answers, "b": answers, "sex": {1: "Male", 2: "Female", 9: "Refused"}}
    data = pd.DataFrame({"a": [1, 2, 3, 4], "b": [3, 2, 1, 1], "sex": [1, 2, 9, 1]})
    pyreadstat.write_sav(data, tmp_path / "s.sav", variable_value_labels=labels)
    assert main(["init", "s.sav"]) == 0
    study = tomllib.loads((tmp_path / "s.toml").read_text(encoding="utf-8"))
    assert study["scales"]["Main scale"] == {"items": ["a", "b"], "codes": [1, 2, 3], "missing": [4]}
    assert study["recode"]["sex"]["missing"] == [9]


def test_init_keeps_odd_names_as_text_and_overwrites_nothing(tmp_path, capsys):
    text = (CASES / "clean.csv").read_text().replace("i1,i2,i3,i4,i5,group", 'a.b,\\input{x},教育,"q""4",5,R&D 50%')
    (tmp_path / "odd.csv").write_text(text, encoding="utf-8")
    assert main(["init", "odd.csv"]) == 0
    without_figures(tmp_path / "odd.toml")
    assert main(["run", "odd.toml"]) == 0
    before = (tmp_path / "odd.toml").read_bytes()
    assert main(["init", "odd.csv"]) == 1
    assert "is already there" in capsys.readouterr().err
    assert (tmp_path / "odd.toml").read_bytes() == before


def test_ctrl_c_is_no_traceback(monkeypatch, capsys):
    def interrupt(path):
        raise KeyboardInterrupt

    monkeypatch.setattr("raschdif.study.running.load", interrupt)
    assert main(["run", "study.toml"]) == 130
    assert capsys.readouterr().err.startswith("Interrupted.")


def test_findings_come_before_the_files_and_are_disowned_if_those_fail(tmp_path, monkeypatch, capsys):
    study = str(write_study(tmp_path, CASES / "clean.csv", f"[scales.S]\n{ITEMS}\n[rasch]\n"))
    assert main(["run", study, "--quiet"]) == 0
    findings, _, rest = capsys.readouterr().out.partition("Writing the files ...")
    assert "Does it hold together?" in findings
    assert rest.strip() == f"The results are in {tmp_path / 'study-results'}"

    def full_disk(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert main(["run", study, "--quiet", "--out", "other"]) == 1
    printed = capsys.readouterr()
    assert printed.out == f"{findings}Writing the files ...\n\n"
    assert printed.err.startswith("The run did not finish: the findings above are not saved in any file.\nError: ")
    assert not (tmp_path / "other").exists()


def test_the_files_are_written_although_nobody_reads_the_findings(tmp_path):
    study = write_study(tmp_path, CASES / "clean.csv", f"[scales.S]\n{ITEMS}\n[rasch]\nproperties = false\n")
    with subprocess.Popen([sys.executable, "-m", "raschdif", "run", study], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert (tmp_path / "study-results" / "results.json").exists()


def test_a_refusal_is_one_line_and_an_exit_status():
    done = subprocess.run([sys.executable, "-m", "raschdif", "run", "absent.toml"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: The study file 'absent.toml' cannot be read")


def test_every_public_name_loads():
    assert all(getattr(raschdif, name) is not None for name in raschdif.__all__)


def test_the_progress_bar_shows_in_a_terminal_and_can_be_used_again(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    bar = raschdif.progress_bar("[Bootstrap]")
    for total in (2, 3):
        for done in range(total):
            bar(done + 1, total)
    shown = capsys.readouterr().err
    assert all(text in shown for text in ("[Bootstrap]", "2/2", "3/3"))


def test_sigterm_during_the_renaming_leaves_the_last_results(tmp_path, monkeypatch):
    body = f"[scales.S]\n{ITEMS}\n[rasch]\nproperties = false\n"
    assert main(["run", str(write_study(tmp_path, CASES / "clean.csv", body))]) == 0
    before, rename, moved = files_in(tmp_path / "study-results"), Path.replace, []

    def terminated_at_the_third(path, target):
        moved.append(rename(path, target))
        if len(moved) == 3:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Path, "replace", terminated_at_the_third)
    assert main(["run", str(write_study(tmp_path, CASES / "clean.csv", body + 'by = "group"'))]) == 130
    assert files_in(tmp_path / "study-results") == before
