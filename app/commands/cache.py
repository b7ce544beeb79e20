"""`pairsmith cache`."""

import argparse
import time

from ..core.machine import home, parse_size
from ..core.terminal import print_table, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cache", metavar="PATH", help="the work cache (default: that of builds)")
    parser.add_argument(
        "--prune",
        metavar="SIZE",
        help="delete the least recently used results until the rest fit in SIZE, such as 5GB or 0",
    )


def run(arguments: argparse.Namespace) -> int:
    from ..core.cache import Cache

    location = arguments.cache or home()
    cache = Cache(location)
    if arguments.prune is not None:
        removed = cache.prune(parse_size(arguments.prune, "--prune"))
        say(f"Removed {sum(shelf.size for shelf in removed) / 1e6:,.1f} MB.")
    shelves = cache.usage()
    print_table(
        f"{location}: {sum(shelf.size for shelf in shelves) / 1e6:,.1f} MB",
        ["holds", "MB", "last used"],
        [
            (shelf.label, shelf.size / 1e6, time.strftime("%F %R", time.localtime(shelf.last_used)))
            for shelf in shelves
        ],
    )
    return 0
