"""Draws frontier.png from the table of F1 and speed in speed.md. It needs matplotlib."""

import re
from collections import defaultdict
from pathlib import Path

from matplotlib import pyplot

HERE = Path(__file__).parent
ROW = r"^\| (Scan|BERT|GRMR) \| (\w+) \| ([\d.]+) \| ([\d.]+) \|$"

readers = defaultdict(list)
for reader, kept, f1, rate in re.findall(ROW, (HERE / "speed.md").read_text(), re.MULTILINE):
    readers[reader].append((float(rate), float(f1), kept))

figure, axes = pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")
for reader, points in readers.items():
    rates, scores, _ = zip(*points, strict=True)
    axes.plot(rates, scores, "o-", label=reader)
    for rate, f1, kept in points if len(points) > 1 else ():
        axes.annotate(kept, (rate, f1), xytext=(4, 5), textcoords="offset points", fontsize=9)
axes.set(xscale="log", xlabel="Turns a second", ylabel="F1 on the small CoQA dev file")
axes.xaxis.set_major_formatter("{x:g}")
axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" * (f"{x:g}"[0] in "25"))
axes.margins(0.1)
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="lower left")
figure.savefig(HERE / "frontier.png", dpi=120)
