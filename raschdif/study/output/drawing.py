"""Drawing a study's figures on several cores.

matplotlib holds Python's lock, so it takes processes. Each is a new interpreter that runs this module: a fork is unsafe
on macOS and in a notebook, and `multiprocessing` would run the user's script again. They load their libraries while
the study is analysed, and are then sent all the figures. Whoever first makes a figure's folder draws it. The run's own
process takes part, and draws whatever another did not deliver, so errors and warnings arise there as they would alone.
"""

import contextlib
import gc
import importlib
import io
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from rasch.common.replications import Progress
from raschdif.document.formats import images
from raschdif.document.section import FigureContent

_MOST_PROCESSES = 4
"""Each takes 200 MB and a second to start, and a study has about a dozen figures."""
_MOST_BYTES = 100_000_000
"""Figures carry the fits that they show. Larger ones are not copied, lest memory run out."""
_POLL_SECONDS = 0.005
_DONE = "done"

Process = subprocess.Popen[bytes]


@contextlib.contextmanager
def drawing_processes(workers: int | None) -> Iterator[list[Process]]:
    """The processes besides this one, for `draw`. Without a number of workers, there is one worker for each core."""
    processes: list[Process] = []
    try:
        with contextlib.suppress(OSError):  # the system allows no more
            processes.extend(_started() for _ in range(_n_processes(workers) - 1))
        yield processes
    finally:
        _stop(processes)
        for process in processes:
            with contextlib.suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]


def _n_processes(workers: int | None) -> int:
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("python"):
        return 1  # inside another program, such as Stata, which must not be started again
    if workers is None or workers < 1:
        from joblib import cpu_count

        workers = int(cpu_count())
    return min(workers, _MOST_PROCESSES)


def _started() -> Process:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(_libraries()), "OPENBLAS_NUM_THREADS": "1"},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _libraries() -> list[str]:
    """This process's search path, less the working folder and the script's, unless the package itself lies there.

    A new process has imported nothing yet, so a user's random.py or sitecustomize.py would be run as a library.
    """
    script = getattr(sys.modules.get("__main__"), "__file__", None) or "-"  # which, like a notebook, is here
    users = {Path.cwd().resolve(), Path(script).resolve().parent} - {Path(__file__).resolve().parents[3]}
    return [str(folder) for folder in (Path(entry).resolve() for entry in sys.path) if folder not in users]


def _stop(processes: Sequence[Process]) -> None:
    for process in processes:
        process.kill()
        process.wait()


def draw(
    figures: Sequence[FigureContent], kinds: Sequence[str], processes: Sequence[Process], progress: Progress | None
) -> None:
    """Give every figure its images of these kinds. The processes end with it."""
    figures = sorted(figures, key=lambda figure: -figure.size[1])  # the small ones fill the gaps at the end
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="raschdif-", ignore_cleanup_errors=True)))
        stack.callback(_stop, processes)
        stack.enter_context(threadpool_limits(1, "blas"))  # as in the other processes, which need the cores
        places = [folder / str(number) for number in range(len(figures))]
        if processes and (job := _packed((figures, kinds, places, _fonts()))):
            for process in processes:  # in threads, since a process that is still starting reads nothing
                threading.Thread(target=_send, args=(process, job), daemon=True).start()
        for number, (figure, place) in enumerate(zip(figures, places, strict=True), start=1):
            if _claimed(place):
                images.prepare(figure, kinds)
            if progress:
                progress(number, len(figures))
        for figure, place in zip(figures, places, strict=True):
            if not figure.images.keys() >= set(kinds) and _delivered(place, processes):
                figure.images.update({kind: (place / kind).read_bytes() for kind in kinds})
            images.prepare(figure, kinds)


def _fonts() -> list[Any] | None:
    """A script may have added some to matplotlib's."""
    loaded = sys.modules.get("matplotlib.font_manager")
    return loaded.fontManager.ttflist if loaded else None


class _Capped(io.BytesIO):
    def write(self, data: Any, /) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise pickle.PicklingError("The figures are too large to send.")
        return super().write(data)


def _packed(job: object) -> bytes | None:
    import cloudpickle  # figures are drawn by local functions, which `pickle` refuses

    try:
        cloudpickle.dump(job, content := _Capped())
    except Exception:  # whatever cannot be sent is drawn here
        return None
    return content.getvalue()


def _send(process: Process, job: bytes) -> None:
    with contextlib.suppress(OSError, ValueError), process.stdin as pipe:  # type: ignore[union-attr]
        pipe.write(job)


def _claimed(place: Path) -> bool:
    try:
        place.mkdir()
    except FileExistsError:
        return False
    return True


def _delivered(place: Path, processes: Sequence[Process]) -> bool:
    while not (place / _DONE).exists() and any(process.poll() is None for process in processes):
        time.sleep(_POLL_SECONDS)
    return (place / _DONE).exists()


def _serve() -> None:
    gc.disable()  # imports leave no garbage to search for
    importlib.import_module("raschdif.exhibits")
    images.warm_up()
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    figures, kinds, places, fonts = pickle.load(sys.stdin.buffer)
    tempfile.tempdir = str(places[0].parent)  # this process may be killed, and then removes nothing
    if fonts:
        sys.modules["matplotlib.font_manager"].fontManager.ttflist = fonts
    warnings.simplefilter("error")
    for figure, place in zip(figures, places, strict=True):
        if _claimed(place):
            images.prepare(figure, kinds)
            for kind in kinds:
                (place / kind).write_bytes(figure.images.pop(kind))
            (place / _DONE).touch()


if __name__ == "__main__":
    _serve()
