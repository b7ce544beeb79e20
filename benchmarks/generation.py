"""Variants a second from the embedded model, beside `generate` and llama.cpp on the same prompts.

Loading is left out on every side. pairsmith's time includes computing its shared prompts.
"""

import argparse
import tempfile
import time
from dataclasses import replace

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from pairsmith.core.machine import Machine
from pairsmith.core.models.checkpoint import find_checkpoint
from pairsmith.core.models.hardware import choose_hardware
from pairsmith.core.runtime import start
from pairsmith.core.sources.documents.reader import map_documents
from pairsmith.generators.synthetic.program import load_program
from pairsmith.generators.synthetic.references import ChooseReferences
from pairsmith.generators.synthetic.rewriting import Rewriting
from pairsmith.generators.synthetic.settings import DEFAULT_LM, Generation

from .llama_cpp import llama_server
from .timing import data_folder


def first_attempts(settings, model, runtime, count):
    choose = ChooseReferences(1, settings.max_words, 42)
    batches = map_documents(choose, data_folder() / "wiki_hub", runtime)
    references = [each for found, _ in batches for each in found][500 : 500 + count]
    kinds = settings.written_kinds()
    rewriter = settings.rewriter(load_program(kinds), model, None, 42)
    return [rewriter.call(kind, reference) for reference in references for kind in kinds]


def timed(name, count, work):
    started = time.perf_counter()
    tokens = work()
    rate = count / (time.perf_counter() - started)
    print(
        f"{name}: {rate:.2f} variants a second ({count} of {tokens / count:.0f} tokens)", flush=True
    )
    return rate


def answered(model, calls):
    return sum(reply.output_tokens for reply in model.answer(calls))


def plain(name, dtype, calls, batch):
    """`generate` in padded batches of one kind and like length, each stopping at its line's end."""
    folder = find_checkpoint(name).folder
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    ends = [tokenizer.eos_token_id, *tokenizer.encode("\n", add_special_tokens=False)]
    ordered = sorted(calls, key=lambda call: call.prompt_tokens)

    def chat(call):
        roles = ["system", *["user", "assistant"] * len(call.turns)]
        texts = [call.system, *call.turns]
        return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]

    def work():
        tokens = 0
        for first in range(0, len(ordered), batch):
            group = ordered[first : first + batch]
            prompts = tokenizer.apply_chat_template(
                list(map(chat, group)),
                add_generation_prompt=True,
                padding=True,
                return_tensors="pt",
            )
            output = model.generate(
                **prompts,
                max_new_tokens=max(call.max_tokens for call in group),
                do_sample=True,
                temperature=group[0].temperature,
                eos_token_id=ends,
                pad_token_id=ends[0],
            )
            tokens += (output[:, prompts["input_ids"].shape[1] :] != ends[0]).sum().item() + len(
                group
            )
        return tokens

    return timed(f"generate, {dtype}, batches of {batch}", len(calls), work)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lm", default=DEFAULT_LM)
    parser.add_argument("--references", type=int, default=128, help="four variants each")
    parser.add_argument("--single", type=int, default=16, help="variants to write one at a time")
    parser.add_argument("--batch", type=int, default=32, help="variants to write in one batch")
    parser.add_argument("--llama-server", metavar="PROGRAM", help="also time llama.cpp, in f16")
    parser.add_argument("--llama-slots", type=int, default=8)
    parser.add_argument("--llama-calls", type=int, default=128)
    given = parser.parse_args()
    settings, peers = Rewriting(lm=given.lm), {}
    with tempfile.TemporaryDirectory() as cache, start(Machine(cache=cache, quiet=True)) as runtime:
        hardware = choose_hardware(runtime.machine)
        with settings.language_model(runtime) as model:
            calls = first_attempts(settings, model, runtime, given.references)
            model.answer([replace(calls[0], system="Load.", turns=("Hello",), max_tokens=1)])
            ours = timed(
                f"pairsmith, {hardware.precision}", len(calls), lambda: answered(model, calls)
            )

        # Peers get an even spread of the calls, which come four kinds to a reference.
        def some(count):
            starts = range(0, len(calls), 4 * max(1, len(calls) // count))
            return [call for first in starts for call in calls[first : first + 4]][:count]

        if given.single:
            peers["one at a time"] = plain(given.lm, torch.float32, some(given.single), 1)
        if given.batch:
            peers["batched"] = plain(given.lm, hardware.dtype, some(given.batch), given.batch)
        if given.llama_server:
            with llama_server(given.llama_server, given.lm, given.llama_slots) as url:
                served = Generation(
                    lm="llama", api_base=url, concurrency=given.llama_slots, timeout=900
                )
                # By kind, so that each slot can keep the prompt that it has computed.
                ordered = sorted(some(given.llama_calls), key=lambda call: call.system)
                with served.language_model(runtime) as model:
                    peers["llama.cpp"] = timed(
                        "llama.cpp", len(ordered), lambda: answered(model, ordered)
                    )
    for name, rate in peers.items():
        print(f"{ours / rate:.1f}x {name}")


if __name__ == "__main__":
    main()
