"""A small Hugging Face Hub on loopback, which the real clients talk to.

It keeps commits, branches, tags, pull requests and large files in memory, and checks tokens,
parents and checksums as the Hub does. It speaks Git LFS, not Xet.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml

TOKEN, READ_TOKEN = "hf_loopback_write", "hf_loopback_read"
_LARGE = (".parquet", ".png", ".gz", ".zip", ".arrow")
_REPO = r"(?P<repo>[^/]+/[^/]+)"
_API = f"/api/datasets/{_REPO}"
_REVISION = r"(?P<revision>[^/]+)"
_ROUTES = [
    ("POST", "/api/repos/create", "create"),
    ("POST", "/api/validate-yaml", "validate"),
    ("GET", f"{_API}(/revision/{_REVISION})?", "info"),
    ("GET", f"{_API}/refs", "refs"),
    ("GET", f"{_API}/tree/{_REVISION}/?(?P<path>.*)", "tree"),
    ("POST", f"{_API}/paths-info/{_REVISION}", "paths"),
    ("POST", f"{_API}/preupload/{_REVISION}", "preupload"),
    ("POST", f"{_API}/commit/{_REVISION}", "commit"),
    ("POST", f"{_API}/branch/(?P<name>[^/]+)", "branch"),
    ("POST", f"{_API}/tag/{_REVISION}", "tag"),
    ("POST", rf"/datasets/{_REPO}\.git/info/lfs/objects/batch", "batch"),
    ("PUT", "/storage/(?P<oid>[0-9a-f]+)", "store"),
    ("GET|HEAD", f"/datasets/{_REPO}/resolve/{_REVISION}/(?P<path>.+)", "resolve"),
]
_WRITES = {"create", "preupload", "commit", "branch", "tag", "batch"}


class Refusal(Exception):
    """Raise it from a hook to answer with an error."""

    def __init__(self, status, message="Refused", code=None, headers=None):
        self.status, self.message = status, message
        self.headers = {"X-Error-Message": message, **(headers or {})}
        if code:
            self.headers["X-Error-Code"] = code


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    branches: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    pulls: dict = field(default_factory=dict)

    def sha(self, revision="main"):
        sha = {**self.branches, **self.tags, **self.pulls}.get(revision, revision)
        if sha not in self.commits:
            raise Refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        return sha

    def files(self, revision="main"):
        return self.commits[self.sha(revision)]

    def record(self, files):
        sha = hashlib.sha1(repr((id(self), len(self.commits), files)).encode()).hexdigest()
        self.commits[sha] = files
        return sha


class LoopbackHub:
    def __init__(self):
        self.repos, self.storage = {}, {}
        self.log = []
        """The route's name and the path of each request, such as ("store", "/storage/ab12")."""
        self.before = self.after = lambda route: None
        """Hooks around each request. A `Refusal` from `after` loses the reply to finished work."""
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def put(self, name, files, branch="main", private=False):
        """Commit `{path: bytes, str or None to delete}` as on the website. Returns the sha."""
        with self._lock:
            if name not in self.repos:
                repo = self.repos[name] = Repo(private)
                repo.branches["main"] = repo.record({".gitattributes": b"*.parquet filter=lfs\n"})
            repo = self.repos[name]
            if files:
                merged = repo.files(branch) | files
                repo.branches[branch] = repo.record(
                    {
                        path: content.encode() if isinstance(content, str) else content
                        for path, content in merged.items()
                        if content is not None
                    }
                )
            return repo.branches[branch]

    def count(self, route):
        return sum(name == route for name, _ in self.log)

    def answer(self, request):
        for methods, pattern, route in _ROUTES:
            if request.command in methods and (match := re.fullmatch(pattern, request.url.path)):
                parts = {key: unquote(value) for key, value in match.groupdict().items() if value}
                self.log.append((route, request.url.path))
                self.before(route)
                with self._lock:
                    self._authorise(request, route, parts)
                    reply = getattr(self, f"_{route}")(request, **parts)
                self.after(route)
                return reply
        raise Refusal(404, "No such route")

    def _authorise(self, request, route, parts):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if (token and token not in (TOKEN, READ_TOKEN)) or (route in _WRITES and not token):
            raise Refusal(401, "Invalid credentials in Authorization header")
        if route in _WRITES and token != TOKEN and "create_pr" not in request.query:
            raise Refusal(403, "You don't have the rights to write here")
        if name := parts.get("repo"):
            request.name, parts["repo"] = name, self.repos.get(name)
            if not parts["repo"] or (parts["repo"].private and not token):
                raise Refusal(404 if token else 401, "Repository not found", "RepoNotFound")

    def _create(self, request):
        asked = json.loads(request.body)
        name = f"{asked['organization']}/{asked['name']}"
        status = 409 if name in self.repos else 200
        self.put(name, {}, private=asked.get("visibility") == "private")
        return status, {}, json.dumps({"url": f"{self.url}/datasets/{name}"}).encode()

    def _validate(self, request):
        if " " in _front(json.loads(request.body)["content"]).get("license", ""):
            errors = [{"message": '"license" must be one of the known licence ids'}]
            return 400, {}, json.dumps({"errors": errors}).encode()
        return {}

    def _info(self, request, repo, revision="main"):
        siblings = [{"rfilename": path} for path in repo.files(revision)]
        card = _front(repo.files(revision).get("README.md", b"").decode(errors="replace"))
        about = {"id": request.name, "sha": repo.sha(revision), "private": repo.private}
        return {**about, "siblings": siblings, **({"cardData": card} if card else {})}

    def _refs(self, request, repo):
        def listed(refs, kind):
            return [
                {"name": name, "ref": f"refs/{kind}/{name}", "targetCommit": sha}
                for name, sha in refs.items()
            ]

        branches, tags = listed(repo.branches, "heads"), listed(repo.tags, "tags")
        return {"branches": branches, "tags": tags, "converts": []}

    def _tree(self, request, repo, revision, path=""):
        deep = request.query.get("recursive", ["false"])[0].lower() in ("true", "1")
        prefix = f"{path}/" if path else ""
        found = [
            entry
            for name, entry in _entries(repo.files(revision)).items()
            if name.startswith(prefix) and (deep or "/" not in name.removeprefix(prefix))
        ]
        if not found:
            raise Refusal(404, f"{path} does not exist", "EntryNotFound")
        return found

    def _paths(self, request, repo, revision):
        entries = _entries(repo.files(revision))
        asked = parse_qs(request.body.decode()).get("paths", [])
        return [entries[path] for path in asked if path in entries]

    def _resolve(self, request, repo, revision, path):
        headers = {"X-Repo-Commit": repo.sha(revision)}
        if (content := repo.files(revision).get(path)) is None:
            raise Refusal(404, "Entry not found", "EntryNotFound", headers)
        headers |= {"ETag": f'"{_oid(path, content)}"', "Accept-Ranges": "bytes"}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", "")):
            start, stop = int(span[1]), min(int(span[2] or len(content)) + 1, len(content))
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(content)}"
            return 206, headers, content[start:stop]
        return 200, headers, content

    def _preupload(self, request, repo, revision):
        files = repo.files(revision)
        ignored = files.get(".gitignore", b"").decode().split()
        return {
            "files": [
                {
                    "path": path,
                    "uploadMode": "lfs" if path.endswith(_LARGE) else "regular",
                    "shouldIgnore": any(map(PurePosixPath(path).match, ignored)),
                    "oid": _oid(path, files[path]) if path in files else None,
                }
                for path in (file["path"] for file in json.loads(request.body)["files"])
            ]
        }

    def _batch(self, request, repo):
        objects = json.loads(request.body)["objects"]
        for wanted in objects:
            if wanted["oid"] not in self.storage:
                wanted["actions"] = {"upload": {"href": f"{self.url}/storage/{wanted['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def _store(self, request, oid):
        if hashlib.sha256(request.body).hexdigest() != oid:
            raise Refusal(400, "The content does not match its checksum")
        self.storage[oid] = request.body
        return {}

    def _commit(self, request, repo, revision):
        header, *changes = map(json.loads, request.body.splitlines())
        if revision not in repo.branches:
            raise Refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        if header["value"].get("parentCommit") not in (None, repo.sha(revision)):
            raise Refusal(412, "A commit has happened since. Please refresh and try again.")
        files = dict(repo.files(revision))
        for kind, change in ((line["key"], line["value"]) for line in changes):
            if kind == "file":
                files[change["path"]] = base64.b64decode(change["content"])
            elif kind == "lfsFile" and change["oid"] in self.storage:
                files[change["path"]] = self.storage[change["oid"]]
            elif kind != "deletedFile" or files.pop(change["path"], None) is None:
                raise Refusal(400, f"Cannot apply {kind} to {change['path']}")
        sha, home = repo.record(files), f"{self.url}/datasets/{request.name}"
        reply = {"commitUrl": f"{home}/commit/{sha}", "commitOid": sha}
        if "create_pr" not in request.query:
            repo.branches[revision] = sha
            return reply
        repo.pulls[f"refs/pr/{len(repo.pulls) + 1}"] = sha
        return {**reply, "pullRequestUrl": f"{home}/discussions/{len(repo.pulls)}"}

    def _branch(self, request, repo, name):
        if name in repo.branches:
            raise Refusal(409, "Reference already exists")
        repo.branches[name] = repo.sha(json.loads(request.body).get("startingPoint", "main"))
        return {}

    def _tag(self, request, repo, revision):
        if (name := json.loads(request.body)["tag"]) in repo.tags:
            raise Refusal(409, "Tag reference exists already")
        repo.tags[name] = repo.sha(revision)
        return {}


def _front(card):
    front = re.match(r"---\r?\n(.*?)^---", card, re.S | re.M)
    return (yaml.safe_load(front[1]) or {}) if front else {}


def _oid(path, content):
    if path.endswith(_LARGE):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _entries(files):
    entries = {}
    for path, content in sorted(files.items()):
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            entries[folder] = {"type": "directory", "path": folder, "oid": "0" * 40, "size": 0}
        entry = {"type": "file", "path": path, "size": len(content), "oid": _oid("", content)}
        if path.endswith(_LARGE):
            entry["lfs"] = {"oid": _oid(path, content), "size": len(content), "pointerSize": 130}
            entry["oid"] = _oid("", repr(entry["lfs"]).encode())
        entries[path] = entry
    return entries


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        self.url = urlsplit(self.path)
        self.query = parse_qs(self.url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            reply = self.server.hub.answer(self)
        except Refusal as refusal:
            reply = refusal.status, refusal.headers, json.dumps({"error": refusal.message}).encode()
        if not isinstance(reply, tuple):
            reply = 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()
        status, headers, body = reply
        with suppress(ConnectionError):  # the client was killed
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A fresh Hub, at which this process and its children point for one test, with a write token.

    The Hub's download cache is empty meanwhile, so give any model as a local folder. Call
    `load_dataset` on a repo in this process only: no variable turns off its dataset viewer calls.
    """
    import datasets
    from huggingface_hub import HfFileSystem, constants, hf_api

    server, home = LoopbackHub(), tmp_path / "hf-home"
    for name, value in {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": home}.items():
        monkeypatch.setenv(name, str(value))
    # The clients read these variables once, at import.
    for owner, name, value in [
        (constants, "ENDPOINT", server.url),
        (constants, "HF_HUB_CACHE", str(home / "hub")),
        (constants, "HF_TOKEN_PATH", str(home / "token")),
        (hf_api.api, "endpoint", server.url),
        (datasets.config, "HF_ENDPOINT", server.url),
        (datasets.config, "HF_DATASETS_CACHE", home / "datasets"),
        (datasets.config, "USE_PARQUET_EXPORT", False),
    ]:
        monkeypatch.setattr(owner, name, value)
    for owner, name in [
        (constants, "HUGGINGFACE_CO_URL_TEMPLATE"),
        (datasets.config, "HUB_DATASETS_URL"),
    ]:
        monkeypatch.setattr(owner, name, re.sub(r"^\w+://[^/]+", server.url, getattr(owner, name)))
    yield server
    server.close()
    HfFileSystem.clear_instance_cache()
