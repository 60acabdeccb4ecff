"""Rewrite the tables in the README beside each benchmark: `python -m benchmarks speed|validation [PART ...]`."""

import argparse
import importlib
import os
import pkgutil
import re
from pathlib import Path

from benchmarks.headlines import ROOT, refresh


def replace_section(page: Path, part: str, body: str) -> None:
    """Put a part's Markdown between its markers, leaving the rest of the page as it is."""
    opening, closing = f"<!-- {part} -->", f"<!-- end {part} -->"
    section = f"{opening}\n{body.strip()}\n{closing}"
    text = page.read_text(encoding="utf-8")
    text, found = re.subn(f"{re.escape(opening)}.*?{re.escape(closing)}", lambda _: section, text, flags=re.DOTALL)
    page.write_text(text if found else f"{text}\n{section}\n", encoding="utf-8")


def parts_of(name: str) -> list[str]:
    """The modules in a package and its folders. A module stands for itself."""
    module = importlib.import_module(name)
    if not hasattr(module, "__path__"):
        return [name]
    return [part for inner in pkgutil.iter_modules(module.__path__, f"{name}.") for part in parts_of(inner.name)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", choices=["speed", "validation"])
    parser.add_argument("parts", nargs="*", help="modules or folders of benchmarks/PAGE; all of them by default")
    arguments = parser.parse_args()
    # One thread for the product and for every peer, set before any of them loads.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[variable] = "1"
    package = f"benchmarks.{arguments.page}"
    chosen = [f"{package}.{part}" for part in arguments.parts] or [package]
    for module in [part for name in chosen for part in parts_of(name)]:
        body = importlib.import_module(module).section()
        print(body, flush=True)
        *folders, part = module.split(".")
        replace_section(ROOT.joinpath(*folders, "README.md"), part, body)
    refresh()


if __name__ == "__main__":
    main()
