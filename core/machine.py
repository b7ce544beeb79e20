"""How to run: settings that belong to the machine, not to the recipe."""

import os
import re
from dataclasses import dataclass
from typing import Literal, TypedDict

from .errors import PairsmithError
from .settings import Settings, Source, setting


@dataclass(frozen=True)
class Machine(Settings):
    cache: Source | None = setting(
        None,
        help="work cache folder or storage URL (default: $PAIRSMITH_CACHE, else your user cache)",
        place="source",
    )
    device: str = setting("auto", help="auto, cpu, cuda, cuda:N or mps")
    precision: Literal["auto", "fp32", "bf16"] = setting(
        "auto", help="model arithmetic; auto is the fastest that keeps the results"
    )
    memory: str = setting("2GB", help="working memory, besides models, before data spills to disk")
    workers: int | None = setting(None, help="parallel workers (default: one a core)", minimum=1)
    engine: Literal["local", "ray"] = setting("local", help="where heavy stages run")
    quiet: bool = setting(False, help="show no progress")

    def check(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise PairsmithError(f"--device is {self.device!r}; use auto, cpu, cuda or mps.")
        if parse_size(self.memory, "--memory") < 16e6:
            raise PairsmithError(f"--memory is {self.memory}; it must be at least 16MB.")

    @property
    def cache_location(self) -> str:
        return str(self.cache or home())


class MachineOptions(TypedDict, total=False):
    """The fields of `Machine`, as keyword arguments."""

    cache: Source | None
    device: str
    precision: Literal["auto", "fp32", "bf16"]
    memory: str
    workers: int | None
    engine: Literal["local", "ray"]
    quiet: bool


def home() -> str:
    """Where pairsmith keeps this user's work unless told otherwise."""
    from platformdirs import user_cache_dir

    return os.environ.get("PAIRSMITH_CACHE") or user_cache_dir("pairsmith")


def parse_size(size: str, name: str) -> int:
    """Bytes in a size such as `500MB` or `2GiB`, given for the flag `name`."""
    from pydantic import ByteSize, TypeAdapter, ValidationError

    try:
        return int(TypeAdapter(ByteSize).validate_python(size))
    except ValidationError:
        raise PairsmithError(f"{name} is {size!r}; write a size such as 500MB or 4GB.") from None
