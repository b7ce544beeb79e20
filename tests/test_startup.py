import subprocess
import sys

import pytest


def test_a_lean_process_that_loaded_triton_leaves_quietly():
    pytest.importorskip("triton")
    script = "from pairsmith.core.startup import start_lean; start_lean(); import triton"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
