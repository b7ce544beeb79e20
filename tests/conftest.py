import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# Set before the Hub's clients are imported, so that they call no host but the one they are given.
os.environ.update(
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    LITELLM_LOCAL_MODEL_COST_MAP="true",
)
_state = tempfile.TemporaryDirectory(prefix="pairsmith-tests-")
os.environ["PAIRSMITH_CACHE"] = f"{_state.name}/cache"
os.environ["HF_DATASETS_CACHE"] = f"{_state.name}/datasets"

# A background job ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["loopback_hub"]

settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real data. Tests that take this are skipped without it."""
    if not (folder := os.environ.get("PAIRSMITH_DATA")):
        pytest.skip("PAIRSMITH_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def runtime(tmp_path):
    """A runtime with a cold cache."""
    from pairsmith.core.machine import Machine
    from pairsmith.core.runtime import start

    with start(Machine(cache=tmp_path / "cache", quiet=True)) as started:
        yield started


@pytest.fixture
def device():
    """Where the code for accelerators runs: a GPU if there is one, or else the CPU."""
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
