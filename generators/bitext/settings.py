"""How pairs are searched for and selected."""

from dataclasses import dataclass
from typing import Literal

from ...core.errors import PairsmithError
from ...core.settings import Settings, setting

type Margin = Literal["ratio", "distance", "absolute"]
type Retrieval = Literal["forward", "backward", "intersection", "greedy"]

SAMANANTAR_COSINE = 0.8


@dataclass(frozen=True)
class Rule:
    """A selection with nothing left to a default."""

    margin: Margin
    retrieval: Retrieval
    threshold: float | None
    """The least margin, or None if the threshold sets itself."""
    min_cosine: float


@dataclass(frozen=True)
class Selection(Settings):
    target_precision: float = setting(
        0.98,
        help="share of kept pairs that should be translations; it sets the threshold",
        minimum=0.01,
        maximum=0.9999,
    )
    rule: Literal["margin", "samanantar"] = setting(
        "margin", help="samanantar is each sentence's best cosine in English, if it is 0.8 or more"
    )
    threshold: float | None = setting(
        None, help="a fixed least score; without --margin, a cosine up to 1 and a ratio above 1"
    )
    margin: Margin | None = setting(None, help="how candidates are scored (default: ratio)")
    retrieval: Retrieval | None = setting(
        None, help="whose best candidates are taken (default: greedy, which is one-to-one)"
    )
    min_cosine: float | None = setting(
        None, help="a least cosine, on top of any threshold", minimum=-1, maximum=1
    )
    keep_all: bool = setting(False, help="keep every candidate that passes, not only the best")
    candidates: int = setting(
        16, help="nearest candidates of each sentence", minimum=1, maximum=256
    )
    neighbours: int = setting(4, help="nearest candidates that a margin averages", minimum=1)
    index: Literal["auto", "exact", "compressed"] = setting(
        "auto", help="how candidates are found; auto is exact up to about 200,000 sentences a side"
    )
    probes: int | None = setting(
        None,
        help="lists of the compressed index that a search visits (default: 3%, at least 32)",
        minimum=1,
    )

    @property
    def resolved(self) -> Rule:
        samanantar = self.rule == "samanantar"
        threshold = SAMANANTAR_COSINE if samanantar and self.threshold is None else self.threshold
        cosine = samanantar or (threshold is not None and threshold <= 1)
        margin = self.margin or ("absolute" if cosine else "ratio")
        floors = [self.min_cosine, threshold if margin == "absolute" else None]
        return Rule(
            margin,
            self.retrieval or ("backward" if samanantar else "greedy"),
            threshold,
            max((floor for floor in floors if floor is not None), default=float("-inf")),
        )

    def check(self) -> None:
        rule = self.resolved
        if self.rule == "samanantar" and rule.margin != "absolute":
            raise PairsmithError(
                f"--rule samanantar uses no margin. Remove --margin {rule.margin}."
            )
        if rule.margin != "ratio" and (rule.threshold or 0) > 1:
            raise PairsmithError(
                f"--threshold is {rule.threshold}, which no {rule.margin} margin reaches. "
                "Lower it, or use --margin ratio."
            )
        if self.neighbours > self.candidates:
            raise PairsmithError(
                f"--neighbours is {self.neighbours}, more than --candidates ({self.candidates})."
            )
        super().check()
