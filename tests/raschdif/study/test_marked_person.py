"""A marked person is planted in random studies, and nothing of theirs is found outside persons/.

Their words and numbers are searched for. Their answers cannot be, so each study is run again with other answers for
them, and must share exactly the same.
"""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from studies import files_in, write_study

import raschdif

ITEMS = [f"i{k}" for k in range(1, 7)]
OWN, EMAIL, NUMBER, INCOME = "I'm a Zqx, from Zqxville", "zqx@example.org", 48151623, 987654.25
MARKS = ["zqx", str(NUMBER), "987654", "987,654"]
SAMPLERS = {
    "heterogeneity": "sampler = { trees = 5, chains = 1, burn_in = 5, draws = 20 }",
    "endorsement": "sampler = { chains = 2, draws = 20, warmup = 60, r_hat = 10, ess = 0 }",
}


class RandomStudy:
    """The marked person has the first rows, and is the only one of their kind in some respect that is analysed."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.kind = self.pick(*["group", "cell", "sample"] * 2, "group", *SAMPLERS)
        self.n_waves, self.top = self.pick(1, 1, 2, 6), self.pick(1, 1, 3)
        self.data_keys = [f"smallest_group = {self.pick(5, 5, 8)}", f'id = "{self.pick("email", "number")}"']
        self.missing_codes, self.body = [], []
        self.data = self._survey()
        self.marked = self.data.index < self.n_waves
        self.data.loc[self.marked, ["email", "number", "income", "school"]] = EMAIL, NUMBER, INCOME, "Zqx Academy"
        self.is_experiment = self.kind in SAMPLERS
        getattr(self, f"_alone_in_{self.kind}")()
        if not self.is_experiment:
            self._scale()
        self.file = self.pick("data.csv", "data.csv", "data.sav")
        self.formats = ["text", "csv", self.pick("html", "markdown", "latex", "word", "excel")]

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def _survey(self):
        rng, n = self.rng, int(self.rng.integers(150, 250))
        persons = pd.DataFrame({"email": [f"p{k}@example.org" for k in range(n)], "number": 10_000 + 7 * np.arange(n)})
        for name, levels in {"gender": ["man", "woman"], "region": ["east", "north", "south"]}.items():
            persons[name] = rng.choice(levels, n)
        persons["school"] = [f"School {k}" for k in rng.integers(6, size=n)]
        persons["income"], persons["weight"] = rng.uniform(1000, 9000, n).round(2), rng.uniform(0.5, 2, n)
        persons["arm"], persons["trait"] = rng.choice(["control", "treated"], n), rng.normal(0, 1.3, n)
        data = persons.loc[persons.index.repeat(self.n_waves)].reset_index(drop=True)
        trait = data.pop("trait") + rng.normal(0, 0.7, len(data))
        for k, item in enumerate(ITEMS):
            data[item] = rng.binomial(self.top, 1 / (1 + np.exp(0.3 * k - 0.75 - trait)))
        return data

    def _own_gender(self):
        """Their own words, which the study keeps as a group or calls missing."""
        self.data.loc[self.marked, "gender"] = OWN
        way = self.pick("as it is", "missing_codes", "missing", "level", "named level")
        if way == "missing_codes":
            self.missing_codes = [OWN]
        elif way == "missing":
            self.body.append(f'[recode.gender]\nmissing = "{OWN.lower()}"')
        elif way != "as it is":
            name = "Other" if way == "level" else OWN
            self.body.append(f'[recode.gender]\nlevels = {{ M = "man", W = "woman", "{name}" = "{OWN}" }}')

    def _alone_in_group(self):
        self._own_gender()
        self._analyses(self.pick("rasch", "screen", "dif"), ["gender"])

    def _alone_in_cell(self):
        self.data.loc[(self.data.gender == "man") & (self.data.region == "north"), "region"] = "south"
        self.data.loc[self.marked, ["gender", "region"]] = "man", "north"
        self._analyses(self.pick("rasch", "screen", "dif", "dif"), ["gender", "region"])

    def _alone_in_sample(self):
        column, code = self.pick(("email", EMAIL), ("number", NUMBER), ("school", "Zqx Academy"))
        self.body.append(f"[samples.All]\n[samples.Others]\ndrop.{column} = {json.dumps(code)}")
        self._analyses(self.pick("rasch", "screen", "dif"), ["region"])

    def _alone_in_heterogeneity(self):
        self._own_gender()
        keys = 'outcome = "i1"\ntreatment = "arm"\ncovariates = ["gender", "income"]\ncluster = "email"\n'
        keys += f'confirm = false\npermutations = 0\n{self.pick("by", "preregistered")} = "gender"'
        self.body.append(f"[heterogeneity]\n{keys}\n{SAMPLERS['heterogeneity']}")

    def _alone_in_endorsement(self):
        policies = "".join(f'policies.{item} = {{ answer = "{item}", endorser = "arm" }}\n' for item in ITEMS[:3])
        keys = 'unit = "school"\ncluster = "email"\ncovariates = "gender"\nrespondents = true\ncheck = false'
        self.body.append(f"[endorsement]\n{policies}{keys}\n{SAMPLERS['endorsement']}")

    def _analyses(self, comparing, columns):
        """One that compares the groups of these columns, and any of the others."""
        for name in ("rasch", "screen", "dif"):
            if name == comparing or self.pick(True, False, False):
                by = columns if name == comparing else [self.pick("gender", "region")]
                self.body.append(f"[{name}]\n{getattr(self, f'_{name}')(by)}")

    def _rasch(self, by):
        keys = f'by = {json.dumps(by)}\np_value = "asymptotic"\npersons = "warm"\ncalibration = true\n'
        return keys + self.pick("", "properties = false", "diagnostics = true", "score_table = true")

    def _screen(self, by):
        return f'group = {json.dumps(by)}\nslopes = "equal"'

    def _dif(self, by):
        formula = " * ".join(by)
        keys = f'trait = "{formula}{self.pick("", " + income")}"\ndif.i2 = "{formula}"\nmethod = "laplace"\n'
        clusters = ['cluster = "school"', *['cluster = "email"'] * (self.n_waves > 1)]
        return keys + "persons = true\n" + self.pick("calibration = true", "impact = true", *clusters)

    def _scale(self):
        keys = f"items = {json.dumps(ITEMS)}\ncodes = {list(range(self.top + 1))}"
        if self.pick(True, False):  # the same words in several items are still one person's
            self.data = self.data.astype(dict.fromkeys(ITEMS[3:], str))
            self.data.loc[self.marked, ITEMS[3:]] = OWN
            keys += "" if self.missing_codes else f'\nmissing = "{OWN}"'
        self.body.append(f"[scales.S]\n{keys}")
        self.body.append(self.pick("", "[recode.income]\nmissing = -1"))
        if not any("cluster" in part for part in self.body):
            self.body.append(self.pick("", '[design]\nweights = "weight"'))

    def shared(self, folder, answers):
        """The files outside persons/, if the marked person gives these first three answers."""
        folder.mkdir()
        data = self.data.copy()
        data.loc[self.marked, ITEMS[:3]] = self.top * np.array(answers)
        if self.file.endswith(".sav"):
            pyreadstat.write_sav(data, folder / self.file)
        else:
            data.to_csv(folder / self.file, index=False)
        keys = "\n".join([*self.data_keys, f"missing_codes = {json.dumps(self.missing_codes)}"])
        output = f"\n[output]\nformats = {json.dumps(self.formats)}\nfigures = []\n"
        done = raschdif.run(write_study(folder, self.file, "\n".join(self.body), data_keys=keys, output=output))
        files = {name: readable(one) for name, one in files_in(done.folder).items() if not name.startswith("persons/")}
        record = json.loads(files["results.json"])
        record["inputs"] = record["files"] = None  # checksums
        return files | {"results.json": json.dumps(record), "printed": repr(done).replace(str(folder), "")}


def readable(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content.decode(errors="replace")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "".join(archive.read(name).decode(errors="replace") for name in archive.namelist())


@pytest.mark.parametrize("seed", range(12))
def test_nothing_of_a_marked_person_is_shared(tmp_path, seed):
    study = RandomStudy(seed)
    one, other = study.shared(tmp_path / "one", [1, 0, 1]), study.shared(tmp_path / "other", [0, 1, 0])
    assert len(one) > 5
    assert [(name, mark) for name, text in one.items() for mark in MARKS if is_in(mark, text)] == []
    assert [name for name in one | other if one.get(name) != other.get(name)] == []


def is_in(mark, text):
    """Digits that follow others are part of some estimate."""
    return re.search(rf"(?<![\d.]){mark}" if mark[0].isdigit() else mark, text, re.IGNORECASE)
