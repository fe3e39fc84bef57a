"""Draws the charts of a page from its tables, so that each figure is written down only once.

A chart shows the table that follows its image. That has the columns `job`, `GB/s` and `against`,
the last a list such as "upload 38.2; Dask 1.28".
"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

OURS = "#0b6bcb"
OTHERS = "#a9b1ba"
INCHES_PER_BAR = 0.24
CHART_AND_TABLE = re.compile(r"!\[.*\]\((?P<chart>.+\.svg)\)\n\n(?P<table>(?:\|.*\n)+)")

Bar = tuple[str, str]
"""A name, and a rate as the table gives it."""


def jobs_in(table: str) -> dict[str, list[Bar]]:
    heads, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    jobs = {}
    for cells in rows:
        row = dict(zip(heads, cells, strict=True))
        others = (other.rpartition(" ") for other in row["against"].split("; "))
        jobs[row["job"]] = [("Headrace", row["GB/s"]), *((name, rate) for name, _, rate in others)]
    return jobs


def draw_job(axes: Axes, job: str, bars: list[Bar]) -> None:
    names = [name.replace("`", "") for name, _ in bars]
    rates = [float(rate.replace(",", "")) for _, rate in bars]
    drawn = axes.barh(names, rates, color=[OURS] + [OTHERS] * (len(bars) - 1))
    axes.bar_label(drawn, [rate for _, rate in bars], padding=3)
    axes.set_title(job.replace("`", ""), loc="left", fontsize="medium", fontweight="bold", pad=2)
    axes.set(xlim=(0, 1.1 * max(rates)), ylim=(len(bars) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.tick_params(length=0)


def draw(jobs: dict[str, list[Bar]], chart: Path) -> None:
    heights = [len(bars) for bars in jobs.values()]
    figure, panels = plt.subplots(
        len(jobs),
        figsize=(7, INCHES_PER_BAR * (sum(heights) + len(jobs) + 1)),
        height_ratios=heights,
        layout="constrained",
        squeeze=False,
    )
    for axes, (job, bars) in zip(panels.flat, jobs.items(), strict=True):
        draw_job(axes, job, bars)
    figure.supxlabel("GB/s; each job has its own scale", fontsize="medium")
    figure.savefig(chart, metadata={"Date": None})


def main(page: Path) -> None:
    # Text stays text, and the same table gives the same file.
    plt.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "headrace"})
    for found in CHART_AND_TABLE.finditer(page.read_text()):
        draw(jobs_in(found["table"]), page.parent / found["chart"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
