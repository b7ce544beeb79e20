"""Finding a model's files, and naming its exact weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xxhash import xxh3_128

from ..errors import PairsmithError

_READ = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """A Hub id, or a local folder's base name: safe to publish."""
    revision: str
    """The Hub commit, or a hash of a local folder's contents."""
    folder: Path
    on_hub: bool

    def config(self, file: str) -> Any:
        """A JSON file of the model, or an empty dict where it has none."""
        path = self.folder / file
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise PairsmithError(f"{path} is not valid JSON: {error}") from None

    def here(self) -> Checkpoint:
        """The same weights on this machine, which may be a worker that has yet to fetch them."""
        if self.folder.is_dir() or not self.on_hub:
            return self
        return find_checkpoint(f"{self.name}@{self.revision}")


def find_checkpoint(name: str) -> Checkpoint:
    """A local folder, or a Hub model as `owner/name` or `owner/name@revision`.

    A model that is already downloaded is used without asking the Hub for a newer one.
    """
    if (folder := Path(name).expanduser()).is_dir():
        folder = folder.resolve()
        return Checkpoint(folder.name, _content_hash(folder), folder, on_hub=False)
    repo, _, revision = str(name).partition("@")
    if "/" not in repo:
        repo = f"sentence-transformers/{repo}"
    folder = _download(name, repo, revision or None)
    return Checkpoint(repo, folder.name, folder, on_hub=True)


def _download(name: str, repo: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(patterns: list[str], offline: bool) -> Path:
        return Path(
            snapshot_download(
                repo,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns=_OTHER_RUNTIMES,
                local_files_only=offline,
            )
        )

    problem = "it holds no weights"
    for patterns, offline in ((_READ, True), (_READ, False), ([*_READ, "*.bin"], False)):
        try:
            folder = fetch(patterns, offline)
        except (OSError, ValueError) as error:
            if offline:
                continue
            problem = str(error).strip().splitlines()[0]
            break
        if any(folder.rglob("*.safetensors")) or any(folder.rglob("*.bin")):
            return folder
    raise PairsmithError(
        f"The model {str(name)!r} is not a local folder, and the Hub did not give it ({problem}). "
        "Check the name; for a private model, set HF_TOKEN."
    )


def _content_hash(folder: Path) -> str:
    digest = xxh3_128()
    for path in sorted(path for pattern in [*_READ, "*.bin"] for path in folder.rglob(pattern)):
        digest.update(path.relative_to(folder).as_posix().encode())
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()
