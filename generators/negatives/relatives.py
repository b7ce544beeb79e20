"""Documents that the pairs themselves tie to an anchor, and that so cannot be its negatives."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Ints, Keys, Mask, among, distinct
from ...core.randomness import mix
from ...core.splits import connected_groups
from ...core.text import BLANK_KEY
from .collection import Collection, Sides

_SMALL_CHAIN = 100


@dataclass(frozen=True)
class Ties:
    """An anchor and a document are tied if they carry a tag in common."""

    held: Keys
    """Sorted: each anchor's position mixed with each of its tags."""
    tags: Keys
    carriers: csr_array
    """Documents by `tags`."""

    def between(self, anchors: Ints, candidates: Ints) -> Mask:
        """Which of each anchor's row of candidates are tied to it."""
        tied = np.zeros(candidates.size, np.bool_)
        cells, columns = self.carriers[candidates.ravel()].tocoo().coords
        owners = anchors[cells // candidates.shape[1]].astype(np.uint64)
        tied[cells[among(mix(owners, self.tags[columns]), self.held)]] = True
        return tied.reshape(candidates.shape)


def positives(sides: Sides) -> Ties:
    anchors, documents = sides.links.T
    keys = sides.documents.keys[documents]
    return _ties(sides, [(anchors, keys)], [(documents, keys)])


def chains(sides: Sides) -> Ties:
    """The anchor's own text, and what other pairs link it to: with A-B and B-C, C is tied to A.

    A small connected group is tied as a whole. In a large one, as where many queries share
    documents, that would leave no negatives, so only texts up to two pairs apart are tied.
    """
    anchors, documents = sides.links.T
    asked, offered = sides.anchors.keys, sides.documents.keys
    left, right = asked[anchors], offered[documents]
    groups = connected_groups(left, right)
    _, number = np.unique(groups, return_inverse=True)
    sizes = np.bincount(number[np.unique(documents, return_index=True)[1]])
    small = sizes[number] <= min(_SMALL_CHAIN, len(offered) // 2)
    group_tags = mix(groups[small], BLANK_KEY)
    as_document, as_anchor = _find(asked, offered), _find(offered, asked)
    offers, asks = as_document[anchors] >= 0, as_anchor[documents] >= 0
    # Most anchors lead nowhere, and their tags would pile up on a much-shared positive.
    leading = offers | np.isin(anchors, anchors[asks])
    twins = np.flatnonzero(as_document >= 0)
    of_anchors = [
        (anchors[small], group_tags),
        (twins, asked[twins]),
        (anchors, right),
        (as_anchor[documents[asks]], left[asks]),
    ]
    of_documents = [
        (documents[small], group_tags),
        (as_document[anchors[small & offers]], group_tags[offers[small]]),
        (as_document[twins], asked[twins]),
        (documents[leading], left[leading]),
        (as_document[anchors[offers]], right[offers]),
    ]
    return _ties(sides, of_anchors, of_documents)


def shared_groups(sides: Sides, collection: Collection, groups: Keys) -> Ties:
    """Documents in the group of one of the anchor's positives."""
    members = np.flatnonzero((groups != BLANK_KEY) & (sides.documents.numbers >= 0))
    of_documents = sides.documents.numbers[members], groups[members]
    return _ties(sides, [(sides.pairs[:, 0], groups[collection.pairs[:, 1]])], [of_documents])


def _ties(
    sides: Sides, of_anchors: list[tuple[Ints, Keys]], of_documents: list[tuple[Ints, Keys]]
) -> Ties:
    held = np.concatenate([mix(anchors.astype(np.uint64), tags) for anchors, tags in of_anchors])
    documents, carried = map(np.concatenate, zip(*of_documents, strict=True))
    tags, columns = np.unique(carried, return_inverse=True)
    shape = len(sides.documents), max(len(tags), 1)
    carriers = csr_array((np.ones(len(columns), np.bool_), (documents, columns)), shape=shape)
    return Ties(distinct(held), tags, carriers)


def _find(keys: Keys, others: Keys) -> Ints:
    """Each key's position in `others`, or -1."""
    found = np.full(len(keys), -1)
    _, ours, theirs = np.intersect1d(keys, others, assume_unique=True, return_indices=True)
    found[ours] = theirs
    return found
