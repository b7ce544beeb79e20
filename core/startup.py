"""Cutting start-up time in the processes that pairsmith owns: its command and its workers."""

import atexit
import gc
import sys


def start_lean() -> None:
    # Importing large libraries, and leaving, set off many collections that free nothing.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if "pandas" not in sys.modules:
        import pyarrow as pa

        # On first use pyarrow imports pandas, only to ask whether a list is a Series. Refused
        # once, it imports pandas when a conversion needs it.
        sys.modules["pandas"] = None  # type: ignore[assignment]
        pa.array([])
        del sys.modules["pandas"]
