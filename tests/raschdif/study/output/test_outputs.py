"""A run's files are replaced all or none, and nobody else's are touched."""

import errno
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import files_in

import raschdif
from rasch import DataError, TestResult
from raschdif.document import Column, Table
from raschdif.study.output.folder import fingerprint
from raschdif.study.output.outputs import publish


def write(folder, names, value=1.0, formats=("csv", "markdown"), results=None, **keys):
    tables = [Table(name, name, [Column("Item"), Column("Value")], [("a", value)]) for name in names]
    section = raschdif.Section("Fits", tables, results=results or {"value": value})
    return publish(raschdif.Appendix("Title", [section]), folder, settings={}, formats=formats, figures=[], **keys)


def test_stale_files_go_and_foreign_ones_stay(tmp_path):
    write(tmp_path, ["one", "two"])
    (tmp_path / "csv" / "mine.csv").write_text("mine")
    write(tmp_path, ["one"], formats=["csv"])
    assert sorted(files_in(tmp_path)) == ["csv/mine.csv", "csv/one.csv", "results.json"]
    assert not (tmp_path / "markdown").exists()


@pytest.mark.parametrize(
    ("formats", "tables", "expected"),
    [
        (["text"], None, ["appendix.txt", "text/one.txt"]),
        (["text"], [], ["appendix.txt"]),
        (["text"], ["latex"], ["appendix.txt", "latex/one.tex"]),
        (["text", "csv"], [], ["appendix.txt", "csv/one.csv"]),
    ],
)
def test_single_tables_have_formats_of_their_own(tmp_path, formats, tables, expected):
    section = raschdif.Section("Fits", [Table("one", "One", [Column("Item")], [("a",)])])
    publish(raschdif.Appendix("Title", [section]), tmp_path, settings={}, formats=formats, tables=tables)
    assert files_in(tmp_path).keys() == {*expected, "results.json"}


def test_an_unchanged_run_rewrites_nothing(tmp_path):
    write(tmp_path, ["one"])
    before = {path: path.stat().st_ino for path in tmp_path.rglob("*")}
    write(tmp_path, ["one"])
    assert {path: path.stat().st_ino for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("name", ["appendix.md", "results.json"])
def test_a_foreign_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(DataError, match=name):
        write(tmp_path, ["one"])
    assert files_in(tmp_path) == {name: b"{}"}


def test_an_edited_file_is_kept_under_another_name(tmp_path):
    write(tmp_path, ["one"])
    (tmp_path / "appendix.md").write_text("my edits")
    assert write(tmp_path, ["one"], 2.0) == ["appendix.md had been edited, and is kept as appendix-edited.md."]
    assert (tmp_path / "appendix-edited.md").read_text() == "my edits"
    assert "2.000" in (tmp_path / "appendix.md").read_text()


def test_line_ends_that_git_converted_are_no_edit(tmp_path):
    write(tmp_path, ["one"])
    path = tmp_path / "appendix.md"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert write(tmp_path, ["one"], 2.0) == []


def test_a_results_file_cannot_claim_files_outside_or_the_inputs(tmp_path):
    folder, outside, data = tmp_path / "out", tmp_path / "outside.txt", tmp_path / "out" / "data.csv"
    write(folder, ["one"])
    for path in (outside, data):
        path.write_text("mine")
    record = json.loads((folder / "results.json").read_text())
    record["files"] |= dict.fromkeys(["../outside.txt", str(outside), "data.csv", "\0"], fingerprint(b"mine"))
    (folder / "results.json").write_text(json.dumps(record))
    write(folder, ["one"], 2.0, inputs={"data": data})
    assert outside.read_text() == data.read_text() == "mine"


def test_nothing_is_written_through_a_link(tmp_path):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / "csv").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(DataError, match="through a link"):
        write(tmp_path / "out", ["one"])
    assert not files_in(tmp_path)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("method", ["write_bytes", "replace"])
def test_a_fault_at_any_step_leaves_the_last_results_whole(tmp_path, monkeypatch, fault, method):
    write(tmp_path, ["one", "two"])
    (tmp_path / "appendix.md").write_text("my edits")
    before, entries = files_in(tmp_path), set(tmp_path.rglob("*"))
    original, calls = getattr(Path, method), []

    def failing(path, argument):
        original(path, argument)
        calls.append(path)
        if len(calls) == step:
            raise fault

    monkeypatch.setattr(Path, method, failing)
    for step in range(1, 100):  # noqa: B007
        calls.clear()
        try:
            write(tmp_path, ["one", "three"], 2.0, formats=["csv", "markdown", "text"])
            break
        except (KeyboardInterrupt, DataError):
            assert files_in(tmp_path) == before
            assert set(tmp_path.rglob("*")) == entries
    assert step > 8
    assert (tmp_path / "text" / "three.txt").exists()


@pytest.mark.parametrize("method", ["write_bytes", "replace"])
def test_the_next_run_repairs_what_a_kill_at_any_step_leaves(tmp_path, monkeypatch, method):
    folder, expected = tmp_path / "out", tmp_path / "expected"
    write(expected, ["one"], 3.0)
    write(folder, ["one", "two"])
    (folder / "appendix.md").write_text("my edits")
    original, kills = getattr(Path, method), []

    def photographed(path, argument):
        original(path, argument)
        kills.append(shutil.copytree(folder, tmp_path / f"kill-{len(kills)}"))

    with monkeypatch.context() as patched:
        patched.setattr(Path, method, photographed)
        write(folder, ["one", "three"], 2.0, formats=["csv", "markdown", "text"])
    assert len(kills) > 8
    for left in kills:
        if (left / "results.json").exists():  # which is only so while the folder is whole
            assert all((left / name).exists() for name in raschdif.load_results(left)["files"])
        write(left, ["one"], 3.0)
        assert files_in(left) == files_in(expected) | {"appendix-edited.md": b"my edits"}
        assert sorted(path.name for path in left.iterdir() if path.is_dir()) == ["csv", "markdown"]


def test_a_rerun_that_differs_only_by_rounding_changes_nothing(tmp_path, monkeypatch):
    write(tmp_path, ["one"], 1 / 3)
    before = files_in(tmp_path)
    monkeypatch.setattr("platform.python_version", lambda: "3.99.0")
    write(tmp_path, ["one"], 1 / 3 + 1e-8)
    assert files_in(tmp_path) == before
    write(tmp_path, ["one"], 1 / 3 + 1e-4)
    assert raschdif.load_results(tmp_path)["results"]["Fits"]["value"] == pytest.approx(1 / 3 + 1e-4, abs=1e-9)


def test_results_are_strict_json_and_load_as_they_were(tmp_path):
    index = pd.MultiIndex.from_tuples([("Größe", 1), ("Infinity", 2), ("b", 3)], names=["group", None])
    frame = pd.DataFrame({"estimate": [math.inf, -math.inf, np.nan], "n": [1, 2, 3], "note": ["NaN", "", "x"]}, index)
    series = pd.Series([1.234567891e-30, math.inf], ["a", "b"], name="variance")
    test = TestResult.not_testable("R1c", "no degrees of freedom are left")
    write(
        tmp_path, [], results={"frame": frame, "series": series, "test": test, "more": [np.float64("inf"), "Infinity"]}
    )

    json.loads((tmp_path / "results.json").read_bytes(), parse_constant=pytest.fail)
    record = raschdif.load_results(tmp_path)
    loaded = record["results"]["Fits"]
    assert record["format"] == 1
    pd.testing.assert_frame_equal(loaded["frame"], frame)
    pd.testing.assert_series_equal(loaded["series"], series, check_exact=True)
    assert repr(loaded["test"]) == repr(test)
    assert loaded["more"] == [math.inf, "Infinity"]


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "results.json").write_text('{"program": "raschdif", "format": 2}')
    with pytest.raises(DataError, match="has format 2, and this raschdif reads 1"):
        raschdif.load_results(tmp_path)
