import json
import shutil
import subprocess
import sys
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import load_dataset
from sklearn.feature_extraction.text import TfidfVectorizer
from toy import contents

from pairsmith import PairsmithError, Relevance, audit, build

SAMPLE = Path(str(files("pairsmith"))) / "sample/relevance"
COLUMNS = "split field_variant query_id doc_id claim title abstract document_text label label_id"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def qrels(folder, split):
    lines = (folder / f"qrels/{split}.tsv").read_text().splitlines()[1:]
    return [tuple(line.split("\t")[:2]) for line in lines]


def judge(folder, split, line):
    with (folder / f"qrels/{split}.tsv").open("a") as file:
        file.write(line.replace(" ", "\t") + "\n")


def rows(out, split="*", config="title_abstract"):
    shards = sorted(out.glob(f"{config}/{split}-*.parquet"))
    return [row for shard in shards for row in pq.read_table(shard).to_pylist()]


def pairs(found, *kinds):
    return [(row["query_id"], row["doc_id"]) for row in found if row["negative_type"] in kinds]


def dropped(manifest):
    return {reason: count for stage in manifest.stages for reason, count in stage.dropped.items()}


@pytest.fixture
def source(tmp_path):
    return Path(shutil.copytree(SAMPLE, tmp_path / "beir"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    build(Relevance(SAMPLE), out := tmp_path_factory.mktemp("relevance") / "out", quiet=True)
    return out


def test_every_config_loads_with_the_same_pairs(built):
    forms = {"title_abstract": "{title}. {text}", "title": "{title}", "abstract": "{text}"}
    corpus = {row["_id"]: row for row in records(SAMPLE / "corpus.jsonl")}
    for config, form in forms.items():
        train = load_dataset(str(built), config)["train"]
        assert train.column_names == [*COLUMNS.split(), "negative_type"]
        assert pairs(train, "none") == qrels(SAMPLE, "train")
        assert list(train["doc_id"]) == [row["doc_id"] for row in rows(built, "train")]
        for row in train:
            assert row["document_text"] == form.format(**corpus[row["doc_id"]])
            label = ("relevant", 1) if row["negative_type"] == "none" else ("not_relevant", 0)
            assert (row["label"], row["label_id"], row["field_variant"]) == (*label, config)


def share_of_top_matches(folder, out):
    """How many hard negatives are scikit-learn's best match among the other documents."""
    corpus, found = records(folder / "corpus.jsonl"), rows(out, "train") + rows(out, "test")
    tfidf = TfidfVectorizer(stop_words="english", min_df=2, max_features=50_000)
    documents = tfidf.fit_transform(f"{row['title']}. {row['text']}" for row in corpus)
    places = {row["_id"]: place for place, row in enumerate(corpus)}
    hard, positives = [r for r in found if r["negative_type"] == "hard"], pairs(found, "none")
    cosines = (tfidf.transform(row["claim"] for row in hard) @ documents.T).toarray()
    best = []
    for row, scores in zip(hard, cosines, strict=True):
        scores[[places[d] for query, d in positives if query == row["query_id"]]] = -1
        best.append(scores[places[row["doc_id"]]] > scores.max() - 1e-6)
    return np.mean(best)


def test_hard_negatives_are_the_top_tfidf_matches(source, out):
    # With one positive each, no query is linked to a document through another query.
    (source / "qrels/train.tsv").write_text("q1\td1\t1\nq5\td9\t1\nq7\td13\t1\nq9\td21\t1\n")
    build(Relevance(source), out, quiet=True)
    assert share_of_top_matches(source, out) == 1


def test_unseen_test_queries_share_no_positive_with_train(built):
    unseen = [{**row, "split": "test"} for row in rows(built, "test_unseen")]
    assert unseen == [row for row in rows(built, "test") if row["query_id"] != "q14"]
    assert "| test | 4 | 0 | 5 | 1 |" in (built / "README.md").read_text()


@pytest.mark.parametrize(("per", "count"), [("query", 10), ("positive", 11)])
def test_counts_are_per_query_or_per_positive(out, per, count):
    build(Relevance(SAMPLE, hard_negatives=1, random_negatives=3, per=per), out, quiet=True)
    negatives = pairs(rows(out, "train"), "hard", "random")
    assert len(negatives) == len(set(negatives)) == 4 * count


def test_no_copy_of_a_positive_is_a_negative_even_when_all_documents_are_asked_for(source, out):
    corpus = records(source / "corpus.jsonl")
    title, text = corpus[0]["title"], corpus[0]["text"]
    copies = {
        "recased": (title.upper(), text.lower().rstrip(".") + " "),
        "reworded": (title + " long", text.replace("twelve", "ten")),
        "same-title": (title, "Penguins huddle."),
        "same-abstract": ("Quartz clocks keep better time than any pendulum", text),
        "blank": ("", " "),
    }
    added = [{"_id": name, "title": t, "text": x} for name, (t, x) in copies.items()]
    save(source / "corpus.jsonl", corpus + added)
    judge(source, "test", "q1 d3 1")
    manifest = build(Relevance(source, random_negatives=99), out, quiet=True)
    negatives = [d for q, d in pairs(rows(out, "train"), "hard", "random") if q == "q1"]
    assert sorted(negatives) == sorted({row["_id"] for row in corpus} - {"d1", "d3"})
    assert dropped(manifest)["the corpus has too few other documents"] > 0


def test_random_negatives_are_uniform(source, out):
    save(source / "queries.jsonl", ({"_id": n, "text": f"Query {n}"} for n in range(2300)))
    (source / "qrels/test.tsv").unlink()
    (source / "qrels/train.tsv").write_text("".join(f"{n} 0 d1 1\n" for n in range(2300)))
    build(Relevance(source, hard_negatives=0), out, quiet=True)
    counts = Counter(document for _, document in pairs(rows(out), "random"))
    assert len(counts) == 23
    assert all(65 < count < 135 for count in counts.values())


def test_a_query_that_matches_nothing_gets_no_negative_called_hard(source, out):
    save(source / "queries.jsonl", [*records(SAMPLE / "queries.jsonl"), {"_id": "z", "text": "Zz"}])
    judge(source, "train", "z d20 1")
    build(Relevance(source), out, quiet=True)
    kinds = [row["negative_type"] for row in rows(out) if row["query_id"] == "z"]
    assert kinds == ["none", "random", "random"]


def test_zero_and_repeated_judgements_are_counted_and_give_no_positive(source, out):
    judge(source, "train", "q1 d24 0\nq1 d1 2")
    manifest = build(Relevance(source), out, quiet=True)
    assert pairs(rows(out, "train"), "none") == qrels(SAMPLE, "train")
    assert dropped(manifest).items() >= {"judged not relevant": 1, "repeated": 1}.items()


def test_a_corpus_without_titles_gets_no_title_config(source, out):
    save(source / "corpus.jsonl", ({**r, "title": ""} for r in records(SAMPLE / "corpus.jsonl")))
    manifest = build(Relevance(source), out, quiet=True)
    assert [config.name for config in manifest.configs] == ["title_abstract", "abstract"]
    assert all(row["document_text"] == row["abstract"] for row in rows(out))
    with pytest.raises(PairsmithError, match="has no titles"):
        build(Relevance(source, configs=("title",)), out, quiet=True)


def test_new_splits_share_no_query_or_positive_and_repeat_no_pair(source, out):
    queries = records(SAMPLE / "queries.jsonl")
    save(source / "queries.jsonl", [*queries, {**queries[0], "_id": "twin"}])
    judge(source, "test", "twin d1 1")
    recipe = Relevance(source, splits={"train": 0.6, "test": 0.4}, random_negatives=9)
    build(recipe, out, quiet=True)
    assert not rows(out, "test_unseen")
    train, test = rows(out, "train"), rows(out, "test")
    assert len(pairs(train + test, "none")) == 16
    assert not {row["claim"] for row in train} & {row["claim"] for row in test}
    assert not {row["doc_id"] for row in train} & {d for _, d in pairs(test, "none")}


def test_new_splits_repeat_no_row_in_a_config_that_shows_one_field(source, out):
    corpus = records(SAMPLE / "corpus.jsonl")
    save(source / "corpus.jsonl", [*corpus, {**corpus[0], "_id": "sequel", "text": "More of it."}])
    judge(source, "train", "q1 sequel 1")
    splits = {"train": 0.6, "test": 0.4}
    manifest = build(Relevance(source, splits=splits), out, quiet=True)
    assert audit(out, quiet=True).clean
    assert dropped(manifest)["repeated in the title config"] == 1
    assert pairs(rows(out), "none") == pairs(rows(out, config="title"), "none")
    build(Relevance(source, splits=splits, configs=("title_abstract",)), out, quiet=True)
    assert {("q1", "d1"), ("q1", "sequel")} <= set(pairs(rows(out), "none"))


def test_the_seed_alone_decides_the_bytes(built, out):
    build(Relevance(SAMPLE), out, quiet=True, workers=1)
    assert contents(out) == contents(built)
    build(Relevance(SAMPLE, seed=1), out, quiet=True)
    assert pairs(rows(out), "hard") == pairs(rows(built), "hard")
    assert pairs(rows(out), "random") != pairs(rows(built), "random")


def test_a_limit_keeps_the_first_queries_of_each_split_with_all_their_positives(source, out):
    judge(source, "test", "q1 d4 1")
    build(Relevance(source, limit=1), out, quiet=True)
    assert set(pairs(rows(out), "none")) == {("q1", "d1"), ("q1", "d4"), ("q11", "d4")}


@pytest.mark.parametrize("retrievers", [("bm25",), ("dense", "tfidf")])
def test_other_retrievers_find_the_other_bread_documents(out, retrievers):
    build(Relevance(SAMPLE, retrievers=retrievers), out, quiet=True)
    assert dict(pairs(rows(out), "hard"))["q11"] in ("d1", "d2", "d3")


def as_zip(source):
    return shutil.make_archive(source, "zip", source.parent, source.name)


def as_trec(source):
    for split in ("train", "test"):
        lines = (f"{query}  Q0 {document} 1\r\n" for query, document in qrels(source, split))
        (source / f"qrels.{split}.txt").write_text("".join(lines))
    shutil.rmtree(source / "qrels")
    return source


def as_hub_clone(source):
    for part in ("corpus", "queries"):
        table = pa.Table.from_pylist(records(source / f"{part}.jsonl"))
        (source / f"{part}.jsonl").unlink()
        (source / part).mkdir()
        pq.write_table(table, source / part / f"{part}-00000-of-00001.parquet")
    (source / "qrels").rename(f"{source}-qrels")
    return source


@pytest.mark.parametrize("layout", [as_zip, as_trec, as_hub_clone])
def test_each_layout_gives_the_same_rows(built, source, out, layout):
    build(Relevance(layout(source)), out, quiet=True)
    assert rows(out) == rows(built)


def test_the_hubs_two_repos_give_the_same_rows(built, source, out, hub):
    card = "".join(
        f"- {{config_name: {part}, data_files: [{{split: {part}, path: {part}/*}}]}}\n"
        for part in ("corpus", "queries")
    )
    hub.put(
        "us/beir", contents(as_hub_clone(source)) | {"README.md": f"---\nconfigs:\n{card}---\n"}
    )
    hub.put("us/beir-qrels", contents(f"{source}-qrels"))
    manifest = build(Relevance("us/beir"), out, quiet=True)
    assert rows(out) == rows(built)
    assert {record.name for record in manifest.sources} == {"us/beir", "us/beir-qrels"}


def test_ids_match_as_numbers_or_as_strings(source, out):
    corpus = records(source / "corpus.jsonl")
    save(source / "corpus.jsonl", ({**row, "_id": f"{n:03}"} for n, row in enumerate(corpus)))
    save(source / "queries.jsonl", [{"_id": 1, "text": "Bread."}])
    shutil.rmtree(source / "qrels")
    (source / "qrels.csv").write_text("Query ID;Doc ID;Score\n1.0;7;1\n")
    build(Relevance(source), out, quiet=True)
    assert pairs(rows(out), "none") == [("1", "007")]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: (s / "queries.jsonl").unlink(), "beir has no queries.jsonl"),
        (lambda s: shutil.rmtree(s), "does not exist"),
        (lambda s: save(s / "corpus.jsonl", []), "corpus.jsonl holds no rows"),
        (lambda s: save(s / "corpus.jsonl", [{"_id": "d1", "txt": "a"}]), "no column 'text'"),
        (lambda s: save(s / "queries.jsonl", [{"text": "a"}]), "no column '_id'"),
        (lambda s: judge(s, "test", "q1 d99 1"), "test.tsv, line 7 names document 'd99'"),
        (lambda s: judge(s, "test", "q99 d1 1"), "test.tsv, line 7 names query 'q99'"),
        (
            lambda s: save(s / "corpus.jsonl", [{"_id": 1, "text": t} for t in "ab"]),
            "two different texts with the id '1'",
        ),
    ],
)
def test_a_faulty_source_is_named_and_nothing_is_overwritten(built, source, damage, message):
    before = contents(built)
    damage(source)
    with pytest.raises(PairsmithError, match=message):
        build(Relevance(source), built, quiet=True)
    assert contents(built) == before


def test_the_default_build_imports_no_heavy_library(out):
    script = (
        "import sys, pairsmith; pairsmith.build(pairsmith.Relevance(sys.argv[1]), sys.argv[2]);"
        "print({'torch', 'sklearn', 'datasets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, SAMPLE, out]).strip() == b"set()"


def test_scifact_gives_the_published_sizes(data, out):
    manifest = build(Relevance(data / "scifact"), out, quiet=True)
    for config in manifest.configs:
        sizes = {split.name: (split.rows, split.labels["relevant"]) for split in config.splits}
        assert (sizes["train"], sizes["test"]) == ((2537, 919), (939, 339))
    assert manifest.about.figures[0].rows[0][-2:] == (283, 181)
    assert share_of_top_matches(data / "scifact", out) > 0.98


def test_cranfield_loses_only_its_zero_judgements_and_blank_document(data, out):
    manifest = build(Relevance(data / "cranfield"), out, quiet=True)
    assert len(pairs(rows(out, "test"), "none")) == 1837 - 225 - 1
    assert dropped(manifest).items() >= {"judged not relevant": 225, "blank document": 1}.items()
