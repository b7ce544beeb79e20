"""How likely each candidate is to be a translation, by the mixture fitted to its language pair."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Ints, release
from .candidates import Candidates, Links, Side
from .mixture import Doubles, Evidence, Mixture, fit, fit_share, logit

_FEWEST_CANDIDATES = 4
_FITTED_PAIRS = 100_000


@dataclass(frozen=True)
class Confidence:
    """Pairs that are each other's best are far likelier than the rest, so each has its share."""

    candidates: Candidates
    mixture: Mixture
    partners: Ints
    """For each source, the target that is its best and whose best it is, or -1."""
    other_share: float = 0.5

    def among(self, proposed: Links) -> Confidence:
        """The same, with the share of translations among the rest of these pairs."""
        support = [np.empty(0)]
        for links in proposed.pick(self.partners[proposed.sources] != proposed.targets).batches():
            seen = _evidence(self.candidates, links)
            support.append(self.mixture.support(seen)[self.mixture.stands_out(seen)])
        return replace(self, other_share=fit_share(np.concatenate(support)))

    def log_odds(self, links: Links) -> Doubles:
        seen, mixture = _evidence(self.candidates, links), self.mixture
        others = np.where(mixture.stands_out(seen), logit(self.other_share), -np.inf)
        mutual = self.partners[links.sources] == links.targets
        return mixture.support(seen) + np.where(mutual, logit(mixture.share), others)


def fit_confidence(candidates: Candidates) -> Confidence | None:
    """None if a side has too few sentences to make a crowd."""
    mutual = candidates.best("ratio", "intersection")
    crowd = min(candidates.source.rows.shape[1], candidates.target.rows.shape[1])
    if crowd < _FEWEST_CANDIDATES or not len(mutual.sources):
        return None
    partners = np.full(len(candidates.source.keys), -1)
    partners[mutual.sources] = mutual.targets
    sample = mutual.pick(slice(None, None, len(mutual.sources) // _FITTED_PAIRS + 1))
    mixture = fit(_evidence(candidates, sample), _chance_lead(candidates, sample))
    return Confidence(candidates, mixture, partners)


def _evidence(candidates: Candidates, links: Links) -> Evidence:
    source, target = candidates.source, candidates.target
    crowd = (
        _others(source, links.sources, links.targets)
        + _others(target, links.targets, links.sources)
    ) / 2
    lead = _closeness(links.cosines) - crowd
    lengths = source.lengths[links.sources] / target.lengths[links.targets]
    return Evidence(lead.clip(1e-3), np.log(crowd.clip(0.05)), np.log(lengths))


def _chance_lead(candidates: Candidates, links: Links) -> float:
    """The lead to expect of a sentence that has no translation.

    In the tail of a distribution, the gap below the j-th largest value averages `scale / j`.
    """
    leads = []
    for side, rows in (candidates.source, links.sources), (candidates.target, links.targets):
        gaps = -np.diff(_closeness(side.cosines[rows]))
        release(side.cosines)
        ranks = np.arange(1, gaps.shape[1] + 1)
        scale = (gaps * ranks)[:, max(1, len(ranks) // 4) :].mean(axis=1)
        leads.append(scale * np.cumsum(1 / ranks).mean())
    return max(float(np.median(np.mean(leads, axis=0))), 1e-3)


def _closeness(cosines: Floats) -> Doubles:
    closeness: Doubles = -np.log((1 - cosines.astype(float)).clip(1e-3))
    return closeness


def _others(side: Side, own: Ints, partners: Ints) -> Doubles:
    """The mean closeness of each sentence's candidates, less its partner or else its last one."""
    closeness = _closeness(side.cosines[own])
    release(side.cosines)
    left_out = closeness[np.arange(len(own)), side.ranks(own, partners) - 1]
    mean: Doubles = (closeness.sum(axis=1) - left_out) / (closeness.shape[1] - 1)
    return mean
