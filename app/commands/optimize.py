"""`pairsmith optimize`."""

import argparse
import shlex

from ..core.machine import Machine
from ..core.terminal import print_table, say
from ..flags import add_flags, from_flags, given_flags
from ..optimizing import Optimization, optimize


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="FILE", help="the JSON program to write")
    add_flags(parser, Optimization)
    add_flags(parser, Machine, "machine")


def run(arguments: argparse.Namespace) -> int:
    settings = from_flags(Optimization, arguments)
    results = optimize(settings, arguments.out, **given_flags(Machine, arguments))
    print_table(
        "Held-out score: kept meaning times changed wording",
        ["kind", "references", "before", "after", "saved"],
        [
            (each.kind, each.references, each.before, each.after, "new" if each.adopted else "old")
            for each in results
        ],
    )
    say(f"\nUse it with: pairsmith build paraphrases ... --program {shlex.quote(arguments.out)}")
    return 0
