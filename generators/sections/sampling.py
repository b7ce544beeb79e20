"""Sampling positives and a negative for each, for a whole window of documents at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.arrays import Ints, Keys, Mask, ranges
from ...core.ledger import Ledger
from ...core.randomness import mix, uniform
from ...core.text import BLANK_KEY, text_keys
from .partners import Pool, find_partners
from .units import Runs, runs, structure

_AMPLE = 2
"""Candidates for each of a section's pairs, from which two can safely share an anchor."""
_REUSE = 0.25
"""How much worse a match in log length may be, for a negative that its column holds already.
Such a text is then seen with both labels, and costs no bytes in the shard."""


class Triplets(NamedTuple):
    """Rows of the units. Each triplet gives two pairs, with the anchor on the same side."""

    anchor: Ints
    positive: Ints
    negative: Ints
    anchor_first: Mask

    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """The first and second units and the label, with a positive and its negative in turn."""
        anchor, first = self.anchor.repeat(2), self.anchor_first.repeat(2)
        other = np.column_stack([self.positive, self.negative]).ravel()
        labels = np.tile([1, 0], len(self.anchor))
        return np.where(first, anchor, other), np.where(first, other, anchor), labels


@dataclass(frozen=True)
class Sampler:
    count: int
    by_heading: bool
    """Positives share a heading across documents, rather than a section."""
    across: bool
    """Negatives come from other documents, rather than other sections."""
    seed: int

    def sample(self, units: pa.Table, ledger: Ledger) -> Triplets:
        documents, sections = structure(units)
        keys = units["key"].to_numpy()
        shuffled = np.lexsort([uniform(keys, self.seed, "order"), sections.of])
        draws = (uniform(keys, self.seed, "partner") * 2.0**53).astype(np.uint64)
        if not self.by_heading:
            topics, lack = sections.of.astype(np.uint64), "only one paragraph"
            pairs, turns = self._within_sections(sections, shuffled)
        else:
            topics, lack = text_keys(units["heading"].dictionary_encode()), "heading not shared"
            pairs, turns = self._under_one_heading(topics, documents, sections, shuffled, draws)
        unpaired = np.bincount(sections.of[pairs[:, 0]], minlength=len(sections.starts)) == 0
        ledger.stage("Sample positives", "sections").sift(len(unpaired), {lack: unpaired})

        # Sides alternate along a section's chain of pairs, so that most texts stay in one column.
        coins = uniform(keys[sections.starts], self.seed, "side") < 0.5
        first = coins[sections.of[pairs[:, 0]]] ^ (turns % 2 == 1)
        if not self.across:
            pool, lack = Pool(documents, sections), "no other section to draw a negative from"
        else:
            whole = runs(np.zeros(len(units), np.int64))
            pool, lack = Pool(whole, documents), "no other document to draw a negative from"
        lengths = np.log(units["length"].to_numpy(), dtype=np.float32)
        # A text of an unusual length is hard to match, so it stays, where there is a choice.
        typical = (np.add.reduceat(lengths, pool.within.starts) / pool.within.sizes)[pool.within.of]
        oddity = np.abs(lengths - typical)[pairs]
        turn = (oddity[:, 1] > oddity[:, 0]) & (pool.sizes(pairs[:, 0]) >= _AMPLE * self.count)
        pairs, first = np.where(turn[:, None], pairs[:, ::-1], pairs), first ^ turn
        row_draws = mix(draws[pairs[:, 0]], draws[pairs[:, 1]])
        negative, sides = _negatives(pairs, first, lengths, topics, pool, row_draws)
        rows = np.flatnonzero(
            ledger.stage("Sample negatives", "positive pairs").sift(
                len(pairs), {lack: negative < 0}
            )
        )
        side = sides[rows]
        return Triplets(
            pairs[rows, side], pairs[rows, 1 - side], negative[rows], first[rows] ^ (side == 1)
        )

    def _within_sections(self, sections: Runs, shuffled: Ints) -> tuple[Ints, Ints]:
        """A section's shuffled paragraphs form a ring: neighbours pair first, then next but one."""
        sizes = sections.sizes
        section, turns = _turns(np.minimum(self.count, sizes * (sizes - 1) // 2))
        start, size = sections.starts[section], sizes[section]
        here = turns % size
        there = (here + turns // size + 1) % size
        return shuffled[np.column_stack([start + here, start + there])], here

    def _under_one_heading(
        self, topics: Keys, documents: Runs, sections: Runs, shuffled: Ints, draws: Keys
    ) -> tuple[Ints, Ints]:
        section, turns = _turns(self.count * (topics[sections.starts] != BLANK_KEY))
        here = turns % sections.sizes[section]
        anchors = shuffled[sections.starts[section] + here]
        by_topic = np.argsort(topics, kind="stable")
        places = np.argsort(by_topic)[anchors]
        partners, _ = find_partners(
            np.column_stack([places, places]),
            mix(draws[anchors], turns.astype(np.uint64)),
            Pool(runs(topics[by_topic]), runs(topics[by_topic], documents.of[by_topic])),
            lambda _, __, candidates: np.zeros(candidates.shape),
        )
        return np.column_stack([anchors, by_topic[partners]])[partners >= 0], here[partners >= 0]


def _turns(counts: Ints) -> tuple[Ints, Ints]:
    """Each position as often as its count says, and a number from 0 for each time."""
    return np.repeat(np.arange(len(counts)), counts), ranges(0, counts)


def _negatives(
    pairs: Ints, first: Mask, lengths: NDArray[np.float32], topics: Keys, pool: Pool, draws: Keys
) -> tuple[Ints, Ints]:
    """One text of each pair is swapped for another of about its length, from another topic."""
    columns = np.column_stack([~first, first]).astype(np.int64)
    surcharge = np.full((2, len(lengths)), _REUSE, np.float32)
    surcharge[columns, pairs] = 0

    def cost(rows: Ints, side: int, candidates: Ints) -> NDArray[np.floating]:
        swapped = pairs[rows, 1 - side, None]
        costs: NDArray[np.floating] = np.abs(lengths[candidates] - lengths[swapped])
        costs += surcharge[columns[rows, 1 - side, None], candidates]
        costs[topics[candidates] == topics[swapped]] = np.inf
        return costs

    return find_partners(pairs, draws, pool, cost)
