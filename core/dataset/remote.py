"""A dataset folder on shared storage, such as S3: built locally, then sent in a safe order."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..storage import open_storage
from .folder import PRIVATE, DatasetFolder, refuse_strangers
from .manifest import CARD, MANIFEST, Manifest, parse_manifest

_LEASE_SECONDS = 30


class RemoteFolder:
    def __init__(self, url: str) -> None:
        self._files, self._root = open_storage(url)
        self._name = url.partition("://")[0] + "://" + self._root
        self._journal = f"{self._root}/{PRIVATE}/sending"
        # A first build that was cut short has left its journal, but no manifest yet.
        if self._files.exists(self._root) and not self._known():
            names = (path.rpartition("/")[2] for path in self._files.ls(self._root, detail=False))
            refuse_strangers(self._name, names)

    def card(self) -> str | None:
        path = f"{self._root}/{CARD}"
        return self._files.read_text(path, "utf-8-sig") if self._files.exists(path) else None

    def receive(self, built: DatasetFolder) -> None:
        """Replace the dataset here. Writing the card switches readers from the old to the new."""
        manifest = built.manifest()
        kept = [record.path for record in manifest.files]
        with self._leased():
            known = self._known()
            # The journal lists every file that may be here, whichever step is the last to happen.
            for number, listed in enumerate([*known, manifest]):
                self._files.pipe_file(
                    f"{self._journal}/{time.time_ns()}-{number}", listed.to_json()
                )
            for name in [*kept, CARD, MANIFEST]:
                self._files.put_file(str(built.file(name)), f"{self._root}/{name}")
            for name in {record.path for old in known for record in old.files} - set(kept):
                with suppress(FileNotFoundError):
                    self._files.rm_file(f"{self._root}/{name}")
            self._files.rm(self._journal, recursive=True)
        for path in (built.path / PRIVATE).glob("*.*"):
            self._files.put_file(str(path), f"{self._root}/{PRIVATE}/{path.name}")

    def _known(self) -> list[Manifest]:
        paths = [*self._files.find(self._journal), *self._files.find(f"{self._root}/{MANIFEST}")]
        contents = dict.fromkeys(map(self._files.cat_file, paths))
        return [parse_manifest(content, f"{self._name}/{MANIFEST}") for content in contents]

    @contextmanager
    def _leased(self) -> Iterator[None]:
        """Wait for other builds. Storage has no locks, so a holder keeps rewriting one object."""
        lease, stop = f"{self._root}/{PRIVATE}/lease", threading.Event()
        seen: Any = None
        since = time.monotonic()
        while True:
            with suppress(FileExistsError):
                self._files.pipe_file(lease, b"", mode="create")
                break
            with suppress(FileNotFoundError):
                if (beat := self._files.cat_file(lease)) != seen:
                    seen, since = beat, time.monotonic()
                elif time.monotonic() - since > _LEASE_SECONDS:
                    self._files.rm_file(lease)
            time.sleep(_LEASE_SECONDS / 30)

        def renew() -> None:
            while not stop.wait(_LEASE_SECONDS / 6):
                self._files.pipe_file(lease, str(time.time_ns()).encode())

        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield
        finally:
            stop.set()
            renewing.join()
            self._files.rm_file(lease)
