"""A dataset repo on the Hub: what it holds at one commit, and one commit on top of that."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile
from huggingface_hub.errors import (
    GatedRepoError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from ..dataset.manifest import CARD, MANIFEST, FileRecord
from ..errors import PairsmithError
from ..progress import Task
from .failures import HubFailure, explained

MAIN = "main"
# Xet keeps the files of a finished call only, so this much is what an interruption can cost.
_BYTES_A_CALL = 100_000_000


@dataclass(frozen=True)
class Snapshot:
    """A repo at one commit. The default stands for a repo that does not exist."""

    sha: str | None = None
    private: bool | None = None
    files: Mapping[str, RepoFile] = field(default_factory=dict)
    texts: Mapping[str, bytes] = field(default_factory=dict)
    """The card and the manifest, where it has them."""

    def holds(self, record: FileRecord) -> bool:
        """Where the Hub gives no checksum, the one in the file's name has to do."""
        file = self.files.get(record.path)
        if file is None or file.size != record.size:
            return False
        return file.lfs is None or file.lfs.sha256 == record.sha256


class HubRepo:
    def __init__(self, name: str, token: str | None) -> None:
        self.name = name
        self._api = HfApi(token=token, library_name="pairsmith")
        self.url = f"{self._api.endpoint}/datasets/{name}"

    def find(self, revision: str) -> Snapshot | None:
        """The commit that a branch or tag points to, without its files."""
        with explained(self.name):
            try:
                info = self._api.dataset_info(self.name, revision=revision, timeout=60)
            except GatedRepoError:
                raise
            except RepositoryNotFoundError, RevisionNotFoundError:
                return None
        return Snapshot(info.sha, info.private)

    def read(self, head: Snapshot) -> Snapshot:
        """`head` with its files listed, and its card and manifest fetched."""
        files: dict[str, RepoFile] = {}
        with explained(self.name), tempfile.TemporaryDirectory() as cache:
            with suppress(RemoteEntryNotFoundError):  # an empty repo
                tree = self._api.list_repo_tree(
                    self.name, recursive=True, repo_type="dataset", revision=head.sha
                )
                files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
            texts = {
                name: Path(
                    self._api.hf_hub_download(
                        self.name, name, repo_type="dataset", revision=head.sha, cache_dir=cache
                    )
                ).read_bytes()
                for name in (CARD, MANIFEST)
                if name in files
            }
        return Snapshot(head.sha, head.private, files, texts)

    def create(self, private: bool) -> None:
        with explained(self.name):
            self._api.create_repo(self.name, repo_type="dataset", private=private, exist_ok=True)

    def branch(self, name: str, sha: str | None) -> None:
        with explained(self.name):
            self._api.create_branch(
                self.name, branch=name, revision=sha, repo_type="dataset", exist_ok=True
            )

    def tag(self, name: str, sha: str | None) -> None:
        with explained(self.name):
            self._api.create_tag(self.name, tag=name, revision=sha, repo_type="dataset")

    def send(
        self, files: Mapping[FileRecord, Path], branch: str, pull_request: bool, task: Task
    ) -> list[CommitOperationAdd]:
        """Put files in the Hub's storage, where no reader sees them until they are committed."""
        sent: list[CommitOperationAdd] = []
        for records in _calls(files):
            additions = [CommitOperationAdd(record.path, files[record]) for record in records]
            for addition, record in zip(additions, records, strict=True):
                addition.upload_info.sha256 = bytes.fromhex(record.sha256)  # verified already
            try:
                with explained(self.name):
                    self._api.preupload_lfs_files(
                        self.name,
                        additions,
                        repo_type="dataset",
                        revision=branch,
                        create_pr=pull_request,
                        free_memory=False,
                    )
            except HubFailure as failure:
                failure.wait = None  # the client has tried these requests several times
                raise
            # The client would leave these out silently, and commit a card that lists them.
            if ignored := [add.path_in_repo for add in additions if add._should_ignore]:
                raise PairsmithError(
                    f"The .gitignore of {self.name} excludes {ignored[0]}. Remove that rule."
                )
            sent += additions
            task.advance(sum(record.size for record in records) // 1_000_000)
        return sent

    def commit(
        self,
        sent: Sequence[CommitOperationAdd],
        texts: Mapping[str, bytes],
        deletions: Sequence[str],
        *,
        parent: str | None,
        branch: str,
        pull_request: bool,
        message: str,
    ) -> CommitInfo:
        """Apply all changes or none. The Hub refuses them if `branch` has moved past `parent`."""
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *sent,
            *(CommitOperationAdd(name, content) for name, content in texts.items()),
            *(CommitOperationDelete(name, is_folder=False) for name in deletions),
        ]
        try:
            with explained(self.name):
                return self._api.create_commit(
                    self.name,
                    operations,
                    commit_message=message,
                    repo_type="dataset",
                    revision=branch,
                    create_pr=pull_request,
                    parent_commit=parent,
                )
        except HubFailure as failure:
            if pull_request and failure.wait is not None and failure.status not in (412, 429):
                raise PairsmithError(
                    f"{failure} First see whether the pull request was opened all the same: "
                    f"{self.url}/discussions"
                ) from None
            raise


def _calls(records: Iterable[FileRecord]) -> Iterator[list[FileRecord]]:
    """Large files one by one, and small ones together to stay within the Hub's rate limit."""
    waiting: list[FileRecord] = []
    for record in records:
        if waiting and record.size + sum(other.size for other in waiting) > _BYTES_A_CALL:
            yield waiting
            waiting = []
        waiting.append(record)
    if waiting:
        yield waiting
