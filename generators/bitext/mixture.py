"""The threshold that sets itself: a mixture of translations and chance matches, without labels.

A pair's *lead* is how many times nearer, on a log scale, its two sentences are to each other than
to their other candidates. Leads of translations form a bell. A chance match is only the nearest
of a crowd, so its lead is small, with a long tail, and grows with the crowd's closeness.
Translations also keep to one ratio of lengths, and chance matches do not.

One hump alone could be either kind. The gaps between deeper candidates settle which: they hold
no translation, and they foretell how far the nearest of a crowd leads by chance.
"""

import math
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Mask

type Doubles = NDArray[np.float64]

# Chance leads are close to normal after this Box-Cox power. At 1/3 they would be gamma, whose
# tail has no room for sentences that retell a story; at 0 log-normal, which hides translations.
_POWER = 1 / 6
# Each starting value counts as a few pairs, which steadies the fit on small inputs. On large ones
# it counts as a share of them: else, where translations are rare, their bell drifts off to patch
# a small misfit among the many chance matches.
_PRIOR_PAIRS = 4
_PRIOR_SHARE = 0.005
# Chance matches may lead by about twice what was foretold. A hump beyond that is translations.
_MOST_CHANCE = 0.7
# Without a floor, lengths that never vary would count for translations in every pair.
_LEAST_LENGTH_VARIANCE = 0.005
_TAIL_FREEDOM = 4
_ITERATIONS = 200
# How much worse than the target, in odds, any single kept pair may be.
_WORST_ODDS = 49


class Evidence(NamedTuple):
    lead: Doubles
    crowd: Doubles
    """The log of the mean closeness of the other candidates."""
    length: Doubles
    """The log of the ratio of the two lengths."""


@dataclass(frozen=True)
class Mixture:
    """The defaults are where a fit starts, and its priors."""

    unit: float
    """The expected chance lead, in which chance leads are measured."""
    usual_crowd: float
    share: float = 0.5
    """Of translations."""
    lead: float = 1.3
    lead_variance: float = 0.16
    chance: float = 0.0
    chance_slope: float = 0.0
    chance_variance: float = 0.2
    length: float = 0.0
    length_variance: float = 0.02
    chance_length_variance: float = 0.08

    def support(self, seen: Evidence) -> Doubles:
        """The log of how much likelier the evidence is for a translation than for chance."""
        # Beyond the two humps, the ratio of two vanishing tails says nothing.
        lead = seen.lead.clip(self._usual(seen), self.lead + math.sqrt(self.lead_variance))
        chance = _normal(self._box_cox(lead) - self._chance_centre(seen), self.chance_variance)
        ratio: Doubles = (
            _normal(lead - self.lead, self.lead_variance)
            - (chance + _POWER * np.log(lead / self.unit) - np.log(lead))
            + _student(seen.length - self.length, self.length_variance)
            - _student(seen.length - self.length, self.chance_length_variance)
        )
        return ratio

    def stands_out(self, seen: Evidence) -> Mask:
        """Which pairs lead by more than the usual chance match."""
        return seen.lead > self._usual(seen)

    def refit(self, seen: Evidence, true: Doubles) -> Mixture:
        """The most probable parameters, given each pair's probability of being a translation."""
        prior, false = Mixture(self.unit, self.usual_crowd), 1 - true
        lead = _mean(seen.lead, true, prior.lead)
        chances, crowd = self._box_cox(seen.lead), seen.crowd - self.usual_crowd
        chance = min(_mean(chances - self.chance_slope * crowd, false, prior.chance), _MOST_CHANCE)
        slope = (false * crowd * (chances - chance)).sum() / ((false * crowd**2).sum() + 0.5)
        length = _mean(seen.length, true, self.length)
        squares = (seen.length - length) ** 2

        def spread(weights: Doubles, variance: float, start: float) -> float:
            damped = squares * (_TAIL_FREEDOM + 1) / (_TAIL_FREEDOM + squares / variance)
            return max(_mean(damped, weights, start), _LEAST_LENGTH_VARIANCE)

        narrow = spread(true, self.length_variance, prior.length_variance)
        wide = spread(false, self.chance_length_variance, prior.chance_length_variance)
        return replace(
            self,
            share=_share(true),
            lead=lead,
            lead_variance=_mean((seen.lead - lead) ** 2, true, prior.lead_variance),
            chance=chance,
            chance_slope=float(slope),
            chance_variance=_mean(
                (chances - chance - slope * crowd) ** 2, false, prior.chance_variance
            ),
            length=length,
            length_variance=narrow,
            chance_length_variance=max(narrow, wide),
        )

    def _usual(self, seen: Evidence) -> Doubles:
        lead: Doubles = (1 + _POWER * self._chance_centre(seen)).clip(0.01) ** (1 / _POWER)
        return (self.unit * lead).clip(max=self.lead)

    def _chance_centre(self, seen: Evidence) -> Doubles:
        return self.chance + self.chance_slope * (seen.crowd - self.usual_crowd)

    def _box_cox(self, lead: Doubles) -> Doubles:
        return ((lead / self.unit) ** _POWER - 1) / _POWER


def fit(seen: Evidence, unit: float) -> Mixture:
    """Expectation-maximisation, on pairs that are each other's best."""
    clearest = seen.lead >= np.quantile(seen.lead, 0.95)
    prior = Mixture(unit, float(np.median(seen.crowd)))
    mixture = replace(prior, length=float(np.median(seen.length[clearest])))
    for _ in range(_ITERATIONS):
        true = probability(mixture.support(seen) + logit(mixture.share))
        before, mixture = mixture, mixture.refit(seen, true)
        if np.allclose(astuple(before), astuple(mixture), rtol=1e-4, atol=1e-6):
            break
    return mixture


def fit_share(support: Doubles) -> float:
    """The share of translations among other pairs, with both kinds' shapes already known."""
    share = 0.5
    for _ in range(_ITERATIONS):
        before, share = share, _share(probability(support + logit(share)))
        if math.isclose(before, share, rel_tol=1e-3):
            break
    return share


def cut(log_odds: Doubles, precision: float) -> float:
    """The lowest threshold at which the pairs kept are expected to reach this precision.

    Sure pairs may not buy room for hopeless ones: at 0.98, each must be as likely right as wrong.
    """
    floor = round(logit(precision) - math.log(_WORST_ODDS), 9) + 0.0
    ordered = -np.sort(-log_odds[log_odds >= floor])
    reached = np.cumsum(probability(ordered)) >= precision * np.arange(1, len(ordered) + 1)
    if len(ordered) and reached.all():
        return floor
    last = ordered[reached][-1] if reached.any() else logit(precision)
    return float(last)


def probability(log_odds: Doubles) -> Doubles:
    chance: Doubles = (1 + np.tanh(log_odds / 2)) / 2
    return chance


def logit(share: float) -> float:
    return math.log(share / (1 - share))


def _share(true: Doubles) -> float:
    return float(true.sum() + 0.5) / (len(true) + 1)


def _mean(values: Doubles, weights: Doubles, prior: float) -> float:
    pairs = max(_PRIOR_PAIRS, _PRIOR_SHARE * len(values))
    return float(((weights * values).sum() + pairs * prior) / (weights.sum() + pairs))


def _normal(offsets: Doubles, variance: float) -> Doubles:
    """Log densities, less a constant that cancels."""
    return -(offsets**2 / variance + math.log(variance)) / 2


def _student(offsets: Doubles, variance: float) -> Doubles:
    tail: Doubles = (_TAIL_FREEDOM + 1) * np.log1p(offsets**2 / (variance * _TAIL_FREEDOM))
    return -(tail + math.log(variance)) / 2
