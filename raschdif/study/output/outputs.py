"""An appendix as files in a folder, with the results.json that lists them."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rasch.common.errors import DataError
from raschdif.document import Appendix
from raschdif.document.formats import FIGURE_FORMATS, TABLE_FORMATS, files
from raschdif.document.outline import sourced_findings
from raschdif.study.output import record
from raschdif.study.output.folder import fingerprint, replace_files
from raschdif.study.output.reruns import holds_the_same

_LIBRARIES = ("raschdif", "numpy", "scipy", "pandas")


def publish(
    appendix: Appendix,
    folder: str | os.PathLike[str],
    *,
    settings: Mapping[str, object],
    formats: Iterable[str] = tuple(TABLE_FORMATS),
    figures: Iterable[str] = FIGURE_FORMATS,
    tables: Iterable[str] | None = None,
    study: Path | None = None,
    inputs: Mapping[str, Path] | None = None,
    libraries: Iterable[str] = (),
    attachments: Mapping[str, bytes] | None = None,
) -> list[str]:
    """Write an appendix in place of the folder's last one, wholly or not at all. Returns any notes on the files.

    `inputs` are the data files, by the keys that name them; `libraries` are those that had a hand in the numbers.
    """
    folder, inputs = Path(folder), inputs or {}
    contents = {**(attachments or {}), **dict(files(appendix, formats, figures, tables))}
    contents[record.FILE_NAME] = record.dumps(
        {
            "title": appendix.title,
            "about": appendix.preface,
            "study": study and study.name,
            "versions": {"python": platform.python_version(), **{n: version(n) for n in (*_LIBRARIES, *libraries)}},
            "inputs": {key: {"file": path.name, "sha256": _checksum(path)} for key, path in inputs.items()},
            "settings": settings,
            "findings": [
                {
                    "subject": found.subject,
                    "topic": found.topic,
                    "by": found.by,
                    "text": found.text,
                    "table": table and table.number,
                }
                for found, table in sourced_findings(appendix)
            ],
            "results": {title: section.results for title, section in _by_key(appendix).items()},
            "notes": {title: section.notes for title, section in _by_key(appendix).items() if section.notes},
            "files": {name: fingerprint(content) for name, content in sorted(contents.items())},
        }
    )
    previous = last_run(folder).get("files", {})
    if previous and holds_the_same(folder, contents):  # which keeps a folder under version control clean
        contents = {name: (folder / name).read_bytes() for name in contents}
    return replace_files(folder, contents, previous, [*inputs.values(), *([study] if study else [])])


def _by_key(appendix: Appendix) -> dict[str, Any]:
    sections: dict[str, Any] = {}
    for position, section in enumerate(appendix.sections, start=1):
        key = section.key or section.title
        sections[f"{key} ({position})" if key in sections else key] = section
    return sections


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def last_run(folder: Path) -> dict[str, Any]:
    """The study file and the files, itself among them, that the folder's results.json records."""
    path = folder / record.FILE_NAME
    try:
        content = path.read_bytes()
        found = json.loads(content)
        if found["program"] == record.PROGRAM:
            return {"study": found["study"], "files": {**found["files"], record.FILE_NAME: fingerprint(content)}}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise DataError(f"{str(folder)!r} cannot hold the results: {error.strerror}. Choose another folder.") from error
    except (ValueError, LookupError, TypeError):
        pass
    raise DataError(f"{str(path)!r} is not a results file of raschdif. Move it, or choose another folder.")
