"""Running a builder into a folder, and regenerating a folder's card."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, Unpack

from .builders.builder import Build, Builder
from .cards.merge import parse_card
from .cards.plots import draw
from .cards.render import render_card
from .core.dataset.config import Config
from .core.dataset.folder import PRIVATE, DatasetFolder
from .core.dataset.manifest import FORMAT_VERSION, MANIFEST, About, Manifest, parse_manifest
from .core.dataset.remote import RemoteFolder
from .core.dataset.summary import drop_rows
from .core.dataset.writer import ConfigWriter
from .core.errors import PairsmithError
from .core.ledger import Ledger
from .core.machine import Machine, MachineOptions
from .core.runtime import Runtime, start
from .core.storage import is_url
from .recipes import command_line, public_recipe, read_recipe, remember


def build(
    recipe: Builder | str | os.PathLike[str],
    out: str | os.PathLike[str],
    **machine: Unpack[MachineOptions],
) -> Manifest:
    """Build a dataset into `out`, from a builder, a TOML recipe or a built folder.

    `out` holds either what it held before or the whole new dataset. To resume an interrupted
    build, make the same call again.
    """
    builder = recipe if isinstance(recipe, Builder) else read_recipe(recipe).builder({})
    with start(Machine(**machine), "Building") as runtime:
        manifest = write_dataset(
            out,
            builder.chosen(),
            lambda making: _credited(builder.run(making), builder),
            runtime,
            recipe=public_recipe(builder),
            command=command_line(builder),
            license=builder.license,
        )
    remember(builder, manifest)
    return manifest


def write_dataset(
    out: str | os.PathLike[str],
    configs: Sequence[Config],
    script: Callable[[Build], About],
    runtime: Runtime,
    *,
    recipe: dict[str, Any],
    command: str,
    license: str | None,
) -> Manifest:
    """Run `script`, then replace the dataset in `out` with its rows, manifest and card."""
    remote = RemoteFolder(str(out)) if is_url(out) else None
    folder, ledger = DatasetFolder(runtime.scratch / "out" if remote else out), runtime.ledger
    home = remote or folder
    with folder.staging() as staging:
        parse_card(home.card() or "")  # a broken card should stop the work before it starts
        writers = {config.name: ConfigWriter(staging, config) for config in configs}
        making = Build(runtime, writers, folder.file(PRIVATE))
        about = script(making)
        with runtime.progress.task("Writing shards and card"):
            if not (records := making.close()):
                raise PairsmithError(_nothing_left(ledger))
            manifest = Manifest(
                format_version=FORMAT_VERSION,
                pairsmith_version=version("pairsmith"),
                recipe=recipe,
                command=command,
                license=(license or about.license or _stated_license(ledger)).strip().lower(),
                about=about,
                steps=tuple(making.steps),
                sources=tuple(dict.fromkeys(ledger.sources)),
                models=tuple(ledger.models),
                stages=tuple(ledger.stages),
                configs=records,
                assets=draw(about.plots, staging),
            )
            # The card is rendered from what `card` will read back, so the two give the same bytes.
            manifest = parse_manifest(manifest.to_json(), MANIFEST)
            folder.commit(manifest, render_card(manifest, staging.joinpath, home.card()))
    if remote:
        with runtime.progress.task("Sending the dataset to storage"):
            remote.receive(folder)
    return manifest


def card(dataset: str | os.PathLike[str]) -> str:
    """Regenerate a built folder's card and plots, keeping what a person wrote. Returns the card."""
    folder = DatasetFolder(dataset)
    folder.manifest()
    with folder.staging() as staging:
        manifest = folder.manifest()
        folder.verify(dataclasses.replace(manifest, assets=()))
        manifest = dataclasses.replace(manifest, assets=draw(manifest.about.plots, staging))
        text = render_card(manifest, folder.file, folder.card())
        folder.commit(manifest, text)
    return text


def _credited(about: About, builder: Builder) -> About:
    """The builder's own words on the source, with what the user knows of it."""
    return dataclasses.replace(
        about,
        languages=builder.language or about.languages,
        credit=f"{builder.credit} {about.credit}".strip(),
        citation=f"{builder.citation}\n\n{about.citation}".strip(),
    )


def _stated_license(ledger: Ledger) -> str:
    """The licence of the sources, if all of them state the same one."""
    stated = {source.license for source in ledger.sources}
    return (stated.pop() if len(stated) == 1 else None) or "unknown"


def _nothing_left(ledger: Ledger) -> str:
    stages = "".join(
        f"\n  {name}: {seen:,} {unit} in, {kept:,} out" + (f" ({reasons})" if reasons else "")
        for name, unit, seen, kept, reasons in drop_rows(ledger.stages)
    )
    return f"No rows are left to write, so nothing was changed.{stages}"
