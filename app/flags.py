"""Command-line flags, derived from a `Settings` class."""

import argparse
import dataclasses
import shlex
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, TypeAliasType, get_args, get_origin, get_type_hints

from .core.errors import PairsmithError
from .core.settings import Settings, declaration, flag


def add_flags(
    parser: argparse.ArgumentParser,
    kind: type[Settings],
    title: str | None = None,
    *,
    all_optional: bool = False,
) -> None:
    """With `all_optional` the input is a flag too, for changing a recipe that has one."""
    group = parser.add_argument_group(title) if title else parser
    hints = get_type_hints(kind)
    for field in dataclasses.fields(kind):
        declared, hint = declaration(field), _without_none(hints[field.name])
        options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": _help(field)}
        if hint is bool:
            options["action"] = (
                argparse.BooleanOptionalAction if field.default is not False else "store_true"
            )
        elif get_origin(hint) is Literal:
            options["choices"] = [str(choice) for choice in get_args(hint)]
        else:
            options["metavar"] = _metavar(field, hint)
        if get_origin(hint) in (Mapping, tuple):
            options["action"] = "extend"
            options["nargs"] = "+" if declared.positional else 1
        if declared.positional and not all_optional:
            group.add_argument(field.name, **options)
        else:
            required = field.default is dataclasses.MISSING and not all_optional
            group.add_argument(flag(field.name), required=required, **options)


def given_flags(kind: type[Settings], arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that the command line gives, still as text."""
    hints, given = get_type_hints(kind), {}
    for field in dataclasses.fields(kind):
        if not hasattr(arguments, field.name):
            continue
        value, origin = getattr(arguments, field.name), get_origin(_without_none(hints[field.name]))
        paths = declaration(field).place is not None  # a path may hold a comma
        if origin is tuple:
            value = tuple(value if paths else _items(value))
        elif origin is Mapping:
            value = _mapping(field.name, value if paths else _items(value), several=paths)
        given[field.name] = value
    return given


def from_flags[S: Settings](kind: type[S], arguments: argparse.Namespace) -> S:
    return kind(**given_flags(kind, arguments))


def as_flags(kind: type[Settings], values: Mapping[str, Any]) -> str:
    """The command-line words for those of `values` that are not defaults."""
    words: list[str] = []
    for field in sorted(dataclasses.fields(kind), key=lambda f: not declaration(f).positional):
        value, declared = values.get(field.name), declaration(field)
        if value is None or _parts(value) == _parts(field.default):
            continue
        if isinstance(value, bool):
            words.append(flag(field.name if value else f"no_{field.name}"))
        elif declared.positional:
            words += _parts(value)
        else:
            for part in _parts(value) if declared.place else [",".join(_parts(value))]:
                words += [flag(field.name), part]
    return shlex.join(words)


def _parts(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={part}" for key, item in value.items() for part in _parts(item)]
    return [str(item) for item in value] if isinstance(value, list | tuple) else [str(value)]


def _items(words: Sequence[str]) -> list[str]:
    return [item.strip() for word in words for item in word.split(",") if item.strip()]


def _mapping(name: str, items: Sequence[str], several: bool) -> dict[str, Any]:
    values: dict[str, list[str]] = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not (equals and key and value):
            raise PairsmithError(f"{name}: write {item!r} as NAME=VALUE.")
        if key in values and not several:
            raise PairsmithError(f"{flag(name)} gives {key} twice.")
        values.setdefault(key.strip(), []).append(value)
    return values if several else {key: value for key, (value,) in values.items()}


def _without_none(hint: Any) -> Any:
    if isinstance(hint, TypeAliasType):
        return _without_none(hint.__value__)
    if isinstance(hint, UnionType):
        options = [option for option in get_args(hint) if option is not NoneType]
        return _without_none(options[0]) if len(options) == 1 else hint
    return hint


def _metavar(field: dataclasses.Field[Any], hint: Any) -> str:
    place = declaration(field).place
    if get_origin(hint) is Mapping:
        return "NAME=SOURCE" if place else "NAME=VALUE,..."
    if place:
        return {"source": "PATH", "model": "MODEL", "endpoint": "URL"}[place]
    return "A,B" if get_origin(hint) is tuple else {int: "N", float: "X"}.get(hint, "TEXT")


def _help(field: dataclasses.Field[Any]) -> str:
    text, default = declaration(field).help, field.default
    if default is not False and default not in (dataclasses.MISSING, None, (), ""):
        text += f" (default: {','.join(_parts(default))})"
    return text.replace("%", "%%")
