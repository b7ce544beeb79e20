"""`build sections`, checked against the structure that each test's documents were given."""

import itertools
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import contents

import pairsmith
from pairsmith.builders.sections import Sections
from pairsmith.core.errors import PairsmithError
from pairsmith.core.ledger import Ledger
from pairsmith.core.text import text_keys
from pairsmith.generators.sections.sampling import Sampler

SAMPLE = Path(__file__).parents[1] / "app" / "sample" / "sections"
ALL = ("pair", "triplet", "segmentation", "raw")
HEADINGS = ("History", "Uses", "History", "Design")


def paragraph(document, section, number):
    """Its length depends on its section, as in real articles. Its first word says where it is."""
    draw = random.Random(f"{document}/{section}/{number}")
    words = [f"{draw.randrange(1 << 12):x}" for _ in range(10 + draw.randrange(30) + 8 * section)]
    return f"{document}/{section}/{number} {' '.join(words)} and so on, to the end."


def place(text):
    return tuple(map(int, text.split()[0].split("/")))


def article(document, sizes=(4, 2, 1, 6), extra=""):
    parts = [
        "\n\n".join([f"== {heading} ==", *(paragraph(document, at, n) for n in range(size)), extra])
        for at, (heading, size) in enumerate(zip(HEADINGS, sizes, strict=True))
    ]
    return {"id": document, "title": f"Article {document}", "text": "\n".join(parts)}


@pytest.fixture
def built(tmp_path):
    """Builds from these rows, and returns the manifest and each config's rows with their split."""

    def build(articles, out="out", workers=1, **settings):
        source = tmp_path / "articles.jsonl"
        source.write_text("".join(json.dumps(row) + "\n" for row in articles))
        recipe = Sections(source, **{"configs": ALL, **settings})
        manifest = pairsmith.build(recipe, tmp_path / out, quiet=True, workers=workers)
        return manifest, {
            config.name: [
                {**row, "split": split.name}
                for split in config.splits
                for shard in split.shards
                for row in pq.read_table(tmp_path / out / shard.path).to_pylist()
            ]
            for config in manifest.configs
        }

    return build


@given(
    st.lists(st.lists(st.integers(1, 7), min_size=1, max_size=4), min_size=1, max_size=4),
    st.integers(1, 12),
    st.integers(0, 99),
)
def test_each_section_gives_as_many_distinct_pairs_of_each_label_as_it_can(shapes, count, seed):
    places = [
        (document, section, number)
        for document, sizes in enumerate(shapes)
        for section, size in enumerate(sizes)
        for number in range(size)
    ]
    texts = [paragraph(*each) for each in places]
    document, section, _ = zip(*places, strict=True)
    columns = {"document": document, "section": section, "length": list(map(len, texts))}
    units = pa.table({**columns, "key": text_keys(texts)})
    rows = list(
        zip(*Sampler(count, False, False, seed).sample(units, Ledger()).pairs(), strict=True)
    )
    assert len({frozenset(row[:2]) for row in rows if row[0] != row[1]}) == len(rows)
    for first, second, label in rows:
        assert document[first] == document[second]
        assert label == (section[first] == section[second])
    assert 2 * sum(label for *_, label in rows) == len(rows)
    found = Counter(places[first][:2] for first, _, label in rows if label)
    for at, sizes in enumerate(shapes):
        for number, size in enumerate(sizes):
            possible = min(count, len(list(itertools.combinations(range(size), 2))))
            if count <= 3:
                assert found[at, number] == (possible if len(sizes) > 1 else 0)
            assert found[at, number] <= possible


def test_configs_agree_with_the_documents(built):
    _, rows = built(map(article, range(50)))
    assert len(rows["pair"]) == 50 * 2 * (3 + 1 + 0 + 3)
    names = ["History", "Uses", "History (2)", "Design"]
    for row, pair in zip(rows["raw"], rows["pair"], strict=True):
        first, second = place(row["sentence1"]), place(row["sentence2"])
        assert pair.items() <= row.items()
        assert int(row["document_id"]) == first[0] == second[0]
        assert (row["section1"], row["section2"]) == (names[first[1]], names[second[1]])
        assert row["label"] == (first[1] == second[1])
    assert len(rows["triplet"]) == 50 * 7
    for row in rows["triplet"]:
        assert place(row["anchor"])[:2] == place(row["positive"])[:2] != place(row["negative"])[:2]
    splits = Counter(row["split"] for row in rows["segmentation"])
    assert splits == {"train": 40, "validation": 5, "test": 5}
    for row in rows["segmentation"]:
        assert row["boundaries"] == [int(place(text)[2] == 0) for text in row["paragraphs"]]
        assert (len(row["paragraphs"]), tuple(row["headings"])) == (13, HEADINGS)


def test_neither_order_nor_length_gives_the_label_away(built):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    _, rows = built([article(at, (8, 8, 8, 8)) for at in range(200)], splits={"a": 0.5, "b": 0.5})
    labels = np.array([row["label"] for row in rows["pair"]])
    pairs = [(row["sentence1"], row["sentence2"]) for row in rows["pair"]]
    features = np.array([(len(a), len(b), abs(len(a) - len(b))) for a, b in pairs])
    model = HistGradientBoostingClassifier(max_iter=20).fit(features[:2400], labels[:2400])
    assert roc_auc_score(labels[2400:], model.predict_proba(features[2400:])[:, 1]) < 0.55
    in_order = np.array([place(a) < place(b) for a, b in pairs])
    assert [in_order[labels == label].mean() for label in (0, 1)] == pytest.approx(
        [0.5] * 2, abs=0.04
    )


def test_no_paragraph_is_in_two_splits_despite_boilerplate_and_copies(built):
    notice = "This notice stands in every section of every one of the articles."
    articles = [article(at, extra=notice.upper() if at % 2 else notice) for at in range(40)]
    articles += [{**row, "title": f"Copy {row['id']}"} for row in articles[:20]]
    manifest, rows = built(articles)
    homes = {
        (row[column].lower(), row["split"])
        for row in rows["pair"]
        for column in ("sentence1", "sentence2")
    }
    assert len(homes) == len(dict(homes)) > 300
    (repeats,) = [stage for stage in manifest.stages if stage.name == "Drop repeats"]
    assert repeats.dropped == {"seen before": 60 * 4 - 1 + 20 * 13}


def test_near_duplicates_leave_the_held_out_splits_unless_declined(built):
    clause = (
        "{} accepts no liability for loss of any kind that follows from the use of this service."
    )
    articles = [article(at) for at in range(20)]
    for row, owner in zip(articles, "ABCDEFGHIJKLMNOPQRST", strict=True):
        row["text"] += clause.format(owner)
    for drop, expected in (
        (None, {"train": 16}),
        (True, {"train": 16}),
        (False, {"train": 16, "validation": 2, "test": 2}),
    ):
        manifest, rows = built(articles, drop_near_duplicates=drop)
        holders = (row for row in rows["segmentation"] if "liability" in row["paragraphs"][-1])
        assert Counter(row["split"] for row in holders) == expected
        assert ("may be in different splits" in " ".join(manifest.about.limits)) == (drop is False)


def test_dropping_near_duplicates_refuses_an_input_past_its_memory(tmp_path):
    (source := tmp_path / "long.txt").write_text("== A ==\n" + f"{'word ' * 200}.\n" * 6000)
    with pytest.raises(PairsmithError, match="--memory 16MB"):
        recipe = Sections(source, drop_near_duplicates=True)
        pairsmith.build(recipe, tmp_path / "out", memory="16MB", quiet=True)


def test_two_revisions_of_an_article_share_a_split(built):
    articles = list(map(article, range(30)))
    revised = [{**row, "text": row["text"].replace("the end", "the close")} for row in articles]
    _, rows = built(articles + revised)
    assert len(rows["segmentation"]) == 60
    assert len({(row["title"], row["split"]) for row in rows["segmentation"]}) == 30


@pytest.mark.parametrize(
    "settings",
    [{"negatives": "other-documents"}, {"positives": "same-heading"}, {"unit": "section"}],
    ids=str,
)
def test_partners_from_other_documents_stay_in_their_split(built, settings):
    _, rows = built(map(article, range(40)), **settings)
    homes = {row["document_id"]: row["split"] for row in rows["segmentation"]}
    pairs = {frozenset((row["sentence1"], row["sentence2"])) for row in rows["raw"]}
    assert len(pairs) == len(rows["raw"]) == 2 * sum(row["label"] for row in rows["raw"]) >= 560
    for row in rows["raw"]:
        first, second = place(row["sentence1"]), place(row["sentence2"])
        assert homes[str(first[0])] == homes[row["document_id2"]] == row["split"]
        if "negatives" in settings:
            assert first[:2] == second[:2] if row["label"] else first[0] != second[0]
        else:
            assert first[0] != second[0]
            assert row["label"] == (HEADINGS[first[1]] == HEADINGS[second[1]])
        if "unit" in settings:
            assert len(row["sentence1"].split("\n\n")) == (4, 2, 1, 6)[first[1]]


def test_length_bounds_filter_and_are_counted(built):
    manifest, rows = built(map(article, range(20)), min_length=120, max_length=220)
    kept = [len(text) for row in rows["segmentation"] for text in row["paragraphs"]]
    assert min(kept) >= 120 and max(kept) <= 220
    lines = [line for at in range(20) for line in article(at)["text"].split("\n") if "/" in line]
    (stage,) = [stage for stage in manifest.stages if stage.name == "Filter by length"]
    assert stage.dropped == {
        "under 120 characters": sum(len(line) < 120 for line in lines),
        "over 220 characters": sum(len(line) > 220 for line in lines),
    }


def test_rows_follow_from_the_seed_and_not_from_the_order_of_input(built):
    articles = list(map(article, range(30)))
    forward, backward, reseeded = (
        sorted(map(str, built(rows, seed=seed)[1]["pair"]))
        for rows, seed in ((articles, 1), (articles[::-1], 1), (articles, 2))
    )
    assert forward == backward != reseeded


@pytest.mark.parametrize("markup", ["equals", "wikitext"])
def test_one_worker_and_two_write_the_same_bytes(built, tmp_path, monkeypatch, markup):
    monkeypatch.setattr("pairsmith.core.sources.documents.reader._TASK_RECORDS", 20)
    monkeypatch.setattr("pairsmith.builders.sections._WINDOW_BYTES", 100_000)
    monkeypatch.setattr("pairsmith.generators.sections.windows._SMALL_BYTES", 100_000)
    articles = [article(at % 150) for at in range(200)]
    for workers in (1, 2):
        _, rows = built(articles, str(workers), workers, markup=markup)
    assert len(rows["pair"]) == 150 * 14
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_the_card_credits_wikipedia_only_for_its_texts(built, tmp_path):
    articles = list(map(article, range(5)))
    assert built(articles)[0].license == "unknown"
    assert built(articles, wikipedia=True)[0].license == "cc-by-sa-4.0"
    linked = [{**row, "url": "https://fr.wikipedia.org/wiki/A"} for row in articles]
    assert built(linked[:2] + articles[2:])[0].license == "unknown"
    manifest, _ = built(linked)
    assert (manifest.license, manifest.about.languages) == ("cc-by-sa-4.0", ("fr",))
    card = (tmp_path / "out" / "README.md").read_text()
    assert "CC BY-SA" in card and "not from people" in card and "length alone" in card


def test_the_sample_loads_with_plain_strings_in_every_split(tmp_path):
    from datasets import Value, load_dataset

    pairsmith.build(SAMPLE.with_suffix(".toml"), tmp_path / "out", quiet=True)
    pairs = load_dataset(str(tmp_path / "out"))
    assert {name: len(rows) for name, rows in pairs.items()} == {
        "train": 56,
        "validation": 14,
        "test": 14,
    }
    text = Value("string")
    assert pairs["test"].features == {"sentence1": text, "sentence2": text, "label": Value("int64")}
    streamed = load_dataset(str(tmp_path / "out"), split="test", streaming=True)
    assert list(streamed) == pairs["test"].to_list()
    assert len(load_dataset(str(tmp_path / "out"), "segmentation", split="train")) == 4


@pytest.mark.parametrize("texts", [[""], ["One paragraph is all that this short document holds."]])
@pytest.mark.parametrize("unit", ["paragraph", "section"])
def test_documents_without_sections_are_an_error_that_gives_the_counts(built, texts, unit):
    with pytest.raises(PairsmithError, match=r"(?s)No rows.*1 documents in"):
        built([{"text": text} for text in texts], unit=unit)


def test_contradicting_settings_are_refused_before_reading():
    with pytest.raises(PairsmithError, match="same-heading"):
        Sections("missing", unit="section", positives="same-section")
    with pytest.raises(PairsmithError, match="--max-length is 10"):
        Sections("missing", max_length=10)


@pytest.mark.parametrize("name", ["wiki_hub", "wiki50"])
def test_real_articles_give_balanced_splits_that_share_no_text(data, tmp_path, name):
    manifest = pairsmith.build(Sections(data / name), tmp_path / "out", quiet=True, workers=1)
    texts = []
    for split in manifest.configs[0].splits:
        rows = pq.read_table(tmp_path / "out" / split.shards[0].path).to_pydict()
        assert 2 * sum(rows["label"]) == split.rows > 100
        texts.append({*rows["sentence1"], *rows["sentence2"]})
    assert len(set.union(*texts)) == sum(map(len, texts))
    assert manifest.about.figures[0].rows[0][0] < 0.55
