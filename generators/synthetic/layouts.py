"""The configs of a paraphrase dataset, each a projection of its raw rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from ...core.dataset.config import Column, Config, text_column
from ...core.randomness import uniform
from ...core.text import text_keys
from .kinds import GENERATED_NEGATIVE, Kind

TARGET, HARD_TARGET, SPREAD = 0.9, 0.85, 0.05

_PAIR = (
    text_column("sentence1", "the reference"),
    text_column("sentence2", "a text to compare with it"),
    Column("score", pa.float32(), "the cross-encoder's similarity of the two"),
)
_TRIPLET = (
    text_column("anchor", "the reference"),
    text_column("positive", "one of its variants"),
    text_column("negative", "a text that does not mean the same"),
)


def configs(kinds: Sequence[Kind], seed: int) -> tuple[Config, ...]:
    variants = [kind.name for kind in kinds if not kind.contradicts]
    usual, hard = (partial(choose, variants, target, seed) for target in (TARGET, HARD_TARGET))
    near, harder = (
        f"one variant a reference, most often scored near {t}" for t in (TARGET, HARD_TARGET)
    )
    offered = [
        Config("pair-score", near, _PAIR, usual),
        Config("pair-score-hard", harder, _PAIR, hard),
        Config(
            "pair-score-all",
            "every variant, and the negative from the passage",
            _PAIR,
            partial(_all_pairs, [*variants, "negative"]),
        ),
        Config("triplet", f"{near}, and a negative from its passage", _TRIPLET, usual),
        Config("triplet-hard", f"{harder}, and a negative from its passage", _TRIPLET, hard),
        Config("raw", "every text and score, and where they came from", raw_columns(kinds)),
    ]
    if GENERATED_NEGATIVE in kinds:
        offered.insert(
            -1,
            Config(
                "triplet-generated",
                f"{near}, and a negative with one fact changed",
                _TRIPLET,
                lambda raw: _with_generated_negative(usual(raw)),
            ),
        )
    return tuple(offered)


def raw_columns(kinds: Sequence[Kind]) -> tuple[Column, ...]:
    scored = {"negative": "the best-scoring other run of sentences in the same passage"}
    scored |= {kind.name: kind.meaning for kind in kinds}
    return (
        text_column("reference", "one to three sentences of an article"),
        *(text_column(name, meaning) for name, meaning in scored.items()),
        *(
            Column(f"{name}_score", pa.float32(), f"similarity of {name} to the reference")
            for name in scored
        ),
        Column("model_id", pa.string(), "the language model that wrote the variants"),
        Column("cross_encoder", pa.string(), "the model that gave the scores"),
        Column("document_id", pa.string(), "the article"),
    )


def choose(variants: Sequence[str], target: float, seed: int, raw: pa.Table) -> pa.Table:
    """One variant a row, with weight exp(-((score - target) / SPREAD)^2 / 2)."""
    scores = np.stack([raw[f"{name}_score"].to_numpy() for name in variants], axis=1)
    exponents = -(((scores.astype(np.float64) - target) / SPREAD) ** 2) / 2
    bounds = np.exp(exponents - exponents.max(axis=1, keepdims=True)).cumsum(axis=1)
    draws = uniform(text_keys(raw["reference"]), seed, f"variant near {target}") * bounds[:, -1]
    chosen = (bounds <= draws[:, None]).sum(axis=1)
    pairs = _all_pairs(variants, raw).take(np.arange(len(raw)) * len(variants) + chosen)
    added = {"anchor": raw["reference"], "positive": pairs["sentence2"]}
    negatives = [name for name in raw.column_names if name in ("negative", GENERATED_NEGATIVE.name)]
    return pa.table(
        {name: pairs[name] for name in pairs.column_names} | added | {n: raw[n] for n in negatives}
    )


def _all_pairs(names: Sequence[str], raw: pa.Table) -> pa.Table:
    header = [column.name for column in _PAIR]
    stacked = pa.concat_tables(
        raw.select(["reference", name, f"{name}_score"]).rename_columns(header) for name in names
    )
    return stacked.take(np.arange(len(stacked)).reshape(len(names), -1).T.ravel())


def _with_generated_negative(triplets: pa.Table) -> pa.Table:
    renamed = triplets.drop_columns("negative").rename_columns(
        {GENERATED_NEGATIVE.name: "negative"}
    )
    return renamed.drop_null()
