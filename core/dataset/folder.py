"""A dataset folder, which is always the whole old dataset or the whole new one.

A build is staged in a hidden subfolder. Shards are named after their content, so the new ones
can be moved in beside the old; replacing the card then switches `load_dataset` over in one
rename. The staged manifest is the commit record: once it exists, whoever opens the folder next
finishes the move.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import PairsmithError
from .manifest import CARD, MANIFEST, Manifest, parse_manifest

PRIVATE = ".pairsmith"
"""Holds what is never published: the lock, a staged build, and rejected rows."""
_NOT_CONTENT = {PRIVATE, ".git", ".gitattributes", ".gitignore", ".gitkeep", ".DS_Store"}
_COMMITTED, _REPLACED = "committed.json", "replaced.json"


class DatasetFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._staging = self.path / PRIVATE / "staging"

    def file(self, name: str) -> Path:
        """A path in the folder, refused if a link leads it elsewhere."""
        path = self.path / name
        if not path.resolve().is_relative_to(self.path.resolve()):
            raise PairsmithError(f"{path} is a link out of the dataset folder. Copy the file in.")
        return path

    def manifest(self) -> Manifest:
        if (self._staging / _COMMITTED).exists():
            with self.locked():
                pass
        if (manifest := _read(self.file(MANIFEST))) is None:
            raise PairsmithError(
                f"{self.path} has no {MANIFEST}. Give the folder that `pairsmith build` wrote."
            )
        return manifest

    def card(self) -> str | None:
        path = self.file(CARD)
        try:
            return path.read_text(encoding="utf-8-sig") if path.exists() else None
        except UnicodeError:
            raise PairsmithError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None

    def verify(self, manifest: Manifest) -> None:
        """Refuse a folder whose files are not the ones that the manifest lists."""
        for record in manifest.files:
            if not (path := self.file(record.path)).is_file():
                raise PairsmithError(f"{path} is missing. Build the dataset again.")
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != record.sha256:
                    raise PairsmithError(
                        f"{path} does not match its checksum in {MANIFEST}. Build it again."
                    )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other commands, and finish any move that was interrupted."""
        self.file(PRIVATE).mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.file(f"{PRIVATE}/lock"), blocking=False).acquire()
        except Timeout:
            raise PairsmithError(
                f"Another pairsmith command is using {self.path}. Wait, or use another --out."
            ) from None
        with held:
            self._settle()
            yield

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder in which to write the next dataset. Call `commit` before leaving."""
        if self.path.exists() and not self.path.is_dir():
            raise PairsmithError(f"--out {self.path} is a file. Give a new or empty folder.")
        new = not self.path.exists()
        if not (new or (self.path / MANIFEST).exists() or (self._staging / _COMMITTED).exists()):
            refuse_strangers(str(self.path), (entry.name for entry in self.path.iterdir()))
        with self.locked():
            _read(self.file(MANIFEST))
            self._staging.mkdir()
            try:
                yield self._staging
            finally:
                self._settle()
                if new and [path.name for path in self.path.rglob("*")] == [PRIVATE, "lock"]:
                    shutil.rmtree(self.path)

    def commit(self, manifest: Manifest, card: str) -> None:
        """Replace the dataset with the staged files. Those of `manifest` not staged must exist."""
        for record in manifest.files:
            self.file(record.path)
            if (staged := self._staging / record.path).exists():
                _sync(staged)
        if (self.path / MANIFEST).exists():
            _write(self._staging / _REPLACED, self.file(MANIFEST).read_bytes())
        _write(self._staging / CARD, card.encode(errors="backslashreplace"))
        _write(self._staging / MANIFEST, manifest.to_json())
        _write(self._staging / "draft.json", manifest.to_json())
        (self._staging / "draft.json").replace(self._staging / _COMMITTED)
        self._settle()

    def _settle(self) -> None:
        """Finish a committed build, and discard one that was not. Safe to repeat."""
        staging = f"{PRIVATE}/staging"
        if new := _read(self.file(f"{staging}/{_COMMITTED}")):
            kept = [record.path for record in new.files]
            for name in [*kept, CARD, MANIFEST]:
                if (staged := self.file(f"{staging}/{name}")).exists():
                    self.file(name).parent.mkdir(exist_ok=True)
                    staged.replace(self.path / name)
            old = _read(self.file(f"{staging}/{_REPLACED}"))
            for name in {record.path for record in old.files} - set(kept) if old else ():
                self.file(name).unlink(missing_ok=True)
                with suppress(OSError):  # still holds files
                    (self.path / name).parent.rmdir()
            (self._staging / _COMMITTED).unlink()
        if self._staging.exists():
            shutil.rmtree(self._staging)


def refuse_strangers(folder: str, names: Iterable[str]) -> None:
    """Refuse to build in a folder with no manifest that holds these entries."""
    if others := sorted(set(names) - _NOT_CONTENT):
        raise PairsmithError(
            f"--out {folder} holds files that pairsmith did not write, such as {others[0]}. "
            "Give a new or empty folder."
        )


def _read(path: Path) -> Manifest | None:
    return parse_manifest(path.read_bytes(), str(path)) if path.is_file() else None


def _write(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    _sync(path)


def _sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
