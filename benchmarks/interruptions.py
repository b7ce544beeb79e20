"""Kill each builder at random moments, and check the folder after every kill and at the end."""

import argparse
import tempfile
from pathlib import Path

import pairsmith
from tests.chat_server import ChatServer
from tests.interruptions import Trial, demo_build
from tests.toy import Toy

from .static_model import static_model

# Generation's runs are the longest, so it takes the fewest kills.
SHARES = {"relevance": 0.2, "sections": 0.2, "triplets": 0.28, "bitext": 0.28, "paraphrases": 0.04}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as scratch, ChatServer(latency=0.01) as server:
        static_model(64).save(encoder := f"{scratch}/static")
        pairsmith.build(Toy(), old := Path(scratch, "old"))
        for builder, share in SHARES.items():
            trial = Trial(demo_build(builder, encoder, server.url), old, Path(scratch, builder))
            stopped = rounds = 0
            while stopped < share * kills:
                stopped += trial.survive(["kill", "kill", "cut cache", "kill", "kill"], rounds)
                rounds += 1
            print(f"{builder}: {stopped} kills; {rounds} reruns, each byte-identical", flush=True)


if __name__ == "__main__":
    main()
