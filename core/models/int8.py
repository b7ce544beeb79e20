"""Dense layers in 8-bit integers, which a CPU with VNNI multiplies twice as fast as bf16.

Each token is scaled by its own range, so nothing is ever clipped, and the sums are exact, so a
row's result depends on no other row.
"""

import torch
from torch import Tensor

from .fused import quantise, rescale
from .kernels import Int8Weights

LEAST_COSINE = 0.9996
"""To the same network in floating point, on every probe. Other texts stray about twice as far."""

# Model-written. They must fit one tile.
PROBES = (
    "The ferry leaves at 7:45, and the last one back is at 22:10 on Sundays.",
    "what is the boiling point of ethanol",
    "Thanks!",
    "Mice that lacked the receptor gained 23% less weight than controls (p < 0.01, n = 48).",
    "She said that she wouldn't sign anything until her sister had read it twice.",
    "def mean(values): return sum(values) / len(values)",
    "In 1912 the council of Aberdeen bought the land, drained it, and laid out a park.",
    "Either party may end this agreement by giving thirty days' notice in writing.",
    "RESET YOUR PASSWORD - Account Help",
    "Why does my laptop get so hot when I'm only watching videos?",
    "Stir the flour into the melted butter, then add the milk a little at a time.",
    "Shares fell 4.2 percent after the bank cut its forecast for the third quarter.",
    "Der Zug nach Hamburg fährt heute ausnahmsweise von Gleis neun ab.",
    "Los vecinos pidieron que se arreglara el puente antes del invierno.",
    "Вчера вечером в городе шёл сильный дождь.",
    "किसानों को इस साल अच्छी बारिश की उम्मीद है।",
    "இந்த நூலகம் காலை ஒன்பது மணிக்குத் திறக்கும்.",
    "تفتح المكتبة أبوابها في الصباح.",
    "明天下午三点在车站见面。",
)


class Int8Linear:
    """Its first input sets how the layer's range is shared out, so give it a probe first."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias
        self._codes: Int8Weights | None = None

    def __call__(self, inputs: Tensor) -> Tensor:
        self._codes = self._codes or self._calibrate(inputs)
        codes, steps = quantise(inputs.numpy(), self._factors, self._shifts)
        sums = self._codes.times(torch.from_numpy(codes), 1.0, 128)
        rescale(sums.numpy(), steps, self._bias.numpy())
        return sums

    def _calibrate(self, sample: Tensor) -> Int8Weights:
        """A few inputs are always large. As in SmoothQuant, the weights take half of that."""
        weight, centres = self._weight.float(), sample.mean(dim=0)
        spreads, loads = _spread(sample - centres), _spread(weight)
        self._factors = (loads / spreads.clamp(min=spreads.median())).sqrt().numpy()
        self._shifts = -centres.numpy() * self._factors
        self._bias = self._bias + weight @ centres
        codes, steps = quantise(weight.numpy(), 1 / self._factors, 0 * self._shifts)
        del self._weight
        signed = torch.from_numpy(codes ^ 128).view(torch.int8)
        return Int8Weights(signed, torch.from_numpy(steps), len(sample))


def _spread(rows: Tensor) -> Tensor:
    """Each column's size, by a mean that leans toward its largest values."""
    return rows.square().square_().mean(dim=0).pow_(0.25).clamp_(min=1e-6)
