"""`build sections` beside a Python generator, `Dataset.from_generator` and `to_parquet`.

python -m benchmarks.sections [--copies 10] [--plain] [--alone]
"""

import argparse
import gzip
import json
import random
import re
import sys
import tempfile
from pathlib import Path

from .timing import PAIRSMITH, data_folder, time_process

FULL_SIZE = 31_700_000


def write_copies(path: Path, copies: int) -> None:
    """wiki_vital several times over, with the copy's number in every title and paragraph."""
    from isal import igzip

    with gzip.open(data_folder() / "wiki_vital" / "articles.jsonl.gz", "rt") as file:
        articles = [json.loads(line) for line in file]
    lines = "".join(
        json.dumps(
            {
                "title": f"{article['title']} (\ue000)",
                "text": re.sub(r"(?m)^(?![= ])(?=.{40})", "(\ue000) ", article["text"]),
            },
            ensure_ascii=False,
        )
        + "\n"
        for article in articles
    ).encode()
    with igzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb") as file:
        for copy in range(copies):
            file.write(lines.replace("\ue000".encode(), b"%d" % copy))


def baseline_pairs(path: str):
    """Three pairs of each label for every section of two paragraphs or more, with no checks."""
    draw = random.Random(0)
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        for row in file:
            sections = [[]]
            for line in json.loads(row)["text"].split("\n"):
                if line.startswith("=="):
                    sections.append([])
                elif len(line) >= 50:
                    sections[-1].append(line)
            sections = [section for section in sections if section]
            for at, section in enumerate(sections):
                for _ in range(3 if len(section) > 1 and len(sections) > 1 else 0):
                    first, second = draw.sample(section, 2)
                    yield {"sentence1": first, "sentence2": second, "label": 1}
                    other = sections[(at + draw.randrange(1, len(sections))) % len(sections)]
                    first, second = draw.choice(section), draw.choice(other)
                    yield {"sentence1": first, "sentence2": second, "label": 0}


def baseline(source: str, out: str) -> None:
    from datasets import Dataset

    Dataset.from_generator(baseline_pairs, gen_kwargs={"path": source}).to_parquet(
        f"{out}/0.parquet"
    )


def report(name: str, timing, out: Path) -> tuple[int, int]:
    import pyarrow.parquet as pq

    shards = list(out.rglob("*.parquet"))
    rows = sum(pq.read_metadata(shard).num_rows for shard in shards)
    size = sum(shard.stat().st_size for shard in shards)
    print(
        f"{name}: {timing}; {rows:,} rows, {rows / timing.seconds:,.0f} a second; "
        f"{size / 1e6:,.0f} MB on disk"
    )
    return rows, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--plain", action="store_true", help="leave the input uncompressed")
    parser.add_argument("--alone", action="store_true", help="skip the baseline")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "articles.jsonl" if options.plain else "articles.jsonl.gz")
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        write_copies(source, options.copies)
        timing = time_process(PAIRSMITH, "build", "sections", source, "--out", ours)
        rows, size = report("pairsmith", timing, ours)
        scale = FULL_SIZE / rows
        print(
            f"{FULL_SIZE:,} pairs at this rate: {timing.seconds * scale / 60:.1f} min, "
            f"{size * scale / 1e9:.1f} GB"
        )
        if options.alone:
            return
        theirs.mkdir()
        script = "import sys, benchmarks.sections as b; b.baseline(*sys.argv[1:])"
        peer = time_process(sys.executable, "-c", script, source, theirs)
        peer_rows, peer_size = report("baseline", peer, theirs)
        print(
            f"rows a second: {rows / timing.seconds / (peer_rows / peer.seconds):.2f}x; "
            f"articles a second: {peer.seconds / timing.seconds:.2f}x; "
            f"bytes: {size / peer_size:.2f}x; "
            f"bytes a row: {size / rows / (peer_size / peer_rows):.2f}x"
        )


if __name__ == "__main__":
    main()
