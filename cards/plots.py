"""Drawing a manifest's plots."""

from pathlib import Path

from ..core.dataset.manifest import FileRecord, Plot
from ..core.dataset.shards import seal


def draw(plots: tuple[Plot, ...], root: Path) -> tuple[FileRecord, ...]:
    """Write each plot under `root/assets`."""
    if not plots:
        return ()
    from matplotlib.figure import Figure

    (root / "assets").mkdir(exist_ok=True)
    records: list[FileRecord] = []
    for plot in plots:
        figure = Figure(figsize=(7.5, 4), layout="constrained")
        axes = figure.subplots()
        for curve in plot.curves:
            (line,) = axes.plot(curve.x, curve.y, label=_plain(curve.name))
            if curve.mark is not None:
                axes.axvline(curve.mark, color=line.get_color(), linestyle="--", linewidth=1)
        axes.set(title=_plain(plot.title), xlabel=_plain(plot.x_label), ylabel=_plain(plot.y_label))
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
        figure.savefig(draft := root / "assets" / "plot.png", dpi=110, metadata={"Software": None})
        records.append(seal(root, draft, f"plot{len(records) + 1}"))
    return tuple(records)


def _plain(label: str) -> str:
    return label.replace("$", r"\$")
