"""`raschdif init`: a first study file for a survey, with the choices that are left to make marked CHECK."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif.scales.estimates import FEWEST_PERSONS
from rasch.common.columns import categories, require_columns, value_labels
from rasch.common.doubts.columns import false_groups
from rasch.common.errors import DataError, counted
from rasch.common.spelling import shown
from raschdif import privacy
from raschdif.files.codebook import described
from raschdif.files.reading import read
from raschdif.files.survey import NOTES, VARIABLE_LABELS
from raschdif.study.guesses import MOST_CODES, ScaleGuess
from raschdif.study.proposals import ProposedScale
from raschdif.study.roles import ColumnRoles, column_roles
from raschdif.study.schema import FORMAT
from raschdif.study.searching import PanelGuess
from raschdif.study.toml_text import as_comment, as_key, as_list, as_value

_MOST_DESCRIBED = 40
_MOST_NOTES = 5


def write_template(
    file: Path, out: Path | None, items: Sequence[str], groups: Sequence[str], reading: Mapping[str, Any]
) -> tuple[Path, tuple[str, ...]]:
    """The study file, and the first notes on how the data were read."""
    out = out or Path(f"{file.stem}.toml")
    if os.path.lexists(out):
        raise DataError(f"{str(out)!r} is already there, and was left as it is. Name another file with --out.")
    data = read(file, **reading)
    items, groups = _split(data, items), _split(data, groups)
    require_columns(data, [*items, *groups])
    notes = data.attrs[NOTES][:_MOST_NOTES]
    roles = column_roles(data, items, groups)
    text = "\n\n".join([_opening(file, out, reading, notes, roles.panel), *_sections(data, roles)])
    try:
        out.write_text(text.rstrip() + "\n", encoding="utf-8")
    except OSError as error:
        with contextlib.suppress(OSError):
            out.unlink()  # half a file would be in the way of the next try
        raise DataError(f"{str(out)!r} cannot be written: {error.strerror}. Name another file with --out.") from error
    return out, notes


def _split(data: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Names may be given with commas between them."""
    return list(dict.fromkeys(name for given in names for name in ([given] if given in data else given.split(","))))


def _sections(data: pd.DataFrame, roles: ColumnRoles) -> list[str]:
    persons = data[roles.panel.id] if roles.panel else pd.Series(data.index, index=data.index)
    items = [item for scale in roles.scales.values() for item in scale.items]
    groups = [name for name in roles.groups if name not in roles.numbers]
    return [
        *(_scale(data, persons, name, scale) for name, scale in roles.scales.items()),
        *_left_out(roles),
        *((_group if name in groups else _number)(data, persons, name) for name in roles.groups),
        _labels(data, [*roles.groups, *items[:_MOST_DESCRIBED]]),
        _design(roles.design),
        _analyses(data, list(roles.scales.values()), groups, roles.numbers),
        _other_columns(data, persons, roles.others),
    ]


def _shareable(values: "pd.Series[Any]", persons: "pd.Series[Any]") -> list[Any]:
    """The values that enough persons have. Study files are passed on, so they say nothing of one person."""
    counts = persons.groupby(values, observed=True).nunique()
    return counts.index[~privacy.is_small(counts)].tolist()


def _titled(data: pd.DataFrame, name: str) -> str:
    label = data.attrs[VARIABLE_LABELS].get(name)
    return f"{name} ({label[:80]})" if label else name


def _about(data: pd.DataFrame, persons: "pd.Series[Any]", name: str) -> str:
    common = _shareable(data[name], persons)
    n_rare = data[name].nunique() - len(common)
    parts = [described(data[[name]][data[name].isin(common)], name)] if common or not n_rare else []
    parts += [counted(n_rare, "rare value")] if n_rare else []
    return as_comment(f"{_titled(data, name)}: {', and '.join(parts)}", most_lines=3)


def _opening(file: Path, out: Path, reading: Mapping[str, Any], notes: Sequence[str], panel: PanelGuess | None) -> str:
    data, home = file.resolve(), out.resolve().parent
    nearby = data.is_relative_to(home.parent) and home.parent != Path(home.anchor)
    path = Path(os.path.relpath(data, home)) if nearby or data.is_relative_to(home) else data
    options = "".join(f"{key} = {as_value(value)}\n" for key, value in reading.items() if value is not None)
    # A note that quotes anything may quote one person's answer, so it is only printed.
    options += "".join(f"{as_comment(note)}\n" for note in notes if "'" not in note)
    if panel:
        check = f"CHECK: is this a panel, with a row for each {panel.id} at each {panel.wave}? If not, delete id."
        options += f"{as_comment(check)}\nid = {as_value(panel.id)}\n"
    return f"""\
# A raschdif study. Look over the lines marked CHECK; a # makes the rest of a line a comment.
format = {FORMAT}
title = {as_value(f"Measurement appendix: {file.stem}")}

[data]
file = {as_value(path.as_posix())}
{options}\
# keep = {{ wave = 2, age = {{ min = 18 }} }}   # only these rows
# complete_cases = true   # only persons who answered every item"""


def _scale(data: pd.DataFrame, persons: "pd.Series[Any]", name: str, scale: ProposedScale) -> str:
    items, guess = scale.items, scale.guess
    lines = [f"[scales.{as_key(name)}]", "# CHECK: are these the questions that measure one thing?"]
    lines += [as_list("items", items), *_high_score(data, scale), *map(as_comment, scale.doubts)]
    lines += [_about(data, persons, item) for item in items[:6]]
    words = (item for item in items if not pd.api.types.is_numeric_dtype(data[item]))
    lines += _coding(guess, {code for item in words for code in _shareable(data[item], persons)})
    missing = as_list("missing", guess.missing) if guess.missing else "# missing = [8, 9]"
    lines += [f"{missing}   # codes or labels that mean no answer"]
    if scale.reverse:
        lines += [
            "# CHECK: by their labels or their answers, these items run the other way.",
            as_list("reverse", scale.reverse),
        ]
    else:
        lines += [f"# reverse = [{as_value(items[-1])}]   # items that run the other way"]
    lines += [f"# opposed = [{as_value(items[-1])}]   # items that are worded the other way, but already turned round"]
    return "\n".join(lines)


def _high_score(data: pd.DataFrame, scale: ProposedScale) -> list[str]:
    if (top := scale.guess.highest) is None:
        return []
    answer = shown(top, value_labels(data, scale.marker))
    return [
        as_comment(f"A high score means “{answer}” on {_titled(data, scale.marker)} and the items that run its way.")
    ]


def _coding(guess: ScaleGuess, common_words: set[Any]) -> list[str]:
    codes = guess.answers
    if sorted(guess.meanings) == ["no", "yes"]:
        yes, no = (codes[guess.meanings.index(word)] for word in ("yes", "no"))
        return [f"positive = {as_value(yes)}   # yes", f"negative = {as_value(no)}   # no"]
    if codes == [0, 1]:
        return ["positive = 1", "negative = 0"]
    if guess.highest is not None:
        check = "# CHECK: are these the answers, from the lowest? Move any code for no answer to missing."
        return [check, as_list("codes", codes)]
    # Which way these run cannot be guessed, and a wrong guess would reverse the scale without a sign.
    codes = [code for code in codes if code in common_words or not isinstance(code, str)]
    first, second = [*codes, 1, 0][:2]
    return [
        "# CHECK: say what the codes mean, by taking the # off positive and negative, or off codes, or off key.",
        f"# positive = {as_value(first)}",
        f"# negative = {as_value(second)}",
        "# " + as_list("codes", codes[:MOST_CODES]).replace("\n", "\n# ") + "   # ordered answers, from the lowest",
        f"# key = [{as_value(second)}, {as_value(first)}, ...]   # for multiple choice, each item's right answer",
    ]


def _left_out(roles: ColumnRoles) -> list[str]:
    lines = []
    if loose := ", ".join(roles.loose):
        lines += [as_comment(f"CHECK: left out, as they look like items but belong to no scale: {loose}")]
    if roles.spare:
        lines += ["# Further scales, left out to keep the report short. Name one's columns with --items to get it."]
        lines += [as_comment(" ".join(scale.items)) for scale in roles.spare]
    return ["\n".join(lines)] if lines else []


def _group(data: pd.DataFrame, persons: "pd.Series[Any]", group: str) -> str:
    values = _shareable(data[group], persons)
    example = ", ".join(
        f"{name} = [{as_value(value)}]" for name, value in zip(("first", "second"), values, strict=False)
    )
    lines = [f"[recode.{as_key(group)}]", "# CHECK: are these the groups to compare?", _about(data, persons, group)]
    if unanswered := list(false_groups(categories(data, group), slice(None))):
        lines += [as_list("missing", unanswered)]
    lines += ["categorical = true", f"# levels = {{ {example} }}   # name the groups, or join codes into one"]
    return "\n".join([*lines, '# reference = "first"   # the group that the others are compared with'])


def _number(data: pd.DataFrame, persons: "pd.Series[Any]", name: str) -> str:
    check = "# CHECK: is this a number, to be screened along? If its codes name groups, change along to group below."
    missing = "# missing = [99]   # any codes for no answer"
    return "\n".join([f"[recode.{as_key(name)}]", check, _about(data, persons, name), missing])


def _labels(data: pd.DataFrame, names: Sequence[str]) -> str:
    """The file's own labels are offered but not used: most are whole questions, too long for a table."""
    known = {name: label for name in names if (label := data.attrs[VARIABLE_LABELS].get(name))}
    lines = [
        f"# {as_key(name)} = {as_value(label[:80])}" for name, label in (known or {names[0]: "A short name"}).items()
    ]
    return "\n".join(["[labels]   # names to show in the tables and figures", *lines])


def _design(columns: Mapping[str, str]) -> str:
    offered = [f"# {key} = {as_value(name)}" for key, name in columns.items()]
    if "replicates" in columns:
        offered += [
            '# replicate_method = "brr"   # or "jk1", "jk2", "jkn" or "bootstrap", as the survey\'s documentation says',
            "# fay = 0.5   # only if it gives a Fay factor",
        ]
    if offered:
        offered.insert(0, "# CHECK: the file seems to have one. Take the # off each line that is right.")
    heading = "[design]   # the columns of a survey design: weights, strata, psu; or counts, for frequencies"
    return "\n".join([heading, *offered])


def _across_scales(data: pd.DataFrame, scales: Sequence[ProposedScale], groups: Sequence[str]) -> str:
    """One scale's study is short without the invariance models, which it is only offered."""
    off, name = "" if groups and len(scales) > 1 else "# ", as_value(groups[0] if groups else "group")
    sections = [
        f"{off}[[invariance]]   # the configural, metric and scalar models\n{off}group = {group}"
        for group in list(map(as_value, groups)) or [name]
    ]
    if len(scales) > 1:
        known = data[groups[0]].notna() if groups else True
        answered = np.array([data[list(one.items)].notna().any(axis=1) & known for one in scales], dtype=float)
        apart = "" if (answered @ answered.T).min() >= FEWEST_PERSONS else "# "
        sections += [
            f"{apart}[correlations]   # how do the scales go together?\n{apart or off}by = {name}",
            f"# [[gaps]]   # do the groups differ more on one scale than on another?\n# group = {name}",
        ]
    return "\n\n".join(sections)


def _analyses(
    data: pd.DataFrame, scales: Sequence[ProposedScale], groups: Sequence[str], numbers: Sequence[str]
) -> str:
    name = groups[0] if groups else "group"
    term = as_value(name if name.isidentifier() else f"`{name}`")
    off = "" if groups else "# "
    screens = [
        f"{off}[[screen]]   # can these groups be compared, and how do they differ?\n{off}group = {as_value(group)}"
        for group in groups or ([] if numbers else [name])
    ]
    screens += [f"[[screen]]   # do the items work alike along it?\nalong = {as_value(number)}" for number in numbers]
    sections = "\n\n".join(screens)
    return f"""\
[rasch]   # does the scale hold together in each group?
{off}by = {as_value(name)}
# diagnostics = true   # item fit, further tests and reliability
# persons = "warm"     # each person's estimate, in a CSV file

{sections}

{_across_scales(data, scales, groups)}

# To test a theory of which items differ, name an item that does not (the anchor), and take the # off these lines.
# [dif]
# trait = {term}
# [dif.models]
# "DIF" = {{ dif = {term}, anchors = [{as_value(scales[0].items[0])}] }}
# "No DIF" = {{}}

[output]
formats = ["word", "html"]   # a document in each; also "latex", "markdown", "text" and "excel"
tables = []   # formats in which each table gets a file of its own: any of those, and "csv"
figures = ["png"]   # also "pdf" and "svg"; [] draws none"""


def _other_columns(data: pd.DataFrame, persons: "pd.Series[Any]", names: Sequence[str]) -> str:
    if len(names) > _MOST_DESCRIBED:
        return f"# The file has {len(names):,} other columns. `raschdif inspect` shows them."
    return "\n".join(["# The file's other columns:", *(_about(data, persons, name) for name in names)]) if names else ""
