"""A language model behind the work cache and a budget."""

import json
import queue
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..errors import PairsmithError
from ..progress import Task
from ..runtime import Runtime
from .calls import Backend, Call, Reply

type Dialogue = Generator[Sequence[Call], list[Reply]]
"""One job's logic: it yields calls, is sent their replies, and may then yield more."""


class BudgetSpent(PairsmithError):
    """A cap on calls or tokens was reached. Every reply so far is in the cache."""


@dataclass(frozen=True)
class Budget:
    calls: int | None = None
    tokens: int | None = None


@dataclass
class Usage:
    """What this run spent. Replies from the cache cost nothing."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        failed = "".join(f"; {count:,} failed: {why}" for why, count in self.failures.items())
        return (
            f"{self.calls:,} calls, {self.input_tokens:,} tokens in, "
            f"{self.output_tokens:,} tokens out{failed}"
        )


@dataclass
class _Turn:
    """A dialogue that waits for replies."""

    dialogue: Dialogue
    calls: list[Call]
    replies: dict[Call, Reply]


class LanguageModel:
    def __init__(self, backend: Backend, runtime: Runtime, budget: Budget) -> None:
        self.backend, self.budget, self.usage = backend, budget, Usage()
        self._runtime = runtime
        self._shelf = runtime.cache.shelf(f"replies of {backend.record.name}", backend.identity)
        self._failed: dict[Call, Reply] = {}
        self._lock = threading.Lock()
        runtime.ledger.used(backend.record)

    @property
    def name(self) -> str:
        return self.backend.record.name

    def stored(self, call: Call) -> Reply | None:
        """The reply to this call, if it takes no model to get it."""
        call = self.backend.as_sent(call)
        if (value := self._shelf.get(repr(call))) is not None:
            return Reply(**json.loads(value))
        return self._failed.get(call)

    def answer(self, calls: Sequence[Call], activity: str = "Writing") -> list[Reply]:
        replies: list[Reply] = []

        def ask() -> Dialogue:
            replies.extend((yield calls))

        self.converse([ask()], activity, len(calls))
        return replies

    def converse(self, dialogues: Iterable[Dialogue], activity: str, calls: int) -> None:
        """Run dialogues to their ends, taking up new ones as there is room.

        `calls` is how many they open with, for the progress line.
        """
        with self._lock, self._runtime.progress.task(activity, calls) as progress:
            try:
                _Exchange(self, progress).run(dialogues)
            finally:
                self.backend.stop()

    def estimate(self, planned: Iterable[tuple[Call, int]], attempts: int) -> str:
        """What these first attempts, each with the likely tokens of its reply, would spend."""
        usage, stored = Usage(), 0
        with self._runtime.progress.task("Estimating") as progress:
            for call, reply_tokens in planned:
                progress.advance()
                if self.stored(call):
                    stored += 1
                    continue
                usage.calls += 1
                usage.input_tokens += call.prompt_tokens
                usage.output_tokens += reply_tokens
        return (
            f"Dry run: no call was made. First attempts would take {usage}, at about 4 bytes a "
            f"token, and {stored:,} more are in the cache. With retries, the most is "
            f"{attempts * (usage.calls + stored) - stored:,} calls."
        )

    def keep(self, call: Call, reply: Reply) -> None:
        if reply.failure:
            self._failed[call] = reply
        else:
            self._shelf.put(repr(call), json.dumps(vars(reply)).encode())


class _Exchange:
    """Keeps the backend fed, so that a retry or a slow reply holds up only its own dialogue."""

    def __init__(self, model: LanguageModel, progress: Task) -> None:
        self._model, self._progress = model, progress
        self._waiting: dict[Call, list[_Turn]] = {}
        self._unsent: deque[Call] = deque()
        self._arrivals: queue.SimpleQueue[tuple[Call, Reply | BaseException]] = queue.SimpleQueue()
        self._in_flight = self._reserved = 0

    def run(self, dialogues: Iterable[Dialogue]) -> None:
        backend, remaining = self._model.backend, iter(dialogues)
        while True:
            while len(self._waiting) < backend.window and (new := next(remaining, None)):
                self._advance(new, None)
            if not self._waiting:
                return
            if not (backend.batched and self._in_flight):
                self._send()
            self._receive(*self._arrivals.get())

    def _advance(self, dialogue: Dialogue, replies: list[Reply] | None) -> None:
        """Answer a dialogue from the cache, until it ends or has to wait."""
        model = self._model
        while True:
            try:
                asked = next(dialogue) if replies is None else dialogue.send(replies)
            except StopIteration:
                return
            calls = [model.backend.as_sent(call) for call in asked]
            known = {call: reply for call in calls if (reply := model.stored(call))}
            missing = [call for call in dict.fromkeys(calls) if call not in known]
            # Time left is judged by the calls that take time.
            expected = len(calls) if replies is None else 0
            self._progress.total = (self._progress.total or 0) + len(missing) - expected
            if missing:
                break
            replies = [known[call] for call in calls]
        turn = _Turn(dialogue, calls, known)
        for call in missing:
            if call not in self._waiting:
                self._unsent.append(call)
            self._waiting.setdefault(call, []).append(turn)

    def _send(self) -> None:
        calls, usage, budget = [], self._model.usage, self._model.budget
        spent, cap = usage.input_tokens + usage.output_tokens, ""
        while self._unsent and not cap:
            most = _most_tokens(self._unsent[0])
            if budget.calls is not None and usage.calls + self._in_flight >= budget.calls:
                cap = f"--max-calls {budget.calls}"
            elif budget.tokens is not None and spent + self._reserved + most > budget.tokens:
                cap = f"--max-tokens {budget.tokens}"
            else:
                calls.append(self._unsent.popleft())
                self._in_flight += 1
                self._reserved += most
        if calls:
            self._model.backend.start(calls, self._deliver)
        elif not self._in_flight:
            raise BudgetSpent(
                f"Stopped at {cap}, after {usage}. Every reply is in the work cache: run the same "
                "command again to go on from here."
            )

    def _deliver(self, call: Call, outcome: Reply | BaseException) -> None:
        try:
            if isinstance(outcome, Reply):
                outcome = replace(outcome, text=outcome.text.encode(errors="replace").decode())
                self._model.keep(call, outcome)
        except OSError as error:
            outcome = error
        self._arrivals.put((call, outcome))

    def _receive(self, call: Call, outcome: Reply | BaseException) -> None:
        if isinstance(outcome, BaseException):
            raise outcome
        self._in_flight -= 1
        self._reserved -= _most_tokens(call)
        usage = self._model.usage
        usage.calls += 1
        usage.input_tokens += outcome.input_tokens
        usage.output_tokens += outcome.output_tokens
        if outcome.failure:
            usage.failures[outcome.failure] += 1
        for turn in self._waiting.pop(call):
            self._progress.advance()
            turn.replies[call] = outcome
            if len(turn.replies) == len(set(turn.calls)):
                self._advance(turn.dialogue, [turn.replies[each] for each in turn.calls])


def _most_tokens(call: Call) -> int:
    return call.prompt_tokens + call.max_tokens
