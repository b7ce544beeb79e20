"""Every command and its Python call, as whole processes with a cold cache, at three sizes.

`tiny` is the demo's sample. The others are drawn from Wikipedia sentences. A static encoder and
a mock language model stand in for real ones, so that pairsmith's own work shows. With --peers,
the benchmarks that have a peer follow.
"""

import argparse
import gzip
import json
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.chat_server import ChatServer
from tests.loopback_hub import TOKEN, LoopbackHub

from .sections import write_copies
from .static_model import static_model
from .timing import PAIRSMITH, data_folder, time_process

SAMPLE = Path(__file__).parent.parent / "app/sample"
SIZES = {"tiny": 0, "usual": 1, "tenfold": 10}
PEERS = [
    "relevance",
    "triplets",
    "sections",
    "wikitext",
    "bitext",
    "models",
    "search",
    "generation",
]
SCORER = "cross-encoder/stsb-distilroberta-base"


def write_inputs(folder, scale):
    """Each builder's source: 5,000 texts or 1,000 articles, times `scale`."""
    with gzip.open(data_folder() / "wiki_vital/articles.jsonl.gz", "rt") as file:
        parts = (part for line in file for part in json.loads(line)["text"].split(". "))
        sentences = list(dict.fromkeys(p for p in parts if 60 < len(p) < 200 and "\n" not in p))
    count, draw = 5000 * scale, random.Random(scale)
    while len(sentences) < 3 * count:  # the same sentences again, in other company
        sentences += draw.sample(sentences, len(sentences))
    documents = [". ".join(sentences[3 * n : 3 * n + 3]) for n in range(count)]

    def abridged(text, share):
        return " ".join(word for word in text.split() if draw.random() < share) or text

    def write(name, lines):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        rows = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (folder / name).write_text("\n".join(rows), encoding="utf-8")
        return str(folder / name)

    queries = [abridged(sentences[3 * n], 0.5) for n in range(count)]
    write(
        "beir/corpus.jsonl",
        ({"_id": n, "title": t[:30], "text": t} for n, t in enumerate(documents)),
    )
    write("beir/queries.jsonl", ({"_id": n, "text": queries[n]} for n in range(0, count, 5)))
    write("beir/qrels/train.tsv", (f"{n}\t{n}\t1" for n in range(0, count, 5)))
    write_copies(folder / "articles.jsonl.gz", scale)
    # A static encoder ignores word order, so this passes with it for a translation.
    reversed_ = (" ".join(abridged(s, 0.7).split()[::-1]) for s in sentences[count // 2 :][:count])
    return {
        "relevance": str(folder / "beir"),
        "triplets": write(
            "pairs.jsonl",
            ({"query": q, "answer": d} for q, d in zip(queries, documents, strict=True)),
        ),
        "sections": str(folder / "articles.jsonl.gz"),
        "paraphrases": str(data_folder() / "wiki_vital/articles.jsonl.gz"),
        "bitext": {"en": write("en.txt", sentences[:count]), "de": write("de.txt", reversed_)},
    }


def jobs(folder, scale, encoder, server):
    """The name, command-line words and Python call of each job, in an order that works."""
    from pairsmith.recipes import read_recipe

    sources = write_inputs(folder, scale) if scale else {}
    writer = {"lm": "mock", "api_base": server, "scorer": SCORER, "entailment": False}
    changes = {
        "relevance": {},
        "triplets": {"encoder": encoder},
        "sections": {},
        "paraphrases": {**writer, "limit": 3 * scale or 2},
        "bitext": {
            "encoder": encoder,
            **({"check_language": False} if scale else {"threshold": 0}),
        },
    }
    for kind, settings in changes.items():
        source = sources.get(kind) or read_recipe(SAMPLE / f"{kind}.toml").settings["source"]
        given = [f"{k}={v}" for k, v in source.items()] if kind == "bitext" else [source]
        out = str(folder / kind)
        call = f"build(p.{kind.title()}({source!r}, **{settings!r}), {out!r})"
        yield f"build {kind}", ["build", kind, *given, "--out", out, *flags(settings)], call
    pairs, triplets = str(folder / "sections"), str(folder / "triplets")
    yield "card", ["card", pairs], f"card({pairs!r})"
    yield "upload", ["upload", pairs, f"a/command{scale}"], f"upload({pairs!r}, 'a/call{scale}')"
    yield "audit", ["audit", pairs], f"audit({pairs!r})"
    yield "compare", ["compare", pairs, pairs], f"compare({pairs!r}, {pairs!r})"
    yield (
        "evaluate",
        ["evaluate", triplets, "--model", encoder],
        f"evaluate({triplets!r}, {encoder!r})",
    )
    if not scale:
        source, out = str(SAMPLE / "paraphrases"), str(folder / "program.json")
        call = f"optimize(p.Optimization({source!r}, **{writer!r}), {out!r})"
        yield "optimize", ["optimize", source, "--out", out, *flags(writer)], call
        yield "--help", ["--help"], None
        yield "build triplets --help", ["build", "triplets", "--help"], None
        yield "cache", ["cache"], None


def flags(settings):
    names = {name.replace("_", "-"): value for name, value in settings.items()}
    return [f"--no-{name}" if v is False else f"--{name}={v}" for name, v in names.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--peers", action="store_true")
    options, hub = parser.parse_args(), LoopbackHub()
    on_loopback = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
    print("| Job | Size | Command | Python |")
    with tempfile.TemporaryDirectory() as scratch, ChatServer() as server:
        static_model().save(encoder := f"{scratch}/static")
        for size in options.sizes:
            (folder := Path(scratch, size)).mkdir()
            for name, words, call in jobs(folder, SIZES[size], encoder, server.url):
                run = partial(time_process, environment=on_loopback if name == "upload" else {})
                command = run(PAIRSMITH, *words, fine=(0, 1) if name == "audit" else (0,))
                python = call and run(sys.executable, "-c", f"import pairsmith as p; p.{call}")
                print(f"| {name} | {size} | {command} | {python or ''} |", flush=True)
    for name in PEERS if options.peers else ():
        print(f"\n{name}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)


if __name__ == "__main__":
    main()
