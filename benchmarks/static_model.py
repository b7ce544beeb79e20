"""Static embeddings made from MiniLM's token table: a model that trains in seconds on a CPU.

python -m benchmarks.static_model FOLDER [WIDTH]
"""

import sys

from pairsmith.core.models.checkpoint import find_checkpoint

BASE = "sentence-transformers/all-MiniLM-L6-v2"


def static_model(width=None):
    """A fresh, trainable `SentenceTransformer`. `width` keeps only the first dimensions."""
    from safetensors.numpy import load_file
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    folder = find_checkpoint(BASE).folder
    table = load_file(folder / "model.safetensors")["embeddings.word_embeddings.weight"]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    module = StaticEmbedding(tokenizer, embedding_weights=table[:, :width].copy())
    return SentenceTransformer(modules=[module], device="cpu")


if __name__ == "__main__":
    static_model(*map(int, sys.argv[2:])).save(sys.argv[1])
