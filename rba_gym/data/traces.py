"""A clip that has no video, drawn as the traces of its observations."""

from xml.sax.saxutils import escape

import numpy as np

from rba_gym.arrays import Array
from rba_gym.data.clips import Clip
from rba_gym.data.layout import Layout

_MAX_TRACES, _MAX_POINTS, _LETTERS = 12, 300, 16
_LEFT, _WIDTH, _ROW = 110, 380, 44


def draw_traces(
    clip: Clip, layout: Layout, bounds: Array | None = None, longest: int | None = None
) -> bytes:
    """An SVG of the first columns that vary.

    Args:
        bounds: [2, width] each column's lowest and highest value. Clips that are to be compared
            must share these, and `longest`, the steps that fill the width.
    """
    values = layout.flatten(clip.observations, len(clip) + 1).astype(float)
    low, high = (values.min(axis=0), values.max(axis=0)) if bounds is None else bounds
    steps = np.unique(np.linspace(0, len(clip), _MAX_POINTS).astype(int))
    across = _LEFT + _WIDTH * steps / (longest or len(clip))
    names, columns = layout.column_names("obs"), np.flatnonzero(high > low)[:_MAX_TRACES]
    parts = []
    for row, column in enumerate(columns):
        share = ((values[steps, column] - low[column]) / (high - low)[column]).clip(0, 1)
        down = _ROW * (row + 0.92 - 0.84 * share)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
        shade = "#fff" if row % 2 else "#f1f3f7"
        name = names[column]  # Names in one Dict differ at their ends.
        name = name if len(name) <= _LETTERS else f"…{name[1 - _LETTERS :]}"
        parts.append(
            f'<rect y="{_ROW * row}" width="100%" height="{_ROW}" fill="{shade}"/>'
            f'<text x="6" y="{_ROW * row + 27}">{escape(name)}</text>'
            f'<polyline points="{points}" fill="none" stroke="#1f6fb2" stroke-width="1.6"/>'
        )
    size = f"0 0 {_LEFT + _WIDTH + 10} {_ROW * max(len(columns), 1)}"
    style = 'xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="12"'
    return f'<svg viewBox="{size}" {style}>{"".join(parts)}</svg>'.encode()
