"""The miner: retrieve candidates, filter them, and choose each pair's negatives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.arrays import Floats, Ints, Mask
from ...core.models.encoder import Encoder
from ...core.models.scorer import Scorer
from ...core.randomness import mix, uniform
from ...core.runtime import Runtime
from ...core.search.bm25 import count_stems
from ...core.search.tfidf import TermCounts, counted, fit_tfidf
from ...core.text import BLANK_KEY
from . import relatives
from .collection import Collection, distinct_sides
from .doubt import weigh
from .likeness import Space
from .pools import Needs, Pools, Sieve
from .retrievers import Dense, Fused, Lexical, Rescorer, Retriever
from .selection import cheapest, cleanest, median_rank, pool_width
from .settings import Mining, RetrieverName

_CELLS_A_BLOCK = 1 << 21
_FUSED_DEPTH = 16  # a fusion of shorter lists is little more than a tie


@dataclass(frozen=True)
class Negatives:
    """For each pair, its negatives, the highest score first. An anchor's pairs are adjacent."""

    pairs: Ints
    """Rows of the collection's pairs."""
    positive_scores: Floats
    documents: Ints
    """Positions in the collection's documents. Unfilled slots come last, and hold -1."""
    ranks: Ints
    """From 1, among all documents but the anchor's positives."""
    scores: Floats
    """The rescorer's if there is one, else the encoder's, else the first retriever's."""
    doubts: Floats
    """Above 0, more likely than its fellow candidates to be relevant. NaN unless `clean`."""


class Miner:
    """Never gives an anchor its positives, texts linked to it, near-copies or blanks."""

    def __init__(
        self, collection: Collection, settings: Mining, runtime: Runtime, seed: int = 0
    ) -> None:
        self._settings, self._runtime, self._seed = settings, runtime, seed
        encoder, scorer = open_models(settings, runtime)
        self.sides = sides = distinct_sides(collection)
        anchors, documents = sides.anchors.texts, sides.documents.texts
        words = TermCounts(documents, runtime)
        blocks = words if "tfidf" in settings.retrievers else counted(documents, runtime)
        self._stems = count_stems(counted(anchors, runtime), blocks, runtime)
        self._dense = None
        if encoder:
            asked = encoder.encode(anchors, "query", settings.query_prompt)
            offered = encoder.encode(documents, "document", settings.document_prompt)
            self._dense = Dense(asked, offered, runtime)
        self._retrievers = {name: self._retriever(name, words) for name in settings.retriever_order}
        each = list(self._retrievers.values())
        ties = {"linked to the anchor by other pairs": relatives.chains(sides)}
        if (groups := collection.groups) is not None:
            ties["in a positive's group"] = relatives.shared_groups(sides, collection, groups)
        self._sieve = Sieve(
            settings,
            Fused(each) if len(each) > 1 else each[0],
            Rescorer(scorer, sides) if scorer else None,
            Space(sides, self._stems, self._dense),
            relatives.positives(sides),
            ties,
            runtime,
        )

    def mine(
        self, pairs: Ints, count: int | Ints, available: Mask | None = None
    ) -> Iterator[Negatives]:
        """`count` negatives for each of these pairs, among the `available` documents."""
        if not len(pairs):
            return
        side = self.sides.documents
        usable = side.keys != BLANK_KEY
        if available is not None:
            usable[side.numbers[~available & (side.numbers >= 0)]] = False
        counts = np.broadcast_to(count, len(pairs))
        most = max(int(counts.max()), 1)
        order = np.argsort(self.sides.pairs[pairs, 0], kind="stable")
        anchors = self.sides.pairs[pairs[order], 0]
        # Blocks are even and do not follow --memory, since rivals are counted within a block.
        blocks = -(-len(pairs) * pool_width(self._settings, most, len(side)) // _CELLS_A_BLOCK)
        cuts = np.searchsorted(anchors, anchors[np.arange(blocks) * len(pairs) // blocks])
        for block in np.split(order, np.unique(cuts)[1:]):
            yield self._mine(pairs[block], counts[block], most, usable)

    def scores(self, anchors: Ints, documents: Ints) -> dict[RetrieverName, Floats]:
        """Each retriever's score of the collection's anchors with the documents beside them."""
        at = self.sides.anchors.numbers[anchors], self.sides.documents.numbers[documents]
        return {name: retriever.score(*at) for name, retriever in self._retrievers.items()}

    def retrieves(self, pairs: Ints, depth: int) -> Mask:
        """Which of these pairs have their positive among their anchor's `depth` best documents."""
        anchors, positives = self.sides.pairs[pairs].T
        scores, listed = self._sieve.retriever.search(anchors, max(depth, _FUSED_DEPTH))
        found: Mask = ((listed == positives[:, None]) & (scores != 0))[:, :depth].any(axis=1)
        return found

    def refused(self, anchors: Ints, candidates: Ints) -> Mask:
        """Which of each anchor's row of candidates may not be its negative, whatever the scores.

        Positions are the collection's. A later copy of a document is refused too.
        """
        side, sieve = self.sides.documents, self._sieve
        anchors, documents = self.sides.anchors.numbers[anchors], side.numbers[candidates].clip(0)
        refused: Mask = (side.firsts[documents] != candidates) | (side.keys[documents] == BLANK_KEY)
        for ties in sieve.positives, *sieve.ties.values():
            refused |= ties.between(anchors, documents)
        return refused | sieve.space.likeness(anchors, documents, ~refused).copies

    def _retriever(self, name: RetrieverName, words: TermCounts) -> Retriever:
        if name == "dense" and self._dense:
            return self._dense
        if name == "bm25":
            index = self._stems.bm25_index(self._runtime)
            return Lexical(self._stems.queries, index, self._runtime)
        tfidf = fit_tfidf(words, self._runtime)
        return Lexical(tfidf.transform(self.sides.anchors.texts), tfidf.documents, self._runtime)

    def _mine(self, pairs: Ints, counts: Ints, most: int, available: Mask) -> Negatives:
        settings, sieve = self._settings, self._sieve
        anchors, positives = self.sides.pairs[pairs].T
        positive_scores = (sieve.rescorer or sieve.retriever).score(anchors, positives)
        ceilings = _ceilings(positive_scores, settings)
        _, first, row_of = np.unique(np.c_[anchors, ceilings, counts], True, True, axis=0)
        needs = Needs(anchors[first], ceilings[first], counts[first], np.bincount(row_of))
        pools = sieve.pools(needs, pool_width(settings, most, len(available)), available)
        places, doubts = self._choose(needs, pools, most, available)
        scores = np.take_along_axis(pools.scores, places, axis=1)
        order = np.argsort(np.where(places < 0, np.inf, -scores), axis=1, kind="stable")
        places = np.take_along_axis(places, order, axis=1)[row_of]
        at, filled = (row_of[:, None], places), places >= 0

        slots = self._runtime.ledger.stage("Choose negatives", "negatives")
        slots.see(counts.sum())
        slots.drop("too few candidates pass the filters", counts.sum() - filled.sum())
        documents = np.where(filled, self.sides.documents.firsts[pools.documents[at]], -1)
        ranks = pools.ranks[at] * filled
        return Negatives(pairs, positive_scores, documents, ranks, pools.scores[at], doubts[at])

    def _choose(
        self, needs: Needs, pools: Pools, most: int, available: Mask
    ) -> tuple[Ints, Floats]:
        """The places that each row takes in its pool, and the doubt of every place."""
        settings, sieve = self._settings, self._sieve
        anchors = needs.anchors
        choose = partial(cheapest, pools=pools, needs=needs, most=most)
        unknown = np.full_like(pools.scores, np.nan)
        if settings.sampling == "top":
            return choose(-pools.scores if sieve.rescorer else pools.ranks), unknown
        if settings.sampling == "random":
            asked, offered = self.sides.anchors.keys, self.sides.documents.keys
            keys = mix(asked[anchors, None], offered[pools.documents])
            return choose(uniform(keys, self._seed, "negatives")), unknown
        closeness = pools.scores
        if sieve.rescorer:
            row, column = np.nonzero(pools.filled)
            closeness = np.zeros_like(closeness)
            closeness[row, column] = sieve.retriever.score(
                anchors[row], pools.documents[row, column]
            )
        doubts = weigh(anchors, pools, closeness, bool(sieve.rescorer), sieve.space, self._runtime)
        # Where other splits hold most documents, the usual rank would leave nothing to choose.
        median = median_rank(settings, most, len(available))
        if settings.median_rank is None and available.any():
            median = max(median, int(most / available.mean()))
        return cleanest(doubts, pools, needs, most, median), doubts


def open_models(settings: Mining, runtime: Runtime) -> tuple[Encoder | None, Scorer | None]:
    """Finds the models, so that a wrong name fails early. No weights are loaded yet."""
    dense, length = "dense" in settings.retrievers, settings.max_length
    encoder = Encoder(settings.encoder, runtime, length) if dense else None
    return encoder, Scorer(settings.rescorer, runtime, length) if settings.rescorer else None


def _ceilings(positive_scores: Floats, settings: Mining) -> Floats:
    """Margins are measured from each pair's own positive, so a junk one starves only itself."""
    ceilings = np.full_like(positive_scores, np.inf)
    if (margin := settings.absolute_margin) is not None:
        ceilings = np.minimum(ceilings, positive_scores - margin)
    if (margin := settings.relative_margin) is not None:
        ceilings = np.minimum(ceilings, positive_scores - margin * np.abs(positive_scores))
    return ceilings
