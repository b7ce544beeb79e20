"""How negatives are found and chosen. A builder that mines inherits these settings."""

from dataclasses import dataclass
from typing import Literal

from ...core.errors import PairsmithError
from ...core.settings import Settings, flag, setting

type RetrieverName = Literal["dense", "bm25", "tfidf"]

_RANKINGS = {"dense": "the encoder's cosine", "bm25": "BM25", "tfidf": "TF-IDF cosine"}
_LIMITS = "range_min", "range_max", "min_score", "max_score", "absolute_margin", "relative_margin"
_CHOICES = {
    "clean": "least likely to be relevant for their rank, judged by shared words, by likeness to "
    "the positive and to other likely matches, and by whether they suit other anchors better",
    "top": "that came first",
    "random": "that a seeded draw gave",
}


@dataclass(frozen=True)
class Mining(Settings):
    retrievers: tuple[RetrieverName, ...] = setting(
        ("dense",), help="where candidates come from: dense, bm25, tfidf, or several to fuse"
    )
    encoder: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2", help="model of the dense retriever", place="model"
    )
    query_prompt: str | None = setting(None, help="prefix for anchors (default: the encoder's)")
    document_prompt: str | None = setting(None, help="prefix for documents (default: its own)")
    max_length: int | None = setting(None, help="tokens that a model reads of a text", minimum=4)
    rescorer: str | None = setting(
        None, help="cross-encoder that scores the candidates again", place="model"
    )
    sampling: Literal["clean", "top", "random"] = setting(
        "clean", help="take the candidates least likely to be relevant, the highest, or any"
    )
    median_rank: int | None = setting(
        None, help="how hard clean negatives are; lower is harder (default: 24)", minimum=1
    )
    range_min: int = setting(0, help="skip this many of the best candidates", minimum=0)
    range_max: int | None = setting(None, help="take no candidate below this rank", minimum=1)
    min_score: float | None = setting(None, help="lowest score of a negative")
    max_score: float | None = setting(None, help="highest score of a negative")
    absolute_margin: float | None = setting(
        None, help="a negative scores at least this much less than the positive"
    )
    relative_margin: float | None = setting(
        None, help="the same, as a share of the positive's score, such as 0.05"
    )

    @property
    def has_margin(self) -> bool:
        return self.absolute_margin is not None or self.relative_margin is not None

    @property
    def retriever_order(self) -> list[RetrieverName]:
        """Each retriever once. The first gives the scores: the encoder, if it is among them."""
        return sorted(dict.fromkeys(self.retrievers), key=lambda name: name != "dense")

    @property
    def has_further_scores(self) -> bool:
        """Whether a candidate has other scores than the one that the filters read."""
        return bool(self.rescorer) or len(self.retriever_order) > 1

    def explanation(self, count: int, unit: str = "pair") -> list[str]:
        """What the miner does under these settings, as steps for a card."""
        ranking = " and ".join(_RANKINGS[name] for name in self.retriever_order)
        limits = [
            f"{flag(name)} {value}"
            for name in _LIMITS
            if (value := getattr(self, name)) != getattr(Mining, name)
        ]
        return [
            f"For each anchor, the documents were ranked by {ranking}"
            + (", and a cross-encoder scored the best again." if self.rescorer else "."),
            "The anchor's positives, texts linked to it by other pairs and near-copies of either "
            "were set aside"
            + (f", as were candidates outside {', '.join(limits)}" * bool(limits))
            + ". An anchor with too few candidates left was searched deeper.",
            f"Each {unit} took the {count} candidates {_CHOICES[self.sampling]}.",
        ]

    def check(self) -> None:
        super().check()
        if not self.retrievers:
            raise PairsmithError("--retrievers is empty. Choose from: dense, bm25, tfidf.")
        if self.range_max is not None and self.range_max <= self.range_min:
            raise PairsmithError(
                f"--range-max is {self.range_max}; it must be above --range-min, {self.range_min}."
            )
        low, high = self.min_score, self.max_score
        if low is not None and high is not None and low > high:
            raise PairsmithError(f"--min-score is {low}; it must be at most --max-score, {high}.")
        if self.median_rank is not None and self.sampling != "clean":
            raise PairsmithError(
                f"--median-rank steers --sampling clean, not {self.sampling}. "
                "Use --range-min and --range-max instead."
            )
