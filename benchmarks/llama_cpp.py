"""Serving a SmolLM2 checkpoint with llama.cpp on loopback, in f16."""

import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress

from safetensors.torch import load_file

from pairsmith.core.engine import cores
from pairsmith.core.models.checkpoint import find_checkpoint


@contextmanager
def llama_server(program, name, slots):
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        write_gguf(find_checkpoint(name), f"{folder}/model.gguf")
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        options = f"--port {port} --host 127.0.0.1 --parallel {slots} --ctx-size {slots * 768}"
        # From 32 rows it hands products to a BLAS, if it has one, which is many times slower here.
        options += f" --threads {cores()} --ubatch-size 31"
        command = [program, "--model", f"{folder}/model.gguf", *options.split()]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server:
            try:
                while server.poll() is None:
                    with suppress(OSError):
                        urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
                        break
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}/v1"
            finally:
                server.terminate()


def write_gguf(checkpoint, path):
    import gguf

    config, tokenizer = checkpoint.config("config.json"), checkpoint.config("tokenizer.json")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in vocabulary])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(checkpoint.config("tokenizer_config.json")["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(checkpoint.folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
            tensor = tensor.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        values = tensor.half() if tensor.ndim == 2 else tensor.float()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
