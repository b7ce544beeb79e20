import json
import os
import random
import subprocess
import sys
import time

import pytest
import s3fs
from cluster import kill_family, ray_cluster, s3_server
from datasets import load_dataset
from interruptions import SAMPLE
from toy import Toy, contents

import pairsmith
from benchmarks.static_model import static_model
from pairsmith.core.dataset import remote


@pytest.fixture(scope="module")
def s3():
    with s3_server() as environment, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield s3fs.S3FileSystem(use_listings_cache=False)


def fetched(s3, name, tmp_path):
    s3.get(f"bucket/{name}", str(folder := tmp_path / f"{name}-{time.time_ns()}"), recursive=True)
    return folder


def test_a_dataset_on_s3_is_replaced_whole_and_keeps_other_files(s3, tmp_path):
    pairsmith.build(Toy(), "s3://bucket/replaced")
    s3.pipe("bucket/replaced/notes.txt", b"mine")
    for out in ("s3://bucket/replaced", tmp_path / "local"):
        pairsmith.build(Toy(train=("x",)), out)
    expected = contents(tmp_path / "local") | {"notes.txt": b"mine"}
    assert contents(fetched(s3, "replaced", tmp_path)) == expected


def test_sending_that_breaks_off_leaves_the_old_dataset_and_is_tidied_later(
    s3, tmp_path, monkeypatch
):
    pairsmith.build(Toy(), "s3://bucket/cut")
    put = s3fs.S3FileSystem._put_file

    async def breaking(self, path, *arguments, **options):
        if path.endswith("README.md"):
            raise ConnectionResetError
        await put(self, path, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(ConnectionResetError):
        patch.setattr(s3fs.S3FileSystem, "_put_file", breaking)
        s3fs.S3FileSystem.clear_instance_cache()
        pairsmith.build(Toy(train=("lost",)), "s3://bucket/cut")
    s3fs.S3FileSystem.clear_instance_cache()
    assert load_dataset(str(fetched(s3, "cut", tmp_path)))["train"]["text"] == ["a", "b", "c"]
    s3.pipe("bucket/cut/.pairsmith/lease", b"left by a killed build")
    monkeypatch.setattr(remote, "_LEASE_SECONDS", 0.3)
    for out in ("s3://bucket/cut", tmp_path / "local"):
        pairsmith.build(Toy(train=("x",)), out)
    assert contents(fetched(s3, "cut", tmp_path)) == contents(tmp_path / "local")


def test_someones_files_on_s3_are_refused(s3):
    s3.pipe("bucket/theirs/README.md", b"mine")
    with pytest.raises(pairsmith.PairsmithError, match="did not write"):
        pairsmith.build(Toy(), "s3://bucket/theirs")


def test_ray_indexes_and_generates_as_the_local_engine_does(tmp_path):
    static_model(64).save(encoder := str(tmp_path / "static"), create_model_card=False)
    words = (SAMPLE / "bitext/en.txt").read_text().lower().replace(".", "").split()
    draw = random.Random(0)
    sentences = [draw.sample(words, 12) for _ in range(1500)]
    for code, kept in (("en", 12), ("de", 7)):
        (tmp_path / code).write_text("\n".join(" ".join(each[:kept]) for each in sentences))
    builds = {
        "bitext": f"bitext en={tmp_path}/en de={tmp_path}/de --encoder {encoder} "
        "--index compressed --threshold 0.7 --no-check-language",
        "queries": f"triplets {SAMPLE}/sections --limit 1 --generate-queries 1 --attempts 1 "
        "--lm HuggingFaceTB/SmolLM2-135M-Instruct --retrievers bm25 --negatives 1 --round-trip 20",
    }
    with ray_cluster({}) as (environment, _):
        for name, flags in builds.items():
            for engine in ("local", "ray"):
                out = tmp_path / engine / name
                machine = ["--engine", engine, "--cache", tmp_path / engine / "cache", "--out", out]
                command = [sys.executable, "-m", "pairsmith", "build", *flags.split(), *machine]
                subprocess.run(command, check=True, env=environment, timeout=240)
            assert contents(out) == contents(tmp_path / "local" / name)


def test_ray_on_s3_gives_the_local_bytes_also_when_a_worker_node_dies(s3, tmp_path):
    pairs = tmp_path / "pairs.jsonl"
    things = (SAMPLE / "bitext/en.txt").read_text().splitlines()
    rows = (
        {"query": f"{one} Why {other.lower()}", "answer": f"{other} {one} Entry {n * 7919}."}
        for n, (one, other) in enumerate((a, b) for a in things for b in things[:12] if a != b)
    )
    pairs.write_text("\n".join(map(json.dumps, rows)))
    s3.put(str(pairs), "bucket/pairs.jsonl")
    words = [sys.executable, "-m", "pairsmith", "build", "triplets", "s3://bucket/pairs.jsonl"]
    words += ["--splits", "train=1"]
    subprocess.run([*words, "--out", tmp_path / "local"], check=True, env=os.environ)
    with ray_cluster({}) as (environment, workers):
        words += ["--engine", "ray", "--cache", "s3://bucket/cache", "--out", "s3://bucket/ray"]
        build = subprocess.Popen(words, env=environment)
        try:
            while not s3.glob("bucket/cache/work/*/*.log") and build.poll() is None:
                time.sleep(0.05)
            kill_family(workers[0])
            assert build.poll() is None
            assert build.wait(240) == 0
        finally:
            build.kill()
    assert contents(fetched(s3, "ray", tmp_path)) == contents(tmp_path / "local")
