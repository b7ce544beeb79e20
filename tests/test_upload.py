"""Publishing, with the real `huggingface_hub` and `datasets` clients against a loopback Hub."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import datasets
import pyarrow as pa
import pytest
import yaml
from loopback_hub import READ_TOKEN, TOKEN, Refusal

from pairsmith import PairsmithError, upload
from pairsmith.building import write_dataset
from pairsmith.cli import main
from pairsmith.core.dataset.config import Config, text_column
from pairsmith.core.dataset.manifest import About
from pairsmith.core.hub import failures

REPO = "ada/pairs"
KILLS = int(os.environ.get("PAIRSMITH_KILLS", 3))


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(failures, "FIRST_WAIT", 0.001)


@pytest.fixture
def make(tmp_path, runtime):
    """Builds a small dataset whose rows start with `word`."""

    def build(word, columns=("anchor", "positive"), configs=("pair", "extra"), out="built"):
        def script(making):
            for config in configs:
                for split in ("train", "test"):
                    making.write(split, pa.table(rows(word, config, split, columns)), [config])
            return About("Pairs", f"About {word}.", "Tests.", "Rules.", ("Tiny.",), ())

        declared = [Config(n, n, tuple(text_column(c, c) for c in columns)) for n in configs]
        folder = tmp_path / out
        write_dataset(folder, declared, script, runtime, recipe={}, command="x", license="mit")
        return folder

    return build


def rows(word, config, split, columns=("anchor", "positive")):
    return {name: [f"{word} {config} {split} {name} {n}" for n in range(5)] for name in columns}


def published(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    named = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return {name: content for name, content in named.items() if not name.startswith(".")}


def on_hub(hub, revision="main"):
    files = hub.repos[REPO].files(revision)
    return {name: content for name, content in files.items() if name != ".gitattributes"}


def hub_card(hub):
    return on_hub(hub)["README.md"].decode()


def edit(folder, change):
    card = folder / "README.md"
    card.write_text(change(card.read_text()))


def failing(route, *statuses, headers=None):
    waiting = list(statuses)

    def hook(asked):
        if asked == route and waiting:
            raise Refusal(waiting.pop(0), headers=headers)

    return hook


def test_one_commit_publishes_every_config_privately(hub, make):
    folder = make("old")
    expected = published(folder)
    (folder / "secrets.env").write_text("KEY=1")
    (folder / "pair" / "notes.parquet").write_text("mine")
    done = upload(folder, REPO)
    assert on_hub(hub) == expected
    assert hub.count("commit") == 1
    assert hub.repos[REPO].private and done.private
    for config in ("pair", "extra"):
        loaded = datasets.load_dataset(REPO, config, revision=done.revision)
        assert {s: loaded[s].to_dict() for s in loaded} == {
            split: rows("old", config, split) for split in ("train", "test")
        }


def test_republishing_with_other_columns_replaces_the_dataset_and_keeps_old_revisions(hub, make):
    first = upload(make("old"), REPO, public=True, tag="v1")
    assert datasets.load_dataset(REPO, split="test").to_dict() == rows("old", "pair", "test")
    columns = ("query", "document", "other")
    folder = make("new", columns, configs=("pair",))
    upload(folder, REPO)
    assert on_hub(hub) == published(folder)
    assert hub.count("commit") == 2 and not hub.repos[REPO].private
    expected = rows("new", "pair", "test", columns)
    assert datasets.load_dataset(REPO, split="test").to_dict() == expected
    streamed = datasets.load_dataset(REPO, split="test", streaming=True)
    assert [row["query"] for row in streamed] == expected["query"]
    for revision in (first.revision, "v1"):
        pinned = datasets.load_dataset(REPO, "extra", split="train", revision=revision)
        assert pinned.to_dict() == rows("old", "extra", "train")


def test_an_unchanged_folder_makes_no_commit_even_after_edits_on_the_hub(hub, make):
    folder = make("old")
    upload(folder, REPO)
    assert upload(folder, REPO).changes == ()
    edited = hub_card(hub).replace("license: mit", "license: 'cc0-1.0'").replace("Tiny.", "Small.")
    hub.put(REPO, {"README.md": edited.replace("\n", "\r\n") + "Thanks to Bo."})
    assert upload(folder, REPO).changes == ()
    assert upload(make("old", out="elsewhere"), REPO).changes == ()
    assert hub.count("commit") == 1


def test_files_and_configs_of_other_people_survive(hub, make):
    theirs = datasets.Dataset.from_dict({"x": [1, 2]})
    theirs.push_to_hub(REPO)
    hub.put(REPO, {"pair/train-00000-0123456789abcdef.parquet": b"theirs", "LICENSE": "Ours."})
    before = on_hub(hub)
    del before["README.md"]
    upload(make("old"), REPO)
    upload(make("new", configs=("pair",)), REPO)
    assert before.items() <= on_hub(hub).items()
    assert sorted(datasets.get_dataset_config_names(REPO)) == ["default", "pair"]
    assert datasets.load_dataset(REPO, split="train").to_dict() == {"x": [1, 2]}
    assert datasets.load_dataset(REPO, "pair")["test"].to_dict() == rows("new", "pair", "test")


def test_text_from_the_hub_and_from_the_folder_both_survive_once(hub, make):
    folder = make("old")
    edit(folder, lambda card: card.replace("---\n", "---\nhomepage: here\n", 1) + "\nLocal one.\n")
    upload(folder, REPO)
    card = hub_card(hub).replace("license: mit", "license: cc0-1.0 # checked by Bo")
    card = card.replace("tags:\n", "tags:\n- from-hub\n").replace("- Tiny.", "- Tiny.\n- Biased.")
    hub.put(REPO, {"README.md": card + "\n## Errata\n\n```\na\n\nb\n```\n"})
    for word in ("new", "newer"):
        make(word)
        edit(folder, lambda card: card.replace("Local one.", "Local two.\n\nLocal three."))
        done = upload(folder, REPO)
    card = hub_card(hub)
    for text in ("Local two.", "Local three.", "## Errata", "```\na\n\nb\n```", "- Biased."):
        assert card.count(text) == 1
    assert card.count("- Tiny.") == card.count("About newer.") == card.count("checked by Bo") == 1
    assert "Local one." not in card and "About old." not in card
    front = yaml.safe_load(card.split("---\n")[1])
    assert (front["license"], front["homepage"]) == ("cc0-1.0", "here")
    assert "from-hub" in front["tags"] and any("license" in note for note in done.notes)
    upload(make("newest", out="elsewhere"), REPO)
    assert hub_card(hub).split("pairsmith:end -->")[1] == card.split("pairsmith:end -->")[1]
    assert "homepage: here" in hub_card(hub)


def test_any_mix_of_edits_keeps_each_paragraph_once_and_no_deleted_one(hub, make):
    folder, draw, alive, dead = make("old"), random.Random(1), [], []
    upload(folder, REPO)
    for step in range(12):
        cards = {"here": (folder / "README.md").read_text(), "hub": hub_card(hub)}
        for side in cards:
            visible = [text for text in alive if text in cards[side] and text in hub_card(hub)]
            if visible and draw.random() < 0.3:
                alive.remove(gone := draw.choice(visible))
                cards[side] = cards[side].replace(gone, "")
                dead.append(gone)
            else:
                alive.append(text := f"Written {side} at step {step}.")
                mark = draw.choice(["<!-- pairsmith:begin", "<!-- pairsmith:end -->"])
                around = f"{mark}\n\n{text}\n" if "end" in mark else f"{text}\n\n{mark}"
                cards[side] = cards[side].replace(mark, around)
        (folder / "README.md").write_text(cards["here"])
        hub.put(REPO, {"README.md": cards["hub"]})
        upload(folder, REPO)
        assert [hub_card(hub).count(text) for text in alive + dead] == [1] * len(alive) + [0] * len(
            dead
        )
    assert dead


def test_yaml_aliases_on_the_hub_are_kept_unless_they_explode(hub, make):
    hub.put(REPO, {"README.md": "---\ntags: &own [mine]\nkeywords: *own\n---\nHello.\n"})
    upload(make("old"), REPO)
    front = yaml.safe_load(hub_card(hub).split("---\n")[1])
    assert front["keywords"] == ["mine"] and {"mine", "pairsmith"} <= set(front["tags"])
    levels = "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40))
    edit(folder := make("old"), lambda card: card.replace("---\n", f"---\nk: &k0 x\n{levels}", 1))
    with pytest.raises(PairsmithError, match="expand hugely"):
        upload(folder, REPO)


def test_a_dry_run_lists_the_changes_and_makes_none(hub, make, capsys):
    folder = make("old")
    assert {c.path for c in upload(folder, REPO, dry_run=True).changes} == set(published(folder))
    assert not hub.repos
    upload(folder, REPO)
    before, commits = on_hub(hub), hub.count("commit")
    after = published(make("new"))
    assert main(["upload", str(folder), REPO, "--dry-run", "--branch", "next", "--tag", "v2"]) == 0
    listed = {tuple(line.split()[:2]) for line in capsys.readouterr().out.splitlines()}
    assert {("delete", name) for name in before.keys() - after.keys()} <= listed
    assert {("add", name) for name in after.keys() - before.keys()} <= listed
    assert ("update", "README.md") in listed
    assert (hub.count("commit"), hub.count("branch"), hub.count("tag")) == (commits, 0, 0)


def test_a_branch_or_pull_request_leaves_main_alone(hub, make):
    old = published(make("old"))
    upload(make("old"), REPO, public=True)
    folder = make("new")
    upload(folder, REPO, branch="release/2")
    done = upload(folder, REPO, pull_request=True)
    assert on_hub(hub) == old
    assert on_hub(hub, "release/2") == on_hub(hub, "refs/pr/1") == published(folder)
    assert done.url.endswith("/discussions/1")


def test_a_tag_is_never_moved(hub, make):
    first = upload(make("old"), REPO, tag="v1")
    assert upload(make("old"), REPO, tag="v1").revision == first.revision
    with pytest.raises(PairsmithError, match="v1 marks another commit"):
        upload(make("new"), REPO, tag="v1")
    assert hub.repos[REPO].tags == {"v1": first.revision} and hub.count("commit") == 1


@pytest.mark.parametrize("route", ["info", "create", "validate", "commit", "tag"])
def test_passing_failures_are_retried(hub, make, route):
    hub.before = failing(route, 429, 502)
    folder = make("old")
    upload(folder, REPO, tag="v1")
    assert on_hub(hub, "v1") == published(folder)
    assert hub.count("store") == 4


@pytest.mark.parametrize(
    ("refusals", "headers", "words"),
    [
        ([503] * 5, None, "failing.*again"),
        ([412] * 5, None, "Someone else is committing"),
        ([429], {"Retry-After": "3600"}, "rate limit.*3600 seconds"),
    ],
)
def test_lasting_failures_leave_the_old_dataset(hub, make, refusals, headers, words):
    old = published(make("old"))
    upload(make("old"), REPO)
    hub.before = failing("commit", *refusals, headers=headers)
    with pytest.raises(PairsmithError, match=words):
        upload(make("new"), REPO)
    assert on_hub(hub) == old


def test_a_lost_reply_makes_one_commit_or_one_pull_request(hub, make):
    hub.after = failing("commit", 504)
    assert upload(make("old"), REPO).changes
    assert hub.count("commit") == 1
    hub.after = failing("commit", 504)
    with pytest.raises(PairsmithError, match="whether the pull request was opened"):
        upload(make("new"), REPO, pull_request=True)
    assert len(hub.repos[REPO].pulls) == 1


def test_a_concurrent_commit_is_built_upon(hub, make):
    upload(make("old"), REPO)

    def interfere(route):
        if route == "commit" and "notes.txt" not in on_hub(hub):
            hub.put(REPO, {"notes.txt": "hello", "README.md": hub_card(hub) + "\nJust in time.\n"})

    hub.before = interfere
    upload(make("new"), REPO)
    assert on_hub(hub)["notes.txt"] == b"hello"
    assert "Just in time." in hub_card(hub) and "About new." in hub_card(hub)


@pytest.mark.parametrize(
    ("token", "words"),
    [(None, "no Hugging Face token"), ("hf_wrong", "did not accept"), (READ_TOKEN, "not write")],
)
def test_token_trouble_is_named_without_the_token(hub, make, monkeypatch, capsys, token, words):
    monkeypatch.setenv("HF_TOKEN", token or "")
    assert main(["upload", str(make("old")), REPO]) == 2
    message = capsys.readouterr().err
    assert words in message and "hf_" not in message
    assert not hub.repos


def test_a_gitignore_on_the_hub_cannot_drop_shards_silently(hub, make):
    hub.put(REPO, {".gitignore": "*.parquet"})
    with pytest.raises(PairsmithError, match="gitignore"):
        upload(make("old"), REPO)
    assert hub.count("commit") == 0


def test_metadata_that_the_hub_refuses_is_reported(hub, make):
    edit(folder := make("old"), lambda card: card.replace("license: mit", "license: my own"))
    with pytest.raises(PairsmithError, match="known licence ids"):
        upload(folder, REPO)


def corrupt(folder, outside):
    next(folder.glob("pair/*")).write_bytes(b"other")


def list_outside(folder, outside):
    manifest = json.loads((folder / "pairsmith.json").read_text())
    manifest["assets"] = [{"path": "../private.txt", "size": 6, "sha256": "0" * 64}]
    (folder / "pairsmith.json").write_text(json.dumps(manifest))


def link_shard(folder, outside):
    shard = next(folder.glob("pair/*"))
    shard.symlink_to(shard.replace(outside))


def link_card(folder, outside):
    (folder / "README.md").symlink_to((folder / "README.md").replace(outside))


def stale_card(folder, outside):
    edit(folder, lambda card: card.replace("train-00000-", "train-00000-0"))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (corrupt, "checksum"),
        (list_outside, "not a shard or plot inside"),
        (link_shard, "link out of"),
        (link_card, "link out of"),
        (stale_card, "pairsmith card"),
    ],
)
def test_a_damaged_or_foreign_folder_sends_nothing(hub, make, tmp_path, damage, words):
    (outside := tmp_path / "private.txt").write_text("secret")
    damage(folder := make("old"), outside)
    with pytest.raises(PairsmithError, match=words):
        upload(folder, REPO)
    assert not hub.log


def test_a_manifest_on_the_hub_cannot_have_other_files_deleted(hub, make):
    upload(make("old"), REPO)
    manifest = json.loads(on_hub(hub)["pairsmith.json"])
    theirs = "data/train-00000.parquet"
    manifest["assets"] = [{"path": theirs, "size": 6, "sha256": "0" * 64}]
    hub.put(REPO, {"pairsmith.json": json.dumps(manifest), theirs: "theirs"})
    upload(make("new"), REPO)
    assert on_hub(hub)[theirs] == b"theirs"


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_upload_leaves_a_whole_dataset_and_resumes(hub, make, seed):
    old = published(make("old"))
    upload(make("old"), REPO)
    new = published(folder := make("new"))
    draw, start = random.Random(seed), len(hub.log)
    route = ["store", "commit", "validate", "batch", "resolve"][seed % 5]
    countdown = draw.randint(1, {"store": 4, "resolve": 4}.get(route, 1))
    sign = signal.SIGINT if seed % 3 == 2 else signal.SIGKILL

    def kill(asked):
        if asked == route and sum(name == route for name, _ in hub.log[start:]) >= countdown:
            hub.before = hub.after = lambda route: None
            process.send_signal(sign)

    setattr(hub, draw.choice(["before", "after"]), kill)
    script = Path(__file__).parents[1] / "upload.py"
    process = subprocess.Popen([sys.executable, script, folder, REPO], stderr=subprocess.PIPE)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode in (-signal.SIGKILL, 130)
    assert on_hub(hub) in (old, new)
    finished, resumed = set(hub.storage), len(hub.log)
    upload(folder, REPO)
    assert on_hub(hub) == new
    assert not finished & {path.rpartition("/")[2] for _, path in hub.log[resumed:]}
    assert not any(TOKEN.encode() in p.read_bytes() for p in folder.rglob("*") if p.is_file())
