"""`build sections` on an XML dump, beside mwparserfromhell stripping the same pages.

    python -m benchmarks.wikitext [--copies 10]

The peer only reads the dump and strips its articles. pairsmith also samples and writes the pairs.
"""

import argparse
import bz2
import re
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from .timing import PAIRSMITH, data_folder, time_process


def write_copies(path: Path, copies: int) -> None:
    """The larger dump's pages several times over, with the copy's number in each paragraph."""
    largest = max((data_folder() / "wiki_xml").glob("*.bz2"), key=lambda dump: dump.stat().st_size)
    head, page, rest = bz2.decompress(largest.read_bytes()).partition(b"<page>")
    pages = page + rest.rpartition(b"</mediawiki>")[0]
    with bz2.open(path, "wb") as file:
        file.write(head)
        for copy in range(copies):
            file.write(re.sub(rb"(?m)^(?=[A-Z].{40})|(?<=<title>)", b"(%d) " % copy, pages))
        file.write(b"</mediawiki>\n")


def article_texts(path):
    with bz2.open(path) as file:
        for _, page in ElementTree.iterparse(file):
            if page.tag.endswith("}page"):
                if page.findtext("{*}ns") == "0" and page.find("{*}redirect") is None:
                    yield page.findtext("{*}revision/{*}text")
                page.clear()


def baseline(path: str) -> None:
    import time

    import mwparserfromhell

    size = seconds = 0
    for text in article_texts(path):
        started = time.perf_counter()
        mwparserfromhell.parse(text).strip_code()
        size, seconds = size + len(text.encode()), seconds + time.perf_counter() - started
    print(size, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "dump.xml.bz2")
        write_copies(dump, options.copies)
        ours = time_process(PAIRSMITH, "build", "sections", dump, "--out", Path(folder, "out"))
        script = "import sys, benchmarks.wikitext as b; b.baseline(sys.argv[1])"
        peer = time_process(sys.executable, "-c", script, dump)
    size, stripping = map(float, peer.output.split()[-2:])
    print(
        f"pairsmith, whole process: {ours}; {size / 1e6 / ours.seconds:.1f} MB of wikitext a second"
    )
    print(f"mwparserfromhell, whole process: {peer}; {peer.seconds / ours.seconds:.1f}x")
    print(
        f"mwparserfromhell, stripping alone: {size / 1e6 / stripping:.2f} MB a second; "
        f"{stripping / ours.seconds:.1f}x"
    )


if __name__ == "__main__":
    main()
