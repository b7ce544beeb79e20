"""The `pairsmith` command. Only the chosen command's module is imported."""

import argparse
import errno
import importlib
import os
import sys
from collections.abc import Sequence

from .core.errors import DryRun, PairsmithError
from .core.startup import start_lean
from .core.terminal import say, tell

COMMANDS = {
    "build": "build a dataset folder",
    "upload": "publish a built folder on the Hugging Face Hub",
    "card": "regenerate a built folder's card",
    "audit": "find leaks, duplicates and false negatives in any pair dataset",
    "compare": "say what one release of a dataset adds to another",
    "evaluate": "score a model on a dataset",
    "optimize": "tune the paraphrase program for a language model",
    "cache": "show or prune the work cache",
    "demo": "build each kind of dataset from a small sample",
}

# Libraries' progress bars would fight ours, and OpenBLAS's idle threads would spin.
_ONES = [
    "HF_HUB_DISABLE_PROGRESS_BARS",
    "HF_DATASETS_DISABLE_PROGRESS_BARS",
    "OPENBLAS_THREAD_TIMEOUT",
]


def main(words: Sequence[str] | None = None) -> int:
    """Returns 0 for success, 1 for faults that an audit found, and 2 for a mistake."""
    if words is None:
        words = sys.argv[1:]
        for name in _ONES:
            os.environ.setdefault(name, "1")
        if words and not {"-h", "--help", "--version"} & set(words):
            start_lean()
    parser = argparse.ArgumentParser(
        prog="pairsmith", description="Build, check and publish pair and triplet datasets."
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:
            module = importlib.import_module(f".commands.{name}", __package__)
            module.configure(command)
    try:
        arguments = parser.parse_args(words)
        if arguments.version:
            from importlib.metadata import version

            print(f"pairsmith {version('pairsmith')}")
            return 0
        if not words:
            parser.print_help()
            return 2
        status: int = module.run(arguments)
    except DryRun as estimate:
        say(str(estimate))
        return 0
    except PairsmithError as error:
        tell(f"error: {error}")
        return 2
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        tell(
            f"error: {error}"
            + (". Free some disk space, and run the same command again." if full else "")
        )
        return 2
    except KeyboardInterrupt:
        tell("Interrupted. Run the same command again to resume.")
        return 130
    return status
