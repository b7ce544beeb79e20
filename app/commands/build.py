"""`pairsmith build`."""

import argparse
import json
from typing import TYPE_CHECKING

from ..builders import SUMMARIES, builder_class
from ..core.machine import Machine
from ..core.terminal import print_table, say, tell
from ..flags import add_flags, from_flags, given_flags

if TYPE_CHECKING:
    from ..core.dataset.manifest import Manifest

_KINDS = {**SUMMARIES, "recipe": "whatever a TOML recipe or a built folder describes"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "kinds:\n" + "\n".join(f"  {name:13}{text}" for name, text in _KINDS.items())
    parser.add_argument("kind", choices=_KINDS, metavar="KIND", help="one of the kinds below")
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="...", help="see pairsmith build KIND --help"
    )


def run(arguments: argparse.Namespace) -> int:
    kind = arguments.kind
    parser = argparse.ArgumentParser(
        prog=f"pairsmith build {kind}",
        usage=f"%(prog)s {'RECIPE' if kind == 'recipe' else 'SOURCE'} --out DIR [options]",
        description=f"Build {_KINDS[kind]}.",
        allow_abbrev=False,
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the dataset folder to write")
    add_flags(parser, Machine, "machine")
    if kind == "recipe":
        parser.add_argument("recipe", metavar="RECIPE", help="a TOML file or a built folder")
        parser.epilog = "Any flag of the recipe's builder, and --source, overrides the recipe."
        path = parser.parse_known_args(arguments.words)[0].recipe
        from ..recipes import read_recipe

        recipe = read_recipe(path)
        add_flags(parser, recipe.kind, all_optional=True)
        given = parser.parse_args(arguments.words)
        builder, before = recipe.builder(given_flags(recipe.kind, given)), recipe.manifest
    else:
        add_flags(parser, builder_class(kind))
        given = parser.parse_args(arguments.words)
        builder, before = from_flags(builder_class(kind), given), None
    from ..building import build

    manifest = build(builder, given.out, **given_flags(Machine, given))
    report(manifest, given.out)
    if before:
        changed = [source.name for source in manifest.sources if source not in before.sources]
        for name in changed + [m.name for m in manifest.models if m not in before.models]:
            tell(f"note: {name} is not as it was when {path} was built.")
    return 0


def report(manifest: Manifest, out: str) -> None:
    from ..core.dataset.summary import drop_rows, size_rows

    print_table("Written", ["config", "split", "rows", "labels"], size_rows(manifest))
    print_table("Stages", ["stage", "unit", "in", "out", "dropped"], drop_rows(manifest.stages))
    for figures in manifest.about.figures:
        print_table(figures.title, figures.header, figures.rows)
    quoted = (json.dumps(name, ensure_ascii=False) for name in (out, manifest.configs[0].name))
    say(f"\nfrom datasets import load_dataset\ndataset = load_dataset({', '.join(quoted)})")
