import itertools
import shutil
import threading
import time
from collections import Counter

import pytest
from chat_server import ChatServer, Raw, completion

from benchmarks.llama_cpp import llama_server
from pairsmith.core.errors import PairsmithError
from pairsmith.core.models import served
from pairsmith.core.models.calls import Call
from pairsmith.core.models.language import Budget, BudgetSpent, LanguageModel
from pairsmith.core.models.served import Endpoint, Served, names_provider


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(served, "_FIRST_WAIT", 0.002)


def model_at(server, runtime, budget=None, **options):
    endpoint = Endpoint(
        **{"name": "mock", "concurrency": 8, "timeout": 30, "api_base": server.url} | options
    )
    return LanguageModel(Served(endpoint), runtime, budget or Budget())


def calls(count):
    return [Call("Echo.", (f"Text: {n}",), 20, 0.5, n) for n in range(count)]


def texts(replies):
    return [reply.text for reply in replies]


def numbers(count):
    return list(map(str, range(count)))


def echo(request):
    return request.text


def test_replies_come_in_order_and_are_asked_for_once(runtime):
    with ChatServer(echo) as server:
        model = model_at(server, runtime)
        assert texts(model.answer(calls(30) * 2)) == numbers(30) * 2
        assert texts(model_at(server, runtime).answer(calls(30))) == numbers(30)
    assert len(server.requests) == 30
    assert str(model.usage) == "30 calls, 3,000 tokens in, 600 tokens out"


def test_another_server_does_not_get_this_ones_replies(runtime):
    with ChatServer(echo) as one, ChatServer(lambda _: "other") as other:
        model_at(one, runtime).answer(calls(1))
        assert texts(model_at(other, runtime).answer(calls(1))) == ["other"]


def test_all_slots_are_used_at_once(runtime):
    full = threading.Barrier(120, timeout=60)

    def when_full(request):
        if request.text != "0":
            full.wait()
        return request.text

    with ChatServer(when_full) as server:
        model = model_at(server, runtime, concurrency=120, timeout=90)
        model.answer(calls(1))
        assert texts(model.answer(calls(121))) == numbers(121)


FAULTS = {
    "429": lambda: Raw(429),
    "500": lambda: Raw(500),
    "dropped": lambda: Raw(None),
    "not json": lambda: Raw(200, b"<html>"),
    "no choices": lambda: Raw(200, b'{"choices": []}'),
    "timeout": lambda: time.sleep(1.5) or "late",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(runtime, fault):
    tries = Counter()

    def flaky(request):
        tries[request.text] += 1
        return (
            FAULTS[fault]() if request.text in "03" and tries[request.text] == 1 else echo(request)
        )

    with ChatServer(flaky) as server:
        model = model_at(server, runtime, timeout=0.5 if fault == "timeout" else 30)
        assert texts(model.answer(calls(6))) == numbers(6)


def test_retry_after_is_obeyed(runtime):
    replies = iter([Raw(429, headers={"Retry-After": "1"}), "done"])
    with ChatServer(lambda _: next(replies)) as server:
        model_at(server, runtime).answer(calls(1))
    refused, retried = server.requests
    assert retried.started - refused.ended >= 1


def test_concurrency_falls_to_what_the_server_allows(runtime):
    room, refusals = threading.Semaphore(4), []

    def limited(request):
        if not room.acquire(blocking=False):
            refusals.append(len(server.requests))
            return Raw(429)
        time.sleep(0.01)
        room.release()
        return request.text

    with ChatServer(limited) as server:
        assert texts(model_at(server, runtime, concurrency=32).answer(calls(300))) == numbers(300)
    late = [number for number in refusals if number > len(server.requests) - 150]
    assert refusals
    assert len(late) < 60


@pytest.mark.parametrize("status", [400, 500])
def test_a_call_that_always_fails_is_counted_and_not_cached(runtime, status):
    with ChatServer(
        lambda request: Raw(status) if request.text == "0" else echo(request)
    ) as server:
        for _ in range(2):  # the second time, it is the only call left
            model = model_at(server, runtime)
            failed, *rest = model.answer(calls(4))
            assert failed.failure
            assert texts(rest) == ["1", "2", "3"]
            assert model.usage.failures.total() == 1
        server.reply = echo
        assert texts(model_at(server, runtime).answer(calls(4))) == numbers(4)


def test_an_outage_is_waited_out_and_loses_nothing(runtime):
    count = itertools.count()
    with ChatServer(lambda r: Raw(503) if 10 <= next(count) < 54 else echo(r)) as server:
        assert texts(model_at(server, runtime).answer(calls(40))) == numbers(40)


def test_a_server_that_stays_down_stops_the_run(runtime):
    count = itertools.count()
    with (
        ChatServer(lambda r: Raw(503) if next(count) >= 3 else echo(r)) as server,
        pytest.raises(PairsmithError, match="same command resumes"),
    ):
        model_at(server, runtime, patience=0.1).answer(calls(20))


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_wrong_key_or_model_fails_at_once_without_showing_the_key(runtime, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    refusal = Raw(status, b'{"error": {"message": "no such thing for sk-very-secret"}}')
    with ChatServer(lambda _: refusal) as server, pytest.raises(PairsmithError) as raised:
        model_at(server, runtime).answer(calls(100))
    assert len(server.requests) <= 2
    assert server.requests[0].key == "Bearer sk-very-secret"
    assert "no such thing" in str(raised.value)
    assert "very-secret" not in str(raised.value)


def test_a_reply_cut_at_the_token_limit_is_marked(runtime):
    with ChatServer(lambda _: completion("It ends here.", "length")) as server:
        assert not model_at(server, runtime).answer(calls(1))[0].complete


def test_a_cap_on_calls_stops_cleanly_and_resumes(runtime):
    with ChatServer(echo) as server:
        for sent in (10, 20):
            with pytest.raises(BudgetSpent, match="--max-calls 10"):
                model_at(server, runtime, Budget(calls=10)).answer(calls(25))
            assert len(server.requests) == sent
        assert texts(model_at(server, runtime, Budget(calls=10)).answer(calls(25))) == numbers(25)
    assert len(server.requests) == 25


def test_a_cap_on_tokens_is_not_passed(runtime):
    long = [Call("Echo. " * 70, (f"Text: {n}",), 20, 0.5, n) for n in range(30)]
    with ChatServer(echo) as server, pytest.raises(BudgetSpent, match="--max-tokens 1000"):
        model_at(server, runtime, Budget(tokens=1000)).answer(long)
    assert 800 < 120 * len(server.requests) <= 1000


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp is not installed")
def test_a_real_server_answers_and_reports_its_usage_and_cuts(runtime):
    question = Call("Answer in one word.", ("What is the capital of France?",), 20, 0.0, 0)
    with llama_server("llama-server", "HuggingFaceTB/SmolLM2-135M-Instruct", 2) as url:
        model = LanguageModel(Served(Endpoint("smol", url, 2, 120)), runtime, Budget())
        whole, cut = model.answer([question, Call("", ("Tell me a story.",), 3, 0.0, 0)])
    assert "Paris" in whole.text
    assert whole.complete
    assert (cut.complete, cut.output_tokens) == (False, 3)


def test_provider_names_are_told_from_hub_ids():
    assert all(
        map(names_provider, ["openai/gpt-4o-mini", "anthropic/claude", "ollama_chat/qwen3:8b"])
    )
    assert not any(map(names_provider, ["Qwen/Qwen3-4B", "meta-llama/Llama-3.2-1B", "hf/openai/x"]))
