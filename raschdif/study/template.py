"""`raschdif init`: a first study file for a survey, with the choices that are left to make marked CHECK."""

import contextlib
import json
import os
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from rasch.common.columns import categories, is_category, level_name, require_columns
from rasch.common.doubts.columns import false_groups
from rasch.common.errors import DataError, listing
from raschdif.files.codebook import described
from raschdif.files.reading import read
from raschdif.files.survey import NOTES, VARIABLE_LABELS
from raschdif.study.guesses import MOST_CODES, ScaleGuess, guess_scale
from raschdif.study.schema import FORMAT
from raschdif.study.searching import MAIN_SCALE, PanelGuess, likely_panel, likely_scales

_WIDTH = 116
_MOST_GROUPS = 12
_MOST_DESCRIBED = 40
_MOST_NOTES = 5
_DESIGN_NAMES = {
    "weights": r"w|wts?\w*|\w*(weight|wgt|wght)\w*|\w+_?wt",
    "strata": r"\w*strat(um|a)?|jkzone",
    "psu": r"\w*psu|school(_?id)?|cluster|jkrep",
}
_REPLICATE_NAMES = r"\w*(wt|wgt|wgtp|wght|weight|rep|bsw|fstr)_?\d+"
_LEAST_REPLICATES = 10
_BOOKKEEPING = (
    r"status|finished|progress|user ?language|distribution ?channel|(collector|response) ?_?id"
    r"|(start|end|recorded) ?_?date"
)
"""What Qualtrics and SurveyMonkey record about a response, which is neither an item nor a likely group."""
_GROUP_NAMES = r"group|country|\w*sex|gender|female|ideo(logy)?"


def write_template(
    file: Path, out: Path | None, items: Sequence[str], groups: Sequence[str], reading: Mapping[str, Any]
) -> tuple[Path, tuple[str, ...]]:
    """The study file, and the first notes on how the data were read."""
    out = out or Path(f"{file.stem}.toml")
    if os.path.lexists(out):
        raise DataError(f"{str(out)!r} is already there, and was left as it is. Name another file with --out.")
    data = read(file, **reading)
    items, groups = _split(data, items), list(dict.fromkeys(_split(data, groups)))
    require_columns(data, [*items, *groups])
    unfit = [
        name for name in data.columns if re.fullmatch(_GROUP_NAMES, name, re.IGNORECASE) or _is_bookkeeping(data, name)
    ]
    scales = {MAIN_SCALE: items} if items else likely_scales(data.drop(columns=groups), unfit)
    if not scales:
        raise DataError("No columns look like the items of a scale. Name them with --items.")
    sections = [_scale(data, name, names, are_given=bool(items)) for name, names in scales.items()]
    items = [item for names in scales.values() for item in names]
    others = [name for name in data.columns if name not in items]
    panel = likely_panel(data, items)
    groups = groups or list(filter(None, [_likely_group(data, others, panel)]))
    notes = data.attrs[NOTES][:_MOST_NOTES]
    text = "\n\n".join(
        [
            _opening(file, out, reading, notes, panel),
            *sections,
            *(_group(data, group) for group in groups),
            _labels(data, [*groups, *items[:_MOST_DESCRIBED]]),
            _design(others),
            _analyses(items, groups),
            _other_columns(data, [name for name in others if name not in groups]),
        ]
    )
    try:
        out.write_text(text.rstrip() + "\n", encoding="utf-8")
    except OSError as error:
        with contextlib.suppress(OSError):
            out.unlink()  # half a file would be in the way of the next try
        raise DataError(f"{str(out)!r} cannot be written: {error.strerror}. Name another file with --out.") from error
    return out, notes


def _split(data: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Names may be given with commas between them."""
    return [name for given in names for name in ([given] if given in data else given.split(","))]


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else level_name(value)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _list(key: str, values: Sequence[object]) -> str:
    words = [_toml(value) for value in values]
    if len(line := f"{key} = [{', '.join(words)}]") <= _WIDTH:
        return line
    per_line = max(_WIDTH // (max(map(len, words)) + 2), 1)
    lines = [", ".join(words[start : start + per_line]) for start in range(0, len(words), per_line)]
    return f"{key} = [\n" + "".join(f"    {line},\n" for line in lines) + "]"


def _comment(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="# ", subsequent_indent="#     ", max_lines=3)


def _about(data: pd.DataFrame, name: str) -> str:
    label = data.attrs[VARIABLE_LABELS].get(name)
    return _comment(f"{name}{f' ({label[:80]})' if label else ''}: {described(data, name)}")


def _values(data: pd.DataFrame, name: str) -> list[Any]:
    return sorted(data[name].dropna().unique().tolist())


def _is_bookkeeping(data: pd.DataFrame, name: str) -> bool:
    titles = (name, data.attrs[VARIABLE_LABELS].get(name, "") if re.fullmatch(r"V\d+", name) else "")
    return any(re.fullmatch(_BOOKKEEPING, title, re.IGNORECASE) for title in titles)


def _likely_group(data: pd.DataFrame, names: Sequence[str], panel: PanelGuess | None) -> str | None:
    names = [name for name in names if not _is_bookkeeping(data, name)]
    few = [name for name in names if 2 <= data[name].nunique() <= _MOST_GROUPS]
    named = [name for name in few if re.fullmatch(_GROUP_NAMES, name, re.IGNORECASE)]
    return next(
        iter([*named, *(panel[1:] if panel else ()), *(name for name in few if is_category(data, name)), *few]), None
    )


def _opening(file: Path, out: Path, reading: Mapping[str, Any], notes: Sequence[str], panel: PanelGuess | None) -> str:
    data, home = file.resolve(), out.resolve().parent
    nearby = data.is_relative_to(home.parent) and home.parent != Path(home.anchor)
    path = Path(os.path.relpath(data, home)) if nearby or data.is_relative_to(home) else data
    options = "".join(f"{key} = {_toml(value)}\n" for key, value in reading.items() if value is not None)
    options += "".join(f"{_comment(note)}\n" for note in notes)
    if panel:
        check = f"CHECK: is this a panel, with a row for each {panel.id} at each {panel.wave}? If not, delete id."
        options += f"{_comment(check)}\nid = {_toml(panel.id)}\n"
    return f"""\
# A raschdif study. Look over the lines marked CHECK; a # makes the rest of a line a comment.
format = {FORMAT}
title = {_toml(f"Measurement appendix: {file.stem}")}

[data]
file = {_toml(path.as_posix())}
{options}\
# keep = {{ wave = 2, age = {{ min = 18 }} }}   # only these rows
# complete_cases = true   # only persons who answered every item"""


def _scale(data: pd.DataFrame, name: str, items: Sequence[str], *, are_given: bool) -> str:
    lines = [f"[scales.{_key(name)}]", "# CHECK: are these the questions that measure one thing?"]
    guess = guess_scale(data, items)
    if guess.derived and not are_given:
        lines += [_comment(f"Left out, as they copy others or are computed from them: {listing(guess.derived)}")]
        items = [item for item in items if item not in guess.derived]
        guess = guess_scale(data, items)
    lines += [_list("items", items), *(_about(data, item) for item in items[:6])]
    lines += _coding(guess)
    missing = _list("missing", guess.missing) if guess.missing else "# missing = [8, 9]"
    lines += [f"{missing}   # codes or labels that mean no answer"]
    if guess.reverse:
        lines += [
            "# CHECK: by their labels or their answers, these items run the other way.",
            _list("reverse", guess.reverse),
        ]
    else:
        lines += [f"# reverse = [{_toml(items[-1])}]   # items that run the other way"]
    lines += [f"# opposed = [{_toml(items[-1])}]   # items that are worded the other way, but already turned round"]
    return "\n".join(lines)


def _coding(guess: ScaleGuess) -> list[str]:
    codes = guess.answers
    if sorted(guess.meanings) == ["no", "yes"]:
        yes, no = (codes[guess.meanings.index(word)] for word in ("yes", "no"))
        return [f"positive = {_toml(yes)}   # yes", f"negative = {_toml(no)}   # no"]
    if codes == [0, 1]:
        return ["positive = 1", "negative = 0"]
    is_words = any(isinstance(code, str) for code in codes)
    has_gaps = not is_words and any(higher - lower != 1 for lower, higher in pairwise(sorted(codes)))
    if guess.is_ordered and not has_gaps and (2 if is_words else 3) <= len(codes) <= MOST_CODES:
        check = "# CHECK: are these the answers, from the lowest? Move any code for no answer to missing."
        return [check, _list("codes", codes)]
    # Which way these run cannot be guessed, and a wrong guess would reverse the scale without a sign.
    first, second = [*codes, 1, 0][:2]
    return [
        "# CHECK: say what the codes mean, by taking the # off positive and negative, or off codes, or off key.",
        f"# positive = {_toml(first)}",
        f"# negative = {_toml(second)}",
        "# " + _list("codes", codes[:MOST_CODES]).replace("\n", "\n# ") + "   # ordered answers, from the lowest",
        f"# key = [{_toml(second)}, {_toml(first)}, ...]   # for multiple choice, each item's right answer",
    ]


def _group(data: pd.DataFrame, group: str) -> str:
    values = _values(data, group)
    example = ", ".join(f"{name} = [{_toml(value)}]" for name, value in zip(("first", "second"), values, strict=False))
    lines = [f"[recode.{_key(group)}]", "# CHECK: are these the groups to compare?", _about(data, group)]
    if unanswered := list(false_groups(categories(data, group), slice(None))):
        lines += [_list("missing", unanswered)]
    lines += ["categorical = true", f"# levels = {{ {example} }}   # name the groups, or join codes into one"]
    return "\n".join([*lines, '# reference = "first"   # the group that the others are compared with'])


def _labels(data: pd.DataFrame, names: Sequence[str]) -> str:
    """The file's own labels are offered but not used: most are whole questions, too long for a table."""
    known = {name: label for name in names if (label := data.attrs[VARIABLE_LABELS].get(name))}
    lines = [f"# {_key(name)} = {_toml(label[:80])}" for name, label in (known or {names[0]: "A short name"}).items()]
    return "\n".join(["[labels]   # names to show in the tables and figures", *lines])


def _design(names: Sequence[str]) -> str:
    numbered = Counter(re.sub(r"\d+$", "*", name) for name in names if re.fullmatch(_REPLICATE_NAMES, name, re.I))
    replicates = next((pattern for pattern, count in numbered.most_common(1) if count >= _LEAST_REPLICATES), None)
    if replicates:
        names = [name for name in names if re.sub(r"\d+$", "*", name) != replicates]
    found = {
        key: next((name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)), None)
        for key, pattern in _DESIGN_NAMES.items()
        if key == "weights" or not replicates
    }
    offered = [f"# {key} = {_toml(name)}" for key, name in found.items() if name]
    if replicates:
        offered += [
            f"# replicates = {_toml(replicates)}",
            '# replicate_method = "brr"   # or "jk1", "jk2", "jkn" or "bootstrap", as the survey\'s documentation says',
            "# fay = 0.5   # only if it gives a Fay factor",
        ]
    if offered:
        offered.insert(0, "# CHECK: the file seems to have one. Take the # off each line that is right.")
    heading = "[design]   # the columns of a survey design: weights, strata, psu; or counts, for frequencies"
    return "\n".join([heading, *offered])


def _analyses(items: Sequence[str], groups: Sequence[str]) -> str:
    name = groups[0] if groups else "group"
    term = _toml(name if name.isidentifier() else f"`{name}`")
    off = "" if groups else "# "
    screens = "\n\n".join(
        f"{off}[[screen]]   # can these groups be compared, and how do they differ?\n{off}group = {_toml(group)}"
        for group in groups or [name]
    )
    return f"""\
[rasch]   # does the scale hold together in each group?
{off}by = {_toml(name)}
# diagnostics = true   # item fit, further tests and reliability
# persons = "warm"     # each person's estimate, in a CSV file

{screens}

# To test a theory of which items differ, name an item that does not (the anchor), and take the # off these lines.
# [dif]
# trait = {term}
# [dif.models]
# "DIF" = {{ dif = {term}, anchors = [{_toml(items[0])}] }}
# "No DIF" = {{}}

[output]
formats = ["text", "word", "latex", "html", "csv"]   # also "markdown" and "excel"
figures = ["pdf", "png"]   # also "svg"; [] for none"""


def _other_columns(data: pd.DataFrame, names: Sequence[str]) -> str:
    if len(names) > _MOST_DESCRIBED:
        return f"# The file has {len(names):,} other columns. `raschdif inspect` shows them."
    return "\n".join(["# The file's other columns:", *(_about(data, name) for name in names)]) if names else ""
