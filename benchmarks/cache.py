"""Look-ups in a work cache of 10 million entries."""

import argparse
import resource
import tempfile

import numpy as np

from pairsmith.core.arrays import spans
from pairsmith.core.cache import Cache, digests

from .timing import timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000_000)
    parser.add_argument("--wanted", type=int, default=1_100_000)
    parser.add_argument("--width", type=int, default=64, help="values in each stored vector")
    options = parser.parse_args()

    def keys(numbers):
        return digests(f"text number {number}" for number in numbers)

    def look_up(numbers):
        shelf = Cache(folder).shelf("benchmark", {})
        return sum(len(positions) for positions, _ in shelf.get_rows(keys(numbers)))

    with tempfile.TemporaryDirectory() as folder:
        filling = Cache(folder).shelf("benchmark", {})
        for span in spans(options.entries, 100_000):
            rows = np.ones((span.stop - span.start, options.width), np.float32)
            filling.put_rows(keys(range(span.start, span.stop)), rows)
        del filling
        for label, numbers in {
            "none stored, as in a cold build": range(-options.wanted, 0),
            "all stored, scattered": range(0, options.entries, options.entries // options.wanted),
        }.items():
            found, seconds = timed(lambda numbers=numbers: look_up(numbers))
            print(
                f"{label}: {found:,} of {len(numbers):,} found in {seconds:.1f} s, opening included"
            )
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB")


if __name__ == "__main__":
    main()
