"""Runs each page's `sh` and `python` examples in order. `console` ones need the Hub or hours."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from chat_server import ChatServer
from markdown_it import MarkdownIt

from pairsmith.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    fences = (token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence")
    return [fence for fence in fences if fence.info in ("sh", "python")]


@pytest.fixture(scope="module")
def server():
    with ChatServer() as started:
        yield started


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, server):
    for folder in ("app", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": __name__}
    for fence in examples(page):
        if fence.info == "python":
            exec(fence.content, names)
            continue
        for line in fence.content.replace("\\\n", " ").splitlines():
            words = shlex.split(line.replace("http://localhost:8000/v1", server.url), comments=True)
            if words[:1] == ["pairsmith"] and not {"|", ">", "||", "&&"} & set(words):
                assert main(words[1:]) == 0, line  # in this process, which has the imports
            else:
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_heading(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
