"""Figures are the same whichever process draws them, and a process that fails costs only time."""

import atexit
import io
import os
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread
from studies import files_in, write_study
from surveys import survey_path

import raschdif
from raschdif.document.formats import images
from raschdif.study.output import drawing

KINDS = ["png", "svg", "pdf"]


@pytest.fixture
def other(monkeypatch):
    """Another process, which has ended before this one looks at any figure."""
    claimed = drawing._claimed
    with drawing.drawing_processes(2) as others:
        monkeypatch.setattr(drawing, "_claimed", lambda place: (others[0].wait(300), claimed(place))[1])
        yield others


def test_another_process_draws_the_same_files(tmp_path, monkeypatch, other):
    body = '[scales.S]\nitems = ["quad", "deriv", "elasticity", "integral"]\n[labels]\nquad = "教育"\n'
    body += '[rasch]\nby = "group"\nproperties = false\n[screen]\ngroup = "group"\n'
    figures = raschdif.run(write_study(tmp_path, survey_path("math_exam.csv"), body)).appendix.figures
    copies = [replace(figure) for figure in figures]
    with monkeypatch.context() as patched:
        patched.setattr(images, "_drawn", lambda *_, **__: pytest.fail("This process drew a figure."))
        drawing.draw(copies, KINDS, other, None)
    assert len(figures) > 4
    for figure, copy in zip(figures, copies, strict=True):
        images.prepare(figure, KINDS)
        assert copy.images == figure.images


def test_a_warning_in_another_process_is_left_to_this_one(other):
    def draw(canvas):
        canvas.subplots()
        warnings.warn(f"In process {os.getpid()}.", stacklevel=1)

    figure = raschdif.Figure("one", "One", draw)
    with pytest.warns(UserWarning, match=f"In process {os.getpid()}\\."):
        drawing.draw([figure], KINDS, other, None)
    assert figure.images.keys() == set(KINDS)


def test_figures_that_are_too_large_to_send_are_drawn_here(monkeypatch):
    monkeypatch.setattr(drawing, "_MOST_BYTES", 1000)
    monkeypatch.setattr(drawing, "_send", lambda *_: pytest.fail("They were sent."))
    values = np.arange(1000.0)
    figure = raschdif.Figure("one", "One", lambda canvas: canvas.subplots().plot(values))
    with drawing.drawing_processes(2) as others:
        drawing.draw([figure], ["svg"], others, None)
    assert figure.images.keys() == {"svg"}


@pytest.mark.parametrize(("workers", "program", "expected"), [(1, "python", 1), (3, "python3", 3), (3, "stata", 1)])
def test_only_python_is_started_and_only_as_often_as_asked(monkeypatch, workers, program, expected):
    monkeypatch.setattr(sys, "executable", program)
    assert drawing._n_processes(workers) == expected


def test_a_refusal_leaves_no_process():
    with pytest.raises(raschdif.DataError), drawing.drawing_processes(2) as others:
        raise raschdif.DataError("No.")
    assert [process.poll() is None for process in others] == [False]


def test_another_process_runs_no_file_of_the_users_and_leaves_none_behind(tmp_path, monkeypatch):
    for name in ("sitecustomize", "random", "numpy"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", str(tmp_path), *sys.path])
    monkeypatch.setenv("TMPDIR", str(temporary))

    def draw(canvas):
        canvas.subplots()
        atexit.register(os._exit, 0)  # as if it were killed, before it removes the font that the first PDF made

    figures = [raschdif.Figure(name, name, draw) for name in ("one", "two")]
    claimed = drawing._claimed
    monkeypatch.setattr(images, "_drawn", lambda *_, **__: pytest.fail("This process drew a figure."))
    with drawing.drawing_processes(2) as others:
        monkeypatch.setattr(drawing, "_claimed", lambda place: (others[0].wait(300), claimed(place))[1])
        drawing.draw(figures, ["pdf"], others, None)
    assert not (tmp_path / "ran").exists() and not list(temporary.iterdir())


def test_a_script_needs_no_main_guard(tmp_path):
    body = '[scales.S]\nitems = ["quad", "deriv", "elasticity"]\n[rasch]\nproperties = false\n'
    output = '[output]\nformats = []\nfigures = "svg"'
    write_study(tmp_path, survey_path("math_exam.csv"), body, top="workers = 2", output=output)
    (tmp_path / "script.py").write_text('import raschdif\nopen("ran", "a").write("once")\nraschdif.run("study.toml")')
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr, (tmp_path / "ran").read_text()) == (0, "", "once")
    assert "figures/item-curves-s.svg" in files_in(tmp_path / "study-results")


def test_our_png_has_the_pixels_and_the_resolution_of_matplotlibs():
    from PIL import Image

    def draw(canvas):
        canvas.set_layout_engine(None)
        canvas.add_axes((0.2, 0.2, 0.7, 0.7), xticks=[], yticks=[]).plot([0, 1, 0.3], color="#0072b2")

    figure = raschdif.Figure("one", "One", draw, (2.01, 1.3))
    figure.to_matplotlib().savefig(theirs := io.BytesIO(), dpi=300)
    ours = images.image(figure, "png")
    np.testing.assert_array_equal(imread(io.BytesIO(ours)), imread(io.BytesIO(theirs.getvalue())))
    assert Image.open(io.BytesIO(ours)).info["dpi"] == Image.open(theirs).info["dpi"]
    Image.open(io.BytesIO(ours)).verify()
