"""The plots of a sweep's report."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rba_gym.arrays import Array
from rba_gym.sweeps.statistics import attributes_of, drag, mean_with_interval

Methods = Mapping[str, pd.DataFrame]
"""Each method's rows, by its name."""
_GREY = "#b4bac6"
_MAX_PAIRS, _MAX_CURVES = 6, 200


def achieved_prefix(table: pd.DataFrame) -> str:
    return "true_strength" if "coarse_hit" in table else "estimated"


def asked_against_achieved(methods: Methods) -> Figure:
    first = next(iter(methods.values()))
    names, prefix = attributes_of(first), achieved_prefix(first)
    figure, panels = _panels(len(names), methods)
    for axes, name in zip(panels, names, strict=True):
        axes.plot([0, 1], [0, 1], c=_GREY, lw=1, zorder=0)
        for number, rows in enumerate(methods.values()):
            nudge = 0.012 * (number - (len(methods) - 1) / 2)
            points = rows[f"asked/{name}"] + nudge, rows[f"{prefix}/{name}"]
            axes.scatter(*points, s=14, alpha=0.6, c=_colour(number), linewidths=0)
        axes.set(title=name, xlabel="asked strength", ylabel=f"{prefix.split('_')[0]} strength")
    return figure


def dragging(methods: Methods) -> Figure:
    figure, panels = _panels(len(methods), {})
    for axes, (method, rows) in zip(panels, methods.items(), strict=True):
        names = attributes_of(rows)
        slopes = drag(rows, names, achieved_prefix(rows))
        axes.imshow(slopes, cmap="RdBu", vmin=-1.8, vmax=1.8)
        for (y, x), slope in np.ndenumerate(slopes):
            text = "–" if np.isnan(slope) else f"{slope:z.2f}"
            axes.text(x, y, text, ha="center", va="center")
        axes.set_xticks(range(len(names)), names)
        axes.set_yticks(range(len(names)), names, rotation=90, va="center")
        axes.set(title=method, xlabel="asking for more", ylabel="changes")
    return figure


def reachable(methods: Methods, reference: Mapping[str, Array]) -> Figure:
    """A row of panels for each pair of attributes: each target, and a line to what it gave."""
    names = list(reference)
    pairs = list(combinations(names, 2))[:_MAX_PAIRS] or [(names[0], names[0])]
    cases = [(pair, *method) for pair in pairs for method in methods.items()]
    figure, panels = _panels(len(cases), {})
    for axes, ((x, y), method, rows) in zip(panels, cases, strict=True):
        prefix = achieved_prefix(rows)
        means = rows.groupby("target").mean(numeric_only=True)
        got = means[[f"{prefix}/{x}", f"{prefix}/{y}"]].to_numpy()
        asked = means[[f"asked/{x}", f"asked/{y}"]].to_numpy()
        asked = np.where(np.isnan(asked), got, asked)
        axes.scatter(reference[x], reference[y], s=5, c=_GREY, linewidths=0)
        axes.plot(*np.stack([asked, got]).transpose(2, 0, 1), c="#555", lw=0.6)
        shares = means["coarse_hit" if "coarse_hit" in means else "trusted"]
        marks = axes.scatter(
            asked[:, 0], asked[:, 1], c=shares, cmap="RdYlBu", vmin=0, vmax=1, ec="k", zorder=3
        )
        axes.set(title=method, xlabel=x, ylabel=y)
    figure.colorbar(marks, ax=panels, label="coarse hits" if "coarse_hit" in means else "trusted")
    return figure


def native_cost(methods: Methods) -> Figure:
    names = attributes_of(next(iter(methods.values())))
    figure, panels = _panels(len(names), methods)
    for axes, name in zip(panels, names, strict=True):
        for number, rows in enumerate(methods.values()):
            asked = rows[f"asked/{name}"]
            axes.scatter(asked, rows["native_return"], s=8, alpha=0.3, c=_colour(number), lw=0)
            means = rows.assign(asked=asked).groupby((asked * 10).round(6) // 1)
            axes.plot(means["asked"].mean(), means["native_return"].mean(), c=_colour(number))
        axes.set(title=name, xlabel="asked strength", ylabel="native return")
    return figure


def rates(methods: Methods, columns: Mapping[str, str]) -> Figure:
    """Bars with bootstrap intervals, and a dot for each seed. `columns` gives their titles."""
    figure, panels = _panels(len(columns), {})
    for axes, (column, title) in zip(panels, columns.items(), strict=True):
        for number, rows in enumerate(methods.values()):
            mean, low, high = mean_with_interval(rows, column)
            axes.barh(number, mean, color=_colour(number), alpha=0.7, height=0.6)
            axes.plot([low, high], [number, number], c="k")
            by_seed = rows.groupby("seed")[column].mean()
            axes.scatter(by_seed, np.full(len(by_seed), number), s=10, c="k", clip_on=False)
        axes.set_yticks(range(len(methods)), list(methods))
        axes.set(title=title, xlim=(0, 1), ylim=(len(methods) - 0.5, -0.5))
    figure.set_figheight(1.2 + 0.45 * len(methods))
    return figure


def learning(methods: Methods, curves: Sequence[tuple[str, list[tuple[int, float]]]]) -> Figure:
    figure, (axes,) = _panels(1, methods)
    figure.set_figwidth(7)
    for method, curve in curves[:: -(-len(curves) // _MAX_CURVES)]:
        colour = _colour(list(methods).index(method))
        axes.plot(*zip(*curve, strict=True), ".-", c=colour, alpha=0.6, lw=1)
    axes.set(xlabel="steps", ylabel="estimated closeness to the targets", ylim=(0, 1))
    return figure


def _panels(count: int, legend: Methods) -> tuple[Figure, list[Axes]]:
    across = min(count, 3)
    down = -(-count // across)
    figure = Figure(figsize=(0.6 + 3.6 * across, 0.5 + 3.3 * down), dpi=130, layout="constrained")
    panels = [figure.add_subplot(down, across, number + 1) for number in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    if legend:
        marks = [Line2D([], [], marker="o", ls="", c=_colour(n)) for n in range(len(legend))]
        figure.legend(marks, list(legend), loc="outside lower center", ncols=3, frameon=False)
    return figure, panels


def _colour(number: int) -> str:
    return f"C{number % 10}"
