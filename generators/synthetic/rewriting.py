"""The settings that building paraphrases and optimizing their program share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...core.errors import PairsmithError, unknown_name
from ...core.settings import setting
from .kinds import BUILT_IN, GENERATED_NEGATIVE, VARIANTS, Kind
from .settings import Generation

if TYPE_CHECKING:
    from ...core.models.language import LanguageModel
    from ...core.runtime import Runtime
    from .judge import Judge
    from .variants import Rewriter

_KIND_NAME = re.compile(r"(?!\w*_score\Z)[a-z][a-z0-9_]*")
_TAKEN = {"reference", "negative", "model_id", "cross_encoder", "document_id", "query"}


@dataclass(frozen=True)
class Rewriting(Generation):
    references: int = setting(3, help="most references from one article", minimum=1)
    max_words: int = setting(36, help="most words in a reference", minimum=8, maximum=200)
    kinds: Mapping[str, str] | None = setting(
        None, help="your own kinds of variant, each a name and an instruction"
    )
    variants: tuple[str, ...] | None = setting(
        None, help="the kinds to write (default: the four built in, and your own)"
    )
    generate_negatives: bool = setting(
        False, help="also write a negative with one fact changed, verified as contradicting"
    )
    scorer: str = setting(
        "cross-encoder/stsb-roberta-large", help="cross-encoder that scores pairs", place="model"
    )
    entailment: bool = setting(True, help="keep only variants that their reference entails")
    nli: str = setting(
        "cross-encoder/nli-MiniLM2-L6-H768",
        help="model that checks entailment and contradiction",
        place="model",
    )
    retry_below: float = setting(0.6, help="write a variant again if it scores below this")

    def check(self) -> None:
        for name, instruction in (self.kinds or {}).items():
            if not _KIND_NAME.fullmatch(name) or name in _TAKEN:
                raise PairsmithError(
                    f"--kinds: {name!r} cannot name a kind. Use lower-case letters, digits and "
                    "underscores, and not the name of another column."
                )
            if not instruction.strip():
                raise PairsmithError(f"--kinds: {name} needs an instruction.")
        self.written_kinds()
        super().check()

    def written_kinds(self) -> tuple[Kind, ...]:
        own = {name: text for name, text in (self.kinds or {}).items() if name not in BUILT_IN}
        known = {kind.name: kind for kind in VARIANTS}
        known |= {name: Kind(name, f"written to the instruction: {own[name]}") for name in own}
        for name in self.variants or ():
            if name not in known:
                raise unknown_name("kind of variant", name, known)
        chosen = tuple(known[name] for name in dict.fromkeys(self.variants or known))
        return (*chosen, GENERATED_NEGATIVE) if self.generate_negatives else chosen

    def judge(self, runtime: Runtime) -> Judge:
        from .judge import Judge

        nli = self.nli if self.entailment or self.generate_negatives else None
        judge = Judge(self.scorer, nli, self.entailment, runtime)
        if not self.dry_run:
            judge.check_models()
        return judge

    def rewriter(
        self, program: Mapping[str, Any], model: LanguageModel, judge: Judge, seed: int
    ) -> Rewriter:
        """One that writes those of the kinds that `program` has."""
        from .variants import Rewriter

        return Rewriter(
            program,
            [kind for kind in self.written_kinds() if kind.name in program],
            model,
            judge,
            seed=seed,
            attempts=self.attempts,
            retry_below=self.retry_below,
            reply_tokens=self.reply_tokens,
        )
