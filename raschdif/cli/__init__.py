"""The command line: `raschdif run`, `inspect`, `init`, `score` with its calibrations, and `simulate-endorsement`."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import raschdif
from raschdif import terminal

app = App(
    name="raschdif",
    help="From a survey file to the appendix: Rasch fits, DIF models, tables and figures.",
    version=lambda: str(raschdif.__version__),
    default_parameter=Parameter(negative=(), consume_multiple=True),
    result_action="return_value",
)


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class Reading:
    """How to read a data file.

    Parameters
    ----------
    sheet
        The worksheet, or the data frame in an .RData file.
    skip_rows
        The number of rows above the column names.
    label_rows
        The number of rows of questions or units below the column names.
    delimiter
        What separates the columns of a text file.
    decimal
        The decimal mark, a point or a comma.
    encoding
        The text's encoding, such as cp1252.
    person
        With one row for each answer, the column that names the person.
    item
        With one row for each answer, the column that names the item.
    answer
        With one row for each answer, the column that holds the answer.
    """

    sheet: str | None = None
    skip_rows: int | None = None
    label_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    person: str | None = None
    item: str | None = None
    answer: str | None = None


@app.command(sort_key=3)
def run(study: Path, /, *, out: Path | None = None, quiet: bool = False) -> None:
    """Run every analysis in a study file, and write its tables, figures and results.json.

    Parameters
    ----------
    study
        The study file.
    out
        The folder to write to, in place of the one that the study file names.
    quiet
        Print the findings, but no tables.
    """
    gc.disable()  # imports leave no garbage to search for, now or later
    from raschdif.cli.studies import run_and_print

    gc.freeze()
    gc.enable()
    run_and_print(study, out, quiet=quiet)


@app.command(sort_key=1)
def inspect(file: Path, /, *columns: str, reading: Reading | None = None) -> None:
    """Show a data file's columns, labels, codes and missing counts.

    Parameters
    ----------
    file
        A CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file.
    columns
        The only columns to show.
    """
    from raschdif.files.codebook import codebook

    print(codebook(raschdif.read(file, columns=columns or None, **asdict(reading or Reading()))))


@app.command(sort_key=2)
def init(
    file: Path,
    /,
    *,
    items: list[str] | None = None,
    group: list[str] | None = None,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    reading: Reading | None = None,
) -> None:
    """Write a commented study file for a data file.

    Parameters
    ----------
    file
        A CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file.
    items
        The columns that make up the scale. By default, scales are found from the columns' codes and names.
    group
        The column whose groups are to be compared, or several columns for a screen of each.
    out
        The study file to write. By default it is named after the data file, in the current folder.
    """
    from raschdif.study.template import write_template

    path, notes = write_template(file, out, items or [], group or [], asdict(reading or Reading()))
    name = f'"{path}"' if " " in str(path) else path
    print(*notes, f"Wrote {path}. Check the lines marked CHECK, then: raschdif run {name}", sep="\n")


@app.command(sort_key=4)
def score(
    calibration: Path,
    data: Path,
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    method: str | None = None,
    id: str | None = None,
    missing_codes: list[str] | None = None,
    as_coded: list[str] | None = None,
    reading: Reading | None = None,
) -> None:
    """Score the persons in a data file with a saved calibration, and write their scores as CSV.

    Parameters
    ----------
    calibration
        A file from make-calibration, save_calibration or a study's folder calibrations/, whose recodes are applied.
    data
        A CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file.
    out
        The CSV file to write. By default it is named after the data file, in the current folder.
    method
        For a Rasch calibration, warm (the default) or ml. For a DIF calibration, posterior (the default) or common.
    id
        A column to copy beside the scores. By default it is the study's.
    missing_codes
        Further codes that mean no answer, in every column.
    as_coded
        Columns to score as they stand, although they seem to be coded otherwise than the fitted ones.
    """
    from raschdif.cli.scoring import write_scores

    options = {"method": method, "id": id, "missing_codes": missing_codes or (), "as_coded": as_coded or ()}
    print("\n".join(write_scores(calibration, data, out, options | asdict(reading or Reading()))))


@app.command(sort_key=5)
def make_calibration(
    parameters: Path,
    /,
    *,
    model: str | None = None,
    lowest: int | None = None,
    scaling: float = 1.0,
    reverse: list[str] | None = None,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    reading: Reading | None = None,
) -> None:
    """Turn the published parameters of an item bank into a calibration, for `raschdif score`.

    Parameters
    ----------
    parameters
        A CSV or Excel file with a row for each item, and the columns item, a, b1, b2, ...; or item, a, b, c.
    model
        graded, or partial_credit for the generalized partial credit model. Binary items need neither.
    lowest
        The code of the lowest answer in your data, such as 1 for PROMIS. With only binary items it is 0 by default.
    scaling
        The constant D that multiplies the slopes: 1.7 for parameters in the normal metric.
    reverse
        The items whose highest code in your data is the bank's lowest answer.
    out
        The calibration to write. By default it is named after the parameters' file, in the current folder.
    """
    from raschdif.cli.banks import read_parameters

    table = read_parameters(parameters, asdict(reading or Reading()))
    calibration = raschdif.make_calibration(table, model, lowest, scaling=scaling, reverse=reverse or ())
    calibration.save(target := out or Path(f"{parameters.stem}.json"))
    print(calibration, *(f"Note: {note}" for note in table.attrs["notes"]), f"Wrote {target}", sep="\n\n")


@app.command(sort_key=6)
def score_table(
    calibration: Path,
    /,
    *,
    items: list[str] | None = None,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
) -> None:
    """Show a calibration's conversion table, from the sum of the answers to the T-score.

    Parameters
    ----------
    calibration
        A file from make-calibration, from a study's folder calibrations/, or from save_calibration.
    items
        With published parameters, the items of a short form. By default they are all added up.
    out
        A new file to save the table in, such as table.csv, table.docx or table.xlsx.
    """
    from raschdif.cli.banks import show_conversion

    print(show_conversion(calibration, items, out))


app.command(
    "raschdif.cli.simulation:simulate",
    name="simulate-endorsement",
    help="Plan an endorsement experiment by simulation.",
    sort_key=7,
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status: 0, 1 for input that was refused, or 130 when interrupted."""
    gc.set_threshold(100_000)  # at Python's 700, importing the libraries sets off hundreds of searches for garbage
    atexit.register(gc.freeze)  # Python's last search for garbage would take a tenth of a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=terminal.ERRORS)  # a terminal without a label's letters must not fail the run
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too undoes a half-done writing
    try:
        command, bound, _ = app.parse_args(arguments, print_error=True, exit_on_error=True)
        command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("Interrupted. No earlier results were damaged.", file=sys.stderr)
        return 130
    except MemoryError:
        print("Error: there is not enough memory. Try fewer items, groups or terms.", file=sys.stderr)
        return 1
    except BrokenPipeError:  # as in `raschdif inspect FILE | head`
        terminal.discard_output()
    except (raschdif.DataError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0
