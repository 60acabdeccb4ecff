"""Text for a stream that lacks some characters, as Windows' does when the output goes to a file."""

import codecs
import os
import sys

ERRORS = "raschdif"
"""The name of an error handler for encoders. It writes our signs in ASCII, and any other character as its code."""

_SPELT = {"−": "-", "–": "-", "—": "-", "χ": "X", "²": "2", "×": "x", "±": "+/-", "∞": "Inf", "≤": "<=", "≥": ">="}
_SPELT |= {"‘": "'", "’": "'", "“": '"', "”": '"', "†": "+", "…": "...", "ö": "o", "α": "alpha", "Δ": "D"}


def _spelt(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    lacking = error.object[error.start : error.end]
    return "".join(_SPELT.get(character, f"[U+{ord(character):04X}]") for character in lacking), error.end


codecs.register_error(ERRORS, _spelt)


def for_stdout(text: str) -> str:
    """The text in the characters that `print` can write."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, ERRORS).decode(encoding)


def discard_output() -> None:
    """For when its reader has gone, so that printing fails no more."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
