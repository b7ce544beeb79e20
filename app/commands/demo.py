"""`pairsmith demo`."""

import argparse
from pathlib import Path

from ..builders import SUMMARIES
from ..core.errors import unknown_name
from ..core.machine import Machine
from ..core.terminal import clip, print_table, say
from ..flags import add_flags, given_flags

_SAMPLE = Path(__file__).parent.parent / "sample"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="builders to run (default: all)")
    parser.add_argument("--out", default="pairsmith-demo", metavar="DIR", help="where to write")
    add_flags(parser, Machine, "machine")


def run(arguments: argparse.Namespace) -> int:
    for kind in set(arguments.kinds) - SUMMARIES.keys():
        raise unknown_name("builder", kind, SUMMARIES)
    from datasets import load_dataset

    from ..building import build

    for kind in arguments.kinds or SUMMARIES:
        out = Path(arguments.out) / kind
        manifest = build(_SAMPLE / f"{kind}.toml", out, **given_flags(Machine, arguments))
        dataset = load_dataset(str(out), manifest.configs[0].name)
        sizes = ", ".join(f"{name} {len(split)}" for name, split in dataset.items())
        rows = next(iter(dataset.values())).shuffle(seed=0).to_list()[:3]
        columns = [
            c.name for c in manifest.configs[0].columns if c.role != "other" or c.name == "score"
        ]
        print_table(
            f"{kind}: {SUMMARIES[kind]} ({sizes})",
            columns,
            [[_shown(row[name]) for name in columns] for row in rows],
        )
    say(f"\nEach dataset and its card is in a folder under {arguments.out}.")
    return 0


def _shown(value: object) -> object:
    return clip(value, 140) if isinstance(value, str) else value
