"""Interrupting a real build at seeded moments, and checking what it leaves."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.toy import contents

SAMPLE = Path(__file__).parent.parent / "app/sample"
MISHAPS = ["kill", "ctrl-c", "full disk", "cut cache", "twins"]


def demo_build(builder, encoder, server):
    """The words that build a demo sample, with a quick encoder and a mock language model."""
    flags = {
        "triplets": ["--encoder", encoder],
        "bitext": ["--encoder", encoder, "--threshold", "0"],
        "paraphrases": ["--lm", "mock", "--api-base", server, "--no-entailment"],
    }
    return ["recipe", SAMPLE / f"{builder}.toml", *flags.get(builder, [])]


def as_loaded(folder):
    """The card, and the bytes of each shard that it sends `load_dataset` to."""
    card = (folder / "README.md").read_text()
    configs = yaml.safe_load(card.split("---\n")[1])["configs"]
    paths = [path for config in configs for files in config["data_files"] for path in files["path"]]
    return card, [(folder / path).read_bytes() for path in paths]


@dataclass
class Trial:
    """A build that replaces an older dataset, from a cold cache."""

    words: list
    old: Path
    scratch: Path

    def __post_init__(self):
        started = time.monotonic()
        self.finish("new", "reference-cache")
        self.seconds = time.monotonic() - started

    def start(self, out="out", cache="cache", largest_file=resource.RLIM_INFINITY):
        def prepare():
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

        return subprocess.Popen(
            [sys.executable, "-m", "pairsmith", "build", *self.words, "--out", self.scratch / out],
            env=os.environ
            | {"PAIRSMITH_CACHE": str(self.scratch / cache), "PYTHONDONTWRITEBYTECODE": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,
        )

    def finish(self, *places):
        process = self.start(*places)
        errors = process.communicate()[1]
        assert process.returncode == 0, errors

    def survive(self, mishaps, seed):
        """Suffer each mishap in turn, then finish. Returns how many runs were really cut short."""
        chance, out, new = random.Random(seed), self.scratch / "out", self.scratch / "new"
        for folder in ("out", "twin", "cache"):
            shutil.rmtree(self.scratch / folder, ignore_errors=True)
        shutil.copytree(self.old, out)
        stopped = 0
        for mishap in mishaps:
            stopped += self.suffer(mishap, chance)
            assert as_loaded(out) in (as_loaded(self.old), as_loaded(new)), mishap
        self.finish()
        assert contents(out) == contents(new)
        assert not list(self.scratch.glob("cache/pairsmith-scratch/run-*"))
        return stopped

    def suffer(self, mishap, chance):
        if mishap == "cut cache":
            for log in self.scratch.glob("cache/work/*/*.log"):
                os.truncate(log, chance.randrange(log.stat().st_size + 1))
            return False
        if mishap == "twins":
            runs = [self.start(), self.start(), self.start("twin")]
            for run in runs:
                errors = run.communicate()[1]
                assert run.returncode == 0 or "Another pairsmith command" in errors, errors
            assert contents(self.scratch / "twin") == contents(self.scratch / "new")
            return False
        if mishap == "full disk":
            process = self.start(largest_file=chance.randrange(500, 4000))
            errors = process.communicate()[1]
            assert "disk space" in errors and "Traceback" not in errors, errors
            return True
        process = self.start()
        time.sleep(self.seconds * chance.uniform(0.1, 1))
        process.send_signal(signal.SIGKILL if mishap == "kill" else signal.SIGINT)
        process.communicate()
        return process.returncode != 0
