"""Finding a source's files, wherever they are stored, and opening them."""

import hashlib
import io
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
from ..storage import is_url, open_storage
from ..terminal import clip
from .decoding import Utf8
from .hub import HUB_ID
from .limits import RECORD_BYTES, WHOLE_FILE_BYTES, check_expansion, check_whole, record_too_large
from .streams import COMPRESSED, HEAD_BYTES, decompressed, is_monotonous, probe

if TYPE_CHECKING:
    from ..runtime import Runtime

_FILE_NAME = re.compile(
    r".*\.(csv|tsv|txt|md|jsonl?|ndjson|parquet|arrow|xlsx?|xml|zip|gz|bz2|xz|zst|toml)", re.I
)
_NOT_DATA = re.compile(
    r"(.*/)?(\.[^/]*|__MACOSX)(/.*)?"
    r"|(.*/)?((?i:readme|licen[cs]e)|SOURCE|_about|_SUCCESS)(\.txt|\.md)?"
    r"|(.*/)?(~\$[^/]*|(pairsmith|state|dataset_infos?|dataset_dict)\.json)"
)
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?\w[\w-]*=[^\s'\"]*")
_WHOLE_CHECKSUM_BYTES = 256 << 20
_WHOLE_REMOTE_CHECKSUM_BYTES = 16 << 20
_CHECKSUM_SAMPLES = 16
_LISTED_FILES = 100
_FURTHER = "all further files"


@dataclass(frozen=True)
class SourceFile:
    url: str
    """An absolute path or a storage URL. It may hold a secret, so it is never shown."""
    name: str
    """The path below the folder, glob or archive that the user gave."""
    size: int
    """Bytes as stored."""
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
        except (OSError, EOFError, NotImplementedError, zlib.error, zipfile.BadZipFile) as error:
            raise PairsmithError(
                f"{self.name} cannot be read: {_reason(error)}. If it is damaged, fetch it again."
            ) from None

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The decompressed bytes."""
        with self.stored() as stream:
            if is_monotonous(content := decompressed(stream, self.name, self.size)):
                with self.stored() as again:
                    probe(decompressed(again, self.name, self.size))
            yield content

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper[io.BufferedReader]]:
        """The decoded text, with each kind of line end as a line feed."""
        with self.open() as stream:
            try:
                yield io.TextIOWrapper(io.BufferedReader(Utf8(stream, self.name)), "utf-8")
            except UnicodeDecodeError as error:
                near = error.object[max(error.start - 40, 0) : error.start + 20]
                raise PairsmithError(
                    f"{self.name} is damaged or mixes encodings, near "
                    f"{clip(near.decode(error.encoding, 'replace'), 60)!r}. Save it as UTF-8."
                ) from None

    def read_text(self) -> str:
        with self.text() as stream:
            text = stream.read(RECORD_BYTES + 1)
        if len(text) > RECORD_BYTES:
            raise record_too_large(self.name)
        return text

    def read_bytes(self) -> bytes:
        """For formats that can only be parsed whole."""
        with self.open() as stream:
            content = stream.read(WHOLE_FILE_BYTES + 1)
        check_whole(self.name, len(content))
        return content

    def record(self, runtime: Runtime) -> None:
        """Note the checksum in the ledger. Files past the first hundred share one entry."""
        sources, checksum = runtime.ledger.sources, self._checksum()
        if len(sources) < _LISTED_FILES:
            runtime.ledger.read(SourceRecord(self.name, checksum))
            return
        earlier = sources.pop().checksum if sources[-1].name == _FURTHER else ""
        chained = hashlib.sha256(f"{earlier} {self.name!a} {checksum}".encode()).hexdigest()
        runtime.ledger.read(SourceRecord(_FURTHER, f"chained-sha256:{chained}"))

    def _checksum(self) -> str:
        """A huge file is sampled, so that `--limit` need not read it all."""
        whole = _WHOLE_REMOTE_CHECKSUM_BYTES if is_url(self.url) else _WHOLE_CHECKSUM_BYTES
        with self.stored() as stream:
            if self.size <= whole:
                return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
            digest = hashlib.sha256(str(self.size).encode())
            # Seeking in a zip archive's member would decompress it.
            for sample in range(1 if self.member else _CHECKSUM_SAMPLES):
                stream.seek((self.size - HEAD_BYTES) * sample // (_CHECKSUM_SAMPLES - 1))
                digest.update(stream.read(HEAD_BYTES))
        return f"sampled-sha256:{digest.hexdigest()}"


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
    shown = _SECRETS.sub("", os.fspath(source))
    try:
        files, named = _listed(os.fspath(source))
    except PairsmithError:
        raise
    except Exception as error:  # each storage client has errors of its own
        raise PairsmithError(f"{shown} cannot be read: {_reason(error)}.") from None
    if named and not files:
        raise PairsmithError(f"{shown} does not exist as a file or folder. Check the path.")
    found = []
    for file in files:
        for inner in _members(file, len(files) > 1) if file.suffix == ".zip" else [file]:
            asked = named and not inner.member
            fits = asked or not suffixes or inner.suffix in suffixes
            if (asked and len(files) == 1) or (fits and not _NOT_DATA.fullmatch(inner.name)):
                found.append(inner)
    if not found:
        kinds = f" Expected {', '.join(filter(None, suffixes))} files." if suffixes else ""
        raise PairsmithError(f"{shown} holds no data files.{kinds}")
    return sorted(found, key=lambda file: file.name)


def read_files(
    source: Source | SourceFile, runtime: Runtime, suffixes: Collection[str] | None = None
) -> Iterator[SourceFile]:
    """`find_files`, recording each file in the ledger as it is taken."""
    for file in [source] if isinstance(source, SourceFile) else find_files(source, suffixes):
        file.record(runtime)
        yield file


def _reason(error: Exception) -> str:
    return _SECRETS.sub("", str(getattr(error, "strerror", None) or error)).rstrip(".")


def _open(url: str) -> Any:
    if not is_url(url):
        return Path(url).open("rb")
    storage, path = open_storage(url)
    return storage.open(path, "rb")


def _listed(location: str) -> tuple[list[SourceFile], bool]:
    """The files, and whether the user named them rather than their folder."""
    remote = is_url(location)
    # Not `resolve`: a link's own name is the one that tells the format.
    local = os.path.abspath(os.path.expanduser(location))  # noqa: PTH100, PTH111
    storage, path = open_storage(location if remote else local)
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
        members = [each for each in opened.infolist() if each.filename and not each.is_dir()]
    check_expansion(archive.name, archive.size, sum(member.file_size for member in members))
    if any(member.flag_bits & 1 for member in members):
        raise PairsmithError(f"{archive.name} needs a password. Unpack it first.")
    prefix = f"{archive.name}/" if prefixed else ""
    return [
        SourceFile(archive.url, prefix + m.filename, m.compress_size, m.filename) for m in members
    ]
