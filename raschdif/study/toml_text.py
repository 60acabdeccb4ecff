"""Values, keys and comments as they are written in a study file."""

import json
import re
import textwrap
from collections.abc import Sequence

from rasch.common.columns import level_name

_WIDTH = 116


def as_value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else level_name(value)


def as_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else as_value(name)


def as_list(key: str, values: Sequence[object]) -> str:
    words = [as_value(value) for value in values]
    if len(line := f"{key} = [{', '.join(words)}]") <= _WIDTH:
        return line
    per_line = max(_WIDTH // (max(map(len, words)) + 2), 1)
    lines = [", ".join(words[start : start + per_line]) for start in range(0, len(words), per_line)]
    return f"{key} = [\n" + "".join(f"    {line},\n" for line in lines) + "]"


def as_comment(text: str, most_lines: int | None = None) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.fill(
        text, _WIDTH, initial_indent="# ", subsequent_indent="#     ", max_lines=most_lines, break_on_hyphens=False
    )
