"""A BEIR collection: a corpus, queries, and judgements for each split."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import PairsmithError
from ..ledger import Ledger
from ..settings import Source
from ..splits import SPLIT_NAME
from ..text import text_keys
from .batch import Batch
from .corpus import DOCUMENTS, QUERIES, Corpus, Names, gather_corpus
from .files import SourceFile, find_files, is_hub_id
from .hub import HubDataset
from .qrels import EXPECTED, Judgements, qrels_batches, read_judgements
from .tables import TABLE_SUFFIXES, read_table, source_name, split_in

if TYPE_CHECKING:
    from ..runtime import Runtime

# Files are matched by their paths. The first pattern that matches any is BEIR's own layout.
_PARTS = {
    "corpus": (r"corpus\.[^/]+", r"corpus/[^/]+", r"([^/]*[-_.])?(corpus|collection)[-_.][^/]+"),
    "queries": (r"queries\.[^/]+", r"queries/[^/]+", r"([^/]*[-_.])?queries[-_.][^/]+"),
    "qrels": (r"qrels/[^/]+", r"[^/]+-qrels/[^/]+", r"([^/]*[-_.])?qrels?([-_.][^/]+)?"),
}
type Parts = tuple[Iterable[Batch], Iterable[Batch], dict[str, Iterable[Batch]]]


@dataclass(frozen=True)
class Collection:
    query_ids: pa.Array
    queries: pa.Array
    corpus: Corpus
    judgements: dict[str, Judgements]


def is_beir(source: Source) -> bool:
    """Whether the source has a corpus and queries, as files or as configs on the Hub."""
    if is_hub_id(source):
        dataset = HubDataset.parse(str(source))
        return not dataset.config and {"corpus", "queries"} <= {*dataset.pinned(Ledger()).configs()}
    return isinstance(source, str | os.PathLike) and {"corpus", "queries"} <= _files(source).keys()


def read_beir(source: Source, runtime: Runtime, limit: int | None = None) -> Collection:
    """`limit` keeps the first so many judged queries of each split, and the whole corpus."""
    documents, questions, qrels = (_hub_parts if is_hub_id(source) else _parts)(source, runtime)
    name = source_name(source)
    corpus = gather_corpus(_with_ids(documents, DOCUMENTS), DOCUMENTS, runtime)
    queries = gather_corpus(_with_ids(questions, QUERIES), QUERIES, runtime)
    _check_ids(corpus, f"The corpus of {name} has")
    _check_ids(queries, f"The queries of {name} have")
    judgements = {
        split: read_judgements(batches, queries.ids, corpus.ids) for split, batches in qrels.items()
    }
    if limit:
        judgements = _limited(judgements, queries.texts, limit)
    return Collection(queries.ids, queries.texts, corpus, judgements)


def _files(source: Source) -> dict[str, list[SourceFile]]:
    files, parts = find_files(source), {}
    tables = [file for file in files if file.suffix in (*TABLE_SUFFIXES, ".txt")]
    for part, patterns in _PARTS.items():
        for pattern in patterns:
            candidates = files if part == "qrels" else tables
            if found := [f for f in candidates if re.search(f"(^|/){pattern}$", f.name, re.I)]:
                parts[part] = found
                break
    return parts


def _parts(source: Source, runtime: Runtime) -> Parts:
    files = _files(source)
    if "qrels" not in files and (twin := Path(f"{Path(str(source)).absolute()}-qrels")).is_dir():
        files["qrels"] = find_files(twin)  # the Hub's two repos, cloned side by side
    for part, example in ("corpus", ".jsonl"), ("queries", ".jsonl"), ("qrels", "/test.tsv"):
        if part not in files:
            raise PairsmithError(
                f"{source_name(source)} has no {part}{example}. A BEIR source is a folder or zip "
                "with corpus.jsonl, queries.jsonl and qrels/SPLIT.tsv."
            )
    splits = defaultdict(list)
    for file in files["qrels"]:
        splits[_split(file)].append(qrels_batches(file, runtime))

    def rows(part: str, usual: Names) -> Iterator[Batch]:
        for file in files[part]:
            yield from read_table(file, runtime, usual.expected)

    qrels: dict[str, Iterable[Batch]] = {s: itertools.chain(*each) for s, each in splits.items()}
    return rows("corpus", DOCUMENTS), rows("queries", QUERIES), qrels


def _split(file: SourceFile) -> str:
    """`dev` for `qrels/dev.tsv`, `qrels.dev.txt` and `dev.qrels`; `train` if none is named."""
    stem = re.sub(r"-\d{5}.*", "", re.sub(r"(^|.*[-_.])qrels?(?![a-z])", "", file.stem))
    name = re.sub(r"\W+", "_", stem, flags=re.ASCII).strip("_") or split_in(file.name) or "train"
    return name if SPLIT_NAME.fullmatch(name) else "train"


def _hub_parts(source: Source, runtime: Runtime) -> Parts:
    """BEIR keeps the qrels in a second repo, NAME-qrels; MTEB in the default config."""
    asked = HubDataset.parse(str(source))
    dataset = replace(asked, split=None).pinned(runtime.ledger)
    configs = dataset.configs()
    if not {"corpus", "queries"} <= set(configs):
        raise PairsmithError(
            f"{dataset.repo} is not a BEIR dataset: it needs the configs corpus and queries, "
            f"and has {', '.join(configs)}."
        )
    inside = asked.config or next((name for name in ("qrels", "default") if name in configs), None)
    qrels = replace(dataset, config=inside) if inside else HubDataset(f"{dataset.repo}-qrels")
    batches = read_table(replace(qrels, split=asked.split), runtime, EXPECTED)
    return (
        read_table(replace(dataset, config="corpus"), runtime, DOCUMENTS.expected),
        read_table(replace(dataset, config="queries"), runtime, QUERIES.expected),
        {str(split): list(each) for split, each in itertools.groupby(batches, lambda b: b.split)},
    )


def _with_ids(batches: Iterable[Batch], usual: Names) -> Iterator[Batch]:
    for batch in batches:
        if batch.headed or len(batch.names) < 2:
            batch.pick(None, usual.ids)
        yield batch


def _check_ids(corpus: Corpus, subject: str) -> None:
    """An id may repeat only with the same text, or a judgement could mean either."""
    if len(pc.unique(corpus.ids)) == len(corpus):
        return
    first = pc.index_in(corpus.ids, corpus.ids).to_numpy()
    for row in np.flatnonzero(first != np.arange(len(corpus))).tolist():
        if corpus.texts[row] != corpus.texts[int(first[row])]:
            raise PairsmithError(
                f"{subject} two different texts with the id {corpus.ids[row].as_py()!r} "
                f"(records {first[row] + 1} and {row + 1}). Give each its own id."
            )


def _limited(splits: dict[str, Judgements], queries: pa.Array, limit: int) -> dict[str, Judgements]:
    """A chosen text keeps its judgements in every split, or they could become its negatives."""
    keys = text_keys(queries)
    firsts = [list(dict.fromkeys(judged.queries.tolist()))[:limit] for judged in splits.values()]
    chosen = np.isin(keys, keys[np.concatenate(firsts)])
    limited = {}
    for name, judged in splits.items():
        kept = chosen[judged.queries]
        limited[name] = Judgements(
            judged.queries[kept], judged.documents[kept], judged.scores[kept]
        )
    return limited
