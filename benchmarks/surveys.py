"""The real scales in ../shared/data, each coded one way, with the columns that divide its persons into groups."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

import raschdif
from benchmarks.harness import SURVEYS

# File, the pattern of its items' names, the items that run the other way, and the groups.
_SCALES = [
    ("verbal_aggression.csv", r"S\d", [], ["gender"]),
    ("math_exam.csv", r"(?!group|gender|tests)", [], ["group", "gender"]),
    ("food_insecurity.csv", r"[A-Z]+$", [], ["country", "education"]),
    ("depression.csv", "DESC", [], ["group", "agegroup"]),
    ("big_five.csv", r"A\d", ["A1"], ["gender", "education"]),
    ("big_five.csv", r"C\d", ["C4", "C5"], ["gender", "education"]),
    ("big_five.csv", r"E\d", ["E1", "E2"], ["gender", "education"]),
    ("big_five.csv", r"N\d", [], ["gender", "education"]),
    ("big_five.csv", r"O\d", ["O2", "O5"], ["gender", "education"]),
    ("anes2012.sav", "egal_", [], ["dem_raceeth", "mode"]),
    ("anes2012.sav", "resent_", [], ["dem_raceeth", "pid_3"]),
    ("cces2016.csv", "angry|white|fear|racerare", [], ["racef", "ideo"]),
    ("pirls.csv", "R31", [], ["country"]),
    ("timss_austria.csv", "M0", [], ["sex"]),
    ("pisa_reading.csv", "R4", [], ["female", "migra"]),
    ("state_anxiety.csv", "(?!person|wave)", [], ["wave"]),
    ("tolerance.csv", "TOL", [], ["RACE", "DEGREE"]),
    ("family_carers.sav", r"c8[3-8]cop", [], ["e42dep", "c161sex"]),
]


class RealScale(NamedTuple):
    name: str
    answers: pd.DataFrame
    groups: pd.DataFrame


def real_scales(*more: tuple[str, str, list[str], list[str]]) -> Iterator[RealScale]:
    for file, pattern, opposed, groups in (*_SCALES, *more):
        data = raschdif.read(SURVEYS / file)
        answers = pd.DataFrame(data.loc[:, data.columns.str.match(pattern)].to_dict("list"), dtype=float)
        answers[opposed] = answers.min(axis=None) + answers.max(axis=None) - answers[opposed]
        answered = answers.notna().any(axis=1)
        name = f"{file.partition('.')[0]}, {answers.shape[1]} items from {answers.columns[0]}"
        yield RealScale(name, answers[answered], data.loc[answered, groups])
