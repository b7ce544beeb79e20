"""Recipes: a builder's settings in a TOML file or a manifest.

A manifest is published, so it names local files and endpoints only by harmless stand-ins. Where
they really were is noted in the user's own cache. Rebuilding one's own folder therefore needs no
flags, while someone else's manifest can point at nothing on this machine or network.
"""

import dataclasses
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .builders import builder_class
from .builders.builder import Builder
from .core.dataset.folder import DatasetFolder
from .core.dataset.manifest import Manifest
from .core.errors import PairsmithError, unknown_name
from .core.machine import home
from .core.settings import Place, Rows, declaration, flag
from .flags import as_flags

_LOCAL = "local:"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*([:@]\w[\w.-]*)*", re.ASCII)
_RECIPE_BYTES = 1 << 20


def public_recipe(builder: Builder) -> dict[str, Any]:
    """The builder's name and settings, as a manifest holds them."""
    return {"builder": type(builder).__name__.lower(), **_settings(builder, _stand_in)}


def command_line(builder: Builder) -> str:
    values = _settings(builder, lambda value, place: _stand_in(value, place).removeprefix(_LOCAL))
    name = type(builder).__name__.lower()
    return f"pairsmith build {name} {as_flags(type(builder), values)} --out DIR"


def remember(builder: Builder, manifest: Manifest) -> None:
    """Note where this dataset's local sources were."""
    path = _origin(manifest)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(_settings(builder, _located)))
    draft.replace(path)


@dataclasses.dataclass(frozen=True)
class Recipe:
    kind: type[Builder]
    settings: dict[str, Any]
    manifest: Manifest | None = None

    def builder(self, changes: Mapping[str, Any]) -> Builder:
        fields = {field.name: field for field in dataclasses.fields(self.kind)}
        settings = {**self.settings, **changes}
        for name in settings.keys() - fields.keys():
            raise unknown_name("setting", name, fields)
        for name, field in fields.items():
            if name not in settings and field.default is dataclasses.MISSING:
                raise PairsmithError(f"The recipe lacks `{name}`. Add it, or pass {flag(name)}.")
            if name in settings and name not in changes and declaration(field).place:
                _each(settings[name], lambda value, name=name: _require_known(name, value))
        return self.kind(**settings)


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    """The recipe in a TOML file, whose paths are relative to it, or in a built folder."""
    file = Path(path).expanduser()
    if not file.exists():
        raise PairsmithError(f"{file} does not exist. Give a TOML recipe or a built folder.")
    manifest = DatasetFolder(file).manifest() if file.is_dir() else None
    settings = dict(manifest.recipe) if manifest else _read_toml(file)
    if "builder" not in settings:
        raise PairsmithError(f'{file} names no builder. Add a line such as builder = "triplets".')
    kind = builder_class(str(settings.pop("builder")).strip().lower())
    if manifest and _origin(manifest).exists():
        return Recipe(kind, json.loads(_origin(manifest).read_text()), manifest)
    for field in dataclasses.fields(kind):
        if (place := declaration(field).place) and field.name in settings:
            settle = _distrusted if manifest else _beside
            settings[field.name] = _each(
                settings[field.name], lambda v, f=settle, p=place: f(v, p, file.parent)
            )
    return Recipe(kind, settings, manifest)


def _read_toml(file: Path) -> dict[str, Any]:
    from .core.sources.lines import read_text

    if file.stat().st_size > _RECIPE_BYTES:
        raise PairsmithError(f"{file} is over 1 MB, so it is not a recipe. Give a TOML file.")
    try:
        settings = tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PairsmithError(f"{file} is not valid TOML: {error}") from None
    return {key.lower().replace("-", "_"): value for key, value in settings.items()}


def _settings(builder: Builder, convert: Callable[[Any, Place], str]) -> dict[str, Any]:
    values = {}
    for field in dataclasses.fields(builder):
        declared, value = declaration(field), getattr(builder, field.name)
        if declared.recorded:
            place = declared.place
            values[field.name] = _each(value, lambda v, p=place: convert(v, p) if p else v)
    return values


def _each(value: Any, convert: Callable[..., Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _each(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each(item, convert) for item in value]
    return None if value is None else convert(value)


def _is_portable(value: object, place: Place) -> bool:
    """Whether the value names something on the Hub or at a provider, and nothing here."""
    from .core.sources.files import is_hub_id

    if not isinstance(value, str) or place == "endpoint" or value.startswith(_LOCAL):
        return False
    if place == "source":
        return is_hub_id(value)
    return bool(_HUB_NAME.fullmatch(value)) and not Path(value).exists()


def _stand_in(value: object, place: Place) -> str:
    if _is_portable(value, place):
        return str(value)
    if place == "endpoint" or isinstance(value, Rows):
        return _LOCAL + ("URL" if place == "endpoint" else "DATASET")
    return _LOCAL + Path(os.path.abspath(str(value).partition("?")[0])).name  # noqa: PTH100


def _located(value: object, place: Place) -> str:
    """The value as it can be used from any working directory, unless it may hold a secret."""
    text = str(value)
    if isinstance(value, Rows) or ("://" in text and re.search("[@?]", text)):
        return _stand_in(value, place)
    return _beside(text, place, Path.cwd())


def _beside(value: object, place: Place, folder: Path) -> str:
    from .core.sources.files import is_hub_id

    if not isinstance(value, str):
        raise PairsmithError(f"The recipe gives {value!r} for a {place}. Write it in quotes.")
    path = folder / Path(value).expanduser()
    named = place != "source" or is_hub_id(value) or "://" in value
    return value if place == "endpoint" or (named and not path.exists()) else str(path.absolute())


def _distrusted(value: object, place: Place, folder: Path) -> str:
    return str(value) if _is_portable(value, place) else _LOCAL + str(value).removeprefix(_LOCAL)


def _require_known(name: str, value: str) -> None:
    if value.startswith(_LOCAL):
        raise PairsmithError(
            f"This dataset was built with {name} {value.removeprefix(_LOCAL)!r}, and pairsmith "
            f"opens no path or endpoint on a manifest's word. Say where it is with {flag(name)}."
        )


def _origin(manifest: Manifest) -> Path:
    built = [manifest.recipe, [config.splits[0].shards[0].sha256 for config in manifest.configs]]
    name = hashlib.sha256(json.dumps(built, sort_keys=True).encode()).hexdigest()
    return Path(home()).expanduser() / "origins" / f"{name[:32]}.json"
