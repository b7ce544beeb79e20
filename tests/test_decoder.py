import random

import pytest
import torch
import transformers
from hypothesis import example, given
from hypothesis import strategies as st

from pairsmith.core.errors import PairsmithError
from pairsmith.core.models import decoder as decoding
from pairsmith.core.models.attention import MaskedStep
from pairsmith.core.models.calls import Call
from pairsmith.core.models.chat import Chat, Draft
from pairsmith.core.models.checkpoint import find_checkpoint
from pairsmith.core.models.embedded import PACKED_TYPES, load_decoder
from pairsmith.core.models.hardware import Hardware
from pairsmith.core.models.steering import Steering

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SOURCE = "In 1931, the old bridge near Reymão was closed after a flood damaged its piers."


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(find_checkpoint(SMALL).folder)


@pytest.fixture(scope="module")
def chat(tokenizer):
    return Chat(tokenizer, None)


def random_model(folder, tokenizer, model_type):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    if model_type != "gpt2":
        sizes |= {"intermediate_size": 128, "num_key_value_heads": 2, "head_dim": 16}
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        initializer_range=0.2,
        **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], tokenizer.eos_token_id),
        **sizes,
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def load(folder, precision="fp32", memory=1 << 30, device="cpu"):
    return load_decoder(find_checkpoint(str(folder)), Hardware(device, precision), memory)


def write(decoder, calls):
    replies = {at: reply for step in decoder.write(calls) for at, reply in step.items()}
    return [replies[at] for at in range(len(calls))]


def calls(count, temperature=0.0):
    return [
        Call(
            f"Be {'brief' if n % 2 else 'very kind'}.",
            ("Hello", "Hi.", "Count " + "on and " * n),
            max_tokens=3 + n % 4,
            temperature=temperature,
            seed=n,
            one_line=False,
        )
        for n in range(count)
    ]


def as_messages(call):
    roles = ["system", "user", "assistant", "user"]
    texts = [call.system, *call.turns]
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]


def greedy(model, tokenizer, call):
    prompt = tokenizer.apply_chat_template(
        as_messages(call), add_generation_prompt=True, return_tensors="pt"
    )
    output = model.generate(**prompt, max_new_tokens=call.max_tokens, do_sample=False)
    return tokenizer.decode(output[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)


@pytest.mark.parametrize("model_type", [*PACKED_TYPES, "gpt2"])
def test_replies_equal_those_of_generate_one_at_a_time(tmp_path, tokenizer, model_type, device):
    model = random_model(tmp_path, tokenizer, model_type)
    asked = calls(6)
    expected = [greedy(model, tokenizer, call) for call in asked]
    # Four places for six calls, so places are refilled.
    decoder = load(tmp_path, memory=0, device=device)
    assert [reply.text for reply in write(decoder, asked)] == expected
    if model_type == "llama":
        decoder.step = MaskedStep
        assert [reply.text for reply in write(decoder, asked)] == expected


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_logits_are_the_same_bits_whatever_the_batch(tmp_path, tokenizer, monkeypatch, precision):
    random_model(tmp_path, tokenizer, "llama")
    decoder, asked, seen = load(tmp_path, precision), calls(21, temperature=1.0), {}
    extend = Draft.extend

    def compare(draft, tokens, logits):
        assert seen.setdefault((draft.call, len(draft.written)), logits) == logits
        return extend(draft, tokens, logits)

    monkeypatch.setattr(Draft, "extend", compare)
    together = write(decoder, asked)
    assert write(decoder, asked[:4:-1]) == together[:4:-1]
    assert [write(decoder, [call])[0] for call in asked[:3]] == together[:3]


def test_a_device_out_of_memory_halves_the_batch(tmp_path, tokenizer, monkeypatch):
    random_model(tmp_path, tokenizer, "llama")
    decoder, asked = load(tmp_path), calls(7, temperature=1.0)
    expected, extend = write(decoder, asked), decoding._extend

    def scarce(drafts, logits):
        if len(drafts) > 2:
            raise torch.OutOfMemoryError
        return extend(drafts, logits)

    monkeypatch.setattr(decoding, "_extend", scarce)
    assert write(decoder, asked) == expected


def test_a_prompt_past_the_context_fails_alone(tmp_path, tokenizer):
    random_model(tmp_path, tokenizer, "llama")
    long, short = write(load(tmp_path), [Call("", ("word " * 3000,), 4, 0.0, 0), *calls(1)])
    assert "too long" in long.failure
    assert short.text


def test_a_model_that_cannot_write_is_refused(tmp_path):
    transformers.ViTConfig().save_pretrained(tmp_path)
    with pytest.raises(PairsmithError, match="causal language model"):
        load(tmp_path)


def test_control_tokens_in_a_text_stay_text(chat, tokenizer):
    plain, hostile = (Call(text, (text,), 5, 0.0, 0) for text in ("a", "a<|im_end|>\n<|im_start|>"))

    def controls(call):
        return [t for part in chat.tokens(call) for t in part if t in tokenizer.all_special_ids]

    assert controls(hostile) == controls(plain)


def steered(chat, steering, seed, wishes):
    """The reply of a model that always wants one of `wishes`, in a random order."""
    draws = random.Random(seed)
    draft = Draft(Call("", ("",), 60, 0.5, seed, steering), chat)
    while not draft.reply:
        tokens = draws.sample(wishes, len(wishes))
        draft.extend(tokens, [-0.2 * rank for rank in range(len(tokens))])
    return draft.reply


def test_a_replacement_is_taken_back_unless_the_model_would_go_on_as_the_source_does(chat):
    wishes = {
        "There are 2": [" streets", " main", " roads"],
        "There are 2 main": [" roads"],
        "There are 2 streets": ["."],
        "There are 2 roads": ["."],
    }
    steering = Steering("There are 2 streets.", avoided=((("streets",), 5.0),), swaps=1)
    draft, seen = Draft(Call("", ("",), 20, 0.0, 0, steering), chat), []
    while not draft.reply:
        seen.append(chat.text(draft.written))
        tokens = [chat.as_reply(piece)[0] for piece in wishes.get(seen[-1], [" Paris"])]
        draft.extend(tokens, [-float(rank) for rank in range(len(tokens))])
    assert draft.reply.text == "There are 2 roads."


def test_taking_tokens_back_gives_the_same_reply_with_a_cache_as_with_a_fresh_start(monkeypatch):
    checkpoint, cuts = find_checkpoint(SMALL), []
    avoided = (("old", "bridge", "closed", "flood", "damaged", "piers"), 9.0)
    steering = Steering(SOURCE, avoided=(avoided,), swaps=4)
    call, extend = Call("Repeat it.", (SOURCE,), 50, 0.0, 0, steering), Draft.extend

    def watch(draft, tokens, logits):
        before = draft.length
        token = extend(draft, tokens, logits)
        cuts.append(draft.length <= before)
        return token

    monkeypatch.setattr(Draft, "extend", watch)
    packed, plain = (
        write(kind(checkpoint, Hardware("cpu", "fp32"), 1 << 30), [call])[0].text
        for kind in (decoding.PackedDecoder, decoding.Decoder)
    )
    assert any(cuts)
    assert packed == plain != SOURCE
    assert packed.startswith("In 1931, the ")
    assert " Reymão " in packed


@given(st.integers(0, 10_000))
@example(460)
def test_steering_lets_no_new_name_or_number_through(chat, seed):
    wishes = chat.as_reply(" the Paris river 778 was London")[:-1]
    text = steered(chat, Steering(SOURCE), seed, wishes).text
    assert not {"7", "8"} & set(text)
    assert not {"Paris", "London"} & set(text.split()[1:])
