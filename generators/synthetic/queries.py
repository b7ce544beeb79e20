"""Writing search queries for passages that have none."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...core.arrays import Ints, Texts, strings
from ...core.errors import DryRun
from ...core.models.calls import Call, Reply
from ...core.models.language import Dialogue
from ...core.runtime import Runtime
from ...core.terminal import clip
from . import wording
from .kinds import QUERY
from .program import Prompter, load_program
from .rules import Fault, form_fault, unquoted
from .settings import Generation
from .variants import call_seed

PASSAGE_CHARACTERS = 1000
_WORDS = range(3, 41)
_USUAL_TOKENS, _REPLY_TOKENS = 14, 64


@dataclass(frozen=True)
class Queries:
    texts: pa.Array
    passages: Ints
    """The position of each query's passage, in rising order."""
    model: str


def write_queries(
    passages: Texts, count: int, settings: Generation, runtime: Runtime, seed: int
) -> Queries:
    """Up to `count` different queries for each passage, written from its opening."""
    prompter = Prompter(load_program([QUERY], settings.program)[QUERY.name])
    asker = _Asker(prompter, count, settings, runtime, seed)
    with settings.language_model(runtime) as model:
        if settings.dry_run:
            clipped = (clip(text, PASSAGE_CHARACTERS) for text in strings(passages))
            calls = (call for text in clipped if text for call in asker.calls(text, [], 0))
            raise DryRun(
                model.estimate(((call, _USUAL_TOKENS) for call in calls), settings.attempts)
            )
        dialogues = map(asker.ask, enumerate(strings(passages)))
        model.converse(dialogues, "Writing queries", count * len(passages))
    ordered = sorted(asker.written)
    # Replies arrive in any order, and the manifest must not show it.
    asker.tally()
    return Queries(
        pa.array((text for at in ordered for text in asker.written[at]), pa.large_string()),
        np.array([at for at in ordered for _ in asker.written[at]], np.int64),
        model.name,
    )


@dataclass
class _Asker:
    prompter: Prompter
    count: int
    settings: Generation
    runtime: Runtime
    seed: int
    written: dict[int, list[str]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    def ask(self, numbered: tuple[int, str]) -> Dialogue:
        position, passage = numbered[0], clip(numbered[1], PASSAGE_CHARACTERS)
        kept = self.written[position] = []
        for attempt in range(self.settings.attempts if passage else 0):
            for reply in (yield list(self.calls(passage, kept, attempt))):
                text = unquoted(self.prompter.read(reply.text), passage)
                if fault := _fault(reply, text, passage, kept):
                    self.faults.append(fault)
                else:
                    kept.append(text)
            if len(kept) == self.count:
                return

    def tally(self) -> None:
        stage = self.runtime.ledger.stage("Write queries", "replies")
        stage.see(len(self.faults) + sum(map(len, self.written.values())))
        for fault in Fault:
            stage.drop(fault.reason, self.faults.count(fault))

    def calls(self, passage: str, kept: list[str], attempt: int) -> Iterator[Call]:
        for number in range(len(kept), self.count):
            yield Call(
                self.prompter.system,
                self.prompter.turns(text=passage),
                max_tokens=self.settings.reply_tokens or _REPLY_TOKENS,
                temperature=0.9 if attempt or number else 0.4,
                seed=call_seed(passage, self.seed, f"query {number} {attempt}"),
                advice=Fault.SIBLING.advice if attempt and kept else "",
            )


def _fault(reply: Reply, text: str, passage: str, siblings: list[str]) -> Fault | None:
    if reply.failure or not reply.complete:
        return Fault.UNANSWERED if reply.failure else Fault.INCOMPLETE
    if fault := form_fault(text, passage, passage):
        return fault
    if len(wording.words(text)) not in _WORDS:
        return Fault.LENGTH
    if " ".join(wording.words(text)) in " ".join(wording.words(passage)):
        return Fault.COPY
    return Fault.SIBLING if any(wording.is_near_copy(each, text) for each in siblings) else None
