import pytest
from chat_server import ChatServer
from interruptions import MISHAPS, Trial, demo_build
from toy import Toy

import pairsmith
from benchmarks.static_model import static_model
from pairsmith.builders import SUMMARIES


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    static_model(64).save(folder := str(tmp_path_factory.mktemp("static")), create_model_card=False)
    return folder


@pytest.fixture
def old(tmp_path):
    pairsmith.build(Toy(), tmp_path / "old")
    return tmp_path / "old"


@pytest.mark.parametrize("builder", SUMMARIES)
def test_a_build_survives_mishaps_and_ends_with_the_same_bytes(builder, old, static, tmp_path):
    # Generation's runs are long, and all but its cache is code that the others share.
    mishaps = ["kill", "cut cache"] if builder == "paraphrases" else MISHAPS
    with ChatServer(latency=0.01) as server:
        assert Trial(demo_build(builder, static, server.url), old, tmp_path).survive(mishaps, 1)
