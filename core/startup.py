"""Cutting start-up time in the processes that pairsmith owns: its command and its workers."""

import atexit
import gc
import sys


class _WithoutPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def start_lean() -> None:
    # Importing large libraries, and leaving, set off many collections that free nothing.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once it has freed a block this large, glibc reuses smaller ones instead of mapping each anew.
    bytes(30 << 20)
    import pyarrow as pa

    # On first use pyarrow imports pandas, only to ask whether a list is a Series. Refused once,
    # it imports pandas when a conversion needs it.
    sys.meta_path.insert(0, _WithoutPandas())
    try:
        pa.array([])
    finally:
        del sys.meta_path[0]
