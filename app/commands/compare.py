"""`pairsmith compare`."""

import argparse

from ..checks.settings import SETS, Comparing
from ..core.terminal import print_table, say, tell
from ..reports import add_report_flags, print_json, report_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_report_flags(parser, Comparing)


def run(arguments: argparse.Namespace) -> int:
    from ..checking import compare

    options = report_options(Comparing, arguments)
    report = compare(**options)
    if arguments.json:
        print_json(report)
        return 0
    configs = report.configs
    print_table(
        f"Distinct pairs, from {report.old} to {report.new}",
        ["config", "old", "current", "kept", "new", "lost"],
        [(c.config, c.old, c.current, c.kept, c.new, c.lost) for c in configs],
    )
    print_table(
        "One-sided matches",
        [
            "config",
            "new, same source",
            "new, same target",
            "new, both unseen",
            "lost, one text kept",
        ],
        [(c.config, c.same_source, c.same_target, c.unseen, c.replaced) for c in configs],
    )
    if explained := [c for c in configs if "G" in c.sets]:
        rows = [(c.config, *c.sets.values()) for c in explained]
        print_table("Losses, in distinct texts", ["config", *explained[0].sets], rows)
        say("\n".join(f"{name}: {SETS[name]}" for name in explained[0].sets))
    for config in configs:
        for note in config.notes:
            tell(f"note: {config.config}: {note}")
    for path in filter(None, [*options.get("export", {}).values(), options.get("union")]):
        say(f"Wrote {path}")
    return 0
