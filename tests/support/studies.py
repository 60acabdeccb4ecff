"""Study files for the tests."""

import json
import textwrap

import raschdif

ITEMS = 'items = ["i1", "i2", "i3", "i4", "i5"]'
QUICK = '\n[output]\nformats = ["csv"]\nfigures = []\n'


def write_study(folder, data, body, *, top="", data_keys="", output=QUICK, name="study.toml"):
    """A study of a file, or of a DataFrame saved beside it."""
    if hasattr(data, "to_csv"):
        data.to_csv(folder / "data.csv", index=False)
        data = "data.csv"
    text = f"{top}\n[data]\nfile = {json.dumps(str(data))}\n{data_keys}\n{textwrap.dedent(body)}{output}"
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def results_of(study):
    return raschdif.load_results(raschdif.run(study).folder)["results"]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
