import numpy as np
import pytest
import torch
from torch.nn import functional

from pairsmith.core.models import fused


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("heads", "depth"), [(12, 32), (3, 26), (1, 1)])
def test_attention_equals_torchs_for_each_text_alone(dtype, heads, depth):
    lengths = [1, 2, 15, 16, 17, 33, 130]
    projected = (3 * randn(sum(lengths) + 5, 3 * heads * depth)).to(dtype)
    out = torch.zeros(len(projected), heads * depth)
    fused.attend(fused.shared(projected), np.array(lengths), heads, out.numpy())
    expected = [
        functional.scaled_dot_product_attention(*text.view(-1, 3, heads, depth).permute(1, 2, 0, 3))
        for text in projected.double()[:-5].split(lengths)
    ]
    assert (out[:-5] - torch.cat(expected, 1).transpose(0, 1).flatten(1)).abs().max() < 1e-4
    assert not out[-5:].any()


def test_rounding_to_bf16_is_torchs_bit_for_bit():
    ties = torch.arange(512, dtype=torch.int32).mul(0x8000).add(0x3F800000).view(torch.float32)
    values = torch.cat([randn(4096) * 10 ** (5 * randn(4096, seed=1)), ties, -ties])[None]
    rounded = torch.empty_like(values, dtype=torch.bfloat16)
    fused.round_to_bf16(values.numpy(), fused.shared(rounded))
    assert torch.equal(rounded, values.bfloat16())


def test_normalising_equals_torchs_also_far_from_zero():
    states, update, (weight, bias) = randn(7, 78) + 100, randn(7, 78, seed=1), randn(2, 78, seed=2)
    expected = functional.layer_norm(states + update, (78,), weight, bias, 1e-12)
    fused.add_and_normalise(states.numpy(), update.numpy(), weight.numpy(), bias.numpy(), 1e-12)
    assert (states - expected).abs().max() < 1e-3


def test_quantised_rows_keep_their_inner_products_despite_one_large_column():
    rows = randn(20, 768)
    rows[:, 5] *= 30
    rows[0] = 0
    codes, steps = fused.quantise(rows.numpy(), np.ones(768, "f"), np.zeros(768, "f"))
    restored = (codes.astype("f") - 128) * steps[:, None]
    assert restored @ restored.T == pytest.approx((rows @ rows.T).numpy(), abs=3)
    assert not restored[0].any()


def test_weights_of_another_shape_are_refused_before_any_is_read():
    states = np.zeros((4, 8), "f")
    with pytest.raises(ValueError, match="shapes"):
        fused.attend(np.zeros((4, 21), "f"), np.array([4]), 2, states)
    with pytest.raises(ValueError, match="shapes"):
        fused.add_and_normalise(states, states, np.ones(7, "f"), np.ones(7, "f"), 1e-5)
