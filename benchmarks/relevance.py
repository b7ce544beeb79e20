"""`build relevance` as a whole process, beside a plain scikit-learn and `datasets` script."""

import argparse
import statistics
import sys
import tempfile

from .timing import PAIRSMITH, data_folder, time_process


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collections", nargs="*", default=["scifact"], help="BEIR folders")
    parser.add_argument("--runs", type=int, default=5, help="the median of these is reported")
    arguments = parser.parse_args()
    for name in arguments.collections:
        source, ours, theirs = data_folder() / name, [], []
        for _ in range(arguments.runs):
            with tempfile.TemporaryDirectory() as out:
                command = "build", "relevance", source, "--out", f"{out}/ours"
                ours.append(time_process(PAIRSMITH, *command))
                plain = "-m", "benchmarks.relevance_plain", source, f"{out}/theirs"
                theirs.append(time_process(sys.executable, *plain))
        seconds = [statistics.median(run.seconds for run in runs) for runs in (ours, theirs)]
        for side, median, runs in zip(("pairsmith", "plain"), seconds, (ours, theirs), strict=True):
            peak = max(run.peak_bytes for run in runs)
            print(f"{name}, {side}: {median:.2f} s, {peak / 1e6:,.0f} MB")
        print(f"{name}: {seconds[1] / seconds[0]:.2f}x")


if __name__ == "__main__":
    main()
