"""A whole study from the command line, and the reading of large files."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import ROOT, SURVEYS, isolated, markdown
from benchmarks.workloads import survey

COLUMNS = ["q1", "q2", "q3", "q4", "lib", "age"]
ROUNDS = 5


def clock_seconds(*arguments: object) -> tuple[float, float]:
    """The time until a new Python process first prints, and until it ends."""
    as_a_user = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, env=as_a_user) as process:
        process.stdout.read(1)
        first = time.perf_counter() - start
        process.stdout.read()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return first, time.perf_counter() - start


def run_study(study: Path, folder: Path) -> None:
    import raschdif

    raschdif.run(study, out=folder)


def study_row(name: str, study: Path, folder: Path) -> list[str]:
    run = ["-m", "raschdif", "run", study, "--quiet", "--out"]
    # In turns, so that both meet the same load; into a new folder each time, so that every file is written.
    rounds = [(*clock_seconds(*run, folder / str(k)), clock_seconds("-c", "import pandas")[1]) for k in range(ROUNDS)]
    findings, whole, pandas = map(min, zip(*rounds, strict=True))
    _, peak = isolated(run_study, study, folder / "peak")
    n_files = sum(path.is_file() for path in (folder / "peak").rglob("*"))
    times = [f"{seconds:.2f} ({seconds / pandas:.1f})" for seconds in (findings, whole)]
    return [name, f"{pandas:.2f}", *times, str(n_files), f"{peak:.0f}"]


def study_table(folder: Path) -> str:
    for package in ("rasch", "dif", "raschdif"):  # as pip does on installing, and has done for pandas
        compileall.compile_dir(ROOT / package, quiet=1)
    small, large, alone = (folder / f"{name}.toml" for name in ("small", "large", "alone"))
    clock_seconds("-m", "raschdif", "init", SURVEYS / "depression.csv", "--out", small)
    alone.write_text("workers = 1\n" + small.read_text("utf-8"), "utf-8")
    survey(6_000, 14).to_csv(data := folder / "large.csv", index=False)
    items = [f"q{k}" for k in range(1, 15)]
    clock_seconds("-m", "raschdif", "init", data, "--items", *items, "--group", "lib", "--out", large)
    studies = {
        "What `init` writes for the DESC-II: 799 patients, 10 five-point items and four groups": small,
        "The same, with `workers = 1`": alone,
        "What `init` writes for 6,000 simulated persons, 14 binary items and two groups": large,
        "The protest study": ROOT / "tables" / "protest.toml",
    }
    rows = [study_row(name, study, folder / study.stem) for name, study in studies.items()]
    return markdown(["Study", "`import pandas`", "Findings printed", "Whole run", "Files", "Peak MB"], rows)


def read_seconds(path: Path, with_pandas: bool) -> float:
    import pandas as pd

    from raschdif import read

    peers = {
        ".csv": lambda: pd.read_csv(path, usecols=COLUMNS),
        ".parquet": lambda: pd.read_parquet(path, columns=COLUMNS),
        ".dta": lambda: pd.read_stata(path, columns=COLUMNS),
    }
    start = time.process_time()
    peers[path.suffix]() if with_pandas else read(path, columns=COLUMNS)
    return time.process_time() - start


def reading_table(folder: Path) -> str:
    rows = []
    for persons in (100_000, 1_000_000):
        data = survey(persons, 20)
        for ending, write in ((".csv", data.to_csv), (".parquet", data.to_parquet), (".dta", data.to_stata)):
            path = folder / f"survey{ending}"
            write(path)
            seconds, peak = min(isolated(read_seconds, path, False) for _ in range(ROUNDS))
            peer, _ = min(isolated(read_seconds, path, True) for _ in range(ROUNDS))
            size = path.stat().st_size / 2**20
            rows.append(
                [ending, f"{persons:,}", f"{size:.0f}", f"{seconds:.2f}", f"{seconds / peer:.1f}", f"{peak:.0f}"]
            )
    return markdown(
        ["Format", "Rows", "File MB", "Seconds", "Times as long as pandas", "Peak MB"],
        sorted(rows, key=lambda row: row[0]),
    )


def section() -> str:
    with tempfile.TemporaryDirectory() as folder:
        return f"""## Studies and files

`raschdif run` in a new process on {os.cpu_count()} cores, in seconds by the clock, the least of {ROUNDS} runs. In
parentheses, as a multiple of `import pandas`. Peak memory leaves out the other processes that draw figures.

{study_table(Path(folder))}

`raschdif.read` of 6 columns in 25, one of them continuous, in a new process and with the import of any library that it
needs: the least of {ROUNDS} runs. pandas' readers are the yardstick, though they neither check nor clean the cells.
Peak memory is the whole process's.

{reading_table(Path(folder))}
"""
