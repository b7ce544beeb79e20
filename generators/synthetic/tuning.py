"""Running a DSPy optimizer on one kind's predictor, against the checks that a build applies."""

import contextlib
import io
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import dspy
from dspy import lm15

from ...core.errors import PairsmithError
from ...core.models.calls import Call, Reply
from . import wording
from .judge import Candidate, Judge
from .program import PlainAdapter, turns_of
from .references import Reference
from .rules import Fault
from .variants import Rewrite, Rewriter

_FULL_CHANGE = 0.5
_MINIBATCH = 3
_REFLECTION_TOKENS = 600


class Mark(NamedTuple):
    score: float
    feedback: str


class Tuner:
    def __init__(self, rewriter: Callable[[Any], Rewriter], judge: Judge, predictor: Any) -> None:
        """`rewriter` makes one that writes a single kind with the predictor given."""
        self._rewriter, self._judge, self._predictor = rewriter, judge, predictor
        self._current = rewriter(predictor)
        (self._kind,) = self._current.kinds

    def evaluate(self, predictor: Any, references: Sequence[Reference]) -> float:
        """The mean mark of first attempts."""
        return fmean(mark.score for mark in self._try(predictor, references))

    def bootstrap(self, references: Sequence[Reference], demos: int) -> Any:
        """The predictor, with its own best replies added to its demonstrations."""
        # The optimizer asks one call at a time; asking first in a batch leaves it only cache hits.
        marks = self._try(self._predictor, references)
        ranked = sorted(zip(marks, references, strict=True), key=lambda pair: -pair[0].score)
        optimizer = dspy.BootstrapFewShot(
            metric=lambda example, reply, trace=None: self._metric(example, reply).score > 0,
            max_bootstrapped_demos=demos,
            max_labeled_demos=0,
        )
        with self._running(references):
            trainset = [self._example(reference) for _, reference in ranked]
            tuned = optimizer.compile(self._predictor, trainset=trainset)
        tuned.demos = [*map(dict, tuned.demos), *self._predictor.demos]
        return tuned

    def gepa(self, references: Sequence[Reference], calls: int, seed: int) -> Any:
        """The predictor, with an instruction that the model rewrote after reading its faults."""
        examples = [self._example(reference) for reference in references]
        checks = examples[: max(1, min(len(examples) // 2, calls // 5))]
        round_calls = 2 * _MINIBATCH + 1 + len(checks)
        with self._running(references) as engine:
            optimizer = dspy.GEPA(
                metric=lambda example, reply, trace=None, name=None, steps=None: self._metric(
                    example, reply
                ),
                max_metric_calls=calls,
                reflection_minibatch_size=_MINIBATCH,
                instruction_proposer=_propose,
                reflection_lm=dspy.settings.lm,
                use_merge=False,
                num_threads=1,
                seed=seed,
                gepa_kwargs={
                    "stop_callbacks": lambda _: (
                        bool(engine.error) or engine.asked + round_calls > calls
                    )
                },
            )
            tuned = optimizer.compile(
                self._predictor, trainset=examples[len(checks) :], valset=checks
            )
        tuned.demos = self._predictor.demos
        return tuned

    def _try(self, predictor: Any, references: Sequence[Reference]) -> list[Mark]:
        rewriter = self._rewriter(predictor)
        calls = [rewriter.call(self._kind, reference) for reference in references]
        return self._marks(references, rewriter.model.answer(calls, f"Writing {self._kind.name}"))

    def _marks(self, references: Sequence[Reference], replies: Sequence[Reply]) -> list[Mark]:
        attempts = [
            self._current.read(reply, self._kind, Rewrite(reference))
            for reference, reply in zip(references, replies, strict=True)
        ]
        pairs = list(zip(attempts, references, strict=True))
        sound = [
            Candidate(each.text, self._kind, source) for each, source in pairs if not each.fault
        ]
        verdicts = iter(self._judge.verdicts(sound))
        return [
            self._mark(each.fault or next(verdicts), each.text, source) for each, source in pairs
        ]

    def _mark(self, verdict: float | Fault, text: str, reference: Reference) -> Mark:
        """Kept meaning times changed wording, or nothing for a text that a build would reject."""
        if isinstance(verdict, Fault):
            return Mark(0.0, f"Rejected: {verdict.reason}. {verdict.advice}")
        overlap = wording.overlap(reference.text, text)
        if self._kind.contradicts:
            return Mark(
                overlap, f"It contradicts the text, and keeps {overlap:.0%} of its wording."
            )
        meaning, change = min(max(verdict, 0.0), 1.0), min((1 - overlap) / _FULL_CHANGE, 1.0)
        feedback = (
            f"It keeps {meaning:.0%} of the meaning and changes {1 - overlap:.0%} of the wording."
        )
        return Mark(meaning * change, feedback)

    def _metric(self, example: Any, prediction: Any) -> Any:
        (mark,) = self._marks([example.reference], [Reply(prediction.output)])
        return dspy.Prediction(**mark._asdict())

    def _example(self, reference: Reference) -> Any:
        inputs = self._current.inputs(self._kind, reference)
        return dspy.Example(reference=reference, **inputs).with_inputs(*inputs)

    @contextlib.contextmanager
    def _running(self, references: Sequence[Reference]) -> Iterator[_Engine]:
        engine = _Engine(
            self._current, [self._current.call(self._kind, each) for each in references]
        )
        lm = dspy.LM("pairsmith/model", engine=engine, cache=False, num_retries=0)
        # The optimizers narrate to the terminal, users' text included.
        logger, unheard = logging.getLogger("dspy"), io.StringIO()
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            with (
                dspy.context(lm=lm, adapter=PlainAdapter()),
                contextlib.redirect_stdout(unheard),
                contextlib.redirect_stderr(unheard),
            ):
                yield engine
        finally:
            logger.setLevel(level)
            if engine.error:  # an optimizer takes any error for one bad reply
                raise engine.error


def _propose(
    candidate: dict[str, str],
    reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
    components_to_update: Sequence[str],
) -> dict[str, str]:
    """GEPA's reflection, in plain text: its own asks for JSON, which small models get wrong."""
    proposals = {}
    for name in components_to_update:
        cases = "\n\n".join(
            f"Input: {case['Inputs']['text']}\nReply: {case['Generated Outputs']}\n"
            f"Feedback: {case['Feedback']}"
            for case in reflective_dataset[name]
        )
        (reply,) = dspy.settings.lm(
            f"A model was given this instruction:\n\n{candidate[name]}\n\nThis is how it did:\n\n"
            f"{cases}\n\nWrite a better instruction for the same task. Reply with it alone."
        )
        proposals[name] = PlainAdapter().parse(None, reply)["output"] or candidate[name]
    return proposals


class _Engine:
    """Lets DSPy call the model through the cache and the budget, steered as in a build."""

    def __init__(self, rewriter: Rewriter, calls: Sequence[Call]) -> None:
        self.asked = 0
        self.error: PairsmithError | None = None
        self._model = rewriter.model
        self._by_message = {call.turns[-1]: call for call in calls}

    def complete(self, request: Any) -> Any:
        self.asked += 1
        turns = turns_of(request.messages)
        free = Call("", (), _REFLECTION_TOKENS, temperature=0.8, seed=self.asked, one_line=False)
        call = replace(
            self._by_message.get(turns[-1], free), system=request.system or "", turns=turns
        )
        try:
            (reply,) = self._model.answer([call], "Optimizing")
        except PairsmithError as error:
            self.error = error
            raise
        return lm15.Response(
            id=None,
            model=request.model,
            message=lm15.Message.assistant(reply.text or " "),
            finish_reason="stop" if reply.complete else "length",
            usage=lm15.Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens),
        )
