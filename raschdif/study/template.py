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

import numpy as np
import pandas as pd

from dif.scales.estimates import FEWEST_PERSONS
from rasch.common.columns import categories, is_category, level_name, require_columns, value_labels
from rasch.common.doubts.columns import NAME_OF_GROUPS, false_groups
from rasch.common.errors import DataError, counted
from rasch.common.spelling import shown
from raschdif import privacy
from raschdif.files.codebook import described
from raschdif.files.reading import read
from raschdif.files.survey import NOTES, VARIABLE_LABELS
from raschdif.study.guesses import MOST_CODES, ScaleGuess
from raschdif.study.proposals import ProposedScale, by_name, proposed_scales
from raschdif.study.schema import FORMAT
from raschdif.study.searching import PanelGuess, families, likely_panel, likely_pools
from raschdif.study.traits import FEWEST_ITEMS

_WIDTH = 116
_MOST_SCALES = 8
"""More would make a first appendix too long to read."""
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
_UNIT_NAMES = r"(id_?)?(school|class|cluster|psu|interviewer|clinic)(_?id)?|\w+_(id|code)|id_\w+"
_GROUP_NAMES = r"group|country|\w*sex|gender|female|ideo(logy)?"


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
    unfit = [
        name for name in data.columns if re.fullmatch(_GROUP_NAMES, name, re.IGNORECASE) or _is_bookkeeping(data, name)
    ]
    candidates = items or [name for name in data.columns if name not in groups]
    pools = [items] if items else likely_pools(data[candidates], unfit)
    if not pools:
        raise DataError("No columns look like the items of a scale. Name them with --items.")
    found = proposed_scales(data, pools, are_given=bool(items))
    best_first = sorted(found, key=lambda scale: (_highest(scale.guess) is None, -scale.strength))
    spare = [] if items else best_first[_MOST_SCALES:]
    scales = by_name([scale for scale in found if scale not in spare])
    items = [item for scale in scales.values() for item in scale.items]
    others = [name for name in data.columns if name not in items]
    panel = likely_panel(data, items)
    groups = groups or list(filter(None, [_likely_group(data, others, panel)]))
    persons = data[panel.id] if panel else pd.Series(data.index, index=data.index)
    numbers = [name for name in groups if _is_number(data, name)]
    notes = data.attrs[NOTES][:_MOST_NOTES]
    text = "\n\n".join(
        [
            _opening(file, out, reading, notes, panel),
            *(_scale(data, persons, name, scale) for name, scale in scales.items()),
            *_left_out(data[candidates], pools, found, spare),
            *((_number if name in numbers else _group)(data, persons, name) for name in groups),
            _labels(data, [*groups, *items[:_MOST_DESCRIBED]]),
            _design(others),
            _analyses(data, list(scales.values()), [name for name in groups if name not in numbers], numbers),
            _other_columns(data, persons, [name for name in others if name not in groups]),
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
    return list(dict.fromkeys(name for given in names for name in ([given] if given in data else given.split(","))))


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


def _comment(text: str, most_lines: int | None = None) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.fill(
        text, _WIDTH, initial_indent="# ", subsequent_indent="#     ", max_lines=most_lines, break_on_hyphens=False
    )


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
    return _comment(f"{_titled(data, name)}: {', and '.join(parts)}", most_lines=3)


def _is_bookkeeping(data: pd.DataFrame, name: str) -> bool:
    titles = (name, data.attrs[VARIABLE_LABELS].get(name, "") if re.fullmatch(r"V\d+", name) else "")
    return any(re.fullmatch(_BOOKKEEPING, title, re.IGNORECASE) for title in titles)


def _likely_group(data: pd.DataFrame, names: Sequence[str], panel: PanelGuess | None) -> str | None:
    names = [name for name in names if not _is_bookkeeping(data, name)]
    few = [name for name in names if 2 <= data[name].nunique() <= _MOST_GROUPS]
    named = [name for name in few if re.fullmatch(_GROUP_NAMES, name, re.IGNORECASE)]
    named.sort(key=lambda name: name.lower()[1:].endswith("sex"))  # which may be somebody else's, or an act
    return next(
        iter([*named, *(panel[1:] if panel else ()), *(name for name in few if is_category(data, name)), *few]), None
    )


def _opening(file: Path, out: Path, reading: Mapping[str, Any], notes: Sequence[str], panel: PanelGuess | None) -> str:
    data, home = file.resolve(), out.resolve().parent
    nearby = data.is_relative_to(home.parent) and home.parent != Path(home.anchor)
    path = Path(os.path.relpath(data, home)) if nearby or data.is_relative_to(home) else data
    options = "".join(f"{key} = {_toml(value)}\n" for key, value in reading.items() if value is not None)
    # A note that quotes anything may quote one person's answer, so it is only printed.
    options += "".join(f"{_comment(note)}\n" for note in notes if "'" not in note)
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


def _scale(data: pd.DataFrame, persons: "pd.Series[Any]", name: str, scale: ProposedScale) -> str:
    items, guess = scale.items, scale.guess
    lines = [f"[scales.{_key(name)}]", "# CHECK: are these the questions that measure one thing?"]
    lines += [_list("items", items), *_high_score(data, scale), *map(_comment, scale.doubts)]
    lines += [_about(data, persons, item) for item in items[:6]]
    words = (item for item in items if not pd.api.types.is_numeric_dtype(data[item]))
    lines += _coding(guess, {code for item in words for code in _shareable(data[item], persons)})
    missing = _list("missing", guess.missing) if guess.missing else "# missing = [8, 9]"
    lines += [f"{missing}   # codes or labels that mean no answer"]
    if scale.reverse:
        lines += [
            "# CHECK: by their labels or their answers, these items run the other way.",
            _list("reverse", scale.reverse),
        ]
    else:
        lines += [f"# reverse = [{_toml(items[-1])}]   # items that run the other way"]
    lines += [f"# opposed = [{_toml(items[-1])}]   # items that are worded the other way, but already turned round"]
    return "\n".join(lines)


def _highest(guess: ScaleGuess) -> object:
    """The answer that scores highest, or None if that cannot be told."""
    codes = guess.answers
    if sorted(guess.meanings) == ["no", "yes"]:
        return codes[guess.meanings.index("yes")]
    is_words = any(isinstance(code, str) for code in codes)
    has_gaps = not is_words and any(higher - lower != 1 for lower, higher in pairwise(sorted(codes)))
    is_ladder = guess.is_ordered and not has_gaps and (2 if is_words else 3) <= len(codes) <= MOST_CODES
    return codes[-1] if is_ladder or codes == [0, 1] else None


def _high_score(data: pd.DataFrame, scale: ProposedScale) -> list[str]:
    if (top := _highest(scale.guess)) is None:
        return []
    answer = shown(top, value_labels(data, scale.marker))
    return [_comment(f"A high score means “{answer}” on {_titled(data, scale.marker)} and the items that run its way.")]


def _coding(guess: ScaleGuess, common_words: set[Any]) -> list[str]:
    codes = guess.answers
    if sorted(guess.meanings) == ["no", "yes"]:
        yes, no = (codes[guess.meanings.index(word)] for word in ("yes", "no"))
        return [f"positive = {_toml(yes)}   # yes", f"negative = {_toml(no)}   # no"]
    if codes == [0, 1]:
        return ["positive = 1", "negative = 0"]
    if _highest(guess) is not None:
        check = "# CHECK: are these the answers, from the lowest? Move any code for no answer to missing."
        return [check, _list("codes", codes)]
    # Which way these run cannot be guessed, and a wrong guess would reverse the scale without a sign.
    codes = [code for code in codes if code in common_words or not isinstance(code, str)]
    first, second = [*codes, 1, 0][:2]
    return [
        "# CHECK: say what the codes mean, by taking the # off positive and negative, or off codes, or off key.",
        f"# positive = {_toml(first)}",
        f"# negative = {_toml(second)}",
        "# " + _list("codes", codes[:MOST_CODES]).replace("\n", "\n# ") + "   # ordered answers, from the lowest",
        f"# key = [{_toml(second)}, {_toml(first)}, ...]   # for multiple choice, each item's right answer",
    ]


def _left_out(
    data: pd.DataFrame, pools: Sequence[list[str]], found: Sequence[ProposedScale], spare: Sequence[ProposedScale]
) -> list[str]:
    names, placed = list(data.columns), {item for scale in found for item in scale.items}
    kin = [[names[k] for k in family] for stem, family in families(names).items() if stem]
    alike = {name for pool in pools if len(pool) >= FEWEST_ITEMS for name in pool}
    related = (name for family in kin if not placed.isdisjoint(family) for name in family)
    alike |= {name for name in related if data[name].nunique() <= MOST_CODES}
    lines = []
    if loose := [name for name in names if name in alike and name not in placed]:
        lines += [_comment(f"CHECK: left out, as they look like items but belong to no scale: {', '.join(loose)}")]
    if spare:
        lines += ["# Further scales, left out to keep the report short. Name one's columns with --items to get it."]
        lines += [_comment(" ".join(scale.items)) for scale in spare]
    return ["\n".join(lines)] if lines else []


def _group(data: pd.DataFrame, persons: "pd.Series[Any]", group: str) -> str:
    values = _shareable(data[group], persons)
    example = ", ".join(f"{name} = [{_toml(value)}]" for name, value in zip(("first", "second"), values, strict=False))
    lines = [f"[recode.{_key(group)}]", "# CHECK: are these the groups to compare?", _about(data, persons, group)]
    if unanswered := list(false_groups(categories(data, group), slice(None))):
        lines += [_list("missing", unanswered)]
    lines += ["categorical = true", f"# levels = {{ {example} }}   # name the groups, or join codes into one"]
    return "\n".join([*lines, '# reference = "first"   # the group that the others are compared with'])


def _is_number(data: pd.DataFrame, name: str) -> bool:
    """Such as age: too many values to be groups, and neither labels nor a name that make them so."""
    named = NAME_OF_GROUPS.fullmatch(name) or re.fullmatch(_UNIT_NAMES, name, re.IGNORECASE)
    return data[name].nunique() > _MOST_GROUPS and not is_category(data, name) and not named


def _number(data: pd.DataFrame, persons: "pd.Series[Any]", name: str) -> str:
    check = "# CHECK: is this a number, to be screened along? If its codes name groups, change along to group below."
    missing = "# missing = [99]   # any codes for no answer"
    return "\n".join([f"[recode.{_key(name)}]", check, _about(data, persons, name), missing])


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


def _across_scales(data: pd.DataFrame, scales: Sequence[ProposedScale], groups: Sequence[str]) -> str:
    """One scale's study is short without the invariance models, which it is only offered."""
    off, name = "" if groups and len(scales) > 1 else "# ", _toml(groups[0] if groups else "group")
    sections = [
        f"{off}[[invariance]]   # the configural, metric and scalar models\n{off}group = {group}"
        for group in list(map(_toml, groups)) or [name]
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
    term = _toml(name if name.isidentifier() else f"`{name}`")
    off = "" if groups else "# "
    screens = [
        f"{off}[[screen]]   # can these groups be compared, and how do they differ?\n{off}group = {_toml(group)}"
        for group in groups or ([] if numbers else [name])
    ]
    screens += [f"[[screen]]   # do the items work alike along it?\nalong = {_toml(number)}" for number in numbers]
    sections = "\n\n".join(screens)
    return f"""\
[rasch]   # does the scale hold together in each group?
{off}by = {_toml(name)}
# diagnostics = true   # item fit, further tests and reliability
# persons = "warm"     # each person's estimate, in a CSV file

{sections}

{_across_scales(data, scales, groups)}

# To test a theory of which items differ, name an item that does not (the anchor), and take the # off these lines.
# [dif]
# trait = {term}
# [dif.models]
# "DIF" = {{ dif = {term}, anchors = [{_toml(scales[0].items[0])}] }}
# "No DIF" = {{}}

[output]
formats = ["word", "html"]   # a document in each; also "latex", "markdown", "text" and "excel"
tables = []   # formats in which each table gets a file of its own: any of those, and "csv"
figures = ["png"]   # also "pdf" and "svg"; [] draws none"""


def _other_columns(data: pd.DataFrame, persons: "pd.Series[Any]", names: Sequence[str]) -> str:
    if len(names) > _MOST_DESCRIBED:
        return f"# The file has {len(names):,} other columns. `raschdif inspect` shows them."
    return "\n".join(["# The file's other columns:", *(_about(data, persons, name) for name in names)]) if names else ""
