"""How much of a server's capacity `build paraphrases` uses: 200 ms a call, 64 calls at once."""

import argparse
import subprocess
import tempfile
import time

from tests.chat_server import ChatServer, chance, hedged

from .timing import PAIRSMITH, data_folder


def sometimes_copies(request):
    """One reply in ten is rejected, so that retries are part of the load."""
    return request.text if chance(request) < 0.1 else hedged(request)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--articles", type=int, default=1000)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--slots", type=int, default=64)
    given = parser.parse_args()
    with (
        ChatServer(sometimes_copies, given.latency, given.slots) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        command = [PAIRSMITH, "build", "paraphrases", data_folder() / "wiki_hub", "--lm", "mock"]
        command += [
            "--api-base",
            server.url,
            "--concurrency",
            given.slots,
            "--limit",
            given.articles,
        ]
        command += ["--cache", scratch, "--out", f"{scratch}/out"]
        # Scoring starts once all is written, and would take this CPU an hour: the build ends there.
        with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as build:
            lines = []
            for line in build.stderr:
                if line.startswith("Scoring"):
                    build.terminate()
                    break
                lines.append(line)
            else:
                raise SystemExit("".join(lines[-10:]))
    requests = server.requests
    seconds = max(each.ended or time.monotonic() for each in requests) - requests[0].started
    capacity = given.slots / given.latency
    rate = len(requests) / seconds
    print(f"{len(requests):,} calls in {seconds:.1f} s: {rate:.0f} a second of {capacity:.0f}")
    print(f"share of capacity: {rate / capacity:.1%}")


if __name__ == "__main__":
    main()
