import lxml.html
import pytest
from huggingface_hub import DatasetCard
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from toy import Toy, contents

import pairsmith
from pairsmith.cards import markdown
from pairsmith.cards.metadata import size_category

HOSTILE = "`a` | <script>x</script> {{ 7*7 }} [l](u) *b* _c_ $d$ --- <!-- pairsmith:end --> &amp;"


def rendered(text):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    return lxml.html.fromstring(f"<div>{html}</div>")


@given(st.text("ab1 .)`|<>&*_[]()!#-+=~$\\{}\n:;", min_size=1).filter(str.strip))
@example(HOSTILE)
def test_any_text_renders_as_itself_in_a_paragraph_and_a_cell(text):
    for source, tag in ((markdown.text(text), "p"), (markdown.table(["h"], [[text]]), "td")):
        (element,) = rendered(source).iter(tag)
        assert (element.text, len(element)) == (" ".join(text.split()), 0)


def test_users_text_stays_text_in_the_whole_card(tmp_path):
    title = HOSTILE + "\n---\nlicense: mit\n```\n\x1b[31m"
    pairsmith.build(Toy(train=(HOSTILE,), title=title), tmp_path)
    card = DatasetCard.load(tmp_path / "README.md")
    assert (card.data.pretty_name, card.data.license, card.data.language) == (
        title,
        "unknown",
        ["no"],
    )
    page = rendered(card.text)
    assert HOSTILE in [cell.text for cell in page.iter("td")]
    assert not list(page.iter("script", "a", "em"))
    assert "\x1b" not in card.content
    before = contents(tmp_path)
    pairsmith.card(tmp_path)
    assert contents(tmp_path) == before


def test_the_card_measures_overlap_and_balance(tmp_path):
    pairsmith.build(Toy(train=("One.", "two", "three"), test=("one", "four")), tmp_path)
    card = (tmp_path / "README.md").read_text()
    assert "| pair | text | test | train | 2 | 1 |" in card
    assert "| pair | train | 3 | 0: 2, 1: 1 |" in card


def test_regenerating_restores_a_lost_card_and_plot(tmp_path):
    manifest = pairsmith.build(Toy(plot=True), tmp_path)
    before = contents(tmp_path)
    (tmp_path / "README.md").unlink()
    (tmp_path / manifest.assets[0].path).unlink()
    pairsmith.card(tmp_path)
    assert contents(tmp_path) == before


def test_what_a_person_wrote_survives_card_and_rebuild(tmp_path):
    pairsmith.build(Toy(), tmp_path)
    path = tmp_path / "README.md"
    edited = path.read_text().replace("license: unknown\n", "license: mit\n# why\nviewer: false\n")
    edited = edited.replace("<!-- pairsmith:begin", "Above.\n\n<!-- pairsmith:begin") + "\nBelow.\n"
    path.write_text(edited)
    assert pairsmith.card(tmp_path) == edited
    pairsmith.build(Toy(title="Renamed", train=("x",)), tmp_path)
    card = DatasetCard.load(path)
    assert (card.data.license, card.data["viewer"], card.data.pretty_name) == (
        "mit",
        False,
        "Renamed",
    )
    assert card.text.strip().startswith("Above.")
    assert card.text.strip().endswith("Below.")
    assert "# why\n" in path.read_text()


def test_a_damaged_shard_stops_the_card(tmp_path):
    shard = pairsmith.build(Toy(), tmp_path).files[0].path
    (tmp_path / shard).write_bytes(b"cut")
    with pytest.raises(pairsmith.PairsmithError, match="checksum"):
        pairsmith.card(tmp_path)


@pytest.mark.parametrize(
    ("rows", "name"), [(999, "n<1K"), (1000, "1K<n<10K"), (31_700_000, "10M<n<100M")]
)
def test_size_categories_are_the_hubs(rows, name):
    assert size_category(rows) == name
