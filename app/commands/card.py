"""`pairsmith card`."""

import argparse
from pathlib import Path

from ..core.terminal import say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a folder that `pairsmith build` wrote")


def run(arguments: argparse.Namespace) -> int:
    from ..building import card

    card(arguments.folder)
    say(f"Wrote {Path(arguments.folder) / 'README.md'}")
    return 0
