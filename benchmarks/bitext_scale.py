"""Memory, time and recall of mining on millions of synthetic, clustered vectors.

Everything but the encoder runs: reading and deduplicating stand-in sentences, both searches, the
threshold, the filters, the splitter and the rows. It needs 6 KB of disk for each sentence a side.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pairsmith.core.arrays import release, spans
from pairsmith.core.language import language
from pairsmith.core.machine import Machine, home
from pairsmith.core.models.encoder import unit_rows
from pairsmith.core.runtime import start
from pairsmith.core.sources.sentences import Sentences
from pairsmith.core.splits import DEFAULT_SHARES
from pairsmith.generators.bitext.alignment import Alignment
from pairsmith.generators.bitext.corpus import Screen, gather
from pairsmith.generators.bitext.filters import Filters
from pairsmith.generators.bitext.settings import Selection

WIDTH = 768
CLUSTER_SIZE = 200
PLANTED_SHARE = 0.1
ALPHABETS = {"en": "abcdefghijklmnopqrstuvwxyz    ", "hi": "कखगचछजटडतथदधनपफबभमयरलवशसह    "}


def directions(random, count):
    return unit_rows(random.random((count, WIDTH), np.float32) - np.float32(0.5))


def clustered(size, side, runtime):
    """Row i of one side translates row i of the other, for the first tenth of the rows.

    Strangers score about 0.15, sentences of one cluster 0.4, and translations 0.75 to 0.92. The
    noise fills all dimensions evenly, which is harder to compress than a real encoder's vectors.
    """
    shared = np.random.default_rng(0)
    centres = 0.42 * directions(shared, 1) + 0.55 * directions(shared, size // CLUSTER_SIZE + 1)
    vectors = runtime.vectors(size, WIDTH)
    for span in spans(size, 1000):
        own, count = np.random.default_rng([1, side, span.start]), span.stop - span.start
        random = np.random.default_rng([2, span.start]) if span.start < planted(size) else own
        meanings = centres[random.integers(len(centres), size=count)]
        meanings += 0.72 * directions(random, count)
        noise = random.uniform(0.3, 0.58, (count, 1)).astype(np.float32)
        vectors[span] = unit_rows(meanings + noise * directions(own, count))
        release(vectors)
    return vectors


def planted(size):
    return max(1, round(size * PLANTED_SHARE / 1000)) * 1000


def sentences(size, code):
    """Random letters. Their lengths are the same for every pair, so they give nothing away."""
    random, letters = np.random.default_rng(3), np.array(list(ALPHABETS[code]))
    for span in spans(size, 8192):
        drawn = letters[random.integers(len(letters), size=(span.stop - span.start, 100))]
        places = list(map(str, range(span.start, span.stop)))
        yield Sentences(drawn.view("U100")[:, 0].tolist(), places, code)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2_000_000, help="vectors a side")
    parser.add_argument("--probes", type=int)
    parser.add_argument("--memory", default="2GB")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    size, started = given.size, time.perf_counter()

    def done(step):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        elapsed, cpu = time.perf_counter() - started, time.process_time()
        print(
            f"{step}: at {elapsed:.0f} s, {cpu:.0f} s of CPU, peak {peak / 1e6:,.0f} MB", flush=True
        )

    Path(home()).mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=home()) as cache,
        start(
            Machine(cache=cache, memory=given.memory, workers=given.workers, quiet=True)
        ) as runtime,
    ):
        vectors = [clustered(size, side, runtime) for side in (0, 1)]
        done("Made the vectors")
        languages, corpora = {code: language(code) for code in ALPHABETS}, {}
        for code, known in languages.items():
            screen, sources = Screen(known, 3, 1000, False), [(code, sentences(size, code))]
            corpora[code] = gather(code, sources, screen, languages, runtime)
        done("Read the sentences")
        selection = Selection(index="compressed", probes=given.probes)
        filters = Filters(check_numbers=True, excluded=np.empty(0, np.uint64))
        alignment = Alignment(corpora, "en", selection, filters, runtime)
        alignment.mine(lambda texts: vectors.pop(0), runners_up=False)
        done("Mined")
        pairs, splits = alignment.pairs("en", "hi"), alignment.splits(DEFAULT_SHARES, 0)
        kept = sum(len(rows) for _, rows in alignment.rows(pairs, "en", "hi", splits))
        done("Split and made the rows")
    sources, targets = pairs["source_row"].to_numpy(), pairs["target_row"].to_numpy()
    found = np.count_nonzero((sources == targets) & (sources < planted(size)))
    print(
        f"{size:,} synthetic vectors a side: found {found / planted(size):.2%} of "
        f"{planted(size):,} planted pairs, at a precision of {found / kept:.2%}"
    )


if __name__ == "__main__":
    main()
