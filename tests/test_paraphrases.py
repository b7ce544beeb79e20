import difflib
import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from chat_server import ChatServer, Raw, chance, completion, hedged
from datasets import load_dataset
from toy import contents

import pairsmith
from pairsmith import PairsmithError, Paraphrases
from pairsmith.cli import main
from pairsmith.core.models import embedded, scorer, served
from pairsmith.generators.synthetic.queries import write_queries
from pairsmith.generators.synthetic.settings import Generation

SAMPLE = Path(__file__).parents[1] / "app/sample/paraphrases/articles.jsonl"
SCORER = "cross-encoder/stsb-distilroberta-base"
NLI = "facebook/bart-large-mnli"
SMALL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
KINDS = ["synonym", "paraphrase", "conceptual_overlap", "contextual_meaning"]
QUICK = {"scorer": SCORER, "entailment": False, "shortlist": False, "references": 1, "limit": 4}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Shared, so that each pair is scored once. Replies are kept by server, so each starts cold."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def server():
    with ChatServer() as started:
        yield started


@pytest.fixture
def build(server, cache, tmp_path):
    def run(out="out", source=SAMPLE, **settings):
        recipe = Paraphrases(source, **QUICK | {"lm": "mock", "api_base": server.url} | settings)
        return pairsmith.build(recipe, tmp_path / out, cache=cache, quiet=True)

    return run


def rows(folder, config="raw"):
    return [row for split in load_dataset(str(folder), config).values() for row in split]


def dropped(manifest, stage):
    return next(each.dropped for each in manifest.stages if each.name == stage)


def command(server, cache, out, *more):
    flags = f"--lm mock --scorer {SCORER} --no-entailment --no-shortlist --references 1 --limit 4"
    places = ["--api-base", server.url, "--cache", str(cache), "--out", str(out)]
    return ["build", "paraphrases", str(SAMPLE), *flags.split(), *places, "--quiet", *more]


def refuse(*_):
    raise AssertionError("a model was loaded")


def test_configs_are_projections_of_rows_scored_by_the_cross_encoder(build, tmp_path):
    from sentence_transformers import CrossEncoder

    build(splits={"train": 0.5, "test": 0.5})
    out = tmp_path / "out"
    raw = {row["reference"]: row for row in rows(out)}
    scored = ["negative", *KINDS]
    assert len(raw) == 4
    first = next(iter(raw.values()))
    scores = [f"{name}_score" for name in scored]
    assert list(first) == [
        "reference",
        *scored,
        *scores,
        "model_id",
        "cross_encoder",
        "document_id",
    ]
    expected = CrossEncoder(SCORER).predict([(first["reference"], first[name]) for name in scored])
    assert [first[name] for name in scores] == pytest.approx(expected, abs=0.02)
    every = {(ref, row[name], row[f"{name}_score"]) for ref, row in raw.items() for name in scored}
    assert {tuple(row.values()) for row in rows(out, "pair-score-all")} == every
    for hard in ("", "-hard"):
        pairs, triplets = rows(out, f"pair-score{hard}"), rows(out, f"triplet{hard}")
        assert len(pairs) == len(raw)
        for pair, triplet in zip(pairs, triplets, strict=True):
            row = raw[pair["sentence1"]]
            assert tuple(pair.values()) in every
            assert pair["sentence2"] in [row[name] for name in KINDS]
            assert list(triplet.values()) == [row["reference"], pair["sentence2"], row["negative"]]
    splits = load_dataset(str(out), "raw")
    assert not set(splits["train"]["document_id"]) & set(splits["test"]["document_id"])


def test_the_contextual_variant_is_given_the_passage(build, server):
    build(limit=1, splits={"train": 1})
    (contextual,) = [each for each in server.requests if each.system.startswith("Retell")]
    context = contextual.body["messages"][-1]["content"].partition("\n")[0]
    assert contextual.text in context
    assert context.count(".") > contextual.text.count(".")


def test_a_failed_variant_is_retried_alone_and_never_from_the_cache(build, server, tmp_path):
    bad = iter(
        [
            lambda r: r.text,
            lambda r: f"Sure! {hedged(r)}",
            lambda r: completion(hedged(r), "length"),
        ]
    )
    server.reply = lambda r: (
        next(bad, hedged)(r) if r.system.startswith("Paraphrase") else hedged(r)
    )
    manifest = build(limit=1)
    assert sorted(Counter(each.system.split()[0] for each in server.requests).values()) == [
        1,
        1,
        1,
        4,
    ]
    assert len({each.body["seed"] for each in server.requests}) == 7
    assert dropped(manifest, "Check replies") == {
        "near-copy of the source": 1,
        "chat preamble or markup": 1,
        "empty or cut off": 1,
    }


def test_rejected_rows_are_kept_with_their_replies_and_not_published(build, server, tmp_path):
    build()
    victim = server.requests[0].text
    server.reply = lambda request: request.text if request.text == victim else hedged(request)
    manifest = build(lm="copier", attempts=2)
    (reject,) = map(
        json.loads, (tmp_path / "out/.pairsmith/rejected.jsonl").read_text().splitlines()
    )
    assert dropped(manifest, "Write variants") == {reject["reason"]: 1}
    assert [each["reply"] for each in reject["attempts"]] == [victim] * 8
    assert victim not in [row["reference"] for row in rows(tmp_path / "out")]
    assert not any("rejected" in file.path for file in manifest.files)


def test_another_threshold_runs_no_model(build, server, tmp_path, monkeypatch):
    build()
    asked, raw = len(server.requests), rows(tmp_path / "out")
    lowest = sorted(min(row[f"{name}_score"] for name in KINDS) for row in raw)
    gaps = sorted(min(row[f"{n}_score"] for n in KINDS) - row["negative_score"] for row in raw)
    monkeypatch.setattr(scorer, "_load", refuse)
    floored = build(min_score=(lowest[0] + lowest[1]) / 2)
    assert dropped(floored, "Filter rows") == {"a variant scores below the floor": 1}
    narrowed = build(margin=(gaps[1] + gaps[2]) / 2)
    assert dropped(narrowed, "Filter rows") == {"the negative is within the margin of a variant": 2}
    assert len(server.requests) == asked


def test_a_negative_that_restates_the_reference_drops_the_row(build, tmp_path):
    said = "The old mill was rebuilt by the family that owned the farm."
    source = tmp_path / "twice.txt"
    source.write_text(f"{said} {said.replace('old', 'aged')}")
    with pytest.raises(
        PairsmithError, match=r"the negative (outscores|is within the margin of) a variant"
    ):
        build(source=source, limit=None)


def test_no_text_is_in_two_splits(build, tmp_path):
    topics = [
        "sells fresh bread to the workers",
        "repairs boats for the fishermen",
        "teaches music to young children",
        "grows apples for the market",
    ]
    source = tmp_path / "stubs.jsonl"
    texts = [f"A family in the village {topic} every day. More is not known." for topic in topics]
    source.write_text("\n".join(json.dumps({"text": text}) for text in texts))
    manifest = build(source=source, splits={"train": 0.5, "test": 0.5})
    assert dropped(manifest, "Filter rows") == {"one of its texts is in another split": 2}


def test_own_kinds_and_generated_negatives_become_columns(build, server, tmp_path):
    said = "The home team won the final match after a long afternoon."
    source = tmp_path / "match.txt"
    source.write_text(f"{said} It rained.".replace("It rained", "Tickets cost little"))
    replies = {
        "Be formal, please.": "After a lengthy afternoon, the home side won the final match."
    }
    server.reply = lambda request: replies.get(request.system, said.replace("won", "lost"))
    own = {"kinds": {"formal": "Be formal, please."}, "variants": ["formal"]}
    build(source=source, generate_negatives=True, entailment=True, nli=NLI, **own)
    (row,) = rows(tmp_path / "out", "triplet-generated")
    assert list(row.values()) == [said, replies["Be formal, please."], said.replace("won", "lost")]
    assert rows(tmp_path / "out")[0]["formal_score"] > 0.8


def test_a_faulty_server_gives_the_same_dataset_as_a_sound_one(
    build, server, tmp_path, monkeypatch
):
    monkeypatch.setattr(served, "_FIRST_WAIT", 0.002)
    build("sound")
    faults, seen = [Raw(429), Raw(500), Raw(None), Raw(200, b"{")], set()

    def faulty(request):
        again = request.identity in seen
        seen.add(request.identity)
        return hedged(request) if again else faults[int(chance(request) * len(faults))]

    with ChatServer(faulty) as other:
        build("faulty", api_base=other.url)
    assert contents(tmp_path / "faulty") == contents(tmp_path / "sound")


def test_after_a_kill_only_the_calls_in_flight_are_repeated(server, cache, tmp_path, build):
    stuck, release = threading.Semaphore(0), threading.Event()

    def stall(request):
        if server.requests.index(request) >= 7:
            stuck.release()
            release.wait()
        return hedged(request)

    server.reply = stall
    words = command(server, cache, tmp_path / "killed", "--concurrency", "3")
    with subprocess.Popen([sys.executable, "-m", "pairsmith", *words]) as process:
        assert all(stuck.acquire(timeout=120) for _ in range(3))
        os.kill(process.pid, signal.SIGKILL)
    release.set()
    assert main(words) == 0
    assert sorted(Counter(each.identity for each in server.requests).values()) == [1] * 13 + [2] * 3
    with ChatServer() as other:
        build("whole", api_base=other.url)
    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


def test_a_dry_run_sends_nothing_and_fetches_no_scorer(
    server, cache, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    flags = "--dry-run", "--entailment", "--shortlist"
    assert main(command(server, cache, tmp_path / "out", *flags)) == 0
    assert "16 calls" in capsys.readouterr().out
    assert not server.requests
    assert not (tmp_path / "out").exists()


def test_neither_key_nor_address_reaches_a_file(build, server, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    build()
    assert server.requests[0].key == "Bearer sk-very-secret"
    files = [path for folder in (tmp_path, cache) for path in folder.rglob("*") if path.is_file()]
    assert not any(b"very-secret" in file.read_bytes() for file in files)
    assert not any(b"127.0.0.1" in content for content in contents(tmp_path / "out").values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kinds": {"negative": "x"}}, "cannot name a kind"),
        ({"variants": ["synonyms"]}, "Did you mean 'synonym'"),
        ({"api_base": "localhost:8000"}, "must be a URL"),
        ({"program": "missing.json"}, "not a file"),
        ({"program": SAMPLE}, "not valid JSON"),
        ({"scorer": NLI}, "not one score"),
        ({"nli": SCORER, "entailment": True}, "no entailment and contradiction labels"),
    ],
)
def test_a_wrong_setting_fails_before_any_call(build, server, settings, message):
    with pytest.raises(PairsmithError, match=message):
        build(**settings)
    assert not server.requests


def test_the_embedded_model_writes_rows_and_a_capped_run_resumes(build, tmp_path, monkeypatch):
    settings = {
        "lm": SMALL_LM,
        "api_base": None,
        "variants": ["synonym"],
        "attempts": 2,
        "limit": 3,
    }
    with pytest.raises(PairsmithError, match="--max-calls 1"):
        build(**settings, max_calls=1)
    build(**settings)
    for row in rows(tmp_path / "out"):
        words = row["reference"].split(), row["synonym"].split()
        assert 0.5 < difflib.SequenceMatcher(None, *words).ratio() <= 0.9
        assert row["model_id"] == SMALL_LM
    monkeypatch.setattr(embedded, "load_decoder", refuse)
    build("again", **settings)
    assert contents(tmp_path / "again") == contents(tmp_path / "out")


def test_queries_are_distinct_and_checked(server, runtime):
    passages = ["Bees make honey from the nectar of flowers.", "", "Ships carry coal to the port."]
    replies = {
        passages[0]: iter(["How is honey made?", "How is honey made?", "What do bees collect?"]),
        passages[2]: iter(
            ["Sure! What do ships carry?", "Ships carry coal", "Why?", "Where does coal go?"]
        ),
    }
    server.reply = lambda request: next(replies[request.text])
    settings = Generation(lm="mock", api_base=server.url, attempts=2, concurrency=1)
    queries = write_queries(passages, 2, settings, runtime, 42)
    assert queries.texts.to_pylist() == [
        "How is honey made?",
        "What do bees collect?",
        "Where does coal go?",
    ]
    assert queries.passages.tolist() == [0, 0, 2]
    assert (runtime.ledger.stages[0].seen, runtime.ledger.stages[0].kept) == (7, 3)
