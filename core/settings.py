"""Settings declared once, as dataclass fields. Flags, recipes and checks derive from them."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass
from typing import Any, Literal, Protocol, get_type_hints, runtime_checkable

from .errors import PairsmithError


@runtime_checkable
class Rows(Protocol):
    """A `datasets.Dataset` or `IterableDataset`, named without importing `datasets`."""

    def with_format(self, type: str) -> Any: ...

    def iter(self, batch_size: int) -> Iterator[Any]: ...


type Source = str | os.PathLike[str] | Rows
"""A file, a folder, a glob, a storage URL, a Hub dataset id or a `Dataset`."""

type Place = Literal["source", "model", "endpoint"]


@dataclass(frozen=True)
class Declaration:
    """What `setting` was told about a field."""

    help: str
    place: Place | None
    positional: bool
    minimum: float | None
    maximum: float | None
    recorded: bool


def setting(
    default: Any = MISSING,
    *,
    help: str,
    place: Place | None = None,
    positional: bool = False,
    minimum: float | None = None,
    maximum: float | None = None,
    recorded: bool = True,
) -> Any:
    """Declare a field of a `Settings` class.

    `place` marks a value that may point into the user's machine or network; a manifest holds
    only a harmless name for it. `recorded=False` keeps out of the manifest a setting that
    cannot change the rows, such as a cap on calls.
    """
    declared = Declaration(help, place, positional, minimum, maximum, recorded)
    return dataclasses.field(default=default, kw_only=not positional, metadata={"": declared})


def declaration(field: dataclasses.Field[Any]) -> Declaration:
    declared: Declaration = field.metadata[""]
    return declared


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    """Converts each field to its declared type on creation, and refuses what does not fit."""

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for field in dataclasses.fields(self):
            value, declared = getattr(self, field.name), declaration(field)
            if value is not field.default and declared.place is None:
                object.__setattr__(self, field.name, _checked(field, hints[field.name], value))
        self.check()

    def check(self) -> None:
        """Override to refuse settings that contradict each other, before any work starts."""


def _checked(field: dataclasses.Field[Any], hint: Any, given: object) -> object:
    from pydantic import TypeAdapter, ValidationError

    name, declared = flag(field.name), declaration(field)
    try:
        value = TypeAdapter(hint).validate_python(given)
    except ValidationError as error:
        raise PairsmithError(f"{name} cannot be {given!r}. {error.errors()[0]['msg']}.") from None
    for number in value.values() if isinstance(value, Mapping) else [value]:
        if not isinstance(number, int | float):
            continue
        if number != number:
            raise PairsmithError(f"{name} cannot be {number}; it must be a number.")
        if declared.minimum is not None and number < declared.minimum:
            raise PairsmithError(f"{name} is {number}; it must be at least {declared.minimum}.")
        if declared.maximum is not None and number > declared.maximum:
            raise PairsmithError(f"{name} is {number}; it must be at most {declared.maximum}.")
    return value
