"""What the training proofs share: reading a built split, training static embeddings, scoring."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.sparse import csr_array, vstack

import pairsmith

from .static_model import static_model


def read_split(folder, config, split):
    return pq.read_table(sorted(map(str, Path(folder, config).glob(f"{split}-*.parquet"))))


def spread(values):
    """The mean over seeds, and their standard deviation if there are several."""
    deviation = f" ± {statistics.stdev(values):.3f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.3f}{deviation}"


def token_counts(texts):
    """Tokenising each batch anew would take most of the training time."""
    tokenizer = static_model()[0].tokenizer
    tokens = [each.ids for each in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
    ends = np.cumsum([0, *map(len, tokens)])
    entries = np.ones(ends[-1], np.float32), np.concatenate(tokens), ends
    counts = csr_array(entries, shape=(len(texts), tokenizer.get_vocab_size()))
    counts.sum_duplicates()
    return counts


def examples(rows):
    """A training config as token counts for each text column, and its labels, if it has any."""
    texts = [name for name in rows.column_names if name not in ("label", "score")]
    labels = rows.columns[-1].to_numpy() if len(texts) < rows.num_columns else np.zeros(len(rows))
    return [token_counts(rows[name].to_pylist()) for name in texts], labels


def trained(columns, labels, loss, *, seed, epochs, batch_size, rate):
    """A static model after Adam on a sentence-transformers `loss`, given each column's counts."""
    import torch

    model, draw = static_model(), np.random.default_rng(seed)
    table, loss, rows = model[0].embedding.weight, loss(model), len(labels)
    optimizer = torch.optim.Adam([table], fused=True)
    orders = (draw.permutation(rows) for _ in range(epochs))
    batches = [each for order in orders for each in np.array_split(order, -(-rows // batch_size))]
    for step, batch in enumerate(batches):
        counts = vstack([column[batch] for column in columns])
        sums = torch.from_numpy(counts @ table.detach().numpy()).requires_grad_()
        targets = torch.tensor(labels[batch], dtype=torch.float32)
        loss.compute_loss_from_embeddings(list(sums.chunk(len(columns))), targets).backward()
        table.grad = torch.from_numpy(counts.T @ sums.grad.numpy())
        optimizer.param_groups[0]["lr"] = rate * (1 - step / len(batches))
        optimizer.step()
    return model


def evaluated(model, dataset, **options):
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/model", create_model_card=False)
        return pairsmith.evaluate(
            dataset, f"{folder}/model", cache=f"{folder}/cache", quiet=True, **options
        )
