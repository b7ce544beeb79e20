"""Writing each kind of variant of a reference, and retrying alone those that fail."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...core.models.calls import Call, Reply, estimate_tokens
from ...core.models.language import Dialogue, LanguageModel
from ...core.randomness import generator
from ...core.terminal import clip
from ...core.text import text_key
from .guidance import steering_for
from .judge import Candidate, Judge
from .kinds import Kind
from .program import Prompter
from .references import Reference
from .rules import Fault, unquoted

_CONTEXT_CHARACTERS = 120
_TEMPERATURES = (0.2, 0.5, 0.7, 0.9)


@dataclass(slots=True)
class Attempt:
    """With neither a fault nor a score, it passed the rules and waits for the judge."""

    reply: Reply
    text: str
    fault: Fault | None
    score: float | None = None


@dataclass
class Rewrite:
    """Every attempt at one reference, by kind."""

    reference: Reference
    attempts: dict[Kind, list[Attempt]] = field(default_factory=dict)

    def best(self, kind: Kind) -> Attempt | None:
        scored = [attempt for attempt in self.attempts.get(kind, ()) if attempt.score is not None]
        return max(scored, key=lambda attempt: attempt.score or 0.0, default=None)

    def siblings(self, kind: Kind) -> list[str]:
        return [
            attempt.text
            for other, attempts in self.attempts.items()
            if other != kind and not other.contradicts
            for attempt in attempts
            if attempt.fault in (None, Fault.LOW_SCORE)
        ]


def call_seed(text: str, seed: int, purpose: str) -> int:
    return int(generator(text_key(text), seed, purpose).integers(1 << 31))


class Rewriter:
    def __init__(
        self,
        program: Mapping[str, Any],
        kinds: Sequence[Kind],
        model: LanguageModel,
        judge: Judge,
        *,
        seed: int,
        attempts: int,
        retry_below: float,
        reply_tokens: int | None,
    ) -> None:
        self.kinds, self.model, self._judge = kinds, model, judge
        self._prompters = {kind: Prompter(program[kind.name]) for kind in kinds}
        self._seed, self._attempts = seed, attempts
        self._retry_below, self._reply_tokens = retry_below, reply_tokens

    def write_ahead(self, references: Iterable[Reference], count: int) -> None:
        """Cache all that can be written before any scoring, so that a server never idles."""
        if self.model.backend.batched:
            return
        dialogues = (self._draft(Rewrite(reference)) for reference in references)
        self.model.converse(dialogues, "Writing", count * len(self.kinds))

    def rewrite(self, references: Sequence[Reference]) -> list[Rewrite]:
        rewrites = [Rewrite(reference) for reference in references]
        while calls := sum(len(self._wanted(each)) for each in rewrites):
            self.model.converse(map(self._draft, rewrites), "Writing", calls)
            self._score(rewrites)
        return rewrites

    def estimate(self, references: Iterable[Reference]) -> str:
        planned = (
            (self.call(kind, reference), estimate_tokens(reference.text))
            for reference in references
            for kind in self.kinds
        )
        return self.model.estimate(planned, self._attempts)

    def call(
        self,
        kind: Kind,
        reference: Reference,
        earlier: Sequence[Attempt] = (),
        siblings: Sequence[str] = (),
    ) -> Call:
        """A retry has its own seed, so it is never answered by the reply that failed."""
        text, prompter = reference.text, self._prompters[kind]
        faults = [attempt.fault for attempt in earlier if attempt.fault]
        cut = sum(not attempt.reply.complete for attempt in earlier)
        room = 2 * estimate_tokens(text) + 16
        served = not self.model.backend.batched
        return Call(
            prompter.system,
            prompter.turns(**self.inputs(kind, reference)),
            max_tokens=self._reply_tokens or (2 * room << cut if served else room),
            temperature=_TEMPERATURES[min(len(earlier), len(_TEMPERATURES) - 1)],
            seed=call_seed(text, self._seed, f"{kind.name} {len(earlier)}"),
            steering=None
            if served
            else steering_for(
                kind, reference, [(each.text, each.fault) for each in earlier], siblings
            ),
            advice=" ".join(dict.fromkeys(fault.advice for fault in faults)).strip(),
        )

    def inputs(self, kind: Kind, reference: Reference) -> dict[str, str]:
        """An embedded model gets only the nearest part of the passage: more leads it astray."""
        if not kind.reads_context:
            return {"text": reference.text}
        nearest = clip(reference.neighbour, _CONTEXT_CHARACTERS)
        context = nearest if self.model.backend.batched else reference.passage
        return {"context": context, "text": reference.text}

    def read(self, reply: Reply, kind: Kind, rewrite: Rewrite) -> Attempt:
        reference = rewrite.reference
        text = unquoted(self._prompters[kind].read(reply.text), reference.text)
        if reply.failure or not reply.complete:
            return Attempt(reply, text, Fault.UNANSWERED if reply.failure else Fault.INCOMPLETE)
        fault = self._judge.rules.fault(text, kind, reference, rewrite.siblings(kind))
        return Attempt(reply, text, fault)

    def _wanted(self, rewrite: Rewrite) -> list[Kind]:
        """The kinds to try next: none, once a variant has failed for good."""
        wanted = []
        for kind in self.kinds:
            attempts = rewrite.attempts.get(kind, [])
            if attempts and not attempts[-1].fault:
                continue
            if len(attempts) < self._attempts:
                wanted.append(kind)
            elif not (kind.contradicts or rewrite.best(kind)):
                return []
        return wanted

    def _draft(self, rewrite: Rewrite) -> Dialogue:
        while kinds := self._wanted(rewrite):
            earlier = [rewrite.attempts.setdefault(kind, []) for kind in kinds]
            replies = yield [
                self.call(kind, rewrite.reference, attempts, rewrite.siblings(kind))
                for kind, attempts in zip(kinds, earlier, strict=True)
            ]
            for kind, attempts, reply in zip(kinds, earlier, replies, strict=True):
                attempts.append(self.read(reply, kind, rewrite))
            if self.model.backend.batched:  # the judge's retries will fill the same batch
                return

    def _score(self, rewrites: Sequence[Rewrite]) -> None:
        waiting = [
            (last, Candidate(last.text, kind, rewrite.reference))
            for rewrite in rewrites
            for kind, (*_, last) in rewrite.attempts.items()
            if not last.fault and last.score is None
        ]
        verdicts = self._judge.verdicts([candidate for _, candidate in waiting])
        for (attempt, candidate), verdict in zip(waiting, verdicts, strict=True):
            if isinstance(verdict, Fault):
                attempt.fault = verdict
                continue
            attempt.score = verdict
            if verdict < self._retry_below and not candidate.kind.contradicts:
                attempt.fault = Fault.LOW_SCORE
