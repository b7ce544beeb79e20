"""`pairsmith evaluate`."""

import argparse

from ..checks.settings import Evaluating
from ..core.terminal import print_table, say
from ..reports import add_report_flags, print_json, report_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_report_flags(parser, Evaluating)


def run(arguments: argparse.Namespace) -> int:
    from ..checking import evaluate

    report = evaluate(**report_options(Evaluating, arguments))
    if arguments.json:
        print_json(report)
        return 0
    print_table(
        f"{report.dataset}, {report.config}, {report.split}: {report.task}, {report.rows:,} rows",
        ["measure", report.model, *report.baselines],
        [
            (name, value, *(baseline.get(name) for baseline in report.baselines.values()))
            for name, value in report.measures.items()
        ],
    )
    if report.threshold is not None:
        say(f"The threshold, {report.threshold:.3f}, was chosen on {report.tuned_on}.")
    elif report.tuned_on:
        say(f"A logistic regression on the model's outputs was fitted on {report.tuned_on}.")
    for note in report.notes:
        say(note)
    return 0
