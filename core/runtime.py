"""What a run hands to its readers, models and generators."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from .arrays import Floats, mapped_vectors
from .cache import Cache
from .cluster import RayEngine
from .engine import Engine, LocalEngine, cores
from .ledger import Ledger
from .machine import Machine, home, parse_size
from .progress import Progress
from .storage import is_url

if TYPE_CHECKING:
    import duckdb


@dataclass(frozen=True)
class Runtime:
    machine: Machine
    cache: Cache
    engine: Engine
    scratch: Path
    """A local folder for spilled data, removed when the run ends."""
    memory: int
    """Bytes of working data to stay within."""
    workers: int
    progress: Progress = field(default_factory=Progress)
    ledger: Ledger = field(default_factory=Ledger)

    def vectors(self, rows: int, width: int) -> Floats:
        """A zeroed matrix, memory-mapped if large. Call `release` on it while passing over it."""
        if rows * width * 4 > self.memory // 8:
            return mapped_vectors(rows, width, self.scratch)
        return np.zeros((rows, width), np.float32)

    def database(self) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection for joins and sorts that spill to disk."""
        import duckdb

        return duckdb.connect(
            config={
                "memory_limit": f"{max(self.memory // 3, 128 << 20)}B",
                "temp_directory": tempfile.mkdtemp(dir=self.scratch),
                "threads": self.workers,
                "autoinstall_known_extensions": False,
            }
        )


@contextmanager
def start(machine: Machine | None = None, name: str = "Working") -> Iterator[Runtime]:
    """Open a runtime for one command, with progress shown under `name`."""
    machine = machine or Machine()
    location = machine.cache_location
    workers = machine.workers or cores()
    with ExitStack() as stack:
        # The engine gives each core its own task, and BLAS's threads would fight those.
        stack.enter_context(threadpool_limits(1, "blas"))
        progress = Progress()
        if not machine.quiet:
            stack.enter_context(progress.shown())
        stack.enter_context(progress.task(name))
        # Spills go beside the cache, since the system's temporary folder is often held in memory.
        local = Path(home() if is_url(location) else location).expanduser().absolute()
        scratch = stack.enter_context(_scratch(local / "pairsmith-scratch"))
        memory = parse_size(machine.memory, "--memory")
        engine = RayEngine(memory) if machine.engine == "ray" else LocalEngine(workers)
        yield Runtime(machine, Cache(location), engine, scratch, memory, workers, progress)


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A folder that is locked while in use, so that a later run can clear one left by a kill."""
    parent.mkdir(parents=True, exist_ok=True)
    with FileLock(parent / "lock"):
        for left in parent.glob("run-*"):
            try:
                with FileLock(left / "lock", blocking=False):
                    shutil.rmtree(left, ignore_errors=True)
            except Timeout, FileNotFoundError:
                continue
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=parent))
        held = FileLock(folder / "lock").acquire()
    with held:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
