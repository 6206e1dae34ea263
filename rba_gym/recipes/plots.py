"""The corpus in true units, with what was asked of the agents and what they did."""

from itertools import combinations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from rba_gym.agents.evaluation import COARSE, Truth
from rba_gym.arrays import FilePath
from rba_gym.recipes.schema import Recipe
from rba_gym.storage import atomic_write


def plot_corpus(axes: Axes, recipe: Recipe, truth: Truth, x: str, y: str) -> None:
    axes.scatter(truth.reference[x], truth.reference[y], s=7, c="#b4bac6", label="reference clips")
    for name, set_label in ((x, axes.set_xlabel), (y, axes.set_ylabel)):
        unit = recipe.attributes[name].unit
        set_label(f"true {name}" + (f" ({unit})" if unit else ""), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)


def plot_results(recipe: Recipe, truth: Truth, results: pd.DataFrame) -> Figure:
    """A panel for each pair of attributes. A box holds the values that count as a coarse hit."""
    names = list(recipe.attributes)
    pairs = list(combinations(names, 2)) or [(names[0], names[0])]
    figure = Figure(figsize=(1.6 + 4.6 * len(pairs), 5.2), dpi=110, layout="constrained")
    for number, (x, y) in enumerate(pairs, 1):
        axes = figure.add_subplot(1, len(pairs), number)
        plot_corpus(axes, recipe, truth, x, y)
        for index, (_, episodes) in enumerate(results.groupby("target")):
            target, colour = recipe.training.targets[index], f"C{index % 10}"
            (left, width), (bottom, height) = (
                (truth.wanted(n, target[n]) - COARSE * truth.range(n), 2 * COARSE * truth.range(n))
                if n in target
                else (truth.reference[n].min(), truth.range(n))
                for n in (x, y)
            )
            label = ", ".join(f"{name} {value:g}" for name, value in target.items())
            box = Rectangle((left, bottom), width, height, fill=False, ec=colour)
            axes.add_patch(box).set_label(f"asked: {label}")
            achieved = episodes[f"achieved/{x}"], episodes[f"achieved/{y}"]
            axes.scatter(*achieved, s=22, c=colour, label="the agent's episodes")
    handles = figure.axes[0].get_legend_handles_labels()
    legend = figure.legend(*handles, loc="outside lower center", ncols=2, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(f"{recipe.environment.id}: asked for and achieved", parse_math=False)
    return figure


def save_figure(figure: Figure, path: FilePath) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
