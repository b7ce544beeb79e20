"""The splitter. It assigns whole groups, such as articles or queries, never single rows."""

import math
import re
from collections.abc import Mapping

import numpy as np

from .arrays import Ints, Keys
from .errors import PairsmithError
from .randomness import uniform

DEFAULT_SHARES = {"train": 0.8, "validation": 0.1, "test": 0.1}
SPLIT_NAME = re.compile(r"(?!all\Z)\w+(\.\w+)*", re.ASCII | re.IGNORECASE)


def check_shares(shares: Mapping[str, float]) -> None:
    """Refuse split names that `load_dataset` would, and shares that do not add up to 1."""
    for name, share in shares.items():
        if not SPLIT_NAME.fullmatch(name):
            raise PairsmithError(
                f"--splits: {name!r} cannot name a split. Use letters, digits and underscores, "
                "and not 'all'."
            )
        if share < 0:
            raise PairsmithError(f"--splits: the share of {name} is {share}; it must be 0 or more.")
    if not math.isclose(total := sum(shares.values()), 1, abs_tol=1e-6):
        raise PairsmithError(
            f"--splits: the shares add up to {total:g}, not 1. "
            "Example: --splits train=0.8,validation=0.1,test=0.1"
        )


def split_by_key(keys: Keys, shares: Mapping[str, float], seed: int) -> Ints:
    """Each group's split, as a position in `shares`, from its key alone: for streams."""
    bounds = np.cumsum(list(shares.values()))
    return np.searchsorted(bounds / bounds[-1], uniform(keys, seed, "split"), side="right")


def split_by_size(keys: Keys, sizes: Ints, shares: Mapping[str, float], seed: int) -> Ints:
    """Each group's split, as a position in `shares`, with rows as near the shares as can be.

    `sizes` are the groups' rows. A group of more than half the smallest split goes, largest
    first, to the split with most room; the rest fill what is left in a seeded order.
    """
    room = np.array(list(shares.values())) * sizes.sum()
    splits = np.zeros(len(keys), np.int64)
    if not len(keys):
        return splits
    order = np.argsort(uniform(keys, seed, "split"), kind="stable")
    large = sizes[order] > room[room > 0].min() / 2
    for group in order[large][np.argsort(-sizes[order[large]], kind="stable")]:
        splits[group] = room.argmax()
        room[splits[group]] -= sizes[group]
    if len(rest := order[~large]):
        bounds = np.cumsum(room.clip(min=0))
        middles = (np.cumsum(sizes[rest]) - sizes[rest] / 2) / sizes[rest].sum()
        splits[rest] = np.searchsorted(bounds / bounds[-1], middles, side="right")
    return splits


def connected_groups(left: Keys, right: Keys) -> Keys:
    """For pairs of text keys, each pair's group: the least key that a chain of pairs reaches."""
    texts, nodes = np.unique(np.concatenate([left, right]), return_inverse=True)
    roots, ends = np.arange(len(texts)), nodes.reshape(2, -1)
    while (ends := ends[:, ends[0] != ends[1]]).size:
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(roots, further := roots[roots]):
            roots = further
        ends = roots[ends]
    groups: Keys = texts[roots[nodes[: len(left)]]]
    return groups
