import json
import os
import shutil
from pathlib import Path

import pytest
from datasets import load_dataset
from toy import Toy, contents

import pairsmith
from pairsmith import PairsmithError
from pairsmith.core.dataset.folder import DatasetFolder


def texts(folder, config="pair", **options):
    return [row["text"] for row in load_dataset(str(folder), config, split="train", **options)]


def test_a_rebuilt_folder_loads_the_new_rows_and_keeps_only_them(tmp_path):
    pairsmith.build(Toy(plot=True), tmp_path / "out")
    assert (
        texts(tmp_path / "out") == texts(tmp_path / "out", "1", streaming=True) == ["a", "b", "c"]
    )
    (tmp_path / "out/pair/notes.txt").write_text("mine")
    manifest = pairsmith.build(Toy(train=("x", "y", "z"), configs=("pair",)), tmp_path / "out")
    assert texts(tmp_path / "out") == ["x", "y", "z"]
    listed = {file.path for file in manifest.files}
    assert set(contents(tmp_path / "out")) == listed | {
        "README.md",
        "pairsmith.json",
        "pair/notes.txt",
    }


def test_the_same_recipe_gives_the_same_bytes_in_any_folder(tmp_path):
    for name in "ab":
        pairsmith.build(Toy(plot=True), tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_an_empty_split_is_left_out(tmp_path):
    pairsmith.build(Toy(test=()), tmp_path)
    assert list(load_dataset(str(tmp_path))) == ["train"]


def test_an_empty_result_changes_nothing(tmp_path):
    with pytest.raises(PairsmithError, match="No rows"):
        pairsmith.build(Toy(train=(), test=()), tmp_path / "new")
    assert not (tmp_path / "new").exists()
    pairsmith.build(Toy(), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(PairsmithError, match="No rows"):
        pairsmith.build(Toy(train=(), test=()), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["README.md", "pairsmith.json", "thesis.tex"])
def test_a_folder_of_someones_files_is_refused_untouched(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(PairsmithError, match=name):
        pairsmith.build(Toy(), tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_second_command_on_one_folder_is_refused(tmp_path):
    with DatasetFolder(tmp_path).staging(), pytest.raises(PairsmithError, match="Another"):
        pairsmith.build(Toy(), tmp_path)


def test_a_kill_at_any_step_of_the_swap_leaves_a_whole_dataset(tmp_path, monkeypatch):
    """A copy of the folder, taken before each rename or deletion, is what a kill would leave."""
    out, new = tmp_path / "out", Toy(train=("x", "y"))
    pairsmith.build(Toy(), out)
    old_files, moments = contents(out), []

    def photographed(real):
        def step(path, *arguments, **options):
            if Path(path).is_relative_to(out):
                moments.append(shutil.copytree(out, tmp_path / f"moment{len(moments)}"))
            return real(path, *arguments, **options)

        return step

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, photographed(getattr(os, name)))
        pairsmith.build(new, out)
    assert {tuple(texts(moment, streaming=True)) for moment in moments} == {
        ("a", "b", "c"),
        ("x", "y"),
    }
    for moment in moments:
        DatasetFolder(moment).manifest()
        assert contents(moment) in (old_files, contents(out))
        pairsmith.build(new, moment)
        assert contents(moment) == contents(out)


@pytest.mark.parametrize("path", ["../victim-0.parquet", "/etc/passwd", "pair/../../v-0.parquet"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path, path):
    pairsmith.build(Toy(), tmp_path / "out")
    (victim := tmp_path / "victim-0.parquet").write_text("mine")
    manifest = json.loads((tmp_path / "out/pairsmith.json").read_text())
    manifest["configs"][0]["splits"][0]["shards"][0]["path"] = path
    (tmp_path / "out/pairsmith.json").write_text(json.dumps(manifest))
    for command in (pairsmith.card, lambda out: pairsmith.build(Toy(), out)):
        with pytest.raises(PairsmithError, match="not a shard or plot inside"):
            command(tmp_path / "out")
    assert victim.read_text() == "mine"


def test_a_link_cannot_lead_the_card_out_of_its_folder(tmp_path):
    pairsmith.build(Toy(), tmp_path / "out")
    (tmp_path / "secret").write_text("secret")
    (tmp_path / "out/README.md").unlink()
    (tmp_path / "out/README.md").symlink_to(tmp_path / "secret")
    with pytest.raises(PairsmithError, match="link out of"):
        pairsmith.card(tmp_path / "out")
    assert (tmp_path / "secret").read_text() == "secret"


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "pairsmith.json").write_text('{"format_version": 99}')
    with pytest.raises(PairsmithError, match="Upgrade pairsmith"):
        pairsmith.card(tmp_path)
