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


class _Claim(NamedTuple):
    """What the NLI model must find, with at least this probability."""

    premise: str
    hypothesis: str
    least: float
    fault: Fault
    label: str = "entailment"


class Judge:
    """`nli` may be None only if no candidate has to contradict, and `entailment` is off."""

    def __init__(self, scorer: str, nli: str | None, entailment: bool, runtime: Runtime) -> None:
        self.scorer = Scorer(scorer, runtime)
        self.scorer.score([], [])  # refuses a classifier now, and not after hours of writing
        self.rules = Rules(self._is_ordinary)
        self._nli, self._entailment = Scorer(nli, runtime) if nli else None, entailment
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
        faults: dict[int, Fault] = {}
        if not self._nli:
            return faults
        claims = {
            at: _claims(each)
            for at, each in enumerate(candidates)
            if self._entailment or each.kind.contradicts
        }
        while asked := {
            at: rest.pop(0) for at, rest in claims.items() if rest and at not in faults
        }:
            shares = self._nli.classify(
                [claim.premise for claim in asked.values()],
                [claim.hypothesis for claim in asked.values()],
            )
            for (at, claim), row in zip(asked.items(), shares, strict=True):
                if row[self._nli.labels.index(claim.label)] < claim.least:
                    faults[at] = claim.fault
        return faults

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


def _claims(candidate: Candidate) -> list[_Claim]:
    text, kind, reference = candidate
    source = reference.text
    if kind.contradicts:
        return [_Claim(source, text, _SURE, Fault.NOT_CONTRADICTED, "contradiction")]
    if kind.reads_context:  # it may call things what the context calls them, but not retell that
        return [
            _Claim(source, text, _POSSIBLE, Fault.NOT_ENTAILED),
            _Claim(f"{reference.neighbour} {source}", text, _SURE, Fault.NOT_ENTAILED),
        ]
    return [_Claim(source, text, _SURE, Fault.NOT_ENTAILED)]
