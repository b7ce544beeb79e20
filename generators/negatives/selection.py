"""Choosing negatives from the pools."""

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Ints
from ...core.search.ranking import best, indices_of, ranked
from .pools import Needs, Pools
from .settings import Mining

MEDIAN_RANK = 24
_PRICES = 0.01, 10.0
_SPREADING_ROUNDS = 3


def median_rank(settings: Mining, count: int, documents: int) -> int:
    """The hardness to aim for. In a small corpus, rank 24 would be no better than chance."""
    usual = max(min(MEDIAN_RANK, documents // 10), 2 * count)
    return settings.median_rank or settings.range_min + usual


def pool_width(settings: Mining, count: int, documents: int) -> int:
    """How many candidates the sampling chooses among."""
    allowed = settings.range_max and settings.range_max - settings.range_min
    if settings.sampling == "top" and not settings.rescorer:
        return count
    if settings.sampling != "clean" and allowed:
        return max(min(allowed, documents), count)
    depth = median_rank(settings, count, documents) - settings.range_min
    return max(min(int(2.5 * depth), documents), 3 * count)


def cheapest(costs: NDArray[np.floating] | Ints, pools: Pools, needs: Needs, most: int) -> Ints:
    """The cheapest places that each row needs, in `most` columns. -1 where there is none."""
    gains = np.where(pools.filled, -costs, -np.inf).astype(np.float32)
    places = indices_of(best(ranked(gains, np.arange(gains.shape[1])), most))
    wanted = np.arange(most) < needs.counts[:, None]
    return np.where(wanted & np.take_along_axis(pools.filled, places, axis=1), places, -1)


def cleanest(doubts: Floats, pools: Pools, needs: Needs, most: int, median: int) -> Ints:
    """The least doubtful places that keep the median rank at `median`.

    Some documents look irrelevant to every anchor. A model that met them again and again would
    learn only to shun them, so each round makes the much-taken ones dearer.
    """
    documents, number = np.unique(pools.documents, return_inverse=True)
    uses = np.zeros(len(documents), np.float32)
    odds = np.exp(doubts)
    places = _priced(odds, pools, needs, most, median)
    for rounds in range(1, _SPREADING_ROUNDS + 1):
        taken = np.take_along_axis(number, places, axis=1)[places >= 0]
        uses += (np.bincount(taken, minlength=len(uses)) - uses) / rounds
        dearness = np.sqrt((1 + uses) / (1 + uses.mean()))
        places = _priced(odds * dearness[number], pools, needs, most, median)
    return places


def _priced(odds: Floats, pools: Pools, needs: Needs, most: int, median: int) -> Ints:
    """Deeper candidates are cleaner but teach less, so depth has a price, found by bisection.

    One price holds for all anchors: those with clean candidates near the top take them, and so
    let the others go deeper.
    """
    depths = np.log(pools.ranks.clip(min=1), dtype=np.float32)
    low, high = _PRICES
    for _ in range(10):
        price = (low * high) ** 0.5
        places = cheapest(odds + price * depths, pools, needs, most)
        deep = np.take_along_axis(pools.ranks, places, axis=1) > median
        balance = needs.pairs @ (np.where(deep, 1, -1) * (places >= 0)).sum(axis=1)
        low, high = (price, high) if balance >= 0 else (low, price)
    return cheapest(odds + high * depths, pools, needs, most)
