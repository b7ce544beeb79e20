"""Draw the README's chart from the table of false negatives in docs/benchmarks.md."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"


def main():
    lines = (DOCS / "benchmarks.md").read_text().replace("*", "").splitlines()
    rows = {cells[1].strip(): cells for line in lines if len(cells := line.split("|")) == 11}
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    miners = {
        "pairsmith": "default, `--splits train=1`",
        "skip 30": "skip 30",
        "skip 10": "skip 10",
    }
    miners["top 5 (the peer's default)"] = "top 5"
    for axes, (title, column) in zip(panels, {"NFCorpus": 2, "Cranfield": 6}.items(), strict=True):
        cells = [rows[name][column : column + 2] for name in miners.values()]
        shares = [float(share.strip(" %")) for share, _ in cells]
        bars = axes.barh(list(miners), shares, color=["tab:blue", *["silver"] * 3])
        axes.bar_label(bars, [f"{s.strip()} at rank {r.strip()}" for s, r in cells], padding=3)
        axes.set(title=title, xlim=(0, 48), xticks=[], frame_on=False)
    figure.suptitle("Mined negatives that are really positives, at their median rank")
    figure.savefig(DOCS / "false-negatives.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
