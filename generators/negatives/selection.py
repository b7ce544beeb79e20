"""Choosing negatives from the pools."""

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats, Ints
from .pools import Needs, Pools
from .settings import Mining

MEDIAN_RANK = 24
_PRICES = 0.1, 8.0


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
    return max(min(2 * depth + 2, documents), 3 * count)


def cheapest(costs: NDArray[np.number], pools: Pools, needs: Needs, most: int) -> Ints:
    """The cheapest places that each row needs, in `most` columns. -1 where there is none."""
    places = np.argsort(np.where(pools.filled, costs, np.inf), axis=1, kind="stable")[:, :most]
    wanted = np.arange(most) < needs.counts[:, None]
    return np.where(wanted & np.take_along_axis(pools.filled, places, axis=1), places, -1)


def cleanest(doubts: Floats, pools: Pools, needs: Needs, most: int, median: int) -> Ints:
    """The least doubtful places that keep the median rank at `median`.

    Deeper candidates are cleaner but teach less, so depth has a price. One price holds for all
    anchors: those with clean candidates near the top take them, and let the others go deeper.
    """
    depths = np.log(pools.ranks.clip(min=1), dtype=np.float32)
    low, high = _PRICES
    for _ in range(12):
        price = (low * high) ** 0.5
        places = cheapest(doubts + price * depths, pools, needs, most)
        deep = np.take_along_axis(pools.ranks, places, axis=1) > median
        balance = needs.pairs @ (np.where(deep, 1, -1) * (places >= 0)).sum(axis=1)
        low, high = (price, high) if balance >= 0 else (low, price)
    return cheapest(doubts + high * depths, pools, needs, most)
