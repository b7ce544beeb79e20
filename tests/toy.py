"""A builder of a few lines, for testing what every builder stands on."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pairsmith.builders.builder import Builder
from pairsmith.core.dataset.config import Column, Config, text_column
from pairsmith.core.dataset.manifest import About, Curve, Plot
from pairsmith.core.settings import setting


@dataclass(frozen=True)
class Toy(Builder):
    train: tuple[str, ...] = setting(("a", "b", "c"), help="texts")
    test: tuple[str, ...] = setting(("d",), help="texts")
    title: str = setting("Toy", help="the card's title")
    plot: bool = setting(False, help="draw a plot")

    def offers(self):
        text, label = text_column("text", "A text."), Column("label", pa.int64(), "Odd.", "label")
        return Config("pair", "Both.", (text, label)), Config("1", "Only texts.", (text,))

    def run(self, build):
        build.explain(f"Took {self.title}.")
        for split, texts in (("train", self.train), ("test", self.test)):
            labels = [number % 2 for number in range(len(texts))]
            build.write(split, pa.table({"text": list(texts), "label": labels}))
        plots = (Plot("$x$", "x", "y", (Curve("c", (0, 1), (0, 1), 0.5),)),) if self.plot else ()
        tasks = ("sentence-similarity",)
        return About(
            self.title, self.title, "Tests.", "Rules.", ("Tiny.",), tasks, ("no",), plots=plots
        )


def contents(folder):
    """Every published file of a dataset folder, by relative path."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    named = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in named.items() if not name.startswith(".")}
