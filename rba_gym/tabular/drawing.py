"""A picture of a small MDP's graph."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rba_gym.tabular.mdp import FiniteMDP, MDPSource

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_DRAWN_STATES = 64
_BEND = 0.22


def draw(
    source: MDPSource, values: ArrayLike | None = None, current: int | None = None
) -> "Figure":
    """States with their [S] values, and an arrow for each outcome, coloured by its action.

    An arrow shows its reward, and its probability unless that is 1.
    """
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle, FancyArrowPatch

    mdp, env = FiniteMDP.of(source), getattr(source, "unwrapped", None)
    if mdp.states > _MAX_DRAWN_STATES:
        raise ValueError(
            f"{mdp.states} states are too many to draw; the limit is {_MAX_DRAWN_STATES}."
        )
    names = getattr(env, "names", None) or [str(state) for state in range(mdp.states)]
    ring = np.exp(2j * np.pi * np.arange(mdp.states) / mdp.states) * max(1, mdp.states / 5)
    positions = getattr(env, "positions", None)
    places = ring if positions is None else np.array([complex(*xy) for xy in positions])
    low, high = (complex(f(places.real), f(places.imag)) for f in (np.min, np.max))
    size = high - low + 1.4 + 1.4j
    figure = Figure(figsize=(1.5 * size.real, 1.5 * size.imag), dpi=80)
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0, 0, 1, 1), aspect="equal", frame_on=False, xticks=[], yticks=[])
    axes.set(xlim=(low.real - 0.7, high.real + 0.7), ylim=(low.imag - 0.6, high.imag + 0.8))
    centred: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
    discs = []
    for state, place in enumerate(places):
        colour = "#ffd98a" if state == current else "#e8edf5"
        discs.append(axes.add_patch(Circle(_xy(place), 0.27, fc=colour, ec="#44506a", zorder=2)))
        value = "" if values is None else f"\n{np.asarray(values)[state]:.2f}"
        axes.text(*_xy(place), f"{names[state]}{value}", size=10, **centred)
    drawn: dict[tuple[int, int], int] = {}
    for i, (here, there) in enumerate(zip(mdp.state, mdp.next_state, strict=True)):
        if here == there and mdp.terminated[i] and mdp.reward[i] == 0:
            continue
        drawn[here, there] = repeat = drawn.get((here, there), 0) + 1
        start, end, bend = places[here], places[there], _BEND * repeat
        ends: dict[str, Any] = {"patchA": discs[here], "patchB": discs[there]}
        if here == there:
            start, end, bend, ends = start + 0.15 + 0.22j, end - 0.15 + 0.22j, 1.8 * repeat, {}
        colour, style = f"C{mdp.action[i] % 10}", f"arc3,rad={bend}"
        arrow = {"arrowstyle": "-|>", "mutation_scale": 14, "connectionstyle": style, **ends}
        axes.add_patch(FancyArrowPatch(_xy(start), _xy(end), color=colour, **arrow))
        chance = "" if mdp.probability[i] == 1 else f"{mdp.probability[i]:.2g}: "
        middle = (start + end) / 2 - 0.5j * bend * (end - start)
        label: dict[str, Any] = {
            "color": colour,
            "size": 9,
            "bbox": {"fc": "white", "ec": "none", "pad": 1},
        }
        axes.text(middle.real, middle.imag, f"{chance}{mdp.reward[i]:+g}", **label, **centred)
    return figure


def _xy(place: complex) -> tuple[float, float]:
    return place.real, place.imag
