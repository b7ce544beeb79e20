"""Cutting start-up time in the processes that pairsmith owns: its command and its workers."""

import atexit
import gc
import sys


class _WithoutPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _skip_last_collection() -> None:
    # Triton, which transformers loads, prints a report of leaks if its objects are not collected.
    if "triton" not in sys.modules:
        gc.freeze()


def start_lean() -> None:
    # Importing large libraries, and leaving, set off many collections that free nothing.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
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
