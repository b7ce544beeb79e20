"""The document reader: each markup, dumps, sources and limits."""

import bz2
import gzip
import json
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsmith.core.errors import PairsmithError
from pairsmith.core.ledger import Ledger
from pairsmith.core.sources.documents.document import MAX_BYTES, Origin, Reading, Record
from pairsmith.core.sources.documents.parsing import parse
from pairsmith.core.sources.documents.reader import read_documents
from pairsmith.core.sources.documents.sentences import split_sentences

MARKUPS = ["wikitext", "markdown", "html", "equals", "wiki727k", "bare"]
TEA = [
    ("", ["Tea is a drink made from the leaves of one shrub."]),
    ("Growing", ["The shrub likes rain and acid soil.", "Pickers take only the top two leaves."]),
    ("Café culture", ["Many cafés serve it with milk – or lemon."]),
]
TEA_AS = {
    "wikitext": """{{Infobox drink|name=Tea|origin={{nowrap|[[China]]}}
|note=Not prose, though it ends like it.}}
'''Tea''' is a [[drink]] made from the [[leaf|leaves]] of one shrub.<ref name="a/b">A book.</ref>
== Growing == <!-- keep -->
[[File:Tea.jpg|thumb|A [[field]] seen by [http://example.org a visitor]]] The shrub likes
rain and [http://example.org acid] soil.<ref name=b />
{| class="wikitable"
|
{|
| inner
|}
A cell that reads like prose.
|}
Pickers take only the top <b>two</b> leaves.{{citation needed|date=May}}
* A list item, with a full stop.
==[[Café]] culture==
Many caf&eacute;s serve it with milk{{snd}}or lemon.
== References ==
Smith wrote about it at length.
[[Category:Drinks]]
[[fr:Thé]]""",
    "markdown": """---
title: Front matter is not prose.
---
# Tea
**Tea** is a [drink](http://example.org) made from the leaves of one shrub.[^1]

## Growing
The shrub likes rain
and acid soil.

```sh
# not a heading
```

| a | b |
|---|---|
| A cell that reads like prose. | 2 |

Pickers take only the top `two` leaves. ![A caption.](tea.png)

- A list item, with a full stop.

Café culture
------------
Many cafés serve it with milk &ndash; or lemon.

## See also
Coffee is another drink.

[^1]: A footnote.
""",
    "html": """<!DOCTYPE html><html><head><title>Tea.</title><style>p {}</style></head><body>
<nav><h2>Menu</h2><p>Go home now.</p></nav><h1>Tea</h1>
<p><b>Tea</b> is a <a href="/">drink</a> made from the leaves of one shrub.<sup class="reference">[1]</sup>
<h2>Growing<span class="mw-editsection">[edit]</span></h2><div>The shrub likes <i>rain</i>
 and acid soil.<br> <br>Pickers take only the top two leaves.</div>
<table><tr><td><p>A cell that reads like prose.</p></td></tr></table>
<ul><li>A list item, with a full stop.</li></ul><script>let a = "b.";</script>
<h2>Caf&eacute; culture</h2><p>Many cafés serve it with milk – or lemon.</p>
<figure><figcaption>A caption.</figcaption></figure><footer><p>All rights reserved.</p></footer>""",  # noqa: E501
    "equals": """Tea is a drink made from the leaves of one shrub.


== Growing ==
The shrub likes rain and acid soil.
An unmarked list item
The yield is\x20
\x20\x20
    y
    {\\displaystyle y}
   in a good year.
Pickers take only the top two leaves.

    z
    {\\displaystyle z}
==Café culture==
  Many cafés serve it with milk – or lemon.
== Notes and references ==
=== Books ===
Smith wrote about it at length.""",
    "wiki727k": """========,1,preface.
Tea is a drink made from the leaves of one shrub.
========,2,Growing.
The shrub likes rain and acid soil.
***LIST***.
Pickers take only the top two leaves.
========,2,Café culture.
Many cafés serve it with milk – or lemon.
""",
    "bare": """Tea is a drink made from the leaves of one shrub.

Growing\x20
The shrub likes rain and acid soil.

thumb|left|A caption.
 A list item, with a full stop.

Pickers take only the top two leaves.

Café culture

Many cafés serve it with milk – or lemon.

References

Drinks
Companies based in Washington, D.C.""",
}


def sections_of(text, **settings):
    parsed = parse([Record("1", "", text.encode())], Reading(**settings), Ledger())
    return [section for document in parsed.each() for section in document.sections]


def page(title, text, namespace=0, extra=""):
    return (
        f"<page><title>{escape(title)}</title><ns>{namespace}</ns><id>{len(title)}</id>{extra}"
        f"<revision><id>9</id><text xml:space='preserve'>{escape(text)}</text></revision></page>\n"
    )


def dump(*pages, base="https://de.wikipedia.org/wiki/Start"):
    return (
        f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="de"><siteinfo>'
        f'<base>{base}</base><namespaces><namespace key="0" /><namespace key="6">Datei</namespace>'
        '<namespace key="14">Kategorie</namespace></namespaces></siteinfo>\n'
        f"{''.join(pages)}</mediawiki>\n"
    ).encode()


def dropped(runtime):
    return runtime.ledger.stage("Read documents", "documents").dropped


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n"])
def test_every_markup_is_detected_and_gives_the_same_sections(markup, line_end):
    assert sections_of(f"\ufeff{TEA_AS[markup]}\0".replace("\n", line_end)) == TEA


def test_a_batch_of_mixed_markups_keeps_its_order():
    texts = [TEA_AS[markup] for markup in MARKUPS * 2]
    records = [Record(str(at), "", text.encode()) for at, text in enumerate(["", *texts])]
    documents = list(parse(records, Reading(), Ledger()).each())
    assert [(d.id, d.markup, d.sections) for d in documents] == [
        (str(at), markup, TEA) for at, markup in enumerate(MARKUPS * 2, 1)
    ]


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        (1, [("", "0"), ("A", "123"), ("D", "45")]),
        (2, [("", "0"), ("A", "1"), ("B", "23"), ("D", "4"), ("B", "5")]),
        (6, [("", "0"), ("A", "1"), ("B", "2"), ("C", "3"), ("D", "4"), ("B", "5")]),
    ],
)
def test_depth_counts_from_the_top_heading_below_the_title(depth, expected):
    headings = [(1, "Title"), (2, "A"), (3, "B"), (4, "C"), (2, "D"), (4, "B")]
    text = "".join(f"{'#' * level} {name}\n{at}\n" for at, (level, name) in enumerate(headings))
    assert [(name, "".join(texts)) for name, texts in sections_of(text, depth=depth)] == expected


def test_sources_is_a_reference_list_only_at_the_end():
    names = ["Sources", "Uses", "Sources", "External links"]
    text = "".join(f"== {name} ==\nParagraph {at}.\n" for at, name in enumerate(names))
    assert sections_of(text) == [("Sources", ["Paragraph 0."]), ("Uses", ["Paragraph 1."])]


@pytest.mark.parametrize("heading", ["1. Payment\n", "== 1. Payment =="])
def test_lines_wrapped_at_a_fixed_width_are_joined(heading):
    lines = ["You agree to pay each invoice within thirty days of the", "day on which it was sent."]
    text = f"{heading}\n{lines[0]}\n{lines[1]}\n\nLate payments bear interest.\n"
    assert sections_of(text) == [("1. Payment", [" ".join(lines), "Late payments bear interest."])]


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("It is {{convert|5|to|7|km|mi|abbr=on}} long.", ["It is 5 to 7 km long."]),
        ("It is {{not a typo|teh}} end.", ["It is teh end."]),
        ("Called {{lang|fr|[[Thé|le thé]]}} there.", ["Called le thé there."]),
        ("Ann ({{IPA|an}}; born 1950) ({{audio|a}}) sings.", ["Ann (born 1950) sings."]),
        ("Write <nowiki>a | *b*</nowiki> if <math>x > 1</math>.", ["Write a | *b* if x > 1."]),
        ("See [[:Category:Tea]] and [[Tea: A History]].", ["See Category:Tea and Tea: A History."]),
        ("Lost to <math>\\frac{a}{b}</math> here.\n\nKept.", ["Kept."]),
        ("Broken {{cite|a=b here.\n\nKept.", ["Kept."]),
        ("Kept.\n\n<!-- never closed\n\nHidden.", ["Kept."]),
        ("Kept.\n<table><tr><td>A cell.</td></tr></table>", ["Kept."]),
    ],
)
def test_wikitext_keeps_inline_words_and_drops_broken_paragraphs(wikitext, expected):
    assert sections_of(wikitext, markup="wikitext") == [("", expected)]


def test_a_dump_gives_its_articles_and_counts_the_other_pages(tmp_path, runtime):
    pages = [
        page("Tee & Co", "[[Datei:Tee|mini|Ein Bild.]] Tee ist heiß. [[Kategorie:Getränk]]"),
        page("Thee", "#WEITERLEITUNG [[Tee]]", extra='<redirect title="Tee" />'),
        page("Diskussion:Tee", "Kein Artikel.", namespace=1),
        page("Kaputt", "Text.").replace("Text.", "a & b <"),
        page("Offen", "Text.").replace("</revision></page>", ""),
        page("Tief", "{{" * 100_000),
        page("Riesig", "Wort " * (MAX_BYTES // 4)),
        page("Tea", TEA_AS["wikitext"]),
    ]
    (path := tmp_path / "pages.gz").write_bytes(gzip.compress(dump(*pages), 1))
    first, last = read_documents(path, runtime)
    assert first == ("8", "Tee & Co", [("", ["Tee ist heiß."])], "wikitext", Origin(True, "de"))
    assert last.sections == TEA
    assert dropped(runtime) == {
        "redirect": 1,
        "not an article": 1,
        "malformed XML": 2,
        "nested too deeply": 1,
        "over 16 MB": 1,
    }


@pytest.mark.parametrize("pack", [bytes, bz2.compress, gzip.compress])
def test_a_truncated_dump_is_an_error_that_says_where_it_ends(tmp_path, runtime, pack):
    pages = [page(f"Page {at}", " ".join(map(str, range(at, at + 900)))) for at in range(900)]
    content = pack(dump(*pages))
    (path := tmp_path / "dump.xml").write_bytes(content[: (size := len(content) * 9 // 10)])
    where = rf"dump.xml is cut off.* ends at byte {size:,}.* 'Page \d+'"
    with pytest.raises(PairsmithError, match=where):
        list(read_documents(path, runtime))


def test_only_an_address_at_wikipedia_shows_wikipedia(tmp_path, runtime):
    (tmp_path / "a.xml").write_bytes(dump(page("A", "Text."), base="https://de.wikivoyage.org/"))
    urls = ["https://hi.wikipedia.org/wiki/A", "https://wikipedia.org.example.com/", None]
    pq.write_table(pa.table({"url": urls, "text": ["Text."] * 3}), tmp_path / "b.parquet")
    assert [document.origin for document in read_documents(tmp_path / "*.*", runtime)] == [
        Origin(False, "de"),
        Origin(True, "hi"),
        Origin(),
        Origin(),
    ]


def test_the_hubs_wikipedia_is_credited_and_a_dataset_of_its_rows_is_not(hub, runtime):
    from datasets import Dataset

    rows = {"text": [TEA_AS["bare"]]}
    pq.write_table(pa.table(rows), shard := pa.BufferOutputStream())
    hub.put("wikimedia/wikipedia", {"data/train-00000.parquet": shard.getvalue().to_pybytes()})
    for source, shown in (("wikimedia/wikipedia", True), (Dataset.from_dict(rows), False)):
        assert list(read_documents(source, runtime)) == [("1", "", TEA, "bare", Origin(shown))]


def test_a_folder_gives_its_documents_in_any_encoding(tmp_path, runtime):
    (folder := tmp_path / "manual").mkdir()
    (folder / "a.md").write_text(TEA_AS["markdown"], "utf-8-sig")
    (folder / "b.html").write_text(TEA_AS["html"], "cp1252")
    (folder / "c.txt").write_text(TEA_AS["equals"], "utf-16", newline="\r\n")
    (folder / "1234").write_text(TEA_AS["wiki727k"], "utf-8")
    (folder / "logo.png").write_bytes(b"\x89PNG")
    documents = list(read_documents(folder, runtime))
    assert [(d.id, d.sections) for d in documents] == [
        (name, TEA) for name in ("1234", "a.md", "b.html", "c.txt")
    ]
    assert dropped(runtime) == {"file of another kind": 1}


def test_titles_restrict_the_articles_before_the_limit_does(tmp_path, runtime):
    titles = ["Coffee", "Green tea", "Green Tea", "Mate", "Cocoa"]
    rows = [json.dumps({"Title": title, "page": "Some text."}) for title in titles]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(rows))
    (tmp_path / "titles.txt").write_text("Cocoa\n\ngreen_tea\r\nMate\nWine\n")
    reading = Reading(text_column="page", titles=tmp_path / "titles.txt")
    assert [d.title for d in read_documents(path, runtime, reading, 2)] == ["Green tea", "Mate"]
    assert len(list(read_documents(path, runtime, reading))) == 3
    assert runtime.ledger.stage("Match titles", "titles").dropped == {"not in the source": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"title": "A", "words": "B"}', "--text-column"),
        ("a.xml", b"<book><page>One</page></book>", "not a MediaWiki dump"),
        ("a.pdf", b"%PDF-1.7", "no documents"),
    ],
)
def test_a_source_of_another_kind_is_refused(tmp_path, runtime, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PairsmithError, match=f"{name}.*{message}"):
        list(read_documents(tmp_path / name, runtime))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<html>" + "<div>" * 100_000, "nested too deeply"),
        ("# A\n" + "> " * 100_000, "nested too deeply"),
        ("\n" * 300_000, "over 250,000 lines"),
        ("== A ==\n[[b]]" + "<ref>" * 900_000, "over 4,000,000 characters of wikitext"),
        ("== A ==\n[[b]]" + "<ref>" * 100_000, "no prose"),
    ],
    ids=range(5),
)
def test_a_pathological_document_is_skipped_and_counted(text, reason):
    records = [Record("1", "", text.encode()), Record("2", "", TEA_AS["equals"].encode())]
    documents = parse(records, Reading(), ledger := Ledger())
    assert [d.id for d in documents.each()] == ["2"]
    assert ledger.stage("Read documents", "documents").dropped == {reason: 1}


FRAGMENTS = [
    *"{{ }} [[ ]] {| |} | '' == = # * <ref> </ref> <p> <h2> </h2> <!-- --> <nowiki> &lt;".split(),  # noqa: SIM905
    *["\n", "\n", "\n\n", " ", "  ", "\r", "\u2028", "\n    {\\", "========,2,", "{{frac|", "<br>"],
    *["{{convert|", "File:", "Notes", "Some words.", "Some words.", "é", "\n== A ==\n", "&#xD800;"],
]


@pytest.mark.parametrize("markup", [*MARKUPS, None])
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), max_size=4))
def test_any_text_parses_alone_as_in_a_batch_and_is_counted(markup, texts):
    records = [Record(str(at), "", text.encode()) for at, text in enumerate(texts)]
    documents = list(parse(records, Reading(markup=markup), ledger := Ledger()).each())
    alone = [sections_of(text, markup=markup) for text in texts]
    assert [d.sections for d in documents] == [sections for sections in alone if sections]
    paragraphs = [text for document in documents for text in document.paragraphs]
    assert all(text and text == text.strip() and "\n" not in text for text in paragraphs)
    assert ledger.stage("Find prose", "paragraphs").kept == len(paragraphs)
    assert sum(ledger.stage("Read documents", "documents").dropped.values()) == len(texts) - len(
        documents
    )
    if markup == "wikitext":
        assert not any(mark in text for text in paragraphs for mark in ("{{", "]]", "''", "<ref>"))


@given(st.lists(st.sampled_from(["Dr. Lee came.", "क्या?", " ", "\n", "😀", '"No!"', "a", "。"])))
def test_sentences_are_exact_substrings_that_cover_the_text(pieces):
    sentences = split_sentences(text := "".join(pieces))
    assert all(sentence in text for sentence in sentences)
    assert "".join("".join(sentences).split()) == "".join(text.split())


def test_an_abbreviation_does_not_end_a_sentence():
    assert split_sentences("Dr. Lee came.  She sat.") == ["Dr. Lee came.", "She sat."]


def test_real_dumps_leave_no_markup(data, runtime):
    documents = list(read_documents(data / "wiki_xml", runtime))
    assert len(documents) + dropped(runtime)["no prose"] == 106 + 5
    text = "\n".join(paragraph for document in documents for paragraph in document.paragraphs)
    marks = ("{{", "}}", "[[", "]]", "'''", "<ref", "&nbsp;", "thumb|", "Category:", "{|", "==")
    assert len(text) > 2_000_000 and not [mark for mark in marks if mark in text]


def test_real_paragraphs_are_lines_of_their_articles(data, runtime):
    with gzip.open(data / "wiki_vital" / "articles.jsonl.gz") as file:
        for document, row in zip(read_documents(data / "wiki_vital", runtime), file, strict=True):
            lines = set(map(str.strip, json.loads(row)["text"].split("\n")))
            assert lines.issuperset(document.paragraphs)


def test_bare_headings_are_found_in_real_articles(data):
    from benchmarks.headings import known_sets, score

    _, texts = next(known_sets(data))
    assert score(texts[1::10])[2] >= 0.95
