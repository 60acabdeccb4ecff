"""A calibration as JSON text, and back."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rasch.common.errors import DataError
from raschdif.calibration.schema import FORMAT, StoredDif, StoredRasch

MAX_CALIBRATION_BYTES = 50_000_000
_FIRST_KEYS = ("program", "calibration_format", "model")
_LINE = 100


def dumps(keys: StoredRasch | StoredDif) -> bytes:
    content = keys.model_dump(mode="json", exclude_defaults=True)
    order = [*_FIRST_KEYS, *(key for key in content if key not in (*_FIRST_KEYS, "study")), "study"]
    return f"{_laid_out({key: content[key] for key in order if key in content}, '')}\n".encode()


def _laid_out(value: Any, indent: str) -> str:
    """JSON in which whatever is short, and any list of plain values, stays on one line."""
    line, inner = json.dumps(value, ensure_ascii=False), f"{indent}  "
    if len(line) > _LINE and isinstance(value, dict):
        entries = (f"{json.dumps(key, ensure_ascii=False)}: {_laid_out(one, inner)}" for key, one in value.items())
        return f"{{\n{inner}" + f",\n{inner}".join(entries) + f"\n{indent}}}"
    if len(line) > _LINE and isinstance(value, list) and isinstance(value[0], dict | list):
        return f"[\n{inner}" + f",\n{inner}".join(_laid_out(one, inner) for one in value) + f"\n{indent}]"
    return line


def load(path: Path) -> StoredRasch | StoredDif:
    content = _parsed(path)
    if str(content["calibration_format"]) not in map(str, range(1, FORMAT + 1)):
        raise DataError(
            f"{path.name} is a calibration in format {content['calibration_format']!r}, and this raschdif reads "
            f"formats up to {FORMAT}. Upgrade raschdif."
        )
    try:
        return (StoredDif if content.get("model") == "dif" else StoredRasch).model_validate(content)
    except ValidationError as error:
        raise damaged(path.name, error) from error


def damaged(name: str, error: ValidationError) -> DataError:
    mistake = error.errors()[0]
    where = f" at {'.'.join(map(str, mistake['loc']))}" if mistake["loc"] else ""
    what = mistake["msg"].removeprefix("Value error, ").removesuffix(".")
    return DataError(f"The calibration {name} is damaged{where}: {what}. Save it again from its fit or study.")


def is_calibration(path: Path) -> bool:
    try:
        _parsed(path)
    except DataError:
        return False
    return True


def _parsed(path: Path) -> dict[str, Any]:
    content = None
    try:
        if path.stat().st_size <= MAX_CALIBRATION_BYTES:
            content = json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"The calibration {str(path)!r} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path.name} is not a calibration: it cannot be read as JSON ({error}).") from error
    if not isinstance(content, dict) or "calibration_format" not in content:
        raise DataError(
            f"{path.name} is not a calibration. One is written by raschdif.save_calibration, or by a study with "
            "calibration = true, into its folder calibrations/."
        )
    return content
