"""`pairsmith upload`."""

import argparse

from ..core.terminal import print_table, say, tell


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DIR", help="a folder that `pairsmith build` wrote")
    add("repo", metavar="OWNER/NAME", help="the dataset's id on the Hub")
    add("--public", action="store_true", help="make a new repo public (default: private)")
    add("--dry-run", action="store_true", help="list what would change, and change nothing")
    add("--branch", metavar="NAME", help="commit to this branch, started from main if it is new")
    add("--tag", metavar="NAME", help="tag the commit, such as v1.0")
    add("--pull-request", action="store_true", help="propose the commit for review")
    add("--message", metavar="TEXT", help="the commit's message")
    add("--quiet", action="store_true", help="show no progress")


def run(arguments: argparse.Namespace) -> int:
    from ..publishing import upload

    given = {key: value for key, value in vars(arguments).items() if value not in (None, False)}
    done = upload(**given)
    where = f"{done.url} ({'private' if done.private else 'public'})"
    if done.changes:
        print_table(
            f"{'Would change' if arguments.dry_run else 'Published'} {where}",
            ["action", "file", "bytes"],
            [(change.action, change.path, change.size) for change in done.changes],
        )
    else:
        say(f"{where} is up to date; no commit was made.")
    for note in done.notes:
        tell(f"note: {note}")
    if done.revision:
        call = f'load_dataset("{arguments.repo}", "{done.config}", revision="{done.revision}")'
        say(f"\nfrom datasets import load_dataset\ndataset = {call}")
    return 0
