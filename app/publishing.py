"""Publishing a built folder on the Hugging Face Hub, as one commit."""

import dataclasses
import os
import re
import tempfile
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huggingface_hub import get_token
from xxhash import xxh3_64_hexdigest

from .cards.merge import parse_card
from .cards.republish import republished
from .core.dataset.folder import PRIVATE, DatasetFolder
from .core.dataset.manifest import CARD, MANIFEST, FileRecord, Manifest, parse_manifest
from .core.errors import PairsmithError
from .core.hub.failures import LOG_IN, persist
from .core.hub.repo import MAIN, HubRepo, Snapshot
from .core.progress import Progress


@dataclass(frozen=True)
class Change:
    action: Literal["add", "update", "delete"]
    path: str
    size: int


@dataclass(frozen=True)
class Upload:
    """What an upload did or, in a dry run, would do."""

    url: str
    """The page of the repo, or of the pull request."""
    revision: str | None
    """The commit that holds the dataset, for `load_dataset(..., revision=...)`."""
    private: bool
    config: str
    """The folder's default config."""
    changes: tuple[Change, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Plan:
    files: list[FileRecord]
    texts: dict[str, bytes]
    stale: list[str]
    changes: tuple[Change, ...]
    notes: list[str]


def upload(
    dataset: str | os.PathLike[str],
    repo: str,
    *,
    public: bool = False,
    dry_run: bool = False,
    branch: str = MAIN,
    tag: str | None = None,
    pull_request: bool = False,
    message: str = "Publish with pairsmith",
    token: str | None = None,
    quiet: bool = False,
) -> Upload:
    """Publish a built folder as the dataset `repo`, which is `OWNER/NAME`.

    Readers see the whole old dataset until the whole new one is there. To resume an interrupted
    upload, make the same call again. `public` applies only when the repo is created.
    """
    _check_names(repo, branch, tag, pull_request)
    folder, hub, progress = DatasetFolder(dataset), HubRepo(repo, token), Progress()
    manifest = folder.manifest()
    card, base = _loadable_card(folder, manifest), _base_file(folder, hub, branch)
    texts = {CARD: card.encode(), MANIFEST: folder.file(MANIFEST).read_bytes()}
    if not (dry_run or token or get_token()):
        raise PairsmithError(f"There is no Hugging Face token. {LOG_IN}")
    attempted: tuple[Change, ...] = ()

    def attempt() -> Upload:
        nonlocal attempted
        on_branch = hub.find(branch)
        head = on_branch or (hub.find(MAIN) if branch != MAIN else None)
        if not (head or dry_run):
            hub.create(private=not public)
            head = hub.find(MAIN)
        head = hub.read(head) if head else Snapshot(private=not public)
        plan = _plan(manifest, texts, base, head, repo)
        tagged = hub.find(tag) if tag else None
        if tagged and (plan.changes or tagged.sha != head.sha):
            raise PairsmithError(f"The tag {tag} marks another commit of {repo}. Use a new name.")
        if public and head.private:
            plan.notes.append(f"{repo} stays private. To change that, see {hub.url}/settings")
        # A commit whose reply was lost leaves nothing to change on the next attempt.
        attempted = plan.changes or attempted
        default, private = manifest.configs[0].name, bool(head.private)
        done = Upload(hub.url, head.sha, private, default, attempted, tuple(plan.notes))
        if dry_run:
            return dataclasses.replace(done, revision=None) if plan.changes else done
        if not on_branch and branch != MAIN:
            hub.branch(branch, head.sha)
        if plan.changes:
            files = {record: folder.file(record.path) for record in plan.files}
            with progress.task("Sending (MB)", sum(file.size for file in files) // 10**6) as task:
                sent = hub.send(files, branch, pull_request, task)
            commit = hub.commit(
                sent,
                plan.texts,
                plan.stale,
                parent=head.sha,
                branch=branch,
                pull_request=pull_request,
                message=message,
            )
            done = dataclasses.replace(done, url=commit.pr_url or hub.url, revision=commit.oid)
        if not pull_request:
            _remember(base, card)
        if tag and not tagged:
            hub.tag(tag, done.revision)
        return done

    with nullcontext() if quiet else progress.shown():
        with progress.task("Verifying checksums"):
            folder.verify(manifest)
        with progress.task("Publishing"):
            return persist(attempt, progress)


def _plan(
    manifest: Manifest, texts: dict[str, bytes], base: Path, head: Snapshot, repo: str
) -> _Plan:
    """What has to change for the repo at `head` to hold this dataset."""
    old = None
    if MANIFEST in head.texts:
        old = parse_manifest(head.texts[MANIFEST], f"{MANIFEST} in {repo}")
    notes: list[str] = []
    if CARD in head.texts:
        published = [config.name for config in old.configs] if old else []
        last = base.read_text(encoding="utf-8") if base.is_file() else ""
        try:
            remote = head.texts[CARD].decode("utf-8-sig")
            card, notes = republished(texts[CARD].decode(), remote, last, published)
        except (PairsmithError, UnicodeError) as error:
            raise PairsmithError(f"Mend the card of {repo} on the Hub first. {error}") from None
        texts = {**texts, CARD: head.texts[CARD] if card == remote else card.encode()}
    files = [record for record in manifest.files if not head.holds(record)]
    texts = {name: content for name, content in texts.items() if head.texts.get(name) != content}
    kept = {record.path for record in manifest.files}
    stale = [r for r in (old.files if old else ()) if r.path not in kept and head.holds(r)]
    sizes = {r.path: r.size for r in files} | {name: len(text) for name, text in texts.items()}
    changes = (
        *(Change("update" if path in head.files else "add", path, n) for path, n in sizes.items()),
        *(Change("delete", record.path, record.size) for record in stale),
    )
    return _Plan(files, texts, [record.path for record in stale], changes, notes)


def _check_names(repo: str, branch: str, tag: str | None, pull_request: bool) -> None:
    if not re.fullmatch(r"\w[\w.-]*/\w([\w.-]{0,94}\w)?", repo, re.ASCII) or ".." in repo:
        raise PairsmithError(f"{repo!r} is not a dataset id. Write it as OWNER/NAME.")
    for flag, name in (("--branch", branch), ("--tag", tag)):
        if name is not None and not re.fullmatch(r"\w+([./+-]+\w+)*", name):
            raise PairsmithError(f"{flag} cannot be {name!r}. Use a name such as v1.0.")
    if tag and pull_request:
        raise PairsmithError("--tag cannot go with --pull-request. Tag it once it is merged.")


def _loadable_card(folder: DatasetFolder, manifest: Manifest) -> str:
    """The folder's card, which must lead `load_dataset` to the manifest's shards and no others."""
    card = folder.card() or ""
    listed = re.findall(r"[\w./-]+\.parquet", str(parse_card(card).values.get("configs")))
    if set(listed) != {file.path for file in manifest.files if file not in manifest.assets}:
        raise PairsmithError(
            f"{folder.path / CARD} is missing, or its `configs` are not the shards in {MANIFEST}. "
            f"Run: pairsmith card {folder.path}"
        )
    return card


def _base_file(folder: DatasetFolder, hub: HubRepo, branch: str) -> Path:
    """Where the folder keeps its card as last published to this branch."""
    return folder.file(f"{PRIVATE}/published-{xxh3_64_hexdigest(f'{hub.url}@{branch}'.encode())}")


def _remember(base: Path, card: str) -> None:
    with suppress(OSError):  # a read-only folder merges without a base
        base.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=base.parent, delete=False) as draft:
            draft.write(card.encode())
        Path(draft.name).replace(base)
