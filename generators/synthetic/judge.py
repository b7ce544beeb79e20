"""The checks on a written text that need a model."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ...core.errors import PairsmithError
from ...core.models.scorer import Scorer
from ...core.runtime import Runtime
from .kinds import Kind
from .references import Reference
from .rules import Fault, Rules

_SURE, _POSSIBLE = 0.8, 0.25
_ORDINARY_ENDINGS = ("ed", "ing", "ly", "tion", "ment")


class Candidate(NamedTuple):
    text: str
    kind: Kind
    reference: Reference


class Judge:
    """`nli` may be None only if no candidate has to contradict, and `entailment` is off."""

    def __init__(self, scorer: str, nli: str | None, entailment: bool, runtime: Runtime) -> None:
        self._scorer_name, self._nli_name, self._runtime = scorer, nli, runtime
        self.rules, self._entailment = Rules(self._is_ordinary), entailment

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self._scorer_name, self._runtime)

    @cached_property
    def _nli(self) -> Scorer | None:
        return Scorer(self._nli_name, self._runtime) if self._nli_name else None

    def check_models(self) -> None:
        """Fetch them, and refuse a wrong one now, not after hours of writing."""
        self.scorer.score([], [])
        if self._nli and not {"entailment", "contradiction"}.issubset(self._nli.labels):
            raise PairsmithError(
                f"--nli: {self._nli.checkpoint.name} has no entailment and contradiction labels. "
                "Use a model such as cross-encoder/nli-MiniLM2-L6-H768."
            )

    def verdicts(self, candidates: Sequence[Candidate]) -> list[float | Fault]:
        """Each one's score or fault. The small NLI model goes first, to spare the scorer."""
        faults = self._inference_faults(candidates)
        sound = [each for at, each in enumerate(candidates) if at not in faults]
        scores = self.scorer.score([c.reference.text for c in sound], [c.text for c in sound])
        remaining = iter(scores.tolist())
        return [faults[at] if at in faults else next(remaining) for at in range(len(candidates))]

    def _inference_faults(self, candidates: Sequence[Candidate]) -> dict[int, Fault]:
        def shares(label: str, pairs: dict[int, str]) -> dict[int, float]:
            if not (self._nli and pairs):
                return {}
            rows = self._nli.classify(list(pairs.values()), [candidates[at].text for at in pairs])
            return dict(zip(pairs, rows[:, self._nli.labels.index(label)].tolist(), strict=True))

        sources = {at: each.reference.text for at, each in enumerate(candidates)}
        negatives = {at: sources.pop(at) for at, c in enumerate(candidates) if c.kind.contradicts}
        entailed = shares("entailment", sources if self._entailment else {})
        # A text may call things what its context calls them, but it may not retell the context.
        with_context = {
            at: f"{candidates[at].reference.neighbour} {sources[at]}"
            for at, share in entailed.items()
            if candidates[at].kind.reads_context and _POSSIBLE <= share < _SURE
        }
        entailed |= shares("entailment", with_context)
        return {
            at: Fault.NOT_CONTRADICTED if at in negatives else Fault.NOT_ENTAILED
            for at, share in (entailed | shares("contradiction", negatives)).items()
            if share < _SURE
        }

    def _is_ordinary(self, word: str) -> bool:
        lower = word.lower()
        return (
            not self._vocabulary or lower in self._vocabulary or lower.endswith(_ORDINARY_ENDINGS)
        )

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        """A cased tokenizer serves as a dictionary: it has " river", but not " seine"."""
        tokens = self.scorer.checkpoint.config("tokenizer.json").get("model", {}).get("vocab", ())
        pieces = (token if isinstance(token, str) else token[0] for token in tokens)
        return frozenset(piece[1:] for piece in pieces if piece[:1] in "Ġ▁")
