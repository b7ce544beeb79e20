"""Finding a source's files, wherever they are stored, and opening them."""

import hashlib
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ..errors import PairsmithError
from ..ledger import SourceRecord
from ..settings import Source
from .hub import HUB_ID
from .limits import RECORD_BYTES, check_expansion, record_too_large
from .streams import COMPRESSED, HEAD_BYTES, decompressed, encoding_of

if TYPE_CHECKING:
    from ..runtime import Runtime

_FILE_NAME = re.compile(
    r".*\.(csv|tsv|txt|md|jsonl?|ndjson|parquet|arrow|xlsx?|xml|zip|gz|bz2|xz|zst|toml)", re.I
)
_NOT_DATA = re.compile(
    r"(.*/)?(\.[^/]*|__MACOSX)(/.*)?"
    r"|(.*/)?((readme|licen[cs]e|source|_about)(\.txt|\.md)?|~\$[^/]*|_SUCCESS"
    r"|(pairsmith|state|dataset_infos?|dataset_dict)\.json)",
    re.I,
)
_WHOLE_CHECKSUM_BYTES = 256 << 20
_CHECKSUM_SAMPLES = 16


@dataclass(frozen=True)
class SourceFile:
    url: str
    """An absolute path or a storage URL. It may hold a secret, so it is never shown."""
    name: str
    """The path below the folder, glob or archive that the user gave."""
    size: int
    member: str | None = None
    """The file's path inside `url`, if that is a zip archive."""

    @property
    def _plain(self) -> PurePosixPath:
        path = PurePosixPath(self.name.lower())
        return path.with_suffix("") if path.suffix in COMPRESSED else path

    @property
    def suffix(self) -> str:
        """The format's suffix in lower case: `.jsonl` for `Corpus.JSONL.gz`."""
        return self._plain.suffix

    @property
    def stem(self) -> str:
        return self._plain.stem

    @contextmanager
    def stored(self) -> Iterator[Any]:
        """The bytes as stored, seekable. Faults met while reading them name this file."""
        try:
            with ExitStack() as stack:
                stream = stack.enter_context(_open(self.url))
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self.member))
                yield stream
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise PairsmithError(
                f"{self.name} cannot be read: {reason}. If it is damaged, fetch it again."
            ) from None

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The decompressed bytes."""
        with self.stored() as stream:
            yield decompressed(stream, self.name)

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        """The decoded text. `newline` is as for `open`."""
        with self.open() as stream:
            encoding = encoding_of(stream.peek(HEAD_BYTES))
            try:
                yield io.TextIOWrapper(stream, encoding, newline=newline)
            except UnicodeError as error:
                raise PairsmithError(f"{self.name}: {error}. Save it as UTF-8.") from None

    def read_text(self) -> str:
        with self.text() as stream:
            text = stream.read(RECORD_BYTES + 1)
        if len(text) > RECORD_BYTES:
            raise record_too_large(self.name)
        return text

    def record(self, runtime: "Runtime") -> None:
        """Note the checksum. A huge file is sampled, so that `--limit` need not read it all."""
        with self.stored() as stream:
            if self.size <= _WHOLE_CHECKSUM_BYTES:
                kind, digest = "sha256", hashlib.file_digest(stream, "sha256")
            else:
                kind, digest = "sampled-sha256", hashlib.sha256(str(self.size).encode())
                for sample in range(1 if self.member else _CHECKSUM_SAMPLES):
                    stream.seek((self.size - HEAD_BYTES) * sample // (_CHECKSUM_SAMPLES - 1))
                    digest.update(stream.read(HEAD_BYTES))
        runtime.ledger.read(SourceRecord(self.name, f"{kind}:{digest.hexdigest()}"))


def is_hub_id(value: object) -> bool:
    """Whether this names a dataset on the Hub. A local file or folder of that name wins."""
    if not isinstance(value, str) or not (parts := HUB_ID.fullmatch(value)):
        return False
    return not _FILE_NAME.fullmatch(parts["repo"]) and not Path(value).exists()


def find_files(source: Source, suffixes: Collection[str] | None = None) -> list[SourceFile]:
    """The files of a file, folder, glob, zip archive or storage URL, sorted by name.

    Of a folder or archive, only data files with one of `suffixes` are taken.
    """
    if not isinstance(source, str | os.PathLike):
        raise PairsmithError(f"Expected a file or folder, but got a {type(source).__name__}.")
    shown = re.sub(r"(?<=://)[^/]*@|(?<=\w)\?\w+=.*", "", os.fspath(source))
    try:
        files, named = _listed(os.fspath(source))
    except (OSError, ImportError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).replace(os.fspath(source), shown)
        raise PairsmithError(f"{shown} cannot be read: {reason}.") from None
    if named and not files:
        raise PairsmithError(f"{shown} does not exist. Check the path.")
    found = []
    for file in files:
        if named and file.suffix != ".zip":
            found.append(file)
            continue
        for inner in _members(file, len(files) > 1) if file.suffix == ".zip" else [file]:
            if not _NOT_DATA.fullmatch(inner.name) and (not suffixes or inner.suffix in suffixes):
                found.append(inner)
    if not found:
        kinds = f" Expected {', '.join(filter(None, suffixes))} files." if suffixes else ""
        raise PairsmithError(f"{shown} holds no data files.{kinds}")
    return sorted(found, key=lambda file: file.name)


def read_files(
    source: Source | SourceFile, runtime: "Runtime", suffixes: Collection[str] | None = None
) -> Iterator[SourceFile]:
    """`find_files`, recording each file in the ledger as it is taken."""
    for file in [source] if isinstance(source, SourceFile) else find_files(source, suffixes):
        file.record(runtime)
        yield file


def _open(url: str) -> Any:
    import fsspec

    return fsspec.open(url, "rb", expand=False) if "://" in url else Path(url).open("rb")


def _listed(location: str) -> tuple[list[SourceFile], bool]:
    """The files, and whether the user named them rather than their folder."""
    import fsspec

    remote = "://" in location
    storage, path = fsspec.url_to_fs(location if remote else Path(location).expanduser().absolute())
    if storage.isfile(path):
        name = PurePosixPath(path.partition("?")[0] if remote else path).name
        return [SourceFile(location if remote else path, name, storage.size(path) or 0)], True
    if folder := storage.isdir(path):
        root, found = path.rstrip("/"), storage.find(path, detail=True)
    else:
        root = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
        found = storage.glob(path, detail=True)
    return [
        SourceFile(
            storage.unstrip_protocol(file) if remote else file,
            file.removeprefix(root).lstrip("/"),
            details["size"] if details["type"] == "file" else storage.size(file),
        )
        for file, details in found.items()
        if details["type"] == "file" or storage.isfile(file)
    ], not folder


def _members(archive: SourceFile, prefixed: bool) -> list[SourceFile]:
    with archive.stored() as stream, zipfile.ZipFile(stream) as opened:
        members = [member for member in opened.infolist() if not member.is_dir()]
    check_expansion(archive.name, archive.size, sum(member.file_size for member in members))
    if any(member.flag_bits & 1 for member in members):
        raise PairsmithError(f"{archive.name} needs a password. Unpack it first.")
    prefix = f"{archive.name}/" if prefixed else ""
    return [SourceFile(archive.url, prefix + m.filename, m.file_size, m.filename) for m in members]
