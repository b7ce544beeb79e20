"""The overhead of `--engine ray`: a head and two one-core worker nodes, against two local cores."""

import argparse
import tempfile
from pathlib import Path

from tests.cluster import ray_cluster
from tests.toy import contents

from .sections import write_copies
from .timing import PAIRSMITH, time_process
from .triplets import write_inputs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pairs, corpus = write_inputs(folder, parser.parse_args().documents)
        write_copies(articles := folder / "articles.jsonl.gz", 2)
        builds = {"triplets": [pairs, "--corpus", corpus], "sections": [articles]}

        def run(engine, environment):
            for kind, words in builds.items():
                flags = "--engine", engine, "--out", folder / engine / kind
                timing = time_process(
                    PAIRSMITH, "build", kind, *words, *flags, environment=environment
                )
                print(f"{kind}, {engine}: {timing.seconds:.1f} s", flush=True)

        run("local", {})
        with ray_cluster({}) as (environment, _):
            run("ray", environment)
        same = all(contents(folder / "local" / k) == contents(folder / "ray" / k) for k in builds)
        print("the same bytes" if same else "THE DATASETS DIFFER")


if __name__ == "__main__":
    main()
