"""Timing whole processes. Every comparison runs both sides in one go, on one machine."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

PAIRSMITH = str(Path(sys.executable).with_name("pairsmith"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    """Resident memory of the process and its workers together, sampled ten times a second."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.{1 + (self.seconds < 1)}f} s, {self.peak_bytes / 1e6:,.0f} MB"


def timed(work):
    """A call's result, and its seconds."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def data_folder() -> Path:
    if not (folder := os.environ.get("PAIRSMITH_DATA")):
        sys.exit("Set PAIRSMITH_DATA to the folder of benchmark data; see docs/benchmarks.md.")
    return Path(folder).resolve()


def time_process(
    *command: object,
    cache: Path | None = None,
    environment: dict[str, str] | None = None,
    fine: Sequence[int] = (0,),
) -> Timing:
    """Run a command until it ends with a `fine` status, on a cold cache unless one is given."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as output:
        cold = {"PAIRSMITH_CACHE": str(cache or scratch), "HF_DATASETS_CACHE": f"{scratch}/hf"}
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | (environment or {}) | cold,
        )
        for tick in range(sys.maxsize):
            if process.poll() is not None:
                break
            if tick % 10 == 0:
                with suppress(psutil.Error):
                    family: Sequence[psutil.Process] = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        output.seek(0)
        if process.returncode not in fine:
            sys.exit(f"{command} failed:\n{output.read()[-3000:]}")
        return Timing(seconds, peak, output.read())
