"""What `raschdif run` prints: the findings as soon as they are known, and then what became of the files."""

import sys
from pathlib import Path

from raschdif import terminal
from raschdif.document import Appendix
from raschdif.progress import progress_bar
from raschdif.study.running import closing, findings, main_tables, run


def run_and_print(study: Path, out: Path | None, *, quiet: bool) -> None:
    is_shown = False

    def show(appendix: Appendix) -> None:
        nonlocal is_shown
        is_shown = True
        parts = ["" if quiet else main_tables(appendix), findings(appendix), "Writing the files ..."]
        try:
            print(*filter(None, parts), sep="\n\n", end="\n\n", flush=True)
        except BrokenPipeError:  # as in `raschdif run FILE | head`, which must still write the files
            terminal.discard_output()

    try:
        done = run(study, out=out, progress=progress_bar, analysed=show)
    except BaseException:
        if is_shown:
            print("The run did not finish: the findings above are not saved in any file.", file=sys.stderr)
        raise
    print(closing(done))
