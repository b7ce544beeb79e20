import json
from pathlib import Path

import pytest
from chat_server import ChatServer, hedged

import pairsmith
from pairsmith import Optimization, PairsmithError
from pairsmith.cli import main
from pairsmith.generators.synthetic.kinds import BUILT_IN
from pairsmith.generators.synthetic.program import load_program

SAMPLE = Path(__file__).parents[1] / "app/sample/paraphrases/articles.jsonl"
SCORER = "cross-encoder/stsb-distilroberta-base"
FLAGS = f"--lm mock --scorer {SCORER} --no-entailment --variants paraphrase --quiet".split()


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


def learns_from_examples(request):
    """Mostly copies, until its prompt holds one of its own good replies."""
    taught = any("in point" in message["content"] for message in request.body["messages"])
    return hedged(request) if taught or len(request.text) % 2 else request.text


def test_bootstrapping_raises_the_held_out_score_and_builds_use_its_program(
    cache, tmp_path, capsys
):
    file = tmp_path / "program.json"
    with ChatServer(learns_from_examples) as server:
        flags = [str(SAMPLE), *FLAGS, "--api-base", server.url, "--cache", cache]
        assert main(["optimize", *flags, "--budget", "15", "--out", str(file)]) == 0
        assert len(server.requests) <= 15
        line = next(
            each for each in capsys.readouterr().out.splitlines() if each.startswith("paraphrase")
        )
        _, count, before, after, saved = line.split()
        assert float(after) > float(before)
        assert saved == "new"
        learned = json.loads(file.read_text())["paraphrase"]["demos"][0]
        assert "in point" in learned["output"]
        assert learned["text"] not in [each.text for each in server.requests[-int(count) :]]
        more = ["--program", str(file), "--limit", "1", "--no-shortlist", "--seed", "1"]
        assert main(["build", "paraphrases", *flags, *more, "--out", str(tmp_path / "out")]) == 0
    assert {"role": "assistant", "content": learned["output"]} in server.requests[-1].body[
        "messages"
    ]


def test_gepa_rewrites_the_instruction_from_feedback_within_the_budget(cache, tmp_path):
    def needs_telling(request):
        if not request.system:  # asked to reflect
            return "Paraphrase boldly." if "near-copy" in request.identity else "Carry on."
        return hedged(request) if "boldly" in request.system else request.text

    with ChatServer(needs_telling) as server:
        settings = Optimization(
            SAMPLE,
            lm="mock",
            api_base=server.url,
            scorer=SCORER,
            entailment=False,
            variants=["paraphrase"],
            optimizer="gepa",
            budget=30,
        )
        (result,) = pairsmith.optimize(settings, tmp_path / "p.json", cache=cache, quiet=True)
    assert len(server.requests) <= 30
    assert result.before == 0 < result.after
    program = load_program([BUILT_IN["paraphrase"]], tmp_path / "p.json")
    assert program["paraphrase"].signature.instructions == "Paraphrase boldly."


def test_another_file_is_not_overwritten(tmp_path):
    (file := tmp_path / "notes.json").write_text('{"mine": 1}')
    with pytest.raises(PairsmithError, match="not a program"):
        pairsmith.optimize(SAMPLE, file)
    assert file.read_text() == '{"mine": 1}'


def test_a_program_file_cannot_name_a_model_or_an_endpoint(tmp_path):
    lm = {"model": "openai/other", "api_base": "http://127.0.0.1:1/v1"}
    state = {"signature": {"instructions": "Say {it} again."}, "demos": [], "lm": lm}
    (file := tmp_path / "p.json").write_text(json.dumps({"synonym": state}))
    predictor = load_program([BUILT_IN["synonym"]], file)["synonym"]
    assert predictor.lm is None
    assert predictor.signature.instructions == "Say {it} again."
