"""F1 of finding bare headings, on articles whose headings are known.

    python -m benchmarks.headings [--mistakes]

Each set's marks are removed and the detector's lines are compared with the marked ones. The rules
were written on the even-numbered articles; the odd-numbered ones are reported apart.
"""

import argparse
import gzip
import json
import re
from collections import Counter

from pairsmith.core.sources.documents.lines import START
from pairsmith.core.sources.documents.plain import parse_bare

from .timing import data_folder
from .wikitext import article_texts

MARK = "\ue000"
"""Follows a known heading until it is scored."""
_HEADING = re.compile(r"^(==+)(.+?)\1([ \t]*(?:<!--.*-->)?[ \t]*)$", re.MULTILINE)


def as_on_the_hub(wikitext):
    """Cleaned as `wikimedia/wikipedia` was: each section stripped by mwparserfromhell, without
    files, references and tables, and with category links left as their names."""
    import mwparserfromhell

    sections = []
    code = mwparserfromhell.parse(_HEADING.sub(rf"\1\2{MARK}\1\3", wikitext))
    for section in code.get_sections(flat=True, include_lead=True, include_headings=True):
        nodes = []
        for node in section.nodes:
            kind, text = type(node).__name__, str(node)
            if kind == "Wikilink" and text.lower().startswith("[[category:"):
                node.text = node.title.partition(":")[2]
            elif re.match(r"(?i)\[\[(file|image|media):|<ref|<table|\{\|", text):
                continue
            nodes.append(str(node))
        sections.append(mwparserfromhell.parse("".join(nodes)).strip_code().strip())
    return "\n\n".join(sections)


def known_sets(folder):
    with gzip.open(folder / "wiki_vital" / "articles.jsonl.gz", "rt") as file:
        texts = [json.loads(line)["text"] for line in file]
    vital = [re.sub(r"(?m)^=+ *(.+?) *=+$", rf"\1{MARK}", text) for text in texts]
    yield "wiki_vital, marks removed", vital
    yield "wiki_vital, single blank lines", [re.sub(r"\n{3,}", "\n\n", text) for text in vital]
    yield "wiki_vital, no blank lines", [re.sub(r"\n{2,}", "\n", text) for text in vital]
    pages = (page for dump in sorted(folder.glob("wiki_xml/*.bz2")) for page in article_texts(dump))
    yield "wiki_xml, cleaned as on the Hub", list(map(as_on_the_hub, pages))


def score(texts):
    """Precision, recall, F1, and the headings that were invented and missed."""
    right, invented, missed = 0, Counter(), Counter()
    for text in texts:
        known = Counter(line.replace(MARK, "").strip() for line in text.split("\n") if MARK in line)
        found = Counter(line for kind, line in parse_bare(text.replace(MARK, "")) if kind > START)
        right += (known & found).total()
        invented.update(found - known)
        missed.update(known - found)
    precision, recall = right / (right + invented.total()), right / (right + missed.total())
    return precision, recall, 2 * precision * recall / (precision + recall), invented, missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mistakes", action="store_true", help="show some of the even articles'")
    options = parser.parse_args()
    for name, texts in known_sets(data_folder()):
        for half, chosen in (("even", texts[::2]), ("odd", texts[1::2])):
            precision, recall, f1, invented, missed = score(chosen)
            count = sum(text.count(MARK) for text in chosen)
            print(
                f"{name}, {half}: {count:,} headings, P {precision:.3f} R {recall:.3f} F1 {f1:.3f}"
            )
            if options.mistakes and half == "even":
                for kind, wrong in (("invented", invented), ("missed", missed)):
                    print(f"  {kind}:", list(wrong.elements())[:: 1 + wrong.total() // 20])


if __name__ == "__main__":
    main()
