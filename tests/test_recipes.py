import json
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from toy import contents

import pairsmith
from pairsmith.builders import SUMMARIES
from pairsmith.cli import COMMANDS, main
from pairsmith.core.machine import Machine, MachineOptions
from pairsmith.recipes import read_recipe

ROOT = Path(__file__).parent.parent


@pytest.fixture
def built(tmp_path, monkeypatch):
    """A dataset built from a source in a folder whose name must not be published."""
    monkeypatch.setenv("PAIRSMITH_CACHE", str(tmp_path / "cache"))
    source = shutil.copytree(ROOT / "app/sample/relevance", tmp_path / "private-name/claims")
    assert run("build", "relevance", source, "--seed", 7, "--out", tmp_path / "built") == 0
    return tmp_path / "built"


def run(*words):
    return main([str(word) for word in words])


def test_flags_a_toml_recipe_a_built_folder_and_python_give_one_dataset(built, tmp_path):
    (recipe := tmp_path / "r.toml").write_text(
        '\ufeffbuilder = "relevance"\r\nsource = "private-name/claims"\r\nSeed = 7\r\n'
    )
    assert run("build", "recipe", recipe, "--out", tmp_path / "toml") == 0
    assert run("build", "recipe", built, "--out", tmp_path / "again") == 0
    pairsmith.build(
        pairsmith.Relevance(tmp_path / "private-name/claims", seed=7), tmp_path / "call"
    )
    for name in ("toml", "again", "call"):
        assert contents(tmp_path / name) == contents(built)


def test_nothing_published_names_a_local_folder(built):
    assert not any(b"private-name" in content for content in contents(built).values())
    assert (
        "pairsmith build relevance claims --seed 7 --out DIR" in (built / "README.md").read_text()
    )


@pytest.mark.parametrize("named", ["local:claims", "private-name/claims", "{}/private-name/claims"])
def test_someone_elses_manifest_reads_no_local_file_unasked(
    built, tmp_path, monkeypatch, capsys, named
):
    expected = contents(built)
    monkeypatch.setenv("PAIRSMITH_CACHE", str(tmp_path / "another user"))
    monkeypatch.chdir(tmp_path)
    manifest = json.loads((built / "pairsmith.json").read_text())
    manifest["recipe"]["source"] = named.format(tmp_path)
    (built / "pairsmith.json").write_text(json.dumps(manifest))
    assert run("build", "recipe", built, "--out", "new") == 2
    assert "--source" in capsys.readouterr().err
    assert run("build", "recipe", built, "--out", "new", "--source", "private-name/claims") == 0
    assert contents(tmp_path / "new") == expected


def test_someone_elses_manifest_names_no_endpoint_for_the_users_key(built):
    manifest = json.loads((built / "pairsmith.json").read_text())
    manifest["recipe"] = {
        "builder": "paraphrases",
        "source": "a/b",
        "api_base": "http://127.0.0.1:1",
    }
    (built / "pairsmith.json").write_text(json.dumps(manifest))
    with pytest.raises(pairsmith.PairsmithError, match="--api-base"):
        read_recipe(built).builder({})


def test_rebuilding_from_a_changed_source_says_so(built, tmp_path, capsys):
    with (tmp_path / "private-name/claims/corpus.jsonl").open("a") as corpus:
        corpus.write('{"_id": "new", "title": "New", "text": "One more."}\n')
    assert run("build", "recipe", built, "--out", tmp_path / "new") == 0
    assert "corpus.jsonl is not as it was" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('source = "x"', "names no builder"),
        ('builder = "section"', "Did you mean 'sections'"),
        ('builder = "sections"', "lacks `source`"),
        ('builder = "sections"\nsource = "x"\nsead = 1', "Did you mean 'seed'"),
        ('builder = "sections"\nsource = "x"\nlimit = 0', "at least 1"),
        ('builder = "sections"\nsource = 3', "in quotes"),
        ("builder = sections", "line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(8),
)
def test_a_mistake_in_a_recipe_is_named(tmp_path, capsys, text, cause):
    (tmp_path / "r.toml").write_text(text)
    assert run("build", "recipe", tmp_path / "r.toml", "--out", tmp_path / "out") == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--seed many", "--seed cannot be 'many'"),
        ("--splits train=0.5", "add up to 0.5"),
        ("--splits 0.8", "NAME=VALUE"),
        ("--configs tripplet", "Did you mean 'triplet'"),
        ("--memory lots", "--memory"),
        ("--device gpu", "--device"),
    ],
)
def test_a_wrong_flag_fails_before_anything_is_read(tmp_path, capsys, flags, cause):
    assert run("build", "triplets", "missing.csv", "--out", tmp_path / "out", *flags.split()) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_the_example_recipes_are_valid(recipe):
    assert read_recipe(recipe).builder({}).chosen()


def test_help_imports_nothing_heavy():
    commands = [[name] for name in COMMANDS] + [["build", name] for name in SUMMARIES]
    script = f"""
import contextlib, sys
from pairsmith.cli import main
for words in {commands}:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
print("\\n", *sys.modules)
"""
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert output.stdout.count("usage: pairsmith") == len(commands)
    heavy = {"torch", "datasets", "dspy", "sklearn", "scipy", "duckdb", "pandas", "huggingface_hub"}
    assert not heavy & set(output.stdout.splitlines()[-1].split())


def test_the_python_calls_take_every_machine_flag():
    assert list(MachineOptions.__annotations__) == [field.name for field in fields(Machine)]
