"""Random numbers that follow from the seed and a record's key, never from order or workers."""

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from .arrays import Keys


def mix(first: Keys, second: Keys | np.uint64) -> Keys:
    """One well-spread key from two, in order: the SplitMix64 finaliser. Arrays broadcast."""
    state = first * np.uint64(0x9E3779B97F4A7C15) + second
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Keys = state ^ (state >> np.uint64(31))
    return mixed


def uniform(keys: Keys, seed: int, purpose: str) -> NDArray[np.float64]:
    """A number in [0, 1) for each key. Draws for different purposes are independent."""
    return (mix(keys, _salt(seed, purpose)) >> np.uint64(11)) / float(1 << 53)


def generator(key: int, seed: int, purpose: str) -> np.random.Generator:
    """A stream of random numbers for one record."""
    return np.random.default_rng([int(key), int(_salt(seed, purpose))])


def _salt(seed: int, purpose: str) -> np.uint64:
    return np.uint64(xxh3_64_intdigest(f"{seed}:{purpose}".encode()))
