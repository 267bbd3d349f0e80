"""Turn the results of families.py into families.md and families.png: report.py FOLDER."""

import json
import math
import sys
from pathlib import Path

COLOURS = {"plp": "#1f66ad", "ProbLog": "#d9622b", "aspmc": "#7d56a8", "pyAgrum": "#2f9160"}


def cell(figures):
    match figures:
        case None:
            return ""
        case {"outcome": "right", "seconds": seconds}:
            return f"{seconds:.2f}"
        case {"outcome": "timeout", "seconds": seconds}:
            return f"over {seconds:g}"
        case {"outcome": "skipped"}:
            return "not run"
    return figures["outcome"]


def speedup(row):
    """How many times faster than ProbLog; a time-out gives a lower bound."""
    peer = row.get("ProbLog", {})
    if "seconds" not in peer or row["plp"]["outcome"] != "right":
        return ""
    ratio = peer["seconds"] / row["plp"]["seconds"]
    return f"{'over ' * (peer['outcome'] == 'timeout')}{ratio:,.{int(ratio < 10)}f}x"


def summary(row):
    times = [f"{system} {cell(row[system])}" for system in COLOURS if system in row]
    return f"{row['size']}: {', '.join(times)}  {speedup(row)}"


def table(families):
    lines = [["Family", "Size", *(f"{system} (s)" for system in COLOURS), "plp (MB)", "vs ProbLog"]]
    lines.append(["---", *["--:"] * (len(lines[0]) - 1)])
    for family, rows in families.items():
        for row in rows:
            memory = f"{row['plp']['megabytes']:.0f}" if "megabytes" in row["plp"] else ""
            times = [cell(row.get(system)) for system in COLOURS]
            name = family if row is rows[0] else ""
            lines.append([name, str(row["size"]), *times, memory, speedup(row)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw_family(axes, family, rows):
    named = family == "network"
    places = range(len(rows)) if named else [row["size"] for row in rows]
    for system, colour in COLOURS.items():
        for outcome, style in (("right", "o" if named else "o-"), ("timeout", "^")):
            points = [
                (place, row[system]["seconds"])
                for place, row in zip(places, rows, strict=True)
                if row.get(system, {}).get("outcome") == outcome
            ]
            if points:
                face = colour if outcome == "right" else "none"
                axes.plot(*zip(*points, strict=True), style, color=colour, mfc=face, ms=5)
    axes.set(title=family, yscale="log", xscale="linear" if named else "log")
    axes.set_xticks(places, [str(row["size"]) for row in rows], rotation=60 * named, fontsize=8)
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def plot(families):
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    rows = math.ceil(len(families) / 4)
    figure = Figure(figsize=(12, 2.7 * rows + 0.5), dpi=100, layout="constrained")
    panels = list(figure.subplots(rows, 4, sharey=True).flat)
    for axes, (family, measured) in zip(panels, families.items(), strict=False):
        draw_family(axes, family, measured)
    for axes in panels[len(families) :]:
        axes.remove()
    keys = [Line2D([], [], color=c, marker="o", label=system) for system, c in COLOURS.items()]
    keys.append(Line2D([], [], color="grey", marker="^", mfc="none", ls="", label="timed out"))
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.supxlabel("size")
    figure.supylabel("seconds, whole process")
    return figure


def write(results, folder):
    (folder / "families.md").write_text(f"{results['machine']}\n\n{table(results['families'])}")
    plot(results["families"]).savefig(folder / "families.png")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write(json.loads((folder / "families.json").read_text()), folder)
