"""What the commands that print a report have in common."""

import argparse
import dataclasses
import json
from typing import Any

from .core.machine import Machine
from .core.settings import Settings
from .flags import add_flags, given_flags


def add_report_flags(parser: argparse.ArgumentParser, kind: type[Settings]) -> None:
    add_flags(parser, kind)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    add_flags(parser, Machine, "machine")


def report_options(kind: type[Settings], arguments: argparse.Namespace) -> dict[str, Any]:
    return given_flags(kind, arguments) | given_flags(Machine, arguments)


def print_json(report: Any) -> None:
    """In ASCII, so that no text in it can act on a terminal. A NaN becomes null."""
    plain = json.loads(json.dumps(dataclasses.asdict(report)), parse_constant=lambda name: None)
    print(json.dumps(plain, indent=1))
