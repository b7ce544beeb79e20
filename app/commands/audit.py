"""`pairsmith audit`."""

import argparse
from typing import TYPE_CHECKING

from ..checks.settings import Auditing
from ..core.terminal import clip, print_table, say
from ..reports import add_report_flags, print_json, report_options

if TYPE_CHECKING:
    from ..checks.audit import ConfigAudit
    from ..checks.findings import Example


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if it finds a fault, and with 0 otherwise."
    add_report_flags(parser, Auditing)


def run(arguments: argparse.Namespace) -> int:
    from ..checking import audit

    report = audit(**report_options(Auditing, arguments))
    if arguments.json:
        print_json(report)
    else:
        for config in report.configs:
            _print_config(config)
        faults = len(report.faults)
        say(f"\n{report.dataset}: {faults or 'no'} fault{'' if faults == 1 else 's'}.")
    return 0 if report.clean else 1


def _print_config(config: ConfigAudit) -> None:
    sizes = ", ".join(f"{split} {rows:,}" for split, rows in config.rows.items())
    title = f"{config.name}: {sizes} rows, read as {config.kind} ({', '.join(config.columns)})"
    if not config.findings:
        say(f"\n{title}\nNothing found.")
        return
    print_table(
        title if config.kind else config.name,
        ["", "check", "split", "found"],
        [(f.severity, f.check, f.split, f.message) for f in config.findings],
    )
    rows = [
        row
        for finding in config.findings
        if finding.severity == "fault"
        for example in finding.examples
        for row in _rows(finding.check, example)
    ]
    if rows:
        print_table("Examples", ["check", "row", "first text", "second text", "label"], rows)


def _rows(check: str, example: Example) -> list[tuple[object, ...]]:
    where = f"{example.split}[{example.row}]"
    row = check, where, clip(example.first, 50), clip(example.second, 50), example.label
    return [row, *(_rows("  and", example.match) if example.match else [])]
