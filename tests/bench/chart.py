"""The README's chart."""

from pathlib import Path

GROUPS = {
    "train": "No cache",
    "train, seek": "Seek cache, later epochs",
    "cached": "Decoded images in memory",
}


def draw(rates: dict[tuple[str, str], float], path: Path) -> None:
    """`rates` are images per CPU-second, by workload and contender."""
    from matplotlib import rc_context  # Here, so that the contenders' processes do not carry it.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes, place = figure.subplots(), 0.0
    for workload, title in GROUPS.items():
        group = {name: rate for (its, name), rate in rates.items() if its == workload}
        axes.text(0, place, f" {title}", weight="bold", va="center")
        for name in sorted(group, key=group.get, reverse=True):
            place += 1
            bars = axes.barh(place, group[name], color="#0b6fb8" if name == "infeedd" else "#a9b0b7")
            axes.bar_label(bars, [f"{name}  {group[name]:,.0f}"], padding=4)
        place += 1.4
    axes.set(yticks=[], ylim=(place - 0.6, -0.8), xlim=(0, 1.22 * max(rates.values())))
    axes.set_xlabel("Images per CPU-second on ResNet-50's training recipe")
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(path, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
